//! A kernel density estimate at each of a million points, by the multipole method.

use std::f64::consts::TAU;
use std::time::Instant;

use throng::formula::Gaussian;
use throng::prelude::*;
use throng::{Result, random};

const POINTS: usize = 1_000_000;
const BANDWIDTH: f64 = 0.15;

struct Main;

impl Task for Main {
    type Output = Result<()>;

    fn run<B: ThrongBackend>(self, device: B::Device) -> Result<()> {
        let points = random::normal::<B, 2>(Key::new(1), [POINTS, 3], &device)?;
        let started = Instant::now();
        // Without `with_method`, this is the same program summing 10¹² pairs.
        let pairs = Pairs::within(points.clone())?.with_method(Method::multipole(1e-3));
        let sums = pairs.map(Gaussian, [0.5 / BANDWIDTH.powi(2)]).sum()?;
        let density = sums / (POINTS as f64 * (TAU * BANDWIDTH.powi(2)).powf(1.5));
        let mean: f64 = density.into_data().iter::<f64>().sum::<f64>() / POINTS as f64;
        println!("{POINTS} densities in {:.1} s", started.elapsed().as_secs_f64());
        // Two normal points and the kernel add their variances.
        let expected = (TAU * (2.0 + BANDWIDTH.powi(2))).powf(-1.5);
        println!("their mean is {mean:.5}, and should be about {expected:.5}");
        Ok(())
    }
}

fn main() -> Result<()> {
    let choice = Choice::best()?;
    println!("using {choice}");
    choice.run(Main)
}
