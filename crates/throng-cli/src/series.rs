//! The files that grow as a run goes on, and that `resume` continues: its trajectory, its log and its elements.

use std::num::NonZeroU64;
use std::path::Path;

use throng::ThrongBackend;
use throng::sim::{Log, Trajectory};

use crate::notes::{Notes, Recorded};
use crate::outcome::Outcome;
use crate::physics::Run;

#[derive(Clone, Copy)]
pub enum Kind {
    Trajectory,
    Log,
    /// With G.
    Elements(f64),
}

enum File {
    Trajectory(Box<Trajectory>),
    Log(Box<Log>),
}

/// A file with an entry for every so many steps.
pub struct Series {
    pub kind: Kind,
    file: File,
    /// The steps between entries, if they are known from the earlier part of the file.
    pub every: Option<NonZeroU64>,
    /// The last step in the file.
    recorded: Option<u64>,
    /// Whether there is a checkpoint from which the file can be continued.
    pub bookmarked: bool,
}

impl Kind {
    /// Where `notes` say how far a file of this kind had come.
    pub fn in_notes(self, notes: &mut Notes) -> &mut Option<Recorded> {
        match self {
            Self::Trajectory => &mut notes.trajectory,
            Self::Log => &mut notes.log,
            Self::Elements(_) => &mut notes.elements,
        }
    }
}

impl Series {
    /// Starts the file at `path`. If it exists, and the run was `resumed` from a checkpoint with
    /// these notes, it is continued.
    pub fn open<B: ThrongBackend>(
        kind: Kind,
        path: &Path,
        sim: &Run<B>,
        resumed: Option<&Notes>,
    ) -> Outcome<Self> {
        let unknown = || {
            let (entries, name) = match kind {
                Kind::Trajectory => ("frames", "trajectory"),
                Kind::Log => ("rows", "log"),
                Kind::Elements(_) => ("rows", "file of elements"),
            };
            format!(
                "{} exists, and its {entries} would be lost, since the checkpoint has no record of a \
                 {name} to continue; name a new file for the rest of the run",
                path.display()
            )
        };
        let earlier = (resumed.filter(|_| path.is_file()).cloned())
            .map(|mut notes| kind.in_notes(&mut notes).take().ok_or_else(unknown))
            .transpose()?;
        let file = match (kind, earlier.as_ref().map(|earlier| &earlier.bookmark)) {
            (Kind::Log, None) => File::Log(Log::create(path)?.into()),
            (Kind::Log, Some(bookmark)) => File::Log(Log::resume(path, bookmark)?.into()),
            (_, bookmark) => {
                let resume = |bookmark: &String| Trajectory::resume(path, bookmark, sim.bodies());
                let file = bookmark.map_or_else(|| Trajectory::create(path), resume)?;
                File::Trajectory(Box::new(if let Kind::Elements(constant) = kind {
                    file.with_elements(constant)?
                } else {
                    file
                }))
            }
        };
        Ok(Self {
            kind,
            file,
            every: earlier.as_ref().map(|earlier| earlier.every),
            recorded: earlier.as_ref().and_then(|earlier| earlier.step),
            bookmarked: earlier.is_some(),
        })
    }

    fn every(&self) -> NonZeroU64 {
        self.every.unwrap_or(NonZeroU64::MIN)
    }

    /// How many steps after `step` the next entry is due.
    pub fn steps_until_due(&self, step: u64) -> u64 {
        self.every().get() - step % self.every()
    }

    /// Records the state that the run starts from, unless the file has come that far already.
    pub fn begin<B: ThrongBackend>(&mut self, sim: &Run<B>) -> Outcome {
        if self.recorded.is_none() { self.record(sim) } else { Ok(()) }
    }

    /// Records the present state if an entry is due.
    pub fn observe<B: ThrongBackend>(&mut self, sim: &Run<B>) -> Outcome {
        if sim.steps() % self.every() == 0 { self.record(sim) } else { Ok(()) }
    }

    /// Records the present state, unless it is the last one in the file.
    pub fn record<B: ThrongBackend>(&mut self, sim: &Run<B>) -> Outcome {
        if self.recorded.replace(sim.steps()) == Some(sim.steps()) {
            return Ok(());
        }
        Ok(match &mut self.file {
            File::Trajectory(file) => file.push(&sim.frame()),
            File::Log(file) => file.push(&sim.frame(), sim.force()),
        }?)
    }

    /// Puts the entries so far in place, and gives what a checkpoint needs to continue them.
    pub fn save(&mut self) -> throng::Result<Recorded> {
        let bookmark = match &mut self.file {
            File::Trajectory(file) => file.save(),
            File::Log(file) => file.save(),
        };
        Ok(Recorded { bookmark: bookmark?, every: self.every(), step: self.recorded })
    }

    pub fn finish(self) -> throng::Result<()> {
        match self.file {
            File::Trajectory(file) => file.finish(),
            File::Log(file) => file.finish(),
        }
    }
}
