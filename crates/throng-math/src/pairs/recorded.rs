//! A closure over the tracer as a formula.

use super::{Declared, Formula, PairInputs};
use crate::program::{Input, Trace, Traced, input, trace};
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

    fn outputs<R: Real>(&self, rows: &impl PairInputs<R>, sink: &mut impl Sink<R>) {
        assert!(R::RECORDS, "a closure runs only on the tracer");
        let mut value = rows.r2();
        R::visit_traced(&mut value, &mut |r2| *r2 = self.0.call(|_| *r2)[0]);
        sink.put(value);
    }

    fn declared(&self) -> Option<Declared> {
        None
    }
}
