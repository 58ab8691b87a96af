//! Trajectories as NumPy archives. An array in a zip file cannot grow, so the growing arrays wait in
//! unnamed files, and each save writes the whole archive anew.
//!
//! A body's place in each array is its id, and holds NaN in the frames that lack it. Masses and the
//! like are stored once if they never change, and otherwise for each frame.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;

use flate2::CrcWriter;
use rawzip::ZipArchiveWriter;

use super::bookmark::{Extent, foreign};
use crate::array::Npz;
use crate::atomic::{folder_of, replaceable};
use crate::bodies::{Roster, Table};
use crate::{AtomicFile, FileError};

type Waiting = BufWriter<CrcWriter<File>>;

#[derive(Debug)]
pub(super) struct Spool {
    /// The steps, the times, the positions and the velocities, in numbers of 8 bytes.
    growing: [Waiting; 4],
    /// The ids and then the attributes of each stretch of frames in which they stay the same.
    records: Waiting,
    /// The frames and the bodies of each such stretch, and the record of the last.
    stretches: Vec<[usize; 2]>,
    record: Vec<f64>,
    frames: usize,
    /// The frames that this spool last put in the archive.
    packed: usize,
    roster: Roster,
}

impl Spool {
    pub fn new(path: &Path) -> io::Result<Self> {
        // Beside the output, because the system's temporary folder is often memory.
        let file =
            || tempfile::tempfile_in(folder_of(path)).map(CrcWriter::new).map(BufWriter::new);
        let (growing, records) = ([file()?, file()?, file()?, file()?], file()?);
        let (stretches, record, roster) = Default::default();
        Ok(Self { growing, records, stretches, record, frames: 0, packed: 0, roster })
    }

    /// Takes up the first `frames` of the archive at `path`, whose columns are those of `table`.
    pub fn resume(path: &Path, frames: u64, table: &Table) -> io::Result<Self> {
        drop(File::open(path)?);
        let (mut spool, archive) = (Self::new(path)?, Npz::open(path).map_err(|_| foreign())?);
        let texts = |name, own: &Option<_>| {
            own.as_ref().map(|_| archive.read_texts(name).map_err(|_| foreign())).transpose()
        };
        let (names, species) = (texts("names", &table.names)?, texts("species", &table.species)?);
        let mut all = Table { names, species, ..table.clone() };
        for frame in 0..frames as usize {
            let (step, time) = read_frame(&archive, frame, &mut all).ok_or_else(foreign)?;
            let present: Vec<_> = (0..all.len()).filter(|&id| !all.masses[id].is_nan()).collect();
            spool.push(step, time, &all.pick(&present))?;
        }
        spool.flush().map(|()| spool)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.growing.iter_mut().chain([&mut self.records]).try_for_each(Write::flush)
    }

    /// The growing arrays as of the last save, with or without the `attributes` in their checksum.
    pub fn extent(&self, attributes: bool) -> Extent {
        let files = self.growing.iter().chain(attributes.then_some(&self.records));
        let sums = files.map(|file| file.get_ref().crc().sum());
        let rows: usize = self.stretches.iter().map(|[frames, bodies]| frames * bodies).sum();
        Extent {
            length: 16 * (self.frames + rows * self.roster.0.dimension) as u64,
            checksum: sums.fold(0, |all: u32, sum| all.rotate_left(8) ^ sum),
        }
    }

