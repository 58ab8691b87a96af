//! Pictures of a run.

use std::path::Path;

use throng_io::picture::{self, Film};

use super::Frame;
use crate::{Result, ThrongBackend};

/// An animation or a snapshot, seen along z. It is drawn at [`finish`](Self::finish), so that one
/// view fits all frames; until then they wait on disk, at 48 bytes a body.
///
/// A body leaves a trail only where the frames resolve its path, which takes about eight frames
/// an orbit.
///
/// ```
/// use throng::prelude::*;
/// use throng::sim::Picture;
///
/// let bodies = Bodies::<Cpu>::figure_eight(&Default::default())?;
/// let mut sim = Simulation::new(bodies, Gravity::new(), Leapfrog::new(1e-3))?;
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("eight.gif");
/// let mut gif = Picture::gif(&path)?.with_size(320, 240)?;
/// for frame in sim.frames(100).take(10) {
///     gif.push(&frame?)?;
/// }
/// gif.finish()?;
/// assert!(std::fs::read(&path).unwrap().starts_with(b"GIF8"));
/// # Ok::<(), throng::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "nothing is drawn until `finish` is called"]
pub struct Picture(Film);

impl Picture {
    /// Starts a looping GIF with fading trails. It shows up to 250 frames; more make the trails smoother.
    pub fn gif(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self(Film::gif(path.as_ref())?))
    }

    /// Starts a PNG of the last frame, with the trails of any earlier ones.
    pub fn png(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self(Film::png(path.as_ref())?))
    }

    /// Sets the size in pixels, from 64 to 4,096 each way.
    pub fn with_size(self, width: u16, height: u16) -> Result<Self> {
        Ok(Self(self.0.with_size(width, height)?))
    }

    /// Adds a frame, of the same run as the first. Bodies may have come and gone.
    pub fn push<B: ThrongBackend>(&mut self, frame: &Frame<B>) -> Result<()> {
        Ok(self.0.push(frame.time, &frame.bodies.to_table()?)?)
    }

    /// Draws the picture and moves it into place.
    pub fn finish(self) -> Result<()> {
        Ok(self.0.finish()?)
    }

    /// Draws the picture as [`finish`](Self::finish) does, but asks `stop` before each frame. If
    /// it says so, this gives `false` and leaves any earlier file as it was.
    pub fn finish_unless(self, mut stop: impl FnMut() -> bool) -> Result<bool> {
        Ok(self.0.finish_unless(&mut stop)?)
    }
}

/// Writes a PNG of |E − E₀| / |E₀| on a logarithmic axis, from at least two `(time, energy)` samples.
pub fn plot_energy_error(path: impl AsRef<Path>, samples: &[(f64, f64)]) -> Result<()> {
    Ok(picture::energy_error(path.as_ref(), samples)?)
}

/// Writes a PNG of g(r), from at least two `(r, g)` samples such as those of
/// [`Bodies::radial_distribution`](super::Bodies::radial_distribution).
pub fn plot_radial_distribution(path: impl AsRef<Path>, samples: &[(f64, f64)]) -> Result<()> {
    Ok(picture::radial_distribution(path.as_ref(), samples)?)
}

/// Writes a PNG of up to seven named `groups` of `(x, y)` points, each in its own colour. The `texts` are
/// the title, and what x and y are. A group without a name is left out of the legend.
pub fn plot_points(
    path: impl AsRef<Path>,
    texts: [&str; 3],
    groups: &[(&str, Vec<(f64, f64)>)],
) -> Result<()> {
    Ok(picture::points(path.as_ref(), texts, groups)?)
}
