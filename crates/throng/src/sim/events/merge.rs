//! What collisions and escapes do to the bodies.

use std::collections::HashMap;

use throng_io::bodies::Table;

use super::{Event, EventKind, Events};
use crate::sim::Bodies;
use crate::{Result, ThrongBackend};

/// Makes the body in the row `kept` the sum of itself and that in the row `lost`.
fn absorb(table: &mut Table, [kept, lost]: [usize; 2]) {
    let (d, mass) = (table.dimension, table.masses[kept] + table.masses[lost]);
    let share = table.masses[lost] / mass;
    for axis in 0..d {
        let (own, other) = (kept * d + axis, lost * d + axis);
        let (apart, side) = (
            table.positions[other] - table.positions[own],
            table.periodic_box.as_ref().map(|sides| sides[axis]),
        );
        let shift =
            side.filter(|side| side.is_finite()).map_or(0.0, |side| side * (apart / side).round());
        table.positions[own] += share * (apart - shift);
        table.velocities[own] += share * (table.velocities[other] - table.velocities[own]);
    }
    table.masses[kept] = mass;
    table.charges.iter_mut().for_each(|charges| charges[kept] += charges[lost]);
    // A test body leaves no trace on the others.
    for radii in table.radii.iter_mut().filter(|_| share > 0.0) {
        radii[kept] = (radii[kept].powi(3) + radii[lost].powi(3)).cbrt();
    }
}

/// The `bodies` that remain after some `events`, and the events that took place. One whose body has
/// just been absorbed befalls the body that absorbed it, and one whose body has left does not happen.
pub(super) fn carry_out<B: ThrongBackend>(
    settings: Events,
    bodies: &Bodies<B>,
    events: &[Event],
) -> Result<(Bodies<B>, Vec<Event>)> {
    let mut table = bodies.to_table()?;
    let rows: HashMap<_, _> = (0..table.len()).map(|row| (table.id(row), row)).collect();
    // The row that stands for each one that is gone, if any does.
    let (mut heirs, mut happened) = (HashMap::<usize, Option<usize>>::new(), Vec::new());
    for event in events {
        let present = |id: usize| {
            let mut row = rows[&id];
            while let Some(&heir) = heirs.get(&row) {
                row = heir?;
            }
            Some(row)
        };
        let (mut body, mut other) = match (present(event.body), event.other.map(present)) {
            (Some(body), None) if body == rows[&event.body] => (body, None),
            (Some(body), Some(Some(other))) if other != body => (body, Some(other)),
            _ => continue,
        };
        match (settings.removes(event.kind), event.kind, &mut other) {
            (true, EventKind::Collision, Some(other)) => {
                if table.masses[*other] > table.masses[body] {
                    std::mem::swap(&mut body, other);
                }
                absorb(&mut table, [body, *other]);
                heirs.insert(*other, Some(body));
            }
            (true, ..) => _ = heirs.insert(body, None),
            (false, ..) => {}
        }
        happened.push(Event {
            body: table.id(body),
            other: other.map(|row| table.id(row)),
            ..*event
        });
    }
    let remaining: Vec<_> = (0..table.len()).filter(|row| !heirs.contains_key(row)).collect();
    Ok((bodies.rearranged(table, &remaining)?, happened))
}
