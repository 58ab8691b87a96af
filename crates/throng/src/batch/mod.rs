//! Shuffled mini-batches, from tensors, files or your own storage.
//!
//! ```
//! use throng::batch::Batches;
//! use throng::burn::tensor::{Int, Tensor};
//! use throng::{Cpu, Key};
//!
//! let device = Default::default();
//! let features = Tensor::<Cpu, 2>::ones([34, 5], &device);
//! let labels = Tensor::<Cpu, 1, Int>::arange(0..34, &device);
//!
//! let batches = Batches::new((features, labels), 16)?.shuffle(Key::new(42));
//! let shapes: Vec<_> = batches.epoch(0).map(|(x, _y)| x.dims()).collect();
//! assert_eq!(shapes, [[16, 5], [16, 5], [2, 5]]);
//! # Ok::<(), throng::Error>(())
//! ```
//!
//! [`Batches`] deals any [`Data`]. Which rows make up a batch depends only on the settings, the key
//! and the epoch: never on the backend, the threads, the number of ranks or the release.
//!
//! | To | Use |
//! |---|---|
//! | take samples along another axis | [`Along`] |
//! | read `.npy`, `.npz`, safetensors or CSV | [`Array`] or [`Csv`], then [`Upload`] |
//! | read CSV or Parquet with text labels and gaps | [`Table`] |
//! | read many files as one | [`Shards`], and [`Batches::mix`] for set proportions |
//! | pad rows of unequal length | [`Ragged`] and [`Batches::group_by_length`] |
//! | augment or standardise | [`Batches::map`] and [`steps`] |
//! | read your own storage | [`Source`] |
//! | hold out rows for validation | [`Subset`] |
//! | stop and resume | [`Epoch::state`] and [`Batches::resume`] |
//! | train on several ranks | [`Batches::shard`] and [`Padded`] |
//! | feed Burn's `SupervisedTraining` | `Loader`, with the feature `dataset` |

mod array;
mod batches;
mod convert;
mod csv;
mod cursor;
mod data;
mod dealer;
mod digest;
mod epoch;
mod group;
#[cfg(feature = "dataset")]
mod loader;
mod map;
mod mixture;
mod padded;
mod plan;
mod prefetch;
mod ragged;
mod resident;
mod sampling;
mod sequence;
mod shards;
mod source;
mod state;
pub mod steps;
mod subset;
mod table;
mod tensor;
mod upload;

pub use array::Array;
pub use batches::Batches;
pub use csv::Csv;
pub use data::Data;
pub use epoch::Epoch;
#[cfg(feature = "dataset")]
pub use loader::Loader;
pub use map::Map;
pub use padded::{Masked, Padded, Padding, Unmasked};
pub use ragged::Ragged;
pub use shards::Shards;
pub use source::Source;
pub use state::State;
pub use subset::Subset;
pub use table::Table;
pub use tensor::{Along, Select};
pub use upload::Upload;

pub use crate::keys::Keys;
