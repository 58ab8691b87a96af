//! The kernels that draw: each thread takes whole Philox blocks, so four samples at a time.

use std::sync::Arc;

use cubecl::ir::Variable;
use throng_math::program::{Draw, Op, Program, Side};
use throng_math::random::{KEY_STEPS, MULTIPLIERS, ROUNDS};
use throng_math::samples::recipe;

use super::code::{Code, GROUP, Operand, SIGNED, WORD};
use super::formula::{Formula, product};

/// Everything that shapes the kernel's code.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct SampleKernel {
    pub program: Arc<Program>,
    pub constants: usize,
    /// Whether to sum each group's samples, and not store them.
    pub summed: bool,
}

/// The arguments that all these kernels start with. Samples are counted from the first block's first.
struct Stream {
    group: Variable,
    key: [Variable; 2],
    first_block: [Variable; 2],
    /// The samples that are wanted.
    range: [Variable; 2],
}

impl Stream {
    fn new(code: &mut Code) -> Self {
        let [first_group, _, _] = code.words();
        Self {
            group: code.add(code.position()[0], first_group),
            key: code.words(),
            first_block: code.words(),
            range: code.words(),
        }
    }

    fn philox(
        &self,
        code: &mut Code,
        block: Variable,
        slot: Variable,
        stream: impl Operand,
    ) -> [Variable; 4] {
        let low = code.add(self.first_block[0], block);
        let wrapped = code.lower(low, block);
        let carry = code.select(wrapped, 1, 0);
        let (mut words, mut key) =
            ([slot, low, code.add(self.first_block[1], carry), stream.variable()], self.key);
        for _ in 0..ROUNDS {
            let [first, third] = [0, 1].map(|half| {
                [
                    code.mul_high(words[2 * half], MULTIPLIERS[half]),
                    code.mul(words[2 * half], MULTIPLIERS[half]),
                ]
            });
            let mixed = [code.xor(third[0], words[1]), code.xor(first[0], words[3])];
            words = [code.xor(mixed[0], key[0]), third[1], code.xor(mixed[1], key[1]), first[1]];
            key = [0, 1].map(|half| code.add(key[half], KEY_STEPS[half]));
        }
        words
    }

    /// Whether sample `word` of `block` is wanted, and its place among those that are.
    fn place(&self, code: &mut Code, block: Variable, word: usize) -> (Variable, Variable) {
        let sample = code.mul_add(block, 4, word as u32);
        // A sample before the range wraps round to a place past its end.
        let (place, count) =
            (code.sub(sample, self.range[0]), code.sub(self.range[1], self.range[0]));
        (code.lower(place, count), place)
    }

    /// The draws in `slot` of the four samples of `block`.
    fn draws(&self, code: &mut Code, draw: Draw, block: Variable, slot: Variable) -> Vec<Variable> {
        let mut values = vec![code.number(0.0); 4];
        for part in recipe(draw, code.float.size() == 8) {
            for (value, word) in
                values.iter_mut().zip(self.philox(code, block, slot, part.stream as u32))
            {
                let bits = code.shift_right(word, part.shift);
                let signed = code.reinterpret(bits, SIGNED);
                let mut number = code.cast(signed, code.float);
                if part.offset != 0.0 {
                    number = code.add(number, code.number(part.offset));
                }
                *value = code.mul_add(number, code.number(part.scale), *value);
            }
        }
        values
    }

    /// The outputs of the four samples of `block`: `[output][sample]`.
    fn evaluate(
        &self,
        code: &mut Code,
        formula: &Formula<'_>,
        block: Variable,
    ) -> Vec<Vec<Variable>> {
        let slot = code.cell(0);
        let outputs = formula.write(code, 4, |code, op, _| {
            let Op::Draw(draw) = op else { unreachable!("an integrand has no inputs") };
            let values = self.draws(code, draw, block, slot);
            code.increase(slot, 1);
            values
        });
        outputs
            .into_iter()
            .map(|samples| samples.into_iter().map(|output| product(code, output)).collect())
            .collect()
    }
}

/// The first draw of one `sample` under `key`.
pub(super) fn first_draw(
    code: &mut Code,
    draw: Draw,
    key: [Variable; 2],
    sample: Variable,
) -> Variable {
    // A variable, or the shader compiler rejects the constant products of Philox for overflowing.
    let zero = code.xor(sample, sample);
    let stream = Stream { group: zero, key, first_block: [zero; 2], range: [zero; 2] };
    let (block, word) = (code.shift_right(sample, 2), code.rem(sample, 4));
    let draws = stream.draws(code, draw, block, zero);
    (1..4).fold(draws[0], |chosen, other| {
        let wanted = code.equal(word, other);
        code.select(wanted, draws[other as usize], chosen)
    })
}

