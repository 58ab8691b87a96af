//! What is measured of a fluid. The sums over bodies and over pairs are taken on the device.

use std::f64::consts::TAU;

use burn::tensor::Tensor;
use throng_math::rows::{Row, trace_row};

use super::{Bodies, ForceLaw};
use crate::backend::{RowInputs, RowJob, Statistics, read, reducer_on, shape};
use crate::formula::Real;
use crate::{Error, Precision, Result, ThrongBackend};

/// A mean of f32 terms below this may have lost some of them to underflow.
const LEAST_SINGLE: f64 = 1e-30;

/// One body's term of a sum.
#[derive(Clone, Copy)]
enum Term {
    /// m v², of a row with the mass and the velocity.
    Motion,
    /// The square of a displacement, of a row with pairs of vectors of this length. It is the sum of
    /// their differences.
    Displacement(usize),
}

impl Term {
    fn of<R: Real>(self, row: &[R]) -> R {
        let sum = |terms: &mut dyn Iterator<Item = R>| {
            terms.reduce(|sum, term| sum + term).expect("there is an axis")
        };
        match self {
            Self::Motion => sum(&mut row[1..].iter().map(|&v| row[0] * v * v)),
            Self::Displacement(d) => sum(&mut (0..d).map(|axis| {
                sum(&mut row.chunks(2 * d).map(|pair| pair[axis] - pair[d + axis])).square()
            })),
        }
    }
}

impl<B: ThrongBackend> Bodies<B> {
    /// kT, from the kinetic energy and `n d` degrees of freedom. Where the momentum is held at 0,
    /// `d` of those are missing, and the usual figure is higher by n / (n − 1).
    pub fn temperature(&self) -> Result<f64> {
        let kinetic = self.kinetic_energy_at(self.velocities())?;
        Ok(2.0 * kinetic / (self.len() * self.dimension()).max(1) as f64)
    }

    /// (2 K + W) / (d V), from the kinetic energy and the [virial](ForceLaw::virial) of `force`. The
    /// box must be periodic along every axis. Of an ensemble, it is the mean of the systems'.
    ///
    /// ```
    /// use throng::prelude::*;
    /// use throng::sim::LennardJones;
    ///
    /// let crystal = Bodies::<Cpu>::lj_fluid(500, Key::new(7), &Default::default())?;
    /// let pressure = crystal.pressure(&LennardJones::new().with_cutoff(2.5))?;
    /// assert!((pressure + 5.022).abs() < 1e-3);
    /// # Ok::<(), throng::Error>(())
    /// ```
    pub fn pressure(&self, force: &dyn ForceLaw<B>) -> Result<f64> {
        let volume = self.volume("a pressure")? * self.systems() as f64;
        let kinetic = self.kinetic_energy_at(self.velocities())?;
        Ok((2.0 * kinetic + force.virial(self)?) / (self.dimension() as f64 * volume))
    }

    /// The radial distribution function, as `(r, g(r))` at the middle of each of this many equal
    /// `bins` from 0 to `reach`. It is 1 where bodies are as likely as in an ideal gas.
    ///
    /// The box must be periodic along every axis, and `reach` at most half of its shortest side.
    /// Every pair is visited. Of an ensemble, it is the mean of the systems'.
    ///
    /// ```
    /// use throng::prelude::*;
    ///
    /// let gas = Bodies::<Cpu>::uniform(500, 3, Key::new(7), &Default::default())?.with_box(&[1.0; 3])?;
    /// let (r, g) = gas.radial_distribution(5, 0.5)?[4];
    /// assert!((r - 0.45).abs() < 1e-12 && (g - 1.0).abs() < 0.05);
    /// # Ok::<(), throng::Error>(())
    /// ```
    #[inline(never)]
    pub fn radial_distribution(&self, bins: usize, reach: f64) -> Result<Vec<(f64, f64)>> {
        let (volume, each) = (self.volume("g(r)")?, self.len() / self.systems());
        let sides = self.box_sides().into_iter().flatten();
        let most = sides.fold(f64::INFINITY, |most, side| most.min(0.5 * side));
        if !(reach > 0.0 && reach <= most) || each < 2 {
            return Err(Error::Invalid(format!(
                "g(r) is asked for {each} bodies out to {reach}, but needs at least 2 bodies, and a reach above 0 and \
                 at most half the box, which is {most}"
            )));
        }
        let histogram = self.pairs()?.map_fn(|r2| r2.sqrt()).histogram(bins, 0.0..reach)?;
        let (d, ordered_pairs) = (self.dimension(), self.len() as f64 * (each - 1) as f64);
        let ideal = |r: f64| ordered_pairs * unit_ball(d) * r.powi(d as i32) / volume;
        let bin = |(edges, &count): (&[f64], &u64)| {
            (0.5 * (edges[0] + edges[1]), count as f64 / (ideal(edges[1]) - ideal(edges[0])))
        };
        Ok(histogram.edges().windows(2).zip(histogram.counts()).map(bin).collect())
    }

