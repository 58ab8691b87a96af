//! Bringing inputs near 1 by powers of two, which is exact, so that physical units fit in f32.

use burn::tensor::Tensor;
use burn::tensor::backend::Backend;
use throng_math::pairs::{Declared, Units};

use super::mapped::Bound;
use crate::backend::upload;
use crate::parameters::Given;
use crate::{Precision, Result};

/// The binary exponents that lengths, masses and weights are divided by, and that of the result.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Scales {
    length: i32,
    mass: i32,
    weight: i32,
    result: i32,
    /// How large the scaled positions may grow before other scales are needed.
    pub reach: f64,
}

/// The exponent to divide inputs of this `size` by, so that they end up near 1, or if they are large
/// near 2^`room`. Those within `slack` powers of two of 1 are left alone, which saves passes over them.
fn exponent(size: f64, slack: i32, room: i32) -> i32 {
    // An even power keeps square roots exact.
    match if size > 0.0 && size.is_finite() { size.log2() as i32 } else { 0 } {
        exponent if exponent > slack.max(room) => (exponent - room) & !1,
        exponent if exponent < -slack => exponent & !1,
        _ => 0,
    }
}

/// `factor * 2^exponent`, as factors that are each in the range of f32.
fn factors(mut factor: f64, mut exponent: i32) -> Vec<f64> {
    if factor.is_normal() && factor.abs().log2().abs() + f64::from(exponent.abs()) > 100.0 {
        let own = factor.abs().log2() as i32;
        (factor, exponent) = (factor * 2f64.powi(-own), exponent + own);
    }
    let mut factors = Vec::new();
    while exponent != 0 || factor != 1.0 {
        let step = exponent.clamp(-100, 100);
        factors.push(factor * 2f64.powi(step));
        (factor, exponent) = (1.0, exponent - step);
    }
    factors
}

/// `tensor` times each of `factors` in turn.
pub(super) fn multiplied<B: Backend>(tensor: Tensor<B, 3>, factors: &[f64]) -> Tensor<B, 3> {
    factors.iter().fold(tensor, |tensor, &factor| tensor.mul_scalar(factor))
}

impl Scales {
    /// Nothing is scaled.
    pub(super) const NONE: Self =
        Self { length: 0, mass: 0, weight: 0, result: 0, reach: f64::INFINITY };

    /// The scales of a term that multiplies the formula by `weights` and by this many `lengths`.
    /// The positions are measured, unless their `extent` is given, or the span of their edges is known.
    pub(super) fn choose<B: Backend, const D: usize>(
        Bound { pairs, parameters, cutoff, .. }: &Bound<B, D>,
        declared: &Declared,
        weights: &[Option<Tensor<B, 3>>; 2],
        lengths: i32,
        extent: Option<f64>,
    ) -> Result<Self> {
        let extent = pairs.edges.as_ref().and_then(|edges| edges.span).or(extent);
        // Each tensor is tagged with what it measures: length, mass or weight.
        let sides = if extent.is_some() { 0 } else { 2 - usize::from(pairs.within) };
        let mut measured: Vec<_> =
            pairs.tables[..sides].iter().map(|table| (0, table.positions.clone())).collect();
        for (table, units) in pairs.tables.iter().zip(&declared.values) {
            let Some(values) = &table.values else { continue };
            let masses = units
                .iter()
                .take(values.dims()[2])
                .enumerate()
                .filter(|(_, units)| **units == Units::MASS);
            measured.extend(masses.map(|(column, _)| (1, values.clone().narrow(2, column, 1))));
        }
        measured.extend(weights.iter().flatten().map(|weights| (2, weights.clone())));
        let (kinds, tensors): (Vec<usize>, _) = measured.into_iter().unzip();
        let mut sizes = [extent.unwrap_or(0.0), 0.0, 0.0];
        let found = if kinds.is_empty() { Vec::new() } else { (pairs.engine.magnitudes)(tensors)? };
        for (kind, size) in kinds.into_iter().zip(found) {
            sizes[kind] = sizes[kind].max(size);
        }
        for (units, value) in declared.parameters.iter().zip(parameters.numbers()?) {
            match units.powers() {
                [power, 0] if power > 0 => {
                    sizes[0] = sizes[0].max(value.abs().powf(1.0 / f64::from(power)))
                }
                [0, 1] => sizes[1] = sizes[1].max(value.abs()),
                _ => {}
            }
        }
        let slack = if pairs.precision == Precision::F32 { [7, 24] } else { [50, 200] };
        // No pair that counts is farther apart than a cutoff, however far an outlier lies.
        let cutoff = cutoff.unwrap_or(f64::INFINITY);
        let length = exponent(sizes[0].min(cutoff), slack[0], declared.room);
        let [mass, weight] = [1, 2].map(|kind| exponent(sizes[kind], slack[1], 0));
        let scales = Self { length, mass, weight, ..Self::NONE };
        // Scaled positions start below an eighth of this, and so their distances below half.
        let reach = 2f64.powi(slack[0].max(declared.room + 1) + 4);
        Ok(Self {
            result: scales.of(declared.outputs) + lengths * length + weight,
            // Neither a cutoff nor the edges grow as the points travel.
            reach: if pairs.edges.is_some() || scales.length(cutoff) <= reach {
                f64::INFINITY
            } else {
                reach
            },
            ..scales
        })
    }

