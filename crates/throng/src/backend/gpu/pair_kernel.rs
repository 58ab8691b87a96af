//! The kernel of every pairwise reduction: threads hold targets, and sources pass by in tiles.

use std::collections::BTreeMap;
use std::sync::Arc;

use cubecl::ir::Variable;
use throng_math::pairs::Layout;
use throng_math::program::{Input, Op, Program, Side};

use super::code::{Code, GROUP, VECTOR_BYTES, WORD};
use super::formula::{Formula, Product, product};
use super::ranking::{EMPTY, precedes};

/// Everything that shapes the kernel's code.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct PairKernel {
    pub program: Arc<Program>,
    pub layout: Layout,
    pub constants: usize,
    pub parameters: usize,
    /// Sources in a tile.
    pub tile: u32,
    /// Targets in a thread.
    pub copies: u32,
    /// Whether the systems are so small that a group holds several, and shares no tile.
    pub across: bool,
    /// Whether to keep the smallest, and not sum.
    pub ranked: bool,
    /// Whether each group has its own list of sources.
    pub listed: bool,
}

/// The positions and the values of one side, each with its strides by system, row and column.
type Rows = Vec<(Variable, [Variable; 3])>;

/// A tile in shared memory. Each source is some `vectors` of `lanes` columns, which load at once.
#[derive(Clone, Copy)]
struct Shared {
    tile: Variable,
    lanes: usize,
    vectors: u32,
}

/// What one thread knows.
struct Thread<'a> {
    kernel: &'a PairKernel,
    formula: Formula<'a>,
    parameters: Vec<Variable>,
    infinity: Variable,
    rows: [Rows; 2],
    system: Variable,
    /// The columns in use of each of its targets.
    targets: Vec<BTreeMap<usize, Variable>>,
    /// The columns in use of the sources, in the order that a tile holds them.
    columns: Vec<usize>,
    shared: Option<Shared>,
    /// The buffer of lists, and where this group's starts.
    list: Option<[Variable; 2]>,
}

impl PairKernel {
    /// The columns that the program reads on one side.
    pub(super) fn columns(program: &Program, dimension: usize, side: Side) -> Vec<usize> {
        let read = program.ops().iter().flat_map(|op| match (op, side) {
            (Op::Input(Input::Target(column)), Side::Target)
            | (Op::Input(Input::Source(column)), Side::Source) => *column..column + 1,
            (Op::Input(Input::Delta(axis)), _) => *axis..axis + 1,
            (Op::Input(Input::Distance2), _) => 0..dimension,
            _ => 0..0,
        });
        read.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }

