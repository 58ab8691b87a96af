//! Trees and cells, with their builds included.

use throng::prelude::*;
use throng::sim::{LennardJones, Potential};

use crate::Bench;
use crate::gravity::cluster;

pub fn bench<B: ThrongBackend>(bench: &mut Bench<'_, B>) {
    for n in bench.sizes(&[10_000, 30_000], &[100_000, 200_000, 1_000_000], &[4_000_000]) {
        // A small cluster needs a smaller angle for the same error.
        let tree =
            Gravity::new().with_method(Method::Tree { theta: if n < 100_000 { 0.5 } else { 0.7 } });
        let prepare = |device: &B::Device| {
            let bodies = cluster::<B>(n, Precision::F32, device)?;
            let error = tree.sampled_error(&bodies, 1000, Key::new(5))?;
            eprintln!("the tree's error on {n} bodies is {error:.2e}");
            assert!(error <= 1.8e-3, "a coarser tree than the peer's would be no fair comparison");
            Ok(bodies)
        };
        bench.time("tree", &format!("f32/{n}"), n, prepare, |bodies| tree.accelerations(bodies));
    }
    let (single, double) = (Precision::F32, Precision::F64);
    let full = [(single, 32_000), (single, 320_000), (double, 32_000)];
    for (precision, n) in bench.sizes(&[(single, 4000)], &full, &[]) {
        if cluster::<B>(2, precision, &bench.device).is_err() {
            continue;
        }
        let (id, law) = (format!("{precision}/{n}"), LennardJones::new().with_cutoff(2.5));
        let built_in = |device: &B::Device| {
            melt::<B, _>(law.clone().with_method(Method::Cells), n, (device, precision))
        };
        bench.time("step-cells", &id, n, built_in, Simulation::step);
        bench.time("melt", &id, n * STEPS, built_in, |sim| sim.run(STEPS as u64));
        if n <= 32_000 {
            let copy = |device: &B::Device| {
                let law = Potential::new(UsersCopy, [1.0; 2]).with_cutoff(2.5);
                melt::<B, _>(law.with_method(Method::Cells), n, (device, precision))
            };
            bench.time("melt-potential", &id, n * STEPS, copy, |sim| sim.run(STEPS as u64));
        }
    }
}

/// The steps of one iteration. The lists are made about four times in them.
const STEPS: usize = 50;

/// The melt of LAMMPS's own benchmark, once the crystal has gone.
fn melt<B: ThrongBackend, F: ForceLaw<B>>(
    law: F,
    atoms: usize,
    on: (&B::Device, Precision),
) -> throng::Result<Simulation<B, F, Leapfrog>> {
    let atoms = Bodies::<B>::lj_fluid(atoms, Key::new(6), on)?;
    let mut sim = Simulation::new(atoms, law, Leapfrog::new(0.005))?;
    sim.run(100).map(|()| sim)
}

/// The Lennard-Jones energy, as a user would write it.
#[derive(Clone)]
struct UsersCopy;

impl Radial<2> for UsersCopy {
    #[inline]
    fn eval<R: Real>(&self, r2: R, [sigma, epsilon]: [R; 2]) -> R {
        let s2 = sigma * sigma / r2;
        let s6 = s2 * s2 * s2;
        epsilon * 4.0 * (s6 * s6 - s6)
    }
}
