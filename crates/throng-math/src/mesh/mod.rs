//! Smooth particle-mesh Ewald sums (Essmann et al., J. Chem. Phys. 103, 8577, 1995).
//!
//! The potential 1/R, with R² = r² + ε², is split in two. The *smooth* part is a polynomial in r²
//! within a cutoff, and 1/R beyond it; it is summed over all images on a mesh. The rest is exactly 0
//! from the cutoff on, and is left to a sum over pairs.
//!
//! | File | Job |
//! |---|---|
//! | `plan` | chooses the cutoff, the mesh and the splines' order; it holds the cost model |
//! | `split` | finds the polynomial that a mesh represents best, and the error that is left |
//! | `influence` | what each wave on the mesh is multiplied by |
//! | `spline` | B-splines, and the waves that they confuse |
//! | `solver`, `stencil`, `transform` | the sum over the mesh on the CPU |

mod influence;
mod plan;
mod solver;
mod spline;
mod split;
mod stencil;
#[cfg(test)]
mod tests;
mod transform;

use std::sync::Arc;

pub use plan::{Plan, Quantity, Request};
pub use solver::Solver;
pub use spline::pieces;
pub use split::{FEW_TERMS, MANY_TERMS};

/// A sum of the smooth part over a mesh, in the plan's unit of length. Only the positions are missing.
#[derive(Clone, Debug)]
pub struct Job {
    /// The mesh and the smooth part.
    pub plan: Arc<Plan>,
    /// The function that is summed.
    pub quantity: Quantity,
    /// Each body's charge or mass, from −1 to 1. There is at least one body.
    pub weights: Vec<f64>,
    /// With these, each body gets its own of them times the gradient of the sum. Without, it gets the sum.
    pub factors: Option<Vec<f64>>,
}

impl Job {
    /// The numbers that each body gets.
    pub fn outputs(&self) -> usize {
        if self.factors.is_some() { 3 } else { 1 }
    }
}
