//! Burrau's problem: masses 3, 4 and 5 fall from rest at the corners of a right triangle. After many
//! close encounters the lightest escapes. Draws the paths to `three_body.png`.

use throng::Result;
use throng::prelude::*;
use throng::sim::{Picture, Radau15};

fn main() -> Result<()> {
    let (corners, on) =
        ([[1.0, 3.0], [-2.0, -1.0], [1.0, -1.0]], (&Default::default(), Precision::F64));
    let bodies = Bodies::<Cpu>::from_slices(&corners, &[[0.0; 2]; 3], &[3.0, 4.0, 5.0], on)?;
    let mut sim = Simulation::new(bodies, Gravity::new(), Radau15::new(0.01))?;
    let mut picture = Picture::png("three_body.png")?;
    while !sim.step_towards(70.0)? {
        if sim.time() < 62.0 {
            picture.push(&sim.frame())?;
        }
    }
    picture.finish()?;

    let [positions, ..] = sim.bodies().to_vecs()?;
    println!(
        "after {} steps mass 3 is at {:.1?} (expected near [6.9, 20.3])",
        sim.steps(),
        &positions[..2]
    );
    println!("relative error in energy {:.1e}", sim.energy()? / (-769.0 / 60.0) - 1.0);
    Ok(())
}
