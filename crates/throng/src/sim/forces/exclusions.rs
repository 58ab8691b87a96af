//! Pairs of bodies that a law leaves out, as columns that a formula can test.
//!
//! Each source has a label, and each target a few ranges of labels: those of its excluded partners.
//! The labels are chosen so that the ranges are few. A chain or a small molecule needs one.

use super::{Bodies, Record};
use crate::backend::upload;
use crate::formula::{Output, Pair, Pairwise, Radial, Real, Scaling};
use crate::pairs::{Method, Pairs};
use crate::{Error, Precision, Result, ThrongBackend};

/// Every pair is tested against this many ranges at most.
const MAX_RANGES: usize = 32;
/// f32 holds every whole number up to this.
const MAX_LABELS_F32: usize = 1 << 24;

/// Unordered pairs of bodies. In an ensemble they count from the start of each system, and hold in all.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Exclusions {
    /// Sorted and distinct, each with the lesser body first.
    pairs: Vec<[usize; 2]>,
}

impl Exclusions {
    pub(super) const NONE: Self = Self { pairs: Vec::new() };

    /// These and `pairs` as well.
    pub(super) fn and(mut self, pairs: &[[usize; 2]]) -> Self {
        self.pairs.extend(pairs.iter().map(|&[a, b]| [a.min(b), a.max(b)]));
        self.pairs.sort_unstable();
        self.pairs.dedup();
        self
    }

    /// Each pair once, with the lesser body first.
    pub(super) fn pairs(&self) -> &[[usize; 2]] {
        &self.pairs
    }

    /// `record` with these as a setting, if there are any.
    pub(super) fn recorded(&self, record: Record) -> Record {
        match self.pairs() {
            [] => record,
            pairs => record.with_setting("exclusions", summary(pairs)),
        }
    }

    /// Fails if there are any, because they tie the law to one set of bodies.
    pub(super) fn check_divisible(&self) -> Result<()> {
        if self.pairs.is_empty() {
            return Ok(());
        }
        Err(Error::Unsupported(
            "exclusions name bodies by their index, which means nothing between two sets of bodies, \
             as under MPI; run all bodies as one set, or use no exclusions"
                .into(),
        ))
    }

    /// Gives `pairs`, which are those of `bodies` by `method`, the values that the test reads. They
    /// follow the `first` values that the targets and the sources have already. Without exclusions
    /// nothing changes, and there is no test.
    #[inline(never)]
    pub(super) fn attach<B: ThrongBackend>(
        &self,
        pairs: Pairs<B>,
        first: [usize; 2],
        (bodies, sources, method): (&Bodies<B>, Option<&Bodies<B>>, Method),
    ) -> Result<(Pairs<B>, Option<Excluded>)> {
        if self.pairs.is_empty() {
            return Ok((pairs, None));
        }
        if sources.is_some() {
            self.check_divisible()?;
        }
        if method.merges() {
            return Err(Error::Unsupported(
                "a tree merges bodies, so it cannot take exclusions; use the direct method or cells"
                    .into(),
            ));
        }
        let (systems, on) = (bodies.systems(), bodies.placement());
        let each = bodies.len() / systems;
        check_pairs("exclusion", &self.pairs, each)?;
        if on.precision == Precision::F32 && each > MAX_LABELS_F32 {
            return Err(Error::TooLarge(format!(
                "in f32, exclusions can tell {MAX_LABELS_F32} bodies apart, but there are {each}; use f64"
            )));
        }
        let Labelled { labels, ranges } = Labelled::fewest(&self.pairs, each);
        let (body, most) = widest(&ranges);
        if most > MAX_RANGES {
            return Err(Error::TooLarge(format!(
                "the partners excluded from body {body} fall into {most} separate ranges of bodies, and at \
                 most {MAX_RANGES} can be tested; exclude fewer, or number each molecule's bodies in a row"
            )));
        }
        // No label lies from 1 to 0.
        let padded = |own: &Vec<[usize; 2]>| {
            own.clone().into_iter().chain(std::iter::repeat([1, 0])).take(most).flatten()
        };
        let bounds: Vec<f64> = ranges.iter().flat_map(padded).map(|label| label as f64).collect();
        let labels: Vec<f64> = labels.into_iter().map(|label| label as f64).collect();
        let pairs = pairs
            .with_target_values(upload(bounds.repeat(systems), [bodies.len(), 2 * most], &on))?
            .with_source_values(upload(labels.repeat(systems), [bodies.len(), 1], &on))?;
        Ok((pairs, Some(Excluded { first, ranges: most })))
    }
}

/// Fails unless each of `pairs`, a `what`, joins two different ones of this many `bodies`.
pub(super) fn check_pairs(what: &str, pairs: &[[usize; 2]], bodies: usize) -> Result<()> {
    match pairs.iter().find(|&&[a, b]| a == b || a.max(b) >= bodies) {
        None => Ok(()),
        Some([a, b]) if a == b => Err(Error::Invalid(format!(
            "the {what} [{a}, {b}] pairs a body with itself; name two different bodies"
        ))),
        Some([a, b]) => Err(Error::Invalid(format!(
            "the {what} [{a}, {b}] names a body that is not there: a system has {bodies}, counted from 0"
        ))),
    }
}

