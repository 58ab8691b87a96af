//! A weighted Gaussian sum: as a user's formula, as a closure, and with its gradients.

use throng::Result;
use throng::formula::SquaredDistance;
use throng::prelude::*;
use throng::random;

use crate::Bench;
use crate::gravity::cluster;

#[derive(Clone)]
struct Bell;

impl Radial for Bell {
    #[inline]
    fn eval<R: Real>(&self, r2: R, []: [R; 0]) -> R {
        (-r2).exp()
    }
}

/// Targets, sources and weights.
fn inputs<B: ThrongBackend>(n: usize, device: &B::Device) -> Result<[Tensor<B, 2>; 3]> {
    let bodies = cluster(n, Precision::F32, device)?;
    Ok([bodies.positions(), bodies.positions(), bodies.mass_column()])
}

fn forward<B: ThrongBackend>([x, y, weights]: [Tensor<B, 2>; 3]) -> Result<Tensor<B, 2>> {
    Pairs::new(x, y)?.map(Bell, []).weighted_sum(weights)
}

pub fn bench<B: ThrongBackend>(bench: &mut Bench<'_, B>) {
    for n in bench.sizes(&[256, 1024, 4096], &[16_384], &[131_072]) {
        let (variant, prepare) = (format!("f32/{n}"), |device: &B::Device| inputs::<B>(n, device));
        bench.time("gaussian", &variant, n * n, prepare, |inputs| forward(inputs.clone()));
        if n < 4096 {
            continue;
        }
        bench.time("gaussian-closure", &variant, n * n, prepare, |[x, y, weights]| {
            Pairs::new(x.clone(), y.clone())?.map_fn(|r2| (-r2).exp()).weighted_sum(weights.clone())
        });
        #[cfg(feature = "autodiff")]
        bench.time("gaussian-gradients", &variant, n * n, prepare, |inputs| {
            let inputs = inputs.clone().map(|input| {
                Tensor::<throng::burn::backend::Autodiff<B>, 2>::from_inner(input).require_grad()
            });
            let gradients = forward(inputs.clone())?.sum().backward();
            Ok(inputs.map(|input| input.grad(&gradients).expect("every input has a gradient")))
        });
    }
    for n in bench.sizes(&[1024], &[8192], &[65_536]) {
        let points = |device: &B::Device| random::normal::<B, 2>(Key::new(4), [n, 128], device);
        bench.time("ten-nearest-128d", &format!("f32/{n}"), n * n, points, |points| {
            Pairs::within(points.clone())?.map(SquaredDistance, []).smallest(10)
        });
    }
}
