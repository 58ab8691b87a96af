//! The kernels that find the lists stale and make them again. All are launched for every force, and
//! all but the first end at once unless it found them stale.

use std::fmt;

use cubecl::ir::Variable;

use super::grid::{Grid, Table};
use crate::backend::gpu::code::Code;
use crate::backend::gpu::steps::Flag;

/// What one kernel does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::backend::gpu) enum Part {
    /// Copies each position to its sorted place, and sees whether it has crossed half the skin.
    Follow,
    /// Renews the reference, and counts each body in its cell.
    Count,
    /// Gives each cell a run of places.
    Allot,
    /// Puts each body in its cell's run.
    Fill,
    /// Sorts each run by slot.
    Order,
    /// Lists the places within reach of each.
    List,
}

impl Part {
    pub(in crate::backend::gpu) const ALL: [Self; 6] =
        [Self::Follow, Self::Count, Self::Allot, Self::Fill, Self::Order, Self::List];
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "neighbours: {}", format!("{self:?}").to_lowercase())
    }
}

/// Everything that shapes the kernel's code.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::backend::gpu) struct MakingKernel {
    pub part: Part,
    pub dimension: usize,
}

/// What one thread knows.
struct Thread {
    grid: Grid,
    counters: Variable,
    state: Variable,
    flags: Variable,
    serial: Variable,
    forced: Variable,
    /// Where these buffers start in `state`.
    positions: Variable,
    reference: Variable,
    residuals: Variable,
    has_residuals: Variable,
}

impl MakingKernel {
    /// See `Neighbours::run` for the arguments.
    pub(in crate::backend::gpu) fn write(&self, code: &mut Code) {
        let grid = Grid::new(code, self.dimension);
        let [serial, forced, positions, reference, has_residuals, residuals] = code.words();
        let thread = Thread {
            counters: code.counters(),
            state: code.output(code.float),
            flags: code.output(code.float),
            forced: code.equal(forced, 1),
            has_residuals: code.equal(has_residuals, 1),
            grid,
            serial,
            positions,
            reference,
            residuals,
        };
        let grid = &thread.grid;
        let mut active =
            grid.is_among(code, if self.part == Part::Allot { grid.cells } else { grid.bodies });
        if self.part != Part::Follow {
            let found = code.load(grid.table, 0);
            let stale = code.equal(found, serial);
            let due = code.or(stale, thread.forced);
            active = code.and(active, due);
        }
        code.when(active, |code| match self.part {
            Part::Follow => thread.follow(code),
            Part::Count => thread.count(code),
            Part::Allot => thread.allot(code),
            Part::Fill => thread.fill(code),
            Part::Order => thread.order(code),
            Part::List => thread.list(code),
        });
    }
}

impl Thread {
    fn index(&self, code: &mut Code, buffer: Variable, axis: usize) -> Variable {
        let first = code.mul_add(self.grid.thread, self.grid.dimension as u32, buffer);
        code.add(first, axis as u32)
    }

    /// The body's row of `buffer`, near the origin.
    fn wrapped(&self, code: &mut Code, buffer: Variable) -> Vec<Variable> {
        let component = |axis| {
            let index = self.index(code, buffer, axis);
            let x = code.load(self.state, index);
            self.grid.wrapped(code, x, axis)
        };
        (0..self.grid.dimension).map(component).collect()
    }

    /// Where the body is now, near the origin.
    fn present(&self, code: &mut Code) -> Vec<Variable> {
        let wrapped = self.wrapped(code, self.positions);
        let component = |(axis, x)| {
            let index = self.index(code, self.residuals, axis);
            let owed = code.load(self.state, index);
            let owed = code.select(self.has_residuals, owed, code.number(0.0));
            code.add(x, owed)
        };
        wrapped.into_iter().enumerate().map(component).collect()
    }

    /// Sets a counter that holds `value` to 0.
    fn clear(&self, code: &mut Code, counter: Variable, value: Variable) {
        let opposite = code.sub(0, value);
        code.count(self.counters, counter, opposite);
    }

    fn follow(&self, code: &mut Code) {
        let (grid, present) = (&self.grid, self.present(code));
        let reference = self.wrapped(code, self.reference);
        let holds = grid.are_near(code, [&present, &reference], grid.units[1]);
        let (stale, place) = (code.not(holds), grid.get(code, Table::Place, grid.thread));
        code.when(stale, |code| code.store(grid.table, 0, self.serial));
        grid.set_point(code, place, present);
    }

