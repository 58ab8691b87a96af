//! The flags of the force. A checkpoint keeps them, so their names are part of its format.

use std::collections::BTreeSet;
use std::str::FromStr;

use clap::{Args, ValueEnum};
use serde::{Deserialize, Serialize};
use throng::sim::{Bodies, Coulomb, Ewald, ForceLaw, Gravity, LennardJones, Relativity};
use throng::{ThrongBackend, pairs};

use crate::outcome::Outcome;
use crate::physics::check_flags;

const THETA: f64 = 0.7;
const ACCURACY: f64 = 1e-4;

#[derive(Args, Clone, Debug, Serialize, Deserialize)]
#[command(next_help_heading = "Forces")]
pub struct Law {
    /// The force law: gravity, coulomb, lj, or a sum such as lj+coulomb [default: gravity]
    #[arg(long)]
    pub force: Option<Sum>,
    /// The constant of gravity, or of Coulomb's force if there is no gravity [default: 1]
    #[arg(long = "G", value_name = "G", allow_hyphen_values = true)]
    pub constant: Option<f64>,
    /// The constant of Coulomb's force [default: 1]
    #[arg(long, value_name = "K", allow_hyphen_values = true)]
    coulomb_constant: Option<f64>,
    /// The Plummer softening length [default: 0]
    #[arg(long, value_name = "EPS", allow_hyphen_values = true)]
    pub softening: Option<f64>,
    /// Make space periodic, with one side L or one for each axis; inf leaves an axis open
    #[arg(long = "box", value_name = "L[,L,L]", value_delimiter = ',', value_parser = side)]
    sides: Vec<Side>,
    /// gravity, coulomb: sum over all images of the box, to this relative error in the forces
    #[arg(long, value_name = "ERROR", allow_hyphen_values = true)]
    ewald: Option<f64>,
    /// gravity: add the turning of orbits by general relativity, with this speed of light
    #[arg(long, value_name = "C", allow_hyphen_values = true)]
    relativity: Option<f64>,
    /// lj: drop the pairs this far apart
    #[arg(long, value_name = "RC")]
    pub cutoff: Option<f64>,
    /// lj: shift the energy to 0 at the cutoff
    #[arg(long)]
    shift: bool,
    /// lj: add the tail beyond the cutoff to the energy and the pressure
    #[arg(long, conflicts_with = "shift")]
    #[serde(default)]
    tail: bool,
    /// lj: σ of all bodies [default: 1]
    #[arg(long, conflicts_with = "pair")]
    sigma: Option<f64>,
    /// lj: ε of all bodies [default: 1]
    #[arg(long, conflicts_with = "pair")]
    epsilon: Option<f64>,
    /// lj: σ, ε and any cutoff of one species, or between two; repeat it for each
    #[arg(long, value_name = "A[,B]=SIGMA,EPSILON[,RC]", value_parser = pair)]
    pair: Vec<Pair>,
    /// How pairs are found
    #[arg(long, default_value = "direct")]
    method: Method,
    /// The tree's opening angle, from 0 to 1 [default: 0.7]
    #[arg(long, value_name = "T")]
    theta: Option<f64>,
    /// The relative error of the multipole method's forces [default: 1e-4]
    #[arg(long, value_name = "ERROR", allow_hyphen_values = true)]
    accuracy: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Force {
    Lj,
    Coulomb,
    Gravity,
}

/// At least one law. They are added in one order, however they were written.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Sum(BTreeSet<Force>);

impl From<Force> for Sum {
    fn from(force: Force) -> Self {
        Self([force].into())
    }
}

impl FromStr for Sum {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut laws = BTreeSet::new();
        for name in text.split('+').map(str::trim) {
            let law = Force::from_str(name, false).map_err(|_| {
                format!("`{name}` is no law; use gravity, coulomb, lj, or a sum such as lj+coulomb")
            })?;
            if !laws.insert(law) {
                return Err(format!("{name} is named twice"));
            }
        }
        Ok(Self(laws))
    }
}

