//! Trajectories that are saved, abandoned and continued.

use std::fs;
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use throng_io::bodies::Table;
use throng_io::trajectory::Writer;

use crate::pair;

const NAMES: [&str; 4] = ["a.xyz", "a.csv", "a.npz", "a.pvd"];

fn push(writer: &mut Writer, steps: std::ops::Range<u64>) {
    for step in steps {
        let table = Table { velocities: vec![step as f64 / 7.0; 6], ..pair() };
        writer.push(step, step as f64 / 10.0, &table).unwrap();
    }
}

/// Every file in `folder` and below it, in order.
fn files(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|e| e.unwrap().path()).collect();
    paths.sort();
    paths
        .into_iter()
        .flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] })
        .collect()
}

/// The contents of those files, without the random name of a `.pvd`'s folder.
fn contents(folder: &Path) -> Vec<Vec<u8>> {
    let read = |path: &PathBuf| match fs::read_to_string(path) {
        Ok(text) => {
            let mut parts = text.split("-frames-");
            let first = parts.next().unwrap().to_owned();
            parts.fold(first, |all, part| all + &part[6..]).into_bytes()
        }
        Err(_) => fs::read(path).unwrap(),
    };
    files(folder).iter().map(read).collect()
}

fn in_one_go(name: &str, frames: u64) -> Vec<Vec<u8>> {
    let folder = tempfile::tempdir().unwrap();
    let mut writer = Writer::create(&folder.path().join(name)).unwrap();
    push(&mut writer, 0..frames);
    writer.finish().unwrap();
    contents(folder.path())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// Each part saves some frames and then writes others, of which none, some or all reach the file.
    #[test]
    fn a_trajectory_in_parts_equals_one_in_one_go(
        format in 0..4_usize,
        parts in prop::collection::vec((0..5_u64, 0..600_u64, any::<bool>()), 1..4),
    ) {
        let folder = tempfile::tempdir().unwrap();
        let (path, mut frames) = (folder.path().join(NAMES[format]), 1);
        let mut writer = Writer::create(&path).unwrap();
        push(&mut writer, 0..1);
        for (saved, lost, finished) in parts {
            push(&mut writer, frames..frames + saved);
            frames += saved;
            let bookmark = writer.save().unwrap();
            prop_assert!(contents(folder.path()) == in_one_go(NAMES[format], frames));
            push(&mut writer, 1000..1000 + lost);
            if finished { writer.finish().unwrap() } else { drop(writer) }
            writer = Writer::resume(&path, &bookmark, &pair()).unwrap();
        }
        writer.finish().unwrap();
        prop_assert!(contents(folder.path()) == in_one_go(NAMES[format], frames));
    }
}

#[test]
fn a_damaged_file_is_refused_or_made_whole() {
    for name in NAMES {
        let folder = tempfile::tempdir().unwrap();
        let (path, whole) = (folder.path().join(name), in_one_go(name, 2));
        let mut writer = Writer::create(&path).unwrap();
        push(&mut writer, 0..2);
        let (bookmark, mut refusals) = (writer.save().unwrap(), 0);
        drop(writer);
        for file in files(folder.path()) {
            let bytes = fs::read(&file).unwrap();
            for at in (0..bytes.len()).step_by(23) {
                let flipped = [&bytes[..at], &[!bytes[at]], &bytes[at + 1..]].concat();
                for damaged in [&flipped[..], &bytes[..at]] {
                    fs::write(&file, damaged).unwrap();
                    // Damage to what is written anew anyway, such as a footer, does no harm.
                    if let Ok(writer) = Writer::resume(&path, &bookmark, &pair()) {
                        writer.finish().unwrap();
                        assert!(contents(folder.path()) == whole, "{file:?} at {at}");
                    } else {
                        assert_eq!(fs::read(&file).unwrap(), damaged);
                        refusals += 1;
                    }
                }
            }
            fs::write(&file, bytes).unwrap();
        }
        assert!(refusals > 10, "{name}");
    }
}

#[test]
fn a_refusal_to_continue_names_its_cause() {
    let folder = tempfile::tempdir().unwrap();
    let refusal = |name: &str, bookmark: &str, table: &Table| {
        Writer::resume(&folder.path().join(name), bookmark, table).unwrap_err().to_string()
    };
    let [(text, busy), (archive, _)] = ["a.csv", "a.npz"].map(|name| {
        let mut writer = Writer::create(&folder.path().join(name)).unwrap();
        assert!(writer.save().unwrap_err().to_string().contains("no frames"));
        push(&mut writer, 0..2);
        (writer.save().unwrap(), writer)
    });
    assert!(refusal("a.csv", &text, &pair()).contains("still writing"));
    drop(busy);
    let charged = Table { charges: Some(vec![1.0; 2]), ..pair() };
    assert!(refusal("a.csv", &text, &charged).contains("bodies differ"));
    let heavier = Table { masses: vec![3.0; 2], ..pair() };
    assert!(refusal("a.npz", &archive, &heavier).contains("bodies differ"));
    assert!(refusal("a.csv", &archive, &pair()).contains("would be lost"));
    assert!(refusal("a.csv", "trajectory 3 5", &pair()).contains("newer"));
    assert!(refusal("a.csv", "{}", &pair()).contains("not one that"));
    let endless = format!("trajectory 1 {0} 0 {0} 0", u64::MAX);
    assert!(refusal("a.npz", &endless, &pair()).contains("would be lost"));
}

#[test]
fn a_draft_in_use_is_not_taken_for_a_stale_one() {
    for name in NAMES {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(name);
        let mut writer = Writer::create(&path).unwrap();
        push(&mut writer, 0..3);
        drop(Writer::create(&path).unwrap());
        writer.finish().unwrap();
        assert!(contents(folder.path()) == in_one_go(name, 3), "{name}");
    }
}

/// A sync waits for the disk, and the kernel counts each wait of a thread.
#[test]
#[cfg(target_os = "linux")]
fn frames_do_not_wait_for_the_disk() {
    let waits = || -> u64 {
        let status = fs::read_to_string("/proc/thread-self/status").unwrap();
        let count = status.lines().find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"));
        count.unwrap().trim().parse().unwrap()
    };
    for name in NAMES {
        // The system's temporary folder is often memory, where a sync is free.
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let (mut writer, before) = (Writer::create(&folder.path().join(name)).unwrap(), waits());
        push(&mut writer, 0..1000);
        writer.finish().unwrap();
        assert!(waits() - before < 500, "{name}: {} waits", waits() - before);
    }
}
