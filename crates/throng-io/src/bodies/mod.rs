//! Tables of bodies, and the files that hold them.

mod columns;
mod delimited;
mod fields;
mod header;
mod number;
mod numpy;
pub(crate) mod write;
mod xyz;

use std::path::Path;

pub use write::write_csv;

use crate::{FileError, text};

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
    /// `[d]`: the edges of a periodic box. The positions need not lie inside it.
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

    /// Checks that the lengths agree and that every number is finite.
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
            ("box edges", self.periodic_box.as_ref(), d),
        ];
        let texts = [("names", &self.names), ("species", &self.species)];
        let lengths =
            numbers.iter().map(|&(what, values, want)| (what, values.map(Vec::len), want));
        let lengths = lengths.chain(texts.map(|(what, all)| (what, all.as_ref().map(Vec::len), n)));
        for (what, found, want) in lengths {
            if let Some(found) = found.filter(|&found| found != want) {
                return Err(format!("the {what} have {found} values, but {n} bodies need {want}"));
            }
        }
        for (what, values, _) in numbers {
            if let Some(at) = values.into_iter().flatten().position(|value| !value.is_finite()) {
                return Err(format!("value {at} of the {what} is not finite"));
            }
        }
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

/// Reads bodies from CSV, TSV, a whitespace table, XYZ, extended XYZ, `.npy` or `.npz`.
///
/// The contents decide the format, with the extension as a hint. There is at least one body, every
/// number is finite, and no mass is negative. Missing velocities are 0, and a missing `z` means
/// two dimensions.
pub fn read(path: &Path) -> Result<Table, FileError> {
    let bytes = text::read_bytes(path, MAX_FILE_BYTES)?;
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    if bytes.starts_with(b"\x93NUMPY") || extension == "npy" {
        drop(bytes);
        return numpy::read_table(path);
    }
    let first_entry = &bytes[..bytes.len().min(256)];
    let holds_npy = bytes.starts_with(b"PK") && first_entry.windows(4).any(|part| part == b".npy");
    if holds_npy || extension == "npz" {
        drop(bytes);
        return numpy::read_archive(path);
    }
    let text = text::decode(path, bytes)?;
    if xyz::recognises(&text, extension == "xyz" || extension == "extxyz") {
        xyz::read(path, &text)
    } else {
        delimited::read(path, &text)
    }
}
