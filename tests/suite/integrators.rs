//! Each integrator against its declared order, exact solutions and published results.

use throng::Result;
use throng::prelude::*;
use throng::sim::{
    Field, Integrator, Langevin, LennardJones, Radau15, Rk4, SymplecticEuler, Yoshida4,
};

use crate::harness::{Outcome, Suite};
use crate::support::{DOUBLE, assert_close, assert_refused, fixture, host, settings};

pub fn register(suite: &mut Suite) {
    on_every_backend!(suite, compensation_survives_the_compiler);
    on_backends!(suite, [ndarray, wgpu, cuda]: every_rule_follows_a_circle);
    once!(
        suite,
        increments_below_one_ulp_add_up,
        slopes_match_the_declared_orders,
        pythagorean_problem,
        jovian_planets_for_a_thousand_years,
        radau_in_hard_places,
        langevin_holds_its_temperature
    );
}

pub fn fixed_rules<B: ThrongBackend>(dt: f64) -> Vec<Box<dyn Integrator<B>>> {
    vec![
        Box::new(SymplecticEuler::new(dt)),
        Box::new(Leapfrog::new(dt)),
        Box::new(Yoshida4::new(dt)),
        Box::new(Rk4::new(dt)),
    ]
}

/// How far a body that starts at (1, 0) on the unit circle is from (cos t, sin t) at time `until`.
fn miss<B: ThrongBackend>(
    force: impl ForceLaw<B>,
    rule: impl Integrator<B>,
    until: f64,
    on: (&B::Device, Precision),
) -> Result<f64> {
    let start =
        Bodies::from_slices(&[[0.0; 2], [1.0, 0.0]], &[[0.0; 2], [0.0, 1.0]], &[1.0, 1e-20], on)?;
    let mut sim = Simulation::new(start, force, rule)?;
    sim.run_until(until)?;
    assert_eq!(sim.time(), until);
    let end = host(sim.bodies().positions());
    Ok((end[2] - until.cos()).hypot(end[3] - until.sin()))
}

/// Turns the velocity at a rate of 1, as a magnetic field does.
fn magnet() -> Field<Cpu> {
    Field::from_state(|_, v| Tensor::cat(vec![-v.clone().narrow(1, 1, 1), v.narrow(1, 0, 1)], 1))
}

fn slopes_match_the_declared_orders() -> Outcome {
    for (magnetic, rule) in
        [false, true].into_iter().flat_map(|magnetic| (0..4).map(move |rule| (magnetic, rule)))
    {
        let law = || -> Box<dyn ForceLaw<Cpu>> {
            if magnetic { Box::new(magnet()) } else { Box::new(Gravity::new()) }
        };
        let point =
            |dt: f64| Ok([dt.ln(), miss(law(), fixed_rules(dt).remove(rule), 1.0, DOUBLE)?.ln()]);
        let points =
            [0.02, 0.01, 0.005, 0.0025].into_iter().map(point).collect::<Result<Vec<_>>>()?;
        let mean = points.iter().map(|[x, _]| x).sum::<f64>() / 4.0;
        let slope = points.iter().map(|[x, y]| (x - mean) * y).sum::<f64>()
            / points.iter().map(|[x, _]| (x - mean).powi(2)).sum::<f64>();
        let order = fixed_rules::<Cpu>(1.0)[rule].order().expect("it declares one");
        assert!(
            (slope - f64::from(order)).abs() < 0.05,
            "rule {rule} has the slope {slope}, not {order}"
        );
    }
    assert!(miss(magnet(), Radau15::new(0.1), 20.0, DOUBLE)? < 1e-13);
    Ok(())
}

fn every_rule_follows_a_circle<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in settings::<B>(device).iter().filter(|setting| !setting.generic) {
        // Backwards, and to a time that is no whole number of steps.
        for (rule, bound) in fixed_rules::<B>(-0.02).into_iter().zip([5e-3, 2e-5, 5e-7, 5e-7]) {
            assert!(miss(Gravity::new(), rule, -0.25, setting.on())? < bound);
        }
        assert!(
            miss::<B>(Gravity::new(), Radau15::new(-0.1), -0.5, setting.on())?
                < setting.pick(1e-6, 1e-15)
        );
        let frictionless = Langevin::new(0.02, 1.0, Key::new(1)).with_friction(0.0);
        assert!(miss::<B>(Gravity::new(), frictionless, 0.25, setting.on())? < 2e-5);
    }
    Ok(())
}

/// Where a body at 2000 in f32 has got to, in steps that each move it by a twelfth of its last digit.
fn creep<B: ThrongBackend>(steps: u64, device: &B::Device) -> Result<f64> {
    let start = Bodies::<B>::from_slices(&[[2000.0]], &[[0.01]], &[1.0], device)?.compensated();
    let mut sim = Simulation::new(start, Vec::<Gravity>::new(), Leapfrog::new(0.001))?;
    sim.run(steps).map(|()| host(sim.bodies().positions())[0])
}

fn increments_below_one_ulp_add_up() -> Outcome {
    assert!((creep::<Cpu>(10_000, &Default::default())? - 2000.1).abs() < 0.001);
    Ok(())
}

