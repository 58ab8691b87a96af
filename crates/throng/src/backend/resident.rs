//! A run's buffers, kept where they are computed on for many steps at a time.

use burn::tensor::Tensor;
use burn::tensor::backend::Backend;
use throng_math::program::Trace;
use throng_math::steps::{Buffer, Census, Health, Neighbourhood, Pull, Stages};

use super::PairJob;
use super::job::short_name;
use crate::{Precision, Result};

/// What runs the stages of an integrator.
pub trait Stepper {
    /// Runs `stages` this many times. It need not wait for the device.
    fn run(&mut self, stages: &Stages, steps: u64) -> Result<()>;

    /// Replaces `to` by the rows of this many buffers from `first` on, in one blocking read.
    fn read(&mut self, first: Buffer, count: usize, to: &mut Vec<f64>) -> Result<()>;
}

/// Buffers on a device, whose force is the sum of some [`Pull`]s and a field.
pub trait Resident<B: Backend>: Stepper + Send + Sync {
    /// Overwrites `buffer` with `rows`: `[n, d]`.
    fn load(&mut self, buffer: Buffer, rows: Tensor<B, 2>) -> Result<()>;

    /// A copy of each of `buffers`: `[n, d]`. It need not wait for the device.
    fn store(&mut self, buffers: &[Buffer]) -> Result<Vec<Tensor<B, 2>>>;

    /// What has happened since this was last asked, in one blocking read.
    fn health(&mut self) -> Result<Health>;

    /// Whether it can run the stages that [span systems](throng_math::steps::Stage::spans_systems).
    fn spans_systems(&self) -> bool;
}

/// What a [`Resident`] is made for. There is at least one body.
#[cfg_attr(not(any(cpu, gpu)), allow(dead_code))]
pub struct Setup<'a> {
    pub(crate) census: Census<'a>,
    pub(crate) dimension: usize,
    pub(crate) precision: Precision,
    pub(crate) buffers: usize,
    /// The sums over pairs, each with its job among all bodies.
    pub(crate) pulls: Vec<(Pull, PairJob)>,
    /// The program of the external fields that are formulas.
    pub(crate) field: Option<Trace>,
    /// What the noise of each body is multiplied by, if there will be any.
    pub(crate) noise: Option<Vec<f64>>,
}

impl Setup<'_> {
    /// What the lists of neighbours have to reach, if any sum goes over them.
    pub(crate) fn neighbourhood(&self) -> Option<Neighbourhood> {
        Pull::neighbourhood(self.pulls.iter().map(|(pull, _)| pull))
    }

    /// What the profiler calls the steps.
    #[cfg_attr(not(any(cpu, gpu)), allow(dead_code))]
    pub(crate) fn title(&self, form: &str) -> String {
        let pulls = self.pulls.iter().map(|(pull, job)| {
            short_name(job.name[1]) + if pull.listed.is_some() { " with lists" } else { "" }
        });
        let names: Vec<_> = pulls.chain(self.field.iter().map(|_| "field".into())).collect();
        match names.is_empty() {
            true => format!("steps ({form})"),
            false => format!("steps under {} ({form})", names.join(" + ")),
        }
    }
}
