//! What batches cost a GPU: uploads and launches, and when they are made.

use throng::batch::{Array, Batches, Upload};
use throng::burn::tensor::{Int, Tensor};
use throng::profile::{Activity, Profiler};
use throng::{Key, ThrongBackend};

use super::tensors::{floats, numbers};
use super::{refused, rows_of, shuffled};
use crate::harness::{Outcome, Suite};
use crate::support::count;

pub fn register(suite: &mut Suite) {
    on_backends!(suite, [wgpu, fusion, cuda]: an_epoch_is_gathered_at_once, the_next_batch_is_uploaded_early);
}

fn an_epoch_is_gathered_at_once<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let order = rows_of(&shuffled(300, 64, 1)?, 0);
    // Rows of one word, of odd words, of vectors, of more vectors than threads, and of a padded view.
    for (width, kept) in [(1, 1), (7, 7), (16, 16), (2100, 2100), (64, 12)] {
        let x = floats::<B, 2>([300, width], 1.0, device).narrow(1, 0, kept);
        let batches = Batches::new((x, Tensor::<B, 1, Int>::arange(0..300, device)), 64)?
            .shuffle(Key::new(1));
        let profiler = Profiler::start();
        let dealt: Vec<_> = batches.epoch(0).collect();
        let profile = profiler.finish();
        let kernels =
            ["take rows", "batch select"].map(|name| count(&profile, Activity::Kernel, name));
        // The pace may cut a kernel's first job into a few launches.
        assert!(
            kernels[0] > 0
                && kernels[1] == 1
                && count(&profile, Activity::Transfer, "batch indices") == 1,
            "{profile}"
        );
        // Working on one batch in place must leave its neighbours alone.
        for ((x, y), rows) in dealt.into_iter().zip(order.chunks(64)) {
            let expected = rows
                .iter()
                .flat_map(|row| (0..kept as u64).map(move |at| row * width as u64 + at + 1));
            assert_eq!(
                (numbers((x + 1.0).into_data()), &numbers(y.into_data())[..]),
                (expected.collect(), rows)
            );
        }
        let skipping =
            batches.with_prefetch(1).epoch(0).skip(1).flat_map(|(_, y)| numbers(y.into_data()));
        assert!(skipping.eq(order[64..].iter().copied()));
    }
    Ok(())
}

fn the_next_batch_is_uploaded_early<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let batches = Batches::new(
        Upload::<B, 1, Int>::new(Array::from_vec(vec![1.0, 2.0, 0.5, 4.0], [4])?, device),
        1,
    )?;
    for (ahead, uploads) in [(0, 1), (1, 2), (9, 2)] {
        let (profiler, mut epoch) =
            (Profiler::start(), batches.clone().with_prefetch(ahead).epoch(0));
        assert_eq!(numbers(epoch.next().ok_or("no batch")??.into_data()), [1]);
        assert_eq!(
            (count(&profiler.finish(), Activity::Transfer, "batch upload"), epoch.state().batch()),
            (uploads, 1)
        );
        assert_eq!(numbers(epoch.next().ok_or("no batch")??.into_data()), [2]);
        refused(epoch.next().ok_or("no batch")?, &["row 2"]);
        assert_eq!(
            (epoch.state().batch(), numbers(epoch.next().ok_or("no batch")??.into_data())),
            (2, vec![4])
        );
    }
    Ok(())
}
