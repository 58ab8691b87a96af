//! The orbits of whole sets of bodies, each about the first of its system.

use throng_io::bodies::{Orbits, Table};

use super::{Bodies, Orbit};
use crate::{Error, Result, ThrongBackend};

fn check_constant(constant: f64) -> Result<()> {
    if constant.is_finite() && constant > 0.0 {
        return Ok(());
    }
    Err(Error::Invalid(format!("G is {constant}, but orbits need one that is finite and above 0")))
}

fn orbits(table: &Table, constant: f64) -> Result<Vec<Option<Orbit>>> {
    check_constant(constant)?;
    let (d, each) = (table.dimension, table.each());
    if d > 3 || table.periodic_box.is_some() {
        return Err(Error::Unsupported("orbits need open space of up to 3 dimensions".into()));
    }
    let orbit = |body: usize| {
        let first = body / each * each;
        let [position, velocity] = [&table.positions, &table.velocities].map(|all| {
            std::array::from_fn(|axis| {
                if axis < d { all[body * d + axis] - all[first * d + axis] } else { 0.0 }
            })
        });
        Orbit::from_cartesian(
            position,
            velocity,
            constant * (table.masses[first] + table.masses[body]),
        )
        .ok()
    };
    Ok((0..table.len()).map(orbit).collect())
}

/// The orbits of `table`, as a file holds them.
pub(super) fn of(table: &Table, constant: f64) -> Result<Orbits> {
    let row = |orbit: Orbit| {
        [
            orbit.semi_major_axis,
            orbit.eccentricity,
            orbit.inclination,
            orbit.ascending_node,
            orbit.argument_of_periapsis,
            orbit.mean_anomaly(),
        ]
    };
    let elements =
        orbits(table, constant)?.into_iter().map(|orbit| orbit.map_or([f64::NAN; 6], row));
    Ok(Orbits { elements: elements.collect(), is_true: false })
}

/// Turns any orbits of `table` into positions and velocities about each system's centre of mass.
pub(super) fn place(table: &mut Table, constant: f64) -> Result<(), String> {
    let Some(Orbits { elements, is_true }) = table.orbits.take() else { return Ok(()) };
    check_constant(constant).map_err(|error| error.to_string())?;
    let each = table.each();
    for (first, system) in (0..).step_by(each).zip(elements.chunks(each)) {
        if system[0][0].abs() > 0.0 || table.masses[first] == 0.0 {
            return Err(format!(
                "body {} is the first of its system, which the others orbit, so it needs a mass and no orbit; \
                 put a row for the central body first, with its elements empty or 0",
                first + 1
            ));
        }
        let mut states = vec![[[0.0; 3]; 2]];
        for (body, row) in (first..).zip(system).skip(1) {
            if row.iter().any(|element| element.is_nan()) {
                return Err(format!("body {} lacks an orbital element", body + 1));
            }
            let [
                semi_major_axis,
                eccentricity,
                inclination,
                ascending_node,
                argument_of_periapsis,
                true_anomaly,
            ] = *row;
            let orbit = Orbit {
                semi_major_axis,
                eccentricity,
                inclination,
                ascending_node,
                argument_of_periapsis,
                true_anomaly,
            };
            let orbit = if is_true { orbit } else { orbit.with_mean_anomaly(true_anomaly) };
            states.push(orbit.to_cartesian(constant * (table.masses[first] + table.masses[body])).map_err(|_| {
                format!(
                    "body {} has no orbit with a = {semi_major_axis} and e = {eccentricity}: an ellipse needs a above 0 and e from \
                     0 to below 1, and a hyperbola a below 0, e above 1 and a place between its asymptotes",
                    body + 1
                )
            })?);
        }
        let masses = &table.masses[first..first + each];
        let total: f64 = masses.iter().sum();
        for (part, all) in [&mut table.positions, &mut table.velocities].into_iter().enumerate() {
            for axis in 0..3 {
                let centre: f64 = states
                    .iter()
                    .zip(masses)
                    .map(|(state, mass)| state[part][axis] * (mass / total))
                    .sum();
                (first..)
                    .zip(&states)
                    .for_each(|(body, state)| all[3 * body + axis] = state[part][axis] - centre);
            }
        }
    }
    table.notices.push(format!("the orbits are about the first body, with G = {constant}, and the centre of mass is at the origin"));
    Ok(())
}

impl<B: ThrongBackend> Bodies<B> {
    /// Each body's orbit about the first of its system, under gravity of this `constant`. That body
    /// has none, nor has one that falls straight at it.
    #[inline(never)]
    pub fn orbits(&self, constant: f64) -> Result<Vec<Option<Orbit>>> {
        orbits(&self.to_table()?, constant)
    }
}
