//! Outputs that must never change. The orders come from the second implementation in `pins.py`.

use throng::Key;
use throng::batch::{Array, Batches, State, Subset};

use super::{rows_of, shuffled};
use crate::harness::{Outcome, Suite};

pub fn register(suite: &mut Suite) {
    once!(suite, shuffles, other_samplings, a_state_of_version_1_still_resumes);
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
