//! Bodies that are hard on a tree, and a plain double loop over them.

use std::f64::consts::TAU;

use crate::support::{count_up, distance2, numbers};

const COUNT: usize = 4000;
/// About how many bodies are compared.
const SAMPLES: usize = 400;

pub struct Input {
    pub name: &'static str,
    pub positions: Vec<[f64; 3]>,
    /// Masses, or the charges of bodies of mass 1.
    pub weights: Vec<f64>,
    pub softening: f64,
    /// Each body's own, if they have any.
    pub softenings: Vec<f64>,
}

fn rounded(x: f64) -> f64 {
    f64::from(x as f32)
}

pub fn plummer(name: &'static str, count: usize) -> Input {
    let star = |&[share, z, turn]: &[f64; 3]| {
        let (r, flat) =
            (((0.4995 + 0.4995 * share).powf(-2.0 / 3.0) - 1.0).powf(-0.5), (1.0 - z * z).sqrt());
        let (sin, cos) = (TAU * turn).sin_cos();
        [flat * cos, flat * sin, z].map(|x| rounded(r * x))
    };
    let positions = numbers(3 * count, 1).as_chunks().0.iter().map(star).collect();
    let weights = numbers(count, 2).into_iter().map(|x| rounded(1.0 + 0.5 * x)).collect();
    Input { name, positions, weights, softening: 0.0, softenings: Vec::new() }
}

pub fn awkward() -> Vec<Input> {
    let cube: Vec<[f64; 3]> = numbers(3 * COUNT, 3).as_chunks().0.to_vec();
    let placed = |name, place: &dyn Fn(usize, [f64; 3]) -> [f64; 3]| {
        let mut input = plummer(name, COUNT);
        input.positions.iter_mut().enumerate().for_each(|(body, x)| *x = place(body, *x));
        input
    };
    let weighted = |input, weight: &dyn Fn(usize) -> f64| Input {
        weights: (0..COUNT).map(weight).collect(),
        ..input
    };
    let mut heap = Input { softening: 0.015625, ..plummer("a heap", 101_000) };
    // One body in 101 lies apart.
    (0..101_000)
        .filter(|body| body % 101 > 0)
        .for_each(|body| heap.positions[body] = [0.25, 0.125, -0.5]);
    vec![
        plummer("plummer", COUNT),
        placed("a cube", &|body, _| cube[body]),
        placed("a sheet", &|body, _| [cube[body][0], cube[body][1], 0.0]),
        placed("a line", &|body, _| {
            [1.0, 0.5, -0.25].map(|way| way * rounded(body as f64 + 0.4 * cube[body][0]))
        }),
        placed("two clumps", &|body, [x, y, z]| [x + 1e6 * (body % 2) as f64, y, z]),
        placed("an outlier", &|body, x| {
            if body == 10 { [2f64.powi(40), 2f64.powi(38), 0.0] } else { x }
        }),
        weighted(plummer("twelve decades", COUNT), &|body| {
            rounded(10f64.powf(6.0 * cube[body][0]))
        }),
        weighted(placed("neutral", &|body, _| cube[body]), &|body| [1.0, -1.0][body % 2]),
        heap,
    ]
}

pub fn root_mean_square(values: &[f64]) -> f64 {
    (values.iter().map(|x| x * x).sum::<f64>() / values.len() as f64).sqrt()
}

/// Each row's error over its own size, which counts as at least this `share` of the typical one.
pub fn own_errors(got: &[f64], want: &[f64], width: usize, share: f64) -> Vec<f64> {
    let sizes: Vec<_> =
        want.chunks(width).map(|row| row.iter().copied().fold(0.0, f64::hypot)).collect();
    let least = (share * root_mean_square(&sizes)).max(f64::MIN_POSITIVE);
    let rows = got.chunks(width).zip(want.chunks(width)).zip(sizes);
    rows.map(|((got, want), size)| distance2(got, want).sqrt() / size.max(least)).collect()
}

impl Input {
    pub fn is_charged(&self) -> bool {
        self.weights.iter().any(|&weight| weight < 0.0)
    }

    /// The heap is left to f64, which takes it twice already.
    pub fn fits_f32(&self) -> bool {
        self.weights.len() == COUNT
            && self.positions.as_flattened().iter().all(|&x| rounded(x) == x)
    }

    /// The root mean squares of the bodies' own relative errors in `accelerations` and in `energies`.
    /// The potentials of charges cancel, so they are held against their root mean square.
    pub fn errors(&self, accelerations: &[f64], energies: &[f64]) -> [f64; 2] {
        let count = self.weights.len();
        let (mut got, mut want): ([Vec<f64>; 2], [Vec<f64>; 2]) = Default::default();
        let mut own: Vec<_> = self.softenings.iter().map(|length| 0.5 * length * length).collect();
        own.resize(count, 0.0);
        let (x, weights, own) = (&self.positions[..], &self.weights[..], &own[..]);
        let every_apart = (0..count).step_by(101).filter(|_| count > 100_000).take(SAMPLES / 2);
        for i in (0..count).step_by(count / SAMPLES).chain(every_apart) {
            let (mut pull, mut potential) = ([0.0; 3], 0.0);
            count_up!(j < count => if j != i {
                let delta = [x[j][0] - x[i][0], x[j][1] - x[i][1], x[j][2] - x[i][2]];
                let s2 = distance2(&delta, &[0.0; 3]) + self.softening.powi(2) + own[i] + own[j];
                let term = weights[j] / s2.sqrt();
                count_up!(axis < 3 => pull[axis] += term / s2 * delta[axis]);
                potential -= term;
            });
            let factors =
                if self.is_charged() { [-self.weights[i]; 2] } else { [1.0, self.weights[i]] };
            want[0].extend(pull.map(|pull| factors[0] * pull));
            want[1].push(0.5 * factors[1] * potential);
            got[0].extend(&accelerations[3 * i..][..3]);
            got[1].push(energies[i]);
        }
        let parts = [(0, 3, 0.0), (1, 1, f64::from(self.is_charged()))];
        parts.map(|(at, width, share)| {
            root_mean_square(&own_errors(&got[at], &want[at], width, share))
        })
    }
}
