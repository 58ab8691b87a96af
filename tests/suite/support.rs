//! What the tests of pairs, forces and samples share.

use std::fmt::Debug;

use rand::RngExt;
use throng::burn::backend::ndarray::NdArrayDevice;
use throng::burn::tensor::TensorData;
use throng::prelude::*;
use throng::profile::{Activity, Profile};
use throng::sim::BodiesFile;
use throng::{Error, ExecutionPath, Result};

/// A `for` loop from 0, for the inner loops of references. Tests link to the copies of the standard
/// library's iterators that `throng` has, which are not optimised and thirty times slower.
macro_rules! count_up {
    ($index:ident < $end:expr => $body:expr) => {{
        let (mut next, end): (usize, usize) = (0, $end);
        while next < end {
            let $index = next;
            next += 1;
            $body;
        }
    }};
}
pub(crate) use count_up;

/// A device, a precision and a path.
pub struct Setting<B: ThrongBackend> {
    pub device: B::Device,
    pub precision: Precision,
    pub generic: bool,
}

/// Both precisions, where the device has both, on the fused path and on the generic one.
pub fn settings<B: ThrongBackend>(device: &B::Device) -> Vec<Setting<B>> {
    let supported =
        |&precision: &Precision| match Bodies::<B>::uniform(0, 1, Key::new(0), (device, precision))
        {
            Err(error @ Error::Unsupported(_)) => {
                eprintln!("skipping {precision}: {error}");
                false
            }
            _ => true,
        };
    let precisions = [Precision::F32, Precision::F64].into_iter().filter(supported);
    precisions
        .flat_map(|precision| {
            [false, true].map(|generic| Setting { device: device.clone(), precision, generic })
        })
        .collect()
}

/// Those of the fused path.
pub fn fused<B: ThrongBackend>(device: &B::Device) -> impl Iterator<Item = Setting<B>> {
    settings::<B>(device).into_iter().filter(|setting| !setting.generic)
}

/// Whether `device` is a software adapter.
pub fn is_software<B: ThrongBackend>(device: &B::Device) -> bool {
    let adapter = || Choice::of(throng::BackendKind::Wgpu).is_ok_and(|wgpu| wgpu.is_software());
    B::name(device).contains("wgpu") && adapter()
}

/// Which path that is on this backend.
pub fn fused_path<B: ThrongBackend>() -> ExecutionPath {
    MonteCarlo::new(1, Key::new(0)).path::<B>()
}

impl<B: ThrongBackend> Setting<B> {
    pub fn on(&self) -> (&B::Device, Precision) {
        (&self.device, self.precision)
    }

    pub fn pick<T>(&self, single: T, double: T) -> T {
        if self.precision == Precision::F32 { single } else { double }
    }

    /// The `cases` of a slow test. A software adapter that has both precisions takes each case in
    /// only one of them, by turns.
    pub fn share<T>(&self, cases: impl IntoIterator<Item = T>) -> Vec<T> {
        let by_turns = is_software::<B>(&self.device) && !B::name(&self.device).contains("fusion");
        let (first, stride) = if by_turns { (self.pick(0, 1), 2) } else { (0, 1) };
        cases.into_iter().skip(first).step_by(stride).collect()
    }

    pub fn tensor<const D: usize>(&self, values: &[f64], shape: [usize; D]) -> Tensor<B, D> {
        Tensor::from_data(
            TensorData::new(values.to_vec(), shape),
            (&self.device, self.precision.dtype()),
        )
    }

    pub fn column(&self, values: &[f64]) -> Tensor<B, 2> {
        self.tensor(values, [values.len(), 1])
    }

    pub fn path<const D: usize>(&self, pairs: Result<Pairs<B, D>>) -> Result<Pairs<B, D>> {
        pairs.map(|pairs| if self.generic { pairs.force_generic() } else { pairs })
    }

