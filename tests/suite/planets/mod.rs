//! The Wisdom–Holman integrator, relativity, events and surveys.

mod events;
mod files;
mod orbits;
mod surveys;

use throng::Result;
use throng::prelude::*;
use throng::sim::Orbit;

use crate::harness::Suite;
use crate::support::{DOUBLE, Setting, fused, numbers};

pub fn register(suite: &mut Suite) {
    events::register(suite);
    files::register(suite);
    orbits::register(suite);
    surveys::register(suite);
}

const CPU: Setting<Cpu> = Setting { device: *DOUBLE.0, precision: Precision::F64, generic: false };

/// The fused path in f64, where the device has it.
fn double<B: ThrongBackend>(device: &B::Device) -> impl Iterator<Item = Setting<B>> {
    fused::<B>(device).filter(|setting| setting.precision == Precision::F64)
}

/// Makes an integrator.
type Rule<B> = fn() -> Box<dyn throng::sim::Integrator<B>>;

/// A mass, a radius, a position and a velocity.
type Body = (f64, f64, [[f64; 3]; 2]);

/// These `bodies`, as this many `systems`.
fn build<B: ThrongBackend>(
    setting: &Setting<B>,
    systems: usize,
    bodies: &[Body],
) -> Result<Bodies<B>> {
    let each = bodies.len() / systems;
    let [x, v] = [0, 1].map(|part| {
        setting.tensor(
            &bodies.iter().flat_map(|body| body.2[part]).collect::<Vec<_>>(),
            [systems, each, 3],
        )
    });
    let (masses, radii): (Vec<_>, Vec<_>) = bodies.iter().map(|body| (body.0, body.1)).unzip();
    let all = Bodies::ensemble(x, v, setting.tensor(&masses, [systems, each]));
    setting.bodies(all)?.with_radii(setting.vector(&radii))
}

/// A star of mass 1, and bodies of these masses and semi-major axes on orbits that depend on the `seed`.
fn system(orbits: impl IntoIterator<Item = (f64, f64)>, radius: f64, seed: u64) -> Vec<Body> {
    let body = |(at, (mass, semi_major_axis)): (u64, (f64, f64))| {
        let draws = numbers(5, 10_000 * seed + at);
        let orbit = Orbit {
            semi_major_axis,
            eccentricity: 0.05 * (1.0 + draws[0]),
            inclination: 0.01 * draws[1],
            ascending_node: 3.0 * draws[2],
            argument_of_periapsis: 3.0 * draws[3],
            true_anomaly: 3.0 * draws[4],
        };
        (mass, radius, orbit.to_cartesian(1.0 + mass).expect("it is an ellipse"))
    };
    [(1.0, radius, [[0.0; 3]; 2])].into_iter().chain((0..).zip(orbits).map(body)).collect()
}

/// The largest difference between two lists.
fn gap(a: &[f64], b: &[f64]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp).unwrap_or(0.0)
}
