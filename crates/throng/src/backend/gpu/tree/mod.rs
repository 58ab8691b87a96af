//! Trees that are built and walked on a GPU, for `Method::Tree` and the multipole method.
//!
//! The tree is binary and complete, so it needs no links: the root is cell 1, the children of cell c
//! are 2c and 2c + 1, and a cell is a run of sorted rows whose length is a power of two. A distant
//! cell acts through its *proxies*: its centre of mass, or a grid of Chebyshev points that its weights
//! are interpolated onto (Wilson, Vaughn and Krasny, arXiv:2012.06925). No thread's result depends on
//! the order in which threads run.
//!
//! # Why the indices are in range
//!
//! Cells and their runs follow from the sizes alone. Every other index that is read from a buffer, or
//! worked out from one, is clamped before it is used.

mod cells;
mod check;
mod scheme;
mod sort;
mod term;
mod walk;

use std::cell::Cell;

use burn::tensor::DType;
use burn_cubecl::CubeRuntime;
use burn_cubecl::tensor::CubeTensor;
use check::SAMPLES;
use scheme::Flag;
pub(super) use scheme::{Part, Scheme, TreeKernel};
use sort::CHUNK;
pub(super) use term::TermCode;
use throng_math::pairs::cpu::Expansion;
use throng_math::program::Trace;

use super::jobs::{THREADS, flat, strides};
use super::kernel::{Kernel, Kind};
use super::launch::{Arguments, Gpu};
use crate::backend::expanded::expansion_error;
use crate::backend::pace::{Grid, Idle};
use crate::backend::tensors::lowered;
use crate::backend::{PairJob, formula_error};
use crate::{Error, Result};

/// A single target sees a cell from farther off than the box of a group does, so it opens cells this
/// much sooner. An angle then gives about the error that it gives on the CPU.
const SOONER: f64 = 1.6;
/// How far above the accuracy the worst error of one cell may be at first. Most are far below it.
const LEEWAY: f64 = 30.0;
const ATTEMPTS: usize = 4;
/// The most turns of a walk in one launch.
const TURNS: u64 = 2048;

/// How distant cells act.
#[derive(Clone, Copy)]
pub(super) enum Far<'a> {
    /// From their centres of mass, when they are seen under this angle.
    Angle(f64),
    Expanded(&'a Expansion),
}

/// One sum, and the buffers that its kernels share.
pub(super) struct TreeSum<'a, R: CubeRuntime> {
    gpu: &'a Gpu<R>,
    job: &'a PairJob,
    far: Far<'a>,
    scheme: Scheme,
    trace: Trace,
    /// The numbers of targets, of sources and of leaves.
    sizes: [usize; 3],
    /// The sorted sources, the proxies of each cell, and the sorted targets.
    rows: CubeTensor<R>,
    cells: CubeTensor<R>,
    /// For each sorted target, its row and how far its walk is.
    states: CubeTensor<R>,
    flags: CubeTensor<R>,
    /// How many launches have walked.
    serial: Cell<u32>,
}

impl<'a, R: CubeRuntime> TreeSum<'a, R> {
    pub(super) fn new(
        gpu: &'a Gpu<R>,
        job: &'a PairJob,
        far: Far<'a>,
        [n, m]: [usize; 2],
    ) -> Result<Self> {
        let (mut layout, mut trace, mut degree) = (job.layout, job.trace.clone(), 0);
        if let Far::Expanded(Expansion { profile, shape, accuracy }) = far {
            layout.extras[1] = 1;
            trace = profile.term(*shape, layout).map_err(|why| formula_error(job.name[1], &why))?;
            degree = ((0.5 - 1.3 * accuracy.log10()).round() as usize).clamp(3, 12);
        }
        let scheme = Scheme { dimension: layout.dimension, widths: layout.widths(), degree };
        let (leaves, dtype) =
            (m.div_ceil(scheme.leaf()).next_power_of_two(), job.precision.dtype());
        let sources = (m + 2 * leaves * scheme.proxies()) * scheme.widths[1];
        Ok(Self {
            trace: lowered(&trace, job.name[1], gpu.name(), job.precision)?,
            sizes: [n, m, leaves],
            rows: gpu.empty([sources + n * scheme.widths[0]], dtype)?,
            cells: gpu.empty([2 * leaves, scheme.record()], dtype)?,
            states: gpu.empty([1 + walk::STATE, n], DType::U32)?,
            flags: gpu.upload_floats(&[0.0; 3], job.precision)?,
            serial: Cell::new(0),
            gpu,
            job,
            far,
            scheme,
        })
    }