fn compensation_survives_the_compiler<B: ThrongBackend>(device: &B::Device) -> Outcome {
    assert!((creep::<B>(100, device)? - 2000.001).abs() < 1e-4);
    Ok(())
}

fn pythagorean_problem() -> Outcome {
    let mut sim = Simulation::new(fixture("pythagorean")?, Gravity::new(), Radau15::new(0.01))?;
    assert_close(&[sim.energy()?], &[-769.0 / 60.0], 1e-15, "the start");
    sim.run_until(70.0)?;
    assert_close(&[sim.energy()?], &[-769.0 / 60.0], 1e-9, "the end");
    let x = host(sim.bodies().positions());
    assert!((x[0] - 6.9).hypot(x[1] - 20.3) < 0.2, "mass 3 escapes to {:?}", &x[..2]);
    assert!((x[3] - x[6]).hypot(x[4] - x[7]) < 1.5, "masses 4 and 5 bind");
    Ok(())
}

fn jovian_planets_for_a_thousand_years() -> Outcome {
    let mut sim = Simulation::new(fixture("jovian-planets")?, Gravity::new(), Radau15::new(0.01))?;
    let energy = sim.energy()?;
    sim.run_until(1000.0)?;
    assert_close(&[sim.energy()?], &[energy], 1e-13, "the energy");
    Ok(())
}

fn radau_in_hard_places() -> Outcome {
    // The acceleration passes through 0 twice a period, and the first step is far too long.
    let start = Bodies::<Cpu>::from_slices(&[[1.0]], &[[0.0]], &[1.0], DOUBLE)?;
    let mut sim = Simulation::new(start.clone(), Field::new(|x| -x), Radau15::new(100.0))?;
    sim.run_until(50.0)?;
    assert!((host(sim.bodies().positions())[0] - 50f64.cos()).abs() < 1e-13 && sim.steps() < 400);
    let mut sim = Simulation::new(start, Field::new(|x| -x), Radau15::new(1.0).with_max_dt(0.01))?;
    sim.run(10)?;
    assert!((sim.time() - 0.1).abs() < 1e-16);

    // A first step that is far too short grows, though at first nothing changes but round-off.
    for precision in [Precision::F32, Precision::F64] {
        let eight = Bodies::<Cpu>::figure_eight((DOUBLE.0, precision))?;
        let mut sim = Simulation::new(eight, Gravity::new(), Radau15::new(1e-14))?;
        sim.run(100)?;
        assert!(sim.time() > 1.0 && (sim.energy()? + 1.287141992).abs() < 1e-5);
    }
    // In Euler's collinear orbit, the middle body's acceleration is nothing but round-off.
    let (places, speed) = ([[0.1, 0.3], [1.1, 0.3], [-0.9, 0.3]], 1.25_f64.sqrt());
    let line = Bodies::<Cpu>::from_slices(
        &places,
        &[[0.0; 2], [0.0, speed], [0.0, -speed]],
        &[1.0; 3],
        DOUBLE,
    )?;
    let mut sim = Simulation::new(line, Gravity::new(), Radau15::new(0.01))?;
    sim.run_until(6.0)?;
    assert!(
        sim.steps() < 200
            && (host(sim.bodies().positions())[2] - 0.1 - (6.0 * speed).cos()).abs() < 1e-8
    );

    // Two bodies at rest meet at time π/4.
    let pair = Bodies::<Cpu>::from_slices(&[[-0.5], [0.5]], &[[0.0]; 2], &[1.0; 2], DOUBLE)?;
    let mut sim = Simulation::new(pair.clone(), Gravity::new(), Radau15::new(0.01))?;
    assert_refused(sim.run_until(1.0), &["shrank", "softening"]);
    assert!((sim.time() - std::f64::consts::FRAC_PI_4).abs() < 1e-12);
    assert_refused(
        Simulation::new(pair, Gravity::new(), Radau15::new(0.1).with_max_dt(-1.0))?.step(),
        &["longest step"],
    );
    Ok(())
}

fn langevin_holds_its_temperature() -> Outcome {
    let (device, law) = (Default::default(), LennardJones::new().with_cutoff(2.5));
    let atoms = Bodies::<Cpu>::lj_fluid(256, Key::new(1), &device)?;
    let masses = Tensor::<Cpu, 1, Int>::arange(0..256, &device).float() / 64.0 + 0.5;
    let atoms = Bodies::new(atoms.positions(), atoms.velocities(), masses)?
        .with_box(atoms.box_sides().expect("it has one"))?;
    let mut sim = Simulation::new(
        atoms.clone(),
        law.clone(),
        Langevin::new(0.004, 2.0, Key::new(2)).with_friction(5.0),
    )?;
    let temperatures = sim.frames(10).skip(50).take(400).map(|frame| frame?.bodies.temperature());
    assert_close(&[temperatures.sum::<Result<f64>>()? / 400.0], &[2.0], 0.02, "the temperature");
    assert_refused(
        Simulation::new(atoms, law, Langevin::new(-0.004, 2.0, Key::new(2)))?.step(),
        &["not negative"],
    );
    Ok(())
}
