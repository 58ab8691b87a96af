//! A melt of Kremer and Grest's bead-spring chains: FENE bonds between beads that only repel.

use throng::Result;
use throng::prelude::*;
use throng::sim::{Bonds, Langevin, LennardJones};

/// Each chain starts as one row of a cubic lattice.
const LENGTH: usize = 10;
const BEADS: usize = LENGTH * LENGTH * LENGTH;
const DENSITY: f64 = 0.85;
const FRAMES: usize = 100;

struct Main;

impl Task for Main {
    type Output = Result<()>;

    fn run<B: ThrongBackend>(self, device: B::Device) -> Result<()> {
        let spacing = DENSITY.cbrt().recip();
        let site = |bead: usize| {
            [1, LENGTH, LENGTH * LENGTH].map(|stride| spacing * (bead / stride % LENGTH) as f64)
        };
        let sites: Vec<_> = (0..BEADS).map(site).collect();
        let beads = Bodies::<B>::from_slices(&sites, &[[0.0; 3]; BEADS], &[1.0; BEADS], &device)?
            .with_box(&[spacing * LENGTH as f64; 3])?;
        let bonds: Vec<_> =
            (0..BEADS).filter(|bead| bead % LENGTH > 0).map(|bead| [bead - 1, bead]).collect();

        // Cut off at its minimum, Lennard-Jones only repels. It acts between bonded beads too.
        let repulsion = LennardJones::new().with_cutoff(2f64.powf(1.0 / 6.0)).with_shift();
        let law = (repulsion.with_method(Method::Cells), Bonds::fene(&bonds, 30.0, 1.5));
        let mut sim = Simulation::new(beads, law.clone(), Langevin::new(0.005, 1.0, Key::new(7)))?;
        sim.run(10_000)?;

        let (mut length, mut pressure) = (0.0, 0.0);
        for frame in sim.frames(50).take(FRAMES) {
            let beads = frame?.bodies;
            // Positions are never wrapped, so a chain stays in one piece.
            let [x, ..] = beads.to_vecs()?;
            let apart = |&[a, b]: &[usize; 2]| {
                (0..3).map(|axis| x[3 * a + axis] - x[3 * b + axis]).fold(0.0, f64::hypot)
            };
            length += bonds.iter().map(apart).sum::<f64>() / (FRAMES * bonds.len()) as f64;
            let virial = law.virial(&beads)? / (3 * BEADS) as f64;
            pressure += DENSITY * (beads.temperature()? + virial) / FRAMES as f64;
        }
        // The expected values are those of LAMMPS for the same melt.
        println!("bond length {length:.3} (expected 0.964), pressure {pressure:.1} (expected 5.2)");
        Ok(())
    }
}

fn main() -> Result<()> {
    let choice = Choice::best()?;
    println!("using {choice}");
    choice.run(Main)
}
