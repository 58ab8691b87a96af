//! Outputs that must never change. The orders come from the second implementation in `pins.py`.

use throng::batch::{Array, Batches, Keys, Source, State, Subset, steps};
use throng::{Cpu, Key, random};

use super::shards::counting;
use super::tensors::{floats, numbers};
use super::{rows_of, shuffled};
use crate::harness::{Outcome, Suite};

pub fn register(suite: &mut Suite) {
    once!(
        suite,
        shuffles,
        other_samplings,
        groups_mixtures_and_lengths,
        keys_and_steps,
        a_state_of_version_1_still_resumes,
        a_state_of_a_pipeline_still_resumes
    );
}

fn shuffles() -> Outcome {
    let pins = [
        (10, [2, 1, 5, 0]),
        (256, [89, 156, 21, 83]),
        (257, [64, 81, 231, 239]),
        (1000, [789, 775, 980, 393]),
        ((1 << 32) + 1, [2371512105, 292810310, 496227554, 498059071]),
        (
            1 << 63,
            [529855975264899277, 8170726913169750267, 8598006765002613420, 4523052028577938423],
        ),
    ];
    for (rows, first) in pins {
        assert_eq!(shuffled(rows, 4, 42)?.epoch(3).next(), Some(first.to_vec()), "{rows} rows");
    }
    Ok(())
}

fn other_samplings() -> Outcome {
    let key = Key::new(42);
    let blocks = Batches::new(0..14, 5)?.shuffle_blocks(key, 3, 2)?;
    assert_eq!(rows_of(&blocks, 3), [12, 13, 8, 7, 6, 3, 5, 11, 9, 10, 4, 2, 0, 1]);
    let draws = Batches::new(0..3, 5)?.weighted(key, [1, 0, 3])?.with_draws(16)?;
    assert_eq!(rows_of(&draws, 3), [2, 2, 0, 2, 0, 2, 2, 2, 2, 0, 2, 2, 2, 2, 2, 2]);
    let (_, held_out) = Subset::from(0..20).split(0.25, key)?;
    assert!(held_out.iter().eq([1, 2, 7, 11, 12]));
    Ok(())
}

fn groups_mixtures_and_lengths() -> Outcome {
    let groups = Batches::new(counting(&[3, 5, 2, 4])?, 14)?.shuffle_groups(Key::new(42), 2)?;
    assert_eq!(
        numbers(groups.epoch(3).next().ok_or("no batch")??),
        [4, 9, 6, 8, 7, 3, 5, 12, 11, 1, 10, 2, 0, 13]
    );
    assert_eq!(
        rows_of(&shuffled(7, 3, 42)?.mix([(0..5, 3.0), (5..7, 1.0)])?, 3),
        [0, 5, 1, 2, 3, 6, 4]
    );
    assert_eq!(
        rows_of(&shuffled(10, 2, 42)?.group_by_length(0..10, 5)?, 3),
        [0, 1, 2, 3, 8, 9, 6, 7, 4, 5]
    );
    Ok(())
}

fn keys_and_steps() -> Outcome {
    let seed = |keys: &Keys| keys.iter().last().map(Key::seed);
    let batches =
        Batches::new(counting(&[10])?.map(move |_, keys| Ok(seed(keys))), 3)?.shuffle(Key::new(42));
    let seeds = batches
        .map(move |first, keys| Ok([first, seed(keys)]))
        .epoch(3)
        .nth(1)
        .ok_or("no batch")??;
    assert_eq!(seeds, [Some(5659948116696151683), Some(12901464907275145333)]);

    let (keys, device) = (|places| Keys::new(Key::new(7), places), Default::default());
    let flipped =
        numbers(steps::flip(floats::<Cpu, 2>([8, 2], 1.0, &device), 1, &keys(0..8))?.into_data());
    assert!(flipped.chunks(2).map(|pair| pair[0] % 2).eq([0, 0, 0, 1, 1, 1, 1, 1]));
    let cropped =
        steps::crop(floats::<Cpu, 3>([1, 10, 10], 1.0, &device), [1, 2], [1, 1], 0, &keys(1..2))?;
    assert_eq!(numbers(cropped.into_data()), [84]);
    let noise = steps::noise(floats::<Cpu, 2>([1, 3], 0.0, &device), 1.0, &keys(2..3))?.into_data();
    let normals =
        random::normal::<Cpu, 1>(Key::new(9362769291788114860), [9], &device)?.into_data();
    assert_eq!(noise.as_slice::<f32>()?, &normals.as_slice::<f32>()?[6..]);
    Ok(())
}

fn a_state_of_a_pipeline_still_resumes() -> Outcome {
    let saved = r#"{"version":1,"epoch":3,"batch":1,"rows":10,"epoch_rows":10,"batch_size":2,"drop_last":false,
        "sampling":"shuffled with key 42 in 2 groups of 54ed03ad261f6d1a, mixed as f7ed6eba73ff47b8, sorted in 4 batches by the lengths e61f87a5c0825805",
        "subset":"18779c956c83bcce","data":"74624142b2db6e03"}"#;
    let batches = Batches::new(counting(&[3, 7])?, 2)?.shuffle_groups(Key::new(42), 2)?;
    let batches = batches.mix([(0..3, 1.0), (3..10, 2.0)])?.group_by_length(0..10, 4)?;
    assert_eq!(batches.resume(&serde_json::from_str(saved)?)?.len(), 4);
    Ok(())
}

fn a_state_of_version_1_still_resumes() -> Outcome {
    let saved = r#"{"version":1,"epoch":3,"batch":1,"rows":10,"epoch_rows":10,"batch_size":2,
        "drop_last":false,"sampling":"shuffled with key 42",
        "subset":"18779c956c83bcce","data":"c63160fdbb87cae2"}"#;
    let state: State = serde_json::from_str(saved)?;
    let data = Array::from_vec((0..10).collect::<Vec<i32>>(), [10])?;
    let mut epoch = Batches::new(data, 2)?.shuffle(Key::new(42)).resume(&state)?;
    assert_eq!(epoch.state(), state);
    assert_eq!(epoch.next().ok_or("no batch")??.as_slice::<i32>()?, [5, 0]);
    Ok(())
}
