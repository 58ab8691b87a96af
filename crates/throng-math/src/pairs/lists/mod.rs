//! Groups of nearby targets, each with the list of sources that it has to meet.
//!
//! The sources are sorted into an octree of cells. With a cutoff, a group's list is the sources
//! that can be within reach. With an opening angle, it is near sources and whole distant cells, as
//! in the method of Barnes and Hut. Either way the list then goes through an ordinary fused loop.

mod bounds;
mod groups;
mod octree;

use bounds::{Bounds, Point};
use octree::Octree;
use rayon::prelude::*;

use super::{Layout, RowSlices};
use crate::lanes::Element;

/// Which sources a target has to meet.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    /// Those nearer than `cutoff`, in a box with these `sides`, which are infinite in open space.
    /// Axes past the third are not looked at, which only makes the lists longer.
    #[allow(missing_docs)]
    Cutoff { cutoff: f64, sides: [f64; 3] },
    /// All, but a cell that is seen under less than this angle, from 0 to 1, counts as one source
    /// at its centre of mass. The masses are the sources' last column.
    Angle(f64),
}

/// The lists of one system. Each is made on request, so together they take no memory.
pub struct Lists<E> {
    reach: Reach,
    group_length: usize,
    /// The targets' rows, group after group.
    order: Vec<u32>,
    group_bounds: Vec<Bounds>,
    /// If the targets are the sources: each target's place among the sorted sources, group after
    /// group, and the group of each sorted source.
    members: Option<[Vec<u32>; 2]>,
    tree: Octree,
    /// With an angle, each cell's centre of mass, and the square of the distance that opens it.
    centres: Vec<(Point, f64)>,
    rows: Vec<E>,
}

impl<E: Element> Lists<E> {
    /// Sorts the rows, of which each side has at least one, or says why they cannot be.
    /// If `within`, the targets are the sources.
    pub fn new(
        mut reach: Reach,
        layout: Layout,
        [targets, sources]: [RowSlices<'_, E>; 2],
        within: bool,
        group_length: usize,
    ) -> Result<Self, String> {
        let (dimension, width) = (layout.dimension, layout.widths()[1]);
        let mut largest = 0.0_f64;
        for (table, side) in [(targets, "target"), (sources, "source")] {
            for (at, &x) in table.positions.iter().enumerate() {
                if !x.into().is_finite() {
                    return Err(format!("the position of {side} {} is not finite", at / dimension));
                }
                largest = largest.max(x.into().abs());
            }
        }
        let mut sides = [f64::INFINITY; 3];
        if let Reach::Cutoff { cutoff, sides: given } = &mut reach {
            // The loops decide in the working precision, so a pair at the very edge must be listed.
            let round_off = 16.0 * if E::DOUBLE { f64::EPSILON } else { f32::EPSILON.into() };
            let longest = given.iter().copied().filter(|side| side.is_finite()).fold(0.0, f64::max);
            *cutoff +=
                round_off * (*cutoff + if layout.periodic { largest + longest } else { 0.0 });
            sides = *given;
        }
        let point = |table: &RowSlices<'_, E>, row: u32| -> Point {
            let position = &table.positions[row as usize * dimension..][..dimension];
            std::array::from_fn(|axis| match position.get(axis) {
                Some(&x) if sides[axis].is_finite() => x.into().rem_euclid(sides[axis]),
                Some(&x) => x.into(),
                None => 0.0,
            })
        };

        let (tree, sorted) = Octree::new(sources.rows, |row| point(&sources, row));
        let cells = if matches!(reach, Reach::Angle(_)) { tree.cells.len() } else { 0 };
        let mut rows = vec![E::default(); (sources.rows + cells) * width];
        rows.par_chunks_mut(width).zip(&sorted).with_min_len(4096).for_each(|(to, &row)| {
            sources.row(row as usize, dimension, width).zip(to).for_each(|(value, to)| *to = value);
        });
        let mut centres = Vec::new();
        if let Reach::Angle(angle) = reach {
            let negative =
                |row: &[E]| row[width - 1].into().is_nan() || row[width - 1].into() < 0.0;
            if let Some(at) = rows.chunks_exact(width).position(negative) {
                return Err(format!("the weight of source {} is negative or NaN", sorted[at]));
            }
            centres = tree.weigh(&mut rows, dimension, width, angle);
        }

        let mut points: Vec<(Point, u32)> = match within {
            true => tree.points.iter().copied().zip(0..).collect(),
            false => (0..targets.rows as u32).map(|row| (point(&targets, row), row)).collect(),
        };
        let group_bounds = groups::split(&mut points, group_length);
        let mut order: Vec<u32> = points.into_iter().map(|(_, row)| row).collect();
        order.shrink_to_fit();
        let members = within.then(|| {
            let (places, mut owners) = (order.clone(), vec![0; order.len()]);
            for (at, place) in order.iter_mut().enumerate() {
                owners[*place as usize] = (at / group_length) as u32;
                *place = sorted[*place as usize];
            }
            [places, owners]
        });
        Ok(Self { reach, group_length, order, group_bounds, members, tree, centres, rows })
    }

    /// The targets' rows in the order of the groups, which are all whole but the last.
    pub fn order(&self) -> &[u32] {
        &self.order
    }

    /// What the lists point into: whole rows of sources, and then of cells.
    pub fn rows(&self) -> &[E] {
        &self.rows
    }

    /// Appends the list of one group to `list`. If the targets are the sources, it starts with the
    /// group's own members in order, so that a loop can drop the pairs of equal index.
    pub fn append(&self, group: usize, list: &mut Vec<u32>) {
        let mut owners = &[][..];
        if let Some([places, all]) = &self.members {
            list.extend(places[group * self.group_length..].iter().take(self.group_length));
            owners = all;
        }
        let foreign = |source: u32| owners.get(source as usize) != Some(&(group as u32));
        let (bounds, Octree { cells, points, bounds: cell_bounds }) =
            (&self.group_bounds[group], &self.tree);
        let mut at = 0;
        while let Some(cell) = cells.get(at) {
            let is_leaf = cell.family == 1;
            let opened = match self.reach {
                Reach::Angle(_) => {
                    let (centre, near2) = self.centres[at];
                    let far = bounds.distance2(centre) > near2;
                    if far {
                        list.push((points.len() + at) as u32);
                    } else if is_leaf {
                        list.extend(cell.sources().filter(|&source| foreign(source)));
                    }
                    !far
                }
                Reach::Cutoff { cutoff, sides } => {
                    let near = |other: &Bounds| bounds.gap2(other, sides) <= cutoff * cutoff;
                    let opened = near(&cell_bounds[at]);
                    if opened && is_leaf {
                        // Written and then counted, because a branch here is never predicted.
                        let mut length = list.len();
                        list.resize(length + cell.sources().len(), 0);
                        for source in cell.sources() {
                            list[length] = source;
                            let point = Bounds::of(points[source as usize]);
                            length += usize::from(near(&point) & foreign(source));
                        }
                        list.truncate(length);
                    }
                    opened
                }
            };
            at += if opened { 1 } else { cell.family as usize };
        }
    }
}
