//! The smooth part of 1/r that a mesh represents best, and the error that it leaves.
//!
//! With the cutoff as the unit of length, the smooth part is (1/r) ∫₀ʳ χ, for a bump χ on [0, 1] of
//! area 1. Its Fourier transform is 4π χ̂(k) / k², where χ̂ is the cosine transform of χ. Ewald's χ is
//! a Gaussian, which has to be cut off, and costs an error function. Here it is a polynomial in r²
//! that ends at χ(1) = 0. So the force between pairs is cheap, and falls to exactly 0 at the cutoff.
//!
//! All the error is then the mesh's. For random bodies its square is an integral of χ̂² (Hockney and
//! Eastwood's Q), so the best polynomial solves a problem of linear least squares.

use std::f64::consts::{FRAC_PI_2, PI};
use std::sync::LazyLock;

use super::spline::Wave;

/// The number of coefficients in the force's polynomial, where that is enough.
pub const FEW_TERMS: usize = 7;
/// Their number for the smallest errors, in f64.
pub const MANY_TERMS: usize = 15;

/// The integrals over k take this many samples, a unit apart. That is close enough, since χ̂² has
/// no period under π.
const SAMPLES: usize = 320;
/// The directions of waves are sampled on a square grid of this side.
const DIRECTIONS: usize = 6;

/// A smooth part, and its errors on the mesh that it was made for.
#[derive(Clone, Debug)]
pub(super) struct Split {
    /// The potential within the cutoff, as a polynomial in 1 − r².
    pub potential: Vec<f64>,
    /// The root of the squared error in the force of a unit charge, integrated over space.
    pub pair_error: f64,
    /// The typical force that the mesh makes a unit charge exert on itself.
    pub self_error: f64,
}

impl Split {
    /// The best one with this many `terms`, for splines of this `order` on a mesh that has this
    /// many `cells` to the cutoff.
    pub(super) fn new(order: usize, cells: f64, terms: usize) -> Self {
        let losses: Vec<_> = (0..SAMPLES).map(|at| loss(order, wave_number(at) / cells)).collect();
        // χ is a sum of the differences of Legendre polynomials P₂ⱼ − P₂ⱼ₊₂, which all end at 0.
        // Only the first has an area, so its coefficient is 1.
        let column = |j: usize| -> Vec<f64> {
            let rows = TRANSFORMS.iter().zip(&losses);
            rows.map(|(row, [lost, _])| (row[j] - row[j + 1]) * lost.sqrt()).collect()
        };
        let (rest, residual) = least_squares(column(0), (1..terms).map(column).collect());
        let mut legendre = vec![0.0; terms + 1];
        for (j, coefficient) in [1.0].into_iter().chain(rest).enumerate() {
            legendre[j] += coefficient;
            legendre[j + 1] -= coefficient;
        }
        let rows = TRANSFORMS.iter().zip(&losses);
        let ripple: f64 = rows.map(|(row, [_, alias])| dot(row, &legendre).abs() * alias).sum();
        Self {
            potential: potential(&legendre),
            pair_error: 8f64.sqrt() * residual,
            self_error: 24f64.sqrt() * cells * ripple,
        }
    }
}

fn wave_number(sample: usize) -> f64 {
    sample as f64 + 0.5
}

/// Of the waves that turn by `angle` from point to point, the mean over all directions of the share
/// of the squared force that the mesh gets wrong, and of the amplitude of their aliases along one axis.
fn loss(order: usize, angle: f64) -> [f64; 2] {
    let middle = |index: usize| (index as f64 + 0.5) / DIRECTIONS as f64;
    let mut sums = [0.0; 2];
    if angle > 3f64.sqrt() * PI {
        return [1.0, 0.0];
    }
    for index in 0..DIRECTIONS * DIRECTIONS {
        let (height, turn) = (middle(index / DIRECTIONS), middle(index % DIRECTIONS));
        // The other half of the octant mirrors this one.
        let ((sin, cos), ring) =
            ((0.5 * FRAC_PI_2 * turn).sin_cos(), (1.0 - height * height).sqrt());
        let angles = [ring * cos, ring * sin, height].map(|part| part * angle);
        if angles.iter().any(|&angle| angle > PI) {
            sums[0] += 1.0;
            continue;
        }
        let axes = angles.map(|angle| Wave::new(angle, 1.0, order));
        let excess = Wave::excess(axes);
        sums[0] += excess / (1.0 + excess);
        sums[1] += axes.iter().map(|axis| axis.nearest).sum::<f64>() / 3.0;
    }
    sums.map(|sum| sum / (DIRECTIONS * DIRECTIONS) as f64)
}

