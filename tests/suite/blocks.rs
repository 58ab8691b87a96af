//! Blocks of steps on a prepared force: what stays on that path, its bits, and its launches.

use std::sync::atomic::{AtomicU64, Ordering};

use throng::formula::Cauchy;
use throng::prelude::*;
use throng::profile::{Activity, Profiler};
use throng::sim::{
    Coulomb, Field, Integrator, Langevin, LennardJones, Potential, Radau15, SymplecticEuler,
};
use throng::{Error, ExecutionPath, Result};

use crate::harness::{Outcome, Suite};
use crate::integrators::fixed_rules;
use crate::support::{DOUBLE, Setting, assert_close, assert_refused, count, fused, host, numbers};

pub fn register(suite: &mut Suite) {
    on_every_backend!(suite, nothing_falls_off_the_fused_path);
    on_backends!(suite, [ndarray, wgpu, cuda]:
        bits_do_not_depend_on_where_blocks_end,
        an_escaping_body_is_rescaled_and_stays_fused,
        a_failure_deep_in_a_block_is_found,
        a_users_integrator_gets_the_prepared_force
    );
    on_backends!(suite, [wgpu, cuda]: a_step_takes_few_launches_and_reads);
    once!(suite, a_users_law_slows_only_its_own_term, the_profiler_shows_what_no_kernel_took);
}

type Law<B> = Box<dyn ForceLaw<B>>;
type Case<B> = (&'static str, Bodies<B>, Law<B>);

const SOFT: Gravity = Gravity::new().with_softening(0.3);

/// Systems of `n` bodies on a jittered line, of which one in each `period` has mass. Lengths and
/// masses are multiplied by `units`.
pub fn cloud<B: ThrongBackend>(
    setting: &Setting<B>,
    [systems, n, period]: [usize; 3],
    units: [f64; 2],
) -> Result<Bodies<B>> {
    let (count, shape) = (systems * n, [systems, n, 3]);
    let place = |(at, jitter): (usize, f64)| {
        (0.2 * jitter + if at % 3 == 0 { (at / 3 % n) as f64 } else { 0.0 }) * units[0]
    };
    let positions: Vec<_> = numbers(3 * count, 1).into_iter().enumerate().map(place).collect();
    let mass = |(body, mass): (usize, f64)| {
        if body % period == period - 1 { (mass + 2.0) * units[1] } else { 0.0 }
    };
    let masses: Vec<_> = numbers(count, 3).into_iter().enumerate().map(mass).collect();
    let velocities = setting.tensor(&numbers(3 * count, 2), shape) * 0.1;
    Bodies::ensemble(
        setting.tensor(&positions, shape),
        velocities,
        setting.tensor(&masses, [systems, n]),
    )
}

/// What could take a run off its fast path, with the bodies that show it.
fn hard_cases<B: ThrongBackend>(setting: &Setting<B>, n: usize) -> Result<Vec<Case<B>>> {
    let (plain, each) =
        (cloud(setting, [1, n, 1], [1.0; 2])?, |seed| setting.tensor(&numbers(n, seed), [n]));
    let species = (0..n).map(|body| body % 5).map(|kind| kind.to_string());
    let mixture = (0..5).fold(LennardJones::new(), |law, kind| {
        law.with_species(&kind.to_string(), 0.7 + 0.05 * f64::from(kind), 0.5)
    });
    let sum = (SOFT, (Coulomb::new(), Potential::new(Cauchy, [0.5])));
    let physical = Gravity::new().with_constant(6.674e-11).with_softening(1e10);
    Ok(vec![
        ("a sum of laws", plain.clone().with_charges(each(4))?, Box::new(sum)),
        ("test bodies", cloud(setting, [1, n, n / 3], [1.0; 2])?, Box::new(SOFT)),
        ("many of each", cloud(setting, [1, n, 2], [1.0; 2])?, Box::new(SOFT)),
        (
            "species in a box",
            plain.clone().with_species(species)?.with_box(&[n as f64, 9.0, 9.0])?,
            Box::new(mixture.with_cutoff(3.0)),
        ),
        (
            "own softenings",
            plain.clone().with_softenings(each(5).abs())?.compensated(),
            Box::new(SOFT),
        ),
        ("physical units", cloud(setting, [1, n, 1], [1e11, 1e33])?, Box::new(physical)),
        (
            "an ensemble",
            cloud(setting, [if n < 10 { 70 } else { 2 }, n, 1], [1.0; 2])?,
            Box::new(SOFT),
        ),
    ])
}

fn nothing_falls_off_the_fused_path<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for (setting, n) in fused::<B>(device).flat_map(|setting| {
        [7, 300].map(|n| (Setting { device: setting.device.clone(), ..setting }, n))
    }) {
        for (name, bodies, law) in hard_cases(&setting, n)? {
            // The definition: each stage, and each sum, as tensor operations.
            let (mut rule, generic) = (Leapfrog::new(0.02), bodies.clone().force_generic());
            let want = (0..3)
                .try_fold(generic, |bodies, _| rule.step(&bodies, &law, 0.02).map(|next| next.0))?;
            let mut sim = Simulation::new(bodies.clone(), law, rule)?;
            let profiler = Profiler::start();
            sim.run(3)?;
            let profile = profiler.finish();
            assert_ne!(bodies.path(), ExecutionPath::Generic);
            assert!(
                sim.force_paths().into_iter().chain([sim.path()]).all(|path| path == bodies.path()),
                "{name}"
            );
            // A one-off sum would measure its inputs, and on the CPU show under its own name.
            let one_off = if bodies.path() == ExecutionPath::Simd {
                "displacement sum"
            } else {
                "magnitudes"
            };
            assert!(count(&profile, Activity::Kernel, "steps under") > 0, "{name}: {profile}");
            assert_eq!(count(&profile, Activity::Kernel, one_off), 0, "{name}: {profile}");
            let kicks = |end: &Bodies<B>| host(end.velocities() - bodies.velocities());
            assert_close(&kicks(sim.bodies()), &kicks(&want), setting.pick(2e-5, 1e-12), name);
        }
    }
    Ok(())
}

