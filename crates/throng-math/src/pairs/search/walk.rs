//! One group of targets on its way through the tree, nearer cells first.

use super::space::{Period, tag};
use super::tree::{LEAF, Tree, node_length};
use crate::lanes::{Element, Register};
use crate::pairs::Distance;

/// The most lanes of any register.
pub(super) const MAX_LANES: usize = 16;

/// What a search keeps. A source comes as its distance from each target, and its [`tag`].
pub(super) trait Keeper<S: Register> {
    /// The lanes that would keep this source. NaN is never wanted, and a lane that does not want one
    /// source wants none that is at least as far and has at least that tag.
    fn wants(&self, value: S, tag: S) -> S::Mask;

    /// Keeps the source in the lanes that want it, of which there may be none.
    fn keep(&mut self, value: S, tag: S::Element);
}

/// One coordinate of the targets.
#[derive(Clone, Copy)]
struct Axis<S> {
    at: S,
    /// The ends of its interval in the box.
    low: S,
    high: S,
}

pub(super) struct Walker<'a, S: Register> {
    tree: &'a Tree<'a, S::Element>,
    distance: Distance,
    axes: Vec<Axis<S>>,
    /// The tag of the source that each target is, or else 0, which is no tag.
    own: S,
    /// The nodes that are put off, with their bounds: at most one of each level.
    stack: [(usize, S); 32],
}

#[inline(always)]
pub(super) fn constant<S: Register>(value: f64) -> S {
    S::splat(Element::narrow(value))
}

#[inline(always)]
fn max<S: Register>(a: S, b: S) -> S {
    S::select(a.lower(b), b, a)
}

impl<'a, S: Register> Walker<'a, S> {
    pub(super) fn new(tree: &'a Tree<'a, S::Element>, distance: Distance) -> Self {
        const { assert!(S::LANES <= MAX_LANES) };
        let zero = constant(0.0);
        let axes = vec![Axis { at: zero, low: zero, high: zero }; tree.space.dimension];
        Self { tree, distance, axes, own: zero, stack: [(0, zero); 32] }
    }

    /// Takes these `rows` of `targets`, a lane each. Spare lanes repeat the last.
    #[inline(always)]
    pub(super) fn load(&mut self, targets: &[S::Element], rows: &[u32], within: bool) {
        let (space, mut lanes) = (self.tree.space, [[S::Element::default(); MAX_LANES]; 3]);
        let row = |lane: usize| rows[lane.min(rows.len() - 1)];
        for (index, axis) in self.axes.iter_mut().enumerate() {
            for lane in 0..S::LANES {
                lanes[0][lane] = targets[row(lane) as usize * space.dimension + index];
                [lanes[1][lane], lanes[2][lane]] = space.interval(index, lanes[0][lane]);
            }
            *axis =
                Axis { at: S::load(&lanes[0]), low: S::load(&lanes[1]), high: S::load(&lanes[2]) };
        }
        if within {
            (0..S::LANES).for_each(|lane| lanes[0][lane] = tag(row(lane)));
            self.own = S::load(&lanes[0]);
        }
    }

    /// Shows `keeper` every source that it wants.
    #[inline(always)]
    pub(super) fn walk(&mut self, keeper: &mut impl Keeper<S>) {
        let Self { tree, distance, own, .. } = *self;
        let periods = &tree.space.periods[..];
        // The commonest case has a copy whose loops over the axes are unrolled.
        if let (&[x, y, z], []) = (&self.axes[..], periods) {
            Group { tree, distance, own, axes: &[x, y, z], periods: &[] }
                .walk(&mut self.stack, keeper);
        } else {
            Group { tree, distance, own, axes: &self.axes, periods }.walk(&mut self.stack, keeper);
        }
    }
}

struct Group<'a, S: Register> {
    tree: &'a Tree<'a, S::Element>,
    distance: Distance,
    own: S,
    axes: &'a [Axis<S>],
    periods: &'a [Period<S::Element>],
}

