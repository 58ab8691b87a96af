//! Animations, snapshots and plots, drawn without system libraries or fonts.

mod canvas;
mod framing;
mod plot;
mod reel;
mod scene;
mod trails;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use framing::{Framing, View};
pub use plot::{energy_error, points, radial_distribution};
use reel::{Moment, Reel};
use scene::Scene;
use trails::Trails;

use crate::bodies::{Roster, Table};
use crate::{AtomicFile, FileError};

/// The most frames in a GIF. Further ones only make the trails smoother.
const MAX_SHOWN: usize = 250;

/// Writes a PNG of the bodies as they are at `time`.
pub fn snapshot(path: &Path, time: f64, table: &Table) -> Result<(), FileError> {
    let mut film = Film::png(path)?;
    film.push(time, table)?;
    film.finish()
}

/// A picture of a run, seen along z.
///
/// Frames wait in an unnamed file, at 48 bytes a body, so that one view can be fitted to them all.
/// A body's size, colour and name come from its first frame, and the periodic box from the first of all.
#[derive(Debug)]
pub struct Film {
    path: PathBuf,
    animated: bool,
    size: [u16; 2],
    reel: Reel,
    frames: usize,
    roster: Roster,
    times: [f64; 2],
    framing: Framing,
    broken: bool,
}

impl Film {
    /// Starts a looping GIF with fading trails, and fails now if it cannot be written.
    pub fn gif(path: &Path) -> Result<Self, FileError> {
        Self::create(path, true, [640, 640])
    }

    /// Starts a PNG of the last frame, with the trails of the whole run.
    pub fn png(path: &Path) -> Result<Self, FileError> {
        Self::create(path, false, [900, 900])
    }

    fn create(path: &Path, animated: bool, size: [u16; 2]) -> Result<Self, FileError> {
        AtomicFile::check(path)?;
        let reel = Reel::new(path).map_err(|error| FileError::io(path, "write", &error))?;
        Ok(Self {
            path: path.to_owned(),
            animated,
            size,
            reel,
            frames: 0,
            roster: Roster::default(),
            times: [0.0; 2],
            framing: Framing::default(),
            broken: false,
        })
    }

    /// Sets the size in pixels, from 64 to 4,096 each way.
    pub fn with_size(self, width: u16, height: u16) -> Result<Self, FileError> {
        if [width, height].iter().any(|side| !(64..=4096).contains(side)) {
            let cause = format!("{width} by {height} pixels: each side must be from 64 to 4096");
            return Err(FileError::invalid(&self.path, cause));
        }
        Ok(Self { size: [width, height], ..self })
    }

    /// Adds a frame, which must have as many bodies as the first, unless they have ids.
    pub fn push(&mut self, time: f64, table: &Table) -> Result<(), FileError> {
        table.validate().map_err(|cause| FileError::invalid(&self.path, cause))?;
        let known = self.roster.0.len();
        if (known == 0 && table.is_empty())
            || (known > 0 && table.ids.is_none() && table.len() != known)
        {
            let cause = "every frame needs the same number of bodies, and at least one";
            return Err(FileError::invalid(&self.path, cause));
        }
        self.roster.enrol(table);
        let all = &mut self.roster.0;
        // Bodies that come later may lack the texts that the first ones have, or the other way round.
        for texts in [&mut all.names, &mut all.species].into_iter().flatten() {
            texts.resize(all.masses.len(), String::new());
        }
        if self.frames == 0 {
            all.periodic_box.take_if(|edges| edges.iter().all(|edge| edge.is_infinite()));
            (self.framing, self.times[0]) = (Framing::new(&all.masses), time);
        }
        let moment = Moment::new(time, table, all);
        self.framing.add(&moment);
        (self.frames, self.times[1]) = (self.frames + 1, time);
        let written = self.reel.push(&moment);
        self.broken |= written.is_err();
        written.map_err(|error| FileError::io(&self.path, "write", &error))
    }

    /// Draws the picture and moves it into place. Dropping the film instead leaves no trace.
    pub fn finish(self) -> Result<(), FileError> {
        self.finish_unless(&mut || false).map(drop)
    }

    /// The same, but asks `stop` before each frame, and leaves no trace if it says so. Gives whether
    /// the picture was drawn.
    pub fn finish_unless(mut self, stop: &mut dyn FnMut() -> bool) -> Result<bool, FileError> {
        if self.frames == 0 || self.broken {
            return Err(FileError::invalid(
                &self.path,
                "the picture is not saved: frames are missing",
            ));
        }
        let mut file = AtomicFile::create(&self.path)?;
        match self.render(&mut file, stop) {
            Ok(true) => file.commit().map(|()| true),
            stopped => stopped.map_err(|error| FileError::io(&self.path, "write", &error)),
        }
    }

    fn render(&mut self, out: impl Write, stop: &mut dyn FnMut() -> bool) -> io::Result<bool> {
        let all = &self.roster.0;
        let edges = all.periodic_box.as_deref();
        let bounds = [0, 1].map(|axis| match edges.map(|edges| edges[axis]) {
            Some(edge) if edge.is_finite() => [0.0, edge],
            _ => self.framing.bounds()[axis],
        });
        let view = View::new(bounds, self.size);
        let scene = Scene::new(all, view, self.framing.massive());
        let mut trails = Trails::new(view, &scene.hues, &scene.prominent, edges);
        let [start, end] = self.times;
        let resolution = if start == end { end.abs() } else { (end - start).abs() } / 100.0;
        let draw = |trails: &Trails<'_>, moment: &Moment| {
            let caption = format!("t = {}", canvas::label(moment.time, resolution));
            scene.draw(trails.canvas(), moment, &caption)
        };

        let (frames, animated, mut read) = (self.frames, self.animated, self.reel.play()?);
        let mut now = Moment::new(start, all, all);
        read(&mut now)?;
        let (mut before, mut played) = (now.clone(), 0);
        // Plays on to frame `last`, unless it is stopped.
        let mut play = |trails: &mut Trails<'_>, now: &mut Moment, last: usize| {
            while !stop() {
                if played == last {
                    return io::Result::Ok(true);
                }
                std::mem::swap(&mut before, now);
                read(now)?;
                played += 1;
                let left = (!animated).then_some((last - played) as f32 / frames as f32);
                trails.draw([&before, now], 1.0 / frames as f32, left);
            }
            Ok(false)
        };
        if !animated {
            if !play(&mut trails, &mut now, frames - 1)? {
                return Ok(false);
            }
            return draw(&trails, &now).write_png(out).map(|()| true);
        }
        let ([width, height], shown) = (self.size, frames.min(MAX_SHOWN));
        let mut gif =
            gif::Encoder::new(out, width, height, &canvas::palette()).map_err(io::Error::other)?;
        gif.set_repeat(gif::Repeat::Infinite).map_err(io::Error::other)?;
        for index in 0..shown {
            trails.fade(1.0 / shown as f32);
            if !play(&mut trails, &mut now, index * (frames - 1) / (shown - 1).max(1))? {
                return Ok(false);
            }
            let buffer = draw(&trails, &now).indices().into();
            // In hundredths of a second, with a pause before the loop starts again.
            let delay = if index + 1 == shown { 100 } else { (400 / shown).clamp(4, 25) as u16 };
            let frame = gif::Frame { width, height, delay, buffer, ..gif::Frame::default() };
            gif.write_frame(&frame).map_err(io::Error::other)?;
        }
        gif.into_inner().map(|_| true).map_err(io::Error::other)
    }
}
