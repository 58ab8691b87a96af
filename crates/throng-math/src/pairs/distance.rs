//! Telling from a program whether it is the distance, which is all that a search can rank by.

use super::kernels::SquaredDistance;
use super::terms::Signed;
use super::{Layout, OfDistance, Radial, trace_term};
use crate::lanes::Register;
use crate::program::Trace;
use crate::real::Real;

/// What a search ranks by. Two squares may have one root, so the two do not have the same ties.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distance {
    /// r².
    Squared,
    /// Its square root.
    Root,
}

#[derive(Clone)]
struct Root;

impl Radial for Root {
    fn eval<R: Real>(&self, r2: R, []: [R; 0]) -> R {
        r2.sqrt()
    }
}

impl Distance {
    /// The distance that `trace`, the program of a ranked term on rows of this `layout`, computes.
    pub fn of(trace: &Trace, layout: Layout) -> Option<Self> {
        let is = |known: Result<Trace, String>| {
            known.is_ok_and(|known| {
                known.program == trace.program && known.constants == trace.constants
            })
        };
        if is(trace_term(&Signed(OfDistance(SquaredDistance), 1.0), layout)) {
            Some(Self::Squared)
        } else {
            is(trace_term(&Signed(OfDistance(Root), 1.0), layout)).then_some(Self::Root)
        }
    }

    /// The value at the squared distance `r2`. It never falls as `r2` grows.
    #[inline(always)]
    pub(super) fn at<S: Register>(self, r2: S) -> S {
        match self {
            Self::Squared => r2,
            Self::Root => r2.sqrt(),
        }
    }
}
