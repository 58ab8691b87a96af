//! Copying chosen rows out of an array, at the speed of memory.

use std::array::from_fn;
use std::mem::MaybeUninit;

use super::{Array, Scalar, Words};

const CACHE_LINE: usize = 64;
/// About how much memory is asked for ahead of the copy.
const BYTES_AHEAD: usize = 8 << 10;
/// A row of up to this many bytes is asked for all at once.
const SHORT_ROW: usize = 256;
/// How many longer rows are copied together.
const ABREAST: usize = 4;
/// In a row of more bytes than this, the processor's own prefetcher does as well.
const LONG_ROW: usize = 64 << 10;

/// Rows of `arrays` as one: each of `picks` names an array, and an entry of its first axis.
///
/// There is no result unless the rows of all are alike, and each lies in one piece.
///
/// # Panics
///
/// If an array or a row does not exist.
pub fn gather_among(arrays: &[Array], picks: &[(usize, u64)]) -> Option<Words> {
    let first = arrays.first()?;
    let is_alike = |array: &Array| {
        (array.scalar, array.swapped) == (first.scalar, first.swapped)
            && array.shape.get(1..) == first.shape.get(1..)
            && array.dense_after(0).0 == 1
    };
    arrays.iter().all(is_alike).then_some(())?;
    let run = first.dense_after(0).1;
    Some(first.words(0, picks.len(), &|out| {
        let views: Vec<_> = (arrays.iter())
            .map(|array| (&array.storage.bytes()[array.start..], array.strides[0], array.shape[0]))
            .collect();
        let start = |&(array, row): &(usize, u64)| {
            let (bytes, stride, len) = views[array];
            assert!(row < len as u64, "a row is out of range");
            &bytes[row as usize * stride..]
        };
        let rows: Vec<_> = picks.iter().map(start).collect();
        copy_rows(rows.len(), |index| (rows[index], 0), &[0], run, out);
    }))
}

/// Writes every byte of a result that is not empty.
type Fill<'a> = &'a dyn Fn(&mut [MaybeUninit<u8>]);

impl Array {
    /// The entries `rows` of `axis`, in row-major order and this machine's byte order.
    ///
    /// # Panics
    ///
    /// If the axis or a row does not exist.
    pub fn gather(&self, axis: usize, rows: &[u64]) -> Words {
        let len = self.shape[axis] as u64;
        assert!(rows.iter().fold(true, |all, &row| all & (row < len)), "a row is out of range");
        self.words(axis, rows.len(), &|out| self.fill(axis, rows, out))
    }

    /// This many entries of `axis`, which `fill` writes as they are stored.
    fn words(&self, axis: usize, rows: usize, fill: Fill<'_>) -> Words {
        let others = self.shape.iter().enumerate().filter(|&(other, _)| other != axis);
        let count = others.fold(rows, |count, (_, &len)| count.saturating_mul(len));
        match self.scalar.size() {
            1 => {
                let mut words = self.words_as(count, fill, |byte: u8| byte);
                // A file may hold any byte for true, but Rust's `bool` may not.
                if self.scalar == Scalar::Bool {
                    words.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
                }
                Words::One(words)
            }
            2 => Words::Two(self.words_as(count, fill, u16::swap_bytes)),
            4 => Words::Four(self.words_as(count, fill, u32::swap_bytes)),
            _ => Words::Eight(self.words_as(count, fill, u64::swap_bytes)),
        }
    }

    #[allow(unsafe_code)]
    fn words_as<W: bytemuck::Pod>(
        &self,
        count: usize,
        fill: Fill<'_>,
        swap: impl Fn(W) -> W,
    ) -> Vec<W> {
        let mut words = Vec::<W>::with_capacity(count);
        if count > 0 {
            // SAFETY: the allocation has room for `count` words, and nothing else refers to it.
            fill(unsafe {
                std::slice::from_raw_parts_mut(words.as_mut_ptr().cast(), count * size_of::<W>())
            });
            // SAFETY: `fill` has written every byte, and any bytes make a `Pod` value.
            unsafe { words.set_len(count) };
        }
        if self.swapped {
            words.iter_mut().for_each(|word| *word = swap(*word));
        }
        words
    }

    /// The first of the axes after `axis` that lie densely in storage, and the bytes that they span.
    fn dense_after(&self, axis: usize) -> (usize, usize) {
        let (mut dense_from, mut run) = (self.shape.len(), self.scalar.size());
        while dense_from > axis + 1
            && (self.strides[dense_from - 1] == run || self.shape[dense_from - 1] == 1)
        {
            dense_from -= 1;
            run *= self.shape[dense_from];
        }
        (dense_from, run)
    }

