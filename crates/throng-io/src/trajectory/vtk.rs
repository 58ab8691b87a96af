//! Time series for ParaView: a `.pvd` index and a folder with a `.vtu` file per frame.
//!
//! Each run fills a new folder, so replacing the index replaces the whole series at once.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::spatial;
use crate::atomic::folder_of;
use crate::bodies::Table;
use crate::{AtomicFile, FileError};

#[derive(Debug)]
pub(super) struct Series {
    folder: TempDir,
    frames: usize,
}

fn folder_prefix(index: &Path) -> String {
    let stem = index.file_stem().unwrap_or_default().to_string_lossy();
    stem.replace(|c: char| !c.is_alphanumeric() && c != '-', "_") + "-frames-"
}

fn frame_name(frame: usize) -> String {
    format!("frame_{frame:06}.vtu")
}

impl Series {
    pub fn new(path: &Path, index: &mut impl Write) -> io::Result<Self> {
        let folder =
            tempfile::Builder::new().prefix(&folder_prefix(path)).tempdir_in(folder_of(path))?;
        writeln!(
            index,
            "<?xml version=\"1.0\"?>\n<VTKFile type=\"Collection\" version=\"0.1\">\n<Collection>"
        )?;
        Ok(Self { folder, frames: 0 })
    }

    pub fn push(&mut self, index: &mut impl Write, time: f64, table: &Table) -> io::Result<()> {
        let name = frame_name(self.frames);
        let mut out = BufWriter::new(File::create(self.folder.path().join(&name))?);
        grid(&mut out, table)?;
        out.into_inner().map_err(io::IntoInnerError::into_error)?.sync_data()?;
        self.frames += 1;
        let folder = self.folder.path().file_name().unwrap_or_default().to_string_lossy();
        writeln!(index, "<DataSet timestep=\"{time:?}\" file=\"{folder}/{name}\"/>")
    }

    pub fn finish(self, path: &Path, mut index: AtomicFile) -> Result<(), FileError> {
        writeln!(index, "</Collection>\n</VTKFile>")
            .map_err(|error| FileError::io(path, "write", &error))?;
        let replaced = frames_of(path);
        index.commit()?;
        let _ = self.folder.keep();
        // Only the replaced series' own frames go; a folder with anything else in it stays.
        if let Some(folder) = replaced {
            let mut frame = 0;
            while fs::remove_file(folder.join(frame_name(frame))).is_ok() {
                frame += 1;
            }
            let _ = fs::remove_dir(folder);
        }
        Ok(())
    }
}

/// The folder of an index that was written here under the same name.
fn frames_of(path: &Path) -> Option<PathBuf> {
    let file = path.is_file().then(|| File::open(path))?.ok()?;
    let line = BufReader::new(file.take(4096)).lines().nth(3)?.ok()?;
    let folder = line.split_once("file=\"")?.1.split_once('/')?.0;
    let suffix = folder.strip_prefix(&folder_prefix(path))?;
    suffix.chars().all(char::is_alphanumeric).then(|| folder_of(path).join(folder))
}

fn grid(out: &mut impl Write, table: &Table) -> io::Result<()> {
    let (n, d) = (table.len(), table.dimension);
    writeln!(out, "<?xml version=\"1.0\"?>\n<VTKFile type=\"UnstructuredGrid\" version=\"0.1\">")?;
    writeln!(
        out,
        "<UnstructuredGrid>\n<Piece NumberOfPoints=\"{n}\" NumberOfCells=\"{n}\">\n<Points>"
    )?;
    array(out, "Float64", "position", 3, (0..n).flat_map(|i| spatial(&table.positions, d, i)))?;
    writeln!(out, "</Points>\n<Cells>")?;
    array(out, "Int64", "connectivity", 1, 0..n)?;
    array(out, "Int64", "offsets", 1, 1..=n)?;
    // Cell type 1 is a vertex.
    array(out, "UInt8", "types", 1, std::iter::repeat_n(1, n))?;
    writeln!(out, "</Cells>\n<PointData Scalars=\"mass\" Vectors=\"velocity\">")?;
    array(out, "Float64", "mass", 1, &table.masses)?;
    array(out, "Float64", "velocity", 3, (0..n).flat_map(|i| spatial(&table.velocities, d, i)))?;
    for (name, values) in [("charge", &table.charges), ("softening", &table.softenings)] {
        values.iter().try_for_each(|values| array(out, "Float64", name, 1, values))?;
    }
    if let Some(species) = &table.species {
        array(out, "Int64", "species", 1, crate::bodies::number_kinds(species))?;
    }
    writeln!(out, "</PointData>\n</Piece>\n</UnstructuredGrid>\n</VTKFile>")
}

fn array(
    out: &mut impl Write,
    kind: &str,
    name: &str,
    components: usize,
    values: impl IntoIterator<Item: std::fmt::Debug>,
) -> io::Result<()> {
    writeln!(
        out,
        "<DataArray type=\"{kind}\" Name=\"{name}\" NumberOfComponents=\"{components}\" format=\"ascii\">"
    )?;
    values.into_iter().try_for_each(|value| writeln!(out, "{value:?}"))?;
    writeln!(out, "</DataArray>")
}
