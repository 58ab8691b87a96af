//! Data that stays on the host, and goes to a device a batch at a time.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use burn::tensor::{DType, Float, Tensor, TensorData};

use super::convert::{check_rows, convert};
use super::data::{Columns, Data, Fallible, Finish};
use super::sequence::Deal;
use super::source::{Source, SourceLayout, delegate};
use super::tensor::Kind;
use crate::backend::capacity::check_batch;
use crate::profile::Recorder;
use crate::{Error, Placement, Result, ThrongBackend};

/// A [`Source`] whose batches become `Tensor<B, D, K>` on a device.
///
/// A GPU is sent the next batch while it works on this one, and holds no others. So the data may be
/// larger than the device, or than memory.
/// Stored numbers are converted for each batch: to the placement's precision for `Float`, and to
/// the backend's own type for `Int` and `Bool`. A value that does not fit is an error.
///
/// ```
/// use throng::batch::{Array, Batches, Upload};
/// use throng::burn::tensor::Int;
/// use throng::Cpu;
///
/// let device = Default::default();
/// let pixels = Upload::<Cpu, 2>::new(Array::from_vec(vec![255u8; 600], [100, 6])?, &device);
/// let labels = Upload::<Cpu, 1, Int>::new(Array::from_vec(vec![7u8; 100], [100])?, &device);
/// for batch in Batches::new((pixels, labels), 50)?.epoch(0) {
///     let (x, y) = batch?;
///     assert_eq!((x.mean().into_scalar(), y.dims()), (255.0, [50]));
/// }
/// # Ok::<(), throng::Error>(())
/// ```
#[derive(Clone)]
pub struct Upload<B: ThrongBackend, const D: usize, K: Kind<B> = Float> {
    source: Arc<dyn Source<Batch = TensorData>>,
    placement: Placement<B>,
    kind: PhantomData<fn() -> K>,
}

impl<B: ThrongBackend, const D: usize, K: Kind<B>> Upload<B, D, K> {
    /// Sends batches of `source` to `placement`: `&device` for f32, or `(&device, precision)`.
    pub fn new(
        source: impl Source<Batch = TensorData>,
        placement: impl Into<Placement<B>>,
    ) -> Self {
        Self { source: Arc::new(source), placement: placement.into(), kind: PhantomData }
    }
}

impl<B: ThrongBackend, const D: usize, K: Kind<B>> fmt::Debug for Upload<B, D, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Upload");
        fields.field("rows", &self.source.rows()).field("placement", &self.placement).finish()
    }
}

impl<B: ThrongBackend, const D: usize, K: Kind<B>> Data for Upload<B, D, K> {
    type Batch = Tensor<B, D, K>;
    type Mode = Fallible;

    fn prepare(self, columns: &mut Columns) -> Result<Finish<Self::Batch>> {
        let Placement { device, precision } = self.placement;
        let dtype = K::new_dtype(&device, precision);
        check_batch(&device, dtype, 0)?;
        columns.on_device |= !B::ON_HOST;
        columns.uploads |= !B::ON_HOST;
        Ok(columns.add(Converted::new(self.source, D, dtype)?, move |data, parts| {
            let (device, recorder) = (parts.device::<B>(&device), Recorder::current());
            check_batch(device, dtype, data.bytes.len())?;
            recorder.transfer("batch upload", data.bytes.len(), || {
                let batch = Tensor::from_data(data, (device, dtype));
                if recorder.is_on() {
                    B::sync(device).map_err(|error| Error::Device(error.to_string()))?;
                }
                Ok(batch)
            })
        }))
    }
}

/// A source whose reads are checked, and converted while they are still in the reader's cache.
struct Converted {
    source: Arc<dyn Source<Batch = TensorData>>,
    name: String,
    axis: usize,
    rank: usize,
    dtype: DType,
}

impl Converted {
    fn new(source: Arc<dyn Source<Batch = TensorData>>, rank: usize, dtype: DType) -> Result<Self> {
        let (name, axis) = match source.layout() {
            Some(SourceLayout { name, shape, .. }) if shape.len() != rank => {
                return Err(Error::Shape(format!(
                    "{name} has the shape {shape:?}, but the upload makes tensors of rank {rank}; \
                     write `Upload::<_, {}, _>`",
                    shape.len()
                )));
            }
            Some(SourceLayout { name, axis, .. }) => (name, axis),
            None => ("the source".into(), 0),
        };
        Ok(Self { source, name, axis, rank, dtype })
    }

    fn converted(&self, rows: &[u64], data: TensorData) -> Result<TensorData> {
        let (Self { name, axis, rank, .. }, shape) = (self, data.shape.to_vec());
        check_rows(&data, name, *axis, rows.len())?;
        if shape.len() != *rank {
            return Err(Error::Shape(format!(
                "{name} gave the shape {shape:?} for {} rows, but the upload makes tensors of rank {rank}",
                rows.len()
            )));
        }
        let inner: usize = shape[axis + 1..].iter().product();
        let place = |index| format!("row {} of {name}", rows[index / inner % rows.len()]);
        convert(data, self.dtype, &place)
    }
}

impl Source for Converted {
    type Batch = TensorData;

    delegate!(self => self.source);

    fn read(&self, rows: &[u64]) -> Result<TensorData> {
        self.converted(rows, self.source.read(rows)?)
    }

    fn read_dealt(&self, rows: &[u64], deal: &Deal<'_>) -> Result<TensorData> {
        self.converted(rows, self.source.read_dealt(rows, deal)?)
    }

    fn layout(&self) -> Option<SourceLayout> {
        Some(SourceLayout { dtype: Some(self.dtype), ..self.source.layout()? })
    }
}
