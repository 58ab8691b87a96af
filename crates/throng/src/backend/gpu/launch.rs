//! Launching kernels at a bounded length, and reporting whatever goes wrong.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt::Display;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use burn::tensor::backend::{Device, DeviceId};
use burn::tensor::{DType, Shape, TensorData};
use burn_cubecl::CubeRuntime;
use burn_cubecl::tensor::CubeTensor;
use cubecl::InfoBuilder;
use cubecl::future::block_on;
use cubecl::prelude::{AddressType, ComputeClient, CubeCount};
use cubecl::server::KernelArguments;

use super::kernel::Kernel;
use crate::backend::pace::{Grid, Launch, Pace, Queue};
use crate::profile::{Activity, Recorder};
use crate::{Error, Precision, Result};

/// The most groups in one launch that every device takes.
pub(super) const MAX_GROUPS: u64 = 65_535;
/// Mesa's software adapter silently ends a thread's loops once they have run some tens of thousands
/// of rounds in all. No thread of it is given more than this, where the work can be split.
pub(super) const MAX_ROUNDS: u64 = 16_000;

/// A kernel on a device of a runtime.
type Site = (&'static str, DeviceId, Kernel);

static PACES: LazyLock<Mutex<HashMap<Site, Pace>>> = LazyLock::new(Mutex::default);

thread_local! {
    /// What this thread has launched on each device and not yet submitted. Each has its own stream.
    static QUEUES: RefCell<HashMap<(&'static str, DeviceId), Queue>> = RefCell::default();
}

/// Kernels index with 32 bits, and their indices become Burn's signed integers.
const MAX_ELEMENTS: u64 = i32::MAX as u64;

/// Fails unless kernels can count and reach every element of a tensor, which may be a view.
pub(super) fn check_indices(shape: &[usize], strides: &[usize]) -> Result<()> {
    let elements = shape.iter().fold(1, |count: u64, &length| count.saturating_mul(length as u64));
    let span = shape.iter().zip(strides).fold(1, |span: u64, (&length, &stride)| {
        span.saturating_add((length.saturating_sub(1) as u64).saturating_mul(stride as u64))
    });
    match elements.max(span) {
        0..=MAX_ELEMENTS => Ok(()),
        reach => Err(Error::TooLarge(format!(
            "a tensor of shape {shape:?} spans {reach} numbers, but GPU kernels index at most {MAX_ELEMENTS}; split the problem, or use the CPU"
        ))),
    }
}

fn failure(error: impl Display) -> Error {
    Error::Device(error.to_string())
}

/// A device, and the way to it.
pub(super) struct Gpu<R: CubeRuntime> {
    client: ComputeClient<R>,
    device: R::Device,
}

/// A kernel's arguments, after the three words that place a launch.
pub(super) struct Arguments<R: CubeRuntime> {
    pub buffers: Vec<CubeTensor<R>>,
    pub words: Vec<u32>,
    pub floats: Vec<f64>,
}

impl<R: CubeRuntime> Gpu<R> {
    pub(super) fn new(device: &R::Device) -> Self {
        Self { client: R::client(device), device: device.clone() }
    }

    pub(super) fn name(&self) -> &'static str {
        R::name(&self.client)
    }

    /// Whether the device may be a software adapter.
    pub(super) fn is_software(&self) -> bool {
        #[cfg(feature = "wgpu")]
        if self.name().contains("wgpu") {
            // The kinds 0 to 2 are hardware, and 3 is software; the others leave the choice to wgpu
            // and its environment variables. CubeCL grants subgroups to hardware only.
            let kind = self.device.to_id().type_id;
            let subgroups = &self.client.properties().features.plane;
            return kind == 3
                || (kind > 3
                    && !subgroups.contains(cubecl::ir::features::Plane::Ops)
                    && crate::device::adapters::may_be_software());
        }
        false
    }

    /// The most rounds that a thread's loops may run in one launch, all counted together.
    pub(super) fn max_rounds(&self) -> u64 {
        if self.is_software() { MAX_ROUNDS } else { u32::MAX.into() }
    }

    /// The most buffers that one kernel can be given, besides that of its scalar arguments.
    pub(super) fn bindings(&self) -> usize {
        self.client.properties().hardware.max_bindings as usize
    }

    /// Running out of memory panics on the device's thread, so sizes are checked first.
    pub(super) fn admit(&self, dtype: DType, elements: usize) -> Result<()> {
        let most =
            (self.client.properties().memory.max_page_size / dtype.size() as u64).min(MAX_ELEMENTS);
        if elements as u64 > most {
            return Err(Error::TooLarge(format!(
                "a tensor of {elements} numbers is needed, but this device holds at most {most} in one; split the problem, or use the CPU"
            )));
        }
        Ok(())
    }

    pub(super) fn empty<const D: usize>(
        &self,
        shape: [usize; D],
        dtype: DType,
    ) -> Result<CubeTensor<R>> {
        let elements = shape.iter().fold(1, |count: usize, &length| count.saturating_mul(length));
        self.admit(dtype, elements)?;
        let handle = self.client.empty(elements * dtype.size());
        Ok(CubeTensor::new_contiguous(
            self.client.clone(),
            self.device.clone(),
            Shape::new(shape),
            handle,
            dtype,
        ))
    }

    pub(super) fn upload(&self, words: &[u32]) -> Result<CubeTensor<R>> {
        self.upload_bytes(bytemuck::cast_slice(words), DType::U32)
    }

    pub(super) fn upload_floats(
        &self,
        values: &[f64],
        precision: Precision,
    ) -> Result<CubeTensor<R>> {
        let data =
            TensorData::new(values.to_vec(), [values.len()]).convert_dtype(precision.dtype());
        self.upload_bytes(data.as_bytes(), precision.dtype())
    }

    fn upload_bytes(&self, bytes: &[u8], dtype: DType) -> Result<CubeTensor<R>> {
        let length = bytes.len() / dtype.size();
        self.admit(dtype, length)?;
        let handle = Recorder::current()
            .transfer("upload", bytes.len(), || self.client.create_from_slice(bytes));
        Ok(CubeTensor::new_contiguous(
            self.client.clone(),
            self.device.clone(),
            Shape::new([length]),
            handle,
            dtype,
        ))
    }

    fn read_bytes(&self, tensors: &[CubeTensor<R>]) -> Result<Vec<burn::tensor::Bytes>> {
        // A read does not report a launch that failed.
        self.flush()?;
        let handles = tensors.iter().map(|tensor| tensor.handle.clone()).collect();
        let bytes = tensors.iter().map(|tensor| tensor.handle.size_in_used() as usize).sum();
        Recorder::current()
            .transfer("read", bytes, || block_on(self.client.read_async(handles)))
            .map_err(failure)
    }

    /// The elements of a dense tensor of words.
    pub(super) fn read_words(&self, tensor: CubeTensor<R>) -> Result<Vec<u32>> {
        let (length, bytes) = (tensor.meta.num_elements(), self.read_bytes(&[tensor])?.remove(0));
        Ok(bytes.chunks_exact(4).take(length).map(bytemuck::pod_read_unaligned).collect())
    }

    /// The elements of dense float tensors, in one transfer.
    pub(super) fn read(&self, tensors: Vec<CubeTensor<R>>) -> Result<Vec<Vec<f64>>> {
        let buffers = self.read_bytes(&tensors)?;
        let numbers = |(tensor, bytes): (CubeTensor<R>, burn::tensor::Bytes)| {
            let numbers = bytes.chunks_exact(tensor.dtype.size()).take(tensor.meta.num_elements());
            numbers
                .map(|bytes| {
                    if bytes.len() == 8 {
                        bytemuck::pod_read_unaligned(bytes)
                    } else {
                        f64::from(bytemuck::pod_read_unaligned::<f32>(bytes))
                    }
                })
                .collect()
        };
        Ok(tensors.into_iter().zip(buffers).map(numbers).collect())
    }

    /// Runs `kernel` over all of `grid`. Work that is known to be short is only queued.
    pub(super) fn run(
        &self,
        title: impl Display,
        kernel: Kernel,
        grid: Grid<'_>,
        arguments: &Arguments<R>,
    ) -> Result<()> {
        for buffer in &arguments.buffers {
            check_indices(buffer.meta.shape(), buffer.meta.strides())?;
        }
        let (recorder, key) = (Recorder::current(), (self.name(), self.device.to_id(), kernel));
        let known = PACES.lock().unwrap_or_else(PoisonError::into_inner).get(&key).copied();
        if known.is_none() {
            // A launch of no steps compiles the kernel, and is waited for so that a failure shows.
            // What it stores is written again.
            self.sync()?;
            recorder.time(Activity::Compilation, &title, || {
                self.launch(
                    &key.2,
                    &Launch { groups: 0..1, steps: 0..0, expected: None },
                    arguments,
                );
                self.sync()
            })?;
        }
        let mut pace = known.unwrap_or_default();
        pace.run(grid, |launch| {
            let submit = || self.launch(&key.2, &launch, arguments);
            if recorder.is_on() {
                // The pace hears only of the launches that it would time without a profiler.
                let (time, timed) = (self.profile(submit)?, launch.expected.is_none());
                recorder.record(Activity::Kernel, &title.to_string(), time);
                if timed {
                    recorder.record(Activity::Transfer, "wait", Duration::ZERO);
                }
                return Ok(timed.then_some(time));
            }
            if let Some(expected) = launch.expected {
                submit();
                if self.with_queue(|queue| queue.fills_with(expected)) {
                    self.flush()?;
                }
                return Ok(None);
            }
            self.sync()?;
            let started = Instant::now();
            submit();
            self.sync().map(|()| Some(started.elapsed()))
        })?;
        PACES.lock().unwrap_or_else(PoisonError::into_inner).insert(key, pace);
        Ok(())
    }

    fn with_queue<T>(&self, action: impl FnOnce(&mut Queue) -> T) -> T {
        let device = (self.name(), self.device.to_id());
        QUEUES.with_borrow_mut(|queues| action(queues.entry(device).or_default()))
    }

    /// Submits what is queued. On CUDA this waits for the submission before it, so it must be rare.
    fn flush(&self) -> Result<()> {
        self.with_queue(std::mem::take);
        self.client.flush().map_err(failure)
    }

    fn sync(&self) -> Result<()> {
        self.with_queue(std::mem::take);
        block_on(self.client.sync()).map_err(failure)
    }

    /// The time of a launch, from the device's own timestamps where it has any.
    fn profile(&self, submit: impl FnOnce() + Send) -> Result<Duration> {
        self.sync()?;
        let ((), span) = self.client.profile(submit, "throng").map_err(failure)?;
        let time = block_on(span.resolve()).duration();
        self.sync().map(|()| time)
    }

    fn launch(&self, kernel: &Kernel, launch: &Launch, arguments: &Arguments<R>) {
        let (mut bound, mut info) = (KernelArguments::new(), InfoBuilder::default());
        for buffer in &arguments.buffers {
            let room = buffer.handle.size_in_used() / buffer.dtype.size() as u64;
            info.metadata.register_array(room, room, AddressType::U32);
            bound.buffers.push(buffer.handle.clone().binding());
        }
        let place =
            [launch.groups.start, launch.steps.start, launch.steps.end].map(|word| word as u32);
        place.iter().chain(&arguments.words).for_each(|&word| info.scalars.push(word));
        for &float in &arguments.floats {
            match kernel.1 {
                Precision::F32 => info.scalars.push(float as f32),
                Precision::F64 => info.scalars.push(float),
            }
        }
        bound.info = info.finish(AddressType::U32);
        let groups = CubeCount::Static((launch.groups.end - launch.groups.start) as u32, 1, 1);
        #[allow(unsafe_code)]
        // SAFETY: every kernel clamps or guards its indices by the sizes among its arguments, which
        // are those of the buffers, and every loop is counted. An index that a formula computes is
        // clamped as a word. Of the indices in buffers, the host made lists for the very rows passed
        // with them, and seats for the very slots and bodies of a run. Kernels make those of a run's
        // neighbours; `steps::neighbours` says why they are in range whatever the positions are,
        // and `tree` does so for its own.
        unsafe {
            self.client.launch_unchecked(Box::new(kernel.clone()), groups, bound);
        }
    }
}

/// Parts of a buffer start at multiples of this many numbers, where any device can bind them.
pub(super) const ALIGNMENT: usize = 64;

/// The numbers of `whole` from `start` on, which is aligned, as a dense tensor of this `shape`.
pub(super) fn part<R: CubeRuntime, const D: usize>(
    whole: &CubeTensor<R>,
    start: usize,
    shape: [usize; D],
) -> CubeTensor<R> {
    let [start, length] =
        [start, shape.iter().product()].map(|count| (count * whole.dtype.size()) as u64);
    let rest = whole
        .handle
        .size_in_used()
        .checked_sub(start + length)
        .expect("the part lies within the whole");
    let handle = whole.handle.clone().offset_start(start).offset_end(rest);
    CubeTensor::new_contiguous(
        whole.client.clone(),
        whole.device.clone(),
        Shape::new(shape),
        handle,
        whole.dtype,
    )
}
