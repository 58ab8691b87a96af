//! A force between listed pairs of bodies.

use std::fmt;
use std::sync::Arc;

use burn::tensor::Tensor;

use super::exclusions::{check_pairs, summary};
use super::pair::{self, BodySum, Central, Character, PairForce};
use super::springs::{Shape, Spring};
use super::{Bodies, ForceLaw, ForceTerm, Record};
use crate::backend::read;
use crate::formula::Radial;
use crate::pairs::{Method, Pairs, Parameters, Sum};
use crate::{Error, Result, ThrongBackend};

/// Bonds of one kind, each between two bodies, in O(n + bonds) time. For several kinds, add several laws.
///
/// List each bond once, in either order; one that is listed twice acts twice. In a periodic box a
/// bond joins the nearest images. In an ensemble, bodies count from the start of each system, and
/// every system has the same bonds. Other laws still act between bonded bodies, unless they
/// [exclude](super::LennardJones::with_exclusions) them.
///
/// ```
/// use throng::prelude::*;
/// use throng::sim::Bonds;
///
/// let atoms = Bodies::<Cpu>::from_slices(&[[0.0], [2.0], [3.0]], &[[0.0]; 3], &[1.0; 3], &Default::default())?;
/// let chain = Bonds::harmonic(&[[0, 1], [1, 2]], 10.0, 1.0);
/// assert_eq!(chain.energies(&atoms)?, [2.5, 2.5, 0.0]);
/// # Ok::<(), throng::Error>(())
/// ```
///
/// Indices mean nothing between two sets of bodies, so it is no [`PairLaw`](super::PairLaw), and
/// cannot run under MPI:
///
/// ```compile_fail,E0277
/// # use throng::{Cpu, sim::{Bonds, PairLaw}};
/// fn spread(_: impl PairLaw<Cpu>) {}
/// spread(Bonds::<Cpu>::harmonic(&[[0, 1]], 10.0, 1.0));
/// ```
#[derive(Clone)]
#[must_use]
pub struct Bonds<B: ThrongBackend> {
    pairs: Arc<[[usize; 2]]>,
    spring: Arc<dyn Spring<B>>,
    built_in: Option<BuiltIn>,
}

#[derive(Clone, Copy, Debug)]
struct BuiltIn {
    shape: Shape,
    stiffness: f64,
    length: f64,
}

impl<B: ThrongBackend> fmt::Debug for Bonds<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Bonds");
        fields
            .field("bonds", &self.pairs.len())
            .field("built_in", &self.built_in)
            .finish_non_exhaustive()
    }
}

impl<B: ThrongBackend> Bonds<B> {
    /// Each of `pairs` has the energy ½ k (r − r₀)², where k is the `stiffness` and r₀ the `length`.
    pub fn harmonic(pairs: &[[usize; 2]], stiffness: f64, length: f64) -> Self {
        Self::of(pairs, BuiltIn { shape: Shape::Harmonic, stiffness, length })
    }

    /// Each of `pairs` has the energy −½ K R₀² ln(1 − r² / R₀²), where K is the `stiffness` and R₀
    /// is `longest`. It only attracts: Kremer and Grest's bond adds a repulsive [`LennardJones`](super::LennardJones).
    ///
    /// A bond of length R₀ or more is an [`Error::NonFiniteBody`] that names it.
    pub fn fene(pairs: &[[usize; 2]], stiffness: f64, longest: f64) -> Self {
        Self::of(pairs, BuiltIn { shape: Shape::Fene, stiffness, length: longest })
    }

    /// Each of `pairs` has the `energy` u(r²), as in [`Potential`](super::Potential). Parameters that
    /// are given as a tensor can have a gradient.
    pub fn new<F: Radial<P>, const P: usize>(
        pairs: &[[usize; 2]],
        energy: F,
        parameters: impl Into<Parameters<B, P>>,
    ) -> Self {
        Self { pairs: pairs.into(), spring: Arc::new((energy, parameters.into())), built_in: None }
    }

    #[inline(never)]
    fn of(pairs: &[[usize; 2]], built_in: BuiltIn) -> Self {
        Self { built_in: Some(built_in), ..Self::new(pairs, built_in.shape, [built_in.length]) }
    }

    /// What the spring's results are multiplied by. It is kept apart so that it need not fit in f32.
    fn stiffness(&self) -> f64 {
        self.built_in.map_or(1.0, |built_in| built_in.stiffness)
    }

    /// Each bond from both its ends.
    fn edges(&self, bodies: &Bodies<B>) -> Result<Pairs<B>> {
        check_pairs("bond", &self.pairs, bodies.len() / bodies.systems())?;
        if let Some(BuiltIn { shape, stiffness, length }) = self.built_in {
            let valid = |number: f64| number.is_finite() && number >= 0.0;
            if !valid(stiffness) || !valid(length) || (shape == Shape::Fene && length == 0.0) {
                return Err(Error::Invalid(format!(
                    "the bonds' stiffness is {stiffness} and their length {length}, but both must be finite and \
                     not negative, and a FENE length above 0"
                )));
            }
            if let Some(side) =
                bodies.box_sides().into_iter().flatten().find(|&&side| 2.0 * length > side)
            {
                return Err(Error::Invalid(format!(
                    "the bonds' length {length} is more than half the box's side {side}, so a bond would \
                     jump to another image; use a larger box"
                )));
            }
        }
        let edges: Vec<_> = self.pairs.iter().flat_map(|&[a, b]| [[a, b], [b, a]]).collect();
        let span = self.built_in.map(|built_in| built_in.length).filter(|&length| length > 0.0);
        bodies.pairs()?.with_host_edges(&edges, span)
    }

