//! The checks that every format's columns go through, on their way into a table.

use std::path::Path;

use super::role::Role;
use super::{MAX_BODIES, MAX_COLUMNS, Table, elements, moments, orbits};
use crate::FileError;
use crate::text::quoted;

/// One column of a file, with the values read so far.
#[derive(Debug)]
pub(super) struct Column {
    pub heading: String,
    pub role: Option<Role>,
    /// Whether a column without a role was seen to hold a number.
    pub numeric: bool,
    pub texts: Vec<String>,
    pub numbers: Vec<f64>,
}

impl Column {
    pub fn new(heading: impl Into<String>, role: Option<Role>) -> Self {
        let heading = heading.into().chars().filter(|c| !c.is_control()).take(60).collect();
        Self { heading, role, numeric: false, texts: Vec::new(), numbers: Vec::new() }
    }

    /// Leaves the column unused, as radii are unless every body has one.
    pub fn give_up(&mut self) {
        (self.role, self.numeric) = (None, true);
    }

    /// Adds a value, or says why no body can have it.
    pub fn push(&mut self, value: f64) -> Result<(), String> {
        let changed = self.numbers.first().is_some_and(|&first| first != value);
        Err(match self.role {
            _ if self.numbers.len() == MAX_BODIES => too_many(),
            Some(Role::Radius) if !(value.is_finite() && value >= 0.0) => {
                self.give_up();
                return Ok(());
            }
            None => return Ok(()),
            // The first body of a system has no orbit.
            role if value.is_nan() && !matches!(role, Some(Role::Element(_))) => {
                "the value is NaN".into()
            }
            // An infinite edge leaves its axis open.
            role if value.is_infinite() && !matches!(role, Some(Role::Edge(_))) => {
                "the value is infinite, or too large for 64 bits".into()
            }
            Some(Role::Mass) if value < 0.0 => format!("the mass {value:?} is negative"),
            Some(Role::Softening) if value < 0.0 => format!("the softening {value:?} is negative"),
            Some(Role::Edge(_)) if value <= 0.0 => {
                format!("the box edge {value:?} is not positive")
            }
            Some(Role::Edge(_)) if changed => "the box differs from that of the first row".into(),
            Some(Role::Time) if changed => moments::SEVERAL.into(),
            _ => {
                self.numbers.push(value);
                return Ok(());
            }
        })
    }
}

pub(super) fn too_many() -> String {
    format!("there are more bodies than the limit of {MAX_BODIES}")
}

pub(super) fn too_wide() -> String {
    format!("there are more columns than the limit of {MAX_COLUMNS}")
}

/// Refuses headings that say one thing twice.
pub(super) fn check_twins(columns: &[Column]) -> Result<(), String> {
    for (index, column) in columns.iter().enumerate().filter(|(_, column)| column.role.is_some()) {
        if let Some(twin) = columns[..index].iter().find(|other| other.role == column.role) {
            let (first, second) = (quoted(&twin.heading), quoted(&column.heading));
            return Err(format!("{first} and {second} mean the same; rename or remove one"));
        }
    }
    Ok(())
}

/// Refuses headings that leave a doubt.
pub(super) fn check(columns: &[Column]) -> Result<(), String> {
    check_twins(columns)?;
    let has = |role| columns.iter().any(|column| column.role == Some(role));
    if !Role::place_bodies(&columns.iter().map(|column| column.role).collect::<Vec<_>>()) {
        return Err("there are no positions; name them x, y and, in three dimensions, z, or give orbits with mass and a".into());
    }
    let moving = has(Role::Velocity(0)) || has(Role::Momentum(0));
    // A default must not stand in for a column that is there under a name not understood.
    let likely: [(bool, &[&str], &str, &str); 3] = [
        (moving, &["px", "u", "dx", "v1", "vx", "vel", "velocity"], "velocity", "vx, vy or vz"),
        (has(Role::Mass), &["m", "mass", "msun", "gm", "weight"], "mass", "mass"),
        (has(Role::Position(2)), &["z"], "position", "z"),
    ];
    for column in columns.iter().filter(|column| column.role.is_none()) {
        let lower = column.heading.to_lowercase().replace("p_x", "px").replace("v_x", "vx");
        let words = || lower.split(|c: char| !c.is_alphanumeric());
        for (found, hints, what, name) in likely {
            // A lone letter later in a heading is more often a unit, as in `radius_m`.
            let hinted =
                |(at, word): (usize, &str)| hints.contains(&word) && (at == 0 || word.len() > 1);
            if !found && words().enumerate().any(hinted) {
                let heading = quoted(&column.heading);
                return Err(format!("{heading} may be a {what}; rename it {name}, or remove it"));
            }
        }
    }
    Ok(())
}

