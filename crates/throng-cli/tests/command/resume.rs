//! Checkpoints under kills, interruptions, full disks and damage.

use std::fs;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use throng::Key;
use throng::sim::Checkpoint;

use crate::{Folder, numbers};

const FLUID: &str = "simulate --preset lj-fluid --bodies 108 --backend ndarray --dt 0.004 --compensated --method cells \
                     --integrator langevin --temperature 1.5 --seed 5";

fn saved_steps(folder: &Folder) -> Option<u64> {
    folder.path("saved").exists().then(|| Checkpoint::read(folder.path("saved")).unwrap().steps())
}

/// Starts a run without end, and waits until its checkpoint has moved on.
fn under_way(folder: &Folder, line: &str) -> Child {
    let (before, line) =
        (saved_steps(folder), format!("{line} --steps 1000000000 --checkpoint saved"));
    let mut child = folder.command(&line).stderr(Stdio::null()).spawn().unwrap();
    while saved_steps(folder) == before {
        assert!(child.try_wait().unwrap().is_none(), "`{line}` ended");
        sleep(Duration::from_millis(1));
    }
    child
}

/// Takes the saved run on, and checks it against one that was never stopped.
fn assert_ends_as_if_whole(folder: &Folder) {
    let steps = saved_steps(folder).unwrap() + 5;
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
        // It saves after every step, so most kills land in a write.
        let mut child = under_way(
            &folder,
            &format!("{} --checkpoint-every 0", if kill == 0 { FLUID } else { "resume saved" }),
        );
        sleep(Duration::from_micros(Key::new(1).fold_in(kill).seed() % 30_000));
        child.kill().unwrap();
        assert!(!child.wait().unwrap().success());
    }
    assert_ends_as_if_whole(&folder);
}

#[test]
#[cfg(unix)]
fn ctrl_c_saves_the_run_and_its_trajectory() {
    let folder = Folder::with("");
    let mut child = under_way(&folder, &format!("{FLUID} --trajectory run.xyz --every 50"));
    sleep(Duration::from_millis(100));
    assert!(
        Command::new("sh")
            .arg("-c")
            .arg(format!("kill -INT {}", child.id()))
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert!(folder.read("run.xyz").contains(&format!("step={}", saved_steps(&folder).unwrap())));
    assert!(
        folder
            .run("resume saved --steps 1 --trajectory run.xyz")
            .unwrap_err()
            .contains("would be lost")
    );
    assert_ends_as_if_whole(&folder);
}

#[test]
#[cfg(unix)]
fn a_write_that_runs_out_of_room_leaves_the_last_checkpoint() {
    let folder = Folder::with("");
    folder.run(&format!("{FLUID} --steps 3 --checkpoint saved")).unwrap();
    let before = fs::read(folder.path("saved")).unwrap();
    // A limit on the size of files fails a write part way, as a full disk does.
    let script = "trap '' XFSZ; ulimit -f 4; exec \"$0\" resume saved --steps 3 --checkpoint saved";
    let output = Command::new("sh")
        .args(["-c", script, env!("CARGO_BIN_EXE_throng")])
        .current_dir(&folder.0)
        .output()
        .unwrap();
    assert!(
        output.status.code() == Some(1)
            && String::from_utf8_lossy(&output.stderr).contains("saved: cannot write")
    );
    assert_eq!(
        (fs::read(folder.path("saved")).unwrap(), fs::read_dir(&folder.0).unwrap().count()),
        (before, 2)
    );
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
        assert_eq!(saved_steps(&folder), Some(10));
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
