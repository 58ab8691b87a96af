//! No mutation of a valid file makes a reader panic, hang or allocate without bound.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use throng_io::checkpoint::Checkpoint;

use crate::{bodies::SPELLINGS, fixture, read, with_file};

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
    SPELLINGS.iter().map(|&text| ("a.txt", text.into())).chain(files).collect()
}

proptest! {
    #![proptest_config(seeded(5000))]

    #[test]
    fn mutated_bodies_are_sound_or_refused((name, bytes) in select(samples()), edits in edits()) {
        match bounded(|| read(name, mutate(bytes, edits))) {
            Ok(table) => {
                prop_assert!(!table.is_empty() && table.masses.iter().all(|&mass| mass >= 0.0));
                prop_assert!(throng_io::bodies::write_csv(&table, &mut std::io::sink()).is_ok());
            }
            Err(error) => prop_assert!(error.to_string().contains(name)),
        }
    }

    #[test]
    fn mutated_checkpoints_are_refused(edits in edits()) {
        let whole = std::fs::read(fixture("format-1.checkpoint")).unwrap();
        let mut bytes = mutate(whole.clone(), edits);
        prop_assert_eq!(bounded(|| with_file("a", &bytes, Checkpoint::read)).is_ok(), bytes == whole);
        // With the checksum mended, the damage reaches the parser.
        bytes.truncate(bytes.len().saturating_sub(4));
        let mut sum = flate2::Crc::new();
        sum.update(&bytes);
        bytes.extend(sum.sum().to_le_bytes());
        let _ = bounded(|| with_file("a", &bytes, Checkpoint::read));
    }
}
