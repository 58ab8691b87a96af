//! Jupiter stirs up the asteroids whose periods are simple fractions of its own, and so clears gaps
//! in the belt. Writes `kirkwood_gaps.png`.
//!
//! Lengths are in au and masses in Suns, with G = 1, so a year is 2π.

use std::f64::consts::TAU;

use rand::RngExt;
use throng::Result;
use throng::prelude::*;
use throng::sim::{Orbit, WisdomHolman, plot_points};

const ASTEROIDS: usize = 3000;
const JUPITER: f64 = 5.203;
const YEARS: f64 = 30_000.0;

fn main() -> Result<()> {
    let mut rng = Key::new(7).rng();
    let axes: Vec<f64> =
        (0..ASTEROIDS).map(|at| 2.2 + 1.2 * at as f64 / ASTEROIDS as f64).collect();
    let jupiter = Orbit { semi_major_axis: JUPITER, eccentricity: 0.048, ..Orbit::default() };
    let (mut states, mut masses) =
        (vec![[[0.0; 3]; 2], jupiter.to_cartesian(1.001)?], vec![1.0, 1e-3]);
    for &semi_major_axis in &axes {
        let [argument_of_periapsis, true_anomaly] = [(); 2].map(|()| rng.random_range(0.0..TAU));
        let orbit = Orbit {
            semi_major_axis,
            eccentricity: 0.05,
            argument_of_periapsis,
            true_anomaly,
            ..Orbit::default()
        };
        states.push(orbit.to_cartesian(1.0)?);
        masses.push(0.0);
    }
    let (positions, velocities): (Vec<_>, Vec<_>) = states.into_iter().map(|[x, v]| (x, v)).unzip();
    let belt = Bodies::<Cpu>::from_slices(
        &positions,
        &velocities,
        &masses,
        (&Default::default(), Precision::F64),
    )?;

    // An asteroid whose eccentricity passes 0.3 or so crosses the orbit of Mars, and is lost in time.
    let mut sim = Simulation::new(belt.centred()?, Gravity::new(), WisdomHolman::new(0.1 * TAU))?;
    let mut highest = vec![0.0_f64; ASTEROIDS];
    for frame in sim.frames(1000).take(YEARS as usize / 100) {
        for (highest, orbit) in highest.iter_mut().zip(&frame?.bodies.orbits(1.0)?[2..]) {
            *highest = highest.max(orbit.map_or(1.0, |orbit| orbit.eccentricity.min(1.0)));
        }
    }

    let points: Vec<_> = axes.into_iter().zip(highest).collect();
    for (name, ratio) in [("3:1", 3.0), ("5:2", 2.5), ("2:1", 2.0_f64)] {
        let expected = JUPITER * ratio.powf(-2.0 / 3.0);
        let near = points.iter().filter(|(axis, _)| (axis - expected).abs() < 0.1);
        if let Some((axis, peak)) = near.max_by(|a, b| a.1.total_cmp(&b.1)) {
            println!(
                "{name}: e reaches {peak:.2} at {axis:.2} au (the resonance is at {expected:.2})"
            );
        }
    }
    plot_points(
        "kirkwood_gaps.png",
        ["Kirkwood gaps", "a (au)", "largest eccentricity"],
        &[("", points)],
    )
}
