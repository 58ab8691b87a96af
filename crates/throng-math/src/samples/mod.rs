//! Random draws, the integrands over them, and their moments.
//!
//! Draw `d` of sample `i` is word `i % 4` of the Philox block whose counter is `d`, the low and the
//! high word of `i / 4`, and the stream. So four neighbouring samples share each block and no word is
//! wasted, however many draws they make. The word that varies most is one that the first round does
//! not multiply, which leaves most of three rounds the same for all samples.
//!
//! A sample is a [row](crate::rows) without columns.

mod domain;
mod draws;
mod grid;
mod integrand;
mod moments;
mod normals;
mod sobol;
#[cfg(test)]
mod tests;

pub use domain::{Axis, Domain, Function, InDomain, Mapping};
pub(crate) use draws::{Blocks, LaneDraws, lane, open, round_keys};
pub use draws::{Part, Source, recipe};
pub use grid::Grid;
pub use integrand::{Draws, Integrand, Normal, OfDraws};
pub use moments::{Moments, Partial};
pub(crate) use normals::fill_normals;
pub use sobol::Sobol;
