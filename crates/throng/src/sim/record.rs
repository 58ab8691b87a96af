//! What a checkpoint keeps of a force law or an integrator.

use std::collections::BTreeMap;
use std::fmt::Display;

use crate::{Error, Result};

/// Named settings, which must be the same when a run is resumed, and named state, which is handed back.
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct Record {
    pub(super) settings: BTreeMap<String, String>,
    pub(super) state: BTreeMap<String, Vec<f64>>,
}

impl Record {
    /// The record of the law or the rule of this `name`.
    pub fn new(name: &str) -> Self {
        Self::default().with_setting("name", name)
    }

    /// Adds a setting. It is compared as text.
    pub fn with_setting(mut self, name: &str, value: impl Display) -> Self {
        self.settings.insert(name.into(), value.to_string());
        self
    }

    /// Adds state, which is kept bit for bit.
    pub fn with_state(mut self, name: &str, values: Vec<f64>) -> Self {
        self.state.insert(name.into(), values);
        self
    }

    /// The state of this `name`, which must have this `length`.
    pub fn state(&self, name: &str, length: usize) -> Result<&[f64]> {
        let found = self.state.get(name).filter(|values| values.len() == length);
        found.map(Vec::as_slice).ok_or_else(|| {
            Error::State(format!(
                "the checkpoint lacks the integrator's state `{name}` of {length} numbers"
            ))
        })
    }

    /// The settings of several laws as one record.
    pub(super) fn sum(parts: impl IntoIterator<Item = Result<Self>>) -> Result<Self> {
        let mut sum = Self::new("sum");
        for (index, part) in parts.into_iter().enumerate() {
            let settings = part?.settings.into_iter();
            sum.settings
                .extend(settings.map(|(name, value)| (format!("{name} of part {index}"), value)));
        }
        Ok(sum)
    }

    /// Fails unless `given`, the record of a `what`, has the settings that were saved here.
    pub(super) fn check(&self, what: &str, given: &Self) -> Result<()> {
        let mut names = ["name"]
            .into_iter()
            .chain(self.settings.keys().chain(given.settings.keys()).map(String::as_str));
        let Some(name) = names.find(|&name| self.settings.get(name) != given.settings.get(name))
        else {
            return Ok(());
        };
        let [saved, given] =
            [self, given].map(|record| record.settings.get(name).map_or("not set", String::as_str));
        Err(Error::State(format!(
            "the {what}'s {name} is {given}, but was {saved} in the checkpoint; to change it, start a new simulation \
             from `Checkpoint::bodies`"
        )))
    }
}