/// The number of `pairs` and their FNV-1a hash. Checkpoints hold this text, so it must never change.
pub(super) fn summary(pairs: &[[usize; 2]]) -> String {
    let bytes = pairs.as_flattened().iter().flat_map(|&body| (body as u64).to_le_bytes());
    let digest = bytes.fold(0xcbf2_9ce4_8422_2325_u64, |digest, byte| {
        (digest ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    });
    format!("{} pairs with the digest {digest:016x}", pairs.len())
}

/// Each body's label, and the first and last label of each range of its partners.
struct Labelled {
    labels: Vec<usize>,
    ranges: Vec<Vec<[usize; 2]>>,
}

/// A body with the most ranges, and their number.
fn widest(ranges: &[Vec<[usize; 2]>]) -> (usize, usize) {
    ranges.iter().map(Vec::len).enumerate().max_by_key(|&(_, count)| count).unwrap_or((0, 0))
}

impl Labelled {
    /// The better of two labellings: the bodies' own order, and that of a breadth-first search,
    /// which brings together molecules whose bodies are scattered, and the partners of a hub.
    fn fewest(pairs: &[[usize; 2]], bodies: usize) -> Self {
        let mut partners = vec![Vec::new(); bodies];
        for &[a, b] in pairs {
            partners[a].push(b);
            partners[b].push(a);
        }
        let given = Self::new(&partners, (0..bodies).collect());
        if widest(&given.ranges).1 == 1 {
            return given;
        }
        // From a body with few partners, a chain is walked from its end.
        let mut starts: Vec<usize> = (0..bodies).collect();
        starts.sort_by_key(|&body| partners[body].len());
        let (mut labels, mut order, mut next) = (vec![usize::MAX; bodies], Vec::new(), 0);
        for start in starts {
            let mut found = &[start][..];
            loop {
                for &body in found {
                    if labels[body] == usize::MAX {
                        labels[body] = order.len();
                        order.push(body);
                    }
                }
                let Some(&body) = order.get(next) else { break };
                (found, next) = (&partners[body], next + 1);
            }
        }
        let searched = Self::new(&partners, labels);
        if widest(&searched.ranges).1 < widest(&given.ranges).1 { searched } else { given }
    }

    fn new(partners: &[Vec<usize>], labels: Vec<usize>) -> Self {
        let of = |(partners, &own): (&Vec<usize>, &usize)| {
            // A body never meets itself, so its own label may join two ranges.
            let mut sorted: Vec<_> =
                partners.iter().map(|&body| labels[body]).chain([own]).collect();
            sorted.sort_unstable();
            let runs = sorted.chunk_by(|a, b| a + 1 == *b).filter(|run| *run != [own]);
            runs.map(|run| [run[0], run[run.len() - 1]]).collect()
        };
        Self { ranges: partners.iter().zip(&labels).map(of).collect(), labels }
    }
}

/// The test of whether a pair is excluded. It gives the same from both sides.
#[derive(Clone, Copy, Debug)]
pub(super) struct Excluded {
    /// Where its values start among the target's and among the source's.
    first: [usize; 2],
    ranges: usize,
}

impl Excluded {
    /// `value`, or 0 if `pair` is excluded, even where `value` is not finite.
    #[inline(always)]
    pub(super) fn or<R: Real>(&self, pair: &impl Pair<R>, value: R) -> R {
        R::select(self.holds(pair), R::literal(0.0), value)
    }

    #[inline(always)]
    fn holds<R: Real>(&self, pair: &impl Pair<R>) -> R::Mask {
        let mut found = self.within(pair, 0);
        for range in 1..self.ranges {
            found = found | self.within(pair, range);
        }
        found
    }

    #[inline(always)]
    fn within<R: Real>(&self, pair: &impl Pair<R>, range: usize) -> R::Mask {
        let (label, column) = (pair.source_value(self.first[1]), self.first[0] + 2 * range);
        pair.target_value(column).lower_equal(label)
            & label.lower_equal(pair.target_value(column + 1))
    }
}

/// A function of distance that is 0 for excluded pairs. Map it with `map_rows`.
#[derive(Clone)]
pub(super) struct Excluding<F>(pub F, pub Excluded);

impl<F: Radial<P>, const P: usize> Pairwise<P> for Excluding<F> {
    #[inline]
    fn eval<R: Real>(&self, pair: &impl Pair<R>, parameters: [R; P]) -> impl Output<R> {
        self.1.or(pair, self.0.eval(pair.r2(), parameters))
    }

    /// Labels are pure numbers.
    fn scaling(&self) -> Option<Scaling<P>> {
        Some(self.0.scaling()?.with_values(&[], &[]))
    }
}
