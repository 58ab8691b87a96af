//! NdArray and Flex.

use burn::tensor::ops::{BoolTensor, FloatTensor, IntTensor};

use super::ThrongBackend;

macro_rules! host_backend {
    ([$($generics:tt)*] $backend:ty, [$($bounds:tt)*], $bytes:ident) => {
        impl<$($generics)*> ThrongBackend for $backend where $($bounds)* {
            const ON_HOST: bool = true;

            fn float_bytes(tensor: &FloatTensor<Self>) -> Option<&[u8]> {
                $bytes(tensor)
            }

            fn int_bytes(tensor: &IntTensor<Self>) -> Option<&[u8]> {
                $bytes(tensor)
            }

            fn bool_bytes(tensor: &BoolTensor<Self>) -> Option<&[u8]> {
                $bytes(tensor)
            }
        }
    };
}

#[cfg(feature = "ndarray")]
mod ndarray {
    use burn_ndarray::{
        FloatNdArrayElement, IntNdArrayElement, NdArray, NdArrayTensor, QuantElement, SharedArray,
    };

    use super::*;

    fn bytes(tensor: &NdArrayTensor) -> Option<&[u8]> {
        macro_rules! each {
            ($($variant:ident)*) => {
                match tensor {
                    $(NdArrayTensor::$variant(storage) => storage.view().to_slice().map(bytemuck::cast_slice),)*
                }
            };
        }
        each!(F64 F32 I64 I32 I16 I8 U64 U32 U16 U8 Bool)
    }

    host_backend!(
        [E: FloatNdArrayElement, I: IntNdArrayElement, Q: QuantElement] NdArray<E, I, Q>,
        [NdArrayTensor: From<SharedArray<E>> + From<SharedArray<I>>],
        bytes
    );
}

#[cfg(feature = "flex")]
mod flex {
    use burn::tensor::TensorMetadata;
    use burn_flex::{Flex, FlexTensor};

    use super::*;

    fn bytes(tensor: &FlexTensor) -> Option<&[u8]> {
        let (start, end) = tensor.layout().contiguous_offsets()?;
        let size = TensorMetadata::dtype(tensor).size();
        tensor.bytes().get(start * size..end * size)
    }

    host_backend!([] Flex, [], bytes);
}
