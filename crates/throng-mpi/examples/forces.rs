//! Direct gravity on 32,768 bodies, or as many as the first argument says, shared among the ranks.

use std::process::ExitCode;
use std::time::Instant;

use throng::prelude::*;
use throng::{Error, Result};
use throng_mpi::{RingSimulation, World};

const STEPS: u64 = 20;

struct Main<'a>(&'a World);

impl Task for Main<'_> {
    type Output = Result<()>;

    fn run<B: ThrongBackend>(self, device: B::Device) -> Result<()> {
        let n = std::env::args().nth(1).map_or(Ok(32_768), |count| count.parse());
        let n = n.map_err(|_| Error::Invalid("the argument is a whole number of bodies".into()))?;
        let (world, bodies) = (self.0, Bodies::<B>::plummer(n, Key::new(7), &device)?);
        let mut sim = RingSimulation::new(
            world,
            &bodies,
            Gravity::new().with_softening(0.01),
            Leapfrog::new(1e-3),
        )?;
        sim.run(1)?; // The first step compiles the kernels.
        let (energy, started) = (sim.energy()?, Instant::now());
        sim.run(STEPS)?;
        let rate = (n as f64).powi(2) * STEPS as f64 / started.elapsed().as_secs_f64();
        let drift = sim.energy()? / energy - 1.0;
        if world.rank() == 0 {
            println!(
                "{} ranks: {rate:.3e} pairs a second; energy {energy:.4} (about -0.25), drift {drift:.1e}",
                world.ranks()
            );
        }
        Ok(())
    }
}

fn main() -> ExitCode {
    throng_mpi::run(|world| world.choice()?.run(Main(world)))
}
