//! A cluster of 8,192 stars. Prints the rate of pair interactions and the drift in energy.

use std::time::Instant;

use throng::Result;
use throng::prelude::*;

const STARS: usize = 8192;
const STEPS: u64 = 100;

struct Main;

impl Task for Main {
    type Output = Result<()>;

    fn run<B: ThrongBackend>(self, device: B::Device) -> Result<()> {
        let stars = Bodies::<B>::plummer(STARS, Key::new(7), &device)?;
        let mut sim =
            Simulation::new(stars, Gravity::new().with_softening(0.02), Leapfrog::new(2e-3))?;
        let energy = sim.energy()?;
        sim.step()?; // The first step compiles the kernels.

        let started = Instant::now();
        sim.run(STEPS)?;
        let rate = (STARS * STARS) as f64 * STEPS as f64 / started.elapsed().as_secs_f64();
        println!("{rate:.2e} pairs a second on the {} path", sim.bodies().path());
        println!("energy {energy:.4} (about -0.25), drift {:.1e}", sim.energy()? / energy - 1.0);
        Ok(())
    }
}

fn main() -> Result<()> {
    let choice = Choice::best()?;
    println!("using {choice}");
    choice.run(Main)
}
