//! Which pairs a sum visits.

use std::fmt;

use burn::tensor::backend::Backend;
use throng_math::pairs::cpu::Expansion;
use throng_math::pairs::lists::Reach;
use throng_math::pairs::{Profile, Shape};

use super::mapped::Bound;
use crate::backend::{PairJob, Traversal, formula_error};
use crate::{Error, Precision, Result};

/// How a sum finds its pairs. It is chosen apart from the formula.
///
/// ```
/// use throng::prelude::*;
///
/// let bodies = Bodies::<Cpu>::plummer(2000, Key::new(7), &Default::default())?;
/// let gravity = Gravity::new().with_method(Method::Tree { theta: 0.4 });
/// assert!(gravity.sampled_error(&bodies, 100, Key::new(8))? < 2e-3);
/// # Ok::<(), throng::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Method {
    /// Every pair, in O(n m) time.
    #[default]
    Direct,
    /// Only the sources in nearby cells, for a formula with a cutoff. The result is that of
    /// `Direct`, to round-off: no pair within the cutoff is missed, and cells have no fixed capacity.
    Cells,
    /// The approximation of Barnes and Hut, in O(n log m) time: a distant cell counts as one source
    /// at its centre of mass. It is for sums with one weight a source, none negative, in open space
    /// of up to three dimensions. It has no gradient. Sources' values are taken to be lengths, such as
    /// softenings: a cell has their mean, and is opened sooner the more they differ.
    Tree {
        /// The opening angle, from 0, which is exact, to 1.
        theta: f64,
    },
    /// Distant cells act as wholes, to the accuracy given to [`Method::multipole`]. It is for the three
    /// sums of any smooth [`Radial`](crate::formula::Radial) formula, with weights of any sign, in open
    /// space of up to three dimensions, and it has gradients. The time is O(n + m) on the CPU, and
    /// O(n log m) on a GPU.
    Multipole(Multipole),
}

/// The settings of [`Method::Multipole`], which [`Method::multipole`] makes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Multipole {
    accuracy: f64,
}

impl Method {
    /// The multipole method. The root mean square of the targets' own relative errors is at most
    /// `accuracy`, which is from 1e-12, or 1e-6 in f32, to 0.1. A sum that cancels counts as being as
    /// large as a share of what random signs would leave: on the CPU a tenth, or a hundredth for a vector,
    /// and on a GPU the whole. Each sum is checked on 64 targets, and is an error if
    /// it stays short of the accuracy.
    ///
    /// ```
    /// use throng::prelude::*;
    ///
    /// let bodies = Bodies::<Cpu>::plummer(5000, Key::new(7), &Default::default())?;
    /// let gravity = Gravity::new().with_method(Method::multipole(1e-4));
    /// assert!(gravity.sampled_errors(&bodies, 100, Key::new(8))?.rms < 1e-4);
    ///
    /// let pairs = Pairs::within(bodies.positions())?.with_method(Method::multipole(1e-4));
    /// let density = pairs.map_fn(|r2| (r2 + 1.0).recip()).sum()?;
    /// assert_eq!(density.dims(), [5000, 1]);
    /// # Ok::<(), throng::Error>(())
    /// ```
    pub const fn multipole(accuracy: f64) -> Self {
        Self::Multipole(Multipole { accuracy })
    }

    /// Whether distant sources are merged.
    pub(crate) fn merges(self) -> bool {
        matches!(self, Self::Tree { .. } | Self::Multipole(_))
    }
}

// Checkpoints hold this text, so it must never change.
impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Direct => f.write_str("direct"),
            Self::Cells => f.write_str("cells"),
            Self::Tree { theta } => write!(f, "tree, theta {theta}"),
            Self::Multipole(Multipole { accuracy }) => {
                write!(f, "multipole, accuracy {accuracy:e}")
            }
        }
    }
}

impl<B: Backend, const D: usize> Bound<B, D> {
    /// Fails unless the method is direct, as `reduction` needs.
    pub(super) fn check_direct(&self, reduction: &str) -> Result<()> {
        self.pairs.check_no_edges(reduction)?;
        match self.pairs.method {
            Method::Direct => Ok(()),
            method => Err(Error::Unsupported(format!(
                "`{reduction}` visits every pair, but the method is {method}; use `Method::Direct`"
            ))),
        }
    }

