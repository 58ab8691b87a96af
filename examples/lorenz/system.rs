//! Lorenz's system with σ = 10 and β = 8/3, over any `Real`.

use throng::prelude::*;

/// The length of a step.
pub const DT: f64 = 0.001;

#[inline(always)]
fn slope<R: Real>([x, y, z]: [R; 3], rho: R) -> [R; 3] {
    [(y - x) * 10.0, x.mul_add(rho - z, -y), x.mul_add(y, z * (-8.0 / 3.0))]
}

#[inline(always)]
fn moved<R: Real>([x, y, z]: [R; 3], [dx, dy, dz]: [R; 3], dt: f64) -> [R; 3] {
    [dx.mul_add(dt, x), dy.mul_add(dt, y), dz.mul_add(dt, z)]
}

/// One step of the classical Runge–Kutta rule.
#[inline(always)]
pub fn step<R: Real>(state: [R; 3], rho: R) -> [R; 3] {
    let first = slope(state, rho);
    let second = slope(moved(state, first, DT / 2.0), rho);
    let third = slope(moved(state, second, DT / 2.0), rho);
    let fourth = slope(moved(state, third, DT), rho);
    let mean = |axis: usize| (second[axis] + third[axis]).mul_add(2.0, first[axis] + fourth[axis]);
    moved(state, [mean(0), mean(1), mean(2)], DT / 6.0)
}
