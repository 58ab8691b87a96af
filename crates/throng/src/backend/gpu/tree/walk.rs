//! The kernel in which each thread walks the tree for one target, from the nearest leaf outwards.
//!
//! A walk takes *turns*: it visits a few cells, until it finds rows to sum, and then sums a few. A launch
//! has only so many turns, and the next goes on where it ended.

use std::f64::consts::PI;

use cubecl::ir::{Arithmetic, Variable};

use super::cells::Tree;
use super::scheme::{Field, Flag, Thread, below, floor_to, halved, load_all, square, store_all};
use super::term::{Term, TermCode};
use crate::backend::gpu::code::{Code, WORD};

/// The most cells that are visited in a turn.
pub(super) const VISITS: usize = 4;
/// The words of a walk's state.
pub(super) const STATE: usize = 4;
/// A cell's error may be this share of the tolerance of the sum so far, whatever the cell adds itself.
const SHARE: f64 = 0.01;

struct Walk<'a> {
    term: Term<'a>,
    tolerance: Variable,
    /// The leaf to start from. Leaves are visited in the order of their numbers xor this.
    home: Variable,
    /// The cell to visit next: the leaves that are done, and how many it has.
    done: Variable,
    span: Variable,
    /// The rows that are still to be summed.
    rows: [Variable; 2],
    totals: Vec<Variable>,
}

pub(super) fn walk(code: &mut Code, thread: &Thread, term: &TermCode) {
    let tree = Tree::new(code, thread);
    let [states, sums, flags] = [WORD, code.float, code.float].map(|kind| code.output(kind));
    let ([pass, turns, at_once], floats) = (code.words(), code.scalars(code.float, 2));
    let (term, zero) = (Term::new(code, tree, term, thread.id), code.number(0.0));
    let (row, is_fresh) = (code.load(states, thread.id), code.equal(pass, 0));
    let row = below(code, row, thread.sizes[0]);
    let result = code.mul(row, term.outputs as u32);
    let saved = code.mul_add(thread.id, STATE as u32, thread.sizes[0]);
    let resume = |code: &mut Code, first: Variable, before: Variable| {
        let value = code.select(is_fresh, first, before);
        code.cell(value)
    };
    let (none, before) = (code.cell(0), load_all(code, states, saved, STATE));
    let first = [none, thread.leaves, none, none];
    let state: [_; STATE] = std::array::from_fn(|at| resume(code, first[at], before[at]));
    let [done, span, start, end] = state;
    let before = load_all(code, sums, result, term.outputs);
    let totals = before.into_iter().map(|before| resume(code, zero, before)).collect();
    let home = home(code, &term);
    let walk = Walk { term, tolerance: floats[0], home, done, span, rows: [start, end], totals };

    code.repeat(0, turns, |code, _| {
        code.repeat(0, VISITS as u32, |code, _| {
            let (has_rows, has_ended) =
                (code.lower(start, end), code.lower_equal(thread.leaves, done));
            let stops = code.or(has_rows, has_ended);
            code.when(stops, Code::leave);
            walk.visit(code);
        });
        let stop = code.add(start, at_once);
        let stop = code.min(stop, end);
        let parts: Vec<_> = walk.totals.iter().map(|_| code.cell(zero)).collect();
        walk.term.for_each(code, [start, stop], |code, outputs| {
            parts.iter().zip(outputs).for_each(|(&part, output)| code.increase(part, output));
        });
        walk.totals.iter().zip(parts).for_each(|(&total, part)| code.increase(total, part));
        code.set(start, stop);
        let is_over = walk.is_over(code);
        code.when(is_over, Code::leave);
    });
    store_all(code, states, saved, &state);
    store_all(code, sums, result, &walk.totals);
    let is_over = walk.is_over(code);
    let goes_on = code.not(is_over);
    code.when(goes_on, |code| code.store(flags, Flag::Unfinished as u32, floats[1]));
}

