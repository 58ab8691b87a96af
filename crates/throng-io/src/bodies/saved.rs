//! Reads the bodies of a checkpoint, as the start of a new run.

use std::path::Path;

use serde::Deserialize;

use super::Table;
use crate::FileError;
use crate::checkpoint::{Checkpoint, Values};

/// The part of a simulation's header that describes its bodies.
#[derive(Deserialize)]
struct Header {
    dimension: usize,
    systems: usize,
    steps: u64,
    names: Option<Vec<String>>,
    species: Option<Vec<String>>,
}

pub(super) fn read(path: &Path) -> Result<Table, FileError> {
    let fail = |cause: String| FileError::invalid(path, cause);
    let Checkpoint { header, mut arrays } = Checkpoint::read(path)?;
    let Header { dimension, systems, steps, names, species } = serde_json::from_value(header)
        .map_err(|error| fail(format!("the checkpoint does not hold a simulation: {error}")))?;
    if systems != 1 {
        return Err(fail(format!(
            "the checkpoint holds {systems} systems, not one; resume it instead"
        )));
    }
    let mut take = |name: &str| {
        arrays.remove(name).map(|values| match values {
            Values::F32(values) => values.into_iter().map(f64::from).collect(),
            Values::F64(values) => values,
        })
    };
    let table = Table {
        dimension,
        masses: take("masses").unwrap_or_default(),
        positions: take("positions").unwrap_or_default(),
        velocities: take("velocities").unwrap_or_default(),
        names,
        species,
        charges: take("charges"),
        softenings: take("softenings"),
        radii: take("radii"),
        periodic_box: take("box"),
        notices: vec![format!(
            "the bodies are those of a checkpoint at step {steps}; its time, force and integrator \
             are not used, as they would be by `resume`"
        )],
        ..Table::default()
    };
    table.checked().map_err(fail)
}
