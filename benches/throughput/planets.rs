//! Whole runs of a few bodies, with G = 1, lengths in au and masses in Suns, so that a year is 2π.

use std::f64::consts::TAU;

use rand::RngExt;
use throng::Result;
use throng::burn::tensor::TensorData;
use throng::formula::Cauchy;
use throng::prelude::*;
use throng::sim::{Integrator, Orbit, Potential, Radau15, WisdomHolman};

use crate::Bench;

const DAY: f64 = TAU / 365.25;
/// 1 / mass, a, e, and in degrees the inclination, the node, the longitude of perihelion and the
/// mean longitude, from Mercury to Neptune.
const PLANETS: [[f64; 7]; 8] = [
    [6023600.0, 0.38710, 0.20564, 7.005, 48.331, 77.458, 252.250],
    [408523.71, 0.72334, 0.00678, 3.395, 76.680, 131.602, 181.979],
    [328900.56, 1.00000, 0.01671, 0.000, 0.000, 102.938, 100.465],
    [3098708.0, 1.52371, 0.09339, 1.850, 49.560, -23.944, -4.553],
    [1047.3486, 5.20289, 0.04839, 1.304, 100.474, 14.728, 34.396],
    [3497.8980, 9.53668, 0.05386, 2.486, 113.662, 92.599, 49.954],
    [22902.980, 19.18916, 0.04726, 0.773, 74.017, 170.954, 313.238],
    [19412.240, 30.06992, 0.00859, 1.770, 131.784, 44.965, -55.120],
];

/// The Sun, this many of the outermost `planets`, and a belt of massless `asteroids`.
fn system<B: ThrongBackend>(
    planets: usize,
    asteroids: usize,
    device: &B::Device,
) -> Result<Bodies<B>> {
    let mut rng = Key::new(1).rng();
    let belt = (0..asteroids).map(|_| {
        let [a, e, tilt, node, perihelion, longitude] =
            [2.1..3.3, 0.0..0.2, 0.0..15.0, 0.0..360.0, 0.0..360.0, 0.0..360.0]
                .map(|range| rng.random_range(range));
        [f64::INFINITY, a, e, tilt, node, perihelion, longitude]
    });
    let (mut positions, mut velocities, mut masses) = (vec![[0.0; 3]], vec![[0.0; 3]], vec![1.0]);
    for [lightness, a, e, tilt, node, perihelion, longitude] in
        PLANETS[8 - planets..].iter().copied().chain(belt)
    {
        // Kepler's equation, by iteration.
        let mean = (longitude - perihelion).to_radians();
        let eccentric = (0..40).fold(mean, |anomaly: f64, _| mean + e * anomaly.sin());
        let orbit = Orbit {
            semi_major_axis: a,
            eccentricity: e,
            inclination: tilt.to_radians(),
            ascending_node: node.to_radians(),
            argument_of_periapsis: (perihelion - node).to_radians(),
            true_anomaly: ((1.0 - e * e).sqrt() * eccentric.sin()).atan2(eccentric.cos() - e),
        };
        let [x, v] = orbit.to_cartesian(1.0 + lightness.recip())?;
        positions.push(x);
        velocities.push(v);
        masses.push(lightness.recip());
    }
    Bodies::from_slices(&positions, &velocities, &masses, (device, Precision::F64))?.centred()
}

/// This many copies of the Sun and the giants, in which each number differs by up to two millionths.
fn copies<B: ThrongBackend>(count: usize, device: &B::Device) -> Result<Bodies<B>> {
    let ([positions, velocities, masses], mut rng) =
        (system::<B>(4, 0, device)?.to_vecs()?, Key::new(1).rng());
    let on = (device, Precision::F64.dtype());
    let [positions, velocities] = [positions, velocities].map(|rows| {
        let nudged =
            rows.repeat(count).into_iter().map(|x| x * (1.0 + rng.random_range(-2e-6..2e-6)));
        Tensor::from_data(TensorData::new(nudged.collect(), [count, 5, 3]), on)
    });
    Bodies::ensemble(
        positions,
        velocities,
        Tensor::from_data(TensorData::new(masses.repeat(count), [count, 5]), on),
    )
}

/// A run from the start, with its preparation.
fn run<B: ThrongBackend>(
    start: &Bodies<B>,
    force: impl ForceLaw<B>,
    rule: impl Integrator<B>,
    steps: usize,
) -> Result<()> {
    Simulation::new(start.clone(), force, rule)?.run(steps as u64)
}

pub fn bench<B: ThrongBackend>(bench: &mut Bench<'_, B>) {
    if system::<B>(0, 0, &bench.device).is_err() {
        return;
    }
    let (gravity, leapfrog, on_gpu) =
        (Gravity::new(), Leapfrog::new(DAY), bench.choice.kind().is_gpu());
    let (giants, all) = (
        |device: &B::Device| system::<B>(4, 0, device),
        |device: &B::Device| system::<B>(8, 0, device),
    );
    let steps = if on_gpu { 10_000 } else { 1_000_000 };
    bench.time("run-few", "f64/5", steps, giants, |start| run(start, gravity, leapfrog, steps));
    bench.time("run-solar", "f64/9", steps, all, |start| run(start, gravity, leapfrog, steps));
    bench.time("run-solar-potential", "f64/9", steps, all, |start| {
        run(start, (gravity, Potential::new(Cauchy, [1e9]).times_masses()), leapfrog, steps)
    });

    let years = if on_gpu { 10 } else { 10_000 };
    bench.time("run-outer", "f64/5", years, giants, |start| {
        Simulation::new(start.clone(), gravity, Radau15::new(DAY))?.run_until(years as f64 * TAU)
    });

    let steps = if on_gpu { 2000 } else { 200_000 };
    bench.time("solar", "f64/9", steps, all, |start| {
        run(start, gravity, WisdomHolman::new(5.0 * DAY), steps)
    });
    let years = if on_gpu { 10 } else { 1000 };
    bench.time(
        "copies",
        "f64/64",
        64 * years,
        |device| copies::<B>(64, device),
        |start| {
            Simulation::new(start.clone(), gravity, Radau15::new(DAY))?
                .run_until(years as f64 * TAU)
        },
    );

    // The bare sum is that of the same pairs, with no step around it.
    let (belt, steps) =
        (|device: &B::Device| system::<B>(4, 10_000, device), if on_gpu { 50 } else { 500 });
    bench.time("run-belt", "f64/10000", 10_000 * steps, belt, |start| {
        run(start, gravity, leapfrog, steps)
    });
    bench.time("belt", "f64/10000", 10_000 * steps, belt, |start| {
        run(start, gravity, WisdomHolman::new(20.0 * DAY), steps)
    });
    let sets = |device: &B::Device| Ok([belt(device)?, giants(device)?]);
    bench.time("belt-sum", "f64/10000", 10_000, sets, |[all, massive]| {
        let pairs = all.pairs_with(massive)?.map(crate::gravity::Inlined, [0.0]);
        pairs.displacement_sum(massive.mass_column())
    });
}
