//! What a backend is asked to do with rows. Monte Carlo samples are rows without columns.

use std::fmt;
use std::ops::Range;

use burn::tensor::backend::Backend;
use burn::tensor::ops::FloatTensor;
use burn::tensor::{Shape, Tensor, TensorPrimitive};
use throng_math::program::{Side, Trace};
use throng_math::rows::{self, Bins, Compiled, Extreme, Kernel, trace_kernel};
use throng_math::samples::{Partial, Source};

use super::job::{Title, formula_error, short_name};
use crate::{Key, Precision, Result};

/// A formula of rows, with the numbers that the host gives it.
#[derive(Clone)]
#[cfg_attr(not(cpu), allow(dead_code))]
pub struct RowJob<'a> {
    /// What it runs over and the formula's type, for the profiler.
    pub(crate) name: [&'static str; 2],
    pub(crate) trace: Trace,
    pub(crate) compiled: Option<&'a dyn Compiled>,
    /// The parameters, unless they are among the inputs.
    pub(crate) parameters: Vec<f64>,
    pub(crate) source: Source,
    pub(crate) precision: Precision,
}

impl RowJob<'_> {
    /// The job of a formula that has been traced, if it can run and has an output.
    pub(crate) fn new(
        name: [&'static str; 2],
        trace: Result<Trace, String>,
        precision: Precision,
    ) -> Result<Self> {
        let (trace, source) =
            (trace.map_err(|reason| formula_error(name[1], &reason))?, Source::Philox(Key::new(0)));
        let job = Self { name, trace, compiled: None, parameters: Vec::new(), source, precision };
        if job.outputs() == 0 { Err(formula_error(name[1], "it has no output")) } else { Ok(job) }
    }

    /// The samples of `key` under a `kernel` that reads no table, without its compiled loops.
    pub(crate) fn of_samples(
        name: &'static str,
        kernel: &impl Kernel,
        key: Key,
        precision: Precision,
    ) -> Result<Self> {
        let trace = trace_kernel(kernel, shape(0, precision));
        Ok(Self { source: Source::Philox(key), ..Self::new(["samples", name], trace, precision)? })
    }

    /// The same job with another program, which was made from its own for this `purpose`.
    pub(crate) fn derived(
        &self,
        purpose: &'static str,
        trace: Result<Trace, String>,
    ) -> Result<RowJob<'static>> {
        Ok(RowJob {
            name: [purpose, self.name[1]],
            trace: trace.map_err(|reason| formula_error(self.name[1], &reason))?,
            compiled: None,
            parameters: self.parameters.clone(),
            source: self.source.clone(),
            precision: self.precision,
        })
    }

    pub(crate) fn outputs(&self) -> usize {
        self.trace.program.outputs(Side::Target)
    }

    pub(crate) fn title(&self, form: &'static str) -> impl fmt::Display + use<> {
        let [purpose, formula] = self.name;
        Title(move |f: &mut fmt::Formatter<'_>| {
            write!(f, "{purpose} of {} ({form})", short_name(formula))
        })
    }
}

/// What a formula with this many `tables` is traced for.
pub(crate) fn shape(tables: usize, precision: Precision) -> rows::Shape {
    rows::Shape { tables, double: precision == Precision::F64 }
}

/// Numbers of a job's precision, in row-major order.
#[derive(Clone, Debug)]
pub enum Numbers<'a, B: Backend> {
    /// In the host's memory. Only backends that compute there are given these.
    Bytes(&'a [u8]),
    /// A tensor of one or two axes.
    Tensor(FloatTensor<B>),
}

impl<'a, B: Backend> Numbers<'a, B> {
    /// The numbers as a tensor of rows of this `width`.
    pub(crate) fn matrix(
        &self,
        width: usize,
        precision: Precision,
        device: &B::Device,
    ) -> Tensor<B, 2> {
        let shape = Shape::new([self.len(precision) / width, width]);
        match self {
            Self::Bytes(bytes) => {
                let data = super::data_of(bytes, shape, precision);
                Tensor::from_data(data, (device, precision.dtype()))
            }
            Self::Tensor(tensor) => Tensor::from_primitive(TensorPrimitive::Float(
                B::float_reshape(tensor.clone(), shape),
            )),
        }
    }

    pub(crate) fn len(&self, precision: Precision) -> usize {
        match self {
            Self::Bytes(bytes) => bytes.len() / precision.dtype().size(),
            Self::Tensor(tensor) => burn::tensor::TensorMetadata::shape(tensor).num_elements(),
        }
    }

