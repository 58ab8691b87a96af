//! The rows to map over, and the checks on their arrays.

use std::any::type_name;

use throng_math::program::{Input, Trace, Traced};
use throng_math::rows::{
    Compiled, MAX_TABLE, OfRow, Row, Rowwise, TracedRow, trace_kernel, trace_row,
};
use throng_math::samples::Source;

use super::columns::Array;
use super::{Applied, Columns, MappedRows, Outputs, Parameters};
use crate::backend::{Numbers, RowInputs, shape};
use crate::keys::Keys;
use crate::parameters::Given;
use crate::{Error, ExecutionPath, Key, Placement, Precision, Result, ThrongBackend, slices};

/// Some rows, with any tables and any random stream that a formula of them may use.
///
/// ```
/// use throng::prelude::*;
///
/// let (device, celsius) = (Default::default(), [0.0_f32, 37.0, 100.0]);
/// let mut kelvin = [0.0_f32; 3];
/// Rows::<Cpu>::from_slices(&celsius, &device)?.map_fn(|[t]| t + 273.15).write_to(&mut kelvin)?;
/// assert_eq!(kelvin, [273.15, 310.15, 373.15]);
/// # Ok::<(), throng::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "nothing is computed until a formula is mapped and collected or reduced"]
pub struct Rows<'a, B: ThrongBackend> {
    pub(super) inputs: RowInputs<'a, B>,
    pub(super) count: usize,
    pub(super) precision: Precision,
    pub(super) draws: Option<Source>,
    pub(super) generic: bool,
}

fn arrays<'a, B: ThrongBackend>(columns: impl Columns<'a, B>) -> Result<Vec<Array<'a, B>>> {
    let mut arrays = Vec::new();
    columns.append(&mut arrays);
    arrays.into_iter().collect()
}

impl<'a, B: ThrongBackend> Rows<'a, B> {
    /// The rows of one tensor `[n]` or `[n, k]`, or of several side by side; see [`Columns`].
    pub fn new(columns: impl Columns<'a, B>) -> Result<Self> {
        Self::build(arrays(columns)?, None)
    }

    /// The same for slices, whose element type sets the precision. A CPU reads them where they lie.
    pub fn from_slices(columns: impl Columns<'a, B>, device: &B::Device) -> Result<Self> {
        Self::build(arrays(columns)?, Some(device))
    }

    /// This many rows without columns, for a formula of the [index](Row::index) or of random draws.
    /// They take no memory.
    pub fn count(count: usize, on: impl Into<Placement<B>>) -> Result<Self> {
        let Placement { device, precision } = on.into();
        B::admit(&device, precision, 0)?;
        Ok(Self { inputs: RowInputs::on(&device), count, precision, draws: None, generic: false })
    }

    #[inline(never)]
    pub(super) fn build(arrays: Vec<Array<'a, B>>, device: Option<&B::Device>) -> Result<Self> {
        let shapes: Vec<_> = arrays.iter().map(|array| array.shape).collect();
        if shapes.is_empty()
            || shapes.iter().any(|&[rows, width]| rows != shapes[0][0] || width == 0)
        {
            return Err(Error::Shape(format!(
                "the arrays have the rows and columns {shapes:?}, but there must be at least one, each with the same \
                 number of rows and at least one column"
            )));
        }
        let device = device
            .or(arrays.iter().find_map(|array| array.device.as_ref()))
            .cloned()
            .unwrap_or_default();
        let mut rows = Self::count(shapes[0][0], (&device, arrays[0].precision))?;
        for array in arrays {
            let width = array.shape[1];
            let numbers = rows.admitted("an array of rows", array)?;
            rows.inputs.columns.push((numbers, width));
        }
        Ok(rows)
    }

