//! Ten bodies in two dimensions: the smallest complete simulation.

use throng::Result;
use throng::prelude::*;

struct Main;

impl Task for Main {
    type Output = Result<()>;

    fn run<B: ThrongBackend>(self, device: B::Device) -> Result<()> {
        let bodies = Bodies::<B>::uniform(10, 2, Key::new(7), &device)?;
        let gravity = Gravity::new().with_softening(0.1);
        let mut sim = Simulation::new(bodies, gravity, Leapfrog::new(1e-3))?;
        println!("energy {:.5}", sim.energy()?);
        sim.run(1000)?;
        println!("energy {:.5} at time {}", sim.energy()?, sim.time());
        Ok(())
    }
}

fn main() -> Result<()> {
    let choice = Choice::best()?;
    println!("using {choice}");
    choice.run(Main)
}
