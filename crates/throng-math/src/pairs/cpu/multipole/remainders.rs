//! How wrong a profile's Taylor series is, found by trying it along a line at many distances.
//!
//! Nothing is assumed of the formula. Sizes are kept as [levels](level), so a test is one comparison.

use super::series::{self, BATCH};
use crate::lanes::Isa;
use crate::pairs::{Profile, Shape};

/// The highest degree of a series.
pub(super) const MAX_DEGREE: usize = 14;
const TERMS: usize = MAX_DEGREE + 1;
/// Reaches are rounded up to whole steps of the distance.
const STEP: f64 = 1.0 / 32.0;
const REACHES: usize = 30;
/// With this many steps the reaches of neighbouring distances overlap.
const OVERLAP: usize = 4;
/// A squared distance without these bits is that of a node, of which there are two in each octave.
const FINE_BITS: u32 = 51;
pub(super) const LEVEL_OF_ONE: i32 = 1023 * 8;

/// Eight times the binary logarithm of a size, roughly, plus [`LEVEL_OF_ONE`]. NaN is the highest.
#[inline(always)]
pub(super) fn level(size: f64) -> i32 {
    (size.abs().to_bits() >> 49) as i32
}

/// The level of the error in leaving a source out, and then of that in the series of each degree.
pub(super) type Errors = [i16; 1 + TERMS];

pub(super) struct Remainders {
    /// Whether the term falls as that of gravity does, at every distance.
    pub is_newtonian: bool,
    first: usize,
    /// The size of a term of weight 1 at each node.
    values: Vec<f64>,
    /// For the distances between each node and the next, and for each reach.
    errors: Vec<[Errors; REACHES]>,
}

/// What a series has to cover.
#[derive(Clone, Copy)]
pub(super) struct Span {
    /// The squared distance that it is about, and how far it must reach from there at the most.
    pub squared: f64,
    pub reach: f64,
    /// That reach and the usual one, in whole steps.
    steps: [u32; 2],
}

impl Span {
    #[inline(always)]
    pub(super) fn new(squared: f64, [reach, usual]: [f64; 2]) -> Self {
        let unit = 1.0 / (STEP * squared.sqrt());
        Self { squared, reach, steps: [(reach * unit) as u32, (usual * unit) as u32] }
    }
}

fn node(squared: f64) -> usize {
    (squared.to_bits() >> FINE_BITS) as usize
}

fn square_at(node: usize) -> f64 {
    f64::from_bits((node as u64) << FINE_BITS)
}

/// The series in τ of a term along the line at the distance r (1 + τ), from that of the profile in
/// t = (1 + τ)² − 1. The last coefficient is right only below the second rank.
fn along<const N: usize>(shape: Shape, r: f64, profile: [f64; N]) -> [f64; N] {
    let mut series = [0.0; N];
    for coefficient in profile.into_iter().rev() {
        for k in (1..N).rev() {
            series[k] = 2.0 * series[k - 1] + if k > 1 { series[k - 2] } else { 0.0 };
        }
        series[0] = coefficient;
    }
    let get = |k: usize| series.get(k).copied().unwrap_or(0.0);
    std::array::from_fn(|k| match shape {
        Shape::Scalar => get(k),
        Shape::Vector => r * (get(k) + get(k.wrapping_sub(1))),
        Shape::Matrix => (k + 1) as f64 * (get(k + 1) + get(k)),
    })
}

/// The sizes of the same at a step r τ to one side, where t = τ². A term such as r itself is straight
/// along the line, and bends only here.
fn across<const N: usize>(shape: Shape, r: f64, profile: [f64; N]) -> [f64; N] {
    std::array::from_fn(|k| match shape {
        Shape::Scalar if k % 2 == 1 => 0.0,
        Shape::Scalar => profile[k / 2].abs(),
        Shape::Vector => r * profile[k / 2].abs(),
        Shape::Matrix => (k + 1) as f64 * profile[k.div_ceil(2)].abs(),
    })
}

/// Both series of a term at each of these squared distances.
fn expand<const N: usize>(
    (isa, profile, shape, parameters): (Isa, &Profile, Shape, &[f64]),
    squares: &[f64],
) -> Result<[Vec<[f64; N]>; 2], String> {
    let trace = profile.trace.taylor(N)?;
    let (mut series, mut all) = (series::new(isa, &trace, parameters), (Vec::new(), Vec::new()));
    let mut found = [[0.0; BATCH]; N];
    for part in squares.chunks(BATCH) {
        series.expand(&[std::array::from_fn(|lane| part[lane % part.len()]); 2], &mut found);
        let one = |(lane, square): (usize, &f64)| {
            let (r, profile) = (square.sqrt(), std::array::from_fn(|k| found[k][lane]));
            (along(shape, r, profile), across(shape, r, profile))
        };
        all.extend(part.iter().enumerate().map(one));
    }
    Ok(all.into())
}

