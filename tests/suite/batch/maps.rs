//! Maps, and the keys that they are given.

use std::collections::HashSet;
use std::thread;

use throng::batch::{Array, Batches, Keys, Source, Upload, steps};
use throng::burn::tensor::{Tensor, TensorData};
use throng::formula::{Draws, Output, Real, Row, Rowwise};
use throng::rows::Rows;
use throng::{Cpu, Error, Key, ThrongBackend};

use super::prefetch::Reader;
use super::tensors::floats;
use super::{Dealing, dealing, property, refused};
use crate::harness::{Outcome, Suite};
use crate::support::{host, settings};

pub fn register(suite: &mut Suite) {
    once!(
        suite,
        keys_do_not_depend_on_workers_ranks_or_stops,
        each_map_has_its_own_keys,
        a_failed_map_takes_the_place_of_its_batch
    );
    on_backends!(suite, [ndarray, wgpu, cuda]: noise_differs_between_epochs_and_nothing_else, a_formula_draws_what_its_places_do, only_host_data_is_mapped_on_workers);
}

fn seeds(keys: &Keys) -> Vec<u64> {
    keys.iter().map(Key::seed).collect()
}

fn keys_do_not_depend_on_workers_ranks_or_stops() -> Outcome {
    property(40, (1..120u64, 1..20usize, dealing()), |(rows, size, dealing)| {
        let source = Reader(rows, |rows| Ok(rows.to_vec()));
        let source =
            source.map(|rows, keys| Ok(rows.into_iter().zip(seeds(keys)).collect::<Vec<_>>()));
        let batches = Batches::new(source, size)?.shuffle(Key::new(rows));
        let batches =
            batches.map(|rows, keys| Ok(rows.into_iter().zip(seeds(keys)).collect::<Vec<_>>()));
        let all = dealing.check(&batches, 2)?.concat();
        let keys: HashSet<_> = all.iter().flat_map(|&((_, inner), outer)| [inner, outer]).collect();
        assert_eq!(keys.len() as u64, 2 * rows);
        Ok(())
    })
}

fn each_map_has_its_own_keys() -> Outcome {
    let first = |size, key, epoch| -> throng::Result<Vec<u64>> {
        let batches = Batches::new(0..10, size)?
            .shuffle(Key::new(key))
            .map(|_, keys| Ok(seeds(keys)[..2].to_vec()));
        let batches = batches.map(|earlier, keys| {
            Ok([earlier, seeds(keys)[..2].to_vec(), seeds(&keys.fold_in(0))[..2].to_vec()].concat())
        });
        batches.epoch(epoch).next().expect("there are rows")
    };
    assert_eq!(first(2, 1, 0)?, first(7, 1, 0)?, "the batch size moves no row");
    let all = [first(2, 1, 0)?, first(2, 2, 0)?, first(2, 1, 1)?].concat();
    assert_eq!(all.iter().collect::<HashSet<_>>().len(), 18);
    let mapped = Array::from_vec(vec![1], [1])?.map(|data, _| Ok(data));
    refused(mapped.read(&[0]), &["only in an epoch"]);
    Ok(())
}

fn a_failed_map_takes_the_place_of_its_batch() -> Outcome {
    let picky = |rows: Vec<u64>, _: &Keys| {
        if rows[0] == 2 { Err(Error::Custom("blurred".into())) } else { Ok(rows[0]) }
    };
    let mut epoch = Batches::new(0..6, 2)?.map(picky).epoch(0);
    assert_eq!(epoch.next().ok_or("no batch")??, 0);
    refused(epoch.next().ok_or("no batch")?, &["blurred"]);
    assert_eq!((epoch.state().batch(), epoch.next().ok_or("no batch")??), (1, 4));
    Ok(())
}

fn noise_differs_between_epochs_and_nothing_else<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let batches = Batches::new(floats::<B, 2>([23, 3], 0.0, device), 10)?
        .map(|x, keys| steps::noise(x, 1.0, keys));
    let batches =
        batches.map(|x, _| Ok(host(x).chunks(3).map(<[f64]>::to_vec).collect::<Vec<_>>()));
    let mut seen = HashSet::new();
    for epoch in 0..3 {
        Dealing { workers: 1, ranks: 1, stop: 0 }.check(&batches, epoch)?;
        let rows = Dealing { workers: 8, ranks: 3, stop: 1 }.check(&batches, epoch)?.concat();
        seen.extend(rows.concat().into_iter().map(f64::to_bits));
    }
    assert_eq!(seen.len(), 3 * 23 * 3);
    Ok(())
}

struct Jitter;

impl Rowwise<1> for Jitter {
    #[inline(always)]
    fn eval<R: Real>(&self, [x]: [R; 1], _: [R; 0], row: &mut impl Row<R>) -> impl Output<R> {
        [row.uniform(), x + row.index()]
    }
}

/// The draws of `with_key` are pinned elsewhere, and here they are the reference.
fn a_formula_draws_what_its_places_do<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for on in settings::<B>(device) {
        let key = Key::new(5);
        let all = Rows::<B>::count(2200, on.on())?
            .with_key(key)
            .map_fn_with([], |[], [], row| row.uniform());
        let all = host(all.collect()?);
        for places in [0..5, 3..4, 61..200, 1022..2200] {
            let rows = 0..places.end - places.start;
            let x: Vec<f64> = rows.clone().map(|row| 2.0 * row as f64).collect();
            let mapped = on
                .rows(Rows::new(on.vector(&x)))?
                .with_keys(&Keys::new(key, places.clone()))?
                .map(Jitter, []);
            let expected =
                places.zip(rows).flat_map(|(place, row)| [all[place as usize], 3.0 * row as f64]);
            assert_eq!(host(mapped.collect()?), expected.collect::<Vec<_>>());
        }
    }
    refused(
        Rows::<B>::count(3, device)?.with_keys(&Keys::new(Key::new(1), 0..2)),
        &["2 keys for 3 rows"],
    );
    Ok(())
}

fn only_host_data_is_mapped_on_workers<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let on_worker = || {
        thread::sleep(std::time::Duration::from_millis(2));
        thread::current().name() == Some("throng-batch")
    };
    let (array, is_cpu) =
        (Array::from_vec(vec![0u8; 40], [40])?, !B::name(device).contains("cube"));
    let early = array.clone().map(move |_, _| Ok(TensorData::from([u8::from(on_worker())])));
    let batches = Batches::new(Upload::<B, 1>::new(early, device), 1)?.with_workers(4);
    let threads = batches
        .map(move |x, _| Ok((host(x) == [1.0], on_worker())))
        .epoch(0)
        .collect::<Result<Vec<_>, _>>()?;
    assert!(threads.iter().any(|both| both.0));
    assert_eq!(threads.iter().any(|both| both.1), is_cpu);

    // A map that makes GPU tensors of host data must stay on this thread as well.
    let batches = Batches::new(array, 1)?
        .with_workers(4)
        .map(move |_, _| Ok((None::<Tensor<B, 1>>, None::<Tensor<Cpu, 1>>, on_worker())));
    assert_eq!(batches.epoch(0).any(|batch| batch.is_ok_and(|batch| batch.2)), is_cpu);
    Ok(())
}
