//! Integrands over random draws, and their sums over ranges of samples.
//!
//! Draw `d` of sample `i` is word `i % 4` of the Philox block at index `i / 4`, slot `d`. So four
//! neighbouring samples share each block and no word is wasted, however many draws they make.

pub mod cpu;
mod draws;
mod integrand;
mod moments;
#[cfg(test)]
mod tests;

pub use draws::{Part, recipe};
pub use integrand::{Draws, Function, InBox, Integrand, trace_integrand};
pub use moments::{Moments, Partial, moments_of_chunks};
