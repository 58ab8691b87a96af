//! Runs one test body on many backends, and reports those that are absent as ignored.
//!
//! `THRONG_REQUIRE=wgpu,cuda` turns the absence of the named backends into a failure.

use std::process::ExitCode;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use libtest_mimic::{Arguments, Trial};
use throng::{BackendKind, Choice};

/// What a test body returns, so that it can use `?`.
pub type Outcome = Result<(), Box<dyn std::error::Error>>;

const CPU_LANES: usize = 8;
/// Every test has a thread, and waits for its turn in a lane. A GPU has only one, because threads that
/// share a device wait for each other by spinning.
static LANES: [Mutex<()>; BackendKind::ALL.len() + CPU_LANES] = [const { Mutex::new(()) }; _];

/// The tests to run.
#[derive(Default)]
pub struct Suite(Vec<Trial>);

impl Suite {
    /// Adds a test that needs the backend `kind`. `body` is `None` if that is not compiled in.
    pub fn add(&mut self, name: &str, kind: BackendKind, body: Option<fn() -> Outcome>) {
        let body = body.filter(|_| Choice::of(kind).is_ok());
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let lane = match kind.is_gpu() {
            true => kind as usize,
            false => BackendKind::ALL.len() + self.0.len() % cores.div_ceil(2).min(CPU_LANES),
        };
        let title = name.to_owned();
        let run = move || {
            let body = body.ok_or(format!("{kind} is not available"))?;
            let _turn = LANES[lane].lock().unwrap_or_else(PoisonError::into_inner);
            let (started, outcome) = (Instant::now(), body());
            if started.elapsed().as_secs() >= 5 {
                eprintln!("slow: {title} took {:.0?}", started.elapsed());
            }
            outcome.map_err(Into::into)
        };
        self.0.push(
            Trial::test(name.trim_start_matches("suite::"), run).with_ignored_flag(body.is_none()),
        );
    }

    /// Adds a test of outside data, which is ignored, with a notice, where `file` is absent.
    pub fn add_with_file(&mut self, name: &str, file: &str, body: fn() -> Outcome) {
        let present = std::path::Path::new(file).exists();
        if !present {
            eprintln!("skipping {name}: {file} is absent");
        }
        self.add(name, BackendKind::NdArray, present.then_some(body));
    }

    pub fn run(mut self) -> ExitCode {
        let required = std::env::var("THRONG_REQUIRE").unwrap_or_default();
        for name in required.split(',').filter(|name| !name.is_empty()).map(str::to_owned) {
            let title = format!("required::{name}");
            self.0.push(Trial::test(title, move || {
                // `benches/gpu/check` reads this line, to tell a card from a software adapter.
                println!("device: {}", Choice::of(name.parse()?)?.device_name());
                Ok(())
            }));
        }
        for &kind in BackendKind::ALL {
            if let Err(error) = Choice::of(kind) {
                eprintln!("skipping: {error}");
            }
        }
        let mut arguments = Arguments::from_args();
        arguments.test_threads.get_or_insert(self.0.len());
        libtest_mimic::run(&arguments, self.0).exit_code()
    }
}

/// Registers `fn test<B: ThrongBackend>(device: &B::Device) -> Outcome` on the listed backends.
macro_rules! on_backends {
    ($suite:expr, $backends:tt: $($test:ident),+ $(,)?) => {
        $(on_backends!(@each $suite, $test, $backends);)+
    };
    (@each $suite:expr, $test:ident, [$($backend:ident),+]) => {
        $(on_backends!(@$backend $suite, $test);)+
    };
    (@ndarray $suite:expr, $test:ident) => {
        on_backends!(@one $suite, $test, "ndarray", NdArray, all(), throng::Cpu)
    };
    (@flex $suite:expr, $test:ident) => {
        on_backends!(@one $suite, $test, "flex", Flex, feature = "flex", throng::Flex)
    };
    (@wgpu $suite:expr, $test:ident) => {
        on_backends!(@one $suite, $test, "wgpu", Wgpu, feature = "wgpu", throng::Wgpu)
    };
    (@fusion $suite:expr, $test:ident) => {
        on_backends!(@one $suite, $test, "wgpu_fusion", Wgpu, feature = "wgpu", burn_fusion::Fusion<throng::Wgpu>)
    };
    (@cuda $suite:expr, $test:ident) => {
        on_backends!(@one $suite, $test, "cuda", Cuda, feature = "cuda", throng::Cuda)
    };
    (@cuda_fusion $suite:expr, $test:ident) => {
        on_backends!(@one $suite, $test, "cuda_fusion", Cuda, feature = "cuda", burn_fusion::Fusion<throng::Cuda>)
    };
    (@one $suite:expr, $test:ident, $label:literal, $kind:ident, $compiled:meta, $backend:ty) => {{
        #[cfg($compiled)]
        let body: Option<fn() -> $crate::harness::Outcome> = Some(|| $test::<$backend>(&Default::default()));
        #[cfg(not($compiled))]
        let body = None;
        let name = concat!(module_path!(), "::", stringify!($test), "::", $label);
        $suite.add(name, throng::BackendKind::$kind, body);
    }};
}

/// Registers generic test bodies on every backend. `cuda_fusion`, which is Burn's default `Cuda`,
/// shares its code with `fusion` and is slow to compile, so only a few tests name it.
macro_rules! on_every_backend {
    ($suite:expr, $($test:ident),+ $(,)?) => {
        on_backends!($suite, [ndarray, flex, wgpu, fusion, cuda]: $($test),+)
    };
}

/// Registers `fn test() -> Outcome`, which needs no more than the CPU.
macro_rules! once {
    ($suite:expr, $($test:ident),+ $(,)?) => {
        $($suite.add(concat!(module_path!(), "::", stringify!($test)), throng::BackendKind::NdArray, Some($test));)+
    };
}
