//! What bodies keep through a run: masses, charges, softenings, radii, species, names, ids and their space.

use std::collections::HashMap;
use std::sync::Arc;

use burn::tensor::{Int, Tensor, TensorData};

use super::Bodies;
use crate::backend::{Selection, read, reshaped, zeros};
use crate::pairs::{check_sides, reciprocal};
use crate::precision::check_alike;
use crate::{Error, Precision, Result, ThrongBackend};

/// The tensors are columns: `[n, 1]`.
#[derive(Clone, Debug)]
pub(super) struct Attributes<B: ThrongBackend> {
    pub masses: Tensor<B, 2>,
    pub charges: Option<Tensor<B, 2>>,
    pub softenings: Option<Tensor<B, 2>>,
    pub radii: Option<Tensor<B, 2>>,
    pub species: Option<Species<B>>,
    pub names: Option<Vec<String>>,
    pub sides: Option<Vec<f64>>,
    pub precision: Precision,
    pub systems: usize,
    /// The number of systems that these were taken from.
    pub kin: usize,
    /// What a file called each system.
    pub system_names: Option<Vec<String>>,
    /// Each body's id, if they may differ from the rows, and the id of the next body that is added.
    pub ids: Option<(Vec<usize>, usize)>,
    pub generic: bool,
    pub split: Option<Split<B>>,
    pub any_massless: bool,
}

