//! The settings that define a run. A checkpoint keeps them, so their names are part of its format.

use clap::{Args, ValueEnum};
use serde::{Deserialize, Serialize};
use throng::pairs;
use throng::sim::{
    Bodies, Coulomb, ForceLaw, Gravity, Integrator, Langevin, Leapfrog, LennardJones, Radau15, Rk4,
    Simulation, SymplecticEuler, Yoshida4,
};
use throng::{Key, ThrongBackend};

use crate::outcome::Outcome;

pub type Run<B> = Simulation<B, Box<dyn ForceLaw<B>>, Box<dyn Integrator<B>>>;

const THETA: f64 = 0.7;

#[derive(Args, Clone, Debug, Serialize, Deserialize)]
#[command(next_help_heading = "Forces")]
pub struct Law {
    /// The force law [default: gravity]
    #[arg(long)]
    pub force: Option<Force>,
    /// The constant of gravity, or of Coulomb's force [default: 1]
    #[arg(long = "G", value_name = "G", allow_hyphen_values = true)]
    pub constant: Option<f64>,
    /// The Plummer softening length [default: 0]
    #[arg(long, value_name = "EPS", allow_hyphen_values = true)]
    pub softening: Option<f64>,
    /// Make space periodic, with one side L or one for each axis
    #[arg(long = "box", value_name = "L[,L,L]", value_delimiter = ',')]
    sides: Vec<f64>,
    /// lj: drop the pairs this far apart
    #[arg(long, value_name = "RC")]
    pub cutoff: Option<f64>,
    /// lj: shift the energy to 0 at the cutoff
    #[arg(long)]
    shift: bool,
    /// lj: σ of all bodies [default: 1]
    #[arg(long, conflicts_with = "pair")]
    sigma: Option<f64>,
    /// lj: ε of all bodies [default: 1]
    #[arg(long, conflicts_with = "pair")]
    epsilon: Option<f64>,
    /// lj: σ and ε of one species, or between two; repeat it for each
    #[arg(long, value_name = "A[,B]=SIGMA,EPSILON", value_parser = pair)]
    pair: Vec<Pair>,
    /// How pairs are found
    #[arg(long, default_value = "direct")]
    method: Method,
    /// The tree's opening angle, from 0 to 1 [default: 0.7]
    #[arg(long, value_name = "T")]
    theta: Option<f64>,
}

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
    /// langevin: the temperature kT
    #[arg(long, value_name = "KT", required_if_eq("integrator", "langevin"))]
    temperature: Option<f64>,
    /// langevin: the friction, per unit of time [default: 1]
    #[arg(long, value_name = "GAMMA")]
    friction: Option<f64>,
    /// The seed of the preset and of any noise
    #[arg(long, default_value_t = 0, value_name = "S")]
    pub seed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Force {
    Gravity,
    Coulomb,
    Lj,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Method {
    /// Every pair
    Direct,
    /// The Barnes-Hut approximation, for gravity
    Tree,
    /// Only the neighbours within the cutoff, exactly
    Cells,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Rule {
    SymplecticEuler,
    Leapfrog,
    Yoshida4,
    Rk4,
    Radau15,
    Langevin,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Pair {
    species: [String; 2],
    sigma: f64,
    epsilon: f64,
}

fn pair(text: &str) -> Result<Pair, &'static str> {
    let parse = || {
        let (names, numbers) = text.rsplit_once('=')?;
        let (species, (sigma, epsilon)) =
            (names.split_once(',').unwrap_or((names, names)), numbers.split_once(',')?);
        let species = [species.0, species.1].map(|name| name.trim().to_owned());
        Some(Pair {
            species,
            sigma: sigma.trim().parse().ok()?,
            epsilon: epsilon.trim().parse().ok()?,
        })
    };
    parse().ok_or("write it as Ar=3.4,0.0104 or as A,B=0.8,1.5")
}

/// Fails if a flag was given that would have no effect without the setting that it `needs`.
fn check_flags(flags: &[(&str, bool)], applies: bool, needs: &str) -> Outcome {
    match flags.iter().find(|(_, given)| *given && !applies) {
        Some((flag, _)) => Err(format!("{flag} has no effect here; it needs {needs}").into()),
        None => Ok(()),
    }
}

impl Law {
    /// The bodies in the box that was asked for, with a note on whatever they have that goes unused.
    pub fn prepare<B: ThrongBackend>(&self, bodies: Bodies<B>) -> Outcome<Bodies<B>> {
        let force = self.force.unwrap_or(Force::Gravity);
        if bodies.charges().is_some() && force != Force::Coulomb {
            eprintln!("note: the charges are not used; see --force");
        }
        if bodies.softenings().is_some() && force == Force::Lj {
            eprintln!("note: the softenings are not used by --force lj");
        }
        let sides = if let [side] = self.sides[..] {
            vec![side; bodies.dimension()]
        } else {
            self.sides.clone()
        };
        match bodies.box_sides() {
            Some(own) if sides.is_empty() => {
                eprintln!("note: space is periodic, with the sides {own:?}")
            }
            Some(own) if own != sides => {
                eprintln!("note: --box takes the place of the box {own:?}")
            }
            _ => {}
        }
        Ok(if sides.is_empty() { bodies } else { bodies.with_box(&sides)? })
    }

    pub fn build<B: ThrongBackend>(&self) -> Outcome<Box<dyn ForceLaw<B>>> {
        let force = self.force.unwrap_or(Force::Gravity);
        let (given, lj) = (|value: Option<f64>| value.is_some(), force == Force::Lj);
        let of_lj = [
            ("--cutoff", given(self.cutoff)),
            ("--sigma", given(self.sigma)),
            ("--epsilon", given(self.epsilon)),
            ("--pair", !self.pair.is_empty()),
        ];
        check_flags(&of_lj, lj, "--force lj")?;
        check_flags(
            &[("--shift", self.shift), ("--method cells", self.method == Method::Cells)],
            lj && given(self.cutoff),
            "--force lj and --cutoff",
        )?;
        let of_newton = [
            ("--G", self.constant.is_some_and(|g| g != 1.0)),
            ("--softening", self.softening.is_some_and(|eps| eps != 0.0)),
        ];
        check_flags(&of_newton, !lj, "--force gravity or coulomb")?;
        check_flags(
            &[("--method tree", self.method == Method::Tree)],
            force == Force::Gravity,
            "--force gravity",
        )?;
        check_flags(
            &[("--theta", given(self.theta))],
            self.method == Method::Tree,
            "--method tree",
        )?;
        let method = match self.method {
            Method::Direct => pairs::Method::Direct,
            Method::Cells => pairs::Method::Cells,
            Method::Tree => pairs::Method::Tree { theta: self.theta.unwrap_or(THETA) },
        };
        let (constant, softening) = (self.constant.unwrap_or(1.0), self.softening.unwrap_or(0.0));
        Ok(match force {
            Force::Gravity => Box::new(
                Gravity::new()
                    .with_constant(constant)
                    .with_softening(softening)
                    .with_method(method),
            ),
            Force::Coulomb => {
                Box::new(Coulomb::new().with_constant(constant).with_softening(softening))
            }
            Force::Lj => {
                let law = LennardJones::new()
                    .with_parameters(self.sigma.unwrap_or(1.0), self.epsilon.unwrap_or(1.0))
                    .with_cutoff(self.cutoff.unwrap_or(f64::INFINITY))
                    .with_method(method);
                let law =
                    self.pair.iter().fold(law, |law, Pair { species: [a, b], sigma, epsilon }| {
                        law.with_pair([a, b], *sigma, *epsilon)
                    });
                Box::new(if self.shift { law.with_shift() } else { law })
            }
        })
    }
}

impl Stepping {
    /// The length of every step, unless the integrator chooses it.
    pub fn fixed_dt(&self) -> Option<f64> {
        (self.integrator != Rule::Radau15).then_some(self.dt)
    }

    pub fn build<B: ThrongBackend>(&self) -> Outcome<Box<dyn Integrator<B>>> {
        let Self { dt, integrator: rule, max_dt, tolerance, temperature, friction, seed } = *self;
        check_flags(
            &[("--max-dt", max_dt.is_some()), ("--tolerance", tolerance.is_some())],
            rule == Rule::Radau15,
            "--integrator radau15",
        )?;
        check_flags(
            &[("--temperature", temperature.is_some()), ("--friction", friction.is_some())],
            rule == Rule::Langevin,
            "--integrator langevin",
        )?;
        Ok(match rule {
            Rule::SymplecticEuler => Box::new(SymplecticEuler::new(dt)),
            Rule::Leapfrog => Box::new(Leapfrog::new(dt)),
            Rule::Yoshida4 => Box::new(Yoshida4::new(dt)),
            Rule::Rk4 => Box::new(Rk4::new(dt)),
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
        })
    }
}
