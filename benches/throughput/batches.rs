//! One shuffled epoch of features and labels, by Throng and by Burn's own loader.

use std::cell::OnceCell;

use criterion::{Criterion, SamplingMode, Throughput};
use rand::RngExt;
use throng::batch::Batches;
use throng::burn::data::dataloader::DataLoaderBuilder;
use throng::burn::data::dataloader::batcher::Batcher;
use throng::burn::data::dataset::Dataset;
use throng::burn::tensor::{DType, ElementConversion, Tensor, TensorData};
use throng::{Choice, Key, ThrongBackend};

/// Rows, features and batch size.
const SIZES: [[usize; 3]; 2] = [[200_000, 784, 256], [2_000_000, 16, 1024]];
const SOFTWARE_SIZES: [[usize; 3]; 2] = [[5_000, 784, 256], [20_000, 16, 1024]];

type Batch<B> = (Tensor<B, 2>, Tensor<B, 1>);

pub fn bench<B: ThrongBackend>(criterion: &mut Criterion, choice: &Choice, device: &B::Device) {
    for [rows, width, size] in if choice.is_software() { SOFTWARE_SIZES } else { SIZES } {
        let id = format!("{}/{rows}x{width}/{size}", choice.kind());
        let mut run = |job: &str, epoch: &mut dyn FnMut() -> f64| {
            let mut group = criterion.benchmark_group(job);
            group.throughput(Throughput::Elements(rows as u64)).sampling_mode(SamplingMode::Flat);
            // Labels cycle through 0 to 9, so their sum shows that every row came once.
            group.bench_function(&id, |bencher| {
                bencher.iter(|| assert_eq!(epoch(), 4.5 * rows as f64))
            });
        };

        // Inputs are made in the warm-up, so that a benchmark that is filtered out costs nothing.
        let (batches, mut epoch) = (OnceCell::new(), 0);
        run("batches", &mut || {
            let batches = batches.get_or_init(|| {
                let Table { features, labels, .. } = Table::new(rows, width);
                let data = upload::<B>(features, labels, device);
                Batches::new(data, size).expect("the sizes are valid").shuffle(Key::new(1))
            });
            epoch += 1;
            drain(batches.epoch(epoch), device)
        });
        drop(batches);

        // On wgpu, tensors that Burn's workers upload from their own threads can arrive corrupted.
        let threads = (!choice.kind().is_gpu()).then(rayon::current_num_threads);
        for workers in [0].into_iter().chain(threads) {
            let loader = OnceCell::new();
            run(if workers == 0 { "batches-burn" } else { "batches-burn-workers" }, &mut || {
                let loader = loader.get_or_init(|| {
                    let table = Table::new(rows, width);
                    let builder = DataLoaderBuilder::<B, _, _>::new(Collate(table));
                    let builder = builder.batch_size(size).shuffle(1).num_workers(workers);
                    builder.set_device(device.clone()).build(Indices(rows))
                });
                drain(loader.iter(), device)
            });
        }
    }
}

/// Sums the labels of an epoch, and waits for the device.
fn drain<B: ThrongBackend>(batches: impl Iterator<Item = Batch<B>>, device: &B::Device) -> f64 {
    let sum = batches.map(|(_, labels)| labels.sum()).reduce(|total, sum| total + sum);
    B::sync(device).expect("the device works");
    sum.map_or(0.0, |sum| sum.into_scalar().elem())
}

fn upload<B: ThrongBackend>(features: Vec<f32>, labels: Vec<f32>, device: &B::Device) -> Batch<B> {
    let (rows, width) = (labels.len(), features.len() / labels.len());
    let features =
        Tensor::from_data(TensorData::new(features, [rows, width]), (device, DType::F32));
    (features, Tensor::from_data(TensorData::new(labels, [rows]), (device, DType::F32)))
}

struct Table {
    features: Vec<f32>,
    labels: Vec<f32>,
    width: usize,
}

impl Table {
    fn new(rows: usize, width: usize) -> Self {
        let mut rng = Key::new(1).rng();
        let features = (0..rows * width).map(|_| rng.random()).collect();
        Self { features, labels: (0..rows).map(|row| (row % 10) as f32).collect(), width }
    }
}

/// Burn's loader at its best: an item is only an index, so each row is copied once.
struct Indices(usize);

impl Dataset<usize> for Indices {
    fn get(&self, index: usize) -> Option<usize> {
        (index < self.0).then_some(index)
    }

    fn len(&self) -> usize {
        self.0
    }
}

/// Copies a batch's rows together, and uploads them once.
struct Collate(Table);

impl<B: ThrongBackend> Batcher<B, usize, Batch<B>> for Collate {
    fn batch(&self, rows: Vec<usize>, device: &B::Device) -> Batch<B> {
        let Table { features, labels, width } = &self.0;
        let mut gathered = Vec::with_capacity(rows.len() * width);
        for row in &rows {
            gathered.extend_from_slice(&features[row * width..][..*width]);
        }
        upload(gathered, rows.iter().map(|&row| labels[row]).collect(), device)
    }
}
