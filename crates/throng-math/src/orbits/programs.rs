//! The formulas as programs, for kernels and for tensors.

use std::sync::OnceLock;

use super::{MARGIN, Triple, count_since, drift, may_leave, may_meet, without_central_pull};
use crate::program::{Input, Trace, Traced, input, trace};
use crate::real::{Real, Sink};

/// A formula of columns. Each vector among them has as many as the bodies have dimensions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Routine {
    /// [`drift`]: from a position, a velocity, mu and the step, the next position and velocity.
    Kepler,
    /// [`without_central_pull`], of an acceleration, a position and mu.
    Perturbation,
    /// [`may_meet`] as 1 or 0, of a displacement, a sweep, and the two distances.
    Meeting,
    /// [`count_since`], of a body's offset from the centre, the two counts, the distance of escape,
    /// and a number that is above 0 if it may meet another.
    Tally,
}

impl Routine {
    /// Its program, in 1 to 3 dimensions. `double` says whether the numbers are f64.
    pub fn program(self, dimension: usize, double: bool) -> &'static Trace {
        static PROGRAMS: [[[OnceLock<Trace>; 2]; 3]; 4] =
            [const { [const { [const { OnceLock::new() }; 2] }; 3] }; 4];
        PROGRAMS[self as usize][dimension - 1][usize::from(double)].get_or_init(|| {
            trace(|| self.record(dimension, double)).expect("it reads nothing that is missing")
        })
    }

    fn record(self, dimension: usize, double: bool) {
        let (zero, one) = (Traced::literal(0.0), Traced::literal(1.0));
        let vector = |index: usize| -> Triple<Traced> {
            let component = |axis| input(Input::Column(index * dimension + axis));
            std::array::from_fn(|axis| if axis < dimension { component(axis) } else { zero })
        };
        let after = |vectors: usize, at: usize| input(Input::Column(vectors * dimension + at));
        let put = |values: &[Traced]| values.iter().for_each(|&value| ().put(value));
        match self {
            Self::Kepler => {
                let state = drift([vector(0), vector(1)], after(2, 0), after(2, 1), double);
                state.iter().for_each(|vector| put(&vector[..dimension]));
            }
            Self::Perturbation => {
                put(&without_central_pull(vector(0), vector(1), after(2, 0))[..dimension]);
            }
            Self::Meeting => {
                let near = may_meet([vector(0), vector(1)], [after(2, 0), after(2, 1)], MARGIN);
                put(&[Traced::select(near, one, zero)]);
            }
            Self::Tally => {
                let saw = may_leave(vector(0), after(1, 2)) | after(1, 3).greater(zero);
                put(&count_since([after(1, 0), after(1, 1)], saw));
            }
        }
    }
}
