//! Tiles run by a term's own code, which the compiler has turned into vector instructions.

use std::hint::black_box;
use std::marker::PhantomData;
use std::ops::Range;

use super::packed::GROUP;
use super::problem::{Compiled, Fold, Tile};
use super::tile::{self, Evaluate};
use crate::lanes::{Element, Pack, Register, WithRegister};
use crate::pairs::fixed::{Fixed, vector};
use crate::pairs::formula::nearest_image;
use crate::pairs::terms::{MAX_COMPILED, Term};
use crate::pairs::{Formula, Layout, Pair, PairInputs, Vector};
use crate::real::{Real, Sink, sealed::Sealed};

const MAX_PARAMETERS: usize = 16;
/// The sums that stay in registers beside the targets' positions. Any others get a pass of their own.
pub(super) const SUMS_A_PASS: usize = 3;
/// The registers that the formula's pass takes at once, from as many sources as that needs.
const CHAINS: usize = 4;
/// Whether two dimensions have loops too. A debug build interprets them, which halves the loops that
/// it compiles and gives the same bits.
const FLAT: bool = cfg!(any(test, not(debug_assertions)));

impl<T: Term> Compiled for T {
    fn id(&self) -> &'static str {
        std::any::type_name::<T>()
    }

    fn covers(&self, layout: Layout, outputs: usize) -> bool {
        T::Formula::COMPILES
            && (layout.dimension == 3 || FLAT && layout.dimension == 2)
            && layout.values.iter().all(|&values| values <= MAX_COMPILED)
            && (layout.values[1] == 0 || !T::Formula::RADIAL)
            && layout.extras[1] == T::EXTRAS
            && layout.parameters <= MAX_PARAMETERS
            && outputs <= T::OUTPUTS
    }

    fn single(&self, tile: &mut Tile<'_, f32>) {
        f32::dispatch(tile.problem.isa, Run(self, tile));
    }

    fn double(&self, tile: &mut Tile<'_, f64>) {
        f64::dispatch(tile.problem.isa, Run(self, tile));
    }
}

