//! Whole bodies to and from the host, and the rearrangements that go through it.

use std::collections::BTreeSet;
use std::ops::Range;

use throng_io::bodies::Table;

use super::Bodies;
use crate::backend::{read, upload};
use crate::slices::is_tracked;
use crate::{Error, Placement, Precision, Result, ThrongBackend};

/// Fails if rounding `values`, which has rows of this `width`, to f32 would lose them.
fn check_single(what: &str, values: &[f64], width: usize) -> Result<()> {
    // A tiny component beside large ones is round-off, but a column that vanishes is lost.
    let vanishes = values.iter().all(|&value| !(value as f32).is_normal());
    let lost = |&value: &f64| {
        value.is_finite() && ((value as f32).is_infinite() || (vanishes && value != 0.0))
    };
    match values.iter().position(lost) {
        Some(at) => Err(Error::Invalid(format!(
            "the {what} of body {} holds {:e}, which f32 cannot; use f64 or other units",
            at / width,
            values[at]
        ))),
        None => Ok(()),
    }
}

/// The names of this many `systems` that have none of their own, if they are an ensemble.
pub(super) fn counted(systems: usize) -> Option<Vec<String>> {
    (systems > 1).then(|| (0..systems).map(|system| system.to_string()).collect())
}

impl<B: ThrongBackend> Bodies<B> {
    #[inline(never)]
    pub(super) fn from_table(table: Table, on: &Placement<B>) -> Result<Self> {
        let Table {
            dimension,
            masses,
            positions,
            velocities,
            names,
            species,
            charges,
            softenings,
            radii,
            ids,
            systems,
            periodic_box,
            ..
        } = table;
        let checked = |what: &str, values: &[f64], width: usize| {
            B::admit(&on.device, on.precision, values.len())?;
            if on.precision == Precision::F32 { check_single(what, values, width) } else { Ok(()) }
        };
        let rows = |what: &str, values: Vec<f64>| {
            let shape = [values.len() / dimension.max(1), dimension];
            checked(what, &values, dimension).map(|()| upload(values, shape, on))
        };
        let column = |what: &str, values: Vec<f64>| {
            let shape = [values.len()];
            checked(what, &values, 1).map(|()| upload(values, shape, on))
        };
        let mut bodies = Self::build(
            rows("position", positions)?,
            rows("velocity", velocities)?,
            column("mass", masses)?,
            systems.as_ref().map_or(1, Vec::len),
        )?
        .changed(|attributes| attributes.system_names = systems);
        bodies = ids.into_iter().fold(bodies, |bodies, ids| bodies.with_ids(ids, 0));
        bodies = radii
            .into_iter()
            .try_fold(bodies, |bodies, values| bodies.with_radii(column("radius", values)?))?;
        bodies = charges
            .into_iter()
            .try_fold(bodies, |bodies, values| bodies.with_charges(column("charge", values)?))?;
        bodies = softenings.into_iter().try_fold(bodies, |bodies, values| {
            bodies.with_softenings(column("softening", values)?)
        })?;
        bodies = species.into_iter().try_fold(bodies, Self::with_species)?;
        bodies = names.into_iter().try_fold(bodies, Self::with_names)?;
        periodic_box.iter().try_fold(bodies, |bodies, sides| bodies.with_box(sides))
    }

    #[inline(never)]
    pub(super) fn to_table(&self) -> Result<Table> {
        let [positions, velocities, masses] = self.to_vecs()?;
        Ok(Table {
            dimension: self.dimension(),
            masses,
            positions,
            velocities,
            names: self.names().map(<[_]>::to_vec),
            species: self.species().map(<[_]>::to_vec),
            charges: self.charges().map(read).transpose()?,
            softenings: self.softenings().map(read).transpose()?,
            periodic_box: self.box_sides().map(<[_]>::to_vec),
            radii: self.radii().map(read).transpose()?,
            ids: self.attributes.ids.as_ref().map(|(ids, _)| ids.clone()),
            systems: self.system_names(),
            ..Table::default()
        })
    }

    /// What files call each system, if they speak of systems.
    pub(super) fn system_names(&self) -> Option<Vec<String>> {
        self.attributes.system_names.clone().or_else(|| counted(self.systems()))
    }

    fn check_one_system(&self) -> Result<()> {
        if self.systems() > 1 {
            return Err(Error::Shape(
                "an ensemble cannot be sliced; slice its tensors before `Bodies::ensemble`".into(),
            ));
        }
        Ok(())
    }

