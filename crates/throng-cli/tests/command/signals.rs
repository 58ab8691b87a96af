//! Signals, sent to runs that the tests start.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::thread::sleep;
use std::time::Duration;

use crate::continuing::assert_whole;
use crate::resume::{FLUID, assert_ends_as_if_whole};
use crate::{ENDLESS, Folder};

/// Has `command` start with SIGHUP not ignored, even if the tests themselves run under `nohup`.
pub fn hear_hang_ups(command: &mut Command) {
    // SAFETY: between `fork` and `exec` only `signal` is called, which is safe to call there.
    #[allow(unsafe_code)]
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGHUP, libc::SIG_DFL);
            Ok(())
        });
    }
}

fn send(child: &Child, signals: &[&str]) {
    let kills: Vec<_> = signals.iter().map(|name| format!("kill -{name} {}", child.id())).collect();
    assert!(
        Command::new("sh").args(["-c", &kills.join("; sleep 0.002; ")]).status().unwrap().success()
    );
}

/// A run whose trajectory is a pipe that is never read, so that it soon blocks and answers nothing.
fn stuck(folder: &Folder) -> (Child, std::fs::File) {
    assert!(Command::new("mkfifo").arg(folder.path("run.xyz")).status().unwrap().success());
    let pipe =
        std::fs::File::options().read(true).write(true).open(folder.path("run.xyz")).unwrap();
    let line = format!(
        "simulate --preset plummer --backend ndarray --dt 0.01 --trajectory run.xyz {ENDLESS}"
    );
    let child = folder.command(&line).stderr(std::process::Stdio::null()).spawn().unwrap();
    // The first frame is larger than the pipe, and is written once signals are listened for.
    std::io::Read::read_exact(&mut &pipe, &mut [0]).unwrap();
    (child, pipe)
}

#[test]
fn a_request_to_stop_saves_the_run_and_its_trajectory() {
    for signals in [&["INT"][..], &["TERM"], &["HUP"], &["TERM", "TERM"], &["TERM", "HUP", "INT"]] {
        let (folder, line) = (Folder::with(""), format!("{FLUID} --every 50"));
        let mut child = folder.under_way(&format!("{line} --trajectory run.xyz"));
        sleep(Duration::from_millis(50));
        send(&child, signals);
        assert_eq!(child.wait().unwrap().code(), Some(130), "{signals:?}");
        let step = folder.saved_steps().unwrap();
        assert_whole(&folder, "run.xyz", &line, step);
        folder.run("resume saved --steps 60 --trajectory run.xyz").unwrap();
        assert_whole(&folder, "run.xyz", &line, step + 60);
        assert_ends_as_if_whole(&folder);
    }
}

#[test]
fn only_a_signal_a_second_later_ends_the_program_at_once() {
    let folder = Folder::with("");
    let (mut child, _pipe) = stuck(&folder);
    send(&child, &["TERM", "TERM", "HUP"]);
    sleep(Duration::from_millis(1200));
    assert!(child.try_wait().unwrap().is_none());
    send(&child, &["TERM"]);
    assert_eq!(child.wait().unwrap().code(), Some(128 + 15));
}

#[test]
fn a_hang_up_that_was_ignored_stays_ignored() {
    let (folder, line) = (Folder::with(""), format!("{FLUID} {ENDLESS}"));
    let mut child = folder.start(folder.command_after("trap '' HUP", &line));
    send(&child, &["HUP"]);
    sleep(Duration::from_millis(700));
    assert!(child.try_wait().unwrap().is_none() && folder.saved_steps() == Some(1));
    send(&child, &["TERM"]);
    assert_eq!(child.wait().unwrap().code(), Some(130));
}

#[test]
fn a_signal_stops_the_drawing_and_keeps_all_else() {
    let folder = Folder::with("");
    std::fs::write(folder.path("a.gif"), "earlier").unwrap();
    let line = "simulate --preset figure-eight --backend ndarray --dt 0.01 --steps 1000 \
                --checkpoint saved --final last.csv --gif a.gif";
    let mut child = folder.start(folder.command(line));
    // The drawing has begun when the draft of the picture is beside the files that come before it.
    let drawing = |names: Vec<String>| names.len() == 5 && names.contains(&"last.csv".into());
    while !drawing(folder.names()) {
        assert!(child.try_wait().unwrap().is_none());
        sleep(Duration::from_millis(1));
    }
    send(&child, &["INT"]);
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_eq!(folder.names(), ["a.gif", "in.csv", "last.csv", "saved"]);
    assert_eq!((folder.read("a.gif").as_str(), folder.saved_steps()), ("earlier", Some(1000)));
}
