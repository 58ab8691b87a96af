//! Batches through Burn's `DataLoader` trait.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use throng::batch::{Batches, Loader};
use throng::burn::data::dataloader::DataLoader;
use throng::burn::data::dataloader::split::split_dataloader;
use throng::{Cpu, Key};

use super::prefetch::{Reader, flaky};
use super::{Indices, rows_of, shuffled, sorted};
use crate::harness::{Outcome, Suite};

pub fn register(suite: &mut Suite) {
    once!(
        suite,
        each_pass_is_the_next_epoch,
        progress_counts_rows,
        slices_for_several_devices_share_out_the_rows,
        a_failed_read_panics_with_its_text,
    );
}

fn loader(batches: &Indices) -> Loader<Cpu, Vec<u64>> {
    Loader::new(batches.clone(), &Default::default())
}

fn each_pass_is_the_next_epoch() -> Outcome {
    let batches = shuffled(22, 8, 1)?;
    let loader = loader(&batches).with_start_epoch(4).map(|rows, _| rows[0]);
    assert!(loader.iter().eq(batches.epoch(4).map(|rows| rows[0])));
    let moved = loader.to_device(&Default::default());
    assert!(moved.iter().eq(batches.epoch(5).map(|rows| rows[0])));
    Ok(())
}

fn progress_counts_rows() -> Outcome {
    let batches = shuffled(34, 16, 1)?;
    for (batches, expected) in
        [(batches.clone(), &[16, 32, 34][..]), (batches.drop_last(), &[16, 32])]
    {
        let loader = loader(&batches);
        let (mut epoch, mut seen) = (loader.iter(), Vec::new());
        while epoch.next().is_some() {
            seen.push(epoch.progress().items_processed);
        }
        assert_eq!((&seen[..], Some(&epoch.progress().items_total)), (expected, expected.last()));
    }
    Ok(())
}

fn slices_for_several_devices_share_out_the_rows() -> Outcome {
    let parts = |batches: &Indices| -> Vec<Vec<u64>> {
        let parts = split_dataloader(Arc::new(loader(batches)), &[Default::default(); 3]);
        parts.iter().map(|part| part.iter().flatten().collect()).collect()
    };
    let rows = parts(&shuffled(110, 8, 1)?.subset(10..110)?);
    assert!(!rows[0].is_sorted());
    assert!(rows.into_iter().map(sorted).eq([10..43, 43..76, 76..110].map(Vec::from_iter)));
    let weighted = Batches::new(0..100, 8)?.weighted(Key::new(1), 0..100)?;
    assert_eq!(parts(&weighted).concat(), rows_of(&weighted, 0));
    Ok(())
}

fn a_failed_read_panics_with_its_text() -> Outcome {
    let loader = Loader::<Cpu, _>::new(Batches::new(Reader(40, flaky), 10)?, &Default::default());
    let panic = catch_unwind(AssertUnwindSafe(|| loader.iter().count())).expect_err("it fails");
    assert!(panic.downcast_ref::<String>().is_some_and(|text| text.contains("bad sector")));
    Ok(())
}
