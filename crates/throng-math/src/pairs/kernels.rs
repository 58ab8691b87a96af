//! Common functions of distance, written as any user's would be.

use super::{Radial, Scaling, Units};
use crate::real::{Dual, Real};

/// r².
#[derive(Clone, Copy, Debug, Default)]
pub struct SquaredDistance;

impl Radial for SquaredDistance {
    #[inline(always)]
    fn eval<R: Real>(&self, r2: R, []: [R; 0]) -> R {
        r2
    }
}

/// exp(−γ r²), with the parameter γ.
#[derive(Clone, Copy, Debug, Default)]
pub struct Gaussian;

impl Radial<1> for Gaussian {
    #[inline(always)]
    fn eval<R: Real>(&self, r2: R, [gamma]: [R; 1]) -> R {
        (r2 * -gamma).exp()
    }
}

/// exp(−γ r), with the parameter γ.
#[derive(Clone, Copy, Debug, Default)]
pub struct Laplacian;

impl Radial<1> for Laplacian {
    #[inline(always)]
    fn eval<R: Real>(&self, r2: R, [gamma]: [R; 1]) -> R {
        (r2.sqrt() * -gamma).exp()
    }
}

/// 1 / (1 + γ r²), with the parameter γ.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cauchy;

impl Radial<1> for Cauchy {
    #[inline(always)]
    fn eval<R: Real>(&self, r2: R, [gamma]: [R; 1]) -> R {
        r2.mul_add(gamma, 1.0).recip()
    }
}

/// The Matérn kernel of smoothness ν, with the parameter γ, the reciprocal of its length scale.
/// For ν = 1/2, use [`Laplacian`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Matern {
    /// (1 + s) exp(−s), with s = √3 γ r.
    ThreeHalves,
    /// (1 + s + s² / 3) exp(−s), with s = √5 γ r.
    FiveHalves,
}

impl Radial<1> for Matern {
    #[inline(always)]
    fn eval<R: Real>(&self, r2: R, [gamma]: [R; 1]) -> R {
        let (twice_nu, quadratic) = match self {
            Self::ThreeHalves => (3.0, 0.0),
            Self::FiveHalves => (5.0, 1.0 / 3.0),
        };
        let s = r2.sqrt() * (gamma * f64::sqrt(twice_nu));
        s.mul_add(s.mul_add(quadratic, 1.0), 1.0) * (-s).exp()
    }
}

/// The derivative of a radial formula by r².
#[derive(Clone, Copy, Debug)]
pub struct Slope<F>(pub F);

impl<F: Radial<P>, const P: usize> Radial<P> for Slope<F> {
    #[inline(always)]
    fn eval<R: Real>(&self, r2: R, parameters: [R; P]) -> R {
        value_and_slope(&self.0, r2, parameters).1
    }

    fn scaling(&self) -> Option<Scaling<P>> {
        let declared = super::Declared::from(self.0.scaling()?);
        let [length, mass] = declared.outputs.powers();
        Some(Scaling::new(Units::new(length - 2, mass), declared.parameters.try_into().ok()?))
    }
}

#[inline(always)]
pub(super) fn value_and_slope<R: Real, const P: usize>(
    formula: &impl Radial<P>,
    r2: R,
    parameters: [R; P],
) -> (R, R) {
    let mut fixed = [Dual::fixed(r2); P];
    for index in 0..P {
        fixed[index] = Dual::fixed(parameters[index]);
    }
    let result = formula.eval(Dual::variable(r2), fixed);
    (result.value(), result.derivative())
}
