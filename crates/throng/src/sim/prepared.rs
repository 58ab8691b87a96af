//! A force that is prepared for one set of bodies, with buffers that stay on the device.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use burn::tensor::Tensor;
use throng_math::orbits::NEVER;
use throng_math::steps::{
    Buffer, Census, Clock, Entry, Health, Stage, Stages, Table, sum_of_fields,
};

use super::forces::pair::PreparedBodySum;
use super::forces::terms::{ForceTerm, total};
use super::hierarchy::{self, ENTRIES};
use super::integrators::scheme::Needs;
use super::on_tensors::noise_scales;
use super::run::Sight;
use super::{Bodies, ForceLaw, Record};
use crate::backend::{Mesh, Resident, Setup, Stepper, formula_error, read, upload};
use crate::{Error, ExecutionPath, Result, ThrongBackend};

/// The terms of a force, with everything worked out that does not change from step to step.
pub(super) struct PreparedForce<B: ThrongBackend> {
    /// It computes the direct sums, those over cells, and the fields that are formulas itself.
    pub resident: Box<dyn Resident<B>>,
    any_resident: bool,
    /// Whether the resident keeps lists of neighbours.
    pub is_listed: bool,
    /// The place of each of the other terms, and its sum if it is one over pairs.
    others: Vec<(usize, Option<PreparedBodySum<B>>)>,
    /// Those of the terms that are meshes, in order.
    meshes: Vec<Box<dyn Mesh<B>>>,
    /// The bodies that it was made for.
    pub bodies: Bodies<B>,
    /// The columns of [`ENTRIES`], if the rule follows orbits.
    hierarchy: Option<[Tensor<B, 2>; 5]>,
    /// What has been taken from the resident's health before the end of a block.
    marked: bool,
}

/// The failure of resident buffers that only a step on tensors can explain, or else get past.
pub(super) fn declined() -> Error {
    Error::NonFiniteBody { body: 0, step: None, message: "a number is out of range".into() }
}

impl<B: ThrongBackend> PreparedForce<B> {
    /// Prepares `force` for `bodies` at positions of about this `extent`, and for a rule with these
    /// `needs` and any lookout of this `sight`. There is none where tensor operations are all that can run, or all that is asked for.
    pub(super) fn new(
        force: &dyn ForceLaw<B>,
        bodies: &Bodies<B>,
        extent: f64,
        (needs, sight): (Needs, Option<Sight>),
    ) -> Result<Option<Self>> {
        let (terms, on) = (ForceTerm::of(force), bodies.placement());
        // A law that is opaque as a whole is never run twice over a step: it may be talking to other ranks.
        let opaque =
            !terms.is_empty() && terms.iter().all(|term| matches!(term, ForceTerm::Opaque(_)));
        if bodies.is_empty()
            || bodies.path() == ExecutionPath::Generic
            || B::ad_enabled(&on.device)
            || opaque
        {
            return Ok(None);
        }
        let (mut pulls, mut fields, mut others) = (Vec::new(), Vec::new(), Vec::new());
        let mut meshes = Vec::new();
        for (place, term) in terms.iter().enumerate() {
            if let ForceTerm::Mesh(far) = term {
                meshes.push(far.prepare(bodies)?);
            }
            if let Some(formula) = term.formula() {
                fields.push(formula.program(bodies)?);
                continue;
            }
            match term.central().map(|law| law.force(bodies, None)).transpose()? {
                Some(force)
                    if term.is_direct() || (term.is_listed() && force.suits_lists(bodies)) =>
                {
                    pulls.extend(force.pull(bodies, extent)?);
                }
                force => {
                    let sum = force.map(|force| force.prepare(bodies, None, Some(extent)));
                    others.push((place, sum.transpose()?));
                }
            }
        }
        let noise = needs.noise.then(|| read(noise_scales(bodies)?)).transpose()?;
        let (split, each) = (bodies.attributes.split.as_ref(), bodies.len() / bodies.systems());
        let order = split.map(|split| [&split.massive.rows[..], &split.massless.rows].concat());
        let (massive, any_resident) = (
            split.map_or(each, |split| split.massive.rows.len()),
            !pulls.is_empty() || !fields.is_empty(),
        );
        let setup = Setup {
            census: Census {
                systems: bodies.systems(),
                kin: bodies.attributes.kin,
                each,
                order: order.as_deref(),
                massive,
            },
            dimension: bodies.dimension(),
            precision: on.precision,
            buffers: Buffer::own(needs.buffers.max(1)).0
                + if needs.orbits || sight.is_some() { Table::LENGTH } else { 0 },
            pulls,
            field: sum_of_fields(&fields)
                .transpose()
                .map_err(|reason| formula_error("field", &reason))?,
            noise,
        };
        let is_listed = setup.neighbourhood().is_some();
        let Some(resident) = B::resident(setup, &on.device)? else { return Ok(None) };
        let hierarchy = needs
            .orbits
            .then(|| bodies.hierarchy(hierarchy::known(force.gravitational_constant())?));
        let mut prepared = Self {
            resident,
            hierarchy: hierarchy.transpose()?,
            is_listed,
            any_resident,
            others,
            meshes,
            bodies: bodies.clone(),
            marked: false,
        };
        prepared.load_table(needs.table(), sight.filter(|_| needs.looks_out))?;
        Ok(Some(prepared))
    }

