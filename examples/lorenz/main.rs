//! Integrates ten thousand Lorenz systems at once, each for 200,000 steps, and finds how fast
//! neighbouring paths part: the largest Lyapunov exponent.

mod system;

use system::{DT, step};
use throng::formula::Dual;
use throng::prelude::*;
use throng::{Result, slices};

/// The exponent over a hundred units of time, from a random start.
struct Lyapunov;

impl Rowwise<0, 1> for Lyapunov {
    #[inline(always)]
    fn eval<R: Real>(&self, []: [R; 0], [rho]: [R; 1], row: &mut impl Row<R>) -> impl Output<R> {
        let start = [row.normal(), row.normal(), row.normal()];
        let [x, y, z] = R::repeat(100_000, start, |_, state| step(state, rho));
        // A dual number carries a tiny displacement along. After each unit of time its growth is
        // noted, and it is scaled back.
        let (zero, one) = (R::constant(0.0), R::constant(1.0));
        let [.., growth] = R::repeat(
            100,
            [x, y, z, one, zero, zero, zero],
            #[inline(always)]
            |_, [x, y, z, dx, dy, dz, growth]| {
                let along =
                    |value, change| Dual::variable(zero) * Dual::fixed(change) + Dual::fixed(value);
                let state = [along(x, dx), along(y, dy), along(z, dz)];
                let [x, y, z] = Dual::repeat(
                    1000,
                    state,
                    #[inline(always)]
                    |_, state| step(state, Dual::fixed(rho)),
                );
                let (dx, dy, dz) = (x.derivative(), y.derivative(), z.derivative());
                let size = (dx * dx + dy * dy + dz * dz).sqrt();
                [
                    x.value(),
                    y.value(),
                    z.value(),
                    dx / size,
                    dy / size,
                    dz / size,
                    growth + size.ln(),
                ]
            },
        );
        growth / (100_000.0 * DT)
    }
}

struct Main {
    systems: usize,
}

impl Task for Main {
    type Output = Result<()>;

    fn run<B: ThrongBackend>(self, device: B::Device) -> Result<()> {
        let rows = Rows::<B>::count(self.systems, &device)?.with_key(Key::new(7));
        for rho in [14.0, 28.0] {
            let (mean, variance) = rows.clone().map(Lyapunov, [rho]).mean_and_variance()?;
            let [mean, variance] =
                [slices::to_vec::<f64>(mean)?[0], slices::to_vec::<f64>(variance)?[0]];
            println!("rho {rho}: exponent {mean:.3}, with a spread of {:.3}", variance.sqrt());
        }
        println!("above 0 is chaos; over endless time, the exponent at 28 is 0.906");
        Ok(())
    }
}

fn main() -> Result<()> {
    let choice = Choice::best()?;
    println!("using {choice}");
    choice.run(Main { systems: if choice.is_software() { 256 } else { 10_000 } })
}
