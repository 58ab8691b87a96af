//! Reductions over all pairs of rows, in linear memory.
//!
//! Choose the [`Pairs`], map a formula over them, and reduce:
//!
//! ```
//! use throng::formula::Gaussian;
//! use throng::prelude::*;
//!
//! let device = Default::default();
//! let x = Tensor::<Cpu, 2>::from_data([[0.0], [1.0]], &device);
//! let y = Tensor::<Cpu, 2>::from_data([[0.0], [3.0], [0.9]], &device);
//!
//! let density = Pairs::new(x.clone(), y.clone())?.map(Gaussian, [0.5]).sum()?;
//! assert_eq!(density.dims(), [2, 1]);
//! let nearest = Pairs::new(x, y)?.map_fn(|r2| r2).argmin()?;
//! assert_eq!(nearest.into_data().iter::<i64>().collect::<Vec<_>>(), [0, 2]);
//! # Ok::<(), throng::Error>(())
//! ```

mod edges;
mod engine;
mod histogram;
mod mapped;
mod method;
mod neighbours;
mod ranks;
mod rescale;
mod set;
mod softmax;
mod sum;

pub use crate::parameters::Parameters;
pub use mapped::Mapped;
pub use method::{Method, Multipole};
pub use set::Pairs;
pub(crate) use set::check_sides;
pub(crate) use softmax::reciprocal;
pub(crate) use sum::{PreparedSum, Sum};

/// See [`precompiled`](mod@crate::precompiled).
pub(crate) fn doors<B: crate::ThrongBackend, const D: usize>() -> Vec<*const ()> {
    use crate::formula::SquaredDistance;
    // Every formula's reductions go through the same doors, and this one brings no loops with it.
    type Any<B, const D: usize> = Mapped<
        B,
        throng_math::pairs::Interpreted<throng_math::pairs::OfDistance<SquaredDistance, 0>>,
        D,
    >;
    crate::precompiled::addresses![
        Pairs::<B, D>::new,
        Pairs::<B, D>::within,
        Pairs::<B, D>::with_values,
        Pairs::<B>::neighbours,
        Any::<B, D>::smallest,
        Pairs::<B, D>::with_edges,
        Any::<B, D>::weighted_sum,
    ]
}
