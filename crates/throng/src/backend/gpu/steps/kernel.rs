//! The kernel of a list of stages: each thread holds one body's row of every buffer in registers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use cubecl::ir::Variable;
use throng_math::orbits::Routine;
use throng_math::program::{Input, Op, Program};
use throng_math::steps::{Buffer, Stage, Stages, unresolved_program};

use super::Flag;
use super::force::{Pull, Seat, System};
use super::orbital::Orbital;
use super::pulls::PullKernel;
use crate::backend::gpu::code::{Code, GROUP, WORD};
use crate::backend::gpu::draws::first_draw;
use crate::backend::gpu::formula::{Formula, product};

/// Everything that shapes the kernel's code.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::backend::gpu) struct StepKernel {
    pub list: Vec<Stage>,
    pub rates: Vec<Buffer>,
    pub dimension: usize,
    pub pulls: Vec<PullKernel>,
    /// Whether each group holds all the sources of its bodies.
    pub whole_systems: bool,
    /// The program of a normal number, and how many constants it has.
    pub normal: Option<(Arc<Program>, usize)>,
    /// The same of an external field.
    pub field: Option<(Arc<Program>, usize)>,
    /// The same of the [routines](super::routines) of the stages.
    pub routines: Vec<(Routine, Arc<Program>, usize)>,
    /// How many times each step has in their buffer, or 0 if there is none.
    pub moments: usize,
}

/// A cell for each component of each buffer in use.
pub(super) type Cells = BTreeMap<Buffer, Vec<Variable>>;

/// What one thread knows.
struct Thread<'a> {
    kernel: &'a StepKernel,
    seat: Seat,
    /// The number of slots, and how far apart the buffers lie in `state`.
    sizes: [Variable; 2],
    state: Variable,
    seats: Variable,
    keys: Variable,
    watch: Vec<Variable>,
    factors: Vec<Variable>,
    pulls: Vec<Pull<'a>>,
    normal: Option<Formula<'a>>,
    field: Option<Formula<'a>>,
    orbital: Orbital<'a>,
    times: Option<Variable>,
}

impl StepKernel {
    /// See `GpuResident::kernel` for the arguments.
    pub(in crate::backend::gpu) fn write(&self, code: &mut Code) {
        let ([first_group, first_step, last_step, ends, piece, step], sizes) =
            (code.words(), code.words());
        let (constants, seats, keys) = (code.input(code.float), code.input(WORD), code.input(WORD));
        let [state, work, flags] = [(); 3].map(|()| code.output(code.float));
        let [group, lane] = code.position();
        let group = code.add(group, first_group);
        let slot = code.mul_add(group, GROUP, lane);
        let thread = Thread {
            kernel: self,
            seat: Seat { slot, constants, work, flags },
            sizes,
            state,
            seats,
            keys,
            watch: code.scalars(code.float, 2),
            factors: code.scalars(code.float, self.rates.len()),
            pulls: self
                .pulls
                .iter()
                .map(|pull| Pull::new(code, pull, self.whole_systems))
                .collect(),
            normal: self
                .normal
                .as_ref()
                .map(|(program, constants)| Formula::new(code, program, *constants)),
            field: self
                .field
                .as_ref()
                .map(|(program, constants)| Formula::new(code, program, *constants)),
            orbital: Orbital::new(code, &self.routines, flags),
            times: (self.moments > 0).then(|| code.output(code.float)),
        };
        let forces: Vec<_> = (0..self.list.len())
            .filter(|&at| matches!(self.list[at], Stage::Force { .. }))
            .collect();
        let shares = !forces.is_empty() || self.list.iter().any(Stage::spans_systems);
        if self.whole_systems && !self.pulls.is_empty() && shares {
            // Such a seating fills every group, so all threads meet at the barriers.
            let system = thread.system(code, group);
            return thread.steps(code, [first_step, last_step], Some(system));
        }
        let (real, any_step) = (code.lower(slot, sizes[0]), code.lower(first_step, last_step));
        let active = code.and(real, any_step);
        code.when(active, |code| {
            if self.whole_systems || forces.is_empty() {
                return thread.steps(code, [first_step, last_step], None);
            }
            // There is one copy of each piece, so its bits do not depend on what it is launched with.
            let (ending, before) = (code.equal(ends, 1), code.sub(step, 1));
            code.when(ending, |code| thread.piece(code, &forces, forces.len(), before));
            for index in 0..forces.len() {
                let chosen = code.equal(piece, index as u32);
                code.when(chosen, |code| thread.piece(code, &forces, index, step));
            }
        });
    }
}

