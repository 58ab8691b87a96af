//! Sums over a list of edges, and their gradients, against loops over the list.

use rand::RngExt;
#[cfg(feature = "autodiff")]
use throng::burn::backend::Autodiff;
use throng::burn::tensor::TensorData;
use throng::formula::Gaussian;
use throng::prelude::*;

use crate::harness::{Outcome, Suite};
#[cfg(feature = "autodiff")]
use crate::support::fused;
use crate::support::{assert_refused, distance2, host, numbers, settings};

pub fn register(suite: &mut Suite) {
    on_every_backend!(suite, sums_match_a_loop);
    on_backends!(suite, [ndarray, wgpu, cuda]: a_batch_in_a_box);
    #[cfg(feature = "autodiff")]
    on_backends!(suite, [ndarray, wgpu, cuda]: gradients_match_a_loop);
    once!(suite, bad_edges, any_backend_takes_edges);
}

pub fn listed<B: ThrongBackend>(edges: &[[usize; 2]], device: &B::Device) -> Tensor<B, 2, Int> {
    let indices: Vec<i32> = edges.as_flattened().iter().map(|&index| index as i32).collect();
    Tensor::from_data(TensorData::new(indices, [edges.len(), 2]), device)
}

/// Edges in no order, with repeats. Every `hub`th one ends in target 0, and the next in source 0.
fn random_edges([n, m, count, hub]: [usize; 4]) -> Vec<[usize; 2]> {
    let mut rng = Key::new(count as u64).rng();
    let mut edge = |index: usize| {
        let ends = [rng.random_range(0..n), rng.random_range(0..m)];
        [0, 1].map(|side| if index % hub == side { 0 } else { ends[side] })
    };
    (0..count).map(&mut edge).collect()
}

/// Both rows' values, in two outputs.
#[derive(Clone)]
struct Message;

impl Pairwise for Message {
    fn eval<R: Real>(&self, pair: &impl Pair<R>, []: [R; 0]) -> impl Output<R> {
        [pair.r2() * pair.source_value(0), pair.target_value(0)]
    }
}

fn sums_match_a_loop<B: ThrongBackend>(device: &B::Device) -> Outcome {
    // No edges, one, fewer than the rows, and a hub whose sum takes several levels.
    let cases = [[3, 2, 0, 9], [1, 1, 1, 9], [90, 70, 41, 50], [37, 45, 2001, 3]];
    for (setting, sizes @ [n, m, ..]) in
        settings::<B>(device).iter().flat_map(|setting| cases.map(|case| (setting, case)))
    {
        let (x, y, q, w) = (numbers(3 * n, 1), numbers(3 * m, 2), numbers(n, 3), numbers(m, 4));
        let edges = random_edges(sizes);
        let mut want = [1, 3, 2].map(|columns| vec![0.0; n * columns]);
        for &[i, j] in &edges {
            let r2 = distance2(&x[3 * i..][..3], &y[3 * j..][..3]);
            let term = (-0.5 * r2).exp() * w[j];
            want[0][i] += term;
            (0..3).for_each(|k| want[1][3 * i + k] += term * (y[3 * j + k] - x[3 * i + k]));
            want[2][2 * i] += r2 * w[j];
            want[2][2 * i + 1] += q[i];
        }
        let pairs = Pairs::new(setting.tensor(&x, [n, 3]), setting.tensor(&y, [m, 3]));
        let pairs = setting.path(pairs)?.with_edges(listed(&edges, device))?;
        let (kernel, weights) = (pairs.clone().map(Gaussian, [0.5]), setting.column(&w));
        let sums = host(kernel.weighted_sum(weights.clone())?);
        setting.check(&sums, &want[0]);
        assert_eq!(sums, host(kernel.weighted_sum(weights.clone())?));
        setting.check(&host(kernel.displacement_sum(weights.clone())?), &want[1]);
        let pairs = pairs.with_target_values(setting.column(&q))?.with_source_values(weights)?;
        setting.check(&host(pairs.map_rows(Message, []).sum()?), &want[2]);
    }
    Ok(())
}

fn a_batch_in_a_box<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let (x, mut edges) = (numbers(3 * 20, 1), random_edges([20, 20, 100, 50]));
    edges.push([7, 7]);
    let mut want = vec![0.0; 3 * 20];
    for (first, &[i, j]) in
        [0, 20, 40].into_iter().flat_map(|at| edges.iter().map(move |e| (at, e)))
    {
        let apart = x[first + j] - x[first + i];
        let r = (apart - apart.round()).abs();
        want[first + i] += if i != j && r < 0.375 { 1.0 + r * r } else { 0.0 };
    }
    for setting in settings::<B>(device) {
        let pairs = setting.path(Pairs::within(setting.tensor(&x, [3, 20, 1])))?;
        let pairs = pairs.with_edges(listed(&edges, device))?.with_box(&[1.0])?;
        setting.check(&host(pairs.map_fn(|r2| r2 + 1.0).with_cutoff(0.375).sum()?), &want);
    }
    Ok(())
}