    /// The bodies in `rows`, with all that they have. They pass through the host, and carry no gradient.
    #[inline(never)]
    pub fn slice(&self, rows: Range<usize>) -> Result<Self> {
        self.check_one_system()?;
        if rows.start > rows.end || rows.end > self.len() {
            return Err(Error::Shape(format!(
                "the range {rows:?} is not within the {} bodies",
                self.len()
            )));
        }
        self.rearranged(self.to_table()?, &rows.collect::<Vec<_>>())
    }

    /// All bodies but those of these [`ids`](Self::ids), which the others keep. They pass through the
    /// host, and carry no gradient.
    #[inline(never)]
    pub fn without(&self, ids: &[usize]) -> Result<Self> {
        self.check_one_system()?;
        let (all, mut unwanted) = (self.identified(), BTreeSet::from_iter(ids));
        let rows: Vec<_> = (0..self.len()).filter(|&row| !unwanted.remove(&self.id(row))).collect();
        match unwanted.first() {
            Some(id) => Err(Error::Invalid(format!("no body has the id {id}"))),
            None => all.rearranged(all.to_table()?, &rows),
        }
    }

    /// These bodies and then the `others`. Both sets must have the same space and precision, and the
    /// same kinds of attributes. They pass through the host, and carry no gradient.
    ///
    /// The others get new [`ids`](Self::ids), unless both sets are separate parts of a simulation's bodies.
    #[inline(never)]
    pub fn join(&self, others: &Self) -> Result<Self> {
        self.check_partner(others)?;
        let (mut all, mut residuals) = (self.to_table()?, None);
        let known = BTreeSet::from_iter(all.ids.iter().flatten().copied());
        let mut more = others.to_table()?;
        more.ids.take_if(|ids| ids.iter().any(|id| known.contains(id)));
        more.ids = all.ids.as_ref().map(|_| {
            more.ids.take().unwrap_or_else(|| (self.next_id()..).take(others.len()).collect())
        });
        all.append(more);
        if self.residuals.is_some() || others.residuals.is_some() {
            let [own, more] = [self, others].map(|set| set.clone().compensated().host_residuals());
            residuals = own?
                .zip(more?)
                .map(|(own, more)| [0, 1].map(|part| [&own[part][..], &more[part]].concat()));
        }
        others.check_untracked()?;
        self.rebuilt(all, residuals)
    }

    pub(super) fn host_residuals(&self) -> Result<Option<[Vec<f64>; 2]>> {
        self.residuals()
            .map(|[positions, velocities]| Ok([read(positions)?, read(velocities)?]))
            .transpose()
    }

    fn check_untracked(&self) -> Result<()> {
        let own = &self.attributes;
        let mut tensors =
            self.state.iter().chain([&own.masses]).chain(&own.charges).chain(&own.softenings);
        if tensors.any(is_tracked) {
            return Err(Error::Unsupported(
                "`slice` and `join` have no gradient, nor has removing or merging bodies; rearrange the tensors, before `Bodies::new`".into(),
            ));
        }
        Ok(())
    }

    /// These `rows` of `table`, which has a row for each of these bodies.
    pub(super) fn rearranged(&self, table: Table, rows: &[usize]) -> Result<Self> {
        let d = self.dimension();
        let pick =
            |all: Vec<f64>| rows.iter().flat_map(|row| &all[row * d..][..d]).copied().collect();
        self.rebuilt(table.pick(rows), self.host_residuals()?.map(|parts| parts.map(pick)))
    }

    /// The bodies of `table` in the place of these.
    fn rebuilt(&self, table: Table, residuals: Option<[Vec<f64>; 2]>) -> Result<Self> {
        self.check_untracked()?;
        let ids = table.ids.clone();
        let bodies = Self::from_table(table, &self.placement())?
            .restored(residuals, self.attributes.generic)?;
        Ok(ids.into_iter().fold(bodies, |bodies, ids| bodies.with_ids(ids, self.next_id())))
    }

    /// The bodies with what a table does not hold.
    pub(super) fn restored(self, residuals: Option<[Vec<f64>; 2]>, generic: bool) -> Result<Self> {
        let (shape, on) = (self.state[0].dims(), self.placement());
        let bodies = if generic { self.force_generic() } else { self };
        residuals.into_iter().try_fold(bodies, |bodies, parts| {
            bodies.with_residuals(parts.map(|part| upload(part, shape, &on)))
        })
    }
}
