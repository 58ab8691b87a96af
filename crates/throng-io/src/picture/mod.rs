//! Animations, snapshots and plots, drawn without system libraries or fonts.

mod canvas;
mod framing;
mod plot;
mod scene;

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};

pub use plot::energy_error;

use crate::bodies::Table;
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
/// Frames wait in an unnamed file, at 24 bytes a body, so that one view can be fitted to them all.
/// Sizes, colours, names and the periodic box come from the first frame.
#[derive(Debug)]
pub struct Film {
    path: PathBuf,
    file: AtomicFile,
    animated: bool,
    size: [u16; 2],
    spool: BufWriter<File>,
    frames: usize,
    first: Table,
    times: [f64; 2],
    framing: framing::Framing,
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
        let file = AtomicFile::create(path)?;
        let spool = tempfile::tempfile_in(crate::atomic::folder_of(path))
            .or_else(|_| tempfile::tempfile())
            .map_err(|error| FileError::io(path, "write", &error))?;
        Ok(Self {
            path: path.to_owned(),
            file,
            animated,
            size,
            spool: BufWriter::new(spool),
            frames: 0,
            first: Table::default(),
            times: [0.0; 2],
            framing: framing::Framing::default(),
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

    /// Adds a frame, which must have as many bodies as the first.
    pub fn push(&mut self, time: f64, table: &Table) -> Result<(), FileError> {
        table.validate().map_err(|cause| FileError::invalid(&self.path, cause))?;
        if self.frames == 0 {
            (self.first, self.times[0]) = (table.clone(), time);
        }
        if table.is_empty() || table.len() != self.first.len() {
            let cause = "every frame needs the same number of bodies, and at least one";
            return Err(FileError::invalid(&self.path, cause));
        }
        let mut points = vec![[0.0; 3]; table.len()];
        for (point, position) in points.iter_mut().zip(table.positions.chunks(table.dimension)) {
            point[..position.len()].copy_from_slice(position);
            for (value, edge) in point.iter_mut().zip(self.first.periodic_box.iter().flatten()) {
                *value = value.rem_euclid(*edge);
            }
        }
        self.framing.add(&points);
        (self.frames, self.times[1]) = (self.frames + 1, time);
        let written = self
            .spool
            .write_all(&time.to_ne_bytes())
            .and_then(|()| self.spool.write_all(bytemuck::cast_slice(&points)));
        self.broken |= written.is_err();
        written.map_err(|error| FileError::io(&self.path, "write", &error))
    }

    /// Draws the picture and moves it into place. Dropping the film instead leaves no trace.
    pub fn finish(mut self) -> Result<(), FileError> {
        if self.frames == 0 || self.broken {
            return Err(FileError::invalid(
                &self.path,
                "the picture is not saved: frames are missing",
            ));
        }
        self.render().map_err(|error| FileError::io(&self.path, "write", &error))?;
        self.file.commit()
    }

    fn render(&mut self) -> io::Result<()> {
        self.spool.rewind()?;
        let mut spool = io::BufReader::new(self.spool.get_mut());
        let view = match &self.first.periodic_box {
            Some(edges) => [[0.0, edges[0]], [0.0, edges[1]]],
            None => self.framing.view(),
        };
        let mut scene = scene::Scene::new(&self.first, view, self.size);
        let mut points = vec![[0.0; 3]; self.first.len()];
        let [start, end] = self.times;
        let resolution = if start == end { end.abs() } else { (end - start).abs() } / 100.0;
        let shown = self.frames.min(MAX_SHOWN);
        let mut done = 0;
        // Plays on to the moment of picture `index`, and gives its caption.
        let mut play = |scene: &mut scene::Scene, index: usize, fading: f32| {
            scene.fade(fading / shown as f32);
            let mut time = [0; 8];
            while done <= index * (self.frames - 1) / (shown - 1).max(1) {
                spool.read_exact(&mut time)?;
                spool.read_exact(bytemuck::cast_slice_mut(&mut points))?;
                scene.advance(&points);
                done += 1;
            }
            io::Result::Ok(format!("t = {}", canvas::label(f64::from_ne_bytes(time), resolution)))
        };
        if !self.animated {
            let caption =
                (0..shown).try_fold(String::new(), |_, index| play(&mut scene, index, 0.4))?;
            return scene.draw(&caption).write_png(&mut self.file);
        }
        let [width, height] = self.size;
        let mut gif = gif::Encoder::new(&mut self.file, width, height, &canvas::palette())
            .map_err(io::Error::other)?;
        gif.set_repeat(gif::Repeat::Infinite).map_err(io::Error::other)?;
        for index in 0..shown {
            let caption = play(&mut scene, index, 1.0)?;
            let buffer = scene.draw(&caption).indices().into();
            // In hundredths of a second, with a pause before the loop starts again.
            let delay = if index + 1 == shown { 100 } else { (400 / shown).clamp(4, 25) as u16 };
            let frame = gif::Frame { width, height, delay, buffer, ..gif::Frame::default() };
            gif.write_frame(&frame).map_err(io::Error::other)?;
        }
        gif.into_inner().map(drop).map_err(io::Error::other)
    }
}
