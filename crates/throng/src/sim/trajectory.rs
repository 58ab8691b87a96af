//! The frames of a run, in a file.

use std::path::Path;

use throng_io::{AtomicFile, trajectory};

use super::Frame;
use crate::{Result, ThrongBackend};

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
