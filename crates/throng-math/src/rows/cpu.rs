//! A formula over slices, on all threads. How rows are cut into chunks depends on the formula alone,
//! so no result depends on the number of threads.

use std::ops::Range;
use std::time::Instant;

use rayon::prelude::*;

use super::block::Block;
use super::staging::to_rows;
use super::worker::{PACK, Worker};
use super::{Bins, Compiled, Extreme, chunks, folds};
use crate::lanes::{Element, Isa, Register, WithRegister};
use crate::program::{Side, Trace};
use crate::race::{Race, verdict, verdict_or_run};
use crate::samples::{Partial, Sobol, Source};

/// The most rows in a chunk.
pub const CHUNK: u64 = 1 << 15;
/// About how many operations make a chunk worth a thread's while.
const CHUNK_WORK: u64 = 1 << 22;
/// A formula that may take more operations than this is not timed in full on the interpreter.
const LONG: u64 = 1 << 20;

/// A formula with its inputs. Numbers are given as bytes, of f64 if `double` and else of f32.
#[derive(Clone, Copy)]
pub struct Problem<'a> {
    /// The instruction set to use.
    pub isa: Isa,
    /// Whether to compute in f64.
    pub double: bool,
    /// The formula's program.
    pub trace: &'a Trace,
    /// Its compiled loops, if they are to be used. See [`Problem::prefers_compiled`].
    pub compiled: Option<&'a dyn Compiled>,
    /// Each array of rows, with its width.
    pub columns: &'a [(&'a [u8], usize)],
    /// The tables, of which none is empty.
    pub tables: &'a [&'a [u8]],
    /// The parameters.
    pub parameters: &'a [f64],
    /// The draws.
    pub source: &'a Source,
}

/// An element type that formulas have compiled loops for.
pub(super) trait Precise: Element {
    fn run(formula: &dyn Compiled, block: Block<'_, Self>);
}

impl Precise for f32 {
    fn run(formula: &dyn Compiled, block: Block<'_, Self>) {
        formula.single(block);
    }
}

impl Precise for f64 {
    fn run(formula: &dyn Compiled, block: Block<'_, Self>) {
        formula.double(block);
    }
}

/// Runs `$body` with `S` as the register of `$problem`. It may use the arguments that are listed.
macro_rules! dispatch {
    (|$problem:ident $(, $name:ident: $type:ty)*| -> $result:ty $body:block) => {{
        struct Work<'a>(&'a Problem<'a>, $($type),*);
        impl<E: Precise> WithRegister<E> for Work<'_> {
            type Output = $result;
            fn run<S: Register<Element = E>>(self) -> $result {
                let Work($problem, $($name),*) = self;
                $body
            }
        }
        match Work($problem, $($name),*) {
            work if $problem.double => f64::dispatch($problem.isa, work),
            work => f32::dispatch($problem.isa, work),
        }
    }};
}

impl Problem<'_> {
    pub(super) fn outputs(&self) -> usize {
        self.trace.program.outputs(Side::Target)
    }

    pub(super) fn sobol(&self) -> Option<&Sobol> {
        if let Source::Sobol(sobol) = self.source { Some(sobol) } else { None }
    }

    /// The rows that one thread takes at a time.
    fn task_length(&self) -> u64 {
        1 << (CHUNK_WORK / self.trace.count(|_| 1).max(1)).clamp(PACK, CHUNK).ilog2()
    }

    /// Sums are taken over chunks that start at the multiples of this. A run of samples stops at the
    /// end of one, so theirs do not depend on the integrand.
    pub fn chunk_length(&self) -> u64 {
        if self.columns.is_empty() { CHUNK } else { self.task_length() }
    }

    fn race(&self) -> Option<Race> {
        let code = self.compiled.filter(|_| self.isa.is_vector() && !self.trace.skips_draws)?.id();
        Some(Race { code, isa: self.isa, double: self.double, variant: [0; 2] })
    }

    /// Whether [`prefers_compiled`](Self::prefers_compiled) has nothing left to time.
    pub fn is_probed(&self) -> bool {
        self.race().is_none_or(|race| verdict(race).is_some())
    }

    /// Whether the compiled loops apply, and are not the slower form. Both give the same bits.
    /// The first call for a formula times both on some of the first `rows`.
    pub fn prefers_compiled(&self, rows: u64) -> bool {
        let (work, mut short) = (self.trace.count(|_| 1), self.trace.clone());
        if work > LONG {
            short
                .words
                .iter_mut()
                .chain(&mut short.bounds)
                .for_each(|rounds| *rounds = (*rounds).min(16));
        }
        let (rows, shortening) =
            (0..(65_536 / work).clamp(1, 1024).min(rows), work as f64 / short.count(|_| 1) as f64);
        let interpreted = Problem { compiled: None, trace: &short, ..*self };
        self.race().is_some_and(|race| {
            verdict_or_run(race, |compiled| match compiled {
                true => self.time(rows.clone()),
                false => interpreted.time(rows.clone()).mul_f64(shortening.min(1e9)),
            })
        })
    }

    fn time(&self, rows: Range<u64>) -> std::time::Duration {
        let problem = self;
        dispatch!(|problem, rows: Range<u64>| -> std::time::Duration {
            let (mut worker, started) = (Worker::<S>::new(problem), Instant::now());
            worker.run(rows, false, |_| {});
            started.elapsed()
        })
    }

    /// Writes the outputs of `rows` into `arrays`, each of which takes as many as it is wide.
    pub fn store<'a>(&'a self, rows: Range<u64>, arrays: Vec<(&'a mut [u8], usize)>) {
        let problem = self;
        dispatch!(|problem, rows: Range<u64>, arrays: Vec<(&'a mut [u8], usize)>| -> () {
            store::<S>(problem, rows, arrays)
        });
    }

    /// The sums over each chunk of `rows`: `[chunks, outputs]`.
    pub fn partials(&self, rows: Range<u64>) -> Vec<Partial> {
        let problem = self;
        dispatch!(|problem, rows: Range<u64>| -> Vec<Partial> {
            each::<S, _>(problem, rows, problem.chunk_length(), |worker, rows| {
                let (mut partials, first) =
                    (vec![Partial::default(); problem.outputs()], rows.start);
                worker.run(rows, false, |outputs| {
                    for (output, partial) in partials.iter_mut().enumerate() {
                        if outputs.first == first {
                            partial.shift = folds::typical(outputs.get(output));
                        }
                        folds::add::<S>(partial, outputs.get(output));
                    }
                });
                partials
            })
        })
    }

    /// The extreme of each of some parts of `rows`, in order: `[parts, outputs]`. See [`Extreme::or`].
    pub fn extremes(&self, rows: Range<u64>, sign: f64) -> Vec<Extreme> {
        let problem = self;
        dispatch!(|problem, rows: Range<u64>, sign: f64| -> Vec<Extreme> {
            each::<S, _>(problem, rows, problem.task_length(), |worker, rows| {
                let none = Extreme { value: -sign * f64::INFINITY, row: rows.start };
                let mut extremes = vec![none; problem.outputs()];
                worker.run(rows, true, |outputs| {
                    for (output, best) in extremes.iter_mut().enumerate() {
                        *best = best.or_block::<S>(outputs.first, outputs.get(output), sign);
                    }
                });
                extremes
            })
        })
    }

    /// The lists of these `lengths` that the program tallies in over `rows`. With `bins`, the first
    /// counts the first output.
    pub fn tallies<'a>(
        &'a self,
        rows: Range<u64>,
        lengths: &'a [usize],
        bins: Option<Bins>,
    ) -> Vec<Vec<i64>> {
        let problem = self;
        dispatch!(|problem,
                   rows: Range<u64>,
                   lengths: &'a [usize],
                   bins: Option<Bins>|
         -> Vec<Vec<i64>> { tallies::<S>(problem, rows, lengths, bins) })
    }
}

