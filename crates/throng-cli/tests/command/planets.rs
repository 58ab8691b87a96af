//! Orbits, events and ensembles.

use super::{Folder, numbers};

const RUN: &str = "simulate in.csv --backend ndarray";
/// The first two touch at 0.9, and the test body is 6 from the centre of mass at 2.5.
const THREE: &str = "mass,x,y,vx,vy,radius\n1,-1,0,1,0,0.1\n3,1,0,-1,0,0.1\n0,0.5,1,-0.5,2,0\n";

/// The time of each event, and the rest of its row.
fn events(folder: &Folder) -> Vec<(String, String)> {
    let row = |line: &str| {
        let (time, rest) = line.split_once(',').unwrap();
        (format!("{:.9}", time.parse::<f64>().unwrap()), rest.to_owned())
    };
    folder.read("events.csv").lines().skip(1).map(row).collect()
}

#[test]
fn bodies_merge_and_leave_in_every_output_and_across_a_checkpoint() {
    let flags = "--G 0 --dt 0.7 --collisions merge --escape 6 --events events.csv";
    for name in ["run.csv", "run.npz", "run.xyz"] {
        let (whole, parted, trajectory) =
            (Folder::with(THREE), Folder::with(THREE), format!("--trajectory {name} --every 2"));
        let summary = whole
            .run(&format!(
                "{RUN} {flags} --steps 8 {trajectory} --final last.csv --png a.png --gif a.gif"
            ))
            .unwrap();
        assert!(summary.contains("1 collision, 1 escape"), "{summary}");
        let want = [("0.900000000", "collision,1,0"), ("2.500000000", "escape,2,")];
        assert_eq!(events(&whole), want.map(|(time, rest)| (time.into(), rest.into())));
        let last = numbers(&whole.read("last.csv"));
        assert_eq!((last.len(), last[0], last[3], last[6]), (7, 4.0, -0.5, 1.0));

        parted.run(&format!("{RUN} {flags} --steps 1 {trajectory} --checkpoint saved")).unwrap();
        for steps in [2, 5] {
            parted.run(&format!("resume saved --steps {steps} {trajectory} --checkpoint saved --events events.csv")).unwrap();
        }
        for file in [name, "events.csv"] {
            assert!(
                std::fs::read(whole.path(file)).unwrap()
                    == std::fs::read(parted.path(file)).unwrap(),
                "{file}"
            );
        }
        // The last frame starts a new run.
        assert_eq!(
            whole.run(&format!("forces {name} --backend ndarray")).unwrap().lines().count(),
            2,
            "{name}"
        );
    }
}

#[test]
fn a_collision_stops_the_run_for_good() {
    let folder = Folder::with(THREE);
    let summary = folder
        .json(&format!("{RUN} --G 0 --dt 0.7 --steps 100 --collisions stop --checkpoint saved"));
    assert!(
        (summary["time"].as_f64().unwrap() - 0.9).abs() < 1e-14 && summary["stopped"] == 1,
        "{summary}"
    );
    let again = folder.run("resume saved --until 9").unwrap();
    assert!(
        again.contains("2 steps")
            && again.contains("stopped by the collision of body 0 with body 1"),
        "{again}"
    );
}

#[test]
fn mercury_turns_by_relativity() {
    let folder = Folder::with(
        "name,mass,a,e,inc_deg,peri_deg\nSun,1,,,,\nMercury,0,0.38709927,0.20563593,7,30\n",
    );
    // A hundred orbits, in au and years.
    let dt = 0.38709927_f64.powf(1.5) / 40.0;
    let flags = "--G 39.47841760435743 --integrator wisdom-holman --relativity 63241.077 --elements out.csv --every 4000";
    folder.run(&format!("{RUN} {flags} --dt {dt} --steps 4000")).unwrap();
    let text = folder.read("out.csv");
    assert!(
        text.starts_with("step,time,id,mass,a,e,inc_deg,node_deg,peri_deg,mean_anomaly_deg,name\n"),
        "{text}"
    );
    let turned =
        text.lines().last().unwrap().split(',').nth(8).unwrap().parse::<f64>().unwrap() - 30.0;
    assert!((turned * 3600.0 * 100.0 / (4000.0 * dt) - 42.98).abs() < 0.005, "{text}");
}

#[test]
fn one_system_of_an_ensemble_fails_alone() {
    let folder = Folder::with(
        "system,mass,x,y,vy\nring,1,0,0,0\nring,0,1,0,1\nfall,0.5,-1,0,0\nfall,0.5,1,0,0\n",
    );
    let summary = folder.json(&format!(
        "{RUN} --integrator radau15 --dt 0.1 --until 4 --events events.csv --final last.csv"
    ));
    assert!(
        summary["systems"] == 2
            && summary["stopped"] == 1
            && summary["warnings"][0].as_str().unwrap().starts_with("1 of"),
        "{summary}"
    );
    let [(time, rest)] = &events(&folder)[..] else { panic!("{:?}", events(&folder)) };
    assert!(
        time == "3.141592654" && rest.starts_with("failure,") && rest.ends_with(",,fall"),
        "{time},{rest}"
    );
    let x: f64 =
        folder.read("last.csv").lines().nth(2).unwrap().split(',').nth(1).unwrap().parse().unwrap();
    assert!((x - 4f64.cos()).abs() < 1e-13, "{x}");
    for (flags, cause) in [("--collisions stop", "radius"), ("--final last.hdf5", "one system")] {
        assert!(
            folder.run(&format!("{RUN} --dt 0.1 --steps 1 {flags}")).unwrap_err().contains(cause)
        );
    }
}

#[test]
fn flags_without_effect_are_refused() {
    for (flags, cause) in [
        ("--events events.csv", "needs --collisions"),
        ("--relativity 10 --force lj", "needs --force gravity"),
        ("--integrator wisdom-holman", "dominant mass first"),
        ("--elements out.npz", "writes CSV"),
    ] {
        let error =
            Folder::with(THREE).run(&format!("{RUN} --dt 0.1 --steps 1 {flags}")).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}
