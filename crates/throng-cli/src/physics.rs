//! The flags of a run's steps. A checkpoint keeps them, so their names are part of its format.

use clap::{Args, ValueEnum};
use serde::{Deserialize, Serialize};
use throng::sim::{
    ForceLaw, Integrator, Langevin, Leapfrog, NoseHoover, Radau15, Rk4, Simulation,
    SymplecticEuler, WisdomHolman, Yoshida4,
};
use throng::{Key, ThrongBackend};

use crate::outcome::Outcome;

pub type Run<B> = Simulation<B, Box<dyn ForceLaw<B>>, Box<dyn Integrator<B>>>;

#[derive(Args, Clone, Debug, Serialize, Deserialize)]
#[command(next_help_heading = "Steps")]
pub struct Stepping {
    /// The time step, or radau15's first; a negative one runs backwards
    #[arg(long, allow_hyphen_values = true)]
    dt: f64,
    /// The rule for one step
    #[arg(long, default_value = "leapfrog")]
    integrator: Rule,
    /// radau15: the longest step
    #[arg(long, value_name = "DT")]
    max_dt: Option<f64>,
    /// radau15: the accuracy [default: 1e-9]
    #[arg(long)]
    tolerance: Option<f64>,
    /// langevin, nose-hoover: the temperature kT
    #[arg(long, value_name = "KT")]
    #[arg(required_if_eq_any([("integrator", "langevin"), ("integrator", "nose-hoover")]))]
    temperature: Option<f64>,
    /// langevin: the friction, per unit of time [default: 1]
    #[arg(long, value_name = "GAMMA")]
    friction: Option<f64>,
    /// nose-hoover: the time over which the thermostat responds [default: 100 steps]
    #[arg(long, value_name = "TAU")]
    relaxation: Option<f64>,
    /// The seed of the preset and of any noise
    #[arg(long, default_value_t = 0, value_name = "S")]
    pub seed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Rule {
    SymplecticEuler,
    Leapfrog,
    Yoshida4,
    Rk4,
    Radau15,
    WisdomHolman,
    Langevin,
    NoseHoover,
}

/// Fails if a flag was given that would have no effect without the setting that it `needs`.
pub fn check_flags(flags: &[(&str, bool)], applies: bool, needs: &str) -> Outcome {
    match flags.iter().find(|(_, given)| *given && !applies) {
        Some((flag, _)) => Err(format!("{flag} has no effect here; it needs {needs}").into()),
        None => Ok(()),
    }
}

impl Stepping {
    /// The length of every step, unless the integrator chooses it.
    pub fn fixed_dt(&self) -> Option<f64> {
        (self.integrator != Rule::Radau15).then_some(self.dt)
    }

    pub fn build<B: ThrongBackend>(&self) -> Outcome<Box<dyn Integrator<B>>> {
        let Self {
            dt,
            integrator: rule,
            max_dt,
            tolerance,
            temperature,
            friction,
            relaxation,
            seed,
        } = *self;
        check_flags(
            &[("--max-dt", max_dt.is_some()), ("--tolerance", tolerance.is_some())],
            rule == Rule::Radau15,
            "--integrator radau15",
        )?;
        check_flags(
            &[("--temperature", temperature.is_some())],
            matches!(rule, Rule::Langevin | Rule::NoseHoover),
            "--integrator langevin or nose-hoover",
        )?;
        check_flags(
            &[("--friction", friction.is_some())],
            rule == Rule::Langevin,
            "--integrator langevin",
        )?;
        check_flags(
            &[("--relaxation", relaxation.is_some())],
            rule == Rule::NoseHoover,
            "--integrator nose-hoover",
        )?;
        Ok(match rule {
            Rule::SymplecticEuler => Box::new(SymplecticEuler::new(dt)),
            Rule::Leapfrog => Box::new(Leapfrog::new(dt)),
            Rule::Yoshida4 => Box::new(Yoshida4::new(dt)),
            Rule::Rk4 => Box::new(Rk4::new(dt)),
            Rule::WisdomHolman => Box::new(WisdomHolman::new(dt)),
            Rule::Radau15 => Box::new(
                Radau15::new(dt)
                    .with_tolerance(tolerance.unwrap_or(1e-9))
                    .with_max_dt(max_dt.unwrap_or(f64::INFINITY)),
            ),
            // The preset draws from the seed's own key.
            Rule::Langevin => Box::new(
                Langevin::new(dt, temperature.unwrap_or(0.0), Key::new(seed).fold_in(0))
                    .with_friction(friction.unwrap_or(1.0)),
            ),
            Rule::NoseHoover => {
                let chain = NoseHoover::new(dt, temperature.unwrap_or(0.0));
                Box::new(relaxation.into_iter().fold(chain, NoseHoover::with_relaxation))
            }
        })
    }
}
