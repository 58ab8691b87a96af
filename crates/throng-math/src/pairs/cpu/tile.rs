//! The loops over one tile, shared by compiled and interpreted terms so that both give the same bits.

use std::ops::Range;

use super::packed::{GROUP, grouped_index};
use super::problem::{Fold, Tile};
use crate::lanes::{Element, Pack, Register};
use crate::real::{Real, Sink};

/// Sources summed in the working precision before the sum joins a total in f64.
pub(super) const BLOCK: usize = 256;

/// A term on one pack of targets.
pub(super) trait Evaluate<S: Register, const U: usize, Tag> {
    /// The most sources in a [`Run`]. It has no effect on the bits.
    const RUN: usize = BLOCK;

    /// Takes the targets whose first column starts `lanes`; the columns are `GROUP` apart.
    /// The first `live` of them are rows, and the rest padding.
    fn load(&mut self, lanes: &[S::Element], live: usize);
    /// Announces the sources of the next steps, which are at most [`BLOCK`].
    #[inline(always)]
    fn expect(&mut self, _lanes: &[S::Element], _rows: &[S::Element]) {}
    /// Evaluates the term with the source `row`. `lanes` is as for `load`.
    fn step(
        &mut self,
        lanes: &[S::Element],
        row: &[S::Element],
        sink: &mut impl Sink<Pack<S, U, Tag>>,
    );
    /// Adds up the term over a `run` of sources, as [`Run::step_by_step`] does.
    fn add<const MUTUAL: bool>(&mut self, lanes: &[S::Element], run: Run<'_, S, U, Tag, MUTUAL>);
}

/// At most [`BLOCK`] sources, and where their terms go.
pub(super) struct Run<'a, S: Register, const U: usize, Tag, const MUTUAL: bool> {
    pub rows: &'a [S::Element],
    /// The length of a row.
    pub width: usize,
    pub sums: &'a mut [Pack<S, U, Tag>],
    /// As many for each source as there are sums, if `MUTUAL`.
    pub reactions: &'a mut [S],
}

impl<S: Register, const U: usize, Tag, const MUTUAL: bool> Run<'_, S, U, Tag, MUTUAL> {
    /// Calls `visit` with each of `sources` and its sink. Zipped slices need no bounds checks.
    #[inline(always)]
    pub(super) fn each<T>(
        &mut self,
        sources: impl Iterator<Item = T>,
        mut visit: impl FnMut(T, &mut Adder<'_, S, U, Tag, MUTUAL>),
    ) {
        if const { MUTUAL } {
            for (source, reactions) in sources.zip(self.reactions.chunks_exact_mut(self.sums.len()))
            {
                visit(source, &mut Adder::new(self.sums, reactions));
            }
        } else {
            for source in sources {
                visit(source, &mut Adder::new(self.sums, &mut []));
            }
        }
    }

    /// Evaluates the whole `term` with one source after another.
    #[inline(always)]
    pub(super) fn step_by_step(
        mut self,
        term: &mut impl Evaluate<S, U, Tag>,
        lanes: &[S::Element],
    ) {
        let rows = self.rows.chunks_exact(self.width);
        self.each(
            rows,
            #[inline(always)]
            |row, sink| term.step(lanes, row, sink),
        );
    }
}

/// The sink that adds outputs to running sums, and reactions to one register each.
pub(super) struct Adder<'a, S, const U: usize, Tag, const MUTUAL: bool> {
    sums: &'a mut [Pack<S, U, Tag>],
    reactions: &'a mut [S],
    next: [usize; 2],
}

impl<'a, S, const U: usize, Tag, const MUTUAL: bool> Adder<'a, S, U, Tag, MUTUAL> {
    #[inline(always)]
    fn new(sums: &'a mut [Pack<S, U, Tag>], reactions: &'a mut [S]) -> Self {
        Self { sums, reactions, next: [0; 2] }
    }
}

impl<S: Register, const U: usize, Tag, const MUTUAL: bool> Sink<Pack<S, U, Tag>>
    for Adder<'_, S, U, Tag, MUTUAL>
{
    #[inline(always)]
    fn put(&mut self, value: Pack<S, U, Tag>) {
        self.sums[self.next[0]] += value;
        self.next[0] += 1;
    }

    #[inline(always)]
    fn put_product(&mut self, a: Pack<S, U, Tag>, b: Pack<S, U, Tag>) {
        self.sums[self.next[0]] = a.mul_add(b, self.sums[self.next[0]]);
        self.next[0] += 1;
    }

    #[inline(always)]
    fn react(&mut self, a: Pack<S, U, Tag>, b: Pack<S, U, Tag>) {
        if MUTUAL {
            react(&mut self.reactions[self.next[1]], a, b);
            self.next[1] += 1;
        }
    }
}

