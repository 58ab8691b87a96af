//! Random draws in a kernel: each thread takes whole blocks of words, so four samples at a time.

use cubecl::ir::Variable;
use throng_math::program::Draw;
use throng_math::random::{KEY_STEPS, MULTIPLIERS, ROUNDS};
use throng_math::samples::{Sobol, recipe};

use super::code::{Code, GROUP, Operand, SIGNED, WORD};

/// The arguments that all kernels over samples or rows start with. These are counted from the first
/// block's first.
pub(super) struct Stream {
    pub group: Variable,
    /// The launch's first and last step.
    pub steps: [Variable; 2],
    key: [Variable; 2],
    pub first_block: [Variable; 2],
    /// The samples that are wanted.
    pub range: [Variable; 2],
    /// The tables of Sobol points, if they stand in for Philox.
    pub sobol: Option<Variable>,
}

impl Stream {
    pub(super) fn new(code: &mut Code) -> Self {
        let ([first_group], steps) = (code.words(), code.words());
        Self {
            group: code.add(code.position()[0], first_group),
            steps,
            key: code.words(),
            first_block: code.words(),
            range: code.words(),
            sobol: None,
        }
    }

    fn sobol(
        &self,
        code: &mut Code,
        tables: Variable,
        block: Variable,
        slot: Variable,
        part: u32,
    ) -> [Variable; 4] {
        let (block, table) = (code.add(self.first_block[0], block), code.mul_add(slot, 2, part));
        let entry = |code: &mut Code, place: Variable| {
            let index = code.mul_add(table, Sobol::LENGTH as u32, place);
            code.load(tables, index)
        };
        let high = (0..Sobol::GROUPS).fold(0.variable(), |high, group| {
            let bits = code.shift_right(block, (group * Sobol::BITS) as u32);
            let bits = code.rem(bits, 1 << Sobol::BITS);
            let place = code.add(bits, Sobol::place(0, group) as u32);
            let word = entry(code, place);
            code.xor(word, high)
        });
        [0, 1, 2, 3].map(|sample| {
            let word = entry(code, sample.variable());
            code.xor(word, high)
        })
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

    /// Whether `sample` is wanted, and its place among those that are.
    pub(super) fn place(&self, code: &mut Code, sample: Variable) -> (Variable, Variable) {
        // A sample before the range wraps round to a place past its end.
        let (place, count) =
            (code.sub(sample, self.range[0]), code.sub(self.range[1], self.range[0]));
        (code.lower(place, count), place)
    }

    /// The draws in `slot` of the four samples of `block`.
    pub(super) fn draws(
        &self,
        code: &mut Code,
        draw: Draw,
        block: Variable,
        slot: Variable,
    ) -> Vec<Variable> {
        let mut values = vec![code.number(0.0); 4];
        for part in recipe(draw, code.float.size() == 8) {
            let words = match self.sobol {
                Some(tables) => self.sobol(code, tables, block, slot, part.stream as u32),
                None => self.philox(code, block, slot, part.stream as u32),
            };
            for (value, word) in values.iter_mut().zip(words) {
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
    let stream = Stream {
        group: zero,
        steps: [zero; 2],
        key,
        first_block: [zero; 2],
        range: [zero; 2],
        sobol: None,
    };
    let (block, word) = (code.shift_right(sample, 2), code.rem(sample, 4));
    let draws = stream.draws(code, draw, block, zero);
    (1..4).fold(draws[0], |chosen, other| {
        let wanted = code.equal(word, other);
        code.select(wanted, draws[other as usize], chosen)
    })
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
        let sample = code.mul_add(block, 4, word as u32);
        let (wanted, place) = stream.place(code, sample);
        code.when(wanted, |code| code.store(results, place, value));
    }
}
