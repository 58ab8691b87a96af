//! Rows of unequal length.

use proptest::collection::vec;
use proptest::prelude::*;
use throng::Key;
use throng::batch::{Array, Batches, Ragged, Source};
use throng::burn::tensor::{DType, TensorData};

use super::{dealing, property, refused, rows_of, shuffled, sorted};
use crate::harness::{Outcome, Suite};

pub fn register(suite: &mut Suite) {
    once!(
        suite,
        rows_are_padded_to_the_longest_of_all_ranks,
        entries_may_have_axes,
        grouping_spares_padding_and_loses_no_row
    );
}

/// Each row's index, its padded values and its mask.
pub fn unpacked(
    (rows, values, mask): (Vec<u64>, TensorData, TensorData),
) -> Vec<(u64, Vec<i64>, Vec<bool>)> {
    let (longest, values, mask) =
        (values.shape[1], Vec::from_iter(values.iter()), Vec::from_iter(mask.iter()));
    let both = values.chunks(longest).zip(mask.chunks(longest));
    rows.into_iter()
        .zip(both)
        .map(|(row, (values, mask))| (row, values.to_vec(), mask.to_vec()))
        .collect()
}

fn rows_are_padded_to_the_longest_of_all_ranks() -> Outcome {
    let texts = vec(vec(any::<u16>(), 0..9), 1..60);
    property(
        40,
        (texts, 0..60usize, 1..12usize, 0..4u64, dealing()),
        |(texts, cut, size, window, dealing)| {
            let (first, second) = texts.split_at(cut % texts.len());
            let ragged = Ragged::concat([
                Ragged::from_rows(first.to_vec())?,
                Ragged::from_rows(second.to_vec())?,
            ])?;
            let batches =
                Batches::new((0..texts.len() as u64, ragged.padded(-100.0), ragged.mask()), size)?;
            let batches = batches.shuffle(Key::new(2)).map(|batch, _| Ok(unpacked(batch)));
            let batches = if window > 0 {
                batches.group_by_length(ragged.lengths()?, window)?
            } else {
                batches
            };
            let dealt = dealing.check(&batches, 1)?;
            for batch in &dealt {
                let longest =
                    batch.iter().map(|(row, ..)| texts[*row as usize].len()).fold(1, usize::max);
                for (row, values, mask) in batch {
                    let entries = (0..longest).map(|at| texts[*row as usize].get(at));
                    assert!(
                        entries
                            .clone()
                            .map(|entry| entry.map_or(-100, |&entry| entry.into()))
                            .eq(values.iter().copied())
                    );
                    assert!(entries.map(|entry| entry.is_some()).eq(mask.iter().copied()));
                }
            }
            assert!(
                sorted(dealt.concat().into_iter().map(|row| row.0).collect())
                    .into_iter()
                    .eq(0..texts.len() as u64)
            );
            Ok(())
        },
    )
}

fn entries_may_have_axes() -> Outcome {
    let frames = Array::from_vec(vec![1f32, 2.0, 3.0, 4.0, 5.0, 6.0], [3, 2])?;
    let clips = Ragged::new(frames.clone(), [1, 2])?;
    let batch = clips.padded(0.5).read(&[1, 0])?;
    assert_eq!((&batch.shape[..], batch.dtype), (&[2, 2, 2][..], DType::F32));
    assert_eq!(batch.as_slice::<f32>()?, [3.0, 4.0, 5.0, 6.0, 1.0, 2.0, 0.5, 0.5]);
    refused(Ragged::new(frames.clone(), [1, 1]), &["add up to 2", "[3, 2]"]);
    refused(Ragged::concat([clips.clone(), Ragged::from_rows([vec![1f32]])?]), &["differ"]);
    let state = Batches::new(clips.mask(), 1)?.epoch(0).state();
    refused(Batches::new(Ragged::new(frames, [2, 1])?.mask(), 1)?.resume(&state), &["fingerprint"]);
    Ok(())
}

fn grouping_spares_padding_and_loses_no_row() -> Outcome {
    let length = |row: u64| (row * 7919 % 500) as usize + 1;
    let (plain, lengths) = (shuffled(5003, 10, 1)?, (0..5003).map(length));
    let grouped = plain.clone().group_by_length(lengths.clone(), 50)?;
    let longest = |batches: &super::Indices| -> Vec<usize> {
        batches.epoch(0).map(|rows| rows.into_iter().map(length).fold(0, usize::max)).collect()
    };
    // The mean length is 250, and the longest of ten random rows about 455.
    assert!(
        longest(&plain).iter().sum::<usize>() > 440 * 501
            && longest(&grouped).iter().sum::<usize>() < 262 * 501
    );
    assert!(!longest(&grouped)[..50].is_sorted());
    for (grouped, plain) in rows_of(&grouped, 0).chunks(500).zip(rows_of(&plain, 0).chunks(500)) {
        assert_eq!(sorted(grouped.to_vec()), sorted(plain.to_vec()));
    }
    refused(plain.resume(&grouped.epoch(0).state()), &["sorted in 50 batches"]);
    refused(plain.clone().group_by_length([1, 2], 5), &["2 lengths for 5003 rows"]);
    refused(plain.group_by_length(lengths, 0), &["window of 0"]);
    Ok(())
}
