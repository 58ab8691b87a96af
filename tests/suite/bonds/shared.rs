//! One set of sources for a whole batch of targets.

use throng::burn::backend::Autodiff;
use throng::formula::Gaussian;
use throng::prelude::*;

use super::edges::{listed, slopes};
use crate::harness::{Outcome, Suite};
use crate::support::{assert_refused, distance2, host, host_ints, numbers, settings};

pub fn register(suite: &mut Suite) {
    on_backends!(suite, [ndarray, wgpu, cuda]: sources_broadcast_over_a_batch);
    once!(suite, batches_that_do_not_match);
}

fn sources_broadcast_over_a_batch<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let (batch, n, m) = (3, 11, 40);
    let (x, y) = (numbers(2 * batch * n, 1), numbers(2 * m, 2));
    let (w, s) = (numbers(m, 3), numbers(batch * n, 4));
    let r2 = |i: usize, j: usize| distance2(&x[2 * i..][..2], &y[2 * j..][..2]);
    let all: Vec<_> = (0..n).flat_map(|i| (0..m).map(move |j| [i, j])).collect();
    let some: Vec<_> = all.iter().copied().step_by(7).collect();
    for setting in settings::<Autodiff<B>>(device) {
        for edges in [&all, &some] {
            let inputs = [(&x, [batch, n, 2]), (&y, [1, m, 2]), (&w, [1, m, 1])]
                .map(|(values, shape)| setting.tensor(values, shape).require_grad());
            let [targets, sources, weights] = inputs.clone();
            let mut pairs = setting.path(Pairs::new(targets, sources))?;
            if edges == &some {
                pairs = pairs.with_edges(listed(edges, device))?;
            }
            let sums = pairs.map(Gaussian, [0.5]).weighted_sum(weights)?;
            assert_eq!(sums.dims(), [batch, n, 1]);

            let of_system = |system: usize| edges.iter().map(move |&[i, j]| [system * n + i, j]);
            let (edges, mut want): (Vec<_>, _) =
                ((0..batch).flat_map(of_system).collect(), vec![0.0; batch * n]);
            edges.iter().for_each(|&[i, j]| want[i] += (-0.5 * r2(i, j)).exp() * w[j]);
            setting.check(&host(sums.clone()), &want);
            let gradients = (sums * setting.tensor(&s, [batch, n, 1])).sum().backward();
            for (input, want) in inputs.iter().zip(slopes(&edges, [&x, &y, &w, &s], 0.5)) {
                setting.check(&host(input.grad(&gradients).expect("it has a gradient")), &want);
            }
        }

        // The targets are a view, whose systems are interleaved.
        let targets = setting.tensor(&x, [n, batch, 2]).swap_dims(0, 1);
        let pairs = setting.path(Pairs::new(targets, setting.tensor(&y, [1, m, 2])))?;
        let nearest = |row: usize| {
            let i = row % n * batch + row / n;
            (0..m).min_by(|&a, &b| r2(i, a).total_cmp(&r2(i, b))).expect("there are sources") as i64
        };
        let found = pairs.map_fn(|r2| r2).argmin()?;
        assert_eq!(found.dims(), [batch, n, 1]);
        assert_eq!(host_ints(found), (0..batch * n).map(nearest).collect::<Vec<_>>());
    }
    Ok(())
}

fn batches_that_do_not_match() -> Outcome {
    let ones = |shape| Tensor::<Cpu, 3>::ones(shape, &Default::default());
    assert_refused(Pairs::new(ones([3, 4, 2]), ones([2, 5, 2])), &["[3, 4, 2]", "[2, 5, 2]"]);
    assert_refused(Pairs::new(ones([1, 4, 2]), ones([2, 5, 2])), &["[1, m, d]"]);
    let mapped = Pairs::new(ones([3, 4, 2]), ones([1, 5, 2]))?.map_fn(|r2| r2);
    assert_refused(mapped.weighted_sum(ones([3, 5, 1])), &["[3, 5, 1]", "[1, 5, 2]"]);
    Ok(())
}
