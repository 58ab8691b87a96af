//! Wide rows: a program's distances and dot products, taken out of it and computed in blocks.

use super::blocked::{SOURCES, accumulate, add_product, add_square, has_32_registers};
use super::interpreted::U;
use super::packed::GROUP;
use super::problem::Problem;
use crate::lanes::{Element, Register};
use crate::pairs::Layout;
use crate::program::{Binary, Id, Input, Op, Trace, input};

/// The least dimension for which blocks pay.
const WIDE: usize = 8;
/// The most sums that are taken out. Each needs a buffer; any others stay in the program.
const MAX_SUMS: usize = 8;

/// A sum over all axes. Its numbers are the first columns of its vectors.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum AxisSum {
    /// The squared distance, in open space.
    Distance2,
    /// A vector of the target's times one of the source's.
    Dot { target: usize, source: usize },
    /// A vector of the source's times itself. A target's is computed only once as it is.
    SourceSquare(usize),
}

impl AxisSum {
    /// The sum whose term along `axis` is the product of these two inputs.
    fn with_term(ops: &[Op], factors: [Id; 2], axis: usize) -> Option<Self> {
        let [Op::Input(a), Op::Input(b)] = factors.map(|id| ops[id as usize]) else { return None };
        match (a, b) {
            (Input::Delta(a), Input::Delta(b)) if a == axis && b == axis => Some(Self::Distance2),
            (Input::Target(target), Input::Source(source))
            | (Input::Source(source), Input::Target(target)) => Some(Self::Dot {
                target: target.checked_sub(axis)?,
                source: source.checked_sub(axis)?,
            }),
            (Input::Source(a), Input::Source(b)) if a == b => {
                a.checked_sub(axis).map(Self::SourceSquare)
            }
            _ => None,
        }
    }

    /// The sum that `op` is the end of: a product, and a multiply-add for each further axis.
    fn ending_in(ops: &[Op], mut op: Op, dimension: usize) -> Option<Self> {
        if op == Op::Input(Input::Distance2) {
            return Some(Self::Distance2);
        }
        let mut sum = None;
        for axis in (0..dimension).rev() {
            let factors = match op {
                Op::Binary(Binary::Mul, a, b) if axis == 0 => [a, b],
                Op::MulAdd(a, b, earlier) if axis > 0 => {
                    op = ops[earlier as usize];
                    [a, b]
                }
                _ => return None,
            };
            let found = Self::with_term(ops, factors, axis)?;
            if *sum.get_or_insert(found) != found {
                return None;
            }
        }
        sum
    }
}

/// Whether the rows of `problem` are wide, and its program has a sum over their axes.
pub fn is_blocked(problem: &Problem<'_>) -> bool {
    let (program, dimension) = (&problem.trace.program, problem.layout.dimension);
    dimension >= WIDE
        && program.has(|op| AxisSum::ending_in(program.ops(), op, dimension).is_some())
}

/// A program in two parts.
pub(super) struct Wide {
    pub sums: Vec<AxisSum>,
    /// What is left. It reads the sums as [`Input::Column`]s.
    pub rest: Trace,
}

impl Wide {
    /// The program of `problem` in its parts, if it [`is_blocked`].
    pub(super) fn of(problem: &Problem<'_>) -> Option<Self> {
        if !is_blocked(problem) {
            return None;
        }
        let (whole, dimension, mut sums) = (problem.trace, problem.layout.dimension, Vec::new());
        let rest = whole.rewritten(|op, _| {
            let sum = AxisSum::ending_in(whole.program.ops(), op, dimension)?;
            if !sums.contains(&sum) && sums.len() < MAX_SUMS {
                sums.push(sum);
            }
            Some(input(Input::Column(sums.iter().position(|&known| known == sum)?)))
        });
        Some(Self { rest: rest.ok()?, sums })
    }

    /// The length of what [`fill`](Self::fill) writes for each source.
    pub(super) fn length<S: Register>(&self) -> usize {
        self.sums.len() * U * S::LANES
    }

    /// Writes the sums of the pack of targets that starts `lanes` with each of `rows`, as
    /// `[row][sum][pack]`. Only the first `live` lanes of a pack mean anything.
    #[inline(never)]
    pub(super) fn fill<S: Register>(
        &self,
        layout: Layout,
        (lanes, live): (&[S::Element], usize),
        rows: &[S::Element],
        to: &mut [S::Element],
    ) {
        let (dimension, width) = (layout.dimension, layout.widths()[1]);
        for (index, &sum) in self.sums.iter().enumerate() {
            let run = Run { lanes, live, rows, width, dimension, stride: self.length::<S>() };
            let to = &mut to[index * U * S::LANES..];
            S::vectorize(
                #[inline(always)]
                || match const { has_32_registers::<S>() } {
                    true => run.fill::<S, 4>(sum, to),
                    false => run.fill::<S, 2>(sum, to),
                },
            );
        }
    }
}

struct Run<'a, E> {
    lanes: &'a [E],
    live: usize,
    rows: &'a [E],
    width: usize,
    dimension: usize,
    /// From one source's results to the next one's.
    stride: usize,
}

impl<E: Element> Run<'_, E> {
    #[inline(always)]
    fn fill<S: Register<Element = E>, const R: usize>(&self, sum: AxisSum, to: &mut [E]) {
        let [target, source] = match sum {
            AxisSum::Distance2 => [0, 0],
            AxisSum::Dot { target, source } => [target, source],
            AxisSum::SourceSquare(source) => [0, source],
        };
        // Added to this, the first product keeps even the sign of a zero.
        let (count, start) =
            (self.rows.len() / self.width, [[S::splat(E::narrow(-0.0)); R]; SOURCES]);
        for first in (0..count).step_by(SOURCES) {
            let mut sources = [self.rows; SOURCES];
            for (at, row) in sources.iter_mut().enumerate() {
                *row = &self.rows[(first + at).min(count - 1) * self.width + source..];
            }
            let mut totals = start;
            for lane in (0..self.live).step_by(R * S::LANES) {
                // `lanes` may start within a group, so its last column is cut short.
                let columns = &self.lanes[target * GROUP + lane..];
                let targets = (0..self.dimension).map(
                    #[inline(always)]
                    |axis| &columns[axis * GROUP..][..R * S::LANES],
                );
                totals = match sum {
                    AxisSum::Distance2 => accumulate(
                        start,
                        targets,
                        sources,
                        #[inline(always)]
                        |total, a, b| add_square(total, a, b),
                    ),
                    AxisSum::Dot { .. } => accumulate(
                        start,
                        targets,
                        sources,
                        #[inline(always)]
                        |total, a, b| add_product(total, a, b),
                    ),
                    AxisSum::SourceSquare(_) if lane > 0 => totals,
                    AxisSum::SourceSquare(_) => accumulate(
                        start,
                        targets,
                        sources,
                        #[inline(always)]
                        |total, _, b| add_product(total, b, b),
                    ),
                };
                for at in 0..SOURCES {
                    if first + at < count {
                        let to = &mut to[(first + at) * self.stride + lane..][..R * S::LANES];
                        for register in 0..R {
                            totals[at][register].store(&mut to[register * S::LANES..]);
                        }
                    }
                }
            }
        }
    }
}
