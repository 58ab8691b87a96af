//! Trajectories and pictures.

use std::fs;

use crate::{Folder, numbers};

const RUN: &str = "simulate --preset figure-eight --backend ndarray --dt 0.01 --until 0.105";

#[test]
fn a_trajectory_holds_the_first_and_last_state_and_every_kth() {
    let folder = Folder::with("");
    folder.run(&format!("{RUN} --every 4 --trajectory run.csv --final last.csv")).unwrap();
    let (frames, last) = (numbers(&folder.read("run.csv")), numbers(&folder.read("last.csv")));
    let moments: Vec<_> = frames.chunks(30).map(|frame| [frame[0], frame[1]]).collect();
    assert_eq!(moments, [[0.0, 0.0], [4.0, 0.04], [8.0, 0.08], [11.0, 0.105]]);
    assert_eq!(
        frames[90..].chunks(10).flat_map(|row| &row[3..]).copied().collect::<Vec<_>>(),
        last
    );
}

#[test]
fn pictures_are_written() {
    let folder = Folder::with("");
    folder.run(&format!("{RUN} --gif a.gif --png a.png --energy-plot e.png")).unwrap();
    for (name, start) in [("a.gif", &b"GIF89a"[..]), ("a.png", b"\x89PNG"), ("e.png", b"\x89PNG")] {
        let bytes = fs::read(folder.path(name)).unwrap();
        assert!(bytes.starts_with(start) && bytes.len() > 2000, "{name}");
    }
}

#[test]
fn a_picture_under_the_name_of_another_format_is_refused() {
    let folder = Folder::with("");
    for (flag, name, format) in [
        ("--energy-plot", "e.svg", "PNG"),
        ("--energy-plot", "e.PDF", "PNG"),
        ("--energy-plot", "e.csv", "PNG"),
        ("--png", "a.gif", "PNG"),
        ("--png", "a.jpeg", "PNG"),
        ("--gif", "a.png", "GIF"),
        ("--gif", "a.mp4", "GIF"),
    ] {
        let message = folder.run(&format!("{RUN} {flag} {name}")).unwrap_err();
        assert!(message.contains(&format!("{name}: {flag} writes {format}")), "{message}");
    }
    folder.run(&format!("{RUN} --png a.PNG --energy-plot energy.0001")).unwrap();
    assert_eq!(folder.names(), ["a.PNG", "energy.0001", "in.csv"]);
}

#[test]
fn what_is_recorded_does_not_depend_on_where_blocks_end() {
    let folder = Folder::with("m,x,y,vx,vy\n1,0,0,0,0\n0.001,1,0,0,0.5\n");
    for run in [
        "--dt 0.0003 --steps 7777",
        "--dt -0.0003 --until -2.5",
        "--dt 0.001 --until 20 --integrator radau15",
    ] {
        // Blocks that the clock sizes, blocks of 20 steps or so, and single steps.
        let [timed, short, single] = [
            "--checkpoint saved",
            "--checkpoint saved --checkpoint-every 0.001",
            "--trajectory run.npz",
        ]
        .map(|pace| {
            let outputs = "--png a.png --energy-plot e.png --final last.csv";
            folder
                .run(&format!("simulate in.csv --backend ndarray {run} {outputs} {pace}"))
                .unwrap();
            ["a.png", "e.png", "last.csv"].map(|name| fs::read(folder.path(name)).unwrap())
        });
        assert!(timed == short && timed == single, "{run}");
    }
}

#[test]
fn a_run_that_blows_up_leaves_its_last_good_state() {
    let folder = Folder::with("m,x,y,vx,vy\n1e-30,-3,0,1,0\n1e-30,3,0,-1,0\n");
    let line = "simulate in.csv --backend ndarray --integrator symplectic-euler --dt 1 --steps 9";
    let message = folder
        .run(&format!("{line} --trajectory run.csv --checkpoint saved --final last.csv"))
        .unwrap_err();
    assert!(message.contains("step 4") && !folder.path("last.csv").exists(), "{message}");
    assert!(folder.read("run.csv").lines().last().unwrap().starts_with("3,3.0,1,"));
    assert_eq!(throng::sim::Checkpoint::read(folder.path("saved")).unwrap().steps(), 3);
}

#[test]
fn a_run_that_cannot_start_replaces_nothing() {
    let folder = Folder::with("");
    let line = "simulate --preset figure-eight --backend ndarray --dt 0.01 --trajectory run.csv --checkpoint saved";
    folder.run(&format!("{line} --steps 3")).unwrap();
    let contents = || ["run.csv", "saved"].map(|name| fs::read(folder.path(name)).unwrap());
    let before = contents();
    assert!(folder.run(&format!("{line} --until -1")).unwrap_err().contains("never lead"));
    assert_eq!(contents(), before);
}

#[test]
#[cfg(unix)]
fn the_final_state_can_share_standard_output() {
    let folder = Folder::with("");
    let out = fs::File::create(folder.path("out")).unwrap();
    assert!(
        folder
            .command(&format!("{RUN} --final /dev/stdout"))
            .stdout(out)
            .output()
            .unwrap()
            .status
            .success()
    );
    assert!(folder.read("out").starts_with("mass,x,") && folder.read("out").lines().count() == 6);
}