/// An [`Adder`] that drops all but some outputs. Once a term is inlined their places are constants,
/// so the work for the others is left out too.
pub(super) struct Only<'a, 'b, S, const U: usize, Tag, const MUTUAL: bool>(
    pub &'a Range<usize>,
    pub &'a mut Adder<'b, S, U, Tag, MUTUAL>,
);

impl<S, const U: usize, Tag, const MUTUAL: bool> Only<'_, '_, S, U, Tag, MUTUAL> {
    /// Whether the next output on this `side` is kept. If not, it is passed over.
    #[inline(always)]
    fn keeps(&mut self, side: usize) -> bool {
        let next = &mut self.1.next[side];
        let kept = self.0.start <= *next && *next < self.0.end;
        *next += usize::from(!kept);
        kept
    }
}

impl<S: Register, const U: usize, Tag, const MUTUAL: bool> Sink<Pack<S, U, Tag>>
    for Only<'_, '_, S, U, Tag, MUTUAL>
{
    methods! {
        put(&mut self, value: Pack<S, U, Tag>) -> () = if self.keeps(0) { self.1.put(value) };
        put_product(&mut self, a: Pack<S, U, Tag>, b: Pack<S, U, Tag>) -> () =
            if self.keeps(0) { self.1.put_product(a, b) };
        react(&mut self, a: Pack<S, U, Tag>, b: Pack<S, U, Tag>) -> () = if self.keeps(1) { self.1.react(a, b) };
    }
}

/// Adds the product of each register of `a` and `b` to a source's `reaction`.
#[inline(always)]
pub(super) fn react<S: Register, const U: usize, Tag>(
    reaction: &mut S,
    a: Pack<S, U, Tag>,
    b: Pack<S, U, Tag>,
) {
    let mut sum = *reaction;
    for u in 0..U {
        sum = a.0[u].mul_add(b.0[u], sum);
    }
    *reaction = sum;
}

/// Sums the tile. `sums` and `spare` have a pack for each output, or more.
#[inline(always)]
pub(super) fn sum<S: Register, const U: usize, Tag, T: Evaluate<S, U, Tag>, const MUTUAL: bool>(
    tile: &mut Tile<'_, S::Element>,
    term: &mut T,
    sums: &mut [Pack<S, U, Tag>],
    spare: &mut [Pack<S, U, Tag>],
) {
    let (totals, source_totals) = match &mut tile.fold {
        Fold::Sum(totals) => (&mut **totals, &mut [][..]),
        Fold::Mutual(totals, source_totals) => (&mut **totals, &mut **source_totals),
        Fold::Smallest { .. } => unreachable!("a ranked term is not summed"),
    };
    let ([target_width, source_width], outputs) = (tile.problem.layout.widths(), tile.outputs);
    let (zero, width, slots) = (Pack::<S, U, Tag>::constant(0.0), U * S::LANES, sums.len());
    let block_length = BLOCK.min(tile.source_rows.len());
    let mut reactions = vec![zero.0[0]; if MUTUAL { block_length * slots } else { 0 }];
    let skip_self = !MUTUAL && tile.problem.skip_self;
    for start in tile.source_rows.clone().step_by(BLOCK) {
        let end = tile.source_rows.end.min(start + BLOCK);
        for offset in (0..tile.target_rows.len()).step_by(width) {
            let lanes = &tile.targets[grouped_index(offset, 0, target_width)..];
            let first = tile.target_rows.start + offset;
            term.load(lanes, width.min(tile.target_rows.len() - offset));
            sums.fill(zero);
            // A source that is one of the targets is a run of its own, after which its lane is
            // put back. That keeps selection out of the inner loop.
            let mut at = start;
            while at < end {
                let own = skip_self && (first..first + width).contains(&at);
                let stop = if own {
                    at + 1
                } else if skip_self && at < first {
                    end.min(first)
                } else {
                    end
                };
                let stop = stop.min(at + T::RUN);
                if own {
                    spare.copy_from_slice(sums);
                }
                let rows = &tile.sources[at * source_width..stop * source_width];
                let reactions =
                    if MUTUAL { &mut reactions[(at - start) * slots..] } else { &mut [] };
                term.add::<MUTUAL>(lanes, Run { rows, width: source_width, sums, reactions });
                if own {
                    let lane = Pack::<S, U, Tag>::lane_numbers().equal((at - first) as f64);
                    for slot in 0..slots {
                        sums[slot] = Pack::select(lane, spare[slot], sums[slot]);
                    }
                }
                at = stop;
            }
            // The copy is what gets indexed at run time, so `sums` can stay in registers.
            spare.copy_from_slice(sums);
            for (output, sum) in spare[..outputs].iter().enumerate() {
                let mut values = [S::Element::default(); GROUP];
                sum.store(&mut values);
                let totals = &mut totals[grouped_index(offset, output, outputs)..][..width];
                for lane in 0..width {
                    totals[lane] += values[lane].into();
                }
            }
        }
        if MUTUAL {
            for (source, sums) in (start..end).zip(reactions.chunks_exact_mut(slots)) {
                for (output, sum) in sums[..outputs].iter_mut().enumerate() {
                    source_totals
                        [grouped_index(source - tile.source_rows.start, output, outputs)] +=
                        sum.total().into();
                    *sum = zero.0[0];
                }
            }
        }
    }
}

