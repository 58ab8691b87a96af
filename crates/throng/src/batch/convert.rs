//! Between stored numbers and Burn's `TensorData`.

use burn::tensor::{BoolStore, DType, TensorData};
use throng_io::array::{Array, Misfit, Scalar, Words};

use crate::{Error, Result};

/// Where a type appears twice, the first entry is the one that is given out.
const TYPES: [(Scalar, DType); 16] = [
    (Scalar::F32, DType::F32),
    (Scalar::F64, DType::F64),
    (Scalar::F16, DType::F16),
    (Scalar::BF16, DType::BF16),
    (Scalar::I64, DType::I64),
    (Scalar::I32, DType::I32),
    (Scalar::I16, DType::I16),
    (Scalar::I8, DType::I8),
    (Scalar::U64, DType::U64),
    (Scalar::U32, DType::U32),
    (Scalar::U16, DType::U16),
    (Scalar::U8, DType::U8),
    (Scalar::Bool, DType::Bool(BoolStore::Native)),
    (Scalar::Bool, DType::Bool(BoolStore::U8)),
    (Scalar::U32, DType::Bool(BoolStore::U32)),
    (Scalar::F32, DType::Flex32),
];

pub(super) fn scalar(dtype: DType) -> Result<Scalar> {
    let found = TYPES.iter().find(|(_, other)| *other == dtype).map(|(scalar, _)| *scalar);
    found.ok_or_else(|| Error::Unsupported("the data is quantized; dequantize it first".into()))
}

pub(super) fn dtype(scalar: Scalar) -> DType {
    TYPES.iter().find(|(other, _)| *other == scalar).expect("all are listed").1
}

/// Hands `words` to Burn without a copy.
pub(super) fn tensor_data(words: Words, shape: Vec<usize>, scalar: Scalar) -> TensorData {
    let mut data = match words {
        Words::One(words) => TensorData::new(words, shape),
        Words::Two(words) => TensorData::new(words, shape),
        Words::Four(words) => TensorData::new(words, shape),
        Words::Eight(words) => TensorData::new(words, shape),
    };
    data.dtype = dtype(scalar);
    data
}

/// The entries `rows` of `axis`, all of which exist.
pub(super) fn gathered(array: &Array, axis: usize, rows: &[u64]) -> TensorData {
    let mut shape = array.shape().to_vec();
    shape[axis] = rows.len();
    tensor_data(array.gather(axis, rows), shape, array.scalar())
}

/// Fails unless `data`, which the source `name` gave, is whole and has this many `rows` along `axis`.
pub(super) fn check_rows(data: &TensorData, name: &str, axis: usize, rows: usize) -> Result<()> {
    let shape = &data.shape[..];
    if shape.get(axis) != Some(&rows) {
        return Err(Error::Shape(format!(
            "{name} gave the shape {shape:?} for {rows} rows; it must give one entry of axis {axis} for each row"
        )));
    }
    let bytes = shape.iter().fold(data.dtype.size(), |bytes, &len| bytes.saturating_mul(len));
    if bytes != data.bytes.len() {
        return Err(Error::Shape(format!(
            "{name} gave {} bytes for the shape {shape:?}, which takes {bytes}",
            data.bytes.len()
        )));
    }
    Ok(())
}

/// `data` as `dtype`, unless that would do more to a value than round a float.
///
/// `place` says where the element with a given index came from.
pub(super) fn convert(
    data: TensorData,
    dtype: DType,
    place: &dyn Fn(usize) -> String,
) -> Result<TensorData> {
    if data.dtype == dtype {
        return Ok(data);
    }
    let (from, bytes, shape) = (scalar(data.dtype)?, data.as_bytes(), data.shape.clone());
    let refuse = |Misfit { index, value }, wanted: &str| {
        Error::Invalid(format!("{} holds {value}, which does not fit {wanted}", place(index)))
    };
    if dtype.is_float() {
        return match dtype {
            DType::F64 => Ok(TensorData::new(from.to_f64(bytes), shape)),
            DType::F32 => match from.to_f32(bytes) {
                Ok(values) => Ok(TensorData::new(values, shape)),
                Err(misfit) => Err(refuse(misfit, "f32; rescale it, or use f64")),
            },
            _ => Err(Error::Unsupported(format!("cannot convert to {dtype:?}; use f32 or f64"))),
        };
    }
    let unused = 64 - 8 * dtype.size() as u32;
    let range = match dtype {
        DType::Bool(_) => 0..=1,
        _ if dtype.is_uint() => 0..=i64::try_from(u64::MAX >> unused).unwrap_or(i64::MAX),
        _ => i64::MIN >> unused..=i64::MAX >> unused,
    };
    match from.to_integers(bytes, range.clone()) {
        Ok(values) => Ok(TensorData::new(values, shape).convert_dtype(dtype)),
        Err(misfit) if dtype.is_bool() => Err(refuse(misfit, "a boolean; store 0 or 1")),
        Err(misfit) => {
            let (name, (min, max)) = (dtype.name(), range.into_inner());
            let wanted =
                format!("the integer type {name}; store whole numbers from {min} to {max}");
            Err(refuse(misfit, &wanted))
        }
    }
}
