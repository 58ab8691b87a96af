//! The closing table, which compares the devices by job and size.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde_json::Value;
use throng::Choice;

/// Where criterion keeps its results.
pub fn folder() -> PathBuf {
    std::env::var_os("CRITERION_HOME").map_or_else(
        || Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("criterion"),
        PathBuf::from,
    )
}

/// The id and the units of work a second of one benchmark, if it was measured after `since`.
fn result(benchmark: &Path, since: SystemTime) -> Option<(String, f64)> {
    let json = |name: &str| {
        let path = benchmark.join("new").join(name);
        (fs::metadata(&path).ok()?.modified().ok()? >= since).then_some(())?;
        serde_json::from_slice::<Value>(&fs::read(path).ok()?).ok()
    };
    let (about, estimates) = (json("benchmark.json")?, json("estimates.json")?);
    let rate = about["throughput"]["Elements"].as_f64()?
        / estimates["median"]["point_estimate"].as_f64()?
        * 1e9;
    Some((about["full_id"].as_str()?.to_owned(), rate))
}

/// Prints what was measured after `since`.
pub fn print(devices: &[Choice], since: SystemTime) {
    let children = |path: PathBuf| {
        fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path())
    };
    let mut rows: BTreeMap<_, BTreeMap<String, f64>> = BTreeMap::new();
    for (id, rate) in
        children(folder()).flat_map(children).filter_map(|benchmark| result(&benchmark, since))
    {
        if let [job, backend, variant, size] = id.split('/').collect::<Vec<_>>()[..] {
            let key = (job.to_owned(), variant.to_owned(), size.parse::<u64>().unwrap_or(0));
            rows.entry(key).or_default().insert(backend.to_owned(), rate);
        }
    }
    if rows.is_empty() {
        return;
    }
    println!("\nMillions a second (pairs, samples, rows or system-steps), by the median time:\n");
    devices.iter().for_each(|device| println!("- {}: {}", device.kind(), device.device_name()));
    let line = |job: &str, size: &str, cell: &dyn Fn(&str) -> String| {
        let cells: String =
            devices.iter().map(|device| format!(" {:>10} |", cell(device.kind().name()))).collect();
        println!("| {job:<34} | {size:>10} |{cells}");
    };
    println!();
    line("job", "size", &str::to_owned);
    line("---", "---:", &|_| "---:".into());
    for ((job, variant, size), rates) in rows {
        let rate = |backend: &str| {
            rates.get(backend).map_or(String::new(), |rate| format!("{:.2}", rate / 1e6))
        };
        line(&format!("{job} {variant}"), &size.to_string(), &rate);
    }
}
