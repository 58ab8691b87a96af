//! Trajectories, written a frame at a time in memory that does not grow with their length.

mod npz;
mod vtk;
mod xyz;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::bodies::{Table, write};
use crate::{AtomicFile, FileError};

/// Writes frames to a file that takes its place only at [`finish`](Self::finish).
#[derive(Debug)]
pub struct Writer {
    path: PathBuf,
    file: AtomicFile,
    format: Format,
    /// The number of bodies and the columns of the first frame.
    layout: Option<(usize, String)>,
    /// Whether a frame was written only in part.
    broken: bool,
}

#[derive(Debug)]
enum Format {
    Xyz,
    Csv,
    Npz(Box<npz::Spool>),
    Vtk(vtk::Series),
}

impl Writer {
    /// Starts a `.xyz`, `.extxyz`, `.csv`, `.npz` or `.pvd` file, and fails now if it cannot be written.
    pub fn create(path: &Path) -> Result<Self, FileError> {
        let mut file = AtomicFile::create(path)?;
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let format = match extension.as_str() {
            "xyz" | "extxyz" => Ok(Format::Xyz),
            "csv" => Ok(Format::Csv),
            "npz" => npz::Spool::new(path).map(|spool| Format::Npz(Box::new(spool))),
            "pvd" => vtk::Series::new(path, &mut file).map(Format::Vtk),
            _ => {
                let cause = "a trajectory's name must end in .xyz, .extxyz, .csv, .npz or, for a \
                             VTK time series that ParaView opens, .pvd";
                return Err(FileError::invalid(path, cause));
            }
        };
        let format = format.map_err(|error| FileError::io(path, "write", &error))?;
        Ok(Self { path: path.to_owned(), file, format, layout: None, broken: false })
    }

    /// Adds a frame, which must have the same bodies and extras as the first.
    pub fn push(&mut self, step: u64, time: f64, table: &Table) -> Result<(), FileError> {
        let refuse = |cause: &str| FileError::invalid(&self.path, format!("step {step}: {cause}"));
        table.validate().map_err(|cause| refuse(&cause))?;
        if !time.is_finite() {
            return Err(refuse("the time is not finite"));
        }
        let (first, layout) = (self.layout.is_none(), (table.len(), write::csv_header(table)));
        if *self.layout.get_or_insert_with(|| layout.clone()) != layout {
            return Err(refuse("the bodies or their columns differ from those of the first frame"));
        }
        let written = match &mut self.format {
            Format::Xyz => xyz::frame(&mut self.file, step, time, table),
            Format::Csv => csv_frame(&mut self.file, first, step, time, table),
            Format::Npz(spool) => spool.push(step, time, table),
            Format::Vtk(series) => series.push(&mut self.file, time, table),
        };
        self.broken |= written.is_err();
        written.map_err(|error| FileError::io(&self.path, "write", &error))
    }

    /// Completes the file and moves it into place. Dropping the writer instead leaves no trace.
    pub fn finish(mut self) -> Result<(), FileError> {
        if self.broken || self.layout.is_none() {
            let cause =
                if self.broken { "a frame could not be written" } else { "it has no frames" };
            return Err(FileError::invalid(
                &self.path,
                format!("the trajectory is not saved: {cause}"),
            ));
        }
        match self.format {
            Format::Xyz | Format::Csv => {}
            Format::Npz(spool) => spool
                .pack(&mut self.file)
                .map_err(|error| FileError::io(&self.path, "write", &error))?,
            Format::Vtk(series) => return series.finish(&self.path, self.file),
        }
        self.file.commit()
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
