//! Shuffled mini-batches.
