//! Sums over the axes of wide rows, for several registers of targets and several sources at once.
//!
//! Each number that is loaded serves a whole row or column of the block, so arithmetic sets the
//! pace, and not memory. Every lane still adds its axes in order, as the interpreter does.

use crate::lanes::Register;

/// The sources in a block.
pub(super) const SOURCES: usize = 6;

/// Whether a block of four registers of targets fits beside its operands. Otherwise it has two.
pub(super) const fn has_32_registers<S: Register>() -> bool {
    S::LANES > 1 && size_of::<S>() != 32
}

/// `totals`, after `step(total, target, source)` for each axis in turn. `targets` has an item for
/// each axis, which starts with `R` registers.
#[inline(always)]
pub(super) fn accumulate<'a, S: Register, const R: usize>(
    mut totals: [[S; R]; SOURCES],
    targets: impl ExactSizeIterator<Item = &'a [S::Element]>,
    mut sources: [&[S::Element]; SOURCES],
    step: impl Fn(S, S, S) -> S,
) -> [[S; R]; SOURCES]
where
    S::Element: 'a,
{
    // With lengths that are known to be equal, the loop needs no checks.
    let dimension = targets.len();
    for source in &mut sources {
        *source = &source[..dimension];
    }
    for (axis, lanes) in (0..dimension).zip(targets) {
        let mut targets = [S::load(lanes); R];
        for register in 1..R {
            targets[register] = S::load(&lanes[register * S::LANES..]);
        }
        for source in 0..SOURCES {
            let value = S::splat(sources[source][axis]);
            for register in 0..R {
                totals[source][register] = step(totals[source][register], targets[register], value);
            }
        }
    }
    totals
}

/// One axis of a squared distance.
#[inline(always)]
pub(super) fn add_square<S: Register>(total: S, target: S, source: S) -> S {
    let delta = source.sub(target);
    delta.mul_add(delta, total)
}

/// One axis of a dot product.
#[inline(always)]
pub(super) fn add_product<S: Register>(total: S, target: S, source: S) -> S {
    target.mul_add(source, total)
}
