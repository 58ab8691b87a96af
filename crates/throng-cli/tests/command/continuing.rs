//! Trajectories and pictures that `resume` finds in its way.

use std::fs;
use std::path::Path;
use std::time::Duration;

use throng::Key;

use crate::Folder;
use crate::resume::FLUID;

const FORMATS: [&str; 4] = ["run.xyz", "run.csv", "run.npz", "run.pvd"];
const EIGHT: &str = "simulate --preset figure-eight --backend ndarray --dt 0.01";

/// All the bytes of a trajectory. The folder of a `.pvd` has a random name, which is left out.
fn contents(folder: &Folder, name: &str) -> Vec<u8> {
    if !name.ends_with(".pvd") {
        return fs::read(folder.path(name)).unwrap();
    }
    let index = folder.read(name);
    let frames = index.split_once("file=\"").unwrap().1.split_once('/').unwrap().0;
    let mut files: Vec<_> =
        fs::read_dir(folder.path(frames)).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    let bytes = files.iter().flat_map(|file| fs::read(file).unwrap());
    index.replace(frames, "").bytes().chain(bytes).collect()
}

/// Checks that the trajectory `name` is that of `line` run in one go to the same `step`, and that
/// nothing else has been left beside it.
pub fn assert_whole(folder: &Folder, name: &str, line: &str, step: u64) {
    let whole = Folder::with("");
    whole.run(&format!("{line} --steps {step} --trajectory {name} --checkpoint saved")).unwrap();
    assert!(contents(folder, name) == contents(&whole, name), "{name} differs at step {step}");
    assert_eq!(folder.names().len(), whole.names().len(), "{:?}", folder.names());
}

#[test]
fn twenty_kills_leave_the_trajectory_of_an_uninterrupted_run() {
    for (format, name) in (0..).zip(FORMATS) {
        let (folder, line) = (Folder::with(""), format!("{FLUID} --every 3"));
        for kill in 0..20 {
            let start = if kill == 0 { &line } else { "resume saved" };
            // Some kills land in a save, and others long after one.
            let interval = ["0", "0.01", "60"][kill as usize % 3];
            let mut child = folder
                .under_way(&format!("{start} --trajectory {name} --checkpoint-every {interval}"));
            let moment = Key::new(format).fold_in(kill).seed() % 60_000;
            std::thread::sleep(Duration::from_micros(moment));
            child.kill().unwrap();
            assert!(!child.wait().unwrap().success());
        }
        folder.run(&format!("resume saved --steps 4 --trajectory {name}")).unwrap();
        assert_whole(&folder, name, &line, folder.saved_steps().unwrap() + 4);
    }
}

#[test]
fn a_run_in_parts_has_no_frames_where_the_parts_meet() {
    for name in FORMATS {
        let (folder, line) = (Folder::with(""), format!("{EIGHT} --every 4"));
        let outputs = format!("--trajectory {name} --checkpoint saved");
        folder.run(&format!("{line} --steps 0 {outputs}")).unwrap();
        for steps in [5, 0, 3, 0, 2] {
            folder.run(&format!("resume saved --steps {steps} {outputs}")).unwrap();
            assert_whole(&folder, name, &line, folder.saved_steps().unwrap());
        }
    }
}

#[test]
fn trajectories_with_bookmarks_of_every_format_go_on() {
    [1, 2].into_iter().for_each(check_bookmarks);
}

