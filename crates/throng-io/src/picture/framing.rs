//! Chooses one steady view of a whole run, which a few escaping bodies do not stretch.

/// The lowest and highest x and y.
pub(super) type Bounds = [[f64; 2]; 2];

#[derive(Debug, Default)]
pub(super) struct Framing {
    first: Option<Bounds>,
    /// The bounds of evenly spaced frames, thinned out as the run grows.
    samples: Vec<Bounds>,
    frames: usize,
    thinnings: u32,
}

fn quantile(values: &mut [f64], share: f64) -> f64 {
    let index = ((values.len() - 1) as f64 * share).round() as usize;
    *values.select_nth_unstable_by(index, f64::total_cmp).1
}

fn bounds(points: &[[f64; 3]]) -> Bounds {
    let tail = if points.len() > 100 { 0.02 } else { 0.0 };
    [0, 1].map(|axis| {
        let mut values: Vec<f64> = points.iter().map(|point| point[axis]).collect();
        [quantile(&mut values, tail), quantile(&mut values, 1.0 - tail)]
    })
}

fn span([x, y]: Bounds) -> f64 {
    (x[1] - x[0]).max(y[1] - y[0])
}

impl Framing {
    /// Takes in a frame of at least one body.
    pub fn add(&mut self, points: &[[f64; 3]]) {
        self.frames += 1;
        if (self.frames - 1).trailing_zeros() < self.thinnings {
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

    /// What most frames need, and whatever of the others lies close to that.
    pub fn view(&self) -> Bounds {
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
        [0, 1].map(|a| [all[a][0].max(usual[a][0] - slack), all[a][1].min(usual[a][1] + slack)])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_escaper_does_not_stretch_the_view() {
        let mut framing = Framing::default();
        for frame in 0..10_000 {
            framing.add(&[[-1.0, -1.0, 0.0], [1.0, 1.0, 0.0], [f64::from(frame), 0.0, 0.0]]);
        }
        let [x, y] = framing.view();
        assert!(x[0] == -1.0 && (1.0..2.0).contains(&x[1]), "{x:?}");
        assert_eq!(y, [-1.0, 1.0]);
        assert!(framing.samples.len() < 4096);
    }
}
