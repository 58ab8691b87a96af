//! Running a program with one tensor operation for each of its own.

use burn::tensor::backend::Backend;
use burn::tensor::{Bool, Tensor};
use throng_math::program::{Binary, Compare, Id, Op, Trace, Unary};

use crate::Placement;

/// A number for all elements, or a tensor whose axes have the tile's lengths or 1.
#[derive(Clone)]
pub(super) enum Value<B: Backend> {
    Number(f64),
    Tensor(Tensor<B, 3>),
    Mask(Tensor<B, 3, Bool>),
    Word(u32),
}

impl<B: Backend> Value<B> {
    pub(super) fn word(&self) -> u32 {
        if let Self::Word(word) = self {
            *word
        } else {
            unreachable!("the tracer keeps words apart")
        }
    }
}

/// Serves the inputs, draws, lookups and tallies of a program, given their operands.
pub(super) type Ports<'a, B> = &'a mut dyn FnMut(Op, Vec<Value<B>>) -> Value<B>;

/// Whether `mask` is known to fail everywhere. This waits for the device.
fn fails_everywhere<B: Backend>(mask: Tensor<B, 3, Bool>) -> bool {
    let count = mask.int().sum();
    B::sync(&count.device()).is_ok()
        && count.try_into_data().is_ok_and(|data| data.iter::<i64>().eq([0]))
}

pub(super) struct Evaluator<B: Backend> {
    pub trace: Trace,
    pub placement: Placement<B>,
    last_uses: Vec<usize>,
}

fn broadcast<const N: usize>(shapes: [[usize; 3]; N]) -> [usize; 3] {
    [0, 1, 2].map(|axis| shapes.iter().map(|shape| shape[axis]).max().unwrap_or(1))
}

impl<B: Backend> Evaluator<B> {
    /// `trace` must have been lowered.
    pub(super) fn new(trace: Trace, placement: Placement<B>) -> Self {
        Self { last_uses: trace.program.last_uses(), trace, placement }
    }

    pub(super) fn full(&self, shape: [usize; 3], value: f64) -> Tensor<B, 3> {
        Tensor::full(shape, value, (&self.placement.device, self.placement.precision.dtype()))
    }

    fn tensor(&self, value: Value<B>) -> Tensor<B, 3> {
        match value {
            Value::Number(number) => self.full([1; 3], number),
            Value::Tensor(tensor) => tensor,
            Value::Mask(_) | Value::Word(_) => {
                unreachable!("the tracer keeps these apart from numbers")
            }
        }
    }

    /// `value` with every axis at full length, in memory of its own: some backends sum views wrongly.
    pub(super) fn spread(&self, value: Value<B>, shape: [usize; 3]) -> Tensor<B, 3> {
        match value {
            Value::Number(number) => self.full(shape, number),
            Value::Tensor(tensor) if tensor.dims() == shape => tensor,
            value => self.full(shape, 1.0) * self.tensor(value),
        }
    }

    /// Runs the program on a tile of `shape`.
    pub(super) fn run(
        &self,
        shape: [usize; 3],
        input: Ports<'_, B>,
        output: &mut dyn FnMut(Tensor<B, 3>),
    ) {
        let ops = self.trace.program.ops();
        let mut results: Vec<Option<Value<B>>> = vec![None; ops.len()];
        let (mut at, mut loops) = (0, Vec::new());
        while let Some(&op) = ops.get(at) {
            let mut operands = Vec::new();
            op.for_each_operand(|id| operands.extend(results[id as usize].clone()));
            // An operand that is no longer shared can be overwritten in place.
            op.for_each_operand(|id: Id| {
                drop(results[id as usize].take_if(|_| self.last_uses[id as usize] == at))
            });
            let mut operands = operands.into_iter();
            let mut next = || operands.next().expect("operands come before their use");
            match op {
                Op::Input(_) | Op::Draw(..) | Op::Lookup(..) | Op::Tally(..) => {
                    results[at] = Some(input(op, operands.collect()))
                }
                Op::Output(_, _, None) => output(self.spread(next(), shape)),
                Op::Output(..) => {
                    output(self.spread(self.binary(Binary::Mul, next(), next()), shape))
                }
                Op::Next(carry, _) => results[carry as usize] = operands.next_back(),
                Op::Loop(..) => match next().word() {
                    0 => at = end_of_loop(ops, at),
                    rounds => {
                        loops.push((at, 0_u32, rounds));
                        results[at] = Some(Value::Word(0));
                    }
                },
                Op::Exit(_) => {
                    // Looking makes the host wait, so it does so less often than once a round.
                    let (start, round, _) = loops[loops.len() - 1];
                    let is_due = round.is_power_of_two() || round % 32 == 0;
                    if is_due
                        && matches!(next(), Value::Mask(mask) if fails_everywhere(mask.clone()))
                    {
                        loops.pop();
                        at = end_of_loop(ops, start);
                    }
                }
                Op::End => match loops.last_mut() {
                    Some((start, round, rounds)) if *round + 1 < *rounds => {
                        (at, *round) = (*start, *round + 1);
                        results[at] = Some(Value::Word(*round));
                    }
                    _ => drop(loops.pop()),
                },
                _ => results[at] = Some(self.compute(op, next)),
            }
            at += 1;
        }
    }

