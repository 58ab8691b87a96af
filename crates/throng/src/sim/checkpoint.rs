//! A simulation on the host, and its file.

use std::collections::BTreeMap;
use std::path::Path;

use burn::tensor::Tensor;
use serde::{Deserialize, Serialize};
use throng_io::bodies::Table;
use throng_io::checkpoint::{self, Values};

use super::clock::{Clock, Progress};
use super::events::Conductor;
use super::host::counted;
use super::run::Run;
use super::{Bodies, ForceLaw, Record};
use crate::backend::{read, upload};
use crate::{Error, FileError, Precision, Result, ThrongBackend};

/// What the names of the integrator's arrays start with.
const STATE: &str = "integrator.";
/// What the names of the arrays start with that not every run has.
const OPTIONAL: &str = "run.";

/// All that a [`Simulation`](super::Simulation) needs to go on, apart from any device.
///
/// ```
/// use throng::prelude::*;
/// use throng::sim::Checkpoint;
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("run.checkpoint");
/// let (device, force, rule) = (Default::default(), Gravity::new(), Leapfrog::new(1e-3));
/// let mut sim = Simulation::new(Bodies::<Cpu>::figure_eight(&device)?, force, rule)?;
/// sim.run(10)?;
/// sim.checkpoint()?.write(&path)?;
///
/// let later = Simulation::<Cpu, _, _>::resume(&Checkpoint::read(&path)?, force, rule, &device)?;
/// assert_eq!(later.bodies().to_vecs()?, sim.bodies().to_vecs()?);
/// # Ok::<(), throng::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Checkpoint {
    bodies: Stored,
    steps: u64,
    clock: Clock,
    pub(super) force: Record,
    pub(super) integrator: Record,
    /// What the scales and the lists were made for, what the warnings go by, each system's steps, and the events.
    optional: BTreeMap<String, Vec<f64>>,
    notes: String,
}

#[derive(Clone, Debug)]
struct Stored {
    table: Table,
    residuals: Option<[Vec<f64>; 2]>,
    next_id: usize,
    precision: Precision,
    systems: usize,
    generic: bool,
}

impl Stored {
    fn new<B: ThrongBackend>(bodies: &Bodies<B>) -> Result<Self> {
        Ok(Self {
            table: bodies.to_table()?,
            residuals: bodies.host_residuals()?,
            next_id: bodies.next_id(),
            precision: bodies.precision(),
            systems: bodies.systems(),
            generic: bodies.attributes.generic,
        })
    }
}

/// The JSON part of format 1.
#[derive(Serialize, Deserialize)]
struct Header {
    precision: Precision,
    dimension: usize,
    systems: usize,
    generic: bool,
    steps: u64,
    equal_steps: u64,
    names: Option<Vec<String>>,
    species: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    system_names: Option<Vec<String>>,
    force: BTreeMap<String, String>,
    integrator: BTreeMap<String, String>,
    notes: String,
}

impl Checkpoint {
    #[inline(never)]
    pub(super) fn new<B: ThrongBackend>(
        run: &Run<B>,
        conductor: &Conductor<B>,
        force: Record,
        integrator: Record,
    ) -> Result<Self> {
        let optional = [
            ("extent", vec![run.extent]),
            ("reference", run.reference.clone().map_or(Ok(Vec::new()), read)?),
            (
                "energies",
                run.watch.first_energies.get().map_or(Vec::new(), |energies| energies.concat()),
            ),
            ("unresolved", run.watch.unresolved.iter().map(|&body| body as f64).collect()),
            ("paces", run.paces.concat()),
        ];
        let optional =
            optional.into_iter().chain(conductor.arrays()).filter(|(_, values)| !values.is_empty());
        Ok(Self {
            bodies: Stored::new(&run.bodies)?,
            steps: run.progress.steps,
            clock: run.progress.clock,
            force,
            integrator,
            optional: optional.map(|(name, values)| (name.into(), values)).collect(),
            notes: String::new(),
        })
    }

    /// The size of the positions that the force's scales were chosen for.
    pub(super) fn extent(&self) -> Option<f64> {
        self.optional.get("extent")?.first().copied().filter(|extent| extent.is_finite())
    }

    /// The positions that the lists of neighbours of `bodies` were made from. Any would be right, so
    /// unusable ones are only left out.
    pub(super) fn reference<B: ThrongBackend>(&self, bodies: &Bodies<B>) -> Option<Tensor<B, 2>> {
        let (all, shape) = (self.optional.get("reference")?, [bodies.len(), bodies.dimension()]);
        let usable =
            all.len() == shape[0] * shape[1] && all.iter().all(|&x| (x as f32).is_finite());
        usable.then(|| upload(all.clone(), shape, &bodies.placement()))
    }

