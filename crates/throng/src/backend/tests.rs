//! Philox on each path against the published answers, whose counters no public function reaches.

use burn::tensor::{Int, Tensor};
use throng_math::random::KNOWN_ANSWERS;

use super::{IntegerJob, ThrongBackend, tensors};
use crate::{Choice, Key, Task};

struct KnownAnswers;

impl Task for KnownAnswers {
    type Output = ();

    fn run<B: ThrongBackend>(self, device: B::Device) {
        let words = |tensor: Tensor<B, 1, Int>| {
            tensor.into_data().iter::<i64>().map(|word| word as u32).collect::<Vec<_>>()
        };
        for (counter, [low, high], output) in KNOWN_ANSWERS {
            let job = IntegerJob {
                key: Key::new(u64::from(high) << 32 | u64::from(low)),
                counter,
                count: 4,
                range: None,
            };
            assert_eq!(words(B::integers(&job, &device).unwrap()), output);
            assert_eq!(words(tensors::integers(&job, &device)), output);
            for range in [(i32::MIN, u32::MAX), (-7, 0x8000_8000), (3, 1000)]
                .map(Some)
                .into_iter()
                .filter(|_| counter[3] != u32::MAX)
            {
                let job = IntegerJob { range, count: 1001, ..job };
                assert_eq!(
                    words(tensors::integers(&job, &device)),
                    words(B::integers(&job, &device).unwrap())
                );
            }
        }
    }
}

#[test]
fn every_path_gives_the_published_philox_answers() {
    for &kind in crate::BackendKind::ALL {
        match Choice::of(kind) {
            Ok(choice) => choice.run(KnownAnswers),
            Err(error) => eprintln!("skipping: {error}"),
        }
    }
}
