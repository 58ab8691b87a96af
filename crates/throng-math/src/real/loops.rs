//! A loop over any `Real`: run at once on numbers, and recorded on the tracer.

use super::Real;
use crate::program::{Traced, record_loop};

/// See [`Real::repeat_while`].
#[inline(always)]
pub(super) fn repeat<R: Real, const N: usize>(
    count: u32,
    mut state: [R; N],
    condition: Option<impl Fn([R; N]) -> R::Mask>,
    mut body: impl FnMut(R, [R; N]) -> [R; N],
) -> [R; N] {
    for value in &mut state {
        *value = R::as_state(*value);
    }
    // Each closure is called in one place, which is what gets it inlined.
    if const { R::RECORDS } {
        return recorded(count, state, condition, body);
    }
    for round in 0..count {
        // `Option::map` would be a call that may not be inlined.
        #[allow(clippy::manual_map)]
        let going = match &condition {
            Some(condition) => Some(condition(state)),
            None => None,
        };
        if matches!(going, Some(going) if !R::holds_anywhere(going)) {
            break;
        }
        let next = body(R::constant(round.into()), state);
        for index in 0..N {
            let next = R::as_state(next[index]);
            state[index] = match going {
                Some(going) => R::select(going, next, state[index]),
                None => next,
            };
        }
    }
    state
}

fn recorded<R: Real, const N: usize>(
    count: u32,
    state: [R; N],
    condition: Option<impl Fn([R; N]) -> R::Mask>,
    mut body: impl FnMut(R, [R; N]) -> [R; N],
) -> [R; N] {
    let flat = |numbers: [R; N]| {
        let mut parts = Vec::new();
        for number in numbers {
            R::visit_traced(&mut R::as_state(number), &mut |part| parts.push(*part));
        }
        parts
    };
    let shaped = |parts: &[Traced]| {
        let (mut numbers, mut parts) = (state, parts.iter());
        for number in &mut numbers {
            R::visit_traced(number, &mut |part| {
                *part = *parts.next().expect("all states are alike")
            });
        }
        numbers
    };
    let going = condition.map(|condition| {
        move |parts: &[Traced]| R::traced_mask(condition(shaped(parts))).expect("it is recorded")
    });
    let last = record_loop(
        count,
        &flat(state),
        going.as_ref().map(|going| going as _),
        &mut |index, parts| {
            let mut round = R::literal(0.0);
            R::visit_traced(&mut round, &mut |part| *part = index);
            flat(body(round, shaped(parts)))
        },
    );
    shaped(&last)
}
