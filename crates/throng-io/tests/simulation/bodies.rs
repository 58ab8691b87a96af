//! Tables as people save them, tables that must be refused, and round trips.

use proptest::prelude::*;
use throng_io::bodies::{self, Table, write_csv};

use crate::{fixture, gzip, motion, mutations, pair, read, with_file};

pub const SPELLINGS: [&str; 10] = [
    "mass,x,y,z,vx,vy,vz\n2,1.5,-2,1000,0.25,0,-1\n0.5,4,5,6,7,8,9\n",
    "\u{feff}sep=;\r\nM;X;Y;Z;VX;VY;VZ\r\n2;1,5;-2;1.000,0;0,25;0;-1\r\n;;;;;;\r\n0,5;4;5;6;7;8;9",
    "Run 3, in x and y\r\rName\tv_x\tv_y\tv_z\tMass (kg)\tx\ty\tz\ra b\t.25\t0\t−1\t2\t1.5\t-2\t1e3\r\t7\t8\t9\t.5\t4\t5\t6",
    "# two bodies\n 2 1.5 -2 1.0D+03 0.25 0 -1 # first\n\n 0.5 4 5 6 7 8 9\n",
    "# Columns: x y z vx vy vz m in AU and years\n1.5 -2 1.0+003 0.25 0 -1 2\n4 5 6 7 8 9 0.5\n",
    "name, m, x, y, z, vx, vy, vz,\n \"a,\n\"\"b\", 2, \"1.5\", -2, \"1,000.0\", 0.25, 0, -1,\nc,0.5,4,5,6,7,8,9\n",
    ",mass,x,y,z,vx,vy,vz\n0,2,1.5,-2,1000,0.25,0,-1\n1,0.5,4,5,6,7,8,9\n",
    "```\nmass,x,y,z,vx,vy,vz\nkg,m,m,m,m/s,m/s,m/s\n２,1.5,-2,1000,0.25,0,-1\n0.5,4,5,6,7,8,9\n```\n",
    "2,1.5,-2,1000,0.25,0,-1\n0.5,4,5,6,7,8,9\n",
    "2\nProperties=species:S:1:pos:R:3:mass:R:1:vel:R:3\nH 1.5 -2 1000 2 0.25 0 -1\nH 4 5 6 0.5 7 8 9\n",
];

#[test]
fn every_spelling_and_encoding_gives_the_same_bodies() {
    for text in SPELLINGS {
        let little = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
        let wide = text.chars().flat_map(|c| u32::from(c).to_le_bytes()).collect();
        for bytes in [text.as_bytes().to_vec(), little, big, wide, gzip(text)] {
            let table = read("a.txt", bytes).unwrap_or_else(|error| panic!("{error}\n{text}"));
            assert_eq!(motion(table), pair(), "{text}");
        }
    }
    let western = read("a.csv", b"name,m,x,y\nC\xe9r\xe8s\x99,1,2,3").unwrap();
    assert_eq!(western.names.unwrap(), ["Cérès™"]);
}

#[test]
fn files_from_numpy_and_ase_are_read() {
    for name in ["bodies.npy", "bodies.npz", "ase.xyz"] {
        assert_eq!(motion(bodies::read(&fixture(name)).unwrap()), pair(), "{name}");
    }
    let atoms = bodies::read(&fixture("ase.xyz")).unwrap();
    assert_eq!(atoms.periodic_box.unwrap(), [3.0, 4.0, 5.0]);
    assert_eq!(atoms.species.unwrap(), ["Ar", "He"]);
}

#[test]
fn what_is_assumed_is_said() {
    let table = read("a.xyz", "1\n\nH 0 0 0\n1\n  cell: 8 9 10\nH 1 2 3\n").unwrap();
    assert_eq!(
        (table.positions, table.periodic_box),
        (vec![1.0, 2.0, 3.0], Some(vec![8.0, 9.0, 10.0]))
    );
    assert_eq!(
        table.notices,
        ["there are no masses, so each is 1", "there are 2 frames, and the last is used"]
    );
    let flat = read("a.csv", "m,x,y,speed\n1,2,3,4").unwrap();
    assert_eq!((flat.dimension, flat.velocities), (2, vec![0.0; 2]));
    assert_eq!(flat.notices, ["these columns are not used: `speed`", "vx, vy not given, and so 0"]);
}

