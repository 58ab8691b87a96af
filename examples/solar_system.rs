//! The Sun and the eight planets for a century. Prints how the orbits have changed, and the error in energy.

use throng::Result;
use throng::prelude::*;
use throng::sim::{Orbit, Yoshida4};

/// Each planet's orbit about the Sun.
fn orbits(bodies: &Bodies<Cpu>) -> Result<Vec<Orbit>> {
    let [positions, velocities, masses] = bodies.to_vecs()?;
    let relative =
        |rows: &[f64], planet: usize| [0, 1, 2].map(|axis| rows[3 * planet + axis] - rows[axis]);
    let orbit = |planet| {
        Orbit::from_cartesian(
            relative(&positions, planet),
            relative(&velocities, planet),
            masses[0] + masses[planet],
        )
    };
    (1..bodies.len()).map(orbit).collect()
}

fn main() -> Result<()> {
    // Nine bodies cannot fill a GPU, and need f64.
    let start = Bodies::<Cpu>::solar_system((&Default::default(), Precision::F64))?.compensated();
    let mut sim = Simulation::new(start.clone(), Gravity::new(), Yoshida4::new(2e-4))?;
    let energy = sim.energy()?;
    sim.run_until(100.0)?;

    let (before, after) = (orbits(&start)?, orbits(sim.bodies())?);
    println!("planet    axis in 2000  in 2100 (au)");
    for (name, (before, after)) in
        start.names().into_iter().flatten().skip(1).zip(before.iter().zip(&after))
    {
        println!("{name:9} {:12.4} {:8.4}", before.semi_major_axis, after.semi_major_axis);
    }
    let perihelion =
        |orbit: &Orbit| (orbit.ascending_node + orbit.argument_of_periapsis).to_degrees() * 3600.0;
    println!(
        "Mercury's perihelion advanced {:.0}″ (about 530″ without relativity)",
        perihelion(&after[0]) - perihelion(&before[0])
    );
    println!("relative error in energy {:.1e}", sim.energy()? / energy - 1.0);
    Ok(())
}
