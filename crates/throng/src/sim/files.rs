//! Bodies from and to files.

use std::io;
use std::path::Path;

use throng_io::bodies::{self, Table};
use throng_io::{AtomicFile, FileError};

use super::{Bodies, elements};
use crate::{Placement, Result, ThrongBackend};

/// The contents of a file of bodies, whose format is told from those contents.
///
/// It may be a text table, XYZ, `.npy` or `.npz`, a LAMMPS dump or data file, a JPL Horizons vector
/// table, Tipsy, a checkpoint or, with the feature `hdf5`, Gadget-style HDF5. Gzip is unpacked.
///
/// ```
/// use throng::prelude::*;
/// use throng::sim::BodiesFile;
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("planets.csv");
/// std::fs::write(&path, "mass,x,y\n1,0,0\n3,2,0\n").unwrap();
/// let file = BodiesFile::read(&path)?;
/// file.notices().iter().for_each(|notice| eprintln!("{notice}"));
/// let bodies: Bodies<Cpu> = file.into_bodies((&Default::default(), Precision::F64))?;
/// assert_eq!((bodies.len(), bodies.dimension()), (2, 2));
/// # Ok::<(), throng::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct BodiesFile(Table);

impl BodiesFile {
    /// Reads `path`. If the file does not say what its columns are, use a [`BodiesReader`].
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        BodiesReader::new().read(path)
    }

    /// What the reader had to assume or leave out. Show them.
    pub fn notices(&self) -> &[String] {
        &self.0.notices
    }

    /// The bodies on a device, with the file's charges, softenings, radii, species, names and box. A
    /// column `system` makes them an ensemble.
    pub fn into_bodies<B: ThrongBackend>(self, on: impl Into<Placement<B>>) -> Result<Bodies<B>> {
        Bodies::from_table(self.0, &on.into())
    }
}

/// Reads a [`BodiesFile`] with what you know of its layout.
///
/// Where a message advises the command's `--columns` or `--skip`, use
/// [`with_columns`](Self::with_columns) or [`with_skip`](Self::with_skip).
///
/// ```
/// use throng::prelude::*;
/// use throng::sim::BodiesReader;
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("stars.txt");
/// std::fs::write(&path, "2 0.0\n17 0 0 1.5\n18 2 0 0.5\n").unwrap();
/// let file = BodiesReader::new().with_skip(1).with_columns(["_", "x", "y", "mass"]).read(&path)?;
/// let bodies: Bodies<Cpu> = file.into_bodies((&Default::default(), Precision::F64))?;
/// let [positions, _, masses] = bodies.to_vecs()?;
/// assert_eq!((positions, masses), (vec![0.0, 0.0, 2.0, 0.0], vec![1.5, 0.5]));
/// # Ok::<(), throng::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct BodiesReader {
    options: bodies::Options,
    constant: Option<f64>,
}

impl BodiesReader {
    /// A reader that takes everything from the file, as [`BodiesFile::read`] does.
    pub fn new() -> Self {
        Self::default()
    }

    /// Names every column, in place of any header. The name `_` skips a column.
    pub fn with_columns(mut self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.options.columns =
            Some(names.into_iter().map(|name| name.as_ref().trim().into()).collect());
        self
    }

    /// Passes over this many `lines` at the top of a text file, blank ones and comments included.
    pub fn with_skip(mut self, lines: usize) -> Self {
        self.options.skip = lines;
        self
    }

    /// Sets the G that turns columns of orbital elements into velocities. The default is 1.
    pub fn with_gravitational_constant(self, constant: f64) -> Self {
        Self { constant: Some(constant), ..self }
    }

    /// Reads `path`.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<BodiesFile> {
        let mut table = bodies::read_with(path.as_ref(), &self.options)?;
        elements::place(&mut table, self.constant.unwrap_or(1.0))
            .map_err(|cause| FileError::invalid(path, cause))?;
        Ok(BodiesFile(table))
    }
}

impl<B: ThrongBackend> Bodies<B> {
    /// Replaces `path`, atomically, by a CSV file that reads back exactly. It holds 2 or 3
    /// dimensions, and an ensemble has a column `system`.
    pub fn write_csv(&self, path: impl AsRef<Path>) -> Result<()> {
        self.write_as(path.as_ref(), bodies::write_csv)
    }

    /// Replaces `path`, atomically, by an HDF5 snapshot in Gadget's layout that reads back exactly.
    /// It holds one system, in 2 or 3 dimensions. Needs the feature `hdf5`.
    #[cfg(feature = "hdf5")]
    pub fn write_hdf5(&self, path: impl AsRef<Path>) -> Result<()> {
        if self.systems() > 1 {
            return Err(crate::Error::Unsupported(
                "an HDF5 snapshot holds one system; save an ensemble as CSV, or as a checkpoint"
                    .into(),
            ));
        }
        self.write_as(path.as_ref(), bodies::write_hdf5)
    }

    fn write_as(
        &self,
        path: &Path,
        write: impl FnOnce(&Table, &mut AtomicFile) -> io::Result<()>,
    ) -> Result<()> {
        let mut file = AtomicFile::create(path)?;
        write(&self.to_table()?, &mut file)
            .map_err(|error| FileError::io(path, "write", &error))?;
        Ok(file.commit()?)
    }
}