    /// Each body's half of the sum that `of` makes.
    #[inline(never)]
    fn shares(
        &self,
        bodies: &Bodies<B>,
        of: &dyn Fn(Pairs<B>, Tensor<B, 2>) -> Result<Sum<B>>,
    ) -> Result<Vec<f64>> {
        let sum = BodySum { sum: of(self.edges(bodies)?, bodies.filled(1.0))?, by_mass: false };
        let shares = sum.shares(bodies, None, &vec![self.stiffness(); bodies.len()]);
        shares.map_err(|error| self.explain(bodies, error))
    }

    /// The longest bond of `body`: its index and its length.
    fn longest_of(&self, bodies: &Bodies<B>, body: usize) -> Result<Option<(usize, f64)>> {
        let (positions, d, each) =
            (read(bodies.positions())?, bodies.dimension(), bodies.len() / bodies.systems());
        let positions = &positions[body / each * each * d..];
        let length = |[a, b]: [usize; 2]| {
            let apart = |axis: usize| {
                let delta = positions[b * d + axis] - positions[a * d + axis];
                let side =
                    bodies.box_sides().map(|sides| sides[axis]).filter(|side| side.is_finite());
                side.map_or(delta, |side| delta - side * (delta / side).round())
            };
            (0..d).map(apart).fold(0.0, f64::hypot)
        };
        let own = self.pairs.iter().enumerate().filter(|(_, pair)| pair.contains(&(body % each)));
        Ok(own.map(|(bond, &pair)| (bond, length(pair))).max_by(|a, b| a.1.total_cmp(&b.1)))
    }
}

impl<B: ThrongBackend> Central<B> for Bonds<B> {
    #[inline(never)]
    fn force(&self, bodies: &Bodies<B>, sources: Option<&Bodies<B>>) -> Result<PairForce<B>> {
        debug_assert!(sources.is_none(), "only a `PairLaw` is given sources");
        let force = self.spring.force(self.edges(bodies)?, bodies.filled(1.0), self.stiffness())?;
        Ok(force.times(bodies.inverse_masses()?))
    }

    fn character(&self) -> Character {
        Character::plain(Method::Direct)
    }

    fn has_edges(&self) -> bool {
        true
    }

    /// A FENE bond that is too long gives infinity, so that no step has to stop and measure them.
    #[inline(never)]
    fn explain(&self, bodies: &Bodies<B>, error: Error) -> Error {
        let (
            Some(BuiltIn { shape: Shape::Fene, length: most, .. }),
            &Error::NonFiniteBody { body, .. },
        ) = (self.built_in, &error)
        else {
            return error;
        };
        match self.longest_of(bodies, body) {
            // The device has rounded the length in its own way.
            Ok(Some((bond, length))) if length >= 0.99 * most => {
                let ([a, b], each) = (self.pairs[bond], bodies.len() / bodies.systems());
                let system = if each < bodies.len() {
                    format!(" of system {}", body / each)
                } else {
                    String::new()
                };
                let message = format!(
                    "FENE bond {bond}, between bodies {a} and {b}{system} (counted from 0), is {length} long, but must \
                     be shorter than {most}; start them closer, or try a smaller step"
                );
                Error::NonFiniteBody { body, step: None, message }
            }
            _ => error,
        }
    }
}

impl<B: ThrongBackend> ForceLaw<B> for Bonds<B> {
    fn accelerations(&self, bodies: &Bodies<B>) -> Result<Tensor<B, 2>> {
        pair::accelerations(self, bodies, None)
    }

    fn energies(&self, bodies: &Bodies<B>) -> Result<Vec<f64>> {
        self.shares(bodies, &|pairs, ones| self.spring.energy(pairs, ones))
    }

    fn virial(&self, bodies: &Bodies<B>) -> Result<f64> {
        Ok(self.shares(bodies, &|pairs, ones| self.spring.virial(pairs, ones))?.iter().sum())
    }

    /// Of a formula of your own, only the parameters can be kept.
    fn record(&self) -> Result<Record> {
        let record = match self.built_in {
            Some(BuiltIn { shape, stiffness, length }) => {
                Record::new(if shape == Shape::Fene { "fene bonds" } else { "harmonic bonds" })
                    .with_setting("stiffness", stiffness)
                    .with_setting("length", length)
            }
            None => (0..)
                .zip(self.spring.parameters()?)
                .fold(Record::new("bonds"), |record, (index, value)| {
                    record.with_setting(&format!("parameter {index}"), value)
                }),
        };
        Ok(record.with_setting("bonds", summary(&self.pairs)))
    }

    fn force_terms(&self) -> Option<Vec<ForceTerm<'_, B>>> {
        Some(vec![ForceTerm::Pairs(self)])
    }
}