    pub fn rows<'a>(&self, rows: Result<Rows<'a, B>>) -> Result<Rows<'a, B>> {
        rows.map(|rows| if self.generic { rows.force_generic() } else { rows })
    }

    pub fn vector(&self, values: &[f64]) -> Tensor<B, 1> {
        self.tensor(values, [values.len()])
    }

    pub fn bodies(&self, bodies: Result<Bodies<B>>) -> Result<Bodies<B>> {
        bodies.map(|bodies| if self.generic { bodies.force_generic() } else { bodies })
    }

    pub fn at_rest<const D: usize>(
        &self,
        positions: &[[f64; D]],
        masses: &[f64],
    ) -> Result<Bodies<B>> {
        self.bodies(Bodies::from_slices(
            positions,
            &vec![[0.0; D]; masses.len()],
            masses,
            self.on(),
        ))
    }

    /// Checks ‖got − want‖₂ / ‖want‖₂ against 2e-6 in f32 and 1e-13 in f64.
    #[track_caller]
    pub fn check(&self, got: &[f64], want: &[f64]) {
        self.check_to(got, want, self.pick(2e-6, 1e-13));
    }

    #[track_caller]
    pub fn check_to(&self, got: &[f64], want: &[f64], tolerance: f64) {
        let context = format!("{}, generic {}", self.precision, self.generic);
        assert_close(got, want, tolerance, &context);
    }
}

#[track_caller]
pub fn assert_close(got: &[f64], want: &[f64], tolerance: f64, context: &str) {
    assert_eq!(got.len(), want.len(), "{context}");
    let error = got.iter().zip(want).fold(0.0, |norm: f64, (got, want)| norm.hypot(got - want));
    let size = want.iter().fold(0.0, |norm: f64, want| norm.hypot(*want));
    let shown = got.len().min(6);
    assert!(
        error <= tolerance * size,
        "{context}: relative error {:e}; {:?} for {:?}",
        error / size,
        &got[..shown],
        &want[..shown]
    );
}

pub fn host<B: ThrongBackend, const D: usize>(tensor: Tensor<B, D>) -> Vec<f64> {
    B::sync(&tensor.device()).unwrap();
    tensor.into_data().iter::<f64>().collect()
}

/// How many entries of `profile` are of this `activity`, and have a name with this `start`.
pub fn count(profile: &Profile, activity: Activity, start: &str) -> u64 {
    let entries = profile.entries().iter();
    entries
        .filter(|entry| entry.activity == activity && entry.name.starts_with(start))
        .map(|entry| entry.count)
        .sum()
}

pub fn host_ints<B: ThrongBackend, const D: usize>(tensor: Tensor<B, D, Int>) -> Vec<i64> {
    B::sync(&tensor.device()).unwrap();
    tensor.into_data().iter::<i64>().collect()
}

/// Numbers from −1 to 1 that f32 holds exactly.
pub fn numbers(count: usize, seed: u64) -> Vec<f64> {
    let mut rng = Key::new(seed).rng();
    (0..count).map(|_| rng.random_range(-1.0..1.0_f32).into()).collect()
}

pub fn distance2(a: &[f64], b: &[f64]) -> f64 {
    let mut sum = 0.0;
    count_up!(axis < if a.len() < b.len() { a.len() } else { b.len() } => sum += (a[axis] - b[axis]) * (a[axis] - b[axis]));
    sum
}

/// Checks that `result` is an error whose message holds each of `words`.
#[track_caller]
pub fn assert_refused<T: Debug>(result: Result<T>, words: &[&str]) {
    let message = result.expect_err("this should fail").to_string();
    assert!(words.iter().all(|word| message.contains(word)), "`{message}` lacks one of {words:?}");
}

/// The CPU, in f64.
pub const DOUBLE: (&NdArrayDevice, Precision) = (&NdArrayDevice::Cpu, Precision::F64);

/// The top of the repository, or of the bundle that this program was carried in.
pub fn root() -> std::path::PathBuf {
    std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or(env!("CARGO_MANIFEST_DIR").into()).into()
}

/// The bodies of a file in `examples/data`.
pub fn fixture(name: &str) -> Result<Bodies<Cpu>> {
    BodiesFile::read(root().join(format!("examples/data/{name}.csv")))?.into_bodies(DOUBLE)
}
