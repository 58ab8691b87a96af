//! A force law of your own: write the pair energy, and Throng derives the force.
//!
//! Two atoms vibrate in a Morse potential. Small vibrations have the period 2π √(μ / (2 D a²)).

use std::f64::consts::TAU;

use throng::Result;
use throng::prelude::*;
use throng::sim::Potential;

#[derive(Clone)]
struct Morse;

impl Radial<3> for Morse {
    #[inline]
    fn eval<R: Real>(&self, r2: R, [depth, stiffness, length]: [R; 3]) -> R {
        depth * (((length - r2.sqrt()) * stiffness).exp() - 1.0).square()
    }
}

struct Main;

impl Task for Main {
    type Output = Result<()>;

    fn run<B: ThrongBackend>(self, device: B::Device) -> Result<()> {
        let atoms = Bodies::<B>::from_slices(
            &[[0.0, 0.0], [1.01, 0.0]],
            &[[0.0; 2]; 2],
            &[1.0; 2],
            &device,
        )?;
        let mut sim =
            Simulation::new(atoms, Potential::new(Morse, [1.0, 1.0, 1.0]), Leapfrog::new(0.01))?;
        let period = TAU * (0.5_f64 / 2.0).sqrt();
        for (periods, expected) in [(0.5, 0.99), (1.0, 1.01)] {
            sim.run_until(periods * period)?;
            let [positions, ..] = sim.bodies().to_vecs()?;
            println!(
                "after {periods} periods the bond is {:.3} long (expected {expected:.3})",
                positions[2] - positions[0]
            );
        }
        Ok(())
    }
}

fn main() -> Result<()> {
    let choice = Choice::best()?;
    println!("using {choice}");
    choice.run(Main)
}
