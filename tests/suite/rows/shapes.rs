//! The ways in and out, tables, draws, launches and refusals.

use throng::formula::{TestRow, Traced};
use throng::prelude::*;
use throng::profile::{Activity, Profiler};
use throng::{ExecutionPath, random, slices};

use crate::harness::{Outcome, Suite};
use crate::support::{DOUBLE, assert_refused, count, fused, host, numbers, settings};

pub fn register(suite: &mut Suite) {
    on_every_backend!(suite, any_arrays_go_in_and_come_out, tables_and_draws);
    on_backends!(suite, [ndarray, wgpu, cuda]: a_formula_is_one_kernel_and_no_read, slices_go_in_and_come_out);
    once!(suite, mistakes_are_named);
}

struct Blend;

impl Rowwise<4, 2> for Blend {
    #[inline]
    fn eval<R: Real>(
        &self,
        [w, x, y, z]: [R; 4],
        [a, b]: [R; 2],
        row: &mut impl Row<R>,
    ) -> impl Output<R> {
        (w * a + b, [x - y, z * row.index()])
    }
}

fn any_arrays_go_in_and_come_out<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for (setting, n) in
        settings::<B>(device).iter().flat_map(|setting| [0, 1, 67, 40_001].map(|n| (setting, n)))
    {
        let (first, others) = (numbers(n, 1), numbers(3 * n, 2));
        let of_row = |at: usize| {
            [first[at] * 2.0 + 0.5, others[at] - others[n + at], others[2 * n + at] * at as f64]
        };
        let want: Vec<_> = (0..n).map(of_row).collect();
        // The second array is a transposed view.
        let view = if n == 0 {
            setting.tensor(&[], [0, 3])
        } else {
            setting.tensor(&others, [3, n]).transpose()
        };
        let rows = setting.rows(Rows::new((setting.vector(&first), view)))?;
        let mapped = rows.clone().map(Blend, [2.0, 0.5]);
        assert_eq!(mapped.path() == ExecutionPath::Generic, setting.generic);
        let all = mapped.collect()?;
        assert_eq!(all.dims(), [n, 3]);
        if n == 0 {
            assert_eq!(host(mapped.sum()?), [0.0; 3]);
            assert_eq!(mapped.columns::<3>()?[2].dims(), [0]);
            continue;
        }
        setting.check(&host(all), want.as_flattened());
        let [two, one] = rows.map(Blend, setting.vector(&[2.0, 0.5])).split([2, 1])?;
        setting
            .check(&host(two), &want.iter().flat_map(|row| [row[0], row[1]]).collect::<Vec<_>>());
        assert_eq!(host(one), host(mapped.columns::<3>()?[2].clone()));
    }
    // More arrays than a kernel can bind, each way.
    for setting in fused::<B>(device).take(1) {
        let inputs: [_; 40] = std::array::from_fn(|at| setting.vector(&[at as f64, 1.0]));
        let outputs = Rows::new(inputs)?
            .map_fn(|row: [Traced; 40]| row.map(|x| x + row[1]))
            .columns::<40>()?;
        assert!(outputs.into_iter().zip(1..).all(|(output, at)| host(output) == [at.into(), 2.0]));
    }
    let unit =
        Blend.eval([1.0, 5.0, 3.0, 2.0], [2.0, 0.5], &mut TestRow::new().with_index(4)).into_vec();
    assert_eq!(unit, [2.5, 2.0, 8.0]);
    Ok(())
}

fn slices_go_in_and_come_out<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let (points, weights) = (vec![[3.0_f32, 4.0], [-5.0, 12.0]], [2.0_f32, 1.0]);
    let rows =
        Rows::<B>::from_slices((&points, &weights), device)?.with_table(&[10.0_f32, 20.0, 30.0])?;
    let mut outputs = [[0.0_f32; 2]; 2];
    rows.map_fn_with([], |[x, y, w], [], row| [w * (x * x + y * y), row.lookup(0, w)])
        .write_to(&mut outputs)?;
    assert_eq!(outputs, [[50.0, 30.0], [169.0, 20.0]]);

    let pairs = Pairs::within(slices::tensor::<B, _>(&points, device)?)?.map_fn(|r2| r2);
    let sums = pairs.displacement_sum(slices::tensor(&weights, device)?)?;
    assert_eq!(slices::to_vec::<[f64; 2]>(sums)?, [[-1024.0, 1024.0], [2048.0, -2048.0]]);
    Ok(())
}

