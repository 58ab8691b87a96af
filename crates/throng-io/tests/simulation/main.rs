//! Tests of the files that simulations read and write. Python, NumPy and ASE made the fixtures.

mod bodies;
mod mutations;
mod outputs;

use std::path::{Path, PathBuf};

use throng_io::FileError;
use throng_io::bodies::Table;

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
