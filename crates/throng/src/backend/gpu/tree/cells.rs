//! The kernel that describes the cells of one level. A thread makes one proxy, from a leaf's sources or
//! from the proxies of the children.

use std::f64::consts::PI;

use cubecl::ir::{Arithmetic, Variable};

use super::scheme::{Field, Thread, below, halved, load_all, square, store_all};
use crate::backend::gpu::code::Code;

/// The buffers of rows and of cells, as one thread sees them.
pub(super) struct Tree<'a> {
    pub thread: &'a Thread,
    pub rows: Variable,
    cells: Variable,
}

impl<'a> Tree<'a> {
    /// Takes a kernel's first buffers.
    pub(super) fn new(code: &mut Code, thread: &'a Thread) -> Self {
        Self { thread, rows: code.output(code.float), cells: code.output(code.float) }
    }

    pub(super) fn get(&self, code: &mut Code, cell: Variable, field: Field) -> Vec<Variable> {
        let scheme = self.thread.scheme;
        let count = match field {
            Field::Centre | Field::Half => scheme.dimension,
            Field::Bounds => scheme.record() - Field::Bounds as usize,
            _ => 1,
        };
        let start = self.thread.field(code, cell, field);
        load_all(code, self.cells, start, count)
    }

    fn set(&self, code: &mut Code, cell: Variable, field: Field, values: &[Variable]) {
        let start = self.thread.field(code, cell, field);
        store_all(code, self.cells, start, values);
    }

    /// The first row of the proxies of `cell`, and their number.
    pub(super) fn proxies(&self, code: &mut Code, cell: Variable) -> [Variable; 2] {
        let count = self.get(code, cell, Field::Proxies)[0];
        let most = code.cell(self.thread.scheme.proxies() as u32);
        [self.thread.first_proxy(code, cell), code.place(count, most)]
    }

    /// What the position in `row` is measured from. A grid of proxies is kept about the middle of its cell,
    /// so that it is not rounded more coarsely far from the origin.
    pub(super) fn origin(&self, code: &mut Code, row: Variable) -> Vec<Variable> {
        let (sources, zero) = (self.thread.sizes[1], code.number(0.0));
        let (is_proxy, proxy) = (code.lower_equal(sources, row), code.sub(row, sources));
        let (cell, cells) =
            (code.div(proxy, self.thread.scheme.proxies() as u32), code.mul(self.thread.leaves, 2));
        let cell = below(code, cell, cells);
        let centre = self.get(code, cell, Field::Centre);
        centre.into_iter().map(|x| code.select(is_proxy, x, zero)).collect()
    }
}

/// The cell that a thread works on.
struct Cell<'a> {
    tree: Tree<'a>,
    number: Variable,
    /// Which of its proxies is the thread's.
    proxy: Variable,
    is_leaf: Variable,
    /// Its first source, and the one after its last.
    run: [Variable; 2],
    /// How many children hold sources; 1 in a leaf.
    parts: Variable,
    /// The least and the most of each column but the weight.
    bounds: Vec<[Variable; 2]>,
    weight: Variable,
}

pub(super) fn weigh(code: &mut Code, thread: &Thread) {
    let (tree, scheme) = (Tree::new(code, thread), thread.scheme);
    let ([span], floats) = (code.words(), code.scalars(code.float, 3));
    let (proxies, length) = (scheme.proxies() as u32, code.mul(span, scheme.leaf() as u32));
    let (place, first) = (code.div(thread.id, proxies), code.div(thread.leaves, span));
    let (start, half) = (code.mul(place, length), code.div(length, 2));
    let (middle, end) = (code.add(start, half), code.add(start, length));
    let (is_leaf, is_cut) = (code.equal(span, 1), code.lower(middle, thread.sizes[1]));
    let (children, least) = (code.select(is_cut, 2, 1), code.unary(Arithmetic::Neg, floats[2]));
    let cell = Cell {
        number: code.add(first, place),
        proxy: code.rem(thread.id, proxies),
        run: [start, code.min(end, thread.sizes[1])],
        parts: code.select(is_leaf, 1, children),
        bounds: (1..scheme.widths[1]).map(|_| [floats[2], least].map(|x| code.cell(x))).collect(),
        weight: code.cell(code.number(0.0)),
        tree,
        is_leaf,
    };
    cell.measure(code);
    let (centre, half, opening, count) = match scheme.is_expanded() {
        true => cell.interpolate(code, floats[0], floats[1]),
        false => cell.concentrate(code, floats[0], floats[1]),
    };
    let (is_first, opening) = (code.equal(cell.proxy, 0), code.min(opening, floats[2]));
    code.when(is_first, |code| {
        let fields = [
            (Field::Centre, centre),
            (Field::Half, half),
            (Field::Opening, vec![opening]),
            (Field::Proxies, vec![count]),
            (Field::Weight, vec![cell.weight]),
            (Field::Bounds, cell.bounds.concat()),
        ];
        fields.iter().for_each(|(field, values)| cell.tree.set(code, cell.number, *field, values));
    });
}

