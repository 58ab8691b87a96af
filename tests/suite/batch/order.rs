//! Which rows come in which batch, on one rank and on many.

use std::collections::{HashMap, HashSet};

use proptest::prelude::*;
use throng::Key;
use throng::batch::Batches;

use super::{property, refused, rows_of, shuffled, sorted};
use crate::harness::{Outcome, Suite};

pub fn register(suite: &mut Suite) {
    once!(
        suite,
        the_last_batch_is_kept_dropped_or_padded,
        every_order_of_a_few_rows_is_equally_likely,
        a_shuffle_is_a_bijection_around_powers_of_two,
        ranks_share_out_the_batches_of_one,
        skipping_gives_the_same_batches,
        no_rows_give_no_batches,
        bad_settings_are_refused,
    );
}

fn the_last_batch_is_kept_dropped_or_padded() -> Outcome {
    let batches = Batches::new(0..34, 16)?;
    assert!(batches.epoch(0).eq([0..16, 16..32, 32..34].map(Vec::from_iter)));
    assert!(batches.clone().drop_last().epoch(0).eq([0..16, 16..32].map(Vec::from_iter)));
    let last = batches.pad_last()?.epoch(0).last().ok_or("no batch")?;
    assert_eq!((last.real_rows(), last.global_rows(), last.data), (2, 2, [32, 33].repeat(8)));
    assert_eq!(Batches::new(0..34, usize::MAX)?.len(), 1);
    Ok(())
}

fn every_order_of_a_few_rows_is_equally_likely() -> Outcome {
    // The last numbers are the 99.9% points of χ² with 23 and 119 degrees of freedom.
    for (rows, orders, limit) in [(4, 24, 49.73), (5, 120, 172.42)] {
        for by_seed in [true, false] {
            let mut counts = HashMap::<_, f64>::new();
            for trial in 0..200 * orders {
                let (seed, epoch) = if by_seed { (trial, 0) } else { (0, trial) };
                *counts.entry(rows_of(&shuffled(rows, 8, seed)?, epoch)).or_default() += 1.0;
            }
            let chi2: f64 = counts.values().map(|count| (count - 200.0).powi(2) / 200.0).sum();
            assert!(counts.len() as u64 == orders && chi2 < limit, "{rows} rows: χ² is {chi2}");
        }
    }
    Ok(())
}

fn a_shuffle_is_a_bijection_around_powers_of_two() -> Outcome {
    for rows in (0..=18).flat_map(|k| [(1 << k) - 1, 1 << k, (1 << k) + 1]) {
        assert!(sorted(rows_of(&shuffled(rows, 1000, rows)?, 0)).into_iter().eq(0..rows), "{rows}");
    }
    let far = shuffled(1 << 63, 4096, 1)?.epoch(0).nth((1 << 51) - 1).ok_or("no batch")?;
    assert_eq!(far.iter().filter(|&&row| row < 1 << 63).collect::<HashSet<_>>().len(), 4096);
    Ok(())
}

fn ranks_share_out_the_batches_of_one() -> Outcome {
    let inputs = (0..400u64, 1..40usize, 1..12usize, 0..3, any::<u64>());
    property(300, inputs, |(rows, size, ranks, last, seed)| {
        let all = shuffled(rows, size, seed)?;
        let order = rows_of(&all, 1);
        let whole = order.chunks(size).filter(|batch| last != 1 || batch.len() == size);
        let shard = |rank| match last {
            0 => all.clone().shard(rank, ranks),
            1 => all.clone().drop_last().shard(rank, ranks),
            _ => all.clone().shard(rank, ranks)?.pad_last(),
        };
        let epochs = (0..ranks).map(|rank| Ok(shard(rank)?.epoch(1)));
        let mut epochs = epochs.collect::<throng::Result<Vec<_>>>()?;
        for expected in whole {
            let mut joined = Vec::new();
            for epoch in &mut epochs {
                let share = epoch.next().ok_or("a rank stopped early")?;
                let padded_to = if last == 2 { size } else { expected.len() };
                assert_eq!(share.data.len(), padded_to.div_ceil(ranks));
                assert_eq!(share.global_rows(), expected.len());
                assert!(share.data.iter().all(|row| expected.contains(row)));
                joined.extend_from_slice(&share.data[..share.real_rows()]);
            }
            assert_eq!(joined, expected);
        }
        assert!(epochs.iter_mut().all(|epoch| epoch.next().is_none()));
        Ok(())
    })
}

fn skipping_gives_the_same_batches() -> Outcome {
    let batches = shuffled(1000, 7, 1)?;
    let all: Vec<_> = batches.epoch(0).collect();
    assert!(batches.epoch(0).step_by(10).eq(all.iter().step_by(10).cloned()));
    assert_eq!((batches.epoch(0).skip(100).len(), batches.epoch(0).nth(143)), (43, None));
    Ok(())
}

fn no_rows_give_no_batches() -> Outcome {
    let (none, key) = (Batches::new(0..0, 4)?, Key::new(1));
    for batches in [
        none.clone(),
        none.clone().shuffle(key),
        none.clone().shuffle_blocks(key, 2, 2)?,
        none.clone().weighted(key, [0.0; 0])?.with_draws(5)?,
        none.balanced(key, [0; 0])?,
        Batches::new(0..9, 4)?.subset(Vec::new())?,
    ] {
        assert!(batches.is_empty() && batches.epoch(0).next().is_none());
        assert!(batches.pad_last()?.shard(1, 2)?.epoch(0).next().is_none());
    }
    Ok(())
}

fn bad_settings_are_refused() -> Outcome {
    let ten = || shuffled(10, 4, 1);
    refused(Batches::new(0..10, 0), &["batch size is 0"]);
    refused(Batches::new((0..10, (0..10, 0..9)), 2), &["unequal", "[10, 10, 9]"]);
    refused(Batches::new(0..(1 << 63) + 1, 2), &["limit of 2^63"]);
    refused(Batches::new(0..1 << 40, usize::MAX), &["lower the batch size"]);
    refused(Batches::new(0..10, usize::MAX)?.pad_last(), &["lower the batch size"]);
    refused(ten()?.shard(2, 2), &["no rank 2 among 2"]);
    refused(ten()?.shard(0, 0), &["no rank 0 among 0"]);
    refused(ten()?.shuffle_blocks(Key::new(1), 0, 4), &["at least 1"]);
    refused(ten()?.subset(5..11), &["row 10", "only 10"]);
    refused(ten()?.subset(vec![3, 12, 1]), &["row 12"]);
    refused(ten()?.with_draws(5), &["`weighted`"]);
    Ok(())
}
