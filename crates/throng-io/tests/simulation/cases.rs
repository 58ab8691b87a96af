//! Tables and XYZ files whose layout is easy to mistake, each in several spellings.

use throng_io::FileError;
use throng_io::bodies::{self, Table};

use crate::{fixture, motion, read, read_with, refused, says};

fn case(name: &str) -> Result<Table, FileError> {
    bodies::read(&fixture("cases").join(name))
}

fn text_of(name: &str) -> Vec<u8> {
    std::fs::read(fixture("cases").join(name)).unwrap()
}

/// Masses of 2 and 3 that are 4 apart, the second with speed 0.5: the energy is −1.125.
fn binary() -> Table {
    Table {
        dimension: 3,
        masses: vec![2.0, 3.0],
        positions: vec![0.0, 0.0, 0.0, 4.0, 0.0, 0.0],
        velocities: vec![0.0, 0.0, 0.0, 0.0, 0.5, 0.0],
        ..Table::default()
    }
}

const ROWS: &str = "2 0 0 0 0 0 0\n3 4 0 0 0 0.5 0\n";
const MASS_LAST: &str = "1 0 0 0 0 0 2\n5 0 0 0 0.5 0 3\n";

/// The same binary, as various programs lay it out.
pub const HEADERS: [&str; 19] = [
    "#name m x y z vy\nA 2,0 0,0 0 0 0\nB 3,0 4,0 0 0 0,5\n",
    "mass;x;y;z;vy\n2.000e+00;0;0;0;0\n3.000e+00;4.000e+00;0;0;5.000e-01\n",
    "2,0  0,0  0,0  0,0  0,0  0,0  0,0\n3,0  4,0  0,0  0,0  0,0  0,5  0,0\n",
    "   mass    x    y    z   vx   vy   vz\n0   2.0  0.0  0.0  0.0  0.0  0.0  0.0\n7   3.0  4.0  0.0  0.0  0.0  0.5  0.0",
    "mass x y z vx vy vz\n1 2 0 0 0 0 0 0\n2 3 4 0 0 0 0.5 0\n",
    "\"mass\",\"x\",\"y\",\"z\",\"vy\"\n\"Sun\",2,0,0,0,0\n\"Other star\",3,4,0,0,0.5\n",
    "\\epoch=2000\n\\ a remark\n|  mass|     x|     y|     z|    vy|\n|double|double|double|double|double|\n|      |      |      |      |      |\n|  null|  null|  null|  null|  null|\n    2.0    0.0    0.0    0.0    0.0 \n    3.0    4.0    0.0    0.0    0.5 \n",
    "| mass | x | y | z | vy |\n|:-----|--:|---|---|----|\n| 2 | 0 | 0 | 0 | 0 |\n| 3 | 4 | 0 | 0 | 0.5 |\n",
    "M_sun\t\tx_pc\ty_pc\tz_pc\tvy_km_s\n2\t\t\t0\t0\t0\t0\n3\t\t4\t0\t0\t0.5\n",
    "mass [kg] x [m] y [m] z [m] vy [m / s]\n2 0 0 0 0\n3 4 0 0 0.5\n",
    "#   1 vy  [km/s]\n#   2 x position\n#   3 y position\n#   4 z position\n#   5 mass of the star\n0 0 0 0 2\n0.5 4 0 0 3\n",
    "% Column 1: x\n% Column 2: y\n% Column 3: z\n% Column 4: mass\n% Column 5: vy\n0 0 0 2 0\n4 0 0 3 0.5\n",
    "# 1:x 2:y 3:z 4:mass 5:vy\n0 0 0 2 0\n4 0 0 3 0.5\n",
    "x, y, z, mass, vy\n0 0 0 2 0\n4 0 0 3 0.5\n",
    "name;mass;x;y;z;vy\nSun;2;0;0;0;0\n#2;3;4;0;0;0,5\n",
    "name mass x y z vy\n#a 2 0 0 0 0\n!b 3 4 0 0 0.5\n",
    "mass,x,y,z,vy,x_err,x_km\n2,0,0,0,0,1,7\n3,4,0,0,0.5,1,8\n",
    "Seed;3\nBodies,2\nmass,x,y,z,vy\n2,0,0,0,0\n3,4,0,0,0.5\n",
    "name,discovery date,T,mass,x,y,z,vy\nA,1781,5800,2,0,0,0,0\nB,1846,3000,3,4,0,0,0.5\n",
];

