//! A closure over the tracer as a formula.

use super::traced::input;
use super::{Declared, Formula, Rows};
use crate::program::{Input, Op, Trace, Traced, trace};
use crate::real::{Real, Sink, sealed::Sealed};

/// A function of squared distance that was given as a closure.
#[derive(Clone, Debug)]
pub struct Recorded(Trace);

impl Recorded {
    /// Records `function`, or says why it cannot be run.
    #[doc(hidden)]
    pub fn new(function: impl FnOnce(Traced) -> Traced) -> Result<Self, String> {
        trace(|| ().put(function(input(Input::Distance2)))).map(Self)
    }

    /// The program, whose one input is the argument.
    #[doc(hidden)]
    pub fn trace(&self) -> &Trace {
        &self.0
    }
}

impl Sealed for Recorded {}

impl Formula for Recorded {
    const RADIAL: bool = true;
    const COMPILES: bool = false;

    fn outputs<R: Real>(&self, rows: &impl Rows<R>, sink: &mut impl Sink<R>) {
        let mut results = crate::program::Results::new(&self.0);
        for (at, &op) in self.0.program.ops().iter().enumerate() {
            match op {
                Op::Input(_) => results.set(at, rows.r2()),
                Op::Output(_, value, _) => sink.put(results.number(value)),
                _ => results.compute(at),
            }
        }
    }

    fn declared(&self) -> Option<Declared> {
        None
    }
}
