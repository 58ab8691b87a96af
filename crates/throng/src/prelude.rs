//! What most programs need.

pub use burn::tensor::{Int, Tensor};

#[cfg(feature = "ndarray")]
pub use crate::Cpu;
pub use crate::batch::Batches;
pub use crate::formula::{
    Draws, Integrand, Output, Pair, Pairwise, Radial, Real, Row, Rowwise, Vector,
};
pub use crate::monte_carlo::MonteCarlo;
pub use crate::pairs::{Method, Pairs};
pub use crate::rows::Rows;
pub use crate::sim::{Bodies, ForceLaw, Gravity, Leapfrog, Simulation};
pub use crate::{Choice, Key, Precision, Task, ThrongBackend};
