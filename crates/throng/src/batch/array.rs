//! Arrays on the host, in memory or mapped from a file.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use burn::tensor::{DType, Element, TensorData};
use throng_io::array::{self as stored, Npz, Storage};

use super::source::{Source, SourceLayout, Stored};
use super::tensor::check_axis;
use super::{convert, digest};
use crate::{Error, Result};

/// Numbers on the host, kept in the type that they were stored in. Clones share them.
///
/// An array is a [`Source`] of `TensorData`. Wrap it in an [`Upload`](super::Upload) for tensors.
///
/// ```
/// use throng::batch::{Array, Batches, Upload};
/// use throng::burn::tensor::Int;
/// use throng::{Cpu, Key};
///
/// let device = Default::default();
/// let table = Array::from_vec(vec![1.0_f32; 1000 * 17], [1000, 17])?; // Or `Array::npy(path)?`.
/// let x = Upload::<Cpu, 2>::new(table.columns(0..16)?, &device);
/// let y = Upload::<Cpu, 1, Int>::new(table.column(16)?, &device);
/// for batch in Batches::new((x, y), 256)?.shuffle(Key::new(1)).epoch(0) {
///     let (x, y) = batch?;
///     assert_eq!(x.dims(), [y.dims()[0], 16]);
/// }
/// # Ok::<(), throng::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Array {
    stored: stored::Array,
    axis: usize,
}

impl Array {
    /// Maps a NumPy `.npy` file, which may be larger than memory.
    ///
    /// The file must not be written to while the array is in use. Replacing it by a rename is safe.
    pub fn npy(path: impl AsRef<Path>) -> Result<Self> {
        Self::new(stored::read_npy(path)?)
    }

    /// Reads the array `name` of a NumPy `.npz` file into memory. The limit is 16 GiB.
    pub fn npz(path: impl AsRef<Path>, name: &str) -> Result<Self> {
        Self::new(Npz::open(path)?.read(name)?)
    }

    /// Maps the tensor `name` of a safetensors file, on the same terms as [`npy`](Self::npy).
    pub fn safetensors(path: impl AsRef<Path>, name: &str) -> Result<Self> {
        Self::new(stored::read_safetensors(path, name)?)
    }

    /// Takes `values` in row-major order, without a copy.
    pub fn from_vec<E: Element>(values: Vec<E>, shape: impl Into<Vec<usize>>) -> Result<Self> {
        Self::over(Arc::new(values), E::dtype(), shape.into())
    }

    /// Takes Burn's host data, such as that of `Tensor::into_data`, without a copy.
    pub fn from_data(data: TensorData) -> Result<Self> {
        struct Owned(TensorData);
        impl Storage for Owned {
            fn bytes(&self) -> &[u8] {
                self.0.as_bytes()
            }
        }
        let (dtype, shape) = (data.dtype, data.shape.to_vec());
        Self::over(Arc::new(Owned(data)), dtype, shape)
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.stored.shape()
    }

    /// Takes the samples along `axis` in place of the first. Batches keep that layout.
    pub fn along(self, axis: usize) -> Result<Self> {
        check_axis(self.shape(), axis)?;
        Ok(Self { axis, ..self })
    }

    /// A view of `range` of the last axis that is not the samples'.
    pub fn columns(&self, range: Range<usize>) -> Result<Self> {
        let part = self.column_axis().and_then(|axis| self.stored.narrow(axis, range.clone()));
        let stored = part.ok_or_else(|| self.lacks(&format!("columns {range:?}")))?;
        Ok(Self { stored, axis: self.axis })
    }

    /// A view of entry `index` of the last axis that is not the samples', without that axis.
    pub fn column(&self, index: usize) -> Result<Self> {
        let part = self.column_axis().and_then(|axis| self.stored.index(axis, index));
        let stored = part.ok_or_else(|| self.lacks(&format!("column {index}")))?;
        Ok(Self { axis: self.axis.min(stored.shape().len() - 1), stored })
    }

    /// Every element in row-major order, such as the labels for a stratified split.
    ///
    /// A value that does not fit `E` is an error.
    pub fn to_vec<E: Element>(&self) -> Result<Vec<E>> {
        let values = self.to_data(E::dtype())?.into_vec();
        values.map_err(|error| Error::Unsupported(error.to_string()))
    }

    pub(super) fn new(stored: stored::Array) -> Result<Self> {
        let array = Self { stored, axis: 0 };
        if array.shape().is_empty() {
            return Err(Error::Shape(format!("{} holds one number, not rows", array.name())));
        }
        Ok(array)
    }

    pub(super) fn into_stored(self) -> stored::Array {
        self.stored
    }

    /// The array whose elements fill `storage`.
    pub(super) fn over(storage: Arc<dyn Storage>, dtype: DType, shape: Vec<usize>) -> Result<Self> {
        let scalar = convert::scalar(dtype)?;
        let count = storage.bytes().len() / scalar.size();
        if shape.iter().fold(1, |count: usize, &len| count.saturating_mul(len)) != count {
            return Err(Error::Shape(format!("{count} values do not make the shape {shape:?}")));
        }
        Self::new(stored::Array::new(storage, 0, scalar, shape).map_err(Error::Shape)?)
    }

    fn to_data(&self, dtype: DType) -> Result<TensorData> {
        self.stored.check()?;
        let (words, shape) = (self.stored.to_words(), self.shape().to_vec());
        let data = convert::tensor_data(words, shape, self.stored.scalar());
        convert::convert(data, dtype, &|index| format!("element {index} of {}", self.name()))
    }

    fn column_axis(&self) -> Option<usize> {
        (0..self.shape().len()).rfind(|&axis| axis != self.axis)
    }

    fn name(&self) -> String {
        self.stored.path().map_or("the array".into(), |path| path.display().to_string())
    }

    fn lacks(&self, what: &str) -> Error {
        Error::Shape(format!("{} has the shape {:?}, and no {what}", self.name(), self.shape()))
    }
}

impl Source for Array {
    type Batch = TensorData;

    fn rows(&self) -> u64 {
        self.shape()[self.axis] as u64
    }

    fn read(&self, rows: &[u64]) -> Result<TensorData> {
        if let Some(row) = rows.iter().find(|&&row| row >= self.rows()) {
            return Err(self.lacks(&format!("row {row}")));
        }
        self.stored.check()?;
        Ok(convert::gathered(&self.stored, self.axis, rows))
    }

    fn will_read(&self, rows: Range<u64>) {
        self.stored.will_read(self.axis, rows.start as usize..rows.end as usize);
    }

    fn fingerprint(&self) -> u64 {
        digest::of_sample(self.shape(), self.axis, |rows| self.read(rows).ok())
    }

    fn stored(&self) -> Option<Stored> {
        (self.axis == 0 && self.stored.check().is_ok()).then(|| Stored(self.stored.clone()))
    }

    fn layout(&self) -> Option<SourceLayout> {
        let (shape, dtype) = (self.shape().to_vec(), Some(convert::dtype(self.stored.scalar())));
        Some(SourceLayout { name: self.name(), shape, axis: self.axis, dtype })
    }
}
