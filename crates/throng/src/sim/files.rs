//! Bodies from and to files.

use std::path::Path;

use throng_io::bodies::{self, Table};
use throng_io::{AtomicFile, FileError};

use super::Bodies;
use crate::{Error, Placement, Result, ThrongBackend};

/// The contents of a file of bodies: CSV, a whitespace table, XYZ, `.npy` or `.npz`.
///
/// It keeps what [`Bodies`] does not, such as names, so that they are written back.
#[derive(Clone, Debug, Default)]
pub struct BodiesFile(Table);

impl BodiesFile {
    /// Reads `path`.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self(bodies::read(path.as_ref())?))
    }

    /// What the reader had to assume, and what the file holds that no force law uses. Show them.
    pub fn notices(&self) -> Vec<String> {
        let Table { notices, charges, softenings, periodic_box, .. } = &self.0;
        let unused = [
            (charges, "the charges are"),
            (softenings, "the softening of each body is"),
            (periodic_box, "the periodic box is"),
        ];
        let unused = unused
            .into_iter()
            .filter(|(values, _)| values.is_some())
            .map(|(_, what)| format!("{what} not used"));
        notices.iter().cloned().chain(unused).collect()
    }

    /// The bodies, on a device.
    pub fn bodies<B: ThrongBackend>(&self, on: impl Into<Placement<B>>) -> Result<Bodies<B>> {
        let Table { dimension, positions, velocities, masses, .. } = &self.0;
        Bodies::from_flat(
            (*dimension).max(1),
            positions.clone(),
            velocities.clone(),
            masses.clone(),
            &on.into(),
        )
    }

    /// Takes over the state of `bodies`, which are this file's own, unless it is the empty default.
    pub fn update<B: ThrongBackend>(&mut self, bodies: &Bodies<B>) -> Result<()> {
        let (count, dimension) = (bodies.len(), bodies.dimension());
        if !(2..=3).contains(&dimension) || !(self.0.is_empty() || self.0.len() == count) {
            return Err(Error::Shape(format!(
                "a file holds bodies in 2 or 3 dimensions, and this one has {}; these are {count} in {dimension}",
                self.0.len()
            )));
        }
        let [positions, velocities, masses] = bodies.to_vecs()?;
        self.0 = Table { dimension, positions, velocities, masses, ..std::mem::take(&mut self.0) };
        Ok(())
    }

    /// Replaces `path`, atomically, by a CSV file whose digits read back exactly.
    pub fn write_csv(&self, path: impl AsRef<Path>) -> Result<()> {
        let mut file = AtomicFile::create(&path)?;
        bodies::write_csv(&self.0, &mut file)
            .map_err(|error| FileError::io(path, "write", &error))?;
        Ok(file.commit()?)
    }

    /// Fails now if [`write_csv`](Self::write_csv) could not write `path`, so that a long run is not wasted.
    pub fn check_writable(path: impl AsRef<Path>) -> Result<()> {
        Ok(AtomicFile::create(path).map(drop)?)
    }
}
