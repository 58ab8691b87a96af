//! The field's formats, gzip, formats that are refused by name, and whatever Throng writes.

use std::fs;

use serde_json::json;
use throng_io::bodies::Table;
use throng_io::checkpoint::{Checkpoint, Values};
use throng_io::trajectory::Writer;

use crate::{
    fixture, gzip, motion, outside, pair, read, read_with, refused, says, totals, with_file,
};

pub const DUMP: &str = "ITEM: TIMESTEP\n0\nITEM: NUMBER OF ATOMS\n1\nITEM: BOX BOUNDS pp pp pp
0 1\n0 1\n0 1\nITEM: ATOMS id x y z\n1 0 0 0
ITEM: TIME\n0.5\nITEM: TIMESTEP\n100\nITEM: NUMBER OF ATOMS\n2\nITEM: BOX BOUNDS xy xz yz pp pp pp
-4 4 0\n0 10 0\n0 2000 0\nITEM: ATOMS id type mass q xs yu z vx vy vz v_x
10 2 0.5 -1 1 5 6 7 8 9 77\n9 1 2 1 0.6875 -2 1000 0.25 0 -1 77\n";

pub const DATA: &str = "Two ions\n\n2 atoms\n2 atom types\n\n-4 4 xlo xhi\n0 10 ylo yhi # a note
0 2000 zlo zhi\n\nMasses\n\n1 2 # light\n2 0.5\n\nPair Coeffs # lj/cut\n\n1 1 1\n2 1 1\n
Atoms # charge\n\n10 2 -1.0 4 5 6 0 0 0\n9 1 1.0 1.5 -2 1000 0 1 0\n\nVelocities\n\n9 0.25 0 -1\n10 7 8 9\n";

pub const HORIZONS_CSV: &str = "Target body name: Mars (499)    {source: mar097}
Center body name: Sun (10)\nOutput units    : AU-D\n X= 9 Y= 9 Z= 9\n*****
   JDTDB,   Calendar Date (TDB),   X,   Y,   Z,   VX,   VY,   VZ,\n*****\n$$SOE
2460000.5, A.D. 2023-Feb-25 00:00:00.0000,  1.5E+00, -2.0E+00,  1.0E+03,  2.5E-01,  0.0E+00, -1.0E+00,
2460001.5, A.D. 2023-Feb-26 00:00:00.0000,  1, 1, 1, 1, 1, 1,\n$$EOE\n";

pub const HORIZONS_BLOCKS: &str = "Target body name: Venus (299)\nCenter body name: Sun (10)
Output units    : AU-D\n*****\nJDTDB\n   X     Y     Z\n   VX    VY    VZ\n   LT    RG    RR\n*****\n$$SOE
2460000.5 = A.D. 2023-Feb-25 00:00:00.0000 TDB \n X = 4.0E+00 Y = 5.0E+00 Z = 6.0E+00
 VX= 7.0E+00 VY= 8.0E+00 VZ= 9.0E+00\n LT= 1.0E-02 RG= 2.0E+00 RR=-5.0E-04\n$$EOE\n";

/// The pair of ions in the dump and the data file.
fn ions() -> Table {
    let (species, charges) = (Some(vec!["1".into(), "2".into()]), Some(vec![1.0, -1.0]));
    Table { species, charges, periodic_box: Some(vec![8.0, 10.0, 2000.0]), ..pair() }
}

fn unnoticed(table: Table) -> Table {
    Table { notices: Vec::new(), ..table }
}

#[test]
fn a_lammps_dump_gives_its_last_frame_in_the_order_of_ids() {
    let table = read("a", DUMP).unwrap();
    says(&table, "2 frames");
    assert_eq!(unnoticed(table), ions());
    assert_eq!(read("a", DUMP.replace("pp pp pp", "ff ss fm")).unwrap().periodic_box, None);
    let slab = read("a", DUMP.replace("pp pp pp", "pp fs pp")).unwrap();
    assert_eq!(slab.periodic_box, Some(vec![8.0, f64::INFINITY, 2000.0]));
    for (from, to, message) in [
        ("yz pp pp pp", "yz pp ff", "for each axis"),
        ("-4 4 0", "-4 4 1", "triclinic"),
        ("ATOMS\n2", "ATOMS\n3", "cut short after 2 of 3"),
        ("ATOMS\n2", "ATOMS\n1", "more atoms than"),
        ("\n10 2", "\n9 2", "atom 9 is also on line"),
        ("-1 77\n", "-1 77\nITEM: TIMESTEP\n", "cut short"),
    ] {
        refused(read("a", DUMP.replace(from, to)), &[message]);
    }
}

