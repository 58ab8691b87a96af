//! What a formula may return, and what receives it.

use super::Real;
use super::sealed::Sealed;

/// Receives the outputs of a formula, one after another.
pub trait Sink<R> {
    /// The next output is `value`.
    fn put(&mut self, value: R);

    /// The next output is `a * b`, which a sum can take in one fused instruction.
    fn put_product(&mut self, a: R, b: R);

    /// The next output of the same pair, seen from the source's side, is `a * b`.
    #[inline(always)]
    fn react(&mut self, _a: R, _b: R) {}
}

impl<R: Real> Sink<R> for Vec<R> {
    fn put(&mut self, value: R) {
        self.push(value);
    }

    fn put_product(&mut self, a: R, b: R) {
        self.push(a * b);
    }
}

/// What a formula returns: a number, a vector, an array of numbers, or a pair of these.
pub trait Output<R>: Sealed + Sized {
    /// Hands each number to `sink`, in order.
    #[doc(hidden)]
    fn drain(self, sink: &mut impl Sink<R>);

    /// The numbers in order, for unit tests.
    fn into_vec(self) -> Vec<R>
    where
        R: Real,
    {
        let mut values = Vec::new();
        self.drain(&mut values);
        values
    }
}

impl<R, const K: usize> Sealed for [R; K] {}
impl<A, B> Sealed for (A, B) {}

impl<R: Real> Output<R> for R {
    #[inline(always)]
    fn drain(self, sink: &mut impl Sink<R>) {
        sink.put(self);
    }
}

impl<R: Real, const K: usize> Output<R> for [R; K] {
    #[inline(always)]
    fn drain(self, sink: &mut impl Sink<R>) {
        for value in &self {
            sink.put(*value);
        }
    }
}

impl<R: Real, A: Output<R>, B: Output<R>> Output<R> for (A, B) {
    #[inline(always)]
    fn drain(self, sink: &mut impl Sink<R>) {
        self.0.drain(sink);
        self.1.drain(sink);
    }
}