/// Finds each target's smallest values in the tile.
#[inline(always)]
pub(super) fn smallest<S: Register, const U: usize, Tag>(
    tile: &mut Tile<'_, S::Element>,
    term: &mut impl Evaluate<S, U, Tag>,
) {
    let Fold::Smallest { k, values, indices } = &mut tile.fold else {
        unreachable!("a summed term is not ranked")
    };
    let ([target_width, source_width], width) = (tile.problem.layout.widths(), U * S::LANES);
    for offset in (0..tile.target_rows.len()).step_by(width) {
        let lanes = &tile.targets[grouped_index(offset, 0, target_width)..];
        let (first, rows) =
            (tile.target_rows.start + offset, width.min(tile.target_rows.len() - offset));
        term.load(lanes, rows);
        // What a value must beat: NaN until the list is full, and nothing can in a lane of padding.
        let mut bars = [S::Element::narrow(f64::NEG_INFINITY); GROUP];
        bars[..rows].fill(Element::narrow(f64::NAN));
        let mut found = bars;
        let mut bar = Pack::<S, U, Tag>::load(&bars);
        for start in tile.source_rows.clone().step_by(BLOCK) {
            let end = tile.source_rows.end.min(start + BLOCK);
            let block = &tile.sources[start * source_width..end * source_width];
            term.expect(lanes, block);
            for (source, row) in (start..end).zip(block.chunks_exact(source_width)) {
                let mut value = crate::pairs::formula::Last(bar);
                term.step(lanes, row, &mut value);
                if Pack::<S, U, Tag>::any(!bar.lower_equal(value.0)) {
                    value.0.store(&mut found);
                    let own = source.checked_sub(first).filter(|_| tile.problem.skip_self);
                    let lists = (&mut values[offset * *k..], &mut indices[offset * *k..]);
                    offer(&found[..rows], &mut bars, source as u32, own, *k, lists);
                    bar = Pack::load(&bars);
                }
            }
        }
    }
}

/// Puts each lane's value in its list, if it belongs there. NaN comes first, and ties go to the
/// source seen first. An unused place has the index `u32::MAX`.
#[cold]
#[inline(never)]
pub(super) fn offer<E: Element>(
    found: &[E],
    bars: &mut [E],
    source: u32,
    own: Option<usize>,
    k: usize,
    lists: (&mut [E], &mut [u32]),
) {
    let is_nan = |value: E| value.into().is_nan();
    for (lane, &value) in found.iter().enumerate() {
        if bars[lane] <= value || own == Some(lane) {
            continue;
        }
        let (values, indices) = (&mut lists.0[lane * k..][..k], &mut lists.1[lane * k..][..k]);
        let mut at = k;
        while at > 0
            && (indices[at - 1] == u32::MAX
                || value < values[at - 1]
                || (is_nan(value) && !is_nan(values[at - 1])))
        {
            if at < k {
                (values[at], indices[at]) = (values[at - 1], indices[at - 1]);
            }
            at -= 1;
        }
        if at < k {
            (values[at], indices[at]) = (value, source);
        }
        if indices[k - 1] != u32::MAX {
            bars[lane] = values[k - 1];
        }
    }
}
