//! What shapes a tree's kernels, and what all their threads know.

use cubecl::ir::Variable;

use super::term::TermCode;
use super::{cells, check, sort, walk};
use crate::backend::gpu::code::{Code, GROUP, Operand};

/// The shape of the rows and of the cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::backend::gpu) struct Scheme {
    pub dimension: usize,
    /// The lengths of a target's row and of a source's, whose last column is its weight.
    pub widths: [usize; 2],
    /// The proxies along each axis of a cell, or 0 for one at its centre of mass.
    pub degree: usize,
}

impl Scheme {
    pub(super) fn is_expanded(self) -> bool {
        self.degree > 0
    }

    /// The most proxies of a cell.
    pub(super) fn proxies(self) -> usize {
        self.degree.pow(self.dimension as u32).max(1)
    }

    /// The sources in a leaf.
    pub(super) fn leaf(self) -> usize {
        self.proxies().next_power_of_two().max(16)
    }

    /// The columns that cells are cut along. Proxies share one softening, so that is one of them.
    pub(super) fn axes(self) -> usize {
        if self.is_expanded() { self.widths[0] } else { self.dimension }
    }

    /// The numbers that describe a cell.
    pub(super) fn record(self) -> usize {
        Field::Bounds as usize + 2 * (self.widths[1] - 1)
    }
}

/// Where the parts of a cell's record start.
#[derive(Clone, Copy)]
pub(super) enum Field {
    /// The box that distances are measured from: its middle, and half its sides.
    Centre = 0,
    Half = 3,
    /// The squared distance within which it is opened.
    Opening = 6,
    Proxies,
    /// The sum of its weights' sizes.
    Weight,
    /// The least and the most of each column but the weight.
    Bounds,
}

/// What kernels tell the host.
#[derive(Clone, Copy)]
pub(super) enum Flag {
    /// A position or a weight is not allowed.
    Refused,
    /// A position is beyond the job's reach.
    OutOfReach,
    /// The serial number of the last launch that did not end every walk.
    Unfinished,
}

/// What one kernel does. A `side` is 0 for the targets, and its rows come in so many `parts`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::backend::gpu) enum Part {
    /// Checks the rows, and starts a list of them for each axis.
    Seed { side: usize, parts: usize },
    /// Merges the sorted runs of each list, two by two.
    Merge,
    /// Marks which half of its cell each entry belongs to, and counts the marks in short chunks.
    Count,
    /// Adds up the counts in longer chunks.
    Tally,
    /// Moves each entry into its half.
    Split,
    /// Copies the rows in sorted order.
    Pack { side: usize, parts: usize },
    /// Describes the cells of one level, and makes their proxies.
    Weigh,
    /// Sums the term for each target.
    Walk(TermCode),
    /// Sums it directly for a few, a segment of the sources at a time.
    Probe(TermCode),
    /// Compares the two.
    Judge { outputs: usize },
}

impl Part {
    pub(super) fn title(&self) -> &'static str {
        match self {
            Self::Seed { .. } | Self::Merge => "tree: sort",
            Self::Count | Self::Tally | Self::Split => "tree: split",
            Self::Pack { .. } => "tree: pack",
            Self::Weigh => "tree: weigh",
            Self::Walk(_) => "tree: walk",
            Self::Probe(_) | Self::Judge { .. } => "tree: check",
        }
    }
}

/// Everything that shapes the kernel's code.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::backend::gpu) struct TreeKernel {
    pub part: Part,
    pub scheme: Scheme,
}

