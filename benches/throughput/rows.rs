//! Row formulas in f32, each as a user's own trait impl and as a closure.

#[path = "../../examples/lorenz/system.rs"]
mod lorenz;

use throng::formula::Traced;
use throng::prelude::*;
use throng::{Result, random};

use crate::Bench;

/// The normal distribution function, by the polynomial 26.2.17 of Abramowitz and Stegun.
#[inline(always)]
fn normal_cdf<R: Real>(d: R) -> R {
    let k = d.abs().mul_add(0.2316419, 1.0).recip();
    let high = k.mul_add(1.330274429, -1.821255978).mul_add(k, 1.781477937);
    let polynomial = high.mul_add(k, -0.356563782).mul_add(k, 0.31938153) * k;
    let tail = (d * d * -0.5).exp() * polynomial * 0.3989422804;
    R::select(d.greater(0.0), R::constant(1.0) - tail, tail)
}

#[inline(always)]
fn call<R: Real>([spot, strike, years]: [R; 3]) -> R {
    let (rate, volatility) = (0.02, 0.3);
    let spread = years.sqrt() * volatility;
    let d = years.mul_add(rate + volatility * volatility / 2.0, (spot / strike).ln()) / spread;
    spot * normal_cdf(d) - strike * (years * -rate).exp() * normal_cdf(d - spread)
}

#[inline(always)]
fn escape<R: Real>([re, im]: [R; 2]) -> R {
    R::repeat_while(
        256,
        [R::constant(0.0); 3],
        |[x, y, _]| x.mul_add(x, y * y).lower_equal(4.0),
        |_, [x, y, rounds]| [x.mul_add(x, re - y * y), (x + x).mul_add(y, im), rounds + 1.0],
    )[2]
}

#[inline(always)]
fn path<R: Real>([rho]: [R; 1]) -> [R; 3] {
    R::repeat(1000, [R::constant(1.0), R::constant(0.0), R::constant(0.0)], |_, state| {
        lorenz::step(state, rho)
    })
}

macro_rules! rowwise {
    ($($name:ident $function:ident $columns:literal),*) => {$(
        struct $name;

        impl Rowwise<$columns> for $name {
            #[inline(always)]
            fn eval<R: Real>(&self, columns: [R; $columns], []: [R; 0], _: &mut impl Row<R>) -> impl Output<R> {
                $function(columns)
            }
        }
    )*};
}
rowwise!(Call call 3, Escape escape 2, Path path 1);

fn options<B: ThrongBackend>(n: usize, device: &B::Device) -> Result<[Tensor<B, 1>; 3]> {
    let column = |seed, low: f64, high: f64| -> Result<_> {
        Ok(random::uniform::<B, 1>(Key::new(seed), [n], device)? * (high - low) + low)
    };
    Ok([column(1, 5.0, 30.0)?, column(2, 1.0, 100.0)?, column(3, 0.25, 10.0)?])
}

pub fn bench<B: ThrongBackend>(bench: &mut Bench<'_, B>) {
    for n in bench.sizes(&[100_000], &[10_000_000], &[]) {
        let (variant, book) = (&format!("f32/{n}"), |device: &B::Device| options::<B>(n, device));
        bench.time("options", variant, n, book, |book| {
            Rows::new(book.clone())?.map(Call, []).collect()
        });
        bench.time("options-closure", variant, n, book, |book| {
            Rows::new(book.clone())?.map_fn(call::<Traced>).collect()
        });
        bench.time("options-moments", variant, n, book, |book| {
            Rows::new(book.clone())?.map(Call, []).mean_and_variance()
        });
        // As the peers do, this one writes to an array that it is given.
        let plain = |device: &B::Device| {
            let [spot, strike, years] = book(device)?.map(throng::slices::to_vec::<f32>);
            Ok(([spot?, strike?, years?], vec![0.0_f32; n], device.clone()))
        };
        bench.time("options-slices", variant, n, plain, |(book, prices, device)| {
            Rows::<B>::from_slices(book.each_ref(), device)?.map(Call, []).write_to(prices)
        });
    }
    for side in bench.sizes(&[256], &[2048], &[]) {
        let (variant, n, pixel) = (&format!("f32/{side}"), side * side, 3.0 / side as f64);
        let grid = |device: &B::Device| {
            let points = Rows::<B>::count(n, device)?.map_fn_with([], |[], [], row| {
                let line = (row.index() / side as f64).floor();
                [(row.index() - line * side as f64) * pixel - 2.0, line * pixel - 1.5]
            });
            points.columns::<2>()
        };
        bench.time("mandelbrot", variant, n, grid, |grid| {
            Rows::new(grid.clone())?.map(Escape, []).collect()
        });
        bench.time("mandelbrot-closure", variant, n, grid, |grid| {
            Rows::new(grid.clone())?.map_fn(escape::<Traced>).collect()
        });
    }
    for n in bench.sizes(&[2000], &[100_000], &[]) {
        let (variant, steps) = (&format!("f32/{n}"), 1000 * n);
        let rhos = |device: &B::Device| {
            Rows::<B>::count(n, device)?
                .map_fn_with([], |[], [], row| row.index() * (21.0 / (n - 1) as f64))
                .collect()
        };
        bench.time("lorenz", variant, steps, rhos, |rho| {
            Rows::new(rho.clone())?.map(Path, []).collect()
        });
        bench.time("lorenz-closure", variant, steps, rhos, |rho| {
            Rows::new(rho.clone())?.map_fn(path::<Traced>).collect()
        });
    }
}