#[test]
fn a_lammps_data_file_gives_masses_and_velocities() {
    let table = read("a", DATA).unwrap();
    says(&table, "`Pair Coeffs`");
    assert_eq!(unnoticed(table), ions());
    assert_eq!(unnoticed(read("a", DATA.replace(" # charge", "")).unwrap()), ions());
    let unclear = DATA.replace(" # charge", "").replace("-1.0", "1").replace("1.0", "2");
    refused(read("a", &unclear), &["atom style", "--columns"]);
    assert_eq!(motion(read_with(unclear, "id,type,_,x,y,z,_,_,_", 0).unwrap()), pair());
    for (from, to, message) in [
        ("2 atoms", "3 atoms", "says 3 atoms"),
        ("2 0.5\n", "", "no mass is given for type `2`"),
        ("10 7 8 9", "11 7 8 9", "ids of the velocities"),
        ("zhi\n", "zhi\n1 0 0 xy xz yz\n", "triclinic"),
    ] {
        refused(read("a", DATA.replace(from, to)), &[message]);
    }
}

#[test]
fn each_horizons_table_is_a_body_at_its_first_date() {
    let labels = ["VX=", "VY=", "VZ=", "X =", "Y =", "Z =", "LT=", "RG=", "RR="];
    let bare =
        labels.iter().fold(HORIZONS_BLOCKS.to_owned(), |text, label| text.replace(label, " "));
    for blocks in [HORIZONS_BLOCKS, &bare] {
        let table = read("a", [HORIZONS_CSV, blocks].concat()).unwrap();
        says(&table, "2 dates, and the first is used: `2460000.5`");
        assert_eq!(table.names.as_ref().unwrap(), &["Mars (499)", "Venus (299)"]);
        assert_eq!(motion(table), Table { masses: vec![1.0; 2], ..pair() });
    }
    for (from, to, message) in [
        ("AU-D", "KM-S", "`KM-S` where the first has `AU-D`"),
        ("2460000.5", "2460007.5", "one date"),
        (" X =", " EC=", "ask for a vector table"),
        ("$$EOE", "", "cut short"),
    ] {
        refused(
            read("a", HORIZONS_CSV.to_owned() + &HORIZONS_BLOCKS.replace(from, to)),
            &[message],
        );
    }
}

/// The pair as a dark particle and a star, with `size` bytes for each coordinate.
pub fn tipsy(big_endian: bool, size: usize) -> Vec<u8> {
    let single = |value: &f64| (*value as f32).to_le_bytes().to_vec();
    let coordinate =
        |value: &f64| if size == 8 { value.to_le_bytes().to_vec() } else { single(value) };
    let mut numbers = vec![0.5_f64.to_le_bytes().to_vec()];
    numbers.extend([2_u32, 3, 0, 1, 1, 0].map(|count| count.to_le_bytes().to_vec()));
    let Table { masses, positions, velocities, .. } = pair();
    for (body, extras) in [&[0.125, -7.0][..], &[0.02, 3.0, 0.25, -7.0]].into_iter().enumerate() {
        numbers.push(single(&masses[body]));
        numbers.extend(
            positions[3 * body..][..3].iter().chain(&velocities[3 * body..][..3]).map(coordinate),
        );
        numbers.extend(extras.iter().map(single));
    }
    numbers.iter_mut().filter(|_| big_endian).for_each(|bytes| bytes.reverse());
    numbers.concat()
}

#[test]
fn tipsy_is_read_in_either_byte_order_and_precision() {
    let (species, softenings) = (Some(vec!["dark".into(), "star".into()]), Some(vec![0.125, 0.25]));
    let mut unpadded = tipsy(false, 4);
    unpadded.drain(28..32);
    for bytes in [tipsy(true, 4), tipsy(false, 4), tipsy(true, 8), unpadded] {
        let want = Table { species: species.clone(), softenings: softenings.clone(), ..pair() };
        assert_eq!(unnoticed(read("a", &bytes).unwrap()), want);
        refused(read("a", &bytes[..bytes.len() - 1]), &["Tipsy", "cut short"]);
        refused(read_with(bytes, "x,y", 0), &["Tipsy", "leave out --columns"]);
    }
}

