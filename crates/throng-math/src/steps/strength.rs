//! A central force's formula over a list of distances: the only loop that is compiled for each law.

use std::marker::PhantomData;
use std::time::Instant;

use crate::lanes::{Element, Isa, Pack, Register, WithRegister};
use crate::pairs::terms::Plain;
use crate::pairs::{Fixed, Formula, Last, Layout, Pair, PairInputs, trace_term};
use crate::program::{Input, Machine, Ports, Trace};
use crate::race::{self, Race};
use crate::real::sealed::Sealed;

/// Pairs of bodies, a register of them at a time.
pub struct Meetings<'a, E> {
    pub(super) isa: Isa,
    /// The formula's own, and then the squared cutoff.
    pub(super) parameters: &'a [E],
    /// The squared distances.
    pub(super) distances: &'a [E],
    /// Where the formula's values go.
    pub(super) strengths: &'a mut [E],
    /// The slots of each register's targets and sources.
    pub(super) slots: &'a [[u32; 2]],
    /// The values of the targets and of the sources, as `[column][slot]`.
    pub(super) values: [&'a [E]; 2],
    /// The length of a column.
    pub(super) chunk: usize,
    /// Whether each lane has a source of its own.
    pub(super) across: bool,
}

/// A formula that reads only the distance and the values, and is the same from both sides.
pub trait Strength: Send + Sync {
    /// Tells formulas of different types apart.
    fn id(&self) -> &'static str;
    /// The formula's program, for rows of this layout in open space.
    fn trace(&self, layout: Layout) -> Result<Trace, String>;
    /// Fills in the strengths in f32.
    fn single(&self, meetings: &mut Meetings<'_, f32>);
    /// Fills in the strengths in f64.
    fn double(&self, meetings: &mut Meetings<'_, f64>);
}

impl<F: Formula> Strength for F {
    fn id(&self) -> &'static str {
        std::any::type_name::<F>()
    }

    fn trace(&self, layout: Layout) -> Result<Trace, String> {
        trace_term(&Plain(self.clone()), Layout { periodic: false, mutual: false, ..layout })
    }

    fn single(&self, meetings: &mut Meetings<'_, f32>) {
        f32::dispatch(meetings.isa, Compiled(self, meetings));
    }

    fn double(&self, meetings: &mut Meetings<'_, f64>) {
        f64::dispatch(meetings.isa, Compiled(self, meetings));
    }
}

/// One register of pairs.
struct Met<'a, S: Register, Tag> {
    parameters: &'a [S::Element],
    values: [&'a [S::Element]; 2],
    slots: [u32; 2],
    chunk: usize,
    across: bool,
    r2: Pack<S, 1, Tag>,
}

impl<S: Register, Tag> Met<'_, S, Tag> {
    #[inline(always)]
    fn value(&self, side: usize, column: usize) -> Pack<S, 1, Tag> {
        let values = &self.values[side][column * self.chunk + self.slots[side] as usize..];
        if side == 0 || self.across { Pack::load(values) } else { Pack::splat(values[0]) }
    }
}

impl<S: Register, Tag> Sealed for Met<'_, S, Tag> {}

const CENTRAL: &str = "a central force reads only the distance and single values";

impl<S: Register, Tag> Pair<Pack<S, 1, Tag>> for Met<'_, S, Tag> {
    type Vector = Fixed<Pack<S, 1, Tag>, 1>;

    methods! {
        r2(&self) -> Pack<S, 1, Tag> = self.r2;
        target_value(&self, column: usize) -> Pack<S, 1, Tag> = self.value(0, column);
        source_value(&self, column: usize) -> Pack<S, 1, Tag> = self.value(1, column);
        displacement(&self) -> Self::Vector = unreachable!("{CENTRAL}");
        target_position(&self) -> Self::Vector = unreachable!("{CENTRAL}");
        source_position(&self) -> Self::Vector = unreachable!("{CENTRAL}");
        target_vector(&self, _column: usize) -> Self::Vector = unreachable!("{CENTRAL}");
        source_vector(&self, _column: usize) -> Self::Vector = unreachable!("{CENTRAL}");
    }
}

impl<S: Register, Tag> PairInputs<Pack<S, 1, Tag>> for Met<'_, S, Tag> {
    methods! {
        parameter(&self, index: usize) -> Pack<S, 1, Tag> = Pack::splat(self.parameters[index]);
        cutoff2(&self) -> Pack<S, 1, Tag> = self.parameter(self.parameters.len() - 1);
        target_extra(&self, _index: usize) -> Pack<S, 1, Tag> = unreachable!("{CENTRAL}");
        source_extra(&self, _index: usize) -> Pack<S, 1, Tag> = unreachable!("{CENTRAL}");
        source_extras(&self) -> usize = 0;
        mutual(&self) -> bool = false;
    }
}

