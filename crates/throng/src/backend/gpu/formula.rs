//! A program as kernel code.

use cubecl::ir::{Arithmetic, Operation, Variable};
use throng_math::program::{Binary, Compare, Input, Op, Program, Unary};

use super::code::{Code, WORD};

/// A program, and the launch arguments that hold its numbers.
pub(super) struct Formula<'a> {
    program: &'a Program,
    constants: Vec<Variable>,
    counts: Vec<Variable>,
}

/// An output: a number, or two to be multiplied.
pub(super) type Product = (Variable, Option<Variable>);

impl<'a> Formula<'a> {
    /// Takes the next scalar arguments: `constants` floats, and a word for each loop.
    pub(super) fn new(code: &mut Code, program: &'a Program, constants: usize) -> Self {
        let loops = program.ops().iter().filter(|op| matches!(op, Op::Loop(_))).count();
        Self {
            program,
            constants: code.scalars(code.float, constants),
            counts: code.scalars(WORD, loops),
        }
    }

    /// Writes `copies` evaluations side by side, and gives their outputs as `[output][copy]`.
    /// `input` gives an input or a draw for every copy, plus an addend for each if there is one.
    ///
    /// Only a squared distance is asked for with an addend: its sum can start there, which saves an
    /// instruction in every softened law. Compilers drop the plain one if nothing else reads it.
    pub(super) fn write(
        &self,
        code: &mut Code,
        copies: usize,
        mut input: impl FnMut(&mut Code, Op, Option<&[Variable]>) -> Vec<Variable>,
    ) -> Vec<Vec<Product>> {
        let (mut results, mut outputs, mut loops): (Vec<Vec<Variable>>, _, _) =
            (Vec::new(), Vec::new(), Vec::new());
        let (ops, distance) = (self.program.ops(), Op::Input(Input::Distance2));
        for &op in ops {
            let mut values = Vec::new();
            match op {
                Op::Input(_) | Op::Draw(_) => values = input(code, op, None),
                Op::Binary(Binary::Add, a, b) | Op::Binary(Binary::Add, b, a)
                    if ops[a as usize] == distance =>
                {
                    values = input(code, distance, Some(&results[b as usize]))
                }
                Op::Loop(slot) => loops.push((code.open_loop(), self.counts[slot as usize])),
                Op::End => {
                    let (counter, count) = loops.pop().expect("loops are balanced");
                    code.close_loop(counter, 0, count);
                }
                Op::Next(carry, value) => (0..copies).for_each(|copy| {
                    code.set(results[carry as usize][copy], results[value as usize][copy])
                }),
                Op::Output(_, a, b) => outputs.push(
                    (0..copies)
                        .map(|copy| {
                            (results[a as usize][copy], b.map(|b| results[b as usize][copy]))
                        })
                        .collect(),
                ),
                _ => {
                    values = (0..copies)
                        .map(|copy| self.compute(code, op, |id| results[id as usize][copy]))
                        .collect()
                }
            }
            results.push(values);
        }
        outputs
    }

    fn compute(&self, code: &mut Code, op: Op, get: impl Fn(u32) -> Variable) -> Variable {
        match op {
            Op::Constant(slot) => self.constants[slot as usize],
            // Through a variable, or the shader compiler rejects constant expressions such as 1 / 0.
            Op::Literal(bits) => {
                code.value(Operation::Copy(code.number(f64::from_bits(bits))), code.float)
            }
            Op::Carry(a) => code.cell(get(a)),
            Op::Unary(op, a) => unary(code, op, get(a)),
            Op::Binary(Binary::Add, a, b) => code.add(get(a), get(b)),
            Op::Binary(Binary::Sub, a, b) => code.sub(get(a), get(b)),
            Op::Binary(Binary::Mul, a, b) => code.mul(get(a), get(b)),
            Op::Binary(Binary::Div, a, b) => code.div(get(a), get(b)),
            Op::MulAdd(a, b, c) => code.mul_add(get(a), get(b), get(c)),
            Op::Compare(Compare::Lower, a, b) => code.lower(get(a), get(b)),
            Op::Compare(Compare::LowerEqual, a, b) => code.lower_equal(get(a), get(b)),
            Op::Compare(Compare::Equal, a, b) => code.equal(get(a), get(b)),
            Op::And(a, b) => code.and(get(a), get(b)),
            Op::Or(a, b) => code.or(get(a), get(b)),
            Op::Not(a) => code.not(get(a)),
            Op::Select(mask, a, b) => code.select(get(mask), get(a), get(b)),
            other => unreachable!("{other:?} is lowered, or not arithmetic"),
        }
    }
}

fn unary(code: &mut Code, op: Unary, x: Variable) -> Variable {
    let operation = match op {
        Unary::Copy => return code.value(Operation::Copy(x), code.float),
        Unary::RsqrtCubed => {
            let root = unary(code, Unary::Rsqrt, x);
            let square = code.mul(root, root);
            return code.mul(square, root);
        }
        Unary::Neg => Arithmetic::Neg,
        Unary::Abs => Arithmetic::Abs,
        Unary::Floor => Arithmetic::Floor,
        Unary::Round => Arithmetic::Round,
        Unary::Sqrt => Arithmetic::Sqrt,
        Unary::Rsqrt => Arithmetic::InverseSqrt,
        Unary::Exp => Arithmetic::Exp,
        Unary::Ln => Arithmetic::Log,
        Unary::Sin => Arithmetic::Sin,
        Unary::Cos => Arithmetic::Cos,
    };
    code.unary(operation, x)
}

/// The value of an output.
pub(super) fn product(code: &mut Code, (a, b): Product) -> Variable {
    b.map_or(a, |b| code.mul(a, b))
}
