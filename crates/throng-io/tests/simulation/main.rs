//! Tests of the files that simulations read and write. Python, NumPy, ASE and h5py
//! made the binary fixtures.

mod bodies;
mod cases;
mod formats;
#[cfg(feature = "hdf5")]
mod hdf5;
mod mutations;
mod outputs;
mod tables;

use std::io::Write;
use std::path::{Path, PathBuf};

use throng_io::FileError;
use throng_io::bodies::{Options, Table};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/simulation/fixtures").join(name)
}

/// Calls `read` on a file of the given name and contents.
fn with_file<T>(name: &str, bytes: impl AsRef<[u8]>, read: impl FnOnce(&Path) -> T) -> T {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, bytes).unwrap();
    read(&path)
}

fn read(name: &str, bytes: impl AsRef<[u8]>) -> Result<Table, FileError> {
    with_file(name, bytes, throng_io::bodies::read)
}

/// Reads `text` as `--columns` and `--skip` would.
fn read_with(text: impl AsRef<[u8]>, columns: &str, skip: usize) -> Result<Table, FileError> {
    let options = Options { columns: Some(columns.split(',').map(String::from).collect()), skip };
    with_file("a", text, |path| throng_io::bodies::read_with(path, &options))
}

/// Reads a sample that other people made, and that is not part of the repository.
fn outside(name: &str) -> Option<Result<Table, FileError>> {
    let path =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/cases/outside").join(name);
    if !path.exists() {
        // Written past the harness, which hides what a passing test prints.
        _ = writeln!(std::io::stderr(), "not tested, as it is absent: {}", path.display());
        return None;
    }
    Some(throng_io::bodies::read(&path))
}

#[track_caller]
fn refused<T: std::fmt::Debug>(result: Result<T, FileError>, parts: &[&str]) {
    let message = result.unwrap_err().to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message}\nlacks one of {parts:?}");
}

#[track_caller]
fn says(table: &Table, part: &str) {
    assert!(table.notices.iter().any(|notice| notice.contains(part)), "{:?}", table.notices);
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(bytes.as_ref()).unwrap();
    packer.finish().unwrap()
}

/// The mass and the kinetic energy of some bodies in three dimensions.
fn totals(table: &Table, bodies: std::ops::Range<usize>) -> [f64; 2] {
    let speed2 = |body: usize| table.velocities[3 * body..][..3].iter().map(|v| v * v).sum::<f64>();
    let kinetic = bodies.clone().map(|body| 0.5 * table.masses[body] * speed2(body)).sum();
    [table.masses[bodies].iter().sum(), kinetic]
}

/// The bodies in the fixtures.
fn pair() -> Table {
    Table {
        dimension: 3,
        masses: vec![2.0, 0.5],
        positions: vec![1.5, -2.0, 1000.0, 4.0, 5.0, 6.0],
        velocities: vec![0.25, 0.0, -1.0, 7.0, 8.0, 9.0],
        ..Table::default()
    }
}

fn motion(table: Table) -> Table {
    let Table { dimension, masses, positions, velocities, .. } = table;
    Table { dimension, masses, positions, velocities, ..Table::default() }
}
