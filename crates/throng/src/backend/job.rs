//! What a backend is asked to do. None of it depends on a formula's type, so it is compiled once.

use std::fmt;
use std::sync::Arc;

use burn::tensor::backend::Backend;
use burn::tensor::{Int, Tensor};
use throng_math::lanes::Isa;
use throng_math::pairs::lists::Reach;
use throng_math::pairs::terms::Term;
use throng_math::pairs::{Layout, cpu, trace_term};
use throng_math::program::{Side, Trace};

use crate::{Error, Key, Precision, Result};

/// One of the three ways to run a formula.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ExecutionPath {
    /// Burn tensor operations in tiles, on any backend. This is the definition of the others.
    Generic,
    /// A fused SIMD loop over the CPU's threads.
    Simd,
    /// One generated GPU kernel.
    Kernel,
}

impl fmt::Display for ExecutionPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Generic => "generic",
            Self::Simd => "simd",
            Self::Kernel => "kernel",
        })
    }
}

/// The rows of one side of a pairwise problem.
#[derive(Clone, Debug)]
pub struct RowTensors<B: Backend> {
    /// `[systems, rows, dimension]`.
    pub(crate) positions: Tensor<B, 3>,
    /// `[systems, rows, values and extras]`, unless there are none.
    pub(crate) values: Option<Tensor<B, 3>>,
}

impl<B: Backend> RowTensors<B> {
    pub(crate) fn rows(&self) -> usize {
        self.positions.dims()[1]
    }

    pub(crate) fn map<C: Backend>(
        self,
        mut f: impl FnMut(Tensor<B, 3>) -> Tensor<C, 3>,
    ) -> RowTensors<C> {
        RowTensors { positions: f(self.positions), values: self.values.map(f) }
    }

    /// The same rows with further columns.
    pub(crate) fn extended(self, columns: Tensor<B, 3>) -> Self {
        let values = match self.values {
            Some(values) => Tensor::cat(vec![values, columns], 2),
            None => columns,
        };
        Self { positions: self.positions, values: Some(values) }
    }
}

/// Values, and the sources they came from.
pub type Ranking<B> = (Tensor<B, 3>, Tensor<B, 3, Int>);

/// A term of any type.
pub trait AnyTerm: cpu::Compiled {
    fn trace(&self, layout: Layout) -> Result<Trace, String>;
}

impl<T: Term> AnyTerm for T {
    fn trace(&self, layout: Layout) -> Result<Trace, String> {
        trace_term(self, layout)
    }
}

/// Which pairs a sum visits, and for whom.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Traversal {
    /// All pairs.
    Direct,
    /// All pairs, once, for both sides: the sources' sums follow the targets' in the result.
    BothWays,
    /// The lists of a tree or of cells, in one system.
    Listed(Reach),
    /// The multipole method, in one system.
    Expanded(Arc<cpu::Expansion>),
}

impl Traversal {
    /// Whether `BothWays` can run and pays, for these numbers of systems, targets and sources.
    pub(crate) fn suits_both_ways(path: ExecutionPath, [systems, n, m]: [usize; 3]) -> bool {
        path == ExecutionPath::Simd && systems == 1 && n.min(m) >= 512
    }
}

/// A reduction over pairs. There is at least one system, target, source and output.
#[derive(Clone)]
#[cfg_attr(not(all(cpu, feature = "autodiff")), allow(dead_code))]
pub struct PairJob {
    /// The reduction and the formula's type, for the profiler.
    pub(crate) name: [&'static str; 2],
    pub(crate) layout: Layout,
    pub(crate) trace: Trace,
    /// The term that `trace` is the program of, if it has compiled loops.
    pub(crate) term: Option<Arc<dyn AnyTerm>>,
    /// For a radial sum with at most one weight, the term that its gradients follow from.
    pub(crate) pullback: Option<Arc<dyn AnyTerm>>,
    /// The formula's own, then the sides of any box and their reciprocals, then any squared cutoff.
    pub(crate) parameters: Vec<f64>,
    pub(crate) precision: Precision,
    pub(crate) skip_self: bool,
    pub(crate) traversal: Traversal,
    pub(crate) generic: bool,
    /// The size of positions that its scales suit. A job that [minds it](Self::minds_reach) fails beyond.
    pub(crate) reach: f64,
}

impl PairJob {
    pub(crate) fn outputs(&self) -> usize {
        self.trace.program.outputs(Side::Target)
    }

    /// Whether it finds out by itself, on this `path`, that positions are beyond its reach.
    pub(crate) fn minds_reach(&self, path: ExecutionPath) -> bool {
        let has_tree =
            matches!(self.traversal, Traversal::Listed(Reach::Angle(_)) | Traversal::Expanded(_));
        has_tree && path == ExecutionPath::Kernel
    }

    /// The job as the CPU's loops take it.
    pub(super) fn problem(&self, isa: Isa, systems: usize) -> cpu::Problem<'_> {
        cpu::Problem {
            isa,
            layout: self.layout,
            trace: &self.trace,
            compiled: self.term.as_deref().map(|term| term as _),
            parameters: &self.parameters,
            systems,
            skip_self: self.skip_self,
        }
    }

    pub(crate) fn title(&self, form: &'static str) -> impl fmt::Display + use<> {
        let [reduction, formula] = self.name;
        Title(move |f: &mut fmt::Formatter<'_>| {
            write!(f, "{reduction} of {} ({form})", short_name(formula))
        })
    }
}

/// Text that is only made if it is shown.
pub(super) struct Title<F>(pub F);

impl<F: Fn(&mut fmt::Formatter<'_>) -> fmt::Result> fmt::Display for Title<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0(f)
    }
}

/// A type's name without its module paths.
pub(crate) fn short_name(name: &str) -> String {
    let parts = name.split_inclusive(['<', ',', ' ']);
    parts.map(|part| part.rsplit("::").next().unwrap_or(part)).collect()
}

pub(crate) fn formula_error(name: &str, reason: &str) -> Error {
    Error::Invalid(format!("the formula `{}` cannot run: {reason}", short_name(name)))
}

/// The first `count` words of the Philox blocks from `counter` on, whose second word counts up.
#[derive(Clone, Copy, Debug)]
pub struct IntegerJob {
    pub(crate) key: Key,
    pub(crate) counter: [u32; 4],
    pub(crate) count: usize,
    /// `(start, span)` to scale each word, extended by that of the next stream, into a range.
    /// Otherwise the words are read as signed integers.
    pub(crate) range: Option<(i32, u32)>,
}

impl IntegerJob {
    pub(crate) fn key_words(key: Key) -> [u32; 2] {
        [key.seed() as u32, (key.seed() >> 32) as u32]
    }
}
