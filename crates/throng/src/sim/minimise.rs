//! The way down to a minimum of the potential energy, by L-BFGS.
//!
//! Only forces are taken, never energies: those are not prepared, they jump at a cutoff, and near a
//! minimum their differences are lost to rounding long before the forces are.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use super::integrators::scheme::Needs;
use super::prepared::{AsLaw, PreparedForce};
use super::{Bodies, ForceLaw, forces};
use crate::backend::{read, upload};
use crate::{Error, Precision, Result, ThrongBackend};

/// How many steps the estimate of the curvature remembers.
const MEMORY: usize = 8;
/// How far a body may move in a step, as a share of the distance between neighbours.
const STRIDE: f64 = 0.1;
/// A step has gone too far if it ends on a slope upwards of this share of the slope that it began on.
const OVERSHOOT: f64 = 0.8;
/// After this many steps in a row within the positions' last digits, nothing more can be gained.
const PATIENCE: usize = 50;
/// How many bodies' neighbours are looked for.
const SAMPLES: usize = 32;

impl<B: ThrongBackend> Bodies<B> {
    /// The bodies at a nearby minimum of the energy of `force`, where the force on each is at most
    /// `tolerance`. Their velocities stay as they are, and the force sees them at rest.
    ///
    /// It is an error if that takes more than this many `evaluations` of the force. The force is
    /// prepared once, and the search is steered from the host. The result carries no gradient.
    ///
    /// ```
    /// use throng::prelude::*;
    /// use throng::sim::LennardJones;
    ///
    /// let on = (&Default::default(), Precision::F64);
    /// let pair = Bodies::<Cpu>::from_slices(&[[0.0], [1.5]], &[[0.0]; 2], &[1.0; 2], on)?;
    /// let [x, ..] = pair.minimised(&LennardJones::new(), 1e-9, 100)?.to_vecs()?;
    /// assert!((x[1] - x[0] - 2f64.powf(1.0 / 6.0)).abs() < 1e-9);
    /// # Ok::<(), throng::Error>(())
    /// ```
    #[inline(never)]
    pub fn minimised(
        &self,
        force: &dyn ForceLaw<B>,
        tolerance: f64,
        evaluations: u64,
    ) -> Result<Self> {
        if !(tolerance > 0.0 && tolerance.is_finite()) {
            return Err(Error::Invalid(format!(
                "the largest force at a minimum is to be {tolerance}, but must be finite and above 0"
            )));
        }
        self.check_massive("a minimisation")?;
        if self.is_empty() {
            return Ok(self.clone());
        }
        let ([start, _, masses], d, on) = (self.to_vecs()?, self.dimension(), self.placement());
        let tensor = |rows: Vec<f64>| upload(rows, [self.len(), d], &on);
        let rest = tensor(vec![0.0; start.len()]);
        let mut prepared =
            PreparedForce::new(force, self, self.extent()?, (Needs::default(), None))?;
        let prepared = prepared.as_mut().map(|prepared| AsLaw {
            prepared: RefCell::new(prepared),
            force,
            stale: Cell::new(false),
        });
        let law = prepared.as_ref().map_or(force, |law| law);
        let mut forces = |positions: &[f64]| {
            let there = self.at([tensor(positions.to_vec()), rest.clone()], None, self.time);
            let mut forces = read(there.finite("force", forces::accelerations(law, &there)?)?)?;
            (0..).zip(&mut forces).for_each(|(at, component)| *component *= masses[at / d]);
            Ok(forces)
        };
        let stride = STRIDE * spacing(&start[..start.len() / self.systems()], d);
        let search = Search { d, precision: on.precision, stride, tolerance, evaluations };
        self.moved(tensor(search.descend(start, &mut forces)?), self.velocities())
    }
}

