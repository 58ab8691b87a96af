//! Picking and joining the rows of tables, and keeping track of bodies that come and go.

use std::collections::HashMap;

use super::{Orbits, Table};
use crate::text::quoted;

fn picked<T: Clone>(values: &[T], width: usize, rows: &[usize]) -> Vec<T> {
    rows.iter().flat_map(|row| &values[row * width..][..width]).cloned().collect()
}

fn extend<T>(values: &mut Option<Vec<T>>, more: Option<Vec<T>>) {
    more.into_iter().for_each(|more| values.get_or_insert_default().extend(more));
}

impl Table {
    /// The identity of the body in `row`.
    pub fn id(&self, row: usize) -> usize {
        self.ids.as_ref().map_or(row, |ids| ids[row])
    }

    /// The number of bodies in each system.
    pub fn each(&self) -> usize {
        self.len() / self.systems.as_ref().map_or(1, Vec::len).max(1)
    }

    /// The bodies in these `rows`, in the same space and systems.
    pub fn pick(&self, rows: &[usize]) -> Self {
        let numbers = |all: &Option<Vec<f64>>| all.as_ref().map(|all| picked(all, 1, rows));
        let texts = |all: &Option<Vec<String>>| all.as_ref().map(|all| picked(all, 1, rows));
        let orbits = |all: &Orbits| Orbits { elements: picked(&all.elements, 1, rows), ..*all };
        Self {
            dimension: self.dimension,
            masses: picked(&self.masses, 1, rows),
            positions: picked(&self.positions, self.dimension, rows),
            velocities: picked(&self.velocities, self.dimension, rows),
            names: texts(&self.names),
            species: texts(&self.species),
            charges: numbers(&self.charges),
            softenings: numbers(&self.softenings),
            radii: numbers(&self.radii),
            ids: self.ids.as_ref().map(|all| picked(all, 1, rows)),
            systems: self.systems.clone(),
            orbits: self.orbits.as_ref().map(orbits),
            periodic_box: self.periodic_box.clone(),
            notices: self.notices.clone(),
        }
    }

    /// Adds the bodies of `other`. A column that only one of the tables has ends up too short.
    pub fn append(&mut self, other: Self) {
        self.masses.extend(other.masses);
        self.positions.extend(other.positions);
        self.velocities.extend(other.velocities);
        extend(&mut self.names, other.names);
        extend(&mut self.species, other.species);
        extend(&mut self.charges, other.charges);
        extend(&mut self.softenings, other.softenings);
        extend(&mut self.radii, other.radii);
        extend(&mut self.ids, other.ids);
    }

    /// The table with the bodies of each system together, given the label of each body's.
    pub(super) fn grouped(self, labels: &[String]) -> Result<Self, String> {
        let (mut places, mut groups) = (HashMap::new(), Vec::<(&String, Vec<usize>)>::new());
        for (row, label) in labels.iter().enumerate() {
            if label.is_empty() {
                return Err(format!("body {} has no system", row + 1));
            }
            let place = *places.entry(label).or_insert(groups.len());
            groups.extend((place == groups.len()).then(|| (label, Vec::new())));
            groups[place].1.push(row);
        }
        let (first, size) = (groups[0].0, groups[0].1.len());
        if let Some((other, rows)) = groups.iter().find(|(_, rows)| rows.len() != size) {
            return Err(format!(
                "the systems of an ensemble must be of one size, but system {} has {size} bodies and system {} has {}; \
                 fill the smaller up with bodies of mass 0 or, for one system, name the column _ in --columns",
                quoted(first),
                quoted(other),
                rows.len()
            ));
        }
        let (systems, rows): (Vec<_>, Vec<_>) =
            groups.into_iter().map(|(label, rows)| (label.clone(), rows)).unzip();
        let rows = rows.concat();
        let mut table = Self { systems: Some(systems), ..self.pick(&rows) };
        if !rows.is_sorted() {
            table.notices.push("the rows are put in the order of their systems, and bodies are counted in that order".into());
        }
        Ok(table)
    }
}

/// All bodies that some frames have had, each in the row of its id and as it first appeared. An id
/// that none has had gets a copy of some body.
#[derive(Debug, Default)]
pub(crate) struct Roster(pub Table);

impl Roster {
    /// Takes in the bodies of `frame` that are new.
    pub fn enrol(&mut self, frame: &Table) {
        let known = self.0.len();
        let newcomers = || (0..frame.len()).filter(|&row| frame.id(row) >= known);
        let Some(any) = newcomers().max_by_key(|&row| frame.id(row)) else { return };
        let mut rows = vec![any; frame.id(any) + 1 - known];
        newcomers().for_each(|row| rows[frame.id(row) - known] = row);
        let new = Table { ids: None, ..frame.pick(&rows) };
        if known == 0 { self.0 = new } else { self.0.append(new) }
    }
}