    /// Each target's sum, given the positions and any values of each side, or `None` if a position or a
    /// weight is not allowed.
    pub(super) fn run(&self, tables: [Vec<CubeTensor<R>>; 2]) -> Result<Option<CubeTensor<R>>> {
        let mut order = self.sort(1, &tables[1])?;
        self.pack(1, &tables[1], &order)?;
        if !self.job.skip_self {
            order = self.sort(0, &tables[0])?;
        }
        self.pack(0, &tables[0], &order)?;
        self.weigh()?;

        let [n, m, _] = self.sizes;
        let (outputs, dtype) = (self.job.outputs(), self.job.precision.dtype());
        let sums = self.gpu.empty([1, n, outputs], dtype)?;
        let Far::Expanded(expansion) = self.far else {
            return Ok(self.walk(&sums, 0.0, &|| Ok(None))?.map(|_| sums));
        };
        let (samples, segment) = (n.min(SAMPLES), self.at_once(512));
        let exact = self.gpu.empty([m.div_ceil(segment), samples, outputs + 1], dtype)?;
        let errors = self.gpu.empty([samples], dtype)?;
        let (words, threads) = ([samples, segment], exact.meta.shape()[0] * samples);
        let probe = (Part::Probe(self.term()), threads, segment as f64 * self.operations());
        self.launch(probe, &[&exact], &words, &[], true)?;
        let judge = || {
            let judge = (Part::Judge { outputs }, samples, m.div_ceil(segment) as f64);
            let floats = [self.largest(), 1e8 / self.largest()];
            self.launch(judge, &[&exact, &sums, &errors], &words, &floats, true)?;
            Ok(Some(errors.clone()))
        };
        let (mut tolerance, mut error) = (LEEWAY * expansion.accuracy, f64::NAN);
        for _ in 0..ATTEMPTS {
            let Some(errors) = self.walk(&sums, tolerance, &judge)? else { return Ok(None) };
            error = (errors.iter().sum::<f64>() / samples as f64).sqrt();
            if expansion.is_met(error, dtype == DType::F64) {
                return Ok(Some(sums));
            }
            tolerance *= expansion.tightening(error);
        }
        Err(expansion_error(expansion.shortfall(error)))
    }

    fn largest(&self) -> f64 {
        if self.rows.dtype == DType::F64 { f64::MAX } else { f32::MAX.into() }
    }

    fn term(&self) -> TermCode {
        let numbers = [self.job.parameters.len(), self.trace.constants.len()];
        TermCode { program: self.trace.program.clone(), numbers }
    }

    fn operations(&self) -> f64 {
        self.trace.count(|_| 1) as f64 + 10.0
    }

    /// How many sources a thread may take in one go, up to `most`.
    fn at_once(&self, most: u64) -> usize {
        (self.gpu.max_rounds() / 4 / (1 + self.trace.rounds())).clamp(1, most) as usize
    }

    /// How much more a softening counts than a coordinate, in cutting cells and in opening them.
    fn sensitivity(&self) -> f64 {
        match self.far {
            Far::Angle(_) => 2.0,
            Far::Expanded(expansion) => (0.4 / expansion.accuracy).sqrt(),
        }
    }

    /// Launches `part` on this many `threads` of this `cost`. Unless it is `busy`, it may find no work.
    fn launch(
        &self,
        (part, threads, cost): (Part, usize, f64),
        buffers: &[&CubeTensor<R>],
        words: &[usize],
        floats: &[f64],
        busy: bool,
    ) -> Result<()> {
        let shared = match part {
            Part::Merge | Part::Count | Part::Tally | Part::Split => vec![],
            Part::Seed { .. } => vec![&self.flags],
            Part::Pack { .. } => vec![&self.rows, &self.states],
            Part::Judge { .. } => vec![&self.states],
            _ => vec![&self.rows, &self.cells],
        };
        let sizes = [threads].into_iter().chain(self.sizes).chain([self.job.skip_self.into()]);
        let mut arguments = Arguments {
            buffers: shared.into_iter().chain(buffers.iter().copied()).cloned().collect(),
            words: sizes.chain(words.iter().copied()).map(|word| word as u32).collect(),
            floats: floats.to_vec(),
        };
        if matches!(part, Part::Walk(_) | Part::Probe(_)) {
            arguments.words.extend(&self.trace.words);
            arguments.floats.extend(self.job.parameters.iter().chain(&self.trace.constants));
        }
        let (grid, idle, title) =
            (flat(threads.div_ceil(THREADS), &cost), Idle(cost), part.title());
        let kernel = Kind::Tree(TreeKernel { part, scheme: self.scheme });
        let grid = if busy { grid } else { Grid { load: &idle, ..grid } };
        self.gpu.run(title, Kernel(kernel, self.job.precision), grid, &arguments)
    }

