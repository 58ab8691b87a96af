//! Gradients against finite differences, and at singular points.

use throng::Result;
use throng::burn::backend::Autodiff;
use throng::formula::{Cauchy, Laplacian, Matern};
use throng::prelude::*;
use throng::sim::Potential;

use super::reductions::Medley;
use crate::forces::Newton;
use crate::harness::{Outcome, Suite};
use crate::support::{Setting, assert_refused, host, numbers, settings};

pub fn register(suite: &mut Suite) {
    on_every_backend!(suite, every_reduction, singular_points);
    on_backends!(suite, [ndarray, wgpu]: through_a_simulation);
}

type Input<B> = Tensor<Autodiff<B>, 2>;
type Function<'a, B> = &'a dyn Fn(&Setting<Autodiff<B>>, &[Input<B>]) -> Result<Input<B>>;

/// Compares the gradient by each input, in a random direction, with a central difference in f64.
/// The differences are taken on the CPU, by `reference`, which is the same function.
fn check<B: ThrongBackend>(
    device: &B::Device,
    name: &str,
    shapes: &[[usize; 2]],
    function: Function<'_, B>,
    reference: Function<'_, Cpu>,
) -> Outcome {
    let random = |shape: &[usize; 2], seed: usize| numbers(shape[0] * shape[1], seed as u64);
    // Values stay away from 0, so that they can be masses and parameters too.
    let values: Vec<Vec<f64>> = shapes
        .iter()
        .zip(0..)
        .map(|(shape, seed)| random(shape, seed).iter().map(|x| 0.75 + 0.5 * x).collect())
        .collect();
    let exact = Setting::<Autodiff<Cpu>> {
        device: Default::default(),
        precision: Precision::F64,
        generic: false,
    };
    let mut slopes = Vec::new();
    for (which, shape) in shapes.iter().enumerate() {
        let loss = |step: f64| {
            let mut values = values.clone();
            values[which]
                .iter_mut()
                .zip(random(shape, 50))
                .for_each(|(value, direction)| *value += step * direction);
            let inputs: Vec<_> = values
                .iter()
                .zip(shapes)
                .map(|(values, shape)| exact.tensor(values, *shape))
                .collect();
            let result = host(reference(&exact, &inputs)?);
            Ok::<_, throng::Error>(
                result
                    .iter()
                    .zip(numbers(result.len(), 60))
                    .map(|(value, seed)| value * seed)
                    .sum::<f64>(),
            )
        };
        slopes.push((loss(1e-6)? - loss(-1e-6)?) / 2e-6);
    }
    for setting in settings::<Autodiff<B>>(device) {
        let inputs: Vec<_> = values
            .iter()
            .zip(shapes)
            .map(|(values, shape)| setting.tensor(values, *shape).require_grad())
            .collect();
        let result = function(&setting, &inputs)?;
        let seed = setting.tensor(&numbers(result.shape().num_elements(), 60), result.dims());
        let gradients = (result * seed).sum().backward();
        for (which, (input, want)) in inputs.iter().zip(&slopes).enumerate() {
            let gradient = host(input.grad(&gradients).expect("every input has a gradient"));
            let terms: Vec<f64> = gradient
                .iter()
                .zip(random(&shapes[which], 50))
                .map(|(slope, direction)| slope * direction)
                .collect();
            let (got, size) =
                (terms.iter().sum::<f64>(), terms.iter().map(|term| term.abs()).sum::<f64>());
            let (precision, generic) = (setting.precision, setting.generic);
            assert!(
                (got - want).abs() <= setting.pick(2e-5, 1e-6) * size,
                "{name}, input {which}, {precision}, generic {generic}: {got} for {want}"
            );
        }
    }
    Ok(())
}

/// Checks one body, written once, on `B` and against the CPU.
macro_rules! check {
    ($device:expr, $name:expr, $shapes:expr, |$setting:ident, $inputs:ident| $body:expr) => {
        check::<B>($device, $name, &$shapes, &|$setting, $inputs| $body, &|$setting, $inputs| {
            $body
        })?
    };
}

