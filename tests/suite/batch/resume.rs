//! Stopping, saving the state, and going on.

use proptest::prelude::*;
use throng::batch::{Array, Batches, State};
use throng::{Error, Key};

use super::{Indices, property, refused, shuffled};
use crate::harness::{Outcome, Suite};

pub fn register(suite: &mut Suite) {
    once!(
        suite,
        any_sampling_resumes_anywhere_on_any_ranks,
        a_state_from_other_settings_is_refused,
        a_state_from_other_data_is_refused,
        a_damaged_or_newer_state_is_refused,
    );
}

fn through_json(state: &State) -> serde_json::Result<State> {
    serde_json::from_str(&serde_json::to_string(state)?)
}

fn any_sampling_resumes_anywhere_on_any_ranks() -> Outcome {
    let inputs = (1..300u64, 1..30usize, 0..6, 0.0..=1.0f64, [1..5usize, 1..5usize], any::<u64>());
    property(300, inputs, |(rows, size, sampling, stop, [before, after], seed)| {
        let (all, key) = (Batches::new(0..rows, size)?, Key::new(seed));
        let all = match sampling {
            0 => all,
            1 => all.shuffle(key).drop_last(),
            2 => all.shuffle(key).subset((0..rows).step_by(3).collect::<Vec<_>>())?,
            3 => all.shuffle_blocks(key, 7, 3)?,
            4 => all.weighted(key, (1..=rows as u32).map(f64::from))?,
            _ => all.balanced(key, (0..rows).map(u64::isqrt))?,
        };
        let stop = (stop * all.len() as f64).round() as usize;
        let mut first = all.clone().shard(before - 1, before)?.epoch(5);
        first.by_ref().take(stop).for_each(drop);
        let state = through_json(&first.state())?;
        assert_eq!((state.epoch(), state.batch()), (5, stop as u64));

        let mut joined = vec![Vec::new(); all.len() as usize - stop];
        for rank in 0..after {
            let rest = all.clone().shard(rank, after)?.resume(&state)?;
            assert_eq!((rest.number(), rest.len()), (5, joined.len()));
            for (batch, share) in joined.iter_mut().zip(rest) {
                batch.extend_from_slice(&share.data[..share.real_rows()]);
            }
        }
        assert_eq!(joined, all.epoch(5).collect::<Vec<_>>()[stop..]);
        Ok(())
    })
}

fn a_state_from_other_settings_is_refused() -> Outcome {
    let (base, key) = (shuffled(100, 10, 1)?, Key::new(1));
    let weighted = |last: f64| base.clone().weighted(key, (0..99).map(f64::from).chain([last]));
    let blocks = |window| base.clone().shuffle_blocks(key, 5, window);
    let pairs: [(Indices, Indices, &str); 9] = [
        (base.clone(), shuffled(101, 10, 1)?, "number of rows was 100, and is now 101"),
        (base.clone(), shuffled(100, 20, 1)?, "batch size was 10"),
        (base.clone(), shuffled(100, 10, 2)?, "key 1, and is now shuffled with key 2"),
        (base.clone(), Batches::new(0..100, 10)?, "sequential"),
        (base.clone(), base.clone().drop_last(), "drop_last"),
        (base.clone().subset(vec![1, 2])?, base.clone().subset(vec![1, 3])?, "subset"),
        (blocks(2)?, blocks(3)?, "2 blocks of 5"),
        (weighted(1.0)?, weighted(2.0)?, "weights"),
        (weighted(1.0)?, weighted(1.0)?.with_draws(50)?, "draws"),
    ];
    for (saved, now, cause) in pairs {
        let state = saved.epoch(0).state();
        assert!(saved.resume(&state).is_ok() && matches!(now.resume(&state), Err(Error::State(_))));
        refused(now.resume(&state), &[cause]);
    }
    Ok(())
}

fn a_state_from_other_data_is_refused() -> Outcome {
    let batches = |from: u16, shape: [usize; 3]| {
        Batches::new(Array::from_vec((from..from + 600).collect(), shape)?, 10)
    };
    let state = batches(0, [100, 2, 3])?.epoch(0).state();
    refused(batches(1, [100, 2, 3])?.resume(&state), &["data's fingerprint"]);
    refused(batches(0, [100, 3, 2])?.resume(&state), &["data's fingerprint"]);
    let as_floats = Array::from_vec((0..600).map(f64::from).collect(), [100, 2, 3])?;
    assert_eq!(Batches::new(as_floats, 10)?.resume(&state)?.len(), 10);
    Ok(())
}

fn a_damaged_or_newer_state_is_refused() -> Outcome {
    let batches = shuffled(100, 10, 1)?;
    for (field, value, cause) in [("version", 2, "version 2"), ("batch", 11, "at batch 11")] {
        let mut state = serde_json::to_value(batches.epoch(0).state())?;
        state[field] = value.into();
        refused(batches.resume(&serde_json::from_value(state)?), &[cause]);
    }
    Ok(())
}
