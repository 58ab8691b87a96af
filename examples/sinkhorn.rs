//! The Sinkhorn divergence between a cloud of 2,000 points and a shifted copy, with no cost matrix.
//!
//! For a shift s and the cost r² / 2, the divergence is |s|² / 2.

use throng::Result;
use throng::burn::tensor::ElementConversion;
use throng::prelude::*;
use throng::random;

const POINTS: usize = 2000;
const BLUR: f64 = 0.05;

/// (g − r² / 2) / ε, where the source's value is its potential g.
#[derive(Clone)]
struct Score;

impl Pairwise<1> for Score {
    #[inline]
    fn eval<R: Real>(&self, pair: &impl Pair<R>, [blur]: [R; 1]) -> impl Output<R> {
        pair.r2().mul_add(-0.5, pair.source_value(0)) * blur.recip()
    }
}

/// The entropic cost of moving `x` to `y`, with equal weights.
fn transport<B: ThrongBackend>(x: &Tensor<B, 2>, y: &Tensor<B, 2>) -> Result<f64> {
    let soft_min = |at: &Tensor<B, 2>, over: &Tensor<B, 2>, potential: Tensor<B, 2>| -> Result<_> {
        let scores = Pairs::new(at.clone(), over.clone())?
            .with_source_values(potential)?
            .map_rows(Score, [BLUR]);
        Ok((scores.logsumexp()? - (POINTS as f64).ln()) * -BLUR)
    };
    let [mut f, mut g] = [(); 2].map(|()| Tensor::zeros([POINTS, 1], &x.device()));
    for _ in 0..40 {
        f = soft_min(x, y, g)?;
        g = soft_min(y, x, f.clone())?;
    }
    Ok((f + g).mean().into_scalar().elem())
}

struct Main;

impl Task for Main {
    type Output = Result<()>;

    fn run<B: ThrongBackend>(self, device: B::Device) -> Result<()> {
        let x = random::uniform::<B, 2>(Key::new(7), [POINTS, 2], &device)?;
        let y = x.clone() + 0.5;
        let divergence = transport(&x, &y)? - 0.5 * (transport(&x, &x)? + transport(&y, &y)?);
        println!("divergence {divergence:.4} (expected 0.2500)");
        Ok(())
    }
}

fn main() -> Result<()> {
    let choice = Choice::best()?;
    println!("using {choice}");
    choice.run(Main)
}