    /// Loads what orbits and any lookout of this `sight` read.
    fn load_table(&mut self, table: Table, sight: Option<Sight>) -> Result<()> {
        let (bodies, mut columns) = (&self.bodies, Vec::new());
        let (n, each) = (bodies.len(), bodies.len() / bodies.systems());
        if let Some(sight) = sight {
            let mut shares = bodies.host_masses()?;
            for system in shares.chunks_mut(each) {
                let total = system.iter().sum::<f64>().max(f64::MIN_POSITIVE);
                system.iter_mut().for_each(|mass| *mass /= total);
            }
            let radii = bodies.attributes.radii.clone().filter(|_| sight.collides);
            columns.push((Entry::Share, upload(shares, [n, 1], &bodies.placement())));
            columns.push((Entry::Radius, radii.unwrap_or_else(|| bodies.filled(-NEVER))));
        }
        columns.extend(ENTRIES.into_iter().zip(self.hierarchy.clone().into_iter().flatten()));
        columns.into_iter().try_for_each(|(entry, column)| {
            self.resident.load(table.of(entry), column.expand([n, bodies.dimension()]))
        })
    }

    /// Runs a [`Stage::Jacobi`] as tensor operations, for a resident that cannot.
    fn jacobi(&mut self, [to, from]: [Buffer; 2], back: bool) -> Result<()> {
        let columns = self.hierarchy.as_ref().expect("the rule said that it follows orbits");
        let entry = |entry| {
            columns[ENTRIES.iter().position(|&known| known == entry).expect("it is one of orbits")]
                .clone()
        };
        let vectors = self.resident.store(&[from])?.remove(0);
        self.resident.load(to, self.bodies.jacobi(vectors, back, &entry))
    }

    /// Whether `bodies` differ from those that it was made for in nothing but their motion.
    pub(super) fn suits(&self, bodies: &Bodies<B>) -> bool {
        Arc::ptr_eq(&self.bodies.attributes, &bodies.attributes)
    }

    /// Fails unless all has gone well since the last call. Gives whether a body was marked.
    pub(super) fn check(&mut self) -> Result<bool> {
        match self.resident.health()? {
            Health { in_reach: true, finite: true, marked } => {
                Ok(std::mem::take(&mut self.marked) | marked)
            }
            _ => Err(declined()),
        }
    }

    /// The positions that the lists of neighbours are made from, if there are any.
    pub(super) fn reference(&mut self) -> Result<Option<Tensor<B, 2>>> {
        Ok(self.resident.store(&[Buffer::REFERENCE][..self.is_listed.into()])?.pop())
    }

    /// The sum of those of `terms` that the resident leaves out, if there are any.
    fn others(
        &self,
        terms: &[ForceTerm<'_, B>],
        bodies: &Bodies<B>,
    ) -> Result<Option<Tensor<B, 2>>> {
        let mut meshes = self.meshes.iter();
        total(self.others.iter().map(|(place, prepared)| match (&terms[*place], prepared) {
            // That saves a blocking read.
            (term, Some(sum)) if sum.minds_reach() => {
                sum.run(bodies, None).or_else(|_| term.accelerations(bodies))
            }
            (_, Some(sum)) if sum.reaches(f64::INFINITY) || sum.reaches(bodies.extent()?) => {
                sum.run(bodies, None)
            }
            (ForceTerm::Mesh(_), _) => meshes.next().expect("it was made").run(bodies.positions()),
            (ForceTerm::Field(field), _) => field.unchecked(bodies),
            (term, _) => term.accelerations(bodies),
        }))
    }
}

/// Resident buffers under the whole of a force: each of its other terms is a pause in the stages.
pub(super) struct UnderForce<'a, B: ThrongBackend> {
    pub prepared: &'a mut PreparedForce<B>,
    pub force: &'a dyn ForceLaw<B>,
}

