//! Time series for ParaView: a `.pvd` index and a folder with a `.vtu` file per frame.
//!
//! Each run fills a new folder, so replacing the index replaces the whole series at once.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use flate2::{Crc, CrcWriter};
use tempfile::TempDir;

use super::bookmark::{Bookmark, Extent, add_to_checksum, foreign};
use super::growing::GrowingText;
use super::spatial;
use crate::AtomicFile;
use crate::atomic::folder_of;
use crate::bodies::Table;

const HEADER: &str =
    "<?xml version=\"1.0\"?>\n<VTKFile type=\"Collection\" version=\"0.1\">\n<Collection>\n";
const FOOTER: &str = "</Collection>\n</VTKFile>\n";

#[derive(Debug)]
pub(super) struct Series {
    index: GrowingText,
    folder: PathBuf,
    /// Removes the folder, until an index that lists it is in place.
    draft: Option<TempDir>,
    frames: u64,
    /// The checksums of the frames' files, folded into one.
    checksum: u32,
    /// Whether the folder still holds the frames that were written after the bookmark.
    overlong: bool,
}

fn folder_prefix(index: &Path) -> String {
    let stem = index.file_stem().unwrap_or_default().to_string_lossy();
    stem.replace(|c: char| !c.is_alphanumeric() && c != '-', "_") + "-frames-"
}

fn frame_name(frame: u64) -> String {
    format!("frame_{frame:06}.vtu")
}

fn fold(checksum: u32, frame: &Crc) -> u32 {
    checksum.rotate_left(1).wrapping_add(frame.sum())
}

impl Series {
    pub fn new(path: &Path, index: AtomicFile) -> io::Result<Self> {
        let draft =
            tempfile::Builder::new().prefix(&folder_prefix(path)).tempdir_in(folder_of(path))?;
        let (mut index, folder) = (GrowingText::new(index, FOOTER), draft.path().to_owned());
        index.write_all(HEADER.as_bytes())?;
        Ok(Self { index, folder, draft: Some(draft), frames: 0, checksum: 0, overlong: false })
    }

    /// Goes on after the frames of `bookmark`. Every one is read, since none was synced on its own.
    pub fn resume(path: &Path, bookmark: Bookmark) -> io::Result<Self> {
        let index = GrowingText::resume(path, FOOTER, bookmark.extent.length)?;
        let folder = listed_folder(path, path).ok_or_else(foreign)?;
        let (frames, mut checksum) = (bookmark.frames, 0);
        for frame in 0..frames {
            let (file, mut sum) = (folder.join(frame_name(frame)), Crc::new());
            File::open(&file).and_then(|file| add_to_checksum(&mut sum, file)).map_err(
                |error| {
                    io::Error::new(error.kind(), format!("its frame {}: {error}", file.display()))
                },
            )?;
            checksum = fold(checksum, &sum);
        }
        Ok(Self { index, folder, draft: None, frames, checksum, overlong: true })
    }

    pub fn extent(&self) -> Extent {
        let index = self.index.extent();
        Extent { checksum: index.checksum ^ self.checksum, ..index }
    }

    pub fn push(&mut self, time: f64, table: &Table) -> io::Result<()> {
        self.cut()?;
        let name = frame_name(self.frames);
        let folder = self.folder.file_name().unwrap_or_default().to_string_lossy();
        let entry = format!("<DataSet timestep=\"{time:?}\" file=\"{folder}/{name}\"/>\n");
        // The first entry goes out before its frame, so that a killed draft always names its folder.
        if self.frames == 0 {
            self.index.write_all(entry.as_bytes())?;
            self.index.flush()?;
        }
        let mut out = io::BufWriter::new(CrcWriter::new(File::create(self.folder.join(name))?));
        grid(&mut out, table)?;
        out.flush()?;
        if self.frames > 0 {
            self.index.write_all(entry.as_bytes())?;
        }
        (self.frames, self.checksum) = (self.frames + 1, fold(self.checksum, out.get_ref().crc()));
        self.index.end_frame()
    }

    /// Puts the index at `path`, and removes the frames of the series that it replaces.
    pub fn save(&mut self, path: &Path) -> io::Result<()> {
        self.cut()?;
        let replaced = self.draft.as_ref().and_then(|_| listed_folder(path, path));
        self.index.save()?;
        self.draft.take().map(TempDir::keep);
        replaced.iter().for_each(|folder| remove_frames(folder, 0));
        Ok(())
    }

    pub fn finish(mut self, path: &Path) -> io::Result<()> {
        self.save(path)?;
        self.index.finish()
    }

    /// Drops what came after the bookmark, from the index first, so that it lists no missing frame.
    fn cut(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.overlong) {
            self.index.flush()?;
            remove_frames(&self.folder, self.frames);
        }
        Ok(())
    }
}

/// Removes the frames of a `draft` of the index at `path`, whose writer was killed.
pub(super) fn discard(draft: &Path, path: &Path) {
    listed_folder(draft, path).iter().for_each(|folder| remove_frames(folder, 0));
}

/// Removes the frames from `first` on, and the folder if that leaves nothing in it.
fn remove_frames(folder: &Path, first: u64) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let number = name.trim_matches(|c: char| !c.is_ascii_digit()).parse();
        if number.is_ok_and(|frame| frame >= first && name == frame_name(frame)) {
            let _ = fs::remove_file(entry.path());
        }
    }
    let _ = fs::remove_dir(folder);
}

/// The folder that `index` lists, if it was written here as, or as a draft of, `path`.
fn listed_folder(index: &Path, path: &Path) -> Option<PathBuf> {
    let file = index.is_file().then(|| File::open(index))?.ok()?;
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
    for (name, values) in
        [("charge", &table.charges), ("softening", &table.softenings), ("radius", &table.radii)]
    {
        values.iter().try_for_each(|values| array(out, "Float64", name, 1, values))?;
    }
    table.ids.iter().try_for_each(|ids| array(out, "Int64", "id", 1, ids))?;
    if table.systems.is_some() {
        array(out, "Int64", "system", 1, (0..n).map(|body| body / table.each()))?;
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