#[test]
fn headers_are_understood_however_they_are_written() {
    let files = [
        "columns-in-comments.txt",
        "hash-names.csv",
        "header-padded-with-tabs.txt",
        "unit-suffixes.csv",
        "row-names.txt",
    ];
    for text in files.map(text_of).into_iter().chain(HEADERS.map(Vec::from)) {
        let shown = String::from_utf8_lossy(&text);
        let table = read("a.txt", &text).unwrap_or_else(|error| panic!("{error}\n{shown}"));
        assert_eq!(motion(table), binary(), "{shown}");
    }
    let turned = case("commented-header.txt").unwrap();
    says(&turned, "not converted");
    assert_eq!(
        (turned.masses, turned.positions),
        (vec![2.0, 3.0], vec![1.0, 1.0, 0.0, 1.0, 5.0, 0.0])
    );
    assert_eq!(turned.velocities, [0.0, 0.0, 0.0, 0.5, 0.0, 0.0]);
    assert_eq!(case("hash-names.csv").unwrap().names.unwrap(), ["#1", "#2"]);
}

#[test]
fn units_are_never_dropped_unsaid() {
    let ecsv = "# %ECSV 1.0\n# ---\n# datatype:\n# - {name: x, unit: AU, datatype: float64}\n\
                # - {name: y, unit: AU, datatype: float64}\n# schema: astropy-2.0\nx y\n1.0 2.0\n";
    let ipac = "|     x|     y|\n|double|double|\n|    AU|    AU|\n|  null|  null|\n 1.0 2.0\n";
    for text in [ecsv, ipac, "x (AU),y (AU)\n1,2", "x_au,y_au\n1,2"] {
        says(&read("a", text).unwrap(), "units in the header are not converted");
    }
    assert!(!read("a", HEADERS[3]).unwrap().notices.concat().contains("units"));
}

#[test]
fn the_usual_order_yields_to_evidence() {
    for above in [
        "# positions, velocities and masses",
        "# first the position\n# then the velocity\n# and last the mass",
        "# x1 x2 x3 v1 v2 v3 m",
        "# m a e i Omega omega f",
        "# id r theta phi vr vt vp",
        "# alpha,beta,gamma,delta,epsilon,zeta,eta",
        "# x y z vx vy vz",
        "Lage Lage Lage Tempo Tempo Tempo Gewicht",
    ] {
        refused(read("a", format!("{above}\n{MASS_LAST}")), &["--columns", "--skip"]);
    }
    let ids = "1 5 0 0 0 0 0\n2 6 0 0 0 0 0\n3 7 0 0 0 0 0\n4 8 0 0 0 0 0\n";
    for text in
        [ids, "0 0 0 0 0 0 2\n4 0 0 0 0.5 0 3\n", "1 0 0 0 0 0 2\n4 0 0 0 1 0 2\n5 0 0 0 1 0 2\n"]
    {
        refused(read("a", text), &["mass", "--columns"]);
    }
    for above in [
        "# two bodies on a wide orbit here",
        "# masses in kg, positions in m, velocities in m/s",
        "# m x1 x2 x3 v1 v2 v3",
        "# col1 col2 col3 col4 col5 col6 col7",
        "# G = 1, dt = 0.01, N = 2",
        "A wide binary star",
        "2\n0.0",
    ] {
        let table = read("a", format!("{above}\n{ROWS}")).unwrap_or_else(|error| panic!("{error}"));
        assert_eq!(motion(table), binary(), "{above}");
    }
}

