//! Batches of tensors, on every backend.

use std::collections::HashSet;

use proptest::prelude::*;
use throng::batch::{Along, Array, Batches, Select};
use throng::burn::tensor::{Bool, DType, Int, Tensor, TensorData};
use throng::{Key, ThrongBackend};

use super::{property, refused, rows_of, shuffled};
use crate::harness::{Outcome, Suite};

pub fn register(suite: &mut Suite) {
    on_every_backend!(
        suite,
        features_and_labels_are_shuffled_together,
        a_column_of_labels_stays_with_wide_features,
        each_epoch_has_the_order_that_every_backend_gives,
        any_kind_and_axis_agrees_with_indexing,
        views_and_empty_tensors_are_dealt_rightly,
        ranks_count_each_row_once,
        a_resumed_run_is_the_uninterrupted_one,
    );
    #[cfg(feature = "autodiff")]
    once!(suite, gradients_flow_through_a_batch);
}

/// 0, `scale`, 2 `scale` and so on, in row-major order.
pub fn floats<B: ThrongBackend, const D: usize>(
    shape: [usize; D],
    scale: f32,
    device: &B::Device,
) -> Tensor<B, D> {
    let values = (0..shape.iter().product()).map(|index: usize| index as f32 * scale).collect();
    Tensor::from_data(TensorData::new(values, shape), (device, DType::F32))
}

pub fn numbers(data: TensorData) -> Vec<u64> {
    data.iter::<f64>().map(|value| value as u64).collect()
}

/// Burn's `Fusion` would join the two selections, and read the column wrongly.
fn a_column_of_labels_stays_with_wide_features<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let (x, y) = (floats::<B, 2>([33, 4], 1.0, device), floats::<B, 2>([33, 1], 4.0, device));
    for (x, y) in Batches::new((x, y), 16)?.shuffle(Key::new(1)).epoch(0) {
        let rows = x.dims()[0];
        assert_eq!(numbers((x - y).into_data()), [0, 1, 2, 3].repeat(rows));
    }
    Ok(())
}

fn features_and_labels_are_shuffled_together<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let (x, y) = (floats::<B, 2>([34, 1], 1.0, device), floats::<B, 1>([34], 10.0, device));
    let mut sizes = Vec::new();
    for (x, y) in Batches::new((x.clone(), y), 16)?.shuffle(Key::new(1)).epoch(0) {
        sizes.push(x.dims()[0]);
        assert!(numbers(x.into_data()).iter().map(|x| 10 * x).eq(numbers(y.into_data())));
    }
    assert_eq!(sizes, [16, 16, 2]);
    refused(Batches::new((x.clone(), floats::<B, 1>([33], 1.0, device)), 16), &["[34, 33]"]);
    refused(Batches::new(Along::new(x, 2), 16), &["[34, 1] has no axis 2"]);
    Ok(())
}

fn each_epoch_has_the_order_that_every_backend_gives<B: ThrongBackend>(
    device: &B::Device,
) -> Outcome {
    let mut orders = HashSet::new();
    for (seed, epoch) in [(0, 0), (0, 1), (0, 2), (1, 0)] {
        let batches = Batches::new(floats::<B, 1>([22], 1.0, device), 8)?.shuffle(Key::new(seed));
        let order: Vec<_> = batches.epoch(epoch).flat_map(|x| numbers(x.into_data())).collect();
        assert_eq!(order, rows_of(&shuffled(22, 8, seed)?, epoch));
        assert!(orders.insert(order));
    }
    let weighted = Batches::new(floats::<B, 1>([3], 1.0, device), 16)?;
    let weighted = weighted.weighted(Key::new(1), [0, 0, 1])?.with_draws(16)?;
    assert_eq!(numbers(weighted.epoch(0).next().ok_or("no batch")?.into_data()), [2; 16]);
    Ok(())
}

fn any_kind_and_axis_agrees_with_indexing<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let inputs = (1..300usize, 20..90usize, 0..3usize, 1..4usize, any::<u64>());
    property(12, inputs, |(rows, size, axis, ranks, seed)| {
        let mut shape = [2, 3, 5];
        shape[axis] = rows;
        let cube = floats::<B, 3>(shape, 1.0, device);
        let labels = TensorData::new((0..rows as i32).map(|row| 7 * row).collect(), [rows]);
        let flags = TensorData::new((0..rows).map(|row| row % 3 == 0).collect(), [rows]);
        let data = (
            0..rows as u64,
            (Along::new(cube.clone(), axis), Select::new(cube, axis)),
            Tensor::<B, 1, Int>::from_data(labels, device),
            Tensor::<B, 1, Bool>::from_data(flags, device),
        );
        let batches = Batches::new(data, size)?.shuffle(Key::new(seed));
        for batch in batches.shard(ranks - 1, ranks)?.epoch(0) {
            let (picked, (fast, core), labels, flags) = batch.data;
            let mut dims = shape;
            dims[axis] = picked.len();
            let element = |flat: usize| {
                let mut at = [flat / (dims[1] * dims[2]), flat / dims[2] % dims[1], flat % dims[2]];
                at[axis] = picked[at[axis]] as usize;
                ((at[0] * shape[1] + at[1]) * shape[2] + at[2]) as u64
            };
            let expected: Vec<_> = (0..dims.iter().product()).map(element).collect();
            for cube in [fast, core] {
                assert_eq!((cube.dims(), &numbers(cube.into_data())), (dims, &expected));
            }
            assert!(picked.iter().map(|row| 7 * row).eq(numbers(labels.into_data())));
            assert!(picked.iter().map(|row| row % 3 == 0).eq(flags.into_data().iter::<bool>()));
        }
        Ok(())
    })
}

