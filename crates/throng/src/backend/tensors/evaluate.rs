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
            Value::Mask(_) => unreachable!("the tracer keeps masks apart from numbers"),
        }
    }

    /// `value` with every axis at full length, in memory of its own: some backends sum views wrongly.
    fn spread(&self, value: Value<B>, shape: [usize; 3]) -> Tensor<B, 3> {
        match value {
            Value::Number(number) => self.full(shape, number),
            Value::Tensor(tensor) if tensor.dims() == shape => tensor,
            value => self.full(shape, 1.0) * self.tensor(value),
        }
    }

    /// Runs the program on a tile of `shape`. `input` serves inputs and draws.
    pub(super) fn run(
        &self,
        shape: [usize; 3],
        input: &mut dyn FnMut(Op) -> Value<B>,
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
                Op::Input(_) | Op::Draw(_) => results[at] = Some(input(op)),
                Op::Output(_, _, None) => output(self.spread(next(), shape)),
                Op::Output(..) => {
                    output(self.spread(self.binary(Binary::Mul, next(), next()), shape))
                }
                Op::Next(carry, _) => results[carry as usize] = operands.next_back(),
                Op::Loop(slot) => match self.trace.counts[slot as usize] {
                    0 => at = end_of_loop(ops, at),
                    rounds => loops.push((at, rounds)),
                },
                Op::End => match loops.last_mut() {
                    Some((start, left)) if *left > 1 => (at, *left) = (*start, *left - 1),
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
            (Binary::Pow, ..) => unreachable!("powers are lowered"),
        })
    }
}

fn end_of_loop(ops: &[Op], start: usize) -> usize {
    let mut depth = 0;
    let closes = |op: &Op| {
        depth += i32::from(matches!(op, Op::Loop(_))) - i32::from(matches!(op, Op::End));
        depth == 0
    };
    start + ops[start..].iter().position(closes).expect("loops are balanced")
}