#[test]
fn faults_are_named_and_placed() {
    for (text, message) in [
        ("", "holds no table"),
        ("m,x,y\n", "no bodies"),
        ("m,x,y\n1,2,3\n-1,2,3", "line 3, column m: the mass -1.0 is negative"),
        ("m,x,y\r\n1,NaN,3", "line 2, column x: the value is NaN"),
        ("m,x,y\n1,2,1e999", "line 2, column y: the value is infinite"),
        ("m,x,y\n1,,3", "line 2, column x: the value is missing"),
        ("m,x,y\n1,2", "line 2, column 3: the table has 3 columns, but this row has 2"),
        ("m,x,y\n1,2,5,3", "line 2, column 4: the table has 3 columns, but this row has 4"),
        ("m,x,y\n#N/A,2,3\n1,2,3", "line 2, column m: `#N/A` is not a number"),
        ("m,x,y,name\n1,2,3,\"a\n4,5,6,b", "line 2, column 4: a quote is never closed"),
        ("m;x;y\n1;1.234;3", "line 2, column x: the decimal mark of `1.234` is ambiguous"),
        ("m\tx\ty\n1\t1,234\t3", "line 2, column x: the decimal mark of `1,234` is ambiguous"),
        ("m;x;y\n1,5;2.5;3", "column x: `2.5` has a decimal point"),
        ("m,mass,x,y\n1,1,2,3", "line 1: `m` and `mass` mean the same"),
        ("m,x,y,vz\n1,2,3,4", "have no z"),
        ("m,x,y,px,py\n1,2,3,4,5", "`px` may be a velocity"),
        ("mass_ratio,x,y\n5,2,3", "`mass_ratio` may be a mass"),
        ("1 2 3 4\n", "4 columns without names are ambiguous"),
        ("a,b,c,d,e,f,g\n1,2,3,4,5,6,7", "line 1: no header names"),
        ("time,m,x,y\n0,1,2,3\n1,1,2,3", "line 3, column time"),
        ("name,m,x,y\na,1,2,3\nTotal,1,2,3", "line 3: the last row looks like totals"),
        ("3\n\nH 0 0 0\n", "the count is 3, but the file ends after 1"),
        ("99999999999\n\nH 0 0 0\n", "more bodies than the limit"),
        ("1\nLattice=\"1 0 0 1 1 0 0 0 1\"\nH 0 0 0\n", "line 2: the box must be rectangular"),
    ] {
        let error = read("a.txt", text).expect_err(text).to_string();
        assert!(error.contains("a.txt") && error.contains(message), "{text}\n{error}");
    }
}

#[test]
fn an_oversized_file_is_refused_unread() {
    let error = with_file("a.csv", "", |path| {
        std::fs::File::create(path).unwrap().set_len(bodies::MAX_FILE_BYTES + 1).unwrap();
        bodies::read(path).unwrap_err()
    });
    assert!(error.to_string().contains("limit of 2048 MiB"), "{error}");
}

fn csv(table: &Table) -> String {
    let mut bytes = Vec::new();
    write_csv(table, &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

#[test]
fn names_stay_text_in_a_spreadsheet() {
    let text = csv(&Table { names: Some(vec!["=1+1".into(), "007".into()]), ..pair() });
    let rows = [
        "mass,x,y,z,vx,vy,vz,name",
        "2.0,1.5,-2.0,1000.0,0.25,0.0,-1.0,'=1+1",
        "0.5,4.0,5.0,6.0,7.0,8.0,9.0,'007",
    ];
    assert_eq!(text.lines().collect::<Vec<_>>(), rows);
    assert!(write_csv(&Table { dimension: 2, ..pair() }, &mut Vec::new()).is_err());
}

proptest! {
    #![proptest_config(mutations::seeded(1000))]

    #[test]
    fn a_written_table_reads_back(
        dimension in 2..=3_usize,
        numbers in prop::collection::vec(any::<f64>(), 12),
        texts in prop::collection::vec("([-'\"=#,;| \t\r\n1é]|x|y|z|m|vx|May){0,12}", 4),
    ) {
        let sizes: Vec<f64> = numbers.iter().map(|value| value.abs()).collect();
        let table = Table {
            dimension,
            masses: sizes[..2].into(),
            positions: numbers[..2 * dimension].into(),
            velocities: numbers[6..][..2 * dimension].into(),
            names: Some(texts[..2].into()),
            species: Some(texts[2..].into()),
            charges: Some(numbers[3..5].into()),
            softenings: Some(sizes[5..7].into()),
            periodic_box: Some(vec![0.1; dimension]),
            radii: Some(sizes[3..5].into()),
            ..Table::default()
        };
        // Unlike `==`, the digits tell 0 from -0.
        prop_assert_eq!(format!("{:?}", read("a.csv", csv(&table)).unwrap()), format!("{table:?}"));
    }
}