/// What `reduce` gives for each chunk of `rows`, joined in order.
fn each<S: Register<Element: Precise>, T: Send + Clone>(
    problem: &Problem<'_>,
    rows: Range<u64>,
    length: u64,
    reduce: impl Fn(&mut Worker<'_, S>, Range<u64>) -> Vec<T> + Sync,
) -> Vec<T> {
    let chunks: Vec<_> = chunks(rows, length).collect();
    let results = chunks
        .into_par_iter()
        .map_init(|| Worker::new(problem), |worker, rows| reduce(worker, rows));
    results.collect::<Vec<_>>().concat()
}

fn store<S: Register<Element: Precise>>(
    problem: &Problem<'_>,
    rows: Range<u64>,
    arrays: Vec<(&mut [u8], usize)>,
) {
    let widths: Vec<usize> = arrays.iter().map(|(_, width)| *width).collect();
    let mut rests: Vec<&mut [S::Element]> =
        arrays.into_iter().map(|(bytes, _)| bytemuck::cast_slice_mut(bytes)).collect();
    let task = |rows: Range<u64>| {
        let count = (rows.end - rows.start) as usize;
        let parts =
            rests.iter_mut().zip(&widths).map(|(rest, width)| rest.split_off_mut(..count * width));
        (rows, parts.collect::<Option<Vec<_>>>().expect("the arrays hold the rows"))
    };
    let tasks: Vec<_> = chunks(rows, problem.task_length()).map(task).collect();
    tasks.into_par_iter().for_each_init(
        || Worker::<S>::new(problem),
        |worker, (rows, mut parts)| {
            if widths == [1] {
                return worker.fill(rows, parts[0]);
            }
            worker.run(rows.clone(), true, |outputs| {
                let (start, mut columns) = ((outputs.first - rows.start) as usize, 0);
                for (part, &width) in parts.iter_mut().zip(&widths) {
                    let to = &mut part[start * width..][..outputs.count * width];
                    to_rows::<S>(
                        width,
                        &outputs.values[columns * outputs.stride..],
                        outputs.stride,
                        to,
                    );
                    columns += width;
                }
            });
        },
    );
}

fn tallies<S: Register<Element: Precise>>(
    problem: &Problem<'_>,
    rows: Range<u64>,
    lengths: &[usize],
    bins: Option<Bins>,
) -> Vec<Vec<i64>> {
    // The lists may be long, so there are only a few copies for each thread. Whole numbers add up
    // to the same however they are shared out.
    let share = (rows.end - rows.start).div_ceil(4 * rayon::current_num_threads() as u64);
    let parts: Vec<_> =
        chunks(rows, share.max(1).next_multiple_of(problem.task_length())).collect();
    let zeros = || lengths.iter().map(|&length| vec![0; length]).collect::<Vec<_>>();
    let part = |rows| {
        let (mut worker, mut counters) = (Worker::<S>::new(problem), zeros());
        match bins {
            Some(bins) => worker.run(rows, false, |outputs| {
                folds::count::<S>(&mut counters[0], bins, outputs.get(0))
            }),
            None => {
                worker.counters = counters;
                worker.run(rows, false, |_| {});
                counters = worker.counters;
            }
        }
        counters
    };
    let join = |mut all: Vec<Vec<i64>>, more: Vec<Vec<i64>>| {
        all.iter_mut().flatten().zip(more.iter().flatten()).for_each(|(sum, more)| *sum += more);
        all
    };
    parts.into_par_iter().map(part).reduce_with(join).unwrap_or_else(zeros)
}
