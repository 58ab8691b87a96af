//! An octree from sorted Morton keys. It has cells only where there are points.

use std::ops::Range;

use rayon::prelude::*;

use super::bounds::{Bounds, Point};
use crate::lanes::Element;

/// The most points in a cell that is not split, unless they coincide.
const LEAF: usize = 16;
/// The fewest points that are worth other threads.
const PARALLEL: usize = 8192;
/// A cell counts as larger by this many times the range of its values, which are lengths.
const SPREADS: f64 = 2.0;
const KEY_BITS: u32 = 21;

/// A cube's share of the sorted points. Its descendants follow it.
#[derive(Clone, Copy)]
pub(super) struct Cell {
    start: u32,
    end: u32,
    /// The number of its descendants, plus one.
    pub family: u32,
}

impl Cell {
    #[inline]
    pub(super) fn sources(&self) -> Range<u32> {
        self.start..self.end
    }
}

pub(super) struct Octree {
    /// In depth-first order.
    pub cells: Vec<Cell>,
    /// The bounds of each cell's points.
    pub bounds: Vec<Bounds>,
    pub points: Vec<Point>,
}

/// A Morton key and a row.
type Keyed = (u64, u32);

impl Octree {
    /// The tree of `count` points, and their rows in its order.
    pub(super) fn new(count: usize, point: impl Fn(u32) -> Point + Sync) -> (Self, Vec<u32>) {
        let mut keyed: Vec<Keyed> = (0..count as u32).map(|row| (0, row)).collect();
        let mut cells = Vec::new();
        grow(&mut keyed, 0, &point, &mut cells);
        let rows: Vec<u32> = keyed.iter().map(|keyed| keyed.1).collect();
        drop(keyed);
        let points = rows.par_iter().with_min_len(PARALLEL).map(|&row| point(row)).collect();
        let mut tree = Self { bounds: vec![Bounds::EMPTY; cells.len()], cells, points };
        for at in (0..tree.cells.len()).rev() {
            let Cell { start, end, family } = tree.cells[at];
            tree.bounds[at] = match family {
                1 => Bounds::around(tree.points[start as usize..end as usize].iter().copied()),
                _ => {
                    tree.children(at).fold(Bounds::EMPTY, |all, child| all.join(tree.bounds[child]))
                }
            };
        }
        (tree, rows)
    }

    fn children(&self, parent: usize) -> impl Iterator<Item = usize> {
        let (mut next, end) = (parent + 1, parent + self.cells[parent].family as usize);
        std::iter::from_fn(move || {
            let child = Some(next).filter(|&child| child < end)?;
            next += self.cells[child].family as usize;
            Some(child)
        })
    }

    /// Fills in the cells' `rows`, which follow those of the points: the last column is the total
    /// mass, and the others are means by mass. Gives each cell's centre and squared opening distance.
    pub(super) fn weigh<E: Element>(
        &self,
        rows: &mut [E],
        dimension: usize,
        width: usize,
        angle: f64,
    ) -> Vec<(Point, f64)> {
        let (count, mut sums) = (self.points.len(), vec![0.0; width]);
        let mut centres = vec![([0.0; 3], 0.0); self.cells.len()];
        // The least and the most of each cell's values, if the rows have any.
        let mut ranges = vec![
            [f64::INFINITY, f64::NEG_INFINITY];
            if width > dimension + 1 { self.cells.len() } else { 0 }
        ];
        for (at, cell) in self.cells.iter().enumerate().rev() {
            // Offsets from the first point keep coincident points exactly where they are.
            let first = cell.start as usize * width;
            sums.fill(0.0);
            let mut add = |row: usize| {
                let (row, origin) = (&rows[row * width..][..width], &rows[first..][..width]);
                let mass = row[width - 1].into();
                for column in 0..width - 1 {
                    sums[column] += mass * (row[column].into() - origin[column].into());
                }
                sums[width - 1] += mass;
            };
            match cell.family {
                1 => cell.sources().for_each(|source| add(source as usize)),
                _ => self.children(at).for_each(|child| add(count + child)),
            }
            let (own, mass) = ((count + at) * width, sums[width - 1]);
            for column in 0..width - 1 {
                let offset = if mass > 0.0 { sums[column] / mass } else { 0.0 };
                rows[own + column] = E::narrow(rows[first + column].into() + offset);
            }
            rows[own + width - 1] = E::narrow(mass);

            let mut spread = 0.0;
            if !ranges.is_empty() {
                let widen = |[a, b]: [f64; 2], [least, most]: [f64; 2]| [a.min(least), b.max(most)];
                let values = |source: u32| &rows[source as usize * width..][dimension..width - 1];
                ranges[at] = match cell.family {
                    1 => cell
                        .sources()
                        .flat_map(values)
                        .map(|&value| [value.into(); 2])
                        .fold(ranges[at], widen),
                    _ => self.children(at).map(|child| ranges[child]).fold(ranges[at], widen),
                };
                spread = ranges[at][1] - ranges[at][0];
            }

            // Barnes's rule: a centre of mass that is off the middle opens the cell that much sooner.
            // With an angle up to 1, a cell is then always opened for a target inside it.
            let Bounds { low, high } = self.bounds[at];
            let centre: Point =
                std::array::from_fn(
                    |axis| {
                        if axis < dimension { rows[own + axis].into() } else { 0.0 }
                    },
                );
            let middle = std::array::from_fn(|axis| 0.5 * low[axis] + 0.5 * high[axis]);
            let near = (2.0 * self.bounds[at].longest().1 + SPREADS * spread) / angle
                + Bounds::of(middle).distance2(centre).sqrt();
            centres[at] = (centre, near * near);
        }
        centres
    }
}

