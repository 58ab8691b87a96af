//! A cluster of a million stars, or as many as the first argument says, by the multipole method. The
//! second argument is the accuracy of the forces.

use std::time::Instant;

use throng::prelude::*;
use throng::{Error, Result};

const STEPS: u64 = 5;

struct Main;

impl Task for Main {
    type Output = Result<()>;

    fn run<B: ThrongBackend>(self, device: B::Device) -> Result<()> {
        let n = std::env::args().nth(1).map_or(Ok(1_000_000), |count| count.parse());
        let n =
            n.map_err(|_| Error::Invalid("the first argument is a whole number of stars".into()))?;
        let accuracy = std::env::args().nth(2).map_or(Ok(1e-3), |accuracy| accuracy.parse());
        let accuracy =
            accuracy.map_err(|_| Error::Invalid("the accuracy is a number such as 1e-6".into()))?;
        let precision = if accuracy < 1e-5 { Precision::F64 } else { Precision::F32 };
        let stars = Bodies::<B>::plummer(n, Key::new(7), (&device, precision))?;
        // Without `with_method`, this is the same program summing every pair.
        let gravity = Gravity::new().with_softening(0.01).with_method(Method::multipole(accuracy));
        let errors = gravity.sampled_errors(&stars, 200, Key::new(8))?;
        println!(
            "the error in the forces is {:.1e}, and {:.1e} on body {}",
            errors.rms, errors.worst, errors.worst_body
        );

        let mut sim = Simulation::new(stars, gravity, Leapfrog::new(1e-3))?;
        let (energy, started) = (sim.energy()?, Instant::now());
        sim.run(STEPS)?;
        println!("{:.3} s a step", started.elapsed().as_secs_f64() / STEPS as f64);
        println!("energy {energy:.4} (about -0.25), drift {:.1e}", sim.energy()? / energy - 1.0);
        Ok(())
    }
}

fn main() -> Result<()> {
    let choice = Choice::best()?;
    println!("using {choice}");
    choice.run(Main)
}