/// A cell's centre, half its sides, its squared opening distance and the number of its proxies.
type Record = (Vec<Variable>, Vec<Variable>, Variable, Variable);

impl Cell<'_> {
    /// Fills in the bounds and the weight.
    fn measure(&self, code: &mut Code) {
        let Self { tree, .. } = self;
        let widen = |code: &mut Code, by: &[[Variable; 2]], weight: Variable| {
            for (&[low, high], by) in self.bounds.iter().zip(by) {
                let (least, most) = (code.min(low, by[0]), code.max(high, by[1]));
                code.set(low, least);
                code.set(high, most);
            }
            let size = code.unary(Arithmetic::Abs, weight);
            code.increase(self.weight, size);
        };
        let end = code.select(self.is_leaf, self.run[1], self.run[0]);
        code.repeat(self.run[0], end, |code, row| {
            let row = tree.thread.row(code, tree.rows, 1, row);
            widen(code, &row.iter().map(|&x| [x; 2]).collect::<Vec<_>>(), row[row.len() - 1]);
        });
        let children = code.select(self.is_leaf, 0, self.parts);
        code.repeat(0, children, |code, child| {
            let child = code.mul_add(self.number, 2, child);
            let [bounds, weight] =
                [Field::Bounds, Field::Weight].map(|at| tree.get(code, child, at));
            widen(code, bounds.as_chunks().0, weight[0]);
        });
    }

    /// Calls `part` with the first row of each run of rows that the proxies stand for, and then `each`
    /// with what that gave and the columns of each row.
    fn for_each_row<T>(
        &self,
        code: &mut Code,
        part: impl FnOnce(&mut Code, Variable) -> T,
        each: impl FnOnce(&mut Code, T, Vec<Variable>),
    ) {
        code.repeat(0, self.parts, |code, child| {
            let child = code.mul_add(self.number, 2, child);
            let child = code.select(self.is_leaf, self.number, child);
            let [first, count] = self.tree.proxies(code, child);
            let (end, start) =
                (code.add(first, count), code.select(self.is_leaf, self.run[0], first));
            let (end, shared) = (code.select(self.is_leaf, self.run[1], end), part(code, start));
            code.repeat(start, end, |code, row| {
                let columns = self.tree.thread.row(code, self.tree.rows, 1, row);
                each(code, shared, columns);
            });
        });
    }

    fn store_proxy(&self, code: &mut Code, columns: &[Variable]) {
        let first = self.tree.thread.first_proxy(code, self.number);
        let row = code.add(first, self.proxy);
        let start = self.tree.thread.start(code, 1, row);
        store_all(code, self.tree.rows, start, columns);
    }

    /// The middle of each column's range, half of it, and the longest side of the box.
    fn extent(&self, code: &mut Code) -> (Vec<Variable>, Vec<Variable>, Variable) {
        let range = |&[low, high]: &[Variable; 2]| {
            let middle = halved(code, high, 1.0, low);
            let (above, under) = (code.sub(high, middle), code.sub(middle, low));
            (middle, code.max(above, under))
        };
        let (middle, half): (Vec<_>, Vec<_>) = self.bounds.iter().map(range).unzip();
        let sides = &half[..self.tree.thread.scheme.dimension];
        let longest = sides.iter().fold(code.number(0.0), |most, &half| code.max(most, half));
        (middle, half.clone(), code.add(longest, longest))
    }

    /// Makes the one proxy: the total mass, with the means of the other columns by mass. The cell is opened
    /// within so many `sides`, by the rule of the CPU's tree.
    fn concentrate(&self, code: &mut Code, sides: Variable, sensitivity: Variable) -> Record {
        let (dimension, zero) = (self.tree.thread.scheme.dimension, code.number(0.0));
        let (middle, half, mut size) = self.extent(code);
        let sums: Vec<_> = middle.iter().map(|_| code.cell(zero)).collect();
        self.for_each_row(
            code,
            |_, _| (),
            |code, (), row| {
                for ((&sum, &middle), &x) in sums.iter().zip(&middle).zip(&row) {
                    let offset = code.sub(x, middle);
                    let moment = code.mul(offset, row[row.len() - 1]);
                    code.increase(sum, moment);
                }
            },
        );
        let has_mass = code.lower(zero, self.weight);
        let mass = code.select(has_mass, self.weight, code.number(1.0));
        let offsets: Vec<_> = sums.iter().map(|&sum| code.div(sum, mass)).collect();
        let means: Vec<_> = middle.iter().zip(&offsets).map(|(&a, &b)| code.add(a, b)).collect();
        self.store_proxy(code, &[&means[..], &[self.weight]].concat());
        for &half in &half[dimension..] {
            let spread = code.add(half, half);
            size = code.mul_add(spread, sensitivity, size);
        }
        let off_centre = square(code, &offsets[..dimension]);
        let off_centre = code.unary(Arithmetic::Sqrt, off_centre);
        let near = code.mul_add(size, sides, off_centre);
        (means[..dimension].to_vec(), vec![zero; dimension], code.mul(near, near), code.number(1.0))
    }

    /// Makes one proxy of a grid, which has a single point along an axis where the cell is flat.
    fn interpolate(&self, code: &mut Code, sides: Variable, sensitivity: Variable) -> Record {
        let (scheme, one) = (self.tree.thread.scheme, code.number(1.0));
        let (dimension, (middle, half, longest)) = (scheme.dimension, self.extent(code));
        let (mut rest, mut count, mut axes) = (self.proxy, one, Vec::new());
        for &half in &half[..dimension] {
            let axis = Axis::new(code, scheme.degree, half, rest);
            let points = code.cast(axis.points, code.float);
            (rest, count) = (code.div(rest, axis.points), code.mul(count, points));
            axes.push(axis);
        }
        let (exists, weight) = (code.equal(rest, 0), code.cell(code.number(0.0)));
        code.when(exists, |code| {
            self.for_each_row(
                code,
                |code, first| {
                    let origin = self.tree.origin(code, first).into_iter().zip(&middle);
                    origin.map(|(origin, &middle)| code.sub(origin, middle)).collect::<Vec<_>>()
                },
                |code, offsets, row| {
                    let mut share = row[row.len() - 1];
                    for ((axis, offset), &x) in axes.iter().zip(offsets).zip(&row) {
                        let x = code.add(x, offset);
                        let factor = axis.basis(code, x);
                        share = code.mul(share, factor);
                    }
                    code.increase(weight, share);
                },
            );
            let position = axes.iter().zip(&half).map(|(axis, &half)| code.mul(axis.node, half));
            let columns = position.chain(middle[dimension..].iter().copied()).chain([weight]);
            let columns: Vec<_> = columns.collect();
            self.store_proxy(code, &columns);
        });
        let near = code.mul(longest, sides);
        let mut opening = code.mul(near, near);
        // The proxies take all softenings as one, which changes a squared distance by this much.
        for (&middle, &half) in middle.iter().zip(&half).skip(dimension) {
            let [middle, half] = [middle, half].map(|x| code.mul(x, sensitivity));
            let spread = code.mul(middle, half);
            opening = code.mul_add(spread, code.number(4.0), opening);
        }
        (middle[..dimension].to_vec(), half[..dimension].to_vec(), opening, count)
    }
}

