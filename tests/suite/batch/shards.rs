//! Many sources as one, and mixtures of them.

use std::collections::HashSet;

use proptest::collection::vec;
use throng::Key;
use throng::batch::{Array, Batches, Loader, Ragged, Shards, Source, Subset};
use throng::burn::data::dataloader::DataLoader;
use throng::burn::tensor::TensorData;

use super::files::npy;
use super::prefetch::Reader;
use super::tensors::numbers;
use super::{dealing, property, refused, rows_of, shuffled, sorted};
use crate::harness::{Outcome, Suite};

pub fn register(suite: &mut Suite) {
    once!(
        suite,
        shards_are_dealt_like_one_array,
        files_that_change_places_are_refused,
        unlike_shards_are_refused,
        a_mixture_keeps_its_proportions_and_goes_round_each_set,
        a_mixture_leaves_out_the_rows_that_are_held_out,
        bad_mixtures_are_refused,
        slices_of_a_loader_share_out_a_mixture_and_its_keys,
    );
}

/// Shards of these lengths, whose rows hold their own indices.
pub fn counting(lengths: &[u64]) -> throng::Result<Shards> {
    let shard = |end: &mut u64, &length: &u64| {
        *end += length;
        Some(Array::from_vec((*end - length..*end).collect(), [length as usize]))
    };
    Shards::new(lengths.iter().scan(0, shard).collect::<Result<Vec<_>, _>>()?)
}

fn shards_are_dealt_like_one_array() -> Outcome {
    property(
        40,
        (vec(0..40u64, 1..6), 1..20usize, 1..4u64, dealing()),
        |(lengths, size, window, dealing)| {
            let (rows, batches) = (
                lengths.iter().sum(),
                Batches::new(counting(&lengths)?, size)?.map(|data, _| Ok(numbers(data))),
            );
            assert_eq!(
                dealing.check(&batches.clone().shuffle(Key::new(4)), 1)?.concat(),
                rows_of(&shuffled(rows, size, 4)?, 1)
            );
            let odd: Vec<u64> = (1..rows).step_by(2).collect();
            for subset in [odd.clone(), odd.iter().rev().copied().collect()] {
                let batches =
                    batches.clone().shuffle_groups(Key::new(4), window)?.subset(subset)?;
                assert_eq!(sorted(dealing.check(&batches, 1)?.concat()), odd);
            }
            Ok(())
        },
    )?;
    let columns = |values: Vec<u16>| Array::from_vec(values, [2, 2])?.along(1);
    let wide = Shards::new([columns(vec![0, 1, 10, 11])?, columns(vec![2, 3, 12, 13])?])?;
    assert_eq!(numbers(wide.read(&[3, 0, 2])?), [3, 0, 2, 13, 10, 12]);
    assert_eq!(
        (wide.shape(), wide.to_vec::<u8>()?),
        (Some(&[2, 4][..]), vec![0, 1, 2, 3, 10, 11, 12, 13])
    );
    Ok(())
}

fn files_that_change_places_are_refused() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = |name: &str| folder.path().join(name);
    for (name, values) in
        [("b.npy", &[3, 4][..]), ("a.npy", &[1, 2]), ("c.npy", &[]), (".hidden.npy", &[9])]
    {
        std::fs::copy(npy("|u1", &format!("({},)", values.len()), values)?, path(name))?;
    }
    let open = || Shards::open(path("*.npy"), Array::npy);
    assert_eq!(
        (open()?.to_vec::<u8>()?, open()?.ranges()),
        (vec![1, 2, 3, 4], vec![0..2, 2..4, 4..4])
    );
    let state = Batches::new(open()?, 1)?.epoch(0).state();
    assert_eq!(Batches::new(open()?, 1)?.resume(&state)?.len(), 4);
    std::fs::rename(path("a.npy"), path("d.npy"))?;
    refused(Batches::new(open()?, 1)?.resume(&state), &["fingerprint"]);
    refused(Shards::open(path("*.npz"), Array::npy), &["*.npz", "no file matches"]);
    refused(Shards::open(path("[.npy"), Array::npy), &["malformed"]);
    Ok(())
}

fn unlike_shards_are_refused() -> Outcome {
    let (bytes, floats) =
        (Array::from_vec(vec![1u8, 2], [1, 2])?, Array::from_vec(vec![1f32, 2.0], [1, 2])?);
    refused(Shards::new([bytes.clone(), floats]), &["u8", "f32"]);
    refused(Shards::new([bytes.clone(), bytes.columns(0..1)?]), &["[2]", "[1]"]);
    refused(Shards::new(Vec::<Array>::new()), &["no shards"]);
    refused(Shards::new([bytes.map(|data, _| Ok(data))]), &["shard 0 is mapped"]);
    refused(Shards::new([Ragged::from_rows([vec![1]])?.mask()]), &["Ragged::concat"]);
    let own = Shards::new([
        Reader(1, |_| Ok(TensorData::from([1u8]))),
        Reader(1, |_| Ok(TensorData::from([1i8]))),
    ])?;
    refused(own.read(&[0, 1]), &["row 1", "i8"]);
    refused(own.read(&[2]), &["no row 2"]);
    refused(Batches::new(0..4, 2)?.shuffle_groups(Key::new(1), 2), &["no row groups"]);
    Ok(())
}

