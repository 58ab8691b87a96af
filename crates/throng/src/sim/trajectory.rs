//! The frames of a run, in a file.

use std::path::Path;

use throng_io::{AtomicFile, trajectory};

use super::{Bodies, Frame, elements};
use crate::{Result, ThrongBackend};

/// Fails now if `path` could not be written later, so that a long run is not wasted.
///
/// The file stays as it is. Hidden drafts of it that a killed program left behind are removed.
pub fn check_writable(path: impl AsRef<Path>) -> Result<()> {
    Ok(AtomicFile::check(path)?)
}

/// A file of frames, written in constant memory. It takes its place at the first
/// [`save`](Self::save), or else at [`finish`](Self::finish).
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
pub struct Trajectory {
    writer: trajectory::Writer,
    /// G, if orbital elements are written.
    constant: Option<f64>,
}

impl Trajectory {
    /// Starts a file whose extension is `.xyz` or `.extxyz` (OVITO, ASE), `.npz`, `.csv` or `.pvd`
    /// (ParaView). It fails now if the file cannot be written.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self { writer: trajectory::Writer::create(path.as_ref())?, constant: None })
    }

    /// Continues the file at `path` from where [`save`](Self::save) gave `bookmark`, with more
    /// frames of these `bodies`. It ends up as if the program had never stopped.
    ///
    /// A file that does not start with the very frames that were saved is refused. Frames that were
    /// added after the bookmark are dropped once there is something to write, and not before.
    ///
    /// ```
    /// use throng::prelude::*;
    /// use throng::sim::{Checkpoint, Trajectory};
    ///
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let [path, saved] = ["eight.csv", "saved"].map(|name| folder.path().join(name));
    /// let (device, force, rule) = (Default::default(), Gravity::new(), Leapfrog::new(1e-3));
    /// let sim = Simulation::new(Bodies::<Cpu>::figure_eight(&device)?, force, rule)?;
    /// let mut file = Trajectory::create(&path)?;
    /// file.push(&sim.frame())?;
    /// sim.checkpoint()?.with_notes(file.save()?).write(&saved)?;
    /// drop((sim, file)); // The program is killed.
    ///
    /// let checkpoint = Checkpoint::read(&saved)?;
    /// let mut sim = Simulation::<Cpu, _, _>::resume(&checkpoint, force, rule, &device)?;
    /// let mut file = Trajectory::resume(&path, checkpoint.notes(), sim.bodies())?;
    /// sim.run(10)?;
    /// file.push(&sim.frame())?;
    /// file.finish()?;
    /// // A header, and two frames of three bodies.
    /// assert_eq!(std::fs::read_to_string(&path).unwrap().lines().count(), 7);
    /// # Ok::<(), throng::Error>(())
    /// ```
    pub fn resume<B: ThrongBackend>(
        path: impl AsRef<Path>,
        bookmark: &str,
        bodies: &Bodies<B>,
    ) -> Result<Self> {
        let writer = trajectory::Writer::resume(path.as_ref(), bookmark, &bodies.to_table()?)?;
        Ok(Self { writer, constant: None })
    }

    /// Writes each body's [orbit](Bodies::orbits) under gravity of this `constant`, in place of its
    /// position and its velocity. The file must be a `.csv`. Say it before the first frame, and again
    /// after [`resume`](Self::resume).
    pub fn with_elements(self, constant: f64) -> Result<Self> {
        self.writer.check_orbits()?;
        Ok(Self { constant: Some(constant), ..self })
    }

    /// Adds a frame of the same run as the first. Bodies may have come and gone.
    pub fn push<B: ThrongBackend>(&mut self, frame: &Frame<B>) -> Result<()> {
        let mut table = frame.bodies.to_table()?;
        table.orbits = self.constant.map(|constant| elements::of(&table, constant)).transpose()?;
        Ok(self.writer.push(frame.step, frame.time, &table)?)
    }

    /// Puts the frames so far in place, where they outlast a kill, and gives a bookmark for
    /// [`resume`](Self::resume): a short line of text, to keep in the notes of a checkpoint. Save
    /// the trajectory first, and write the checkpoint second.
    ///
    /// There must be at least one frame. A `.npz` file is written anew each time; the other
    /// formats only grow.
    pub fn save(&mut self) -> Result<String> {
        Ok(self.writer.save()?)
    }

    /// Completes the file and moves it into place. Dropping a trajectory that was never saved
    /// leaves any earlier file as it was.
    pub fn finish(self) -> Result<()> {
        Ok(self.writer.finish()?)
    }
}
