//! Trees and cells, with their builds included.

use throng::prelude::*;
use throng::sim::LennardJones;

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
    // The melt of LAMMPS's own benchmark. It is timed once the crystal has gone.
    for (precision, n) in bench.sizes(
        &[(Precision::F32, 4000)],
        &[(Precision::F32, 32_000), (Precision::F32, 320_000), (Precision::F64, 32_000)],
        &[],
    ) {
        let prepare = |device: &B::Device| {
            let atoms = Bodies::<B>::lj_fluid(n, Key::new(6), (device, precision))?;
            let mut sim = Simulation::new(
                atoms,
                LennardJones::new().with_cutoff(2.5).with_method(Method::Cells),
                Leapfrog::new(0.005),
            )?;
            sim.run(50).map(|()| sim)
        };
        if cluster::<B>(2, precision, &bench.device).is_ok() {
            bench.time("step-cells", &format!("{precision}/{n}"), n, prepare, Simulation::step);
        }
    }
}
