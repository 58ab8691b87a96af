//! The files that the command reads.

use std::fs;

use crate::{Folder, numbers};

const CASES: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../throng-io/tests/simulation/fixtures/cases");

fn case(name: &str) -> Folder {
    Folder::with(&fs::read_to_string(format!("{CASES}/{name}")).unwrap())
}

fn energy(folder: &Folder, arguments: &str) -> f64 {
    let line =
        format!("simulate {arguments} --dt 0.001 --steps 1 --backend ndarray --precision f64");
    folder.json(&line)["energy_initial"].as_f64().unwrap()
}

#[test]
fn the_cases_have_their_energies() {
    for name in [
        "commented-header.txt",
        "columns-in-comments.txt",
        "hash-names.csv",
        "header-padded-with-tabs.txt",
        "unit-suffixes.csv",
        "row-names.txt",
    ] {
        assert!((energy(&case(name), "in.csv") + 1.125).abs() < 1e-12, "{name}");
    }
    for name in [
        "cell-in-comment.xyz",
        "two-atoms.dump",
        "lattice-round-off.xyz",
        "zero-lattice.xyz",
        "trailing-lines.xyz",
    ] {
        let energy = energy(&case(name), "in.csv --force lj --cutoff 2.5");
        assert!((energy + 0.320336594).abs() < 1e-9, "{name}");
    }
}

#[test]
fn a_refusal_names_the_flags_that_mend_it() {
    for (name, flags) in [
        ("id-column.txt", "--columns id,mass,x,y,z,vx,vy,vz"),
        ("id-column-and-preamble.txt", "--skip 3 --columns _,mass,x,y,z,vx,vy,vz"),
        ("mass-last.txt", "--columns x,y,z,vx,vy,vz,mass"),
        ("numbered-header.csv", "--skip 1"),
    ] {
        let folder = case(name);
        let message = folder.run("forces in.csv --backend ndarray").unwrap_err();
        assert!(message.contains("--columns") && message.contains("--skip"), "{message}");
        assert!((energy(&folder, &format!("in.csv {flags}")) + 1.125).abs() < 1e-12, "{name}");
        let printed = folder.run(&format!("forces in.csv {flags} --backend ndarray")).unwrap();
        assert_eq!(numbers(&printed)[0], 3.0 / 16.0);
    }
}

#[test]
fn whatever_a_run_writes_starts_the_next() {
    let folder = case("unit-suffixes.csv");
    let run = |arguments: &str| {
        folder.run(&format!(
            "simulate {arguments} --dt 0.125 --steps 4 --backend ndarray --precision f64"
        ))
    };
    run("in.csv --final half.csv").unwrap();
    run("half.csv --final whole.csv").unwrap();
    for (flag, name) in [
        ("--trajectory", "run.csv"),
        ("--trajectory", "run.xyz"),
        ("--trajectory", "run.npz"),
        ("--checkpoint", "saved"),
        ("--final", "half.hdf5"),
    ] {
        run(&format!("in.csv {flag} {name}")).unwrap();
        run(&format!("{name} --final again.csv")).unwrap();
        assert_eq!(folder.read("again.csv"), folder.read("whole.csv"), "{name}");
    }
    assert!(fs::read(folder.path("half.hdf5")).unwrap().starts_with(b"\x89HDF"));
    run("in.csv --trajectory run.pvd").unwrap();
    assert!(run("run.pvd").unwrap_err().contains("VTK"));
}