/// At each sample, the cosine transforms of P₀, P₂, … on [0, 1]. They are (−1)ʲ j₂ⱼ(k), and these
/// spherical Bessel functions come from Miller's downward recurrence.
static TRANSFORMS: LazyLock<Vec<[f64; MANY_TERMS + 1]>> = LazyLock::new(|| {
    let row = |k: f64| {
        let (mut row, mut above, mut value) = ([0.0; MANY_TERMS + 1], 0.0, 1e-200);
        for degree in (0..(1.2 * k) as usize + 2 * MANY_TERMS + 30).rev() {
            (above, value) = (value, (2 * degree + 3) as f64 / k * value - above);
            if degree % 2 == 0 && degree / 2 <= MANY_TERMS {
                row[degree / 2] = if degree % 4 == 0 { value } else { -value };
            }
        }
        // Either of j₀ and j₁ may be near 0, but not both.
        let (first, second) = (k.sin() / k, (k.sin() / k - k.cos()) / k);
        let scale = if first.abs() > second.abs() { first / value } else { second / above };
        row.map(|entry| entry * scale)
    };
    (0..SAMPLES).map(wave_number).map(row).collect()
});

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The x for which `start` + Σ xⱼ `columns[j]` is shortest, and that length. It is by modified
/// Gram–Schmidt, because the normal equations would lose half the digits.
fn least_squares(start: Vec<f64>, mut columns: Vec<Vec<f64>>) -> (Vec<f64>, f64) {
    let count = columns.len();
    columns.push(start);
    let mut shares = vec![vec![0.0; count + 1]; count];
    for (j, shares) in shares.iter_mut().enumerate() {
        let (done, rest) = columns.split_at_mut(j + 1);
        let (pivot, size) = (&done[j], dot(&done[j], &done[j]));
        for (column, share) in rest.iter_mut().zip(&mut shares[j + 1..]) {
            *share = dot(pivot, column) / size;
            column.iter_mut().zip(pivot).for_each(|(entry, pivot)| *entry -= *share * pivot);
        }
    }
    let mut solution = vec![1.0; count + 1];
    for j in (0..count).rev() {
        solution[j] = -dot(&shares[j][j + 1..], &solution[j + 1..]);
    }
    solution.pop();
    (solution, dot(&columns[count], &columns[count]).sqrt())
}

/// (1/r) ∫₀ʳ χ as a polynomial in v = 1 − r², given χ's coefficients of P₀, P₂, …. In that variable
/// the terms hardly cancel, which f32 needs.
fn potential(legendre: &[f64]) -> Vec<f64> {
    let mut bump = vec![0.0; legendre.len()];
    for (j, &coefficient) in legendre.iter().enumerate() {
        // P₂ⱼ(r) is the hypergeometric series F(−j, j + ½; 1; v).
        let mut term = coefficient;
        for (power, sum) in bump.iter_mut().enumerate().take(j + 1) {
            *sum += term;
            let (j, power) = (j as f64, power as f64);
            term *= (power - j) * (power + j + 0.5) / (power + 1.0).powi(2);
        }
    }
    // The derivative of r times the potential is χ.
    let mut above = 0.0;
    for (power, coefficient) in bump.iter_mut().enumerate().rev() {
        above = (*coefficient + (2 * power + 2) as f64 * above) / (2 * power + 1) as f64;
        *coefficient = above;
    }
    bump
}
