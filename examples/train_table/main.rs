//! From a CSV or Parquet file with text labels and gaps to a trained classifier.

mod model;
mod sample;

use std::path::PathBuf;

use clap::Parser;
use throng::batch::steps::{Standardiser, one_hot};
use throng::batch::{Batches, Subset, Table, Upload};
use throng::burn::backend::Autodiff;
use throng::prelude::*;

use crate::model::Softmax;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Parser)]
struct Training {
    /// A file, or a quoted pattern of files. Parquet needs the feature `parquet` [default: made-up birds]
    files: Option<PathBuf>,
    /// The column to predict [default: the last]
    #[arg(long)]
    label: Option<String>,
    /// Columns that are no features, such as an index
    #[arg(long, value_delimiter = ',')]
    without: Vec<String>,
    /// How many times to go through the data
    #[arg(long, default_value_t = 30)]
    epochs: u64,
}

impl Task for Training {
    type Output = Result<()>;

    fn run<B: ThrongBackend>(self, device: B::Device) -> Result<()> {
        let mut table = self.files.map_or_else(sample::birds, |files| Ok(Table::open(files)?))?;
        table.notices().iter().for_each(|notice| eprintln!("notice: {notice}"));
        let names = table.names().to_vec();
        let label = self.label.as_ref().or(names.last()).ok_or("the table has no columns")?;
        let left_out: Vec<&str> = self.without.iter().chain([label]).map(String::as_str).collect();

        // A gap becomes the column's mean, or among text a class of its own.
        for name in names.iter().filter(|name| !left_out.contains(&name.as_str())) {
            table = if table.is_text(name)? {
                let words = table.vocabulary(name)?;
                table.with_classes(name, &words)?.with_fill(name, words.len() as f64)?
            } else {
                let mean = table.mean(name)?;
                table.with_fill(name, mean)?
            };
        }
        let classes = table.vocabulary(label)?;
        let table = table.with_classes(label, &classes)?;
        let (features, labels) = (table.without(&left_out)?, table.column(label)?);

        let ([split, order], known) = (Key::new(42).split(), labels.to_vec::<i32>()?);
        let (train, valid) =
            Subset::from(0..known.len() as u64).split_stratified(0.2, split, known)?;
        let x = Upload::<Autodiff<B>, 2>::new(features, &device);
        let scale =
            Standardiser::fit(Batches::new(x.clone(), 4096)?.subset(train.clone())?.epoch(0), 1)?;
        let (mut model, count) =
            (Softmax::new(scale.means().len(), classes.len(), &device), classes.len());
        let batches = Batches::new((x, Upload::<Autodiff<B>, 1, Int>::new(labels, &device)), 32)?;
        let batches =
            batches.map(move |(x, y), _| Ok((scale.apply(x)?, one_hot(y, count, Precision::F32)?)));

        let training = batches.clone().subset(train)?.shuffle_groups(order, 8)?;
        for batch in (0..self.epochs).flat_map(|epoch| training.epoch(epoch)) {
            model.learn(batch?);
        }
        let mut right = 0.0;
        for batch in batches.subset(valid.clone())?.epoch(0) {
            right += model.right(batch?);
        }
        println!(
            "{:.1}% of {} held-out rows are right, among {classes:?}",
            100.0 * right / valid.len() as f64,
            valid.len()
        );
        Ok(())
    }
}

fn main() -> Result<()> {
    let (training, choice) = (Training::parse(), Choice::best()?);
    eprintln!("{choice}");
    choice.run(training)
}
