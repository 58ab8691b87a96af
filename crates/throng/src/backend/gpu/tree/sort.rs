//! Sorting rows into a k-d tree.
//!
//! The rows are listed once along each axis, by merging. A cell's box is then at the ends of its
//! lists, and the middle of the longest gives its two halves, into which the other lists are split
//! without losing their order. So cells are cut by count, at any scale. The counting sort of a run's
//! neighbours needs cells of one size, and cannot follow clumps or outliers.

use cubecl::ir::{Arithmetic, Variable};

use super::scheme::{Flag, Thread, below, floor_to, halved, store_all};
use crate::backend::gpu::code::{Code, WORD};

/// How many marks, or counts of the tier below, are counted together.
pub(super) const CHUNK: usize = 32;
const WIDE: u32 = CHUNK as u32;

/// The caller's positions, and any values, with their strides by row and by column.
struct Table(Vec<(Variable, [Variable; 2])>);

impl Table {
    fn new(code: &mut Code, parts: usize) -> Self {
        Self((0..parts).map(|_| (code.input(code.float), code.words())).collect())
    }

    /// The columns of a `row`. Sources without weights have the weight 1.
    fn row(&self, code: &mut Code, thread: &Thread, side: usize, row: Variable) -> Vec<Variable> {
        let dimension = thread.scheme.dimension;
        let column = |column: usize| {
            let (part, column) = column.checked_sub(dimension).map_or((0, column), |at| (1, at));
            let Some(&(buffer, strides)) = self.0.get(part) else {
                // A variable, or the shader compiler rejects its absolute value in f64.
                return code.cell(code.number(1.0));
            };
            let index = code.mul(strides[1], column as u32);
            let index = code.mul_add(row, strides[0], index);
            code.load(buffer, index)
        };
        (0..thread.scheme.widths[side]).map(column).collect()
    }
}

pub(super) fn seed(code: &mut Code, thread: &Thread, side: usize, parts: usize) {
    let [flags, keys, lists] = [code.float, code.float, WORD].map(|kind| code.output(kind));
    let (table, floats) = (Table::new(code, parts), code.scalars(code.float, 3));
    let (scheme, zero, largest) = (thread.scheme, code.number(0.0), floats[0]);
    let refuse_unless = |code: &mut Code, fine: Variable| {
        let wrong = code.not(fine);
        code.when(wrong, |code| code.store(flags, Flag::Refused as u32, code.number(1.0)));
    };
    for (column, x) in table.row(code, thread, side, thread.id).into_iter().enumerate() {
        let (is_number, size) = (code.is_number(x, largest), code.unary(Arithmetic::Abs, x));
        let is_small = code.lower(size, largest);
        let is_finite = code.and(is_number, is_small);
        if column < scheme.axes() {
            refuse_unless(code, is_finite);
            if column < scheme.dimension {
                let is_beyond = code.lower(floats[2], size);
                code.when(is_beyond, |code| {
                    code.store(flags, Flag::OutOfReach as u32, code.number(1.0))
                });
            }
            // A key is never NaN, so the keys have an order.
            let key = if column < scheme.dimension { x } else { code.mul(x, floats[1]) };
            let key = code.select(is_finite, key, zero);
            let place = code.mul_add(thread.sizes[side], column as u32, thread.id);
            code.store(keys, place, key);
            code.store(lists, place, thread.id);
        } else if side == 1 && column + 1 == scheme.widths[1] {
            let has_sign = if scheme.is_expanded() { is_finite } else { code.lower_equal(zero, x) };
            let fine = code.and(is_finite, has_sign);
            refuse_unless(code, fine);
        }
    }
}

pub(super) fn pack(code: &mut Code, thread: &Thread, side: usize, parts: usize) {
    let [rows, states, lists] = [code.float, WORD, WORD].map(|kind| code.output(kind));
    let [from] = code.words();
    let (table, place) = (Table::new(code, parts), code.add(from, thread.id));
    let row = code.load(lists, place);
    let row = below(code, row, thread.sizes[side]);
    let (columns, start) =
        (table.row(code, thread, side, row), thread.start(code, side, thread.id));
    store_all(code, rows, start, &columns);
    if side == 0 {
        code.store(states, thread.id, row);
    }
}

