//! The command, run as a user runs it.

use std::fs;
use std::process::Command;

const DATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/data");

/// A folder to run in, holding `in.csv`.
struct Folder(tempfile::TempDir);

impl Folder {
    fn with(contents: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("in.csv"), contents).unwrap();
        Self(folder)
    }

    /// Standard output on success, and standard error on failure.
    fn run(&self, line: &str) -> Result<String, String> {
        let output = Command::new(env!("CARGO_BIN_EXE_throng"))
            .args(line.split(' '))
            .current_dir(&self.0)
            .output()
            .unwrap();
        let [out, errors] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(!errors.contains("panicked"), "{errors}");
        if output.status.success() { Ok(out) } else { Err(errors) }
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }
}

fn numbers(csv: &str) -> Vec<f64> {
    csv.lines()
        .skip(1)
        .flat_map(|line| line.split(','))
        .map(|field| field.parse().unwrap())
        .collect()
}

#[test]
fn the_jovian_planets_have_the_published_energies_on_every_backend_present() {
    let folder = Folder::with(&fs::read_to_string(format!("{DATA}/jovian-planets.csv")).unwrap());
    let devices = folder.run("devices").unwrap();
    let present: Vec<_> = devices
        .lines()
        .filter(|line| !line.contains("not available"))
        .filter_map(|line| line.split(' ').next())
        .collect();
    assert!(present.contains(&"ndarray") && present.contains(&"auto"));
    for backend in present {
        let line = format!(
            "simulate in.csv --integrator symplectic-euler --dt 0.01 --steps 1000 --json --precision f64 --backend {backend}"
        );
        let summary: serde_json::Value = match folder.run(&line) {
            Err(message) if message.contains("has no f64") => continue,
            result => serde_json::from_str(&result.unwrap()).unwrap(),
        };
        assert!((summary["energy_initial"].as_f64().unwrap() + 0.169075164).abs() < 5e-10);
        assert!((summary["energy_final"].as_f64().unwrap() + 0.169087605).abs() < 5e-10);
        assert!(
            summary["steps"] == 1000 && summary["time"] == 10.0 && summary["precision"] == "f64"
        );
    }
}

#[test]
fn forces_of_a_flat_file_keep_their_order_and_digits() {
    let folder = Folder::with("mass,x,y\n1,0,0\n3,0,2\n");
    let printed = folder.run("forces in.csv --G 2 --backend ndarray").unwrap();
    assert!(printed.starts_with("ax,ay,az,energy\n"));
    let want = [0.0, 1.5, 0.0, -1.5, 0.0, -0.5, 0.0, -1.5];
    assert!(
        numbers(&printed).len() == 8
            && numbers(&printed).iter().zip(want).all(|(got, want)| (got - want).abs() < 2e-15)
    );
}

#[test]
fn a_final_state_continues_a_run_exactly() {
    let folder = Folder::with("");
    let common = "--dt 0.01 --softening 0.1 --backend ndarray";
    folder
        .run(&format!(
            "simulate --preset plummer --bodies 20 --seed 3 --steps 10 --final whole.csv {common}"
        ))
        .unwrap();
    folder
        .run(&format!(
            "simulate --preset plummer --bodies 20 --seed 3 --until 0.04 --final half.csv {common}"
        ))
        .unwrap();
    folder
        .run(&format!(
            "simulate half.csv --steps 6 --final half.csv --threads 1 --profile {common}"
        ))
        .unwrap();
    assert_eq!(numbers(&folder.read("whole.csv")).len(), 140);
    assert_eq!(folder.read("half.csv"), folder.read("whole.csv"));
}

#[test]
fn failures_name_their_cause_and_lose_nothing() {
    let contents = "mass,x,y,z\n1,0,0,0\n1,0,0,0\n";
    let folder = Folder::with(contents);
    for (line, cause) in [
        ("forces in.csv", "bodies 0 and 1"),
        ("forces absent.csv", "absent.csv"),
        ("forces in.csv --softening -1", "softening"),
        ("simulate in.csv --dt 0.1 --steps 1 --final in.csv", "bodies 0 and 1"),
        ("simulate in.csv --dt 0.1 --steps 1 --final no/such/out.csv", "no/such/out.csv"),
        ("simulate in.csv --dt 0 --steps 1", "time step"),
        ("simulate in.csv --dt -1e-3 --until 1 --softening 1", "never lead"),
        ("simulate in.csv --dt 0.1", "--steps"),
    ] {
        let message = folder.run(line).unwrap_err();
        assert!(message.contains(cause), "`{line}` said: {message}");
    }
    assert_eq!(folder.read("in.csv"), contents);
}
