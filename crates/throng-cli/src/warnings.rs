//! Showing the library's warnings.

use std::mem::discriminant;

use throng::sim::Warning;

/// The warnings that have been shown, of which there is one of each kind at most.
#[derive(Default)]
pub struct Warnings(Vec<Warning>);

impl Warnings {
    /// Prints those of `found` whose kind has not been shown yet.
    pub fn show(&mut self, found: Vec<Warning>) {
        for warning in found {
            if !self.0.iter().any(|shown| discriminant(shown) == discriminant(&warning)) {
                eprintln!("warning: {warning}");
                self.0.push(warning);
            }
        }
    }

    pub fn texts(&self) -> Vec<String> {
        self.0.iter().map(Warning::to_string).collect()
    }
}