impl TryFrom<String> for Sum {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Sum> for String {
    fn from(sum: Sum) -> Self {
        let values = sum.0.iter().filter_map(Force::to_possible_value);
        values.map(|value| value.get_name().to_owned()).collect::<Vec<_>>().join("+")
    }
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
    /// Gravity and Coulomb's force in near-linear time, to --accuracy
    Multipole,
}

/// A side of the box, unless its axis is open. JSON has no infinity.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Side(Option<f64>);

fn side(text: &str) -> Result<Side, &'static str> {
    let side = text.trim().parse().map_err(|_| "write a length, or inf for an open axis")?;
    Ok(Side((side != f64::INFINITY).then_some(side)))
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Pair {
    species: [String; 2],
    sigma: f64,
    epsilon: f64,
    cutoff: Option<f64>,
}

fn pair(text: &str) -> Result<Pair, &'static str> {
    let parse = || {
        let (names, numbers) = text.rsplit_once('=')?;
        let species = names.split_once(',').unwrap_or((names, names));
        let species = [species.0, species.1].map(|name| name.trim().to_owned());
        let numbers = numbers.split(',').map(|number| number.trim().parse().ok());
        match numbers.collect::<Option<Vec<f64>>>()?[..] {
            [sigma, epsilon] => Some(Pair { species, sigma, epsilon, cutoff: None }),
            [sigma, epsilon, cutoff] if cutoff.is_finite() => {
                Some(Pair { species, sigma, epsilon, cutoff: Some(cutoff) })
            }
            _ => None,
        }
    };
    parse().ok_or("write it as Ar=3.4,0.0104, as A,B=0.8,1.5 or, with a cutoff, as A,B=0.8,1.5,2")
}

impl Law {
    /// Whether `force` is among the laws.
    pub fn has(&self, force: Force) -> bool {
        self.force.as_ref().map_or(force == Force::Gravity, |sum| sum.0.contains(&force))
    }

    /// Whether gravity or Coulomb's force is.
    pub fn has_long_range(&self) -> bool {
        self.has(Force::Gravity) || self.has(Force::Coulomb)
    }

    /// The G that orbital elements go by.
    pub fn gravitational_constant(&self) -> f64 {
        self.constant.unwrap_or(1.0)
    }

    /// The bodies in the box that was asked for, with a note on whatever they have that goes unused.
    pub fn prepare<B: ThrongBackend>(&self, bodies: Bodies<B>) -> Outcome<Bodies<B>> {
        if bodies.charges().is_some() && !self.has(Force::Coulomb) {
            eprintln!("note: the charges are not used; see --force");
        }
        if bodies.softenings().is_some() && !self.has_long_range() {
            eprintln!("note: the softenings are not used by --force lj");
        }
        let sides: Vec<_> = self.sides.iter().map(|side| side.0.unwrap_or(f64::INFINITY)).collect();
        let sides = if let [side] = sides[..] { vec![side; bodies.dimension()] } else { sides };
        match bodies.box_sides() {
            Some(own) if sides.is_empty() => {
                let open = if own.contains(&f64::INFINITY) { "; inf is an open axis" } else { "" };
                eprintln!("note: space is periodic, with the sides {own:?}{open}")
            }
            Some(own) if own != sides => {
                eprintln!("note: --box takes the place of the box {own:?}")
            }
            None if sides.is_empty() && self.ewald.is_some() => {
                return Err("--ewald needs a periodic box; give one with --box".into());
            }
            _ => {}
        }
        Ok(if sides.is_empty() { bodies } else { bodies.with_box(&sides)? })
    }