pub fn rule<B: ThrongBackend>(index: usize) -> Box<dyn Integrator<B>> {
    match index {
        4 => Box::new(Langevin::new(0.01, 0.5, Key::new(3))),
        5 => Box::new(Radau15::new(0.01).with_max_dt(0.01)),
        _ => fixed_rules(0.01).remove(index),
    }
}

fn bits_do_not_depend_on_where_blocks_end<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in fused::<B>(device) {
        let drag = || Field::from_state(|_, v| v * -0.1);
        let shapes =
            [([1, 5, 1], false), ([50, 3, 1], false), ([1, 140, 1], false), ([1, 5, 1], true)];
        for (shape, dragged) in setting.share(shapes) {
            let law =
                || -> Law<B> { if dragged { Box::new((SOFT, drag())) } else { Box::new(SOFT) } };
            for index in 0..6 {
                // Short against the softening, so that the last bit of a position does not matter.
                let start = cloud(&setting, shape, [0.01; 2])?;
                let [mut whole, mut parted] =
                    [(); 2].map(|()| Simulation::new(start.clone(), law(), rule(index)).unwrap());
                whole.run_until(0.075)?;
                parted.step()?;
                parted.run_towards(0.075, 3)?;
                let mut resumed = Simulation::<B, _, _>::resume(
                    &parted.checkpoint()?,
                    law(),
                    rule(index),
                    device,
                )?;
                while !resumed.step_towards(0.075)? {}
                assert_eq!((whole.path(), whole.steps()), (start.path(), resumed.steps()));
                assert!(
                    whole.bodies().to_vecs()? == resumed.bodies().to_vecs()?,
                    "{shape:?}, rule {index}"
                );

                // The same noise and the same stages, as tensor operations.
                let (mut rule, law, mut want, mut left) = (rule::<B>(index), law(), start, 0.075);
                while left > 1e-12 {
                    let (next, taken) = rule.step(&want, &law, rule.dt().min(left))?;
                    (want, left) = (next, left - taken);
                }
                let [got, want] = [whole.bodies(), &want].map(|end| host(end.velocities()));
                assert_close(
                    &got,
                    &want,
                    setting.pick(2e-6, 1e-13),
                    &format!("{shape:?}, rule {index}"),
                );
            }
        }
    }
    Ok(())
}