struct Run<'a, 'b, T, E>(&'a T, &'a mut Tile<'b, E>);

impl<T: Term, E: Element> WithRegister<E> for Run<'_, '_, T, E> {
    type Output = ();

    fn run<S: Register<Element = E>>(self) {
        // Conditions on constants keep the compiler from building loops that could never run.
        if const { !T::Formula::COMPILES || S::LANES == 1 } {
            unreachable!("the probe chooses the interpreter where there is no compiled loop");
        } else if const { size_of::<S>() == 64 } {
            // A formula is one long chain of dependent instructions, so as many registers of targets
            // are in flight as fit: AVX-512 has twice as many as AVX2.
            specialise::<S, T, 4>(self.0, self.1);
        } else {
            specialise::<S, T, 2>(self.0, self.1);
        }
    }
}

fn specialise<S: Register, T: Term, const U: usize>(term: &T, tile: &mut Tile<'_, S::Element>) {
    if tile.problem.layout.dimension == 3 {
        by_fold::<S, T, U, 3>(term, tile)
    } else if const { FLAT } {
        by_fold::<S, T, U, 2>(term, tile)
    } else {
        unreachable!("`covers` leaves these to the interpreter");
    }
}

fn by_fold<S: Register, T: Term, const U: usize, const D: usize>(
    term: &T,
    tile: &mut Tile<'_, S::Element>,
) {
    if !matches!(tile.fold, Fold::Mutual(..)) {
        run::<S, T, U, D, false>(term, tile)
    } else if const { T::MUTUAL } {
        run::<S, T, U, D, true>(term, tile)
    }
}

struct Tag<T, const D: usize, const MUTUAL: bool>(PhantomData<T>);
type Lanes<S, T, const U: usize, const D: usize, const MUTUAL: bool> =
    Pack<S, U, Tag<T, D, MUTUAL>>;

#[inline(never)]
fn run<S: Register, T: Term, const U: usize, const D: usize, const MUTUAL: bool>(
    term: &T,
    tile: &mut Tile<'_, S::Element>,
) {
    let (layout, given) = (tile.problem.layout, tile.problem.parameters);
    let parameter = |index: usize| S::Element::narrow(given.get(index).copied().unwrap_or(0.0));
    let parameters = std::array::from_fn(parameter);
    let sides = std::array::from_fn(|axis| {
        [0, 1].map(|part| parameter(layout.parameters + 2 * axis + part))
    });
    let cutoff2 = parameter(layout.cutoff_parameter());
    S::vectorize(
        #[inline(always)]
        || {
            let zero = Lanes::<S, T, U, D, MUTUAL>::constant(0.0);
            let (position, values) = (Fixed([zero; D]), [zero; MAX_COMPILED]);
            let run = if const { in_passes::<S, T, MUTUAL>() } { pass_length::<S>() } else { 0 };
            let room = tile.source_rows.len().min(run);
            let mut heads = vec![zero.0[0]; T::HEADS * (room * U).next_multiple_of(CHAINS)];
            let mut targets = Targets {
                term,
                layout,
                parameters,
                sides,
                cutoff2,
                position,
                values,
                extra: zero,
                heads: &mut heads,
            };
            if const { T::RANKED } {
                tile::smallest(tile, &mut targets);
            } else {
                let (mut sums, mut spare) = (values, values);
                tile::sum::<S, U, _, _, MUTUAL>(
                    tile,
                    &mut targets,
                    &mut sums[..T::OUTPUTS],
                    &mut spare[..T::OUTPUTS],
                );
            }
        },
    );
}

/// Whether a run of sources is taken in three passes: distances, the formula, and the sums.
///
/// With AVX2's sixteen registers only two chains of instructions are in flight, and a whole term is
/// too long a chain for the processor to overlap; the formula alone has room for four. AVX-512 has four, and gains only where reactions
/// lengthen the chain. The operations, and so the bits, are the same.
const fn in_passes<S, T: Term, const MUTUAL: bool>() -> bool {
    (size_of::<S>() == 32 || (size_of::<S>() == 64 && MUTUAL)) && T::Formula::RADIAL && !T::RANKED
}

/// The sources that a pass takes: so few that what it hands on stays in the first-level cache.
const fn pass_length<S>() -> usize {
    2048 / size_of::<S>()
}

/// Gives a short pass a copy for each kind of space, to keep branches out.
macro_rules! by_space {
    ($layout:expr, $periodic:ident => $pass:expr) => {
        if $layout.periodic {
            let $periodic = true;
            $pass
        } else {
            let $periodic = false;
            $pass
        }
    };
}

/// One pack of targets. What the term does not read costs nothing in the inner loop.
struct Targets<'a, S: Register, T, const U: usize, const D: usize, const MUTUAL: bool> {
    term: &'a T,
    layout: Layout,
    parameters: [S::Element; MAX_PARAMETERS],
    sides: [[S::Element; 2]; D],
    cutoff2: S::Element,
    position: Fixed<Lanes<S, T, U, D, MUTUAL>, D>,
    values: [Lanes<S, T, U, D, MUTUAL>; MAX_COMPILED],
    extra: Lanes<S, T, U, D, MUTUAL>,
    /// What passes hand on: `[head][source of a run][register]`.
    heads: &'a mut [S],
}