/// The gradients of Σᵢ sᵢ Σⱼ exp(−γ r²) wⱼ over `edges`, in 2-D: by x, y, w and γ.
#[cfg(feature = "autodiff")]
pub fn slopes(edges: &[[usize; 2]], [x, y, w, s]: [&[f64]; 4], gamma: f64) -> [Vec<f64>; 4] {
    let mut want = [x.len(), y.len(), w.len(), 1].map(|length| vec![0.0; length]);
    for &[i, j] in edges {
        let r2 = distance2(&x[2 * i..][..2], &y[2 * j..][..2]);
        let term = s[i] * (-gamma * r2).exp();
        for k in 0..2 {
            let pull = 2.0 * gamma * term * w[j] * (y[2 * j + k] - x[2 * i + k]);
            want[0][2 * i + k] += pull;
            want[1][2 * j + k] -= pull;
        }
        want[2][j] += term;
        want[3][0] -= r2 * term * w[j];
    }
    want
}

#[cfg(feature = "autodiff")]
fn gradients_match_a_loop<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let few = settings::<Autodiff<B>>(device).into_iter().map(|setting| (setting, 301));
    // More edges meet in one row than a software adapter lets a loop run over.
    let many = fused::<Autodiff<B>>(device).take(1).map(|setting| (setting, 140_001));
    for (setting, count) in few.chain(many) {
        let (n, m, edges) = (37, 45, random_edges([37, 45, count, 2]));
        let positive = |count, seed| numbers(count, seed).iter().map(|x| x.abs()).collect();
        let (x, y, w, s): (_, _, Vec<f64>, Vec<f64>) =
            (numbers(2 * n, 1), numbers(2 * m, 2), positive(m, 3), positive(n, 4));
        let inputs = [(&x, [n, 2]), (&y, [m, 2]), (&w, [m, 1]), (&vec![0.5], [1, 1])]
            .map(|(values, shape)| setting.tensor(values, shape).require_grad());
        let [targets, sources, weights, gamma] = inputs.clone();
        let pairs =
            setting.path(Pairs::new(targets, sources))?.with_edges(listed(&edges, device))?;
        let sums = pairs.map(Gaussian, gamma.reshape([1])).weighted_sum(weights)?;
        let gradients = (sums * setting.column(&s)).sum().backward();
        for (input, want) in inputs.iter().zip(slopes(&edges, [&x, &y, &w, &s], 0.5)) {
            setting.check(&host(input.grad(&gradients).expect("it has a gradient")), &want);
        }
    }
    Ok(())
}

fn any_backend_takes_edges() -> Outcome {
    let device = Default::default();
    let x = Tensor::<Cpu, 2>::from_data([[0.0], [1.0], [3.0]], &device);
    let edges = listed(&[[[0, 2]; 70].as_slice(), &[[2, 1], [1, 1]]].concat(), &device);
    let sums = Pairs::within_generic(x)?.with_edges(edges)?.map_fn(|r2| r2 + 1.0).sum()?;
    assert_eq!(host(sums), [700.0, 0.0, 5.0]);
    Ok(())
}

fn bad_edges() -> Outcome {
    let device = Default::default();
    let pairs = Pairs::new(Tensor::<Cpu, 2>::ones([3, 2], &device), Tensor::ones([5, 2], &device))?;
    let with = |edges: [[i64; 2]; 2]| pairs.clone().with_edges(Tensor::from_data(edges, &device));
    assert_refused(with([[0, 0], [3, 0]]), &["edge 1", "[3, 0]", "3 targets"]);
    assert_refused(with([[2, 5], [0, 0]]), &["edge 0", "5 sources"]);
    assert_refused(with([[0, 0], [0, -1]]), &["edge 1", "-1"]);
    assert_refused(with([[0, 1 << 32], [0, 0]]), &["edge 0"]);
    assert_refused(pairs.clone().with_edges(Tensor::zeros([2, 4], &device)), &["[2, 4]", "[e, 2]"]);
    let mapped = with([[2, 4], [0, 0]])?.map_fn(|r2| r2);
    assert_refused(mapped.smallest(1), &["`smallest`", "edges"]);
    assert_refused(mapped.logsumexp(), &["`logsumexp`", "edges"]);
    assert_refused(mapped.dense(), &["`dense`", "edges"]);
    assert_refused(mapped.histogram(4, 0.0..1.0), &["`histogram`", "edges"]);
    Ok(())
}