    fn compute(&self, op: Op, mut next: impl FnMut() -> Value<B>) -> Value<B> {
        let mask = |value| {
            if let Value::Mask(mask) = value {
                mask
            } else {
                unreachable!("the tracer keeps masks apart from numbers")
            }
        };
        match op {
            Op::Constant(slot) => Value::Number(self.trace.constants[slot as usize]),
            Op::Literal(bits) => Value::Number(f64::from_bits(bits)),
            Op::Word(slot) => Value::Word(self.trace.words[slot as usize]),
            Op::WordLiteral(word) => Value::Word(word),
            Op::Integer(op, ..) => Value::Word(op.apply(next().word(), next().word())),
            Op::Float(_) => Value::Number(next().word().into()),
            Op::Carry(_) => next(),
            Op::Unary(op, _) => self.unary(op, next()),
            Op::Binary(op, ..) => self.binary(op, next(), next()),
            Op::MulAdd(..) => {
                self.binary(Binary::Add, self.binary(Binary::Mul, next(), next()), next())
            }
            Op::Compare(op, ..) => {
                let (a, b) = (self.tensor(next()), self.tensor(next()));
                let shape = broadcast([a.dims(), b.dims()]);
                let (a, b) =
                    (self.spread(Value::Tensor(a), shape), self.spread(Value::Tensor(b), shape));
                Value::Mask(match op {
                    Compare::Lower => a.lower(b),
                    Compare::LowerEqual => a.lower_equal(b),
                    Compare::Equal => a.equal(b),
                })
            }
            Op::And(..) | Op::Or(..) => {
                let (a, b) = (mask(next()), mask(next()));
                let shape = broadcast([a.dims(), b.dims()]);
                let (a, b) = (a.expand(shape), b.expand(shape));
                Value::Mask(if matches!(op, Op::And(..)) { a.bool_and(b) } else { a.bool_or(b) })
            }
            Op::Not(_) => Value::Mask(mask(next()).bool_not()),
            Op::Select(..) => {
                let (mask, then, otherwise) =
                    (mask(next()), self.tensor(next()), self.tensor(next()));
                let shape = broadcast([mask.dims(), then.dims(), otherwise.dims()]);
                let [then, otherwise] =
                    [then, otherwise].map(|branch| self.spread(Value::Tensor(branch), shape));
                Value::Tensor(otherwise.mask_where(mask.expand(shape), then))
            }
            other => unreachable!("{other:?} is not arithmetic"),
        }
    }

    fn unary(&self, op: Unary, x: Value<B>) -> Value<B> {
        // NdArray's `recip` is only an estimate.
        let recip = |x: Tensor<B, 3>| x.ones_like() / x;
        let x = match x {
            Value::Number(number) => return Value::Number(op.apply(number)),
            x => self.tensor(x),
        };
        Value::Tensor(match op {
            Unary::Copy => x,
            Unary::Neg => -x,
            Unary::Abs => x.abs(),
            Unary::Floor => x.floor(),
            Unary::Round => x.round(),
            Unary::Sqrt => x.sqrt(),
            Unary::Rsqrt => recip(x.sqrt()),
            Unary::RsqrtCubed => recip(x.clone().sqrt() * x),
            Unary::Exp => x.exp(),
            Unary::Ln => x.log(),
            Unary::Sin => x.sin(),
            Unary::Cos => x.cos(),
            special => unreachable!("{special:?} is lowered"),
        })
    }

    fn binary(&self, op: Binary, a: Value<B>, b: Value<B>) -> Value<B> {
        use Value::{Number, Tensor};
        Tensor(match (op, a, b) {
            (_, Number(a), Number(b)) => return Number(op.apply(a, b)),
            (Binary::Add, Tensor(x), Number(c)) | (Binary::Add, Number(c), Tensor(x)) => {
                x.add_scalar(c)
            }
            (Binary::Mul, Tensor(x), Number(c)) | (Binary::Mul, Number(c), Tensor(x)) => {
                x.mul_scalar(c)
            }
            (Binary::Sub, Tensor(x), Number(c)) => x.sub_scalar(c),
            (Binary::Add, a, b) => self.tensor(a) + self.tensor(b),
            (Binary::Sub, a, b) => self.tensor(a) - self.tensor(b),
            (Binary::Mul, a, b) => self.tensor(a) * self.tensor(b),
            (Binary::Div, a, b) => self.tensor(a) / self.tensor(b),
            (Binary::Pow | Binary::Atan2 | Binary::Hypot, ..) => unreachable!("{op:?} is lowered"),
        })
    }
}

fn end_of_loop(ops: &[Op], start: usize) -> usize {
    let mut depth = 0;
    let closes = |op: &Op| {
        depth += i32::from(matches!(op, Op::Loop(..))) - i32::from(matches!(op, Op::End));
        depth == 0
    };
    start + ops[start..].iter().position(closes).expect("loops are balanced")
}
