//! The command, run as a user runs it.

mod continuing;
mod inputs;
#[cfg(target_os = "linux")]
mod limits;
mod molecules;
mod outputs;
mod planets;
mod resume;
#[cfg(unix)]
mod signals;
mod warnings;

use std::fs;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use throng::sim::Checkpoint;

const DATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/data");

const ENDLESS: &str = "--steps 1000000000000 --checkpoint saved";

/// A folder to run in, holding `in.csv`.
struct Folder(tempfile::TempDir);

impl Folder {
    fn with(contents: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("in.csv"), contents).unwrap();
        Self(folder)
    }

    fn path(&self, name: &str) -> std::path::PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_throng"));
        command.args(line.split(' ')).current_dir(&self.0);
        #[cfg(unix)]
        signals::hear_hang_ups(&mut command);
        command
    }

    fn json(&self, line: &str) -> serde_json::Value {
        serde_json::from_str(&self.run(&format!("{line} --json")).unwrap()).unwrap()
    }

    /// Standard output on success, and standard error on failure.
    fn run(&self, line: &str) -> Result<String, String> {
        let output = self.command(line).output().unwrap();
        let [out, errors] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(!errors.contains("panicked"), "{errors}");
        if output.status.success() { Ok(out) } else { Err(errors) }
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The command as a shell starts it after `setup`, which may set limits or ignore signals.
    #[cfg(unix)]
    fn command_after(&self, setup: &str, line: &str) -> Command {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("{setup}; exec \"$0\" {line}"), env!("CARGO_BIN_EXE_throng")]);
        shell.current_dir(&self.0);
        shell
    }

    /// The names of all that is in the folder, hidden or not, in order.
    fn names(&self) -> Vec<String> {
        let name = |entry: fs::DirEntry| entry.file_name().into_string().unwrap();
        let mut names: Vec<_> = fs::read_dir(&self.0).unwrap().flatten().map(name).collect();
        names.sort();
        names
    }

    /// The steps of the checkpoint `saved`, if there is one.
    fn saved_steps(&self) -> Option<u64> {
        self.path("saved").exists().then(|| Checkpoint::read(self.path("saved")).unwrap().steps())
    }

    /// Starts a run without end, and waits until its checkpoint has moved on.
    fn under_way(&self, line: &str) -> Child {
        self.start(self.command(&format!("{line} {ENDLESS}")))
    }

    fn start(&self, mut command: Command) -> Child {
        let before = self.saved_steps();
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        while self.saved_steps() == before {
            if child.try_wait().unwrap().is_some() {
                assert!(self.saved_steps() != before, "{command:?} ended");
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        child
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
        .filter(|line| !line[9..].starts_with("not available"))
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
fn each_force_reads_its_columns_and_flags() {
    let folder = Folder::with("species;Mass;x;y;q\nA;2;0,5;0;1\nB;4;8,5;0;-3\n");
    let lj = 4.0 * 3.0 * (0.75_f64.powi(12) - 0.75_f64.powi(6));
    for (flags, energy) in [
        ("--method tree", -1.0),
        ("--method multipole --accuracy 1e-6", -1.0),
        ("--force coulomb --method multipole", -0.375),
        ("--box 10", -4.0),
        ("--force coulomb --G 2", -0.75),
        ("--force lj --box 10 --sigma 1.5 --epsilon 3", lj),
        ("--force lj --box 10,9 --cutoff 4 --method cells --pair A=1,1 --pair B=2,9", lj),
        ("--force lj --cutoff 4 --shift", 0.0),
    ] {
        let got =
            numbers(&folder.run(&format!("forces in.csv --backend ndarray {flags}")).unwrap());
        assert!((got[3] + got[7] - energy).abs() < 1e-14, "{flags}: {got:?}");
    }
}

#[test]
fn every_preset_runs_and_keeps_its_energy() {
    let folder = Folder::with("");
    for preset in [
        "plummer --bodies 300 --softening 0.1 --method tree --dt 0.005",
        "galaxy-collision --bodies 300 --dt 0.005",
        "galaxy-collision --bodies 1000 --method multipole --accuracy 1e-5 --dt 0.005",
        "figure-eight --dt 0.01 --integrator rk4",
        "solar-system --dt -0.001 --integrator radau15 --max-dt 0.005",
        "lj-fluid --bodies 256 --dt 0.002 --shift --method cells",
    ] {
        let summary =
            folder.json(&format!("simulate --backend ndarray --steps 50 --preset {preset}"));
        let [initial, last] =
            ["energy_initial", "energy_final"].map(|key| summary[key].as_f64().unwrap());
        assert!(
            summary["steps"] == 50 && summary["time"] != 0.0 && (last / initial - 1.0).abs() < 1e-3,
            "{preset}: {summary}"
        );
    }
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
        ("simulate in.csv --dt 0.1 --steps 1 --trajectory ./in.csv", "named twice"),
        ("simulate in.csv --dt 0.1 --steps 1 --gif a --checkpoint a", "named twice"),
        ("simulate in.csv --dt 0.1 --steps 1 --trajectory a.txt", ".xyz"),
        ("simulate in.csv --dt 0.1 --steps 1 --checkpoint no/such", "no/such"),
        ("simulate in.csv --dt 0.1 --steps 1 --friction 2", "--integrator langevin"),
        ("simulate in.csv --dt 0.1 --steps 1 --integrator langevin", "--temperature"),
        ("simulate --preset figure-eight --bodies 5 --dt 0.1 --steps 1", "always has 3"),
        ("simulate in.csv --dt 0.1 --steps 1 --final a.npz", "writes CSV"),
        ("simulate --preset solar-system --G 39 --dt 0.1 --steps 1", "include G"),
        ("forces in.csv --cutoff 2", "--force lj"),
        ("forces in.csv --force lj --method cells", "--cutoff"),
        ("forces in.csv --force lj --cutoff 3 --box 5", "half the box"),
        ("forces in.csv --force coulomb", "charges"),
        ("forces in.csv --method tree --theta 2", "0 to 1"),
        ("forces in.csv --method multipole --accuracy -1", "1e-12 to 0.1"),
        ("forces in.csv --accuracy 1e-6", "--method multipole"),
        ("resume in.csv --steps 1", "not a Throng checkpoint"),
    ] {
        let message = folder.run(line).unwrap_err();
        assert!(message.contains(cause), "`{line}` said: {message}");
    }
    assert_eq!(folder.read("in.csv"), contents);
}
