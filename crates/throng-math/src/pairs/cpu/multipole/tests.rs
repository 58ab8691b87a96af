//! Series against the functions they come from, and the method against a plain double loop.

use std::sync::atomic::{AtomicUsize, Ordering};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rand::RngExt;

use super::series::{self, BATCH};
use super::{Expansion, Form, Problem};
use crate::lanes::Isa;
use crate::pairs::cpu::Compiled;
use crate::pairs::cpu::problem::Tile;
use crate::pairs::terms::Weighted;
use crate::pairs::{Layout, OfDistance, Profile, Radial, RowSlices, Shape, trace_term};
use crate::program::{Input, Side, Traced, input, trace};
use crate::random::Key;
use crate::real::Real;

#[test]
fn every_operation_has_its_series() {
    type Both = (fn(Traced) -> Traced, fn(f64) -> f64);
    macro_rules! both {
        ($(|$x:ident| $body:expr,)*) => { [$((|$x| $body, |$x| $body)),*] };
    }
    let mut functions: Vec<Both> = Vec::from(both![
        |x| x.sqrt() + x.cbrt() * x.exp() - x.exp_m1() / x.ln_1p(),
        |x| (x * x).ln() * (-x).abs() + (x * 3.0).floor(),
        |x| (x * x).sin() + x.cos() * x.tan() - x.tanh(),
        |x| x.asin() * x.acos() + (x * x).atan(),
        |x| x.powf(x) + (x + 1.0).powi(-3) + x.hypot(x * x) + x.atan2(x.exp()),
    ] as [Both; 5]);
    functions.push((
        |x| x.rsqrt() * x.erf() + x.rsqrt_cubed() * x.erfc(),
        |x| libm::erf(x) / x.sqrt() + libm::erfc(x) * x.powf(-1.5),
    ));
    for (at, (traced, plain)) in functions.into_iter().enumerate() {
        let program = trace(|| traced(input(Input::Distance2)).output(Side::Target, None));
        let (taylor, mut found) = (program.unwrap().taylor(15).unwrap(), [[0.0; BATCH]; 15]);
        series::new(Isa::available()[0], &taylor, &[])
            .expand(&[[0.5; BATCH], [0.04; BATCH]], &mut found);
        for t in [-1.0, 0.3, 1.0] {
            let got = found.iter().rev().fold(0.0, |sum, coefficients| sum * t + coefficients[0]);
            assert!((got - plain(0.5 + 0.04 * t)).abs() < 1e-13, "function {at} at {t}: {got}");
        }
    }
}

#[derive(Clone, Copy, Debug)]
enum Kernel {
    /// r to this power, negated.
    Power(i32),
    Cauchy,
    Bell,
    Step,
}

impl Radial for Kernel {
    fn eval<R: Real>(&self, r2: R, []: [R; 0]) -> R {
        match *self {
            Self::Power(power) => r2.rsqrt().powi(power),
            Self::Cauchy => (r2 * 30.0 + 1.0).recip(),
            Self::Bell => (r2 * -20.0).exp(),
            Self::Step => R::select(r2.lower(0.3), 1.0, 0.0),
        }
    }
}

impl Kernel {
    /// The value, and its slope by r².
    fn reference(self, r2: f64) -> [f64; 2] {
        match self {
            Self::Power(power) => {
                [1.0, -0.5 * f64::from(power) / r2].map(|x| x * r2.powf(-0.5 * f64::from(power)))
            }
            Self::Cauchy => [1.0 / (1.0 + 30.0 * r2), -30.0 / (1.0 + 30.0 * r2).powi(2)],
            Self::Bell => [1.0, -20.0].map(|x| x * (-20.0 * r2).exp()),
            Self::Step => [f64::from(r2 < 0.3), 0.0],
        }
    }
}

/// Counts the pairs that are summed one by one, and has the interpreter sum them.
#[derive(Default)]
struct Counter(AtomicUsize);

impl Counter {
    fn run<E: Form>(&self, tile: &mut Tile<'_, E>) {
        self.0.fetch_add(tile.target_rows.len() * tile.source_rows.len(), Ordering::Relaxed);
        E::interpret(tile);
    }
}

