//! What a run keeps in order to tell later whether it has gone wrong.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use throng_math::steps::Buffer;

use super::forces::terms::ForceTerm;
use super::{Bodies, ForceLaw, forces};
use crate::backend::{Resident, read};
use crate::{Result, ThrongBackend};

/// A body with less than this share of the mean mass hardly shows in the energy.
const LIGHT: f64 = 1e-3;

/// The energy of each system, and the sum of the sizes of its kinetic and potential parts.
pub(super) type Energies = Vec<[f64; 2]>;

#[derive(Clone, Debug)]
pub(super) struct Watch<B: ThrongBackend> {
    /// The bodies at the start, whose energies are only worked out when they are asked for.
    start: Bodies<B>,
    pub first_energies: OnceLock<Energies>,
    energies: OnceLock<Energies>,
    has_moved: bool,
    /// Which bodies are light, if any are and the steps are fixed.
    light: Option<Vec<bool>>,
    /// The bodies' typical speed, and the step from which it is measured anew.
    speed: (f64, u64),
    /// The light bodies that had an encounter which a step did not resolve.
    pub unresolved: BTreeSet<usize>,
}

impl<B: ThrongBackend> Watch<B> {
    pub(super) fn new(bodies: &Bodies<B>, fixed_steps: bool) -> Result<Self> {
        let masses = if fixed_steps { bodies.host_masses()? } else { Vec::new() };
        let mean = masses.iter().sum::<f64>() / masses.len() as f64;
        let light: Vec<bool> = masses.iter().map(|&mass| mass <= LIGHT * mean).collect();
        Ok(Self {
            start: bodies.clone(),
            first_energies: OnceLock::new(),
            energies: OnceLock::new(),
            has_moved: false,
            light: light.contains(&true).then_some(light),
            speed: (0.0, 0),
            unresolved: BTreeSet::new(),
        })
    }

    /// The root mean square speed, if there are bodies to watch. It is measured whenever the run has
    /// doubled in length, so that a start from rest does not leave it at 0.
    pub(super) fn typical_speed(&mut self, bodies: &Bodies<B>, step: u64) -> Result<Option<f64>> {
        if self.light.is_some() && step >= self.speed.1 {
            let squares: f64 = read(bodies.velocities())?.iter().map(|v| v * v).sum();
            let speed = (squares / bodies.len() as f64).sqrt();
            self.speed =
                (speed, step.saturating_mul(2).saturating_add(if speed > 0.0 { 64 } else { 1 }));
        }
        Ok(self.light.as_ref().map(|_| self.speed.0))
    }

    /// Takes note of the bodies that are marked in `resident`.
    pub(super) fn note_marks(
        &mut self,
        resident: &mut dyn Resident<B>,
        dimension: usize,
    ) -> Result<()> {
        let mut marks = Vec::new();
        resident.read(Buffer::MARKS, 1, &mut marks)?;
        let marked = marks.iter().step_by(dimension).zip(self.light.iter().flatten()).enumerate();
        self.unresolved.extend(
            marked.filter(|(_, (mark, light))| **mark != 0.0 && **light).map(|(body, _)| body),
        );
        Ok(())
    }

    pub(super) fn forget_energies(&mut self) {
        if let Some(energies) = self.energies.take().filter(|_| !self.has_moved) {
            self.first_energies.get_or_init(|| energies);
        }
        self.has_moved = true;
    }

    /// The energies of `bodies`, which are the present ones.
    #[inline(never)]
    pub(super) fn energies(&self, bodies: &Bodies<B>, force: &dyn ForceLaw<B>) -> Result<Energies> {
        // A user's own law or field may read settings that the user has changed since.
        let fixed = ForceTerm::of(force).iter().all(ForceTerm::is_fixed);
        let known = self.energies.get().filter(|_| fixed).cloned();
        let energies = known.map_or_else(|| measure(bodies, force), Ok)?;
        self.energies.get_or_init(|| energies.clone());
        Ok(energies)
    }

    /// The energies at the start, unless the bodies are still there.
    pub(super) fn first_energies(&self, force: &dyn ForceLaw<B>) -> Result<Option<&Energies>> {
        if self.has_moved && self.first_energies.get().is_none() {
            let energies = measure(&self.start, force)?;
            self.first_energies.get_or_init(|| energies);
        }
        Ok(self.first_energies.get())
    }
}

fn measure<B: ThrongBackend>(bodies: &Bodies<B>, force: &dyn ForceLaw<B>) -> Result<Energies> {
    let (kinetic, potential) = (bodies.kinetic_energies()?, forces::energies(force, bodies)?);
    let each = kinetic.len() / bodies.systems();
    let of_system = |system: usize| {
        (system * each..(system + 1) * each).fold([0.0; 2], |[total, size]: [f64; 2], body| {
            [total + kinetic[body] + potential[body], size + kinetic[body] + potential[body].abs()]
        })
    };
    Ok((0..bodies.systems()).map(of_system).collect())
}