/// One of the Chebyshev points along one side of a cell.
struct Axis {
    /// How many points the side has.
    points: Variable,
    /// The thread's own, from −1 to 1.
    node: Variable,
    /// Each point, and whether it is left out of the thread's polynomial.
    others: Vec<(Variable, Variable)>,
    inverse_half: Variable,
    /// What makes the polynomial 1 at its own point.
    scale: Variable,
}

impl Axis {
    /// The point whose number is the last digit of `digits`.
    fn new(code: &mut Code, degree: usize, half: Variable, digits: Variable) -> Self {
        let one = code.number(1.0);
        // Below this, the reciprocal would overflow in f32.
        let least = code.number(if code.float.size() == 8 { 1e-300 } else { 1e-37 });
        let is_flat = code.lower(half, least);
        let (points, half) =
            (code.select(is_flat, 1, degree as u32), code.select(is_flat, one, half));
        let (digit, mut node, mut others) = (code.rem(digits, points), one, Vec::new());
        for at in 0..degree {
            let point = code.number((PI * (at as f64 + 0.5) / degree as f64).cos());
            let is_own = code.equal(digit, at as u32);
            node = code.select(is_own, point, node);
            others.push((point, code.or(is_own, is_flat)));
        }
        let mut axis = Self { points, node, others, inverse_half: one, scale: one };
        let own = axis.basis(code, node);
        (axis.scale, axis.inverse_half) = (code.div(one, own), code.div(one, half));
        axis
    }

    /// Lagrange's polynomial of the point, at `x` from the middle.
    fn basis(&self, code: &mut Code, x: Variable) -> Variable {
        let x = code.mul(x, self.inverse_half);
        self.others.iter().fold(self.scale, |product, &(point, is_left_out)| {
            let factor = code.sub(x, point);
            let factor = code.select(is_left_out, code.number(1.0), factor);
            code.mul(product, factor)
        })
    }
}
