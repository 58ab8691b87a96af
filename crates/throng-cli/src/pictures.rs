//! The pictures of a run, and the plot of its energy.

use std::path::PathBuf;

use throng::ThrongBackend;
use throng::sim::{self, Picture};

use crate::arguments::Outputs;
use crate::names::beside_earlier_picture;
use crate::outcome::{Interrupted, Outcome};
use crate::physics::Run;
use crate::schedule::{Course, Samples};

/// The most frames of a picture, and the most bodies in all its frames, which wait on disk.
const FRAMES: usize = 1000;
const FRAME_BODIES: usize = 20_000_000;
const ENERGY_SAMPLES: usize = 200;

pub struct Pictures {
    pictures: Vec<(PathBuf, Picture)>,
    frames: Samples,
    plot: Option<PathBuf>,
    energies: Vec<(f64, f64)>,
    energy_samples: Samples,
    /// The last step in the pictures, and in the energies.
    recorded: [Option<u64>; 2],
}

impl Pictures {
    pub fn new(outputs: &Outputs, course: Course, bodies: usize, resumed: bool) -> Outcome<Self> {
        let [gif, png, plot] = [&outputs.gif, &outputs.png, &outputs.energy_plot].map(|path| {
            let path = path.clone()?;
            Some(if resumed { beside_earlier_picture(&path, course.first_step) } else { path })
        });
        let mut pictures = Vec::new();
        // The still is the quicker to draw, so it comes first.
        for (path, animated) in [(png, false), (gif, true)] {
            let Some(path) = path else { continue };
            let picture = if animated { Picture::gif(&path) } else { Picture::png(&path) }?;
            pictures.push((path, picture));
        }
        Ok(Self {
            pictures,
            frames: Samples::new(course, (FRAME_BODIES / bodies.max(1)).clamp(50, FRAMES)),
            plot,
            energies: Vec::new(),
            energy_samples: Samples::new(course, ENERGY_SAMPLES),
            recorded: [None; 2],
        })
    }

    /// The next step that [`observe`](Self::observe) must see.
    pub fn next_look(&self) -> Option<u64> {
        let frames = (!self.pictures.is_empty()).then(|| self.frames.next_look());
        frames.into_iter().chain(self.plot.as_ref().map(|_| self.energy_samples.next_look())).min()
    }

    /// Records whatever is due at this step.
    pub fn observe<B: ThrongBackend>(&mut self, sim: &Run<B>) -> Outcome {
        let due = [&mut self.frames, &mut self.energy_samples]
            .map(|samples| samples.due(sim.steps(), sim.time()));
        self.record(sim, due)
    }

    /// Records the last state. Its energy is left out unless the run is `whole`.
    pub fn close<B: ThrongBackend>(&mut self, sim: &Run<B>, whole: bool) -> Outcome {
        self.record(sim, [true, whole])
    }

    fn record<B: ThrongBackend>(&mut self, sim: &Run<B>, due: [bool; 2]) -> Outcome {
        let [frame, energy] = [0, 1]
            .map(|kind| due[kind] && self.recorded[kind].replace(sim.steps()) != Some(sim.steps()));
        for (_, picture) in self.pictures.iter_mut().filter(|_| frame) {
            picture.push(&sim.frame())?;
        }
        if energy && self.plot.is_some() {
            self.energies.push((sim.time(), sim.energy()?));
        }
        Ok(())
    }

    /// Draws each picture, unless `stop` says so first, and gives the outcome of each.
    pub fn draw(self, stop: impl Fn() -> bool) -> Vec<Outcome> {
        let mut outcomes = Vec::new();
        match &self.plot {
            Some(_) if self.energies.len() < 2 => {
                eprintln!("note: the run was too short for a plot of its energy");
            }
            Some(path) => {
                outcomes.push(sim::plot_energy_error(path, &self.energies).map_err(Into::into));
            }
            None => {}
        }
        let draw = |(path, picture): (PathBuf, Picture)| -> Outcome {
            if picture.finish_unless(&stop)? {
                return Ok(());
            }
            eprintln!("note: stopped before {} was drawn", path.display());
            Err(Interrupted.into())
        };
        outcomes.extend(self.pictures.into_iter().map(draw));
        outcomes
    }
}
