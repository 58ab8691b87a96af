//! What the command keeps in a checkpoint's notes, as JSON. Fields that are added must be optional.

use std::path::Path;

use serde::{Deserialize, Serialize};
use throng::sim::Checkpoint;

use crate::law::Law;
use crate::outcome::Outcome;
use crate::physics::Stepping;

#[derive(Clone, Serialize, Deserialize)]
pub struct Notes {
    pub backend: String,
    pub energy_initial: f64,
    pub law: Law,
    pub stepping: Stepping,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trajectory: Option<Recorded>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub log: Option<Recorded>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub elements: Option<Recorded>,
}

/// How far the run's trajectory, its log or its elements had come.
#[derive(Clone, Serialize, Deserialize)]
pub struct Recorded {
    /// What `Trajectory::save` or `Log::save` gave.
    pub bookmark: String,
    /// The steps between frames.
    pub every: std::num::NonZeroU64,
    /// The step of the last frame before the bookmark.
    pub step: Option<u64>,
}

impl Notes {
    pub fn of(checkpoint: &Checkpoint, path: &Path) -> Outcome<Self> {
        serde_json::from_str(checkpoint.notes()).map_err(|_| {
            let path = path.display();
            format!("{path}: this command did not write the checkpoint, so it cannot tell the force law; use `Simulation::resume`").into()
        })
    }
}