#[test]
fn columns_and_skip_are_the_way_out() {
    let id_first = "id,mass,x,y,z,vx,vy,vz";
    for (name, columns, skip) in [
        ("id-column.txt", id_first, 0),
        ("id-column-and-preamble.txt", "_,mass,x,y,z,vx,vy,vz", 3),
        ("numbered-header.csv", &id_first[3..], 1),
    ] {
        refused(case(name), &["--columns", "--skip"]);
        assert_eq!(motion(read_with(text_of(name), columns, skip).unwrap()), binary(), "{name}");
    }
    refused(case("mass-last.txt"), &["--columns", "--skip"]);
    let moved = read_with(text_of("mass-last.txt"), "x,y,z,vx,vy,vz,mass", 0).unwrap();
    let positions = vec![-2.0, 0.0, 0.0, 2.0, 0.0, 0.0];
    assert_eq!(moved, Table { positions, ..binary() });

    let renamed = read_with(format!("a b c d e f g\n{ROWS}"), &id_first[3..], 0).unwrap();
    says(&renamed, "line 1 is skipped");
    assert_eq!(motion(renamed), binary());
    refused(read_with(text_of("numbered-header.csv"), &id_first[3..], 0), &["--skip 1"]);
    refused(read_with(ROWS, id_first, 0), &["names 8 columns, but the table has 7"]);
    refused(read_with(ROWS, "mass,x,x,z,_,_,_", 0), &["mean the same"]);
    refused(read_with(ROWS, id_first, 2), &["nothing is left"]);
    refused(read_with("skipped\n1 2\n3 oops\n", "x,y", 1), &["line 3, column y"]);
    let array =
        read_with(std::fs::read(fixture("bodies.npy")).unwrap(), "mass,_,_,_,x,y,z", 0).unwrap();
    assert_eq!(array.positions, crate::pair().velocities);
}

#[test]
fn several_moments_are_not_more_bodies() {
    refused(case("several-dates.csv"), &["line 3", "column date (JD)"]);
    for heading in
        ["t", "epoch", "JD", "Date", "time", "time_yr", "step", "frame", "year", "obs_date"]
    {
        for [early, late] in [["1", "2"], ["2024-01-01", "2024-01-02"]] {
            let text = format!(
                "id,{heading},x,y\n1,{early},0,0\n2,{early},1,0\n1,{late},0,1\n2,{late},1,1\n"
            );
            refused(read("a", text), &["line 4", &format!("column {heading}")]);
        }
    }
    refused(read("a", "t,x,y\n0,1,2\n1,3,4\n"), &["column t"]);
    assert_eq!(read_with("t,x,y\n0,1,2\n1,3,4\n", "_,x,y", 0).unwrap().len(), 2);
    says(&read("a", "name,epoch,x,y\nA,1,1,2\nB,2,3,4\n").unwrap(), "`epoch` differs");
}

#[test]
fn rows_that_are_left_out_are_counted() {
    says(&read("a", "Run 3\n# x y\n1.5 2\n").unwrap(), "line 1 is skipped as a title");
    let table =
        read("a", "Moons\nname,m,x,y\nIo,1,2,3\n#Europa,1,4,5\n,,,\n# Leda,1,6,7\n# a note\n")
            .unwrap();
    assert_eq!(table.len(), 1);
    says(&table, "line 1 is skipped as a title");
    says(&table, "2 lines, from line 4 on, are skipped as a comment");
    says(&table, "line 5 is skipped as empty");
    says(&read("a", format!("#1 1 1 1 1 1 1\n{ROWS}")).unwrap(), "line 1 is skipped as a comment");
    refused(read("a", format!("1 1 1\n{ROWS}")), &["line 1", "--skip"]);
    refused(read("a", "m x y\n5 1 2 3\n7 4 5 6\n"), &["3 columns, but this row has 4"]);
}

#[test]
fn too_many_columns_name_the_limit() {
    for (header, extra, limit) in
        [("m,x,y", 1022, "1024"), ("1,2,3", 2000, "1024"), ("m,x,y", 1 << 20, "limit")]
    {
        let text = format!("{header}{0}\n1,2,3{0}\n", ",7".repeat(extra));
        refused(read("a", text), &["more columns than the limit", limit]);
    }
}