    #[cfg(any(gpu, feature = "autodiff"))]
    fn map<C: Backend>(self, f: impl FnOnce(FloatTensor<B>) -> FloatTensor<C>) -> Numbers<'a, C> {
        match self {
            Self::Bytes(bytes) => Numbers::Bytes(bytes),
            Self::Tensor(tensor) => Numbers::Tensor(f(tensor)),
        }
    }
}

impl<B: Backend, const D: usize> From<Tensor<B, D>> for Numbers<'_, B> {
    fn from(tensor: Tensor<B, D>) -> Self {
        Self::Tensor(tensor.into_primitive().tensor())
    }
}

/// What a formula of rows reads from memory.
#[derive(Clone, Debug)]
pub struct RowInputs<'a, B: Backend> {
    pub(crate) device: B::Device,
    /// Each array of rows, with its width.
    pub(crate) columns: Vec<(Numbers<'a, B>, usize)>,
    /// Each has one axis, and is not empty.
    pub(crate) tables: Vec<Numbers<'a, B>>,
    pub(crate) parameters: Option<Numbers<'a, B>>,
}

impl<'a, B: Backend> RowInputs<'a, B> {
    /// No inputs.
    pub(crate) fn on(device: &B::Device) -> Self {
        Self { device: device.clone(), columns: Vec::new(), tables: Vec::new(), parameters: None }
    }

    /// The columns, the tables and the parameters, in this order.
    pub(crate) fn all(&self) -> impl Iterator<Item = &Numbers<'a, B>> {
        self.columns.iter().map(|(numbers, _)| numbers).chain(&self.tables).chain(&self.parameters)
    }

    /// The same numbers, each through `convert`.
    pub(crate) fn converted<'b, 'c, C: Backend<Device = B::Device>>(
        &'b self,
        mut convert: impl FnMut(&'b Numbers<'a, B>) -> Numbers<'c, C>,
    ) -> RowInputs<'c, C> {
        RowInputs {
            device: self.device.clone(),
            columns: self
                .columns
                .iter()
                .map(|(numbers, width)| (convert(numbers), *width))
                .collect(),
            tables: self.tables.iter().map(&mut convert).collect(),
            parameters: self.parameters.as_ref().map(convert),
        }
    }

    /// The same on the backend that this one wraps.
    #[cfg(any(gpu, feature = "autodiff"))]
    pub(crate) fn unwrapped<C: Backend<Device = B::Device>>(
        &self,
        unwrap: impl Fn(FloatTensor<B>) -> FloatTensor<C>,
    ) -> RowInputs<'a, C> {
        self.converted(|numbers| numbers.clone().map(&unwrap))
    }
}

/// How the gradient by a result becomes that by each row's outputs.
#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "autodiff"), allow(dead_code))]
pub enum Seeding {
    /// The result is the rows.
    Rows,
    /// The result is one row, whose rate of change by an output is `a + b (output − c)`.
    Linear(Vec<[f64; 3]>),
}

/// A job on its inputs, which reduces any of its rows. No range of rows is empty.
pub trait Reducer {
    /// Sums are taken over chunks that start at the multiples of this.
    fn chunk_length(&self) -> u64;

    /// How many chunks take no longer than one.
    fn least_chunks(&self) -> u64 {
        1
    }

    /// The sums over each chunk of `rows`: `[chunks, outputs]`.
    fn partials(&self, rows: Range<u64>) -> Result<Vec<Partial>>;

    /// The extreme of each of some parts of `rows`, in order: `[parts, outputs]`. See `Extreme::or`.
    fn extremes(&self, rows: Range<u64>, sign: f64) -> Result<Vec<Extreme>>;

    /// The lists of these `lengths` that the program tallies in. With `bins`, the one list counts
    /// its one output.
    fn tallies(
        &self,
        rows: Range<u64>,
        lengths: &[usize],
        bins: Option<Bins>,
    ) -> Result<Vec<Vec<i64>>>;

    /// The outputs themselves: `[rows, outputs]`.
    fn values(&self, rows: Range<u64>) -> Result<Vec<f64>>;

    /// Writes them `to` the host's memory in the job's precision, if that is where they are
    /// computed. Gives whether it is.
    fn write(&self, _rows: Range<u64>, _to: &mut [u8]) -> bool {
        false
    }
}