    /// The lists of one `side`, and where its rows stand among them in the order of a k-d tree.
    fn sort(&self, side: usize, table: &[CubeTensor<R>]) -> Result<(CubeTensor<R>, usize)> {
        let (n, axes) = (self.sizes[side], self.scheme.axes());
        let (all, chunks) = (axes * n, n.div_ceil(CHUNK));
        let tiers = |span: usize| (span.max(2) - 1).ilog(CHUNK) as usize;
        let keys = self.gpu.empty([all], self.rows.dtype)?;
        let lists = self.gpu.empty([2, all], DType::U32)?;
        let (mut span, mut from) = (1, 0);
        let marks = all + tiers(n.next_power_of_two()).max(1) * axes * chunks;
        let marks = self.gpu.empty([marks], DType::U32)?;

        let buffers: Vec<_> = [&keys, &lists].into_iter().chain(table).collect();
        let seed = (Part::Seed { side, parts: table.len() }, n, 1.0);
        self.launch(
            seed,
            &buffers,
            &steps(table),
            &[self.largest(), self.sensitivity(), self.job.reach.min(self.largest())],
            true,
        )?;
        let launch = |part, threads, cost, words: [usize; 3]| {
            let words = [&[n][..], &words].concat();
            self.launch((part, threads, cost), &[&keys, &lists, &marks], &words, &[], true)
        };
        while span < n {
            let rounds = span.ilog2() as usize + 1;
            launch(Part::Merge, all, rounds as f64 + 4.0, [from, span, rounds])?;
            (span, from) = (2 * span, all - from);
        }
        while span > if side == 1 { self.scheme.leaf() } else { CHUNK } {
            launch(Part::Count, axes * chunks, 1.0, [from, span, 0])?;
            let mut below = chunks;
            for tier in 1..tiers(span) {
                launch(Part::Tally, axes * below.div_ceil(CHUNK), 1.0, [from, below, tier])?;
                below = below.div_ceil(CHUNK);
            }
            launch(Part::Split, all, 1.0 + tiers(span) as f64, [from, span, tiers(span)])?;
            (span, from) = (span / 2, all - from);
        }
        Ok((lists, from))
    }

    fn pack(
        &self,
        side: usize,
        table: &[CubeTensor<R>],
        (lists, from): &(CubeTensor<R>, usize),
    ) -> Result<()> {
        let buffers: Vec<_> = [lists].into_iter().chain(table).collect();
        let pack = (Part::Pack { side, parts: table.len() }, self.sizes[side], 1.0);
        self.launch(pack, &buffers, &[vec![*from], steps(table)].concat(), &[], true)
    }

    /// Fills in the cells and their proxies, a level at a time.
    fn weigh(&self) -> Result<()> {
        let ([_, m, leaves], scheme) = (self.sizes, self.scheme);
        let sides = match self.far {
            Far::Angle(angle) => (SOONER / angle).min(1e15),
            Far::Expanded(_) => 0.5,
        };
        for span in (0..=leaves.ilog2()).map(|level| 1 << level) {
            let threads = m.div_ceil(span * scheme.leaf()) * scheme.proxies();
            let cost = if span == 1 { scheme.leaf() } else { scheme.proxies() };
            let floats = [sides, self.sensitivity(), self.largest()];
            self.launch((Part::Weigh, threads, cost as f64), &[], &[span], &floats, true)?;
        }
        Ok(())
    }

    /// Walks until every target has its sum, and gives the numbers of the tensor that is made `after` that.
    fn walk(
        &self,
        sums: &CubeTensor<R>,
        tolerance: f64,
        after: &dyn Fn() -> Result<Option<CubeTensor<R>>>,
    ) -> Result<Option<Vec<f64>>> {
        let ([n, m, leaves], scheme) = (self.sizes, self.scheme);
        let at_once = self.at_once(scheme.leaf().min(64) as u64);
        let evaluations = (at_once + walk::VISITS * 2 * (scheme.degree + 1)) as u64;
        let rounds = (evaluations + 1) * (1 + self.trace.rounds()) + 2 * walk::VISITS as u64 + 2;
        let turns = ((self.gpu.max_rounds() - 64) / rounds).clamp(1, TURNS);
        // The host does not know when the walks end, so it launches more than they are likely to need.
        let a_level = match self.far {
            Far::Angle(angle) => 20.0 + 30.0 * (SOONER / angle).powi(3),
            Far::Expanded(_) => 200.0 * scheme.proxies().div_ceil(at_once) as f64,
        };
        let most = (m.div_ceil(at_once) + 2 * leaves) as f64;
        let expected = most.min(a_level * f64::from(leaves.ilog2() + 1));
        let cost = expected.min(turns as f64) * at_once as f64 * self.operations();
        let (mut done, mut passes) = (0, ((expected / turns as f64).ceil() as usize).min(256));
        loop {
            for pass in done..passes {
                self.serial.update(|serial| serial + 1);
                let (walk, words) =
                    ((Part::Walk(self.term()), n, cost), [pass, turns as usize, at_once]);
                let floats = [tolerance, self.serial.get().into()];
                self.launch(walk, &[&self.states, sums, &self.flags], &words, &floats, pass == 0)?;
            }
            let mut read =
                self.gpu.read([self.flags.clone()].into_iter().chain(after()?).collect())?;
            let flags = read.remove(0);
            if flags[Flag::Refused as usize] != 0.0 {
                return Ok(None);
            }
            if flags[Flag::OutOfReach as usize] != 0.0 {
                return Err(Error::Invalid(
                    "the positions have outgrown the scales of a sum".into(),
                ));
            }
            if flags[Flag::Unfinished as usize] < self.serial.get().into() {
                return Ok(Some(read.concat()));
            }
            (done, passes) = (passes, 2 * passes);
        }
    }
}

/// The strides by row and by column of each tensor.
fn steps<R: CubeRuntime>(table: &[CubeTensor<R>]) -> Vec<usize> {
    table.iter().flat_map(|part| strides(part).into_iter().skip(1)).map(|x| x as usize).collect()
}
