//! The ranks of a run, and what they do together.

use std::fmt;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;

use mpi::Threading;
use mpi::collective::SystemOperation;
use mpi::datatype::PartitionMut;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives};
use throng::burn::tensor::{Tensor, TensorData};
use throng::formula::Integrand;
use throng::monte_carlo::{Estimate, MonteCarlo};
use throng::{Choice, Error, Key, Placement, Result, ThrongBackend, slices};

/// Starts MPI, runs `work` on this rank, and ends MPI. Call it once, from `main`.
///
/// If `work` fails or panics on any rank, its message is printed and all ranks end, with a failure.
pub fn run(work: impl FnOnce(&World) -> Result<()>) -> ExitCode {
    // Only this thread calls MPI, but the loops have threads of their own.
    let Some((universe, granted)) = mpi::initialize_with_threading(Threading::Funneled) else {
        eprintln!("error: MPI has been started before; call `throng_mpi::run` once");
        return ExitCode::FAILURE;
    };
    if let Err(error) = check_threading(granted) {
        eprintln!("error: {error}");
        universe.world().abort(1);
    }
    let ranks = universe.world();
    let world = World { local_rank: ranks.split_shared(ranks.rank()).rank() as usize, ranks };
    match catch_unwind(AssertUnwindSafe(|| work(&world))) {
        Ok(Ok(())) => return ExitCode::SUCCESS,
        Ok(Err(error)) => eprintln!("error on rank {}: {error}", world.rank()),
        Err(_) => eprintln!("error on rank {}: it panicked", world.rank()),
    }
    world.ranks.abort(1)
}

/// MPI may grant less than was asked for, and at its lowest level a process has one thread only.
fn check_threading(granted: Threading) -> Result<()> {
    if granted == Threading::Single {
        return Err(Error::Unsupported(
            "this MPI library allows no threads, and Throng computes on threads of its own; use one \
             that grants MPI_THREAD_FUNNELED"
                .into(),
        ));
    }
    Ok(())
}

/// A count of one call as MPI takes it, in 32 bits.
fn mpi_count(count: u64) -> Result<i32> {
    i32::try_from(count).map_err(|_| {
        Error::TooLarge(format!(
            "{count} numbers are to be exchanged at once, but MPI takes fewer than 2^31; split the tensor"
        ))
    })
}

/// The count of a sum of parts with these `lengths`. It is that of one part, however many there are.
fn sum_count(lengths: &[u64]) -> Result<i32> {
    if lengths.iter().any(|&length| length != lengths[0]) {
        return Err(Error::Shape(format!(
            "the ranks' parts of a sum have {lengths:?} elements, but must be alike"
        )));
    }
    mpi_count(lengths[0])
}

/// All ranks, as one of them sees them.
pub struct World {
    pub(crate) ranks: SimpleCommunicator,
    local_rank: usize,
}

impl fmt::Debug for World {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rank {} of {}", self.rank(), self.ranks())
    }
}

/// The part of `0..count` that is one of `ranks`'s. Where there is too little, the last ranks get none.
pub(crate) fn share(count: u64, rank: usize, ranks: usize) -> Range<u64> {
    let start = |rank: u64| rank * (count / ranks as u64) + rank.min(count % ranks as u64);
    start(rank as u64)..start(rank as u64 + 1)
}

/// The elements of `tensor`. They leave Burn, so no gradient could follow them.
pub(crate) fn read<B: ThrongBackend, const D: usize>(tensor: Tensor<B, D>) -> Result<Vec<f64>> {
    if slices::is_tracked(&tensor) {
        return Err(Error::Unsupported(
            "no gradient flows between ranks; `detach` the tensor first".into(),
        ));
    }
    slices::to_vec(tensor)
}

/// A tensor of `values`, with the shape, the device and the precision of `model`.
pub(crate) fn like<B: ThrongBackend, const D: usize>(
    values: &[f64],
    model: &Tensor<B, D>,
) -> Tensor<B, D> {
    Tensor::from_data(
        TensorData::new(values.to_vec(), model.dims()),
        (&model.device(), model.dtype()),
    )
}

impl World {
    /// This rank, from 0.
    pub fn rank(&self) -> usize {
        self.ranks.rank() as usize
    }

    /// The number of ranks.
    pub fn ranks(&self) -> usize {
        self.ranks.size() as usize
    }

