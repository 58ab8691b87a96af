//! The energies, the temperature and the pressure of a run, in a file.

use std::path::Path;

use throng_io::trajectory::LogWriter;

use super::{ForceLaw, Frame, forces};
use crate::{Error, Result, ThrongBackend};

const COLUMNS: &str = "step,time,kinetic,potential,total,temperature,pressure";

/// A CSV file with the columns `step,time,kinetic,potential,total,temperature,pressure`. It is
/// saved and continued as a [`Trajectory`](super::Trajectory) is.
///
/// The pressure is left empty unless the box is periodic along every axis, and the force has a virial.
///
/// ```
/// use throng::prelude::*;
/// use throng::sim::Log;
///
/// let bodies = Bodies::<Cpu>::figure_eight(&Default::default())?;
/// let mut sim = Simulation::new(bodies, Gravity::new(), Leapfrog::new(1e-3))?;
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("log.csv");
/// let mut log = Log::create(&path)?;
/// for frame in sim.frames(10).take(5) {
///     log.push(&frame?, &Gravity::new())?;
/// }
/// log.finish()?;
/// assert_eq!(std::fs::read_to_string(&path).unwrap().lines().count(), 6);
/// # Ok::<(), throng::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "nothing is saved until `finish` is called"]
pub struct Log(LogWriter);

impl Log {
    /// Starts a log. It fails now if the file cannot be written.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self(LogWriter::create(path.as_ref(), COLUMNS)?))
    }

    /// Continues the file at `path` from where [`save`](Self::save) gave `bookmark`, and drops any
    /// later rows. A file that does not start with the very rows that were saved is refused.
    pub fn resume(path: impl AsRef<Path>, bookmark: &str) -> Result<Self> {
        Ok(Self(LogWriter::resume(path.as_ref(), COLUMNS, bookmark)?))
    }

    /// Adds the row of `frame` under `force`. That takes a sum for the energy, and one for the virial.
    #[inline(never)]
    pub fn push<B: ThrongBackend>(
        &mut self,
        frame: &Frame<B>,
        force: &dyn ForceLaw<B>,
    ) -> Result<()> {
        let Frame { step, time, bodies } = frame;
        let kinetic = bodies.kinetic_energy()?;
        let potential = forces::energies(force, bodies)?.iter().fold(0.0, |sum, part| sum + part);
        let pressure = match bodies.has_volume().then(|| bodies.pressure(force)) {
            Some(Err(Error::Unsupported(_))) => None,
            pressure => pressure.transpose()?,
        };
        let known = [*time, kinetic, potential, kinetic + potential, bodies.temperature()?];
        Ok(self.0.push(*step, known.map(Some).into_iter().chain([pressure]))?)
    }

    /// Puts the rows so far in place, where they outlast a kill, and gives a bookmark for
    /// [`resume`](Self::resume). There must be at least one row.
    pub fn save(&mut self) -> Result<String> {
        Ok(self.0.save()?)
    }

    /// Completes the file and moves it into place. Dropping a log that was never saved leaves any
    /// earlier file as it was.
    pub fn finish(self) -> Result<()> {
        Ok(self.0.finish()?)
    }
}
