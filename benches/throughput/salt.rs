//! An Ewald sum in a run, on a disordered rock-salt crystal.

use rand::RngExt;
use throng::burn::tensor::TensorData;
use throng::prelude::*;
use throng::sim::Ewald;
use throng::{Result, slices};

use crate::Bench;

const ERROR: f64 = 1e-4;
/// As in the peers' runs, the lists of neighbours are made once in this many steps.
const STEPS: u64 = 20;

/// `side`³ charges ±1 on a lattice of spacing 1, with each coordinate moved by up to 0.3.
fn ions<B: ThrongBackend>(
    side: usize,
    precision: Precision,
    device: &B::Device,
) -> Result<Bodies<B>> {
    let (n, mut rng) = (side.pow(3), Key::new(1).rng());
    let sites = (0..n).map(|at| [at / (side * side), at / side % side, at % side]);
    let mut place = |cell: usize| f64::from(cell as f32 + rng.random_range(0.2..0.8_f32));
    let positions: Vec<_> = sites.clone().map(|site| site.map(&mut place)).collect();
    let charges: Vec<f64> = sites.map(|[a, b, c]| [1.0, -1.0][(a + b + c) % 2]).collect();
    Bodies::from_slices(&positions, &vec![[0.0; 3]; n], &vec![1.0; n], (device, precision))?
        .with_charges(Tensor::from_data(
            TensorData::new(charges, [n]),
            (device, precision.dtype()),
        ))?
        .with_box(&[side as f64; 3])
}

/// The relative L2 error of the forces on `bodies`, against a far finer sum in f64.
fn error<B: ThrongBackend>(side: usize, bodies: &Bodies<B>) -> Result<f64> {
    let exact = ions::<Cpu>(side, Precision::F64, &Default::default())?;
    let want: Vec<f64> = slices::to_vec(Ewald::coulomb(1e-8).accelerations(&exact)?)?;
    let got: Vec<f32> = slices::to_vec(Ewald::coulomb(ERROR).accelerations(bodies)?)?;
    let error: f64 =
        got.iter().zip(&want).map(|(&got, want)| (f64::from(got) - want).powi(2)).sum();
    Ok((error / want.iter().map(|want| want * want).sum::<f64>()).sqrt())
}

pub fn bench<B: ThrongBackend>(bench: &mut Bench<'_, B>) {
    for side in bench.sizes(&[16_usize], &[32], &[100]) {
        let n = side.pow(3);
        let prepare = |device: &B::Device| {
            let bodies = ions::<B>(side, Precision::F32, device)?;
            let error = error(side, &bodies)?;
            eprintln!("the Ewald sum's error on {n} ions is {error:.2e}");
            assert!(error <= ERROR, "a coarser sum than the peers' would be no fair comparison");
            Ok(bodies)
        };
        // The ions hardly move, so it takes a new run to make the lists again.
        bench.time("salt", &format!("f32/{n}"), STEPS as usize, prepare, |bodies| {
            Simulation::new(bodies.clone(), Ewald::coulomb(ERROR), Leapfrog::new(1e-9))?.run(STEPS)
        });
    }
}
