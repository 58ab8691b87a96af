//! The kernels that take bodies to the points of a mesh, and back.
//!
//! A body's first point is clamped to the mesh as a word, whatever its position is. The others lie
//! fewer than `order` past it, which is at most the axis's length, so one subtraction wraps them.

use cubecl::ir::{Arithmetic, Variable};
use throng_math::mesh::pieces;

use super::waves::wrapped;
use crate::backend::gpu::code::{Code, Operand, SIGNED, WORD};

/// The high word of a sum counts this many of the low one.
const HIGH: f64 = 4_294_967_296.0;

/// Where a body lies along one axis.
#[derive(Clone, Copy)]
struct Site {
    count: Variable,
    first: Variable,
    /// From the middle of its cell, in cells.
    offset: Variable,
}

impl Site {
    /// Takes the next arguments: the mesh's shape, the positions with their strides, and the density.
    fn of(code: &mut Code, body: Variable) -> [Self; 3] {
        let (counts, [row, column]) = (code.words::<3>(), code.words());
        let (positions, density) = (code.input(code.float), code.scalars(code.float, 6));
        let start = code.mul(body, row);
        [0, 1, 2].map(|axis| {
            let index = code.mul_add(column, axis as u32, start);
            let x = code.load(positions, index);
            Self::new(code, x, counts[axis], [density[2 * axis], density[2 * axis + 1]])
        })
    }

    /// Where products are fused, a body loses nothing by being many boxes away.
    fn new(code: &mut Code, x: Variable, count: Variable, [high, low]: [Variable; 2]) -> Self {
        let cells = code.mul(x, high);
        let rough = code.unary(Arithmetic::Floor, cells);
        let back = code.unary(Arithmetic::Neg, rough);
        let rest = code.mul_add(x, high, back);
        let rest = code.mul_add(x, low, rest);
        let more = code.unary(Arithmetic::Floor, rest);
        let fraction = code.sub(rest, more);
        let length = code.cast(count, code.float);
        let modulo = |code: &mut Code, whole: Variable| {
            // A GPU's division is not exact, so it is kept away from the edges.
            let middle = code.add(whole, code.number(0.5));
            let boxes = code.div(middle, length);
            let boxes = code.unary(Arithmetic::Floor, boxes);
            let boxes = code.unary(Arithmetic::Neg, boxes);
            code.mul_add(boxes, length, whole)
        };
        let cell = modulo(code, rough);
        let cell = code.add(cell, more);
        let (cell, last) = (modulo(code, cell), code.sub(count, 1));
        Self { count, first: code.place(cell, last), offset: code.sub(fraction, code.number(0.5)) }
    }

    /// The place on the axis of one `point` of its spline.
    fn at(self, code: &mut Code, point: impl Operand) -> Variable {
        let index = code.add(self.first, point);
        wrapped(code, index, self.count)
    }

    /// The value and the slope of the polynomial with these `terms`.
    fn spline(self, code: &mut Code, terms: &[Variable]) -> [Variable; 2] {
        let (mut value, mut slope) = (terms[terms.len() - 1], code.number(0.0));
        for &term in terms.iter().rev().skip(1) {
            slope = code.mul_add(slope, self.offset, value);
            value = code.mul_add(value, self.offset, term);
        }
        [value, slope]
    }

    /// The weight and the slope at a `point` that is only known at run time.
    fn looked_up(
        self,
        code: &mut Code,
        (table, order): (Variable, u32),
        point: Variable,
    ) -> [Variable; 2] {
        let term = |power: u32| {
            let index = code.mul_add(point, order, power);
            code.load(table, index)
        };
        let terms: Vec<_> = (0..order).map(term).collect();
        self.spline(code, &terms)
    }

    /// The place, the weight and the slope of each point.
    fn unrolled(self, code: &mut Code, order: usize) -> Vec<[Variable; 3]> {
        let point = |(point, piece): (u32, Vec<f64>)| {
            let terms: Vec<_> = piece.into_iter().map(|term| code.number(term)).collect();
            let [weight, slope] = self.spline(code, &terms);
            [self.at(code, point), weight, slope]
        };
        (0..).zip(pieces(order)).map(point).collect()
    }
}