/// The lists, as one thread sees them.
pub(super) struct Lists {
    id: Variable,
    axes: u32,
    /// `[axis][row]`.
    keys: Variable,
    /// `[2][axis][place]`. The half that starts at `from` is read, and the other written.
    lists: Variable,
    from: Variable,
    /// `[axis][place]`, and then the counts `[tier][axis][chunk]`.
    marks: Variable,
    n: Variable,
    chunks: Variable,
    /// The length of a run or a cell; in a tally, the counts in the tier below.
    span: Variable,
    /// The rounds of a search, the tier to fill, or the tiers in use.
    detail: Variable,
}

impl Lists {
    pub(super) fn new(code: &mut Code, thread: &Thread) -> Self {
        let [keys, lists, marks] = [code.float, WORD, WORD].map(|kind| code.output(kind));
        let [n, from, span, detail] = code.words();
        let (chunks, axes) = (chunks_of(code, n), thread.scheme.axes() as u32);
        Self { id: thread.id, axes, keys, lists, from, marks, n, chunks, span, detail }
    }

    /// The thread's axis, and its place among the `count` threads of that axis.
    fn place(&self, code: &mut Code, count: Variable) -> [Variable; 2] {
        [code.div(self.id, count), code.rem(self.id, count)]
    }

    fn row(&self, code: &mut Code, axis: Variable, place: Variable) -> Variable {
        let index = code.mul_add(axis, self.n, place);
        let index = code.add(index, self.from);
        let row = code.load(self.lists, index);
        below(code, row, self.n)
    }

    fn key(&self, code: &mut Code, axis: Variable, row: Variable) -> Variable {
        let index = code.mul_add(axis, self.n, row);
        code.load(self.keys, index)
    }

    fn key_at(&self, code: &mut Code, axis: Variable, place: Variable) -> Variable {
        let row = self.row(code, axis, place);
        self.key(code, axis, row)
    }

    /// Moves an entry from one place `to` another, in the half that is written.
    fn shift(&self, code: &mut Code, [axis, place]: [Variable; 2], to: Variable) {
        let (row, to) = (self.row(code, axis, place), below(code, to, self.n));
        let index = code.mul_add(axis, self.n, to);
        let index = code.mul_add(self.n, self.axes, index);
        let index = code.sub(index, self.from);
        code.store(self.lists, index, row);
    }

    /// Where the counts of one `tier` and `axis` start.
    fn counts(&self, code: &mut Code, tier: Variable, axis: Variable) -> Variable {
        let (list, marks) = (code.mul_add(tier, self.axes, axis), code.mul(self.n, self.axes));
        code.mul_add(list, self.chunks, marks)
    }

    /// Adds the `counts` from `start` to `end` to `total`.
    fn add_up(
        &self,
        code: &mut Code,
        total: Variable,
        counts: Variable,
        [start, end]: [Variable; 2],
    ) {
        code.repeat(start, end, |code, chunk| {
            let index = code.add(counts, chunk);
            let count = code.load(self.marks, index);
            code.increase(total, count);
        });
    }

    /// Each entry finds how many of the other run come before it. Ties keep their order.
    pub(super) fn merge(&self, code: &mut Code) {
        let [axis, place] = self.place(code, self.n);
        let (key, own) = (self.key_at(code, axis, place), floor_to(code, place, self.span));
        let other = code.xor(own, self.span);
        let (is_second, end) = (code.lower(other, own), code.add(other, self.span));
        let [start, end] = [other, end].map(|place| code.min(place, self.n));
        let [low, high] = [start, end].map(|place| code.cell(place));
        code.repeat(0, self.detail, |code, _| {
            let is_open = code.lower(low, high);
            code.when(is_open, |code| {
                let twice = code.add(low, high);
                let middle = code.div(twice, 2);
                let (found, next) = (self.key_at(code, axis, middle), code.add(middle, 1));
                let (is_less, is_same) = (code.lower(found, key), code.equal(found, key));
                let wins_tie = code.and(is_same, is_second);
                let precedes = code.or(is_less, wins_tie);
                let bounds =
                    [code.select(precedes, next, low), code.select(precedes, high, middle)];
                code.set(low, bounds[0]);
                code.set(high, bounds[1]);
            });
        });
        let (first, before) = (code.min(own, other), code.sub(low, start));
        let (to, rank) = (code.add(first, before), code.sub(place, own));
        let to = code.add(to, rank);
        self.shift(code, [axis, place], to);
    }

