//! The code of the stages of orbits and events, for a thread that holds one body.

use std::sync::Arc;

use cubecl::ir::Variable;
use throng_math::orbits::Routine;
use throng_math::program::{Input, Op, Program};
use throng_math::steps::{Buffer, Entry, Stage, Table};

use super::Flag;
use super::force::System;
use super::kernel::Cells;
use crate::backend::gpu::code::Code;
use crate::backend::gpu::formula::{Formula, product};

/// The formulas that a `list` of stages needs, each once.
pub(in crate::backend::gpu) fn routines(list: &[Stage]) -> Vec<Routine> {
    let needs = |routine: &Routine| {
        list.iter().any(|stage| match stage {
            Stage::Kepler { .. } => *routine == Routine::Kepler,
            Stage::Perturbation { .. } => *routine == Routine::Perturbation,
            Stage::Lookout { .. } => matches!(routine, Routine::Meeting | Routine::Tally),
            _ => false,
        })
    };
    let all = [Routine::Kepler, Routine::Perturbation, Routine::Meeting, Routine::Tally];
    all.into_iter().filter(needs).collect()
}

/// The arguments of those stages.
pub(super) struct Orbital<'a> {
    /// The bodies of a system that have mass.
    sources: Variable,
    /// The step, and the distances of an approach and of an escape.
    lookout: Vec<Variable>,
    formulas: Vec<(Routine, Formula<'a>)>,
    flags: Variable,
}

/// Sets `cells` to `values`, any of which may be one of those cells.
fn assign(code: &mut Code, cells: &[Variable], values: &[Variable]) {
    let copies: Vec<_> = values.iter().map(|&value| code.cell(value)).collect();
    cells.iter().zip(copies).for_each(|(&cell, value)| code.set(cell, value));
}

impl<'a> Orbital<'a> {
    pub(super) fn new(
        code: &mut Code,
        routines: &'a [(Routine, Arc<Program>, usize)],
        flags: Variable,
    ) -> Self {
        let ([sources], lookout) = (code.words(), code.scalars(code.float, 3));
        let formulas = routines
            .iter()
            .map(|(name, program, constants)| (*name, Formula::new(code, program, *constants)));
        Self { sources, lookout, formulas: formulas.collect(), flags }
    }

    fn call(&self, code: &mut Code, routine: Routine, columns: &[&[Variable]]) -> Vec<Variable> {
        let (_, formula) =
            self.formulas.iter().find(|(name, _)| *name == routine).expect("the stages named it");
        let columns = columns.concat();
        let outputs = formula.write(code, 1, |_, op, _| match op {
            Op::Input(Input::Column(column)) => vec![columns[column]],
            _ => unreachable!("a routine reads only columns"),
        });
        outputs.into_iter().map(|output| product(code, output[0])).collect()
    }

    pub(super) fn write(
        &self,
        code: &mut Code,
        cells: &Cells,
        stage: &Stage,
        factors: &[Variable],
        system: Option<System>,
    ) {
        let system = || system.expect("each group holds whole systems");
        match *stage {
            Stage::Kepler { to, from: [x, v], term, table } => {
                let numbers = [cells[&table.of(Entry::Mu)][0], factors[term]];
                let state = self.call(code, Routine::Kepler, &[&cells[&x], &cells[&v], &numbers]);
                assign(code, &[&cells[&to[0]][..], &cells[&to[1]]].concat(), &state);
            }
            Stage::Perturbation { accelerations, positions, table } => {
                let mu = &cells[&table.of(Entry::Mu)][..1];
                let columns = [&cells[&accelerations][..], &cells[&positions], mu];
                let rest = self.call(code, Routine::Perturbation, &columns);
                assign(code, columns[0], &rest);
            }
            Stage::Jacobi { to, from, back, table } => {
                self.jacobi(code, cells, [to, from], (back, table), system());
            }
            Stage::Lookout { table } => self.look_out(code, cells, table, system()),
            _ => unreachable!("{stage:?} is not one of orbits"),
        }
    }

    fn jacobi(
        &self,
        code: &mut Code,
        cells: &Cells,
        [to, from]: [Buffer; 2],
        (back, table): (bool, Table),
        system: System,
    ) {
        let (entry, zero) = (|entry| cells[&table.of(entry)][0], code.number(0.0));
        let (weight, place) =
            (entry(if back { Entry::Weight } else { Entry::Share }), entry(Entry::Place));
        let own = &cells[&from];
        let weighted: Vec<_> = own.iter().map(|&value| code.mul(value, weight)).collect();
        system.publish(code, &weighted);
        let (is_first, sums): (_, Vec<_>) =
            (code.equal(place, zero), own.iter().map(|_| code.cell(zero)).collect());
        code.repeat(1, self.sources, |code, index| {
            let number = code.cast(index, code.float);
            let before = code.lower(number, place);
            let counts = if back { code.not(before) } else { code.or(before, is_first) };
            for (&sum, term) in sums.iter().zip(system.row(code, index, own.len())) {
                let term = code.select(counts, term, zero);
                code.increase(sum, term);
            }
        });
        let start = code.cell(0);
        let firsts = system.row(code, start, own.len());
        for (((&cell, &own), sum), first) in cells[&to].iter().zip(own).zip(sums).zip(firsts) {
            let (sum, own) = (code.add(sum, first), code.select(is_first, zero, own));
            let value =
                if back { code.add(sum, own) } else { code.mul_add(sum, entry(Entry::Scale), own) };
            code.set(cell, value);
        }
    }

    fn look_out(&self, code: &mut Code, cells: &Cells, table: Table, system: System) {
        let (entry, zero) = (|entry| cells[&table.of(entry)][0], code.number(0.0));
        let (x, v) = (&cells[&Buffer::POSITIONS][..], &cells[&Buffer::VELOCITIES][..]);
        let ([dt, approach, escape], d) = ([0, 1, 2].map(|at| self.lookout[at]), x.len());
        system.publish(code, &[x, v, &[entry(Entry::Share), entry(Entry::Radius)]].concat());
        let (met, centre): (_, Vec<_>) =
            (code.cell(zero), x.iter().map(|_| code.cell(zero)).collect());
        code.repeat(0, self.sources, |code, index| {
            let (row, mut apart, mut sweep) = (system.row(code, index, 2 * d + 2), vec![], vec![]);
            for axis in 0..d {
                let next = code.mul_add(row[axis], row[2 * d], centre[axis]);
                code.set(centre[axis], next);
                apart.push(code.sub(row[axis], x[axis]));
                let velocity = code.sub(row[d + axis], v[axis]);
                sweep.push(code.mul(velocity, dt));
            }
            let distances = [code.add(row[2 * d + 1], entry(Entry::Radius)), approach];
            let near = self.call(code, Routine::Meeting, &[&apart, &sweep, &distances])[0];
            let other = code.not_equal(index, system.own);
            let near = code.select(other, near, zero);
            code.increase(met, near);
        });
        let offset: Vec<_> = x.iter().zip(centre).map(|(&x, centre)| code.sub(x, centre)).collect();
        let counts = [Entry::SinceFirst, Entry::SinceLast].map(entry);
        let next = self.call(code, Routine::Tally, &[&offset, &counts, &[escape, met]]);
        assign(code, &counts, &next);
        let saw = code.equal(counts[1], code.number(1.0));
        Flag::Marked.raise(code, self.flags, saw);
    }
}
