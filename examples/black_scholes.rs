//! Prices European calls, and gets their Greeks as gradients: of the closed form, and of a simulation.

use throng::burn::backend::Autodiff;
use throng::prelude::*;
use throng::{Result, slices};

/// The price from the spot, the strike, the years to go and the volatility, at a rate of interest.
struct Call;

impl Rowwise<4, 1> for Call {
    #[inline(always)]
    fn eval<R: Real>(
        &self,
        [spot, strike, years, volatility]: [R; 4],
        [rate]: [R; 1],
        _: &mut impl Row<R>,
    ) -> impl Output<R> {
        let spread = volatility * years.sqrt();
        let d = ((spot / strike).ln() + rate * years) / spread + spread * 0.5;
        spot * normal_cdf(d) - strike * (-rate * years).exp() * normal_cdf(d - spread)
    }
}

#[inline(always)]
fn normal_cdf<R: Real>(x: R) -> R {
    (x * -std::f64::consts::FRAC_1_SQRT_2).erfc() * 0.5
}

/// The discounted payoff of one random year, at a strike of 100.
struct Payoff;

impl Rowwise<0, 3> for Payoff {
    fn eval<R: Real>(
        &self,
        []: [R; 0],
        [spot, volatility, rate]: [R; 3],
        row: &mut impl Row<R>,
    ) -> impl Output<R> {
        let last = spot * (rate - volatility.square() * 0.5 + volatility * row.normal()).exp();
        (last - 100.0).max(0.0) * (-rate).exp()
    }
}

struct Main;

impl Task for Main {
    type Output = Result<()>;

    fn run<B: ThrongBackend>(self, device: B::Device) -> Result<()> {
        let book = [80.0, 90.0, 100.0, 110.0, 120.0].map(|strike| [100.0_f32, strike, 1.0, 0.2]);
        let options = slices::tensor::<Autodiff<B>, _>(&book, &device)?.require_grad();
        let prices = Rows::new(options.clone())?.map(Call, [0.05]).collect()?;
        // Each price depends on its own row alone, so the gradient of their sum holds every Greek.
        let greeks =
            options.grad(&prices.clone().sum().backward()).expect("the options are tracked");

        println!("strike    price   delta     vega    theta");
        let rows = book
            .iter()
            .zip(slices::to_vec::<f32>(prices)?)
            .zip(slices::to_vec::<[f32; 4]>(greeks)?);
        for (([_, strike, ..], price), [delta, _, by_years, vega]) in rows {
            println!("{strike:6} {price:8.4} {delta:7.4} {vega:8.4} {:8.4}", -by_years);
        }

        let run = MonteCarlo::new(1 << 20, Key::new(7)).with_sobol();
        let (price, [delta, vega, rho]) =
            run.estimate_with_gradient::<B, 3>(Payoff, [100.0, 0.2, 0.05], &device)?;
        println!("simulated at 100: price {price}, delta {delta}, vega {vega}, rho {rho}");
        Ok(())
    }
}

fn main() -> Result<()> {
    let choice = Choice::best()?;
    println!("using {choice}");
    choice.run(Main)
}
