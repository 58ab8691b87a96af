//! The throughput of each job on every backend that is compiled in and present.
//!
//! Ids are `job/backend/variant/size`. Each iteration uses the public API and waits for the device.

#[cfg(feature = "cuda")]
mod baseline;
mod batches;
mod compare;
mod gaussian;
mod gravity;
mod integrals;
mod knn;
mod methods;
mod multipole;
mod pi;
mod pipelines;
mod planets;
mod rows;
mod salt;

use std::time::{Duration, SystemTime};

use criterion::{Criterion, SamplingMode, Throughput};
use throng::{BackendKind, Choice, Result, Task, ThrongBackend};

/// All the jobs, on one backend.
struct Jobs<'a> {
    criterion: &'a mut Criterion,
    choice: &'a Choice,
}

impl Task for Jobs<'_> {
    type Output = ();

    fn run<B: ThrongBackend>(self, device: B::Device) {
        let mut bench = Bench::<B> { criterion: self.criterion, choice: self.choice, device };
        gravity::bench(&mut bench);
        #[cfg(feature = "cuda")]
        if bench.choice.kind() == BackendKind::Cuda {
            baseline::bench(&mut bench);
        }
        planets::bench(&mut bench);
        gaussian::bench(&mut bench);
        knn::bench(&mut bench);
        methods::bench(&mut bench);
        multipole::bench(&mut bench);
        salt::bench(&mut bench);
        rows::bench(&mut bench);
        pi::bench(&mut bench);
        integrals::bench(&mut bench);
        pipelines::bench(&mut bench);
        batches::bench::<B>(bench.criterion, bench.choice, &bench.device);
    }
}

/// Times jobs on one device.
struct Bench<'a, B: ThrongBackend> {
    criterion: &'a mut Criterion,
    choice: &'a Choice,
    device: B::Device,
}

impl<B: ThrongBackend> Bench<'_, B> {
    /// Of the sizes for a software adapter, a CPU and a GPU, those that suit this device.
    fn sizes<T: Copy>(&self, software: &[T], cpu: &[T], gpu: &[T]) -> Vec<T> {
        let tiers = if self.choice.is_software() {
            1
        } else {
            2 + usize::from(self.choice.kind().is_gpu())
        };
        [software, cpu, gpu][..tiers].concat()
    }

    /// Times `iteration`, which does `work` units, on what `prepare` makes if the job is not filtered out.
    fn time<I, O>(
        &mut self,
        job: &str,
        variant: &str,
        work: usize,
        prepare: impl Fn(&B::Device) -> Result<I>,
        iteration: impl Fn(&mut I) -> Result<O>,
    ) {
        let (mut group, mut input) = (self.criterion.benchmark_group(job), None);
        group.throughput(Throughput::Elements(work as u64)).sampling_mode(SamplingMode::Flat);
        group.bench_function(format!("{}/{variant}", self.choice.kind()), |bencher| {
            let input =
                input.get_or_insert_with(|| prepare(&self.device).expect("the input is valid"));
            bencher.iter(|| {
                let output = iteration(input).expect("the job runs");
                B::sync(&self.device).expect("the device works");
                output
            });
        });
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let started = SystemTime::now();
    let criterion = Criterion::default().sample_size(10).output_directory(&compare::folder());
    let mut criterion = criterion
        .warm_up_time(Duration::from_secs(1))
        .measurement_time(Duration::from_secs(2))
        .configure_from_args();
    let mut devices = Vec::new();
    // The CPU goes first: once a GPU is opened, CubeCL's thread for it keeps polling on a core.
    let (gpus, cpus): (Vec<_>, Vec<_>) =
        BackendKind::ALL.iter().copied().partition(|kind| kind.is_gpu());
    for kind in [cpus, gpus].concat() {
        match Choice::of(kind) {
            Ok(choice) => {
                choice.run(Jobs { criterion: &mut criterion, choice: &choice });
                devices.push(choice);
            }
            Err(error) => eprintln!("skipping: {error}"),
        }
    }
    compare::report(&devices, started)
}
