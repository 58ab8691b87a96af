//! Atoms on a lattice, with a temperature.

use std::f64::consts::TAU;

use super::{Bodies, admit, centre, table, unit};
use crate::{Error, Key, Placement, Result, ThrongBackend};

/// An arrangement of atoms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Lattice {
    /// In two dimensions. k² atoms fill it.
    Square,
    /// k³ atoms fill it.
    Cubic,
    /// 2 k³ atoms fill it.
    BodyCentred,
    /// The densest. 4 k³ atoms fill it.
    FaceCentred,
}

impl Lattice {
    /// The atoms of one cell of side 1.
    fn basis(self) -> &'static [&'static [f64]] {
        match self {
            Self::Square => &[&[0.0; 2]],
            Self::Cubic => &[&[0.0; 3]],
            Self::BodyCentred => &[&[0.0; 3], &[0.5; 3]],
            Self::FaceCentred => &[&[0.0; 3], &[0.0, 0.5, 0.5], &[0.5, 0.0, 0.5], &[0.5, 0.5, 0.0]],
        }
    }
}

impl<B: ThrongBackend> Bodies<B> {
    /// `n` atoms of mass 1 on a lattice, in a periodic box that gives them this number `density`. Where
    /// they do not fill the lattice, the empty sites are spread evenly.
    ///
    /// The velocities are normal, with no total momentum, and scaled so that the kinetic energy is
    /// exactly `d (n − 1) temperature / 2`.
    pub fn lattice(
        lattice: Lattice,
        n: usize,
        density: f64,
        temperature: f64,
        key: Key,
        on: impl Into<Placement<B>>,
    ) -> Result<Self> {
        if n == 0
            || !(density.is_normal()
                && density > 0.0
                && temperature.is_finite()
                && temperature >= 0.0)
        {
            return Err(Error::Invalid(format!(
                "a lattice has {n} atoms, the density {density} and the temperature {temperature}, but needs at least one \
                 atom, a density above 0, and a temperature that is not negative"
            )));
        }
        let (on, basis, mut rng) = (on.into(), lattice.basis(), key.rng());
        let d = basis[0].len();
        admit(n, d, &on)?;
        let sites = |cells: usize| basis.len() * cells.pow(d as u32);
        let cells = (1..).find(|&cells| sites(cells) >= n).unwrap_or(1);
        let side = (n as f64 / density).powf(1.0 / d as f64);
        let position = |atom: usize| {
            let site = (atom as u128 * sites(cells) as u128 / n as u128) as usize;
            (0..d).map(move |axis| {
                let cell = site / basis.len() / cells.pow(axis as u32) % cells;
                (cell as f64 + basis[site % basis.len()][axis] + 0.25) * side / cells as f64
            })
        };
        // The method of Box and Muller.
        let normal = |_| (-2.0 * (1.0 - unit(&mut rng)).ln()).sqrt() * (TAU * unit(&mut rng)).cos();
        let mut velocities: Vec<f64> = (0..n * d).map(normal).collect();
        centre(&mut velocities, d);
        let squares = velocities.iter().map(|v| v * v).sum::<f64>().max(f64::MIN_POSITIVE);
        let scale = ((d * (n - 1)) as f64 * temperature / squares).sqrt();
        velocities.iter_mut().for_each(|v| *v *= scale);
        Self::from_table(
            table(d, (0..n).flat_map(position).collect(), velocities, vec![1.0; n]),
            &on,
        )?
        .with_box(&vec![side; d])
    }

    /// A Lennard-Jones crystal about to melt: the face-centred [lattice](Self::lattice) at the density
    /// 0.8442 and the temperature 1.44. A cutoff of 2.5 needs at least 106 atoms.
    pub fn lj_fluid(n: usize, key: Key, on: impl Into<Placement<B>>) -> Result<Self> {
        Self::lattice(Lattice::FaceCentred, n, 0.8442, 1.44, key, on)
    }
}
