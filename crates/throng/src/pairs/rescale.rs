//! Bringing inputs near 1 by powers of two, which is exact, so that physical units fit in f32.

use burn::tensor::Tensor;
use burn::tensor::backend::Backend;
use throng_math::pairs::{Declared, Units};

use super::Pairs;
use super::parameters::Given;
use crate::backend::{Table, upload};
use crate::{Precision, Result};

/// The binary exponents that lengths, masses and weights are divided by, and that of the result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Scales {
    length: i32,
    mass: i32,
    weight: i32,
    result: i32,
}

/// Whether `factor * 2^exponent` is safely one number in f32, or is no ordinary number anyway.
pub(super) fn is_one_factor(factor: f64, exponent: i32) -> bool {
    !factor.is_normal() || factor.abs().log2().abs() + f64::from(exponent.abs()) <= 100.0
}

/// The exponent to divide inputs of this `size` by. Those within `slack` powers of two of 1 are
/// left alone, which saves passes over them.
fn exponent(size: f64, slack: i32) -> i32 {
    let exponent = if size > 0.0 && size.is_finite() { size.log2() as i32 } else { 0 };
    // An even power keeps square roots exact.
    if exponent.abs() > slack { exponent & !1 } else { 0 }
}

/// The exponent of lengths, from the size of the positions.
pub(super) fn length_exponent(
    precision: Precision,
    declared: &Declared,
    parameters: &[f64],
    cutoff: Option<f64>,
) -> impl Fn(f64) -> i32 + Copy + use<> {
    let lengths =
        declared.parameters.iter().zip(parameters).map(|(units, value)| match units.powers() {
            [power, 0] if power > 0 => value.abs().powf(1.0 / f64::from(power)),
            _ => 0.0,
        });
    let (least, slack) =
        (lengths.fold(0.0, f64::max), if precision == Precision::F32 { 7 } else { 50 });
    // No pair that counts is farther apart than a cutoff, however far an outlier lies.
    move |size| exponent(size.max(least).min(cutoff.unwrap_or(f64::INFINITY)), slack)
}

/// `tensor * factor * 2^exponent`, in steps that are each in range.
fn times<B: Backend, const D: usize>(
    mut tensor: Tensor<B, D>,
    mut factor: f64,
    mut exponent: i32,
) -> Tensor<B, D> {
    if !is_one_factor(factor, exponent) {
        let own = factor.abs().log2() as i32;
        (factor, exponent) = (factor * 2f64.powi(-own), exponent + own);
    }
    while exponent != 0 || factor != 1.0 {
        let step = exponent.clamp(-100, 100);
        tensor = tensor.mul_scalar(factor * 2f64.powi(step));
        (factor, exponent) = (1.0, exponent - step);
    }
    tensor
}

impl Scales {
    pub(super) fn choose<B: Backend, const D: usize>(
        pairs: &Pairs<B, D>,
        declared: &Declared,
        parameters: &[f64],
        weights: &[Option<Tensor<B, 3>>; 2],
        lengths: i32,
        cutoff: Option<f64>,
    ) -> Result<Self> {
        // Each tensor is tagged with what it measures: length, mass or weight.
        let sides = if pairs.within { 1 } else { 2 };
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
        let mut sizes = [0.0_f64; 3];
        for (kind, size) in kinds.into_iter().zip((pairs.engine.magnitudes)(tensors)?) {
            sizes[kind] = sizes[kind].max(size);
        }
        for (units, value) in declared.parameters.iter().zip(parameters) {
            if *units == Units::MASS {
                sizes[1] = sizes[1].max(value.abs());
            }
        }
        let length = length_exponent(pairs.precision, declared, parameters, cutoff)(sizes[0]);
        let slack = if pairs.precision == Precision::F32 { 24 } else { 200 };
        let [mass, weight] = [1, 2].map(|kind| exponent(sizes[kind], slack));
        let scales = Self { length, mass, weight, result: 0 };
        Ok(Self { result: scales.of(declared.outputs) + lengths * length + weight, ..scales })
    }

    fn of(self, units: Units) -> i32 {
        let [length, mass] = units.powers();
        length * self.length + mass * self.mass
    }

    /// A length of the original inputs, for the scaled ones.
    pub(super) fn length(self, length: f64) -> f64 {
        let half = 2f64.powi(-self.length / 2);
        length * half * half
    }

    pub(super) fn is_identity(self) -> bool {
        self == Self::default()
    }

    pub(super) fn apply<B: Backend>(
        self,
        declared: &Declared,
        tables: &mut [Table<B>; 2],
        parameters: &mut Given<B>,
        weights: &mut [Option<Tensor<B, 3>>; 2],
    ) {
        let exponent =
            |units: &[Units], index: usize| units.get(index).map_or(0, |&units| -self.of(units));
        for (table, units) in tables.iter_mut().zip(&declared.values) {
            table.positions = times(table.positions.clone(), 1.0, -self.length);
            table.values = table.values.take().map(|values| {
                let columns = (0..values.dims()[2]).map(|column| {
                    times(values.clone().narrow(2, column, 1), 1.0, exponent(units, column))
                });
                Tensor::cat(columns.collect(), 2)
            });
        }
        for weights in weights.iter_mut().flatten() {
            weights.inplace(|weights| times(weights, 1.0, -self.weight));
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

    /// `factor` times the result that the original inputs would have given.
    pub(super) fn restore<B: Backend>(self, sums: Tensor<B, 3>, factor: f64) -> Tensor<B, 3> {
        times(sums, factor, self.result)
    }
}
