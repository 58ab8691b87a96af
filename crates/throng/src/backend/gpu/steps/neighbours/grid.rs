//! The grid of cells: its shape on the host, and what every kernel knows of it.
//!
//! Along each axis space is cut into slabs that are at least as wide as the lists reach, and a slab's
//! number is taken modulo the grid's length. So the grid needs no bounds, and a huge box no memory.

use cubecl::ir::{Arithmetic, Variable};
use throng_math::steps::Neighbourhood;

use crate::Precision;
use crate::backend::gpu::code::{Code, GROUP, WORD};

/// The most cells for each body.
const CELLS_A_BODY: usize = 2;

/// The shape of the grid.
pub(super) struct Cells {
    pub bodies: usize,
    pub dimension: usize,
    around: Neighbourhood,
    skin: f64,
    reach: f64,
    /// Along each axis, the cells, and the slabs in a unit of length.
    lengths: [usize; 3],
    densities: [f64; 3],
    /// The slabs to either side of the origin. Bodies beyond them count as being in the last.
    slabs: u32,
    most_candidates: u32,
}

impl Cells {
    pub(super) fn new(
        around: Neighbourhood,
        skin: f64,
        [bodies, dimension]: [usize; 2],
        precision: Precision,
        most_candidates: u32,
    ) -> Self {
        // A slab's number is then rounded by less than the 1% that slabs have to spare.
        let (epsilon, slabs) = match precision {
            Precision::F32 => (f32::EPSILON.into(), 1 << 15),
            Precision::F64 => (f64::EPSILON, 1 << 29),
        };
        let reach = around.reach(skin, epsilon);
        let (width, mut axes) = (1.01 * reach, [0, 1, 2]);
        let (mut lengths, mut densities) = ([1; 3], [width.recip(); 3]);
        axes[..dimension].sort_by(|&a, &b| around.sides[a].total_cmp(&around.sides[b]));
        let mut left = (CELLS_A_BODY * bodies) as f64;
        for (done, &axis) in axes[..dimension].iter().enumerate() {
            let side = around.sides[axis];
            let fit = (side / width).floor().clamp(1.0, slabs.into());
            let length = left.powf(((dimension - done) as f64).recip()).floor().clamp(1.0, fit);
            (lengths[axis], left) = (length as usize, left / length);
            if side.is_finite() {
                // A body and its image are in the same cell.
                densities[axis] = (fit / length).floor() * length / side;
            }
        }
        Self { bodies, dimension, around, skin, reach, lengths, densities, slabs, most_candidates }
    }

    pub(super) fn count(&self) -> usize {
        self.lengths.iter().product()
    }

    pub(super) fn table_length(&self) -> usize {
        1 + BY_BODY as usize * self.bodies + 2 * self.count()
    }

    /// The bodies within reach of one, if they fill the box evenly.
    pub(super) fn expected_neighbours(&self) -> f64 {
        let ball = [2.0, std::f64::consts::PI, 4.19][self.dimension - 1];
        let shares = self.around.sides[..self.dimension].iter().map(|side| self.reach / side);
        ball * shares.product::<f64>() * self.bodies as f64
    }

    /// What [`Grid::new`] takes, for lists with this much `room`.
    pub(super) fn arguments(&self, room: usize) -> (Vec<u32>, Vec<f64>) {
        let sizes = [self.bodies, self.count(), room].into_iter().chain(self.lengths);
        let words = sizes.map(|size| size as u32).chain([2 * self.slabs, self.most_candidates]);
        let periods = self.around.periods();
        let lone = [self.slabs.into(), self.reach.recip(), 2.0 / self.skin];
        (words.collect(), [&lone, periods.as_flattened(), &self.densities].concat())
    }
}

/// The columns of the table. Before them stands the serial of the last force that found the lists stale.
#[derive(Clone, Copy)]
pub(super) enum Table {
    /// By slot: the body's cell, its turn in being counted there, and its place in sorted order.
    Cell,
    Ticket,
    Place,
    /// By place: the slot there in order of tickets, the slot in sorted order, and its list's length.
    Unsorted,
    Slot,
    Length,
    /// By cell: its first place, and its bodies.
    Start,
    Size,
}
const BY_BODY: u32 = Table::Start as u32;

/// The grid and the lists, as one thread sees them.
pub(super) struct Grid {
    pub dimension: usize,
    /// The thread's number, and whether its launch is more than a trial.
    pub thread: Variable,
    is_real: Variable,
    pub bodies: Variable,
    pub cells: Variable,
    pub room: Variable,
    lengths: [Variable; 3],
    last_slab: Variable,
    pub most_candidates: Variable,
    slabs: Variable,
    /// The reciprocals of the reach and of half the skin.
    pub units: [Variable; 2],
    periods: Vec<Variable>,
    densities: Vec<Variable>,
    pub table: Variable,
    pub points: Variable,
    pub lists: Variable,
}

