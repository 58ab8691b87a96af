//! A whole step of drifts and kicks as one job, for a force that is a single displacement sum.
//!
//! With a few bodies, or many small systems, handling tensors costs more than the arithmetic. So
//! the sum is checked and traced once, and a backend may then take each step without tensors in
//! between. It must give the bits that the tensor operations would.

use std::fmt;

use burn::tensor::TensorData;

use super::PairJob;

/// A part of a step, and the share of the step's length that it takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    /// The positions move with the velocities.
    Drift(f64),
    /// The velocities change with the accelerations.
    Kick(f64),
}

/// Accelerations as a sum within each system, in which only the positions change.
#[cfg_attr(not(cpu), allow(dead_code))]
pub struct ReadySum {
    pub(crate) job: PairJob,
    /// The numbers of systems, and of bodies in each.
    pub(crate) sizes: [usize; 2],
    /// One for each body.
    pub(crate) weights: TensorData,
    /// What all sums are multiplied by.
    pub(crate) factor: f64,
    /// What each body's are multiplied by after that.
    pub(crate) own_factors: Option<TensorData>,
    /// Whether positions up to this size can be summed without being rescaled.
    pub(crate) in_range: Box<dyn Fn(f64) -> bool + Send + Sync>,
}

impl fmt::Debug for ReadySum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.job.title("ready"))
    }
}
