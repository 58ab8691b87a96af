//! How a command ends.

pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;
