//! The quarter-circle estimate of π, as a user's integrand.

use throng::prelude::*;

use crate::Bench;

struct QuarterCircle;

impl Integrand for QuarterCircle {
    #[inline]
    fn eval<R: Real>(&self, draws: &mut impl Draws<R>) -> impl Output<R> {
        let (x, y) = (draws.uniform(), draws.uniform());
        R::select((x * x + y * y).lower_equal(1.0), 4.0, 0.0)
    }
}

pub fn bench<B: ThrongBackend>(bench: &mut Bench<'_, B>) {
    for n in bench.sizes(&[100_000, 1_000_000, 10_000_000], &[200_000_000], &[4_000_000_000]) {
        let estimate = |device: &mut B::Device| {
            MonteCarlo::new(n as u64, Key::new(1)).estimate::<B>(&QuarterCircle, &*device)
        };
        bench.time("pi", &format!("f32/{n}"), n, |device| Ok(device.clone()), estimate);
    }
}
