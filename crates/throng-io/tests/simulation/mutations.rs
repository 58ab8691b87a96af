//! No mutation of a valid file makes a reader panic, hang or allocate without bound.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use throng_io::array::TableFile;
use throng_io::checkpoint::Checkpoint;

use crate::{bodies::SPELLINGS, cases, fixture, formats, gzip, read, with_file};

thread_local!(static REQUESTED: Cell<usize> = const { Cell::new(0) });

/// Adds up the bytes that each thread asks for.
struct Meter;

#[global_allocator]
static METER: Meter = Meter;

#[allow(unsafe_code)]
// SAFETY: every call is passed on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Meter {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        REQUESTED.set(REQUESTED.get().saturating_add(layout.size()));
        // SAFETY: the caller's promises are those that `System` needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: `pointer` came from `System`, with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn bounded<T>(read: impl FnOnce() -> T) -> T {
    REQUESTED.set(0);
    let result = read();
    assert!(REQUESTED.get() < 8 << 20, "{} bytes were requested", REQUESTED.get());
    result
}

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// A place, how many bytes to remove there, and what to put in.
type Edit = (Index, usize, Vec<u8>);

fn edits() -> impl Strategy<Value = Vec<Edit>> {
    let tokens = vec![
        "",
        "\"",
        "\n",
        "\r",
        ",",
        ";",
        " ",
        "#",
        "-",
        ":",
        "=",
        "é",
        "9999999",
        "99999999999999999999",
    ];
    let insert =
        prop_oneof![select(tokens).prop_map(Vec::from), any::<u8>().prop_map(|byte| vec![byte])];
    let removed = prop_oneof![4 => 0..2_usize, 1 => 0..300_usize];
    prop::collection::vec((any::<Index>(), removed, insert), 1..4)
}

fn mutate(mut bytes: Vec<u8>, edits: Vec<Edit>) -> Vec<u8> {
    for (place, removed, insert) in edits {
        let at = place.index(bytes.len() + 1);
        bytes.splice(at..bytes.len().min(at + removed), insert);
    }
    bytes
}

fn samples() -> Vec<(&'static str, Vec<u8>)> {
    let files = ["bodies.npy", "bodies.npz", "ase.xyz"]
        .map(|name| (name, std::fs::read(fixture(name)).unwrap()));
    let cases = std::fs::read_dir(fixture("cases")).unwrap().map(|entry| entry.unwrap().path());
    let mut cases: Vec<_> = cases.map(|path| ("a.txt", std::fs::read(path).unwrap())).collect();
    cases.sort();
    let texts = SPELLINGS.iter().chain(&cases::HEADERS).map(|&text| ("a.txt", text.into()));
    texts.chain(files).chain(cases).collect()
}

/// A valid file of each of the field's formats, and of each that Throng writes.
fn field_samples() -> Vec<(&'static str, Vec<u8>)> {
    let texts = [formats::DUMP, formats::DATA, formats::HORIZONS_CSV, formats::HORIZONS_BLOCKS];
    let binary = [formats::tipsy(true, 4), formats::tipsy(false, 8), gzip(formats::DUMP)];
    let written = ["a.csv", "a.npz"].map(formats::trajectory);
    texts
        .map(Vec::from)
        .into_iter()
        .chain(binary)
        .chain(written)
        .map(|bytes| ("a.dat", bytes))
        .collect()
}

fn is_sound_or_refused(name: &str, bytes: Vec<u8>) -> Result<(), TestCaseError> {
    match bounded(|| read(name, bytes)) {
        Ok(table) => {
            prop_assert!(!table.is_empty() && table.masses.iter().all(|&mass| mass >= 0.0));
            prop_assert!(throng_io::bodies::write_csv(&table, &mut std::io::sink()).is_ok());
        }
        Err(error) => prop_assert!(error.to_string().contains(name)),
    }
    Ok(())
}

/// Binary formats hold offsets, so most insertions are refused at once. Overwriting goes deeper.
fn overwrites() -> impl Strategy<Value = Vec<Edit>> {
    let byte = prop_oneof![any::<u8>(), select(vec![0, 1, 0x7f, 0x80, 0xff])];
    prop::collection::vec((any::<Index>(), Just(1), byte.prop_map(|byte| vec![byte])), 1..6)
}

/// A checkpoint with its checksum mended, so that the damage reaches the parser.
fn mended(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.truncate(bytes.len().saturating_sub(4));
    let mut sum = flate2::Crc::new();
    sum.update(&bytes);
    bytes.extend(sum.sum().to_le_bytes());
    bytes
}

proptest! {
    #![proptest_config(seeded(5000))]

    #[test]
    fn mutated_bodies_are_sound_or_refused((name, bytes) in select(samples()), edits in edits()) {
        is_sound_or_refused(name, mutate(bytes, edits))?;
    }

    #[test]
    fn mutated_files_of_the_field_are_sound_or_refused(
        (name, bytes) in select(field_samples()),
        edits in prop_oneof![edits(), overwrites()],
    ) {
        is_sound_or_refused(name, mutate(bytes, edits))?;
    }

    #[cfg(feature = "hdf5")]
    #[test]
    fn mutated_hdf5_is_sound_or_refused(
        bytes in select(crate::hdf5::samples()),
        edits in prop_oneof![1 => edits(), 9 => overwrites()],
    ) {
        is_sound_or_refused("a.hdf5", mutate(bytes, edits))?;
    }

    #[test]
    fn mutated_checkpoints_give_sound_bodies_or_none(
        bytes in Just(formats::checkpoint(1)),
        edits in overwrites(),
    ) {
        is_sound_or_refused("a.saved", mended(mutate(bytes, edits)))?;
    }

    #[test]
    fn mutated_tables_of_numbers_are_whole_or_refused((_, bytes) in select(samples()), edits in edits()) {
        let read = |path: &std::path::Path| throng_io::array::CsvTable::read(path, None);
        if let Ok(table) = bounded(|| with_file("a", mutate(bytes, edits), read)) {
            let columns = (0..table.names().len()).filter_map(|at| table.select(&[at]).ok());
            let rows: Vec<_> = columns.map(|column| column.shape()[0]).collect();
            prop_assert!(rows.iter().all(|&count| count == rows[0]));
        }
    }

    #[test]
    fn mutated_checkpoints_are_refused(edits in edits()) {
        let whole = std::fs::read(fixture("format-1.checkpoint")).unwrap();
        let bytes = mutate(whole.clone(), edits);
        prop_assert_eq!(bounded(|| with_file("a", &bytes, Checkpoint::read)).is_ok(), bytes == whole);
        let _ = bounded(|| with_file("a", mended(bytes), Checkpoint::read));
    }
}