/// The squares of the least and of the greatest distance from the target to the box of `cell`.
fn distances(code: &mut Code, term: &Term<'_>, cell: Variable) -> [Variable; 2] {
    let [centre, half] = [Field::Centre, Field::Half].map(|field| term.tree.get(code, cell, field));
    let along = |((centre, half), &x): ((Variable, Variable), &Variable)| {
        let offset = code.sub(centre, x);
        let offset = code.unary(Arithmetic::Abs, offset);
        if !term.tree.thread.scheme.is_expanded() {
            return (offset, offset);
        }
        let gap = code.sub(offset, half);
        (code.max(gap, code.number(0.0)), code.add(offset, half))
    };
    let (near, far): (Vec<_>, Vec<_>) =
        centre.into_iter().zip(half).zip(&term.target).map(along).unzip();
    [square(code, &near), square(code, &far)]
}

/// The target's own leaf, or else the one that taking the nearer child each time leads to.
fn home(code: &mut Code, term: &Term<'_>) -> Variable {
    let thread = term.tree.thread;
    let (leaf, own) =
        (thread.scheme.leaf() as u32, code.div(thread.id, thread.scheme.leaf() as u32));
    let (first, span) = (code.cell(0), code.cell(thread.leaves));
    let levels = code.select(thread.within, 0, 32);
    code.repeat(0, levels, |code, _| {
        let half = code.div(span, 2);
        let is_leaf = code.equal(half, 0);
        code.when(is_leaf, Code::leave);
        let second = code.add(first, half);
        let [a, b] = [first, second].map(|first| {
            let cell = code.add(thread.leaves, first);
            let cell = code.div(cell, half);
            distances(code, term, cell)[0]
        });
        let (start, is_nearer) = (code.mul(second, leaf), code.lower(b, a));
        let exists = code.lower(start, thread.sizes[1]);
        let turns = code.and(exists, is_nearer);
        code.when(turns, |code| code.set(first, second));
        code.set(span, half);
    });
    code.select(thread.within, own, first)
}