/// The errors to expect between two cells, given the worst on a line.
fn typical(mut errors: Errors, degree: usize) -> Errors {
    // Few pairs lie along the line, and the fewer the higher the degree. But the errors of the lowest
    // degrees have a trend, and so add up faster.
    let mut discount = 1.0;
    for (k, error) in errors.iter_mut().enumerate().take(degree + 2) {
        discount *= if k > 0 { k as f64 / (k as f64 + 0.5) } else { 1.0 };
        let trend = [25.0, 5.0, 2.2, 1.7, 1.5].get(k).unwrap_or(&1.25);
        if *error > 0 {
            *error = error.saturating_add((level(discount * trend) - LEVEL_OF_ONE) as i16);
        }
    }
    // A series may be taken further than was needed, so each degree answers for those above.
    let last = errors[degree + 1];
    errors[degree + 1..].fill(last);
    (1..=degree).rev().for_each(|k| errors[k] = errors[k].max(errors[k + 1]));
    errors
}

impl Remainders {
    /// For the distances in `range`, and series up to the `degree` that is given for whether the term
    /// [is Newtonian](Self::is_newtonian). It fails if the profile has a jump
    /// or a kink there that is not well within `accuracy`.
    pub(super) fn new(
        formula: (Isa, &Profile, Shape, &[f64]),
        range: [f64; 2],
        degree: impl Fn(bool) -> usize,
        accuracy: f64,
    ) -> Result<Self, String> {
        let [first, last] = range.map(|r| node((r * r).clamp(1e-300, 1e300)));
        let squares: Vec<_> = (first..=last.max(first) + 1).map(square_at).collect();
        let offset = |at: usize| (1 + at / 2) as f64 * [STEP, -STEP][at % 2];
        let beside =
            |&square: &f64| (0..2 * REACHES).map(move |at| square * (1.0 + offset(at)).powi(2));
        let [truths, _] =
            expand::<2>(formula, &squares.iter().flat_map(beside).collect::<Vec<_>>())?;
        let [series, sideways] = expand::<{ TERMS + 1 }>(formula, &squares)?;
        let power = 1.0 + formula.2.rank() as f64;
        let falls = |series: &[f64; TERMS + 1]| {
            (series[1] + power * series[0]).abs() <= 1e-14 * series[0].abs()
        };
        let is_newtonian = series.iter().all(falls);
        let (degree, mut errors) = (degree(is_newtonian), Vec::new());
        for (((series, truths), square), sideways) in
            series.iter().zip(truths.chunks(2 * REACHES)).zip(&squares).zip(sideways)
        {
            let (mut worst, mut rows) = ([0; 1 + TERMS], [[0; 1 + TERMS]; REACHES]);
            // A matrix can be 0 along the line, and not across it.
            let size = series[0].abs().max(sideways[0]);
            worst[0] = level(size);
            for (at, &[truth, _]) in truths.iter().enumerate() {
                let (mut left, mut power, mut tail) = (truth, 1.0, 0.0);
                worst[0] = worst[0].max(level(truth));
                for (k, coefficient) in series[..TERMS].iter().enumerate() {
                    left -= coefficient * power;
                    tail += if k + 2 < TERMS { 0.0 } else { (coefficient * power).abs() };
                    power *= offset(at);
                    let next = sideways.get(k + 2).map_or(0.0, |size| size * offset(at).abs());
                    let aside = level((sideways[k + 1] + next) * power);
                    worst[1 + k] = worst[1 + k].max(level(left)).max(aside);
                }
                // The series has settled, but not on the formula's value. Underflow is no jump.
                let slack = 0.1 * accuracy * truth.abs().max(size) + 1e-100;
                if at < 2 * OVERLAP
                    && tail <= 1e-3 * series[0].abs()
                    && left.abs() > 100.0 * tail + slack
                {
                    return Err(format!(
                        "the formula is not smooth near the distance {:.3e}, so no series reaches the accuracy; use the \
                         direct method, or a cutoff with `Method::Cells` if it is 0 from there on",
                        square.sqrt() * (1.0 + offset(at) - 0.5 * STEP.copysign(offset(at)))
                    ));
                }
                rows[at / 2] = worst.map(|level| level as i16);
            }
            errors.push(rows.map(|row| typical(row, degree)));
        }
        for at in 1..errors.len() {
            let next = errors[at];
            for (own, &next) in
                errors[at - 1].as_flattened_mut().iter_mut().zip(next.as_flattened())
            {
                *own = Some(next.max(*own)).filter(|&level| level > 0).unwrap_or(i16::MIN);
            }
        }
        errors.pop();
        Ok(Self {
            is_newtonian,
            first,
            values: series.iter().map(|series| series[0]).collect(),
            errors,
        })
    }

    /// About what a source of weight 1 adds at this `squared` distance, or 0 if that is out of range.
    #[inline]
    pub(super) fn value(&self, squared: f64) -> f64 {
        let fraction = (squared.to_bits() % (1 << FINE_BITS)) as f64 / (1_u64 << FINE_BITS) as f64;
        match self.values.get(node(squared).wrapping_sub(self.first)..) {
            Some(&[near, far, ..]) => near + fraction * (far - near),
            _ => 0.0,
        }
    }

    /// The errors for a source of weight 1 of a series over this `span`, unless that is too far.
    #[inline(always)]
    pub(super) fn errors(&self, span: &Span) -> Option<[&Errors; 2]> {
        let all = self.errors.get(node(span.squared).wrapping_sub(self.first))?;
        Some([all.get(span.steps[0] as usize)?, all.get(span.steps[1] as usize)?])
    }
}
