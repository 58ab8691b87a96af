//! The recording that [`Traced`] numbers write to.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::traced::Value;
use super::{Draw, Id, Input, Integer, Op, Program, Trace, Traced, Unary};

const MAX_OPS: usize = 200_000;
/// Kernel arguments are few, so constants past this many become part of the structure.
const MAX_CONSTANTS: usize = 256;

/// The recording in progress on this thread. Masks and words are kept as [`Traced`] too.
#[derive(Default)]
pub(crate) struct Tape {
    pub(super) ops: Vec<Op>,
    pub(super) constants: Vec<f64>,
    pub(super) words: Vec<u32>,
    pub(super) bounds: Vec<u32>,
    pub(super) stream: Place,
    /// How many operations have been recorded again only to be compared.
    pub(super) compared: usize,
    scopes: Vec<u64>,
    vectors: Vec<Traced>,
    fault: Option<String>,
}

/// How far the draws have come in the random stream.
#[derive(Clone, Copy, Default)]
pub(super) struct Place {
    /// The next slot is this word, or else 0, plus `offset`.
    pub base: Option<Traced>,
    pub offset: u32,
    /// The slots so far, with those of every round of the loops that have ended.
    pub draws: u64,
    /// Whether a loop that drew may have been left early.
    pub may_be_short: bool,
    /// See [`Trace::skips_draws`].
    pub skips: bool,
}

thread_local! {
    static TAPE: RefCell<Option<Tape>> = const { RefCell::new(None) };
}

/// Records what `formula` does, or says why it cannot be run.
pub(crate) fn trace(formula: impl FnOnce()) -> Result<Trace, String> {
    /// Puts back the outer recording, also when the formula panics.
    struct Outer(Option<Tape>);
    impl Drop for Outer {
        fn drop(&mut self) {
            TAPE.set(self.0.take());
        }
    }
    let mut tape = Tape { ops: Vec::with_capacity(64), ..Tape::default() };
    tape.open_scope();
    let _outer = Outer(TAPE.replace(Some(tape)));
    formula();
    TAPE.take().expect("it was set above").finish()
}

/// Makes the recording fail with `reason`, and gives a stand-in to carry on with.
pub(crate) fn fail(reason: String) -> Traced {
    Tape::with(|tape| tape.fail(reason))
}

/// Records an operation on `operands`.
pub(crate) fn record<const N: usize>(
    operands: [Traced; N],
    op: impl FnOnce([Id; N]) -> Op,
) -> Traced {
    Tape::with(|tape| tape.apply(operands, op))
}

/// Records the reading of an input.
pub(crate) fn input(input: Input) -> Traced {
    Tape::with(|tape| tape.push(Op::Input(input)))
}

impl Tape {
    /// Outside a recording there is a blank tape, whose results no recording will accept.
    pub(crate) fn with<T>(work: impl FnOnce(&mut Self) -> T) -> T {
        TAPE.with_borrow_mut(|tape| match tape {
            Some(tape) => work(tape),
            None => work(&mut Self::default()),
        })
    }

    fn finish(self) -> Result<Trace, String> {
        let Self {
            ops, constants, words, bounds, stream: Place { draws, skips, .. }, fault, ..
        } = self;
        if let Some(fault) = fault {
            return Err(fault);
        }
        if draws > u32::MAX.into() {
            return Err("one evaluation can make 2^32 - 1 draws at most".into());
        }
        let program = Arc::new(Program { ops });
        Ok(Trace { program, constants, words, bounds, draws, skips_draws: skips }.pruned())
    }

    /// Whether a recording is in progress, and has not failed.
    pub(super) fn is_sound(&self) -> bool {
        !self.scopes.is_empty() && self.fault.is_none()
    }

    pub(super) fn fail(&mut self, reason: String) -> Traced {
        self.fault.get_or_insert(reason);
        Traced(Value::Loose(0.0))
    }

    pub(super) fn open_scope(&mut self) {
        static SCOPES: AtomicU64 = AtomicU64::new(1);
        self.scopes.push(SCOPES.fetch_add(1, Ordering::Relaxed));
    }

    pub(super) fn close_scope(&mut self) {
        self.scopes.pop();
    }

    pub(super) fn push(&mut self, op: Op) -> Traced {
        if self.ops.len() >= MAX_OPS {
            return self
                .fail(format!("it has over {MAX_OPS} operations; write long loops with `repeat`"));
        }
        self.ops.push(op);
        self.node(self.ops.len() as Id - 1)
    }