/// The median distance from some bodies to their nearest neighbours, or 1 if there is none.
fn spacing(positions: &[f64], d: usize) -> f64 {
    let rows = positions.chunks_exact(d);
    let nearest = |own: &[f64]| {
        let apart = |other: &[f64]| own.iter().zip(other).map(|(a, b)| (a - b) * (a - b)).sum();
        rows.clone().map(apart).filter(|&square| square > 0.0).reduce(f64::min)
    };
    let sample = rows.clone().step_by(rows.len().div_ceil(SAMPLES));
    let mut squares: Vec<f64> = sample.filter_map(nearest).collect();
    squares.sort_by(f64::total_cmp);
    squares.get(squares.len() / 2).map_or(1.0, |square| square.sqrt())
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// `base + rate × factor`.
fn plus(base: &[f64], rate: &[f64], factor: f64) -> Vec<f64> {
    base.iter().zip(rate).map(|(base, rate)| base + rate * factor).collect()
}

/// The estimate of the inverse of the energy's curvature.
struct Curvature {
    /// The latest steps, each with the fall in the forces over it, and the product of the two.
    steps: VecDeque<(Vec<f64>, Vec<f64>, f64)>,
    /// The distance moved for a unit of force, along directions of which nothing is known.
    compliance: f64,
}

impl Curvature {
    /// The step to where these `forces` would vanish.
    fn step(&self, forces: &[f64]) -> Vec<f64> {
        let (mut result, mut shares) = (forces.to_vec(), Vec::new());
        for (step, fall, product) in self.steps.iter().rev() {
            shares.push(dot(step, &result) / product);
            result = plus(&result, fall, -shares[shares.len() - 1]);
        }
        result.iter_mut().for_each(|component| *component *= self.compliance);
        for ((step, fall, product), share) in self.steps.iter().zip(shares.into_iter().rev()) {
            result = plus(&result, step, share - dot(fall, &result) / product);
        }
        result
    }

    fn learn(&mut self, step: Vec<f64>, fall: Vec<f64>) {
        let product = dot(&step, &fall);
        let compliance = product / dot(&fall, &fall);
        if !(compliance.is_normal() && compliance > 0.0) {
            // The energy curves downwards here, so the way to go is straight down, and faster.
            self.steps.clear();
            self.compliance *= 2.0;
            return;
        }
        if self.steps.len() == MEMORY {
            self.steps.pop_front();
        }
        self.steps.push_back((step, fall, product));
        self.compliance = compliance;
    }
}

/// The settings of a search, which knows nothing of tensors.
struct Search {
    d: usize,
    precision: Precision,
    stride: f64,
    tolerance: f64,
    evaluations: u64,
}

impl Search {
    /// The length of the longest row of `rows`, and which it is.
    fn longest(&self, rows: &[f64]) -> (f64, usize) {
        let lengths = rows.chunks_exact(self.d).map(|row| dot(row, row)).zip(0..);
        let (square, body) = lengths.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
        (square.sqrt(), body)
    }

    /// The positions at the minimum.
    fn descend(
        &self,
        mut positions: Vec<f64>,
        evaluate: &mut dyn FnMut(&[f64]) -> Result<Vec<f64>>,
    ) -> Result<Vec<f64>> {
        let (mut forces, mut used, mut stuck) = (evaluate(&positions)?, 1, 0);
        let (mut stride, first) = (self.stride, 0.1 * self.stride / self.longest(&forces).0);
        let mut curvature = Curvature { steps: VecDeque::new(), compliance: first };
        let epsilon =
            if self.precision == Precision::F32 { f32::EPSILON.into() } else { f64::EPSILON };
        while self.longest(&forces).0 > self.tolerance {
            let direction = curvature.step(&forces);
            let (length, downhill) = (self.longest(&direction).0, dot(&direction, &forces));
            let digit = epsilon * self.longest(&positions).0;
            let mut share = (stride / length).min(1.0);
            let (there, pushed) = loop {
                stuck = if share * length > 4.0 * digit { 0 } else { stuck + 1 };
                if used >= self.evaluations || stuck > PATIENCE {
                    return Err(self.failure(&forces, used, stuck > PATIENCE));
                }
                used += 1;
                let there = plus(&positions, &direction, share);
                let uphill = match evaluate(&there) {
                    Ok(pushed) => match -dot(&direction, &pushed) {
                        uphill if uphill <= OVERSHOOT * downhill => break (there, pushed),
                        uphill => uphill,
                    },
                    // Such as a bond that is stretched past its limit.
                    Err(Error::NonFiniteBody { .. }) => downhill,
                    Err(error) => return Err(error),
                };
                // To where the slope would be level if it changed evenly.
                share *= (downhill / (downhill + uphill)).max(0.2);
                stride = self.stride;
            };
            let (step, fall) = (plus(&there, &positions, -1.0), plus(&forces, &pushed, -1.0));
            // Strides grow on a long slope that hardly turns, and gets no steeper.
            let [before, after] = [&forces, &pushed].map(|forces| dot(forces, forces).sqrt());
            let is_steady = dot(&forces, &pushed) > 0.995 * before * after && after < 1.1 * before;
            stride = if length > stride && is_steady { 2.0 * stride } else { self.stride };
            curvature.compliance *= share.max(0.25);
            curvature.learn(step, fall);
            (positions, forces) = (there, pushed);
        }
        Ok(positions)
    }

    fn failure(&self, forces: &[f64], used: u64, is_stuck: bool) -> Error {
        let ((force, body), tolerance) = (self.longest(forces), self.tolerance);
        let mend = match (is_stuck, self.precision) {
            (true, Precision::F32) => {
                "the steps are down to the positions' last digits, so use f64 or a larger tolerance"
            }
            (true, _) => {
                "the steps are down to the positions' last digits, so the tolerance is too small, or the energy has no minimum"
            }
            _ => "allow more of them or a larger tolerance, unless the energy has no minimum",
        };
        Error::Invalid(format!(
            "the minimisation did not converge: after {used} evaluations of the force, that on body {body} (counted \
             from 0) is {force:.2e}, above the tolerance {tolerance:e}; {mend}"
        ))
    }
}