#[test]
fn other_peoples_files_are_read() {
    if let Some(king) = outside("king_soft.bin").map(Result::unwrap) {
        let [mass, kinetic] = totals(&king, 0..king.len());
        assert_eq!(king.len(), 36_000);
        assert!(
            (mass - 25.054064).abs() < 1e-6 && (kinetic - 32.655804).abs() < 1e-6,
            "{mass} {kinetic}"
        );
    }
    if let Some(salt) = outside("nacl.lammpstrj").map(Result::unwrap) {
        assert_eq!(salt.len(), 512);
        assert!((salt.periodic_box.unwrap()[0] - 22.560801).abs() < 1e-9);
    }
    if let Some(atoms) = outside("molid.lmp").map(Result::unwrap) {
        assert_eq!((atoms.len(), &atoms.positions[..3]), (12, &[4.253, 12.759, 63.506001][..]));
    }
    if let Some(ceres) = outside("horizons-ceres.txt").map(Result::unwrap) {
        says(&ceres, "4 dates");
        assert!(ceres.len() == 1 && (ceres.positions[0] + 0.8354726583797).abs() < 1e-13);
    }
    if let Some(snapshot) = outside("gadget-format-1.bin") {
        refused(snapshot, &["Gadget snapshot in binary format 1"]);
    }
}

#[test]
fn gzip_is_unpacked_within_a_limit() {
    let files =
        ["bodies.npy", "bodies.npz", "ase.xyz"].map(|name| fs::read(fixture(name)).unwrap());
    for bytes in files.into_iter().chain([DUMP.into(), tipsy(true, 4), checkpoint(1)]) {
        assert_eq!(motion(read("a.gz", gzip(&bytes)).unwrap()), pair());
        refused(read("a.gz", &gzip(&bytes)[..40]), &["a.gz", "cut short"]);
    }
    refused(read("a.gz", gzip(b"\x93NUMPY")), &["a.gz", "truncated"]);
    // 4 GiB of digits, as many members in one file.
    let member = {
        let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
        std::io::Write::write_all(&mut packer, &vec![b'1'; 1 << 20]).unwrap();
        packer.finish().unwrap()
    };
    refused(read("a.gz", member.repeat(4096)), &["unpacks to more than the limit"]);
}

#[test]
fn formats_that_are_not_read_are_named() {
    for (bytes, name) in [
        (&b"\0\x01\0\0\x02\0\0\0"[..], "Gadget"),
        (b"SIMPLE  =                    T", "FITS"),
        (b"PAR1\x15\x04", "Parquet"),
        (b"BZh91AY&SY\x01", "bzip2"),
        (b"T\0\0\0CORD\x01\0\0\0", "DCD"),
        (b"[{\"x\":1,\"y\":2}]", "JSON"),
        (b"ATOM      1  N   ALA A   1      11.104   6.134  -6.504  1.00  0.00           N\nEND\n", "PDB"),
        (b"water\n 1\n    1SOL     OW    1   0.126   1.624   1.679\n 1.8 1.8 1.8\n", "GRO"),
        (b"Ar\n1.0\n5 0 0\n0 5 0\n0 0 5\nAr\n1\nCartesian\n0 0 0\n", "POSCAR"),
        (&trajectory("a.pvd"), "VTK"),
    ] {
        refused(read("a", bytes), &[name, "not read"]);
    }
}

fn labelled() -> Table {
    Table { names: Some(vec!["Io".into(), "Cérès".into()]), ..ions() }
}

/// A trajectory of two frames, in the format that `name` ends in.
pub fn trajectory(name: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    let mut writer = Writer::create(&path).unwrap();
    writer.push(0, 0.0, &Table { positions: vec![0.0; 6], ..labelled() }).unwrap();
    writer.push(5, 0.5, &labelled()).unwrap();
    writer.finish().unwrap();
    fs::read(path).unwrap()
}

/// The pair, as a simulation of this many `systems` saves it.
pub fn checkpoint(systems: usize) -> Vec<u8> {
    let Table { masses, positions, velocities, .. } = pair();
    let arrays = [("masses", masses), ("positions", positions), ("velocities", velocities)];
    let saved = Checkpoint {
        header: json!({"dimension": 3, "systems": systems, "steps": 7}),
        arrays: arrays.map(|(name, values)| (name.into(), Values::F64(values))).into(),
    };
    with_file("a", "", |path| saved.write(path).map(|()| fs::read(path).unwrap())).unwrap()
}

#[test]
fn what_throng_writes_is_a_start() {
    for name in ["a.csv", "a.xyz", "a.npz"] {
        let table = read(name, trajectory(name)).unwrap();
        says(&table, "2 frames, and the last is used");
        assert_eq!(unnoticed(table), labelled(), "{name}");
    }
    let text = String::from_utf8(trajectory("a.csv")).unwrap();
    refused(read("a", text.trim_end().rsplit_once('\n').unwrap().0), &["line 4", "cut short"]);
    let saved = read("a", checkpoint(1)).unwrap();
    says(&saved, "step 7");
    assert_eq!(unnoticed(saved), pair());
    refused(read("a", checkpoint(2)), &["2 systems"]);
}
