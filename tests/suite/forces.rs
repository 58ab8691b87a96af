//! Gravity against a plain double loop in f64, and against cases with known answers.

use throng::formula::{Scaling, Units};
use throng::prelude::*;
use throng::profile::{Activity, Profiler};
use throng::sim::Potential;
use throng::{Error, ExecutionPath};

use crate::harness::{Outcome, Suite};
use crate::support::{assert_refused, count_up, host, settings};

pub fn register(suite: &mut Suite) {
    on_every_backend!(
        suite,
        plummer_sphere,
        known_cases,
        physical_units,
        massless_bodies,
        energy_to_force
    );
    once!(suite, same_bits_for_any_thread_count, a_formula_that_is_not_inlined_gives_the_same_bits);
}

/// The accelerations, and each body's share of the energy.
fn reference(positions: &[f64], masses: &[f64], softening: f64) -> (Vec<f64>, Vec<f64>) {
    let d = positions.len() / masses.len();
    let (mut accelerations, mut energies) = (vec![0.0; positions.len()], vec![0.0; masses.len()]);
    for (i, (x, pull)) in positions.chunks(d).zip(accelerations.chunks_mut(d)).enumerate() {
        let mut potential = 0.0;
        count_up!(j < masses.len() => if j != i && masses[j] > 0.0 {
            let mut r2 = softening * softening;
            count_up!(axis < d => r2 += (positions[j * d + axis] - x[axis]).powi(2));
            let r = r2.sqrt();
            count_up!(axis < d => pull[axis] += masses[j] * (positions[j * d + axis] - x[axis]) / (r * r * r));
            potential -= masses[j] / r;
        });
        energies[i] = 0.5 * masses[i] * potential;
    }
    (accelerations, energies)
}

fn plummer_sphere<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in settings::<B>(device) {
        let path = setting.bodies(Bodies::plummer(1, Key::new(1), device))?.path();
        assert_eq!(path == ExecutionPath::Generic, setting.generic);
        // In f32, a kernel gives each thread more targets from 4,096 on.
        let n = match path {
            ExecutionPath::Simd => 16_384,
            ExecutionPath::Kernel => setting.pick(4200, 1100),
            _ => 1100,
        };
        let bodies = setting.bodies(Bodies::plummer(n, Key::new(1), setting.on()))?;
        let [positions, _, masses] = bodies.to_vecs()?;
        let (accelerations, energies) = reference(&positions, &masses, 0.01);
        let (gravity, profiler) = (Gravity::new().with_softening(0.01), Profiler::start());
        let got = gravity.accelerations(&bodies)?;
        let ran = profiler.finish();
        let sum = ran.entries().iter().find(|entry| {
            entry.activity == Activity::Kernel && entry.name.contains("displacement sum")
        });
        assert_eq!(sum.expect("the sum was recorded").name.contains("generic"), setting.generic);
        assert_eq!(got.dtype(), setting.precision.dtype());
        let got = host(got);
        setting.check(&got, &accelerations);
        setting.check(&gravity.energies(&bodies)?, &energies);
        // The launches are cut differently now that the device's pace is known.
        assert_eq!(host(gravity.accelerations(&bodies)?), got);
    }
    Ok(())
}

