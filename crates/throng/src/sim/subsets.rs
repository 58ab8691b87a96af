//! Taking some systems out of an ensemble to run by themselves, and putting them back.

use std::sync::Arc;

use burn::tensor::Tensor;

use super::attributes::Attributes;
use super::integrators::scheme::Scheme;
use super::run::Run;
use super::{Bodies, ForceLaw};
use crate::backend::{Selection, reshaped};
use crate::{Result, ThrongBackend};

/// All rows of some systems.
#[derive(Clone, Debug)]
pub(super) struct Systems<B: ThrongBackend>(Selection<B>);

impl<B: ThrongBackend> Systems<B> {
    /// These `systems` of an ensemble like `bodies`. There is at least one, and any may be there twice.
    pub(super) fn new(bodies: &Bodies<B>, systems: &[usize]) -> Self {
        let each = bodies.len() / bodies.systems();
        let rows = systems.iter().flat_map(|system| system * each..(system + 1) * each);
        Self(Selection::new(rows.map(|row| row as u32).collect(), &bodies.placement().device))
    }

    /// Their rows of `tensor`.
    pub(super) fn of(&self, tensor: Tensor<B, 2>) -> Tensor<B, 2> {
        let [rows, columns] = tensor.dims();
        let picked = self.0.of(reshaped(B::reshape, tensor, [1, rows, columns]));
        reshaped(B::reshape, picked, [self.0.rows.len(), columns])
    }
}

impl<B: ThrongBackend> Bodies<B> {
    /// These `systems`, with all that a force may ask of them, and with their ids.
    fn some_systems(&self, systems: &[usize], picked: &Systems<B>) -> Result<Self> {
        let (own, rows) = (&*self.attributes, || picked.0.rows.iter().map(|&row| row as usize));
        let column = |column: &Option<Tensor<B, 2>>| column.clone().map(|all| picked.of(all));
        let attributes = Attributes {
            charges: column(&own.charges),
            softenings: column(&own.softenings),
            radii: column(&own.radii),
            sides: own.sides.clone(),
            kin: own.kin,
            generic: own.generic,
            ids: Some((rows().map(|row| self.id(row)).collect(), self.next_id())),
            ..Attributes::new(
                picked.of(self.mass_column()),
                own.precision,
                systems.len(),
                None,
                own.any_massless,
            )
        };
        let pair = |pair: [Tensor<B, 2>; 2]| pair.map(|all| picked.of(all));
        let (state, residuals) = (pair(self.state.clone()), self.residuals().map(pair));
        let bodies = Self { state, residuals, attributes: Arc::new(attributes), time: self.time };
        self.species()
            .iter()
            .try_fold(bodies, |bodies, all| bodies.with_species(rows().map(|row| &all[row])))
    }
}

/// Some systems as they were left, which a run is to take back.
pub(super) struct Part<B: ThrongBackend> {
    /// The place of each in that run.
    pub systems: Vec<usize>,
    pub bodies: Bodies<B>,
}

impl<B: ThrongBackend> Run<B> {
    /// The bodies of these `systems`, in order. There is at least one.
    pub(super) fn bodies_of(&self, systems: &[usize]) -> Result<Bodies<B>> {
        self.bodies.some_systems(systems, &Systems::new(&self.bodies, systems))
    }

    /// A run of these `systems` alone under `force`, which goes on as this one would.
    #[inline(never)]
    pub(super) fn subset(&self, force: &dyn ForceLaw<B>, systems: &[usize]) -> Result<Self> {
        let picked = Systems::new(&self.bodies, systems);
        let scheme = self.scheme.as_ref().map(|Scheme { rule, carried }| Scheme {
            rule: rule.boxed(),
            carried: carried.iter().map(|all| picked.of(all.clone())).collect(),
        });
        let saved = (Some(self.extent), self.reference.clone().map(|all| picked.of(all)));
        let mut run = Self::new(
            self.bodies.some_systems(systems, &picked)?,
            force,
            scheme,
            saved,
            self.sight,
        )?;
        run.progress = self.progress;
        run.paces = systems.iter().filter_map(|&system| self.paces.get(system).copied()).collect();
        Ok(run)
    }

    /// What replaces some systems' rows in a tensor of all, given the tensors of these `parts`.
    fn replacing<'a>(
        &self,
        parts: impl Iterator<Item = &'a [usize]>,
    ) -> impl Fn(Vec<Tensor<B, 2>>) -> Tensor<B, 2> + 'static {
        let mut sources: Vec<_> = (0..self.bodies.systems()).collect();
        (sources.len()..).zip(parts.flatten()).for_each(|(place, &system)| sources[system] = place);
        let picked = Systems::new(&self.bodies, &sources);
        move |tensors| picked.of(Tensor::cat(tensors, 0))
    }

    /// Takes the motion of `parts`, and nothing else.
    #[inline(never)]
    pub(super) fn take_back(&mut self, parts: &[Part<B>]) {
        if parts.is_empty() {
            return;
        }
        let replace = self.replacing(parts.iter().map(|part| &part.systems[..]));
        let sets = || [&self.bodies].into_iter().chain(parts.iter().map(|part| &part.bodies));
        // A part may have been compensated on its way.
        let compensated = sets().any(|set| set.residuals.is_some());
        let sets: Vec<_> = sets()
            .map(|set| if compensated { set.clone().compensated() } else { set.clone() })
            .collect();
        let mut buffers: Vec<_> = sets.iter().map(Bodies::buffers).collect();
        let next = || {
            buffers.iter_mut().map(|set| Some(set.next()?.1)).collect::<Option<_>>().map(&replace)
        };
        self.bodies = sets[0].with_buffers(&mut std::iter::from_fn(next));
        self.forget_buffers();
    }

    /// Takes over all but the motion of a `subset` of these `systems`.
    #[inline(never)]
    pub(super) fn follow(&mut self, subset: &Self, systems: &[usize]) {
        let (replace, filler) = (self.replacing([systems].into_iter()), self.bodies.positions());
        // The other systems never move again, so anything finite may stand in their rows.
        let whole = |part: &Tensor<B, 2>| replace(vec![filler.clone(), part.clone()]);
        self.scheme = subset.scheme.as_ref().map(|Scheme { rule, carried }| Scheme {
            rule: rule.boxed(),
            carried: carried.iter().map(whole).collect(),
        });
        (self.reference, self.extent) = (subset.reference.as_ref().map(whole), subset.extent);
        if let Some(&pace) = subset.paces.first() {
            self.paces.resize(self.bodies.systems(), pace);
            systems
                .iter()
                .zip(&subset.paces)
                .for_each(|(&system, &pace)| self.paces[system] = pace);
        }
        self.moved(self.bodies.clone(), subset.progress);
        self.forget_buffers();
    }
}
