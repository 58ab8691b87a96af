//! Integrals over the unit cube in f64, by Sobol points and by VEGAS. Each checks its answer.

use std::f64::consts::PI;

use throng::formula::Function;
use throng::prelude::*;

use crate::Bench;

/// The product of ½ + x over the coordinates.
struct Product;

impl Function<8> for Product {
    #[inline(always)]
    fn eval<R: Real>(&self, point: [R; 8]) -> R {
        let mut product = R::constant(1.0);
        for x in point {
            product *= x + 0.5;
        }
        product
    }
}

/// exp(−100 |x − ½|²), normalised.
struct Peak;

impl Function<4> for Peak {
    #[inline(always)]
    fn eval<R: Real>(&self, point: [R; 4]) -> R {
        let mut r2 = R::constant(0.0);
        for x in point {
            r2 += (x - 0.5).square();
        }
        (r2 * -100.0).exp() * (100.0 / PI).powi(2)
    }
}

fn integral<B: ThrongBackend, const D: usize>(
    run: MonteCarlo<'_>,
    function: &impl Function<D>,
    limit: f64,
    device: &B::Device,
) -> throng::Result<()> {
    let estimate = run.integrate::<B, D>(
        function,
        std::array::from_fn(|_| 0.0..1.0),
        (device, Precision::F64),
    )?;
    assert!((estimate.mean() - 1.0).abs() < limit, "{estimate}");
    Ok(())
}

pub fn bench<B: ThrongBackend>(bench: &mut Bench<'_, B>) {
    if Rows::<B>::count(0, (&bench.device, Precision::F64)).is_err() {
        return;
    }
    let same = |device: &B::Device| Ok(device.clone());
    for n in bench.sizes(&[1 << 18], &[1 << 24], &[]) {
        bench.time("sobol", &format!("f64/{n}"), n, same, |device| {
            integral::<B, 8>(
                MonteCarlo::new(n as u64, Key::new(1)).with_sobol(),
                &Product,
                1e-4,
                device,
            )
        });
    }
    let vegas = || MonteCarlo::new(1 << 32, Key::new(1)).with_vegas(20_000).with_target_error(1e-4);
    bench.time("vegas-plain", "f64/4", 1, same, |device| {
        integral::<B, 4>(vegas(), &Peak, 4e-4, device)
    });
    bench.time("vegas", "f64/4", 1, same, |device| {
        integral::<B, 4>(vegas().with_sobol(), &Peak, 4e-4, device)
    });
}
