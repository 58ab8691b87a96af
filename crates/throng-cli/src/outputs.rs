//! The files that a run writes, with its trajectory, its log and its checkpoint kept in step.

use std::num::NonZeroU64;
use std::time::{Duration, Instant};

use throng::ThrongBackend;

use crate::arguments::Outputs;
use crate::bodies_file::{is_hdf5, write_final};
use crate::notes::Notes;
use crate::outcome::{Interrupted, Outcome};
use crate::physics::Run;
use crate::pictures::Pictures;
use crate::schedule::Course;
use crate::series::{Kind, Series};
use crate::signals::Stop;

/// The run goes on between checkpoints for at least this many times as long as its trajectory took
/// to save. That holds back only a large `.npz`, which is written anew each time.
const RUN_PER_SAVE: u32 = 10;

pub struct Files<'a> {
    outputs: &'a Outputs,
    series: Vec<Series>,
    pictures: Pictures,
    /// When the last checkpoint was written, and how long after that the next is due.
    saved: Option<(Instant, Duration)>,
}

impl<'a> Files<'a> {
    /// Starts the files of a run. If it was `resumed`, its `notes` are the checkpoint's, and a series
    /// that exists is continued.
    pub fn open<B: ThrongBackend>(
        outputs: &'a Outputs,
        sim: &Run<B>,
        course: Course,
        (notes, resumed): (&Notes, bool),
    ) -> Outcome<Self> {
        if sim.bodies().systems() > 1 && outputs.last.as_deref().is_some_and(is_hdf5) {
            return Err(
                "an HDF5 snapshot holds one system; give --final a name that ends in .csv".into()
            );
        }
        let (resumed, elements) =
            (resumed.then_some(notes), Kind::Elements(notes.law.gravitational_constant()));
        let named = [
            (Kind::Trajectory, &outputs.trajectory),
            (Kind::Log, &outputs.log),
            (elements, &outputs.elements),
        ];
        let mut series = (named.into_iter())
            .filter_map(|(kind, path)| Some(Series::open(kind, path.as_ref()?, sim, resumed)))
            .collect::<Outcome<Vec<_>>>()?;
        // A new file keeps step with one that is continued.
        let earlier = series.iter().find_map(|file| file.every);
        for file in &mut series {
            file.every = outputs.every.and_then(NonZeroU64::new).or(file.every).or(earlier);
        }
        Ok(Self {
            outputs,
            series,
            pictures: Pictures::new(outputs, course, sim.bodies().len(), resumed.is_some())?,
            saved: None,
        })
    }

    /// The most steps that may be taken after `step` before [`observe`](Self::observe) is called.
    pub fn steps_until_due(&self, step: u64) -> u64 {
        let entries = self.series.iter().map(|file| file.steps_until_due(step));
        let sample = self.pictures.next_look().map(|look| look - step);
        entries.chain(sample).min().unwrap_or(u64::MAX)
    }

    /// Records the state that the run starts from, in each file that has not come that far already.
    pub fn begin<B: ThrongBackend>(&mut self, sim: &Run<B>) -> Outcome {
        self.series.iter_mut().try_for_each(|file| file.begin(sim))?;
        self.pictures.observe(sim)
    }

    /// Records whatever is due at this step, and writes a checkpoint if it is time for one.
    pub fn observe<B: ThrongBackend>(&mut self, sim: &Run<B>, notes: &Notes) -> Outcome {
        self.series.iter_mut().try_for_each(|file| file.observe(sim))?;
        self.pictures.observe(sim)?;
        if self.saved.is_none_or(|(saved, wait)| saved.elapsed() >= wait) {
            self.save(sim, notes)?;
        }
        Ok(())
    }

    /// Saves the trajectory and the log and then the checkpoint, so that no checkpoint counts on
    /// missing frames or rows.
    fn save<B: ThrongBackend>(&mut self, sim: &Run<B>, notes: &Notes) -> Outcome {
        let Some(path) = &self.outputs.checkpoint else { return Ok(()) };
        let started = Instant::now();
        let saves: Vec<_> = self.series.iter_mut().map(Series::save).collect();
        let wait = self.outputs.checkpoint_every.max(RUN_PER_SAVE * started.elapsed());
        // When a file fails, the last checkpoint that can continue it is the one to keep.
        if self.series.iter().zip(&saves).all(|(file, save)| save.is_ok() || !file.bookmarked) {
            let mut notes = Notes { trajectory: None, log: None, elements: None, ..notes.clone() };
            for (file, save) in self.series.iter().zip(&saves) {
                *file.kind.in_notes(&mut notes) = save.as_ref().ok().cloned();
            }
            sim.checkpoint()?.with_notes(serde_json::to_string(&notes)?).write(path)?;
            self.saved = Some((Instant::now(), wait));
            for (file, save) in self.series.iter_mut().zip(&saves) {
                file.bookmarked = save.is_ok();
            }
        }
        self.outputs.events.iter().try_for_each(|path| sim.write_events(path))?;
        Ok(saves.into_iter().try_for_each(|save| save.map(drop))?)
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
        let mut outcomes = vec![self.save(sim, notes)];
        outcomes.extend(self.series.iter_mut().map(|file| file.record(sim)));
        let last = self.outputs.last.iter().filter(|_| whole);
        // With a checkpoint they have just been written.
        let events = self.outputs.events.iter().filter(|_| self.outputs.checkpoint.is_none());
        let files = (last.map(|path| write_final(sim.bodies(), path)))
            .chain(events.map(|path| sim.write_events(path)))
            .chain(self.series.into_iter().map(Series::finish));
        outcomes.extend(files.map(|outcome| Ok(outcome?)));
        outcomes.push(self.pictures.close(sim, whole));
        outcomes.extend(self.pictures.draw(stop.next_request()));
        // A file that failed matters more than a picture that was not waited for.
        outcomes.sort_by_key(|outcome| outcome.as_ref().is_err_and(|e| e.is::<Interrupted>()));
        outcomes.into_iter().collect()
    }
}
