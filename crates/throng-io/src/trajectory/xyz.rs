//! Frames of extended XYZ, for OVITO and ASE.

use std::collections::HashSet;
use std::io::{self, Write};
use std::sync::LazyLock;

use super::spatial;
use crate::bodies::Table;

const ELEMENTS: &str = "X H He Li Be B C N O F Ne Na Mg Al Si P S Cl Ar K Ca Sc Ti V Cr Mn Fe Co \
    Ni Cu Zn Ga Ge As Se Br Kr Rb Sr Y Zr Nb Mo Tc Ru Rh Pd Ag Cd In Sn Sb Te I Xe Cs Ba La Ce Pr \
    Nd Pm Sm Eu Gd Tb Dy Ho Er Tm Yb Lu Hf Ta W Re Os Ir Pt Au Hg Tl Pb Bi Po At Rn Fr Ra Ac Th \
    Pa U Np Pu Am Cm Bk Cf Es Fm Md No Lr";

pub(super) fn frame(out: &mut impl Write, step: u64, time: f64, table: &Table) -> io::Result<()> {
    // ASE refuses a species that is not an element, so other kinds go in a column of their own.
    static KNOWN: LazyLock<HashSet<&str>> = LazyLock::new(|| ELEMENTS.split(' ').collect());
    let chemical = |all: &&Vec<String>| all.iter().all(|kind| KNOWN.contains(kind.as_str()));
    let symbols = table.species.as_ref().filter(chemical);
    let types = table.species.as_ref().filter(|_| symbols.is_none());
    let numbers =
        [("charge", &table.charges), ("softening", &table.softenings), ("radius", &table.radii)];
    let numbers = numbers.map(|(name, values)| Some((name, values.as_ref()?)));
    let texts = [types.map(|all| ("type", all)), table.names.as_ref().map(|all| ("name", all))];

    writeln!(out, "{}", table.len())?;
    let periods = [0, 1, 2].map(|axis| {
        table.periodic_box.as_ref()?.get(axis).copied().filter(|edge| edge.is_finite())
    });
    if periods != [None; 3] {
        // Other programs want a vector for an open axis too.
        let [x, y, z] = periods.map(|period| period.unwrap_or(1.0));
        write!(out, "Lattice=\"{x:?} 0 0 0 {y:?} 0 0 0 {z:?}\" ")?;
    }
    // OVITO takes velocities from `velo`, and ASE from `momenta`.
    write!(out, "Properties=species:S:1:pos:R:3:velo:R:3:momenta:R:3:masses:R:1")?;
    numbers.iter().flatten().try_for_each(|(name, _)| write!(out, ":{name}:R:1"))?;
    texts.iter().flatten().try_for_each(|(name, _)| write!(out, ":{name}:S:1"))?;
    table.ids.iter().try_for_each(|_| write!(out, ":id:I:1"))?;
    table.systems.iter().try_for_each(|_| write!(out, ":system:I:1"))?;
    let d = table.dimension;
    let pbc = periods.map(|period| if period.is_some() { "T" } else { "F" }).join(" ");
    writeln!(out, " Time={time:?} step={step} dimension={d} pbc=\"{pbc}\"")?;

    for (body, &mass) in table.masses.iter().enumerate() {
        write!(out, "{}", symbols.map_or("X", |all| &all[body]))?;
        let velocity = spatial(&table.velocities, d, body);
        let vectors = [spatial(&table.positions, d, body), velocity, velocity.map(|v| v * mass)];
        let extras = numbers.iter().flatten().map(|(_, values)| values[body]);
        for value in vectors.into_iter().flatten().chain([mass]).chain(extras) {
            write!(out, " {value:?}")?;
        }
        for (_, all) in texts.iter().flatten() {
            let word = all[body]
                .replace(|c: char| c.is_whitespace() || c.is_control() || "\"#".contains(c), "_");
            write!(out, " {}", if word.is_empty() { "_" } else { &word })?;
        }
        table.ids.iter().try_for_each(|ids| write!(out, " {}", ids[body]))?;
        table.systems.iter().try_for_each(|_| write!(out, " {}", body / table.each()))?;
        writeln!(out)?;
    }
    Ok(())
}
