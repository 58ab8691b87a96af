//! Keyed permutations.