fn every_reduction<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let (x, y, gamma) = ([37, 3], [45, 3], [1, 1]);
    for (name, k) in [
        ("weighted", 1),
        ("weighted", 2),
        ("displacement", 1),
        ("softmax", 2),
        ("sum", 0),
        ("logsumexp", 0),
        ("max", 0),
        ("smallest", 0),
    ] {
        let shapes = [x, y, gamma, [45, k]];
        check!(device, name, shapes[..3 + k.min(1)], |setting, inputs| {
            let mapped = setting
                .path(Pairs::new(inputs[0].clone(), inputs[1].clone()))?
                .map(Cauchy, inputs[2].clone().reshape([1]));
            match name {
                "weighted" => mapped.weighted_sum(inputs[3].clone()),
                "displacement" => mapped.displacement_sum(inputs[3].clone()),
                "softmax" => mapped.softmax_weighted_sum(inputs[3].clone()),
                "sum" => mapped.sum(),
                "logsumexp" => mapped.logsumexp(),
                "max" => mapped.max(),
                _ => Ok(mapped.smallest(2)?.0),
            }
        });
    }
    check!(device, "within", [[520, 2], [520, 1], gamma], |setting, inputs| {
        setting
            .path(Pairs::within(inputs[0].clone()))?
            .map(Cauchy, inputs[2].clone().reshape([1]))
            .weighted_sum(inputs[1].clone())
    });
    check!(device, "closure", [[9, 7], [8, 7]], |setting, inputs| {
        setting
            .path(Pairs::new(inputs[0].clone(), inputs[1].clone()))?
            .map_fn(|r2| (-r2).exp())
            .sum()
    });
    check!(device, "rows", [[9, 2], [8, 2], [9, 1], [8, 3], [2, 1]], |setting, inputs| {
        let pairs = setting.path(Pairs::new(inputs[0].clone(), inputs[1].clone()))?;
        pairs
            .with_target_values(inputs[2].clone())?
            .with_source_values(inputs[3].clone())?
            .map_rows(Medley, inputs[4].clone().reshape([2]))
            .sum()
    });
    Ok(())
}

fn through_a_simulation<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for law in ["gravity", "coupled", "plain"] {
        let shapes = [[4, 2], [4, 2], [4, 1], [2, 1]];
        check!(device, law, shapes[..if law == "gravity" { 3 } else { 4 }], |setting, inputs| {
            let bodies = setting.bodies(Bodies::new(
                inputs[0].clone(),
                inputs[1].clone(),
                inputs[2].clone().reshape([4]),
            ))?;
            let potential = || Potential::new(Newton, inputs[3].clone().reshape([2]));
            let force: Box<dyn ForceLaw<_>> = match law {
                "gravity" => Box::new(Gravity::new().with_softening(0.5)),
                "coupled" => Box::new(potential().times_masses()),
                _ => Box::new(potential()),
            };
            let mut sim = Simulation::new(bodies, force, Leapfrog::new(0.1))?;
            sim.run(3)?;
            Ok(sim.bodies().positions())
        });
    }
    Ok(())
}

#[derive(Clone)]
struct LennardJones;

impl Radial<2> for LennardJones {
    #[inline]
    fn eval<R: Real>(&self, r2: R, [sigma, epsilon]: [R; 2]) -> R {
        let sixth = (sigma * sigma / r2).powi(3);
        epsilon * 4.0 * (sixth * sixth - sixth)
    }
}

fn singular_points<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in settings::<Autodiff<B>>(device) {
        let point = setting.tensor(&[1.0, 2.0], [1, 2]).require_grad();
        let pairs = || setting.path(Pairs::new(point.clone(), setting.tensor(&[1.0, 2.0], [1, 2])));
        let sums = [
            pairs()?.map(Laplacian, [1.0]).sum()?,
            pairs()?.map(Matern::FiveHalves, [1.0]).sum()?,
            pairs()?.map_fn(|r2| (-r2.sqrt()).exp()).sum()?,
        ];
        for sum in sums {
            assert_eq!(host(point.grad(&sum.backward()).expect("a gradient")), [0.0; 2]);
        }
        assert_refused(pairs()?.map_fn(|r2| r2).dense(), &["no gradient"]);

        let parameters = setting.tensor(&[2.0, 1.0], [2]).require_grad();
        let atoms = setting.at_rest(&[[1.0, 2.0, 3.0], [2.0, 3.0, 5.0]], &[1.0; 2])?;
        let forces = Potential::new(LennardJones, parameters.clone()).accelerations(&atoms)?;
        let total = (forces.clone() * forces).sum();
        setting.check_to(&host(total.clone()), &[2.7977668], setting.pick(4e-6, 1e-7));
        setting.check_to(
            &host(parameters.grad(&total.backward()).expect("a gradient"))[..1],
            &[-7.6302732],
            setting.pick(2e-5, 1e-7),
        );
    }
    Ok(())
}