    /// The longest axis of the cell with these `ends`.
    fn longest(&self, code: &mut Code, ends: [Variable; 2]) -> Variable {
        let mut best = [code.cell(0), code.number(-1.0)];
        for axis in 0..self.axes {
            let axis = code.cell(axis);
            let [low, high] = ends.map(|place| self.key_at(code, axis, place));
            let side = halved(code, high, -1.0, low);
            let is_longer = code.lower(best[1], side);
            best = [code.select(is_longer, axis, best[0]), code.select(is_longer, side, best[1])];
        }
        best[0]
    }

    /// A mark is 1 in the second half of the cell, plus twice the number of those before it in its chunk.
    pub(super) fn count(&self, code: &mut Code) {
        let [axis, chunk] = self.place(code, self.chunks);
        let first = code.mul(chunk, WIDE);
        let (start, half) = (floor_to(code, first, self.span), code.div(self.span, 2));
        let (middle, end) = (code.add(start, half), code.add(start, self.span));
        let (last, is_cut) = (code.sub(end, 1), code.lower(middle, self.n));
        let [middle, last] = [middle, last].map(|place| below(code, place, self.n));
        let along = self.longest(code, [start, last]);
        let pivot = self.row(code, along, middle);
        let (bar, seconds, end) =
            (self.key(code, along, pivot), code.cell(0), code.add(first, WIDE));
        let end = code.min(end, self.n);
        code.repeat(first, end, |code, place| {
            let row = self.row(code, axis, place);
            let (key, is_later) = (self.key(code, along, row), code.lower_equal(pivot, row));
            let (is_more, is_same) = (code.lower(bar, key), code.equal(bar, key));
            let wins_tie = code.and(is_same, is_later);
            let follows = code.or(is_more, wins_tie);
            let is_second = code.and(follows, is_cut);
            let (second, index) = (code.select(is_second, 1, 0), code.mul_add(axis, self.n, place));
            let mark = code.mul_add(seconds, 2, second);
            code.store(self.marks, index, mark);
            code.increase(seconds, second);
        });
        let lowest = code.cell(0);
        let counts = self.counts(code, lowest, axis);
        let index = code.add(counts, chunk);
        code.store(self.marks, index, seconds);
    }

    pub(super) fn tally(&self, code: &mut Code) {
        let (count, tier_below) = (chunks_of(code, self.span), code.sub(self.detail, 1));
        let [axis, chunk] = self.place(code, count);
        let [from, to] = [tier_below, self.detail].map(|tier| self.counts(code, tier, axis));
        let (start, end) = (code.mul(chunk, WIDE), code.mul_add(chunk, WIDE, WIDE));
        let (total, end, index) = (code.cell(0), code.min(end, self.span), code.add(to, chunk));
        self.add_up(code, total, from, [start, end]);
        code.store(self.marks, index, total);
    }

    pub(super) fn split(&self, code: &mut Code) {
        let [axis, place] = self.place(code, self.n);
        let (mark, start) = (code.load(self.marks, self.id), floor_to(code, place, self.span));
        let (before, second) = (code.div(mark, 2), code.rem(mark, 2));
        let [before, own, first] = [before, place, start].map(|word| code.cell(word));
        code.repeat(0, self.detail, |code, tier| {
            for chunk in [own, first] {
                let above = code.div(chunk, WIDE);
                code.set(chunk, above);
            }
            let (counts, eldest) = (self.counts(code, tier, axis), floor_to(code, own, WIDE));
            let eldest = code.max(eldest, first);
            self.add_up(code, before, counts, [eldest, own]);
        });
        let (half, is_second) = (code.div(self.span, 2), code.equal(second, 1));
        let middle = code.add(start, half);
        let (late, early) = (code.add(middle, before), code.sub(place, before));
        let to = code.select(is_second, late, early);
        self.shift(code, [axis, place], to);
    }
}

fn chunks_of(code: &mut Code, count: Variable) -> Variable {
    let padded = code.add(count, WIDE - 1);
    code.div(padded, WIDE)
}