fn tables_and_draws<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in settings::<B>(device) {
        let indices = [-1e30, -0.5, 0.0, 0.75, 2.5, 3.0, 7.0, 5e9, f64::INFINITY, f64::NAN];
        let table = setting.tensor(&[1.0, 4.0, 2.0, 8.0], [2, 2]).transpose();
        let rows = setting
            .rows(Rows::new(setting.vector(&indices)))?
            .with_table(setting.vector(&[9.0]))?
            .with_table(table)?;
        let read = rows.map_fn_with([], |[x], [], row| {
            [row.lookup(1, x), row.interpolate(1, x), row.lookup(0, x)]
        });
        let [entries, lines, lone] = read.columns()?.map(|column| format!("{:?}", host(column)));
        assert_eq!(entries, "[1.0, 1.0, 1.0, 1.0, 4.0, 8.0, 8.0, 8.0, 8.0, NaN]");
        assert_eq!(lines, "[1.0, 1.0, 1.0, 1.75, 6.0, 8.0, 8.0, 8.0, 8.0, NaN]");
        assert_eq!(lone, "[9.0, 9.0, 9.0, 9.0, 9.0, 9.0, 9.0, 9.0, 9.0, NaN]");

        let (n, key) = (1027, Key::new(5));
        let rows = setting.rows(Rows::new(setting.vector(&numbers(n, 1))))?.with_key(key);
        let [same, index, draws] = rows
            .map_fn_with([], |[x], [], row| [x, row.index(), row.uniform()])
            .columns()?
            .map(host);
        assert!(same == numbers(n, 1) && index.into_iter().eq((0..n as u32).map(f64::from)));
        assert!(draws == host(random::uniform::<B, 1>(key, [n], setting.on())?));
    }
    Ok(())
}

fn a_formula_is_one_kernel_and_no_read<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in fused::<B>(device) {
        let rows = Rows::new(setting.tensor(&numbers(4000, 1), [1000, 4]))?;
        let mapped = rows.map(Blend, setting.vector(&[2.0, 0.5]));
        // The first calls compile the kernel and find its pace.
        (0..8).try_for_each(|_| mapped.collect().map(drop))?;
        // A machine that is busy for a moment has a launch timed, so the best of a few counts.
        let counts = |_| {
            let profiler = Profiler::start();
            mapped.collect().unwrap();
            let profile = profiler.finish();
            assert!(
                count(&profile, Activity::Kernel, "rows of Blend") > 0
                    && !profile.to_string().contains("generic")
            );
            [Activity::Kernel, Activity::Transfer].map(|activity| count(&profile, activity, ""))
        };
        assert_eq!((0..10).map(counts).min(), Some([1, 0]));
    }
    Ok(())
}

fn mistakes_are_named() -> Outcome {
    let device = &Default::default();
    let of = |values: &'static [f32]| Rows::<Cpu>::from_slices(values, device);
    let three = || of(&[1.0, 2.0, 3.0]);
    assert_refused(
        Rows::<Cpu>::new((&[1.0_f32], &[1.0_f32, 2.0])),
        &["[[1, 1], [2, 1]]", "same number of rows"],
    );
    assert_refused(Rows::<Cpu>::new((&[1.0_f32], &[1.0_f64])), &["f64", "f32"]);
    assert_refused(three()?.map_fn(|[x, y]| x + y).collect(), &["2 columns", "[1]"]);
    assert_refused(
        three()?.map_fn_with([], |[x], [], row| x + row.normal()).collect(),
        &["with_key"],
    );
    assert_refused(
        three()?.map_fn_with([], |[x], [], row| row.lookup(0, x)).collect(),
        &["table 0", "with_table"],
    );
    assert_refused(three()?.with_table(&[0.0_f32; 0]), &["at least one entry"]);
    assert_refused(three()?.with_table(&vec![0.0_f32; (1 << 23) + 1]), &["8388609", "f64"]);
    let long = Tensor::<Cpu, 1>::zeros([2], device);
    assert_refused(
        three()?.map_fn_with(long, |[x], [a], _| a * x).collect(),
        &["1 parameters", "[2]"],
    );
    let two = three()?.map_fn(|[x]| [x, x]);
    assert_refused(two.columns::<3>(), &["2 outputs"]);
    assert_refused(two.histogram(4, 0.0..1.0), &["one output"]);
    assert_refused(two.write_to(&mut [[0.0_f32; 3]; 2]), &["3 rows of 2", "2 items of 3"]);
    assert_refused(two.write_to(&mut [0.0_f64; 6]), &["f64", "f32"]);
    assert_refused(of(&[])?.map_fn(|[x]| x).mean(), &["mean", "there are 0"]);
    assert_refused(of(&[])?.map_fn(|[x]| x).max_with_indices(), &["maximum", "there are 0"]);
    assert_refused(of(&[1.0])?.map_fn(|[x]| x).mean_and_variance(), &["variance", "there are 1"]);
    for (bins, range, cause) in [
        (0, 0.0..1.0, "one bin"),
        (3, 1.0..1.0, "ends after"),
        (3, 0.0..1e39, "finite in f32"),
        (100, 1e6..1e6 + 1.0, "too narrow"),
    ] {
        assert_refused(three()?.map_fn(|[x]| x).histogram(bins, range), &[cause]);
    }
    let index = |rows: Rows<'static, Cpu>| {
        rows.map_fn_with([], |[], [], row| row.index()).max_with_indices()
    };
    assert_refused(index(Rows::count((1 << 24) + 2, device)?), &["2^24", "f64"]);
    assert_eq!(host(index(Rows::count((1 << 24) + 2, DOUBLE)?)?.0), [16_777_217.0]);
    assert_refused(
        Rows::<Cpu>::count(1 << 50, device)?.map_fn(|[]| Traced::constant(1.0)).collect(),
        &["memory"],
    );
    assert_refused(
        slices::to_vec::<[f32; 2]>(Tensor::<Cpu, 2>::zeros([2, 3], device)),
        &["[2, 3]"],
    );
    Ok(())
}