impl SampleKernel {
    /// Stores `[samples, outputs]`; or if summed, `[groups, outputs, 3]`, as in `Partial`.
    pub(super) fn write(&self, code: &mut Code) {
        let (stream, [rounds]) = (Stream::new(code), code.words());
        let (results, lane) = (code.output(code.float), code.position()[1]);
        let formula = Formula::new(code, &self.program, self.constants);
        let (thread, outputs) =
            (code.mul_add(stream.group, GROUP, lane), self.program.outputs(Side::Target) as u32);
        if !self.summed {
            for (output, samples) in (0..).zip(stream.evaluate(code, &formula, thread)) {
                for (word, value) in samples.into_iter().enumerate() {
                    let (wanted, place) = stream.place(code, thread, word);
                    let index = code.mul_add(place, outputs, output);
                    code.when(wanted, |code| code.store(results, index, value));
                }
            }
            return;
        }

        let zero = code.number(0.0);
        let count = code.cell(0);
        let partials: Vec<_> = (0..outputs).map(|_| [(); 3].map(|()| code.cell(zero))).collect();
        code.repeat(0, rounds, |code, round| {
            let block = code.mul_add(thread, rounds, round);
            let values = stream.evaluate(code, &formula, block);
            for word in 0..4 {
                let (wanted, first) = (stream.place(code, block, word).0, code.equal(count, 0));
                for (samples, &[shift, sum, squares]) in values.iter().zip(&partials) {
                    let chosen = code.select(first, samples[word], shift);
                    code.set(shift, chosen);
                    let deviation = code.sub(samples[word], shift);
                    let deviation = code.select(wanted, deviation, zero);
                    code.increase(sum, deviation);
                    let more = code.mul_add(deviation, deviation, squares);
                    code.set(squares, more);
                }
                let counted = code.select(wanted, 1, 0);
                code.increase(count, counted);
            }
        });

        // The first thread joins the others' sums in order, moved to the first shift among them.
        let (shared, count, leader) =
            (code.shared(4 * GROUP, 1), code.cast(count, code.float), code.equal(lane, 0));
        for (output, partial) in (0..).zip(partials) {
            code.barrier();
            for (part, value) in (0..).zip([partial[0], partial[1], partial[2], count]) {
                let index = code.mul_add(lane, 4, part);
                code.store(shared, index, value);
            }
            code.barrier();
            code.when(leader, |code| {
                let place = code.mul_add(stream.group, outputs, output);
                for (part, value) in (0..).zip(join(code, shared)) {
                    let index = code.mul_add(place, 3, part);
                    code.store(results, index, value);
                }
            });
        }
    }
}

fn join(code: &mut Code, shared: Variable) -> [Variable; 3] {
    let zero = code.number(0.0);
    let [shift, sum, squares, count] = [(); 4].map(|()| code.cell(zero));
    code.repeat(0, GROUP, |code, thread| {
        let [own_shift, own_sum, own_squares, own_count] = [0, 1, 2, 3].map(|part| {
            let index = code.mul_add(thread, 4, part);
            code.load(shared, index)
        });
        let took_part = code.lower(zero, own_count);
        code.when(took_part, |code| {
            let first = code.equal(count, zero);
            let chosen = code.select(first, own_shift, shift);
            code.set(shift, chosen);
            let gap = code.sub(own_shift, shift);
            let moved = code.mul_add(gap, own_count, own_sum);
            let both = code.add(moved, own_sum);
            let moved_squares = code.mul_add(gap, both, own_squares);
            [(sum, moved), (squares, moved_squares), (count, own_count)]
                .into_iter()
                .for_each(|(cell, more)| code.increase(cell, more));
        });
    });
    [shift, sum, squares]
}

/// Stores words, or with `ranged` the integers that they pick from a range; see `IntegerJob`.
pub(super) fn write_integers(code: &mut Code, ranged: bool) {
    let (stream, [slot, use_of, start, span]) = (Stream::new(code), code.words());
    let results = code.output(WORD);
    let block = code.mul_add(stream.group, GROUP, code.position()[1]);
    let mut words = stream.philox(code, block, slot, use_of);
    if ranged {
        let next = code.add(use_of, 1);
        for (word, finer) in words.iter_mut().zip(stream.philox(code, block, slot, next)) {
            let (whole, fraction, finer) =
                (code.mul_high(*word, span), code.mul(*word, span), code.mul_high(finer, span));
            let sum = code.add(fraction, finer);
            let wrapped = code.lower(sum, finer);
            let (carry, whole) = (code.select(wrapped, 1, 0), code.add(whole, start));
            *word = code.add(whole, carry);
        }
    }
    for (word, value) in words.into_iter().enumerate() {
        let (wanted, place) = stream.place(code, block, word);
        code.when(wanted, |code| code.store(results, place, value));
    }
}
