//! The plots of relative energy error against time, and of g(r).

use std::path::Path;

use super::canvas::{BLUE, Canvas, GREY, PURE, label, round_step};
use crate::{AtomicFile, FileError};

const SIZE: [u16; 2] = [960, 540];
const LEFT: f32 = 90.5;
const RIGHT: f32 = 915.5;
const TOP: f32 = 56.5;
const BOTTOM: f32 = 466.5;

/// Writes a PNG of |E − E₀| / |E₀| on a logarithmic axis, from `(time, energy)` samples.
///
/// E₀ is the first energy. If it is 0, the plot shows |E − E₀| and says so.
pub fn energy_error(path: &Path, samples: &[(f64, f64)]) -> Result<(), FileError> {
    let &[(start, initial), _, ..] = samples else {
        return Err(FileError::invalid(path, "a plot needs at least two samples of the energy"));
    };
    let (title, unit) = match initial == 0.0 {
        true => ("Energy error |E - E0|, as E0 = 0", 1.0),
        false => ("Relative energy error |E - E0| / |E0|", initial.abs()),
    };
    let errors = samples.iter().map(|&(time, energy)| (time, (energy - initial).abs() / unit));
    if let Some(at) =
        errors.clone().position(|(time, error)| !((time - start).is_finite() && error.is_finite()))
    {
        return Err(FileError::invalid(path, format!("sample {at} of the energy is not finite")));
    }
    let extremes = |(low, high): (f64, f64), value: f64| (low.min(value), high.max(value));
    let (early, late) = samples.iter().map(|sample| sample.0).fold((start, start), extremes);
    let positive = errors.clone().map(|(_, error)| error).filter(|&error| error > 0.0);
    let (least, most) = positive.fold((f64::INFINITY, 0.0), extremes);
    let high = if most > 0.0 { most.log10().floor() as i32 + 1 } else { -15 };
    let low = (least.log10().floor() as i32).clamp(high - 17, high - 2);
    // Errors below the axis, such as 0, lie on it.
    let y = |power: f64| {
        BOTTOM - (BOTTOM - TOP) * (power as f32 - low as f32).max(0.0) / (high - low) as f32
    };

    let plot = Plot {
        texts: [title, &format!("largest {most:.1e}"), "time"],
        span: [early, late],
        levels: (low..=high).map(|power| (y(power.into()), format!("1e{power}"))).collect(),
    };
    plot.write(path, errors.skip(1).map(|(time, error)| (time, y(error.log10()))))
}

/// Writes a PNG of a radial distribution function, from `(r, g)` samples.
pub fn radial_distribution(path: &Path, samples: &[(f64, f64)]) -> Result<(), FileError> {
    let suits = |value: f64| (0.0..1e300).contains(&value);
    if samples.len() < 2 || !samples.iter().all(|&(r, g)| suits(r) && suits(g)) {
        let cause = "a plot of g(r) needs at least two samples, all finite and not negative";
        return Err(FileError::invalid(path, cause));
    }
    let (reach, most) =
        samples.iter().fold((0.0, 0.0), |(reach, most), &(r, g)| (r.max(reach), g.max(most)));
    let step = round_step(most.max(1.0) / 4.0);
    let count = (most.max(1.0) / step).floor() as u32 + 1;
    let y = |g: f64| BOTTOM - (BOTTOM - TOP) * (g / step) as f32 / count as f32;
    let levels = (0..=count).map(|level| f64::from(level) * step);
    let plot = Plot {
        texts: ["Radial distribution g(r)", &format!("largest {most:.2}"), "r"],
        span: [0.0, reach],
        levels: levels.map(|g| (y(g), label(g, step))).collect(),
    };
    plot.write(path, samples.iter().map(|&(r, g)| (r, y(g))))
}

/// The axes around one curve.
struct Plot<'a> {
    /// The title, a remark beside it, and the name of the horizontal axis.
    texts: [&'a str; 3],
    /// The ends of the horizontal axis.
    span: [f64; 2],
    /// The height on the canvas of each horizontal line, and its label.
    levels: Vec<(f32, String)>,
}

impl Plot<'_> {
    /// Draws the curve through `points`: each a value along the span, and a height on the canvas.
    fn write(self, path: &Path, points: impl Iterator<Item = (f64, f32)>) -> Result<(), FileError> {
        let Self { texts: [title, remark, axis], span: [start, end], levels } = self;
        let length = if end > start { end - start } else { 1.0 };
        let x = |value: f64| LEFT + (RIGHT - LEFT) * ((value - start) / length) as f32;
        let mut canvas = Canvas::new(SIZE);
        canvas.text([LEFT, 18.0], 0.0, title);
        canvas.text([RIGHT, 18.0], 1.0, remark);
        canvas.text([(LEFT + RIGHT) / 2.0, BOTTOM + 40.0], 0.5, axis);
        for (y, text) in levels {
            let y = y.floor() + 0.5;
            canvas.line([LEFT, y], [RIGHT, y], 1.0, GREY, 0.14);
            canvas.text([LEFT - 10.0, y - 10.0], 1.0, &text);
        }
        let step = round_step(length / 4.0);
        let ticks = (0..12).map(|tick| ((start / step).ceil() + f64::from(tick)) * step);
        for value in ticks.filter(|&value| x(value) <= RIGHT + 0.5) {
            let x = x(value).floor() + 0.5;
            canvas.line([x, TOP], [x, BOTTOM], 1.0, GREY, 0.14);
            canvas.text([x, BOTTOM + 10.0], 0.5, &label(value, step));
        }
        canvas.line([LEFT, TOP], [LEFT, BOTTOM], 1.0, GREY, 0.5);
        canvas.line([LEFT, BOTTOM], [RIGHT, BOTTOM], 1.0, GREY, 0.5);
        let mut previous = None;
        for point in points.map(|(value, y)| [x(value), y]) {
            canvas.line(previous.replace(point).unwrap_or(point), point, 1.8, BLUE, PURE);
        }
        let mut file = AtomicFile::create(path)?;
        canvas.write_png(&mut file).map_err(|error| FileError::io(path, "write", &error))?;
        file.commit()
    }
}