    /// Fails if a flag belongs to none of the laws.
    fn check(&self) -> Outcome {
        let (given, lj) = (|value: Option<f64>| value.is_some(), self.has(Force::Lj));
        let of_lj = [
            ("--cutoff", given(self.cutoff)),
            ("--sigma", given(self.sigma)),
            ("--epsilon", given(self.epsilon)),
            ("--pair", !self.pair.is_empty()),
        ];
        check_flags(&of_lj, lj, "--force lj")?;
        // An Ewald sum finds its near pairs through cells in any case.
        let cells = self.method == Method::Cells && (lj || !given(self.ewald));
        check_flags(
            &[("--shift", self.shift), ("--tail", self.tail), ("--method cells", cells)],
            lj && (given(self.cutoff) || self.pair.iter().any(|pair| given(pair.cutoff))),
            "--force lj and --cutoff",
        )?;
        let has_constant = self.constant.is_some_and(|g| g != 1.0);
        let of_newton = [
            ("--G", has_constant),
            ("--softening", self.softening.is_some_and(|eps| eps != 0.0)),
            ("--ewald", given(self.ewald)),
        ];
        check_flags(&of_newton, self.has_long_range(), "--force gravity or coulomb")?;
        let (own, gravity) = (given(self.coulomb_constant), self.has(Force::Gravity));
        check_flags(&[("--coulomb-constant", own)], self.has(Force::Coulomb), "--force coulomb")?;
        check_flags(&[("--G", has_constant && own)], gravity, "gravity, or no --coulomb-constant")?;
        let relativity = [("--relativity", given(self.relativity))];
        check_flags(&relativity, gravity && !given(self.ewald), "--force gravity, and no --ewald")?;
        let tree = self.method == Method::Tree;
        check_flags(&[("--method tree", tree)], gravity, "--force gravity")?;
        check_flags(&[("--method tree", tree)], !given(self.ewald), "open space, and no --ewald")?;
        let multipole = [("--method multipole", self.method == Method::Multipole)];
        check_flags(&multipole, self.has_long_range(), "--force gravity or coulomb")?;
        check_flags(&multipole, !given(self.ewald), "open space, and no --ewald")?;
        check_flags(&[("--accuracy", given(self.accuracy))], multipole[0].1, "--method multipole")?;
        check_flags(&[("--theta", given(self.theta))], tree, "--method tree")
    }

    pub fn build<B: ThrongBackend>(&self) -> Outcome<Box<dyn ForceLaw<B>>> {
        self.check()?;
        let laws = Force::value_variants().iter().filter(|&&force| self.has(force));
        let mut laws: Vec<_> = laws.map(|&force| self.part(force)).collect();
        let relativity = self
            .relativity
            .map(|speed| Relativity::new(speed).with_constant(self.gravitational_constant()));
        laws.extend(relativity.map(|law| Box::new(law) as _));
        // One law is no sum, so that it has the record that it always had.
        Ok(if laws.len() == 1 { laws.remove(0) } else { Box::new(laws) })
    }

    fn part<B: ThrongBackend>(&self, force: Force) -> Box<dyn ForceLaw<B>> {
        let constant = match force {
            Force::Coulomb if self.has(Force::Gravity) => self.coulomb_constant,
            Force::Coulomb => self.coulomb_constant.or(self.constant),
            _ => self.constant,
        };
        let (constant, softening) = (constant.unwrap_or(1.0), self.softening.unwrap_or(0.0));
        let method = match (force, self.method) {
            (Force::Lj, Method::Cells) => pairs::Method::Cells,
            (Force::Gravity, Method::Tree) => {
                pairs::Method::Tree { theta: self.theta.unwrap_or(THETA) }
            }
            (Force::Gravity | Force::Coulomb, Method::Multipole) => {
                pairs::Method::multipole(self.accuracy.unwrap_or(ACCURACY))
            }
            _ => pairs::Method::Direct,
        };
        match (force, self.ewald) {
            (Force::Lj, _) => Box::new(self.lennard_jones().with_method(method)),
            (_, Some(error)) => {
                let sum = if force == Force::Gravity { Ewald::gravity } else { Ewald::coulomb };
                Box::new(sum(error).with_constant(constant).with_softening(softening))
            }
            (Force::Gravity, None) => {
                let law = Gravity::new().with_constant(constant).with_softening(softening);
                Box::new(law.with_method(method))
            }
            (Force::Coulomb, None) => {
                let law = Coulomb::new().with_constant(constant).with_softening(softening);
                Box::new(law.with_method(method))
            }
        }
    }

    fn lennard_jones(&self) -> LennardJones {
        let mut law = LennardJones::new()
            .with_parameters(self.sigma.unwrap_or(1.0), self.epsilon.unwrap_or(1.0))
            .with_cutoff(self.cutoff.unwrap_or(f64::INFINITY));
        for Pair { species: [a, b], sigma, epsilon, cutoff } in &self.pair {
            law = law.with_pair([a, b], *sigma, *epsilon);
            law = cutoff.iter().fold(law, |law, &cutoff| law.with_pair_cutoff([a, b], cutoff));
        }
        match (self.shift, self.tail) {
            (true, _) => law.with_shift(),
            (_, true) => law.with_tail_correction(),
            _ => law,
        }
    }
}
