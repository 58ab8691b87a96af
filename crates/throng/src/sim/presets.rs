//! Bodies drawn from a key.

use std::f64::consts::{PI, TAU};

use rand::Rng;

use super::Bodies;
use crate::{Key, KeyRng, Placement, Result, ThrongBackend};

/// Uniform in [0, 1). It is made here so that no change in `rand` can change a preset.
fn unit(rng: &mut KeyRng) -> f64 {
    (rng.next_u64() >> 11) as f64 / (1_u64 << 53) as f64
}

fn direction(rng: &mut KeyRng, length: f64) -> [f64; 3] {
    let (z, angle) = (2.0 * unit(rng) - 1.0, TAU * unit(rng));
    let across = (1.0 - z * z).sqrt();
    [across * angle.cos(), across * angle.sin(), z].map(|component| length * component)
}

fn centre(rows: &mut [f64]) {
    for axis in 0..3 {
        let mean = rows.iter().skip(axis).step_by(3).sum::<f64>() / (rows.len() / 3) as f64;
        rows.iter_mut().skip(axis).step_by(3).for_each(|value| *value -= mean);
    }
}

impl<B: ThrongBackend> Bodies<B> {
    /// A Plummer sphere of `n` equal masses, at rest at the origin, in Hénon units: G = M = 1, and
    /// the energy is −1/4 up to sampling noise. The outermost 0.1% of the mass is not drawn.
    pub fn plummer(n: usize, key: Key, on: impl Into<Placement<B>>) -> Result<Self> {
        let on = on.into();
        B::admit(&on.device, on.precision, n.saturating_mul(3))?;
        let (scale, mut rng) = (3.0 * PI / 16.0, key.rng());
        let (mut positions, mut velocities) =
            (Vec::with_capacity(3 * n), Vec::with_capacity(3 * n));
        for _ in 0..n {
            // The method of Aarseth, Hénon and Wielen: invert the enclosed mass, and draw the speed,
            // as a fraction q of the escape speed, by rejection from q² (1 − q²)^(7/2).
            let radius = ((0.999 * unit(&mut rng)).powf(-2.0 / 3.0) - 1.0).sqrt().recip();
            let fraction = loop {
                let q = unit(&mut rng);
                if 0.1 * unit(&mut rng) < q * q * (1.0 - q * q).powf(3.5) {
                    break q;
                }
            };
            positions.extend(direction(&mut rng, scale * radius));
            velocities
                .extend(direction(&mut rng, fraction * (2.0 / (scale * radius.hypot(1.0))).sqrt()));
        }
        centre(&mut positions);
        centre(&mut velocities);
        Self::from_flat(3, positions, velocities, vec![1.0 / n as f64; n], &on)
    }

    /// `n` equal masses, of total 1, at rest and uniform in the cube from −1 to 1.
    pub fn uniform(
        n: usize,
        dimension: usize,
        key: Key,
        on: impl Into<Placement<B>>,
    ) -> Result<Self> {
        let (on, mut rng) = (on.into(), key.rng());
        B::admit(&on.device, on.precision, n.saturating_mul(dimension.max(1)))?;
        let positions = (0..n * dimension).map(|_| 2.0 * unit(&mut rng) - 1.0).collect();
        Self::from_flat(
            dimension,
            positions,
            vec![0.0; n * dimension],
            vec![1.0 / n as f64; n],
            &on,
        )
    }
}
