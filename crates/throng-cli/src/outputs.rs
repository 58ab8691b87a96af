//! The files that a run writes.

use std::path::{Path, PathBuf};
use std::time::Instant;

use throng::ThrongBackend;
use throng::sim::{self, Picture, Trajectory};

use crate::arguments::Outputs;
use crate::bodies_file::{check_final, write_final};
use crate::outcome::Outcome;
use crate::physics::Run;

/// The most frames of a picture, and the most bodies in all its frames, which wait on disk.
const FRAMES: usize = 1000;
const FRAME_BODIES: usize = 20_000_000;
const ENERGY_SAMPLES: f64 = 200.0;

pub struct Files<'a> {
    outputs: &'a Outputs,
    trajectory: Option<Trajectory>,
    pictures: Vec<Picture>,
    energies: Vec<(f64, f64)>,
    /// The last step in the trajectory, the pictures and the energies.
    recorded: [Option<u64>; 3],
    progress: f64,
    saved: Option<Instant>,
}

/// One name for all the ways to write a path.
fn identity(path: &Path) -> PathBuf {
    let folder =
        path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let unborn =
        |_| folder.canonicalize().unwrap_or_default().join(path.file_name().unwrap_or_default());
    path.canonicalize().unwrap_or_else(unborn)
}

impl<'a> Files<'a> {
    /// Fails now if an output cannot be written, or would replace something that it should not.
    pub fn create(outputs: &'a Outputs, input: Option<&Path>, resumed: bool) -> Outcome<Self> {
        let Outputs { last, trajectory, gif, png, energy_plot, checkpoint, .. } = outputs;
        last.as_deref().map(check_final).transpose()?;
        // The output of the input's own kind may take its place.
        let (successor, other) = if resumed { (checkpoint, last) } else { (last, checkpoint) };
        let mut taken = Vec::new();
        for (index, path) in
            [successor, other, trajectory, gif, png, energy_plot].into_iter().enumerate()
        {
            let Some(path) = path else { continue };
            sim::check_writable(path)?;
            if taken.contains(&identity(path))
                || (index > 0 && input.map(identity) == Some(identity(path)))
            {
                return Err(format!(
                    "{} is named twice, so one file would replace the other",
                    path.display()
                )
                .into());
            }
            taken.push(identity(path));
        }
        if let Some(path) = trajectory.as_ref().filter(|path| resumed && path.is_file()) {
            return Err(format!(
                "{} exists, and its frames would be lost; name a new file for the rest of the run",
                path.display()
            )
            .into());
        }
        Ok(Self {
            outputs,
            trajectory: trajectory.as_ref().map(Trajectory::create).transpose()?,
            pictures: gif
                .iter()
                .map(Picture::gif)
                .chain(png.iter().map(Picture::png))
                .collect::<Result<_, _>>()?,
            energies: Vec::new(),
            recorded: [None; 3],
            progress: -1.0,
            saved: None,
        })
    }

    /// Records whatever is due when the run has come this far, from 0 to 1.
    pub fn observe<B: ThrongBackend>(&mut self, sim: &Run<B>, progress: f64) -> Outcome {
        let before = std::mem::replace(&mut self.progress, progress);
        let passed = |parts: f64| (progress * parts).floor() > (before * parts).floor();
        let frames = (FRAME_BODIES / sim.bodies().len().max(1)).clamp(50, FRAMES);
        self.record(
            sim,
            [
                before < 0.0 || sim.steps().is_multiple_of(self.outputs.every),
                passed(frames as f64),
                passed(ENERGY_SAMPLES),
            ],
        )
    }

    pub fn save_if_due<B: ThrongBackend>(&mut self, sim: &Run<B>, notes: &str) -> Outcome {
        if self.saved.is_none_or(|saved| saved.elapsed() >= self.outputs.checkpoint_every) {
            self.save(sim, notes)?;
        }
        Ok(())
    }

    fn record<B: ThrongBackend>(&mut self, sim: &Run<B>, due: [bool; 3]) -> Outcome {
        let [trajectory, pictures, energy] = [0, 1, 2]
            .map(|kind| due[kind] && self.recorded[kind].replace(sim.steps()) != Some(sim.steps()));
        self.trajectory
            .iter_mut()
            .filter(|_| trajectory)
            .try_for_each(|file| file.push(&sim.frame()))?;
        self.pictures
            .iter_mut()
            .filter(|_| pictures)
            .try_for_each(|picture| picture.push(&sim.frame()))?;
        if energy && self.outputs.energy_plot.is_some() {
            self.energies.push((sim.time(), sim.energy()?));
        }
        Ok(())
    }

    fn save<B: ThrongBackend>(&mut self, sim: &Run<B>, notes: &str) -> Outcome {
        if let Some(path) = &self.outputs.checkpoint {
            sim.checkpoint()?.with_notes(notes).write(path)?;
            self.saved = Some(Instant::now());
        }
        Ok(())
    }

    /// Completes every file that can be, and gives the first failure. Only a `whole` run has a final state.
    pub fn finish<B: ThrongBackend>(mut self, sim: &Run<B>, whole: bool, notes: &str) -> Outcome {
        let mut outcomes = vec![self.save(sim, notes), self.record(sim, [true, true, whole])];
        let Outputs { last, energy_plot, .. } = self.outputs;
        if energy_plot.is_some() && self.energies.len() < 2 {
            eprintln!("note: the run was too short for a plot of its energy");
        }
        let plot = energy_plot.iter().filter(|_| self.energies.len() > 1);
        let files = (last.iter().filter(|_| whole).map(|path| write_final(sim.bodies(), path)))
            .chain(self.trajectory.into_iter().map(Trajectory::finish))
            .chain(self.pictures.into_iter().map(Picture::finish))
            .chain(plot.map(|path| sim::plot_energy_error(path, &self.energies)));
        outcomes.extend(files.map(|outcome| Ok(outcome?)));
        outcomes.into_iter().collect()
    }
}
