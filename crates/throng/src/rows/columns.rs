//! What rows can be made of.

use burn::tensor::Tensor;
use burn::tensor::backend::Backend;

use crate::backend::Numbers;
use crate::slices::Item;
use crate::{Precision, Result};

/// One or several arrays with the same number of rows, whose columns a formula reads in order.
///
/// An array is a tensor `[n]` or `[n, k]`, or a borrowed slice or vector of [`Item`]s. Several are
/// given as a tuple, an array or a vector.
pub trait Columns<'a, B: Backend> {
    /// Appends each array.
    #[doc(hidden)]
    fn append(self, arrays: &mut Vec<Result<Array<'a, B>>>);
}

/// One array of rows.
#[derive(Clone, Debug)]
pub struct Array<'a, B: Backend> {
    pub(super) numbers: Numbers<'a, B>,
    pub(super) shape: [usize; 2],
    pub(super) precision: Precision,
    /// Where it lies, if it is a tensor.
    pub(super) device: Option<B::Device>,
}

impl<B: Backend, const D: usize> Columns<'_, B> for Tensor<B, D> {
    fn append(self, arrays: &mut Vec<Result<Array<'_, B>>>) {
        const { assert!(D == 1 || D == 2, "rows are [n] or [n, k]") };
        let (dims, device) = (self.dims(), Some(self.device()));
        let shape = [dims[0], if D == 1 { 1 } else { dims[D - 1] }];
        arrays.push(Precision::of(&self).map(|precision| Array {
            numbers: self.into(),
            shape,
            precision,
            device,
        }));
    }
}

impl<'a, B: Backend, T: Item> Columns<'a, B> for &'a [T] {
    fn append(self, arrays: &mut Vec<Result<Array<'a, B>>>) {
        let (numbers, shape) = (Numbers::Bytes(T::bytes(self)), [self.len(), T::WIDTH]);
        arrays.push(Ok(Array { numbers, shape, precision: T::PRECISION, device: None }));
    }
}

impl<'a, B: Backend, T: Item> Columns<'a, B> for &'a Vec<T> {
    fn append(self, arrays: &mut Vec<Result<Array<'a, B>>>) {
        self.as_slice().append(arrays);
    }
}

impl<'a, B: Backend, T: Item, const N: usize> Columns<'a, B> for &'a [T; N] {
    fn append(self, arrays: &mut Vec<Result<Array<'a, B>>>) {
        self.as_slice().append(arrays);
    }
}

impl<'a, B: Backend, C: Columns<'a, B>> Columns<'a, B> for Vec<C> {
    fn append(self, arrays: &mut Vec<Result<Array<'a, B>>>) {
        self.into_iter().for_each(|part| part.append(arrays));
    }
}

impl<'a, B: Backend, C: Columns<'a, B>, const N: usize> Columns<'a, B> for [C; N] {
    fn append(self, arrays: &mut Vec<Result<Array<'a, B>>>) {
        self.into_iter().for_each(|part| part.append(arrays));
    }
}

macro_rules! tuples {
    ($(($($part:ident $index:tt),*))*) => {$(
        impl<'a, B: Backend, $($part: Columns<'a, B>),*> Columns<'a, B> for ($($part,)*) {
            fn append(self, arrays: &mut Vec<Result<Array<'a, B>>>) {
                $(self.$index.append(arrays);)*
            }
        }
    )*};
}
tuples! {
    (C 0, D 1)
    (C 0, D 1, E 2)
    (C 0, D 1, E 2, F 3)
    (C 0, D 1, E 2, F 3, G 4)
    (C 0, D 1, E 2, F 3, G 4, H 5)
}