fn an_escaping_body_is_rescaled_and_stays_fused<B: ThrongBackend>(device: &B::Device) -> Outcome {
    // A circular binary, which turns at a rate of 1, and a body that flies out to 10¹².
    let (x, v) = ([[-0.5, 0.0], [0.5, 0.0], [0.0, 9.0]], [[0.0, -0.5], [0.0, 0.5], [0.0, 1e12]]);
    let start = Bodies::<B>::from_slices(&x, &v, &[0.5, 0.5, 1e-9], device)?;
    let mut sim = Simulation::new(start.clone(), Gravity::new(), Leapfrog::new(1e-3))?;
    fn shareable<T: Clone + Send + Sync>(value: &T) -> T {
        value.clone()
    }
    let (mut twin, profiler) = (shareable(&sim), Profiler::start());
    sim.run(1000)?;
    // Each step on tensors would show here at least once, and a rescaling only a few times.
    let careful =
        if start.path() == ExecutionPath::Simd { "displacement sum" } else { "magnitudes" };
    assert!((1..200).contains(&count(&profiler.finish(), Activity::Kernel, careful)));
    let end = host(sim.bodies().positions());
    assert_close(&end[2..4], &[0.5 * 1f64.cos(), 0.5 * 1f64.sin()], 1e-5, "the binary");
    assert_close(&end[5..], &[1e12], 1e-4, "the runaway");

    twin.run(333)?;
    let mut twin = Simulation::<B, _, _>::resume(
        &twin.checkpoint()?,
        Gravity::new(),
        Leapfrog::new(1e-3),
        device,
    )?;
    twin.run(667)?;
    assert_eq!((twin.path(), twin.bodies().to_vecs()?), (start.path(), sim.bodies().to_vecs()?));
    Ok(())
}

fn a_failure_deep_in_a_block_is_found<B: ThrongBackend>(device: &B::Device) -> Outcome {
    // Too light to deflect each other, the last two bodies meet after 150 steps.
    for bystanders in [1, 200] {
        let mut x: Vec<_> = (0..bystanders).map(|body| [1000.0 + f64::from(body)]).collect();
        let mut v = vec![[0.0]; x.len()];
        x.extend([[-150.0], [150.0]]);
        v.extend([[1.0], [-1.0]]);
        let bodies = Bodies::<B>::from_slices(&x, &v, &vec![1e-20; x.len()], device)?;
        let mut sim = Simulation::new(bodies, Gravity::new(), SymplecticEuler::new(1.0))?;
        let error = sim.run(1000).unwrap_err();
        assert!(
            matches!(error, Error::NonFiniteBody { body, step: Some(151), .. } if body == x.len() - 2),
            "{error}"
        );
        assert_eq!((sim.steps(), sim.time()), (150, 150.0));
        assert_eq!(host(sim.bodies().positions())[x.len() - 2..], [0.0; 2]);
        assert_refused(sim.step(), &["step 151", "are both at"]);
    }
    Ok(())
}

/// Leapfrog, as a user would write it.
pub struct Own;

impl<B: ThrongBackend> Integrator<B> for Own {
    fn dt(&self) -> f64 {
        0.01
    }

    fn step(
        &mut self,
        bodies: &Bodies<B>,
        force: &dyn ForceLaw<B>,
        dt: f64,
    ) -> Result<(Bodies<B>, f64)> {
        let half = bodies.drifted(bodies.velocities(), 0.5 * dt)?;
        let kicked = half.kicked(force.accelerations(&half)?, dt)?;
        Ok((kicked.drifted(kicked.velocities(), 0.5 * dt)?, dt))
    }
}

fn a_users_integrator_gets_the_prepared_force<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let setting = fused::<B>(device).next().expect("there is f32");
    let (start, law) =
        (cloud(&setting, [1, 200, 20], [1.0; 2])?, (SOFT, Field::new(|x| x * -0.01)));
    let mut built_in = Simulation::new(start.clone(), law.clone(), Leapfrog::new(0.01))?;
    let mut own = Simulation::new(start.clone(), law, Own)?;
    let profiler = Profiler::start();
    own.run(5)?;
    let profile = profiler.finish();
    assert_eq!(
        (own.path(), own.force_paths()),
        (ExecutionPath::Generic, vec![start.path(), ExecutionPath::Generic])
    );
    assert!(
        count(&profile, Activity::Kernel, "steps under") >= 5
            && count(&profile, Activity::Kernel, "displacement") == 0
    );
    built_in.run(5)?;
    setting.check(&host(own.bodies().velocities()), &host(built_in.bodies().velocities()));
    Ok(())
}

/// No force at all, until a body passes x = 1.
#[derive(Default)]
struct Fence(AtomicU64);