impl<E: Element> Meetings<'_, E> {
    /// Sets each strength to what `formula` makes of its pairs.
    #[inline(always)]
    fn each<S: Register<Element = E>, Tag>(
        &mut self,
        mut formula: impl FnMut(&Met<'_, S, Tag>) -> Pack<S, 1, Tag>,
    ) {
        let Self { parameters, values, chunk, across, .. } = *self;
        let registers =
            self.distances.chunks_exact(S::LANES).zip(self.strengths.chunks_exact_mut(S::LANES));
        for ((r2, strength), &slots) in registers.zip(self.slots) {
            formula(&Met { parameters, values, slots, chunk, across, r2: Pack::load(r2) })
                .store(strength);
        }
    }

    /// Runs the compiled loop of `formula`.
    #[inline(always)]
    pub(super) fn compiled(&mut self, formula: &dyn Strength)
    where
        E: Precise,
    {
        E::strengths(formula, self);
    }

    /// Runs `trace`, for rows of this `dimension`, with the same bits.
    pub(super) fn interpreted(&mut self, trace: &Trace, dimension: usize) {
        E::dispatch(self.isa, Interpreted(trace, dimension, self));
    }
}

/// An element type that formulas have a loop for.
pub trait Precise: crate::pairs::cpu::Form {
    /// Runs the loop of `formula`.
    fn strengths(formula: &dyn Strength, meetings: &mut Meetings<'_, Self>);
}

impl Precise for f32 {
    methods! { strengths(formula: &dyn Strength, meetings: &mut Meetings<'_, Self>) -> () = formula.single(meetings); }
}

impl Precise for f64 {
    methods! { strengths(formula: &dyn Strength, meetings: &mut Meetings<'_, Self>) -> () = formula.double(meetings); }
}

struct Compiled<'a, 'b, F, E>(&'a F, &'a mut Meetings<'b, E>);

impl<F: Formula, E: Element> WithRegister<E> for Compiled<'_, '_, F, E> {
    type Output = ();

    fn run<S: Register<Element = E>>(self) {
        S::vectorize(
            #[inline(always)]
            || {
                self.1.each::<S, PhantomData<F>>(
                    #[inline(always)]
                    |met| self.0.value(met),
                )
            },
        );
    }
}

/// The inputs of a program, whose columns start with a position of this dimension.
struct Inputs<'a, S: Register>(&'a Met<'a, S, ()>, usize);

impl<S: Register> Ports<Pack<S, 1>> for Inputs<'_, S> {
    methods! {
        input(&mut self, input: Input) -> Pack<S, 1> = match input {
            Input::Distance2 => self.0.r2,
            Input::Parameter(index) => self.0.parameter(index),
            Input::Target(column) => self.0.value(0, column - self.1),
            Input::Source(column) => self.0.value(1, column - self.1),
            Input::Delta(_) | Input::Column(_) | Input::Index => unreachable!("{CENTRAL}"),
        };
    }
}

struct Interpreted<'a, 'b, E>(&'a Trace, usize, &'a mut Meetings<'b, E>);

impl<E: Element> WithRegister<E> for Interpreted<'_, '_, E> {
    type Output = ();

    fn run<S: Register<Element = E>>(self) {
        let mut machine = Machine::<S, 1>::new(self.0);
        S::vectorize(
            #[inline(always)]
            || {
                self.2.each::<S, ()>(
                    #[inline(always)]
                    |met| {
                        let mut value = Last(met.r2);
                        for invariant in [true, false] {
                            machine.run(invariant, &mut Inputs(met, self.1), &mut value);
                        }
                        value.0
                    },
                )
            },
        );
    }
}

/// Whether the compiled loop of `formula` is the one to use: it is not if rustc did not inline it.
pub(super) fn prefers_compiled<E: Precise>(
    isa: Isa,
    formula: &dyn Strength,
    trace: &Trace,
    layout: Layout,
    parameters: &[E],
) -> bool {
    const PAIRS: usize = 512;
    let race = Race { code: formula.id(), isa, double: E::DOUBLE, variant: [0; 2] };
    let (distances, slots) = ([E::narrow(1.5); PAIRS], [[0; 2]; PAIRS]);
    let mut strengths = distances;
    race::verdict_or_run(race, |compiled| {
        let values = vec![E::narrow(1.0); layout.values[0].max(layout.values[1]) * PAIRS];
        let mut meetings = Meetings {
            isa,
            parameters,
            distances: &distances,
            strengths: &mut strengths,
            slots: &slots,
            values: [&values; 2],
            chunk: PAIRS,
            across: false,
        };
        let started = Instant::now();
        match compiled {
            true => meetings.compiled(formula),
            false => meetings.interpreted(trace, layout.dimension),
        }
        started.elapsed()
    })
}
