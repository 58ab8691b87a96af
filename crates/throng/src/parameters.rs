//! The values of a formula's parameters.

use burn::tensor::Tensor;
use burn::tensor::backend::Backend;

/// A formula's `P` parameters: an array of numbers, or a tensor `[P]`, which can have a gradient.
///
/// They are arguments of the kernel, so new values never cause a compilation.
#[derive(Clone, Debug)]
pub struct Parameters<B: Backend, const P: usize>(pub(crate) Given<B>);

#[derive(Clone, Debug)]
pub(crate) enum Given<B: Backend> {
    Numbers(Vec<f64>),
    /// With the length it should have.
    Tensor(Tensor<B, 1>, usize),
}

impl<B: Backend> Given<B> {
    pub(crate) fn numbers(&self) -> crate::Result<Vec<f64>> {
        match self {
            Self::Numbers(numbers) => Ok(numbers.clone()),
            Self::Tensor(tensor, _) => crate::backend::read(tensor.clone()),
        }
    }
}

impl<B: Backend, const P: usize> Parameters<B, P> {
    pub(crate) fn numbers(&self) -> crate::Result<Vec<f64>> {
        self.0.numbers()
    }
}

impl<B: Backend, const P: usize> From<[f64; P]> for Parameters<B, P> {
    fn from(numbers: [f64; P]) -> Self {
        Self(Given::Numbers(numbers.to_vec()))
    }
}

impl<B: Backend, const P: usize> From<Tensor<B, 1>> for Parameters<B, P> {
    fn from(tensor: Tensor<B, 1>) -> Self {
        Self(Given::Tensor(tensor, P))
    }
}
