//! The plot of relative energy error against time.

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
    let duration = if late > early { late - early } else { 1.0 };
    let x = |time: f64| LEFT + (RIGHT - LEFT) * ((time - early) / duration) as f32;
    // Errors below the axis, such as 0, lie on it.
    let y = |power: f64| {
        BOTTOM - (BOTTOM - TOP) * (power as f32 - low as f32).max(0.0) / (high - low) as f32
    };

    let mut canvas = Canvas::new(SIZE);
    canvas.text([LEFT, 18.0], 0.0, title);
    canvas.text([RIGHT, 18.0], 1.0, &format!("largest {most:.1e}"));
    canvas.text([(LEFT + RIGHT) / 2.0, BOTTOM + 40.0], 0.5, "time");
    for power in low..=high {
        let y = y(power.into()).floor() + 0.5;
        canvas.line([LEFT, y], [RIGHT, y], 1.0, GREY, 0.14);
        canvas.text([LEFT - 10.0, y - 10.0], 1.0, &format!("1e{power}"));
    }
    let step = round_step(duration / 4.0);
    let ticks = (0..12).map(|tick| ((early / step).ceil() + f64::from(tick)) * step);
    for time in ticks.filter(|&time| x(time) <= RIGHT + 0.5) {
        let x = x(time).floor() + 0.5;
        canvas.line([x, TOP], [x, BOTTOM], 1.0, GREY, 0.14);
        canvas.text([x, BOTTOM + 10.0], 0.5, &label(time, step));
    }
    canvas.line([LEFT, TOP], [LEFT, BOTTOM], 1.0, GREY, 0.5);
    canvas.line([LEFT, BOTTOM], [RIGHT, BOTTOM], 1.0, GREY, 0.5);
    let mut previous = None;
    for (time, error) in errors.skip(1) {
        let point = [x(time), y(error.log10())];
        canvas.line(previous.replace(point).unwrap_or(point), point, 1.8, BLUE, PURE);
    }
    let mut file = AtomicFile::create(path)?;
    canvas.write_png(&mut file).map_err(|error| FileError::io(path, "write", &error))?;
    file.commit()
}
