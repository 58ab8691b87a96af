//! Melts a rock-salt crystal of soft ions, whose charges act through an Ewald sum.
//!
//! Unlike ions are at rest 1 apart. The ions' charges and masses, and Coulomb's constant, are 1.

use throng::Result;
use throng::burn::tensor::TensorData;
use throng::prelude::*;
use throng::sim::{Ewald, Langevin, Potential};

const SIDE: usize = 10;
const IONS: usize = SIDE * SIDE * SIDE;
const SPACING: f64 = 1.4;
const TEMPERATURE: f64 = 0.02;
const DT: f64 = 0.04;

/// The repulsion of two ions' cores, 1 / (9 r⁹).
#[derive(Clone)]
struct Core;

impl Radial for Core {
    #[inline]
    fn eval<R: Real>(&self, r2: R, []: [R; 0]) -> R {
        r2.rsqrt_cubed().powi(3) / 9.0
    }
}

fn crystal<B: ThrongBackend>(device: &B::Device) -> Result<Bodies<B>> {
    let sites = (0..IONS).map(|at| [at / (SIDE * SIDE), at / SIDE % SIDE, at % SIDE]);
    let positions: Vec<_> = sites.clone().map(|site| site.map(|at| at as f64 * SPACING)).collect();
    let charges: Vec<f32> = sites.map(|[a, b, c]| [1.0, -1.0][(a + b + c) % 2]).collect();
    Bodies::from_slices(&positions, &vec![[0.0; 3]; IONS], &[1.0; IONS], device)?
        .with_charges(Tensor::from_data(TensorData::new(charges, [IONS]), device))?
        .with_box(&[SIDE as f64 * SPACING; 3])
}

struct Main;

impl Task for Main {
    type Output = Result<()>;

    fn run<B: ThrongBackend>(self, device: B::Device) -> Result<()> {
        let (ions, coulomb) = (crystal::<B>(&device)?, Ewald::coulomb(1e-4));
        let per_pair = |ions: &Bodies<B>| -> Result<f64> {
            Ok(2.0 * coulomb.energies(ions)?.iter().sum::<f64>() / IONS as f64)
        };
        println!("Madelung's constant {:.4} (expected 1.7476)", -per_pair(&ions)? * SPACING);

        let cores = Potential::new(Core, []).with_cutoff(3.0).with_method(Method::Cells);
        let law = (cores, coulomb.clone());
        let mut bath =
            Simulation::new(ions, law.clone(), Langevin::new(DT, TEMPERATURE, Key::new(7)))?;
        bath.run(1500)?;

        // Out of the heat bath, the liquid keeps its energy.
        let mut sim = Simulation::new(bath.bodies().clone(), law, Leapfrog::new(DT))?;
        let before = sim.energy()?;
        sim.run(500)?;
        let liquid = sim.bodies();
        println!("temperature {:.3} (set to {TEMPERATURE})", liquid.temperature()?);
        println!("Coulomb energy of the liquid {:.2} a pair of ions", per_pair(liquid)?);
        let drift = (sim.energy()? / before - 1.0).abs();
        println!("energy changed by {drift:.0e} in 500 steps (expected under 1e-4)");
        Ok(())
    }
}

fn main() -> Result<()> {
    let choice = Choice::best()?;
    println!("using {choice}");
    choice.run(Main)
}
