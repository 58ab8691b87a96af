//! Showing the library's warnings.

use std::mem::discriminant;

use throng::sim::{Event, EventKind, Warning};

/// The warnings that have been shown, of which there is one of each kind at most.
#[derive(Default)]
pub struct Warnings {
    shown: Vec<Warning>,
    failures: Option<String>,
}

impl Warnings {
    /// Prints those of `found` whose kind has not been shown yet.
    pub fn show(&mut self, found: Vec<Warning>) {
        for warning in found {
            if !self.shown.iter().any(|shown| discriminant(shown) == discriminant(&warning)) {
                eprintln!("warning: {warning}");
                self.shown.push(warning);
            }
        }
    }

    /// Says so if any of `events` is the failure of a system.
    pub fn show_failures(&mut self, events: &[Event]) {
        let mut failures = events.iter().filter(|event| event.kind == EventKind::Failure);
        let Some(Event { body, time, .. }) = failures.next() else { return };
        let text = format!(
            "{} of the systems turned non-finite or lost their step, and were left as they were before; the first at body \
             {body} (counted from 0) after time {time:?}; --events lists them",
            1 + failures.count()
        );
        eprintln!("warning: {text}");
        self.failures = Some(text);
    }

    pub fn texts(&self) -> Vec<String> {
        self.shown.iter().map(Warning::to_string).chain(self.failures.clone()).collect()
    }
}
