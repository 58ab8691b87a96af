//! The Fourier transform of the smooth part, and what the mesh's sum has to be corrected by.

use std::f64::consts::{PI, TAU};

use rayon::prelude::*;

use super::spline::Wave;
use super::{Plan, Quantity};

/// The nodes in each panel of a quadrature, and the angle by which a wave may turn across one.
const NODES: usize = 16;
const TURN: f64 = 12.0;

impl Plan {
    /// What each wave of the spread charges is multiplied by, if neither transform is normalised.
    /// It is even along each axis, so only the waves from 0 to half the points are listed: `[x][y][z]`.
    ///
    /// This is Hockney and Eastwood's optimal influence function, for forces that are the gradient
    /// of the splines. The uniform wave has 0, which is the neutralising background.
    pub fn influence(&self, quantity: Quantity) -> &[f64] {
        let slot = &self.influences[quantity as usize];
        // Inside `get_or_init`, a thread of the pool could take up a job that waits for this slot.
        slot.get().unwrap_or_else(|| {
            let influence = self.tabulate(quantity);
            slot.get_or_init(|| influence)
        })
    }

    /// What the mesh gives a unit charge from its own smooth part.
    pub fn own_share(&self, quantity: Quantity) -> f64 {
        polynomial(&self.smooth(quantity), (self.cutoff / self.reach()).powi(2))
    }

    /// The mean over the box of what a unit charge gives through pairs, which the background cancels.
    pub fn mean_share(&self, quantity: Quantity) -> f64 {
        let integral: f64 = self.rough(quantity, 0.0).iter().map(|[r, term]| r * term).sum();
        4.0 * PI * integral / self.volume()
    }

    fn volume(&self) -> f64 {
        self.request.sides.iter().map(|side| side / self.reach()).product()
    }

    fn tabulate(&self, quantity: Quantity) -> Vec<f64> {
        let (sides, order) = (self.request.sides, self.order);
        // For each axis and wave: its aliases, the square of the splines' transform, and its squared
        // wave number in units that make it whole in a cube, where many waves then share one.
        let [x, y, z] = [0, 1, 2].map(|axis| {
            let count = self.points[axis];
            let wave = |index: usize| {
                let angle = TAU * index as f64 / count as f64;
                let sinc = if index == 0 { 1.0 } else { (0.5 * angle).sin() / (0.5 * angle) };
                let wave = Wave::new(angle, sides[axis] / sides[0] / count as f64, order);
                (
                    wave,
                    sinc.powi(2 * order as i32),
                    (index as f64 * (sides[0] / sides[axis])).powi(2),
                )
            };
            (0..=count / 2).map(wave).collect::<Vec<_>>()
        });
        let (y, z) = (&y, &z);
        let waves =
            || x.iter().flat_map(|a| y.iter().flat_map(move |b| z.iter().map(move |c| [a, b, c])));
        let mut squares: Vec<f64> = waves().map(|[a, b, c]| a.2 + b.2 + c.2).collect();
        squares.sort_unstable_by(f64::total_cmp);
        squares.dedup();
        let number = |square: f64| TAU * square.sqrt() * (self.reach() / sides[0]);
        let (rough, volume) =
            (self.rough(quantity, number(squares[squares.len() - 1])), self.volume());
        let transform = |&square: &f64| {
            let k = number(square);
            let [first, second] = bessel_factors(k * (self.request.softening / self.reach()));
            let whole = if quantity == Quantity::Virial { first - second } else { first };
            let rough: f64 = rough.iter().map(|[r, term]| term * (k * r).sin()).sum();
            4.0 * PI * (whole / k - rough) / (k * volume)
        };
        let transforms: Vec<f64> = squares.par_iter().with_min_len(256).map(transform).collect();
        let influence = waves().map(|[a, b, c]| {
            let square = a.2 + b.2 + c.2;
            let transform = transforms[squares.partition_point(|&other| other < square)];
            let blur = a.1 * b.1 * c.1 * (1.0 + Wave::excess([a.0, b.0, c.0]));
            if square == 0.0 { 0.0 } else { transform / blur }
        });
        influence.collect()
    }

    /// A quadrature of r times the part of `quantity` that is left to pairs, as its nodes r and its
    /// terms. It stays exact under a wave of up to this `wave_number`.
    fn rough(&self, quantity: Quantity, wave_number: f64) -> Vec<[f64; 2]> {
        let (end, softening) = (self.cutoff / self.reach(), self.request.softening / self.reach());
        let panels = (wave_number * end / TURN).ceil().max(4.0);
        let mut edges: Vec<f64> =
            (1..=panels as u32).rev().map(|at| f64::from(at) * end / panels).collect();
        // A softening rounds off the function within its own length of 0.
        while softening > 0.0 && edges[edges.len() - 1] > softening.max(1e-9) {
            edges.push(0.5 * edges[edges.len() - 1]);
        }
        edges.push(0.0);
        let (smooth, rule) = (self.smooth(quantity), gauss_legendre());
        let node = |edge: &[f64], [place, weight]: [f64; 2]| {
            let r = edge[1] + (edge[0] - edge[1]) * place;
            let softened = r.hypot(softening);
            let share = if quantity == Quantity::Virial { (r / softened).powi(2) } else { 1.0 };
            let rough = share / softened - polynomial(&smooth, end * end - r * r);
            [r, weight * (edge[0] - edge[1]) * r * rough]
        };
        edges.windows(2).flat_map(|edge| rule.map(|point| node(edge, point))).collect()
    }
}

pub(super) fn polynomial(terms: &[f64], x: f64) -> f64 {
    terms.iter().rev().fold(0.0, |sum, term| sum * x + term)
}

/// The nodes and weights on [0, 1], by Newton's method on the Legendre polynomial.
fn gauss_legendre() -> [[f64; 2]; NODES] {
    std::array::from_fn(|index| {
        let (mut x, mut slope) = ((PI * (index as f64 + 0.75) / (NODES as f64 + 0.5)).cos(), 1.0);
        for _ in 0..6 {
            let (mut below, mut value) = (0.0, 1.0);
            for degree in (0..NODES).map(|degree| degree as f64) {
                let next = ((2.0 * degree + 1.0) * x * value - degree * below) / (degree + 1.0);
                (below, value) = (value, next);
            }
            slope = NODES as f64 * (x * value - below) / (x * x - 1.0);
            x -= value / slope;
        }
        [0.5 * (1.0 + x), 1.0 / ((1.0 - x * x) * slope * slope)]
    })
}

/// x K₁(x) and x² K₀(x). At x = k ε they are the transforms of 1 / R and ε² / R³, over 4π / k².
/// Each K is an integral of exp(−x cosh u), for which the trapezoid rule converges exponentially.
pub(super) fn bessel_factors(x: f64) -> [f64; 2] {
    const STEP: f64 = 0.2;
    if x < 1e-9 {
        return [1.0, 0.0];
    }
    let mut sums = [0.5 * (-x).exp(); 2];
    for cosh in (1..).map(|at| (STEP * f64::from(at)).cosh()).take_while(|cosh| x * cosh < 45.0) {
        let term = (-x * cosh).exp();
        sums = [sums[0] + term * cosh, sums[1] + term];
    }
    [x * (STEP * sums[0]), x * (x * STEP * sums[1])]
}
