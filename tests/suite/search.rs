//! Searches for neighbours, and wide rows, against plain loops in f64.

use throng::formula::{Gaussian, SquaredDistance};
use throng::prelude::*;
use throng::profile::{Activity, Profiler};

use crate::harness::{Outcome, Suite};
use crate::support::{Setting, assert_refused, count, distance2, fused, host, host_ints, numbers};

pub fn register(suite: &mut Suite) {
    on_every_backend!(suite, cells_find_the_nearest, neighbours_are_the_pairs_in_reach);
    on_backends!(suite, [ndarray, wgpu, cuda]: each_system_is_searched_apart, empty_searches, wide_rows_far_from_the_origin);
    once!(suite, clusters_and_outliers, bad_searches);
    #[cfg(feature = "autodiff")]
    once!(suite, the_nearest_have_gradients);
}

const OPEN: f64 = f64::INFINITY;
const SPACES: [[f64; 3]; 3] = [[OPEN; 3], [12.0, 9.0, 16.0], [OPEN, 9.0, OPEN]];

/// Whole coordinates from −10 to 9, which make ties and duplicates, and which no sum rounds.
fn whole(count: usize, seed: u64) -> Vec<f64> {
    numbers(count, seed).iter().map(|x| (10.0 * x).floor()).collect()
}

/// For each target, the squared distance and the index of every source.
fn distances(x: &[f64], y: Option<&[f64]>, sides: &[f64]) -> Vec<Vec<(f64, i64)>> {
    let r2 = |a: &[f64], b: &[f64]| -> f64 {
        let gaps = a.iter().zip(b).zip(sides).map(|((a, b), side)| ((a - b).abs() % side, side));
        gaps.map(|(gap, side)| gap.min(side - gap).powi(2)).sum()
    };
    let of_target = |(target, i): (&[f64], i64)| {
        let sources = y.unwrap_or(x).chunks(sides.len()).zip(0..);
        sources
            .filter(|&(_, j)| y.is_some() || j != i)
            .map(|(source, j)| (r2(target, source), j))
            .collect()
    };
    x.chunks(sides.len()).zip(0..).map(of_target).collect()
}

fn nearest(x: &[f64], y: Option<&[f64]>, sides: &[f64], k: usize) -> (Vec<f64>, Vec<i64>) {
    let first = |mut all: Vec<(f64, i64)>| {
        all.sort_by(|a, b| a.0.total_cmp(&b.0));
        all.into_iter().take(k)
    };
    distances(x, y, sides).into_iter().flat_map(first).unzip()
}

fn pairs<B: ThrongBackend>(
    setting: &Setting<B>,
    x: &[f64],
    y: Option<&[f64]>,
    sides: &[f64],
) -> throng::Result<Pairs<B>> {
    let tensor = |all: &[f64]| setting.tensor(all, [all.len() / sides.len(), sides.len()]);
    let pairs = y.map_or_else(|| Pairs::within(tensor(x)), |y| Pairs::new(tensor(x), tensor(y)))?;
    if sides.iter().all(|&side| side == OPEN) { Ok(pairs) } else { pairs.with_box(sides) }
}

fn single<B: ThrongBackend>() -> Setting<B> {
    Setting { device: Default::default(), precision: Precision::F32, generic: false }
}

fn cells_find_the_nearest<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let (x, y, profiler) = (whole(3 * 150, 1), whole(3 * 333, 2), Profiler::start());
    let mut searches = 0;
    for setting in fused::<B>(device) {
        for (sides, y) in
            SPACES.into_iter().flat_map(|sides| [(sides, None), (sides, Some(&y[..]))])
        {
            let cells = pairs(&setting, &x, y, &sides)?.with_method(Method::Cells);
            let (values, indices) = cells.clone().map_fn(|r2| r2).smallest(7)?;
            assert_eq!([values.dims(), indices.dims()], [[150, 7]; 2]);
            assert_eq!(values.dtype(), setting.precision.dtype());
            assert_eq!((host(values), host_ints(indices)), nearest(&x, y, &sides, 7));

            let (roots, (squares, sources)) =
                (cells.map_fn(|r2| r2.sqrt()), nearest(&x, y, &sides, 1));
            setting.check(
                &host(roots.min()?),
                &squares.iter().map(|r2| r2.sqrt()).collect::<Vec<_>>(),
            );
            assert_eq!(host_ints(roots.argmin()?), sources);
            searches += 1;
        }
    }
    let profile = profiler.finish();
    assert_eq!(count(&profile, Activity::Kernel, "smallest of closure (cells, host)"), searches);
    Ok(())
}

