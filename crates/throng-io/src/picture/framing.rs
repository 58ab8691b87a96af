//! Chooses one steady view of a whole run, which holds the massive bodies and which a few escaping
//! ones do not stretch.

use super::canvas::Point;
use super::reel::Moment;

/// Up to this many bodies are each shown for themselves, and more as a crowd.
pub(super) const FEW: usize = 100;

/// The lowest and highest x and y.
pub(super) type Bounds = [[f64; 2]; 2];

/// Where the plane lies on a canvas.
#[derive(Clone, Copy)]
pub(super) struct View {
    pub size: [u16; 2],
    centre: [f64; 2],
    /// Pixels per unit of length.
    pub scale: f64,
}

impl View {
    pub fn new(bounds: Bounds, size: [u16; 2]) -> Self {
        let fits = [0, 1].map(|a| 0.82 * f64::from(size[a]) / (bounds[a][1] - bounds[a][0]));
        Self {
            size,
            centre: bounds.map(|[low, high]| low / 2.0 + high / 2.0),
            scale: Some(fits[0].min(fits[1])).filter(|scale| scale.is_normal()).unwrap_or(100.0),
        }
    }

    pub fn place(&self, x: f64, y: f64) -> Point {
        let offsets = [x - self.centre[0], self.centre[1] - y];
        [0, 1].map(|a| {
            (f64::from(self.size[a]) / 2.0 + (offsets[a] * self.scale).clamp(-1e6, 1e6)) as f32
        })
    }
}

#[derive(Debug, Default)]
pub(super) struct Framing {
    first: Option<Bounds>,
    /// The bounds of evenly spaced frames, thinned out as the run grows.
    samples: Vec<Bounds>,
    frames: usize,
    thinnings: u32,
    /// The heaviest comes first.
    massive: Vec<Massive>,
}

/// A body that outweighs the common ones by far, as a planet does among asteroids.
#[derive(Debug)]
struct Massive {
    body: usize,
    /// All the places where it has been.
    visited: Bounds,
    /// How far it is from the heaviest body, in the first frame and in the latest.
    distances: [f64; 2],
}

fn quantile(values: &mut [f64], share: f64) -> f64 {
    let index = ((values.len() - 1) as f64 * share).round() as usize;
    *values.select_nth_unstable_by(index, f64::total_cmp).1
}

fn bounds(points: &[[f64; 3]]) -> Bounds {
    let tail = if points.len() > FEW { 0.02 } else { 0.0 };
    [0, 1].map(|axis| {
        let mut values: Vec<f64> = points.iter().map(|point| point[axis]).collect();
        [quantile(&mut values, tail), quantile(&mut values, 1.0 - tail)]
    })
}

fn span([x, y]: Bounds) -> f64 {
    (x[1] - x[0]).max(y[1] - y[0])
}

fn union(a: Bounds, b: Bounds) -> Bounds {
    [0, 1].map(|axis| [a[axis][0].min(b[axis][0]), a[axis][1].max(b[axis][1])])
}

impl Framing {
    /// A framing of at least one body. Up to 20 of them count as massive: those with more than 20
    /// times the median mass.
    pub fn new(masses: &[f64]) -> Self {
        let common = 20.0 * quantile(&mut masses.to_vec(), 0.49);
        let mut bodies: Vec<_> = (0..masses.len()).filter(|&body| masses[body] > common).collect();
        bodies.sort_by(|&a, &b| masses[b].total_cmp(&masses[a]));
        // A whole population of heavy bodies, such as a halo around a disc, is a crowd too.
        let outweighed = bodies.get(20).map_or(common, |&body| 2.0 * masses[body]);
        bodies.retain(|&body| masses[body] > outweighed);
        let visited = [[f64::INFINITY, f64::NEG_INFINITY]; 2];
        let massive = bodies.into_iter().map(|body| Massive { body, visited, distances: [0.0; 2] });
        Self { massive: massive.collect(), ..Self::default() }
    }

    pub fn massive(&self) -> impl Iterator<Item = usize> {
        self.massive.iter().map(|massive| massive.body)
    }

