//! Measuring the error of an approximate method of gravity.

use rand::Rng;
use rayon::prelude::*;

use super::Bodies;
use super::newton::Newton;
use crate::backend::read;
use crate::{Error, Key, Result, ThrongBackend};

/// How many of the heaviest bodies are looked at besides the random ones.
const HEAVIEST: usize = 16;

/// How far some bodies' accelerations are from a direct sum's; see
/// [`Gravity::sampled_errors`](super::Gravity::sampled_errors).
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct SampledErrors {
    /// ‖Δa‖₂ / ‖a‖₂ over the random bodies together.
    pub overall: f64,
    /// The root mean square of the random bodies' own relative errors.
    pub rms: f64,
    /// The largest relative error of one body, among the random ones and the 16 heaviest.
    pub worst: f64,
    /// That body.
    pub worst_body: usize,
}

/// The errors of what `accelerations` gives, which should be those of `law`.
pub(super) fn measure<B: ThrongBackend>(
    law: Newton,
    bodies: &Bodies<B>,
    (samples, key): (usize, Key),
    accelerations: impl FnOnce() -> Result<Vec<f64>>,
) -> Result<SampledErrors> {
    if samples == 0 || bodies.is_empty() || bodies.systems() > 1 || bodies.box_sides().is_some() {
        return Err(Error::Invalid(
            "measuring an error needs at least one sample, of one system in open space".into(),
        ));
    }
    let (got, [positions, _, masses]) = (accelerations()?, bodies.to_vecs()?);
    let (n, d, mut rng) = (bodies.len(), bodies.dimension(), key.rng());
    let own = bodies.attributes.softenings.clone().map_or(Ok(vec![0.0; n]), read)?;
    let mut chosen: Vec<usize> = (0..n).collect();
    if samples < n {
        let heaviest = HEAVIEST.min(n);
        chosen.select_nth_unstable_by(heaviest - 1, |&a, &b| masses[b].total_cmp(&masses[a]));
        chosen.truncate(heaviest);
        chosen.splice(..0, (0..samples).map(|_| (rng.next_u64() % n as u64) as usize));
    }
    let error_and_size = |&i: &usize| {
        let mut sum = vec![0.0; d];
        for j in (0..n).filter(|&j| j != i && masses[j] > 0.0) {
            let delta = |axis: usize| positions[j * d + axis] - positions[i * d + axis];
            let softening2 = law.softening.powi(2) + 0.5 * (own[i].powi(2) + own[j].powi(2));
            let r2 = (0..d).fold(softening2, |r2, axis| r2 + delta(axis).powi(2));
            let pull = law.constant * masses[j] / (r2 * r2.sqrt());
            (0..d).for_each(|axis| sum[axis] += pull * delta(axis));
        }
        let errors = sum.iter().zip(&got[i * d..]).map(|(want, got)| got - want);
        [errors.fold(0.0, f64::hypot), sum.into_iter().fold(0.0, f64::hypot)]
    };
    let found: Vec<_> = chosen.par_iter().map(error_and_size).collect();
    let relative = |&[error, size]: &[f64; 2]| if error == 0.0 { 0.0 } else { error / size };
    let random = &found[..samples.min(n)];
    let norm = |part: usize| random.iter().map(|both| both[part]).fold(0.0, f64::hypot);
    let worst = found.iter().map(relative).zip(chosen).max_by(|a, b| a.0.total_cmp(&b.0));
    let (worst, worst_body) = worst.expect("there is a sample");
    Ok(SampledErrors {
        overall: relative(&[norm(0), norm(1)]),
        rms: random.iter().map(relative).fold(0.0, f64::hypot) / (random.len() as f64).sqrt(),
        worst,
        worst_body,
    })
}
