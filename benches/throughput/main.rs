//! The throughput of each job on every backend that is compiled in and present.
//!
//! Ids are `job/backend/variant/size`. Each iteration uses the public API and waits for the device.

mod batches;

use criterion::Criterion;
use throng::{BackendKind, Choice, Task, ThrongBackend};

/// All the jobs, on one backend.
struct Jobs<'a> {
    criterion: &'a mut Criterion,
    choice: &'a Choice,
}

impl Task for Jobs<'_> {
    type Output = ();

    fn run<B: ThrongBackend>(self, device: B::Device) {
        batches::bench::<B>(self.criterion, self.choice, &device);
    }
}

fn main() {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    for &kind in BackendKind::ALL {
        match Choice::of(kind) {
            Ok(choice) => choice.run(Jobs { criterion: &mut criterion, choice: &choice }),
            Err(error) => eprintln!("skipping: {error}"),
        }
    }
}
