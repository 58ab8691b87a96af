//! Moving numbers between rows in memory and the columns of a block.

use crate::lanes::{Element, Register};
use crate::samples::lane;

/// Calls `$function` with the width as a constant where it is small, which lets its loop use shuffles.
macro_rules! by_width {
    ($function:ident($width:expr, $($argument:expr),*)) => {
        match $width {
            1 => $function(1, $($argument),*),
            2 => $function(2, $($argument),*),
            3 => $function(3, $($argument),*),
            4 => $function(4, $($argument),*),
            width => $function(width, $($argument),*),
        }
    };
}

/// Copies `rows` of this `width` into as many columns, which start `stride` apart.
#[inline(never)]
pub(super) fn to_columns<S: Register>(
    width: usize,
    rows: &[S::Element],
    columns: &mut [S::Element],
    stride: usize,
) {
    #[inline(always)]
    fn copy<E: Element>(width: usize, rows: &[E], columns: &mut [E], stride: usize) {
        for column in 0..width {
            for (to, row) in columns[column * stride..].iter_mut().zip(rows.chunks_exact(width)) {
                *to = row[column];
            }
        }
    }
    S::vectorize(
        #[inline(always)]
        || by_width!(copy(width, rows, columns, stride)),
    );
}

/// The reverse of [`to_columns`].
#[inline(never)]
pub(super) fn to_rows<S: Register>(
    width: usize,
    columns: &[S::Element],
    stride: usize,
    rows: &mut [S::Element],
) {
    #[inline(always)]
    fn copy<E: Element>(width: usize, columns: &[E], stride: usize, rows: &mut [E]) {
        let count = rows.len() / width;
        if width > 4 {
            for (index, row) in rows.chunks_exact_mut(width).enumerate() {
                row.iter_mut()
                    .enumerate()
                    .for_each(|(column, to)| *to = columns[column * stride + index]);
            }
            return;
        }
        let sources =
            [0, 1, 2, 3].map(|column: usize| &columns[column.min(width - 1) * stride..][..count]);
        for (index, row) in (0..count).zip(rows.chunks_exact_mut(width)) {
            for column in 0..width {
                row[column] = sources[column][index];
            }
        }
    }
    S::vectorize(
        #[inline(always)]
        || by_width!(copy(width, columns, stride, rows)),
    );
}

/// Puts the rows of each pack of `values` in the order of their draws, or if not `forwards`, back.
#[inline(never)]
pub(super) fn shuffle<S: Register>(values: &mut [S::Element], forwards: bool) {
    S::vectorize(
        #[inline(always)]
        || {
            let mut copy = [S::Element::default(); 64];
            for pack in values.chunks_exact_mut(4 * S::LANES) {
                copy[..4 * S::LANES].copy_from_slice(pack);
                if forwards {
                    (0..4 * S::LANES).for_each(|row| pack[lane::<S>(row as u64)] = copy[row]);
                } else {
                    (0..4 * S::LANES).for_each(|row| pack[row] = copy[lane::<S>(row as u64)]);
                }
            }
        },
    );
}
