//! One term of a force, as the CPU's loops take it.

use std::sync::Arc;

use super::{Neighbourhood, Strength};
use crate::pairs::Layout;
use crate::pairs::cpu::Compiled;
use crate::program::Trace;

/// A displacement sum among the bodies of each system, with all but the positions worked out.
#[derive(Clone)]
pub struct Pull {
    /// What the rows hold.
    pub layout: Layout,
    /// The program of the sum's term.
    pub trace: Trace,
    /// That term's compiled loops.
    pub term: Arc<dyn Compiled>,
    /// The formula within it.
    pub strength: Arc<dyn Strength>,
    /// The formula's parameters, then those of any box, then the squared cutoff if there is one.
    pub parameters: Vec<f64>,
    /// Each body's values and extras as a target and as a source. A source's last is its weight.
    pub values: [Vec<f64>; 2],
    /// Whether only the massive bodies are sources.
    pub from_massive: bool,
    /// Its cutoff and its box, unscaled, if it goes over lists of neighbours. Then there is one system
    /// in up to three dimensions, and every body is a source.
    pub listed: Option<Neighbourhood>,
    /// What the positions are multiplied by first, in turn.
    pub shrink: Vec<f64>,
    /// The size of the positions, after that, up to which the formula is in range.
    pub reach: f64,
    /// What the sums are multiplied by, in turn.
    pub restore: Vec<f64>,
    /// What each body's sums are multiplied by last.
    pub own_factors: Option<Vec<f64>>,
}

impl Pull {
    /// What one set of lists for all of `pulls` has to reach, if any of them wants lists.
    pub fn neighbourhood<'a>(pulls: impl IntoIterator<Item = &'a Self>) -> Option<Neighbourhood> {
        let listed = pulls.into_iter().filter_map(|pull| pull.listed);
        listed.max_by(|a, b| a.cutoff.total_cmp(&b.cutoff))
    }
}