#[test]
fn a_box_is_found_in_the_comment() {
    let files = ["cell-in-comment.xyz", "lattice-round-off.xyz", "two-atoms.dump"].map(case);
    let remarks = [
        "box: 10 10 10",
        "Cell = [10, 10, 10]",
        "step 5, box 10.0 x 10.0 x 10.0",
        "box_size=10",
        "# CELL(H): 10 0 0 0 10 0 0 0 10 Step: 0",
        "unit cell (Angstrom): 10 10 10 90.00001 90 89.99999",
    ];
    let others =
        remarks.map(|remark| read("a.xyz", format!("2\n{remark}\nAr 0.5 0 0\nAr 9 0 0\n")));
    for (index, table) in files.into_iter().chain(others).enumerate() {
        let table = table.unwrap();
        assert_eq!(table.periodic_box, Some(vec![10.0; 3]), "{index}");
        assert_eq!(table.positions, [0.5, 0.0, 0.0, 9.0, 0.0, 0.0]);
    }
    for remark in ["box 2 of 5", "supercell: 2 2 2", "10 10 10"] {
        let table = read("a.xyz", format!("1\n{remark}\nAr 0 0 0\n")).unwrap();
        says(&table, "may speak of a box");
        assert_eq!(table.periodic_box, None);
    }
    refused(read("a.xyz", "1\nCELL(abcABC): 9 9 9 90 90 120\nAr 0 0 0\n"), &["rectangular"]);
}

#[test]
fn a_box_may_be_open_along_some_axes() {
    let open = f64::INFINITY;
    assert_eq!(case("slab.xyz").unwrap().periodic_box, Some(vec![10.0, 10.0, open]));
    let atom = |remark: &str| read("a.xyz", format!("1\n{remark}\nAr 0 0 0\n"));
    for (remark, edges) in [
        ("Lattice=\"8 0 0 0 9 0 0 0 0\" pbc=\"T T F\"", [8.0, 9.0, open]),
        ("Lattice=\"8 0 0 0 9 0 3 3 20\" pbc=[True, True, False]", [8.0, 9.0, open]),
        ("Lattice=\"0 0 0 0 0 0 0 0 7\" pbc=\"F F T\"", [open, open, 7.0]),
        ("pbc=\".T. .F. .T.\" cell: 8 9 10", [8.0, open, 10.0]),
        ("cell: 8 9 inf", [8.0, 9.0, open]),
    ] {
        assert_eq!(atom(remark).unwrap().periodic_box, Some(edges.into()), "{remark}");
    }
    refused(atom("Lattice=\"8 0 0 4 9 0 0 0 7\" pbc=\"T T F\""), &["rectangular"]);
    refused(atom("Lattice=\"8 0 0 0 0 0 0 0 7\" pbc=\"T T F\""), &["must be positive"]);
    refused(atom("Lattice=\"8 0 0 0 9 0 0 0 7\" pbc=\"T F\""), &["each of 3 axes"]);
    refused(read("a.csv", "x,y,box_x,box_y\n0,0,8,-inf\n"), &["not positive"]);
}

#[test]
fn molecules_are_read_with_what_surrounds_them() {
    for (name, notice) in
        [("zero-lattice.xyz", "no size"), ("trailing-lines.xyz", "2 lines, from line 5")]
    {
        let table = case(name).unwrap();
        says(&table, notice);
        assert_eq!(
            (table.positions, table.periodic_box),
            (vec![0.0, 0.0, 0.0, 1.5, 0.0, 0.0], None)
        );
    }
    refused(read("a.xyz", "1\n\nH 0 0 0\nH 1 0 0\n"), &["line 4", "check the count"]);
    let argon = case("momenta-without-masses.xyz").unwrap();
    says(&argon, "atomic weight");
    assert_eq!(argon.masses, [39.948; 2]);
    assert!(
        (argon.velocities[0] - 0.01).abs() < 1e-17 && (argon.velocities[3] + 0.01).abs() < 1e-17
    );
    refused(
        read("a.xyz", "1\nProperties=species:S:1:pos:R:3:momenta:R:3\nQ 0 0 0 1 0 0\n"),
        &["add a mass"],
    );
}
