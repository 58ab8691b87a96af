//! Snapshots in Gadget's HDF5 layout.

use throng_io::bodies::{Table, write_hdf5};

use crate::{fixture, gzip, motion, outside, pair, read, refused, says, totals};

fn written(table: &Table) -> Vec<u8> {
    let mut bytes = Vec::new();
    write_hdf5(table, &mut bytes).unwrap();
    bytes
}

fn texts(words: [&str; 2]) -> Option<Vec<String>> {
    Some(words.map(String::from).into())
}

fn flat() -> Table {
    Table {
        dimension: 2,
        positions: vec![0.1, -0.0, 0.3, 1e-300],
        velocities: vec![1.0, 2.0, 3.0, 4.0],
        names: texts(["=Cérès, 1", ""]),
        species: texts(["PartType2", "PartType1"]),
        charges: Some(vec![1.0, -1.0]),
        softenings: Some(vec![0.1, 0.0]),
        periodic_box: Some(vec![3.0, 4.0]),
        ..pair()
    }
}

/// A file from h5py, with a table of masses, packing and several number types, and one of ours.
pub fn samples() -> Vec<Vec<u8>> {
    vec![std::fs::read(fixture("gadget.hdf5")).unwrap(), written(&flat())]
}

#[test]
fn a_file_from_h5py_is_read() {
    let bytes = &samples()[0];
    let table = read("a", gzip(bytes)).unwrap();
    says(&table, "BoxSize [2000.0] is not used");
    assert_eq!((&table.species, &table.periodic_box), (&texts(["PartType1", "PartType4"]), &None));
    assert_eq!(motion(table), pair());
    refused(read("a", &bytes[..bytes.len() / 2]), &["HDF5", "damaged"]);
}

#[test]
fn a_written_snapshot_reads_back() {
    let typed = Table {
        species: texts(["PartType1", "PartType2"]),
        periodic_box: Some(vec![5.0; 3]),
        ..pair()
    };
    for table in [pair(), flat(), typed] {
        assert_eq!(format!("{:?}", read("a", written(&table)).unwrap()), format!("{table:?}"));
    }
    refused(read("a", written(&Table { masses: vec![1.0, -1.0], ..pair() })), &["negative"]);
}

#[test]
fn the_colliding_galaxies_have_their_masses_and_energies() {
    let Some(table) = outside("galaxy_collision_IC.hdf5").map(Result::unwrap) else { return };
    assert_eq!(table.len(), 60_000);
    for (bodies, want) in
        [(0..40_000, [41.853548, 373911.04]), (40_000..60_000, [4.650394, 46905.99])]
    {
        let [mass, kinetic] = totals(&table, bodies);
        assert!(
            (mass - want[0]).abs() < 1e-6 && (kinetic - want[1]).abs() < 0.01,
            "{mass} {kinetic}"
        );
    }
}
