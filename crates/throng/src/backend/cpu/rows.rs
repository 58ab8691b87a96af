//! Row formulas on host memory, which is read where it lies.

use std::ops::Range;

use burn::tensor::TensorData;
use throng_math::lanes::{Element, Isa};
use throng_math::rows::cpu::Problem;
use throng_math::rows::{Bins, Extreme};
use throng_math::samples::Partial;

use super::fused::{Host, floats};
use crate::backend::{Numbers, Reducer, RowInputs, RowJob, ThrongBackend, keep_pages};
use crate::profile::{Activity, Recorder};
use crate::{Error, Precision, Result};

/// Numbers that lie in order in the host's memory.
trait Bytes {
    fn bytes(&self) -> &[u8];
}

impl Bytes for &[u8] {
    fn bytes(&self) -> &[u8] {
        self
    }
}

impl<B: ThrongBackend> Bytes for Host<B> {
    fn bytes(&self) -> &[u8] {
        self.bytes()
    }
}

/// A job on its inputs. Only making one depends on the backend, so the rest is compiled once.
pub(super) struct OnHost<'a> {
    job: RowJob<'a>,
    isa: Isa,
    /// The arrays of columns, and then the tables.
    inputs: Vec<Box<dyn Bytes + 'a>>,
    widths: Vec<usize>,
}

impl<'a> OnHost<'a> {
    /// The job may be timed on some of its first `rows`.
    pub(super) fn new<B: ThrongBackend>(
        job: RowJob<'a>,
        inputs: &RowInputs<'a, B>,
        rows: u64,
    ) -> Result<Self> {
        let hold = |numbers: &Numbers<'a, B>| -> Box<dyn Bytes + 'a> {
            match numbers {
                Numbers::Bytes(bytes) => Box::new(*bytes),
                Numbers::Tensor(tensor) => Box::new(Host::<B>::of(tensor.clone())),
            }
        };
        let widths = inputs.columns.iter().map(|(_, width)| *width).collect();
        Self::chosen(
            job,
            inputs.all().map(hold).collect(),
            widths,
            inputs.parameters.is_some(),
            rows,
        )
    }

    fn chosen(
        mut job: RowJob<'a>,
        mut inputs: Vec<Box<dyn Bytes + 'a>>,
        widths: Vec<usize>,
        ends_in_parameters: bool,
        rows: u64,
    ) -> Result<Self> {
        if let Some(parameters) = inputs.pop_if(|_| ends_in_parameters) {
            job.parameters = match job.precision {
                Precision::F32 => {
                    floats::<f32>(parameters.bytes()).iter().map(|&value| value.into()).collect()
                }
                Precision::F64 => floats(parameters.bytes()).to_vec(),
            };
        }
        let mut this = Self { job, isa: Isa::chosen().map_err(Error::Invalid)?, inputs, widths };
        let is_kept = this.with(|problem| {
            let choose = || problem.prefers_compiled(rows);
            match problem.is_probed() {
                true => choose(),
                false => {
                    Recorder::current().time(Activity::Compilation, this.job.title("probe"), choose)
                }
            }
        });
        this.job.compiled = this.job.compiled.filter(|_| is_kept);
        Ok(this)
    }

    fn with<T>(&self, work: impl FnOnce(&Problem<'_>) -> T) -> T {
        let (job, mut bytes) = (&self.job, self.inputs.iter().map(|input| input.bytes()));
        let columns: Vec<_> =
            self.widths.iter().zip(&mut bytes).map(|(&width, bytes)| (bytes, width)).collect();
        work(&Problem {
            isa: self.isa,
            double: job.precision == Precision::F64,
            trace: &job.trace,
            compiled: job.compiled.map(|compiled| compiled as _),
            columns: &columns,
            tables: &bytes.collect::<Vec<_>>(),
            parameters: &job.parameters,
            source: &job.source,
        })
    }

    fn timed<T>(&self, work: impl FnOnce(&Problem<'_>) -> T) -> T {
        let form = if self.job.compiled.is_some() { self.isa.name() } else { "interpreted" };
        Recorder::current().time(Activity::Kernel, self.job.title(form), || self.with(work))
    }

    /// The outputs of `rows`, in arrays of these `widths`.
    pub(super) fn arrays(&self, rows: Range<u64>, widths: &[usize]) -> Vec<TensorData> {
        match self.job.precision {
            Precision::F32 => self.arrays_of::<f32>(rows, widths),
            Precision::F64 => self.arrays_of::<f64>(rows, widths),
        }
    }

    fn arrays_of<E: Element + burn::tensor::Element>(
        &self,
        rows: Range<u64>,
        widths: &[usize],
    ) -> Vec<TensorData> {
        keep_pages();
        let count = (rows.end - rows.start) as usize;
        let mut arrays: Vec<Vec<E>> =
            widths.iter().map(|width| bytemuck::zeroed_vec(count * width)).collect();
        let bytes =
            arrays.iter_mut().map(|array| with_large_pages(bytemuck::cast_slice_mut(array)));
        self.timed(|problem| problem.store(rows, bytes.zip(widths.iter().copied()).collect()));
        arrays
            .into_iter()
            .zip(widths)
            .map(|(array, &width)| TensorData::new(array, [count, width]))
            .collect()
    }
}

/// Asks Linux to back a large new array with 2 MiB pages, as NumPy does. Faulting in small ones
/// takes longer than most formulas.
fn with_large_pages(bytes: &mut [u8]) -> &mut [u8] {
    #[cfg(target_os = "linux")]
    if bytes.len() >= 4 << 20 {
        let start = bytes.as_ptr().align_offset(1 << 16).min(bytes.len());
        let length = (bytes.len() - start) >> 16 << 16;
        // SAFETY: the pages lie within `bytes`, and this advice changes no content.
        #[allow(unsafe_code)]
        unsafe {
            libc::madvise(bytes[start..].as_mut_ptr().cast(), length, libc::MADV_HUGEPAGE);
        }
    }
    bytes
}

impl Reducer for OnHost<'_> {
    fn chunk_length(&self) -> u64 {
        self.with(|problem| problem.chunk_length())
    }

    fn least_chunks(&self) -> u64 {
        rayon::current_num_threads() as u64
    }

    fn partials(&self, rows: Range<u64>) -> Result<Vec<Partial>> {
        Ok(self.timed(|problem| problem.partials(rows)))
    }

    fn extremes(&self, rows: Range<u64>, sign: f64) -> Result<Vec<Extreme>> {
        Ok(self.timed(|problem| problem.extremes(rows, sign)))
    }

    fn tallies(
        &self,
        rows: Range<u64>,
        lengths: &[usize],
        bins: Option<Bins>,
    ) -> Result<Vec<Vec<i64>>> {
        Ok(self.timed(|problem| problem.tallies(rows, lengths, bins)))
    }

    fn values(&self, rows: Range<u64>) -> Result<Vec<f64>> {
        let data = self.arrays(rows, &[self.job.outputs()]).remove(0);
        Ok(data.convert::<f64>().into_vec().expect("it was converted"))
    }

    fn write(&self, rows: Range<u64>, to: &mut [u8]) -> bool {
        self.timed(|problem| problem.store(rows, vec![(to, self.job.outputs())]));
        true
    }
}
