//! A profile's Taylor coefficients at many distances.

use crate::lanes::{Element, Isa, Pack, Register, WithRegister};
use crate::program::{Input, Machine, Ports, Trace};
use crate::real::{Real, Sink};

/// The points that are expanded at once. Every pack's width divides it.
pub(super) const BATCH: usize = 32;
const REGISTERS: usize = 4;

/// Runs a program that [`Trace::taylor`] made.
pub(super) trait Series {
    /// Writes each coefficient at the points with these two `columns`.
    fn expand(&mut self, columns: &[[f64; BATCH]; 2], coefficients: &mut [[f64; BATCH]]);
}

pub(super) fn new<'a>(isa: Isa, trace: &'a Trace, parameters: &'a [f64]) -> Box<dyn Series + 'a> {
    struct New<'a>(&'a Trace, &'a [f64]);
    impl<'a> WithRegister<f64> for New<'a> {
        type Output = Box<dyn Series + 'a>;
        fn run<S: Register<Element = f64>>(self) -> Self::Output {
            Box::new(OnLanes::<S> { machine: Machine::new(self.0), parameters: self.1 })
        }
    }
    f64::dispatch(isa, New(trace, parameters))
}

struct OnLanes<'a, S: Register> {
    machine: Machine<'a, S, REGISTERS>,
    parameters: &'a [f64],
}

struct Given<'a>([&'a [f64]; 2], &'a [f64]);

impl<S: Register<Element = f64>> Ports<Pack<S, REGISTERS>> for Given<'_> {
    #[inline(always)]
    fn input(&mut self, input: Input) -> Pack<S, REGISTERS> {
        match input {
            Input::Column(column) => Pack::load(self.0[column]),
            Input::Parameter(index) => Pack::constant(self.1[index]),
            _ => unreachable!("a profile reads only the distance"),
        }
    }
}

/// The coefficients that are still to come, and the first lane to write.
struct Taken<'a>(std::slice::IterMut<'a, [f64; BATCH]>, usize);

impl<S: Register<Element = f64>> Sink<Pack<S, REGISTERS>> for Taken<'_> {
    #[inline(always)]
    fn put(&mut self, value: Pack<S, REGISTERS>) {
        if let Some(row) = self.0.next() {
            value.store(&mut row[self.1..]);
        }
    }

    #[inline(always)]
    fn put_product(&mut self, a: Pack<S, REGISTERS>, b: Pack<S, REGISTERS>) {
        self.put(a * b);
    }
}

impl<S: Register<Element = f64>> Series for OnLanes<'_, S> {
    fn expand(&mut self, columns: &[[f64; BATCH]; 2], coefficients: &mut [[f64; BATCH]]) {
        S::vectorize(
            #[inline(always)]
            || {
                for first in (0..BATCH).step_by(REGISTERS * S::LANES) {
                    let mut given =
                        Given([&columns[0][first..], &columns[1][first..]], self.parameters);
                    let mut taken = Taken(coefficients.iter_mut(), first);
                    for prepare in [true, false] {
                        self.machine.run(prepare, &mut given, &mut taken);
                    }
                }
            },
        );
    }
}