impl Compiled for Counter {
    methods! {
        id(&self) -> &'static str = "counter";
        covers(&self, _layout: Layout, _outputs: usize) -> bool = true;
        single(&self, tile: &mut Tile<'_, f32>) -> () = self.run(tile);
        double(&self, tile: &mut Tile<'_, f64>) -> () = self.run(tile);
    }
}

#[derive(Clone, Debug)]
struct Case {
    kernel: Kernel,
    shape: Shape,
    dimension: usize,
    accuracy: f64,
    /// The targets, unless they are the sources.
    targets: Option<Vec<f64>>,
    sources: Vec<f64>,
}

/// Points that are denser towards one corner.
fn points(count: usize, seed: u64) -> Vec<f64> {
    let mut rng = Key::new(seed).rng();
    (0..count).map(|_| rng.random_range(0.0..1.0_f64).powi(2)).collect()
}

fn weight(source: usize) -> f64 {
    0.5 + (source % 7) as f64
}

impl Case {
    /// The sums, and the pairs that went into them one by one.
    fn run(&self, isa: Isa) -> Result<(Vec<f64>, usize), String> {
        let layout = Layout { dimension: self.dimension, extras: [0, 1], ..Layout::default() };
        let profile =
            Profile::of_term(&trace_term(&Weighted(OfDistance(self.kernel)), layout)?, layout)?;
        let (trace, counter) = (&profile.term(self.shape, layout)?, Counter::default());
        let skip_self = self.targets.is_none();
        let problem = Problem {
            isa,
            layout,
            trace,
            compiled: Some(&counter),
            parameters: &[],
            systems: 1,
            skip_self,
        };
        let weights: Vec<_> = (0..self.sources.len() / self.dimension).map(weight).collect();
        let sides =
            [(self.targets.as_ref().unwrap_or(&self.sources), &[][..]), (&self.sources, &weights)];
        let tables = sides.map(|(positions, values)| RowSlices {
            positions,
            values,
            rows: positions.len() / self.dimension,
        });
        let expansion = Expansion { profile, shape: self.shape, accuracy: self.accuracy };
        Ok((f64::sum_expanded(&problem, tables, &expansion)?, counter.0.into_inner()))
    }

    /// The root mean square error of up to 200 targets, each against its own sum or its terms' length.
    fn error(&self, sums: &[f64]) -> f64 {
        let (d, outputs) = (self.dimension, self.dimension.pow(self.shape.rank() as u32));
        let targets = self.targets.as_ref().unwrap_or(&self.sources).chunks(d).take(200);
        let squared = |(i, x): (usize, &[f64])| {
            let (mut want, mut terms) = (vec![0.0; outputs], 0.0);
            for (j, y) in self
                .sources
                .chunks(d)
                .enumerate()
                .filter(|&(j, _)| j != i || self.targets.is_some())
            {
                let [f, slope] = self.kernel.reference((0..d).map(|a| (y[a] - x[a]).powi(2)).sum());
                for (entry, want) in want.iter_mut().enumerate() {
                    let (a, b) = (entry / d, entry % d);
                    let term = weight(j)
                        * match self.shape {
                            Shape::Scalar => f,
                            Shape::Vector => f * (y[b] - x[b]),
                            Shape::Matrix => {
                                -f * f64::from(a == b) - 2.0 * slope * (y[a] - x[a]) * (y[b] - x[b])
                            }
                        };
                    (*want, terms) = (*want + term, terms + term * term);
                }
            }
            let error: f64 =
                want.iter().zip(&sums[i * outputs..]).map(|(a, b)| (a - b).powi(2)).sum();
            error / want.iter().map(|x| x * x).sum::<f64>().max(terms).max(1e-300)
        };
        (targets.clone().enumerate().map(squared).sum::<f64>() / targets.len() as f64).sqrt()
    }
}

proptest! {
    #![proptest_config(Config { cases: 60, rng_seed: RngSeed::Fixed(17), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_sum_is_as_accurate_as_asked(
        kernel in prop::sample::select(vec![Kernel::Power(1), Kernel::Power(3), Kernel::Cauchy, Kernel::Bell]),
        shape in prop::sample::select(vec![Shape::Scalar, Shape::Vector, Shape::Matrix]),
        dimension in 1..=3_usize,
        digits in 2..=9_i32,
        sources in prop_oneof![1..200_usize, 2000..6000_usize],
        targets in prop::option::of(1..1500_usize),
        seed: u64,
    ) {
        // That term is 0, so nothing is left but round-off.
        prop_assume!(!matches!((kernel, shape, dimension), (Kernel::Power(1), Shape::Matrix, 1)));
        let targets = targets.map(|count| points(count * dimension, !seed));
        let (sources, accuracy) = (points(sources * dimension, seed), 0.1_f64.powi(digits));
        let (case, all) = (Case { kernel, shape, dimension, accuracy, targets, sources }, Isa::available());
        let error = case.error(&case.run(all[seed as usize % all.len()]).unwrap().0);
        prop_assert!(error <= accuracy, "{error:e}");
    }
}

#[test]
fn the_pairs_that_are_summed_grow_as_the_points_do() {
    let isa = Isa::chosen().unwrap();
    let heap = [vec![0.25; 3 * 100_000], points(3 * 5000, 2)].concat();
    let inputs = [(Kernel::Power(3), points(3 * 40_000, 1)), (Kernel::Cauchy, heap)];
    for ((kernel, sources), accuracy) in
        inputs.into_iter().flat_map(|input| [(input.clone(), 1e-3), (input, 1e-7)])
    {
        let count = sources.len() / 3;
        let case =
            Case { kernel, shape: Shape::Vector, dimension: 3, accuracy, targets: None, sources };
        let (sums, pairs) = case.run(isa).unwrap();
        assert!(
            pairs < count * 15_000 && case.error(&sums) <= accuracy,
            "{kernel:?}: {pairs} pairs"
        );
    }
}

#[test]
fn a_jump_is_refused() {
    let (kernel, shape, sources) = (Kernel::Step, Shape::Scalar, points(2 * 3000, 3));
    let case = Case { kernel, shape, dimension: 2, accuracy: 1e-3, targets: None, sources };
    let message = case.run(Isa::chosen().unwrap()).unwrap_err();
    assert!(message.contains("not smooth near the distance 5."), "{message}");
}
