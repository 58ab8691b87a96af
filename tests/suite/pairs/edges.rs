//! Ragged tiles, empty sides, infinities, ties and bad input.

use throng::prelude::*;

use crate::harness::{Outcome, Suite};
use crate::support::{assert_refused, host, host_ints, settings};

pub fn register(suite: &mut Suite) {
    on_every_backend!(suite, ragged_tiles, empty_sides, infinities_and_ties);
    on_backends!(suite, [wgpu]: too_large_for_the_device);
    once!(suite, bad_input);
}

/// The source's value, whatever the target.
#[derive(Clone)]
pub struct SourceValue;

impl Pairwise for SourceValue {
    #[inline]
    fn eval<R: Real>(&self, pair: &impl Pair<R>, []: [R; 0]) -> impl Output<R> {
        pair.source_value(0)
    }
}

#[derive(Clone)]
struct ProductSquared;

impl Pairwise for ProductSquared {
    fn eval<R: Real>(&self, pair: &impl Pair<R>, []: [R; 0]) -> impl Output<R> {
        let product = pair.target_position().get(0) * pair.source_position().get(0);
        [product.powi(2), product.powf(2.0)]
    }
}

fn ragged_tiles<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in settings::<B>(device) {
        let points = |count: usize| setting.tensor(&vec![0.5; 2 * count], [count, 2]);
        for (n, m) in [1, 63, 64, 65, 255, 256, 257]
            .map(|count| (count, count))
            .into_iter()
            .chain([(3, 70_000)])
        {
            let ones =
                setting.path(Pairs::new(points(n), points(m)))?.map_fn(|_| Real::constant(1.0));
            assert_eq!(host(ones.sum()?), vec![m as f64; n]);
        }
        let signs =
            setting.path(Pairs::new(setting.column(&[-1.0, 1.0]), setting.column(&[1.0, 1.0])))?;
        assert_eq!(host(signs.map_rows(ProductSquared, []).sum()?), [2.0; 4]);
    }
    // The least value comes last, in the last of the segments that share out the sources.
    let sources = Tensor::<B, 1, Int>::arange(0..140_000, device).float().unsqueeze_dim(1);
    let pairs = Pairs::new(Tensor::<B, 2>::full([1, 1], 140_000.0, device), sources)?;
    assert_eq!(host(pairs.map_fn(|r2| r2).min()?), [1.0]);
    Ok(())
}

fn empty_sides<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in settings::<B>(device) {
        let (none, two) = (setting.tensor(&[], [0, 2]), setting.tensor(&[1.0; 4], [2, 2]));
        let no_targets = setting.path(Pairs::new(none.clone(), two.clone()))?.map_fn(|r2| r2);
        assert_eq!(no_targets.displacement_sum(setting.column(&[1.0; 2]))?.dims(), [0, 2]);
        assert_eq!((no_targets.argmin()?.dims(), no_targets.logsumexp()?.dims()), ([0, 1], [0, 1]));
        assert_refused(
            setting.path(Pairs::within(two.clone()))?.map_fn(|r2| r2).smallest(2),
            &["needs 2", "there are 1"],
        );
        let no_sources = setting.path(Pairs::new(two, none))?.map_fn(|r2| r2);
        assert_eq!(
            (host(no_sources.sum()?), host(no_sources.logsumexp()?)),
            (vec![0.0; 2], vec![f64::NEG_INFINITY; 2])
        );
        assert_refused(no_sources.argmin(), &["argmin", "there are 0"]);
    }
    Ok(())
}

fn infinities_and_ties<B: ThrongBackend>(device: &B::Device) -> Outcome {
    const INF: f64 = f64::INFINITY;
    for setting in settings::<B>(device) {
        let over = |values: &[f64]| {
            let pairs = Pairs::new(
                setting.tensor(&[0.0; 2], [1, 2]),
                setting.tensor(&vec![0.0; 2 * values.len()], [values.len(), 2]),
            );
            Ok::<_, throng::Error>(
                setting
                    .path(pairs)?
                    .with_source_values(setting.column(values))?
                    .map_rows(SourceValue, []),
            )
        };
        let late = [vec![-INF; 2000], vec![3.0]].concat();
        for (values, want) in
            [(&[-INF, -INF][..], -INF), (&[-INF, 0.0], 0.0), (&[INF, 0.0], INF), (&late, 3.0)]
        {
            assert_eq!(host(over(values)?.logsumexp()?), [want], "{:?}", &values[..2]);
        }
        setting.check(&host(over(&[1000.0; 2])?.logsumexp()?), &[1000.0 + std::f64::consts::LN_2]);
        let tied = over(&[INF, 2.0, 1.0, 2.0, 1.0, INF])?;
        assert_eq!(
            (host_ints(tied.smallest(6)?.1), host_ints(tied.argmax()?)),
            (vec![2, 4, 1, 3, 0, 5], vec![0])
        );
        let broken = over(&[1.0, f64::NAN, 0.0, f64::NAN])?;
        assert_eq!(host_ints(broken.smallest(3)?.1), [1, 3, 2]);
        assert!(host(broken.max()?)[0].is_nan() && host(broken.logsumexp()?)[0].is_nan());
    }
    Ok(())
}

#[cfg_attr(not(feature = "wgpu"), allow(dead_code))]
fn too_large_for_the_device<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let points = Tensor::<B, 2>::zeros([1 << 20, 1], device);
    assert_refused(
        Pairs::within(points)?.map_fn(|r2| r2).smallest(4000).map(drop),
        &["this device holds at most"],
    );
    Ok(())
}

fn bad_input() -> Outcome {
    let device = Default::default();
    let zeros = |shape: [usize; 2]| Tensor::<Cpu, 2>::zeros(shape, &device);
    let pairs = Pairs::new(zeros([4, 2]), zeros([5, 2]))?;
    assert_refused(Pairs::new(zeros([4, 2]), zeros([5, 3])), &["[4, 2]", "[5, 3]"]);
    assert_refused(
        Pairs::new(zeros([4, 2]), zeros([5, 2]).cast(Precision::F64.dtype())),
        &["f64", "f32"],
    );
    assert_refused(
        pairs.clone().map_fn(|r2| r2).weighted_sum(zeros([4, 1])),
        &["weights", "[4, 1]", "[5, 2]"],
    );
    assert_refused(
        pairs.clone().map_rows(SourceValue, []).sum(),
        &["SourceValue", "with_source_values"],
    );
    assert_refused(pairs.clone().map_rows(ProductSquared, []).min(), &["one output", "has 2"]);
    assert_refused(
        pairs.clone().map(throng::formula::Cauchy, Tensor::<Cpu, 1>::zeros([2], &device)).sum(),
        &["1 parameters", "[2]"],
    );
    assert_refused(Pairs::within(zeros([5000, 1]))?.map_fn(|r2| r2).dense(), &["at most"]);
    let mut leaked = None;
    drop(pairs.clone().map_fn(|r2| *leaked.insert(r2)));
    assert_refused(pairs.map_fn(|r2| r2 + leaked.unwrap()).sum(), &["computed outside"]);
    Ok(())
}
