//! Cardinal B-splines, which share a body out among the nearest points of a mesh.

use std::f64::consts::TAU;

/// The weight that each of `order` points in a row gets, as a polynomial: `[point][power]`.
/// Its variable is the body's distance from the middle of its cell, from −½ to ½.
pub fn pieces(order: usize) -> Vec<Vec<f64>> {
    let mut pieces = vec![vec![1.0]];
    for degree in 1..order {
        // The recurrence of Cox and de Boor: each piece feeds its own point and the next.
        let mut next = vec![vec![0.0; degree + 1]; degree + 1];
        for (point, piece) in pieces.iter().enumerate() {
            for (power, coefficient) in piece.iter().enumerate() {
                let share = coefficient / degree as f64;
                next[point][power] += share * (point as f64 + 0.5);
                next[point][power + 1] -= share;
                next[point + 1][power] += share * ((degree - point) as f64 - 0.5);
                next[point + 1][power + 1] += share;
            }
        }
        pieces = next;
    }
    pieces
}

/// One axis of a wave, and its *aliases*: the waves that have the same values on the mesh.
#[derive(Clone, Copy)]
pub(super) struct Wave {
    /// The square of its wave number.
    pub square: f64,
    /// The power that a spline gives the aliases, over what it gives the wave.
    power: f64,
    /// The same, with each alias weighted by how much greater its squared wave number is.
    steepness: f64,
    /// The amplitude of the nearest two aliases, over that of the wave.
    pub nearest: f64,
}

impl Wave {
    /// The wave that turns by `angle`, up to π, over each `spacing` of the mesh.
    pub(super) fn new(angle: f64, spacing: f64, order: usize) -> Self {
        let (mut power, mut steepness, mut nearest) = (0.0, 0.0, 0.0);
        for turns in [-3.0, 3.0, -2.0, 2.0, -1.0, 1.0_f64] {
            let alias = angle + TAU * turns;
            let amplitude = (angle / alias).powi(order as i32);
            power += amplitude * amplitude;
            steepness += amplitude * amplitude * (alias * alias - angle * angle);
            nearest += if turns.abs() == 1.0 { amplitude } else { 0.0 };
        }
        let (square, steepness) = ((angle / spacing).powi(2), steepness / (spacing * spacing));
        Self { square, power, steepness, nearest }
    }

    /// The power that aliases add to the force of a wave with these three axes, over its own.
    /// It is added up from small terms, because it may be far below the round-off of 1.
    pub(super) fn excess(axes: [Self; 3]) -> f64 {
        let square: f64 = axes.iter().map(|axis| axis.square).sum();
        let steep: f64 = axes.iter().map(|axis| axis.steepness / (1.0 + axis.power)).sum();
        let compound = |a: f64, b: f64| a + b + a * b;
        let power = axes.iter().map(|axis| axis.power).fold(0.0, compound);
        compound(compound(power, power), steep / square)
    }
}
