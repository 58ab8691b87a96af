//! The order of a target's smallest values, and the kernel that merges two segments' rankings.

use cubecl::ir::Variable;

use super::code::{Code, GROUP, WORD};

/// The index of a place in a ranking that has not been filled.
pub(super) const EMPTY: u32 = u32::MAX;

/// Whether `value` belongs before an entry: NaN comes first, and ties keep their order.
pub(super) fn precedes(
    code: &mut Code,
    value: Variable,
    [other, index]: [Variable; 2],
    infinity: Variable,
) -> Variable {
    let (number, other_number) = (code.is_number(value, infinity), code.is_number(other, infinity));
    let (nan, lower) = (code.not(number), code.lower(value, other));
    let wins = code.or(nan, lower);
    let (wins, empty) = (code.and(wins, other_number), code.equal(index, EMPTY));
    code.or(wins, empty)
}

/// Merges segments 2s and 2s + 1 of `[segments, targets, k]` values and indices into segment s of
/// `[halved, targets, k]`. An odd one out is copied.
pub(super) fn write_merge(code: &mut Code) {
    let [first_group, _, _, targets, segments, halved, k] = code.words();
    let rankings = [code.input(code.float), code.input(WORD)];
    let merged = [code.output(code.float), code.output(WORD)];
    let (infinity, [group, lane]) = (code.scalars(code.float, 1)[0], code.position());
    let group = code.add(group, first_group);
    let row = code.mul_add(group, GROUP, lane);
    let (segment, target) = (code.div(row, targets), code.rem(row, targets));
    let real = code.lower(segment, halved);
    code.when(real, |code| {
        let (earlier, later) = (code.mul(segment, 2), code.mul_add(segment, 2, 1));
        let paired = code.lower(later, segments);
        let later = code.select(paired, later, earlier);
        // The two heads advance `k` times in all, so neither is read past its ranking's end.
        let heads = [earlier, later].map(|segment| {
            let row = code.mul_add(segment, targets, target);
            let first = code.mul(row, k);
            code.cell(first)
        });
        code.repeat(0, k, |code, place| {
            let [earlier, later] = heads.map(|head| rankings.map(|part| code.load(part, head)));
            let (wins, filled) =
                (precedes(code, later[0], earlier, infinity), code.not_equal(later[1], EMPTY));
            let wins = code.and(wins, filled);
            let (wins, place) = (code.and(wins, paired), code.mul_add(row, k, place));
            for (part, buffer) in merged.into_iter().enumerate() {
                let winner = code.select(wins, later[part], earlier[part]);
                code.store(buffer, place, winner);
            }
            let advances = [code.select(wins, 0, 1), code.select(wins, 1, 0)];
            heads.into_iter().zip(advances).for_each(|(head, by)| code.increase(head, by));
        });
    });
}
