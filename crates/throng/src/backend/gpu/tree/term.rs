//! A term between one target and a run of sorted rows.

use std::sync::Arc;

use cubecl::ir::Variable;
use throng_math::program::{Input, Op, Program, Side};

use super::cells::Tree;
use super::scheme::square;
use crate::backend::gpu::code::Code;
use crate::backend::gpu::formula::{Formula, product};

/// A term's program, and the numbers of its parameters and of its constants.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::backend::gpu) struct TermCode {
    pub program: Arc<Program>,
    pub numbers: [usize; 2],
}

/// The term, as one thread sees it.
pub(super) struct Term<'a> {
    pub tree: Tree<'a>,
    pub outputs: usize,
    /// The columns of the thread's target.
    pub target: Vec<Variable>,
    /// The source that is the target, if any is.
    own: Variable,
    formula: Formula<'a>,
    parameters: Vec<Variable>,
}

impl<'a> Term<'a> {
    /// Takes a kernel's last arguments, for the target at this `place`.
    pub(super) fn new(
        code: &mut Code,
        tree: Tree<'a>,
        term: &'a TermCode,
        place: Variable,
    ) -> Self {
        Self {
            outputs: term.program.outputs(Side::Target),
            target: tree.thread.row(code, tree.rows, 0, place),
            own: code.select(tree.thread.within, place, u32::MAX),
            parameters: code.scalars(code.float, term.numbers[0]),
            formula: Formula::new(code, &term.program, term.numbers[1]),
            tree,
        }
    }

    /// The outputs with the columns of a `source`, if the target were `at` this position.
    pub(super) fn evaluate(
        &self,
        code: &mut Code,
        at: &[Variable],
        source: &[Variable],
    ) -> Vec<Variable> {
        let deltas: Vec<_> = at.iter().zip(source).map(|(&at, &x)| code.sub(x, at)).collect();
        let outputs = self.formula.write(code, 1, |code, op, addend| {
            vec![match op {
                Op::Input(Input::Target(column)) => self.target[column],
                Op::Input(Input::Source(column)) => source[column],
                Op::Input(Input::Parameter(index)) => self.parameters[index],
                Op::Input(Input::Delta(axis)) => deltas[axis],
                Op::Input(Input::Distance2) => match addend {
                    Some(addend) => {
                        deltas.iter().fold(addend[0], |sum, &x| code.mul_add(x, x, sum))
                    }
                    None => square(code, &deltas),
                },
                _ => unreachable!("a pair formula reads two rows"),
            }]
        });
        outputs.into_iter().map(|copies| product(code, copies[0])).collect()
    }

    /// Calls `take` with the outputs of each row from `start` to `end`, but the target's own. They are all
    /// sources, or all proxies of one cell.
    pub(super) fn for_each(
        &self,
        code: &mut Code,
        [start, end]: [Variable; 2],
        take: impl FnOnce(&mut Code, Vec<Variable>),
    ) {
        let (thread, zero) = (self.tree.thread, code.number(0.0));
        let mut at = self.target[..thread.scheme.dimension].to_vec();
        if thread.scheme.is_expanded() {
            let origin = self.tree.origin(code, start);
            at.iter_mut().zip(origin).for_each(|(at, origin)| *at = code.sub(*at, origin));
        }
        code.repeat(start, end, |code, row| {
            let (source, counts) =
                (thread.row(code, self.tree.rows, 1, row), code.not_equal(row, self.own));
            let outputs = self.evaluate(code, &at, &source);
            let kept = outputs.into_iter().map(|value| code.select(counts, value, zero)).collect();
            take(code, kept);
        });
    }
}
