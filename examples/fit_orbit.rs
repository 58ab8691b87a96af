//! Recovers three masses from an observed trajectory, by gradient descent through the simulation.

use throng::Result;
use throng::burn::backend::Autodiff;
use throng::prelude::*;

const MASSES: [f64; 3] = [1.0, 0.6, 0.3];

/// The positions at ten moments: `[30, 2]`.
fn observe<B: ThrongBackend>(masses: Tensor<B, 1>) -> Result<Tensor<B, 2>> {
    let device = masses.device();
    let positions = Tensor::from_data([[0.0, 0.0], [1.0, 0.0], [-0.4, 0.9]], &device);
    let velocities = Tensor::from_data([[0.0, -0.3], [0.0, 0.8], [-0.8, -0.4]], &device);
    let mut sim = Simulation::new(
        Bodies::new(positions, velocities, masses)?,
        Gravity::new(),
        Leapfrog::new(0.025),
    )?;
    let frames = sim.frames(2).skip(1).take(10).map(|frame| Ok(frame?.bodies.positions()));
    Ok(Tensor::cat(frames.collect::<Result<_>>()?, 0))
}

struct Main;

impl Task for Main {
    type Output = Result<()>;

    fn run<B: ThrongBackend>(self, device: B::Device) -> Result<()> {
        let observed =
            Tensor::<Autodiff<B>, 2>::from_inner(observe(Tensor::from_data(MASSES, &device))?);
        let mut masses = Tensor::<B, 1>::full([3], 0.5, &device);
        for _ in 0..100 {
            let guess = Tensor::from_inner(masses.clone()).require_grad();
            let miss = observe(guess.clone())? - observed.clone();
            let gradients = (miss.clone() * miss).sum().backward();
            masses = (masses - guess.grad(&gradients).expect("the masses shape the orbit") * 4.0)
                .clamp_min(0.0);
        }
        println!(
            "recovered {:.3?} (true {MASSES:?})",
            masses.into_data().iter::<f64>().collect::<Vec<_>>()
        );
        Ok(())
    }
}

fn main() -> Result<()> {
    let choice = Choice::best()?;
    println!("using {choice}");
    choice.run(Main)
}
