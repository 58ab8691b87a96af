//! Random flips and crops. Both show each image through a window.

use burn::tensor::{Int, Tensor, TensorData};
use rand::Rng;
use throng_math::batches::{Line, Window};

use super::{Step, on_host_or};
use crate::backend::unfused;
use crate::batch::Keys;
use crate::{Error, Result, ThrongBackend};

const WHOLE: Line = Line { start: 0, mirrored: false };

/// Mirrors each image along `axis` with a chance of one half. To flip left and right, that is 3 for
/// `[images, channels, height, width]`, and 2 for `[images, height, width, channels]`.
pub fn flip<B: ThrongBackend, const D: usize>(
    images: Tensor<B, D>,
    axis: usize,
    keys: &Keys,
) -> Result<Tensor<B, D>> {
    let shape = images.dims();
    keys.check(shape[0])?;
    if !(1..D).contains(&axis) {
        return Err(Error::Shape(format!(
            "images of the shape {shape:?} have no axis {axis} to flip; the first counts them"
        )));
    }
    let keys = keys.fold_in(Step::Flip as u64);
    let lines = keys
        .iter()
        .map(|key| [WHOLE, Line { start: 0, mirrored: key.seed() >> 63 == 1 }])
        .collect();
    let (outer, inner) = (shape[1..axis].iter().product(), shape[axis + 1..].iter().product());
    show(
        images,
        &Window { shape: [outer, 1, shape[axis], inner], size: [1, shape[axis]], lines },
        shape,
    )
}

/// Surrounds each image with `padding` zeros, and cuts out a part of this height and width, at any
/// place with the same chance.
///
/// `axes` are those of the height and the width: `[2, 3]` for `[images, channels, height, width]`, and
/// `[1, 2]` with the channels last.
pub fn crop<B: ThrongBackend, const D: usize>(
    images: Tensor<B, D>,
    axes: [usize; 2],
    size: [usize; 2],
    padding: usize,
    keys: &Keys,
) -> Result<Tensor<B, D>> {
    let (shape, [down, across]) = (images.dims(), axes);
    keys.check(shape[0])?;
    if down == 0 || across >= D || down.checked_add(1) != Some(across) {
        return Err(Error::Shape(format!(
            "the axes {axes:?} are not the height and the width of images {shape:?}; give two in a row, after the first"
        )));
    }
    let padded = axes.map(|axis| shape[axis].saturating_add(padding.saturating_mul(2)));
    if size[0] > padded[0] || size[1] > padded[1] || padded[0].max(padded[1]) > 1 << 30 {
        return Err(Error::Invalid(format!(
            "a crop of {size:?} must fit the padded images, which are {padded:?} and may have sides of up to 2^30"
        )));
    }
    let line = |word: u64, side: usize| {
        let places = (padded[side] - size[side] + 1) as u128;
        Line { start: ((u128::from(word) * places) >> 64) as i64 - padding as i64, mirrored: false }
    };
    let place = |mut rng: crate::KeyRng| [0, 1].map(|side| line(rng.next_u64(), side));
    let lines = keys.fold_in(Step::Crop as u64).iter().map(|key| place(key.rng())).collect();
    let (outer, inner) = (shape[1..down].iter().product(), shape[across + 1..].iter().product());
    let mut cropped = shape;
    cropped[down..=across].copy_from_slice(&size);
    show(
        images,
        &Window { shape: [outer, shape[down], shape[across], inner], size, lines },
        cropped,
    )
}

fn show<B: ThrongBackend, const D: usize>(
    images: Tensor<B, D>,
    window: &Window,
    shape: [usize; D],
) -> Result<Tensor<B, D>> {
    let ([outer, height, width, inner], [rows, columns]) = (window.shape, window.size);
    if height.saturating_mul(width) > 1 << 30 {
        return Err(Error::TooLarge(format!(
            "an image of {height} by {width} is over the limit of 2^30 pixels"
        )));
    }
    let (single, double) =
        (|images: Vec<f32>| window.singles(&images), |images: Vec<f64>| window.doubles(&images));
    on_host_or(images, shape, &single, &double, |images, on| {
        // A pixel's index is that of its row plus that of its column, and is negative in the padding.
        const OUTSIDE: i32 = -(1 << 30);
        let (count, mut has_padding) = (window.lines.len(), false);
        let mut along = |side: usize, length: usize, stride: usize, shape: [usize; 3]| {
            let size = window.size[side];
            let entries = window
                .lines
                .iter()
                .flat_map(|lines| (0..size).map(move |at| lines[side].entry(at, size, length)));
            let entries: Vec<i32> = entries
                .map(|entry| entry.map_or(OUTSIDE, |entry| (entry * stride) as i32))
                .collect();
            has_padding |= entries.contains(&OUTSIDE);
            Tensor::<B, 3, Int>::from_data(TensorData::new(entries, shape), &on.device)
        };
        let mut pixels = along(1, width, 1, [count, 1, columns]);
        if (height, rows) != (1, 1) || window.lines.iter().any(|[down, _]| down.start != 0) {
            pixels = pixels + along(0, height, width, [count, rows, 1]);
        }
        let (pixels, all) =
            (pixels.reshape([count, 1, rows * columns, 1]), [count, outer, rows * columns, inner]);
        let images = images.reshape([count, outer, height * width, inner]);
        let gather = |pixels: Tensor<B, 4, Int>| {
            let pixels = pixels.expand(all);
            unfused::<B, _>(&on.device, || images.gather(2, pixels))
        };
        match has_padding {
            true => {
                gather(pixels.clone().clamp_min(0)).mask_fill(pixels.lower_elem(0).expand(all), 0.0)
            }
            false => gather(pixels),
        }
        .reshape(shape)
    })
}
