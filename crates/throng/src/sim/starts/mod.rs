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
use crate::{Error, KeyRng, Placement, Result, ThrongBackend};

/// Fails if `n` bodies cannot be made. They are drawn on the host in f64, all columns at once, and
/// a failure to allocate one of those would abort the process.
fn admit<B: ThrongBackend>(n: usize, dimension: usize, on: &Placement<B>) -> Result<()> {
    let coordinates = n.saturating_mul(dimension.max(1));
    B::admit(&on.device, on.precision, coordinates)?;
    // Positions, velocities, masses, and a copy of one of them on its way to the device.
    let numbers = coordinates.saturating_mul(3).saturating_add(n);
    let mut probe = Vec::<f64>::new();
    let fits = probe.try_reserve_exact(numbers).is_ok();
    // The optimiser may take an allocation that is never used to have succeeded.
    std::hint::black_box(probe);
    if fits {
        return Ok(());
    }
    let gigabytes = numbers as f64 * 8e-9;
    Err(Error::TooLarge(format!(
        "{n} bodies need {gigabytes:.1} GB, which does not fit in memory; use fewer"
    )))
}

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