    /// The result of an operation, for use in the present scope.
    pub(super) fn node(&self, id: Id) -> Traced {
        Traced(Value::Node { id, scope: self.scopes.last().copied().unwrap_or(0) })
    }

    pub(super) fn number(&mut self, value: f64, fixed: bool) -> Traced {
        if self.scopes.is_empty() {
            Traced(Value::Loose(value))
        } else if (fixed || self.constants.len() >= MAX_CONSTANTS) && (value as f32).is_finite() {
            self.push(Op::Literal(value.to_bits()))
        } else {
            self.constants.push(value);
            self.push(Op::Constant(self.constants.len() as u32 - 1))
        }
    }

    /// A word that is an argument of the kernel.
    pub(super) fn word(&mut self, value: u32) -> Traced {
        self.words.push(value);
        self.push(Op::Word(self.words.len() as u32 - 1))
    }

    pub(super) fn integer(&mut self, op: Integer, a: Traced, b: Traced) -> Traced {
        self.apply([a, b], |[a, b]| Op::Integer(op, a, b))
    }

    /// The slot of the next draw, as a word.
    pub(super) fn slot(&mut self) -> Traced {
        let offset = self.push(Op::WordLiteral(self.stream.offset));
        self.stream.base.map_or(offset, |base| self.integer(Integer::Add, base, offset))
    }

    /// The next random number.
    pub(crate) fn draw(&mut self, draw: Draw) -> Traced {
        let (slot, stream) = (self.slot(), &mut self.stream);
        (stream.offset, stream.draws) =
            (stream.offset.wrapping_add(1), stream.draws.saturating_add(1));
        stream.skips |= stream.may_be_short;
        self.apply([slot], |[slot]| Op::Draw(draw, slot))
    }

    /// Whether `value` can be used here: it is not from another recording, or a loop that has ended.
    pub(crate) fn holds(&self, value: Traced) -> bool {
        matches!(value.0, Value::Node { scope, .. } if self.scopes.contains(&scope))
    }

    pub(super) fn id(&mut self, value: Traced) -> Id {
        let value =
            if let Value::Loose(number) = value.0 { self.number(number, false) } else { value };
        match value.0 {
            Value::Node { id, .. } if self.holds(value) => id,
            _ => {
                self.fail("it uses a number that was computed outside it, or inside a loop or a round that has ended; pass it on in the loop's state".into());
                0
            }
        }
    }

    /// Keeps the components of a vector, and gives the position of the first.
    pub(crate) fn keep(&mut self, components: Vec<Traced>) -> usize {
        let first = self.vectors.len();
        self.vectors.extend(components);
        first
    }

    pub(crate) fn kept(&self, at: usize) -> Traced {
        self.vectors.get(at).copied().unwrap_or(Traced(Value::Node { id: 0, scope: 0 }))
    }

    /// Starts a loop of `count` rounds, a word that is at most `bound`. Gives its variables, and the
    /// index of the round.
    pub(super) fn begin_loop(
        &mut self,
        count: Traced,
        bound: u32,
        first: &[Traced],
    ) -> (Vec<Traced>, Traced) {
        let first: Vec<Id> = first.iter().map(|&value| self.id(value)).collect();
        let (count, slot) = (self.id(count), self.bounds.len() as u32);
        let carries = first.into_iter().map(|id| self.push(Op::Carry(id))).collect();
        self.bounds.push(bound);
        let round = self.push(Op::Loop(count, slot));
        self.open_scope();
        (carries, round)
    }

    pub(super) fn end_loop(&mut self, carries: &[Traced], next: &[Traced]) {
        let carries: Vec<Id> = carries.iter().map(|&carry| self.id(carry)).collect();
        let mut values = Vec::new();
        for &value in next {
            // Copying first lets variables trade places.
            let id = self.id(value);
            let copy = carries.contains(&id).then(|| self.push(Op::Unary(Unary::Copy, id)));
            values.push(copy.map_or(id, |copy| self.id(copy)));
        }
        for (carry, value) in carries.into_iter().zip(values) {
            self.push(Op::Next(carry, value));
        }
        self.push(Op::End);
        self.close_scope();
    }

    pub(super) fn apply<const N: usize>(
        &mut self,
        operands: [Traced; N],
        op: impl FnOnce([Id; N]) -> Op,
    ) -> Traced {
        let ids = operands.map(|operand| self.id(operand));
        self.push(op(ids))
    }
}
