//! Sums of laws, Ewald sums, slabs, minimisation, the thermostat and the log.

use std::fs;
use std::time::Duration;

use throng::Key;

use crate::continuing::assert_whole;
use crate::{Folder, numbers};

const LIQUID: &str = "simulate --preset lj-fluid --bodies 108 --backend ndarray --dt 0.004 --tail \
                      --integrator nose-hoover --temperature 1.5 --relaxation 0.1";

/// Eight ions of rock salt with the spacing 1, in a box of side 2.
fn salt() -> String {
    let ion = |at: u32| {
        let (sign, species) =
            if at.count_ones().is_multiple_of(2) { (1, "Na") } else { (-1, "Cl") };
        format!("{species},1,{},{},{},0.0{at},0,0,{sign}\n", at & 1, at >> 1 & 1, at >> 2)
    };
    "species,mass,x,y,z,vx,vy,vz,charge\n".to_owned() + &(0..8).map(ion).collect::<String>()
}

fn energy(folder: &Folder, line: &str) -> f64 {
    let printed = folder.run(&format!("forces {line} --backend ndarray")).unwrap();
    numbers(&printed).iter().skip(3).step_by(4).sum()
}

fn lennard_jones(r: f64) -> f64 {
    4.0 * (r.powi(-12) - r.powi(-6))
}

#[test]
fn a_sum_of_laws_gives_each_its_own_flags() {
    let (folder, lj) =
        (Folder::with("species,mass,x,y,q\nA,2,0,0,1\nB,4,2,0,-3\n"), lennard_jones(2.0));
    for (flags, want) in [
        ("--force lj+coulomb", lj - 1.5),
        ("--force coulomb+lj --G 2 --cutoff 3 --method cells", lj - 3.0),
        ("--force gravity+coulomb --G 2 --method tree", -8.0 - 1.5),
        ("--force lj+gravity+coulomb --coulomb-constant 4 --epsilon 3", 3.0 * lj - 4.0 - 6.0),
        ("--force lj --cutoff 3 --pair A=1,1 --pair B=1,1 --pair A,B=1,1,1.9", 0.0),
    ] {
        let got = energy(&folder, &format!("in.csv {flags}"));
        assert!((got - want).abs() < 1e-13, "{flags}: {got}");
    }
    for (flags, cause) in [
        ("--force lj+lj", "twice"),
        ("--force lj+", "no law"),
        ("--force lj --ewald 1e-4", "gravity or coulomb"),
        ("--force coulomb --ewald 1e-4", "--box"),
        ("--ewald 1e-4 --box 5 --method tree", "no --ewald"),
        ("--force coulomb --G 2 --coulomb-constant 3", "--G has no effect"),
        ("--force lj --tail", "--cutoff"),
        ("--force lj --cutoff 2 --tail --box 5,inf", "open"),
        ("--box 5,-inf", "above 0"),
    ] {
        let message = folder.run(&format!("forces in.csv {flags}")).unwrap_err();
        assert!(message.contains(cause), "`{flags}` said: {message}");
    }
}

#[test]
fn rock_salt_has_madelungs_energy_and_resumes() {
    let folder = Folder::with(&salt());
    let got = energy(&folder, "in.csv --force coulomb --box 2 --ewald 1e-7 --G 2");
    assert!((got / 16.0 + 0.873782297).abs() < 1e-6, "{got}");
    let line = "simulate in.csv --backend ndarray --force lj+coulomb --sigma 0.8 --cutoff 0.99 --box 2 \
                --ewald 1e-4 --dt 0.01";
    let whole = folder.json(&format!("{line} --steps 9 --final whole.csv"));
    assert!(!whole["warnings"].to_string().contains("nearest images"), "{whole}");
    folder.run(&format!("{line} --steps 4 --checkpoint saved")).unwrap();
    folder.run("resume saved --steps 5 --final parts.csv").unwrap();
    assert_eq!(folder.read("parts.csv"), folder.read("whole.csv"));
}

#[test]
fn a_slab_stays_open_through_every_file() {
    let folder = Folder::with("x,y,z\n0.5,0,0\n9,0,0\n0.5,0,8.5\n");
    let law = "--force lj --cutoff 3";
    let line =
        format!("simulate in.csv {law} --box 10,10,inf --backend ndarray --dt 0.01 --steps 0");
    folder.run(&format!("{line} --checkpoint saved --trajectory a.xyz --final a.csv")).unwrap();
    folder.run("resume saved --steps 0 --final a.hdf5 --png a.png --log log.csv").unwrap();
    for name in ["saved", "a.xyz", "a.csv", "a.hdf5"] {
        let got = energy(&folder, &format!("{name} {law}"));
        assert!((got - lennard_jones(1.5)).abs() < 1e-14, "{name}: {got}");
    }
    assert!(folder.read("log.csv").ends_with(",0.0,\n"), "a slab has no pressure");
}