fn views_and_empty_tensors_are_dealt_rightly<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let table = floats::<B, 2>([4, 5], 1.0, device);
    for (view, expected) in [
        (table.clone().transpose(), vec![2, 7, 12, 17, 0, 5, 10, 15]),
        (table.clone().slice([1..4, 0..5]), vec![15, 16, 17, 18, 19, 5, 6, 7, 8, 9]),
        (table.clone().slice([1..4, 1..3]), vec![16, 17, 6, 7]),
        (table.slice([1..2, 0..2]).expand([3, 2]), vec![5, 6, 5, 6]),
    ] {
        let batch = Batches::new(view, 2)?.subset(vec![2, 0])?.epoch(0).next();
        assert_eq!(numbers(batch.ok_or("no batch")?.into_data()), expected);
    }
    assert_eq!(Batches::new(floats::<B, 2>([0, 3], 1.0, device), 2)?.epoch(0).count(), 0);
    let no_features = Batches::new(floats::<B, 2>([3, 0], 1.0, device), 2)?;
    assert!(no_features.epoch(0).map(|x| x.dims()).eq([[2, 0], [1, 0]]));
    Ok(())
}

fn ranks_count_each_row_once<B: ThrongBackend>(device: &B::Device) -> Outcome {
    // The unmasked values of all ranks, each with the count that it would be divided by.
    let real = |batches: &Batches<Tensor<B, 1>>, ranks| -> throng::Result<Vec<(u64, usize)>> {
        let mut real = Vec::new();
        for rank in 0..ranks {
            for batch in batches.clone().shard(rank, ranks)?.epoch(0) {
                let (mask, count) = (batch.mask::<B>(device).into_data(), batch.global_rows());
                let values = numbers(batch.data.into_data()).into_iter().zip(mask.iter::<bool>());
                real.extend(values.filter(|(_, real)| *real).map(|(value, _)| (value, count)));
            }
        }
        Ok(real)
    };
    let ten = Batches::new(floats::<B, 1>([10], 1.0, device), 4)?.shuffle(Key::new(1));
    for ranks in [1, 2, 3, 4, 7, 12] {
        let real = real(&ten, ranks)?;
        assert_eq!((real.len(), real.iter().map(|(value, _)| value).sum()), (10, 45));
    }
    let scores = Batches::new(Tensor::from_data([1f32, 0.0, 0.0], (device, DType::F32)), 3)?;
    let mean: f64 = real(&scores, 2)?.iter().map(|&(score, of)| score as f64 / of as f64).sum();
    assert_eq!(mean, 1.0 / 3.0);
    Ok(())
}

fn a_resumed_run_is_the_uninterrupted_one<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let fresh = || {
        let batches = Batches::new(floats::<B, 1>([198], 1.0, device), 4)?;
        Ok::<_, throng::Error>(batches.shuffle(Key::new(1)).with_workers(2).with_prefetch(8))
    };
    let indices = shuffled(198, 4, 1)?;
    let expected: Vec<_> = (0..2).flat_map(|epoch| indices.epoch(epoch)).collect();

    // The third leg ends exactly at the end of the first epoch.
    let (mut state, mut seen) = (fresh()?.epoch(0).state(), Vec::new());
    for leg in [30, 10, 10, 50] {
        let batches = fresh()?;
        let mut epoch = batches.resume(&state)?;
        for _ in 0..leg {
            if epoch.len() == 0 {
                epoch = batches.epoch(epoch.number() + 1);
            }
            seen.push(numbers(epoch.next().ok_or("no batch")?.into_data()));
        }
        state = serde_json::from_str(&serde_json::to_string(&epoch.state())?)?;
    }
    assert_eq!(seen, expected);

    // The same numbers on the host take the state; other numbers on the device do not.
    let host = Array::from_vec((0..198).collect::<Vec<u8>>(), [198])?;
    assert_eq!(Batches::new(host, 4)?.shuffle(Key::new(1)).resume(&state)?.len(), 0);
    let other = Batches::new(floats::<B, 1>([198], 2.0, device), 4)?.shuffle(Key::new(1));
    refused(other.resume(&state), &["fingerprint"]);
    Ok(())
}

#[cfg(feature = "autodiff")]
fn gradients_flow_through_a_batch() -> Outcome {
    type B = throng::burn::backend::Autodiff<throng::Cpu>;
    let x = floats::<B, 1>([4], 1.0, &Default::default()).require_grad();
    let batch = Batches::new(x.clone(), 3)?.subset(vec![3, 1, 3])?.epoch(0).next();
    let gradient = x.grad(&batch.ok_or("no batch")?.sum().backward()).ok_or("no gradient")?;
    assert_eq!(numbers(gradient.into_data()), [0, 1, 0, 2]);
    Ok(())
}
