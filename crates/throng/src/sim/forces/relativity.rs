//! The turning of orbits by general relativity.

use burn::tensor::Tensor;

use super::pair::{self, BodySum, Central, Character, PairForce};
use super::{Bodies, ForceLaw, ForceTerm, PairLaw, Record};
use crate::formula::{Output, Pair, Pairwise, Real, Scaling, Units};
use crate::pairs::{Method, Pairs};
use crate::{Error, Result, ThrongBackend};

/// What general relativity adds to [`Gravity`](super::Gravity) around a dominant mass, or in a binary.
///
/// Each pair has the energy −3 G² mᵢ mⱼ (mᵢ + mⱼ) / (c r)², after Nobili and Roxburgh (1986). That turns an
/// orbit of any eccentricity by Einstein's 6π G M / (c² a (1 − e²)) in each period, and suits symplectic
/// integrators. The period itself is off by a few times G M / (c² a), and nothing is radiated.
///
/// ```
/// use throng::prelude::*;
/// use throng::sim::{Relativity, WisdomHolman};
///
/// // These planets are in au and years, and their masses include G.
/// let planets = Bodies::<Cpu>::solar_system((&Default::default(), Precision::F64))?;
/// let force = (Gravity::new(), Relativity::new(63_241.08));
/// let mut sim = Simulation::new(planets, force, WisdomHolman::new(0.01))?;
/// let before = sim.energy()?;
/// sim.run_until(10.0)?;
/// assert!((sim.energy()? / before - 1.0).abs() < 1e-10);
/// # Ok::<(), throng::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Relativity {
    speed_of_light: f64,
    constant: f64,
}

impl Relativity {
    /// With this speed of light in your units, and G = 1.
    pub const fn new(speed_of_light: f64) -> Self {
        Self { speed_of_light, constant: 1.0 }
    }

    /// Sets the gravitational constant G, which must be that of the gravity beside it.
    pub const fn with_constant(self, constant: f64) -> Self {
        Self { constant, ..self }
    }

    /// The pairs, with G m / c² of each body as its value.
    fn pairs<B: ThrongBackend>(
        &self,
        bodies: &Bodies<B>,
        sources: Option<&Bodies<B>>,
    ) -> Result<Pairs<B>> {
        let Self { speed_of_light, constant } = *self;
        if !(speed_of_light.is_finite() && speed_of_light > 0.0 && constant.is_finite()) {
            return Err(Error::Invalid(format!(
                "the speed of light is {speed_of_light} and G is {constant}, but both must be finite, and the speed above 0"
            )));
        }
        let lengths = |set: &Bodies<B>| match set.is_empty() {
            true => set.mass_column(),
            false => set.mass_column() * (constant / speed_of_light / speed_of_light),
        };
        let pairs = bodies.pairs_or_with(sources)?.with_target_values(lengths(bodies))?;
        pairs.with_source_values(lengths(sources.unwrap_or(bodies)))
    }

    #[inline(never)]
    fn shares<B: ThrongBackend>(
        &self,
        bodies: &Bodies<B>,
        sources: Option<&Bodies<B>>,
    ) -> Result<Vec<f64>> {
        let energies = self.pairs(bodies, sources)?.map_rows(LengthsOver::<2>, []).interpreted();
        let sum =
            energies.weighted(sources.unwrap_or(bodies).mass_column(), -3.0 * self.constant)?;
        BodySum { sum, by_mass: true }.shares(bodies, sources, &bodies.host_masses()?)
    }
}

/// The sum of the two bodies' values, over their distance to the power 2 or 4.
#[derive(Clone)]
struct LengthsOver<const POWER: i32>;

impl<const POWER: i32> Pairwise<0> for LengthsOver<POWER> {
    #[inline]
    fn eval<R: Real>(&self, pair: &impl Pair<R>, []: [R; 0]) -> impl Output<R> {
        let inverse = pair.r2().recip();
        let once = (pair.target_value(0) + pair.source_value(0)) * inverse;
        if POWER == 4 { once * inverse } else { once }
    }

    fn scaling(&self) -> Option<Scaling<0>> {
        let scaling = Scaling::new(Units::new(1 - POWER, 0), []).with_room(12);
        Some(scaling.with_values(&[Units::LENGTH], &[Units::LENGTH]))
    }
}

impl<B: ThrongBackend> Central<B> for Relativity {
    #[inline(never)]
    fn force(&self, bodies: &Bodies<B>, sources: Option<&Bodies<B>>) -> Result<PairForce<B>> {
        let pulls = self.pairs(bodies, sources)?.map_rows(LengthsOver::<4>, []);
        let masses = sources.unwrap_or(bodies).mass_column();
        Ok(PairForce::new(pulls, masses, 6.0 * self.constant)?.by_mass())
    }

    fn character(&self) -> Character {
        Character::plain(Method::Direct)
    }
}

impl<B: ThrongBackend> ForceLaw<B> for Relativity {
    fn accelerations(&self, bodies: &Bodies<B>) -> Result<Tensor<B, 2>> {
        pair::accelerations(self, bodies, None)
    }

    fn energies(&self, bodies: &Bodies<B>) -> Result<Vec<f64>> {
        self.shares(bodies, None)
    }

    fn virial(&self, bodies: &Bodies<B>) -> Result<f64> {
        Ok(2.0 * self.shares(bodies, None)?.iter().sum::<f64>())
    }

    fn record(&self) -> Result<Record> {
        Ok(Record::new("relativity")
            .with_setting("speed of light", self.speed_of_light)
            .with_setting("constant", self.constant))
    }

    fn force_terms(&self) -> Option<Vec<ForceTerm<'_, B>>> {
        Some(vec![ForceTerm::Pairs(self)])
    }
}

impl<B: ThrongBackend> PairLaw<B> for Relativity {
    fn accelerations_from(&self, bodies: &Bodies<B>, sources: &Bodies<B>) -> Result<Tensor<B, 2>> {
        pair::accelerations(self, bodies, Some(sources))
    }

    fn energies_from(&self, bodies: &Bodies<B>, sources: &Bodies<B>) -> Result<Vec<f64>> {
        self.shares(bodies, Some(sources))
    }
}
