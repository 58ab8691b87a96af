//! The files that a run writes, with its trajectory and its checkpoint kept in step.

use std::num::NonZeroU64;
use std::time::{Duration, Instant};

use throng::ThrongBackend;
use throng::sim::Trajectory;

use crate::arguments::Outputs;
use crate::bodies_file::write_final;
use crate::notes::{Notes, Recorded};
use crate::outcome::{Interrupted, Outcome};
use crate::physics::Run;
use crate::pictures::Pictures;
use crate::schedule::Course;
use crate::signals::Stop;

/// The run goes on between checkpoints for at least this many times as long as its trajectory took
/// to save. That holds back only a large `.npz`, which is written anew each time.
const RUN_PER_SAVE: u32 = 10;

pub struct Files<'a> {
    outputs: &'a Outputs,
    trajectory: Option<Trajectory>,
    every: NonZeroU64,
    /// The last step in the trajectory.
    recorded: Option<u64>,
    /// Whether there is a checkpoint from which the trajectory can be continued.
    bookmarked: bool,
    pictures: Pictures,
    /// When the last checkpoint was written, and how long after that the next is due.
    saved: Option<(Instant, Duration)>,
}

impl<'a> Files<'a> {
    /// Starts the files of a run. If it was `resumed` from a checkpoint with these notes, a
    /// trajectory that exists is continued.
    pub fn open<B: ThrongBackend>(
        outputs: &'a Outputs,
        sim: &Run<B>,
        course: Course,
        resumed: Option<&Notes>,
    ) -> Outcome<Self> {
        let (trajectory, earlier) = match (&outputs.trajectory, resumed) {
            (Some(path), Some(notes)) if path.is_file() => {
                let earlier = notes.trajectory.as_ref().ok_or_else(|| {
                    format!(
                        "{} exists, and its frames would be lost, since the checkpoint has no record \
                         of a trajectory to continue; name a new file for the rest of the run",
                        path.display()
                    )
                })?;
                (Some(Trajectory::resume(path, &earlier.bookmark, sim.bodies())?), Some(earlier))
            }
            (path, _) => (path.as_ref().map(Trajectory::create).transpose()?, None),
        };
        let every =
            outputs.every.and_then(NonZeroU64::new).or(earlier.map(|earlier| earlier.every));
        Ok(Self {
            outputs,
            trajectory,
            every: every.unwrap_or(NonZeroU64::MIN),
            recorded: earlier.and_then(|earlier| earlier.step),
            bookmarked: earlier.is_some(),
            pictures: Pictures::new(outputs, course, sim.bodies().len(), resumed.is_some())?,
            saved: None,
        })
    }

    /// The most steps that may be taken after `step` before [`observe`](Self::observe) is called.
    pub fn steps_until_due(&self, step: u64) -> u64 {
        let frame = self.trajectory.as_ref().map(|_| self.every.get() - step % self.every);
        let sample = self.pictures.next_look().map(|look| look - step);
        frame.into_iter().chain(sample).min().unwrap_or(u64::MAX)
    }

    /// Records the state that the run starts from, unless the trajectory has come that far already.
    pub fn begin<B: ThrongBackend>(&mut self, sim: &Run<B>) -> Outcome {
        if self.recorded.is_none() {
            self.record(sim)?;
        }
        self.pictures.observe(sim)
    }

    /// Records whatever is due at this step, and writes a checkpoint if it is time for one.
    pub fn observe<B: ThrongBackend>(&mut self, sim: &Run<B>, notes: &Notes) -> Outcome {
        if sim.steps() % self.every == 0 {
            self.record(sim)?;
        }
        self.pictures.observe(sim)?;
        if self.saved.is_none_or(|(saved, wait)| saved.elapsed() >= wait) {
            self.save(sim, notes)?;
        }
        Ok(())
    }

    fn record<B: ThrongBackend>(&mut self, sim: &Run<B>) -> Outcome {
        match &mut self.trajectory {
            Some(file) if self.recorded.replace(sim.steps()) != Some(sim.steps()) => {
                Ok(file.push(&sim.frame())?)
            }
            _ => Ok(()),
        }
    }

    /// Saves the trajectory and then the checkpoint, so that no checkpoint counts on missing frames.
    fn save<B: ThrongBackend>(&mut self, sim: &Run<B>, notes: &Notes) -> Outcome {
        let Some(path) = &self.outputs.checkpoint else { return Ok(()) };
        let started = Instant::now();
        let bookmark = self.trajectory.as_mut().map(Trajectory::save).transpose();
        let wait = self.outputs.checkpoint_every.max(RUN_PER_SAVE * started.elapsed());
        // When the trajectory fails, the last checkpoint that can continue it is the one to keep.
        if bookmark.is_ok() || !self.bookmarked {
            let trajectory = (bookmark.as_ref().ok().cloned().flatten()).map(|bookmark| Recorded {
                bookmark,
                every: self.every,
                step: self.recorded,
            });
            let notes = Notes { trajectory, ..notes.clone() };
            sim.checkpoint()?.with_notes(serde_json::to_string(&notes)?).write(path)?;
            (self.saved, self.bookmarked) = (Some((Instant::now(), wait)), bookmark.is_ok());
        }
        Ok(bookmark.map(drop)?)
    }

    /// Completes every file that can be, and gives the first failure. Only a `whole` run has a final
    /// state. The pictures come last, and a further request to stop leaves them out.
    pub fn finish<B: ThrongBackend>(
        mut self,
        sim: &Run<B>,
        whole: bool,
        notes: &Notes,
        stop: &Stop,
    ) -> Outcome {
        // A last frame between two regular ones comes after the bookmark, so `resume` drops it.
        let mut outcomes = vec![self.save(sim, notes), self.record(sim)];
        let last = self.outputs.last.iter().filter(|_| whole);
        let files = (last.map(|path| write_final(sim.bodies(), path)))
            .chain(self.trajectory.into_iter().map(Trajectory::finish));
        outcomes.extend(files.map(|outcome| Ok(outcome?)));
        outcomes.push(self.pictures.close(sim, whole));
        outcomes.extend(self.pictures.draw(stop.next_request()));
        // A file that failed matters more than a picture that was not waited for.
        outcomes.sort_by_key(|outcome| outcome.as_ref().is_err_and(|e| e.is::<Interrupted>()));
        outcomes.into_iter().collect()
    }
}