impl Grid {
    /// Takes a kernel's first arguments.
    pub(super) fn new(code: &mut Code, dimension: usize) -> Self {
        let [first_group, first_step, last_step, bodies, cells, room] = code.words();
        let (lengths, [last_slab, most_candidates]) = (code.words(), code.words());
        let ([group, lane], lone) = (code.position(), code.scalars(code.float, 3));
        let group = code.add(group, first_group);
        Self {
            dimension,
            thread: code.mul_add(group, GROUP, lane),
            is_real: code.lower(first_step, last_step),
            bodies,
            cells,
            room,
            lengths,
            last_slab,
            most_candidates,
            slabs: lone[0],
            units: [lone[1], lone[2]],
            periods: code.scalars(code.float, 6),
            densities: code.scalars(code.float, 3),
            table: code.output(WORD),
            points: code.quadruples(),
            lists: code.output(WORD),
        }
    }

    /// Whether the thread is one of the first `count`, in a launch that is to do its work.
    pub(super) fn is_among(&self, code: &mut Code, count: Variable) -> Variable {
        let among = code.lower(self.thread, count);
        code.and(among, self.is_real)
    }

    fn index(&self, code: &mut Code, column: Table, row: Variable) -> Variable {
        let (column, row) = (column as u32, code.add(row, 1));
        let row = code.mul_add(self.cells, column.saturating_sub(BY_BODY), row);
        code.mul_add(self.bodies, column.min(BY_BODY), row)
    }

    pub(super) fn get(&self, code: &mut Code, column: Table, row: Variable) -> Variable {
        let index = self.index(code, column, row);
        code.load(self.table, index)
    }

    pub(super) fn set(&self, code: &mut Code, column: Table, row: Variable, value: Variable) {
        let index = self.index(code, column, row);
        code.store(self.table, index, value);
    }

    pub(super) fn point(&self, code: &mut Code, index: Variable) -> Vec<Variable> {
        let vector = code.load(self.points, index);
        (0..self.dimension).map(|axis| code.lane(vector, axis)).collect()
    }

    pub(super) fn set_point(&self, code: &mut Code, index: Variable, mut point: Vec<Variable>) {
        point.resize(4, point[0]);
        let vector = code.vector(point);
        code.store(self.points, index, vector);
    }

    /// The image of `x` that is nearest to 0.
    pub(super) fn wrapped(&self, code: &mut Code, x: Variable, axis: usize) -> Variable {
        let boxes = code.mul(x, self.periods[2 * axis + 1]);
        let boxes = code.unary(Arithmetic::Round, boxes);
        let back = code.unary(Arithmetic::Neg, boxes);
        code.mul_add(back, self.periods[2 * axis], x)
    }

    /// Whether the nearest images of two points are within 1 / `unit`.
    pub(super) fn are_near(
        &self,
        code: &mut Code,
        [a, b]: [&[Variable]; 2],
        unit: Variable,
    ) -> Variable {
        let square = (0..self.dimension).fold(code.number(0.0), |square, axis| {
            let apart = code.sub(a[axis], b[axis]);
            let apart = self.wrapped(code, apart, axis);
            let apart = code.mul(apart, unit);
            code.mul_add(apart, apart, square)
        });
        code.lower_equal(square, code.number(1.0))
    }

    /// The cell of a `point` that is near the origin along periodic axes.
    pub(super) fn cell_of(&self, code: &mut Code, point: &[Variable]) -> Variable {
        let first = code.cell(0);
        (0..self.dimension).rev().fold(first, |cell, axis| {
            let slab = code.mul(point[axis], self.densities[axis]);
            let slab = code.unary(Arithmetic::Round, slab);
            let slab = code.add(slab, self.slabs);
            let slab = code.place(slab, self.last_slab);
            let along = code.rem(slab, self.lengths[axis]);
            code.mul_add(cell, self.lengths[axis], along)
        })
    }

    /// How many cells touch one, itself included.
    pub(super) fn touching(&self, code: &mut Code) -> Variable {
        let counts = self.lengths.map(|length| code.min(length, 3));
        counts.into_iter().reduce(|a, b| code.mul(a, b)).expect("there are axes")
    }

    /// The first place and the size of the `turn`th cell that touches `cell`.
    pub(super) fn beside(&self, code: &mut Code, cell: Variable, turn: Variable) -> [Variable; 2] {
        let (mut rests, mut steps) = ([cell, turn], Vec::new());
        for &length in &self.lengths[..self.dimension] {
            let choices = code.min(length, 3);
            let (own, choice) = (code.rem(rests[0], length), code.rem(rests[1], choices));
            rests = [code.div(rests[0], length), code.div(rests[1], choices)];
            let back = code.sub(length, 1);
            let along = code.add(own, back);
            let along = code.add(along, choice);
            steps.push((code.rem(along, length), length));
        }
        let (last, _) = steps.pop().expect("there are axes");
        let other =
            steps.into_iter().rfold(last, |cell, (at, length)| code.mul_add(cell, length, at));
        [Table::Start, Table::Size].map(|column| self.get(code, column, other))
    }
}
