//! One shuffled epoch of features and labels.

pub fn bench<B: throng::ThrongBackend>(
    _: &mut criterion::Criterion,
    _: &throng::Choice,
    _: &B::Device,
) {
}
