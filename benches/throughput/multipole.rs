//! The multipole method, with its tree's build: gravity, and formulas as a user would write them.

use throng::Result;
use throng::prelude::*;

use crate::Bench;
use crate::gravity::cluster;

#[derive(Clone)]
struct Cauchy;

impl Radial for Cauchy {
    #[inline]
    fn eval<R: Real>(&self, r2: R, []: [R; 0]) -> R {
        (r2 + 1.0).recip()
    }
}

#[derive(Clone)]
struct Matern;

impl Radial for Matern {
    #[inline]
    fn eval<R: Real>(&self, r2: R, []: [R; 0]) -> R {
        let s = (r2 * 3.0).sqrt();
        (s + 1.0) * (-s).exp()
    }
}

pub fn bench<B: ThrongBackend>(bench: &mut Bench<'_, B>) {
    let (single, double) = (Precision::F32, Precision::F64);
    let full = [(single, 100_000), (single, 1_000_000), (double, 200_000)];
    for (precision, n) in bench.sizes(&[(single, 10_000)], &full, &[(single, 4_000_000)]) {
        if cluster::<B>(2, precision, &bench.device).is_ok() {
            let accuracy = if precision == double { 1e-6 } else { 1e-3 };
            gravity(bench, "multipole", (precision, n), accuracy, |errors| errors.rms <= accuracy);
        }
    }
    // The tree's peer has this error over all bodies together.
    for n in bench.sizes(&[], &[200_000], &[]) {
        gravity(bench, "multipole-coarse", (single, n), 4e-3, |errors| errors.overall <= 1.6e-3);
    }
    kernel(bench, "cauchy", Cauchy);
    kernel(bench, "matern", Matern);
}

fn gravity<B: ThrongBackend>(
    bench: &mut Bench<'_, B>,
    job: &str,
    (precision, n): (Precision, usize),
    accuracy: f64,
    is_fair: impl Fn(throng::sim::SampledErrors) -> bool,
) {
    let law = Gravity::new().with_method(Method::multipole(accuracy));
    let prepare = |device: &B::Device| {
        let bodies = cluster::<B>(n, precision, device)?;
        let errors = law.sampled_errors(&bodies, 2000, Key::new(5))?;
        eprintln!("on {n} bodies: {errors:?}");
        assert!(is_fair(errors), "a coarser sum than the peer's would be no fair comparison");
        Ok(bodies)
    };
    bench.time(job, &format!("{precision}/{n}"), n, prepare, |bodies| law.accelerations(bodies));
}

/// Both count all n² pairs. The direct sum takes fewer points, as its rate does not depend on them.
fn kernel<B: ThrongBackend>(bench: &mut Bench<'_, B>, name: &str, formula: impl Radial) {
    let methods =
        [("multipole", Method::multipole(1e-4), 1_000_000), ("direct", Method::Direct, 32_768)];
    for (job, method, n) in bench.sizes(&[], &methods, &[]) {
        let sum = |bodies: &mut Bodies<B>| -> Result<_> {
            bodies
                .pairs()?
                .with_method(method)
                .map(formula.clone(), [])
                .weighted_sum(bodies.mass_column())
        };
        let prepare = |device: &B::Device| cluster(n, Precision::F32, device);
        bench.time(&format!("{job}-{name}"), &format!("f32/{n}"), n * n, prepare, sum);
    }
}