    fn of(self, units: Units) -> i32 {
        let [length, mass] = units.powers();
        length * self.length + mass * self.mass
    }

    /// A length of the original inputs, for the scaled ones.
    fn length(self, length: f64) -> f64 {
        let half = 2f64.powi(-self.length / 2);
        length * half * half
    }

    /// What the positions are multiplied by.
    pub(super) fn shrink(self) -> Vec<f64> {
        factors(1.0, -self.length)
    }

    /// What turns the sum of the scaled inputs into `factor` times that of the original ones.
    pub(super) fn restore(self, factor: f64) -> Vec<f64> {
        factors(factor, self.result)
    }

    /// Scales everything but the positions.
    pub(super) fn apply<B: Backend, const D: usize>(
        self,
        declared: &Declared,
        Bound { pairs, parameters, cutoff, .. }: &mut Bound<B, D>,
        weights: &mut [Option<Tensor<B, 3>>; 2],
    ) {
        for weights in weights.iter_mut().flatten() {
            weights.inplace(|weights| multiplied(weights, &factors(1.0, -self.weight)));
        }
        if [self.length, self.mass] == [0; 2] {
            return;
        }
        for length in pairs.sides.iter_mut().flatten().chain(cutoff) {
            *length = self.length(*length);
        }
        let exponent =
            |units: &[Units], index: usize| units.get(index).map_or(0, |&units| -self.of(units));
        for (table, units) in pairs.tables.iter_mut().zip(&declared.values) {
            table.values = table.values.take().map(|values| {
                let columns = (0..values.dims()[2]).map(|column| {
                    multiplied(
                        values.clone().narrow(2, column, 1),
                        &factors(1.0, exponent(units, column)),
                    )
                });
                Tensor::cat(columns.collect(), 2)
            });
        }
        let half = |index, first: bool| {
            let whole = exponent(&declared.parameters, index);
            2f64.powi(if first { whole / 2 } else { whole - whole / 2 })
        };
        match parameters {
            Given::Numbers(numbers) => (0..numbers.len()).for_each(|index| {
                numbers[index] = numbers[index] * half(index, true) * half(index, false)
            }),
            Given::Tensor(tensor, _) => {
                let ([count], precision) =
                    (tensor.dims(), Precision::of(tensor).unwrap_or_default());
                for first in [true, false] {
                    let factors = upload(
                        (0..count).map(|index| half(index, first)).collect(),
                        [count],
                        &(&tensor.device(), precision).into(),
                    );
                    *tensor = tensor.clone() * factors;
                }
            }
        }
    }
}