    /// The buffers are each side's positions and values, the lists if listed, the results, and the
    /// indices if ranked. The lists start with where each begins, and where the last ends.
    pub(super) fn write(&self, code: &mut Code) {
        let [first_group, first_step, last_step] = code.words();
        let [systems, n, mut m, groups, steps, skip_self, k] = code.words();
        let rows = [0, 1].map(|side| {
            let parts = 1 + usize::from(self.layout.widths()[side] > self.layout.dimension);
            (0..parts).map(|_| (code.input(code.float), code.words())).collect()
        });
        let lists = self.listed.then(|| code.input(WORD));
        let results = code.output(code.float);
        let indices = self.ranked.then(|| code.output(WORD));
        let (infinity, parameters) =
            (code.scalars(code.float, 1)[0], code.scalars(code.float, self.parameters));
        let formula = Formula::new(code, &self.program, self.constants);

        // Groups are numbered by segment of the sources, then system, then block of targets.
        let [group, lane] = code.position();
        let group = code.add(group, first_group);
        let (block, rest) = (code.rem(group, groups), code.div(group, groups));
        let first_target = code.mul(block, GROUP * self.copies);
        let mut own: Vec<_> = (0..self.copies).map(|copy| code.add(lane, copy * GROUP)).collect();
        own.iter_mut().for_each(|target| *target = code.add(*target, first_target));
        let (mut system, segment) = (code.rem(rest, systems), code.div(rest, systems));
        let limit = if self.across { code.mul(systems, n) } else { n };
        let real: Vec<_> = own.iter().map(|&target| code.lower(target, limit)).collect();
        // Threads past the end work on the last target, and store nothing.
        let last = code.sub(limit, 1);
        own.iter_mut().for_each(|target| *target = code.min(*target, last));
        let places: Vec<_> = own.iter().map(|&target| code.mul_add(rest, n, target)).collect();
        if self.across {
            (system, own[0]) = (code.div(own[0], n), code.rem(own[0], n));
        }

        let list = lists.map(|lists| {
            let next = code.add(block, 1);
            let [start, end] = [block, next].map(|at| code.load(lists, at));
            m = code.sub(end, start);
            [lists, start]
        });

        let columns = Self::columns(&self.program, self.layout.dimension, Side::Source);
        let lanes = columns.len().next_power_of_two().min(VECTOR_BYTES / code.float.size());
        let vectors = columns.len().div_ceil(lanes).max(1) as u32;
        let shared = (!self.across).then(|| Shared {
            tile: code.shared(self.tile * vectors, lanes),
            lanes,
            vectors,
        });
        let mut thread = Thread {
            kernel: self,
            formula,
            parameters,
            infinity,
            rows,
            system,
            targets: Vec::new(),
            columns,
            shared,
            list,
        };
        let used = Self::columns(&self.program, self.layout.dimension, Side::Target);
        thread.targets = own
            .iter()
            .map(|&row| {
                used.iter().map(|&column| (column, thread.fetch(code, 0, row, column))).collect()
            })
            .collect();
        let skip_self = code.equal(skip_self, 1);
        // A list starts with the group's own targets.
        let own = if self.listed { vec![lane] } else { own };
        let dropped: Vec<_> =
            own.iter().map(|&target| code.select(skip_self, target, EMPTY)).collect();
        let (fresh, first_tile) = (code.equal(first_step, 0), code.mul(segment, steps));
        let tiles = [first_step, last_step].map(|step| code.add(first_tile, step));

        if let Some(indices) = indices {
            let list = List { values: results, indices, first: code.mul(places[0], k), k };
            return thread.rank(code, &list, [real[0], fresh], dropped[0], tiles, m);
        }
        let outputs = self.program.outputs(Side::Target) as u32;
        let slots: Vec<_> = (0..outputs)
            .flat_map(|output| (0..own.len()).map(move |copy| (output, copy)))
            .collect();
        let slots: Vec<_> = slots
            .into_iter()
            .map(|(output, copy)| (code.mul_add(places[copy], outputs, output), real[copy]))
            .collect();
        let resume = |&(index, _): &(Variable, Variable)| {
            let before = code.load(results, index);
            let start = code.select(fresh, code.number(0.0), before);
            code.cell(start)
        };
        let totals: Vec<_> = slots.iter().map(resume).collect();
        thread.for_each_tile(code, tiles, m, |code, first, count| {
            let sums: Vec<_> = totals.iter().map(|_| code.cell(code.number(0.0))).collect();
            let careful = |code: &mut Code| {
                code.repeat(0, count, |code, at| thread.add(code, &sums, first, at, &dropped))
            };
            if self.across || self.copies == 1 {
                careful(code);
            } else {
                // Most tiles are whole and hold none of the group's targets: they need no selection,
                // and their length is a constant, so the driver can unroll them.
                let (end, targets_end) =
                    (code.add(first, self.tile), code.add(first_target, GROUP * self.copies));
                let (before, after) =
                    (code.lower(first, targets_end), code.lower(first_target, end));
                let overlap = code.and(before, after);
                let (overlap, ragged) =
                    (code.and(overlap, skip_self), code.lower(count, self.tile));
                let special = code.or(overlap, ragged);
                code.when(special, careful);
                let plain = code.not(special);
                code.when(plain, |code| {
                    code.repeat(0, self.tile, |code, at| thread.add(code, &sums, first, at, &[]))
                });
            }
            totals.iter().zip(sums).for_each(|(&total, sum)| code.increase(total, sum));
        });
        for ((index, real), total) in slots.into_iter().zip(totals) {
            code.when(real, |code| code.store(results, index, total));
        }
    }
}

/// One target's smallest values so far, in order, in global memory.
struct List {
    values: Variable,
    indices: Variable,
    first: Variable,
    k: Variable,
}