/// Builds a table from columns of equal length that have passed [`check`].
pub(super) fn assemble(path: &Path, mut columns: Vec<Column>) -> Result<Table, FileError> {
    let fail = |cause: String| FileError::invalid(path, cause);
    let mut texts = |role| {
        let column = columns.iter_mut().find(|column| column.role == Some(role))?;
        Some(std::mem::take(&mut column.texts))
    };
    let [names, species, systems] = [Role::Name, Role::Species, Role::System].map(&mut texts);
    let mut notices = Vec::new();
    let orbits = orbits::assemble(&columns, &mut notices).map_err(fail)?;
    let get = |role| columns.iter().find(|c| c.role == Some(role)).map(|c| &c.numbers);
    let count = get(Role::Position(0)).or(get(Role::Mass)).map_or(0, Vec::len);
    if count == 0 {
        return Err(fail("there are no bodies in the file".into()));
    }
    let dimension = if get(Role::Position(2)).is_some() || orbits.is_some() { 3 } else { 2 };
    let upward = get(Role::Velocity(2)).or(get(Role::Momentum(2)));
    if dimension == 2 && upward.is_some_and(|values| values.iter().any(|&value| value != 0.0)) {
        return Err(fail("bodies move along z but have no z; add a z column".into()));
    }

    let unused = columns
        .iter()
        .filter(|column| column.role.is_none() && column.numeric && column.heading != "_");
    let unused = unused.map(|column| quoted(&column.heading)).collect::<Vec<_>>().join(", ");
    if !unused.is_empty() {
        notices.push(format!("these columns are not used: {unused}"));
    }
    let masses = match get(Role::Mass) {
        Some(masses) => masses.clone(),
        // ASE leaves out the masses that its momenta are made with, if they are the standard ones.
        None if get(Role::Momentum(0)).is_some() && get(Role::Velocity(0)).is_none() => {
            notices.push("there are momenta but no masses, so each mass is the element's standard atomic weight".into());
            let weights = species
                .as_ref()
                .and_then(|all| all.iter().map(|kind| elements::weight(kind)).collect());
            weights.ok_or_else(|| fail("there are momenta, but no masses or elements to turn them into velocities; add a mass column".into()))?
        }
        None => {
            notices.push(super::NO_MASSES.into());
            vec![1.0; count]
        }
    };
    let (mut positions, mut velocities) =
        (vec![0.0; count * dimension], vec![0.0; count * dimension]);
    for axis in 0..dimension {
        let momenta = get(Role::Momentum(axis));
        for body in 0..count {
            let at = body * dimension + axis;
            positions[at] = get(Role::Position(axis)).map_or(0.0, |values| values[body]);
            velocities[at] = match (get(Role::Velocity(axis)), momenta) {
                (Some(values), _) => values[body],
                (None, Some(values)) => values[body] / masses[body],
                (None, None) => 0.0,
            };
            if !velocities[at].is_finite() {
                let cause = "has a momentum, but too little mass to give a velocity";
                return Err(fail(format!("body {} {cause}", body + 1)));
            }
        }
    }
    let still =
        (0..dimension).filter(|&a| get(Role::Velocity(a)).or(get(Role::Momentum(a))).is_none());
    let still: Vec<_> = still.map(|axis| ["vx", "vy", "vz"][axis]).collect();
    if orbits.is_none() && !still.is_empty() && (still.len() < dimension || !unused.is_empty()) {
        notices.push(format!("{} not given, and so 0", still.join(", ")));
    }
    let edges: Vec<f64> = (0..dimension).filter_map(|a| Some(get(Role::Edge(a))?[0])).collect();
    if !edges.is_empty() && edges.len() < dimension {
        return Err(fail("the box needs an edge for each axis: box_x, box_y, box_z".into()));
    }
    let table = Table {
        dimension,
        masses,
        positions,
        velocities,
        names,
        species,
        charges: get(Role::Charge).cloned(),
        softenings: get(Role::Softening).cloned(),
        periodic_box: (!edges.is_empty()).then_some(edges),
        radii: get(Role::Radius).cloned(),
        orbits,
        notices,
        ..Table::default()
    };
    systems.iter().try_fold(table, |table, labels| table.grouped(labels)).map_err(fail)
}
