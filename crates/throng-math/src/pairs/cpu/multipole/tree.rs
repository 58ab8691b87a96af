//! A binary tree whose cells hold whole packs of points.

use std::cmp::Ordering;
use std::ops::Range;

use rayon::prelude::*;

use crate::lanes::Element;
use crate::pairs::{Layout, RowSlices};

/// The targets that share their sources: the widest compiled pack.
pub(super) const TARGETS: usize = 64;
/// The fewest points that are worth another thread.
pub(super) const PARALLEL: usize = 4096;
/// With no more different softenings than this, each has cells of its own.
const KINDS: usize = 16;

#[derive(Clone, Copy, Default)]
pub(super) struct Cell {
    pub centre: [f64; 3],
    pub radius: f64,
    /// Half the sides of its box.
    pub half: [f64; 3],
    /// The middle of what its points' softenings add to a squared distance, and how far they are from that.
    pub softening: f64,
    pub spread: f64,
    pub start: u32,
    pub count: u32,
    /// How far on its second child is, or 0 in a leaf. The first follows it.
    pub second: u32,
}

impl Cell {
    #[inline]
    pub(super) fn rows(&self) -> Range<usize> {
        self.start as usize..(self.start + self.count) as usize
    }

    /// Whether its points are all alike.
    #[inline]
    pub(super) fn is_point(&self) -> bool {
        self.radius == 0.0 && self.spread == 0.0
    }

    /// The reciprocal of the radius, or 0.
    pub(super) fn inverse(&self) -> f64 {
        if self.radius > f64::MIN_POSITIVE { self.radius.recip() } else { 0.0 }
    }

    /// From `other` to its centre.
    #[inline(always)]
    pub(super) fn from(&self, other: [f64; 3]) -> [f64; 3] {
        [self.centre[0] - other[0], self.centre[1] - other[1], self.centre[2] - other[2]]
    }

    /// The box around some `parts`, whose corners and softenings these are.
    fn around(parts: impl Iterator<Item = [[f64; 4]; 2]>) -> Self {
        let (mut low, mut high) = ([f64::INFINITY; 4], [f64::NEG_INFINITY; 4]);
        for part in parts {
            for axis in 0..4 {
                low[axis] = if part[0][axis] < low[axis] { part[0][axis] } else { low[axis] };
                high[axis] = if part[1][axis] > high[axis] { part[1][axis] } else { high[axis] };
            }
        }
        let [x, y, z, softening] = std::array::from_fn(|axis| low[axis].midpoint(high[axis]));
        let [a, b, c, spread] = std::array::from_fn(|axis| 0.5 * high[axis] - 0.5 * low[axis]);
        Self { centre: [x, y, z], half: [a, b, c], softening, spread, ..Self::default() }
    }

    fn corners(&self) -> [[f64; 4]; 2] {
        [-1.0, 1.0].map(|sign| {
            let [x, y, z] = std::array::from_fn(|axis| self.centre[axis] + sign * self.half[axis]);
            [x, y, z, self.softening + sign * self.spread]
        })
    }
}

#[inline(always)]
pub(super) fn square([x, y, z]: [f64; 3]) -> f64 {
    x * x + y * y + z * z
}

/// A position, and the row that it is in.
type Point<E> = ([E; 3], u32);

pub(super) struct Tree<E> {
    /// In depth-first order.
    pub cells: Vec<Cell>,
    /// Where each sorted row came from.
    pub order: Vec<u32>,
    pub rows: Vec<E>,
    pub width: usize,
    pub dimension: usize,
    /// Whether the column after the position is a softening.
    softened: bool,
    /// Whether the last column is a weight.
    pub weighted: bool,
}

struct Builder<'a> {
    leaf: usize,
    softening: &'a (dyn Fn(u32) -> f64 + Sync),
    softened: bool,
}

impl<E: Element> Tree<E> {
    /// Sorts the rows of one `side` into cells of up to `leaf`, which divides [`TARGETS`].
    pub(super) fn new(table: RowSlices<'_, E>, layout: Layout, side: usize, leaf: usize) -> Self {
        let (dimension, width) = (layout.dimension, layout.widths()[side]);
        let (softened, weighted) = (layout.values[side] > 0, layout.extras[side] > 0);
        let point = |(row, position): (usize, &[E])| {
            (
                std::array::from_fn(|axis| position.get(axis).copied().unwrap_or_default()),
                row as u32,
            )
        };
        let mut points: Vec<Point<E>> = table
            .positions
            .par_chunks_exact(dimension)
            .with_min_len(PARALLEL)
            .enumerate()
            .map(point)
            .collect();
        let softening =
            |row: u32| 0.5 * table.values[row as usize * (width - dimension)].into().powi(2);
        let mut kinds = Vec::new();
        let by_kind = softened
            && (0..table.rows as u32).map(softening).all(|kind| {
                kinds.extend((!kinds.contains(&kind)).then_some(kind));
                kinds.len() <= KINDS
            });
        let mut cells = vec![Cell::default(); 2 * table.rows.div_ceil(leaf) - 1];
        Builder { leaf, softening: &softening, softened }.grow(&mut points, 0, &mut cells, by_kind);
        let mut rows = vec![E::default(); table.rows * width];
        rows.par_chunks_mut(PARALLEL * width).zip(points.par_chunks(PARALLEL)).for_each(
            |(rows, points)| {
                for (to, (position, row)) in rows.chunks_exact_mut(width).zip(points) {
                    let values = &table.values[*row as usize * (width - dimension)..];
                    for (column, to) in to.iter_mut().enumerate() {
                        *to = if column < dimension {
                            position[column]
                        } else {
                            values[column - dimension]
                        };
                    }
                }
            },
        );
        let order = points.iter().map(|point| point.1).collect();
        Self { cells, order, rows, width, dimension, softened, weighted }
    }

