//! Gravity by the hand-written CUDA kernel, which the generated one has to keep up with.

use std::error::Error;

use cudarc::driver::sys::CUdevice_attribute::{
    CU_DEVICE_ATTRIBUTE_CLOCK_RATE, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
};
use cudarc::driver::{CudaContext, CudaFunction, CudaSlice, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::{CompileOptions, compile_ptx_with_opts};
use throng::prelude::*;

use crate::Bench;
use crate::gravity::{GRAVITY, SOFTENING, cluster, sizes};

type Outcome<T> = Result<T, Box<dyn Error + Send + Sync>>;

/// As in the kernel: the threads of a block, and its targets.
const THREADS: u32 = 128;
const BLOCK: u32 = 4 * THREADS;

pub fn bench<B: ThrongBackend>(bench: &mut Bench<'_, B>) {
    for n in sizes(bench, Precision::F32).into_iter().filter(|n| n % BLOCK as usize == 0) {
        bench.time(
            "gravity-baseline",
            &format!("f32/{n}"),
            n * n,
            |device| Baseline::new::<B>(n, device).map_err(throng::Error::Custom),
            |baseline| baseline.run().map_err(throng::Error::Custom),
        );
    }
}

struct Baseline {
    kernel: CudaFunction,
    bodies: CudaSlice<f32>,
    accelerations: CudaSlice<f32>,
}

impl Baseline {
    /// The kernel on the bodies of the benchmark `gravity`, after a check that it agrees with Throng.
    fn new<B: ThrongBackend>(n: usize, device: &B::Device) -> Outcome<Self> {
        let (context, bodies) = (CudaContext::new(0)?, cluster::<B>(n, Precision::F32, device)?);
        let (major, minor) = context.compute_capability()?;
        let options =
            vec!["--use_fast_math".into(), format!("--gpu-architecture=sm_{major}{minor}")];
        let options = CompileOptions { options, ..Default::default() };
        let code = compile_ptx_with_opts(include_str!("../gpu/baseline.cu"), options)?;
        let [positions, _, masses] = bodies.to_vecs()?;
        let rows = positions.chunks(3).zip(masses).flat_map(|(x, mass)| [x[0], x[1], x[2], mass]);
        let stream = context.default_stream();
        let mut baseline = Self {
            kernel: context.load_module(code)?.load_function("gravity")?,
            bodies: stream.clone_htod(&rows.map(|value| value as f32).collect::<Vec<_>>())?,
            accelerations: stream.alloc_zeros(3 * n)?,
        };

        baseline.run()?;
        let (got, want) =
            (stream.clone_dtoh(&baseline.accelerations)?, GRAVITY.accelerations(&bodies)?);
        let (error, size) = (got.iter().zip(want.into_data().iter::<f32>()))
            .fold((0.0_f32, 0.0_f32), |(error, size), (got, want)| {
                (error.hypot(got - want), size.hypot(want))
            });
        assert!(error <= 1e-4 * size, "the baseline and Throng differ by {}", error / size);

        let lanes = if (major, minor) < (8, 6) { 64.0 } else { 128.0 };
        let units = f64::from(context.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?);
        let peak =
            2e3 * lanes * units * f64::from(context.attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?);
        println!("f32 peak of the card at 20 flops a pair: {:.0} G pairs a second", peak / 20e9);
        Ok(baseline)
    }

    fn run(&mut self) -> Outcome<()> {
        let (stream, n) = (self.bodies.stream().clone(), self.bodies.len() as u32 / 4);
        let shares = (2048 * BLOCK / n).clamp(1, n / THREADS);
        let grid = LaunchConfig {
            grid_dim: (n / BLOCK, shares, 1),
            block_dim: (THREADS, 1, 1),
            shared_mem_bytes: 0,
        };
        stream.memset_zeros(&mut self.accelerations)?;
        let (count, softening2) = (n as i32, SOFTENING.powi(2) as f32);
        let mut launch = stream.launch_builder(&self.kernel);
        launch.arg(&self.bodies).arg(&mut self.accelerations).arg(&count).arg(&softening2);
        #[allow(unsafe_code)]
        // SAFETY: the arguments are the kernel's, in order. The buffers hold 4 n and 3 n numbers,
        // and the grid covers exactly n targets, because n is a multiple of `BLOCK`.
        unsafe { launch.launch(grid) }?;
        Ok(stream.synchronize()?)
    }
}