    fn count(&self, code: &mut Code) {
        let (grid, renews) = (&self.grid, code.not(self.forced));
        code.when(renews, |code| {
            for (axis, x) in self.present(code).into_iter().enumerate() {
                let index = self.index(code, self.reference, axis);
                code.store(self.state, index, x);
            }
        });
        let (reference, one) = (self.wrapped(code, self.reference), code.cell(1));
        let cell = grid.cell_of(code, &reference);
        let ticket = code.count(self.counters, cell, one);
        grid.set(code, Table::Cell, grid.thread, cell);
        grid.set(code, Table::Ticket, grid.thread, ticket);
    }

    fn allot(&self, code: &mut Code) {
        let (grid, zero) = (&self.grid, code.cell(0));
        let size = code.count(self.counters, grid.thread, zero);
        grid.set(code, Table::Size, grid.thread, size);
        let is_used = code.lower(zero, size);
        code.when(is_used, |code| {
            let start = code.count(self.counters, grid.cells, size);
            grid.set(code, Table::Start, grid.thread, start);
            self.clear(code, grid.thread, size);
        });
    }

    fn fill(&self, code: &mut Code) {
        let grid = &self.grid;
        let [cell, ticket] = [Table::Cell, Table::Ticket].map(|at| grid.get(code, at, grid.thread));
        let start = grid.get(code, Table::Start, cell);
        let (place, is_first) = (code.add(start, ticket), code.equal(grid.thread, 0));
        grid.set(code, Table::Unsorted, place, grid.thread);
        code.when(is_first, |code| self.clear(code, grid.cells, grid.bodies));
    }

    fn order(&self, code: &mut Code) {
        let (grid, slot) = (&self.grid, self.grid.thread);
        let cell = grid.get(code, Table::Cell, slot);
        let [start, size] = [Table::Start, Table::Size].map(|column| grid.get(code, column, cell));
        // A cell that is too crowded keeps the order of its tickets. The next kernel refuses it.
        let (crowded, ticket) =
            (code.lower(grid.most_candidates, size), grid.get(code, Table::Ticket, slot));
        let (before, size) = (code.select(crowded, ticket, 0), code.select(crowded, 0, size));
        let (end, first) = (code.add(start, size), code.add(start, before));
        let place = code.cell(first);
        code.repeat(start, end, |code, at| {
            let other = grid.get(code, Table::Unsorted, at);
            let precedes = code.lower(other, slot);
            code.when(precedes, |code| code.increase(place, 1));
        });
        grid.set(code, Table::Place, slot, place);
        grid.set(code, Table::Slot, place, slot);
        let (present, reference) = (self.present(code), self.wrapped(code, self.reference));
        let anchor = code.add(grid.bodies, place);
        grid.set_point(code, place, present);
        grid.set_point(code, anchor, reference);
    }

    fn list(&self, code: &mut Code) {
        let (grid, place) = (&self.grid, self.grid.thread);
        let anchor = |code: &mut Code, place: Variable| {
            let index = code.add(grid.bodies, place);
            grid.point(code, index)
        };
        let (own, slot) = (anchor(code, place), grid.get(code, Table::Slot, place));
        let (cell, turns) = (grid.get(code, Table::Cell, slot), grid.touching(code));
        let [candidates, length] = [0; 2].map(|zero| code.cell(zero));
        code.repeat(0, turns, |code, turn| {
            let [start, size] = grid.beside(code, cell, turn);
            code.increase(candidates, size);
            let (crowded, end) =
                (code.lower(grid.most_candidates, candidates), code.add(start, size));
            let end = code.select(crowded, start, end);
            code.repeat(start, end, |code, other| {
                let point = anchor(code, other);
                let near = grid.are_near(code, [&point, &own], grid.units[0]);
                let differs = code.not_equal(other, place);
                let listed = code.and(near, differs);
                code.when(listed, |code| {
                    let (fits, index) =
                        (code.lower(length, grid.room), code.mul_add(length, grid.bodies, place));
                    code.when(fits, |code| code.store(grid.lists, index, other));
                    code.increase(length, 1);
                });
            });
        });
        let crowded = code.lower(grid.most_candidates, candidates);
        Flag::OutOfReach.raise(code, self.flags, crowded);
        let length = code.select(crowded, 0, length);
        grid.set(code, Table::Length, place, length);
        let (overflows, length) = (code.lower(grid.room, length), code.cast(length, code.float));
        code.when(overflows, |code| code.store(self.flags, Flag::Overflowed as u32, length));
    }
}