impl<S: Register, T: Term, const U: usize, const D: usize, const MUTUAL: bool>
    Targets<'_, S, T, U, D, MUTUAL>
{
    /// The targets, which are at `position`, with the source `row`.
    #[inline(always)]
    fn meet<'a>(
        &'a self,
        position: &Fixed<Lanes<S, T, U, D, MUTUAL>, D>,
        row: &'a [S::Element],
        periodic: bool,
    ) -> Current<'a, S, T, U, D, MUTUAL> {
        let mut displacement = vector!(axis => Pack::splat(row[axis]) - position.0[axis]);
        if periodic {
            let sides = &self.sides;
            displacement = vector!(axis =>
                nearest_image(displacement.0[axis], Pack::splat(sides[axis][0]), Pack::splat(sides[axis][1])));
        }
        Current { targets: self, row, displacement, r2: displacement.dot(displacement) }
    }

    /// See [`in_passes`].
    #[inline(always)]
    fn add_in_passes<const M: bool>(&mut self, mut run: tile::Run<'_, S, U, Tag<T, D, MUTUAL>, M>) {
        let (heads, rows) = (std::mem::take(&mut self.heads), run.rows.chunks_exact(D + T::EXTRAS));
        let (values, seconds) = heads.split_at_mut(heads.len() / T::HEADS);
        by_space!(self.layout, periodic => for (row, r2) in rows.clone().zip(values.as_chunks_mut().0) {
            *r2 = self.meet(&self.position, row, periodic).r2.0;
        });
        // An odd source shares its registers with leftovers, whose results nothing reads.
        let wide = self.widened();
        let mut seconds = seconds.as_chunks_mut().0.iter_mut();
        for value in &mut values.as_chunks_mut().0[..(rows.len() * U).div_ceil(CHAINS)] {
            let r2 = Pack::new(*value);
            let head = self.term.head(&Current {
                targets: &wide,
                row: &[],
                displacement: wide.position,
                r2,
            });
            *value = head[0].0;
            if const { T::HEADS > 1 }
                && let Some(second) = seconds.next()
            {
                *second = head[1].0;
            }
        }
        self.add_tails(&mut run, heads, 0..SUMS_A_PASS);
        if const { T::OUTPUTS > SUMS_A_PASS } {
            self.add_tails(&mut run, heads, SUMS_A_PASS..T::OUTPUTS);
        }
        self.heads = heads;
    }

    /// As much of the targets as a radial formula reads, repeated to fill [`CHAINS`] registers.
    #[inline(always)]
    fn widened(&self) -> Targets<'_, S, T, CHAINS, D, MUTUAL> {
        let Self { term, layout, parameters, sides, cutoff2, .. } = *self;
        let (zero, own) = (Pack::constant(0.0), self.extra.0);
        let extra = Pack::new([own[0], own[1 % U], own[2 % U], own[3 % U]]);
        let (position, values) = (Fixed([zero; D]), [zero; MAX_COMPILED]);
        Targets {
            term,
            layout,
            parameters,
            sides,
            cutoff2,
            position,
            values,
            extra,
            heads: &mut [],
        }
    }

    /// The last pass, for some of the `outputs`.
    #[inline(always)]
    fn add_tails<const M: bool>(
        &self,
        run: &mut tile::Run<'_, S, U, Tag<T, D, MUTUAL>, M>,
        heads: &[S],
        outputs: Range<usize>,
    ) {
        let last = &heads[heads.len() - heads.len() / T::HEADS..];
        let (values, seconds) = (heads.as_chunks().0, last.as_chunks().0);
        let (copy, mut sums) = (self.position, [Pack::constant(0.0); MAX_COMPILED]);
        let (sums, kept) = (&mut sums[..T::OUTPUTS], (&copy, &mut *run.sums, &mut *run.reactions));
        // Sixteen registers are too few, and a sum that is spilled waits for its own store. So the
        // sums rest in memory between passes, and the positions stay there if reactions are stored.
        let (position, kept, reactions) =
            if const { size_of::<S>() == 32 } { black_box(kept) } else { kept };
        sums.copy_from_slice(kept);
        let mut run = tile::Run::<_, U, _, M> { rows: run.rows, width: run.width, sums, reactions };
        let sources = run.rows.chunks_exact(D + T::EXTRAS).zip(values.iter().zip(seconds));
        by_space!(self.layout, periodic => run.each(sources, #[inline(always)] |(row, (value, second)), sink| {
            let head = [Pack::new(*value), Pack::new(*second)];
            self.term.tail(&self.meet(position, row, periodic), head, &mut tile::Only(&outputs, sink));
        }));
        kept.copy_from_slice(run.sums);
    }
}