    pub fn add(&mut self, moment: &Moment) {
        let points: &Vec<_> = &moment.bodies.iter().map(|body| body[0]).collect();
        let heaviest = points[self.massive().next().unwrap_or(0)];
        for massive in self.massive.iter_mut().filter(|massive| moment.has(massive.body)) {
            let [x, y, _] = points[massive.body];
            massive.visited = union(massive.visited, [[x; 2], [y; 2]]);
            let distance = (x - heaviest[0]).hypot(y - heaviest[1]).max(0.0);
            massive.distances[usize::from(self.frames > 0)..].fill(distance);
        }
        self.frames += 1;
        let points: &Vec<_> = &points.iter().copied().filter(|point| !point[0].is_nan()).collect();
        if points.is_empty() || (self.frames - 1).trailing_zeros() < self.thinnings {
            return;
        }
        let first = *self.first.get_or_insert_with(|| bounds(points));
        let reach = 1.5 * span(first);
        let near = |p: &[f64; 3]| {
            (0..2).all(|a| (first[a][0] - reach..=first[a][1] + reach).contains(&p[a]))
        };
        let stayers: Vec<_> = points.iter().copied().filter(near).collect();
        let few_left = 3 * stayers.len() >= 2 * points.len();
        self.samples.push(bounds(if few_left { &stayers } else { points }));
        if self.samples.len() == 4096 {
            self.samples = self.samples.iter().copied().step_by(2).collect();
            self.thinnings += 1;
        }
    }

    /// What most frames need, whatever of the others lies close to that, and the massive bodies.
    pub fn bounds(&self) -> Bounds {
        let within = |share: f64| -> Bounds {
            [0, 1].map(|axis| {
                [(0, 1.0 - share), (1, share)].map(|(side, share)| {
                    let mut edges: Vec<f64> =
                        self.samples.iter().map(|sample| sample[axis][side]).collect();
                    quantile(&mut edges, share)
                })
            })
        };
        let (usual, all) = (within(0.8), within(1.0));
        let slack = 0.3 * span(usual);
        let crowd = [0, 1]
            .map(|a| [all[a][0].max(usual[a][0] - slack), all[a][1].min(usual[a][1] + slack)]);
        // To follow one that has been thrown out would shrink all the rest to a dot.
        let stayers = self.massive.iter().filter(|Massive { distances: [first, last], .. }| {
            *last <= 20.0 * first.max(self.first.map_or(0.0, span))
        });
        stayers.map(|massive| massive.visited).fold(crowd, union)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The bounds of a run whose frames have the bodies at these x and y.
    fn bounds_of(masses: &[f64], frames: impl Iterator<Item = Vec<[f64; 2]>>) -> Bounds {
        let mut framing = Framing::new(masses);
        for places in frames {
            let bodies = places.iter().map(|&[x, y]| [[x, y, 0.0], [0.0; 3]]).collect();
            framing.add(&Moment { time: 0.0, bodies });
        }
        assert!(framing.samples.len() < 4096);
        framing.bounds()
    }

    #[test]
    fn an_escaper_does_not_stretch_the_view() {
        for masses in [[1.0; 5], [1000.0, 1.0, 1.0, 1.0, 100.0]] {
            let frame = |x: i32| vec![[0.0; 2], [0.0; 2], [-1.0; 2], [1.0; 2], [x.into(), 0.0]];
            let [x, y] = bounds_of(&masses, (0..10_000).map(frame));
            assert!(x[0] == -1.0 && (1.0..2.0).contains(&x[1]), "{x:?}");
            assert_eq!(y, [-1.0, 1.0]);
        }
    }

    #[test]
    fn a_planet_beyond_a_crowd_stays_in_view() {
        let masses: Vec<f64> = [1.0, 1e-3].into_iter().chain([0.0; 200]).collect();
        let on_circle = |radius: f64, angle: f64| [radius * angle.cos(), radius * angle.sin()];
        let frame = |frame: i32| {
            let belt = (0..200).map(|body| on_circle(1.0, body.into()));
            [[0.0; 2], on_circle(30.0, frame.into())].into_iter().chain(belt).collect()
        };
        let bounds = bounds_of(&masses, (0..100).map(frame));
        assert!(bounds.iter().all(|&[low, high]| low < -29.9 && high > 29.9), "{bounds:?}");
    }
}
