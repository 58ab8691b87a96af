//! A block of rows on the interpreter, which serves closures, gradients and tallies.

use super::block::{Block, Inputs, Store, lookup};
use crate::lanes::{Pack, Register};
use crate::program::{Draw, Input, Machine, Ports};
use crate::samples::Blocks;

/// Receives what a pack adds to a list of counters: where the pack starts, the list, the indices and the amounts.
pub(super) type Tally<'a, S> = &'a mut dyn FnMut(usize, usize, [S; 4], [S; 4]);

/// Runs the invariant steps of `machine` if `prepare` holds, and else the others over all of `block`.
#[inline(never)]
pub(super) fn interpret<S: Register>(
    machine: &mut Machine<'_, S, 4>,
    prepare: bool,
    Block { inputs, outputs, .. }: Block<'_, S::Element>,
    tally: Tally<'_, S>,
) {
    let (length, mut operands) = (inputs.length, Operands { inputs: &inputs, at: 0, tally });
    S::vectorize(
        #[inline(always)]
        || {
            while operands.at < if prepare { 1 } else { length } {
                let mut sink = Store { outputs: &mut *outputs, at: operands.at, length };
                machine.run(prepare, &mut operands, &mut sink);
                operands.at += Pack::<S, 4>::WIDTH;
            }
        },
    );
}

/// One pack of rows, as the interpreter sees it.
struct Operands<'a, 'b, S: Register> {
    inputs: &'a Inputs<'a, S::Element>,
    at: usize,
    tally: Tally<'b, S>,
}

impl<S: Register> Ports<Pack<S, 4>> for Operands<'_, '_, S> {
    methods! {
        input(&mut self, input: Input) -> Pack<S, 4> = match input {
            Input::Column(column) => Pack::load(&self.inputs.columns[column][self.at..]),
            Input::Index => Pack::load(&self.inputs.indices[self.at..]),
            Input::Parameter(index) => Pack::splat(self.inputs.parameters[index]),
            _ => unreachable!("a row formula reads one row"),
        };
        draw(&mut self, kind: Draw, slot: u32) -> Pack<S, 4> = {
            let at = slot as usize * self.inputs.length + self.at;
            match kind == Draw::Uniform && at < self.inputs.staged.len() {
                true => Pack::load(&self.inputs.staged[at..]),
                false => draw(self.inputs.blocks(self.at), slot, kind),
            }
        };
        lookup(&mut self, table: usize, index: Pack<S, 4>) -> Pack<S, 4> =
            Pack::new(lookup(self.inputs.tables[table], index.0));
        tally(&mut self, list: usize, index: Pack<S, 4>, amount: Pack<S, 4>) -> () =
            (self.tally)(self.at, list, index.0, amount.0);
    }
}

/// A function of its own, because the interpreter takes minutes to compile with a draw in it.
#[inline(never)]
fn draw<S: Register>(blocks: Blocks<'_, S, ()>, slot: u32, kind: Draw) -> Pack<S, 4> {
    S::vectorize(
        #[inline(always)]
        || match kind {
            Draw::Uniform => blocks.draw(slot, Draw::Uniform),
            Draw::Tail => blocks.draw(slot, Draw::Tail),
        },
    )
}
