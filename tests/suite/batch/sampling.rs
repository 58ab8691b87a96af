//! Weights, class balance, block shuffles and splits.

use proptest::prelude::*;
use throng::Key;
use throng::batch::{Batches, Subset};

use super::{property, refused, rows_of, sorted};
use crate::harness::{Outcome, Suite};

pub fn register(suite: &mut Suite) {
    once!(
        suite,
        many_weights_do_not_collapse,
        draws_follow_the_weights,
        classes_are_balanced_within_the_subset,
        bad_weights_are_refused,
        a_block_shuffle_of_a_huge_source_starts_at_once,
        a_split_is_a_partition_that_keeps_class_shares,
        every_row_is_as_likely_to_be_held_out,
        bad_splits_are_refused,
    );
}

/// Asserts that the share of `rows` that are `chosen` is within four standard errors of `chance`.
#[track_caller]
fn assert_share(rows: &[u64], chance: f64, chosen: impl Fn(u64) -> bool) {
    let count = rows.len() as f64;
    let share = rows.iter().filter(|&&row| chosen(row)).count() as f64 / count;
    let error = (chance * (1.0 - chance) / count).sqrt();
    assert!((share - chance).abs() <= 4.0 * error, "the share is {share}, not {chance}");
}

fn many_weights_do_not_collapse() -> Outcome {
    let weights = (0..1 << 24).map(|row| if row < 1 << 23 { 2f32 } else { 1.0 });
    let batches = Batches::new(0..1 << 24, 4096)?.weighted(Key::new(1), weights)?;
    assert_share(&rows_of(&batches.with_draws(1_000_000)?, 0), 1.0 / 3.0, |row| row >= 1 << 23);
    Ok(())
}

fn draws_follow_the_weights() -> Outcome {
    let weights = [0.0, 5.0, 0.01, 1.0, 0.0, 3.99];
    let batches = Batches::new(0..6, 1000)?.weighted(Key::new(1), weights)?;
    assert_eq!(rows_of(&batches, 0).len(), 6);
    let batches = batches.with_draws(200_000)?;
    let rows = rows_of(&batches, 0);
    for (row, weight) in (0..).zip(weights) {
        assert_share(&rows, weight / 10.0, |drawn| drawn == row);
    }
    assert_ne!(rows, rows_of(&batches, 1));
    Ok(())
}

fn classes_are_balanced_within_the_subset() -> Outcome {
    let class =
        |row: u64| ["rare", "some", "some", "some"].get(row as usize / 10).unwrap_or(&"most");
    let (all, key, labels) = (Batches::new(0..1000, 500)?, Key::new(1), (0..1000).map(class));
    let before = all.clone().subset(8..900)?.balanced(key, labels.clone())?.with_draws(60_000)?;
    let after = all.balanced(key, labels)?.with_draws(60_000)?.subset(8..900)?;
    let rows = rows_of(&before, 0);
    assert_eq!(rows, rows_of(&after, 0));
    assert!(rows.iter().all(|row| (8..900).contains(row)));
    for name in ["rare", "some", "most"] {
        assert_share(&rows, 1.0 / 3.0, |row| *class(row) == name);
    }
    Ok(())
}

fn bad_weights_are_refused() -> Outcome {
    let weighted = |weights: &[f64]| Batches::new(0..3, 2)?.weighted(Key::new(1), weights.to_vec());
    refused(weighted(&[1.0, -1.0, 1.0]), &["row 1 is -1"]);
    refused(weighted(&[1.0, 1.0, f64::NAN]), &["row 2 is NaN"]);
    refused(weighted(&[f64::INFINITY, 1.0, 1.0]), &["row 0 is inf"]);
    refused(weighted(&[0.0, -0.0, 0.0]), &["every weight is 0"]);
    refused(weighted(&[0.0, 0.0, 1.0])?.subset(0..2), &["every weight is 0"]);
    refused(weighted(&[1.0, 1.0]), &["2 weights for 3 rows"]);
    refused(Batches::new(0..3, 2)?.balanced(Key::new(1), [0; 4]), &["4 labels for 3 rows"]);
    Ok(())
}

fn a_block_shuffle_of_a_huge_source_starts_at_once() -> Outcome {
    let rows = 1_000_000_000_000;
    for (block, window) in [(1000, 200), (1, u64::MAX), (u64::MAX, 1)] {
        let batches = Batches::new(0..rows, 2000)?.shuffle_blocks(Key::new(1), block, window)?;
        let first = batches.epoch(0).next().ok_or("no batch")?;
        let mut tenths = sorted(first.iter().map(|row| row * 10 / rows).collect());
        tenths.dedup();
        assert!(tenths.into_iter().eq(0..10));
    }
    Ok(())
}

fn a_split_is_a_partition_that_keeps_class_shares() -> Outcome {
    let inputs = (prop::collection::vec(0..6u8, 0..400), 0.0..=1.0f64, any::<u64>());
    property(200, inputs, |(labels, fraction, seed)| {
        let (rows, key) = (labels.len() as u64, Key::new(seed));
        let all = Subset::from(0..rows);
        let stratified = all.split_stratified(fraction, key, &labels)?;
        for (kept, held_out) in [&all.split(fraction, key)?, &stratified] {
            assert!(kept.iter().is_sorted() && held_out.iter().is_sorted());
            assert!(sorted(kept.iter().chain(held_out.iter()).collect()).into_iter().eq(0..rows));
            assert!((held_out.len() as f64 - fraction * rows as f64).abs() <= 0.5);
            let dealt = Batches::new(0..rows, 9)?.subset(kept.clone())?.shuffle(key);
            assert!(sorted(rows_of(&dealt, 0)).into_iter().eq(kept.iter()));
        }
        for class in 0..6 {
            let count =
                |part: &Subset| part.iter().filter(|&row| labels[row as usize] == class).count();
            let due = count(&all) as f64 * stratified.1.len() as f64 / rows.max(1) as f64;
            assert!((count(&stratified.1) as f64 - due).abs() < 1.0);
        }
        Ok(())
    })
}

fn every_row_is_as_likely_to_be_held_out() -> Outcome {
    // Three equal classes share two places, so which one goes without must be random too.
    let mut held = Vec::new();
    for seed in 0..6000 {
        let labels = [0, 0, 1, 1, 2, 2];
        held.extend(Subset::from(0..6).split_stratified(0.3, Key::new(seed), labels)?.1.iter());
    }
    (0..6).for_each(|row| assert_share(&held, 1.0 / 6.0, |other| other == row));
    Ok(())
}

fn bad_splits_are_refused() -> Outcome {
    let (ten, key) = (Subset::from(0..10), Key::new(1));
    refused(ten.split(20.0, key), &["20", "from 0 to 1"]);
    refused(ten.split(f64::NAN, key), &["NaN"]);
    refused(ten.split_stratified(0.5, key, [0; 9]), &["only 9 labels"]);
    refused(Subset::from(0..1 << 40).split(0.1, key), &["use two ranges"]);
    Ok(())
}
