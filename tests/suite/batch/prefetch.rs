//! Sources of one's own, and reading ahead from them.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use throng::batch::{Batches, Source, Upload};
use throng::burn::tensor::TensorData;
use throng::{Cpu, Error, Key};

use super::{refused, shuffled};
use crate::harness::{Outcome, Suite};

pub fn register(suite: &mut Suite) {
    once!(
        suite,
        uneven_reads_keep_their_order,
        reading_ahead_is_bounded_and_stops_when_dropped,
        the_first_batch_of_a_trillion_rows_reads_only_itself,
        a_failed_read_takes_the_place_of_its_batch,
        a_panic_in_a_source_reaches_the_caller_in_its_turn,
        blocks_are_announced_to_the_source,
        a_source_that_gives_the_wrong_shape_is_caught,
    );
}

/// A source that is a function.
pub struct Reader<T>(pub u64, pub fn(&[u64]) -> throng::Result<T>);

impl<T: Send + 'static> Source for Reader<T> {
    type Batch = T;

    fn rows(&self) -> u64 {
        self.0
    }

    fn read(&self, rows: &[u64]) -> throng::Result<T> {
        self.1(rows)
    }
}

/// Fails on the batch that holds row 25.
pub fn flaky(rows: &[u64]) -> throng::Result<Vec<u64>> {
    if rows.contains(&25) { Err(Error::Custom("bad sector".into())) } else { Ok(rows.to_vec()) }
}

/// 10¹² rows that count their reads and keep their hints.
#[derive(Default)]
struct Watched {
    reads: Mutex<usize>,
    changed: Condvar,
    hints: Mutex<Vec<Range<u64>>>,
}

impl Source for Watched {
    type Batch = Vec<u64>;

    fn rows(&self) -> u64 {
        1_000_000_000_000
    }

    fn read(&self, rows: &[u64]) -> throng::Result<Vec<u64>> {
        *self.reads.lock().unwrap() += 1;
        self.changed.notify_all();
        Ok(rows.to_vec())
    }

    fn will_read(&self, rows: Range<u64>) {
        self.hints.lock().unwrap().push(rows);
    }
}

fn uneven_reads_keep_their_order() -> Outcome {
    let slow = |rows: &[u64]| {
        std::thread::sleep(Duration::from_micros(rows[0] % 7 * 150));
        Ok(rows.to_vec())
    };
    let expected: Vec<_> = shuffled(500, 8, 1)?.epoch(2).collect();
    for (workers, ahead) in [(0, 5), (1, 0), (1, 1), (3, 2), (8, 64), (usize::MAX, usize::MAX)] {
        let batches = Batches::new(Reader(500, slow), 8)?.shuffle(Key::new(1));
        let epoch = batches.with_workers(workers).with_prefetch(ahead).epoch(2);
        assert_eq!(epoch.collect::<Result<Vec<_>, _>>()?, expected);
    }
    Ok(())
}

fn reading_ahead_is_bounded_and_stops_when_dropped() -> Outcome {
    let source = Arc::new(Watched::default());
    let mut epoch = Batches::new(source.clone(), 4)?.with_workers(3).with_prefetch(5).epoch(0);
    epoch.next();
    let (reads, patience) = (source.reads.lock().unwrap(), Duration::from_secs(300));
    drop(source.changed.wait_timeout_while(reads, patience, |reads| *reads < 6));
    // Time for a thread that ignored the bound to show itself.
    std::thread::sleep(Duration::from_millis(20));
    assert_eq!(epoch.state().batch(), 1);
    drop(epoch);
    let source = Arc::into_inner(source).ok_or("a thread still holds the source")?;
    assert_eq!(source.reads.into_inner()?, 6);
    Ok(())
}

fn the_first_batch_of_a_trillion_rows_reads_only_itself() -> Outcome {
    let source = Arc::new(Watched::default());
    let batches = Batches::new(source.clone(), 256)?.shuffle(Key::new(1)).with_prefetch(0);
    let first = batches.epoch(0).next().ok_or("no batch")??;
    assert_eq!((batches.len(), first.len()), (3_906_250_000, 256));
    assert!(first.iter().any(|&row| row > 900_000_000_000));
    assert_eq!(*source.reads.lock().unwrap(), 1);
    Ok(())
}

fn a_failed_read_takes_the_place_of_its_batch() -> Outcome {
    let mut epoch = Batches::new((0..40, Reader(40, flaky)), 10)?.epoch(0);
    assert!(epoch.by_ref().take(2).all(|batch| batch.is_ok()));
    refused(epoch.next().ok_or("no batch")?, &["bad sector"]);
    assert_eq!(epoch.state().batch(), 2, "a resumed run must try the failed batch again");
    assert_eq!(epoch.next().ok_or("no batch")??.1, Vec::from_iter(30..40));
    assert_eq!(epoch.state().batch(), 4);
    Ok(())
}

fn a_panic_in_a_source_reaches_the_caller_in_its_turn() -> Outcome {
    // `resume_unwind` panics without printing.
    let read = |rows: &[u64]| flaky(rows).map_err(|_| std::panic::resume_unwind(Box::new(25)));
    let mut epoch = Batches::new(Reader(1000, read), 5)?.with_workers(2).epoch(0);
    assert_eq!(epoch.by_ref().take(5).count(), 5);
    let panic = catch_unwind(AssertUnwindSafe(|| epoch.next())).expect_err("the read panics");
    assert_eq!((panic.downcast_ref(), epoch.state().batch()), (Some(&25), 5));
    Ok(())
}

fn blocks_are_announced_to_the_source() -> Outcome {
    let source = Arc::new(Watched::default());
    let batches = Batches::new(source.clone(), 100)?.shuffle_blocks(Key::new(1), 1000, 8)?;
    // Starting in the middle of a window, as a resumed run does.
    let rows = batches.with_prefetch(0).epoch(0).nth(30).ok_or("no batch")??;
    let hints = source.hints.lock().unwrap();
    assert_eq!(hints.iter().map(|block| block.end - block.start).collect::<Vec<_>>(), [1000; 8]);
    assert!(rows.iter().all(|row| hints.iter().any(|block| block.contains(row))));
    Ok(())
}

fn a_source_that_gives_the_wrong_shape_is_caught() -> Outcome {
    let first = |read| {
        let upload = Upload::<Cpu, 2>::new(Reader(10, read), &Default::default());
        Batches::new(upload, 2)?.epoch(0).next().expect("there are rows")
    };
    let right = first(|_| Ok(TensorData::from([[1u8, 2], [3, 4]])))?;
    assert_eq!(right.into_data().as_slice::<f32>()?, [1.0, 2.0, 3.0, 4.0]);
    refused(first(|_| Ok(TensorData::from([[1u8, 2]]))), &["[1, 2] for 2 rows"]);
    refused(first(|_| Ok(TensorData::from([1u8, 2]))), &["[2] for 2 rows", "rank 2"]);
    Ok(())
}
