//! Tables of bodies, and the files that hold them.

mod cell;
mod columns;
mod delimited;
mod elements;
#[cfg(feature = "hdf5")]
mod gadget;
mod header;
mod horizons;
mod lammps;
mod moments;
mod numpy;
mod orbits;
mod recognise;
mod role;
mod rows;
mod saved;
mod tipsy;
pub(crate) mod write;
mod xyz;

#[cfg(feature = "hdf5")]
pub use gadget::write_hdf5;
pub use orbits::Orbits;
pub use recognise::{Options, read, read_with};
pub(crate) use rows::Roster;
pub use write::{csv_text, write_csv};

/// The most bodies that [`read`] accepts.
pub const MAX_BODIES: usize = 10_000_000;

/// The size of the largest file that [`read`] accepts.
pub const MAX_FILE_BYTES: u64 = 2 << 30;

const MAX_COLUMNS: usize = 1024;

/// The state of `n` bodies in `d` dimensions, on the host.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    /// `d`: 2 or 3.
    pub dimension: usize,
    /// `[n]`.
    pub masses: Vec<f64>,
    /// `[n, d]`, row-major.
    pub positions: Vec<f64>,
    /// `[n, d]`, row-major.
    pub velocities: Vec<f64>,
    /// `[n]`: what each body is called.
    pub names: Option<Vec<String>>,
    /// `[n]`: the kind of each body, such as an element's symbol or a type's number.
    pub species: Option<Vec<String>>,
    /// `[n]`.
    pub charges: Option<Vec<f64>>,
    /// `[n]`: each body's softening length.
    pub softenings: Option<Vec<f64>>,
    /// `[n]`: how near to its centre another body must come to touch each.
    pub radii: Option<Vec<f64>>,
    /// `[n]`: the number that stays with each body while others come and go. Without them, it is its row.
    pub ids: Option<Vec<usize>>,
    /// What each system of an ensemble is called. They are of equal size, and follow one another.
    pub systems: Option<Vec<String>>,
    /// The bodies' orbits, which then stand in a file in place of their positions and velocities.
    pub orbits: Option<Orbits>,
    /// `[d]`: the edges of a periodic box. The positions need not lie inside it. An infinite edge
    /// leaves its axis open.
    pub periodic_box: Option<Vec<f64>>,
    /// What [`read`] assumed or left out, one sentence each. Show these to the user.
    pub notices: Vec<String>,
}

impl Table {
    /// The number of bodies.
    pub fn len(&self) -> usize {
        self.masses.len()
    }

    /// Whether there are no bodies.
    pub fn is_empty(&self) -> bool {
        self.masses.is_empty()
    }

    /// Checks that the lengths agree and that every number is finite, but for the edges of open axes.
    pub(crate) fn validate(&self) -> Result<(), String> {
        let (n, d) = (self.len(), self.dimension);
        if !(2..=3).contains(&d) {
            return Err(format!("the dimension is {d}, but files hold 2 or 3"));
        }
        let numbers = [
            ("masses", Some(&self.masses), n),
            ("positions", Some(&self.positions), n * d),
            ("velocities", Some(&self.velocities), n * d),
            ("charges", self.charges.as_ref(), n),
            ("softenings", self.softenings.as_ref(), n),
            ("radii", self.radii.as_ref(), n),
            ("box edges", self.periodic_box.as_ref(), d),
        ];
        let texts = [("names", &self.names), ("species", &self.species)];
        let lengths =
            numbers.iter().map(|&(what, values, want)| (what, values.map(Vec::len), want));
        let lengths = lengths.chain(texts.map(|(what, all)| (what, all.as_ref().map(Vec::len), n)));
        for (what, found, want) in lengths.chain([("ids", self.ids.as_ref().map(Vec::len), n)]) {
            if let Some(found) = found.filter(|&found| found != want) {
                return Err(format!("the {what} have {found} values, but {n} bodies need {want}"));
            }
        }
        for (what, values, _) in numbers {
            let suits = |value: f64| value.is_finite() || (what == "box edges" && value > 0.0);
            if let Some(at) = values.into_iter().flatten().position(|&value| !suits(value)) {
                return Err(format!("value {at} of the {what} is not finite"));
            }
        }
        Ok(())
    }

    /// Checks a table from a binary file, whose values no column has checked.
    fn checked(self) -> Result<Self, String> {
        self.validate()?;
        let sizes = [
            ("mass", Some(&self.masses)),
            ("softening", self.softenings.as_ref()),
            ("radius", self.radii.as_ref()),
        ];
        for (what, values) in sizes {
            if let Some(at) = values.into_iter().flatten().position(|&value| value < 0.0) {
                return Err(format!("the {what} of body {at} is negative"));
            }
        }
        self.periodic_box
            .iter()
            .try_for_each(|edges| cell::edges(edges, self.dimension).map(drop))?;
        if self.is_empty() { Err("there are no bodies in the file".into()) } else { Ok(self) }
    }

    /// Drops the third axis, unless some body has left the plane z = 0.
    fn flatten(&mut self) -> Result<(), String> {
        for values in [&mut self.positions, &mut self.velocities] {
            if values.chunks(3).any(|vector| vector[2] != 0.0) {
                return Err("the dimension is 2, but some z or vz is not 0".into());
            }
            *values = values.chunks(3).flat_map(|vector| [vector[0], vector[1]]).collect();
        }
        self.dimension = 2;
        Ok(())
    }
}

/// Numbers the species from 0, in order of first appearance.
pub(crate) fn number_kinds(species: &[String]) -> impl Iterator<Item = usize> {
    let mut numbers = std::collections::HashMap::new();
    species.iter().map(move |kind| {
        let next = numbers.len();
        *numbers.entry(kind).or_insert(next)
    })
}

const NO_MASSES: &str = "there are no masses, so each is 1";

/// The notice that only the last of several `frames` is read.
fn last_of(frames: usize) -> Option<String> {
    (frames > 1).then(|| format!("there are {frames} frames, and the last is used"))
}

/// The refusal of `--columns` and `--skip` for a `format` that needs neither.
fn names_itself(format: &str) -> String {
    format!("the file is {format}, which names its own contents; leave out --columns and --skip")
}
