//! The flags of a run's events, and what is said of them at its end. The library keeps them in a checkpoint.

use clap::{Args, ValueEnum};
use throng::ThrongBackend;
use throng::sim::{EventKind, Events};

use crate::outcome::Outcome;
use crate::physics::{Run, check_flags};

#[derive(Args, Clone, Copy)]
#[command(next_help_heading = "Events")]
pub struct Watching {
    /// What happens when two bodies touch, by the column `radius`
    #[arg(long)]
    collisions: Option<Collisions>,
    /// Remove a body that goes this far from the centre of mass; in an ensemble, stop its system
    #[arg(long, value_name = "R", allow_hyphen_values = true)]
    escape: Option<f64>,
    /// Report each time that two bodies come this near
    #[arg(long, value_name = "D", allow_hyphen_values = true, requires = "events")]
    approach: Option<f64>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Collisions {
    /// They become one
    Merge,
    /// The run ends; in an ensemble, only their system does
    Stop,
}

impl Watching {
    /// `sim`, looking for these events. Whether they `are_written` to a file must then matter.
    pub fn apply<B: ThrongBackend>(self, sim: Run<B>, are_written: bool) -> Outcome<Run<B>> {
        let (is_ensemble, none) = (sim.bodies().systems() > 1, Events::new());
        let mut events = match self.collisions {
            Some(Collisions::Merge) => none.merge_on_collision(),
            Some(Collisions::Stop) => none.stop_on_collision(),
            None => none,
        };
        events = self
            .escape
            .into_iter()
            .fold(events, if is_ensemble { Events::stop_beyond } else { Events::remove_beyond });
        events = self.approach.into_iter().fold(events, Events::report_within);
        let applies = is_ensemble || events != none;
        check_flags(
            &[("--events", are_written)],
            applies,
            "--collisions, --escape, --approach or a column `system`",
        )?;
        if self.collisions.is_none() && sim.bodies().radii().is_some() {
            eprintln!("note: the radii are not used; see --collisions");
        }
        Ok(if applies { sim.with_events(events)? } else { sim })
    }
}

/// The number of systems that have stopped.
pub fn stopped<B: ThrongBackend>(sim: &Run<B>) -> usize {
    (0..sim.bodies().systems()).filter_map(|system| sim.stop_of(system)).count()
}

/// A line on what has happened, if anything has.
pub fn summary<B: ThrongBackend>(sim: &Run<B>) -> Option<String> {
    let kinds = [
        (EventKind::Collision, "collisions"),
        (EventKind::Escape, "escapes"),
        (EventKind::Approach, "approaches"),
        (EventKind::Failure, "failures"),
    ];
    let counts = kinds.into_iter().filter_map(|(kind, several)| {
        match sim.events().iter().filter(|event| event.kind == kind).count() {
            0 => None,
            1 => Some(format!("1 {kind}")),
            count => Some(format!("{count} {several}")),
        }
    });
    let counts = counts.reduce(|all, next| format!("{all}, {next}"))?;
    Some(match (sim.bodies().systems(), sim.stop_of(0)) {
        (1, None) => counts,
        (1, Some(event)) => {
            let other = event.other.map_or(String::new(), |other| format!(" with body {other}"));
            format!("{counts}; stopped by the {} of body {}{other}", event.kind, event.body)
        }
        (systems, _) => format!("{counts}; {} of {systems} systems have stopped", stopped(sim)),
    })
}
