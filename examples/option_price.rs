//! Prices a call on the geometric mean of 252 daily prices, which has a closed form to check against.

use throng::Result;
use throng::prelude::*;

const DAYS: u32 = 252;
const SPOT: f64 = 100.0;
const STRIKE: f64 = 100.0;
const RATE: f64 = 0.05;
const VOLATILITY: f64 = 0.2;
const DRIFT: f64 = RATE - 0.5 * VOLATILITY * VOLATILITY;

struct AsianCall;

impl Integrand for AsianCall {
    #[inline]
    fn eval<R: Real>(&self, draws: &mut impl Draws<R>) -> impl Output<R> {
        let dt = 1.0 / f64::from(DAYS);
        // The state is the logarithm of the price over the spot, and its running total.
        let [_, total] = draws.repeat(DAYS, [R::constant(0.0); 2], |draws, [log, total]| {
            let log = draws.normal().mul_add(VOLATILITY * dt.sqrt(), log + DRIFT * dt);
            [log, total + log]
        });
        ((total * dt).exp() * SPOT - STRIKE).clamp_min(0.0) * (-RATE).exp()
    }
}

/// The logarithm of the geometric mean is normal, so Black and Scholes's argument applies.
fn closed_form() -> f64 {
    let n = f64::from(DAYS);
    let mean = SPOT.ln() + DRIFT * (n + 1.0) / (2.0 * n);
    let deviation = VOLATILITY * ((n + 1.0) * (2.0 * n + 1.0) / (6.0 * n * n)).sqrt();
    // The normal distribution function, by its series.
    let cdf = |x: f64| {
        let series = (0..40).rev().fold(0.0, |rest, k| (1.0 + rest * x * x) / f64::from(2 * k + 1));
        0.5 + x * series * (-0.5 * x * x).exp() / std::f64::consts::TAU.sqrt()
    };
    let d = (mean - STRIKE.ln()) / deviation;
    (-RATE).exp()
        * ((mean + 0.5 * deviation * deviation).exp() * cdf(d + deviation) - STRIKE * cdf(d))
}

struct Main;

impl Task for Main {
    type Output = Result<()>;

    fn run<B: ThrongBackend>(self, device: B::Device) -> Result<()> {
        println!("closed form {:.4}", closed_form());
        for run in [
            MonteCarlo::new(1_000_000, Key::new(7)),
            MonteCarlo::new(16_384, Key::new(7)).force_generic(),
        ] {
            let (path, price) = (run.path::<B>(), run.estimate::<B>(&AsianCall, &device)?);
            println!("{path:11} {price} from {} paths", price.count());
        }
        Ok(())
    }
}

fn main() -> Result<()> {
    let choice = Choice::best()?;
    println!("using {choice}");
    choice.run(Main)
}