impl Thread<'_> {
    fn fetch(&self, code: &mut Code, side: usize, row: Variable, column: usize) -> Variable {
        let dimension = self.kernel.layout.dimension;
        let (part, column) = if column < dimension { (0, column) } else { (1, column - dimension) };
        let (buffer, strides) = self.rows[side][part];
        let index = code.mul(strides[2], column as u32);
        let index = code.mul_add(row, strides[1], index);
        let index = code.mul_add(self.system, strides[0], index);
        code.load(buffer, index)
    }

    /// Loads each tile, and calls `body` with its first source and its length.
    fn for_each_tile(
        &self,
        code: &mut Code,
        [start, end]: [Variable; 2],
        m: Variable,
        body: impl FnOnce(&mut Code, Variable, Variable),
    ) {
        code.repeat(start, end, |code, tile| {
            let first = code.mul(tile, self.kernel.tile);
            let first = code.min(first, m);
            let left = code.sub(m, first);
            let count = code.min(left, self.kernel.tile);
            if let Some(shared) = self.shared {
                let lane = code.position()[1];
                let loads = code.lower(lane, count);
                code.barrier();
                code.when(loads, |code| {
                    let mut row = code.add(first, lane);
                    if let Some([lists, start]) = self.list {
                        let entry = code.add(start, row);
                        row = code.load(lists, entry);
                    }
                    for (place, columns) in (0..).zip(self.columns.chunks(shared.lanes)) {
                        let mut values: Vec<_> = columns
                            .iter()
                            .map(|&column| self.fetch(code, 1, row, column))
                            .collect();
                        values.resize(shared.lanes, values[0]);
                        let (vector, index) =
                            (code.vector(values), code.mul_add(lane, shared.vectors, place));
                        code.store(shared.tile, index, vector);
                    }
                });
                code.barrier();
            }
            body(code, first, count);
        });
    }

    /// The outputs of each target with source `at` of the tile that starts at `first`.
    fn evaluate(&self, code: &mut Code, first: Variable, at: Variable) -> Vec<Vec<Product>> {
        let (mut vectors, mut sources, mut deltas) =
            (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
        let mut source = |code: &mut Code, column: usize| {
            *sources.entry(column).or_insert_with(|| {
                match (self.shared, self.columns.binary_search(&column)) {
                    (Some(shared), Ok(place)) => {
                        let which = (place / shared.lanes) as u32;
                        let vector = *vectors.entry(which).or_insert_with(|| {
                            let index = code.mul_add(at, shared.vectors, which);
                            code.load(shared.tile, index)
                        });
                        code.lane(vector, place % shared.lanes)
                    }
                    _ => {
                        let row = code.add(first, at);
                        self.fetch(code, 1, row, column)
                    }
                }
            })
        };
        let mut input = |code: &mut Code, input: Input, copy: usize, addend: Option<Variable>| {
            let target = &self.targets[copy];
            let mut delta = |code: &mut Code, axis: usize| {
                let source = source(code, axis);
                *deltas.entry((axis, copy)).or_insert_with(|| code.sub(source, target[&axis]))
            };
            match input {
                Input::Target(column) => target[&column],
                Input::Parameter(index) => self.parameters[index],
                Input::Delta(axis) => delta(code, axis),
                Input::Distance2 => {
                    let first = delta(code, 0);
                    let start = match addend {
                        Some(addend) => code.mul_add(first, first, addend),
                        None => code.mul(first, first),
                    };
                    (1..self.kernel.layout.dimension).fold(start, |total, axis| {
                        let delta = delta(code, axis);
                        code.mul_add(delta, delta, total)
                    })
                }
                Input::Source(column) => source(code, column),
                Input::Column(_) | Input::Index => unreachable!("a pair formula reads two rows"),
            }
        };
        self.formula.write(code, self.targets.len(), |code, op, addends| {
            let Op::Input(what) = op else { unreachable!("a pair formula cannot draw") };
            (0..self.targets.len())
                .map(|copy| input(code, what, copy, addends.map(|each| each[copy])))
                .collect()
        })
    }

    /// Adds one source's outputs to `sums`, except where it is the one `dropped` for that target.
    fn add(
        &self,
        code: &mut Code,
        sums: &[Variable],
        first: Variable,
        at: Variable,
        dropped: &[Variable],
    ) {
        let source = code.add(first, at);
        let kept: Vec<_> = dropped.iter().map(|&dropped| code.not_equal(source, dropped)).collect();
        let outputs = self.evaluate(code, first, at);
        for ((copy, (a, b)), &sum) in
            outputs.into_iter().flat_map(|copies| copies.into_iter().enumerate()).zip(sums)
        {
            let mut next = match b {
                Some(b) => code.mul_add(a, b, sum),
                None => code.add(sum, a),
            };
            if let Some(&kept) = kept.get(copy) {
                next = code.select(kept, next, sum);
            }
            code.set(sum, next);
        }
    }

    fn rank(
        &self,
        code: &mut Code,
        list: &List,
        [real, fresh]: [Variable; 2],
        dropped: Variable,
        tiles: [Variable; 2],
        m: Variable,
    ) {
        let end = code.add(list.first, list.k);
        let last = code.sub(end, 1);
        let clear = code.and(real, fresh);
        code.when(clear, |code| {
            code.repeat(list.first, end, |code, place| code.store(list.indices, place, EMPTY))
        });
        let entry = |code: &mut Code, place| {
            [list.values, list.indices].map(|buffer| code.load(buffer, place))
        };
        let bar = entry(code, last).map(|part| code.cell(part));
        self.for_each_tile(code, tiles, m, |code, first, count| {
            code.repeat(0, count, |code, at| {
                let output = self.evaluate(code, first, at)[0][0];
                let (value, source) = (product(code, output), code.add(first, at));
                let (enters, kept) =
                    (precedes(code, value, bar, self.infinity), code.not_equal(source, dropped));
                let kept = code.and(kept, real);
                let enters = code.and(enters, kept);
                code.when(enters, |code| {
                    // The newcomer takes the first place it wins, and everything after moves down.
                    let moving = [value, source].map(|part| code.cell(part));
                    let never = code.not(enters);
                    let placed = code.cell(never);
                    code.repeat(list.first, end, |code, place| {
                        let held = entry(code, place);
                        let wins = precedes(code, value, held, self.infinity);
                        let swaps = code.or(placed, wins);
                        code.set(placed, swaps);
                        code.when(swaps, |code| {
                            for (part, buffer) in
                                [list.values, list.indices].into_iter().enumerate()
                            {
                                code.store(buffer, place, moving[part]);
                                code.set(moving[part], held[part]);
                            }
                        });
                    });
                    entry(code, last)
                        .into_iter()
                        .zip(bar)
                        .for_each(|(part, cell)| code.set(cell, part));
                });
            });
        });
    }
}
