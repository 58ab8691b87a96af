//! Turning decoded columns into rows.

use crate::array::table::{Number, Wanted};

/// About how many numbers are put into rows at a time, which stay in the first-level cache.
const TILE: usize = 1 << 11;

/// Puts the `columns` of a `band` side by side, from the place `start` on in rows of this `width`.
pub(super) fn interleave<N: Number>(
    band: &[Wanted],
    columns: &[Vec<N>],
    out: &mut [N],
    (start, width): (usize, usize),
) {
    let rows = (TILE / width).max(64).next_multiple_of(4);
    for (first, tile) in (0..).step_by(rows).zip(out.chunks_mut(rows * width)) {
        let (mut at, mut column) = (start, 0);
        while let Some(&Wanted { width: each, .. }) = band.get(column) {
            let rows = tile.chunks_exact_mut(width);
            let values = |next: usize| &columns[column + next][first * each..];
            let four = band.get(column..column + 4);
            let taken = if four.is_some_and(|four| four.iter().all(|wanted| wanted.width == 1)) {
                interleave_four([0, 1, 2, 3].map(values), tile, (at, width));
                4
            } else if each == 1 {
                rows.zip(values(0)).for_each(|(row, &value)| row[at] = value);
                1
            } else {
                (rows.zip(values(0).chunks_exact(each)))
                    .for_each(|(row, list)| row[at..][..each].copy_from_slice(list));
                1
            };
            (at, column) = (at + taken * each, column + taken);
        }
    }
}

/// The same for four columns of single values, in squares that are turned in registers.
fn interleave_four<N: Number>(columns: [&[N]; 4], out: &mut [N], (start, width): (usize, usize)) {
    let rows = out.len() / width;
    let [a, b, c, d] = columns.map(|values| values[..rows].as_chunks::<4>().0);
    for (square, out) in out.chunks_exact_mut(4 * width).enumerate() {
        for (row, values) in turned([a[square], b[square], c[square], d[square]]).iter().enumerate()
        {
            out[row * width + start..][..4].copy_from_slice(values);
        }
    }
    for row in rows - rows % 4..rows {
        out[row * width + start..][..4].copy_from_slice(&columns.map(|values| values[row]));
    }
}

/// The transpose of `square`, which the compiler by itself would move number by number.
#[inline(always)]
#[allow(unsafe_code)]
fn turned<N: Number>(square: [[N; 4]; 4]) -> [[N; 4]; 4] {
    #[cfg(target_arch = "x86_64")]
    if let Ok([mut a, mut b, mut c, mut d]) = bytemuck::try_cast::<_, [_; 4]>(square) {
        // SAFETY: every x86-64 processor has SSE, and this only moves bits between registers.
        unsafe { std::arch::x86_64::_MM_TRANSPOSE4_PS(&mut a, &mut b, &mut c, &mut d) };
        return bytemuck::cast([a, b, c, d]);
    }
    std::array::from_fn(|row| square.map(|column| column[row]))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Each number is its own place in the rows, which have a column on either side of the band.
    fn check<N: Number + PartialEq + std::fmt::Debug>(widths: &[usize], rows: usize) {
        let (width, number) = (widths.iter().sum::<usize>() + 2, |at| N::of_integer(at as i64));
        let (mut band, mut columns, mut start) = (Vec::new(), Vec::new(), 1);
        for &each in widths {
            band.push(Wanted { column: 0, rule: Default::default(), width: each });
            let places = (0..rows).flat_map(|row| (row * width + start..).take(each));
            columns.push(places.map(number).collect());
            start += each;
        }
        let mut out = vec![number(0); rows * width];
        interleave(&band, &columns, &mut out, (1, width));
        let inside = |at| number(if (1..width - 1).contains(&(at % width)) { at } else { 0 });
        assert_eq!(out, Vec::from_iter((0..out.len()).map(inside)));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(3),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn every_number_reaches_its_place(
            widths in prop::collection::vec(prop_oneof![6 => Just(1), 1 => 2..5usize], 1..17),
            rows in 1..300usize,
        ) {
            check::<f32>(&widths, rows);
            check::<i32>(&widths, rows);
            check::<f64>(&widths, rows);
        }
    }
}