impl TreeKernel {
    /// See `TreeSum::launch` for the arguments.
    pub(in crate::backend::gpu) fn write(&self, code: &mut Code) {
        let [first_group, first_step, last_step, threads] = code.words();
        let ([targets, sources, leaves, within], [group, lane]) = (code.words(), code.position());
        let group = code.add(group, first_group);
        let (id, is_real) = (code.mul_add(group, GROUP, lane), code.lower(first_step, last_step));
        let among = code.lower(id, threads);
        let (active, within) = (code.and(among, is_real), code.equal(within, 1));
        let thread = Thread { scheme: self.scheme, id, sizes: [targets, sources], leaves, within };
        code.when(active, |code| match self.part {
            Part::Seed { side, parts } => sort::seed(code, &thread, side, parts),
            Part::Merge => sort::Lists::new(code, &thread).merge(code),
            Part::Count => sort::Lists::new(code, &thread).count(code),
            Part::Tally => sort::Lists::new(code, &thread).tally(code),
            Part::Split => sort::Lists::new(code, &thread).split(code),
            Part::Pack { side, parts } => sort::pack(code, &thread, side, parts),
            Part::Weigh => cells::weigh(code, &thread),
            Part::Walk(ref term) => walk::walk(code, &thread, term),
            Part::Probe(ref term) => check::probe(code, &thread, term),
            Part::Judge { outputs } => check::judge(code, &thread, outputs),
        });
    }
}

/// What every thread knows.
pub(super) struct Thread {
    pub scheme: Scheme,
    pub id: Variable,
    /// The numbers of targets and of sources.
    pub sizes: [Variable; 2],
    pub leaves: Variable,
    /// Whether the targets are the sources.
    pub within: Variable,
}

impl Thread {
    /// The row of the first proxy of `cell`.
    pub(super) fn first_proxy(&self, code: &mut Code, cell: Variable) -> Variable {
        code.mul_add(cell, self.scheme.proxies() as u32, self.sizes[1])
    }

    /// Where a sorted `row` of one `side` starts in the buffer of rows.
    pub(super) fn start(&self, code: &mut Code, side: usize, row: Variable) -> Variable {
        let [target_width, width] = self.scheme.widths.map(|width| width as u32);
        if side == 1 {
            return code.mul(row, width);
        }
        let cells = code.mul(self.leaves, 2);
        let sources = self.first_proxy(code, cells);
        let first = code.mul(sources, width);
        code.mul_add(row, target_width, first)
    }

    /// The columns of that row.
    pub(super) fn row(
        &self,
        code: &mut Code,
        rows: Variable,
        side: usize,
        row: Variable,
    ) -> Vec<Variable> {
        let start = self.start(code, side, row);
        load_all(code, rows, start, self.scheme.widths[side])
    }

    /// Where a `field` of `cell` starts in the buffer of cells.
    pub(super) fn field(&self, code: &mut Code, cell: Variable, field: Field) -> Variable {
        code.mul_add(cell, self.scheme.record() as u32, field as u32)
    }
}

/// So many numbers of `buffer`, from `start` on.
pub(super) fn load_all(
    code: &mut Code,
    buffer: Variable,
    start: Variable,
    count: usize,
) -> Vec<Variable> {
    let load = |at| {
        let index = code.add(start, at);
        code.load(buffer, index)
    };
    (0..count as u32).map(load).collect()
}

pub(super) fn store_all(code: &mut Code, buffer: Variable, start: Variable, values: &[Variable]) {
    for (at, &value) in (0_u32..).zip(values) {
        let index = code.add(start, at);
        code.store(buffer, index, value);
    }
}

/// `word`, or the last below `count` if it is not.
pub(super) fn below(code: &mut Code, word: Variable, count: impl Operand) -> Variable {
    let last = code.sub(count, 1);
    code.min(word, last)
}

/// `word`, rounded down to a multiple of `unit`.
pub(super) fn floor_to(code: &mut Code, word: Variable, unit: impl Operand) -> Variable {
    let rest = code.rem(word, unit);
    code.sub(word, rest)
}

/// The sum of the squares.
pub(super) fn square(code: &mut Code, parts: &[Variable]) -> Variable {
    parts.iter().fold(code.number(0.0), |sum, &part| code.mul_add(part, part, sum))
}

/// `(a + sign b) / 2`, which cannot overflow.
pub(super) fn halved(code: &mut Code, a: Variable, sign: f64, b: Variable) -> Variable {
    let half = code.mul(a, code.number(0.5));
    code.mul_add(b, code.number(0.5 * sign), half)
}
