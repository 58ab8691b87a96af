//! Writing a formula once, for the CPU's lanes, a GPU's kernel and tensor operations alike.
//!
//! A formula is an ordinary method that is generic over [`Real`]: a [`Rowwise`] function of one
//! row, a [`Radial`] function of distance, a [`Pairwise`] function of two rows, or a Monte Carlo
//! [`Integrand`]. A closure over [`Traced`] numbers serves as well.

pub use throng_math::pairs::kernels::{Cauchy, Gaussian, Laplacian, Matern, SquaredDistance};
pub use throng_math::pairs::{Formula, Pair, Pairwise, Radial, Scaling, TestPair, Units, Vector};
pub use throng_math::program::Traced;
pub use throng_math::real::{Dual, F32, Output, Real};
pub use throng_math::rows::{Row, Rowwise, TestRow, TracedRow};
pub use throng_math::samples::{Draws, Function, Integrand};
