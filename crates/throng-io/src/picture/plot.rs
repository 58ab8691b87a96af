//! The plots of relative energy error against time, of g(r), and of any points.

use std::path::Path;

use super::canvas::{BLUE, Canvas, GREY, LETTER_WIDTH, PURE, brighten, label, round_step};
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

/// Writes a PNG of named `groups` of `(x, y)` points, each in its own colour, with the `texts` of
/// the title, the horizontal axis and the vertical one.
pub fn points(
    path: &Path,
    texts: [&str; 3],
    groups: &[(&str, Vec<(f64, f64)>)],
) -> Result<(), FileError> {
    let all = || groups.iter().flat_map(|(_, points)| points);
    if groups.len() > GREY.into()
        || all().next().is_none()
        || !all().all(|(x, y)| x.abs() < 1e300 && y.abs() < 1e300)
    {
        let cause = format!("a plot needs at least one point, all finite, in up to {GREY} groups");
        return Err(FileError::invalid(path, cause));
    }
    let [span, [low, high]] = [0, 1].map(|axis| {
        let values = || all().map(|&(x, y)| [x, y][axis]);
        let (low, high) = (values().fold(f64::MAX, f64::min), values().fold(f64::MIN, f64::max));
        let margin =
            (0.03 * (high - low)).max(1e-9 * high.abs()).max(if high > low { 0.0 } else { 0.5 });
        [low - margin, high + margin]
    });
    let (step, y) = (round_step((high - low) / 4.0), |y: f64| {
        BOTTOM - (BOTTOM - TOP) * ((y - low) / (high - low)) as f32
    });
    let levels = (0..12)
        .map(|level| ((low / step).ceil() + f64::from(level)) * step)
        .filter(|&level| level <= high);
    let title = format!("{}: {} against {}", texts[0], texts[2], texts[1]);
    let plot = Plot {
        texts: [&title, "", texts[1]],
        span,
        levels: levels.map(|level| (y(level), label(level, step))).collect(),
    };
    let (mut canvas, mut legend) = (plot.axes(), LEFT);
    let radius = (120.0 / (all().count() as f32).sqrt()).clamp(1.0, 4.0);
    let dot = |canvas: &mut Canvas, at, radius: f32, hue| {
        canvas.around(at, radius + 0.5, |pixel, [x, y]| {
            brighten(pixel, hue, PURE * (radius + 0.5 - x.hypot(y)).clamp(0.0, 1.0))
        });
    };
    for ((name, points), hue) in groups.iter().zip((0..GREY).cycle().skip(BLUE.into())) {
        points
            .iter()
            .for_each(|point| dot(&mut canvas, [plot.x(point.0), y(point.1)], radius, hue));
        if !name.is_empty() {
            dot(&mut canvas, [legend + 4.0, TOP - 9.0], 4.0, hue);
            canvas.text([legend + 14.0, TOP - 19.0], 0.0, name);
            legend += 34.0 + LETTER_WIDTH * name.chars().count() as f32;
        }
    }
    save(path, &canvas)
}

fn save(path: &Path, canvas: &Canvas) -> Result<(), FileError> {
    let mut file = AtomicFile::create(path)?;
    canvas.write_png(&mut file).map_err(|error| FileError::io(path, "write", &error))?;
    file.commit()
}

/// The axes of a plot.
struct Plot<'a> {
    /// The title, a remark beside it, and the name of the horizontal axis.
    texts: [&'a str; 3],
    /// The ends of the horizontal axis.
    span: [f64; 2],
    /// The height on the canvas of each horizontal line, and its label.
    levels: Vec<(f32, String)>,
}

impl Plot<'_> {
    fn length(&self) -> f64 {
        let [start, end] = self.span;
        if end > start { end - start } else { 1.0 }
    }

    /// Where a `value` along the span lies on the canvas.
    fn x(&self, value: f64) -> f32 {
        LEFT + (RIGHT - LEFT) * ((value - self.span[0]) / self.length()) as f32
    }

    fn axes(&self) -> Canvas {
        let Self { texts: [title, remark, axis], span: [start, _], ref levels } = *self;
        let (length, x) = (self.length(), |value| self.x(value));
        let mut canvas = Canvas::new(SIZE);
        canvas.text([LEFT, 18.0], 0.0, title);
        canvas.text([RIGHT, 18.0], 1.0, remark);
        canvas.text([(LEFT + RIGHT) / 2.0, BOTTOM + 40.0], 0.5, axis);
        for (y, text) in levels {
            let y = y.floor() + 0.5;
            canvas.line([LEFT, y], [RIGHT, y], 1.0, GREY, 0.14);
            canvas.text([LEFT - 10.0, y - 10.0], 1.0, text);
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
        canvas
    }

    /// Draws the curve through `points`: each a value along the span, and a height on the canvas.
    fn write(self, path: &Path, points: impl Iterator<Item = (f64, f32)>) -> Result<(), FileError> {
        let (mut canvas, mut previous) = (self.axes(), None);
        for point in points.map(|(value, y)| [self.x(value), y]) {
            canvas.line(previous.replace(point).unwrap_or(point), point, 1.8, BLUE, PURE);
        }
        save(path, &canvas)
    }
}
