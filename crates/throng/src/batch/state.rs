//! The saved place of a run, and the check that it belongs to these batches.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

use super::dealer::Dealer;
use super::plan::Last;
use crate::{Error, Result};

const VERSION: u32 = 1;

/// A place in an epoch, from [`Epoch::state`](super::Epoch::state). Save it with any serde format.
///
/// It holds no rank, so every rank has the same state, and a run may resume on any number of them.
/// It recognises the data by its shapes and by up to 64 rows of each member.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct State {
    version: u32,
    epoch: u64,
    batch: u64,
    rows: u64,
    epoch_rows: u64,
    batch_size: u64,
    drop_last: bool,
    sampling: String,
    // Hashes are text, because some formats and readers round integers this large.
    subset: String,
    data: String,
}

impl State {
    /// The epoch, counted from 0.
    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    /// How many of the epoch's batches have been dealt.
    pub fn batch(&self) -> u64 {
        self.batch
    }

    pub(super) fn new(dealer: &Dealer, epoch: u64, batch: u64) -> Self {
        let plan = &dealer.plan;
        Self {
            version: VERSION,
            epoch,
            batch,
            rows: plan.rows,
            epoch_rows: plan.positions(),
            batch_size: plan.size,
            drop_last: plan.last == Last::Drop,
            sampling: plan.describe(),
            subset: format!("{:016x}", plan.subset.digest),
            data: format!("{:016x}", dealer.fingerprint()),
        }
    }

    /// Fails unless `dealer` would have given this state.
    pub(super) fn check(&self, dealer: &Dealer) -> Result<()> {
        if self.version != VERSION {
            return Err(Error::State(format!(
                "the state has version {}, but this release reads version {VERSION}; resume with \
                 the release that saved it",
                self.version
            )));
        }
        let now = Self::new(dealer, self.epoch, self.batch);
        same("the number of rows", self.rows, now.rows)?;
        same("the batch size", self.batch_size, now.batch_size)?;
        same("`drop_last`", self.drop_last, now.drop_last)?;
        same("the subset's fingerprint", &self.subset, &now.subset)?;
        same("the sampling", &self.sampling, &now.sampling)?;
        same("the number of draws", self.epoch_rows, now.epoch_rows)?;
        let data = "the data's fingerprint, which covers its files, their order, columns, classes and fills,";
        same(data, &self.data, &now.data)?;
        let batches = dealer.plan.batches();
        if self.batch > batches {
            return Err(Error::State(format!(
                "the state is damaged: it is at batch {}, but an epoch has {batches}",
                self.batch
            )));
        }
        Ok(())
    }
}

fn same<T: PartialEq + Display>(what: &str, saved: T, now: T) -> Result<()> {
    if saved == now {
        return Ok(());
    }
    Err(Error::State(format!(
        "the state belongs to other batches: {what} was {saved}, and is now {now}; restore the \
         data and settings that it was saved with, or start a new epoch"
    )))
}
