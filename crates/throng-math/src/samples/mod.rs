//! Integrands over random draws, and their sums over ranges of samples.
//!
//! Draw `d` of sample `i` is word `i % 4` of the Philox block whose counter is `d`, the low and the
//! high word of `i / 4`, and the stream. So four neighbouring samples share each block and no word is
//! wasted, however many draws they make. The word that varies most is one that the first round does
//! not multiply, which leaves most of three rounds the same for all samples.

pub mod cpu;
mod draws;
mod integrand;
mod moments;
mod normals;
#[cfg(test)]
mod tests;

pub use draws::{Part, recipe};
pub use integrand::{Draws, Function, InBox, Integrand, Normal, trace_integrand};
pub use moments::{Moments, Partial, moments_of_chunks};
pub(crate) use normals::fill_normals;