impl Walk<'_> {
    fn is_over(&self, code: &mut Code) -> Variable {
        let has_ended = code.lower_equal(self.term.tree.thread.leaves, self.done);
        let has_summed = code.lower_equal(self.rows[1], self.rows[0]);
        code.and(has_ended, has_summed)
    }

    /// Takes the next cell's proxies or its sources as the rows to sum, or else opens it.
    fn visit(&self, code: &mut Code) {
        let (tree, thread) = (&self.term.tree, self.term.tree.thread);
        let (leaf, first) = (thread.scheme.leaf() as u32, code.xor(self.done, self.home));
        let first = floor_to(code, first, self.span);
        let (cell, after) = (code.add(thread.leaves, first), code.add(first, self.span));
        let cell = code.div(cell, self.span);
        let [start, end] = [first, after].map(|leaves| {
            let row = code.mul(leaves, leaf);
            code.min(row, thread.sizes[1])
        });
        // An empty cell has no record, but it has no more sources than proxies either.
        let ([proxy, proxies], sources) = (tree.proxies(code, cell), code.sub(end, start));
        let (is_few, is_home) = (code.lower_equal(sources, proxies), code.equal(self.done, 0));
        let holds_target = code.and(is_home, thread.within);
        let (range, opening) =
            (distances(code, &self.term, cell), tree.get(code, cell, Field::Opening));
        let (is_apart, is_barred) =
            (code.lower_equal(opening[0], range[0]), code.or(is_few, holds_target));
        let may_serve = code.not(is_barred);
        let is_far = code.and(is_apart, may_serve);
        let is_far = code.cell(is_far);
        if thread.scheme.is_expanded() {
            let is_wide = code.lower(1, proxies);
            let is_tried = code.and(is_far, is_wide);
            code.when(is_tried, |code| {
                // A term such as r itself is straight along a ray. On a line that veers off it is
                // not, but there one coefficient can vanish by chance.
                let [a, b] = [0.0, 0.5].map(|veer| self.is_smooth(code, cell, range, veer));
                let is_smooth = code.and(a, b);
                code.set(is_far, is_smooth);
            });
        }
        let is_leaf = code.equal(self.span, 1);
        let is_direct = code.or(is_leaf, is_few);
        let (is_done, last) = (code.or(is_far, is_direct), code.add(proxy, proxies));
        let end = code.select(is_direct, end, start);
        let rows = [code.select(is_far, proxy, start), code.select(is_far, last, end)];
        self.rows.into_iter().zip(rows).for_each(|(cell, row)| code.set(cell, row));

        // The largest cell that starts at a leaf has the leaves of its lowest set bit.
        let next = code.add(self.done, self.span);
        let opposite = code.sub(0, next);
        let (largest, half) = (code.both(next, opposite), code.div(self.span, 2));
        let (done, span) =
            (code.select(is_done, next, self.done), code.select(is_done, largest, half));
        code.set(self.done, done);
        code.set(self.span, span);
    }

    /// Whether polynomials fit the term between these squared distances, by the size of the first
    /// coefficient of its Chebyshev series that the proxies of `cell` leave out. A jump never passes.
    /// The line that it is tried on has the slope `veer`.
    fn is_smooth(
        &self,
        code: &mut Code,
        cell: Variable,
        range: [Variable; 2],
        veer: f64,
    ) -> Variable {
        let (tree, scheme) = (&self.term.tree, self.term.tree.thread.scheme);
        let [near, far] = range.map(|squared| code.unary(Arithmetic::Sqrt, squared));
        let [middle, half] = [1.0, -1.0].map(|sign| halved(code, far, sign, near));
        let (zero, step) = (code.number(0.0), (PI / scheme.degree as f64).cos());
        let (first, at) =
            (tree.thread.first_proxy(code, cell), vec![code.cell(zero); scheme.dimension]);
        let mut source = tree.thread.row(code, tree.rows, 1, first);
        source[..scheme.dimension].fill(zero);
        source[scheme.widths[1] - 1] = code.number(1.0);
        let [top, size, x, before] =
            [0.0, 0.0, 1.0, step].map(|start| code.cell(code.number(start)));
        code.repeat(0, scheme.degree as u32 + 1, |code, point| {
            source[0] = code.mul_add(x, half, middle);
            if scheme.dimension > 1 {
                let along = code.mul_add(x, half, half);
                source[1] = code.mul(along, code.number(veer));
            }
            let value = self.term.evaluate(code, &at, &source)[0];
            let inner = code.rem(point, scheme.degree as u32);
            let (is_end, at_end) = (code.equal(inner, 0), code.mul(value, code.number(0.5)));
            let value = code.select(is_end, at_end, value);
            let (alternating, absolute) =
                (code.sub(value, top), code.unary(Arithmetic::Abs, value));
            code.set(top, alternating);
            code.increase(size, absolute);
            // The cosines of the multiples of an angle.
            let twice = code.mul(x, code.number(2.0 * step));
            let next = code.sub(twice, before);
            code.set(before, x);
            code.set(x, next);
        });
        // In fewer dimensions sums cancel more often, and cells cost less.
        let proxies = tree.get(code, cell, Field::Proxies)[0];
        let fullness = code.mul(proxies, code.number((scheme.degree as f64).powi(-3)));
        let tolerance = code.mul(self.tolerance, fullness);
        // Both sums are `degree` times too large.
        let (error, own) = (code.unary(Arithmetic::Abs, top), code.mul(size, tolerance));
        let so_far = self.totals.iter().fold(zero, |most, &total| {
            let size = code.unary(Arithmetic::Abs, total);
            code.max(most, size)
        });
        let share = code.mul(tolerance, code.number(SHARE * scheme.degree as f64));
        let (weight, budget) = (tree.get(code, cell, Field::Weight)[0], code.mul(so_far, share));
        let weighted = code.mul(error, weight);
        let (fits, is_slight) = (code.lower_equal(error, own), code.lower_equal(weighted, budget));
        code.or(fits, is_slight)
    }
}
