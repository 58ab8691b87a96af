//! The gradient of a sum by the multipole method, as further sums by that method.

use std::sync::Arc;

use burn::tensor::Tensor;
use throng_math::pairs::cpu::Expansion;
use throng_math::pairs::{Layout, Profile, Shape};

use super::pairs::{INPUTS, Slopes, total};
use crate::backend::{PairJob, RowTensors, ThrongBackend, Traversal, formula_error};
use crate::{Error, Result};

/// A sum that was made, and the gradient by it.
pub(super) struct Expanded<'a, B: ThrongBackend> {
    pub job: &'a PairJob,
    pub expansion: &'a Expansion,
    pub tables: &'a [RowTensors<B>; 2],
    pub seed: &'a Tensor<B, 3>,
}

impl<B: ThrongBackend> Expanded<'_, B> {
    /// The gradient by each input that is `wanted`.
    pub(super) fn slopes(&self, wanted: [bool; INPUTS]) -> Result<Slopes<B>> {
        let (&Self { job, seed, .. }, Expansion { profile, shape, .. }) = (self, self.expansion);
        let (weights, dimension) = (self.weights(), job.layout.dimension);
        let slope = |parameter| profile.slope(parameter).map_err(|why| self.error(&why));
        // The sums at the targets, times the seed, and those of the seed at the sources.
        let forth = |profile: &Profile| -> Result<_> {
            Ok((self.sum(0, profile, *shape, weights.clone())? * seed.clone()).sum_dim(2))
        };
        let back = |profile: &Profile| match shape {
            Shape::Scalar => self.sum(1, profile, Shape::Scalar, seed.clone()),
            _ => self.contracted(profile, Shape::Vector, 1).map(Tensor::neg),
        };
        let mut slopes = Slopes::default();
        if wanted[0] {
            slopes[0] = Some(match shape {
                Shape::Scalar => {
                    self.sum(0, &slope(None)?, Shape::Vector, weights.clone())?
                        * seed.clone()
                        * -2.0
                }
                _ => {
                    let rates = self.sum(0, profile, Shape::Matrix, weights.clone())?;
                    let row = |axis: usize| {
                        rates.clone().narrow(2, axis * dimension, dimension)
                            * seed.clone().narrow(2, axis, 1)
                    };
                    (1..dimension).fold(row(0), |sum, axis| sum + row(axis))
                }
            });
        }
        if wanted[2] {
            let rates = match shape {
                Shape::Scalar => self.sum(1, &slope(None)?, Shape::Vector, seed.clone())? * 2.0,
                _ => self.contracted(profile, Shape::Matrix, dimension)?,
            };
            slopes[2] = Some(-rates * weights.clone());
        }
        // Half the square of a softening is added to r².
        if let Some(softenings) = self.softenings(0).filter(|_| wanted[1]) {
            slopes[1] = Some(forth(&slope(None)?)? * softenings);
        }
        if wanted[3] {
            let mut columns = vec![back(profile)?];
            if let Some(softenings) = self.softenings(1) {
                columns.insert(0, back(&slope(None)?)? * softenings * weights.clone());
            }
            slopes[3] = Some(Tensor::cat(columns, 2));
        }
        if wanted[4] {
            let by = |parameter| forth(&slope(Some(parameter))?);
            let columns = (0..job.layout.parameters).map(by).collect::<Result<_>>()?;
            slopes[4] = Some(total(Tensor::cat(columns, 2)));
        }
        Ok(slopes)
    }

    fn error(&self, reason: &str) -> Error {
        formula_error(self.job.name[1], reason)
    }

    fn softenings(&self, side: usize) -> Option<Tensor<B, 3>> {
        let values = self.tables[side].values.clone().filter(|_| self.job.layout.values[side] > 0);
        values.map(|values| values.narrow(2, 0, 1))
    }

    fn weights(&self) -> Tensor<B, 3> {
        let sources = &self.tables[1];
        match sources.values.clone() {
            Some(values) => values.narrow(2, self.job.layout.values[1], 1),
            None => sources.positions.clone().narrow(2, 0, 1).ones_like(),
        }
    }

    /// The sums at the sources with each column of the seed as weights. Each gives its own `width` of
    /// entries, and those are added up.
    fn contracted(&self, profile: &Profile, shape: Shape, width: usize) -> Result<Tensor<B, 3>> {
        let part = |axis: usize| -> Result<_> {
            let sums = self.sum(1, profile, shape, self.seed.clone().narrow(2, axis, 1))?;
            Ok(sums.narrow(2, axis * width, width))
        };
        (1..self.job.layout.dimension).try_fold(part(0)?, |sum, axis| Ok(sum + part(axis)?))
    }

    /// The sums at the points of one `side`, over those of the other with these `weights`.
    fn sum(
        &self,
        side: usize,
        profile: &Profile,
        shape: Shape,
        weights: Tensor<B, 3>,
    ) -> Result<Tensor<B, 3>> {
        let [at, from] = [side, 1 - side].map(|side| RowTensors {
            positions: self.tables[side].positions.clone(),
            values: self.softenings(side),
        });
        let layout = Layout { extras: [0, 1], ..self.job.layout };
        let expansion = Expansion { profile: profile.clone(), shape, ..*self.expansion };
        let job = PairJob {
            name: ["gradient", self.job.name[1]],
            layout,
            trace: profile.term(shape, layout).map_err(|why| self.error(&why))?,
            term: None,
            traversal: Traversal::Expanded(Arc::new(expansion)),
            ..self.job.clone()
        };
        let tables = [at, from.extended(weights)];
        // A backward pass cannot return an error, and the direct sum is always right.
        B::pair_sum(&job, tables.clone(), None).or_else(|_| {
            B::pair_sum(&PairJob { traversal: Traversal::Direct, ..job }, tables, None)
        })
    }
}
