//! Fingerprints of data and settings. Saved states hold them, so they must never change.

use burn::tensor::TensorData;

use super::convert;

/// A hash of `words`, and of their order.
pub(super) fn digest(words: impl IntoIterator<Item = u64>) -> u64 {
    words.into_iter().fold(0x243f_6a88_85a3_08d3, |hash: u64, word| {
        let mixed = (hash ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        mixed ^ mixed >> 32
    })
}

/// A hash of `shape` and of up to 64 rows of `axis`, spread evenly, which `read` fetches.
///
/// Values count as `f32`, so the same data has one fingerprint in any stored type and backend.
pub(super) fn of_sample(
    shape: &[usize],
    axis: usize,
    read: impl FnOnce(&[u64]) -> Option<TensorData>,
) -> u64 {
    const ELEMENTS: u64 = 1 << 20;
    let (len, elements) = (shape[axis] as u64, shape.iter().product::<usize>() as u64);
    let mut values = Vec::new();
    if elements > 0 {
        let count = (ELEMENTS / (elements / len)).clamp(1, 64).min(len);
        let place = |index| u128::from(index) * u128::from(len - 1) / u128::from(count.max(2) - 1);
        let rows: Vec<_> = (0..count).map(|index| place(index) as u64).collect();
        // Data that cannot be read matches no state that was saved while it could.
        if let Some(data) = read(&rows)
            && let Ok(scalar) = convert::scalar(data.dtype)
        {
            values = scalar.to_f64(data.as_bytes());
        }
    }
    let bits = |value: f64| if value.is_nan() { u32::MAX } else { (value as f32).to_bits() };
    let lengths = shape.iter().chain([&axis]).map(|&len| len as u64);
    digest(lengths.chain(values.into_iter().map(bits).map(u64::from)))
}
