//! Loops in every kind of formula, and long ones on a GPU.

use std::cell::Cell;

use throng::ExecutionPath;
use throng::formula::Traced;
use throng::prelude::*;
use throng::profile::{Activity, Profiler};
use throng::sim::Potential;

use crate::harness::{Outcome, Suite};
use crate::support::{assert_refused, count, distance2, fused, host, numbers, settings};

pub fn register(suite: &mut Suite) {
    on_every_backend!(suite, rows_leave_a_loop_one_by_one);
    on_backends!(suite, [ndarray, wgpu, cuda]: long_loops_are_cut_into_launches, pairs_and_forces_have_loops);
}

/// The steps of Collatz's rule down to 1, and the sum of the rounds' indices.
struct Collatz(u32);

impl Rowwise<1> for Collatz {
    #[inline]
    fn eval<R: Real>(&self, [n]: [R; 1], []: [R; 0], _: &mut impl Row<R>) -> impl Output<R> {
        let zero = R::constant(0.0);
        let [_, steps, rounds] = R::repeat_while(
            self.0,
            [n, zero, zero],
            |[n, ..]| n.greater(1.0),
            |round, [n, steps, rounds]| {
                let half = n * 0.5;
                [
                    R::select(half.floor().equal(half), half, n * 3.0 + 1.0),
                    steps + 1.0,
                    rounds + round,
                ]
            },
        );
        [steps, rounds]
    }
}

fn collatz(mut n: u64, most: u32) -> [f64; 2] {
    let mut steps = 0;
    while n > 1 && steps < most {
        (n, steps) = (if n.is_multiple_of(2) { n / 2 } else { 3 * n + 1 }, steps + 1);
    }
    [steps, (0..steps).sum()].map(f64::from)
}

fn rows_leave_a_loop_one_by_one<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in settings::<B>(device) {
        let rows = setting
            .rows(Rows::new(setting.vector(&(0..300).map(f64::from).collect::<Vec<_>>())))?;
        // Without the exit, the last would take hours.
        for most in [0, 20, u32::MAX] {
            let want: Vec<_> = (0..300).flat_map(|n| collatz(n, most)).collect();
            assert_eq!(host(rows.clone().map(Collatz(most), []).collect()?), want);
        }
        let (next, zero) = (Cell::new(0.0), Traced::constant(0.0));
        let changing = rows.clone().map_fn(|[_]| {
            Traced::repeat(4, [zero], |_, [sum]| [sum + next.replace(next.get() + 1.0)])
        });
        assert_refused(changing.collect(), &["round 1", "index of the round"]);
        let indexed =
            rows.map_fn(|[_]| Traced::repeat(4, [zero], |round, [sum]| [sum + (round + 1.0)]));
        assert_eq!(host(indexed.collect()?), [10.0; 300]);
    }
    Ok(())
}

fn long_loops_are_cut_into_launches<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in fused::<B>(device) {
        // Three loops in a row, one of which holds two more; far past what a software adapter's thread can run.
        fn nest<R: Real>(x: R) -> R {
            let step = |round: R, [x]: [R; 1]| {
                let next = x * 3.0 + round;
                [next - (next / 1024.0).floor() * 1024.0]
            };
            let outer = R::repeat(150, R::repeat(7, [x], step), |round, state| {
                let early = R::repeat_while(600, state, |[x]| x.greater(3.0), step);
                R::repeat(500, step(round, early), step)
            });
            R::repeat(0, outer, step)[0]
        }
        let starts: Vec<f64> = (0..130).map(f64::from).collect();
        let (mapped, profiler) =
            (Rows::new(setting.vector(&starts))?.map_fn(|[x]| nest(x)), Profiler::start());
        let want: Vec<f64> = starts.into_iter().map(nest).collect();
        assert_eq!(host(mapped.collect()?), want);
        let launches = count(&profiler.finish(), Activity::Kernel, "rows");
        assert!(launches > 10 || mapped.path() == ExecutionPath::Simd, "{launches}");
        assert_eq!(host(mapped.sum()?), [want.iter().sum::<f64>()]);
        let low = want.iter().filter(|&&x| x < 512.0).count() as u64;
        assert_eq!(mapped.histogram(2, 0.0..1024.0)?.counts(), [low, 130 - low]);

        // The draws of a long sample are the same as the CPU's.
        let heads = |draws: &mut throng::formula::TracedRow| {
            Traced::repeat(30_000, [0.0.into()], |_, [heads]| {
                [heads + (2.0 * draws.uniform()).floor()]
            })[0]
        };
        let run = || MonteCarlo::new(37, Key::new(2));
        let want = run().estimate_fn::<Cpu>(heads, (&Default::default(), setting.precision))?;
        let got = run().estimate_fn::<B>(heads, setting.on())?;
        assert!(
            (got.mean() - want.mean()).abs() < 1e-9 && (got.mean() - 15_000.0).abs() < 60.0,
            "{got}"
        );
    }
    Ok(())
}

/// exp(−r²), by this many terms of its series.
#[derive(Clone)]
struct Series(u32);

impl Radial<0> for Series {
    #[inline]
    fn eval<R: Real>(&self, r2: R, []: [R; 0]) -> R {
        let one = R::constant(1.0);
        R::repeat(self.0, [one, one], |round, [sum, term]| {
            let term = term * -r2 / (round + 1.0);
            [sum + term, term]
        })[0]
    }
}

fn pairs_and_forces_have_loops<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in settings::<B>(device) {
        let (n, terms) = if setting.generic { (9, 20) } else { (300, 400) };
        let points: Vec<f64> = numbers(2 * n, 1).into_iter().map(|x| 0.25 * x).collect();
        let bell = |a: &[f64], b: &[f64]| (-distance2(a, b)).exp();
        let sums: Vec<f64> = points
            .chunks(2)
            .map(|a| points.chunks(2).map(|b| bell(a, b)).sum::<f64>() - 1.0)
            .collect();
        let pairs = setting.path(Pairs::within(setting.tensor(&points, [n, 2])))?;
        setting.check(&host(pairs.clone().map(Series(terms), []).sum()?), &sums);
        setting.check(&host(pairs.map_fn(|r2| Series(terms).eval(r2, [])).sum()?), &sums);

        // One kick of length 1 from rest gives the accelerations.
        let pull = |a: &[f64], axis: usize| {
            points.chunks(2).map(|b| 2.0 * bell(a, b) * (a[axis] - b[axis])).sum::<f64>()
        };
        let forces: Vec<f64> = points.chunks(2).flat_map(|a| [pull(a, 0), pull(a, 1)]).collect();
        let bodies = setting.at_rest(points.as_chunks::<2>().0, &vec![1.0; n])?;
        let mut sim =
            Simulation::new(bodies, Potential::new(Series(terms), []), Leapfrog::new(1.0))?;
        sim.step()?;
        assert_eq!(sim.path(), sim.bodies().path());
        setting.check(&host(sim.bodies().velocities()), &forces);
    }
    Ok(())
}
