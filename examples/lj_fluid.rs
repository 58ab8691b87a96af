//! A Lennard-Jones liquid under a thermostat, at one of the states of NIST's reference table. Draws
//! its radial distribution function to `lj_fluid.png`.

use throng::Result;
use throng::prelude::*;
use throng::sim::{Lattice, LennardJones, NoseHoover, plot_radial_distribution};

const ATOMS: usize = 2048;
const DENSITY: f64 = 0.82;
const TEMPERATURE: f64 = 0.9;
const FRAMES: usize = 100;
const BINS: usize = 160;

struct Main;

impl Task for Main {
    type Output = Result<()>;

    fn run<B: ThrongBackend>(self, device: B::Device) -> Result<()> {
        let law =
            LennardJones::new().with_cutoff(3.0).with_tail_correction().with_method(Method::Cells);
        // It starts hot, so that the crystal melts.
        let atoms =
            Bodies::<B>::lattice(Lattice::FaceCentred, ATOMS, DENSITY, 3.0, Key::new(7), &device)?;
        let mut sim = Simulation::new(atoms, law.clone(), NoseHoover::new(0.005, TEMPERATURE))?;
        sim.run(3000)?;

        let (start, share) = (sim.frame(), 1.0 / FRAMES as f64);
        let (mut temperature, mut energy, mut pressure) = (0.0, 0.0, 0.0);
        let mut curve = vec![(0.0, 0.0); BINS];
        for frame in sim.frames(30).take(FRAMES) {
            let atoms = frame?.bodies;
            temperature += share * atoms.temperature()?;
            energy += share * law.energies(&atoms)?.iter().sum::<f64>() / ATOMS as f64;
            pressure += share * atoms.pressure(&law)?;
            for (mean, (r, g)) in curve.iter_mut().zip(atoms.radial_distribution(BINS, 5.0)?) {
                *mean = (r, mean.1 + share * g);
            }
        }
        plot_radial_distribution("lj_fluid.png", &curve)?;

        let (r, g) = curve.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default();
        let spread = sim.bodies().mean_squared_displacement(&start.bodies)?;
        println!("temperature {temperature:.3} (set to {TEMPERATURE})");
        println!(
            "energy {energy:.2} an atom (expected -5.75), pressure {pressure:.2} (expected 0.82)"
        );
        println!("g(r) peaks at r = {r:.2}, where it is {g:.2}");
        println!("coefficient of diffusion {:.3}", spread / (6.0 * (sim.time() - start.time)));
        Ok(())
    }
}

fn main() -> Result<()> {
    let choice = Choice::best()?;
    println!("using {choice}");
    choice.run(Main)
}
