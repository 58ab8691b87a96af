//! Streams an epoch from a `.npy` file that is sorted by class, and shows that batches are mixed.
//!
//! The file is mapped, not loaded, so `--megabytes` may exceed the machine's memory.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::Parser;
use throng::batch::{Array, Batches, Upload};
use throng::burn::tensor::Int;
use throng::{Choice, Key, Task, ThrongBackend};

type Outcome = Result<(), Box<dyn std::error::Error>>;

/// A row is 1,023 bytes of features and a label.
const WIDTH: usize = 1024;
const CLASSES: u64 = 10;

#[derive(Parser)]
struct Options {
    /// The size of the file, which is deleted afterwards
    #[arg(long, default_value_t = 256, value_parser = clap::value_parser!(u32).range(1..))]
    megabytes: u32,
    /// Where to write it [default: the system's temporary folder]
    #[arg(long)]
    folder: Option<PathBuf>,
}

struct Stream(Array);

impl Task for Stream {
    type Output = Outcome;

    fn run<B: ThrongBackend>(self, device: B::Device) -> Outcome {
        // The bytes become f32 features and integer labels a batch at a time.
        let features = Upload::<B, 2>::new(self.0.columns(0..WIDTH - 1)?, &device);
        let labels = Upload::<B, 1, Int>::new(self.0.column(WIDTH - 1)?, &device);
        // The disk is read half a megabyte at a time, and 128 such blocks are mixed.
        let batches = Batches::new((features, labels), 256)?;
        let batches = batches.shuffle_blocks(Key::new(7), 512, 128)?;

        let (started, mut rows, mut fewest) = (Instant::now(), 0, u32::MAX);
        for batch in batches.epoch(0) {
            let (x, y) = batch?;
            let classes = y.into_data().iter::<i64>().fold(0u32, |seen, class| seen | 1 << class);
            fewest = fewest.min(classes.count_ones());
            rows += x.dims()[0];
        }
        let seconds = started.elapsed().as_secs_f64();
        let speed = (rows * WIDTH) as f64 / seconds / 1e6;
        println!("{rows} rows in {} batches, {seconds:.2} s, {speed:.0} MB/s", batches.len());
        println!("every batch held at least {fewest} of the {CLASSES} classes");
        Ok(())
    }
}

/// Writes what `numpy.save` would for a `[rows, WIDTH]` array of `uint8`.
fn write_sorted(path: &Path, rows: u64) -> io::Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    let header = format!("{{'descr': '|u1', 'fortran_order': False, 'shape': ({rows}, {WIDTH})}}");
    file.write_all(b"\x93NUMPY\x01\x00\x76\x00")?;
    writeln!(file, "{header:117}")?;
    for row in 0..rows {
        file.write_all(&[row as u8; WIDTH - 1])?;
        file.write_all(&[(row * CLASSES / rows) as u8])?;
    }
    file.flush()
}

fn main() -> Outcome {
    let options = Options::parse();
    let choice = Choice::best()?;
    let folder = tempfile::tempdir_in(options.folder.unwrap_or_else(std::env::temp_dir))?;
    let path = folder.path().join("sorted.npy");
    eprintln!("{choice}\nwriting {} MiB to {}", options.megabytes, path.display());
    write_sorted(&path, (u64::from(options.megabytes) << 20) / WIDTH as u64)?;
    choice.run(Stream(Array::npy(path)?))
}
