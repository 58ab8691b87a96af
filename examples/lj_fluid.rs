//! A Lennard-Jones liquid in a heat bath, at one of the states of NIST's reference table.

use throng::Result;
use throng::prelude::*;
use throng::sim::{Langevin, Lattice, LennardJones};

const ATOMS: usize = 2048;
const DENSITY: f64 = 0.82;
const TEMPERATURE: f64 = 0.9;
const CUTOFF: f64 = 3.0;

struct Main;

impl Task for Main {
    type Output = Result<()>;

    fn run<B: ThrongBackend>(self, device: B::Device) -> Result<()> {
        // It starts hot, so that the crystal melts.
        let [start, noise] = Key::new(7).split();
        let atoms =
            Bodies::<B>::lattice(Lattice::FaceCentred, ATOMS, DENSITY, 4.0, start, &device)?;
        let law = LennardJones::new().with_cutoff(CUTOFF).with_method(Method::Cells);
        let mut sim =
            Simulation::new(atoms, law.clone(), Langevin::new(0.005, TEMPERATURE, noise))?;
        sim.run(2000)?;

        let (mut temperature, mut energy, mut virial) = (0.0, 0.0, 0.0);
        for frame in sim.frames(30).take(100) {
            let atoms = frame?.bodies;
            temperature += atoms.temperature()? / 100.0;
            energy += law.energies(&atoms)?.iter().sum::<f64>() / (100 * ATOMS) as f64;
            virial += law.virial(&atoms)? / (100 * ATOMS) as f64;
        }
        // The pairs beyond the cutoff, taken to be spread evenly.
        let tail = 8.0 / 3.0 * std::f64::consts::PI * DENSITY;
        energy += tail * (CUTOFF.powi(-9) / 3.0 - CUTOFF.powi(-3));
        let pressure = DENSITY
            * (TEMPERATURE
                + virial / 3.0
                + 2.0 * tail * (2.0 / 3.0 * CUTOFF.powi(-9) - CUTOFF.powi(-3)));
        println!("temperature {temperature:.3} (set to {TEMPERATURE})");
        println!(
            "energy {energy:.2} an atom (expected -5.75), pressure {pressure:.2} (expected 0.82)"
        );
        Ok(())
    }
}

fn main() -> Result<()> {
    let choice = Choice::best()?;
    println!("using {choice}");
    choice.run(Main)
}
