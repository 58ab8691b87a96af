//! The kernel of a Hartley transform along one axis of a mesh.

use cubecl::ir::Variable;

use crate::backend::gpu::code::Code;

/// `index` brought below `count`, if it is below twice that.
pub(super) fn wrapped(code: &mut Code, index: Variable, count: Variable) -> Variable {
    let (inside, back) = (code.lower(index, count), code.sub(index, count));
    code.select(inside, index, back)
}

/// The axis has an even `count` of points, `stride` apart. A thread gives one wave of the first half
/// and its twin in the second, which differ in the sign of the odd points.
pub(super) fn transform(code: &mut Code, thread: Variable, filters: bool) {
    let [count, stride] = code.words();
    let (from, turns, to) =
        (code.input(code.float), code.input(code.float), code.output(code.float));
    let influence = filters.then(|| code.input(code.float));
    let (half, length) = (code.div(count, 2), code.mul(count, stride));
    let (inner, rest) = (code.rem(thread, stride), code.div(thread, stride));
    let (wave, outer) = (code.rem(rest, half), code.div(rest, half));
    let first = code.mul_add(outer, length, inner);
    let (index, phase) = (code.cell(first), code.cell(0));
    let [even, odd] = [(); 2].map(|()| code.cell(code.number(0.0)));
    code.repeat(0, half, |code, _| {
        for sum in [even, odd] {
            let (value, turn) = (code.load(from, index), code.load(turns, phase));
            let (more, ahead) = (code.mul_add(value, turn, sum), code.add(phase, wave));
            let ahead = wrapped(code, ahead, count);
            code.set(sum, more);
            code.set(phase, ahead);
            code.increase(index, stride);
        }
    });
    for (wave, mut value) in
        [(wave, code.add(even, odd)), (code.add(wave, half), code.sub(even, odd))]
    {
        let place = code.mul_add(wave, stride, first);
        if let Some(influence) = influence {
            let factor = code.load(influence, place);
            value = code.mul(value, factor);
        }
        code.store(to, place, value);
    }
}
