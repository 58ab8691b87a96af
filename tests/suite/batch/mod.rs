//! Mini-batches.

pub fn register(_suite: &mut crate::harness::Suite) {}
