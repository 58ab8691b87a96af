//! The paths that bodies took between frames, where the frames resolve them, at a bounded cost.

use super::canvas::{Canvas, PURE, Point};
use super::framing::{FEW, View};
use super::reel::Moment;

/// The most pixels of trail in one picture.
const INK: f32 = 4e6;
/// Trails end where they have faded to this brightness.
const FAINTEST: f32 = 0.015;

/// A still picture fades at this share of the rate of an animation, so its trails are longer.
const STILL_FADING: f32 = 0.4;

/// Trails of one width, which fade at one rate.
struct Layer {
    canvas: Canvas,
    /// The bodies that leave them. Those at the end go without when the ink runs out.
    bodies: Vec<usize>,
    width: f32,
    light: f32,
    /// The brightness falls by a factor of e to this power over the whole run.
    fading: f32,
}

pub(super) struct Trails<'a> {
    view: View,
    hues: &'a [u8],
    /// A longer move has crossed the periodic boundary.
    longest: f64,
    /// The long trails of the prominent bodies, and the short faint ones of a crowd.
    layers: [Layer; 2],
}

impl<'a> Trails<'a> {
    pub fn new(view: View, hues: &'a [u8], prominent: &[usize], edges: Option<&[f64]>) -> Self {
        let n = hues.len();
        let light = (15.0 / (n as f32).sqrt()).min(0.4);
        let crowded = n > FEW && edges.is_none() && light > 0.05;
        let mut crowd: Vec<usize> = (0..if crowded { n } else { 0 }).collect();
        // In this order, any number of the first are spread evenly over the list of bodies.
        crowd.sort_by_key(|body| body.reverse_bits());
        let layer = |bodies, width, light, fading| Layer {
            canvas: Canvas::new(view.size),
            bodies,
            width,
            light,
            fading,
        };
        Self {
            view,
            hues,
            longest: edges.map_or(f64::INFINITY, |edges| edges[0].min(edges[1]) / 2.0),
            layers: [layer(prominent.to_vec(), 1.8, PURE, 3.0), layer(crowd, 1.0, light, 50.0)],
        }
    }

    /// Draws the moves between two frames that are this `share` of the run apart. For a still
    /// picture they are drawn faded already, by the share of the run that is `left` after them.
    pub fn draw(&mut self, [from, to]: [&Moment; 2], share: f32, left: Option<f32>) {
        for layer in &mut self.layers {
            let light = layer.light * (-STILL_FADING * layer.fading * left.unwrap_or(0.0)).exp();
            // Frames whose trails have faded do not pass their ink on, or a crowd would become a mat.
            let mut ink = INK / 2.0 * share;
            for &body in &layer.bodies {
                if ink <= 0.0 || light < FAINTEST {
                    break;
                }
                let Some(curve) = curve(from, to, body, self.view.scale, self.longest) else {
                    continue;
                };
                let curve = curve.map(|[x, y, _]| self.view.place(x, y));
                ink -= stroke(&mut layer.canvas, curve, layer.width, self.hues[body], light);
            }
        }
    }

    /// Dims the trails as `share` of the run goes by.
    pub fn fade(&mut self, share: f32) {
        for layer in self.layers.iter_mut().filter(|layer| !layer.bodies.is_empty()) {
            let kept = (-share * layer.fading).exp();
            for (_, light) in &mut layer.canvas.pixels {
                *light = if *light < FAINTEST { 0.0 } else { *light * kept };
            }
        }
    }

    pub fn canvas(&self) -> Canvas {
        let [long, short] = self.layers.each_ref().map(|layer| &layer.canvas.pixels);
        let brighter = long.iter().zip(short).map(|(&a, &b)| if a.1 >= b.1 { a } else { b });
        Canvas { size: self.view.size, pixels: brighter.collect() }
    }
}

/// The control points of the cubic curve that has a body's position and velocity in both frames.
///
/// There is none if either velocity fails to lead from the one position to the other, give or take
/// two pixels. Then the body has turned by more than about 50° between the frames, perhaps by many
/// orbits, and any line would be a guess.
fn curve(
    from: &Moment,
    to: &Moment,
    body: usize,
    scale: f64,
    longest: f64,
) -> Option<[[f64; 3]; 4]> {
    let ([start, early], [end, late]) = (from.bodies[body], to.bodies[body]);
    let sum = |a: [f64; 3], factor: f64, b: [f64; 3]| [0, 1, 2].map(|i| a[i] + factor * b[i]);
    let pixels = |a: [f64; 3]| a.iter().map(|x| (x * scale).powi(2)).sum::<f64>().sqrt();
    let (chord, dt) = (sum(end, -1.0, start), to.time - from.time);
    let leads = |velocity| pixels(sum(chord, -dt, velocity)) <= 0.45 * pixels(chord) + 2.0;
    // An overdamped integrator may keep no velocities, which leaves nothing to judge by.
    let resolved = [early, late] == [[0.0; 3]; 2] || (leads(early) && leads(late));
    (resolved && from.has(body) && to.has(body) && chord[0].abs().max(chord[1].abs()) < longest)
        .then(|| [start, sum(start, dt / 3.0, early), sum(end, -dt / 3.0, late), end])
}

/// Draws a Bézier curve as a few lines, and gives the ink that it took.
fn stroke(canvas: &mut Canvas, curve: [Point; 4], width: f32, hue: u8, light: f32) -> f32 {
    let length = (curve[3][0] - curve[0][0]).hypot(curve[3][1] - curve[0][1]);
    let outside = |axis: usize| {
        curve.iter().all(|point| point[axis] < -width)
            || curve.iter().all(|point| point[axis] > f32::from(canvas.size[axis]) + width)
    };
    if outside(0) || outside(1) {
        return 0.0;
    }
    let (pieces, mut from) = ((length / 8.0).ceil().clamp(1.0, 32.0), curve[0]);
    for piece in 1..=pieces as usize {
        let (t, s) = (piece as f32 / pieces, 1.0 - piece as f32 / pieces);
        let weights = [s * s * s, 3.0 * s * s * t, 3.0 * s * t * t, t * t * t];
        let to = [0, 1].map(|axis| curve.iter().zip(weights).map(|(p, w)| w * p[axis]).sum());
        canvas.line(from, to, width, hue, light);
        from = to;
    }
    length + 1.0
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The frame in which `n` bodies, spread over a circle, have gone `angle` round it.
    fn ring(n: usize, angle: f64) -> Moment {
        let body = |index: usize| {
            let (sin, cos) = (angle + index as f64 / n as f64 * std::f64::consts::TAU).sin_cos();
            [[cos, sin, 0.0], [-sin, cos, 0.0]]
        };
        Moment { time: angle, bodies: (0..n).map(body).collect() }
    }

    #[test]
    fn a_frame_uses_no_more_than_its_share_of_ink() {
        let (view, hues) = (View::new([[-1.0, 1.0]; 2], [900, 900]), vec![0; 50_000]);
        let lit = |share: f32| {
            let mut trails = Trails::new(view, &hues, &[], None);
            trails.draw([&ring(hues.len(), 0.0), &ring(hues.len(), 0.1)], share, None);
            trails.canvas().pixels.iter().filter(|pixel| pixel.1 > 0.0).count()
        };
        // The whole ring is 2,300 pixels long, and a line lights about two pixels across.
        assert!((100..600).contains(&lit(400.0 / INK)) && lit(1.0) > 4000);
    }
}