/// Appends the cell of `keyed`, which starts at point `start`, and its descendants.
fn grow(
    keyed: &mut [Keyed],
    start: u32,
    point: &(impl Fn(u32) -> Point + Sync),
    cells: &mut Vec<Cell>,
) {
    let (at, count) = (cells.len(), keyed.len());
    cells.push(Cell { start, end: start + count as u32, family: 1 });
    if count <= LEAF {
        return;
    }
    // Keys run out where a far outlier has squeezed the rest together, so they are made afresh.
    if keyed[0].0 == keyed[count - 1].0 {
        sort(keyed, point);
    }
    let Some(bit) = (keyed[0].0 ^ keyed[count - 1].0).checked_ilog2() else { return };
    let (shift, mut rest, mut next) = (bit / 3 * 3, keyed, start);
    let octants = std::iter::from_fn(|| {
        let octant = rest.first()?.0 >> shift;
        let length = rest.partition_point(|keyed| keyed.0 >> shift == octant);
        next += length as u32;
        Some((rest.split_off_mut(..length)?, next - length as u32))
    });
    if count < PARALLEL {
        octants.for_each(|(keyed, start)| grow(keyed, start, point, cells));
    } else {
        let family = |(keyed, start)| {
            let mut cells = Vec::new();
            grow(keyed, start, point, &mut cells);
            cells
        };
        let families: Vec<_> = octants.collect::<Vec<_>>().into_par_iter().map(family).collect();
        families.into_iter().for_each(|family| cells.extend(family));
    }
    cells[at].family = (cells.len() - at) as u32;
}

/// Sorts by Morton keys in the smallest cube around the points.
fn sort(keyed: &mut [Keyed], point: &(impl Fn(u32) -> Point + Sync)) {
    let bounds = keyed
        .par_chunks(PARALLEL)
        .map(|part| Bounds::around(part.iter().map(|keyed| point(keyed.1))))
        .reduce(|| Bounds::EMPTY, Bounds::join);
    let (half, last) = (bounds.longest().1, (1 << KEY_BITS) - 1);
    keyed.par_iter_mut().with_min_len(PARALLEL).for_each(|(key, row)| {
        let point = point(*row);
        *key = (0..3).fold(0, |key, axis| {
            let fraction = (0.5 * point[axis] - 0.5 * bounds.low[axis]) / half;
            key | spread(((fraction * f64::from(1 << KEY_BITS)) as u32).min(last)) << axis
        });
    });
    // Rows break the ties, so the order does not depend on the threads.
    keyed.par_sort_unstable();
}

/// Moves bit i of a 21-bit number to place 3i.
#[inline]
fn spread(bits: u32) -> u64 {
    let steps = [
        (32, 0x001f_0000_0000_ffff),
        (16, 0x001f_0000_ff00_00ff),
        (8, 0x100f_00f0_0f00_f00f),
        (4, 0x10c3_0c30_c30c_30c3),
        (2, 0x1249_2492_4924_9249),
    ];
    steps.into_iter().fold(bits.into(), |bits: u64, (shift, mask)| (bits | bits << shift) & mask)
}
