//! Runs that meet a limit of the system, which must not abort or panic.

use crate::Folder;

const RUN: &str = "simulate --backend ndarray --dt 0.01 --steps 2 --threads 1 --preset";

/// The exit status, and the lines of standard error that are neither progress nor notes.
fn ending(folder: &Folder, setup: &str, line: &str) -> (Option<i32>, Vec<String>) {
    let output = folder.command_after(setup, line).output().unwrap();
    let errors = String::from_utf8(output.stderr).unwrap();
    let lines =
        errors.lines().filter(|line| !line.starts_with("using") && !line.starts_with("note"));
    (output.status.code(), lines.map(Into::into).collect())
}

#[test]
fn too_many_bodies_are_one_clear_error() {
    let folder = Folder::with("");
    for (kilobytes, bodies) in [
        (4_000_000, "plummer --bodies 100000000"),
        (4_000_000, "galaxy-collision --bodies 100000000"),
        (4_000_000, "lj-fluid --bodies 100000000 --precision f32"),
        (4_000_000, "plummer --bodies 18446744073709551615"),
        // These bodies fit, but their run does not.
        (600_000, "lj-fluid --bodies 4000000 --method cells --integrator rk4 --compensated"),
    ] {
        let (status, lines) =
            ending(&folder, &format!("ulimit -v {kilobytes}"), &format!("{RUN} {bodies}"));
        assert!(status == Some(1) && lines.len() == 1, "{bodies}: {status:?} {lines:?}");
        assert!(lines[0].starts_with("error: ") && lines[0].contains("fit in memory"), "{lines:?}");
    }
}

#[test]
fn a_full_standard_error_changes_no_outcome() {
    let folder = Folder::with("mass,x,y,charge\n1,0,0,1\n1,1,0,1\n");
    for (line, status) in [
        (&*format!("{RUN} lj-fluid --bodies 108 --profile --final last.csv"), 0),
        ("forces in.csv --backend ndarray", 0),
        ("forces absent.csv --backend ndarray", 1),
        ("forces --no-such-flag", 2),
    ] {
        assert_eq!(ending(&folder, "exec 2>/dev/full", line).0, Some(status), "{line}");
    }
    assert_eq!(folder.read("last.csv").lines().count(), 109);
}

#[test]
fn a_full_standard_output_is_named() {
    let folder = Folder::with("mass,x,y,z,vx,vy,vz\n1,0,0,0,0,0,0\n");
    for line in [&*format!("{RUN} figure-eight"), "forces in.csv --backend ndarray"] {
        let (status, lines) = ending(&folder, "exec >/dev/full", line);
        assert!(status == Some(1) && lines.len() == 1, "{lines:?}");
        assert!(lines[0].starts_with("error: cannot write to standard output"), "{lines:?}");
    }
}
