//! Draws bodies seen from above: a few as glowing discs, many as starlight, a fluid as shaded balls.

use super::canvas::{BLUE, Canvas, GREY, PURE, Point, brighten, label, round_step};
use super::framing::{FEW, View};
use super::reel::Moment;
use crate::bodies::{Table, number_kinds};

pub(super) struct Scene<'a> {
    first: &'a Table,
    view: View,
    pub hues: Vec<u8>,
    /// The bodies that have discs and long trails: all of a few, or the massive ones of a crowd.
    /// The heaviest come first, and so are the last to lose their names and their trails.
    pub prominent: Vec<usize>,
}

/// Where a body is on the canvas, and its z.
type Place = (Point, f64);

fn is_present((_, z): &Place) -> bool {
    !z.is_nan()
}

impl<'a> Scene<'a> {
    pub fn new(first: &'a Table, view: View, massive: impl Iterator<Item = usize>) -> Self {
        let mut hues = hues(first);
        let mut prominent: Vec<usize> = match first.len() {
            n @ ..=FEW => (0..n).collect(),
            _ if first.periodic_box.is_some() => Vec::new(),
            _ => massive.collect(),
        };
        prominent.sort_by(|&a, &b| first.masses[b].total_cmp(&first.masses[a]));
        // In a crowd of one colour, the massive bodies take the others.
        if hues.iter().all(|&hue| hue == BLUE) {
            let others = (0..GREY).filter(|&hue| hue != BLUE).cycle();
            let massive = prominent.iter().filter(|_| first.len() > FEW);
            massive.zip(others).for_each(|(&body, hue)| hues[body] = hue);
        }
        Self { first, view, hues, prominent }
    }

    /// Draws the bodies of `moment` over their trails, with a caption and a scale.
    pub fn draw(&self, mut canvas: Canvas, moment: &Moment, caption: &str) -> Canvas {
        let place = |&[[x, y, z], _]: &[[f64; 3]; 2]| (self.view.place(x, y), z);
        let places: Vec<Place> = moment.bodies.iter().map(place).collect();
        if let Some(edges) = &self.first.periodic_box {
            self.balls(&mut canvas, &places, edges);
        } else {
            if places.len() > FEW {
                self.starlight(&mut canvas, &places);
            }
            self.discs(&mut canvas, &places);
        }
        canvas.text([14.0, 10.0], 0.0, caption);
        let [width, height] = canvas.size.map(f32::from);
        let length = round_step(f64::from(width) / 5.0 / self.view.scale);
        let end = 16.0 + (length * self.view.scale) as f32;
        canvas.line([16.0, height - 18.5], [end, height - 18.5], 1.0, GREY, PURE);
        canvas.text([end + 8.0, height - 29.0], 0.0, &label(length, length));
        canvas
    }

    fn discs(&self, canvas: &mut Canvas, places: &[Place]) {
        let (bodies, masses) = (&self.prominent, &self.first.masses);
        let zoom = f32::from(canvas.size[0].min(canvas.size[1])) / 640.0;
        let largest = if bodies.len() <= 20 { 4.5 } else { 1.5 };
        let heaviest = bodies.iter().map(|&body| masses[body]).fold(f64::MIN_POSITIVE, f64::max);
        for (rank, &body) in
            bodies.iter().enumerate().filter(|(_, body)| is_present(&places[**body]))
        {
            let (at, weight) = (places[body].0, (masses[body] / heaviest).max(0.0).powf(0.25));
            let radius = zoom * (2.5 + largest * weight as f32);
            canvas.around(at, 4.0 * radius, |pixel, [x, y]| {
                let r = x.hypot(y) / radius;
                let core = (radius * (1.0 - r) + 0.5).clamp(0.0, 1.0) * (1.0 - 0.22 * r * r);
                brighten(pixel, self.hues[body], core.max(0.9 * (-1.1 * r).exp() - 0.012));
            });
            if let Some(names) = self.first.names.as_ref().filter(|_| bodies.len() <= 12) {
                let name: String = names[body].chars().take(20).collect();
                let crowded = |&other: &usize| {
                    let [x, y] = places[other].0;
                    (x - at[0]).hypot(y - at[1]) < 30.0
                };
                if !bodies[..rank].iter().any(crowded) {
                    canvas.text([at[0] + radius + 5.0, at[1] - 22.0], 0.0, &name);
                }
            }
        }
    }

    fn starlight(&self, canvas: &mut Canvas, places: &[Place]) {
        let mut sky = Canvas::new(canvas.size);
        let gain = (sky.pixels.len() as f32 / 80.0 / places.len() as f32).min(3.0);
        for (&(at, _), &hue) in places.iter().zip(&self.hues).filter(|(place, _)| is_present(place))
        {
            sky.around(at, 2.0, |pixel, [x, y]| {
                let light = gain * (-1.1 * (x * x + y * y)).exp();
                *pixel = (if 3.0 * light > pixel.1 { hue } else { pixel.0 }, pixel.1 + light);
            });
        }
        for (pixel, (hue, light)) in canvas.pixels.iter_mut().zip(sky.pixels) {
            brighten(pixel, hue, 1.08 * light / (light + 0.6));
        }
    }

    fn balls(&self, canvas: &mut Canvas, places: &[Place], edges: &[f64]) {
        // Along an open axis the bodies themselves give the extent, and there is no wall.
        let extent = |axis: usize| {
            let along = self.first.positions[axis..].iter().step_by(edges.len()).copied();
            let ends = [f64::min, f64::max].map(|end| along.clone().reduce(end).unwrap_or(0.0));
            if edges[axis].is_finite() { [0.0, edges[axis]] } else { ends }
        };
        let extents: Vec<[f64; 2]> = (0..edges.len()).map(extent).collect();
        let ([left, right], [bottom, top]) = (extents[0], extents[1]);
        let corners = [[left, bottom], [right, bottom], [right, top], [left, top]]
            .map(|[x, y]| self.view.place(x, y));
        for side in (0..4).filter(|side| edges[1 - side % 2].is_finite()) {
            canvas.line(corners[side], corners[(side + 1) % 4], 1.2, GREY, 0.45);
        }
        let lengths: Vec<f64> =
            extents.iter().map(|[low, high]| high - low).filter(|&length| length > 0.0).collect();
        let spacing = (lengths.iter().product::<f64>() / places.len() as f64)
            .powf(1.0 / lengths.len() as f64);
        let radius = ((if lengths.len() < 3 { 0.36 } else { 0.22 } * spacing * self.view.scale)
            as f32)
            .clamp(0.8, f32::from(canvas.size[1]) / 30.0 + 1.0);
        let mut order: Vec<usize> =
            (0..places.len()).filter(|&body| is_present(&places[body])).collect();
        order.sort_by(|&a, &b| places[a].1.total_cmp(&places[b].1));
        for body in order {
            let (at, z) = places[body];
            let nearness =
                extents.get(2).filter(|[low, high]| high > low).map_or(1.0, |[low, high]| {
                    0.25 + 0.75 * ((z - low) / (high - low)).clamp(0.0, 1.0) as f32
                });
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