/// A thread has one body's points at one place along z, so that neighbouring threads meet in memory.
pub(super) fn spread(code: &mut Code, thread: Variable, order: usize) {
    let (body, point) = (code.div(thread, order as u32), code.rem(thread, order as u32));
    let [x, y, z] = Site::of(code, body);
    let (table, weights) = ((code.input(code.float), order as u32), code.input(code.float));
    let (sums, weight) = (code.counters(), code.load(weights, body));
    let (along_y, [along_z, _]) = (y.unrolled(code, order), z.looked_up(code, table, point));
    let (weight, column) = (code.mul(weight, along_z), z.at(code, point));
    code.repeat(0, order as u32, |code, point| {
        let ([along_x, _], plane) = (x.looked_up(code, table, point), x.at(code, point));
        let weight = code.mul(weight, along_x);
        for &[row, along_y, _] in &along_y {
            let row = code.mul_add(plane, y.count, row);
            let (place, share) = (code.mul_add(row, z.count, column), code.mul(weight, along_y));
            deposit(code, sums, place, share);
        }
    });
}

/// Adds `share` to a signed sum of 64 bits. The thread that overflows the low word carries.
fn deposit(code: &mut Code, sums: Variable, place: Variable, share: Variable) {
    let size = code.unary(Arithmetic::Abs, share);
    let whole = code.unary(Arithmetic::Floor, size);
    let fraction = code.sub(size, whole);
    let fraction = code.mul(fraction, code.number(HIGH));
    let [low, high] = [fraction, whole].map(|part| code.cast(part, WORD));
    // The complement of each bit falls short of the negative by one unit, which is lost in rounding.
    let negative = code.lower(share, code.number(0.0));
    let flip = code.select(negative, u32::MAX, 0);
    let [low, high] = [low, high].map(|word| code.xor(word, flip));
    let (first, second) = (code.mul(place, 2), code.mul_add(place, 2, 1));
    let before = code.count(sums, first, low);
    let after = code.add(before, low);
    let overflows = code.lower(after, low);
    let carry = code.select(overflows, 1, 0);
    let high = code.add(high, carry);
    code.count(sums, second, high);
}

/// A thread has one point.
pub(super) fn drain(code: &mut Code, point: Variable) {
    let (sums, mesh) = (code.output(WORD), code.output(code.float));
    let unit = code.scalars(code.float, 1)[0];
    let [low, high] = [0, 1].map(|half| {
        let index = code.mul_add(point, 2, half);
        let word = code.load(sums, index);
        code.store(sums, index, 0);
        word
    });
    let high = code.reinterpret(high, SIGNED);
    let [low, high] = [low, high].map(|word| code.cast(word, code.float));
    let sum = code.mul_add(low, code.number(HIGH.recip()), high);
    let sum = code.mul(sum, unit);
    code.store(mesh, point, sum);
}

/// A thread has one body.
pub(super) fn interpolate(code: &mut Code, body: Variable, order: usize, gradient: bool) {
    let [x, y, z] = Site::of(code, body);
    let (table, factors) = ((code.input(code.float), order as u32), code.input(code.float));
    let (mesh, results, zero) = (code.input(code.float), code.output(code.float), code.number(0.0));
    let scales = if gradient { code.scalars(code.float, 3) } else { vec![code.number(1.0)] };
    let totals: Vec<_> = scales.iter().map(|_| code.cell(zero)).collect();
    let along_z = z.unrolled(code, order);
    code.repeat(0, order as u32, |code, point| {
        let ([along_x, slope_x], plane) = (x.looked_up(code, table, point), x.at(code, point));
        code.repeat(0, order as u32, |code, point| {
            let ([along_y, slope_y], row) = (y.looked_up(code, table, point), y.at(code, point));
            let (row, mut flat, mut sloped) = (code.mul_add(plane, y.count, row), zero, zero);
            for &[column, weight, slope] in &along_z {
                let place = code.mul_add(row, z.count, column);
                let value = code.load(mesh, place);
                (flat, sloped) =
                    (code.mul_add(value, weight, flat), code.mul_add(value, slope, sloped));
            }
            let terms: &[_] = match gradient {
                true => &[
                    [slope_x, along_y, flat],
                    [along_x, slope_y, flat],
                    [along_x, along_y, sloped],
                ],
                false => &[[along_x, along_y, flat]],
            };
            for (&total, &[a, b, c]) in totals.iter().zip(terms) {
                let product = code.mul(a, b);
                let sum = code.mul_add(product, c, total);
                code.set(total, sum);
            }
        });
    });
    let factor = code.load(factors, body);
    for (column, (&total, &scale)) in (0..).zip(totals.iter().zip(&scales)) {
        let (place, value) =
            (code.mul_add(body, totals.len() as u32, column), code.mul(total, scale));
        let value = code.mul(value, factor);
        code.store(results, place, value);
    }
}
