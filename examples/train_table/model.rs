//! Softmax regression, by gradient descent.

use throng::burn::tensor::activation::log_softmax;
use throng::burn::tensor::backend::AutodiffBackend;
use throng::burn::tensor::{ElementConversion, Tensor};

/// Features `[rows, features]`, and one-hot labels `[rows, classes]`.
type Batch<B> = (Tensor<B, 2>, Tensor<B, 2>);

pub struct Softmax<B: AutodiffBackend> {
    weights: Tensor<B, 2>,
    biases: Tensor<B, 2>,
}

impl<B: AutodiffBackend> Softmax<B> {
    pub fn new(features: usize, classes: usize, device: &B::Device) -> Self {
        let zeros = |rows: usize| Tensor::zeros([rows, classes], device).require_grad();
        Self { weights: zeros(features), biases: zeros(1) }
    }

    fn scores(&self, features: Tensor<B, 2>) -> Tensor<B, 2> {
        features.matmul(self.weights.clone()) + self.biases.clone()
    }

    pub fn learn(&mut self, (features, labels): Batch<B>) {
        let loss = -(log_softmax(self.scores(features), 1) * labels).sum_dim(1).mean();
        let gradients = loss.backward();
        for values in [&mut self.weights, &mut self.biases] {
            let gradient = values.grad(&gradients).expect("the loss depends on both");
            *values = Tensor::from_inner(values.clone().inner() - gradient * 0.1).require_grad();
        }
    }

    /// How many rows give their class the highest score.
    pub fn right(&self, (features, labels): Batch<B>) -> f64 {
        labels.gather(1, self.scores(features).argmax(1)).sum().into_scalar().elem()
    }
}
