//! Trajectories, written a frame at a time in memory that does not grow with their length.

mod bookmark;
mod growing;
mod log;
mod npz;
mod vtk;
mod xyz;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use bookmark::{Bookmark, Extent};
use growing::GrowingText;
pub use log::LogWriter;

use crate::bodies::{Table, write};
use crate::{AtomicFile, FileError, atomic};

/// Writes frames to a file that takes its place at the first [`save`](Self::save), or at
/// [`finish`](Self::finish).
#[derive(Debug)]
pub struct Writer {
    path: PathBuf,
    output: Output,
    frames: u64,
    /// The number of bodies and the columns of the first frame.
    columns: (usize, String),
    /// What the bookmark says of the first frame.
    layout: u32,
    /// Whether a frame was written only in part.
    broken: bool,
}

enum Format {
    Xyz,
    Csv,
    Npz,
    Vtk,
}

#[derive(Debug)]
enum Output {
    Xyz(GrowingText),
    Csv(GrowingText),
    Npz(Box<npz::Spool>),
    Vtk(vtk::Series),
}

impl Format {
    fn of(path: &Path) -> Result<Self, FileError> {
        match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
            "xyz" | "extxyz" => Ok(Self::Xyz),
            "csv" => Ok(Self::Csv),
            "npz" => Ok(Self::Npz),
            "pvd" => Ok(Self::Vtk),
            _ => {
                let cause = "a trajectory's name must end in .xyz, .extxyz, .csv, .npz or, for a \
                             VTK time series that ParaView opens, .pvd";
                Err(FileError::invalid(path, cause))
            }
        }
    }
}

impl Output {
    fn extent(&self) -> Extent {
        match self {
            Self::Xyz(text) | Self::Csv(text) => text.extent(),
            Self::Npz(spool) => spool.extent(),
            Self::Vtk(series) => series.extent(),
        }
    }

    /// The checksum of what all frames must share with `table`.
    fn layout(&self, table: &Table) -> u32 {
        let mut sum = flate2::Crc::new();
        sum.update(format!("{} {}", table.len(), write::csv_header(table)).as_bytes());
        if let Self::Npz(_) = self {
            let fixed = npz::fixed(table).into_iter().filter_map(|(_, values)| values);
            fixed.for_each(|values| sum.update(&npz::little_endian(values)));
        }
        sum.sum()
    }
}

/// Fails if `path` cannot be written, and removes what killed writers of it left behind.
fn prepare(path: &Path) -> Result<Format, FileError> {
    atomic::sweep(path, |draft| vtk::discard(draft, path));
    AtomicFile::check(path)?;
    Format::of(path)
}

impl Writer {
    /// Starts a `.xyz`, `.extxyz`, `.csv`, `.npz` or `.pvd` file, and fails now if it cannot be written.
    pub fn create(path: &Path) -> Result<Self, FileError> {
        let text = || AtomicFile::create(path).map(|file| GrowingText::new(file, ""));
        let output = match prepare(path)? {
            Format::Xyz => Ok(Output::Xyz(text()?)),
            Format::Csv => Ok(Output::Csv(text()?)),
            Format::Npz => npz::Spool::new(path).map(Box::new).map(Output::Npz),
            Format::Vtk => vtk::Series::new(path, AtomicFile::create(path)?).map(Output::Vtk),
        };
        let output = output.map_err(|error| FileError::io(path, "write", &error))?;
        let (path, columns) = (path.to_owned(), Default::default());
        Ok(Self { path, output, frames: 0, columns, layout: 0, broken: false })
    }

    /// Goes on from where [`save`](Self::save) gave `bookmark`, with frames of the bodies in `table`.
    ///
    /// The file must start with the very frames that were saved. Any later ones are dropped when
    /// something is next written to it, and not before.
    pub fn resume(path: &Path, bookmark: &str, table: &Table) -> Result<Self, FileError> {
        let bookmark =
            Bookmark::parse(bookmark).map_err(|cause| FileError::invalid(path, cause))?;
        let Bookmark { frames, layout, extent } = bookmark;
        let (format, text) = (prepare(path)?, || GrowingText::resume(path, "", extent.length));
        if atomic::replaceable(path).is_none() {
            return Err(FileError::invalid(path, "a pipe or a device cannot be continued"));
        }
        let output = match format {
            Format::Xyz => text().map(Output::Xyz),
            Format::Csv => text().map(Output::Csv),
            Format::Npz => npz::Spool::resume(path, frames, table).map(Box::new).map(Output::Npz),
            Format::Vtk => vtk::Series::resume(path, bookmark).map(Output::Vtk),
        };
        let output = output
            .and_then(|output| extent.verify(output.extent()).map(|()| output))
            .map_err(|error| FileError::io(path, "continue", &error))?;
        if output.layout(table) != layout {
            let cause = "cannot continue it: the bodies differ from those in it, in number, in their \
                         columns or in the precision of their masses; name a new file for the rest of the run";
            return Err(FileError::invalid(path, cause));
        }
        let columns = (table.len(), write::csv_header(table));
        Ok(Self { path: path.to_owned(), output, frames, columns, layout, broken: false })
    }