fn neighbours_are_the_pairs_in_reach<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let (x, y) = (whole(3 * 150, 3), whole(3 * 333, 4));
    for setting in fused::<B>(device) {
        for (sides, y) in
            SPACES.into_iter().flat_map(|sides| [(sides, None), (sides, Some(&y[..]))])
        {
            // Some pairs are exactly 3 apart, and those are not neighbours.
            let mut want = Vec::new();
            for (all, target) in distances(&x, y, &sides).into_iter().zip(0..) {
                want.extend(
                    all.iter().filter(|pair| pair.0 < 9.0).flat_map(|pair| [target, pair.1]),
                );
            }
            let edges = pairs(&setting, &x, y, &sides)?.neighbours(3.0)?;
            assert!(want.len() > 200 && edges.dims() == [want.len() / 2, 2]);
            assert_eq!(host_ints(edges), want);
        }
    }
    Ok(())
}

fn each_system_is_searched_apart<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let (x, y, mut want) = (whole(4 * 30 * 2, 5), whole(4 * 50 * 2, 6), (Vec::new(), Vec::new()));
    for (x, y) in x.chunks(60).zip(y.chunks(100)) {
        let (values, indices) = nearest(x, Some(y), &[OPEN; 2], 50);
        want.extend(values.into_iter().zip(indices));
    }
    for setting in fused::<B>(device) {
        // The sources are a view, which is not in the order of its memory.
        let columns: Vec<_> =
            (0..400).map(|at| y[at / 100 * 100 + at % 50 * 2 + at / 50 % 2]).collect();
        let sources = setting.tensor(&columns, [4, 2, 50]).swap_dims(1, 2);
        let pairs = Pairs::new(setting.tensor(&x, [4, 30, 2]), sources)?.with_method(Method::Cells);
        let (values, indices) = pairs.map_fn(|r2| r2).smallest(50)?;
        assert_eq!([values.dims(), indices.dims()], [[4, 30, 50]; 2]);
        assert_eq!((host(values), host_ints(indices)), want);
    }
    Ok(())
}

fn empty_searches<B: ThrongBackend>(_: &B::Device) -> Outcome {
    let cells = |x: &[f64], y| {
        Ok::<_, throng::Error>(pairs(&single::<B>(), x, y, &[OPEN])?.with_method(Method::Cells))
    };
    let (two, no_targets) = (cells(&[0.0, 1.0], None)?, cells(&[], Some(&[1.0][..]))?);
    for pairs in [&two, &no_targets, &cells(&[1.0], Some(&[]))?, &cells(&[1.0], None)?] {
        assert_eq!(pairs.neighbours(1.0)?.dims(), [0, 2]);
    }
    assert_eq!(two.map_fn(|r2| r2).smallest(0)?.1.dims(), [2, 0]);
    assert_eq!(no_targets.map_fn(|r2| r2).smallest(3)?.1.dims(), [0, 3]);
    Ok(())
}

fn clusters_and_outliers() -> Outcome {
    // Sizes over twelve decades, around centres that are far apart.
    let place =
        |(at, x): (usize, f64)| (at / 3 % 7) as f64 + x * 10_f64.powi((at / 3 % 5) as i32 * 3 - 6);
    let x: Vec<_> = numbers(3 * 700, 7).into_iter().enumerate().map(place).collect();
    let setting = Setting::<Cpu> { precision: Precision::F64, ..single() };
    for sides in [[OPEN; 3], [8.0, OPEN, 8.0]] {
        let cells = pairs(&setting, &x, None, &sides)?.with_method(Method::Cells);
        let (got, want) =
            (cells.map(SquaredDistance, []).smallest(12)?, nearest(&x, None, &sides, 12));
        assert_eq!(host_ints(got.1), want.1);
        setting.check(&host(got.0), &want.0);
    }
    Ok(())
}

#[derive(Clone)]
struct Product;

impl Pairwise for Product {
    fn eval<R: Real>(&self, pair: &impl Pair<R>, []: [R; 0]) -> impl Output<R> {
        pair.target_position().dot(pair.source_position())
    }
}

