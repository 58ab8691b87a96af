//! The settings of a run of batches.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use throng_math::shuffle::MAX_ROWS;

use super::cursor::Cursor;
use super::data::{Columns, Data, Finish};
use super::dealer::Dealer;
use super::digest::digest;
use super::mixture::Mixture;
use super::plan::{ByLength, Last};
use super::sampling::{Sampling, Weighted, Weights};
use super::source::Part;
use super::subset::number_classes;
use super::{Epoch, Keys, Map, Masked, Padding, State, Subset, Unmasked};
use crate::{Error, Key, Result};

/// Data, and how to deal it into batches. It keeps no place, and clones share the data.
///
/// The rows come in order until a sampling is chosen. A later choice of sampling, subset, mixture,
/// shard or last batch replaces an earlier one of its kind.
///
/// ```
/// use throng::Key;
/// use throng::batch::Batches;
///
/// let batches = Batches::new(0..100, 32)?.shuffle(Key::new(42)).drop_last();
/// let mut epoch = batches.epoch(0);
/// epoch.next();
/// let saved = serde_json::to_string(&epoch.state())?;
///
/// let resumed = batches.resume(&serde_json::from_str(&saved)?)?;
/// assert_eq!(resumed.len(), 2);
/// assert!(resumed.eq(epoch));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "settings return new batches"]
pub struct Batches<D: Data, P: Padding = Unmasked> {
    pub(super) dealer: Dealer,
    types: PhantomData<fn() -> (D, P)>,
}

impl<D: Data> Batches<D> {
    /// Batches of `size` rows of `data`, counted over all ranks. The last may be short.
    ///
    /// It is an error if `size` is 0, or if the members of a tuple differ in length.
    pub fn new(data: D, size: usize) -> Result<Self> {
        let mut columns = Columns::default();
        let finish = data.prepare(&mut columns)?;
        let erased: Finish<Part> = Arc::new(move |parts| Ok(Box::new(finish(parts)?)));
        Ok(Self { dealer: Dealer::new(columns, erased, size)?, types: PhantomData })
    }
}

impl<D: Data, P: Padding> Batches<D, P> {
    /// Deals every row once an epoch, in an order that `key` and the epoch decide.
    pub fn shuffle(self, key: Key) -> Self {
        self.sample(Sampling::Shuffled(key))
    }

    /// Shuffles in a way that suits a slow disk: blocks of `block` consecutive rows are taken in
    /// random order, up to `window` at a time, and the rows of those are shuffled together.
    ///
    /// Aim for blocks of a megabyte or so, and for a window that fits in memory and holds many
    /// times more blocks than there are classes.
    pub fn shuffle_blocks(self, key: Key, block: u64, window: u64) -> Result<Self> {
        if block == 0 || window == 0 {
            return Err(Error::Invalid(format!(
                "a window of {window} blocks of {block} rows is empty; make both at least 1"
            )));
        }
        Ok(self.sample(Sampling::Blocks { key, block, window }))
    }

    /// Shuffles data that is stored in groups: the row groups of Parquet, or else the files of
    /// [`Shards`](super::Shards). The groups come in random order, and each batch mixes `window` of them.
    ///
    /// Each row group is decoded once an epoch. Memory holds the window and at least one group more.
    pub fn shuffle_groups(self, key: Key, window: u64) -> Result<Self> {
        if window == 0 {
            return Err(Error::Invalid("a window of 0 groups is empty; make it at least 1".into()));
        }
        if self.dealer.plan.groups.is_none() {
            let message = "the data has no row groups or shards; use `shuffle` or `shuffle_blocks`";
            return Err(Error::Invalid(message.into()));
        }
        Ok(self.sample(Sampling::Groups { key, window }))
    }

    /// Deals several sets of rows in proportion to their weights. With a [`subset`](Self::subset),
    /// chosen before or after, each set keeps only its rows that are in the subset.
    ///
    /// Every batch has the proportions, to within a few rows. Each set goes round and round by itself,
    /// in order or shuffled as these batches are, and an epoch takes it up where the last left off. So no
    /// row comes again before all of its set have come. An epoch has as many rows as the sets together,
    /// unless [`with_draws`](Self::with_draws) says otherwise.
    ///
    /// ```
    /// # use throng::batch::Batches;
    /// let batches = Batches::new(0..1002, 4)?.mix([(0..1000, 3.0), (1000..1002, 1.0)])?;
    /// assert_eq!(batches.epoch(0).next().unwrap(), [0, 1, 1000, 2]);
    /// # Ok::<(), throng::Error>(())
    /// ```
    pub fn mix<S: Into<Subset>>(
        mut self,
        sets: impl IntoIterator<Item = (S, f64)>,
    ) -> Result<Self> {
        let plan = &mut self.dealer.plan;
        if matches!(plan.sampling, Sampling::Weighted(_)) {
            let message = "the sets of a mixture come in order or shuffled, not drawn by weights; shuffle them";
            return Err(Error::Invalid(message.into()));
        }
        let sets = sets.into_iter().map(|(set, weight)| (set.into(), weight)).collect();
        plan.mixture = Some(Mixture::new(sets, plan)?);
        self.checked()
    }

