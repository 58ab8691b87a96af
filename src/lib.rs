//! The package that owns the examples, benchmarks and end-to-end tests. It exports nothing.
