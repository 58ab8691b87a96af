//! The safetensors format.

use std::path::Path;
use std::sync::Arc;

use safetensors::{Dtype, SafeTensorError, SafeTensors};

use super::storage::Mapped;
use super::{Array, Scalar, Storage, no_such_name};
use crate::FileError;

/// Maps the tensor `name` of the file at `path`, which must not change while the array is in use.
pub fn read_safetensors(path: impl AsRef<Path>, name: &str) -> Result<Array, FileError> {
    let path = path.as_ref();
    let invalid = |cause: String| FileError::invalid(path, cause);
    let file = Arc::new(Mapped::open(path)?);
    let (header, metadata) = SafeTensors::read_metadata(file.bytes()).map_err(|error| {
        invalid(match error {
            SafeTensorError::MetadataIncompleteBuffer => {
                "it is truncated or damaged: its header claims another size than it has".into()
            }
            other => format!("it is truncated, or not a safetensors file ({other})"),
        })
    })?;
    let Some(info) = metadata.info(name) else {
        return Err(no_such_name(path, "tensor", name, &metadata.offset_keys()));
    };
    let scalar = match info.dtype {
        Dtype::BOOL => Scalar::Bool,
        Dtype::U8 => Scalar::U8,
        Dtype::U16 => Scalar::U16,
        Dtype::U32 => Scalar::U32,
        Dtype::U64 => Scalar::U64,
        Dtype::I8 => Scalar::I8,
        Dtype::I16 => Scalar::I16,
        Dtype::I32 => Scalar::I32,
        Dtype::I64 => Scalar::I64,
        Dtype::F16 => Scalar::F16,
        Dtype::BF16 => Scalar::BF16,
        Dtype::F32 => Scalar::F32,
        Dtype::F64 => Scalar::F64,
        other => {
            return Err(invalid(format!(
                "tensor `{name}` holds {other}; save it as booleans, integers or floats of 16 to \
                 64 bits"
            )));
        }
    };
    let start = size_of::<u64>() + header + info.data_offsets.0;
    let array = Array::new(file, start, scalar, info.shape.clone()).map_err(invalid)?;
    Ok(Array { swapped: cfg!(target_endian = "big"), ..array.read_from(path) })
}
