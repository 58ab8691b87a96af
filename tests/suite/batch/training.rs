//! Burn's own training loop, fed by a `Loader`.

use std::sync::Arc;

use throng::batch::{Batches, Loader};
use throng::burn::backend::Autodiff;
use throng::burn::module::Param;
use throng::burn::optim::SgdConfig;
use throng::burn::prelude::*;
use throng::burn::tensor::backend::AutodiffBackend;
use throng::burn::train::{InferenceStep, Learner, SupervisedTraining, TrainOutput, TrainStep};
use throng::{Cpu, Key, ThrongBackend, burn};

use crate::harness::{Outcome, Suite};

pub fn register(suite: &mut Suite) {
    once!(suite, supervised_training_takes_the_same_steps_as_a_plain_loop);
}

#[derive(Module, Debug)]
struct Line<B: Backend> {
    slope: Param<Tensor<B, 1>>,
}

struct Points<B: Backend> {
    x: Tensor<B, 1>,
    y: Tensor<B, 1>,
}

impl<B: AutodiffBackend> TrainStep for Line<B> {
    type Input = Points<B>;
    type Output = ();

    fn step(&self, Points { x, y }: Points<B>) -> TrainOutput<()> {
        let error = x * self.slope.val() - y;
        TrainOutput::new(self, (error.clone() * error).sum().backward(), ())
    }
}

impl<B: Backend> InferenceStep for Line<B> {
    type Input = Points<B>;
    type Output = ();

    fn step(&self, _: Points<B>) {}
}

const X: [f32; 6] = [0.5, -1.0, 2.0, 1.5, -0.25, 1.0];

/// Points on y = x³, which no line fits, so that the slope depends on the order of the batches.
fn loader<B: ThrongBackend>() -> throng::Result<Arc<Loader<B, Points<B>>>> {
    let device = Default::default();
    let data = [X, X.map(|x| x.powi(3))].map(|values| Tensor::from_data(values, &device));
    let batches = Batches::new(<(_, _)>::from(data), 4)?.shuffle(Key::new(1));
    Ok(Arc::new(Loader::new(batches, &device).map(|(x, y), _| Points { x, y }).with_start_epoch(5)))
}

fn supervised_training_takes_the_same_steps_as_a_plain_loop() -> Outcome {
    let folder = tempfile::tempdir()?;
    let slope = Param::from_tensor(Tensor::zeros([1], &Default::default()));
    let trained = SupervisedTraining::new(&folder, loader::<Autodiff<Cpu>>()?, loader::<Cpu>()?)
        .with_application_logger(None)
        .num_epochs(2)
        .launch(Learner::new(Line { slope }, SgdConfig::new().init(), 0.05));

    let (indices, mut slope) = (super::shuffled(6, 4, 1)?, 0.0);
    for rows in (5..7).flat_map(|epoch| indices.epoch(epoch)) {
        let x = rows.iter().map(|&row| f64::from(X[row as usize]));
        slope -= 0.05 * x.map(|x| 2.0 * x * (slope * x - x.powi(3))).sum::<f64>();
    }
    assert!((f64::from(trained.model.slope.val().into_scalar()) - slope).abs() < 1e-5);
    Ok(())
}
