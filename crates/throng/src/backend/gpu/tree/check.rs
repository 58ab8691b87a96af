//! The kernels that hold a few targets' sums against direct ones.

use cubecl::ir::{Arithmetic, Variable};

use super::cells::Tree;
use super::scheme::{Thread, below, load_all, square, store_all};
use super::term::{Term, TermCode};
use crate::backend::gpu::code::{Code, WORD};

/// The most targets that are checked.
pub(super) const SAMPLES: usize = 64;
/// Segments that are added up before they join a total, so that f32 keeps its digits.
const BLOCK: u32 = 32;

/// The place of a `sample`. They are spread evenly over the tree.
fn place(code: &mut Code, thread: &Thread, sample: Variable, samples: Variable) -> Variable {
    let (step, rest) = (code.div(thread.sizes[0], samples), code.rem(thread.sizes[0], samples));
    let (extra, half) = (code.min(sample, rest), code.div(step, 2));
    let first = code.mul_add(sample, step, extra);
    code.add(first, half)
}

/// Writes the sums over one segment, and then the length of all its terms as one vector.
pub(super) fn probe(code: &mut Code, thread: &Thread, term: &TermCode) {
    let (tree, exact) = (Tree::new(code, thread), code.output(code.float));
    let [samples, length] = code.words();
    let (segment, sample) = (code.div(thread.id, samples), code.rem(thread.id, samples));
    let place = place(code, thread, sample, samples);
    let term = Term::new(code, tree, term, place);
    let (start, end) = (code.mul(segment, length), code.mul_add(segment, length, length));
    let end = code.min(end, thread.sizes[1]);
    let sums: Vec<_> = (0..=term.outputs).map(|_| code.cell(code.number(0.0))).collect();
    term.for_each(code, [start, end], |code, outputs| {
        sums.iter().zip(&outputs).for_each(|(&sum, &output)| code.increase(sum, output));
        let noise = norm(code, &[&outputs[..], &sums[outputs.len()..]].concat());
        code.set(sums[outputs.len()], noise);
    });
    let first = code.mul(thread.id, sums.len() as u32);
    store_all(code, exact, first, &sums);
}

/// The length of a vector, even if its square is out of range.
fn norm(code: &mut Code, parts: &[Variable]) -> Variable {
    let least = code.number(if code.float.size() == 8 { 1e-300 } else { 1e-37 });
    let unit = parts.iter().fold(least, |most, &part| {
        let size = code.unary(Arithmetic::Abs, part);
        code.max(most, size)
    });
    let scaled: Vec<_> = parts.iter().map(|&part| code.div(part, unit)).collect();
    let squared = square(code, &scaled);
    let length = code.unary(Arithmetic::Sqrt, squared);
    code.mul(length, unit)
}

/// Writes one sample's squared relative error. A sum that cancels counts as large as random signs would leave it.
pub(super) fn judge(code: &mut Code, thread: &Thread, outputs: usize) {
    let states = code.output(WORD);
    let [exact, sums, errors] = [(); 3].map(|()| code.output(code.float));
    let ([samples, length], floats) = (code.words(), code.scalars(code.float, 2));
    let (zero, last) = (code.number(0.0), code.sub(thread.sizes[1], 1));
    let last = code.div(last, length);
    let (segments, blocks) = (code.add(last, 1), code.div(last, BLOCK));
    let (blocks, noise) = (code.add(blocks, 1), code.cell(zero));
    let want: Vec<_> = (0..outputs).map(|_| code.cell(zero)).collect();
    code.repeat(0, blocks, |code, block| {
        let (start, end) = (code.mul(block, BLOCK), code.mul_add(block, BLOCK, BLOCK));
        let end = code.min(end, segments);
        let parts: Vec<_> = want.iter().map(|_| code.cell(zero)).collect();
        code.repeat(start, end, |code, segment| {
            let probe = code.mul_add(segment, samples, thread.id);
            let first = code.mul(probe, outputs as u32 + 1);
            let found = load_all(code, exact, first, outputs + 1);
            parts.iter().zip(&found).for_each(|(&part, &sum)| code.increase(part, sum));
            let both = norm(code, &[noise, found[outputs]]);
            code.set(noise, both);
        });
        want.iter().zip(parts).for_each(|(&total, part)| code.increase(total, part));
    });
    let place = place(code, thread, thread.id, samples);
    let row = code.load(states, place);
    let row = below(code, row, thread.sizes[0]);
    let first = code.mul(row, outputs as u32);
    let got = load_all(code, sums, first, outputs);
    let errors_by_output: Vec<_> = got.iter().zip(&want).map(|(&a, &b)| code.sub(a, b)).collect();
    let (error, size) = (norm(code, &errors_by_output), norm(code, &want));
    // Whoever asked for a sum that is not finite is told so, not that it is inaccurate.
    let (is_number, is_small) = (code.is_number(size, floats[0]), code.lower(size, floats[0]));
    let (is_finite, size) = (code.and(is_number, is_small), code.max(size, noise));
    let size = code.max(size, floats[1]);
    let relative = code.div(error, size);
    let squared = code.mul(relative, relative);
    let squared = code.select(is_finite, squared, zero);
    code.store(errors, thread.id, squared);
}
