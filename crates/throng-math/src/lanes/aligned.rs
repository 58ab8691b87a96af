//! Memory for whole registers.

use std::ops::{Deref, DerefMut};

use super::Element;

/// Numbers that start on a cache line, so that no load of a register straddles two.
pub(crate) struct Aligned<E> {
    all: Vec<E>,
    start: usize,
}

impl<E: Element> Aligned<E> {
    pub(crate) fn zeros(length: usize) -> Self {
        let spare = 64 / size_of::<E>();
        let mut all = vec![E::default(); length + spare];
        let start = all.as_ptr().align_offset(64).min(spare);
        all.truncate(start + length);
        Self { all, start }
    }
}

impl<E> Deref for Aligned<E> {
    type Target = [E];

    #[inline(always)]
    fn deref(&self) -> &[E] {
        &self.all[self.start..]
    }
}

impl<E> DerefMut for Aligned<E> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [E] {
        &mut self.all[self.start..]
    }
}

impl<E: Element> FromIterator<E> for Aligned<E> {
    fn from_iter<I: IntoIterator<Item = E>>(values: I) -> Self {
        let values: Vec<E> = values.into_iter().collect();
        let mut aligned = Self::zeros(values.len());
        aligned.copy_from_slice(&values);
        aligned
    }
}
