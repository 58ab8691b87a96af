//! Bodies from and to files.

use std::path::Path;

use throng_io::bodies::{self, Table};
use throng_io::{AtomicFile, FileError, trajectory};

use super::{Bodies, Frame};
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

/// Fails now if `path` could not be written later, so that a long run is not wasted. It changes nothing.
pub fn check_writable(path: impl AsRef<Path>) -> Result<()> {
    Ok(AtomicFile::create(path).map(drop)?)
}

/// A file of frames, written in constant memory. It takes its place at [`finish`](Self::finish).
///
/// ```
/// use throng::prelude::*;
/// use throng::sim::Trajectory;
///
/// let bodies = Bodies::<Cpu>::figure_eight(&Default::default())?;
/// let mut sim = Simulation::new(bodies, Gravity::new(), Leapfrog::new(1e-3))?;
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("eight.npz");
/// let mut file = Trajectory::create(&path)?; // eight.npz
/// for frame in sim.frames(10).take(60) {
///     file.push(&frame?)?;
/// }
/// file.finish()?;
/// assert!(path.exists());
/// # Ok::<(), throng::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "nothing is saved until `finish` is called"]
pub struct Trajectory(trajectory::Writer);

impl Trajectory {
    /// Starts a file whose extension is `.xyz` or `.extxyz` (OVITO, ASE), `.npz`, `.csv` or `.pvd`
    /// (ParaView). It fails now if the file cannot be written.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self(trajectory::Writer::create(path.as_ref())?))
    }

    /// Adds a frame, which must be of the same bodies as the first.
    pub fn push<B: ThrongBackend>(&mut self, frame: &Frame<B>) -> Result<()> {
        Ok(self.0.push(frame.step, frame.time, &frame.bodies.to_table()?)?)
    }

    /// Completes the file and moves it into place. Dropping it instead leaves any earlier file as it was.
    pub fn finish(self) -> Result<()> {
        Ok(self.0.finish()?)
    }
}
