//! Known systems of a few bodies.

use std::f64::consts::TAU;

use super::{Bodies, Orbit};
use crate::{Placement, Result, ThrongBackend};

/// The Sun's mass over each planet's with its moons, and the mean elements for J2000 from Standish's
/// "Keplerian Elements for Approximate Positions of the Major Planets": the axis in au, the eccentricity,
/// and in degrees the inclination and the longitudes of the planet, its perihelion and its node.
const PLANETS: [(&str, f64, [f64; 6]); 8] = [
    (
        "Mercury",
        6_023_600.0,
        [0.38709927, 0.20563593, 7.00497902, 252.25032350, 77.45779628, 48.33076593],
    ),
    (
        "Venus",
        408_523.71,
        [0.72333566, 0.00677672, 3.39467605, 181.97909950, 131.60246718, 76.67984255],
    ),
    ("Earth", 328_900.56, [1.00000261, 0.01671123, -0.00001531, 100.46457166, 102.93768193, 0.0]),
    (
        "Mars",
        3_098_708.0,
        [1.52371034, 0.09339410, 1.84969142, -4.55343205, -23.94362959, 49.55953891],
    ),
    (
        "Jupiter",
        1047.3486,
        [5.20288700, 0.04838624, 1.30439695, 34.39644051, 14.72847983, 100.47390909],
    ),
    (
        "Saturn",
        3497.898,
        [9.53667594, 0.05386179, 2.48599187, 49.95424423, 92.59887831, 113.66242448],
    ),
    (
        "Uranus",
        22_902.98,
        [19.18916464, 0.04725744, 0.77263783, 313.23810451, 170.95427630, 74.01692503],
    ),
    (
        "Neptune",
        19_412.24,
        [30.06992276, 0.00859048, 1.77004347, -55.12002969, 44.96476227, 131.78422574],
    ),
];

impl<B: ThrongBackend> Bodies<B> {
    /// Three unit masses on the figure-eight orbit of Chenciner and Montgomery, whose period is 6.32591398 for G = 1.
    pub fn figure_eight(on: impl Into<Placement<B>>) -> Result<Self> {
        let ([x, y], [u, v]) = ([0.97000436, -0.24308753], [0.466203685, 0.43236573]);
        let velocities = [[u, v, 0.0], [u, v, 0.0], [-2.0 * u, -2.0 * v, 0.0]];
        Self::from_slices(&[[x, y, 0.0], [-x, -y, 0.0], [0.0; 3]], &velocities, &[1.0; 3], on)
    }

    /// The Sun and the eight planets at the start of 2000, about their centre of mass, in au and
    /// years. The Sun's mass is 4π², so G = 1. These are mean orbits, not an ephemeris.
    pub fn solar_system(on: impl Into<Placement<B>>) -> Result<Self> {
        let sun = TAU * TAU;
        let (mut positions, mut velocities, mut masses) =
            (vec![[0.0; 3]], vec![[0.0; 3]], vec![sun]);
        for (_, ratio, [semi_major_axis, eccentricity, angles @ ..]) in PLANETS {
            let [inclination, longitude, perihelion, ascending_node] = angles.map(f64::to_radians);
            let argument_of_periapsis = perihelion - ascending_node;
            let orbit = Orbit {
                semi_major_axis,
                eccentricity,
                inclination,
                ascending_node,
                argument_of_periapsis,
                true_anomaly: 0.0,
            };
            let [position, velocity] =
                orbit.with_mean_anomaly(longitude - perihelion).to_cartesian(sun + sun / ratio)?;
            positions.push(position);
            velocities.push(velocity);
            masses.push(sun / ratio);
        }
        let names = ["Sun"].into_iter().chain(PLANETS.map(|planet| planet.0));
        Self::from_slices(&positions, &velocities, &masses, on)?.centred()?.with_names(names)
    }
}
