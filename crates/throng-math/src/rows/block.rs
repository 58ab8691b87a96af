//! A block of rows in cache, and the loop that takes a formula over it. That loop is all that is
//! compiled for each formula.

use super::{Kernel, Row};
use crate::lanes::{Element, Isa, Pack, Register, WithRegister};
use crate::random::ROUNDS;
use crate::real::{Real, Sink, sealed::Sealed};
use crate::samples::{Blocks, Draws, LaneDraws, Sobol};

/// What a formula reads. Where it draws, the rows of each pack are in the order of its draws.
#[derive(Clone, Copy)]
pub(super) struct Inputs<'a, E> {
    /// The index of the first row, which starts a pack.
    pub first: u64,
    /// The number of rows, which are whole packs.
    pub length: usize,
    pub columns: &'a [&'a [E]],
    pub indices: &'a [E],
    pub parameters: &'a [E],
    pub tables: &'a [&'a [E]],
    pub keys: &'a [[u32; 2]; ROUNDS],
    pub sobol: Option<&'a Sobol>,
    /// The first uniform draws of Sobol points: `[slot][row]`.
    pub staged: &'a [E],
}

impl<'a, E> Inputs<'a, E> {
    /// The draws of the pack that starts `at` this row.
    #[inline(always)]
    pub(super) fn blocks<S: Register, Tag>(&self, at: usize) -> Blocks<'a, S, Tag> {
        Blocks::new(self.keys, self.sobol, (self.first + at as u64) / 4)
    }
}

/// Some rows, and room for their outputs.
pub struct Block<'a, E> {
    pub(super) isa: Isa,
    /// Whether to take two registers of rows at a time and not four, so that a crowded loop keeps its
    /// numbers in registers. Such a formula does not draw. AVX2 has too few for either, and takes four.
    pub(super) narrow: bool,
    pub(super) inputs: Inputs<'a, E>,
    /// `[output][row]`.
    pub(super) outputs: &'a mut [E],
}

/// The compiled loops of a formula, behind `dyn` so that the code around them is compiled once.
pub trait Compiled: Sync {
    /// Tells formulas of different types apart.
    fn id(&self) -> &'static str;
    /// Runs a block in f32.
    fn single(&self, block: Block<'_, f32>);
    /// Runs a block in f64.
    fn double(&self, block: Block<'_, f64>);
}

impl<K: Kernel> Compiled for K {
    fn id(&self) -> &'static str {
        std::any::type_name::<K>()
    }

    fn single(&self, block: Block<'_, f32>) {
        f32::dispatch(block.isa, Native(self, block));
    }

    fn double(&self, block: Block<'_, f64>) {
        f64::dispatch(block.isa, Native(self, block));
    }
}

struct Native<'a, K, E>(&'a K, Block<'a, E>);

impl<K: Kernel, E: Element> WithRegister<E> for Native<'_, K, E> {
    type Output = ();

    fn run<S: Register<Element = E>>(self) {
        let Self(kernel, Block { inputs, outputs, narrow, .. }) = self;
        if const { S::LANES == 1 } {
            unreachable!("without vector instructions the interpreter is chosen");
        } else if const { K::MAY_BE_NARROW && size_of::<S>() != 32 } && narrow {
            S::vectorize(
                #[inline(always)]
                move || {
                    for at in (0..inputs.length).step_by(2 * S::LANES) {
                        let mut sink = Store { outputs: &mut *outputs, at, length: inputs.length };
                        kernel.eval::<Pack<S, 2, K>>(
                            &mut Lanes { inputs, at, draws: NoDraws },
                            &mut sink,
                        );
                    }
                },
            );
        } else {
            S::vectorize(
                #[inline(always)]
                move || drawing::<S, K>(kernel, inputs, outputs),
            );
        }
    }
}

#[inline(always)]
fn drawing<S: Register, K: Kernel>(
    kernel: &K,
    inputs: Inputs<'_, S::Element>,
    outputs: &mut [S::Element],
) {
    let mut at = 0;
    while at < inputs.length {
        let (blocks, staged) = (inputs.blocks::<S, K>(at), inputs.staged.get(at..).unwrap_or(&[]));
        // Sobol points have no early draws, and filling their place would cost more than a cheap formula.
        let draws_early = const { K::DRAWS_EARLY } && inputs.sobol.is_none();
        let early = if draws_early { &blocks.early()[..] } else { &[] };
        let mut row = Lanes {
            inputs,
            at,
            draws: LaneDraws::new(blocks, early).with_staged(staged, inputs.length),
        };
        kernel.eval(&mut row, &mut Store { outputs: &mut *outputs, at, length: inputs.length });
        at += Pack::<S, 4>::WIDTH;
    }
}

/// The sink that stores each output of a pack in its own part of a block.
pub(super) struct Store<'a, E> {
    pub outputs: &'a mut [E],
    pub at: usize,
    pub length: usize,
}

impl<S: Register, const U: usize, Tag> Sink<Pack<S, U, Tag>> for Store<'_, S::Element> {
    methods! {
        put(&mut self, value: Pack<S, U, Tag>) -> () = {
            value.store(&mut self.outputs[self.at..]);
            self.at += self.length;
        };
        put_product(&mut self, a: Pack<S, U, Tag>, b: Pack<S, U, Tag>) -> () = self.put(a * b);
    }
}

/// The draws of a formula whose outputs depend on none.
struct NoDraws;

impl Sealed for NoDraws {}

impl<R: Real> Draws<R> for NoDraws {
    methods! {
        uniform(&mut self) -> R = R::literal(0.5);
        uniform_open(&mut self) -> R = R::literal(0.5);
        normal(&mut self) -> R = R::literal(0.0);
    }
}

/// One pack of rows, as compiled code sees it.
struct Lanes<'a, E, D> {
    inputs: Inputs<'a, E>,
    at: usize,
    draws: D,
}

impl<E, D> Sealed for Lanes<'_, E, D> {}

impl<R: Real, E, D: Draws<R>> Draws<R> for Lanes<'_, E, D> {
    methods! {
        uniform(&mut self) -> R = self.draws.uniform();
        uniform_open(&mut self) -> R = self.draws.uniform_open();
        normal(&mut self) -> R = self.draws.normal();
    }

    #[inline(always)]
    fn open_point<const K: usize>(&mut self) -> [R; K] {
        self.draws.open_point()
    }
}

impl<S: Register, const U: usize, Tag, D: Draws<Pack<S, U, Tag>>> Row<Pack<S, U, Tag>>
    for Lanes<'_, S::Element, D>
{
    methods! {
        index(&self) -> Pack<S, U, Tag> = Pack::load(&self.inputs.indices[self.at..]);
        entry(&self, table: usize, index: Pack<S, U, Tag>) -> Pack<S, U, Tag> =
            Pack::new(lookup(self.inputs.tables[table], index.0));
        column(&self, column: usize) -> Pack<S, U, Tag> = Pack::load(&self.inputs.columns[column][self.at..]);
        parameter(&self, index: usize) -> Pack<S, U, Tag> = Pack::splat(self.inputs.parameters[index]);
    }
}

/// A function of its own, which keeps a formula small enough to be inlined.
#[inline(never)]
pub(super) fn lookup<S: Register, const U: usize>(table: &[S::Element], index: [S; U]) -> [S; U] {
    S::vectorize(
        #[inline(always)]
        || Pack::<S, U>::new(index).lookup(table).0,
    )
}
