//! Lists of neighbours that are made, judged and used on a GPU, with no word from the host.
//!
//! The bodies are sorted by cell, and within a cell by slot, so a list does not depend on the order
//! in which threads run. Neither CubeCL nor Burn has a sort or a linear scan as a kernel; this is a
//! counting sort, in which each cell takes its places from one counter.
//!
//! # Why the indices are in range
//!
//! - A cell is a clamped word, taken modulo the grid, whatever a position is.
//! - Every body is counted in one cell, so the cells' runs tile the places `0..bodies`, and a body's
//!   ticket is a place of its own in its run. Its rank is the run's start plus fewer than its length.
//! - Lists hold only such places, and are read no further than they were written.
//! - The table starts as zeros, which are in range too, and all parts of one making run or none does.

mod force;
mod grid;
mod making;

use burn::tensor::DType;
use burn_cubecl::CubeRuntime;
use burn_cubecl::tensor::CubeTensor;
pub(super) use force::Listed;
pub(in crate::backend::gpu) use force::ListedKernel;
use grid::Cells;
pub(in crate::backend::gpu) use making::{MakingKernel, Part};
use throng_math::steps::Neighbourhood;

use crate::backend::Setup;
use crate::backend::gpu::jobs::{THREADS, flat};
use crate::backend::gpu::kernel::{Kernel, Kind};
use crate::backend::gpu::launch::{Arguments, Gpu};
use crate::backend::pace::{Grid, Idle};
use crate::{Precision, Result};

/// Every pair in the skin costs the whole formula here, so it is thinner than on the CPU.
const SKIN: f64 = 0.12;
/// The most room in a body's list. A body with more neighbours goes through its cells instead.
const MOST_ROOM: usize = 512;
/// The most bodies in the cells around one. With more, launches could not be kept short.
const MOST_CANDIDATES: u64 = 1 << 15;

/// Where the buffers that lists are made from start in a run's `state`.
pub(super) struct Rows<'a, R: CubeRuntime> {
    pub state: &'a CubeTensor<R>,
    pub positions: u32,
    pub residuals: Option<u32>,
    pub reference: u32,
}

/// The lists of one system, and the sums that go over them.
pub(super) struct Neighbours<R: CubeRuntime> {
    sums: Vec<Listed<R>>,
    cells: Cells,
    precision: Precision,
    /// The words that [`grid::Table`] describes.
    table: CubeTensor<R>,
    /// The bodies in each cell and the places taken, which are 0 between makings.
    counters: CubeTensor<R>,
    /// In sorted order, the present positions and then the reference ones, near the origin.
    points: CubeTensor<R>,
    /// `[room][place]`.
    lists: CubeTensor<R>,
    /// The number of the force that is being taken.
    serial: u32,
    /// Whether the lists are those of the reference positions.
    pub is_made: bool,
}

impl<R: CubeRuntime> Neighbours<R> {
    pub(super) fn new(
        gpu: &Gpu<R>,
        setup: &Setup<'_>,
        around: Neighbourhood,
        sums: Vec<Listed<R>>,
    ) -> Result<Self> {
        let (bodies, precision) = (setup.census.bodies(), setup.precision);
        let rounds = sums.iter().map(|sum| 1 + sum.rounds).fold(1, u64::max);
        let most = MOST_CANDIDATES.min(gpu.max_rounds() - 64) / rounds;
        let skin = around.skin(SKIN, bodies, setup.dimension);
        let cells = Cells::new(around, skin, [bodies, setup.dimension], precision, most as u32);
        let room = (1.25 * cells.expected_neighbours()) as usize + 8;
        let mut this = Self {
            table: gpu.upload(&vec![0; cells.table_length()])?,
            counters: gpu.upload(&vec![0; cells.count() + 1])?,
            points: gpu.empty([2, bodies, 4], precision.dtype())?,
            lists: gpu.empty([1, bodies], DType::U32)?,
            serial: 0,
            is_made: false,
            sums,
            cells,
            precision,
        };
        this.make_room(gpu, room);
        Ok(this)
    }

    fn room(&self) -> usize {
        self.lists.meta.shape()[0]
    }

    /// Makes room for lists of this `length`, as far as that is allowed. It changes no result.
    pub(super) fn make_room(&mut self, gpu: &Gpu<R>, length: usize) {
        let room = (length + length / 8).min(MOST_ROOM).min(self.cells.bodies);
        if room > self.room()
            && let Ok(lists) = gpu.empty([room, self.cells.bodies], DType::U32)
        {
            (self.lists, self.is_made) = (lists, false);
        }
    }

    /// Renews the lists if they are stale, and takes every sum over them.
    pub(super) fn launch(
        &mut self,
        gpu: &Gpu<R>,
        rows: &Rows<'_, R>,
        flags: &CubeTensor<R>,
    ) -> Result<()> {
        self.serial = self.serial.wrapping_add(1);
        // Only these makings are known to do work, so they set the pace of all. The first of a
        // kernel may be cut into pieces, and then the second shows that it need not be.
        for _ in 0..if self.is_made { 0 } else { 2 } {
            self.run(gpu, rows, flags, &Part::ALL[1..], true)?;
        }
        self.is_made = true;
        self.run(gpu, rows, flags, &Part::ALL, false)?;
        let cost = self.cells.expected_neighbours().max(self.room() as f64);
        for sum in &self.sums {
            let shared = self.arguments([&self.table, &self.points, &self.lists]);
            sum.launch(gpu, shared, self.precision, (self.cells.bodies, cost))?;
        }
        Ok(())
    }

    /// These `buffers`, and the numbers that every kernel takes first.
    fn arguments<const N: usize>(&self, buffers: [&CubeTensor<R>; N]) -> Arguments<R> {
        let (words, floats) = self.cells.arguments(self.room());
        Arguments { buffers: buffers.map(Clone::clone).to_vec(), words, floats }
    }

    /// Launches `parts`. If `forced`, they make the lists from the reference as it is.
    fn run(
        &self,
        gpu: &Gpu<R>,
        &Rows { state, positions, residuals, reference }: &Rows<'_, R>,
        flags: &CubeTensor<R>,
        parts: &[Part],
        forced: bool,
    ) -> Result<()> {
        let mut arguments =
            self.arguments([&self.table, &self.points, &self.lists, &self.counters, state, flags]);
        arguments.words.extend([self.serial, forced.into(), positions, reference]);
        arguments.words.extend([residuals.is_some().into(), residuals.unwrap_or(positions)]);
        for &part in parts {
            let kernel = MakingKernel { part, dimension: self.cells.dimension };
            let threads = if part == Part::Allot { self.cells.count() } else { self.cells.bodies };
            let cost =
                if matches!(part, Part::Order | Part::List) { self.room() as f64 } else { 1.0 };
            let (grid, idle) = (flat(threads.div_ceil(THREADS), &cost), Idle(cost));
            let grid =
                if forced || part == Part::Follow { grid } else { Grid { load: &idle, ..grid } };
            gpu.run(part, Kernel(Kind::Making(kernel), self.precision), grid, &arguments)?;
        }
        Ok(())
    }
}
