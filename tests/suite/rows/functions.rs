//! The error bounds of `Real`'s functions on every path.

use throng::formula::{Dual, Traced};
use throng::prelude::*;

use crate::harness::{Outcome, Suite};
use crate::support::{host, numbers, settings};

pub fn register(suite: &mut Suite) {
    on_every_backend!(suite, functions_keep_their_bounds);
    once!(suite, derivatives_match_finite_differences);
}

const NAMES: [&str; 15] = [
    "tan", "tanh", "asin", "acos", "atan", "erf", "erfc", "ln_1p", "exp_m1", "cbrt", "atan2",
    "hypot", "min", "max", "signum",
];

/// Each function, of `x` or of a `unit` from −1 to 1.
pub fn all<R: Real>([x, unit]: [R; 2]) -> [R; 15] {
    [
        x.tan(),
        x.tanh(),
        unit.asin(),
        unit.acos(),
        x.atan(),
        x.erf(),
        x.erfc(),
        unit.ln_1p(),
        x.exp_m1(),
        x.cbrt(),
        unit.atan2(x),
        x.hypot(unit),
        x.min(unit),
        x.max(unit),
        x.signum(),
    ]
}

/// The same from the standard library and libm.
pub fn reference([x, unit]: [f64; 2]) -> [f64; 15] {
    [
        x.tan(),
        x.tanh(),
        unit.asin(),
        unit.acos(),
        x.atan(),
        libm::erf(x),
        libm::erfc(x),
        unit.ln_1p(),
        x.exp_m1(),
        x.cbrt(),
        unit.atan2(x),
        x.hypot(unit),
        x.min(unit),
        x.max(unit),
        x.signum(),
    ]
}

fn functions_keep_their_bounds<B: ThrongBackend>(device: &B::Device) -> Outcome {
    // Powers of two keep the numbers exact in f32, from tiny ones to 8.
    let scaled = |seed, most: i32| {
        numbers(3000, seed)
            .into_iter()
            .zip(0..)
            .map(move |(x, at)| x * 2f64.powi(most - [0, 0, 2, 3, 9, 40][at % 6]))
    };
    let rows: Vec<[f64; 2]> = scaled(1, 3).zip(scaled(2, 0).skip(1)).map(Into::into).collect();
    for setting in settings::<B>(device) {
        let input =
            setting.rows(Rows::new(setting.tensor(rows.as_flattened(), [rows.len(), 2])))?;
        let (got, epsilon) = (
            host(input.map_fn(all::<Traced>).collect()?),
            setting.pick(f32::EPSILON.into(), f64::EPSILON),
        );
        // A driver's own `exp` may lose digits in proportion to its argument.
        let is_native = B::name(device).contains("wgpu") || B::name(device).contains("cuda");
        let growth = if is_native { setting.pick(2.0, 0.0) } else { 0.0 };
        for (row @ [x, _], got) in rows.iter().copied().zip(got.chunks(15)) {
            for ((name, got), want) in NAMES.into_iter().zip(got).zip(reference(row)) {
                let bound = match name {
                    "erfc" => 8.0 + growth * x * x,
                    "exp_m1" => 4.0 + growth * x.abs(),
                    "min" | "max" | "signum" => 0.0,
                    _ => 4.0,
                };
                let error = ((got - want) / want).abs() / epsilon;
                assert!(
                    error <= bound,
                    "{name}{row:?} in {}, generic {}: {error} eps",
                    setting.precision,
                    setting.generic
                );
            }
        }
        let edges = setting.rows(Rows::new(setting.vector(&[f64::NAN, 0.0, f64::NEG_INFINITY])))?;
        let edges = host(
            edges
                .map_fn(|[x]| {
                    [x.min(2.0), Traced::constant(-3.0).max(x), x.signum(), 1.0 / (2.0 - x)]
                })
                .collect()?,
        );
        assert_eq!(
            format!("{edges:?}"),
            "[2.0, -3.0, NaN, NaN, 0.0, 0.0, 1.0, 0.5, -inf, -3.0, -1.0, 0.0]"
        );
    }
    Ok(())
}

fn derivatives_match_finite_differences() -> Outcome {
    for [x, unit] in [[0.7, -0.3], [-2.1, 0.9], [0.01, 0.5]] {
        let along = [Dual::variable(x), Dual::variable(0.0) * 0.5 + unit];
        let [after, before] = [1e-6, -1e-6].map(|h| reference([x + h, unit + 0.5 * h]));
        for (index, got) in all(along).map(Dual::derivative).into_iter().enumerate() {
            let want = (after[index] - before[index]) / 2e-6;
            assert!(
                (got - want).abs() <= 1e-8 * (1.0 + want.abs()),
                "{} at {x}: {got} for {want}",
                NAMES[index]
            );
        }
    }
    let origin = Dual::variable(0.0);
    assert_eq!(
        [origin.cbrt(), origin.hypot(0.0), origin.atan2(0.0)].map(Dual::derivative),
        [0.0; 3]
    );
    Ok(())
}
