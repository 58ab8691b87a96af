//! A ring of 400 planetesimals grows into a few planets. Writes `accretion.png`.
//!
//! Lengths are in au and masses in Suns, with G = 1. The radii are some 40 times too large, which
//! shortens the wait from millions of years to hundreds.

use std::f64::consts::TAU;

use rand::RngExt;
use throng::Result;
use throng::burn::tensor::TensorData;
use throng::prelude::*;
use throng::sim::{Events, Orbit, WisdomHolman, plot_points};

const COUNT: usize = 400;
const EARTH: f64 = 3e-6;
const MASS: f64 = 4.0 * EARTH / COUNT as f64;

/// The semi-major axis of each body, and its mass in Earths.
fn census(bodies: &Bodies<Cpu>) -> Result<Vec<(f64, f64)>> {
    let [_, _, masses] = bodies.to_vecs()?;
    let point = |(orbit, mass): (Option<Orbit>, f64)| Some((orbit?.semi_major_axis, mass / EARTH));
    Ok(bodies.orbits(1.0)?.into_iter().zip(masses).filter_map(point).collect())
}

fn main() -> Result<()> {
    let (mut rng, device) = (Key::new(7).rng(), Default::default());
    let (mut positions, mut velocities) = (vec![[0.0; 3]], vec![[0.0; 3]]);
    for at in 0..COUNT {
        let [ascending_node, argument_of_periapsis, true_anomaly] =
            [(); 3].map(|()| rng.random_range(0.0..TAU));
        let semi_major_axis = 0.85 + 0.3 * at as f64 / COUNT as f64;
        let orbit = Orbit {
            semi_major_axis,
            eccentricity: 0.01,
            inclination: 0.002,
            ascending_node,
            argument_of_periapsis,
            true_anomaly,
        };
        let [position, velocity] = orbit.to_cartesian(1.0)?;
        positions.push(position);
        velocities.push(velocity);
    }
    let [masses, radii] =
        [(1.0, MASS), (0.005, 4e-4)].map(|(star, each)| [vec![star], vec![each; COUNT]].concat());
    let radii =
        Tensor::from_data(TensorData::new(radii, [COUNT + 1]), (&device, Precision::F64.dtype()));
    let ring =
        Bodies::<Cpu>::from_slices(&positions, &velocities, &masses, (&device, Precision::F64))?
            .with_radii(radii)?;

    let events = Events::new().merge_on_collision().remove_beyond(10.0);
    let mut sim = Simulation::new(ring.clone(), Gravity::new(), WisdomHolman::new(TAU / 200.0))?
        .with_events(events)?;
    let mut groups = Vec::new();
    for (name, years) in [("after 10 years", 10.0), ("100", 100.0), ("1000", 1000.0)] {
        sim.run_until(years * TAU)?;
        let points = census(sim.bodies())?;
        let largest = points.iter().map(|point| point.1).fold(0.0, f64::max);
        println!("{years:4} years: {:3} bodies, the largest of {largest:.2} Earths", points.len());
        groups.push((name, points));
    }
    let total: f64 = census(sim.bodies())?.iter().map(|point| point.1).sum();
    let spin = sim.bodies().angular_momentum()?[2] / ring.angular_momentum()?[2];
    println!("{total:.2} of 4 Earths remain, with {spin:.4} of the angular momentum");
    plot_points("accretion.png", ["Accretion", "a (au)", "mass (Earths)"], &groups)
}