    /// This rank's place among those on its machine.
    pub fn local_rank(&self) -> usize {
        self.local_rank
    }

    /// The best backend present. The ranks of a machine take its GPUs in turn.
    pub fn choice(&self) -> Result<Choice> {
        let best = Choice::best()?;
        let device = self.local_rank % best.devices();
        best.with_device(device)
    }

    /// The sum of the ranks' tensors, such as gradients, on every rank. It is taken in f64 on the host.
    pub fn sum<B: ThrongBackend, const D: usize>(
        &self,
        tensor: Tensor<B, D>,
    ) -> Result<Tensor<B, D>> {
        Ok(like(&self.sum_numbers(&read(tensor.clone())?)?, &tensor))
    }

    pub(crate) fn sum_numbers(&self, numbers: &[f64]) -> Result<Vec<f64>> {
        sum_count(&self.lengths(numbers.len()))?;
        let mut sums = vec![0.0; numbers.len()];
        self.ranks.all_reduce_into(numbers, &mut sums[..], SystemOperation::sum());
        Ok(sums)
    }

    /// Each rank's `length`, so that all ranks refuse an exchange or none does.
    fn lengths(&self, length: usize) -> Vec<u64> {
        let mut lengths = vec![0; self.ranks()];
        self.ranks.all_gather_into(&(length as u64), &mut lengths[..]);
        lengths
    }

    /// The ranks' `numbers`, one after another, on every rank.
    pub(crate) fn join(&self, numbers: &[f64]) -> Result<Vec<f64>> {
        let lengths = self.lengths(numbers.len());
        let total = mpi_count(lengths.iter().sum())?;
        let lengths: Vec<i32> = lengths.into_iter().map(|length| length as i32).collect();
        let starts: Vec<i32> = lengths
            .iter()
            .scan(0, |next, length| Some(std::mem::replace(next, *next + length)))
            .collect();
        let mut all = vec![0.0; total as usize];
        self.ranks.all_gather_varcount_into(
            numbers,
            &mut PartitionMut::new(&mut all[..], lengths, starts),
        );
        Ok(all)
    }

    /// The mean of each output of `integrand` over the first `samples` of `key`, on every rank.
    /// Each rank takes a range of its own, so the samples are those that one process would take.
    pub fn estimate_all<B: ThrongBackend>(
        &self,
        samples: u64,
        key: Key,
        integrand: &impl Integrand,
        on: impl Into<Placement<B>>,
    ) -> Result<Vec<Estimate>> {
        let own = share(samples, self.rank(), self.ranks());
        let estimates = match own.is_empty() && samples > 0 {
            true => Vec::new(),
            false => MonteCarlo::new(own.end - own.start, key)
                .starting_at(own.start)
                .estimate_all(integrand, on)?,
        };
        let numbers = estimates.iter().flat_map(|estimate| {
            [estimate.mean(), estimate.standard_deviation(), estimate.absolute_deviations()]
        });
        let (all, busy) =
            (self.join(&numbers.collect::<Vec<_>>())?, samples.min(self.ranks() as u64) as usize);
        let outputs = all.len() / (3 * busy);
        let merged = |output: usize| {
            let of_rank = |rank: usize| {
                let at = 3 * (rank * outputs + output);
                Estimate::new(key, share(samples, rank, self.ranks()), all[at], all[at + 1])?
                    .with_absolute_deviations(all[at + 2])
            };
            (1..busy).try_fold(of_rank(0)?, |merged, rank| merged.merge(&of_rank(rank)?))
        };
        (0..outputs).map(merged).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_library_without_threads_is_refused() {
        let error = check_threading(Threading::Single).unwrap_err();
        assert!(error.to_string().contains("MPI_THREAD_FUNNELED"));
        for granted in [Threading::Funneled, Threading::Serialized, Threading::Multiple] {
            check_threading(granted).unwrap();
        }
    }

    #[test]
    fn the_limit_of_a_sum_is_that_of_one_rank() {
        assert_eq!(sum_count(&[100_000_000; 64]).unwrap(), 100_000_000);
        assert_eq!(sum_count(&[(1 << 31) - 1; 2]).unwrap(), i32::MAX);
        assert!(matches!(sum_count(&[1 << 31; 2]), Err(Error::TooLarge(_))));
        assert!(matches!(sum_count(&[3, 4]), Err(Error::Shape(_))));
    }
}
