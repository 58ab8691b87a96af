//! The rules whose one setting is their step.

use throng_math::steps::{Buffer, Stages};

use super::scheme::{self, Conditions, Needs, Rule, STATE, Scheme};
use super::{Bodies, ForceLaw, Integrator, Record, Runner};
use crate::{Result, ThrongBackend};

/// A rule of fixed steps.
#[derive(Clone, Copy, Debug)]
struct Fixed {
    name: &'static str,
    dt: f64,
    buffers: usize,
    /// Writes the stages of a step of this length.
    write: fn(&mut Stages, &Conditions, f64),
}

impl Rule for Fixed {
    fn boxed(&self) -> Box<dyn Rule> {
        Box::new(*self)
    }

    fn dt(&self) -> f64 {
        self.dt
    }

    fn needs(&self) -> Needs {
        Needs { buffers: self.buffers, looks_out: true, ..Needs::default() }
    }

    fn advance(
        &mut self,
        stepper: &mut dyn Runner,
        conditions: &Conditions,
        dt: f64,
        steps: u64,
    ) -> Result<f64> {
        let mut stages = conditions.stages(dt);
        (self.write)(&mut stages, conditions, dt);
        conditions.look_out(&mut stages, self.needs(), dt);
        stepper.run(&stages, steps).map(|()| dt)
    }

    fn record(&self, _: &dyn Fn() -> Result<Vec<f64>>) -> Result<Record> {
        Ok(Record::new(self.name).with_setting("dt", self.dt))
    }
}

/// Defines the public type of a [`Fixed`] rule.
macro_rules! fixed {
    ($(#[$doc:meta])* $rule:ident, $name:literal, order $order:literal, buffers $buffers:literal, $write:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub struct $rule {
            dt: f64,
        }

        impl $rule {
            /// Steps of length `dt`.
            pub const fn new(dt: f64) -> Self {
                Self { dt }
            }

            fn rule(self) -> Fixed {
                Fixed { name: $name, dt: self.dt, buffers: $buffers, write: $write }
            }
        }

        impl<B: ThrongBackend> Integrator<B> for $rule {
            fn dt(&self) -> f64 {
                self.dt
            }

            fn step(&mut self, bodies: &Bodies<B>, force: &dyn ForceLaw<B>, dt: f64) -> Result<(Bodies<B>, f64)> {
                scheme::step(&mut self.rule(), &mut Vec::new(), bodies, force, dt)
            }

            fn order(&self) -> Option<u32> {
                Some($order)
            }

            fn record(&self) -> Result<Record> {
                scheme::record::<B>(&self.rule(), &[])
            }

            fn built_in_scheme(&self) -> Option<Scheme<B>> {
                Some(Scheme::new(&self.rule(), &[]))
            }
        }
    };
}

fixed! {
    /// Kick, then drift: symplectic, of first order, one force evaluation a step.
    SymplecticEuler, "symplectic-euler", order 1, buffers 2, symplectic_euler
}

fn symplectic_euler(stages: &mut Stages, conditions: &Conditions, dt: f64) {
    conditions.kick(stages, dt, dt);
    stages.drift(Buffer::VELOCITIES, dt);
}

fixed! {
    /// Drift, kick, drift: symplectic, reversible, of second order, one force evaluation a step.
    Leapfrog, "leapfrog", order 2, buffers 2, leapfrog
}

pub(super) fn leapfrog(stages: &mut Stages, conditions: &Conditions, dt: f64) {
    stages.drift(Buffer::VELOCITIES, 0.5 * dt);
    conditions.kick(stages, dt, dt);
    stages.drift(Buffer::VELOCITIES, 0.5 * dt);
}

fixed! {
    /// Three leapfrog steps, the middle one backwards: symplectic, reversible, of fourth order,
    /// three force evaluations a step.
    Yoshida4, "yoshida4", order 4, buffers 2, yoshida4
}

fn yoshida4(stages: &mut Stages, conditions: &Conditions, dt: f64) {
    // 1 / (2 − ∛2), which makes the three errors of third order cancel.
    const OUTER: f64 = 1.351_207_191_959_657_5;
    for share in [OUTER, 1.0 - 2.0 * OUTER, OUTER] {
        leapfrog(stages, conditions, share * dt);
    }
}

fixed! {
    /// The classical Runge–Kutta rule: of fourth order, four force evaluations a step. It is not
    /// symplectic, so the energy drifts.
    Rk4, "rk4", order 4, buffers 5, rk4
}

fn rk4(stages: &mut Stages, conditions: &Conditions, dt: f64) {
    let [accelerations, positions, velocities, total_drift, total_kick] =
        std::array::from_fn(Buffer::own);
    stages.force(accelerations, STATE);
    conditions.watch(stages, [accelerations, Buffer::VELOCITIES], dt);
    stages.sum(total_drift, Some(Buffer::VELOCITIES), []);
    stages.sum(total_kick, Some(accelerations), []);
    let mut moving = Buffer::VELOCITIES;
    for (share, weight) in [(0.5, 2.0), (0.5, 2.0), (1.0, 1.0)] {
        stages.sum(positions, Some(Buffer::POSITIONS), [(moving, share * dt)]);
        stages.sum(velocities, Some(Buffer::VELOCITIES), [(accelerations, share * dt)]);
        stages.elapsed = share * dt;
        stages.force(accelerations, [positions, velocities]);
        stages.sum(total_drift, Some(total_drift), [(velocities, weight)]);
        stages.sum(total_kick, Some(total_kick), [(accelerations, weight)]);
        moving = velocities;
    }
    stages.drift(total_drift, dt / 6.0);
    stages.kick(total_kick, dt / 6.0);
}
