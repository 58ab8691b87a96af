//! Estimates π from a billion random points, or from as many as the first argument says.

use throng::prelude::*;
use throng::profile::Profiler;
use throng::{Error, Result};

struct QuarterCircle;

impl Integrand for QuarterCircle {
    #[inline]
    fn eval<R: Real>(&self, draws: &mut impl Draws<R>) -> impl Output<R> {
        let (x, y) = (draws.uniform(), draws.uniform());
        R::select((x * x + y * y).lower_equal(1.0), 4.0, 0.0)
    }
}

struct Main;

impl Task for Main {
    type Output = Result<()>;

    fn run<B: ThrongBackend>(self, device: B::Device) -> Result<()> {
        let samples = std::env::args().nth(1).map_or(Ok(1_000_000_000), |count| count.parse());
        let samples = samples
            .map_err(|_| Error::Invalid("the argument is a whole number of samples".into()))?;
        let profiler = Profiler::start();
        let pi = MonteCarlo::new(samples, Key::new(7)).estimate::<B>(&QuarterCircle, &device)?;
        let profile = profiler.finish();
        println!("π = {pi} from {} samples", pi.count());
        println!(
            "{:.2e} samples a second\n\n{profile}",
            samples as f64 / profile.elapsed().as_secs_f64()
        );
        Ok(())
    }
}

fn main() -> Result<()> {
    let choice = Choice::best()?;
    println!("using {choice}");
    choice.run(Main)
}