impl<S: Register, T: Term, const U: usize, const D: usize, const MUTUAL: bool>
    Evaluate<S, U, Tag<T, D, MUTUAL>> for Targets<'_, S, T, U, D, MUTUAL>
{
    const RUN: usize = if in_passes::<S, T, MUTUAL>() { pass_length::<S>() } else { tile::BLOCK };

    #[inline(always)]
    fn load(&mut self, lanes: &[S::Element], _: usize) {
        self.position = vector!(axis => Pack::load(&lanes[axis * GROUP..]));
        if const { !T::Formula::RADIAL } {
            for column in 0..MAX_COMPILED {
                if column < self.layout.values[0] {
                    self.values[column] = Pack::load(&lanes[(D + column) * GROUP..]);
                }
            }
        }
        if self.layout.extras[0] > 0 {
            self.extra = Pack::load(&lanes[(D + self.layout.values[0]) * GROUP..]);
        }
    }

    #[inline(always)]
    fn step(
        &mut self,
        _: &[S::Element],
        row: &[S::Element],
        sink: &mut impl Sink<Lanes<S, T, U, D, MUTUAL>>,
    ) {
        self.term.eval(&self.meet(&self.position, row, self.layout.periodic), sink);
    }

    #[inline(always)]
    fn add<const M: bool>(
        &mut self,
        lanes: &[S::Element],
        run: tile::Run<'_, S, U, Tag<T, D, MUTUAL>, M>,
    ) {
        if const { in_passes::<S, T, MUTUAL>() } {
            self.add_in_passes(run)
        } else {
            run.step_by_step(self, lanes)
        }
    }
}

/// The targets with one source.
struct Current<'a, S: Register, T, const U: usize, const D: usize, const MUTUAL: bool> {
    targets: &'a Targets<'a, S, T, U, D, MUTUAL>,
    row: &'a [S::Element],
    displacement: Fixed<Lanes<S, T, U, D, MUTUAL>, D>,
    r2: Lanes<S, T, U, D, MUTUAL>,
}

impl<S: Register, T, const U: usize, const D: usize, const MUTUAL: bool> Sealed
    for Current<'_, S, T, U, D, MUTUAL>
{
}

impl<S: Register, T: Term, const U: usize, const D: usize, const MUTUAL: bool>
    Pair<Lanes<S, T, U, D, MUTUAL>> for Current<'_, S, T, U, D, MUTUAL>
{
    type Vector = Fixed<Lanes<S, T, U, D, MUTUAL>, D>;

    methods! {
        r2(&self) -> Lanes<S, T, U, D, MUTUAL> = self.r2;
        displacement(&self) -> Self::Vector = self.displacement;
        target_position(&self) -> Self::Vector = self.targets.position;
        source_position(&self) -> Self::Vector = vector!(axis => Pack::splat(self.row[axis]));
        target_value(&self, column: usize) -> Lanes<S, T, U, D, MUTUAL> = self.targets.values[column];
        source_value(&self, column: usize) -> Lanes<S, T, U, D, MUTUAL> = Pack::splat(self.row[D + column]);
        target_vector(&self, column: usize) -> Self::Vector = vector!(axis => self.target_value(column + axis));
        source_vector(&self, column: usize) -> Self::Vector = vector!(axis => self.source_value(column + axis));
    }
}

impl<S: Register, T: Term, const U: usize, const D: usize, const MUTUAL: bool>
    PairInputs<Lanes<S, T, U, D, MUTUAL>> for Current<'_, S, T, U, D, MUTUAL>
{
    methods! {
        parameter(&self, index: usize) -> Lanes<S, T, U, D, MUTUAL> = Pack::splat(self.targets.parameters[index]);
        cutoff2(&self) -> Lanes<S, T, U, D, MUTUAL> = Pack::splat(self.targets.cutoff2);
        target_extra(&self, _index: usize) -> Lanes<S, T, U, D, MUTUAL> = self.targets.extra;
        source_extra(&self, index: usize) -> Lanes<S, T, U, D, MUTUAL> =
            Pack::splat(self.row[self.row.len() - T::EXTRAS + index]);
        source_extras(&self) -> usize = T::EXTRAS;
        mutual(&self) -> bool = MUTUAL;
    }
}
