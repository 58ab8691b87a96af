//! A perceptron with one hidden layer.

use std::hash::{DefaultHasher, Hasher};

use rand::RngExt;
use throng::batch::{Batches, Map};
use throng::burn::module::{Module, Param};
use throng::burn::nn::Linear;
use throng::burn::prelude::*;
use throng::burn::tensor::activation::{relu, softmax};
use throng::burn::{self, tensor::backend::Backend};
use throng::{Key, ThrongBackend};

use crate::data::{Batch, CLASSES, PIXELS};

const HIDDEN: usize = 128;

#[derive(Module, Debug)]
pub struct Mlp<B: Backend> {
    hidden: Linear<B>,
    output: Linear<B>,
}

impl<B: Backend> Mlp<B> {
    /// Draws the weights from `key`, since Burn's own generator differs between backends.
    pub fn new(key: Key, device: &B::Device) -> Self {
        let mut rng = key.rng();
        let mut layer = |inputs: usize, outputs: usize| {
            let bound = (6.0 / (inputs + outputs) as f32).sqrt();
            let values = (0..inputs * outputs).map(|_| rng.random_range(-bound..bound)).collect();
            let weight = Tensor::from_data(TensorData::new(values, [inputs, outputs]), device);
            let bias = Some(Param::from_tensor(Tensor::zeros([outputs], device)));
            Linear { weight: Param::from_tensor(weight), bias }
        };
        Self { hidden: layer(PIXELS, HIDDEN), output: layer(HIDDEN, CLASSES) }
    }

    /// The score of each class, `[rows, CLASSES]`.
    fn forward(&self, pixels: Tensor<B, 4>) -> Tensor<B, 2> {
        self.output.forward(relu(self.hidden.forward(pixels.flatten(1, 3))))
    }

    /// A number whose gradient is that of the mean cross-entropy: softmax less the one-hot label.
    ///
    /// Burn's `CrossEntropyLoss` trains as well, but no two runs of it agree. On NdArray the
    /// gradient of `log` is an estimate for the part of a tensor that happens to be aligned.
    pub fn objective(&self, (pixels, labels): Batch<B>) -> Tensor<B, 1> {
        let scores = self.forward(pixels);
        let expected = (softmax(scores.clone().detach(), 1) * scores.clone()).sum_dim(1);
        (expected - scores.gather(1, labels.unsqueeze_dim(1))).mean()
    }

    /// A hash of every bit of the weights, by which two runs can be compared.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        for Linear { weight, bias } in [&self.hidden, &self.output] {
            hasher.write(weight.to_data().as_bytes());
            bias.iter().for_each(|bias| hasher.write(bias.to_data().as_bytes()));
        }
        hasher.finish()
    }
}

impl<B: ThrongBackend> Mlp<B> {
    /// The percentage of rows whose class gets the highest score.
    pub fn accuracy(&self, batches: &Batches<Map<Batch<B>>>) -> throng::Result<f64> {
        let (mut right, mut all) = (0, 0);
        for batch in batches.epoch(0) {
            let (pixels, labels) = batch?;
            let (guesses, labels) =
                (self.forward(pixels).argmax(1).into_data(), labels.into_data());
            right +=
                guesses.iter::<i64>().zip(labels.iter::<i64>()).filter(|(a, b)| a == b).count();
            all += labels.num_elements();
        }
        Ok(100.0 * right as f64 / all as f64)
    }
}