    /// Writes every byte of `out`, which is not empty and has the size of the result.
    fn fill(&self, axis: usize, rows: &[u64], out: &mut [MaybeUninit<u8>]) {
        let (dense_from, run) = self.dense_after(axis);
        let (planes, runs) = (self.offsets(0..axis), self.offsets(axis + 1..dense_from));
        let plane_size = rows.len() * runs.len() * run;
        assert_eq!(out.len(), planes.len() * plane_size);

        let (bytes, stride) = (self.storage.bytes(), self.strides[axis]);
        for (plane, out) in planes.iter().zip(out.chunks_exact_mut(plane_size)) {
            let bytes = &bytes[self.start + plane..];
            copy_rows(
                rows.len(),
                move |index| (bytes, rows[index] as usize * stride),
                &runs,
                run,
                out,
            );
        }
    }

    /// The byte offset of each combination of indices along `axes`, in row-major order.
    fn offsets(&self, axes: std::ops::Range<usize>) -> Vec<usize> {
        axes.fold(vec![0], |outer, axis| {
            let inner = (0..self.shape[axis]).map(|index| index * self.strides[axis]);
            outer.iter().flat_map(|outer| inner.clone().map(move |inner| outer + inner)).collect()
        })
    }
}

/// Fills `out` with `run` bytes from each of the offsets `runs` in each of this many `rows`.
///
/// `locate` gives the bytes that a row lies in, and where it starts.
fn copy_rows<'a>(
    rows: usize,
    locate: impl Fn(usize) -> (&'a [u8], usize),
    runs: &[usize],
    run: usize,
    out: &mut [MaybeUninit<u8>],
) {
    assert_eq!(out.len(), rows * runs.len() * run);
    let copy = match run {
        1 => copy_runs::<1>,
        2 => copy_runs::<2>,
        4 => copy_runs::<4>,
        8 => copy_runs::<8>,
        16 => copy_runs::<16>,
        32 => copy_runs::<32>,
        64 => copy_runs::<64>,
        _ => copy_runs::<0>,
    };
    copy(rows, locate, runs, run, out);
}

/// The loops of [`copy_rows`]. `RUN` is `run`, or else 0.
fn copy_runs<'a, const RUN: usize>(
    rows: usize,
    locate: impl Fn(usize) -> (&'a [u8], usize),
    runs: &[usize],
    run: usize,
    out: &mut [MaybeUninit<u8>],
) {
    // A constant length turns the call to `memcpy` into a move or two.
    let run = if RUN == 0 { run } else { RUN };
    if runs.len() > 1 {
        for (index, out) in out.chunks_exact_mut(runs.len() * run).enumerate() {
            let (bytes, start) = locate(index);
            for (offset, out) in runs.iter().zip(out.chunks_exact_mut(run)) {
                copy(&bytes[start + offset..][..run], out);
            }
        }
        return;
    }
    // The processor cannot guess the next row, so it is told well before the row is needed.
    let ahead = BYTES_AHEAD.div_ceil(run + CACHE_LINE).next_multiple_of(ABREAST);
    let row = |index: usize| {
        let (bytes, start) = locate(index);
        &bytes[start..][..run]
    };
    let later = |index: usize| {
        let (bytes, start) = locate((index + ahead).min(rows - 1));
        bytes.as_ptr().wrapping_add(start)
    };
    let mut done = 0;
    if run > SHORT_ROW && run <= LONG_ROW {
        for out in out.chunks_exact_mut(ABREAST * run) {
            copy_abreast(from_fn(|k| row(done + k)), from_fn(|k| later(done + k)), out);
            done += ABREAST;
        }
    }
    for (index, out) in (done..).zip(out[done * run..].chunks_exact_mut(run)) {
        if run <= SHORT_ROW {
            let later = later(index);
            (0..run - 1).step_by(CACHE_LINE).for_each(|at| prefetch(later.wrapping_add(at)));
            prefetch(later.wrapping_add(run - 1));
        }
        copy(row(index), out);
    }
}

/// Copies several rows at once, a line of each in turn, and asks for the same lines of `later`.
///
/// Memory serves several streams together faster than it does one after another.
#[inline(always)]
fn copy_abreast(rows: [&[u8]; ABREAST], later: [*const u8; ABREAST], out: &mut [MaybeUninit<u8>]) {
    let run = rows[0].len();
    let whole = run - run % CACHE_LINE;
    for at in (0..whole).step_by(CACHE_LINE) {
        for k in 0..ABREAST {
            prefetch(later[k].wrapping_add(at));
            copy(&rows[k][at..][..CACHE_LINE], &mut out[k * run + at..][..CACHE_LINE]);
        }
    }
    for k in 0..ABREAST {
        prefetch(later[k].wrapping_add(whole.min(run - 1)));
        prefetch(later[k].wrapping_add(run - 1));
        copy(&rows[k][whole..], &mut out[k * run..][whole..run]);
    }
}

