//! A surface on which each pixel has one of a few hues and a brightness, so it fits a GIF's palette.

use std::io::{self, Write};

use noto_sans_mono_bitmap::{FontWeight, RasterHeight, get_raster, get_raster_width};

const BACKGROUND: [f32; 3] = [9.0, 12.0, 24.0];
const HUES: [[f32; 3]; 8] = [
    [255.0, 184.0, 77.0],
    [77.0, 171.0, 255.0],
    [255.0, 99.0, 132.0],
    [82.0, 222.0, 160.0],
    [184.0, 140.0, 255.0],
    [240.0, 120.0, 60.0],
    [90.0, 220.0, 235.0],
    [176.0, 186.0, 206.0],
];
const LEVELS: usize = 32;
/// The brightness at which a hue is pure. Above it, the hue fades to white.
pub(super) const PURE: f32 = 0.75;
/// The hue of text and rules. Those below it are for bodies.
pub(super) const GREY: u8 = 7;
pub(super) const BLUE: u8 = 1;
pub(super) const LETTER_WIDTH: f32 =
    get_raster_width(FontWeight::Regular, RasterHeight::Size20) as f32;

/// A place in pixels, from the top left corner.
pub(super) type Point = [f32; 2];

#[derive(Clone)]
pub(super) struct Canvas {
    pub size: [u16; 2],
    /// The hue and the brightness, from 0 to 1.
    pub pixels: Vec<(u8, f32)>,
}

/// Red, green and blue for each index that [`Canvas::indices`] gives.
pub(super) fn palette() -> Vec<u8> {
    let colour = |index: usize| {
        let (hue, light) = (HUES[index / LEVELS], (index % LEVELS) as f32 / (LEVELS - 1) as f32);
        let (from, to, mix) = match light <= PURE {
            true => (BACKGROUND, hue, light / PURE),
            false => (hue, [255.0; 3], 0.9 * (light - PURE) / (1.0 - PURE)),
        };
        [0, 1, 2].map(|channel| (from[channel] + (to[channel] - from[channel]) * mix) as u8)
    };
    (0..HUES.len() * LEVELS).flat_map(colour).collect()
}

impl Canvas {
    pub fn new(size: [u16; 2]) -> Self {
        Self { size, pixels: vec![(0, 0.0); usize::from(size[0]) * usize::from(size[1])] }
    }

    /// Visits the pixels near `centre`, each with its offset from it.
    pub fn around(
        &mut self,
        centre: Point,
        reach: f32,
        mut paint: impl FnMut(&mut (u8, f32), Point),
    ) {
        let [columns, rows] = [0, 1].map(|axis| {
            (centre[axis] - reach) as usize
                ..((centre[axis] + reach).ceil() as usize).min(self.size[axis].into())
        });
        for y in rows {
            for x in columns.clone() {
                let offset = [x as f32 + 0.5 - centre[0], y as f32 + 0.5 - centre[1]];
                paint(&mut self.pixels[y * usize::from(self.size[0]) + x], offset);
            }
        }
    }

    /// Draws a smooth line, unless it is far longer than the canvas.
    pub fn line(&mut self, from: Point, to: Point, width: f32, hue: u8, light: f32) {
        let length = (to[0] - from[0]).hypot(to[1] - from[1]);
        if !(0.0..=4.0 * f32::from(self.size[0].max(self.size[1]))).contains(&length) {
            return;
        }
        let steps = (2.0 * length).ceil().max(1.0);
        for step in 0..=steps as usize {
            let at = [0, 1].map(|axis| from[axis] + (to[axis] - from[axis]) * step as f32 / steps);
            self.around(at, width / 2.0 + 0.5, |pixel, [x, y]| {
                brighten(pixel, hue, light * (width / 2.0 + 0.5 - (x * x + y * y).sqrt()).min(1.0));
            });
        }
    }

    /// Writes text with its top at `y`. `align` is 0 to start at `x` and 1 to end there.
    pub fn text(&mut self, [x, y]: Point, align: f32, text: &str) {
        let left = (x - align * LETTER_WIDTH * text.len() as f32).round();
        for (index, letter) in text.chars().enumerate() {
            let Some(glyph) = get_raster(letter, FontWeight::Regular, RasterHeight::Size20) else {
                continue;
            };
            for (row, inks) in glyph.rows().enumerate() {
                for (column, &ink) in inks.iter().enumerate() {
                    let x = left + index as f32 * LETTER_WIDTH + column as f32;
                    self.around([x + 0.5, y.round() + row as f32 + 0.5], 0.5, |pixel, _| {
                        brighten(pixel, GREY, 0.85 * f32::from(ink) / 255.0);
                    });
                }
            }
        }
    }

    pub fn indices(&self) -> Vec<u8> {
        let index =
            |&(hue, light): &(u8, f32)| match (light.min(1.0) * (LEVELS - 1) as f32 + 0.5) as u8 {
                0 => 0,
                level => hue * LEVELS as u8 + level,
            };
        self.pixels.iter().map(index).collect()
    }

    pub fn write_png(&self, out: impl Write) -> io::Result<()> {
        let mut encoder = png::Encoder::new(out, self.size[0].into(), self.size[1].into());
        encoder.set_color(png::ColorType::Indexed);
        encoder.set_palette(palette());
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&self.indices())?;
        Ok(writer.finish()?)
    }
}

/// Keeps the brighter of a pixel and a new colour.
pub(super) fn brighten(pixel: &mut (u8, f32), hue: u8, light: f32) {
    if light > pixel.1 {
        *pixel = (hue, light);
    }
}

/// A short label for `value`, with enough digits to show a change of `step`.
pub(super) fn label(value: f64, step: f64) -> String {
    let place =
        |x: f64| if x == 0.0 { 0 } else { x.abs().log10().floor().clamp(-330.0, 330.0) as i32 };
    if value == 0.0 {
        "0".into()
    } else if (-3..6).contains(&place(value)) {
        format!("{value:.*}", (-place(step)).clamp(0, 12) as usize)
    } else {
        format!("{value:.*e}", (place(value) - place(step)).clamp(0, 12) as usize)
    }
}

/// The largest of 1, 2 or 5 times a power of ten that is at most `limit`.
pub(super) fn round_step(limit: f64) -> f64 {
    let power = 10f64.powf(limit.log10().floor());
    [5.0, 2.0].into_iter().map(|digit| digit * power).find(|&step| step <= limit).unwrap_or(power)
}
