//! Draws bodies seen from above: a few as glowing discs, many as starlight, a fluid as shaded balls.

use super::canvas::{BLUE, Canvas, GREY, PURE, Point, brighten, label, round_step};
use super::framing::Bounds;
use crate::bodies::{Table, number_kinds};

/// Up to this many bodies are drawn as discs with long trails.
const FEW: usize = 100;

pub(super) struct Scene<'a> {
    first: &'a Table,
    hues: Vec<u8>,
    heaviest: f64,
    centre: [f64; 2],
    /// Pixels per unit of length.
    scale: f64,
    trails: Canvas,
    /// Where each body is on the canvas, and its z.
    places: Vec<(Point, f64)>,
}

impl<'a> Scene<'a> {
    pub fn new(first: &'a Table, view: Bounds, size: [u16; 2]) -> Self {
        let fits =
            [0, 1].map(|axis| 0.82 * f64::from(size[axis]) / (view[axis][1] - view[axis][0]));
        Self {
            first,
            hues: hues(first),
            heaviest: first.masses.iter().copied().fold(f64::MIN_POSITIVE, f64::max),
            centre: view.map(|[low, high]| low / 2.0 + high / 2.0),
            scale: Some(fits[0].min(fits[1])).filter(|scale| scale.is_normal()).unwrap_or(100.0),
            trails: Canvas::new(size),
            places: Vec::new(),
        }
    }

    fn place(&self, x: f64, y: f64) -> Point {
        let offsets = [x - self.centre[0], self.centre[1] - y];
        [0, 1].map(|a| {
            (f64::from(self.trails.size[a]) / 2.0 + (offsets[a] * self.scale).clamp(-1e6, 1e6))
                as f32
        })
    }

    /// Moves the bodies, drawing their trails.
    pub fn advance(&mut self, points: &[[f64; 3]]) {
        let places: Vec<_> = points.iter().map(|&[x, y, z]| (self.place(x, y), z)).collect();
        let n = places.len();
        let (width, light) =
            if n <= FEW { (1.8, PURE) } else { (1.0, (15.0 / (n as f32).sqrt()).min(0.4)) };
        // A longer move has crossed the periodic boundary.
        let edges = self.first.periodic_box.as_ref();
        let longest =
            edges.map_or(f64::INFINITY, |edges| edges[0].min(edges[1]) * self.scale / 2.0);
        if (edges.is_none() && light > 0.05) || n <= FEW {
            for (((from, _), (to, _)), &hue) in self.places.iter().zip(&places).zip(&self.hues) {
                if f64::from((to[0] - from[0]).hypot(to[1] - from[1])) < longest {
                    self.trails.line(*from, *to, width, hue, light);
                }
            }
        }
        self.places = places;
    }

    /// Dims the trails as `share` of the run goes by.
    pub fn fade(&mut self, share: f32) {
        let kept = (-share * if self.places.len() <= FEW { 3.0 } else { 50.0 }).exp();
        for (_, light) in &mut self.trails.pixels {
            *light = if *light < 0.01 { 0.0 } else { *light * kept };
        }
    }

    pub fn draw(&self, caption: &str) -> Canvas {
        let mut canvas = self.trails.clone();
        match &self.first.periodic_box {
            Some(edges) => self.balls(&mut canvas, edges),
            None if self.places.len() <= FEW => self.discs(&mut canvas),
            None => self.starlight(&mut canvas),
        }
        canvas.text([14.0, 10.0], 0.0, caption);
        let [width, height] = canvas.size.map(f32::from);
        let length = round_step(f64::from(width) / 5.0 / self.scale);
        let end = 16.0 + (length * self.scale) as f32;
        canvas.line([16.0, height - 18.5], [end, height - 18.5], 1.0, GREY, PURE);
        canvas.text([end + 8.0, height - 29.0], 0.0, &label(length, length));
        canvas
    }

    fn discs(&self, canvas: &mut Canvas) {
        let zoom = f32::from(canvas.size[0].min(canvas.size[1])) / 640.0;
        let largest = if self.places.len() <= 20 { 4.5 } else { 1.5 };
        for (body, &(at, _)) in self.places.iter().enumerate() {
            let weight = (self.first.masses[body] / self.heaviest).max(0.0).powf(0.25) as f32;
            let radius = zoom * (2.5 + largest * weight);
            canvas.around(at, 4.0 * radius, |pixel, [x, y]| {
                let r = x.hypot(y) / radius;
                let core = (radius * (1.0 - r) + 0.5).clamp(0.0, 1.0) * (1.0 - 0.22 * r * r);
                brighten(pixel, self.hues[body], core.max(0.9 * (-1.1 * r).exp() - 0.012));
            });
            if let Some(names) = self.first.names.as_ref().filter(|names| names.len() <= 12) {
                let name: String = names[body].chars().take(20).collect();
                let crowded =
                    |(other, _): &(Point, f64)| (other[0] - at[0]).hypot(other[1] - at[1]) < 30.0;
                if !self.places[..body].iter().any(crowded) {
                    canvas.text([at[0] + radius + 5.0, at[1] - 22.0], 0.0, &name);
                }
            }
        }
    }