impl ForceLaw<Cpu> for Fence {
    fn accelerations(&self, bodies: &Bodies<Cpu>) -> Result<Tensor<Cpu, 2>> {
        self.0.fetch_add(1, Ordering::Relaxed);
        match host(bodies.positions())[0] > 1.0 {
            true => Err(Error::Invalid("past the fence".into())),
            false => Ok(bodies.positions().zeros_like()),
        }
    }

    fn energies(&self, bodies: &Bodies<Cpu>) -> Result<Vec<f64>> {
        Ok(vec![0.0; bodies.len()])
    }
}

fn a_users_law_slows_only_its_own_term() -> Outcome {
    let start = Bodies::<Cpu>::from_slices(&[[0.0], [-1e6]], &[[1.0], [0.0]], &[1.0; 2], DOUBLE)?;
    let mut sim = Simulation::new(start.clone(), (Fence::default(), SOFT), Leapfrog::new(0.01))?;
    assert_eq!(
        (sim.path(), sim.force_paths()),
        (ExecutionPath::Simd, vec![ExecutionPath::Generic, ExecutionPath::Simd])
    );
    let profiler = Profiler::start();
    sim.run(90)?;
    assert_eq!(
        (
            count(&profiler.finish(), Activity::Kernel, "displacement"),
            sim.force().0.0.load(Ordering::Relaxed)
        ),
        (0, 90)
    );
    assert_refused(sim.run(90), &["past the fence"]);
    assert_eq!(sim.steps(), 100);

    // A law that is all the user's own is never asked twice about a step.
    let mut alone = Simulation::new(start, Fence::default(), Leapfrog::new(0.01))?;
    assert_refused(alone.run(500), &["past the fence"]);
    assert_eq!(
        (alone.path(), alone.force().0.load(Ordering::Relaxed)),
        (ExecutionPath::Generic, 101)
    );
    Ok(())
}

fn a_step_takes_few_launches_and_reads<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let setting = fused::<B>(device).next().expect("there is f32");
    // The launches, the blocking reads, and the waits that time a launch.
    let counts = |shape, index: usize, steps: u64| -> Result<[u64; 3]> {
        let (start, profiler) = (cloud(&setting, shape, [1.0; 2])?, Profiler::start());
        Simulation::new(start, SOFT, rule::<B>(index))?.run(steps)?;
        let profile = profiler.finish();
        let transfers = |name| count(&profile, Activity::Transfer, name);
        Ok([count(&profile, Activity::Kernel, ""), transfers("read"), transfers("wait")])
    };
    for index in [1, 4] {
        let [launches, reads, _] = counts([1, 1000, 1], index, 1000)?;
        assert!(
            (2000..=3000).contains(&launches) && reads <= 50,
            "{launches} launches, {reads} reads"
        );
    }
    // A software adapter is slow enough for launches of the size above to be timed.
    let [_, reads, waits] = counts([1, 150, 1], 1, 1000)?;
    assert!(reads + waits <= 50, "{reads} reads, {waits} waits");
    for shape in [[333, 3, 1], [1, 1000, 200]] {
        let [launches, ..] = counts(shape, 1, 1000)?;
        assert!(launches <= 100, "{launches} launches for {shape:?}");
    }

    // A sweep is seven forces, and each step has one more at its start.
    let mut sim = Simulation::new(cloud(&setting, [1, 150, 1], [1.0; 2])?, SOFT, rule::<B>(5))?;
    sim.run(2)?;
    let profiler = Profiler::start();
    sim.run(10)?;
    let profile = profiler.finish();
    let sweeps = (count(&profile, Activity::Kernel, "displacement sum") - 10) / 7;
    assert!(sweeps >= 10 && count(&profile, Activity::Transfer, "read") <= sweeps + 1, "{profile}");
    Ok(())
}

fn the_profiler_shows_what_no_kernel_took() -> Outcome {
    let (bodies, profiler) = (Bodies::<Cpu>::figure_eight(DOUBLE)?, Profiler::start());
    SOFT.accelerations(&bodies).map(drop)?;
    std::thread::sleep(std::time::Duration::from_millis(20));
    let profile = profiler.finish();
    let shares: f64 = profile.entries().iter().map(|entry| profile.share(entry)).sum();
    let rest = profile.unaccounted().div_duration_f64(profile.elapsed());
    assert!(profile.unaccounted().as_millis() >= 20 && (shares + rest - 1.0).abs() < 1e-9);
    assert!(profile.to_string().contains("Unaccounted"));
    Ok(())
}