    pub fn push(&mut self, step: u64, time: f64, table: &Table) -> io::Result<()> {
        let mut table = Cow::Borrowed(table);
        if table.ids.as_ref().is_some_and(|ids| !ids.is_sorted()) {
            let mut rows: Vec<_> = (0..table.len()).collect();
            rows.sort_by_key(|&row| table.id(row));
            table = Cow::Owned(table.pick(&rows));
        }
        let ids = (0..table.len()).map(|row| table.id(row) as f64);
        let record: Vec<_> =
            ids.chain(attributes(&table).flat_map(|(_, all)| all.iter().copied())).collect();
        match self.stretches.last_mut().filter(|_| record == self.record) {
            Some([frames, _]) => *frames += 1,
            None => {
                self.records.write_all(&little_endian(&record))?;
                self.stretches.push([1, table.len()]);
                self.roster.enrol(&table);
                self.record = record;
            }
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

    /// Writes an array with each body in its place: the `attribute` of this index, or else `vectors`.
    fn spread(
        &self,
        out: &mut dyn Write,
        attribute: Option<usize>,
        vectors: &mut dyn Read,
    ) -> io::Result<()> {
        let (all, mut records) = (&self.roster.0, rewound(&self.records)?);
        let (width, columns) =
            (attribute.map_or(all.dimension, |_| 1), 1 + attributes(all).count());
        for &[frames, count] in &self.stretches {
            let (mut record, mut next) =
                (vec![[0; 8]; count * columns], vec![[0; 8]; count * width]);
            records.read_exact(record.as_flattened_mut())?;
            let mut row = vec![f64::NAN.to_le_bytes(); all.len() * width];
            for _ in 0..if attribute.is_some() && self.stretches.len() == 1 { 1 } else { frames } {
                match attribute {
                    Some(index) => next.copy_from_slice(&record[(1 + index) * count..][..count]),
                    None => vectors.read_exact(next.as_flattened_mut())?,
                }
                for (&id, numbers) in record.iter().zip(next.chunks(width)) {
                    row[f64::from_le_bytes(id) as usize * width..][..width]
                        .copy_from_slice(numbers);
                }
                out.write_all(row.as_flattened())?;
            }
        }
        Ok(())
    }

    fn pack(&mut self, out: impl Write) -> io::Result<()> {
        self.flush()?;
        let (mut zip, all) = (ZipArchiveWriter::new(out), &self.roster.0);
        let shape = [self.frames, all.len(), all.dimension];
        for (file, (name, kind)) in self.growing.iter().zip([("step", "<u8"), ("time", "<f8")]) {
            add(&mut zip, name, kind, &shape[..1], |out| {
                io::copy(&mut rewound(file)?, out).map(drop)
            })?;
        }
        for (file, name) in self.growing[2..].iter().zip(["positions", "velocities"]) {
            add(&mut zip, name, "<f8", &shape, |out| self.spread(out, None, &mut rewound(file)?))?;
        }
        for (index, (name, _)) in attributes(all).enumerate() {
            let shape = &shape[usize::from(self.stretches.len() == 1)..2];
            add(&mut zip, name, "<f8", shape, |out| {
                self.spread(out, Some(index), &mut io::empty())
            })?;
        }
        let systems = all
            .systems
            .as_ref()
            .map(|_| (0..all.len()).map(|body| (body / all.each()) as f64).collect());
        for (name, values) in [("box", &all.periodic_box), ("system", &systems)] {
            let Some(values) = values else { continue };
            add(&mut zip, name, "<f8", &[values.len()], |out| {
                out.write_all(&little_endian(values))
            })?;
        }
        for (name, texts) in [("names", &all.names), ("species", &all.species)] {
            let Some(texts) = texts else { continue };
            let width = texts.iter().map(|text| text.chars().count()).fold(1, usize::max);
            let padded = texts
                .iter()
                .flat_map(|text| text.chars().chain(std::iter::repeat('\0')).take(width));
            let bytes: Vec<u8> = padded.flat_map(|c| u32::from(c).to_le_bytes()).collect();
            add(&mut zip, name, &format!("<U{width}"), &[texts.len()], |out| {
                out.write_all(&bytes)
            })?;
        }
        zip.finish().map(drop).map_err(io::Error::other)
    }
}

/// Reads `file` from its start. Reading all of it leaves it at its end again, where the next frame belongs.
fn rewound(file: &Waiting) -> io::Result<BufReader<&File>> {
    let mut file = file.get_ref().get_ref();
    file.rewind().map(|()| BufReader::new(file))
}

/// The arrays that have one number for each body.
pub(super) fn attributes(table: &Table) -> impl Iterator<Item = (&'static str, &Vec<f64>)> {
    let extras =
        [("charges", &table.charges), ("softenings", &table.softenings), ("radii", &table.radii)];
    let extras = extras.into_iter().filter_map(|(name, values)| Some((name, values.as_ref()?)));
    [("masses", &table.masses)].into_iter().chain(extras)
}

/// Sets the numbers of `table` to those of all ids in this `frame`, and gives its step and its time.
fn read_frame(archive: &Npz, frame: usize, table: &mut Table) -> Option<(u64, f64)> {
    // The numbers of one frame have this `rank`, and an array of no more serves all frames.
    let read = |name: &str, rank: usize| -> Option<Vec<f64>> {
        let (shape, bytes) = archive.stored(name)?;
        let length =
            shape.iter().rev().take(rank).try_fold(1_usize, |all, &side| all.checked_mul(side))?;
        let start = if shape.len() > rank { frame.checked_mul(length)? } else { 0 };
        let numbers = bytes.as_chunks::<8>().0.get(start..)?.get(..length)?;
        Some(numbers.iter().map(|&bytes| f64::from_le_bytes(bytes)).collect())
    };
    (table.positions, table.velocities) = (read("positions", 2)?, read("velocities", 2)?);
    table.masses = read("masses", 1)?;
    let count = table.len();
    table.ids = Some((0..count).collect());
    for (name, values) in [
        ("charges", &mut table.charges),
        ("softenings", &mut table.softenings),
        ("radii", &mut table.radii),
    ] {
        if let Some(values) = values {
            *values = read(name, 1).filter(|values| values.len() == count)?;
        }
    }
    let fits = [&table.positions, &table.velocities]
        .iter()
        .all(|all| all.len() == count * table.dimension)
        && [&table.names, &table.species].into_iter().flatten().all(|all| all.len() == count);
    fits.then_some((read("step", 0)?[0].to_bits(), read("time", 0)?[0]))
}

pub(super) fn little_endian(values: &[f64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

fn add(
    zip: &mut ZipArchiveWriter<impl Write>,
    name: &str,
    kind: &str,
    shape: &[usize],
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let name = format!("{name}.npy");
    let (mut entry, config) = zip.new_file(name.as_str()).start().map_err(io::Error::other)?;
    let mut out = config.wrap(&mut entry);
    let shape: String = shape.iter().map(|len| format!("{len},")).collect();
    let header = format!("{{'descr': '{kind}', 'fortran_order': False, 'shape': ({shape}), }}");
    // Version 1.0, with 118 bytes of header, so that the data starts at byte 128.
    out.write_all(b"\x93NUMPY\x01\x00\x76\x00")?;
    writeln!(out, "{header:<117}")?;
    write(&mut out)?;
    let (_, summary) = out.finish().map_err(io::Error::other)?;
    entry.finish(summary).map(drop).map_err(io::Error::other)
}
