//! The Sun and the eight planets for ten thousand years, with and without relativity. Prints how
//! Mercury's orbit has turned, and the error in energy.

use throng::Result;
use throng::prelude::*;
use throng::sim::{Relativity, WisdomHolman};

const CENTURIES: f64 = 100.0;
/// In au a year.
const LIGHT: f64 = 63_241.077;

/// The longitude of Mercury's perihelion, in seconds of arc.
fn perihelion(bodies: &Bodies<Cpu>) -> Result<f64> {
    let orbit = bodies.orbits(1.0)?[1].expect("Mercury has an orbit");
    Ok((orbit.ascending_node + orbit.argument_of_periapsis).to_degrees() * 3600.0)
}

/// How far it turns in a century under `force`.
fn advance(force: impl ForceLaw<Cpu>) -> Result<f64> {
    // Nine bodies cannot fill a GPU, and need f64.
    let start = Bodies::<Cpu>::solar_system((&Default::default(), Precision::F64))?;
    let mut sim = Simulation::new(start.clone(), force, WisdomHolman::new(0.01))?;
    let energy = sim.energy()?;
    sim.run_until(100.0 * CENTURIES)?;
    println!("relative error in energy {:.1e}", sim.energy()? / energy - 1.0);
    Ok((perihelion(sim.bodies())? - perihelion(&start)?) / CENTURIES)
}

fn main() -> Result<()> {
    let newton = advance(Gravity::new())?;
    let einstein = advance((Gravity::new(), Relativity::new(LIGHT)))?;
    println!("Mercury's perihelion advanced {newton:.0}″ a century (about 530″)");
    println!("relativity added {:.1}″ (about 43″)", einstein - newton);
    Ok(())
}
