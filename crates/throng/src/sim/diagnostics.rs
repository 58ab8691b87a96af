//! Conserved quantities, in f64 on the host, and finding what has gone non-finite.

use burn::tensor::Tensor;

use super::Bodies;
use crate::backend::{read, reshaped};
use crate::{Error, Precision, Result, ThrongBackend};

impl<B: ThrongBackend> Bodies<B> {
    /// Σ m v² / 2.
    #[inline(never)]
    pub fn kinetic_energy(&self) -> Result<f64> {
        Ok(self.kinetic_energies()?.iter().fold(0.0, |total, energy| total + energy))
    }

    pub(super) fn kinetic_energies(&self) -> Result<Vec<f64>> {
        let (velocities, masses) = (read(self.velocities())?, read(self.masses())?);
        let energy = |(v, mass): (&[f64], f64)| 0.5 * mass * v.iter().map(|v| v * v).sum::<f64>();
        Ok(velocities.chunks_exact(self.dimension()).zip(masses).map(energy).collect())
    }

    /// Σ m v: `d` components.
    #[inline(never)]
    pub fn momentum(&self) -> Result<Vec<f64>> {
        let (velocities, masses, d) =
            (read(self.velocities())?, read(self.masses())?, self.dimension());
        Ok((0..d)
            .map(|axis| {
                velocities.chunks_exact(d).zip(&masses).map(|(v, mass)| mass * v[axis]).sum()
            })
            .collect())
    }

    /// Σ m x ∧ v about the origin: one component in 2-D, and the usual vector in 3-D. In other
    /// dimensions there is one for each pair of axes, in the order 01, 02, …, 12, ….
    #[inline(never)]
    pub fn angular_momentum(&self) -> Result<Vec<f64>> {
        let ([positions, velocities, masses], d) = (self.to_vecs()?, self.dimension());
        let planes = match d {
            3 => vec![(1, 2), (2, 0), (0, 1)],
            _ => (0..d).flat_map(|a| (a + 1..d).map(move |b| (a, b))).collect(),
        };
        let rows = positions.chunks_exact(d).zip(velocities.chunks_exact(d)).zip(&masses);
        Ok(planes
            .into_iter()
            .map(|(a, b)| {
                rows.clone().map(|((x, v), mass)| mass * (x[a] * v[b] - x[b] * v[a])).sum()
            })
            .collect())
    }

    /// Fails if a position or a velocity is not finite.
    pub(super) fn check_state(&self) -> Result<()> {
        match self.first_non_finite(&self.state)? {
            Some((which, body)) => {
                let message =
                    format!("the {} of body {body} is not finite", ["position", "velocity"][which]);
                Err(Error::NonFiniteBody { body, step: None, message })
            }
            None => Ok(()),
        }
    }

    /// `values`, which has a row for each body, unless one is not finite. Then the error names the
    /// body, and any other that it coincides with.
    pub(super) fn finite(&self, what: &str, values: Tensor<B, 2>) -> Result<Tensor<B, 2>> {
        let Some((_, body)) = self.first_non_finite(std::slice::from_ref(&values))? else {
            return Ok(values);
        };
        let (positions, d, each) =
            (read(self.positions())?, self.dimension(), self.len() / self.systems());
        let row = |body: usize| &positions[body * d..][..d];
        let message = match (body / each * each..)
            .take(each)
            .find(|&other| other != body && row(other) == row(body))
        {
            Some(other) => format!(
                "bodies {} and {} (counted from 0) are both at {:?}, where their {what} is infinite; move them apart, or set a softening if the law has one",
                body.min(other),
                body.max(other),
                row(body)
            ),
            None => {
                let wider = if self.precision() == Precision::F32 { " f64," } else { "" };
                format!(
                    "the {what} of body {body} (counted from 0) is not finite; try a smaller step,{wider} or a softening if the law has one"
                )
            }
        };
        Err(Error::NonFiniteBody { body, step: None, message })
    }

    /// The largest absolute value among the positions.
    pub(super) fn extent(&self) -> Result<f64> {
        Ok(if self.is_empty() { 0.0 } else { self.magnitudes(&self.state[..1])?[0] })
    }

    /// The largest absolute value in each of `tensors`, which have a row for each body.
    fn magnitudes(&self, tensors: &[Tensor<B, 2>]) -> Result<Vec<f64>> {
        let table = |tensor: &Tensor<B, 2>| {
            reshaped(B::reshape, tensor.clone(), [1, self.len(), tensor.dims()[1]])
        };
        B::magnitudes(tensors.iter().map(table).collect())
    }

    /// The first of `tensors` that is not finite, and its first such row. A healthy one is not read back.
    fn first_non_finite(&self, tensors: &[Tensor<B, 2>]) -> Result<Option<(usize, usize)>> {
        if self.is_empty() {
            return Ok(None);
        }
        let sizes = self.magnitudes(tensors)?;
        let Some(which) = sizes.iter().position(|size| !size.is_finite()) else { return Ok(None) };
        let at = read(tensors[which].clone())?.iter().position(|value| !value.is_finite());
        Ok(at.map(|at| (which, at / tensors[which].dims()[1])))
    }
}
