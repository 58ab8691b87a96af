//! The CPU's loops over a batch of samples.

mod channels;
mod window;

pub use channels::{Scaling, moments};
pub use window::{Line, Window};