    /// Puts rows of like length in the same batch, which spares padding. The rows of each `window` of
    /// batches are sorted by their `lengths`, and those batches then come in random order.
    ///
    /// `lengths` has an entry for each row of the data. A short last batch keeps its random rows.
    pub fn group_by_length(
        mut self,
        lengths: impl IntoIterator<Item = usize>,
        window: u64,
    ) -> Result<Self> {
        let lengths: Vec<u32> =
            lengths.into_iter().map(|length| length.try_into().unwrap_or(u32::MAX)).collect();
        let (count, rows) = (lengths.len(), self.dealer.plan.rows);
        if count as u64 != rows {
            return Err(Error::Shape(format!(
                "there are {count} lengths for {rows} rows; give one for each"
            )));
        }
        if window == 0 {
            return Err(Error::Invalid(
                "a window of 0 batches is empty; make it at least 1".into(),
            ));
        }
        let digest = digest(lengths.iter().copied().map(u64::from));
        self.dealer.plan.by_length = Some(Arc::new(ByLength { lengths, window, digest }));
        self.checked()
    }

    /// Passes each batch through `map`, with the [`Keys`] of its rows. Batches then come in a `Result`.
    ///
    /// Host data and CPU tensors are mapped on the threads that read ahead, and batches with GPU tensors
    /// on your own. If `map` treats each row by itself, and draws only from its key, the result is the
    /// same for any number of threads or ranks, and after a resume. Each further map gets other keys.
    ///
    /// The keys come from that of the sampling. Rows that come in order have those of `Key::new(0)`.
    ///
    /// ```
    /// use throng::prelude::*;
    ///
    /// let points = Tensor::<Cpu, 2>::zeros([100, 2], &Default::default());
    /// let batches = Batches::new(points, 50)?.shuffle(Key::new(1)).map(|points, keys| {
    ///     let rows = Rows::new(points)?.with_keys(keys)?;
    ///     rows.map_fn_with([], |[x, y], [], row| [x + row.normal(), y]).collect()
    /// });
    /// assert_eq!(batches.epoch(0).next().unwrap()?.dims(), [50, 2]);
    /// # Ok::<(), throng::Error>(())
    /// ```
    pub fn map<T: Send + 'static>(
        self,
        map: impl Fn(D::Batch, &Keys) -> Result<T> + Send + Sync + 'static,
    ) -> Batches<Map<T>, P> {
        let mut dealer = self.dealer;
        let (finish, number) = (dealer.finish, 2 * dealer.maps);
        dealer.finish = Arc::new(move |parts| {
            let batch = finish(parts)?.downcast().expect("the data makes batches of its own type");
            Ok(Box::new(map(*batch, &parts.keys.fold_in(number))?))
        });
        dealer.maps += 1;
        dealer.on_device |= crate::backend::names_a_gpu::<T>();
        Batches { dealer, types: PhantomData }
    }

    /// Draws rows with replacement, in proportion to `weights`: one for each row of the data.
    ///
    /// Weights must be finite and not negative, and not all 0. A row of weight 0 is never drawn.
    pub fn weighted(self, key: Key, weights: impl IntoIterator<Item: Into<f64>>) -> Result<Self> {
        self.draw(key, Weights::Given(weights.into_iter().map(Into::into).collect()))
    }

    /// Draws rows with replacement, so that every class is equally likely.
    ///
    /// `labels` has an entry for each row of the data.
    pub fn balanced(self, key: Key, labels: impl IntoIterator<Item: Ord>) -> Result<Self> {
        let (of_row, count) = number_classes(labels);
        self.draw(key, Weights::Classes { of_row, count })
    }

    /// Makes an epoch of [`weighted`](Self::weighted) or [`balanced`](Self::balanced) sampling, or of a
    /// [mixture](Self::mix), `draws` rows long, in place of one draw for each row.
    pub fn with_draws(mut self, draws: u64) -> Result<Self> {
        let plan = &mut self.dealer.plan;
        match (&mut plan.mixture, &mut plan.sampling) {
            (Some(mixture), _) => mixture.set_draws(draws),
            (_, Sampling::Weighted(weighted)) => weighted.draws = Some(0..draws),
            _ => {
                let message = "only draws with replacement and mixtures have a number to set; call `weighted`, \
                               `balanced` or `mix` first";
                return Err(Error::Invalid(message.into()));
            }
        }
        if draws > MAX_ROWS {
            return Err(Error::TooLarge(format!("{draws} draws are over the limit of 2^63")));
        }
        self.checked()
    }

    /// Deals only `rows`: a range, a list, or a part of a [split](Subset::split).
    pub fn subset(mut self, rows: impl Into<Subset>) -> Result<Self> {
        let plan = &mut self.dealer.plan;
        plan.subset = rows.into();
        plan.subset.check_within(plan.rows, "rows of data")?;
        if let Sampling::Weighted(weighted) = &mut plan.sampling {
            *weighted = weighted.over(&plan.subset)?;
        }
        plan.mixture = plan.mixture.as_ref().map(|mixture| mixture.over(plan)).transpose()?;
        self.checked()
    }

    /// Leaves out the last batch if it is short.
    pub fn drop_last(mut self) -> Self {
        self.dealer.plan.last = Last::Drop;
        self
    }

    /// Pads the last batch to the full size. Every batch then comes as a [`Padded`](super::Padded).
    pub fn pad_last(mut self) -> Result<Batches<D, Masked>> {
        self.dealer.plan.last = Last::Pad;
        self.checked()
    }

    /// Deals rank `rank` of `ranks` its share of each batch, as a [`Padded`](super::Padded).
    ///
    /// The real rows of the shares, joined in rank order, are the batch that one rank would get.
    /// All ranks make the same number of steps, and in each step get the same number of rows.
    pub fn shard(mut self, rank: usize, ranks: usize) -> Result<Batches<D, Masked>> {
        if rank >= ranks {
            let message = format!("there is no rank {rank} among {ranks}; ranks count from 0");
            return Err(Error::Invalid(message));
        }
        (self.dealer.plan.rank, self.dealer.plan.ranks) = (rank as u64, ranks as u64);
        self.checked()
    }

    /// Reads at most `batches` ahead. With 0, each is read when asked for, on the caller's thread.
    ///
    /// By default a few batches are read ahead for each thread, up to about 64 MiB.
    pub fn with_prefetch(mut self, batches: usize) -> Self {
        self.dealer.prefetch = Some(batches);
        self
    }

    /// Reads ahead on `threads` threads, up to 256. More help with a source that mostly waits.
    ///
    /// The default is one less than rayon has, from 1 to 8.
    pub fn with_workers(mut self, threads: usize) -> Self {
        self.dealer.workers = Some(threads.min(256));
        self
    }

    /// The number of batches in an epoch.
    pub fn len(&self) -> u64 {
        self.dealer.plan.batches()
    }

    /// Whether an epoch has no batches.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The batches of epoch `number`. The same number gives the same batches every time.
    pub fn epoch(&self, number: u64) -> Epoch<D, P> {
        Epoch::new(Cursor::new(&self.dealer, number, 0))
    }

    /// The rest of the epoch that `state` was saved in, which is empty if that was at its end.
    ///
    /// A state from other data or settings is an error. The backend, the ranks, the padding and
    /// the prefetch may differ.
    pub fn resume(&self, state: &State) -> Result<Epoch<D, P>> {
        state.check(&self.dealer)?;
        Ok(Epoch::new(Cursor::new(&self.dealer, state.epoch(), state.batch())))
    }

    fn sample(mut self, sampling: Sampling) -> Self {
        self.dealer.plan.sampling = sampling;
        self
    }

    fn draw(self, key: Key, weights: Weights) -> Result<Self> {
        let plan = &self.dealer.plan;
        if plan.mixture.is_some() {
            let message = "the sets of a mixture come in order or shuffled, not drawn by weights; shuffle them, or leave out `mix`";
            return Err(Error::Invalid(message.into()));
        }
        let weighted = Weighted::new(key, weights, plan.rows, &plan.subset)?;
        Ok(self.sample(Sampling::Weighted(weighted)))
    }

    fn checked<Q: Padding>(self) -> Result<Batches<D, Q>> {
        self.dealer.check_size()?;
        Ok(Batches { dealer: self.dealer, types: PhantomData })
    }
}

impl<D: Data, P: Padding> Clone for Batches<D, P> {
    fn clone(&self) -> Self {
        Self { dealer: self.dealer.clone(), types: PhantomData }
    }
}

impl<D: Data, P: Padding> fmt::Debug for Batches<D, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plan = &self.dealer.plan;
        f.debug_struct("Batches")
            .field("rows", &plan.subset)
            .field("size", &plan.size)
            .field("sampling", &plan.describe())
            .field("last", &plan.last)
            .field("rank", &format_args!("{} of {}", plan.rank, plan.ranks))
            .finish_non_exhaustive()
    }
}
