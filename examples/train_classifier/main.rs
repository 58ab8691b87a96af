//! Trains a small network on Fashion-MNIST. Stop it at any time, and run it again to go on.

mod checkpoint;
mod data;
mod model;

use std::path::PathBuf;

use clap::Parser;
use indicatif::{ProgressBar, ProgressStyle};
use throng::batch::Subset;
use throng::burn::backend::Autodiff;
use throng::burn::module::AutodiffModule;
use throng::burn::optim::{AdamConfig, GradientsParams, Optimizer};
use throng::{Choice, Key, Task, ThrongBackend};

use crate::model::Mlp;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Parser)]
struct Training {
    /// A folder with Fashion-MNIST's four files [default: that of Debian's dataset-fashion-mnist]
    folder: Option<PathBuf>,
    /// How many times to go through the data
    #[arg(long, default_value_t = 10)]
    epochs: u64,
    /// Train on the pictures as they are, not flipped and shifted at random
    #[arg(long)]
    plain: bool,
    /// Where the run is saved every 100 steps, until it ends
    #[arg(long, default_value = "train_classifier.checkpoint")]
    checkpoint: PathBuf,
    /// Save and stop after this many more steps
    #[arg(long)]
    stop_after: Option<u64>,
}

impl Task for Training {
    type Output = Result<()>;

    fn run<B: ThrongBackend>(self, device: B::Device) -> Result<()> {
        let [split, order, weights] = Key::new(42).split();
        let [train, test] = data::load(self.folder.as_deref())?;
        let labels = train.labels.to_vec::<u8>()?;
        let (kept, held_out) =
            Subset::from(0..labels.len() as u64).split_stratified(0.05, split, labels)?;
        let scale = train.statistics::<B>(kept.clone(), &device)?;
        let batches = train.batches::<Autodiff<B>>(128, !self.plain, &scale, &device)?;
        let batches = batches.subset(kept)?.shuffle(order);
        let valid = train.batches::<B>(1000, false, &scale, &device)?.subset(held_out)?;

        let (mut model, mut adam) = (Mlp::new(weights, &device), AdamConfig::new().init());
        let mut epoch = batches.epoch(0);
        if self.checkpoint.exists() {
            let state;
            (model, adam, state) = checkpoint::load(&self.checkpoint, model, adam, &device)?;
            epoch = batches.resume(&state)?;
            eprintln!("resuming in epoch {}, after batch {}", state.epoch() + 1, state.batch());
        }

        let steps = self.epochs.saturating_mul(batches.len());
        let mut step = epoch.number() * batches.len() + epoch.state().batch();
        let stop = self.stop_after.map(|more| step.saturating_add(more));
        let style = ProgressStyle::with_template("{bar:40} step {pos}/{len}, {eta} left")?;
        let bar = ProgressBar::new(steps).with_style(style).with_position(step);
        while epoch.number() < self.epochs {
            while let Some(batch) = epoch.next() {
                let gradients = model.objective(batch?).backward();
                let gradients = GradientsParams::from_grads(gradients, &model);
                model = adam.step(2e-3 * (1.0 - step as f64 / steps as f64), model, gradients);
                step += 1;
                bar.inc(1);
                let stopping = stop.is_some_and(|stop| step >= stop);
                if stopping || step.is_multiple_of(100) {
                    checkpoint::save(&self.checkpoint, &model, &adam, &epoch.state())?;
                }
                if stopping {
                    bar.suspend(|| eprintln!("stopped after step {step}; run again to go on"));
                    return Ok(());
                }
            }
            let (done, accuracy) = (epoch.number() + 1, model.valid().accuracy(&valid)?);
            bar.suspend(|| eprintln!("epoch {done}: validation accuracy {accuracy:.2}%"));
            epoch = batches.epoch(done);
        }
        bar.finish_and_clear();

        let test = test.batches::<B>(1000, false, &scale, &device)?;
        println!("test accuracy {:.2}%", model.valid().accuracy(&test)?);
        println!("weights {:016x}", model.fingerprint());
        checkpoint::remove(&self.checkpoint)
    }
}

fn main() -> Result<()> {
    let training = Training::parse();
    let choice = Choice::best()?;
    eprintln!("{choice}");
    choice.run(training)
}