#[test]
fn a_minimised_triangle_has_three_bonds() {
    let folder = Folder::with("x,y\n0,0\n1.5,0\n0.6,0.8\n");
    let line = "simulate in.csv --backend ndarray --dt 0.01 --steps 3 --minimise 1e-8";
    let summary = folder.json(&format!("{line} --force lj"));
    assert!((summary["energy_initial"].as_f64().unwrap() + 3.0).abs() < 1e-12, "{summary}");
    assert!(folder.run(line).unwrap_err().contains("did not converge"));
}

#[test]
fn the_log_has_the_energies_temperature_and_pressure() {
    let folder = Folder::with("mass,x,y,vx,vy\n2,0,0,1,0\n4,1.5,0,0,2\n");
    let line = "simulate in.csv --backend ndarray --force lj --box 10 --dt 0.01 --steps 7";
    let summary = folder.json(&format!("{line} --log log.csv --every 3"));
    let log = folder.read("log.csv");
    assert!(log.starts_with("step,time,kinetic,potential,total,temperature,pressure\n"));
    let (got, potential) = (numbers(&log), lennard_jones(1.5));
    let virial = 48.0 * 1.5_f64.powi(-12) - 24.0 * 1.5_f64.powi(-6);
    let first = [0.0, 0.0, 9.0, potential, 9.0 + potential, 4.5, (18.0 + virial) / 200.0];
    assert!(got.iter().zip(first).all(|(got, want)| (got - want).abs() < 1e-13), "{log}");
    assert_eq!(got.iter().step_by(7).copied().collect::<Vec<_>>(), [0.0, 3.0, 6.0, 7.0]);
    assert!((got[25] - summary["energy_final"].as_f64().unwrap()).abs() < 1e-13);
    for (flags, cause) in [
        ("--log in.csv", "named twice"),
        ("--log a.csv --trajectory a.csv", "named twice"),
        ("--log a.png", "writes CSV"),
        ("--log no/such.csv", "no/such.csv"),
        ("--every 2", "--log"),
        ("--relaxation 1", "--integrator nose-hoover"),
        ("--integrator nose-hoover", "--temperature"),
    ] {
        let message = folder.run(&format!("{line} {flags}")).unwrap_err();
        assert!(message.contains(cause), "`{flags}` said: {message}");
    }
}

#[test]
fn kills_leave_the_log_and_the_trajectory_of_an_uninterrupted_run() {
    let (folder, line) = (Folder::with(""), format!("{LIQUID} --every 3 --log log.csv"));
    for kill in 0..9 {
        let start = if kill == 0 { &line } else { "resume saved --log log.csv" };
        let interval = ["0", "0.01", "60"][kill as usize % 3];
        let mut child = folder
            .under_way(&format!("{start} --trajectory run.xyz --checkpoint-every {interval}"));
        std::thread::sleep(Duration::from_micros(Key::new(2).fold_in(kill).seed() % 60_000));
        child.kill().unwrap();
        assert!(!child.wait().unwrap().success());
    }
    folder.run("resume saved --steps 4 --log log.csv --trajectory run.xyz").unwrap();
    let (whole, steps) = (Folder::with(""), folder.saved_steps().unwrap() + 4);
    assert_whole(&folder, "run.xyz", &line, steps);
    whole.run(&format!("{line} --steps {steps}")).unwrap();
    assert_eq!(folder.read("log.csv"), whole.read("log.csv"));
}

#[test]
fn resume_replaces_no_log_but_its_own() {
    let folder = Folder::with("");
    folder.run(&format!("{LIQUID} --steps 4 --checkpoint bare")).unwrap();
    folder.run(&format!("{LIQUID} --steps 4 --seed 1 --log log.csv --checkpoint other")).unwrap();
    folder.run(&format!("{LIQUID} --steps 4 --log log.csv --every 2 --checkpoint saved")).unwrap();
    let before = fs::read(folder.path("log.csv")).unwrap();
    for checkpoint in ["bare", "other"] {
        let message =
            folder.run(&format!("resume {checkpoint} --steps 1 --log log.csv")).unwrap_err();
        assert!(message.contains("would be lost"), "{message}");
        assert_eq!(fs::read(folder.path("log.csv")).unwrap(), before);
    }
    folder.run("resume saved --steps 1 --log new.csv").unwrap();
    assert_eq!(folder.read("new.csv").lines().nth(1), folder.read("log.csv").lines().last());
}
