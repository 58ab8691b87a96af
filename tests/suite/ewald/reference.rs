//! Ewald's own sum in f64, with a Gaussian and no mesh, to about 1e-13.

use std::f64::consts::{PI, TAU};

use throng::Result;
use throng::prelude::*;

use crate::support::Setting;

/// Bodies in a box, with their charges.
#[derive(Clone)]
pub struct System {
    pub positions: Vec<[f64; 3]>,
    pub charges: Vec<f64>,
    pub sides: [f64; 3],
    pub softening: f64,
    pub exclusions: Vec<[usize; 2]>,
}

/// Each body's field Σ q r / R³, in rows of three, and its share of the energy.
pub struct Sums {
    pub fields: Vec<f64>,
    pub energies: Vec<f64>,
}

/// The whole numbers within `most` of 0 along each axis.
fn lattice(most: [f64; 3]) -> impl Iterator<Item = [f64; 3]> {
    let range = move |axis: usize| (-most[axis] as i32..=most[axis] as i32).map(f64::from);
    range(0).flat_map(move |a| range(1).flat_map(move |b| range(2).map(move |c| [a, b, c])))
}

fn dot(a: [f64; 3], b: [f64; 3]) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

impl System {
    /// All numbers are rounded to f32, so that both precisions see the same bodies.
    pub fn new(positions: &[[f64; 3]], charges: &[f64], sides: [f64; 3]) -> Self {
        let rounded = |x: f64| f64::from(x as f32);
        Self {
            positions: positions.iter().map(|row| row.map(rounded)).collect(),
            charges: charges.iter().copied().map(rounded).collect(),
            sides,
            softening: 0.0,
            exclusions: Vec::new(),
        }
    }

    pub fn bodies<B: ThrongBackend>(
        &self,
        setting: &Setting<B>,
        masses: &[f64],
    ) -> Result<Bodies<B>> {
        setting
            .at_rest(&self.positions, masses)?
            .with_charges(setting.vector(&self.charges))?
            .with_box(&self.sides)
    }

    /// 1 / R is (2 / √π) ∫ exp(−R² t²) dt. The part with t above α is summed over near images, and
    /// the rest over waves.
    pub fn sums(&self) -> Sums {
        const REACH: f64 = 5.7;
        let (n, volume, softening2) =
            (self.charges.len(), self.sides.iter().product::<f64>(), self.softening.powi(2));
        let cutoff = 0.999 * volume.cbrt();
        let (alpha, mut fields, mut potentials) = (REACH / cutoff, vec![0.0; 3 * n], vec![0.0; n]);
        let images: Vec<_> =
            lattice(self.sides.map(|side| (cutoff / side + 0.5).floor())).collect();
        for (i, j) in (0..n).flat_map(|i| (0..n).map(move |j| (i, j))) {
            let boxes =
                [0, 1, 2].map(|a| (self.positions[i][a] - self.positions[j][a]) / self.sides[a]);
            let excluded =
                i == j || self.exclusions.iter().any(|&pair| pair == [i, j] || pair == [j, i]);
            for image in &images {
                let delta =
                    [0, 1, 2].map(|a| (boxes[a] - boxes[a].round() + image[a]) * self.sides[a]);
                let (r, dropped) =
                    ((dot(delta, delta) + softening2).sqrt(), excluded && *image == [0.0; 3]);
                if dot(delta, delta) > cutoff * cutoff && !dropped {
                    continue;
                }
                let bump = 2.0 * alpha / PI.sqrt() * (-(alpha * r).powi(2)).exp();
                let potential =
                    if dropped { -libm::erf(alpha * r) } else { libm::erfc(alpha * r) } / r;
                let [potential, pull] =
                    if r == 0.0 { [-bump, 0.0] } else { [potential, (potential + bump) / (r * r)] };
                potentials[i] += self.charges[j] * potential;
                (0..3).for_each(|a| fields[3 * i + a] += self.charges[j] * pull * delta[a]);
            }
        }
        let (mut turns, highest) = (vec![(0.0, 0.0); n], 2.0 * alpha * REACH);
        for numbers in lattice(self.sides.map(|side| (highest * side / TAU).floor())) {
            let k = [0, 1, 2].map(|a| TAU * numbers[a] / self.sides[a]);
            if numbers <= [0.0; 3] || dot(k, k) > highest * highest {
                continue;
            }
            turns
                .iter_mut()
                .zip(&self.positions)
                .for_each(|(turn, &x)| *turn = dot(k, x).sin_cos());
            let (sines, cosines) = turns
                .iter()
                .zip(&self.charges)
                .fold((0.0, 0.0), |sums, (turn, q)| (sums.0 + q * turn.0, sums.1 + q * turn.1));
            let weight = 2.0 * self.transform(dot(k, k), alpha) / volume;
            for (i, (sin, cos)) in turns.iter().enumerate() {
                potentials[i] += weight * (cos * cosines + sin * sines);
                (0..3).for_each(|a| {
                    fields[3 * i + a] += weight * k[a] * (sin * cosines - cos * sines)
                });
            }
        }
        // The background takes away the mean of the near part.
        let mean = PI / (alpha * alpha) * integral(softening2 * alpha * alpha, 0.0, false) / volume;
        let net: f64 = self.charges.iter().sum();
        let energies =
            potentials.iter().zip(&self.charges).map(|(sum, q)| 0.5 * q * (sum - mean * net));
        Sums { fields, energies: energies.collect() }
    }

    /// That of the part with t below α, at this squared wave number.
    fn transform(&self, k2: f64, alpha: f64) -> f64 {
        let (a, b) = ((self.softening * alpha).powi(2), k2 / (4.0 * alpha * alpha));
        PI / (alpha * alpha) * if a == 0.0 { (-b).exp() / b } else { integral(a, b, true) }
    }

    /// −dU/dλ, where λ stretches the box and the positions, by differences of the fourth order.
    pub fn virial(&self) -> f64 {
        let energy = |by: f64| {
            let positions = self.positions.iter().map(|row| row.map(|x| x * (1.0 + by))).collect();
            let sides = self.sides.map(|side| side * (1.0 + by));
            Self { positions, sides, ..self.clone() }.sums().energies.iter().sum::<f64>()
        };
        (8.0 * (energy(-1e-3) - energy(1e-3)) - (energy(-2e-3) - energy(2e-3))) / 12e-3
    }
}

/// ∫ exp(−a / u − b u) du from 1 on, or else from 0 to 1. The trapezoid rule is exact to round-off
/// in a variable that takes both ends to infinity, doubly exponentially.
fn integral(a: f64, b: f64, from_one: bool) -> f64 {
    let term = |at: i32| {
        let t = f64::from(at) / 16.0;
        let excess = (0.5 * PI * t.sinh()).exp();
        let (u, slope) = (1.0 + excess, 0.5 * PI * t.cosh() * excess / 16.0);
        if from_one {
            (-a / u - b * u).exp() * slope
        } else {
            (-a * u - b / u).exp() * slope / (u * u)
        }
    };
    (-64..=64).map(term).sum()
}
