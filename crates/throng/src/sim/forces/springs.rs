//! The energies of bonds, behind a trait that hides the type of the formula.

use burn::tensor::Tensor;
use throng_math::pairs::kernels::Slope;

use super::pair::PairForce;
use super::potential::Virial;
use crate::formula::{Radial, Real, Scaling, Units};
use crate::pairs::{Pairs, Parameters, Sum};
use crate::{Result, ThrongBackend};

/// A pair energy with its parameters. `ones` is a column with a row for each body.
pub(super) trait Spring<B: ThrongBackend>: Send + Sync {
    /// `factor` times the force on each body.
    fn force(&self, pairs: Pairs<B>, ones: Tensor<B, 2>, factor: f64) -> Result<PairForce<B>>;
    /// The energy of each body's pairs.
    fn energy(&self, pairs: Pairs<B>, ones: Tensor<B, 2>) -> Result<Sum<B>>;
    /// r · f of each body's pairs.
    fn virial(&self, pairs: Pairs<B>, ones: Tensor<B, 2>) -> Result<Sum<B>>;
    fn parameters(&self) -> Result<Vec<f64>>;
}

// The CPU runs edges across its lanes in the interpreter, so compiled loops would go unused.
impl<B: ThrongBackend, F: Radial<P>, const P: usize> Spring<B> for (F, Parameters<B, P>) {
    fn force(&self, pairs: Pairs<B>, ones: Tensor<B, 2>, factor: f64) -> Result<PairForce<B>> {
        let slopes = pairs.map(Slope(self.0.clone()), self.1.clone());
        PairForce::new(slopes.interpreted(), ones, 2.0 * factor)
    }

    fn energy(&self, pairs: Pairs<B>, ones: Tensor<B, 2>) -> Result<Sum<B>> {
        pairs.map(self.0.clone(), self.1.clone()).interpreted().weighted(ones, 1.0)
    }

    fn virial(&self, pairs: Pairs<B>, ones: Tensor<B, 2>) -> Result<Sum<B>> {
        pairs.map(Virial(self.0.clone()), self.1.clone()).interpreted().weighted(ones, 1.0)
    }

    fn parameters(&self) -> Result<Vec<f64>> {
        self.1.numbers()
    }
}

/// The built-in energies at a stiffness of 1. The parameter is a length, L.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Shape {
    /// ½ (r − L)².
    Harmonic,
    /// −½ L² ln(1 − r² / L²).
    Fene,
}

impl Radial<1> for Shape {
    fn eval<R: Real>(&self, r2: R, [length]: [R; 1]) -> R {
        match self {
            // Without a length, the force is smooth where the bodies meet, though the root is not.
            Self::Harmonic => R::select(length.equal(0.0), r2, (r2.sqrt() - length).square()) * 0.5,
            // Past its length the logarithm's slope is finite again, and would push the bodies apart.
            Self::Fene => {
                let most = length.square();
                let energy = (-r2 / most).ln_1p() * most * -0.5;
                R::select(r2.lower(most), energy, r2 * R::constant(f64::INFINITY))
            }
        }
    }

    fn scaling(&self) -> Option<Scaling<1>> {
        Some(Scaling::new(Units::new(2, 0), [Units::LENGTH]))
    }
}
