//! The convolution of a real mesh, by Fourier transforms of its planes and then across them.
//!
//! Waves with a negative number along z mirror the others, so they are left out. Each transform is
//! of many short rows at once, after a transposition that stays in the cache.

use std::sync::Arc;

use rustfft::num_complex::Complex;
use rustfft::{Fft, FftNum, FftPlanner};

use crate::lanes::Element;

/// The transforms along each axis, and the influence function.
pub(super) struct Transform<E> {
    points: [usize; 3],
    forward: [Arc<dyn Fft<E>>; 3],
    backward: [Arc<dyn Fft<E>>; 3],
    /// `[z][y][x]`, for the first half of y.
    influence: Vec<E>,
}

/// What one thread transforms in.
pub(super) struct Scratch<E> {
    rows: Vec<Complex<E>>,
    spare: Vec<Complex<E>>,
}

impl<E: Element + FftNum> Transform<E> {
    /// `influence` is as a plan gives it. All `points` are even.
    pub(super) fn new(points: [usize; 3], influence: &[f64]) -> Self {
        let (mut planner, [_, half_y, half_z]) = (FftPlanner::new(), points.map(|n| n / 2 + 1));
        let entry = |index: usize| {
            let (x, rest) = (index % points[0], index / points[0]);
            let at = (x.min(points[0] - x) * half_y + rest % half_y) * half_z + rest / half_y;
            // Parting two rows doubles them.
            E::narrow(0.5 * influence[at])
        };
        Self {
            points,
            forward: points.map(|count| planner.plan_fft_forward(count)),
            backward: points.map(|count| planner.plan_fft_inverse(count)),
            influence: (0..half_z * half_y * points[0]).map(entry).collect(),
        }
    }

    /// The number of waves of one plane.
    pub(super) fn waves(&self) -> usize {
        (self.points[2] / 2 + 1) * self.points[1]
    }

    pub(super) fn scratch(&self) -> Scratch<E> {
        let all = self.forward.iter().chain(&self.backward);
        let spare = all.map(|fft| fft.get_inplace_scratch_len()).max().unwrap_or(0);
        let zeros = |length: usize| vec![Complex::default(); length];
        Scratch { rows: zeros(self.points[1] / 2 * self.points[2]), spare: zeros(spare) }
    }

    /// Transforms a `plane`, whose rows lie `stride` apart, into `waves`: `[z][y]`.
    #[inline(always)]
    pub(super) fn plane_to_waves(
        &self,
        (plane, stride): (&[E], usize),
        waves: &mut [Complex<E>],
        scratch: &mut Scratch<E>,
    ) {
        let [_, ny, nz] = self.points;
        // Two real rows go through one complex transform, and are parted by their symmetry.
        let rows = &mut scratch.rows[..];
        for (row, two) in rows.chunks_exact_mut(nz).zip(plane.chunks_exact(2 * stride)) {
            for ((to, &first), &second) in row.iter_mut().zip(two).zip(&two[stride..]) {
                *to = Complex::new(first, second);
            }
        }
        self.forward[2].process_with_scratch(rows, &mut scratch.spare);
        for (z, line) in waves.chunks_exact_mut(ny).enumerate() {
            let mirror = if z == 0 { 0 } else { nz - z };
            for (two, row) in line.as_chunks_mut().0.iter_mut().zip(rows.chunks_exact(nz)) {
                let (a, b) = (row[z], row[mirror]);
                *two = [
                    Complex::new(a.re + b.re, a.im - b.im),
                    Complex::new(a.im + b.im, b.re - a.re),
                ];
            }
        }
        self.forward[1].process_with_scratch(waves, &mut scratch.spare);
    }

    /// Convolves along x the waves of one number `z`, of all `planes`, into `sheet`: `[y][x]`.
    #[inline(always)]
    pub(super) fn across(
        &self,
        z: usize,
        planes: &[Complex<E>],
        sheet: &mut [Complex<E>],
        scratch: &mut Scratch<E>,
    ) {
        let ([nx, ny, _], waves) = (self.points, self.waves());
        for (x, two) in planes.chunks_exact(2 * waves).enumerate() {
            let columns = two[z * ny..][..ny].iter().zip(&two[waves + z * ny..][..ny]);
            for (line, (&a, &b)) in sheet.chunks_exact_mut(nx).zip(columns) {
                line.as_chunks_mut().0[x] = [a, b];
            }
        }
        self.forward[0].process_with_scratch(sheet, &mut scratch.spare);
        for (y, line) in sheet.chunks_exact_mut(nx).enumerate() {
            let factors = &self.influence[(z * (ny / 2 + 1) + y.min(ny - y)) * nx..][..nx];
            for (wave, &factor) in line.iter_mut().zip(factors) {
                *wave = Complex::new(wave.re * factor, wave.im * factor);
            }
        }
        self.backward[0].process_with_scratch(sheet, &mut scratch.spare);
    }

    /// Makes the waves of as many `planes` as fit there, from the plane `first` on, out of all `sheets`.
    #[inline(always)]
    pub(super) fn sheets_to_waves(
        &self,
        first: usize,
        sheets: &[Complex<E>],
        planes: &mut [Complex<E>],
    ) {
        let ([nx, ny, _], waves) = (self.points, self.waves());
        for (z, sheet) in sheets.chunks_exact(nx * ny).enumerate() {
            for (x, plane) in (first..).zip(planes.chunks_exact_mut(waves)) {
                for (to, line) in plane[z * ny..][..ny].iter_mut().zip(sheet.chunks_exact(nx)) {
                    *to = line[x];
                }
            }
        }
    }

    /// The reverse of [`plane_to_waves`](Self::plane_to_waves), which uses up the `waves`.
    #[inline(always)]
    pub(super) fn waves_to_plane(
        &self,
        waves: &mut [Complex<E>],
        (plane, stride): (&mut [E], usize),
        scratch: &mut Scratch<E>,
    ) {
        let [_, ny, nz] = self.points;
        self.backward[1].process_with_scratch(waves, &mut scratch.spare);
        let rows = &mut scratch.rows[..];
        for (z, line) in waves.chunks_exact(ny).enumerate() {
            let mirror = if z == 0 { 0 } else { nz - z };
            for (&[a, b], row) in line.as_chunks().0.iter().zip(rows.chunks_exact_mut(nz)) {
                row[mirror] = Complex::new(a.re + b.im, b.re - a.im);
                row[z] = Complex::new(a.re - b.im, a.im + b.re);
            }
        }
        self.backward[2].process_with_scratch(rows, &mut scratch.spare);
        for (row, two) in rows.chunks_exact(nz).zip(plane.chunks_exact_mut(2 * stride)) {
            let (first, second) = two.split_at_mut(stride);
            for ((from, first), second) in row.iter().zip(first).zip(second) {
                (*first, *second) = (from.re, from.im);
            }
        }
    }
}
