//! The closing comparison of the devices: a table of every job, and plots of throughput against size.

use std::collections::BTreeMap;
use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use plotters::prelude::*;
use serde_json::Value;
use throng::Choice;

/// Units of work a second: by job and variant, then size, then backend.
type Rates = BTreeMap<String, BTreeMap<u64, BTreeMap<String, f64>>>;

/// Where criterion keeps its results.
pub fn folder() -> PathBuf {
    std::env::var_os("CRITERION_HOME").map_or_else(
        || Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("criterion"),
        PathBuf::from,
    )
}

/// Prints and plots what was measured after `since`.
pub fn report(devices: &[Choice], since: SystemTime) -> Result<(), Box<dyn Error>> {
    let children = |path: PathBuf| {
        fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path())
    };
    let (mut rates, benchmarks) = (Rates::new(), children(folder()).flat_map(children));
    for (id, rate) in benchmarks.filter_map(|benchmark| result(&benchmark, since)) {
        if let [job, backend, variant, size] = id.split('/').collect::<Vec<_>>()[..] {
            let sizes = rates.entry(format!("{job} {variant}")).or_default();
            sizes.entry(size.parse()?).or_default().insert(backend.to_owned(), rate);
        }
    }
    if !rates.is_empty() {
        table(devices, &rates);
    }
    rates.retain(|_, sizes| sizes.len() >= 3);
    if !rates.is_empty() {
        let path = folder().join("throughput.svg");
        plot(devices, &rates, &path)?;
        println!("\nThroughput against size: {}", path.display());
    }
    Ok(())
}

/// The id and the rate of one benchmark, if it was measured after `since`.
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

/// `value` to three digits, with a prefix such as M.
fn short(value: f64) -> String {
    let thousands = ((value * 1.0005).log10() / 3.0).clamp(0.0, 4.0) as usize;
    let scaled = value / 1e3_f64.powi(thousands as i32);
    let decimals = 2 - scaled.log10().clamp(0.0, 2.0) as usize;
    format!("{scaled:.decimals$}{}", ["", " k", " M", " G", " T"][thousands])
}

fn table(devices: &[Choice], rates: &Rates) {
    println!("\nPairs, samples, rows, bodies or system-steps a second, by the median time:\n");
    devices.iter().for_each(|device| println!("- {}: {}", device.kind(), device.device_name()));
    let line = |job: &str, size: &str, cell: &dyn Fn(&str) -> String| {
        let cells: String =
            devices.iter().map(|device| format!(" {:>8} |", cell(device.kind().name()))).collect();
        println!("| {job:<31} | {size:>10} |{cells}");
    };
    println!();
    line("job", "size", &str::to_owned);
    line("---", "---:", &|_| "---:".into());
    for (job, sizes) in rates {
        for (size, rates) in sizes {
            let rate = |backend: &str| rates.get(backend).copied().map(short).unwrap_or_default();
            line(job, &size.to_string(), &rate);
        }
    }
}

/// A panel for each job, with a line for each device.
fn plot(devices: &[Choice], rates: &Rates, path: &Path) -> Result<(), Box<dyn Error>> {
    const COLOURS: [RGBColor; 4] = [
        RGBColor(0, 114, 178),
        RGBColor(213, 94, 0),
        RGBColor(0, 158, 115),
        RGBColor(204, 121, 167),
    ];
    let (columns, legend) = (rates.len().min(3), 10 + 20 * devices.len() as u32);
    let rows = rates.len().div_ceil(columns);
    let size = (320 * columns.max(2) as u32, 240 * rows as u32 + legend);
    let page = SVGBackend::new(path, size).into_drawing_area();
    page.fill(&WHITE)?;
    for (line, (device, colour)) in (0..).zip(devices.iter().zip(&COLOURS)) {
        let name = format!("{}: {}", device.kind(), device.device_name());
        page.draw_text(&name, &("sans-serif", 16).into_font().color(colour), (12, 8 + 20 * line))?;
    }
    let panels = page.margin(legend, 0, 0, 0).split_evenly((rows, columns));
    for (panel, (job, sizes)) in panels.iter().zip(rates) {
        let span = |values: &mut dyn Iterator<Item = f64>| {
            let (low, high) =
                values.fold((f64::MAX, 0.0_f64), |(low, high), x| (low.min(x), high.max(x)));
            (10_f64.powf(low.log10().floor())..10_f64.powf(high.log10().ceil())).log_scale()
        };
        let mut chart = ChartBuilder::on(panel)
            .caption(job, ("sans-serif", 17))
            .margin(6)
            .margin_right(20)
            .x_label_area_size(34)
            .y_label_area_size(58)
            .build_cartesian_2d(
                span(&mut sizes.keys().map(|&size| size as f64)),
                span(&mut sizes.values().flat_map(BTreeMap::values).copied()),
            )?;
        let label = |value: &f64| short(*value).replace(".00", "").replace(".0", "");
        chart
            .configure_mesh()
            .max_light_lines(0)
            .x_desc("N")
            .y_desc("a second")
            .x_label_formatter(&label)
            .y_label_formatter(&label)
            .draw()?;
        for (device, colour) in devices.iter().zip(COLOURS) {
            let points = sizes.iter().filter_map(|(&size, rates)| {
                Some((size as f64, *rates.get(device.kind().name())?))
            });
            chart.draw_series(
                LineSeries::new(points, colour.filled().stroke_width(2)).point_size(3),
            )?;
        }
    }
    Ok(page.present()?)
}
