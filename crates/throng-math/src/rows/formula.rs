//! The traits that row formulas are written with.

use rand::RngExt;

use crate::random::{Key, KeyRng};
use crate::real::{Output, Real, Sink, elementary, is_number, sealed::Sealed};
use crate::samples::{Draws, open};

/// The most entries of a table in f32, whose indices are numbers of that precision.
pub const MAX_TABLE: usize = 1 << 23;

/// A function of the `N` columns of one row, and of `P` parameters.
///
/// ```
/// # use throng_math::{real::{Output, Real}, rows::{Row, Rowwise, TestRow}};
/// struct Kinetic;
///
/// impl Rowwise<2, 1> for Kinetic {
///     #[inline(always)]
///     fn eval<R: Real>(&self, [vx, vy]: [R; 2], [mass]: [R; 1], _: &mut impl Row<R>) -> impl Output<R> {
///         (vx * vx + vy * vy) * mass * 0.5
///     }
/// }
///
/// assert_eq!(Kinetic.eval([3.0, 4.0], [2.0], &mut TestRow::new()).into_vec(), [25.0]);
/// ```
pub trait Rowwise<const N: usize, const P: usize = 0>: Sync {
    /// The outputs of one row. They must depend on nothing but `self` and the arguments.
    ///
    /// Mark this and its helpers `#[inline(always)]`. Code that is not inlined is interpreted on the
    /// CPU, with the same results, a few times slower.
    fn eval<R: Real>(
        &self,
        columns: [R; N],
        parameters: [R; P],
        row: &mut impl Row<R>,
    ) -> impl Output<R>;
}

/// What a row formula can ask for besides its columns: its index, tables, and random [`Draws`].
pub trait Row<R: Real>: Draws<R> {
    /// The row's index, from 0. In f32 that limits the rows to 2²⁴.
    fn index(&self) -> R;

    /// The entry of a table at the whole part of `index`. Tables are counted from 0 in the order in
    /// which they were given. An index past either end gives the entry there, and NaN gives NaN.
    #[inline(always)]
    fn lookup(&self, table: usize, index: impl Into<R>) -> R {
        let index = index.into();
        R::select(is_number(index), self.entry(table, index), index)
    }

    /// The straight line between the two entries around `position`, as in [`lookup`](Self::lookup).
    #[inline(always)]
    fn interpolate(&self, table: usize, position: impl Into<R>) -> R {
        let position =
            position.into().clamp_min(R::literal(0.0)).clamp_max(R::literal(u32::MAX.into()));
        let index = position.floor();
        let (below, above) = (self.entry(table, index), self.entry(table, index + R::literal(1.0)));
        (position - index).mul_add(above - below, below)
    }

    /// As `lookup`, but NaN gives the first entry.
    #[doc(hidden)]
    fn entry(&self, table: usize, index: R) -> R;

    #[doc(hidden)]
    fn column(&self, column: usize) -> R;

    #[doc(hidden)]
    fn parameter(&self, index: usize) -> R;
}

/// A formula of rows, of any kind.
pub trait Kernel: Sync {
    /// Whether it is likely to draw, which repays compiling its first draws into the loop.
    const DRAWS_EARLY: bool;
    /// Whether it may not draw at all, and so can use a second loop with fewer rows at a time.
    const MAY_BE_NARROW: bool = false;

    /// Hands all outputs to `sink`.
    fn eval<R: Real>(&self, row: &mut impl Row<R>, sink: &mut impl Sink<R>);
}

/// A [`Rowwise`] as a [`Kernel`].
pub struct OfRow<F, const N: usize, const P: usize>(pub F);

impl<F: Rowwise<N, P>, const N: usize, const P: usize> Kernel for OfRow<F, N, P> {
    const DRAWS_EARLY: bool = N == 0;
    const MAY_BE_NARROW: bool = true;

    #[inline(always)]
    fn eval<R: Real>(&self, row: &mut impl Row<R>, sink: &mut impl Sink<R>) {
        let (mut columns, mut parameters) = ([R::literal(0.0); N], [R::literal(0.0); P]);
        for (index, column) in columns.iter_mut().enumerate() {
            *column = row.column(index);
        }
        for (index, parameter) in parameters.iter_mut().enumerate() {
            *parameter = row.parameter(index);
        }
        self.0.eval(columns, parameters, row).drain(sink);
    }
}

/// A [`Row`] of plain numbers, for the unit test of a [`Rowwise`] or an integrand. Its draws have
/// the right distributions, and are not those of a run.
#[derive(Clone, Debug)]
#[must_use]
pub struct TestRow {
    index: usize,
    tables: Vec<Vec<f64>>,
    draws: KeyRng,
}

impl TestRow {
    /// Row 0, with no tables.
    pub fn new() -> Self {
        Self { index: 0, tables: Vec::new(), draws: Key::new(0).rng() }
    }

    /// Makes it the row of this index.
    pub fn with_index(self, index: usize) -> Self {
        Self { index, draws: Key::new(index as u64).rng(), ..self }
    }

    /// Adds the next table. A formula that reads one that is missing or empty gets NaN.
    pub fn with_table(mut self, entries: &[f64]) -> Self {
        self.tables.push(entries.to_vec());
        self
    }
}

impl Default for TestRow {
    fn default() -> Self {
        Self::new()
    }
}

impl Sealed for TestRow {}

impl Draws<f64> for TestRow {
    fn uniform(&mut self) -> f64 {
        self.draws.random()
    }

    fn uniform_open(&mut self) -> f64 {
        open(self.uniform(), true)
    }

    fn normal(&mut self) -> f64 {
        elementary::normal_from_tail(self.uniform() - 0.5 + f64::EPSILON / 4.0, true)
    }
}

impl Row<f64> for TestRow {
    fn index(&self) -> f64 {
        self.index as f64
    }

    fn entry(&self, table: usize, index: f64) -> f64 {
        let entries = self.tables.get(table).map_or(&[][..], Vec::as_slice);
        entries.get(index as usize).or(entries.last()).copied().unwrap_or(f64::NAN)
    }

    fn column(&self, _: usize) -> f64 {
        f64::NAN
    }

    fn parameter(&self, _: usize) -> f64 {
        f64::NAN
    }
}
