//! What the heading of a column means.

use super::orbits::{self, Element};

const LENGTHS: &str =
    "m km cm mm um µm nm pm ang angstrom angstroms å bohr au pc kpc mpc ly rsun meters metres";
const TIMES: &str = "s sec ms us ns ps fs h hr d day days yr year years kyr myr gyr";
const MASSES: &str =
    "kg g amu u da msun msol mo sun sol solar mass masses m mearth earth me mjup mj jup jupiter";

/// The runs of letters and digits in a heading.
pub(super) fn words(heading: &str) -> Vec<&str> {
    heading.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect()
}

/// Whether `word` is in a `list` that blanks divide.
pub(super) fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

/// A heading in lower case, without punctuation or a bracketed unit.
pub(super) fn key(heading: &str) -> String {
    let bare = heading.split(['(', '[', '/']).next().unwrap_or_default();
    bare.to_lowercase().chars().filter(|c| c.is_alphanumeric()).collect()
}

/// The meaning of a column. The number is an axis.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    Mass,
    Position(usize),
    Velocity(usize),
    Momentum(usize),
    Edge(usize),
    Charge,
    Softening,
    Radius,
    Element(Element),
    Time,
    Name,
    Species,
    System,
}

impl Role {
    /// The meaning of a heading, whatever its case, punctuation and bracketed unit.
    pub fn of(heading: &str) -> Option<Self> {
        let key = key(heading);
        match key.as_str() {
            "m" | "mass" | "masses" | "masse" | "masa" | "massa" => Some(Self::Mass),
            "q" | "charge" | "charges" | "initialcharges" => Some(Self::Charge),
            "softening" | "softenings" | "soft" | "eps" | "softeninglength" => {
                Some(Self::Softening)
            }
            "radius" | "radii" => Some(Self::Radius),
            "system" => Some(Self::System),
            "time" => Some(Self::Time),
            "name" | "names" | "label" | "body" | "object" | "planet" => Some(Self::Name),
            "species" | "type" | "element" | "symbol" | "symbols" => Some(Self::Species),
            _ => ["x", "y", "z"].iter().enumerate().find_map(|(axis, letter)| {
                let stems = [key.strip_prefix(letter), key.strip_suffix(letter)];
                stems.into_iter().flatten().find_map(|stem| Some(Self::vector(stem)?(axis)))
            }),
        }
    }

    /// The meanings of a table's headings. One that ends in a unit, like `vx_au_d`, has its meaning
    /// only if no plain heading has it.
    pub fn of_all(headings: &[impl AsRef<str>]) -> Vec<Option<Self>> {
        let plain: Vec<_> = headings.iter().map(|heading| Self::of(heading.as_ref())).collect();
        let with_unit =
            |heading: &str| Self::before_unit(heading).filter(|role| !plain.contains(&Some(*role)));
        let mut roles: Vec<_> = plain
            .iter()
            .zip(headings)
            .map(|(role, heading)| role.or_else(|| with_unit(heading.as_ref())))
            .collect();
        // Only collisions need a radius, so a doubt about it leaves the rest of the table readable.
        if roles.iter().filter(|&&role| role == Some(Self::Radius)).count() > 1 {
            roles.iter_mut().for_each(|role| _ = role.take_if(|role| *role == Self::Radius));
        }
        orbits::recognise(headings, &mut roles);
        roles
    }

    /// The meaning of a heading that may end in a unit.
    pub fn alone(heading: &str) -> Option<Self> {
        Self::of(heading).or_else(|| Self::before_unit(heading))
    }

    fn before_unit(heading: &str) -> Option<Self> {
        let lower = heading.get(..heading.len().min(60))?.to_lowercase();
        let words = words(&lower);
        (1..words.len()).find_map(|at| {
            let (role, unit) = (Self::of(&words[..at].concat())?, &words[at..]);
            let fits = |word: &&str| match role {
                _ if is_among("in per si cgs code unit units 1 1e10", word) => true,
                Self::Mass => is_among(MASSES, word),
                Self::Charge => is_among("e c", word),
                _ => !role.is_text() && Self::is_unit(word),
            };
            (unit.iter().all(fits)
                && unit.iter().any(|word| word.len() > 2 || !is_among("in 1", word)))
            .then_some(role)
        })
    }

    /// Whether a lower-case word is a unit of length, time or speed.
    pub fn is_unit(word: &str) -> bool {
        let over_time = |length: &str| {
            let time = word.strip_prefix(length).map(|rest| rest.trim_start_matches("per"));
            time.is_some_and(|time| time.is_empty() || is_among(TIMES, time))
        };
        is_among(TIMES, word) || LENGTHS.split(' ').any(over_time)
    }

    /// The meaning of a lower-case name that stands for one column per axis.
    pub fn vector(stem: &str) -> Option<fn(usize) -> Self> {
        match stem {
            "" | "0" | "r" | "pos" | "position" | "positions" | "coord" | "coords"
            | "coordinate" | "coordinates" => Some(Self::Position),
            "v" | "v0" | "vel" | "velo" | "velocity" | "velocities" | "dot" => Some(Self::Velocity),
            "momentum" | "momenta" => Some(Self::Momentum),
            "box" => Some(Self::Edge),
            _ => None,
        }
    }

    /// Whether these `roles` say where the bodies are.
    pub fn place_bodies(roles: &[Option<Self>]) -> bool {
        let has = |role| roles.contains(&Some(role));
        (has(Self::Position(0)) && has(Self::Position(1)))
            || (has(Self::Element(Element::Axis)) && has(Self::Mass))
    }

    pub fn is_text(self) -> bool {
        matches!(self, Self::Name | Self::Species | Self::System)
    }
}
