//! NdArray and Flex.

mod fused;
mod resident;
mod rows;

use burn::tensor::ops::{BoolTensor, FloatTensor, IntTensor};

use std::ops::Range;

use burn::tensor::{Int, Tensor, TensorData, TensorPrimitive};

use super::{
    ExecutionPath, IntegerJob, PairJob, Ranking, Reducer, Resident, RowInputs, RowJob, RowTensors,
    Setup, ThrongBackend, tensors,
};
use crate::{Precision, Result};

macro_rules! host_backend {
    ([$($generics:tt)*] $backend:ty, [$($bounds:tt)*], $bytes:ident $(, $reshape:ident)?) => {
        impl<$($generics)*> ThrongBackend for $backend where $($bounds)* {
            const ON_HOST: bool = true;
            const PATH: ExecutionPath = ExecutionPath::Simd;

            fn admit(_: &Self::Device, precision: Precision, elements: usize) -> Result<()> {
                fused::admit(precision, elements)
            }

            $(fn reshape(tensor: FloatTensor<Self>, shape: burn::tensor::Shape) -> FloatTensor<Self> {
                $reshape(&tensor, &shape).unwrap_or_else(|| <Self as burn::tensor::ops::FloatTensorOps<Self>>::float_reshape(tensor, shape))
            })?

            fn add_scaled(base: Tensor<Self, 2>, rate: Tensor<Self, 2>, factor: f64) -> Tensor<Self, 2> {
                Tensor::from_primitive(TensorPrimitive::Float(adopt(fused::add_scaled(base, rate, factor))))
            }

            #[inline(never)]
            fn resident(setup: Setup<'_>, _: &Self::Device) -> Result<Option<Box<dyn Resident<Self>>>> {
                let owning = |data| Tensor::from_primitive(TensorPrimitive::Float(adopt(data)));
                Ok(Some(Box::new(resident::HostResident::new(setup, owning)?)))
            }

            fn magnitudes(inputs: Vec<Tensor<Self, 3>>) -> Result<Vec<f64>> {
                inputs.into_iter().map(|tensor| fused::Host::new(tensor).magnitude()).collect()
            }

            fn pair_sum(job: &PairJob, tables: [RowTensors<Self>; 2], _: Option<Tensor<Self, 3>>) -> Result<Tensor<Self, 3>> {
                if job.generic {
                    return tensors::pair_sum(job, tables, true);
                }
                Ok(Tensor::from_primitive(TensorPrimitive::Float(adopt(fused::on_slices(job, tables, None)?.0))))
            }

            fn pair_smallest(job: &PairJob, tables: [RowTensors<Self>; 2], k: usize) -> Result<Ranking<Self>> {
                if job.generic { tensors::pair_smallest(job, tables, k) } else { fused::pair_smallest(job, tables, k) }
            }

            fn rows(job: &RowJob<'_>, inputs: &RowInputs<'_, Self>, rows: Range<u64>, widths: &[usize]) -> Result<Vec<Tensor<Self, 2>>> {
                let arrays = rows::OnHost::new(job.clone(), inputs, rows.end)?.arrays(rows, widths);
                Ok(arrays.into_iter().map(|data| Tensor::from_primitive(TensorPrimitive::Float(adopt(data)))).collect())
            }

            fn reducer<'a>(job: RowJob<'a>, inputs: &RowInputs<'a, Self>, rows: u64) -> Result<Box<dyn Reducer + 'a>> {
                Ok(Box::new(rows::OnHost::new(job, inputs, rows)?))
            }

            fn integers(job: &IntegerJob, device: &Self::Device) -> Result<Tensor<Self, 1, Int>> {
                Ok(Tensor::from_data(fused::integers(job), device))
            }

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

    /// A tensor that owns `data`. Those of `from_data` only borrow it, and copy it when they are cloned.
    fn adopt(data: TensorData) -> NdArrayTensor {
        fn array<E: burn::tensor::Element>(data: TensorData) -> SharedArray<E> {
            let shape = data.shape.to_vec();
            SharedArray::from_shape_vec(shape, data.into_vec().expect("the type matches"))
                .expect("the shape matches")
        }
        if data.dtype == burn::tensor::DType::F64 {
            array::<f64>(data).into()
        } else {
            array::<f32>(data).into()
        }
    }

    fn share(tensor: &NdArrayTensor, shape: &[usize]) -> Option<NdArrayTensor> {
        bytes(tensor)?;
        match tensor.clone() {
            NdArrayTensor::F32(storage) => {
                storage.into_shared().into_shape_with_order(shape).ok().map(Into::into)
            }
            NdArrayTensor::F64(storage) => {
                storage.into_shared().into_shape_with_order(shape).ok().map(Into::into)
            }
            _ => None,
        }
    }

    host_backend!(
        [E: FloatNdArrayElement, I: IntNdArrayElement, Q: QuantElement] NdArray<E, I, Q>,
        [NdArrayTensor: From<SharedArray<E>> + From<SharedArray<I>>],
        bytes,
        share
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

    fn adopt(data: TensorData) -> FlexTensor {
        FlexTensor::from_data(data)
    }

    host_backend!([] Flex, [], bytes);
}
