//! The inverse-square law that gravity and Coulomb's force share, with Plummer softening.

use burn::tensor::{Int, Tensor};

use super::Bodies;
use crate::backend::ReadySum;
use crate::formula::{Output, Pair, Pairwise, Radial, Real, Scaling, Units};
use crate::pairs::{Method, Pairs};
use crate::{Error, Result, ThrongBackend};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Newton {
    pub constant: f64,
    pub softening: f64,
    pub method: Method,
}

/// What is summed over the sources, each time with their weights and the constant.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Quantity {
    /// The displacement over r³.
    Pull,
    /// −1 / r.
    Depth,
}

/// Some bodies' positions, weights and own softenings.
#[derive(Clone)]
pub(super) struct Side<B: ThrongBackend> {
    positions: Tensor<B, 2>,
    weights: Tensor<B, 2>,
    softenings: Option<Tensor<B, 2>>,
}

impl<B: ThrongBackend> Side<B> {
    pub(super) fn new(bodies: &Bodies<B>, weights: Tensor<B, 2>) -> Self {
        Self {
            positions: bodies.positions(),
            weights,
            softenings: bodies.attributes.softenings.clone(),
        }
    }

    pub(super) fn select(&self, rows: &Tensor<B, 1, Int>) -> Self {
        let select =
            |tensor: &Tensor<B, 2>| crate::backend::select(tensor.clone(), 0, rows.clone());
        Self {
            positions: select(&self.positions),
            weights: select(&self.weights),
            softenings: self.softenings.as_ref().map(select),
        }
    }

    fn own_softenings(&self) -> Tensor<B, 2> {
        self.softenings.clone().unwrap_or_else(|| self.weights.zeros_like())
    }
}

impl Newton {
    pub(super) const UNIT: Self = Self { constant: 1.0, softening: 0.0, method: Method::Direct };

    pub(super) fn check(&self) -> Result<()> {
        let Self { constant, softening, .. } = *self;
        if !(constant.is_finite() && softening.is_finite() && softening >= 0.0) {
            return Err(Error::Invalid(format!(
                "the force's constant is {constant} and the softening {softening}, but both must be finite, and the softening not negative"
            )));
        }
        if self.method == Method::Cells {
            return Err(Error::Unsupported(
                "gravity has no cutoff, so it cannot use cells; use the direct method or a tree"
                    .into(),
            ));
        }
        Ok(())
    }

    /// The `quantity` at each of `targets`, from `sources` or else from each other, in the space of `bodies`.
    pub(super) fn sum<B: ThrongBackend>(
        &self,
        quantity: Quantity,
        bodies: &Bodies<B>,
        targets: &Side<B>,
        sources: Option<&Side<B>>,
    ) -> Result<Tensor<B, 2>> {
        self.check()?;
        let pairs = match sources {
            Some(sources) => Pairs::new(targets.positions.clone(), sources.positions.clone())?,
            None => Pairs::within_each(targets.positions.clone(), bodies.systems())?,
        };
        let (pairs, sources) =
            (bodies.placed(pairs)?.with_method(self.method), sources.unwrap_or(targets));
        let (weights, softening2) = (sources.weights.clone(), [self.softening.powi(2)]);
        if targets.softenings.is_none() && sources.softenings.is_none() {
            return match quantity {
                Quantity::Pull => pairs
                    .map(InversePower::<3>, softening2)
                    .displacement_sum_times(weights, self.constant),
                Quantity::Depth => pairs
                    .map(InversePower::<1>, softening2)
                    .weighted_sum_times(weights, -self.constant),
            };
        }
        let pairs = pairs
            .with_target_values(targets.own_softenings())?
            .with_source_values(sources.own_softenings())?;
        match quantity {
            Quantity::Pull => pairs
                .map_rows(InversePower::<3>, softening2)
                .displacement_sum_times(weights, self.constant),
            Quantity::Depth => pairs
                .map_rows(InversePower::<1>, softening2)
                .interpreted()
                .weighted_sum_times(weights, -self.constant),
        }
    }

    /// The pull of `bodies` on each other, made ready.
    pub(super) fn ready<B: ThrongBackend>(
        &self,
        bodies: &Bodies<B>,
        weights: Tensor<B, 2>,
        own_factors: Option<Tensor<B, 2>>,
    ) -> Option<ReadySum> {
        self.check().ok().filter(|()| bodies.attributes.softenings.is_none())?;
        let pairs = bodies.pairs().ok()?.with_method(self.method);
        pairs.map(InversePower::<3>, [self.softening.powi(2)]).ready(
            weights,
            self.constant,
            own_factors,
        )
    }

    /// The pulls of two sets on each other, if one visit to each pair can give them.
    pub(super) fn pulls<B: ThrongBackend>(
        &self,
        bodies: &Bodies<B>,
        [first, second]: [Side<B>; 2],
    ) -> Result<Option<[Tensor<B, 2>; 2]>> {
        self.check()?;
        if first.softenings.is_some() || second.softenings.is_some() {
            return Ok(None);
        }
        let pairs =
            bodies.placed(Pairs::new(first.positions, second.positions)?)?.with_method(self.method);
        pairs
            .map(InversePower::<3>, [self.softening.powi(2)])
            .displacement_sums_times([first.weights, second.weights], self.constant)
    }
}

/// The softened distance to the power −1 or −3. As a formula of rows, each has a softening of its own too.
#[derive(Clone)]
struct InversePower<const POWER: i32>;

impl<const POWER: i32> Radial<1> for InversePower<POWER> {
    #[inline]
    fn eval<R: Real>(&self, r2: R, [softening2]: [R; 1]) -> R {
        if POWER == 3 { (r2 + softening2).rsqrt_cubed() } else { (r2 + softening2).rsqrt() }
    }

    fn scaling(&self) -> Option<Scaling<1>> {
        Some(Scaling::new(Units::new(-POWER, 0), [Units::new(2, 0)]))
    }
}

impl<const POWER: i32> Pairwise<1> for InversePower<POWER> {
    #[inline]
    fn eval<R: Real>(&self, pair: &impl Pair<R>, [softening2]: [R; 1]) -> impl Output<R> {
        let squares = pair.target_value(0).square() + pair.source_value(0).square();
        Radial::eval(self, pair.r2(), [squares.mul_add(0.5, softening2)])
    }

    fn scaling(&self) -> Option<Scaling<1>> {
        Some(Radial::scaling(self)?.with_values(&[Units::LENGTH], &[Units::LENGTH]))
    }
}
