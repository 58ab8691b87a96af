//! Any formula, cut off at a distance.

use super::{Declared, Formula, PairInputs};
use crate::real::{Real, Sink, sealed::Sealed};

/// A formula that is 0 from a distance on.
#[derive(Clone, Debug)]
pub struct Cutoff<F>(#[doc(hidden)] pub F);

impl<F> Sealed for Cutoff<F> {}

impl<F: Formula> Formula for Cutoff<F> {
    const RADIAL: bool = F::RADIAL;
    const COMPILES: bool = F::COMPILES;

    #[inline(always)]
    fn outputs<R: Real>(&self, rows: &impl PairInputs<R>, sink: &mut impl Sink<R>) {
        self.0.outputs(rows, &mut Masked(beyond(rows), sink));
    }

    #[inline(always)]
    fn with_slope<R: Real>(&self, rows: &impl PairInputs<R>) -> Option<(R, R)> {
        let ((value, slope), beyond) = (self.0.with_slope(rows)?, beyond(rows));
        Some((R::select(beyond, R::literal(0.0), value), R::select(beyond, R::literal(0.0), slope)))
    }

    fn declared(&self) -> Option<Declared> {
        self.0.declared()
    }
}

/// A distance of NaN is not beyond, so it is never hidden.
#[inline(always)]
fn beyond<R: Real>(rows: &impl PairInputs<R>) -> R::Mask {
    rows.cutoff2().lower_equal(rows.r2())
}

/// The sink that passes on 0 where its mask holds.
struct Masked<'a, R: Real, S>(R::Mask, &'a mut S);

impl<R: Real, S: Sink<R>> Sink<R> for Masked<'_, R, S> {
    methods! {
        put(&mut self, value: R) -> () = self.1.put(R::select(self.0, R::literal(0.0), value));
        put_product(&mut self, a: R, b: R) -> () = self.put(a * b);
    }
}
