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
    /// The layout of the last frame.
    layout: Layout,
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
    /// The frames so far. Those of an archive take in its `attributes` from format 2 on.
    fn extent(&self, attributes: bool) -> Extent {
        match self {
            Self::Xyz(text) | Self::Csv(text) => text.extent(),
            Self::Npz(spool) => spool.extent(attributes),
            Self::Vtk(series) => series.extent(),
        }
    }

    fn layout(&self, table: &Table) -> Layout {
        let (mut whole, mut columns) = (flate2::Crc::new(), flate2::Crc::new());
        let header = write::csv_header(table);
        whole.update(format!("{} {header}", table.len()).as_bytes());
        columns.update(header.as_bytes());
        if let Self::Npz(_) = self {
            let arrays =
                npz::attributes(table).map(|(_, values)| values).chain(&table.periodic_box);
            arrays.for_each(|values| whole.update(&npz::little_endian(values)));
            table.periodic_box.iter().for_each(|edges| columns.update(&npz::little_endian(edges)));
        }
        Layout { whole: whole.sum(), columns: Some(columns.sum()) }
    }
}

/// Checksums of what frames must share.
#[derive(Clone, Copy, Debug, Default)]
struct Layout {
    /// That of the columns and the bodies.
    whole: u32,
    /// That of the columns alone, which a bookmark of format 1 lacks.
    columns: Option<u32>,
}

impl Layout {
    /// Whether `table`, which has this layout, may come after `before`. Only bodies that have ids may change.
    fn follows(self, before: Self, table: &Table) -> bool {
        self.whole == before.whole || table.ids.is_some() && self.columns == before.columns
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
        Ok(Self {
            path: path.to_owned(),
            output,
            frames: 0,
            layout: Layout::default(),
            broken: false,
        })
    }

    /// Goes on from where [`save`](Self::save) gave `bookmark`, with frames of the bodies in `table`.
    ///
    /// The file must start with the very frames that were saved. Any later ones are dropped when
    /// something is next written to it, and not before.
    pub fn resume(path: &Path, bookmark: &str, table: &Table) -> Result<Self, FileError> {
        let bookmark =
            Bookmark::parse(bookmark).map_err(|cause| FileError::invalid(path, cause))?;
        let Bookmark { frames, layout: whole, extent, columns } = bookmark;
        let layout = Layout { whole, columns };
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
            .and_then(|output| extent.verify(output.extent(columns.is_some())).map(|()| output))
            .map_err(|error| FileError::io(path, "continue", &error))?;
        if !output.layout(table).follows(layout, table) {
            let cause = "cannot continue it: the bodies differ from those in it, in number, in their \
                         columns or in the precision of their masses; name a new file for the rest of the run";
            return Err(FileError::invalid(path, cause));
        }
        Ok(Self { path: path.to_owned(), output, frames, layout, broken: false })
    }

    /// Fails unless the format can hold orbital elements.
    pub fn check_orbits(&self) -> Result<(), FileError> {
        match self.output {
            Output::Csv(_) => Ok(()),
            _ => Err(FileError::invalid(
                &self.path,
                "orbital elements are written as CSV, so the name must end in .csv",
            )),
        }
    }

    /// Adds a frame, which must have the columns of the one before and, unless it has ids, its bodies.
    pub fn push(&mut self, step: u64, time: f64, table: &Table) -> Result<(), FileError> {
        let refuse = |cause: &str| FileError::invalid(&self.path, format!("step {step}: {cause}"));
        table.validate().map_err(|cause| refuse(&cause))?;
        if !time.is_finite() {
            return Err(refuse("the time is not finite"));
        }
        if self.broken {
            return Err(refuse("an earlier frame could not be written"));
        }
        let (first, layout) = (self.frames == 0, self.output.layout(table));
        if !(first || layout.follows(self.layout, table)) {
            return Err(refuse("the bodies or their columns differ from those of the first frame"));
        }
        self.layout = layout;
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
        let Layout { whole: layout, columns } = self.layout;
        let (frames, extent) = (self.frames, self.output.extent(columns.is_some()));
        saved.map(|()| Bookmark { frames, layout, extent, columns }.to_string())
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
        write!(out, "{step},{time:?},{},", table.id(body))?;
        write::csv_row(table, body, out)?;
        writeln!(out)
    })
}

/// Row `body` of `[n, d]` values, with z = 0 in two dimensions.
fn spatial(values: &[f64], dimension: usize, body: usize) -> [f64; 3] {
    std::array::from_fn(|axis| if axis < dimension { values[body * dimension + axis] } else { 0.0 })
}
