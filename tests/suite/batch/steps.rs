//! The ready-made steps, against loops over plain numbers.

use std::collections::HashMap;

use rand::RngExt;
use throng::batch::steps::{self, Standardiser};
use throng::batch::{Batches, Keys};
use throng::burn::tensor::{DType, Int, Tensor, TensorData};
use throng::{Cpu, Key, Precision, ThrongBackend};

use super::refused;
use super::tensors::floats;
use crate::harness::{Outcome, Suite};
use crate::support::{assert_close, host};

pub fn register(suite: &mut Suite) {
    on_every_backend!(
        suite,
        flips_and_crops_show_a_part_of_each_image,
        columns_and_labels_are_encoded
    );
    once!(
        suite,
        draws_are_even_and_unrelated,
        statistics_keep_their_digits_in_f32,
        bad_settings_are_refused
    );
    #[cfg(feature = "autodiff")]
    once!(suite, gradients_flow_through_every_step);
}

fn keys(rows: u64) -> Keys {
    Keys::new(Key::new(9), 7..7 + rows)
}

/// Where each of `count` crops of this `size` lies in images of these `sides`, counted in the padded
/// image. The CPU's crop of images that hold their own coordinates shows it.
fn corners(
    count: usize,
    sides: [usize; 2],
    size: [usize; 2],
    padding: usize,
) -> throng::Result<Vec<[usize; 2]>> {
    let [height, width] = sides.map(|side| side + 2 * padding);
    let grid = floats::<Cpu, 3>([1, height, width], 1.0, &Default::default()).repeat_dim(0, count);
    let crops = host(steps::crop(grid, [1, 2], size, 0, &keys(count as u64))?);
    Ok(crops
        .chunks(size[0] * size[1])
        .map(|crop| [crop[0] as usize / width, crop[0] as usize % width])
        .collect())
}

fn flipped(count: usize) -> throng::Result<Vec<bool>> {
    let pairs = floats::<Cpu, 2>([1, 2], 1.0, &Default::default()).repeat_dim(0, count);
    Ok(host(steps::flip(pairs, 1, &keys(count as u64))?)
        .chunks(2)
        .map(|pair| pair[0] == 1.0)
        .collect())
}

fn flips_and_crops_show_a_part_of_each_image<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let (count, flips) = (12, flipped(12)?);
    let cases = [
        ([3, 5, 6, 1], [5, 6], 2),
        ([1, 4, 5, 3], [2, 7], 1),
        ([2, 1, 3, 2], [1, 1], 4),
        ([1, 4, 4, 1], [3, 2], 0),
    ];
    for ([outer, height, width, inner], size, padding) in cases {
        let images = floats::<B, 5>([count, outer, height, width, inner], 1.0, device) + 1.0;
        let pixel = |plane: usize, y: usize, x: usize, channel: usize| match y < height && x < width
        {
            true => (((plane * height + y) * width + x) * inner + channel + 1) as f64,
            false => 0.0,
        };
        let all = |[rows, columns]: [usize; 2]| {
            let indices = 0..count * outer * rows * columns * inner;
            indices.map(move |at| {
                (
                    at / inner / columns / rows,
                    at / inner / columns % rows,
                    at / inner % columns,
                    at % inner,
                )
            })
        };
        let mirror = |(plane, y, x, channel)| {
            pixel(plane, y, if flips[plane / outer] { width - 1 - x } else { x }, channel)
        };
        assert_eq!(
            host(steps::flip(images.clone(), 3, &keys(12))?),
            all([height, width]).map(mirror).collect::<Vec<_>>()
        );

        let corners = corners(count, [height, width], size, padding)?;
        let shift = |(plane, y, x, channel): (usize, usize, usize, usize)| {
            let [top, left] = corners[plane / outer];
            pixel(plane, (y + top).wrapping_sub(padding), (x + left).wrapping_sub(padding), channel)
        };
        let crops = steps::crop(images, [2, 3], size, padding, &keys(12))?;
        assert_eq!(crops.dims(), [count, outer, size[0], size[1], inner]);
        assert_eq!(host(crops), all(size).map(shift).collect::<Vec<_>>());
    }
    Ok(())
}

fn draws_are_even_and_unrelated() -> Outcome {
    let mut counts = HashMap::new();
    for outcome in corners(18_000, [2, 2], [2, 2], 1)?.into_iter().zip(flipped(18_000)?) {
        *counts.entry(outcome).or_insert(0) += 1;
    }
    // Each of the 18 outcomes is expected 1,000 times, give or take 31.
    assert!(
        counts.len() == 18 && counts.values().all(|count| (870..1130).contains(count)),
        "{counts:?}"
    );

    let noisy = host(steps::noise(
        Tensor::<Cpu, 3>::ones([100, 20, 20], &Default::default()),
        3.0,
        &keys(100),
    )?);
    let moment = |power: i32| {
        noisy.iter().map(|value| ((value - 1.0) / 3.0).powi(power)).sum::<f64>() / 40_000.0
    };
    assert!(
        moment(1).abs() < 0.02 && (moment(2) - 1.0).abs() < 0.03 && (moment(4) - 3.0).abs() < 0.2
    );
    Ok(())
}

