//! Loops that stop when a launch's fuel runs out, and go on in the next.
//!
//! Each thread keeps every loop's variables and the number of rounds it has finished. A launch runs
//! the whole program again: code outside the loops is cheap and gives what it gave before, and each
//! loop starts at its first unfinished round. Finishing a round costs one unit of fuel, and makes the
//! loops within it start afresh. The results count once no loop is left unfinished.

use std::collections::BTreeMap;

use cubecl::ir::Variable;
use throng_math::program::{Op, Program, Span};

use super::code::{Code, WORD};
use super::launch::ALIGNMENT;

/// One thread's state between launches.
pub(super) struct Resume {
    spans: Vec<Span>,
    /// By the position of each carry, its copies.
    carries: BTreeMap<usize, Vec<Variable>>,
    /// By the position of each loop, its finished rounds; and of each tally that may be passed in
    /// two launches, whether it has been made.
    counts: BTreeMap<usize, Variable>,
    fuel: Variable,
    /// 1 from where a loop was left unfinished, and 0 before.
    suspended: Variable,
    memory: Memory,
}

/// Where the states of all threads are kept: `[cell][thread]`, after room for a flag among the words.
#[derive(Clone, Copy)]
pub(super) struct Memory {
    pub floats: Variable,
    pub words: Variable,
    pub thread: Variable,
    pub threads: Variable,
}

impl Memory {
    fn index(self, code: &mut Code, cell: usize) -> Variable {
        let index = code.mul_add(self.threads, cell as u32, self.thread);
        code.add(index, ALIGNMENT as u32)
    }
}

/// The positions of the carries of `program`, and of what has a count.
pub(super) fn kept(program: &Program) -> [Vec<usize>; 2] {
    let (ops, spans) = (program.ops(), program.spans());
    // A round with no loop in it is never cut short.
    let is_whole = |at: usize| {
        let around = spans.iter().rfind(|span| (span.start()..span.end()).contains(&at));
        around.is_some_and(|around| {
            !spans.iter().any(|span| (around.start() + 1..around.end()).contains(&span.start()))
        })
    };
    let is_counted = |&at: &usize| {
        matches!(ops[at], Op::Loop(..)) || matches!(ops[at], Op::Tally(..)) && !is_whole(at)
    };
    [
        spans.iter().flat_map(|span| span.carries.clone()).collect(),
        (0..ops.len()).filter(is_counted).collect(),
    ]
}

impl Resume {
    /// Loads the state where `is_started` holds, and else starts from the beginning.
    pub(super) fn load(
        code: &mut Code,
        (program, copies): (&Program, usize),
        memory: Memory,
        is_started: Variable,
        fuel: Variable,
    ) -> Self {
        let [carries, counts] = kept(program);
        let zero = code.number(0.0);
        let this = Self {
            spans: program.spans(),
            carries: carries
                .into_iter()
                .map(|at| (at, (0..copies).map(|_| code.cell(zero)).collect()))
                .collect(),
            counts: counts.into_iter().map(|at| (at, code.cell(0))).collect(),
            fuel: code.cell(fuel),
            suspended: code.cell(0),
            memory,
        };
        code.when(is_started, |code| {
            this.each_cell(code, |code, cell, list, index| {
                let value = code.load(list, index);
                code.set(cell, value);
            });
        });
        this
    }

    /// Stores the state, and gives whether the thread has further to go.
    pub(super) fn store(&self, code: &mut Code) -> Variable {
        self.each_cell(code, |code, cell, list, index| code.store(list, index, cell));
        code.equal(self.suspended, 1)
    }

    fn each_cell(&self, code: &mut Code, visit: impl Fn(&mut Code, Variable, Variable, Variable)) {
        let (floats, words) =
            (self.carries.values().flatten().enumerate(), self.counts.values().enumerate());
        for (place, &cell) in floats.chain(words) {
            let list =
                if cell.elem_type() == WORD { self.memory.words } else { self.memory.floats };
            let index = self.memory.index(code, place);
            visit(code, cell, list, index);
        }
    }

    /// The copies of the carry `at` this position, which are `first` until its loop has finished a round.
    pub(super) fn carry(&self, code: &mut Code, at: usize, first: &[Variable]) -> Vec<Variable> {
        let span =
            self.spans.iter().find(|span| span.carries.contains(&at)).expect("it has a loop");
        let is_new = code.equal(self.counts[&span.start()], 0);
        code.when(is_new, |code| {
            self.carries[&at].iter().zip(first).for_each(|(&cell, &first)| code.set(cell, first))
        });
        self.carries[&at].clone()
    }

    /// The first unfinished round of the loop that starts here.
    pub(super) fn first_round(&self, code: &mut Code, start: usize) -> Variable {
        code.add(self.counts[&start], 0)
    }

    pub(super) fn begin_round(&self, code: &mut Code) {
        let is_empty = code.equal(self.fuel, 0);
        code.when(is_empty, Code::leave);
    }

    /// Marks all `count` rounds as finished, unless what says so was computed after a suspension.
    pub(super) fn exit(&self, code: &mut Code, start: usize, count: Variable) {
        let is_sound = code.equal(self.suspended, 0);
        code.when(is_sound, |code| code.set(self.counts[&start], count));
    }

    /// If the results of a round start `at` this position, leaves its loop where one within it is unfinished.
    pub(super) fn unless_suspended(&self, code: &mut Code, at: usize) {
        if self.spans.iter().any(|span| span.nexts.start == at) {
            let is_suspended = code.equal(self.suspended, 1);
            code.when(is_suspended, Code::leave);
        }
    }

    pub(super) fn end_round(&self, code: &mut Code, start: usize, end: usize) {
        self.unless_suspended(code, end);
        code.increase(self.counts[&start], 1);
        self.counts.range(start + 1..end).for_each(|(_, &count)| code.set(count, 0));
        let cost = code.min(self.fuel, 1);
        let left = code.sub(self.fuel, cost);
        code.set(self.fuel, left);
    }

    pub(super) fn after_loop(&self, code: &mut Code, start: usize, count: Variable) {
        let is_unfinished = code.lower(self.counts[&start], count);
        code.when(is_unfinished, |code| code.set(self.suspended, 1));
    }

    /// Writes the tally `at` this position so that it is made once, from numbers that count.
    pub(super) fn once(&self, code: &mut Code, at: usize, tally: impl FnOnce(&mut Code)) {
        let Some(&made) = self.counts.get(&at) else { return tally(code) };
        let hindrances = code.add(made, self.suspended);
        let is_due = code.equal(hindrances, 0);
        code.when(is_due, |code| {
            tally(code);
            code.set(made, 1);
        });
    }
}
