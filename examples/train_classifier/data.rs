//! Fashion-MNIST from its IDX files, or generated pictures in its place.

use std::io::Read;
use std::path::Path;

use flate2::read::GzDecoder;
use rand::RngExt;
use throng::batch::steps::{self, Standardiser};
use throng::batch::{Array, Batches, Map, Subset, Upload};
use throng::burn::tensor::{Int, Tensor};
use throng::{Key, ThrongBackend};

use crate::Result;

const SIDE: usize = 28;
pub const PIXELS: usize = SIDE * SIDE;
pub const CLASSES: usize = 10;
const DEBIAN: &str = "/usr/share/datasets/fashion-mnist";

/// Pictures `[rows, 1, SIDE, SIDE]`, and their classes.
pub type Batch<B> = (Tensor<B, 4>, Tensor<B, 1, Int>);

/// Pictures and their classes. They stay bytes until they are in a batch.
pub struct Pictures {
    pixels: Array,
    pub labels: Array,
}

impl Pictures {
    fn new(pixels: Vec<u8>, labels: Vec<u8>) -> Result<Self> {
        if let Some(label) = labels.iter().find(|&&label| usize::from(label) >= CLASSES) {
            return Err(format!("a label is {label}, but there are only {CLASSES} classes").into());
        }
        let rows = labels.len();
        let pixels = Array::from_vec(pixels, [rows, 1, SIDE, SIDE])?;
        Ok(Self { pixels, labels: Array::from_vec(labels, [rows])? })
    }

    /// The mean and the deviation of the pixels of these `rows`.
    pub fn statistics<B: ThrongBackend>(
        &self,
        rows: Subset,
        device: &B::Device,
    ) -> throng::Result<Standardiser> {
        let pixels = Upload::<B, 4>::new(self.pixels.clone(), device);
        Standardiser::fit(Batches::new(pixels, 1000)?.subset(rows)?.epoch(0), 1)
    }

    /// Standardised batches. To `augment` is to flip each picture or not, and shift it by up to a pixel.
    pub fn batches<B: ThrongBackend>(
        &self,
        size: usize,
        augment: bool,
        scale: &Standardiser,
        device: &B::Device,
    ) -> throng::Result<Batches<Map<Batch<B>>>> {
        let pixels = Upload::<B, 4>::new(self.pixels.clone(), device);
        let (labels, scale) =
            (Upload::<B, 1, Int>::new(self.labels.clone(), device), scale.clone());
        Ok(Batches::new((pixels, labels), size)?.map(move |(mut pixels, labels), keys| {
            if augment {
                pixels = steps::crop(steps::flip(pixels, 3, keys)?, [2, 3], [SIDE; 2], 1, keys)?;
            }
            Ok((scale.apply(pixels)?, labels))
        }))
    }
}

/// The training set and the test set.
pub fn load(folder: Option<&Path>) -> Result<[Pictures; 2]> {
    let Some(folder) = folder.or(Some(Path::new(DEBIAN)).filter(|folder| folder.is_dir())) else {
        eprintln!("no Fashion-MNIST in {DEBIAN} and no folder named: using generated data");
        return Ok([generate(12_000, 1)?, generate(2_000, 2)?]);
    };
    let set = |name: &str| {
        let pixels = read_idx(&folder.join(format!("{name}-images-idx3-ubyte")), 3)?;
        Pictures::new(pixels, read_idx(&folder.join(format!("{name}-labels-idx1-ubyte")), 1)?)
    };
    Ok([set("train")?, set("t10k")?])
}

/// The bytes of an IDX array with `rank` axes, from `path` or from its `.gz`.
fn read_idx(path: &Path, rank: u8) -> Result<Vec<u8>> {
    let unzip = |_| {
        let mut bytes = Vec::new();
        GzDecoder::new(std::fs::File::open(path.with_extension("gz"))?).read_to_end(&mut bytes)?;
        Ok::<_, std::io::Error>(bytes)
    };
    let bytes = std::fs::read(path).or_else(unzip);
    let mut bytes =
        bytes.map_err(|error| format!("cannot read {}[.gz]: {error}", path.display()))?;
    let header = 4 + 4 * usize::from(rank);
    if !bytes.starts_with(&[0, 0, 8, rank]) || bytes.len() < header {
        return Err(format!("{} is not an IDX file of bytes", path.display()).into());
    }
    Ok(bytes.split_off(header))
}

/// Noise, in which each class brightens its own two lines of the picture a little.
fn generate(rows: usize, seed: u64) -> Result<Pictures> {
    let mut rng = Key::new(seed).rng();
    let labels: Vec<u8> = (0..rows).map(|row| (row % CLASSES) as u8).collect();
    let lit = |index: usize| u8::from(index % PIXELS / SIDE / 2 == 2 + index / PIXELS % CLASSES);
    let pixels = (0..rows * PIXELS).map(|index| rng.random_range(0..128) + 16 * lit(index));
    Pictures::new(pixels.collect(), labels)
}
