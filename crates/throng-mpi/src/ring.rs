//! Direct forces, with the ranks' shares of the bodies passed round a ring.

use std::ops::Range;

use mpi::point_to_point::send_receive_into_with_tags;
use mpi::request::{self, WaitGuard};
use mpi::topology::Process;
use mpi::traits::{Communicator, Destination, Source};
use throng::burn::tensor::Tensor;
use throng::sim::{Bodies, ForceLaw, PairLaw, Record};
use throng::{Result, ThrongBackend};

use crate::World;
use crate::world::{like, read, share};

/// Blocks travel under the default tag.
const REACTIONS: i32 = 1;

/// The law on one rank's share, from the bodies of all. Ranks without bodies are left out of the ring.
#[derive(Debug)]
pub(crate) struct Ring<'a, B: ThrongBackend, F> {
    world: &'a World,
    pub law: F,
    /// The share of each rank in the ring, for what does not change in a run.
    blocks: Vec<Bodies<B>>,
    /// In an even ring, opposite ranks meet twice. So the lower one's share is halved, and each takes
    /// one half: its rows, and those bodies.
    half: Option<(Range<usize>, Bodies<B>)>,
}

/// The rows of `count` bodies that a rank owns.
pub(crate) fn rows(world: &World, count: usize, rank: usize) -> Range<usize> {
    let rows = share(count as u64, rank, world.ranks());
    rows.start as usize..rows.end as usize
}

fn add(totals: &mut [f64], part: &[f64]) {
    totals.iter_mut().zip(part).for_each(|(total, part)| *total += part);
}

impl<'a, B: ThrongBackend, F: PairLaw<B>> Ring<'a, B, F> {
    pub(crate) fn new(world: &'a World, all: &Bodies<B>, law: F) -> Result<Self> {
        let (rank, size) = (world.rank(), world.ranks().min(all.len()));
        law.check_divisible()?;
        let blocks = (0..size)
            .map(|rank| all.slice(rows(world, all.len(), rank)))
            .collect::<Result<Vec<_>>>()?;
        let mut half = None;
        if rank < size && size.is_multiple_of(2) {
            let lower = &blocks[rank % (size / 2)];
            let rows =
                if rank < size / 2 { 0..lower.len() / 2 } else { lower.len() / 2..lower.len() };
            half = Some((rows.clone(), lower.slice(rows)?));
        }
        Ok(Self { world, law, blocks, half })
    }

    /// The rank this many places before this one.
    fn behind(&self, places: usize) -> usize {
        (self.world.rank() + self.blocks.len() - places) % self.blocks.len()
    }

    fn process(&self, places_behind: usize) -> Process<'_> {
        self.world.ranks.process_at_rank(self.behind(places_behind) as i32)
    }

    /// Calls `meet` with this rank's `own` share, and then with those of up to `last` places behind.
    /// The next share travels while it works.
    fn circulate(
        &self,
        own: &Bodies<B>,
        last: usize,
        mut meet: impl FnMut(usize, &Bodies<B>) -> Result<()>,
    ) -> Result<()> {
        let parts = 1 + usize::from(self.law.uses_velocities());
        let state = [own.positions(), own.velocities()].into_iter().take(parts);
        let (mut message, mut held) =
            (state.map(read).collect::<Result<Vec<_>>>()?.concat(), own.clone());
        for places in 0..last {
            let block = &self.blocks[self.behind(places + 1)];
            let length = block.len() * block.dimension();
            let mut arriving = vec![0.0; parts * length];
            request::scope(|scope| {
                let _receiving = WaitGuard::from(self.process(1).immediate_receive_into_with_tag(
                    scope,
                    &mut arriving[..],
                    0,
                ));
                let _sending = WaitGuard::from(
                    self.process(self.blocks.len() - 1).immediate_send(scope, &message[..]),
                );
                meet(places, &held)
            })?;
            let velocities = if parts == 2 {
                like(&arriving[length..], &block.velocities())
            } else {
                block.velocities()
            };
            let moved = block.moved(like(&arriving[..length], &block.positions()), velocities)?;
            (held, message) = (moved.with_time(own.time()), arriving);
        }
        meet(last, &held)
    }

    /// What `own` and the share from `places` behind give each other, each with the first row that it is for.
    fn exchange(
        &self,
        places: usize,
        own: &Bodies<B>,
        other: &Bodies<B>,
    ) -> Result<[(usize, Vec<f64>); 2]> {
        let (mut sets, mut starts) = ([own.clone(), other.clone()], [0; 2]);
        if let Some((rows, half)) = self.half.as_ref().filter(|_| 2 * places == self.blocks.len()) {
            if rows.is_empty() {
                return Ok(Default::default());
            }
            let lower = usize::from(self.world.rank() >= places);
            let narrow = |tensor: Tensor<B, 2>| tensor.narrow(0, rows.start, rows.len());
            (sets[lower], starts[lower]) = (
                half.moved(narrow(sets[lower].positions()), narrow(sets[lower].velocities()))?
                    .with_time(own.time()),
                rows.start,
            );
        }
        let [first, second] = self.law.accelerations_between(&sets[0], &sets[1])?;
        Ok([(starts[0], read(first)?), (starts[1], read(second)?)])
    }
}

impl<B: ThrongBackend, F: PairLaw<B>> ForceLaw<B> for Ring<'_, B, F> {
    /// Shares go half way round, and their reactions are sent home, so each pair is visited once.
    fn accelerations(&self, own: &Bodies<B>) -> Result<Tensor<B, 2>> {
        if own.is_empty() || self.blocks.len() == 1 {
            return self.law.accelerations(own);
        }
        let (d, size) = (own.dimension(), self.blocks.len());
        let (mut totals, mut reactions) = (Vec::new(), Vec::new());
        self.circulate(own, size / 2, |places, other| {
            if places == 0 {
                totals = read(self.law.accelerations(own)?)?;
                return Ok(());
            }
            let ([felt, caused], mut reaction) =
                (self.exchange(places, own, other)?, vec![0.0; other.len() * d]);
            add(&mut totals[felt.0 * d..], &felt.1);
            add(&mut reaction[caused.0 * d..], &caused.1);
            reactions.push(reaction);
            Ok(())
        })?;
        let mut returned = vec![0.0; totals.len()];
        for (places, reaction) in (1..).zip(reactions) {
            let (home, ahead) = (self.process(places), self.process(size - places));
            send_receive_into_with_tags(
                &reaction[..],
                &home,
                REACTIONS,
                &mut returned[..],
                &ahead,
                REACTIONS,
            );
            add(&mut totals, &returned);
        }
        Ok(like(&totals, &own.positions()))
    }

    fn energies(&self, own: &Bodies<B>) -> Result<Vec<f64>> {
        let mut totals = vec![0.0; own.len()];
        if !own.is_empty() {
            self.circulate(own, self.blocks.len() - 1, |places, other| {
                let part = if places == 0 {
                    self.law.energies(own)
                } else {
                    self.law.energies_from(own, other)
                };
                part.map(|part| add(&mut totals, &part))
            })?;
        }
        Ok(totals)
    }

    fn uses_velocities(&self) -> bool {
        self.law.uses_velocities()
    }

    fn record(&self) -> Result<Record> {
        self.law.record()
    }
}