    /// The largest cells that hold no more than [`TARGETS`], in order.
    pub(super) fn packs(&self) -> Vec<usize> {
        let mut end = 0;
        let is_next = |&at: &usize| {
            let rows = self.cells[at].rows();
            let is_next = rows.start == end && rows.len() <= TARGETS;
            end = if is_next { rows.end } else { end };
            is_next
        };
        (0..self.cells.len()).filter(is_next).collect()
    }

    #[inline(always)]
    pub(super) fn row(&self, row: usize) -> &[E] {
        &self.rows[row * self.width..][..self.width]
    }

    /// A sorted row as a cell of its own.
    #[inline(always)]
    pub(super) fn point(&self, row: usize) -> Cell {
        let values = self.row(row);
        let get = |column: usize, exists: bool| if exists { values[column].into() } else { 0.0 };
        Cell {
            centre: [get(0, true), get(1, self.dimension > 1), get(2, self.dimension > 2)],
            softening: 0.5 * get(self.dimension, self.softened).powi(2),
            start: row as u32,
            count: 1,
            ..Cell::default()
        }
    }

    /// The weight of a sorted row.
    #[inline(always)]
    pub(super) fn weight(&self, row: usize) -> f64 {
        if self.weighted { self.row(row)[self.width - 1].into() } else { 1.0 }
    }
}

impl Builder<'_> {
    /// Fills `cells` with that of `points`, which `start` at this row, and its descendants.
    fn grow<E: Element>(
        &self,
        points: &mut [Point<E>],
        start: usize,
        cells: &mut [Cell],
        by_kind: bool,
    ) {
        let (count, (own, rest)) = (points.len(), cells.split_first_mut().expect("there is room"));
        if count <= self.leaf {
            let wide = |point: &Point<E>| point.0.map(Into::into);
            *own = Cell::around(points.iter().map(|point| {
                let [x, y, z] = wide(point);
                [[x, y, z, if self.softened { (self.softening)(point.1) } else { 0.0 }]; 2]
            }));
            let squares = points.iter().map(|point| square(own.from(wide(point))));
            own.radius =
                squares.fold(0.0, |most, next| if next > most { next } else { most }).sqrt();
        } else {
            let (cut, by_kind) = self.halve(points, by_kind);
            let (points, halves) =
                (points.split_at_mut(cut), rest.split_at_mut(2 * (cut / self.leaf) - 1));
            let mut grow = (
                || self.grow(points.0, start, halves.0, by_kind),
                || self.grow(points.1, start + cut, halves.1, by_kind),
            );
            if count > PARALLEL {
                rayon::join(grow.0, grow.1);
            } else {
                grow.0();
                grow.1();
            }
            let children = [&halves.0[0], &halves.1[0]];
            *own = Cell::around(children.into_iter().map(Cell::corners));
            let [a, b] = children.map(|child| square(own.from(child.centre)).sqrt() + child.radius);
            own.radius = a.max(b).min(square(own.half).sqrt());
            own.second = 1 + halves.0.len() as u32;
        }
        (own.start, own.count) = (start as u32, count as u32);
    }

    /// Puts the first child's points first, and gives their number and whether they were cut by softening.
    fn halve<E: Element>(&self, points: &mut [Point<E>], by_kind: bool) -> (usize, bool) {
        let count = points.len();
        let unit = if count > TARGETS { TARGETS } else { self.leaf };
        let whole = |cut: usize| ((cut + unit / 2) / unit).clamp(1, (count - 1) / unit) * unit;
        let kind = |point: &Point<E>| (self.softening)(point.1);
        if by_kind && count > TARGETS {
            let least = points.iter().map(kind).fold(f64::INFINITY, f64::min);
            let alike = points.iter().filter(|point| kind(point) == least).count();
            if alike < count {
                points.select_nth_unstable_by(whole(alike), |a, b| kind(a).total_cmp(&kind(b)));
                return (whole(alike), true);
            }
        }
        // The middle of the longest side keeps cells round, and a sample is enough to find it.
        let sample = points.iter().step_by(count.div_ceil(if count > 512 { 128 } else { 32 }));
        let bounds = Cell::around(sample.clone().map(|point| {
            let [x, y, z] = point.0.map(Into::into);
            [[x, y, z, 0.0]; 2]
        }));
        let axis = (1..3)
            .fold(0, |best, axis| if bounds.half[axis] > bounds.half[best] { axis } else { best });
        let below =
            sample.clone().filter(|point| point.0[axis].into() < bounds.centre[axis]).count();
        let cut = match bounds.half[axis] > 0.0 {
            true => whole((below * count / sample.len()).clamp(count / 8, count - count / 8)),
            false => whole(count / 2),
        };
        points.select_nth_unstable_by(cut, |a, b| {
            a.0[axis].partial_cmp(&b.0[axis]).unwrap_or(Ordering::Equal)
        });
        (cut, false)
    }
}
