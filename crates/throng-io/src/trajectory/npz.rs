//! Trajectories as NumPy archives. An array in a zip file cannot grow, so the growing arrays wait in
//! unnamed files, and each save writes the whole archive anew.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::path::Path;

use flate2::CrcWriter;
use rawzip::{ZipArchive, ZipArchiveWriter};

use super::bookmark::{Extent, foreign};
use crate::atomic::{folder_of, replaceable};
use crate::bodies::Table;
use crate::{AtomicFile, FileError};

/// The name, type and rank of each array that grows. Every number has 8 bytes.
const GROWING: [(&str, &str, usize); 4] =
    [("step", "<u8", 1), ("time", "<f8", 1), ("positions", "<f8", 3), ("velocities", "<f8", 3)];
/// The bytes before the numbers of each array.
const HEADER_BYTES: usize = 128;

#[derive(Debug)]
pub(super) struct Spool {
    growing: [BufWriter<CrcWriter<File>>; 4],
    frames: usize,
    /// The frames that this spool last put in the archive.
    packed: usize,
    first: Table,
}

impl Spool {
    pub fn new(path: &Path) -> io::Result<Self> {
        // Beside the output, because the system's temporary folder is often memory.
        let file =
            || tempfile::tempfile_in(folder_of(path)).map(CrcWriter::new).map(BufWriter::new);
        let growing = [file()?, file()?, file()?, file()?];
        Ok(Self { growing, frames: 0, packed: 0, first: Table::default() })
    }

    /// Takes up the first `frames` of the archive at `path`, which are of the bodies in `table`.
    pub fn resume(path: &Path, frames: u64, table: &Table) -> io::Result<Self> {
        let mut spool = Self { frames: frames as usize, first: table.clone(), ..Self::new(path)? };
        let mut buffer = vec![0; rawzip::RECOMMENDED_BUFFER_SIZE];
        let zip = ZipArchive::from_file(File::open(path)?, &mut buffer).map_err(|_| foreign())?;
        let mut entries = zip.entries(&mut buffer);
        for (file, (_, _, rank)) in spool.growing.iter_mut().zip(GROWING) {
            let place = entries.next_entry().ok().flatten().ok_or_else(foreign)?.wayfinder();
            let mut array = zip.get_entry(place).map_err(|_| foreign())?.reader();
            array.read_exact(&mut [0; HEADER_BYTES]).map_err(|_| foreign())?;
            let numbers = if rank == 1 { 1 } else { table.positions.len() as u64 };
            let bytes = frames.saturating_mul(8 * numbers);
            if io::copy(&mut array.take(bytes), file)? != bytes {
                return Err(foreign());
            }
            file.flush()?;
        }
        Ok(spool)
    }

    /// The growing arrays as of the last save.
    pub fn extent(&self) -> Extent {
        let sums = self.growing.iter().map(|file| file.get_ref().crc().sum());
        Extent {
            length: 16 * self.frames as u64 * (1 + self.first.positions.len() as u64),
            checksum: sums.fold(0, |all: u32, sum| all.rotate_left(8) ^ sum),
        }
    }

    pub fn push(&mut self, step: u64, time: f64, table: &Table) -> io::Result<()> {
        if self.frames == 0 {
            self.first = table.clone();
        } else if fixed(table) != fixed(&self.first) {
            return Err(io::Error::other(
                ".npz holds one set of masses, charges and box edges, but they changed",
            ));
        }
        self.frames += 1;
        let [steps, times, positions, velocities] = &mut self.growing;
        steps.write_all(&step.to_le_bytes())?;
        times.write_all(&time.to_le_bytes())?;
        positions.write_all(&little_endian(&table.positions))?;
        velocities.write_all(&little_endian(&table.velocities))
    }

    /// Replaces `path` by an archive of the frames so far. A pipe gets only the `last` one.
    pub fn save(&mut self, path: &Path, last: bool) -> Result<(), FileError> {
        if self.packed == self.frames || !(last || replaceable(path).is_some()) {
            return Ok(());
        }
        let mut file = AtomicFile::create(path)?;
        self.pack(&mut file).map_err(|error| FileError::io(path, "write", &error))?;
        self.packed = self.frames;
        file.commit()
    }

    fn pack(&mut self, out: impl Write) -> io::Result<()> {
        let mut zip = ZipArchiveWriter::new(out);
        let shape = [self.frames, self.first.len(), self.first.dimension];
        for (file, (name, kind, rank)) in self.growing.iter_mut().zip(GROWING) {
            file.flush()?;
            // Reading it leaves the file at its end again, where the next frame belongs.
            let mut file = file.get_ref().get_ref();
            file.rewind()?;
            add(&mut zip, name, kind, &shape[..rank], file)?;
        }
        for (name, values) in fixed(&self.first) {
            let Some(values) = values else { continue };
            add(&mut zip, name, "<f8", &[values.len()], &little_endian(values)[..])?;
        }
        for (name, texts) in [("names", &self.first.names), ("species", &self.first.species)] {
            let Some(texts) = texts else { continue };
            let width = texts.iter().map(|text| text.chars().count()).fold(1, usize::max);
            let padded = texts
                .iter()
                .flat_map(|text| text.chars().chain(std::iter::repeat('\0')).take(width));
            let bytes: Vec<u8> = padded.flat_map(|c| u32::from(c).to_le_bytes()).collect();
            add(&mut zip, name, &format!("<U{width}"), &[texts.len()], &bytes[..])?;
        }
        zip.finish().map(drop).map_err(io::Error::other)
    }
}

/// The arrays that are stored once.
pub(super) fn fixed(table: &Table) -> [(&str, Option<&Vec<f64>>); 4] {
    [
        ("masses", Some(&table.masses)),
        ("charges", table.charges.as_ref()),
        ("softenings", table.softenings.as_ref()),
        ("box", table.periodic_box.as_ref()),
    ]
}

pub(super) fn little_endian(values: &[f64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

fn add(
    zip: &mut ZipArchiveWriter<impl Write>,
    name: &str,
    kind: &str,
    shape: &[usize],
    mut data: impl Read,
) -> io::Result<()> {
    let name = format!("{name}.npy");
    let (mut entry, config) = zip.new_file(name.as_str()).start().map_err(io::Error::other)?;
    let mut out = config.wrap(&mut entry);
    let shape: String = shape.iter().map(|len| format!("{len},")).collect();
    let header = format!("{{'descr': '{kind}', 'fortran_order': False, 'shape': ({shape}), }}");
    // Version 1.0, with 118 bytes of header, so that the data starts at `HEADER_BYTES`.
    out.write_all(b"\x93NUMPY\x01\x00\x76\x00")?;
    writeln!(out, "{header:<117}")?;
    io::copy(&mut data, &mut out)?;
    let (_, summary) = out.finish().map_err(io::Error::other)?;
    entry.finish(summary).map(drop).map_err(io::Error::other)
}
