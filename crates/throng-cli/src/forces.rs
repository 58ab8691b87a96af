//! `throng forces`.

use std::io::{self, BufWriter, Write};

use throng::{Precision, ThrongBackend};

use crate::arguments::Forces;
use crate::context::Context;
use crate::outcome::Outcome;
use crate::warnings::Warnings;

pub fn run<B: ThrongBackend>(forces: &Forces, context: &Context<B>) -> Outcome {
    let law = forces.law.build::<B>()?;
    let bodies = forces.law.prepare(forces.reading.read(&forces.file, &forces.law, context)?)?;
    let (accelerations, energies) = (law.accelerations(&bodies)?, law.energies(&bodies)?);
    Warnings::default().show(bodies.warnings(&law)?);
    let accelerations: Vec<f64> = if bodies.is_empty() {
        Vec::new()
    } else {
        accelerations.try_into_data()?.iter().collect()
    };
    print(&accelerations, &energies, bodies.dimension(), context.precision)
}

/// Prints the fewest digits that read back as the same numbers.
fn print(
    accelerations: &[f64],
    energies: &[f64],
    dimension: usize,
    precision: Precision,
) -> Outcome {
    let mut out = BufWriter::new(io::stdout().lock());
    writeln!(out, "ax,ay,az,energy")?;
    for (acceleration, energy) in accelerations.chunks_exact(dimension).zip(energies) {
        for component in (0..3).map(|axis| acceleration.get(axis).copied().unwrap_or(0.0)) {
            if precision == Precision::F32 {
                write!(out, "{:?},", component as f32)
            } else {
                write!(out, "{component:?},")
            }?;
        }
        writeln!(out, "{energy:?}")?;
    }
    Ok(out.flush()?)
}
