//! Mini-batches.

mod csv;
mod device;
mod files;
mod loader;
mod maps;
mod order;
#[cfg(feature = "parquet")]
mod parquet;
mod pins;
mod prefetch;
mod ragged;
mod resume;
mod sampling;
mod shards;
mod steps;
mod tables;
mod tensors;
#[cfg(feature = "train")]
mod training;
mod uploads;

use std::fmt::Debug;
use std::ops::Range;

use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};
use throng::Key;
use throng::batch::{Batches, Map};

use crate::harness::{Outcome, Suite};

pub fn register(suite: &mut Suite) {
    csv::register(suite);
    device::register(suite);
    files::register(suite);
    loader::register(suite);
    maps::register(suite);
    order::register(suite);
    #[cfg(feature = "parquet")]
    parquet::register(suite);
    pins::register(suite);
    prefetch::register(suite);
    ragged::register(suite);
    resume::register(suite);
    sampling::register(suite);
    shards::register(suite);
    steps::register(suite);
    tables::register(suite);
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

/// A way of going through an epoch, which must change no row.
#[derive(Clone, Copy, Debug)]
struct Dealing {
    workers: usize,
    ranks: usize,
    /// The batch at which the run is stopped and resumed, counted round the epoch.
    stop: usize,
}

fn dealing() -> impl Strategy<Value = Dealing> {
    (0..9usize, 1..5usize, 0..100usize).prop_map(|(workers, ranks, stop)| Dealing {
        workers,
        ranks,
        stop,
    })
}

impl Dealing {
    /// The batches of `epoch`, each a list of its rows, once this way is seen to give the same.
    fn check<T: Debug + PartialEq + Send + 'static>(
        self,
        batches: &Batches<Map<Vec<T>>>,
        epoch: u64,
    ) -> throng::Result<Vec<Vec<T>>> {
        let plain = batches.clone().with_prefetch(0).epoch(epoch).collect::<Result<Vec<_>, _>>()?;
        let mut joined: Vec<Vec<T>> = plain.iter().map(|_| Vec::new()).collect();
        for rank in 0..self.ranks {
            let own = batches.clone().with_workers(self.workers).shard(rank, self.ranks)?;
            let mut first = own.epoch(epoch);
            let mut shares: Vec<_> = first.by_ref().take(self.stop % (plain.len() + 1)).collect();
            let saved = serde_json::to_string(&first.state()).expect("a state can be written");
            shares.extend(own.resume(&serde_json::from_str(&saved).expect("and read"))?);
            assert_eq!(shares.len(), plain.len());
            for (rows, share) in joined.iter_mut().zip(shares) {
                let (real, share) = share.map(|share| (share.real_rows(), share.data))?;
                rows.extend(share.into_iter().take(real));
            }
        }
        assert_eq!(joined, plain, "{self:?}");
        Ok(plain)
    }
}