    /// Sets the clock of `run`, and what its warnings go by. Gives its events.
    pub(super) fn restore<B: ThrongBackend>(
        &self,
        run: &mut Run<B>,
        force: &dyn ForceLaw<B>,
    ) -> Result<Conductor<B>> {
        let paces = self.optional.get("paces").filter(|all| all.len() == 2 * self.bodies.systems);
        run.paces = paces.map_or(Vec::new(), |all| all.as_chunks().0.to_vec());
        run.progress = Progress { steps: self.steps, clock: self.clock };
        if let Some(energies) =
            self.optional.get("energies").filter(|all| all.len() == 2 * self.bodies.systems)
        {
            run.watch.first_energies = energies.as_chunks().0.to_vec().into();
        }
        run.watch.unresolved = self
            .optional
            .get("unresolved")
            .into_iter()
            .flatten()
            .map(|&body| body as usize)
            .collect();
        Conductor::restored(&self.optional, run, force)
    }

    /// The saved bodies, on a device.
    #[inline(never)]
    pub fn bodies<B: ThrongBackend>(&self, device: &B::Device) -> Result<Bodies<B>> {
        let Stored { table, residuals, next_id, precision, generic, .. } = self.bodies.clone();
        let ids = table.ids.clone();
        let bodies = Bodies::from_table(table, &(device, precision).into())?.with_time(self.time());
        ids.into_iter()
            .fold(bodies, |bodies, ids| bodies.with_ids(ids, next_id))
            .restored(residuals, generic)
    }

    /// The same clock, settings and integrator's state with other `bodies`, such as one process's share
    /// of them. Warnings start afresh. To change the bodies of a run, use [`edit`](super::Simulation::edit).
    ///
    /// It fails for a run with events, and for `Radau15` and `WisdomHolman`, which keep numbers for each
    /// body. An integrator of your own must keep none.
    pub fn with_bodies<B: ThrongBackend>(self, bodies: &Bodies<B>) -> Result<Self> {
        if self.optional.contains_key(Conductor::<B>::SETTINGS) {
            return Err(Error::Unsupported(
                "the checkpoint's run looks for events, which need all bodies in one process"
                    .into(),
            ));
        }
        let name = self.integrator.settings.get("name").map(String::as_str);
        if let Some(name @ ("radau15" | "wisdom-holman")) = name {
            return Err(Error::State(format!(
                "the checkpoint's integrator is {name}, whose state belongs to the saved bodies; start a new \
                 simulation, from `Checkpoint::bodies` or from the others"
            )));
        }
        Ok(Self { bodies: Stored::new(bodies)?, optional: BTreeMap::new(), ..self })
    }

    /// Goes on in another precision, as a device without f64 needs.
    pub fn with_precision(mut self, precision: Precision) -> Self {
        self.bodies.precision = precision;
        self
    }

    /// Keeps any text of yours in the same file.
    pub fn with_notes(self, notes: impl Into<String>) -> Self {
        Self { notes: notes.into(), ..self }
    }

    /// The text of [`with_notes`](Self::with_notes).
    pub fn notes(&self) -> &str {
        &self.notes
    }

    /// The precision that the run goes on in.
    pub fn precision(&self) -> Precision {
        self.bodies.precision
    }

    /// The steps taken.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// The time.
    pub fn time(&self) -> f64 {
        self.clock.time()
    }