fn known_cases<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in settings::<B>(device) {
        let (hard, soft) = (Gravity::new(), Gravity::new().with_softening(0.5));
        let pull = |gravity: Gravity, bodies: &Bodies<B>| gravity.accelerations(bodies).map(host);
        let energy = |gravity: Gravity, bodies: &Bodies<B>| {
            gravity.energies(bodies).map(|each| each.iter().sum::<f64>())
        };
        let printed = setting.pick(2e-6, 1e-9);

        setting.check(
            &pull(hard, &setting.at_rest(&[[0.0, 0.0], [0.0, 2.0]], &[1.0; 2])?)?,
            &[0.0, 0.25, 0.0, -0.25],
        );
        let coincident = setting.at_rest(&[[0.0], [0.0], [1.0]], &[1.0; 3])?;
        setting.check_to(
            &pull(soft, &coincident)?,
            &[0.7155417528, 0.7155417528, -1.4310835056],
            printed,
        );
        setting.check_to(&[energy(soft, &coincident)?], &[-3.788854382], printed);
        assert_refused(pull(hard, &coincident), &["bodies 0 and 1", "softening"]);
        assert_refused(energy(hard, &coincident), &["bodies 0 and 1"]);
        setting.check(&pull(hard, &setting.at_rest(&[[0.0], [2.0]], &[1.0, 0.0])?)?, &[0.0, -0.25]);
        setting.check(&pull(hard, &setting.at_rest(&[[2.0], [0.0]], &[0.0, 1.0])?)?, &[-0.25, 0.0]);
        setting.check(
            &pull(hard, &setting.at_rest(&[[512_695.0], [512_804.0]], &[1.0; 2])?)?[..1],
            &[1.0 / (109.0 * 109.0)],
        );
        setting.check_to(
            &[energy(soft, &setting.at_rest(&[[0.0], [1.0]], &[1.0; 2])?)?],
            &[-0.894427191],
            printed,
        );

        let alone = setting.at_rest(&[[1.0, 2.0, 3.0]], &[1.0])?;
        assert_eq!((pull(hard, &alone)?, energy(hard, &alone)?), (vec![0.0; 3], 0.0));
        assert_eq!(hard.accelerations(&setting.at_rest::<3>(&[], &[])?)?.dims(), [0, 3]);
        assert_refused(pull(hard.with_softening(f64::NAN), &alone), &["softening"]);
        assert_refused(setting.at_rest(&[[0.0]], &[-1.0]), &["body 0", "mass"]);
        assert_refused(setting.at_rest(&[[0.0], [f64::NAN]], &[1.0; 2]), &["body 1", "position"]);
    }
    Ok(())
}

/// A user's gravity over whole rows, with the mass as the source's value.
#[derive(Clone)]
struct RowGravity;

impl Pairwise<1> for RowGravity {
    #[inline]
    fn eval<R: Real>(&self, pair: &impl Pair<R>, [g]: [R; 1]) -> impl Output<R> {
        let r2 = pair.r2();
        pair.displacement() * (g * pair.source_value(0) / (r2 * r2.sqrt()))
    }

    fn scaling(&self) -> Option<Scaling<1>> {
        Some(Scaling::new(Units::new(-2, 1), [Units::NONE]).with_values(&[], &[Units::MASS]))
    }
}

fn physical_units<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in settings::<B>(device) {
        let gravity = Gravity::new().with_constant(6.674e-11);
        let planets =
            setting.at_rest(&[[0.0, 0.0], [1.496e11, 0.0], [1e13, 0.0]], &[1.989e30, 0.0, 0.0])?;
        let copy = planets
            .pairs()?
            .with_source_values(planets.mass_column())?
            .map_rows(RowGravity, [6.674e-11])
            .sum()?;
        for got in [host(gravity.accelerations(&planets)?), host(copy)] {
            setting.check_to(&got[2..3], &[-5.931408e-3], 1e-6);
            setting.check_to(&got[4..5], &[-1.3274586e-6], 1e-6);
        }
        let earth = setting.at_rest(&[[0.0], [1.496e11]], &[1.989e30, 5.972e24])?;
        setting.check_to(&[gravity.energies(&earth)?.iter().sum()], &[-5.299186e33], 1e-6);
        for exponent in setting.pick([-15, -6, 6, 15], [-100, -30, 30, 100]) {
            let r = 10f64.powi(exponent);
            let got = host(
                Gravity::new()
                    .accelerations(&setting.at_rest(&[[0.0; 3], [r, 0.0, 0.0]], &[1.0; 2])?)?,
            );
            setting.check(&got[..1], &[1.0 / (r * r)]);
        }
    }
    assert_refused(
        Bodies::<B>::from_slices(&[[0.0]], &[[0.0]], &[2e41], device),
        &["mass of body 0", "f64"],
    );
    Ok(())
}

