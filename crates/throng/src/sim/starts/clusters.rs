//! Star clusters and galaxies, drawn from a key.

use std::f64::consts::{PI, TAU};

use throng_io::bodies::Table;

use super::{Bodies, Orbit, admit, centre, table, unit};
use crate::{Error, Key, KeyRng, Placement, Result, ThrongBackend};

fn direction(rng: &mut KeyRng, length: f64) -> [f64; 3] {
    let (z, angle) = (2.0 * unit(rng) - 1.0, TAU * unit(rng));
    let across = (1.0 - z * z).sqrt();
    [across * angle.cos(), across * angle.sin(), z].map(|component| length * component)
}

impl<B: ThrongBackend> Bodies<B> {
    /// A Plummer sphere of `n` equal masses, at rest at the origin, in Hénon units: G = M = 1, and
    /// the energy is −1/4 up to sampling noise. The outermost 0.1% of the mass is not drawn.
    pub fn plummer(n: usize, key: Key, on: impl Into<Placement<B>>) -> Result<Self> {
        let on = on.into();
        admit(n, 3, &on)?;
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
        centre(&mut positions, 3);
        centre(&mut velocities, 3);
        Self::from_table(table(3, positions, velocities, vec![1.0 / n as f64; n]), &on)
    }

    /// `n` equal masses, of total 1, at rest and uniform in the cube from −1 to 1.
    pub fn uniform(
        n: usize,
        dimension: usize,
        key: Key,
        on: impl Into<Placement<B>>,
    ) -> Result<Self> {
        let (on, mut rng) = (on.into(), key.rng());
        admit(n, dimension, &on)?;
        let positions = (0..n * dimension).map(|_| 2.0 * unit(&mut rng) - 1.0).collect();
        Self::from_table(
            table(dimension, positions, vec![0.0; n * dimension], vec![1.0 / n as f64; n]),
            &on,
        )
    }

    /// A thin disc of radius 1 in the xy plane, turning anticlockwise about a heavy first body, for G = 1.
    /// Of the total mass 1, the other `n − 1` bodies share `disc_mass`. Their orbits are circular under
    /// gravity with this `softening`, as far as the mass inside them can be taken to be at the centre.
    pub fn disc(
        n: usize,
        disc_mass: f64,
        softening: f64,
        key: Key,
        on: impl Into<Placement<B>>,
    ) -> Result<Self> {
        let on = on.into();
        admit(n, 3, &on)?;
        Self::from_table(disc(n, disc_mass, softening, key)?, &on)?.centred()
    }

    /// Two [discs](Self::disc) of `n` bodies in all, on their way to a close passage at about time 5
    /// that draws out tidal tails. They are made for G = 1 and a softening of 0.1.
    pub fn galaxy_collision(n: usize, key: Key, on: impl Into<Placement<B>>) -> Result<Self> {
        let (on, keys) = (on.into(), key.split::<2>());
        admit(n, 3, &on)?;
        let orbit = Orbit {
            semi_major_axis: 3.0,
            eccentricity: 0.55,
            true_anomaly: -2.6,
            ..Orbit::default()
        };
        let [position, velocity] = orbit.to_cartesian(2.0)?;
        let galaxy = |count: usize, key: Key, tilt: f64, share: f64| {
            let mut table = disc(count, 0.05, 0.1, key)?;
            for (rows, offset) in
                [(&mut table.positions, position), (&mut table.velocities, velocity)]
            {
                for row in rows.chunks_exact_mut(3) {
                    let (sin, cos) = f64::sin_cos(tilt);
                    let turned = [row[0], cos * row[1] - sin * row[2], sin * row[1] + cos * row[2]];
                    (0..3).for_each(|axis| row[axis] = turned[axis] + share * offset[axis]);
                }
            }
            Self::from_table(table, &on)
        };
        if n < 4 {
            return Err(Error::Invalid(format!("two galaxies need at least 4 bodies, not {n}")));
        }
        galaxy(n.div_ceil(2), keys[0], 0.2, -0.5)?
            .join(&galaxy(n / 2, keys[1], -0.8, 0.5)?)?
            .centred()
    }
}

fn disc(n: usize, disc_mass: f64, softening: f64, key: Key) -> Result<Table> {
    if n < 2 || !(0.0..1.0).contains(&disc_mass) || !(softening.is_finite() && softening >= 0.0) {
        return Err(Error::Invalid(format!(
            "a disc has {n} bodies, the mass {disc_mass} and the softening {softening}, but needs at least 2 bodies, a mass \
             from 0 to below 1, and a softening that is not negative"
        )));
    }
    let (mut rng, mut positions, mut velocities) = (key.rng(), vec![0.0; 3], vec![0.0; 3]);
    for _ in 1..n {
        // The surface density falls as 1 / r, outside a hole in which orbits would need short steps.
        let (inside, (sin, cos)) = (unit(&mut rng), (TAU * unit(&mut rng)).sin_cos());
        let (radius, mass) = (0.1 + 0.9 * inside, 1.0 - disc_mass * (1.0 - inside));
        let speed = radius * (mass / radius.hypot(softening).powi(3)).sqrt();
        positions.extend([radius * cos, radius * sin, 0.04 * radius * (unit(&mut rng) - 0.5)]);
        velocities.extend([-speed * sin, speed * cos, 0.0]);
    }
    let mut masses = vec![disc_mass / (n - 1) as f64; n];
    masses[0] = 1.0 - disc_mass;
    Ok(table(3, positions, velocities, masses))
}
