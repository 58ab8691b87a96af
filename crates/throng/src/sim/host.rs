//! Whole bodies to and from the host, and the rearrangements that go through it.

use std::ops::Range;

use throng_io::bodies::Table;

use super::Bodies;
use crate::backend::{read, upload};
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

impl<B: ThrongBackend> Bodies<B> {
    #[inline(never)]
    pub(super) fn from_table(table: Table, on: &Placement<B>) -> Result<Self> {
        Self::from_systems(table, 1, on)
    }

    pub(super) fn from_systems(table: Table, systems: usize, on: &Placement<B>) -> Result<Self> {
        let Table {
            dimension,
            masses,
            positions,
            velocities,
            names,
            species,
            charges,
            softenings,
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
            systems,
        )?;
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
            notices: Vec::new(),
        })
    }

    /// The bodies in `rows`, with all that they have. They pass through the host, and carry no gradient.
    #[inline(never)]
    pub fn slice(&self, rows: Range<usize>) -> Result<Self> {
        if self.systems() > 1 {
            return Err(Error::Shape(
                "an ensemble cannot be sliced; slice its tensors before `Bodies::ensemble`".into(),
            ));
        }
        if rows.start > rows.end || rows.end > self.len() {
            return Err(Error::Shape(format!(
                "the range {rows:?} is not within the {} bodies",
                self.len()
            )));
        }
        Self::gathered(&[(self, rows)])
    }

    /// These bodies and then the `others`. Both sets must have the same space and precision, and the
    /// same kinds of attributes. They pass through the host, and carry no gradient.
    #[inline(never)]
    pub fn join(&self, others: &Self) -> Result<Self> {
        self.check_partner(others)?;
        Self::gathered(&[(self, 0..self.len()), (others, 0..others.len())])
    }

    fn gathered(parts: &[(&Self, Range<usize>)]) -> Result<Self> {
        fn take<T: Clone>(to: &mut Option<Vec<T>>, from: Option<Vec<T>>, rows: &Range<usize>) {
            from.into_iter()
                .for_each(|from| to.get_or_insert_default().extend_from_slice(&from[rows.clone()]));
        }
        let (first, d, mut residuals) =
            (parts[0].0, parts[0].0.dimension(), [Vec::new(), Vec::new()]);
        let mut all = Table {
            dimension: d,
            periodic_box: first.box_sides().map(<[_]>::to_vec),
            ..Table::default()
        };
        for (bodies, rows) in parts {
            let tensors = bodies
                .state
                .iter()
                .chain([&bodies.attributes.masses])
                .chain(&bodies.attributes.charges)
                .chain(&bodies.attributes.softenings);
            if tensors
                .into_iter()
                .any(|tensor| B::is_tracked(&tensor.clone().into_primitive().tensor()))
            {
                return Err(Error::Unsupported("`slice` and `join` have no gradient; use them on the tensors, before `Bodies::new`".into()));
            }
            let (table, numbers) = (bodies.to_table()?, rows.start * d..rows.end * d);
            all.masses.extend(&table.masses[rows.clone()]);
            all.positions.extend(&table.positions[numbers.clone()]);
            all.velocities.extend(&table.velocities[numbers.clone()]);
            take(&mut all.charges, table.charges, rows);
            take(&mut all.softenings, table.softenings, rows);
            take(&mut all.species, table.species, rows);
            take(&mut all.names, table.names, rows);
            if parts.iter().any(|(bodies, _)| bodies.residuals.is_some()) {
                for (all, own) in residuals
                    .iter_mut()
                    .zip(Self::clone(bodies).compensated().residuals.into_iter().flatten())
                {
                    all.extend(&read(own)?[numbers.clone()]);
                }
            }
        }
        let compensated = parts.iter().any(|(bodies, _)| bodies.residuals.is_some());
        Self::from_table(all, &first.placement())?
            .restored(compensated.then_some(residuals), first.attributes.generic)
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