fn massless_bodies<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in settings::<B>(device) {
        // All pairs of this many would take minutes on the slower paths.
        let n = 60_000;
        let cloud = Bodies::<B>::uniform(n, 2, Key::new(2), setting.on())?;
        let masses: Vec<f64> =
            (0..n).map(|body| if body % 20_000 == 7 { 2.0 } else { 0.0 }).collect();
        let bodies = setting.bodies(Bodies::new(
            cloud.positions(),
            cloud.velocities(),
            setting.tensor(&masses, [n]),
        ))?;
        let (positions, got) =
            (host(bodies.positions()), host(Gravity::new().accelerations(&bodies)?));
        for body in [0, 7, 20_007, 33_333, n - 1] {
            let rows: Vec<usize> = [body]
                .into_iter()
                .chain([7, 20_007, 40_007].into_iter().filter(|&row| row != body))
                .collect();
            let few: Vec<f64> =
                rows.iter().flat_map(|row| [positions[2 * row], positions[2 * row + 1]]).collect();
            let want =
                reference(&few, &rows.iter().map(|&row| masses[row]).collect::<Vec<_>>(), 0.0).0;
            setting.check(&got[2 * body..][..2], &want[..2]);
        }
    }
    Ok(())
}

#[derive(Clone)]
pub struct Newton;

impl Radial<2> for Newton {
    #[inline]
    fn eval<R: Real>(&self, r2: R, [g, softening]: [R; 2]) -> R {
        -g * (r2 + softening * softening).rsqrt()
    }
}

fn energy_to_force<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in settings::<B>(device) {
        let bodies = setting.bodies(Bodies::plummer(150, Key::new(3), setting.on()))?;
        let [positions, _, masses] = bodies.to_vecs()?;
        let (accelerations, energies) = reference(&positions, &masses, 0.125);
        let coupled = Potential::new(Newton, [1.0, 0.125]).times_masses();
        // The masses are equal, so they can be part of the constant instead.
        let plain = Potential::new(Newton, [masses[0] * masses[0], 0.125]);
        for law in [coupled, plain] {
            setting.check(&host(law.accelerations(&bodies)?), &accelerations);
            setting.check(&law.energies(&bodies)?, &energies);
        }
        let massless = setting.at_rest(&[[0.0], [1.0]], &[1.0, 0.0])?;
        assert!(matches!(
            Potential::new(Newton, [1.0, 0.0]).accelerations(&massless),
            Err(Error::Invalid(_))
        ));
    }
    Ok(())
}

fn same_bits_for_any_thread_count() -> Outcome {
    let bodies = Bodies::<Cpu>::plummer(5000, Key::new(4), &Default::default())?;
    let forces = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| host(Gravity::new().accelerations(&bodies).unwrap()))
    };
    assert!(forces(1) == forces(2) && forces(1) == forces(7));
    Ok(())
}

fn a_formula_that_is_not_inlined_gives_the_same_bits() -> Outcome {
    #[derive(Clone)]
    struct Outlined;
    impl Radial for Outlined {
        #[inline(never)]
        fn eval<R: Real>(&self, r2: R, []: [R; 0]) -> R {
            (r2 + 0.25).rsqrt_cubed()
        }
    }
    // Whichever form the probe picks, the bits are those of the built-in law.
    let bodies = Bodies::<Cpu>::plummer(2000, Key::new(4), (&Default::default(), Precision::F64))?;
    let copy = bodies.pairs()?.map(Outlined, []).displacement_sum(bodies.mass_column())?;
    assert!(host(copy) == host(Gravity::new().with_softening(0.5).accelerations(&bodies)?));
    Ok(())
}
