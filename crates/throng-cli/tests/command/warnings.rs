//! Runs that have gone wrong say so, and still end well.

use super::Folder;

/// The lines of standard error that are warnings, without their prefix, and standard output.
fn warnings(folder: &Folder, line: &str) -> (Vec<String>, String) {
    let output = folder.command(&format!("{line} --backend ndarray")).output().unwrap();
    let [out, errors] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{errors}");
    (
        errors.lines().filter_map(|line| line.strip_prefix("warning: ")).map(Into::into).collect(),
        out,
    )
}

#[test]
fn warnings_are_on_standard_error_and_in_the_summary() {
    let comet = "mass,x,y,vx,vy\n1,0,0,0,0\n0.001,5,0,0,0.447\n0,1,0,0,0.05\n";
    let far = "mass,x,y,vx,vy\n1,99999.5,0,0,-0.7\n1,100000.5,0,0,0.7\n";
    for (file, line, word) in [
        ("", "--preset lj-fluid --bodies 256 --dt 0.05 --steps 200", "energy"),
        (comet, "in.csv --dt 0.01 --until 5", "body 2"),
        (comet, "in.csv --dt 0.01 --steps 1 --box 20", "Ewald"),
        (far, "in.csv --dt 0.001 --steps 100 --precision f32", "f32"),
    ] {
        let (shown, out) = warnings(&Folder::with(file), &format!("simulate {line} --json"));
        assert_eq!(
            shown.iter().filter(|warning| warning.contains(word)).count(),
            1,
            "{line}: {shown:?}"
        );
        assert_eq!(
            serde_json::from_str::<serde_json::Value>(&out).unwrap()["warnings"],
            serde_json::json!(shown)
        );
    }
    let merged = Folder::with("x,y\n100000000,0\n100000003,0\n");
    let (shown, _) = warnings(&merged, "forces in.csv --softening 0.01 --precision f32");
    assert!(shown[0].contains("f32") && shown[0].contains("1.0e8"), "{shown:?}");
}

#[test]
fn a_resumed_run_knows_what_went_wrong_before() {
    let folder = Folder::with("mass,x,y,vx,vy\n1,0,0,0,0\n0,1,0,0,0.05\n");
    assert_eq!(
        warnings(&folder, "simulate in.csv --dt 0.01 --until 5 --checkpoint saved").0.len(),
        1
    );
    assert!(warnings(&folder, "resume saved --steps 1").0[0].contains("body 1"));
}

#[test]
fn the_presets_are_silent() {
    for line in [
        "plummer --softening 0.05 --dt 0.01 --steps 50",
        "galaxy-collision --bodies 500 --method tree --dt 0.01 --until 12",
        "figure-eight --dt 0.001 --until 6.3",
        "solar-system --dt 0.01 --until 10",
        "lj-fluid --bodies 500 --dt 0.005 --steps 200",
    ] {
        let (shown, out) = warnings(&Folder::with(""), &format!("simulate --preset {line} --json"));
        assert!(shown.is_empty() && out.contains("\"warnings\":[]"), "{line}: {shown:?}");
    }
}

#[test]
fn radau_runs_one_body_and_refuses_a_rough_force_by_its_cause() {
    let (folder, radau) =
        (Folder::with("x,y,vx\n0,0,1\n"), "--integrator radau15 --dt 0.01 --steps 1000");
    assert_eq!(folder.json(&format!("simulate in.csv {radau}"))["steps"], 1000);
    for (flags, cause) in [("--method tree", "tree"), ("--force lj --cutoff 2.5", "cutoff")] {
        let error = folder.run(&format!("simulate in.csv {radau} {flags}")).unwrap_err();
        assert!(error.contains(cause) && !error.contains("softening"), "{error}");
    }
}
