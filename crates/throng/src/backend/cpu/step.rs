//! Drifts and kicks on plain slices, with the roundings of the tensor operations.

use std::ops::{Add, Mul};

use burn::tensor::TensorData;
use throng_math::lanes::{self, Isa};
use throng_math::pairs::cpu::{Form, Table};

use super::fused::{floats, reduce_as};
use crate::Precision;
use crate::backend::{ReadySum, Stage, keep_pages};
use crate::profile::Recorder;

/// An ensemble is halved until it has fewer systems than this, which then take their whole step
/// on one thread and in its cache.
const SYSTEMS: usize = 1024;

/// The positions and the velocities after `stages`, unless they need rescaling or stop being finite.
pub(super) fn step(
    sum: &ReadySum,
    state: [&[u8]; 2],
    stages: &[Stage],
    dt: f64,
) -> Option<[TensorData; 2]> {
    let step = Step { sum, stages, dt, isa: Isa::chosen().ok()? };
    keep_pages();
    match sum.job.precision {
        Precision::F32 => step.all::<f32>(state),
        Precision::F64 => step.all::<f64>(state),
    }
}

trait Number: Form + burn::tensor::Element + Add<Output = Self> + Mul<Output = Self> {}
impl Number for f32 {}
impl Number for f64 {}

struct Step<'a> {
    sum: &'a ReadySum,
    stages: &'a [Stage],
    dt: f64,
    isa: Isa,
}

impl Step<'_> {
    fn all<E: Number>(&self, state: [&[u8]; 2]) -> Option<[TensorData; 2]> {
        let ([systems, n], dimension) = (self.sum.sizes, self.sum.job.layout.dimension);
        let [mut positions, mut velocities] = state.map(|part| floats::<E>(part).to_vec());
        self.systems(0, systems, &mut positions, &mut velocities)?;
        Some([positions, velocities].map(|part| TensorData::new(part, [systems * n, dimension])))
    }

    /// Steps `count` systems from `first` on.
    fn systems<E: Number>(
        &self,
        first: usize,
        count: usize,
        positions: &mut [E],
        velocities: &mut [E],
    ) -> Option<()> {
        // A profiler listens to its own thread alone.
        if count >= SYSTEMS && !Recorder::current().is_on() {
            let (half, each) = (count / 2, positions.len() / count);
            let (x, v) =
                (positions.split_at_mut(half * each), velocities.split_at_mut(half * each));
            let (front, back) = rayon::join(
                || self.systems(first, half, x.0, v.0),
                || self.systems(first + half, count - half, x.1, v.1),
            );
            return front.and(back);
        }
        for &stage in self.stages {
            match stage {
                Stage::Drift(share) => add_scaled(positions, velocities, share * self.dt),
                Stage::Kick(share) => {
                    let accelerations = self.accelerations(first, count, positions)?;
                    add_scaled(velocities, &accelerations, share * self.dt);
                }
            }
        }
        // A number that stopped being finite in any stage is still not finite now.
        let sizes = [positions, velocities].map(|part| lanes::magnitude(self.isa, part));
        sizes.iter().all(|size| size.is_finite()).then_some(())
    }

    fn accelerations<E: Number>(
        &self,
        first: usize,
        count: usize,
        positions: &[E],
    ) -> Option<Vec<E>> {
        let ReadySum { job, sizes: [_, n], weights, factor, own_factors, in_range } = self.sum;
        in_range(lanes::magnitude(self.isa, positions)).then_some(())?;
        let rows = first * n..(first + count) * n;
        let sources =
            Table { positions, values: &floats(weights.as_bytes())[rows.clone()], rows: *n };
        let targets = if job.layout.mutual { sources } else { Table { values: &[], ..sources } };
        let (mut sums, _) = reduce_as(job, count, [targets, sources], None).ok()?;
        if *factor != 1.0 {
            let factor = E::narrow(*factor);
            sums.iter_mut().for_each(|sum| *sum = *sum * factor);
        }
        if let Some(factors) = own_factors {
            let factors = &floats::<E>(factors.as_bytes())[rows];
            for (sums, &factor) in sums.chunks_exact_mut(job.layout.dimension).zip(factors) {
                sums.iter_mut().for_each(|sum| *sum = *sum * factor);
            }
        }
        Some(sums)
    }
}

fn add_scaled<E: Number>(values: &mut [E], rates: &[E], factor: f64) {
    let factor = E::narrow(factor);
    values.iter_mut().zip(rates).for_each(|(value, &rate)| *value = rate * factor + *value);
}