    /// Adds a frame, which must have the same bodies and extras as the first.
    pub fn push(&mut self, step: u64, time: f64, table: &Table) -> Result<(), FileError> {
        let refuse = |cause: &str| FileError::invalid(&self.path, format!("step {step}: {cause}"));
        table.validate().map_err(|cause| refuse(&cause))?;
        if !time.is_finite() {
            return Err(refuse("the time is not finite"));
        }
        if self.broken {
            return Err(refuse("an earlier frame could not be written"));
        }
        let (first, columns) = (self.frames == 0, (table.len(), write::csv_header(table)));
        if first {
            (self.columns, self.layout) = (columns, self.output.layout(table));
        } else if columns != self.columns {
            return Err(refuse("the bodies or their columns differ from those of the first frame"));
        }
        let written = match &mut self.output {
            Output::Xyz(text) => {
                xyz::frame(text, step, time, table).and_then(|()| text.end_frame())
            }
            Output::Csv(text) => {
                csv_frame(text, first, step, time, table).and_then(|()| text.end_frame())
            }
            Output::Npz(spool) => spool.push(step, time, table),
            Output::Vtk(series) => series.push(time, table),
        };
        (self.frames, self.broken) = (self.frames + 1, written.is_err());
        written.map_err(|error| FileError::io(&self.path, "write", &error))
    }

    /// Puts the frames so far in place, where they outlast a kill, and gives their bookmark.
    pub fn save(&mut self) -> Result<String, FileError> {
        self.check_whole()?;
        let fail = |error| FileError::io(&self.path, "write", &error);
        let saved = match &mut self.output {
            Output::Xyz(text) | Output::Csv(text) => text.save().map_err(fail),
            Output::Npz(spool) => spool.save(&self.path, false),
            Output::Vtk(series) => series.save(&self.path).map_err(fail),
        };
        self.broken = saved.is_err();
        let (frames, layout, extent) = (self.frames, self.layout, self.output.extent());
        saved.map(|()| Bookmark { frames, layout, extent }.to_string())
    }

    /// Completes the file and moves it into place. Dropping a writer that was never saved leaves no trace.
    pub fn finish(self) -> Result<(), FileError> {
        self.check_whole()?;
        let fail = |error| FileError::io(&self.path, "write", &error);
        match self.output {
            Output::Xyz(text) | Output::Csv(text) => text.finish().map_err(fail),
            Output::Npz(mut spool) => spool.save(&self.path, true),
            Output::Vtk(series) => series.finish(&self.path).map_err(fail),
        }
    }

    fn check_whole(&self) -> Result<(), FileError> {
        let cause = match self {
            Self { broken: true, .. } => "a frame could not be written",
            Self { frames: 0, .. } => "it has no frames",
            _ => return Ok(()),
        };
        Err(FileError::invalid(&self.path, format!("the trajectory is not saved: {cause}")))
    }
}

fn csv_frame(
    out: &mut impl Write,
    first: bool,
    step: u64,
    time: f64,
    table: &Table,
) -> io::Result<()> {
    if first {
        writeln!(out, "step,time,id,{}", write::csv_header(table))?;
    }
    (0..table.len()).try_for_each(|body| {
        write!(out, "{step},{time:?},{body},")?;
        write::csv_row(table, body, out)
    })
}

/// Row `body` of `[n, d]` values, with z = 0 in two dimensions.
fn spatial(values: &[f64], dimension: usize, body: usize) -> [f64; 3] {
    std::array::from_fn(|axis| if axis < dimension { values[body * dimension + axis] } else { 0.0 })
}
