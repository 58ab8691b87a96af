//! Choosing between a term's compiled loops and the interpreter, by timing both once.
//!
//! A formula that rustc did not inline is far slower than the interpreter. Both give the same bits,
//! so the choice never shows in a result.

use std::time::{Duration, Instant};

use super::interpreted::Interpret;
use super::multipole::{self, Expansion};
use super::packed::GROUP;
use super::problem::{Compiled, Fold, Problem, Tile};
use super::sieve::Sieve;
use crate::lanes::Element;
use crate::pairs::RowSlices;
use crate::program::Side;
use crate::race::{Race, verdict, verdict_or_run};

/// An element type that terms have compiled loops for.
pub trait Form: Element {
    /// Runs `tile` with the loops of `term`.
    fn run_compiled(term: &dyn Compiled, tile: &mut Tile<'_, Self>);

    /// Runs `tile` with the interpreter. This is not generic, so its loops are compiled here, and are
    /// as fast in a debug build of the caller.
    fn interpret(tile: &mut Tile<'_, Self>);

    /// Runs `sieve`, which is compiled here too.
    fn sift(sieve: Sieve<'_, Self>);

    /// Each target's sum by the multipole method, for one system with at least one row a side:
    /// `[targets, outputs]`. So is this.
    fn sum_expanded(
        problem: &Problem<'_>,
        tables: [RowSlices<'_, Self>; 2],
        expansion: &Expansion,
    ) -> Result<Vec<Self>, String>;

    /// `problem`, without its compiled loops if they do not apply or are the slower form.
    fn choose(problem: Problem<'_>, ranked: bool) -> Problem<'_> {
        let Some(key) = key::<Self>(&problem) else { return Problem { compiled: None, ..problem } };
        let forms = [Problem { compiled: None, ..problem }, problem];
        let faster =
            verdict_or_run(key, |compiled| time::<Self>(&forms[usize::from(compiled)], ranked));
        Problem { compiled: problem.compiled.filter(|_| faster), ..problem }
    }
}

macro_rules! form {
    ($float:ty, $compiled:ident) => {
        impl Form for $float {
            fn run_compiled(term: &dyn Compiled, tile: &mut Tile<'_, Self>) {
                term.$compiled(tile);
            }

            fn interpret(tile: &mut Tile<'_, Self>) {
                Self::dispatch(tile.problem.isa, Interpret(tile));
            }

            fn sift(sieve: Sieve<'_, Self>) {
                sieve.run();
            }

            fn sum_expanded(
                problem: &Problem<'_>,
                tables: [RowSlices<'_, Self>; 2],
                expansion: &Expansion,
            ) -> Result<Vec<Self>, String> {
                multipole::sum(problem, tables, expansion)
            }
        }
    };
}
form!(f32, single);
form!(f64, double);

impl<E: Form> Tile<'_, E> {
    pub(super) fn run(&mut self) {
        match self.problem.compiled {
            Some(term) => E::run_compiled(term, self),
            None => E::interpret(self),
        }
    }
}

/// Whether [`Form::choose`] has nothing left to time.
pub fn is_probed<E: Element>(problem: &Problem<'_>) -> bool {
    key::<E>(problem).is_none_or(|key| verdict(key).is_some())
}

fn key<E: Element>(problem: &Problem<'_>) -> Option<Race> {
    let Problem { layout, isa, .. } = *problem;
    let outputs = problem.trace.program.outputs(Side::Target);
    let term = problem.compiled.filter(|term| isa.is_vector() && term.covers(layout, outputs))?;
    Some(Race {
        code: term.id(),
        isa,
        double: E::DOUBLE,
        variant: [layout.dimension, layout.mutual.into()],
    })
}

/// The better of two runs of a small tile, of which the first may find its code and memory cold.
fn time<E: Form>(problem: &Problem<'_>, ranked: bool) -> Duration {
    const SOURCES: usize = 64;
    let ([target_width, source_width], outputs) =
        (problem.layout.widths(), problem.trace.program.outputs(Side::Target));
    let (targets, sources) =
        (vec![E::narrow(1.0); GROUP * target_width], vec![E::narrow(1.5); SOURCES * source_width]);
    let mut totals = vec![0.0; 2 * GROUP * outputs];
    let (totals, source_totals) = totals.split_at_mut(GROUP * outputs);
    let (values, indices) = (&mut [E::default(); GROUP], &mut [u32::MAX; GROUP]);
    let fold = match (ranked, problem.layout.mutual) {
        (true, _) => Fold::Smallest { k: 1, values, indices },
        (_, true) => Fold::Mutual(totals, source_totals),
        _ => Fold::Sum(totals),
    };
    let (targets, sources, target_rows) = (&targets, &sources, GROUP..2 * GROUP);
    let mut tile = Tile {
        problem,
        wide: None,
        outputs,
        targets,
        target_rows,
        sources,
        source_rows: 0..SOURCES,
        fold,
    };
    let mut once = || {
        let started = Instant::now();
        tile.run();
        started.elapsed()
    };
    once().min(once())
}