impl<B: ThrongBackend> Attributes<B> {
    pub(super) fn new(
        masses: Tensor<B, 2>,
        precision: Precision,
        systems: usize,
        split: Option<Split<B>>,
        any_massless: bool,
    ) -> Self {
        Self {
            masses,
            charges: None,
            softenings: None,
            radii: None,
            kin: systems,
            system_names: None,
            ids: None,
            species: None,
            names: None,
            sides: None,
            precision,
            systems,
            generic: false,
            split,
            any_massless,
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Species<B: ThrongBackend> {
    /// Each body's.
    labels: Vec<String>,
    /// The different ones, and each body's place among them.
    pub kinds: Vec<String>,
    pub indices: Tensor<B, 1, Int>,
}

/// The bodies with and without mass, where some have none.
#[derive(Clone, Debug)]
pub(super) struct Split<B: ThrongBackend> {
    pub massive: Selection<B>,
    pub massless: Selection<B>,
    /// Each body's place among the massive ones followed by the massless.
    pub places: Selection<B>,
}

impl<B: ThrongBackend> Split<B> {
    pub(super) fn new(masses: &[f64], device: &B::Device) -> Option<Self> {
        if !masses.contains(&0.0) {
            return None;
        }
        let (massive, massless): (Vec<u32>, Vec<u32>) =
            (0..masses.len() as u32).partition(|&body| masses[body as usize] > 0.0);
        let mut places = vec![0; masses.len()];
        (0..)
            .zip(massive.iter().chain(&massless))
            .for_each(|(place, &body)| places[body as usize] = place);
        let [massive, massless, places] =
            [massive, massless, places].map(|rows| Selection::new(rows, device));
        Some(Self { massive, massless, places })
    }
}

fn indices<B: ThrongBackend>(values: Vec<i64>, device: &B::Device) -> Tensor<B, 1, Int> {
    let shape = [values.len()];
    Tensor::from_data(TensorData::new(values, shape), device)
}

impl<B: ThrongBackend> Bodies<B> {
    pub(super) fn changed(mut self, change: impl FnOnce(&mut Attributes<B>)) -> Self {
        change(Arc::make_mut(&mut self.attributes));
        self
    }

    fn check_count(&self, what: &str, count: usize) -> Result<()> {
        if count != self.len() {
            return Err(Error::Shape(format!(
                "there are {} bodies, but {count} {what}",
                self.len()
            )));
        }
        Ok(())
    }

    /// `values` as a column, if there is one for each body, and each is finite and at least `least`.
    #[inline(never)]
    fn column(
        &self,
        what: &'static str,
        values: Tensor<B, 1>,
        least: f64,
    ) -> Result<Option<Tensor<B, 2>>> {
        self.check_count(what, values.dims()[0])?;
        check_alike(what, &values, self.precision(), &self.placement().device)?;
        let host = read(values.clone())?;
        if let Some(body) = host.iter().position(|&value| !value.is_finite() || value < least) {
            return Err(Error::Invalid(format!(
                "body {body} has {} among the {what}; charges must be finite, and masses, softenings and radii finite and not negative",
                host[body]
            )));
        }
        Ok(Some(reshaped(B::reshape, values, [self.len(), 1])))
    }

    /// Gives each body a charge: `[n]`.
    pub fn with_charges(self, charges: Tensor<B, 1>) -> Result<Self> {
        let charges = self.column("charges", charges, f64::MIN)?;
        Ok(self.changed(|attributes| attributes.charges = charges))
    }

    /// Gives each body a softening length of its own, for gravity and Coulomb's force: `[n]`.
    pub fn with_softenings(self, softenings: Tensor<B, 1>) -> Result<Self> {
        let softenings = self.column("softenings", softenings, 0.0)?;
        Ok(self.changed(|attributes| attributes.softenings = softenings))
    }

    /// Gives each body a radius, for [collisions](super::Events): `[n]`.
    pub fn with_radii(self, radii: Tensor<B, 1>) -> Result<Self> {
        let radii = self.column("radii", radii, 0.0)?;
        Ok(self.changed(|attributes| attributes.radii = radii))
    }

    /// The same bodies with other masses: `[n]`.
    #[inline(never)]
    pub fn with_masses(self, masses: Tensor<B, 1>) -> Result<Self> {
        let weighed = Self::build(self.positions(), self.velocities(), masses, self.systems())?;
        let Attributes { masses, split, any_massless, .. } =
            Arc::unwrap_or_clone(weighed.attributes);
        Ok(self.changed(|own| {
            (own.masses, own.split, own.any_massless) = (masses, split, any_massless)
        }))
    }

    /// Gives each body a species, such as an element's symbol.
    pub fn with_species(self, species: impl IntoIterator<Item: Into<String>>) -> Result<Self> {
        let labels: Vec<String> = species.into_iter().map(Into::into).collect();
        self.check_count("species", labels.len())?;
        let (mut kinds, mut known) = (Vec::new(), HashMap::new());
        let place = |label| {
            *known.entry(label).or_insert_with(|| {
                kinds.push(String::clone(label));
                kinds.len() as i64 - 1
            })
        };
        let indices = indices(labels.iter().map(place).collect(), &self.placement().device);
        Ok(self.changed(|attributes| attributes.species = Some(Species { labels, kinds, indices })))
    }

    /// Gives each body a name, for files and pictures.
    pub fn with_names(self, names: impl IntoIterator<Item: Into<String>>) -> Result<Self> {
        let names: Vec<String> = names.into_iter().map(Into::into).collect();
        self.check_count("names", names.len())?;
        Ok(self.changed(|attributes| attributes.names = Some(names)))
    }

    /// Puts the bodies in a periodic box with these `sides`, one for each axis. Each body then meets
    /// the nearest image of each other. Positions are not wrapped, so they show how far a body has come.
    /// An infinite side leaves its axis open, as in a slab.
    pub fn with_box(self, sides: &[f64]) -> Result<Self> {
        check_sides(sides, self.dimension())?;
        Ok(self.changed(|attributes| attributes.sides = Some(sides.to_vec())))
    }

    /// Computes forces on these bodies as tensor operations, even where the backend has a fused path.
    #[must_use]
    pub fn force_generic(self) -> Self {
        self.changed(|attributes| attributes.generic = true)
    }

    /// The charges, if there are any: `[n]`.
    #[inline(never)]
    pub fn charges(&self) -> Option<Tensor<B, 1>> {
        Some(reshaped(B::reshape, self.attributes.charges.clone()?, [self.len()]))
    }

    /// The bodies' own softening lengths, if there are any: `[n]`.
    #[inline(never)]
    pub fn softenings(&self) -> Option<Tensor<B, 1>> {
        Some(reshaped(B::reshape, self.attributes.softenings.clone()?, [self.len()]))
    }

    /// The radii, if there are any: `[n]`.
    #[inline(never)]
    pub fn radii(&self) -> Option<Tensor<B, 1>> {
        Some(reshaped(B::reshape, self.attributes.radii.clone()?, [self.len()]))
    }

    /// The number that stays with each body while others come and go in a simulation. At first it is the row.
    pub fn ids(&self) -> Vec<usize> {
        (0..self.len()).map(|row| self.id(row)).collect()
    }

    pub(super) fn id(&self, row: usize) -> usize {
        self.attributes.ids.as_ref().map_or(row, |(ids, _)| ids[row])
    }

    /// The id of the next body that is added.
    pub(super) fn next_id(&self) -> usize {
        self.attributes.ids.as_ref().map_or(self.len(), |(_, next)| *next)
    }

    /// The bodies with these `ids`, of which none below `next` is given out again.
    pub(super) fn with_ids(self, ids: Vec<usize>, next: usize) -> Self {
        let next = ids.iter().map(|id| id + 1).fold(next, usize::max);
        self.changed(|attributes| attributes.ids = Some((ids, next)))
    }

    /// The bodies with ids that stay with them when they are rearranged.
    pub(super) fn identified(&self) -> Self {
        self.clone().with_ids(self.ids(), self.next_id())
    }

    /// Each body's species, if there are any.
    pub fn species(&self) -> Option<&[String]> {
        Some(&self.attributes.species.as_ref()?.labels)
    }

    /// Each body's name, if there are any.
    pub fn names(&self) -> Option<&[String]> {
        self.attributes.names.as_deref()
    }

    /// The sides of the periodic box, or `None` in open space.
    pub fn box_sides(&self) -> Option<&[f64]> {
        self.attributes.sides.as_deref()
    }

    /// A column with the same `value` for each body.
    #[inline(never)]
    pub(super) fn filled(&self, value: f64) -> Tensor<B, 2> {
        let (device, dtype) = (self.placement().device, self.precision().dtype());
        if self.is_empty() {
            zeros([0, 1], &device, dtype)
        } else {
            Tensor::full([self.len(), 1], value, (&device, dtype))
        }
    }

    #[inline(never)]
    pub(super) fn host_masses(&self) -> Result<Vec<f64>> {
        read(self.mass_column())
    }

    /// What turns forces into accelerations.
    #[inline(never)]
    pub(super) fn inverse_masses(&self) -> Result<Tensor<B, 2>> {
        self.over_masses(self.filled(1.0))
    }

    /// Fails if a body has no mass for `what` to act against.
    pub(super) fn check_massive(&self, what: &str) -> Result<()> {
        if self.attributes.any_massless {
            return Err(Error::Invalid(format!(
                "{what} cannot move a body of mass 0; give every body a mass"
            )));
        }
        Ok(())
    }

    /// Each row of `forces` over its body's mass.
    pub(super) fn over_masses(&self, forces: Tensor<B, 2>) -> Result<Tensor<B, 2>> {
        self.check_massive("a force")?;
        Ok(if self.is_empty() { forces } else { forces * reciprocal(self.mass_column()) })
    }
}
