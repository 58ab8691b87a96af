//! Monte Carlo estimates and random tensors.
//!
//! ```
//! use throng::prelude::*;
//!
//! struct QuarterCircle;
//!
//! impl Integrand for QuarterCircle {
//!     #[inline]
//!     fn eval<R: Real>(&self, draws: &mut impl Draws<R>) -> impl Output<R> {
//!         let (x, y) = (draws.uniform(), draws.uniform());
//!         R::select((x * x + y * y).lower_equal(1.0), 4.0, 0.0)
//!     }
//! }
//!
//! let device = Default::default();
//! let pi = MonteCarlo::new(1_000_000, Key::new(7)).estimate::<Cpu>(&QuarterCircle, &device)?;
//! assert!((pi.mean() - std::f64::consts::PI).abs() < 4.0 * pi.standard_error());
//! # Ok::<(), throng::Error>(())
//! ```

mod estimate;
mod integral;
mod jobs;
mod run;
mod scrambled;
mod settings;
mod tally;

pub use estimate::Estimate;
pub use settings::{MonteCarlo, Progress};

/// See [`precompiled`](mod@crate::precompiled).
pub(crate) fn doors<B: crate::ThrongBackend>() -> Vec<*const ()> {
    crate::precompiled::addresses![run::on_backend::<B>]
}
