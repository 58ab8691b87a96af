//! How long two planets avoid each other, for 4,800 orbits of the outer one, all in one ensemble.
//! Writes `stability_map.png`.
//!
//! Two planets on circles never meet if they are more than 2√3 mutual Hill radii apart (Gladman 1993).

use std::f64::consts::{PI, TAU};

use throng::Result;
use throng::burn::tensor::TensorData;
use throng::prelude::*;
use throng::sim::{Events, Orbit, WisdomHolman, plot_points};

const MASS: f64 = 3e-5;
const GRID: [usize; 2] = [120, 40];

fn main() -> Result<()> {
    let hill = (2.0 * MASS / 3.0).cbrt();
    // The gap between the orbits in Hill radii, and the outer one's eccentricity.
    let cells = (0..GRID[0] * GRID[1])
        .map(|at| (1.5 + 0.06 * (at % GRID[0]) as f64, 0.004 * (at / GRID[0]) as f64));
    let mut states = Vec::new();
    for (gap, eccentricity) in cells.clone() {
        let inner = Orbit { semi_major_axis: 1.0, ..Orbit::default() };
        let semi_major_axis = (2.0 + gap * hill) / (2.0 - gap * hill);
        let outer = Orbit { semi_major_axis, eccentricity, true_anomaly: PI, ..inner };
        states.extend([
            [[0.0; 3]; 2],
            inner.to_cartesian(1.0 + MASS)?,
            outer.to_cartesian(1.0 + MASS)?,
        ]);
    }
    let (systems, on) = (cells.len(), (&Default::default(), Precision::F64.dtype()));
    let [positions, velocities] = [0, 1].map(|part| {
        let rows: Vec<f64> = states.iter().flat_map(|state| state[part]).collect();
        Tensor::<Cpu, 3>::from_data(TensorData::new(rows, [systems, 3, 3]), on)
    });
    let masses =
        Tensor::from_data(TensorData::new([1.0, MASS, MASS].repeat(systems), [systems, 3]), on);

    let mut sim = Simulation::new(
        Bodies::ensemble(positions, velocities, masses)?,
        Gravity::new(),
        WisdomHolman::new(TAU / 40.0),
    )?
    .with_events(Events::new().stop_within(hill))?;
    sim.run_until(1000.0 * TAU)?;

    let mut groups =
        ["stable", "under 10 orbits", "under 100", "under 1000"].map(|name| (name, Vec::new()));
    let mut widest = 0.0;
    for (system, cell) in cells.enumerate() {
        let orbits = sim.stop_of(system).map(|event| event.time / TAU);
        groups[orbits.map_or(0, |orbits| 1 + (orbits.log10() as usize).min(2))].1.push(cell);
        widest = if orbits.is_some() && cell.1 == 0.0 { cell.0 } else { widest };
    }
    println!("{} of {systems} systems had an encounter", sim.events().len());
    println!(
        "on circles, the widest of them is {widest:.2} Hill radii (at most {:.2})",
        12f64.sqrt()
    );
    plot_points("stability_map.png", ["Two planets", "gap (Hill radii)", "eccentricity"], &groups)
}