impl<S: Register> Group<'_, S> {
    #[inline(always)]
    fn walk(&self, stack: &mut [(usize, S); 32], keeper: &mut impl Keeper<S>) {
        let [zero, one] = [constant::<S>(0.0), constant(1.0)];
        let (mut node, mut waiting) = (1, 0);
        loop {
            if node >= self.tree.first_leaf {
                self.scan((node - self.tree.first_leaf) * LEAF, keeper);
            } else {
                let (left, right) = (2 * node, 2 * node + 1);
                let bounds = [self.bound(left), self.bound(right)];
                let tags = [self.least_tag(left), self.least_tag(right)];
                let wanted = S::or(
                    keeper.wants(bounds[0], S::splat(tags[0])),
                    keeper.wants(bounds[1], S::splat(tags[1])),
                );
                if S::any(wanted) {
                    // Only the lanes that have business here vote, so a stray target leads the way
                    // wherever it is alone. Among coincident sources, low indices go first.
                    let votes = S::select(bounds[1].lower(bounds[0]), one, zero).sub(S::select(
                        bounds[0].lower(bounds[1]),
                        one,
                        zero,
                    ));
                    let lead: f64 = S::select(wanted, votes, zero).total().into();
                    let first = usize::from((lead > 0.0) | ((lead == 0.0) & (tags[1] < tags[0])));
                    stack[waiting] = (right - first, bounds[1 - first]);
                    stack[waiting + 1] = (left + first, bounds[first]);
                    waiting += 2;
                }
            }
            loop {
                if waiting == 0 {
                    return;
                }
                waiting -= 1;
                node = stack[waiting].0;
                if S::any(keeper.wants(stack[waiting].1, S::splat(self.least_tag(node)))) {
                    break;
                }
            }
        }
    }

    #[inline(always)]
    fn record(&self, node: usize) -> &[S::Element] {
        let length = node_length(self.axes.len());
        &self.tree.nodes[node * length..][..length]
    }

    #[inline(always)]
    fn least_tag(&self, node: usize) -> S::Element {
        self.record(node)[2 * self.axes.len()]
    }

    /// No source of `node` has a value below this, round-off included.
    #[inline(always)]
    fn bound(&self, node: usize) -> S {
        let (record, zero) = (self.record(node), constant::<S>(0.0));
        // A box's slack would hide that these all tie, and each would have to be looked at.
        if !self.periods.is_empty() && record[record.len() - 1].into() > 0.0 {
            return self.values::<1>(self.tree.start(node))[0];
        }
        let mut total = zero;
        for (index, axis) in self.axes.iter().enumerate() {
            // How far the intervals overlap from either side, which is negative across a gap.
            let below = axis.high.sub(S::splat(record[2 * index]));
            let above = S::splat(record[2 * index + 1]).sub(axis.low);
            let mut overlap = below.min(above);
            if let Some(period) = self.periods.get(index) {
                overlap = max(overlap, max(below, above).sub(S::splat(period.around)));
            }
            let gap = overlap.min(zero);
            total = gap.mul_add(gap, total);
        }
        self.distance.at(total)
    }

    /// The values of `N` sources from `start` on, by the operations of the direct loops.
    #[inline(always)]
    fn values<const N: usize>(&self, start: usize) -> [S; N] {
        let dimension = self.axes.len();
        let positions = &self.tree.positions[start * dimension..][..N * dimension];
        let mut totals = [constant::<S>(0.0); N];
        for (index, axis) in self.axes.iter().enumerate() {
            for (source, total) in totals.iter_mut().enumerate() {
                let mut delta = S::splat(positions[source * dimension + index]).sub(axis.at);
                if let Some(&Period { side, inverse, .. }) = self.periods.get(index) {
                    delta =
                        delta.mul(S::splat(inverse)).round().mul_add(S::splat(side).neg(), delta);
                }
                *total = delta.mul_add(delta, *total);
            }
        }
        for total in &mut totals {
            *total = self.distance.at(*total);
        }
        totals
    }

    /// Offers the sources of the leaf that begins at `start`.
    #[inline(always)]
    fn scan(&self, start: usize, keeper: &mut impl Keeper<S>) {
        let (values, tags) = (self.values::<LEAF>(start), &self.tree.tags[start..][..LEAF]);
        // Gathered as bits, because a branch for each source is never predicted.
        let mut wanted = 0_u32;
        for source in 0..LEAF {
            wanted |=
                u32::from(S::any(keeper.wants(values[source], S::splat(tags[source])))) << source;
        }
        wanted &= (1 << LEAF.min(self.tree.count - start)) - 1;
        while wanted != 0 {
            let source = wanted.trailing_zeros() as usize % LEAF;
            wanted &= wanted - 1;
            let is_own = self.own.equal(S::splat(tags[source]));
            keeper.keep(S::select(is_own, constant(f64::NAN), values[source]), tags[source]);
        }
    }
}
