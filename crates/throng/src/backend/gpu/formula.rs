//! A program as kernel code.

use cubecl::ir::{Arithmetic, Operation, Variable};
use throng_math::program::{Binary, Compare, Input, Integer, Op, Program, Unary};

use super::code::{Code, WORD};
use super::resume::Resume;

/// A program, and the launch arguments that hold its numbers.
pub(super) struct Formula<'a> {
    program: &'a Program,
    constants: Vec<Variable>,
    words: Vec<Variable>,
}

/// An output: a number, or two to be multiplied.
pub(super) type Product = (Variable, Option<Variable>);

/// Serves an input, a draw, a lookup or a tally for every copy. It is given each operand's copies
/// in turn.
///
/// A squared distance may be given an addend for each copy: its sum can start there, which saves an
/// instruction in every softened law. Compilers drop the plain one if nothing else reads it.
pub(super) type Ports<'a> = &'a mut dyn FnMut(&mut Code, Op, Option<&[Variable]>) -> Vec<Variable>;

impl<'a> Formula<'a> {
    /// Takes the next scalar arguments: `constants` floats, and the program's words.
    pub(super) fn new(code: &mut Code, program: &'a Program, constants: usize) -> Self {
        let words = program.ops().iter().filter(|op| matches!(op, Op::Word(_))).count();
        Self {
            program,
            constants: code.scalars(code.float, constants),
            words: code.scalars(WORD, words),
        }
    }

    /// Writes `copies` evaluations side by side, and gives their outputs as `[output][copy]`.
    pub(super) fn write(
        &self,
        code: &mut Code,
        copies: usize,
        mut ports: impl FnMut(&mut Code, Op, Option<&[Variable]>) -> Vec<Variable>,
    ) -> Vec<Vec<Product>> {
        self.write_resumed(code, copies, &mut ports, None)
    }

    /// The same with loops that go on where `resume` says, and stop when its fuel runs out.
    pub(super) fn write_resumed(
        &self,
        code: &mut Code,
        copies: usize,
        ports: Ports<'_>,
        resume: Option<&Resume>,
    ) -> Vec<Vec<Product>> {
        let (mut results, mut outputs, mut loops): (Vec<Vec<Variable>>, _, _) =
            (Vec::new(), Vec::new(), Vec::new());
        let (ops, distance) = (self.program.ops(), Op::Input(Input::Distance2));
        for (at, &op) in ops.iter().enumerate() {
            let (mut values, mut operands) = (Vec::new(), Vec::new());
            op.for_each_operand(|id| operands.extend(&results[id as usize]));
            match (op, resume) {
                (Op::Input(_), _) => values = ports(code, op, None),
                (Op::Tally(..), Some(resume)) => {
                    resume.once(code, at, |code| drop(ports(code, op, Some(&operands))))
                }
                (Op::Draw(..) | Op::Lookup(..) | Op::Tally(..), _) => {
                    values = ports(code, op, Some(&operands))
                }
                (Op::Binary(Binary::Add, a, b) | Op::Binary(Binary::Add, b, a), _)
                    if ops[a as usize] == distance =>
                {
                    values = ports(code, distance, Some(&results[b as usize]))
                }
                (Op::Carry(_), Some(resume)) => values = resume.carry(code, at, &operands),
                (Op::Loop(..), _) => {
                    let (first, count) =
                        (resume.map(|resume| resume.first_round(code, at)), operands[0]);
                    let round = code.open_loop();
                    resume.iter().for_each(|resume| resume.begin_round(code));
                    loops.push((at, round, first, count));
                    values = vec![round; copies];
                }
                (Op::Exit(_), _) => {
                    let going =
                        operands.into_iter().reduce(|a, b| code.or(a, b)).expect("there is a copy");
                    let (over, (start, .., count)) = (code.not(going), loops[loops.len() - 1]);
                    code.when(over, |code| {
                        resume.iter().for_each(|resume| resume.exit(code, start, count));
                        code.leave();
                    });
                }
                (Op::Next(..), _) => {
                    resume.iter().for_each(|resume| resume.unless_suspended(code, at));
                    (0..copies).for_each(|copy| code.set(operands[copy], operands[copies + copy]));
                }
                (Op::End, _) => {
                    let (start, round, first, count) = loops.pop().expect("loops are balanced");
                    resume.iter().for_each(|resume| resume.end_round(code, start, at));
                    match first {
                        Some(first) => code.close_loop(round, first, count),
                        None => code.close_loop(round, 0, count),
                    }
                    resume.iter().for_each(|resume| resume.after_loop(code, start, count));
                }
                (Op::Output(_, _, factor), _) => {
                    let product =
                        |copy: usize| (operands[copy], factor.map(|_| operands[copies + copy]));
                    outputs.push((0..copies).map(product).collect());
                }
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
            Op::Word(slot) => self.words[slot as usize],
            // A variable, or the shader compiler rejects the constant products of Philox for overflowing.
            Op::WordLiteral(word) => code.cell(word),
            Op::Integer(Integer::Add, a, b) => code.add(get(a), get(b)),
            Op::Integer(Integer::Sub, a, b) => code.sub(get(a), get(b)),
            Op::Integer(Integer::Mul, a, b) => code.mul(get(a), get(b)),
            Op::Integer(Integer::Div, a, b) => code.div(get(a), get(b)),
            Op::Integer(Integer::Min, a, b) => code.min(get(a), get(b)),
            Op::Float(a) => code.cast(get(a), code.float),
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
        special => unreachable!("{special:?} is lowered"),
    };
    code.unary(operation, x)
}

/// The value of an output.
pub(super) fn product(code: &mut Code, (a, b): Product) -> Variable {
    b.map_or(a, |b| code.mul(a, b))
}
