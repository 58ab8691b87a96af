//! Philox and Sobol points as tensor operations.
//!
//! Some backends have only signed 32-bit integers, and some panic on overflow. So a word is two
//! 16-bit halves, and no intermediate leaves the range of `i32`.

use std::ops::Range;

use burn::tensor::backend::Backend;
use burn::tensor::{FloatDType, Int, Tensor, TensorData};
use throng_math::program::Draw;
use throng_math::random::{KEY_STEPS, MULTIPLIERS, ROUNDS};
use throng_math::samples::{Part, Sobol, Source, recipe};

use crate::backend::IntegerJob;
use crate::{Key, Placement, Precision};

type Ints<B> = Tensor<B, 2, Int>;

/// 32-bit words as their low and high halves, each from 0 to 65,535.
#[derive(Clone)]
struct Words<B: Backend>(Ints<B>, Ints<B>);

/// The low 16 bits, and what is left above them. The shift keeps the sign.
fn carry<B: Backend>(column: Ints<B>) -> (Ints<B>, Ints<B>) {
    (
        column.clone().bitwise_and_scalar(0xFFFF_i32.into_element::<B>()),
        column.bitwise_right_shift_scalar(16_i32.into_element::<B>()),
    )
}

trait IntoElement {
    fn into_element<B: Backend>(self) -> B::IntElem;
}

impl IntoElement for i32 {
    fn into_element<B: Backend>(self) -> B::IntElem {
        burn::tensor::ElementConversion::elem(self)
    }
}

impl<B: Backend> Words<B> {
    /// `word` plus each of `offsets`, which are not negative; and what is carried out of the top.
    fn offset(word: u32, offsets: Ints<B>) -> (Self, Ints<B>) {
        let (low, above) = carry(offsets.add_scalar(word & 0xFFFF));
        let (high, above) = carry(above.add_scalar(word >> 16));
        (Self(low, high), above)
    }

    fn xor(self, other: Self, key: u32) -> Self {
        let half = |a: Ints<B>, b, key: u32| {
            a.bitwise_xor(b).bitwise_xor_scalar((key as i32).into_element::<B>())
        };
        Self(half(self.0, other.0, key & 0xFFFF), half(self.1, other.1, key >> 16))
    }

    /// The high and the low words of the products with `factor`.
    fn multiply(self, factor: u32) -> (Self, Self) {
        // With signed digits, `factor = top * 2^32 + high * 2^16 + low`, every product fits.
        let low = i64::from(factor as i16);
        let high = i64::from(((i64::from(factor) - low) >> 16) as i16);
        let top = (i64::from(factor) - low - (high << 16)) >> 32;
        let times = |half: &Ints<B>, digit: i64| half.clone().mul_scalar(digit);
        let (first, above) = carry(times(&self.0, low));
        let (part, above_part) = carry(times(&self.0, high));
        let (other, above_other) = carry(times(&self.1, low));
        let (second, above) = carry(part + other + above);
        let (part, above_top) = carry(times(&self.1, high));
        let (third, above) = carry(part + above_part + above_other + above + times(&self.0, top));
        (Self(third, above_top + above + times(&self.1, top)), Self(first, second))
    }

    /// The words after a logical shift by less than 16 bits, read as signed integers.
    fn signed(self, shift: u32) -> Ints<B> {
        let high = if shift == 0 {
            self.1.bitwise_xor_scalar(0x8000_i32.into_element::<B>()).sub_scalar(0x8000)
        } else {
            self.1
        };
        high.mul_scalar(1 << (16 - shift))
            + self.0.bitwise_right_shift_scalar((shift as i32).into_element::<B>())
    }
}

