//! Recording a formula's loop, and making sure that its body is the same in every round.

use super::tape::Place;
use super::{Id, Integer, Op, Tape, Traced, TracedMask, record};
use crate::real::Real;

/// After this many operations have been recorded again, which takes a millisecond or two, loops
/// have only their second round compared with their first.
const MAX_COMPARED: usize = 1 << 17;

/// Whether a row goes on, from its state.
type Condition<'a> = &'a dyn Fn(&[Traced]) -> TracedMask;
/// The next state, from the index of the round and the state.
type Body<'a> = &'a mut dyn FnMut(Traced, &[Traced]) -> Vec<Traced>;

/// All that one round has written on the tape.
#[derive(PartialEq)]
struct Round {
    ops: Vec<Op>,
    constants: Vec<u64>,
    words: Vec<u32>,
    bounds: Vec<u32>,
    next: Vec<Id>,
}

fn lengths(tape: &Tape) -> [usize; 4] {
    [tape.ops.len(), tape.constants.len(), tape.words.len(), tape.bounds.len()]
}

/// Records up to `count` rounds of `body` from the state `first`, and gives the last state.
pub(crate) fn record_loop(
    count: u32,
    first: &[Traced],
    condition: Option<Condition<'_>>,
    body: Body<'_>,
) -> Vec<Traced> {
    if !Tape::with(|tape| tape.is_sound()) {
        return first.to_vec();
    }
    // Each round has slots of its own in the random stream, however early the loop is left.
    let (before, first_slot, stride, carries, round) = Tape::with(|tape| {
        let (before, first_slot, stride) = (tape.stream, tape.slot(), tape.words.len());
        let (step, rounds) = (tape.word(0), tape.word(count));
        let (carries, round) = tape.begin_loop(rounds, count, first);
        let passed = tape.integer(Integer::Mul, round, step);
        let base = Some(tape.integer(Integer::Add, first_slot, passed));
        tape.stream = Place { base, offset: 0, draws: 0, ..before };
        (before, first_slot, stride, carries, record_float(tape, round))
    });
    let next = same_rounds(count, &mut || {
        let going = condition.map(|condition| condition(&carries));
        if let Some(going) = going {
            if Tape::with(|tape| tape.stream.draws) > 0 {
                super::fail(
                    "the condition of a loop draws a random number; draw in its body".into(),
                );
            }
            record([going.0], |[mask]| Op::Exit(mask));
        }
        let next = body(round, &carries).into_iter().zip(&carries);
        next.map(|(next, &now)| going.map_or(next, |going| Traced::select(going, next, now)))
            .collect()
    });
    Tape::with(|tape| {
        tape.end_loop(&carries, &next);
        let Place { draws: each, may_be_short, skips, .. } = tape.stream;
        tape.stream = before;
        if each > 0 {
            let all = each.saturating_mul(count.into());
            tape.words[stride] = each as u32;
            let passed = tape.word(all as u32);
            tape.stream = Place {
                base: Some(tape.integer(Integer::Add, first_slot, passed)),
                offset: 0,
                draws: before.draws.saturating_add(all),
                may_be_short: may_be_short || condition.is_some(),
                // The draws of the next round follow any short loop within this one.
                skips: skips || may_be_short,
            };
        }
    });
    carries
}

impl Tape {
    /// Records a loop without a state or draws, whose `body` is known to be the same in every round.
    pub(crate) fn counted(count: u32, body: impl FnOnce(Traced)) {
        body(Self::with(|tape| {
            let rounds = tape.word(count);
            let (_, round) = tape.begin_loop(rounds, count, &[]);
            record_float(tape, round)
        }));
        Self::with(|tape| tape.end_loop(&[], &[]));
    }
}

fn record_float(tape: &mut Tape, word: Traced) -> Traced {
    tape.apply([word], |[word]| Op::Float(word))
}

/// Records `round` again and again in the same place, and fails the recording if it ever differs.
/// The last one stays on the tape, and this gives its results.
fn same_rounds(count: u32, round: &mut dyn FnMut() -> Vec<Traced>) -> Vec<Traced> {
    let ([ops, constants, words, bounds], stream) = Tape::with(|tape| (lengths(tape), tape.stream));
    let (mut first, mut index) = (None, 0);
    loop {
        // A scope for each round keeps it from using a number that an earlier one left behind.
        Tape::with(Tape::open_scope);
        let next = round();
        let last = Tape::with(|tape| {
            let this = Round {
                next: next.iter().map(|&value| tape.id(value)).collect(),
                ops: tape.ops[ops..].to_vec(),
                constants: tape.constants[constants..]
                    .iter()
                    .map(|value| value.to_bits())
                    .collect(),
                words: tape.words[words..].to_vec(),
                bounds: tape.bounds[bounds..].to_vec(),
            };
            tape.close_scope();
            tape.compared += this.ops.len() + 16;
            if first.as_ref().is_some_and(|first| *first != this) {
                tape.fail(format!(
                    "the body of a loop does something else in round {index} than in round 0; whatever changes \
                     must come from the loop's state, the index of the round, or a table"
                ));
            }
            index += 1;
            if index >= count || !tape.is_sound() || (index > 1 && tape.compared > MAX_COMPARED) {
                return Some(this.next.iter().map(|&id| tape.node(id)).collect());
            }
            first.get_or_insert(this);
            tape.ops.truncate(ops);
            tape.constants.truncate(constants);
            tape.words.truncate(words);
            tape.bounds.truncate(bounds);
            tape.stream = stream;
            None
        });
        if let Some(next) = last {
            return next;
        }
    }
}