    /// The numbers of `array` as the backend takes them, if it is like the other inputs.
    pub(super) fn admitted(
        &self,
        what: &'static str,
        array: Array<'a, B>,
    ) -> Result<Numbers<'a, B>> {
        let (found, expected, device) = (array.precision, self.precision, &self.inputs.device);
        if found != expected {
            return Err(Error::MixedPrecision { what, found, expected });
        }
        if let Some(on) = array.device.filter(|on| on != device) {
            return Err(Error::Invalid(format!(
                "{what} is on {on:?} but the other inputs are on {device:?}; move it with `to_device`"
            )));
        }
        match array.numbers {
            Numbers::Bytes(bytes) if !B::ON_HOST => {
                Ok(slices::from_bytes::<B>(bytes, array.shape, found, device)?.into())
            }
            numbers => Ok(numbers),
        }
    }

    /// Adds the next table, which a formula reads with [`Row::lookup`] and [`Row::interpolate`]. It is
    /// a tensor or a slice, read in row-major order, of 1 to 2²³ entries in f32 or 2³¹ − 1 in f64.
    pub fn with_table(self, table: impl Columns<'a, B>) -> Result<Self> {
        arrays(table)?.into_iter().try_fold(self, Self::with_array_as_table)
    }

    #[inline(never)]
    pub(super) fn with_array_as_table(mut self, table: Array<'a, B>) -> Result<Self> {
        let (entries, precision) = (table.shape[0] * table.shape[1], self.precision);
        let most = if precision == Precision::F32 { MAX_TABLE } else { i32::MAX as usize };
        if entries == 0 {
            return Err(Error::Shape(format!(
                "a table is {:?}, but needs at least one entry",
                table.shape
            )));
        }
        if entries > most {
            return Err(Error::TooLarge(format!(
                "a table has {entries} entries, but an index in {precision} reaches {most}; split it, or use f64"
            )));
        }
        let width = table.shape[1];
        self.inputs.tables.push(match self.admitted("a table", table)? {
            Numbers::Tensor(tensor) if width > 1 => {
                Numbers::Tensor(B::reshape(tensor, [entries].into()))
            }
            numbers => numbers,
        });
        Ok(self)
    }

    /// Lets the formula draw random numbers. Row `i` gets those of sample `i` of a
    /// [`MonteCarlo`](crate::monte_carlo::MonteCarlo) run with this key.
    pub fn with_key(self, key: Key) -> Self {
        Self { draws: Some(Source::Philox(key)), ..self }
    }

    /// Lets the formula draw from the [`Keys`] of a batch, whose rows these are. What a row draws
    /// then does not depend on the rank that gets it.
    pub fn with_keys(self, keys: &Keys) -> Result<Self> {
        keys.check(self.count)?;
        Ok(Self { draws: Some(Source::Later(keys.key, keys.places.start)), ..self })
    }

    /// Runs as tensor operations, even where the backend has a fused path.
    pub fn force_generic(self) -> Self {
        Self { generic: true, ..self }
    }

    /// The path that a formula takes. There is no fallback: if it cannot run, it fails.
    pub fn path(&self) -> ExecutionPath {
        if self.generic { ExecutionPath::Generic } else { B::PATH }
    }

    /// Maps a formula over the rows, which must have `N` columns in all.
    pub fn map<F: Rowwise<N, P> + 'a, const N: usize, const P: usize>(
        self,
        formula: F,
        parameters: impl Into<Parameters<B, P>>,
    ) -> MappedRows<'a, B, 2> {
        let kernel = OfRow::<F, N, P>(formula);
        let trace = trace_kernel(&kernel, shape(self.inputs.tables.len(), self.precision));
        self.apply(type_name::<F>(), N, trace, Some(Box::new(kernel)), parameters.into().0)
    }

    /// Maps a closure of the `N` columns, such as `|[x, y]| 1.0 / x.hypot(y)`. On a GPU it is as fast
    /// as a [`Rowwise`]; on the CPU it is interpreted. Numbers that it captures compile nothing anew.
    pub fn map_fn<const N: usize, const D: usize, O: Outputs<D>>(
        self,
        function: impl FnOnce([Traced; N]) -> O,
    ) -> MappedRows<'a, B, D> {
        self.map_fn_with([], |columns, [], _| function(columns))
    }

    /// As [`map_fn`](Self::map_fn), for a closure that takes what [`Rowwise::eval`] does: the columns,
    /// the `parameters`, and the [`Row`] with its index, tables and draws.
    pub fn map_fn_with<const N: usize, const P: usize, const D: usize, O: Outputs<D>>(
        self,
        parameters: impl Into<Parameters<B, P>>,
        function: impl FnOnce([Traced; N], [Traced; P], &mut TracedRow) -> O,
    ) -> MappedRows<'a, B, D> {
        let trace = trace_row(shape(self.inputs.tables.len(), self.precision), |row| {
            let columns = std::array::from_fn(|column| row.column(column));
            function(columns, std::array::from_fn(|index| row.parameter(index)), row)
        });
        self.apply("closure", N, trace, None, parameters.into().0)
    }

    /// Maps a formula of this many `columns` that has been traced.
    pub(crate) fn apply<const D: usize>(
        self,
        name: &'static str,
        columns: usize,
        trace: Result<Trace, String>,
        compiled: Option<Box<dyn Compiled + 'a>>,
        parameters: Given<B>,
    ) -> MappedRows<'a, B, D> {
        let trace = trace.and_then(|trace| self.check(&trace, columns).map(|()| trace));
        MappedRows(Applied { rows: self, name, trace, compiled, parameters })
    }

    /// Says why a formula of this many `columns` cannot run on these rows, if it cannot.
    fn check(&self, trace: &Trace, columns: usize) -> Result<(), String> {
        let widths: Vec<usize> = self.inputs.columns.iter().map(|(_, width)| *width).collect();
        let bits = if self.precision == Precision::F32 { 24 } else { 32 };
        if widths.iter().sum::<usize>() != columns {
            Err(format!("it takes {columns} columns, but the arrays have {widths:?}"))
        } else if trace.program.draws() && self.draws.is_none() {
            Err("it draws random numbers, so it needs `Rows::with_key`".into())
        } else if trace.program.reads(Input::Index) && self.count as u64 > 1 << bits {
            Err(format!(
                "it reads the row's index, which is exact up to 2^{bits} in {}, but there are {} rows; split them, or use f64",
                self.precision, self.count
            ))
        } else {
            Ok(())
        }
    }
}
