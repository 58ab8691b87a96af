//! The sums and the moments of all rows, from those of their chunks.

use std::ops::Range;

use throng_math::rows::chunks;
use throng_math::samples::Moments;

use super::Reducer;
use crate::Result;

/// The parts of `rows` whose sums are asked for at once, which bounds their memory and fits 32-bit indices.
pub(crate) fn stretches(
    reducer: &dyn Reducer,
    rows: Range<u64>,
) -> impl Iterator<Item = Range<u64>> + use<> {
    chunks(rows, (reducer.chunk_length() << 15).min(1 << 30))
}

/// What is known of one output. A value that is not finite shows in the sum.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Statistics {
    pub sum: f64,
    pub moments: Moments,
}

impl Statistics {
    /// Those of each of the `outputs` over the first `rows`. The moments are right only if `spread` is set.
    pub(crate) fn of(
        reducer: &dyn Reducer,
        rows: u64,
        outputs: usize,
        spread: bool,
    ) -> Result<Vec<Self>> {
        let mut all = vec![Self::default(); outputs];
        for stretch in stretches(reducer, 0..rows) {
            let partials = reducer.partials(stretch.clone())?;
            for (chunk, partials) in
                chunks(stretch, reducer.chunk_length()).zip(partials.chunks_exact(outputs))
            {
                let count = chunk.end - chunk.start;
                let mut values = None;
                for (output, (total, partial)) in all.iter_mut().zip(partials).enumerate() {
                    let sum = partial.shift * count as f64 + partial.sum;
                    let moments =
                        if spread { partial.moments(count) } else { Some(Moments::default()) };
                    let (sum, moments) = match moments.filter(|_| sum.is_finite()) {
                        Some(moments) => (sum, moments),
                        // The sums have left the range of the precision, or were not taken.
                        None => {
                            if values.is_none() {
                                values = Some(reducer.values(chunk.clone())?);
                            }
                            let values =
                                values.iter().flatten().skip(output).step_by(outputs).copied();
                            (values.clone().sum(), Moments::of(values))
                        }
                    };
                    *total = Self { sum: total.sum + sum, moments: total.moments.merge(moments) };
                }
            }
        }
        Ok(all)
    }
}