fn wide_rows_far_from_the_origin<B: ThrongBackend>(_: &B::Device) -> Outcome {
    const D: usize = 33;
    let (setting, sides, profiler) = (single::<B>(), [OPEN; D], Profiler::start());
    let near = [whole(D * 70, 8), whole(D * 400, 9)];
    // Here f32 rounds |x|² by millions, and the squared distances are about a thousand.
    let [x, y] = near.each_ref().map(|all| all.iter().map(|x| x + 1e6).collect::<Vec<_>>());
    let far = pairs(&setting, &x, Some(&y), &sides)?;
    let (values, indices) = far.clone().map_fn(|r2| r2).smallest(3)?;
    assert_eq!((host(values), host_ints(indices)), nearest(&x, Some(&y), &sides, 3));

    let density = |x| y.chunks(D).map(|y| (-distance2(x, y) / 512.0).exp()).sum();
    let want: Vec<f64> = x.chunks(D).map(density).collect();
    setting.check(&host(far.map(Gaussian, [1.0 / 512.0]).sum()?), &want);

    let dot = |x: &[f64], y: &[f64]| x.iter().zip(y).map(|(x, y)| x * y).sum();
    let most = |x| near[1].chunks(D).map(|y| dot(x, y)).fold(f64::MIN, f64::max);
    let products = pairs(&setting, &near[0], Some(&near[1]), &sides)?.map_rows(Product, []);
    assert_eq!(host(products.max()?), near[0].chunks(D).map(most).collect::<Vec<_>>());

    let profile = profiler.finish();
    for name in
        ["smallest of closure (sieved)", "sum of Gaussian (blocked)", "max of Product (blocked)"]
    {
        let on_cpu = products.path() == throng::ExecutionPath::Simd;
        assert_eq!(count(&profile, Activity::Kernel, name), u64::from(on_cpu), "{profile}");
    }
    Ok(())
}

fn bad_searches() -> Outcome {
    let cells = |x: &[f64], side| {
        Ok::<_, throng::Error>(
            pairs(&single::<Cpu>(), x, None, &[side])?.with_method(Method::Cells),
        )
    };
    let three = cells(&[0.0, 1.0, 3.0], OPEN)?;
    let squares = three.clone().map_fn(|r2| r2);
    assert_refused(squares.smallest(3), &["needs 3 sources", "there are 2"]);
    assert_refused(squares.max(), &["`max`", "Method::Direct"]);
    assert_refused(squares.logsumexp(), &["`logsumexp`", "Method::Direct"]);
    assert_refused(squares.with_cutoff(2.0).smallest(1), &["cannot take a cutoff"]);
    assert_refused(three.clone().map_fn(|r2| -r2).smallest(1), &["grow with distance"]);
    assert_refused(three.clone().map_fn(|r2| r2 * -2.0).argmin(), &["grow with distance"]);
    let by_tree = three.clone().with_method(Method::Tree { theta: 0.5 });
    assert_refused(by_tree.map_fn(|r2| r2).smallest(1), &["tree", "Method::Direct"]);

    for bad in [f64::NAN, OPEN] {
        let pairs = cells(&[0.0, bad, 3.0], OPEN)?;
        assert_refused(pairs.neighbours(1.0), &["target 1", "not finite"]);
        assert_refused(pairs.map_fn(|r2| r2).smallest(1), &["target 1", "not finite"]);
    }
    assert_refused(cells(&[0.0, 1e30], 1e-20)?.map_fn(|r2| r2).min(), &["overflows"]);
    for radius in [0.0, -1.0, f64::NAN, OPEN] {
        assert_refused(three.neighbours(radius), &["radius", "finite and above 0"]);
    }
    for radius in [1e-30, 1e30] {
        assert_refused(three.neighbours(radius), &["radius", "range of f32"]);
    }
    assert_refused(cells(&[0.0, 1.0], 3.0)?.neighbours(1.6), &["half the box's side 3"]);
    // These would be 10¹⁰ edges.
    assert_refused(
        cells(&vec![0.0; 100_000], OPEN)?.neighbours(1.0),
        &["2^28", "lower the radius"],
    );

    let [positions, velocities] =
        [1, 2].map(|seed| single::<Cpu>().tensor(&numbers(18, seed), [2, 3, 3]));
    let ensemble = Bodies::ensemble(positions, velocities, single().tensor(&[1.0; 6], [2, 3]))?;
    assert_refused(ensemble.pairs()?.neighbours(1.0), &["one system", "there are 2"]);
    Ok(())
}

#[cfg(feature = "autodiff")]
fn the_nearest_have_gradients() -> Outcome {
    type Tracked = throng::burn::backend::Autodiff<Cpu>;
    let (a, b, mut want) = (whole(2 * 40, 10), whole(2 * 60, 11), vec![0.0; 200]);
    for (place, &j) in nearest(&a, Some(&b), &[OPEN; 2], 3).1.iter().enumerate() {
        for (own, other) in (0..2).map(|axis| (place / 3 * 2 + axis, j as usize * 2 + axis)) {
            want[own] += 2.0 * (a[own] - b[other]);
            want[80 + other] -= 2.0 * (a[own] - b[other]);
        }
    }
    for new in [Pairs::new, Pairs::new_generic] {
        let [x, y] =
            [&a, &b].map(|all| single::<Tracked>().tensor(all, [all.len() / 2, 2]).require_grad());
        let cells = new(x.clone(), y.clone())?.with_method(Method::Cells);
        let gradients = cells.map_fn(|r2| r2).smallest(3)?.0.sum().backward();
        let got = [x, y].map(|input| host(input.grad(&gradients).expect("it has a gradient")));
        assert_eq!(got.concat(), want);
    }
    Ok(())
}
