//! Newtonian gravity.

use burn::tensor::Tensor;
use rand::Rng;
use rayon::prelude::*;

use super::newton::{Newton, Quantity, Side};
use super::{Bodies, ForceLaw, Record, halves, pair_law};
use crate::backend::{ReadySum, read, select, zeros};
use crate::pairs::Method;
use crate::{Error, Key, Result, ThrongBackend};

/// aᵢ = G Σⱼ mⱼ (xⱼ − xᵢ) / (r² + ε²)^(3/2), in any dimension.
///
/// Where bodies have [softenings of their own](Bodies::with_softenings), (εᵢ² + εⱼ²) / 2 is added to ε².
/// Massless bodies are no sources, so n of them among m others cost O(m (m + n)). In a periodic box
/// only the nearest images act: there is no Ewald sum.
///
/// ```
/// use throng::prelude::*;
///
/// let (x, v) = ([[0.0], [2.0]], [[0.0]; 2]);
/// let bodies = Bodies::<Cpu>::from_slices(&x, &v, &[1.0, 4.0], &Default::default())?;
/// let energy: f64 = Gravity::new().with_constant(3.0).energies(&bodies)?.iter().sum();
/// assert!((energy + 6.0).abs() < 1e-5);
/// # Ok::<(), throng::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Gravity(Newton);

impl Default for Gravity {
    fn default() -> Self {
        Self::new()
    }
}

impl Gravity {
    /// G = 1, no softening, and every pair summed directly.
    pub const fn new() -> Self {
        Self(Newton::UNIT)
    }

    /// Sets the gravitational constant G.
    pub const fn with_constant(self, constant: f64) -> Self {
        Self(Newton { constant, ..self.0 })
    }

    /// Sets the softening length ε, which enters the energy as it does the force.
    pub const fn with_softening(self, softening: f64) -> Self {
        Self(Newton { softening, ..self.0 })
    }

    /// Sets how pairs are found: directly, or through a tree.
    pub const fn with_method(self, method: Method) -> Self {
        Self(Newton { method, ..self.0 })
    }

    /// The real error ‖Δa‖₂ / ‖a‖₂ of this law's method, over this many random bodies, against a
    /// direct sum in f64 on the host. It is for one system in open space.
    pub fn sampled_error<B: ThrongBackend>(
        &self,
        bodies: &Bodies<B>,
        samples: usize,
        key: Key,
    ) -> Result<f64> {
        if samples == 0 || bodies.is_empty() || bodies.systems() > 1 || bodies.box_sides().is_some()
        {
            return Err(Error::Invalid(
                "measuring an error needs at least one sample, of one system in open space".into(),
            ));
        }
        let (got, [positions, _, masses]) = (read(self.accelerations(bodies)?)?, bodies.to_vecs()?);
        let (n, d, mut rng) = (bodies.len(), bodies.dimension(), key.rng());
        let own = bodies.attributes.softenings.clone().map_or(Ok(vec![0.0; n]), read)?;
        let chosen: Vec<usize> = match samples < n {
            true => (0..samples).map(|_| (rng.next_u64() % n as u64) as usize).collect(),
            false => (0..n).collect(),
        };
        let exact = |&i: &usize| {
            let mut sum = vec![0.0; d];
            for j in (0..n).filter(|&j| j != i && masses[j] > 0.0) {
                let delta = |axis: usize| positions[j * d + axis] - positions[i * d + axis];
                let softening2 = self.0.softening.powi(2) + 0.5 * (own[i].powi(2) + own[j].powi(2));
                let r2 = (0..d).fold(softening2, |r2, axis| r2 + delta(axis).powi(2));
                let pull = self.0.constant * masses[j] / (r2 * r2.sqrt());
                (0..d).for_each(|axis| sum[axis] += pull * delta(axis));
            }
            sum.into_iter().zip(&got[i * d..])
        };
        let both: Vec<_> = chosen.par_iter().flat_map_iter(exact).collect();
        let (error, size) =
            both.into_iter().fold((0.0, 0.0), |(error, size): (f64, f64), (want, got)| {
                (error.hypot(got - want), size.hypot(want))
            });
        Ok(if error == 0.0 { 0.0 } else { error / size })
    }

    /// The `quantity` at each body, from those of `sources`, or of the bodies, that have mass.
    fn field<B: ThrongBackend>(
        &self,
        quantity: Quantity,
        bodies: &Bodies<B>,
        sources: Option<&Bodies<B>>,
    ) -> Result<Tensor<B, 2>> {
        let (side, sum) = (
            |bodies: &Bodies<B>| Side::new(bodies, bodies.mass_column()),
            |targets: &_, sources: Option<&_>| self.0.sum(quantity, bodies, targets, sources),
        );
        sources.into_iter().try_for_each(|sources| bodies.check_partner(sources))?;
        let Some(split) = &sources.unwrap_or(bodies).attributes.split else {
            return sum(&side(bodies), sources.map(side).as_ref());
        };
        if split.massive.dims() == [0] {
            let columns = if quantity == Quantity::Pull { bodies.dimension() } else { 1 };
            return self.0.check().map(|()| {
                zeros([bodies.len(), columns], &split.places.device(), bodies.precision().dtype())
            });
        }
        let massive = side(sources.unwrap_or(bodies)).select(&split.massive);
        if sources.is_some() {
            return sum(&side(bodies), Some(&massive));
        }
        let parts =
            vec![sum(&massive, None)?, sum(&side(bodies).select(&split.massless), Some(&massive))?];
        Ok(select(Tensor::cat(parts, 0), 0, split.places.clone()))
    }

    fn pull<B: ThrongBackend>(
        &self,
        bodies: &Bodies<B>,
        sources: Option<&Bodies<B>>,
    ) -> Result<Tensor<B, 2>> {
        self.field(Quantity::Pull, bodies, sources)
    }

    fn one_sum<B: ThrongBackend>(&self, bodies: &Bodies<B>) -> Option<ReadySum> {
        bodies
            .attributes
            .split
            .is_none()
            .then(|| self.0.ready(bodies, bodies.mass_column(), None))?
    }

    fn shares<B: ThrongBackend>(
        &self,
        bodies: &Bodies<B>,
        sources: Option<&Bodies<B>>,
    ) -> Result<Vec<f64>> {
        halves(bodies, self.field(Quantity::Depth, bodies, sources)?, bodies.mass_column())
    }

    fn settings(&self) -> Result<Record> {
        let Newton { constant, softening, method } = self.0;
        Ok(Record::new("gravity")
            .with_setting("constant", constant)
            .with_setting("softening", softening)
            .with_setting("method", method))
    }
}

pair_law! {
    [B: ThrongBackend] Gravity,
    fn accelerations_between(&self, first: &Bodies<B>, second: &Bodies<B>) -> Result<[Tensor<B, 2>; 2]> {
        first.check_partner(second)?;
        let sides = [first, second].map(|bodies| Side::new(bodies, bodies.mass_column()));
        let massive = first.attributes.split.is_none() && second.attributes.split.is_none();
        match if massive { self.0.pulls(first, sides)? } else { None } {
            Some([a, b]) => Ok([first.finite("acceleration", a)?, second.finite("acceleration", b)?]),
            None => Ok([self.accelerations_from(first, second)?, self.accelerations_from(second, first)?]),
        }
    }
}
