//! The kernel that copies rows between tensors and slots.

use cubecl::ir::{Arithmetic, Variable};

use super::Flag;
use crate::backend::gpu::code::{Code, GROUP, WORD};

/// Row `i` of the result is the row of the source that the `i`th of some seats names.
pub(in crate::backend::gpu) fn write_gather(code: &mut Code) {
    let [first_group, _, _, elements, dimension, first_seat, seat_stride] = code.words();
    let [from_start, row_stride, axis_stride, to_start] = code.words();
    let (from, seats) = (code.input(code.float), code.input(WORD));
    let (to, flags) = (code.output(code.float), code.output(code.float));
    let (infinity, [group, lane]) = (code.scalars(code.float, 1)[0], code.position());
    let group = code.add(group, first_group);
    let element = code.mul_add(group, GROUP, lane);
    let real = code.lower(element, elements);
    code.when(real, |code| {
        let (row, axis) = (code.div(element, dimension), code.rem(element, dimension));
        let seat = code.mul_add(row, seat_stride, first_seat);
        let (row, index) = (code.load(seats, seat), code.mul_add(axis, axis_stride, from_start));
        let (index, place) = (code.mul_add(row, row_stride, index), code.add(to_start, element));
        let value = code.load(from, index);
        code.store(to, place, value);
        let (number, size) = (code.is_number(value, infinity), code.unary(Arithmetic::Abs, value));
        let bounded = code.lower(size, infinity);
        let finite = code.and(number, bounded);
        let lost = code.not(finite);
        Flag::NotFinite.raise(code, flags, lost);
    });
}

impl Flag {
    /// Every thread that raises a flag stores the same number, so they need no order.
    pub(super) fn raise(self, code: &mut Code, flags: Variable, condition: Variable) {
        code.when(condition, |code| code.store(flags, self as u32, code.number(1.0)));
    }
}