    fn starlight(&self, canvas: &mut Canvas) {
        let mut sky = Canvas::new(canvas.size);
        let gain = (sky.pixels.len() as f32 / 80.0 / self.places.len() as f32).min(3.0);
        for (&(at, _), &hue) in self.places.iter().zip(&self.hues) {
            sky.around(at, 2.0, |pixel, [x, y]| {
                let light = gain * (-1.1 * (x * x + y * y)).exp();
                *pixel = (if 3.0 * light > pixel.1 { hue } else { pixel.0 }, pixel.1 + light);
            });
        }
        for (pixel, (hue, light)) in canvas.pixels.iter_mut().zip(sky.pixels) {
            brighten(pixel, hue, 1.08 * light / (light + 0.6));
        }
    }

    fn balls(&self, canvas: &mut Canvas, edges: &[f64]) {
        let corners = [[0.0, 0.0], [edges[0], 0.0], [edges[0], edges[1]], [0.0, edges[1]]]
            .map(|[x, y]| self.place(x, y));
        for side in 0..4 {
            canvas.line(corners[side], corners[(side + 1) % 4], 1.2, GREY, 0.45);
        }
        let spacing = (edges.iter().product::<f64>() / self.places.len() as f64)
            .powf(1.0 / edges.len() as f64);
        let radius = ((if edges.len() == 2 { 0.36 } else { 0.22 } * spacing * self.scale) as f32)
            .clamp(0.8, f32::from(canvas.size[1]) / 30.0 + 1.0);
        let mut order: Vec<usize> = (0..self.places.len()).collect();
        order.sort_by(|&a, &b| self.places[a].1.total_cmp(&self.places[b].1));
        for body in order {
            let (at, z) = self.places[body];
            let nearness = edges.get(2).map_or(1.0, |depth| 0.25 + 0.75 * (z / depth) as f32);
            canvas.around(at, radius + 0.5, |pixel, [x, y]| {
                let cover = (radius + 0.5 - x.hypot(y)).clamp(0.0, 1.0);
                let shade = 0.95 - 0.42 * (x / radius + 0.35).hypot(y / radius + 0.35);
                let hue = if cover > 0.5 || pixel.1 == 0.0 { self.hues[body] } else { pixel.0 };
                *pixel = (hue, pixel.1 + cover * (shade * nearness - pixel.1));
            });
        }
    }
}

/// A hue for each species, for each of a few bodies, or for each of two clumps that start apart.
fn hues(table: &Table) -> Vec<u8> {
    let (n, d) = (table.len(), table.dimension);
    let cycle = |index: usize| (index % usize::from(GREY)) as u8;
    if let Some(species) = &table.species {
        return number_kinds(species).map(|kind| cycle(kind + 1)).collect();
    } else if table.periodic_box.is_some() {
        return vec![BLUE; n];
    } else if n <= FEW {
        return (0..n).map(cycle).collect();
    }
    // The cut in the list of bodies that accounts for most of their spread, if one does.
    let at = |body: usize, axis: usize| table.positions[body * d + axis];
    let mean = [0, 1].map(|axis| (0..n).map(|body| at(body, axis)).sum::<f64>() / n as f64);
    let (mut sum, mut spread, mut best) = ([0.0; 2], 0.0, (0.0, 0));
    for cut in 1..n {
        let [x, y] = [0, 1].map(|axis| at(cut - 1, axis) - mean[axis]);
        sum = [sum[0] + x, sum[1] + y];
        spread += x * x + y * y;
        let explained =
            (sum[0] * sum[0] + sum[1] * sum[1]) * n as f64 / (cut as f64 * (n - cut) as f64);
        if explained > best.0 {
            best = (explained, cut);
        }
    }
    let cut = if best.0 > 0.3 * spread { best.1 } else { 0 };
    (0..n).map(|body| if body < cut { 0 } else { BLUE }).collect()
}
