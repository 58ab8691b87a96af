//! Kepler's elements, to and from a position and a velocity.

use std::f64::consts::{PI, TAU};

use crate::{Error, Result};

type Triple = [f64; 3];

/// An eccentricity, or the sine of an inclination, below this is round-off.
const NEGLIGIBLE: f64 = 1e-14;

/// An orbit about a primary, and a place on it. Angles are in radians.
///
/// Each conversion takes `mu`, which is G times the sum of the two masses.
///
/// ```
/// use throng::sim::Orbit;
///
/// let orbit = Orbit { semi_major_axis: 2.0, eccentricity: 0.5, ..Orbit::default() };
/// let [position, velocity] = orbit.to_cartesian(1.0)?;
/// assert_eq!(position, [1.0, 0.0, 0.0]);
/// assert!((Orbit::from_cartesian(position, velocity, 1.0)?.eccentricity - 0.5).abs() < 1e-15);
/// # Ok::<(), throng::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Orbit {
    /// Negative for a hyperbola.
    pub semi_major_axis: f64,
    /// Below 1 for an ellipse, and above 1 for a hyperbola.
    pub eccentricity: f64,
    /// The tilt against the xy plane.
    pub inclination: f64,
    /// From the x axis to where the orbit rises through the xy plane. It is 0 for an orbit in that plane.
    pub ascending_node: f64,
    /// From the node to the nearest point. It is 0 for a circle.
    pub argument_of_periapsis: f64,
    /// From the nearest point to the body.
    pub true_anomaly: f64,
}

fn dot(a: Triple, b: Triple) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

fn cross(a: Triple, b: Triple) -> Triple {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

/// The directions in an orbit's plane of its node, and of a quarter turn past that.
fn plane(inclination: f64, node: f64) -> [Triple; 2] {
    let ((tilt_sin, tilt_cos), (sin, cos)) = (inclination.sin_cos(), node.sin_cos());
    [[cos, sin, 0.0], [-sin * tilt_cos, cos * tilt_cos, tilt_sin]]
}

impl Orbit {
    /// The position and the velocity, relative to the primary.
    pub fn to_cartesian(&self, mu: f64) -> Result<[[f64; 3]; 2]> {
        let Self { eccentricity: e, argument_of_periapsis: periapsis, true_anomaly, .. } = *self;
        let parameter = self.semi_major_axis * (1.0 - e) * (1.0 + e);
        let (radius, speed) = (parameter / (1.0 + e * true_anomaly.cos()), (mu / parameter).sqrt());
        let ((sin, cos), [node, ahead]) =
            ((periapsis + true_anomaly).sin_cos(), plane(self.inclination, self.ascending_node));
        let along = |a: f64, b: f64| -> Triple {
            std::array::from_fn(|axis| a * node[axis] + b * ahead[axis])
        };
        let state = [
            along(radius * cos, radius * sin),
            along(-speed * (sin + e * periapsis.sin()), speed * (cos + e * periapsis.cos())),
        ];
        if !(mu > 0.0
            && e >= 0.0
            && parameter > 0.0
            && radius > 0.0
            && state.as_flattened().iter().all(|x| x.is_finite()))
        {
            return Err(Error::Invalid(format!(
                "{self:?} with mu = {mu} is no orbit: mu must be above 0; an ellipse needs a positive axis and an \
                 eccentricity from 0 to below 1; a hyperbola a negative axis, one above 1, and a place between its asymptotes"
            )));
        }
        Ok(state)
    }

    /// The orbit of a body at this `position` and `velocity`, relative to the primary.
    pub fn from_cartesian(position: [f64; 3], velocity: [f64; 3], mu: f64) -> Result<Self> {
        let (radius, spin) = (dot(position, position).sqrt(), cross(position, velocity));
        let (semi_major_axis, size) =
            ((2.0 / radius - dot(velocity, velocity) / mu).recip(), dot(spin, spin).sqrt());
        if !(mu > 0.0 && mu.is_finite() && size.is_normal() && semi_major_axis.is_finite()) {
            return Err(Error::Invalid(format!(
                "the position {position:?} and the velocity {velocity:?} with mu = {mu} have no elements: mu must be \
                 above 0, and the path neither a straight line nor exactly a parabola"
            )));
        }
        let (across, flat) = (spin[0].hypot(spin[1]), spin[0].hypot(spin[1]) <= NEGLIGIBLE * size);
        let (inclination, node) =
            (across.atan2(spin[2]), if flat { 0.0 } else { spin[0].atan2(-spin[1]) });
        let [to_node, ahead] = plane(inclination, node);
        let latitude = dot(position, ahead).atan2(dot(position, to_node));
        // The eccentricity times the cosine and the sine of the true anomaly.
        let (cos, sin) =
            (size * size / (mu * radius) - 1.0, size * dot(position, velocity) / (mu * radius));
        let anomaly = if cos.hypot(sin) <= NEGLIGIBLE { latitude } else { sin.atan2(cos) };
        Ok(Self {
            semi_major_axis,
            eccentricity: cos.hypot(sin),
            inclination,
            ascending_node: node.rem_euclid(TAU),
            argument_of_periapsis: (latitude - anomaly).rem_euclid(TAU),
            true_anomaly: anomaly,
        })
    }

    /// The same orbit, with the body at this mean anomaly, which grows evenly with time.
    #[must_use]
    pub fn with_mean_anomaly(self, mean: f64) -> Self {
        let e = self.eccentricity;
        // Kepler's equation rises throughout, so halving an interval always finds its root.
        let solve = |equation: &dyn Fn(f64) -> f64, limit: f64| {
            let narrow = |[low, high]: [f64; 2], _| {
                let middle = 0.5 * (low + high);
                if equation(middle) < 0.0 { [middle, high] } else { [low, middle] }
            };
            if mean.is_finite() { (0..120).fold([-limit, limit], narrow)[1] } else { f64::NAN }
        };
        let true_anomaly = if e < 1.0 {
            let half = 0.5 * solve(&|x| x - e * x.sin() - (mean - TAU * (mean / TAU).round()), PI);
            2.0 * ((1.0 + e).sqrt() * half.sin()).atan2((1.0 - e).sqrt() * half.cos())
        } else {
            let half = 0.5 * solve(&|x| e * x.sinh() - x - mean, 710.0);
            2.0 * (((e + 1.0) / (e - 1.0)).sqrt() * half.tanh()).atan()
        };
        Self { true_anomaly, ..self }
    }

    /// The mean anomaly, which is from −π to π on an ellipse.
    pub fn mean_anomaly(&self) -> f64 {
        let (e, (sin, cos)) = (self.eccentricity, self.true_anomaly.sin_cos());
        let across = ((1.0 - e) * (1.0 + e)).abs().sqrt() * sin;
        if e < 1.0 {
            let eccentric = across.atan2(e + cos);
            eccentric - e * eccentric.sin()
        } else {
            let sinh = across / (1.0 + e * cos);
            e * sinh - sinh.asinh()
        }
    }

    /// The time of one turn. A hyperbola has none.
    pub fn period(&self, mu: f64) -> Option<f64> {
        (self.semi_major_axis > 0.0).then(|| TAU * (self.semi_major_axis.powi(3) / mu).sqrt())
    }
}