/// The fixtures hold the frames of steps 0, 2 and 3, and are never made again.
fn check_bookmarks(version: u32) {
    fn copy(from: &Path, to: &Path) {
        fs::create_dir_all(to).unwrap();
        for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
            let (from, to) = (entry.path(), to.join(entry.file_name()));
            if from.is_dir() { copy(&from, &to) } else { fs::copy(from, to).map(drop).unwrap() }
        }
    }
    let folder = Folder::with("");
    let fixtures =
        format!("{}/tests/command/fixtures/bookmarks-{version}", env!("CARGO_MANIFEST_DIR"));
    copy(fixtures.as_ref(), &folder.path(""));
    let steps: Vec<u8> = [0_u64, 2, 4, 6].into_iter().flat_map(u64::to_le_bytes).collect();
    for name in FORMATS {
        let format = &name["run.".len()..];
        folder.run(&format!("resume {format}.checkpoint --steps 3 --trajectory {name}")).unwrap();
        let bytes = contents(&folder, name);
        let count = |part: &[u8]| bytes.windows(part.len()).filter(|&found| found == part).count();
        let times = ["0.02", "0.03", "0.04", "0.05", "0.06"].map(|time| match format {
            "xyz" => count(format!("Time={time} ").as_bytes()),
            "csv" => count(format!(",{time},0,").as_bytes()),
            _ => count(format!("timestep=\"{time}\"").as_bytes()),
        });
        assert!(
            if format == "npz" { count(&steps) == 1 } else { times == [1, 0, 1, 0, 1] },
            "{name}"
        );
    }
}

#[test]
fn a_resume_that_is_refused_or_cannot_start_changes_no_trajectory() {
    for name in FORMATS {
        let folder = Folder::with("");
        folder.run(&format!("{EIGHT} --steps 5 --checkpoint bare")).unwrap();
        let outputs = format!("--steps 5 --every 2 --trajectory {name} --checkpoint");
        folder.run(&format!("{EIGHT} --softening 0.1 {outputs} other")).unwrap();
        folder.run(&format!("{EIGHT} {outputs} saved")).unwrap();
        let before = contents(&folder, name);
        for (start, cause) in [
            ("bare --steps 1", "would be lost"),
            ("other --steps 1", "would be lost"),
            ("saved --until -1", "never lead"),
        ] {
            let message = folder.run(&format!("resume {start} --trajectory {name}")).unwrap_err();
            assert!(message.contains(cause) && contents(&folder, name) == before, "{message}");
        }
    }
}

#[test]
#[cfg(unix)]
fn a_trajectory_that_ran_out_of_room_is_continued() {
    for name in ["run.xyz", "run.csv", "run.npz"] {
        let folder = Folder::with("");
        let line = format!("{EIGHT} --trajectory {name} {}", crate::ENDLESS);
        let output = folder.command_after("ulimit -f 300", &line).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(message.contains(&format!("error: {name}: cannot write")), "{message}");
        assert!(name == "run.npz" || folder.read(name).ends_with('\n'));
        folder.run(&format!("resume saved --steps 4 --trajectory {name}")).unwrap();
        assert_whole(&folder, name, EIGHT, folder.saved_steps().unwrap() + 4);
    }
}

#[test]
fn the_next_run_removes_what_a_kill_left() {
    for name in FORMATS {
        let folder = Folder::with("");
        let line =
            format!("{EIGHT} --every 100 --steps 1000000000000 --trajectory {name} --png a.png");
        let mut child = folder.command(&line).stderr(std::process::Stdio::null()).spawn().unwrap();
        std::thread::sleep(Duration::from_millis(500));
        child.kill().unwrap();
        assert!(!child.wait().unwrap().success());
        folder.run(&format!("{EIGHT} --steps 3 --trajectory {name} --checkpoint saved")).unwrap();
        assert_whole(&folder, name, EIGHT, 3);
    }
}

#[test]
fn resume_draws_beside_the_pictures_that_exist() {
    let (folder, names) = (Folder::with(""), ["a.gif", "a.png", "e.png"]);
    let pictures = "--gif a.gif --png a.png --energy-plot e.png";
    folder.run(&format!("{EIGHT} --steps 6 --checkpoint saved {pictures}")).unwrap();
    let read = || names.map(|name| fs::read(folder.path(name)).unwrap());
    let before = read();
    folder.run(&format!("resume saved --steps 3 {pictures}")).unwrap();
    folder.run("resume saved --steps 2 --png a.png").unwrap();
    assert!(read() == before);
    for name in ["a-from-6.gif", "a-from-6.png", "e-from-6.png", "a-from-6-2.png"] {
        assert!(folder.path(name).is_file(), "{:?}", folder.names());
    }
}
