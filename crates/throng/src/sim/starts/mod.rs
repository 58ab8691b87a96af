//! Bodies to start from.

mod clusters;
mod lattice;
mod orbit;
mod planets;

pub use lattice::Lattice;
pub use orbit::Orbit;
use rand::Rng;
use throng_io::bodies::Table;

use super::Bodies;
use crate::KeyRng;

/// Uniform in [0, 1). It is made here so that no change in `rand` can change a preset.
fn unit(rng: &mut KeyRng) -> f64 {
    (rng.next_u64() >> 11) as f64 / (1_u64 << 53) as f64
}

/// Takes the mean from `rows`.
fn centre(rows: &mut [f64], dimension: usize) {
    for axis in 0..dimension {
        let mean = rows.iter().skip(axis).step_by(dimension).sum::<f64>()
            / (rows.len() / dimension) as f64;
        rows.iter_mut().skip(axis).step_by(dimension).for_each(|value| *value -= mean);
    }
}

fn table(dimension: usize, positions: Vec<f64>, velocities: Vec<f64>, masses: Vec<f64>) -> Table {
    Table { dimension, positions, velocities, masses, ..Table::default() }
}