/// The words of `count` blocks from `counter` on: `[count, 4]`.
fn philox<B: Backend>(key: Key, counter: [u32; 4], count: usize, device: &B::Device) -> Words<B> {
    let zeros = Ints::<B>::zeros([count, 1], device);
    let (first, carried) = Words::offset(
        counter[1],
        Tensor::<B, 1, Int>::arange(0..count as i64, device).reshape([count, 1]),
    );
    let rest = |word, offsets| Words::offset(word, offsets).0;
    let mut block = [
        rest(counter[0], zeros.clone()),
        first,
        rest(counter[2], carried),
        rest(counter[3], zeros),
    ];
    let mut key = IntegerJob::key_words(key);
    for _ in 0..ROUNDS {
        let [a, b, c, d] = block;
        let (first, third) = (a.multiply(MULTIPLIERS[0]), c.multiply(MULTIPLIERS[1]));
        block = [third.0.xor(b, key[0]), third.1, first.0.xor(d, key[1]), first.1];
        key = [0, 1].map(|word| key[word].wrapping_add(KEY_STEPS[word]));
    }
    let (low, high) = block.into_iter().map(|Words(low, high)| (low, high)).unzip();
    Words(Tensor::cat(low, 1), Tensor::cat(high, 1))
}

pub(crate) fn integers<B: Backend>(job: &IntegerJob, device: &B::Device) -> Tensor<B, 1, Int> {
    let ([slot, index, above, stream], blocks) = (job.counter, job.count.div_ceil(4));
    let mut words = philox::<B>(job.key, job.counter, blocks, device);
    if let Some((start, span)) = job.range {
        let (whole, fraction) = words.multiply(span);
        let (finer, _) =
            philox::<B>(job.key, [slot, index, above, stream + 1], blocks, device).multiply(span);
        let carried = carry(carry(fraction.0 + finer.0).1 + fraction.1 + finer.1).1;
        let (sum, _) = Words::offset(start as u32, whole.0 + carried);
        words = Words(sum.0, carry(sum.1 + whole.1).0);
    }
    words.signed(0).reshape([4 * blocks]).narrow(0, 0, job.count)
}

/// The words in `table` of the points of `count` blocks from `first` on: `[4 count, 1]`.
fn sobol<B: Backend>(table: &[u32], first: u32, count: usize, device: &B::Device) -> Words<B> {
    let element = i32::into_element::<B>;
    let offsets = Tensor::<B, 1, Int>::arange(0..4 * count as i64, device);
    let blocks = offsets.clone().bitwise_right_shift_scalar(element(2)).add_scalar(first);
    let group = |group: usize| {
        let bits = blocks.clone().bitwise_right_shift_scalar(element((group * Sobol::BITS) as i32));
        bits.bitwise_and_scalar(element((1 << Sobol::BITS) - 1))
            .add_scalar(Sobol::place(0, group) as u32)
    };
    let places: Vec<_> =
        (0..Sobol::GROUPS).map(group).chain([offsets.bitwise_and_scalar(element(3))]).collect();
    let [low, high] = [0, 16].map(|shift| {
        let halves: Vec<i32> = table.iter().map(|word| (word >> shift & 0xFFFF) as i32).collect();
        let halves = Ints::<B>::from_data(TensorData::new(halves, [table.len(), 1]), device);
        let entries = places.iter().map(|places| halves.clone().select(0, places.clone()));
        entries.reduce(Tensor::bitwise_xor).expect("there are several")
    });
    Words(low, high)
}

/// The draws in `slot` of `rows`: `[1, rows, 1]`.
pub(super) fn draws<B: Backend>(
    source: &Source,
    (draw, slot): (Draw, u32),
    rows: &Range<u64>,
    Placement { device, precision }: &Placement<B>,
) -> Tensor<B, 3> {
    let (key, origin) = source.start();
    let rows = origin + rows.start..origin + rows.end;
    let (first, double) = (rows.start / 4, *precision == Precision::F64);
    let blocks = (rows.end.div_ceil(4) - first) as usize;
    let term = |part: &Part| {
        let words = match source {
            Source::Philox(_) | Source::Later(..) => philox::<B>(
                key,
                [slot, first as u32, (first >> 32) as u32, part.stream as u32],
                blocks,
                device,
            ),
            Source::Sobol(points) => {
                sobol(points.table(slot, part.stream), first as u32, blocks, device)
            }
        };
        let numbers =
            words.signed(part.shift).cast(if double { FloatDType::F64 } else { FloatDType::F32 });
        let numbers = numbers.reshape([1, 4 * blocks, 1]);
        let numbers =
            numbers.narrow(1, (rows.start % 4) as usize, (rows.end - rows.start) as usize);
        numbers.add_scalar(part.offset).mul_scalar(part.scale)
    };
    recipe(draw, double).iter().map(term).reduce(|a, b| a + b).expect("a draw has a part")
}
