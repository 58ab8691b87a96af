//! Bodies from and to files.

use std::path::Path;

use throng_io::bodies::{self, Table};
use throng_io::{AtomicFile, FileError};

use super::Bodies;
use crate::{Error, Placement, Result, ThrongBackend};

/// The contents of a file of bodies: CSV, TSV, a whitespace table, XYZ, `.npy` or `.npz`.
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
    /// Reads `path`.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self(bodies::read(path.as_ref())?))
    }

    /// What the reader had to assume or leave out. Show them.
    pub fn notices(&self) -> &[String] {
        &self.0.notices
    }

    /// The bodies on a device, with the file's charges, softenings, species, names and box.
    pub fn into_bodies<B: ThrongBackend>(self, on: impl Into<Placement<B>>) -> Result<Bodies<B>> {
        Bodies::from_table(self.0, &on.into())
    }
}

impl<B: ThrongBackend> Bodies<B> {
    /// Replaces `path`, atomically, by a CSV file that reads back exactly. It holds one system, in 2
    /// or 3 dimensions.
    pub fn write_csv(&self, path: impl AsRef<Path>) -> Result<()> {
        if self.systems() > 1 {
            return Err(Error::Unsupported(
                "a CSV file holds one system; save an ensemble as a checkpoint".into(),
            ));
        }
        let mut file = AtomicFile::create(&path)?;
        bodies::write_csv(&self.to_table()?, &mut file)
            .map_err(|error| FileError::io(path, "write", &error))?;
        Ok(file.commit()?)
    }
}