    /// The same, and fails if there is a cutoff.
    pub(super) fn check_unlisted(&self, reduction: &str) -> Result<()> {
        self.check_direct(reduction)?;
        if self.cutoff.is_some_and(f64::is_finite) {
            return Err(Error::Unsupported(format!(
                "`{reduction}` cannot take a cutoff, because the zeros beyond it would count; use `R::select` in the formula"
            )));
        }
        Ok(())
    }

    /// Fails unless the cutoff is positive, and a pair has only one image within it.
    pub(super) fn check_cutoff(&self) -> Result<()> {
        let Some(cutoff) = self.cutoff else { return Ok(()) };
        if cutoff.is_nan() || cutoff <= 0.0 {
            return Err(Error::Invalid(format!("the cutoff is {cutoff}, but must be above 0")));
        }
        match self
            .pairs
            .sides
            .iter()
            .flatten()
            .find(|&&side| cutoff.is_finite() && 2.0 * cutoff > side)
        {
            Some(side) => Err(Error::Invalid(format!(
                "the cutoff {cutoff} is more than half the box's side {side}, so a body would reach two images of \
                 another; use a larger box or a shorter cutoff"
            ))),
            None => Ok(()),
        }
    }

    /// The traversal of a sum with this many `weights` a source.
    pub(super) fn traversal(&self, weights: usize) -> Result<Traversal> {
        let (pairs, cutoff) = (&self.pairs, self.cutoff.filter(|cutoff| cutoff.is_finite()));
        let refuse = |reason: &str| {
            Err(Error::Unsupported(format!("the method is {}, but {reason}", pairs.method)))
        };
        match (pairs.method, cutoff) {
            (Method::Direct, _) => Ok(Traversal::Direct),
            _ if pairs.sizes()[0] > 1 => refuse("a batch of systems needs the direct method"),
            _ if pairs.engine.recorded && B::ad_enabled(&pairs.tables[0].positions.device()) => {
                refuse(
                    "its lists would cut the recorded gradient; use `Pairs::new`, or the direct method",
                )
            }
            (Method::Cells, None) => refuse("it needs a cutoff; set one, or use another method"),
            (Method::Cells, Some(cutoff)) => {
                let side =
                    |axis: usize| pairs.sides.as_ref().and_then(|sides| sides.get(axis).copied());
                let sides = [0, 1, 2].map(|axis| side(axis).unwrap_or(f64::INFINITY));
                Ok(Traversal::Listed(Reach::Cutoff { cutoff, sides }))
            }
            (_, Some(_)) => refuse("with a cutoff, cells are exact and faster"),
            (Method::Tree { theta }, _) if !(0.0..=1.0).contains(&theta) => {
                refuse("theta must be from 0 to 1")
            }
            _ if pairs.sides.is_some() || pairs.tables[0].positions.dims()[2] > 3 => {
                refuse("a tree needs open space of up to three dimensions; use the direct method")
            }
            // `expansion` needs the plan.
            (Method::Multipole(_), _) => Ok(Traversal::Direct),
            _ if weights != 1 => {
                refuse("a tree needs one weight a source, to find centres of mass")
            }
            (Method::Tree { theta }, _) => Ok(Traversal::Listed(Reach::Angle(theta))),
        }
    }

    /// Whether its sums are made by the multipole method.
    pub(super) fn is_expanded(&self) -> bool {
        matches!(self.pairs.method, Method::Multipole(_)) && self.pairs.edges.is_none()
    }

    /// What `job` is then expanded by. Its term is of this `shape`, and of a formula that may be `radial`.
    pub(super) fn expansion(&self, job: &PairJob, shape: Shape, radial: bool) -> Result<Expansion> {
        let method @ Method::Multipole(Multipole { accuracy }) = self.pairs.method else {
            unreachable!("no other method expands")
        };
        let refuse =
            |reason: &str| Err(Error::Unsupported(format!("the method is {method}, but {reason}")));
        if !(1e-12..=0.1).contains(&accuracy) {
            return refuse("the accuracy must be from 1e-12 to 0.1");
        }
        if job.precision == Precision::F32 && accuracy < 1e-6 {
            return refuse("f32 has no accuracy below 1e-6; use f64");
        }
        if !(radial || self.softened) {
            return refuse(
                "it needs a formula of the distance alone; use `map` or `map_fn`, or the direct method",
            );
        }
        let profile = Profile::of_term(&job.trace, job.layout)
            .map_err(|why| formula_error(job.name[1], &why))?;
        Ok(Expansion { profile, shape, accuracy })
    }
}