fn columns_and_labels_are_encoded<B: ThrongBackend>(device: &B::Device) -> Outcome {
    // The middle channel is constant, and the last is far from 0 beside its spread.
    let value = |row: usize, channel: usize, at: usize| {
        [(row * at) as f32, 0.1, 1e6 + ((row + at) % 3) as f32 / 8.0][channel]
    };
    for inner in [1, 5, 70] {
        let cells = (0..20 * 3 * inner)
            .map(|cell| value(cell / inner / 3, cell / inner % 3, cell % inner + 1));
        let cells: Vec<f32> = cells.collect();
        let x = Tensor::<B, 3>::from_data(
            TensorData::new(cells.clone(), [20, 3, inner]),
            (device, DType::F32),
        );
        let standardiser = Standardiser::fit(Batches::new(x.clone(), 7)?.epoch(0).map(Ok), 1)?;
        let mean_of = |channel: usize, term: &dyn Fn(f64) -> f64| {
            let own = cells.chunks(inner).skip(channel).step_by(3).flatten();
            own.map(|&cell| term(cell.into())).sum::<f64>() / (20 * inner) as f64
        };
        let means = [0, 1, 2].map(|channel| mean_of(channel, &|cell| cell));
        let deviations = [0, 1, 2]
            .map(|channel| mean_of(channel, &|cell| (cell - means[channel]).powi(2)).sqrt());
        let scaled = |(at, &cell): (usize, &f32)| match at / inner % 3 {
            1 => 0.0,
            channel => (f64::from(cell) - means[channel]) / deviations[channel],
        };
        let got = host(standardiser.apply(x)?);
        assert_close(
            &got,
            &cells.iter().enumerate().map(scaled).collect::<Vec<_>>(),
            1e-6,
            "standardised",
        );
        assert!(got.chunks(inner).skip(1).step_by(3).flatten().all(|&value| value == 0.0));
    }

    let hot = |labels: [i32; 2]| {
        steps::one_hot(Tensor::<B, 1, Int>::from_data(labels, device), 3, Precision::F32).map(host)
    };
    assert_eq!(hot([2, 0])?, [0.0, 0.0, 1.0, 1.0, 0.0, 0.0]);
    for stray in [3, -1] {
        match hot([1, stray]) {
            Ok(rows) => assert!(
                B::name(device).contains("cube")
                    && rows[..3] == [0.0, 1.0, 0.0]
                    && rows[3..].iter().all(|v| v.is_nan())
            ),
            error => refused(error, &[&format!("row 1 has the label {stray}")]),
        }
    }
    Ok(())
}

fn statistics_keep_their_digits_in_f32() -> Outcome {
    let batch = |key: u64| {
        let mut rng = Key::new(key).rng();
        let values =
            (0..1 << 16).map(|_| 100.0 + f32::from(rng.random::<u16>()) / 65_536.0).collect();
        Tensor::<Cpu, 2>::from_data(
            TensorData::new(values, [1 << 16, 1]),
            (&Default::default(), DType::F32),
        )
    };
    // 2 × 10⁷ values, past the 2²⁴ at which a sum in f32 stalls.
    let batches = [0, 1, 2, 3, 4].map(batch);
    let standardiser = Standardiser::fit(batches.iter().cycle().take(305).cloned().map(Ok), 1)?;
    assert!(
        (standardiser.means()[0] - 100.5).abs() < 2e-3
            && (standardiser.deviations()[0].powi(2) * 12.0 - 1.0).abs() < 6e-3
    );
    Ok(())
}

fn bad_settings_are_refused() -> Outcome {
    let images = || floats::<Cpu, 4>([2, 1, 4, 4], 1.0, &Default::default());
    refused(steps::flip(images(), 3, &keys(3)), &["3 keys for 2 rows"]);
    refused(steps::flip(images(), 0, &keys(2)), &["no axis 0"]);
    refused(steps::crop(images(), [3, 4], [4, 4], 0, &keys(2)), &["[3, 4]", "height"]);
    refused(steps::crop(images(), [2, 3], [7, 4], 1, &keys(2)), &["[7, 4]", "[6, 6]"]);
    refused(steps::crop(images(), [2, 3], [4, 4], usize::MAX, &keys(2)), &["2^30"]);
    refused(steps::noise(images(), f64::NAN, &keys(2)), &["NaN"]);
    refused(Standardiser::fit([Ok(images() / 0.0)], 1), &["column 0", "NaN"]);
    refused(
        Standardiser::fit(std::iter::empty::<throng::Result<Tensor<Cpu, 4>>>(), 1),
        &["no values"],
    );
    refused(
        Standardiser::new(vec![0.0; 3], vec![1.0; 3], 1)?.apply(images()),
        &["[2, 1, 4, 4]", "3 entries"],
    );
    Ok(())
}

/// A tensor with a gradient takes the tensor operations, which must agree with the CPU's loops.
#[cfg(feature = "autodiff")]
fn gradients_flow_through_every_step() -> Outcome {
    type Ad = throng::burn::backend::Autodiff<Cpu>;
    let (keys, standardiser) = (keys(6), Standardiser::new(vec![0.0], vec![0.5], 1)?);
    let all = |images| {
        standardiser.apply(steps::crop(
            steps::flip::<Ad, 4>(images, 3, &keys)?,
            [2, 3],
            [3, 3],
            1,
            &keys,
        )?)
    };
    let images = floats::<Ad, 4>([6, 1, 3, 3], 1.0, &Default::default()) + 1.0;
    let (shown, tracked) = (host(all(images.clone())?), images.require_grad());
    let result = all(tracked.clone())?;
    assert_eq!(host(result.clone()), shown);
    let gradient =
        tracked.grad(&steps::noise(result, 1.0, &keys)?.sum().backward()).ok_or("no gradient")?;
    let expected =
        (1..=54).map(|pixel| if shown.contains(&f64::from(2 * pixel)) { 2.0 } else { 0.0 });
    assert_eq!(host(gradient), expected.collect::<Vec<_>>());
    Ok(())
}
