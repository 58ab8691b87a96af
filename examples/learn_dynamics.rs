//! The whole framework on one device: simulates 2,000 three-body systems, deals their states in
//! shuffled batches, and trains a network to predict the accelerations from the positions.

use throng::Result;
use throng::batch::Batches;
use throng::burn::backend::Autodiff;
use throng::burn::tensor::ElementConversion;
use throng::burn::tensor::activation::relu;
use throng::prelude::*;
use throng::random;

const SYSTEMS: usize = 2000;
const LAYERS: [[usize; 2]; 3] = [[6, 64], [64, 64], [64, 6]];
const GRAVITY: Gravity = Gravity::new().with_softening(0.5);

/// Positions and accelerations, `[samples, 6]` each.
fn simulate<B: ThrongBackend>(
    key: Key,
    device: &B::Device,
) -> Result<(Tensor<B, 2>, Tensor<B, 2>)> {
    let [positions, velocities] =
        key.split().map(|key| random::normal::<B, 3>(key, [SYSTEMS, 3, 2], device));
    let bodies =
        Bodies::ensemble(positions? * 0.5, velocities? * 0.5, Tensor::ones([SYSTEMS, 3], device))?;
    let (mut inputs, mut targets) = (Vec::new(), Vec::new());
    for frame in Simulation::new(bodies, GRAVITY, Leapfrog::new(0.02))?.frames(5).take(20) {
        let bodies = frame?.bodies;
        inputs.push(bodies.positions().reshape([SYSTEMS, 6]));
        targets.push(GRAVITY.accelerations(&bodies)?.reshape([SYSTEMS, 6]));
    }
    Ok((Tensor::cat(inputs, 0), Tensor::cat(targets, 0)))
}

/// The mean squared error of the network. The last row of each layer is its bias.
fn loss<B: ThrongBackend>(
    layers: &[Tensor<B, 2>],
    mut x: Tensor<B, 2>,
    y: Tensor<B, 2>,
) -> Tensor<B, 1> {
    for (index, (layer, [inputs, _])) in layers.iter().zip(LAYERS).enumerate() {
        x = if index == 0 { x } else { relu(x) }.matmul(layer.clone().narrow(0, 0, inputs))
            + layer.clone().narrow(0, inputs, 1);
    }
    (x - y).square().mean()
}

struct Main;

impl Task for Main {
    type Output = Result<()>;

    fn run<B: ThrongBackend>(self, device: B::Device) -> Result<()> {
        let [train, test, weights, order] = Key::new(7).split();
        let (batches, (test_x, test_y)) = (
            Batches::new(simulate::<B>(train, &device)?, 128)?.shuffle(order),
            simulate::<B>(test, &device)?,
        );
        println!(
            "predicting 0 has the error {:.3}",
            test_y.clone().square().mean().into_scalar().elem::<f64>()
        );
        let mut layers = Vec::new();
        for (index, [inputs, outputs]) in (0..).zip(LAYERS) {
            layers.push(
                random::normal::<B, 2>(weights.fold_in(index), [inputs + 1, outputs], &device)?
                    / (inputs as f64).sqrt(),
            );
        }
        for epoch in 0..20 {
            for (x, y) in batches.epoch(epoch) {
                let tracked: Vec<_> = layers
                    .iter()
                    .map(|layer| Tensor::<Autodiff<B>, 2>::from_inner(layer.clone()).require_grad())
                    .collect();
                let gradients =
                    loss(&tracked, Tensor::from_inner(x), Tensor::from_inner(y)).backward();
                for (layer, tracked) in layers.iter_mut().zip(tracked) {
                    layer.inplace(|layer| {
                        layer - tracked.grad(&gradients).expect("every layer is used") * 0.1
                    });
                }
            }
            if epoch % 5 == 4 {
                let error: f64 = loss(&layers, test_x.clone(), test_y.clone()).into_scalar().elem();
                println!("after {} epochs the error on new systems is {error:.3}", epoch + 1);
            }
        }
        Ok(())
    }
}

fn main() -> Result<()> {
    let choice = Choice::best()?;
    println!("using {choice}");
    choice.run(Main)
}
