//! Sets of rows that take turns in given proportions, each going round in an order of its own.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use throng_math::shuffle::{MAX_ROWS, Turns, set_key};

use super::Subset;
use super::digest::digest;
use super::plan::Plan;
use super::sampling::Order;
use crate::{Error, Result};

/// Sets of rows, each with its weight.
type Sets = Arc<[(Subset, f64)]>;

#[derive(Clone)]
pub(super) struct Mixture {
    /// The sets and the number of draws as they were asked for, whatever the subset.
    given: (Sets, Option<u64>),
    /// The subset's rows of each set that has a positive weight.
    sets: Arc<[Subset]>,
    turns: Arc<Turns>,
    pub(super) digest: u64,
    /// The turns from the start of one epoch to that of the next.
    period: u64,
    /// Those of them that are dealt.
    pub(super) draws: Range<u64>,
}

impl Mixture {
    /// A mixture of those rows of the `given` sets that lie in the subset of `plan`.
    pub(super) fn new(given: Sets, plan: &Plan) -> Result<Self> {
        let (mut sets, mut weights) = (Vec::new(), Vec::new());
        for (at, (whole, weight)) in given.iter().enumerate() {
            whole.check_within(plan.rows, "rows of data")?;
            if !(weight.is_finite() && *weight >= 0.0) {
                return Err(Error::Invalid(format!(
                    "the weight of set {at} is {weight}; weights must be finite and not negative"
                )));
            }
            if *weight == 0.0 {
                continue;
            }
            let set = whole.within(&plan.subset);
            if set.is_empty() {
                let place = if whole.is_empty() { "" } else { " in the subset" };
                return Err(Error::Invalid(format!(
                    "set {at} has no rows{place} to take its share; leave it out, or give it the weight 0"
                )));
            }
            sets.push(set);
            weights.push(*weight);
        }
        if sets.is_empty() {
            return Err(Error::Invalid(
                "no set of the mixture has a positive weight; give one".into(),
            ));
        }
        let period =
            sets.iter().fold(0, |sum: u64, set| sum.saturating_add(set.len())).min(MAX_ROWS);
        let digest = digest(
            sets.iter().zip(&weights).flat_map(|(set, weight)| [set.digest, weight.to_bits()]),
        );
        Ok(Self {
            given: (given, None),
            sets: sets.into(),
            turns: Turns::new(&weights).into(),
            digest,
            period,
            draws: 0..period,
        })
    }

    /// The same mixture, for a `plan` with another subset.
    pub(super) fn over(&self, plan: &Plan) -> Result<Self> {
        let mut mixture = Self::new(self.given.0.clone(), plan)?;
        if let Some(draws) = self.given.1 {
            mixture.set_draws(draws);
        }
        Ok(mixture)
    }

    pub(super) fn set_draws(&mut self, draws: u64) {
        (self.given.1, self.period, self.draws) = (Some(draws), draws, 0..draws);
    }

    /// An epoch takes up each set where the one before it left off.
    pub(super) fn in_epoch(&self, epoch: u64) -> Mixed {
        let first = epoch.wrapping_mul(self.period) % (MAX_ROWS / 2) + self.draws.start;
        Mixed {
            mixture: self.clone(),
            first,
            rounds: self.sets.iter().map(|_| Mutex::default()).collect(),
        }
    }
}

/// A round through a set: its number, and its order.
type Round = (u64, Arc<Order>);

/// One epoch of a mixture.
pub(super) struct Mixed {
    mixture: Mixture,
    first: u64,
    /// The latest round of each set.
    rounds: Vec<Mutex<Option<Round>>>,
}

impl Mixed {
    /// Writes the rows at positions `start..`.
    pub(super) fn fill(&self, plan: &Plan, start: u64, rows: &mut [u64]) {
        let own_rows = |(set, turns): (usize, Range<u64>)| {
            let mut own = Vec::new();
            self.each_round(plan, set, turns, &mut |order, positions| {
                let done = own.len();
                own.resize(done + (positions.end - positions.start) as usize, 0);
                order.fill(positions.start, &mut own[done..]);
            });
            own.into_iter()
        };
        let mut sets: Vec<_> = self.turns(start..start + rows.len() as u64).map(own_rows).collect();
        for (row, turn) in rows.iter_mut().zip(self.first + start..) {
            *row = sets[self.mixture.turns.set_at(turn)]
                .next()
                .expect("each set's turns were counted");
        }
    }

    /// Hands `visit` the orders of all sets at `positions`. One without a turn there gives its next.
    pub(super) fn each_span(
        &self,
        plan: &Plan,
        positions: Range<u64>,
        visit: &mut dyn FnMut(&Order, Range<u64>),
    ) {
        for (set, turns) in self.turns(positions) {
            self.each_round(plan, set, turns.start..turns.end.max(turns.start + 1), visit);
        }
    }

    /// Each set, and which of its own turns lie at `positions`.
    fn turns(&self, positions: Range<u64>) -> impl Iterator<Item = (usize, Range<u64>)> {
        let [before, after] =
            [positions.start, positions.end].map(|at| self.mixture.turns.counts(self.first + at));
        before.into_iter().zip(after).map(|(before, after)| before..after).enumerate()
    }

    fn each_round(
        &self,
        plan: &Plan,
        set: usize,
        mut turns: Range<u64>,
        visit: &mut dyn FnMut(&Order, Range<u64>),
    ) {
        let subset = &self.mixture.sets[set];
        while !turns.is_empty() {
            let (round, start) = (turns.start / subset.len(), turns.start % subset.len());
            let count = (subset.len() - start).min(turns.end - turns.start);
            let mut latest = self.rounds[set].lock().unwrap_or_else(PoisonError::into_inner);
            latest.take_if(|(number, _)| *number != round);
            let key = || set_key(plan.sampling.key(), set as u64);
            let order = latest
                .get_or_insert_with(|| (round, Order::new(plan, subset, key(), round).into()))
                .1
                .clone();
            drop(latest);
            visit(&order, start..start + count);
            turns.start += count;
        }
    }
}