impl Thread<'_> {
    /// One of the three words of the thread's seat.
    fn seat_word(&self, code: &mut Code, word: u32) -> Variable {
        let index = code.mul_add(self.seat.slot, 3, word);
        code.load(self.seats, index)
    }

    fn system(&self, code: &mut Code, group: Variable) -> System {
        let (first, own) = (self.seat_word(code, 1), self.seat_word(code, 2));
        let looks = self.kernel.list.iter().any(|stage| matches!(stage, Stage::Lookout { .. }));
        let width = if looks { 2 * self.kernel.dimension + 2 } else { self.kernel.dimension };
        System {
            rows: code.shared(GROUP * width as u32, 1),
            first: [first, code.mul_add(group, GROUP, first)],
            own,
        }
    }

    /// Loads what these `uses` of buffers read before they write it, runs `body`, and stores what they write.
    fn with_cells(
        &self,
        code: &mut Code,
        uses: Vec<[Vec<Buffer>; 2]>,
        body: impl FnOnce(&mut Code, &Cells),
    ) {
        let (mut loaded, mut written) = (BTreeSet::new(), BTreeSet::new());
        for [reads, writes] in uses {
            loaded.extend(reads.into_iter().filter(|buffer| !written.contains(buffer)));
            written.extend(writes);
        }
        let dimension = self.kernel.dimension as u32;
        let index = |code: &mut Code, buffer: Buffer, axis: u32| {
            let within = code.mul_add(self.seat.slot, dimension, axis);
            code.mul_add(self.sizes[1], buffer.0 as u32, within)
        };
        let mut cell = |buffer: Buffer, axis: u32| {
            let index = loaded.contains(&buffer).then(|| index(code, buffer, axis));
            let first = index.map_or(code.number(0.0), |index| code.load(self.state, index));
            code.cell(first)
        };
        let cells: Cells = loaded
            .union(&written)
            .map(|&buffer| (buffer, (0..dimension).map(|axis| cell(buffer, axis)).collect()))
            .collect();
        body(code, &cells);
        for buffer in written {
            for (axis, &cell) in (0..).zip(&cells[&buffer]) {
                let index = index(code, buffer, axis);
                code.store(self.state, index, cell);
            }
        }
    }

    fn uses(&self, stages: &[Stage]) -> Vec<[Vec<Buffer>; 2]> {
        let uses = |stage| {
            let [mut reads, writes] = Stages::buffers(stage, &self.kernel.rates);
            if let (&Stage::Force { velocities, .. }, Some(_)) = (stage, &self.field) {
                reads.push(velocities);
            }
            [reads, writes]
        };
        stages.iter().map(uses).collect()
    }

    /// Takes whole steps, with any forces within the group.
    fn steps(&self, code: &mut Code, [first, last]: [Variable; 2], system: Option<System>) {
        self.with_cells(code, self.uses(&self.kernel.list), |code, cells| {
            code.repeat(first, last, |code, step| {
                self.kernel
                    .list
                    .iter()
                    .for_each(|stage| self.stage(code, cells, stage, step, system));
            });
        });
    }

    /// The stages before force `index` and after the one before it, or those after the last.
    fn piece(&self, code: &mut Code, forces: &[usize], index: usize, step: Variable) {
        let list = &self.kernel.list;
        let (before, after) =
            (index.checked_sub(1).map(|index| forces[index]), forces.get(index).copied());
        let stages = &list[before.map_or(0, |at| at + 1)..after.unwrap_or(list.len())];
        let joined = before.map(|at| self.uses(&list[at..=at]).remove(0)[1][0]);
        let exposed = after.map(|at| self.uses(&list[at..=at]).remove(0)[0][0]);
        let pushed = before.filter(|_| self.field.is_some());
        let mut uses = pushed
            .map_or(vec![[Vec::new(), Vec::from_iter(joined)]], |at| self.uses(&list[at..=at]));
        uses.extend(self.uses(stages).into_iter().chain([[Vec::from_iter(exposed), Vec::new()]]));
        self.with_cells(code, uses, |code, cells| {
            for (to, pull) in
                joined.iter().flat_map(|to| self.pulls.iter().map(move |pull| (to, pull)))
            {
                let sums = pull.join(code, self.seat, self.sizes[0]);
                pull.add(code, self.seat, &sums, &cells[to]);
            }
            pushed.into_iter().for_each(|at| self.push(code, cells, &list[at], step));
            stages.iter().for_each(|stage| self.stage(code, cells, stage, step, None));
            if let Some(positions) = exposed {
                self.pulls.iter().for_each(|pull| {
                    pull.expose(code, self.seat, self.sizes[0], &cells[&positions])
                });
            }
        });
    }

    fn stage(
        &self,
        code: &mut Code,
        cells: &Cells,
        stage: &Stage,
        step: Variable,
        system: Option<System>,
    ) {
        match *stage {
            Stage::Sum { to, base, ref terms } => {
                for (axis, &cell) in cells[&to].iter().enumerate() {
                    let base = base.map_or(code.number(0.0), |base| cells[&base][axis]);
                    let add = |sum, term: usize| {
                        code.mul_add(cells[&self.kernel.rates[term]][axis], self.factors[term], sum)
                    };
                    let sum = terms.clone().fold(base, add);
                    code.set(cell, sum);
                }
            }
            Stage::Force { to, positions, .. } => {
                cells[&to].iter().for_each(|&cell| code.set(cell, code.number(0.0)));
                let Some(system) = system else { return self.push(code, cells, stage, step) };
                system.publish(code, &cells[&positions]);
                for pull in &self.pulls {
                    let sums = pull.within(code, self.seat, system, &cells[&positions]);
                    pull.add(code, self.seat, &sums, &cells[&to]);
                }
                self.push(code, cells, stage, step);
            }
            Stage::Noise { to } => self.draw(code, &cells[&to], step),
            Stage::Watch { accelerations, velocities } => {
                self.watch(code, cells, accelerations, velocities)
            }
            Stage::Scale { values, factors } => {
                for (&value, &factor) in cells[&values].iter().zip(&cells[&factors]) {
                    // As a fused product, no compiler can fuse it with a sum that follows.
                    let product = code.mul_add(value, factor, code.number(0.0));
                    code.set(value, product);
                }
            }
            _ => self.orbital.write(code, cells, stage, &self.factors, system),
        }
    }

    /// Adds any field to the accelerations of the `force`.
    fn push(&self, code: &mut Code, cells: &Cells, force: &Stage, step: Variable) {
        let (Some(field), &Stage::Force { to, positions, velocities, moment }) =
            (&self.field, force)
        else {
            return;
        };
        let columns = [&cells[&positions][..], &cells[&velocities]].concat();
        let outputs = field.write(code, 1, |code, op, _| match op {
            Op::Input(Input::Column(column)) => vec![columns[column]],
            _ => {
                let index = code.mul_add(step, self.kernel.moments as u32, moment as u32);
                vec![code.load(self.times.expect("the field reads the time"), index)]
            }
        });
        for (&cell, output) in cells[&to].iter().zip(outputs) {
            let output = product(code, output[0]);
            code.increase(cell, output);
        }
    }

    fn draw(&self, code: &mut Code, row: &[Variable], step: Variable) {
        let key = [0, 1].map(|half| {
            let index = code.mul_add(step, 2, half);
            code.load(self.keys, index)
        });
        let (body, scale) =
            (self.seat_word(code, 0), code.load(self.seat.constants, self.seat.slot));
        let normal = self.normal.as_ref().expect("the buffers were made for noise");
        let normals = normal.write(code, row.len(), |code, op, _| {
            let Op::Draw(draw, _) = op else { unreachable!("a normal number has no inputs") };
            let one = |axis: u32| {
                let element = code.mul_add(body, row.len() as u32, axis);
                first_draw(code, draw, key, element)
            };
            (0..row.len() as u32).map(one).collect()
        });
        for (&cell, &normal) in row.iter().zip(&normals[0]) {
            let normal = product(code, normal);
            let noise = code.mul(normal, scale);
            code.set(cell, noise);
        }
    }

    fn watch(&self, code: &mut Code, cells: &Cells, accelerations: Buffer, velocities: Buffer) {
        let (trace, buffers) = (
            unresolved_program(self.kernel.dimension),
            [Buffer::WATCHED, accelerations, velocities],
        );
        let verdict = Formula::new(code, &trace.program, 0).write(code, 1, |_, op, _| match op {
            Op::Input(Input::Target(column)) => vec![cells[&buffers[column % 3]][column / 3]],
            Op::Input(Input::Parameter(index)) => vec![self.watch[index]],
            _ => unreachable!("a watch reads one body"),
        });
        let (mark, unresolved) =
            (cells[&Buffer::MARKS][0], code.lower(code.number(0.0), verdict[0][0].0));
        let marked = code.select(unresolved, code.number(1.0), mark);
        code.set(mark, marked);
        Flag::Marked.raise(code, self.seat.flags, unresolved);
        cells[&Buffer::WATCHED]
            .iter()
            .zip(&cells[&accelerations])
            .for_each(|(&cell, &now)| code.set(cell, now));
    }
}
