//! Host data sent to every backend a batch at a time.

use std::collections::HashSet;

use throng::batch::{Array, Batches, Select, Upload};
use throng::burn::tensor::{Bool, DType, Int, Tensor};
use throng::profile::{Activity, Profiler};
use throng::{Key, Precision, ThrongBackend};

use super::refused;
use super::tensors::{floats, numbers};
use crate::harness::{Outcome, Suite};

pub fn register(suite: &mut Suite) {
    on_every_backend!(suite, uploads_convert_each_batch, a_sorted_file_gives_mixed_batches);
    on_backends!(suite, [ndarray, flex, wgpu, cuda]: f64_keeps_every_bit, the_profiler_sees_each_stage);
    on_backends!(suite, [cuda_fusion]: uploads_convert_each_batch);
    on_backends!(suite, [wgpu]: data_over_the_tensor_limit_is_uploaded_in_batches);
}

fn uploads_convert_each_batch<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let table = Array::from_vec(vec![255u8, 9, 0, 128, 8, 1], [2, 3])?;
    let data = (
        Upload::<B, 2>::new(table.columns(0..2)?, device),
        Upload::<B, 1, Int>::new(table.column(1)?, device),
        Upload::<B, 1, Bool>::new(table.column(2)?, device),
    );
    let (x, y, z) = Batches::new(data, 2)?.subset(vec![1, 0])?.epoch(0).next().ok_or("none")??;
    assert_eq!(x.into_data().as_slice::<f32>()?, [128.0, 8.0, 255.0, 9.0]);
    assert_eq!(y.dtype(), Tensor::<B, 1, Int>::from_data([0], device).dtype());
    assert_eq!(numbers(y.to_data()), [8, 9]);
    assert!(z.into_data().iter::<bool>().eq([true, false]));

    let labels = |array| -> throng::Result<Vec<_>> {
        Batches::new(Upload::<B, 1, Int>::new(array, device), 2)?.epoch(0).collect()
    };
    let largest = (1u64 << (8 * y.dtype().size() - 1)) - 1;
    let fits = labels(Array::from_vec(vec![largest], [1])?)?;
    assert!(fits[0].to_data().iter::<u64>().eq([largest]));
    let too_large = Array::from_vec(vec![0, 0, 0, largest + 1], [4])?;
    refused(labels(too_large), &["row 3", &(largest + 1).to_string(), "does not fit"]);
    refused(labels(Array::from_vec(vec![1.0, 2.5], [2])?), &["row 1", "2.5"]);
    refused(labels(table), &["[2, 3]", "rank 1"]);
    Ok(())
}

fn a_sorted_file_gives_mixed_batches<B: ThrongBackend>(device: &B::Device) -> Outcome {
    // The window holds a twentieth of the file, as it would of one much larger than memory.
    let rows = 200_003;
    let labels: Vec<_> = (0..rows).map(|row| (row * 10 / rows) as u8).collect();
    let file = super::files::npy("|u1", &format!("({rows},)"), &labels)?;
    let batches = Batches::new(Upload::<B, 1, Int>::new(Array::npy(&file)?, device), 1000)?;
    let mut totals = [0; 10];
    for batch in batches.shuffle_blocks(Key::new(1), 50, 200)?.epoch(0) {
        let mut counts = [0; 10];
        numbers(batch?.into_data()).iter().for_each(|&label| counts[label as usize] += 1);
        if counts.iter().sum::<u32>() == 1000 {
            assert!(counts.iter().all(|count| (10..250).contains(count)), "{counts:?}");
        }
        totals.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
    }
    assert!(totals.iter().all(|total| (20_000..=20_001).contains(total)), "{totals:?}");
    Ok(())
}

fn f64_keeps_every_bit<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let values = [0.1, 1e300, 1.0 + f64::EPSILON];
    let array = Array::from_vec(values.to_vec(), [3])?;
    let upload = Upload::<B, 1>::new(array.clone(), (device, Precision::F64));
    // Every CUDA device has f64, whatever Burn says.
    if B::dtype_usage(device, DType::F64).is_empty() && !B::name(device).contains("cuda") {
        refused(Batches::new(upload, 3), &["no f64"]);
        return Ok(());
    }
    let data = (Tensor::<B, 1>::from_data(values, (device, DType::F64)), upload);
    let (held, sent) = Batches::new(data, 3)?.epoch(0).next().ok_or("no batch")??;
    assert_eq!(held.into_data().as_slice::<f64>()?, values);
    assert_eq!(sent.into_data().as_slice::<f64>()?, values);
    let narrowed = Batches::new(Upload::<B, 1>::new(array, device), 3)?.epoch(0).next();
    refused(narrowed.ok_or("no batch")?, &["row 1", "1e300", "use f64"]);
    Ok(())
}

#[cfg(feature = "wgpu")]
fn data_over_the_tensor_limit_is_uploaded_in_batches<B: ThrongBackend>(
    device: &B::Device,
) -> Outcome {
    // As f32 this is 132 MiB, and the software adapter's limit is 128 MiB.
    let (rows, width) = (33, 1 << 20);
    let bytes = (0..rows * width).map(|index| (index / width) as u8).collect();
    let upload = Upload::<B, 2>::new(Array::from_vec(bytes, [rows, width])?, device);
    let last = Batches::new(upload.clone(), 2)?.epoch(0).nth(16).ok_or("no batch")??;
    assert_eq!(last.into_data().as_slice::<f32>()?, vec![32.0; width]);
    match Batches::new(upload, rows)?.epoch(0).next().ok_or("no batch")? {
        // Other adapters have higher limits.
        Ok(all) => assert!(all.into_data().as_slice::<f32>()?.ends_with(&[32.0])),
        error => refused(error, &["138412032 bytes", "lower the batch size"]),
    }
    Ok(())
}

fn the_profiler_sees_each_stage<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let upload = Upload::<B, 1>::new(Array::from_vec(vec![0u8; 10], [10])?, device);
    let batches = Batches::new((upload, Select::new(floats::<B, 1>([10], 1.0, device), 0)), 4)?;
    let profiler = Profiler::start();
    batches.epoch(0).try_for_each(|batch| batch.map(drop))?;
    let profile = profiler.finish();
    let seen = profile.entries().iter().map(|entry| (&*entry.name, entry.activity, entry.count));
    let expected = [
        ("batch gather", Activity::Kernel, 3),
        ("batch indices", Activity::Transfer, 1),
        ("batch select", Activity::Kernel, 1),
        ("batch upload", Activity::Transfer, 3),
    ];
    assert_eq!(seen.collect::<HashSet<_>>(), expected.into());
    Ok(())
}
