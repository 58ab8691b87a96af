//! `Autodiff` over any Throng backend.

use burn::backend::Autodiff;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::tensor::ops::{BoolTensor, FloatTensor, IntTensor};

use super::ThrongBackend;

impl<B: ThrongBackend, C: CheckpointStrategy> ThrongBackend for Autodiff<B, C> {
    const ON_HOST: bool = B::ON_HOST;

    fn float_bytes(tensor: &FloatTensor<Self>) -> Option<&[u8]> {
        B::float_bytes(&tensor.primitive).filter(|_| !tensor.is_tracked())
    }

    fn int_bytes(tensor: &IntTensor<Self>) -> Option<&[u8]> {
        B::int_bytes(tensor)
    }

    fn bool_bytes(tensor: &BoolTensor<Self>) -> Option<&[u8]> {
        B::bool_bytes(tensor)
    }
}
