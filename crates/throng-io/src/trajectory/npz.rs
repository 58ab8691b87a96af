//! Trajectories as NumPy archives. Growing arrays wait in unnamed files until their length is known.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::path::Path;

use rawzip::ZipArchiveWriter;

use crate::atomic::folder_of;
use crate::bodies::Table;

#[derive(Debug)]
pub(super) struct Spool {
    /// Steps, times, positions and velocities.
    growing: [BufWriter<File>; 4],
    frames: usize,
    first: Table,
}

impl Spool {
    pub fn new(path: &Path) -> io::Result<Self> {
        // Beside the output, because the system's temporary folder is often memory.
        let file = || tempfile::tempfile_in(folder_of(path)).map(BufWriter::new);
        Ok(Self {
            growing: [file()?, file()?, file()?, file()?],
            frames: 0,
            first: Table::default(),
        })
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

    pub fn pack(self, out: impl Write) -> io::Result<()> {
        let mut zip = ZipArchiveWriter::new(out);
        let shape = [self.frames, self.first.len(), self.first.dimension];
        let kinds = [
            ("step", "<u8", 1),
            ("time", "<f8", 1),
            ("positions", "<f8", 3),
            ("velocities", "<f8", 3),
        ];
        for (file, (name, kind, rank)) in self.growing.into_iter().zip(kinds) {
            let mut file = file.into_inner().map_err(io::IntoInnerError::into_error)?;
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
fn fixed(table: &Table) -> [(&str, Option<&Vec<f64>>); 4] {
    [
        ("masses", Some(&table.masses)),
        ("charges", table.charges.as_ref()),
        ("softenings", table.softenings.as_ref()),
        ("box", table.periodic_box.as_ref()),
    ]
}

fn little_endian(values: &[f64]) -> Vec<u8> {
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
    // Version 1.0, with 118 bytes of header, so that the data starts at byte 128.
    out.write_all(b"\x93NUMPY\x01\x00\x76\x00")?;
    writeln!(out, "{header:<117}")?;
    io::copy(&mut data, &mut out)?;
    let (_, summary) = out.finish().map_err(io::Error::other)?;
    entry.finish(summary).map(drop).map_err(io::Error::other)
}
