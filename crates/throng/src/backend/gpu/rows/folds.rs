//! What a group makes of its rows' outputs: three numbers for each output.

use cubecl::ir::Variable;

use crate::backend::gpu::code::{Code, GROUP};

/// What a thread or a group knows of one output, and then how many rows that is.
type State = [Variable; 4];

/// A reduction of rows.
#[derive(Clone, Copy)]
pub(super) enum Folding {
    /// As in `Partial`: a shift, and the sums of the deviations from it and of their squares.
    Moments,
    /// As in `Extreme`: a value and its row, counted from the group's first. The third is 1 for NaN.
    Extreme { sign: Variable, infinity: Variable },
}

impl Folding {
    pub(super) fn start(code: &mut Code) -> State {
        [(); 4].map(|()| code.cell(code.number(0.0)))
    }

    /// Adds the `value` of the `row`, which is later than any before it, where it is `wanted`.
    pub(super) fn add(
        self,
        code: &mut Code,
        state: State,
        value: Variable,
        row: Variable,
        wanted: Variable,
    ) {
        let (zero, one) = (code.number(0.0), code.number(1.0));
        code.when(wanted, |code| match self {
            Self::Moments => {
                let [shift, sum, squares, count] = state;
                let first = code.equal(count, zero);
                let chosen = code.select(first, value, shift);
                code.set(shift, chosen);
                let deviation = code.sub(value, shift);
                code.increase(sum, deviation);
                let more = code.mul_add(deviation, deviation, squares);
                code.set(squares, more);
                code.increase(count, one);
            }
            Self::Extreme { infinity, .. } => {
                let is_number = code.is_number(value, infinity);
                let other =
                    [value, code.cast(row, code.float), code.select(is_number, zero, one), one];
                self.merge(code, state, other);
            }
        });
    }

    /// Takes `other`, which holds at least one row, into `state`.
    fn merge(self, code: &mut Code, state: State, other: State) {
        let first = code.equal(state[3], code.number(0.0));
        match self {
            // The other's sums are moved to the first shift.
            Self::Moments => {
                let ([shift, sum, squares, _], [own_shift, own_sum, own_squares, own_count]) =
                    (state, other);
                let chosen = code.select(first, own_shift, shift);
                code.set(shift, chosen);
                let gap = code.sub(own_shift, shift);
                let moved = code.mul_add(gap, own_count, own_sum);
                let both = code.add(moved, own_sum);
                let moved_squares = code.mul_add(gap, both, own_squares);
                code.increase(sum, moved);
                code.increase(squares, moved_squares);
            }
            Self::Extreme { sign, .. } => {
                // NaN is told by its flag, and has no part in a comparison.
                let [best, rival] = [state, other].map(|[value, _, is_nan, _]| {
                    let (signed, is_number) =
                        (code.mul(value, sign), code.equal(is_nan, code.number(0.0)));
                    code.select(is_number, signed, code.number(0.0))
                });
                let (earlier, level) = (code.lower(other[1], state[1]), code.equal(best, rival));
                let (better, tied) = (code.lower(best, rival), code.and(earlier, level));
                let (wins, alike) = (code.or(better, tied), code.equal(state[2], other[2]));
                let (wins, first_nan) = (code.and(wins, alike), code.lower(state[2], other[2]));
                let wins = code.or(wins, first_nan);
                let wins = code.or(wins, first);
                code.when(wins, |code| (0..3).for_each(|part| code.set(state[part], other[part])));
            }
        }
        code.increase(state[3], other[3]);
    }

    /// Has the group's first thread join the `states` of all in order, and store `[group][output][3]`.
    pub(super) fn join(
        self,
        code: &mut Code,
        states: &[State],
        group: Variable,
        results: Variable,
    ) {
        let (shared, lane) = (code.shared(4 * GROUP, 1), code.position()[1]);
        let leader = code.equal(lane, 0);
        for (output, state) in (0..).zip(states) {
            code.barrier();
            for (part, &value) in (0..).zip(state) {
                let index = code.mul_add(lane, 4, part);
                code.store(shared, index, value);
            }
            code.barrier();
            code.when(leader, |code| {
                let all = Self::start(code);
                code.repeat(0, GROUP, |code, thread| {
                    let other = [0, 1, 2, 3].map(|part| {
                        let index = code.mul_add(thread, 4, part);
                        code.load(shared, index)
                    });
                    let took_part = code.lower(code.number(0.0), other[3]);
                    code.when(took_part, |code| self.merge(code, all, other));
                });
                let place = code.mul_add(group, states.len() as u32, output);
                for (part, &value) in (0..).zip(&all[..3]) {
                    let index = code.mul_add(place, 3, part);
                    code.store(results, index, value);
                }
            });
        }
    }
}
