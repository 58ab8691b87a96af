//! Columns of orbital elements.

use std::f64::consts::TAU;

use super::columns::Column;
use super::role::{self, Role, is_among};
use crate::text::quoted;

/// The orbit of each body about the first of its system.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Orbits {
    /// The semi-major axis, the eccentricity and, in radians, the inclination, the node, the argument
    /// of periapsis and an anomaly. All are NaN for a body that has no orbit.
    pub elements: Vec<[f64; 6]>,
    /// Whether the anomaly is the true one, and not the mean.
    pub is_true: bool,
}

/// The headings that are written.
pub(super) const HEADINGS: &str = "a,e,inc_deg,node_deg,peri_deg,mean_anomaly_deg";

/// What a column says of an orbit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Element {
    Axis,
    Eccentricity,
    Inclination,
    Node,
    Periapsis,
    PeriapsisLongitude,
    MeanAnomaly,
    TrueAnomaly,
    MeanLongitude,
}

const NAMES: [(Element, &str); 9] = [
    (Element::Axis, "a sma semimajoraxis"),
    (Element::Eccentricity, "e ecc eccentricity"),
    (Element::Inclination, "i inc incl inclination"),
    (Element::Node, "node om raan longnode ascendingnode longitudeofascendingnode"),
    (Element::Periapsis, "w ω omega peri argperi argumentofperiapsis argumentofperihelion"),
    (
        Element::PeriapsisLongitude,
        "ϖ pomega varpi longperi longitudeofperiapsis longitudeofperihelion",
    ),
    (Element::MeanAnomaly, "ma meananomaly"),
    (Element::TrueAnomaly, "f nu ν ta trueanomaly"),
    (Element::MeanLongitude, "l λ lambda meanlongitude"),
];
const DEGREES: &str = "deg degree degrees";
const RADIANS: &str = "rad radian radians";

/// A heading without punctuation or its unit, in its own case.
fn stem(heading: &str) -> String {
    let mut words = role::words(heading.split(['(', '[', '/']).next().unwrap_or_default());
    let is_unit =
        |word: &str| is_among(DEGREES, word) || is_among(RADIANS, word) || Role::is_unit(word);
    if words.len() > 1 && is_unit(&words[words.len() - 1].to_lowercase()) {
        words.pop();
    }
    words.concat()
}

impl Element {
    fn of(heading: &str) -> Option<Self> {
        let stem = stem(heading);
        let named = NAMES.iter().find(|(_, names)| is_among(names, &stem.to_lowercase()));
        if stem == "Omega" || stem == "Ω" {
            Some(Self::Node)
        } else {
            named.map(|(element, _)| *element)
        }
    }
}

/// Gives the headings of elements their `roles`, in a table that has a semi-major axis and no positions.
pub(super) fn recognise(headings: &[impl AsRef<str>], roles: &mut [Option<Role>]) {
    if roles.iter().any(|role| matches!(role, Some(Role::Position(_)))) {
        return;
    }
    let elements: Vec<_> = headings.iter().map(|heading| Element::of(heading.as_ref())).collect();
    if !elements.contains(&Some(Element::Axis)) {
        return;
    }
    // `M` is the mass only if nothing else is.
    let is_m = |at: usize| stem(headings[at].as_ref()) == "M";
    let has_mass = (0..roles.len())
        .any(|at| !is_m(at) && Role::alone(headings[at].as_ref()) == Some(Role::Mass));
    for (at, (role, element)) in roles.iter_mut().zip(elements).enumerate() {
        let element = element.or((has_mass && is_m(at)).then_some(Element::MeanAnomaly));
        *role = element.map(Role::Element).or(*role);
    }
}

