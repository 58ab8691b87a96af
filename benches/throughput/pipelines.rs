//! Whole epochs of a training pipeline: augmented images, and shuffled Parquet shards.

use rand::RngExt;
use throng::batch::steps::{self, Standardiser};
use throng::batch::{Array, Batches, Data, Map, Upload};
use throng::burn::tensor::{DType, ElementConversion, Int, Tensor, TensorData};
use throng::{Key, Result, ThrongBackend};

use crate::Bench;

type Labelled<B, const D: usize> = (Tensor<B, D>, Tensor<B, 1, Int>);

pub fn bench<B: ThrongBackend>(bench: &mut Bench<'_, B>) {
    let (is_gpu, is_software) = (bench.choice.kind().is_gpu(), bench.choice.is_software());
    let images = if is_software { 1000 } else { 50_000 };
    bench.time(
        "augment",
        &format!("f32/{images}"),
        images,
        |device| Ok((augmented::<B>(images, is_gpu, device)?, 0)),
        |(batches, epoch)| drain(batches.epoch(next(epoch)), images),
    );
    #[cfg(feature = "parquet")]
    {
        let group = if is_software { 1000 } else { 125_000 };
        let rows = shards::GROUPS * group;
        let prepare = |device: &B::Device| {
            let folder = shards::write(group).map_err(throng::Error::Custom)?;
            let table = throng::batch::Table::open(folder.path().join("*.parquet"))?;
            let x = Upload::<B, 2>::new(table.without(&["label"])?, device);
            let y = Upload::<B, 1, Int>::new(table.column("label")?, device);
            Ok((Batches::new((x, y), 1024)?.shuffle_groups(Key::new(1), 4)?, 0, folder))
        };
        bench.time("parquet", &format!("f32/{rows}"), rows, prepare, |(batches, epoch, _)| {
            drain(batches.epoch(next(epoch)), rows)
        });
    }
}

fn next(epoch: &mut u64) -> u64 {
    *epoch += 1;
    *epoch
}

/// Labels cycle through 0 to 9, so their sum shows that every row came once.
fn drain<B: ThrongBackend, const D: usize>(
    epoch: impl Iterator<Item = Result<Labelled<B, D>>>,
    rows: usize,
) -> Result<()> {
    let sums = epoch.map(|batch| Ok(batch?.1.sum())).collect::<Result<Vec<_>>>()?;
    assert_eq!(Tensor::cat(sums, 0).sum().into_scalar().elem::<f64>(), 4.5 * rows as f64);
    Ok(())
}

/// The CPU keeps the images as bytes, and a GPU keeps them in its own memory.
fn augmented<B: ThrongBackend>(
    count: usize,
    is_gpu: bool,
    device: &B::Device,
) -> Result<Batches<Map<Labelled<B, 4>>>> {
    fn with_steps<B: ThrongBackend>(
        data: impl Data<Batch = Labelled<B, 4>>,
    ) -> Result<Batches<Map<Labelled<B, 4>>>> {
        let scale = Standardiser::new(vec![125.3, 123.0, 113.9], vec![63.0, 62.1, 66.7], 1)?;
        Ok(Batches::new(data, 256)?.shuffle(Key::new(1)).map(move |(images, labels), keys| {
            let images = steps::crop(steps::flip(images, 3, keys)?, [2, 3], [32, 32], 4, keys)?;
            Ok((scale.apply(images)?, labels))
        }))
    }
    let mut pixels = vec![0_u8; count * 3 * 32 * 32];
    Key::new(1).rng().fill(&mut pixels[..]);
    let pixels = TensorData::new(pixels, [count, 3, 32, 32]);
    let labels = TensorData::new((0..count as i64).map(|row| row % 10).collect(), [count]);
    if is_gpu {
        return with_steps((
            Tensor::<B, 4>::from_data(pixels, (device, DType::F32)),
            Tensor::<B, 1, Int>::from_data(labels, device),
        ));
    }
    let images = Upload::<B, 4>::new(Array::from_data(pixels)?, device);
    with_steps((images, Upload::<B, 1, Int>::new(Array::from_data(labels)?, device)))
}

#[cfg(feature = "parquet")]
mod shards {
    use std::fs::File;
    use std::sync::Arc;

    use parquet::basic::Compression;
    use parquet::column::writer::ColumnWriter;
    use parquet::file::properties::WriterProperties;
    use parquet::file::writer::SerializedFileWriter;
    use rand::RngExt;
    use tempfile::TempDir;

    pub const GROUPS: usize = 32;

    /// Eight files of 16 random f32 features and a label, with PyArrow's defaults: columns that may
    /// have nulls, dictionaries and Snappy.
    pub fn write(rows: usize) -> Result<TempDir, Box<dyn std::error::Error + Send + Sync>> {
        let features: String = (0..16).map(|at| format!("optional float x{at};")).collect();
        let schema = parquet::schema::parser::parse_message_type(&format!(
            "message m {{ {features} optional int64 label; }}"
        ))?;
        let settings = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let (schema, settings, present) = (Arc::new(schema), Arc::new(settings), vec![1; rows]);
        let (folder, mut rng) = (tempfile::tempdir()?, throng::Key::new(1).rng());
        let labels: Vec<i64> = (0..10).cycle().take(rows).collect();
        for shard in 0..GROUPS / 4 {
            let file = File::create(folder.path().join(format!("{shard}.parquet")))?;
            let mut file = SerializedFileWriter::new(file, schema.clone(), settings.clone())?;
            for _ in 0..4 {
                let mut group = file.next_row_group()?;
                while let Some(mut column) = group.next_column()? {
                    match column.untyped() {
                        ColumnWriter::FloatColumnWriter(writer) => writer.write_batch(
                            &Vec::from_iter((0..rows).map(|_| rng.random())),
                            Some(&present),
                            None,
                        )?,
                        ColumnWriter::Int64ColumnWriter(writer) => {
                            writer.write_batch(&labels, Some(&present), None)?
                        }
                        _ => unreachable!("the schema has no other type"),
                    };
                    column.close()?;
                }
                group.close()?;
            }
            file.close()?;
        }
        Ok(folder)
    }
}