    /// Replaces `path`, atomically: after a full disk or a kill, the earlier file is still whole.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        let (Stored { table, residuals, next_id, precision, systems, generic }, clock) =
            (&self.bodies, self.clock);
        let header = Header {
            precision: *precision,
            dimension: table.dimension,
            systems: *systems,
            generic: *generic,
            steps: self.steps,
            equal_steps: clock.count,
            names: table.names.clone(),
            species: table.species.clone(),
            system_names: table
                .systems
                .clone()
                .filter(|names| Some(names) != counted(*systems).as_ref()),
            force: self.force.settings.clone(),
            integrator: self.integrator.settings.clone(),
            notes: self.notes.clone(),
        };
        let clock = vec![clock.start, clock.lost, clock.step];
        let ids = table
            .ids
            .as_ref()
            .map(|ids| ids.iter().chain([next_id]).map(|&id| id as f64).collect());
        let named = [
            ("clock", Some(&clock)),
            ("masses", Some(&table.masses)),
            ("positions", Some(&table.positions)),
            ("velocities", Some(&table.velocities)),
            ("charges", table.charges.as_ref()),
            ("softenings", table.softenings.as_ref()),
            ("radii", table.radii.as_ref()),
            ("ids", ids.as_ref()),
            ("box", table.periodic_box.as_ref()),
            ("position_residuals", residuals.as_ref().map(|parts| &parts[0])),
            ("velocity_residuals", residuals.as_ref().map(|parts| &parts[1])),
        ];
        let state = [(STATE, &self.integrator.state), (OPTIONAL, &self.optional)]
            .into_iter()
            .flat_map(|(prefix, arrays)| {
                arrays.iter().map(move |(name, values)| (format!("{prefix}{name}"), values))
            });
        let arrays = named
            .into_iter()
            .filter_map(|(name, values)| Some((name.to_owned(), values?)))
            .chain(state);
        let pack =
            |values: &[f64]| match values.iter().all(|&value| f64::from(value as f32) == value) {
                true => Values::F32(values.iter().map(|&value| value as f32).collect()),
                false => Values::F64(values.to_vec()),
            };
        let header = serde_json::to_value(header)
            .map_err(|error| FileError::invalid(&path, error.to_string()))?;
        let arrays = arrays.map(|(name, values)| (name, pack(values))).collect();
        Ok(checkpoint::Checkpoint { header, arrays }.write(path.as_ref())?)
    }

    /// Reads `path`. A file that is damaged, or from a newer version, is refused.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let file = checkpoint::Checkpoint::read(path.as_ref())?;
        let refuse = |cause: &str| {
            FileError::invalid(
                &path,
                format!("the checkpoint does not hold a whole simulation: {cause}"),
            )
        };
        let header: Header =
            serde_json::from_value(file.header).map_err(|error| refuse(&error.to_string()))?;
        let unpack = |values| match values {
            Values::F32(values) => values.into_iter().map(f64::from).collect(),
            Values::F64(values) => values,
        };
        let mut arrays: BTreeMap<String, Vec<f64>> =
            file.arrays.into_iter().map(|(name, values)| (name, unpack(values))).collect();
        let (n, d) = (arrays.get("masses").map_or(0, Vec::len), header.dimension);
        if d == 0
            || header.systems == 0
            || !n.is_multiple_of(header.systems)
            || header.systems > n.max(1)
            || header.system_names.as_ref().is_some_and(|names| names.len() != header.systems)
            || header.steps.max(header.equal_steps) >> 63 != 0
        {
            return Err(refuse("its sizes do not fit together").into());
        }
        // A box may be open along an axis.
        let suits = |name: &str, x: f64| x.is_finite() || (name == "box" && x > 0.0);
        let mut take = |name: &str, length: usize| match arrays.remove(name) {
            Some(values) if values.len() != length || !values.iter().all(|&x| suits(name, x)) => {
                Err(refuse(&format!("`{name}` is not {length} finite numbers")))
            }
            values => Ok(values),
        };
        let (numbers, missing) = (n.saturating_mul(d), || refuse("an array is missing"));
        // The id of the next body comes last.
        let mut ids: Option<Vec<usize>> =
            take("ids", n + 1)?.map(|ids| ids.iter().map(|&id| id as u32 as usize).collect());
        let next_id = ids.as_mut().and_then(Vec::pop).unwrap_or(n);
        let table = Table {
            dimension: d,
            masses: take("masses", n)?.ok_or_else(missing)?,
            positions: take("positions", numbers)?.ok_or_else(missing)?,
            velocities: take("velocities", numbers)?.ok_or_else(missing)?,
            names: header.names,
            species: header.species,
            charges: take("charges", n)?,
            softenings: take("softenings", n)?,
            periodic_box: take("box", d)?,
            radii: take("radii", n)?,
            ids,
            systems: header.system_names.or_else(|| counted(header.systems)),
            ..Table::default()
        };
        let residuals = take("position_residuals", numbers)?
            .zip(take("velocity_residuals", numbers)?)
            .map(Into::into);
        let clock = take("clock", 3)?.ok_or_else(missing)?;
        let mut under = |prefix: &str| {
            let named = arrays
                .iter_mut()
                .filter_map(|(name, values)| Some((name.strip_prefix(prefix)?, values)));
            named.map(|(name, values)| (name.to_owned(), std::mem::take(values))).collect()
        };
        Ok(Self {
            bodies: Stored {
                table,
                residuals,
                next_id,
                precision: header.precision,
                systems: header.systems,
                generic: header.generic,
            },
            steps: header.steps,
            clock: Clock {
                start: clock[0],
                lost: clock[1],
                step: clock[2],
                count: header.equal_steps,
            },
            force: Record { settings: header.force, state: BTreeMap::new() },
            integrator: Record { settings: header.integrator, state: under(STATE) },
            optional: under(OPTIONAL),
            notes: header.notes,
        })
    }
}