fn a_mixture_keeps_its_proportions_and_goes_round_each_set() -> Outcome {
    let sets = vec((1..40u64, 0.1..5.0), 1..5);
    property(40, (sets, 1..30usize, 0..4, dealing()), |(sets, size, sampling, dealing)| {
        let (lengths, weights): (Vec<u64>, Vec<f64>) = sets.into_iter().unzip();
        let (shards, key, total) = (counting(&lengths)?, Key::new(3), weights.iter().sum::<f64>());
        let batches = Batches::new(shards.clone(), size)?.map(|data, _| Ok(numbers(data)));
        let batches =
            batches.mix(shards.ranges().into_iter().zip(weights.clone()))?.with_draws(70)?;
        let batches = match sampling {
            0 => batches,
            1 => batches.shuffle(key),
            2 => batches.shuffle_blocks(key, 3, 2)?,
            _ => batches.shuffle_groups(key, 2)?,
        };
        let dealt = [dealing.check(&batches, 0)?, dealing.check(&batches, 1)?].concat();
        assert_eq!(dealt.concat().len(), 140);
        for (set, weight) in shards.ranges().into_iter().zip(weights) {
            for batch in &dealt {
                let count = batch.iter().filter(|row| set.contains(row)).count();
                assert!((count as f64 - batch.len() as f64 * weight / total).abs() <= 2.0);
            }
            let own: Vec<u64> =
                dealt.concat().into_iter().filter(|row| set.contains(row)).collect();
            let rounds: Vec<_> = own.chunks((set.end - set.start) as usize).collect();
            assert!(
                rounds
                    .iter()
                    .all(|round| round.iter().collect::<HashSet<_>>().len() == round.len())
            );
            if let [first, second, _, ..] = rounds[..]
                && first.len() > 9
            {
                assert_eq!(first == second, sampling == 0, "each round has a new order");
            }
        }
        Ok(())
    })
}

fn a_mixture_leaves_out_the_rows_that_are_held_out() -> Outcome {
    let listed = |rows: std::ops::Range<u64>| Subset::from(rows.rev().collect::<Vec<_>>());
    for kept in [Subset::from(2..8), listed(2..8)] {
        for sets in [[0..5, 5..10].map(Subset::from), [0..5, 5..10].map(listed)] {
            let sets = || sets.clone().map(|set| (set, 1.0));
            let before = shuffled(10, 2, 1)?.subset(kept.clone())?.mix(sets())?.with_draws(12)?;
            let after = shuffled(10, 2, 1)?.mix(sets())?.with_draws(12)?.subset(kept.clone())?;
            assert_eq!(sorted(rows_of(&before, 0)), [2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7]);
            assert_eq!(rows_of(&before, 0), rows_of(&after, 0));
            refused(after.subset(0..5), &["set 1 has no rows in the subset"]);
        }
    }
    Ok(())
}

fn bad_mixtures_are_refused() -> Outcome {
    let batches = || shuffled(10, 2, 1);
    refused(batches()?.mix([(0..5, 1.0), (5..11, 1.0)]), &["row 10"]);
    refused(batches()?.mix([(0..5, 1.0), (5..5, 1.0)]), &["set 1 has no rows"]);
    refused(batches()?.mix([(0..5, -1.0)]), &["set 0 is -1"]);
    refused(batches()?.mix([(0..5, 0.0)]), &["positive weight"]);
    refused(batches()?.weighted(Key::new(1), [1; 10])?.mix([(0..5, 1.0)]), &["shuffle them"]);
    refused(batches()?.mix([(0..5, 1.0)])?.weighted(Key::new(1), [1; 10]), &["not drawn"]);
    let mixed = |weight| batches()?.mix([(0..5, 1.0), (5..10, weight)]);
    refused(mixed(2.0)?.resume(&mixed(1.0)?.epoch(0).state()), &["mixed as"]);
    assert_eq!(sorted(rows_of(&mixed(0.0)?, 3)), [0, 1, 2, 3, 4]);
    Ok(())
}

fn slices_of_a_loader_share_out_a_mixture_and_its_keys() -> Outcome {
    let batches = shuffled(30, 4, 1)?.mix([(0..25, 1.0), (25..30, 1.0)])?;
    let batches =
        batches.map(|rows, keys| Ok(rows.into_iter().zip(keys.iter()).collect::<Vec<_>>()));
    let loader = Loader::<throng::Cpu, _>::new(batches, &Default::default());
    let parts = [loader.slice(0, 13), loader.slice(13, 30)];
    assert!(parts.iter().flat_map(|part| part.iter()).flatten().eq(loader.iter().flatten()));
    Ok(())
}
