//! The exact ten nearest neighbours of each query, with the making of any index.

use throng::formula::SquaredDistance;
use throng::prelude::*;
use throng::random;

use crate::Bench;

const K: usize = 10;

pub fn bench<B: ThrongBackend>(bench: &mut Bench<'_, B>) {
    // The ids do not hold the sizes. A software adapter would take minutes over the wide job.
    for [n, m] in bench.sizes(&[], &[[10_000, 60_000]], &[]) {
        let normal = |device: &B::Device| {
            let points = |seed, rows| random::normal::<B, 2>(Key::new(seed), [rows, 128], device);
            Ok([points(1, n)?, points(2, m)?])
        };
        bench.time("knn", "f32/128", n, normal, |[queries, points]| {
            Pairs::new(queries.clone(), points.clone())?.map(SquaredDistance, []).smallest(K)
        });
    }
    let n = 1_000_000;
    let uniform = |device: &B::Device| {
        let points = |seed| random::uniform::<B, 2>(Key::new(seed), [n, 3], device);
        Ok([points(1)?, points(2)?])
    };
    bench.time("knn", "f32/3", n, uniform, |[queries, points]| {
        let pairs = Pairs::new(queries.clone(), points.clone())?.with_method(Method::Cells);
        pairs.map(SquaredDistance, []).smallest(K)
    });
}
