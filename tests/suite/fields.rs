//! External fields as formulas: their forces, their time, and their place within blocks of steps.

use throng::formula::Traced;
use throng::prelude::*;
use throng::profile::{Activity, Profiler};
use throng::sim::{Field, Integrator, Radau15};
use throng::{ExecutionPath, Result};

use crate::blocks::Own;
use crate::blocks::{cloud, rule};
use crate::harness::{Outcome, Suite};
use crate::integrators::fixed_rules;
use crate::support::{DOUBLE, assert_close, assert_refused, count, fused, host};

pub fn register(suite: &mut Suite) {
    on_backends!(suite, [ndarray, wgpu, cuda]: formulas_run_within_blocks, time_runs_on_through_a_resume);
    once!(
        suite,
        every_rule_keeps_its_order_in_time,
        a_potential_gives_its_force_and_energy,
        a_users_integrator_sees_the_time
    );
}

const SOFT: Gravity = Gravity::new().with_softening(0.3);

fn formulas<B: ThrongBackend>() -> (Field<B>, Field<B>) {
    let trap = Field::from_potential(|[x, y, z], _| x * x + 0.5 * y * z);
    (trap, Field::from_fn(|[x, _, _], [vx, vy, _], time| [vy, -vx, x * time * 8.0]))
}

/// The same as tensor operations, which are told the time by the bodies.
struct OnTensors;

impl<B: ThrongBackend> ForceLaw<B> for OnTensors {
    fn accelerations(&self, bodies: &Bodies<B>) -> Result<Tensor<B, 2>> {
        let [[x, y, z], [vx, vy, _]] = [bodies.positions(), bodies.velocities()]
            .map(|rows| [0, 1, 2].map(|axis| rows.clone().narrow(1, axis, 1)));
        Ok(Tensor::cat(
            vec![vy - x.clone() * 2.0, -vx - z * 0.5, x * (bodies.time() * 8.0) - y * 0.5],
            1,
        ))
    }

    fn energies(&self, bodies: &Bodies<B>) -> Result<Vec<f64>> {
        Ok(vec![0.0; bodies.len()])
    }

    fn uses_velocities(&self) -> bool {
        true
    }
}

fn formulas_run_within_blocks<B: ThrongBackend>(device: &B::Device) -> Outcome {
    // One small system, an ensemble, test bodies, many bodies, and a field alone.
    for (setting, (shape, laws)) in
        fused::<B>(device).collect::<Vec<_>>().iter().flat_map(|setting| {
            [([1, 5, 1], 1), ([70, 3, 1], 1), ([1, 300, 100], 1), ([1, 140, 1], 1), ([1, 67, 1], 0)]
                .map(|case| (setting, case))
        })
    {
        let start = cloud(setting, shape, [0.01; 2])?;
        let mut sim =
            Simulation::new(start.clone(), (vec![SOFT; laws], formulas()), Leapfrog::new(0.02))?;
        let profiler = Profiler::start();
        sim.run(5)?;
        let profile = profiler.finish();
        assert!(sim.force_paths().into_iter().chain([sim.path()]).all(|path| path == start.path()));
        assert!(
            count(&profile, Activity::Kernel, "steps under") > 0
                && count(&profile, Activity::Kernel, "rows") == 0,
            "{profile}"
        );
        let mut want = Simulation::new(start, (vec![SOFT; laws], OnTensors), Leapfrog::new(0.02))?;
        want.run(5)?;
        setting.check(&host(sim.bodies().velocities()), &host(want.bodies().velocities()));
    }
    Ok(())
}

fn time_runs_on_through_a_resume<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let law =
        |rate: f64| Field::<B>::from_potential(move |[x, _, _], time| x * (rate * time).cos());
    for (setting, index) in fused::<B>(device)
        .take(1)
        .collect::<Vec<_>>()
        .iter()
        .flat_map(|it| [1, 4, 5].map(|index| (it, index)))
    {
        let start = cloud(setting, [1, 5, 1], [1.0; 2])?;
        let [mut whole, mut parted] =
            [(); 2].map(|()| Simulation::new(start.clone(), law(30.0), rule(index)).unwrap());
        whole.run(20)?;
        parted.run(7)?;
        let saved = parted.checkpoint()?;
        let mut resumed = Simulation::<B, _, _>::resume(&saved, law(30.0), rule(index), device)?;
        resumed.run(13)?;
        assert!(whole.bodies().to_vecs()? == resumed.bodies().to_vecs()?, "rule {index}");
        assert_eq!(resumed.bodies().time(), whole.time());
        assert_refused(
            Simulation::<B, _, _>::resume(&saved, law(31.0), rule(index), device).map(drop),
            &["31.0", "30.0"],
        );
    }
    Ok(())
}

/// How far from its exact place a body ends, if it starts at rest under a = cos t − x.
fn driven(rule: impl Integrator<Cpu>, generic: bool) -> Result<f64> {
    let start = Bodies::<Cpu>::from_slices(&[[0.0]], &[[0.0]], &[1.0], DOUBLE)?;
    let law = Field::from_potential(|[x], time| 0.5 * x * x - x * time.cos());
    let mut sim = Simulation::new(if generic { start.force_generic() } else { start }, law, rule)?;
    sim.run_until(2.0)?;
    assert!(sim.warnings()?.is_empty());
    Ok((host(sim.bodies().positions())[0] - 2f64.sin()).abs())
}

fn every_rule_keeps_its_order_in_time() -> Outcome {
    for generic in [false, true] {
        for (coarse, fine) in fixed_rules::<Cpu>(0.02).into_iter().zip(fixed_rules::<Cpu>(0.01)) {
            let order = f64::from(coarse.order().unwrap());
            let slope = (driven(coarse, generic)? / driven(fine, generic)?).log2();
            assert!((slope - order).abs() < 0.1, "{slope} for {order}");
        }
        assert!(driven(Radau15::new(0.01), generic)? < 1e-14);
    }
    Ok(())
}

fn a_users_integrator_sees_the_time() -> Outcome {
    assert_close(&[driven(Own, false)?], &[driven(Leapfrog::new(0.01), false)?], 1e-8, "the error");
    Ok(())
}

fn a_potential_gives_its_force_and_energy() -> Outcome {
    let bodies = Bodies::<Cpu>::from_slices(&[[3.0, 4.0]], &[[0.0, 0.0]], &[2.0], DOUBLE)?;
    let point = Field::from_potential(|[x, y], time| -(1.0 + time) / x.hypot(y));
    let later = bodies.clone().with_time(4.0);
    assert_close(&host(point.accelerations(&later)?), &[-0.12, -0.16], 1e-15, "force");
    assert_close(&point.energies(&later)?, &[-2.0], 1e-15, "energy");

    // A long loop is a pause in the step, and gives the same.
    let slow = Field::from_fn(|x: [_; 2], _, _| Traced::repeat(1000, x, |_, [x, y]| [y, x]));
    let mut sim = Simulation::new(bodies.clone(), slow, Leapfrog::new(1.0))?;
    sim.step()?;
    assert_eq!(
        (host(sim.bodies().velocities()), sim.force_paths()),
        (vec![3.0, 4.0], vec![ExecutionPath::Generic])
    );
    assert_refused(
        Simulation::new(bodies, formulas(), Leapfrog::new(1.0))?.step(),
        &["3 dimensions", "in 2"],
    );
    Ok(())
}
