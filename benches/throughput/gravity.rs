//! Gravity: the built-in law, users' copies of it, and whole steps.

use throng::Result;
use throng::formula::{Scaling, Units};
use throng::prelude::*;
use throng::random;

use crate::Bench;

pub const SOFTENING: f64 = 0.01;
pub const GRAVITY: Gravity = Gravity::new().with_softening(SOFTENING);

/// A Plummer sphere of scale radius 1, with masses from 0.5 / n to 1.5 / n.
pub fn cluster<B: ThrongBackend>(
    n: usize,
    precision: Precision,
    device: &B::Device,
) -> Result<Bodies<B>> {
    let sphere = Bodies::plummer(n, Key::new(1), (device, precision))?;
    let masses = (random::uniform(Key::new(2), [n], (device, precision))? + 0.5) / n as f64;
    Bodies::new(
        sphere.positions() * (16.0 / (3.0 * std::f64::consts::PI)),
        sphere.velocities(),
        masses,
    )
}

/// The formula as a user would copy it, with its body in a helper that has these attributes.
macro_rules! copy {
    ($name:ident $(#[$attribute:meta])*) => {
        #[derive(Clone)]
        pub struct $name;

        impl $name {
            $(#[$attribute])*
            fn helper<R: Real>(r2: R, softening2: R) -> R {
                (r2 + softening2).rsqrt_cubed()
            }
        }

        impl Radial<1> for $name {
            #[inline]
            fn eval<R: Real>(&self, r2: R, [softening2]: [R; 1]) -> R {
                Self::helper(r2, softening2)
            }

            fn scaling(&self) -> Option<Scaling<1>> {
                Some(Scaling::new(Units::new(-3, 0), [Units::new(2, 0)]))
            }
        }
    };
}
copy!(Inlined #[inline]);
copy!(Unmarked);
copy!(Outlined #[inline(never)]);

fn copied<B: ThrongBackend>(formula: impl Radial<1>, bodies: &Bodies<B>) -> Result<Tensor<B, 2>> {
    bodies.pairs()?.map(formula, [SOFTENING * SOFTENING]).displacement_sum(bodies.mass_column())
}

/// The numbers of bodies. Most GPUs are many times slower in f64.
pub fn sizes<B: ThrongBackend>(bench: &Bench<'_, B>, precision: Precision) -> Vec<usize> {
    let gpu: &[_] = if precision == Precision::F32 { &[65_536, 262_144] } else { &[65_536] };
    bench.sizes(&[256, 1024, 4096], &[16_384], gpu)
}

pub fn bench<B: ThrongBackend>(bench: &mut Bench<'_, B>) {
    for precision in [Precision::F32, Precision::F64] {
        if cluster::<B>(2, precision, &bench.device).is_err() {
            continue;
        }
        for n in sizes(bench, precision) {
            bench.time(
                "gravity",
                &format!("{precision}/{n}"),
                n * n,
                |device| cluster::<B>(n, precision, device),
                |bodies| GRAVITY.accelerations(bodies),
            );
        }
    }
    let n = *bench.sizes(&[4096], &[16_384], &[]).last().expect("there is a size");
    let (variant, bodies) =
        (format!("f32/{n}"), |device: &B::Device| cluster::<B>(n, Precision::F32, device));
    bench.time("gravity-copy", &variant, n * n, bodies, |bodies| copied(Inlined, bodies));
    bench.time("gravity-unmarked", &variant, n * n, bodies, |bodies| copied(Unmarked, bodies));
    bench.time("gravity-outlined", &variant, n * n, bodies, |bodies| copied(Outlined, bodies));
    bench.time(
        "gravity-generic",
        &variant,
        n * n,
        |device| Ok(bodies(device)?.force_generic()),
        |bodies| GRAVITY.accelerations(bodies),
    );

    let simulation = |bodies| Simulation::<B, _, _>::new(bodies, GRAVITY, Leapfrog::new(1e-4));
    bench.time(
        "step",
        "f32/4096",
        4096 * 4096,
        |device| simulation(cluster(4096, Precision::F32, device)?),
        Simulation::step,
    );
    for precision in [Precision::F32, Precision::F64] {
        if cluster::<B>(2, precision, &bench.device).is_ok() {
            bench.time(
                "step-one-system",
                &format!("{precision}/5"),
                1,
                |device| simulation(cluster(5, precision, device)?),
                Simulation::step,
            );
            let ensemble = |device: &B::Device| {
                let [positions, velocities] = Key::new(3)
                    .split()
                    .map(|key| random::normal(key, [10_000, 3, 3], (device, precision)));
                simulation(Bodies::ensemble(
                    positions?,
                    velocities?,
                    Tensor::ones([10_000, 3], (device, precision.dtype())),
                )?)
            };
            bench.time(
                "step-ensemble",
                &format!("{precision}/10000"),
                10_000,
                ensemble,
                Simulation::step,
            );
            let steps = if bench.choice.is_software() { 100 } else { 1000 };
            bench.time(
                "run-ensemble",
                &format!("{precision}/10000"),
                10_000 * steps,
                ensemble,
                |sim| sim.run(steps as u64),
            );
        }
    }
}