/// The radians in the unit of each of `angles`.
fn units(angles: &[&Column], notices: &mut Vec<String>) -> Result<Vec<f64>, String> {
    let degree = 1_f64.to_radians();
    let stated = |column: &&Column| {
        let lower = column.heading.to_lowercase();
        let says = |units| role::words(&lower).iter().any(|word| is_among(units, word));
        (says(DEGREES) || lower.contains('°')).then_some(degree).or(says(RADIANS).then_some(1.0))
    };
    let bare = || angles.iter().filter(|column| stated(column).is_none());
    let largest = |column: &&Column| {
        column.numbers.iter().fold(0.0, |most: f64, angle| most.max(angle.abs()))
    };
    // A mean anomaly has no bound on a hyperbola.
    let is_bounded = |column: &&&Column| column.role != Some(Role::Element(Element::MeanAnomaly));
    if bare().filter(is_bounded).any(|column| largest(column) > 2.0 * TAU) {
        notices.push("angles without a unit are taken as degrees".into());
    } else if let Some(column) = bare().find(|column| largest(column) > 0.0) {
        let heading = &column.heading;
        return Err(format!(
            "the angles in {} may be degrees or radians; name the column {heading}_deg or {heading}_rad, in the header or with --columns (and --skip for a line that is no header)",
            quoted(heading)
        ));
    }
    Ok(angles.iter().map(|column| stated(column).unwrap_or(degree)).collect())
}

/// The orbits in `columns`, if they hold any. An empty field is NaN.
pub(super) fn assemble(
    columns: &[Column],
    notices: &mut Vec<String>,
) -> Result<Option<Orbits>, String> {
    let column =
        |element| columns.iter().find(|column| column.role == Some(Role::Element(element)));
    let Some(axes) = column(Element::Axis) else { return Ok(None) };
    let either: [&[Element]; 2] = [
        &[Element::Periapsis, Element::PeriapsisLongitude],
        &[Element::MeanAnomaly, Element::TrueAnomaly, Element::MeanLongitude],
    ];
    for given in
        either.map(|elements| elements.iter().filter_map(|&one| column(one)).collect::<Vec<_>>())
    {
        if let [first, second, ..] = given[..] {
            let (first, second) = (quoted(&first.heading), quoted(&second.heading));
            return Err(format!(
                "{first} and {second} settle the same angle; remove one, or name it _ in --columns"
            ));
        }
    }
    if let Some(moving) =
        columns.iter().find(|c| matches!(c.role, Some(Role::Velocity(_) | Role::Momentum(_))))
    {
        return Err(format!(
            "the orbits settle the velocities, so {} cannot be used; remove it",
            quoted(&moving.heading)
        ));
    }
    let angles: Vec<_> = NAMES[2..].iter().filter_map(|&(element, _)| column(element)).collect();
    let units = units(&angles, notices)?;
    let angle = |element, row: usize| {
        let place = angles.iter().position(|column| column.role == Some(Role::Element(element)))?;
        Some(angles[place].numbers[row] * units[place])
    };
    let of_row = |row: usize| {
        let node = angle(Element::Node, row).unwrap_or(0.0);
        let periapsis = (angle(Element::Periapsis, row))
            .or(angle(Element::PeriapsisLongitude, row).map(|longitude| longitude - node))
            .unwrap_or(0.0);
        let anomaly = (angle(Element::MeanAnomaly, row).or(angle(Element::TrueAnomaly, row)))
            .or(angle(Element::MeanLongitude, row).map(|longitude| longitude - node - periapsis));
        let eccentricity = column(Element::Eccentricity).map_or(0.0, |column| column.numbers[row]);
        let inclination = angle(Element::Inclination, row).unwrap_or(0.0);
        [axes.numbers[row], eccentricity, inclination, node, periapsis, anomaly.unwrap_or(0.0)]
    };
    if angles.len() + usize::from(column(Element::Eccentricity).is_some()) < 5 {
        notices.push("the orbital elements that are not given are 0".into());
    }
    let elements = (0..axes.numbers.len()).map(of_row).collect();
    Ok(Some(Orbits { elements, is_true: column(Element::TrueAnomaly).is_some() }))
}