impl<B: ThrongBackend> Stepper for UnderForce<'_, B> {
    fn run(&mut self, stages: &Stages, steps: u64) -> Result<()> {
        let Self { prepared, force } = self;
        let spans = prepared.resident.spans_systems();
        if prepared.others.is_empty() && (spans || !stages.list.iter().any(Stage::spans_systems)) {
            return prepared.resident.run(stages, steps);
        }
        let (terms, mut part, extra) = (ForceTerm::of(*force), stages.clone(), Buffer::SCRATCH[0]);
        part.list.clear();
        part.sum(extra, None, [(extra, 1.0)]);
        let Some(Stage::Sum { terms: plus_extra, .. }) = part.list.pop() else {
            unreachable!("it is a sum")
        };
        for step in 0..steps {
            part.noise = stages.noise.map(|(key, first)| (key, first + step));
            part.clock.count = stages.clock.count + step;
            for stage in &stages.list {
                if let (&Stage::Jacobi { to, from, back, .. }, false) = (stage, spans) {
                    prepared.resident.run(&part, 1)?;
                    part.list.clear();
                    prepared.jacobi([to, from], back)?;
                    continue;
                }
                let (&Stage::Force { to, positions, velocities, moment }, false) =
                    (stage, prepared.others.is_empty())
                else {
                    part.list.push(stage.clone());
                    continue;
                };
                part.list.extend(prepared.any_resident.then(|| stage.clone()));
                prepared.resident.run(&part, 1)?;
                part.list.clear();
                let wanted = &[positions, velocities][..1 + usize::from(force.uses_velocities())];
                let mut state = prepared
                    .resident
                    .store(wanted)?
                    .into_iter()
                    .chain([prepared.bodies.velocities()]);
                let owed =
                    stages.residuals_of(positions).filter(|_| prepared.bodies.has_precise_images());
                let residuals = owed.map(|_| prepared.resident.store(&Buffer::RESIDUALS));
                let bodies = prepared.bodies.at(
                    [(); 2].map(|()| state.next().expect("there are two")),
                    residuals.transpose()?.and_then(|parts| parts.try_into().ok()),
                    stages.time(step, moment),
                );
                // Where looking is free, no law is shown bodies that have already blown up.
                if B::ON_HOST {
                    prepared.marked = prepared.check()?;
                }
                let others = prepared.others(&terms, &bodies)?.expect("there is another term");
                prepared.resident.load(if prepared.any_resident { extra } else { to }, others)?;
                let add = Stage::Sum { to, base: Some(to), terms: plus_extra.clone() };
                part.list.extend(prepared.any_resident.then_some(add));
            }
            prepared.resident.run(&part, 1)?;
            part.list.clear();
        }
        Ok(())
    }

    fn read(&mut self, first: Buffer, count: usize, to: &mut Vec<f64>) -> Result<()> {
        self.prepared.resident.read(first, count, to)
    }
}

/// A prepared force as the law that a user's integrator is given.
pub(super) struct AsLaw<'a, B: ThrongBackend> {
    pub prepared: RefCell<&'a mut PreparedForce<B>>,
    pub force: &'a dyn ForceLaw<B>,
    /// Whether the scales have stopped suiting the bodies.
    pub stale: Cell<bool>,
}

impl<B: ThrongBackend> AsLaw<'_, B> {
    fn prepared_accelerations(&self, bodies: &Bodies<B>) -> Result<Tensor<B, 2>> {
        let prepared = &mut **self.prepared.borrow_mut();
        let owed = bodies.residuals().filter(|_| prepared.is_listed);
        let mut stages = Stages { clock: Clock::at(bodies.time()), ..Stages::new(owed.is_some()) };
        if let Some([owed, _]) = owed {
            prepared.resident.load(Buffer::RESIDUALS[0], owed)?;
        }
        let (to, extra) = (Buffer::own(0), Buffer::SCRATCH[0]);
        prepared.resident.load(Buffer::POSITIONS, bodies.positions())?;
        if self.force.uses_velocities() {
            prepared.resident.load(Buffer::VELOCITIES, bodies.velocities())?;
        }
        stages.force(to, [Buffer::POSITIONS, Buffer::VELOCITIES]);
        if let Some(others) = prepared.others(&ForceTerm::of(self.force), bodies)? {
            prepared.resident.load(extra, others)?;
            stages.sum(to, Some(to), [(extra, 1.0)]);
        }
        prepared.resident.run(&stages, 1)?;
        let accelerations = prepared.resident.store(&[to])?.remove(0);
        prepared.check().map(|_| accelerations)
    }
}

impl<B: ThrongBackend> ForceLaw<B> for AsLaw<'_, B> {
    fn accelerations(&self, bodies: &Bodies<B>) -> Result<Tensor<B, 2>> {
        if self.prepared.borrow().suits(bodies) {
            match self.prepared_accelerations(bodies) {
                Err(Error::NonFiniteBody { .. }) => self.stale.set(true),
                outcome => return outcome,
            }
        }
        self.force.accelerations(bodies)
    }

    fn energies(&self, bodies: &Bodies<B>) -> Result<Vec<f64>> {
        self.force.energies(bodies)
    }

    fn virial(&self, bodies: &Bodies<B>) -> Result<f64> {
        self.force.virial(bodies)
    }

    fn uses_velocities(&self) -> bool {
        self.force.uses_velocities()
    }

    fn record(&self) -> Result<Record> {
        self.force.record()
    }

    fn gravitational_constant(&self) -> Option<f64> {
        self.force.gravitational_constant()
    }
}
