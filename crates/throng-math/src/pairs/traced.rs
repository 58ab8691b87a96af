//! Pairs and vectors of any dimension for the tracer.

use std::cell::Cell;
use std::ops::{Add, Div, Mul, Neg, Sub};

use super::formula::nearest_image;
use super::terms::Term;
use super::{Layout, Pair, PairInputs, Vector};
use crate::program::{Input, Tape, Trace, Traced, fail, input, trace};
use crate::real::{Output, Sink, sealed::Sealed};

/// The program of `term` on rows of this layout, or why there is none.
pub fn trace_term(term: &impl Term, layout: Layout) -> Result<Trace, String> {
    trace(|| term.eval(&TracedRows::new(layout), &mut ()))
}

/// A vector whose components are kept on the tape, so that it can be `Copy`.
#[derive(Clone, Copy)]
pub struct TracedVector {
    first: usize,
    dimension: usize,
}

impl TracedVector {
    fn from_fn(dimension: usize, component: impl FnMut(usize) -> Traced) -> Self {
        let components = (0..dimension).map(component).collect();
        Self { first: Tape::with(|tape| tape.keep(components)), dimension }
    }
}

macro_rules! operators {
    ($($op:ident $method:ident $other:ty, $part:expr;)*) => {
        $(impl $op<$other> for TracedVector {
            type Output = Self;
            fn $method(self, other: $other) -> Self {
                Self::from_fn(self.dimension, |axis| self.get(axis).$method($part(other, axis)))
            }
        })*
    };
}
operators! {
    Add add Self, Self::get;
    Sub sub Self, Self::get;
    Mul mul Traced, |number: Traced, _| number;
    Div div Traced, |number: Traced, _| number;
}

impl Neg for TracedVector {
    type Output = Self;
    fn neg(self) -> Self {
        self.map(Neg::neg)
    }
}

impl Sealed for TracedVector {}

impl Output<Traced> for TracedVector {
    fn drain(self, sink: &mut impl Sink<Traced>) {
        (0..self.dimension).for_each(|axis| sink.put(self.get(axis)));
    }
}

impl Vector<Traced> for TracedVector {
    fn dimension(self) -> usize {
        self.dimension
    }

    fn get(self, axis: usize) -> Traced {
        if axis >= self.dimension {
            return fail(format!(
                "it reads axis {axis} of a vector of dimension {}",
                self.dimension
            ));
        }
        Tape::with(|tape| tape.kept(self.first + axis))
    }

    fn map(self, mut function: impl FnMut(Traced) -> Traced) -> Self {
        Self::from_fn(self.dimension, |axis| function(self.get(axis)))
    }
}

pub(super) struct TracedRows {
    layout: Layout,
    displacement: Cell<Option<TracedVector>>,
    r2: Cell<Option<Traced>>,
}

/// What is in `cell`, or a new value if there is none, or its `sample` is from a loop that has ended.
fn cached<T: Copy>(cell: &Cell<Option<T>>, sample: fn(T) -> Traced, make: impl FnOnce() -> T) -> T {
    let known = cell.get().filter(|&value| {
        let sample = sample(value);
        Tape::with(|tape| tape.holds(sample))
    });
    let value = known.unwrap_or_else(make);
    cell.set(Some(value));
    value
}

impl TracedRows {
    pub(super) fn new(layout: Layout) -> Self {
        Self { layout, displacement: Cell::new(None), r2: Cell::new(None) }
    }

    fn column(side: usize, column: usize) -> Traced {
        input([Input::Target, Input::Source][side](column))
    }

    fn value(&self, side: usize, column: usize) -> Traced {
        let (given, name) = (self.layout.values[side], ["target", "source"][side]);
        if column >= given {
            return fail(format!(
                "it reads {name} value {column}, but each {name} has {given}; supply them with `with_{name}_values`"
            ));
        }
        Self::column(side, self.layout.dimension + column)
    }

    fn vector(&self, component: impl FnMut(usize) -> Traced) -> TracedVector {
        TracedVector::from_fn(self.layout.dimension, component)
    }
}

impl Sealed for TracedRows {}

impl Pair<Traced> for TracedRows {
    type Vector = TracedVector;

    fn r2(&self) -> Traced {
        cached(
            &self.r2,
            |r2| r2,
            || match self.layout.periodic {
                true => self.displacement().dot(self.displacement()),
                false => input(Input::Distance2),
            },
        )
    }

    fn displacement(&self) -> TracedVector {
        let component = |axis| {
            let (delta, side) = (input(Input::Delta(axis)), self.layout.parameters + 2 * axis);
            if self.layout.periodic {
                nearest_image(delta, self.parameter(side), self.parameter(side + 1))
            } else {
                delta
            }
        };
        cached(&self.displacement, |vector| vector.get(0), || self.vector(component))
    }

    fn target_position(&self) -> TracedVector {
        self.vector(|axis| Self::column(0, axis))
    }
    fn source_position(&self) -> TracedVector {
        self.vector(|axis| Self::column(1, axis))
    }
    fn target_value(&self, column: usize) -> Traced {
        self.value(0, column)
    }
    fn source_value(&self, column: usize) -> Traced {
        self.value(1, column)
    }
    fn target_vector(&self, column: usize) -> TracedVector {
        self.vector(|axis| self.value(0, column.saturating_add(axis)))
    }
    fn source_vector(&self, column: usize) -> TracedVector {
        self.vector(|axis| self.value(1, column.saturating_add(axis)))
    }
}

impl PairInputs<Traced> for TracedRows {
    fn parameter(&self, index: usize) -> Traced {
        input(Input::Parameter(index))
    }
    fn cutoff2(&self) -> Traced {
        self.parameter(self.layout.cutoff_parameter())
    }
    fn target_extra(&self, index: usize) -> Traced {
        Self::column(0, self.layout.dimension + self.layout.values[0] + index)
    }
    fn source_extra(&self, index: usize) -> Traced {
        Self::column(1, self.layout.dimension + self.layout.values[1] + index)
    }
    fn source_extras(&self) -> usize {
        self.layout.extras[1]
    }
    fn mutual(&self) -> bool {
        self.layout.mutual
    }
}
