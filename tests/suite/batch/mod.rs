//! Mini-batches.

mod csv;
mod files;
mod loader;
mod order;
mod pins;
mod prefetch;
mod resume;
mod sampling;
mod tensors;
#[cfg(feature = "train")]
mod training;
mod uploads;

use std::ops::Range;

use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};
use throng::Key;
use throng::batch::Batches;

use crate::harness::{Outcome, Suite};

pub fn register(suite: &mut Suite) {
    csv::register(suite);
    files::register(suite);
    loader::register(suite);
    order::register(suite);
    pins::register(suite);
    prefetch::register(suite);
    resume::register(suite);
    sampling::register(suite);
    tensors::register(suite);
    #[cfg(feature = "train")]
    training::register(suite);
    uploads::register(suite);
}

/// Batches of the row indices themselves.
type Indices = Batches<Range<u64>>;

fn shuffled(rows: u64, size: usize, seed: u64) -> throng::Result<Indices> {
    Ok(Batches::new(0..rows, size)?.shuffle(Key::new(seed)))
}

/// The rows of an epoch, in order.
fn rows_of(batches: &Indices, epoch: u64) -> Vec<u64> {
    batches.epoch(epoch).flatten().collect()
}

fn sorted(mut rows: Vec<u64>) -> Vec<u64> {
    rows.sort_unstable();
    rows
}

/// Asserts that `result` is an error whose message has all of `words`.
#[track_caller]
fn refused<T>(result: throng::Result<T>, words: &[&str]) {
    let Err(error) = result else { panic!("no error, where one with {words:?} was due") };
    let message = error.to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{words:?} are not in: {message}");
}

/// Runs `test` on the same `cases` inputs every time.
fn property<S: Strategy>(cases: u32, inputs: S, test: impl Fn(S::Value) -> Outcome) -> Outcome {
    let rng_seed = RngSeed::Fixed(3);
    let config =
        ProptestConfig { cases, rng_seed, failure_persistence: None, ..Default::default() };
    let test = |input| test(input).map_err(|error| TestCaseError::fail(error.to_string()));
    Ok(TestRunner::new(config).run(&inputs, test).map_err(|error| error.to_string())?)
}
