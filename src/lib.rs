//! The package that owns the examples, benchmarks and end-to-end tests. It exports nothing.

/// Compiles the README's program.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