    /// The mean of the squares of the distances that the bodies have come since they were `earlier`.
    /// Positions are never wrapped, so a body may have crossed the box any number of times. A
    /// drift of the whole is not taken off.
    ///
    /// In a fluid it grows as 2 d D t, where D is the coefficient of diffusion.
    pub fn mean_squared_displacement(&self, earlier: &Self) -> Result<f64> {
        self.check_rows("the tensor of earlier positions", &earlier.positions())?;
        let mut columns = vec![self.positions(), earlier.positions()];
        if self.residuals.is_some() || earlier.residuals.is_some() {
            let owed = [self, earlier].map(|bodies| bodies.clone().compensated().residuals);
            columns.extend(owed.into_iter().flatten().map(|[positions, _]| positions));
        }
        Ok(self.total(Term::Displacement(self.dimension()), columns)? / self.len().max(1) as f64)
    }

    /// Σ m v² / 2 at these `velocities`, summed on the device.
    pub(super) fn kinetic_energy_at(&self, velocities: Tensor<B, 2>) -> Result<f64> {
        Ok(0.5 * self.total(Term::Motion, vec![self.mass_column(), velocities])?)
    }

    /// Whether the bodies are in a box that is periodic along every axis.
    pub(super) fn has_volume(&self) -> bool {
        self.box_sides().is_some_and(|sides| sides.iter().all(|side| side.is_finite()))
    }

    /// The volume of the box, which `what` needs.
    fn volume(&self, what: &str) -> Result<f64> {
        match self.box_sides() {
            Some(sides) if self.has_volume() => Ok(sides.iter().product()),
            _ => Err(Error::Invalid(format!(
                "{what} needs a volume, but space is open along some axis; give the bodies a box with finite sides"
            ))),
        }
    }

    /// The sum of `term` over the rows of `columns`, side by side.
    #[inline(never)]
    fn total(&self, term: Term, columns: Vec<Tensor<B, 2>>) -> Result<f64> {
        let (count, on) = (self.len(), self.placement());
        if count == 0 {
            return Ok(0.0);
        }
        let widths: Vec<usize> = columns.iter().map(|tensor| tensor.dims()[1]).collect();
        let trace = trace_row(shape(0, on.precision), |row| {
            term.of(&(0..widths.iter().sum()).map(|at| row.column(at)).collect::<Vec<_>>())
        });
        let mut inputs = RowInputs::on(&on.device);
        inputs.columns.extend(columns.iter().cloned().map(Into::into).zip(widths.iter().copied()));
        let job = RowJob::new(["rows", "squares"], trace, on.precision)?;
        let reducer = reducer_on(self.attributes.generic, job, &inputs, count as u64)?;
        let sum = Statistics::of(&*reducer, count as u64, 1, false)?[0].sum;
        if on.precision == Precision::F64 || (LEAST_SINGLE * count as f64..f64::MAX).contains(&sum)
        {
            return Ok(sum);
        }
        // In some units, squares of f32 numbers are out of its range.
        let arrays = columns.into_iter().map(read).collect::<Result<Vec<_>>>()?;
        let row = |body: usize| -> Vec<f64> {
            let parts = arrays.iter().zip(&widths);
            parts.flat_map(|(array, width)| &array[body * width..][..*width]).copied().collect()
        };
        Ok((0..count).map(|body| term.of(&row(body))).sum())
    }
}

/// The volume of a ball of radius 1 in `d` dimensions.
fn unit_ball(d: usize) -> f64 {
    if d < 2 { (1 + d) as f64 } else { unit_ball(d - 2) * TAU / d as f64 }
}