#[inline(always)]
#[allow(unsafe_code)]
fn copy(from: &[u8], to: &mut [MaybeUninit<u8>]) {
    // SAFETY: `MaybeUninit<u8>` has the layout of `u8`, and a shared slice cannot be written to.
    to.copy_from_slice(unsafe { std::slice::from_raw_parts(from.as_ptr().cast(), from.len()) });
}

/// Starts a load into the second-level cache, which can have more of them under way than the first.
#[inline(always)]
#[allow(unsafe_code, unused_variables)]
fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch never faults, whatever the address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn rows_of_every_class_of_length_are_copied_whole() {
        for width in [1, 2, 63, 64, 65, 256, 257, 576, 3136, LONG_ROW, LONG_ROW + 1] {
            let values: Vec<u8> = (0..5 * width).map(|index| (index % 251) as u8).collect();
            let rows = [4, 0, 4, 2, 1].repeat(5);
            let expected = rows.iter().flat_map(|&row| &values[row as usize * width..][..width]);
            let expected = Words::One(expected.copied().collect());
            let array = Array::new(Arc::new(values), 0, Scalar::U8, vec![5, width]).unwrap();
            assert_eq!(array.gather(0, &rows), expected, "{width}");
        }
    }

    #[test]
    fn rows_that_are_unlike_or_in_pieces_are_not_gathered_together() {
        let array = |scalar, shape: &[usize]| {
            Array::new(Arc::new(vec![0u8; 64]), 0, scalar, shape.to_vec()).unwrap()
        };
        let plain = array(Scalar::U16, &[2, 2, 2]);
        let with = |other| gather_among(&[plain.clone(), other], &[(0, 0), (1, 1)]);
        assert_eq!(with(plain.clone()), Some(Words::Two(vec![0; 8])));
        assert_eq!(with(array(Scalar::I16, &[2, 2, 2])), None);
        assert_eq!(with(array(Scalar::U16, &[2, 4, 1])), None);
        assert_eq!(with(array(Scalar::U16, &[2, 2, 3]).narrow(2, 0..2).unwrap()), None);
        assert_eq!(with(Array { swapped: true, ..plain.clone() }), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(3),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn rows_come_from_the_arrays_that_are_named(
            width in 0..80usize,
            swapped: bool,
            picks in prop::collection::vec((0..3usize, 0..5u64), 0..90),
        ) {
            // Array k skips k columns, so that each has its own start and stride.
            let value = |array: usize, row: u64, at: usize| (array * 10_000 + at) as u32 + row as u32 * 100;
            let arrays = [0, 1, 2].map(|k| {
                let values = (0..5).flat_map(|row| (0..k + width).map(move |at| value(k, row, at)));
                let values = Vec::from_iter(values.map(|n| if swapped { n.swap_bytes() } else { n }));
                let array = Array::new(Arc::new(values), 0, Scalar::U32, vec![5, k + width]).unwrap();
                Array { swapped, ..array.narrow(1, k..k + width).unwrap() }
            });
            let row = |&(k, row): &(usize, u64)| (k..k + width).map(move |at| value(k, row, at));
            let expected = Words::Four(picks.iter().flat_map(row).collect());
            prop_assert_eq!(gather_among(&arrays, &picks), Some(expected));
        }

        #[test]
        fn agrees_with_indexing(
            shape in [1..6usize, 1..6usize, 1..20usize],
            axis in 0..3usize,
            skipped in 0..2usize,
            picks in prop::collection::vec(0..1000u64, 0..90),
        ) {
            // Each element holds its own indices as digits, in a view that may skip a column.
            let [a, b, c] = shape;
            let value = |[i, j, k]: [usize; 3]| (i * 10_000 + j * 100 + k) as u32;
            let all = |[a, b, c]: [usize; 3]| {
                (0..a * b * c).map(move |flat| [flat / (b * c), flat / c % b, flat % c])
            };
            let values: Vec<_> = all([a, b, c + skipped]).map(value).collect();
            let array = Array::new(Arc::new(values), 0, Scalar::U32, vec![a, b, c + skipped]);
            let array = array.unwrap().narrow(2, skipped..c + skipped).unwrap();

            let rows: Vec<_> = picks.iter().map(|pick| pick % shape[axis] as u64).collect();
            let mut gathered = shape;
            gathered[axis] = rows.len();
            let expected = all(gathered).map(|mut index| {
                index[axis] = rows[index[axis]] as usize;
                index[2] += skipped;
                value(index)
            });
            prop_assert_eq!(array.gather(axis, &rows), Words::Four(expected.collect()));
        }
    }
}
