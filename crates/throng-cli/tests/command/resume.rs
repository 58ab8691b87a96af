//! Checkpoints under kills, full disks and damage.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use throng::Key;

use crate::{Folder, numbers};

pub const FLUID: &str = "simulate --preset lj-fluid --bodies 108 --backend ndarray --dt 0.004 --compensated --method cells \
                     --integrator langevin --temperature 1.5 --seed 5";

/// Takes the saved run on, and checks it against one that was never stopped.
pub fn assert_ends_as_if_whole(folder: &Folder) {
    let steps = folder.saved_steps().unwrap() + 5;
    let resumed = folder.json("resume saved --steps 5 --final resumed.csv");
    let whole = folder.json(&format!("{FLUID} --steps {steps} --final whole.csv"));
    assert_eq!(folder.read("resumed.csv"), folder.read("whole.csv"));
    assert!(
        ["steps", "time", "energy_initial", "energy_final"]
            .iter()
            .all(|key| resumed[key] == whole[key])
    );
}

#[test]
fn a_run_that_is_killed_twenty_times_ends_with_the_same_bits() {
    let folder = Folder::with("");
    for kill in 0..20 {
        // It saves after every few steps, so many kills land in a write.
        let mut child = folder.under_way(&format!(
            "{} --checkpoint-every 0",
            if kill == 0 { FLUID } else { "resume saved" }
        ));
        sleep(Duration::from_micros(Key::new(1).fold_in(kill).seed() % 30_000));
        child.kill().unwrap();
        assert!(!child.wait().unwrap().success());
    }
    assert_ends_as_if_whole(&folder);
}

#[test]
#[cfg(unix)]
fn a_write_that_runs_out_of_room_leaves_the_last_checkpoint() {
    let folder = Folder::with("");
    folder.run(&format!("{FLUID} --steps 3 --checkpoint saved")).unwrap();
    let before = fs::read(folder.path("saved")).unwrap();
    // A limit on the size of files fails a write part way, as a full disk does.
    let line = "resume saved --steps 3 --checkpoint saved";
    let output = folder.command_after("ulimit -f 4", line).output().unwrap();
    assert!(
        output.status.code() == Some(1)
            && String::from_utf8_lossy(&output.stderr).contains("saved: cannot write")
    );
    assert_eq!((fs::read(folder.path("saved")).unwrap(), folder.names().len()), (before, 2));
}

/// The fixtures were written by the first release, and are never made again.
#[test]
fn checkpoints_of_format_1_go_on() {
    let folder = Folder::with("");
    for (bytes, line) in [
        (&include_bytes!("fixtures/fluid-1.checkpoint")[..], FLUID),
        (
            include_bytes!("fixtures/planets-1.checkpoint"),
            "simulate --preset solar-system --backend ndarray --dt 0.001 --integrator radau15",
        ),
    ] {
        fs::write(folder.path("saved"), bytes).unwrap();
        assert_eq!(folder.saved_steps(), Some(10));
        let ends = [("resume saved", "resumed.csv"), (line, "whole.csv")].map(|(line, name)| {
            folder.run(&format!("{line} --until 0.1 --final {name}")).unwrap();
            let unnamed = folder.read(name).replace(|c: char| c.is_alphabetic() && c != 'e', "");
            unnamed.split([',', '\n']).filter_map(|field| field.parse().ok()).collect::<Vec<f64>>()
        });
        // Another processor may round differently from the one that wrote them.
        assert!(ends[0].len() >= 63 && ends[0].len() == ends[1].len());
        assert!(
            ends[0].iter().zip(&ends[1]).all(|(resumed, whole)| (resumed - whole).abs() < 1e-11)
        );

        let damaged = |at: usize, byte: u8| {
            fs::write(folder.path("saved"), [&bytes[..at], &[byte], &bytes[at + 1..]].concat())
                .unwrap();
            folder.run("resume saved --steps 1").unwrap_err()
        };
        assert!(damaged(900, !bytes[900]).contains("damaged") && damaged(8, 2).contains("newer"));
    }
}

#[test]
fn a_run_goes_on_in_another_precision() {
    let folder = Folder::with("");
    folder.run("simulate --preset figure-eight --backend ndarray --dt 0.01 --steps 5 --checkpoint saved").unwrap();
    assert_eq!(folder.json("resume saved --steps 5 --final double.csv")["precision"], "f64");
    assert_eq!(
        folder.json("resume saved --steps 5 --final single.csv --backend auto --precision f32")["precision"],
        "f32"
    );
    let [single, double] = ["single.csv", "double.csv"].map(|name| numbers(&folder.read(name)));
    assert!(
        single != double
            && single.iter().zip(double).all(|(single, double)| (single - double).abs() < 1e-6)
    );
}
