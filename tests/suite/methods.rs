//! Trees and cells against direct sums, on ordinary and on awkward input.

use throng::formula::Gaussian;
use throng::prelude::*;

use crate::harness::{Outcome, Suite};
use crate::laws::{check_law, reference};
use crate::support::{DOUBLE, assert_close, assert_refused, distance2, host, numbers, settings};

pub fn register(suite: &mut Suite) {
    on_every_backend!(suite, trees_are_as_good_as_their_angle);
    on_backends!(suite, [ndarray, wgpu, cuda]: trees_on_lopsided_input, cells_on_awkward_input);
    once!(suite, the_error_is_measured_rightly, threads_do_not_change_the_bits, bad_settings);
    #[cfg(feature = "autodiff")]
    once!(suite, cells_have_gradients_and_trees_refuse);
}

const fn tree(theta: f64) -> Gravity {
    Gravity::new().with_method(Method::Tree { theta })
}

fn newton<B: ThrongBackend>(bodies: &Bodies<B>, softening: f64) -> throng::Result<[Vec<f64>; 2]> {
    let masses = host(bodies.masses());
    reference(bodies, |i, j, r| {
        let (product, s) = (masses[i] * masses[j], r.hypot(softening));
        [-product / s, product * r.max(f64::MIN_POSITIVE) / s.powi(3)]
    })
}

fn trees_are_as_good_as_their_angle<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in settings::<B>(device) {
        for bodies in [
            Bodies::plummer(1500, Key::new(1), setting.on()),
            Bodies::uniform(1500, 2, Key::new(2), setting.on()),
        ] {
            let bodies = setting.bodies(bodies)?;
            let want = newton(&bodies, 0.05)?;
            check_law(&setting, &tree(0.0).with_softening(0.05), &bodies, &want, 1.0)?;
            let law = tree(0.5).with_softening(0.05);
            let got = host(law.accelerations(&bodies)?);
            setting.check_to(&got, &want[0], 1e-2);
            setting.check_to(&law.energies(&bodies)?, &want[1], 2e-3);
            assert!(
                distance2(&got, &want[0]) > 1e-10 * distance2(&got, &vec![0.0; got.len()]),
                "no cell was used"
            );
        }
    }
    Ok(())
}

/// Clustered, collinear, and with a far outlier.
fn awkward() -> [Vec<[f64; 3]>; 3] {
    let cloud: Vec<[f64; 3]> = numbers(3 * 700, 7).as_chunks().0.to_vec();
    let clustered = cloud.iter().enumerate().map(|(at, x)| x.map(|x| x / 64.0 + (at % 5) as f64));
    let collinear = cloud.iter().map(|x| [8.0 * x[0], 1.0, -2.0]);
    [
        clustered.collect(),
        collinear.collect(),
        cloud.iter().copied().chain([[3e7, -1e7, 0.0]]).collect(),
    ]
}

fn trees_on_lopsided_input<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in settings::<B>(device) {
        let three = setting.at_rest(&[[0.0; 3], [1.0, 0.0, 0.0], [10.0, 0.0, 0.0]], &[1.0; 3])?;
        let potentials: Vec<f64> =
            tree(0.7).energies(&three)?.iter().map(|energy| 2.0 * energy).collect();
        setting.check(&potentials, &[-1.1, -1.0 - 1.0 / 9.0, -0.1 - 1.0 / 9.0]);

        let mut heap = vec![[0.5; 3]; 600];
        heap.push([2.5, 0.5, 0.5]);
        let heap = setting.at_rest(&heap, &[1.0; 601])?;
        setting.check(
            &host(tree(0.7).with_softening(1.5).accelerations(&heap)?)[1797..],
            &[0.128, 0.0, 0.0, -76.8, 0.0, 0.0],
        );
        assert_refused(tree(0.7).accelerations(&heap), &["bodies 0 and 1"]);

        for positions in awkward() {
            // Every third body is massless.
            let masses: Vec<f64> = (0..positions.len()).map(|body| (body % 3) as f64).collect();
            let (bodies, direct) =
                (setting.at_rest(&positions, &masses)?, Gravity::new().with_softening(0.01));
            let law = direct.with_method(Method::Tree { theta: 0.4 });
            setting.check_to(
                &host(law.accelerations(&bodies)?),
                &host(direct.accelerations(&bodies)?),
                1e-2,
            );
            setting.check_to(&law.energies(&bodies)?, &direct.energies(&bodies)?, 2e-3);
        }
    }
    Ok(())
}

fn cells_on_awkward_input<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in settings::<B>(device) {
        // The last box has 10²⁷ cells of the cutoff's size.
        for (positions, side) in awkward().into_iter().zip([Some(3.5), None, Some(5e8)]) {
            let x = setting.tensor(positions.as_flattened(), [positions.len(), 3]);
            for pairs in [
                Pairs::within(x.clone()),
                Pairs::new(x.clone().narrow(0, 5, 300) + 0.0625, x.clone()),
            ] {
                let pairs = side
                    .into_iter()
                    .try_fold(setting.path(pairs)?, |pairs, side| pairs.with_box(&[side; 3]))?;
                let sum = |method| {
                    pairs
                        .clone()
                        .with_method(method)
                        .map_fn(|r2| r2 + 1.0)
                        .with_cutoff(0.5)
                        .sum()
                        .map(host)
                };
                setting.check(&sum(Method::Cells)?, &sum(Method::Direct)?);
            }
        }
        let apart = setting
            .path(Pairs::new(setting.column(&[0.0; 3]), setting.column(&[9.0; 2])))?
            .with_method(Method::Cells);
        assert_eq!(host(apart.map_fn(|r2| r2).with_cutoff(1.0).sum()?), [0.0; 3]);
    }
    Ok(())
}

fn the_error_is_measured_rightly() -> Outcome {
    let bodies = Bodies::<Cpu>::plummer(3000, Key::new(4), DOUBLE)?;
    let (want, mut errors) = (newton(&bodies, 0.0)?[0].clone(), Vec::new());
    for theta in [0.3, 0.6, 1.0] {
        let error = (distance2(&host(tree(theta).accelerations(&bodies)?), &want)
            / distance2(&want, &[0.0; 9000]))
        .sqrt();
        assert_close(
            &[tree(theta).sampled_error(&bodies, 3000, Key::new(5))?],
            &[error],
            1e-6,
            "all bodies",
        );
        assert_close(
            &[tree(theta).sampled_error(&bodies, 1000, Key::new(5))?],
            &[error],
            0.7,
            "a sample",
        );
        errors.push(error);
    }
    assert!(errors.is_sorted() && errors[2] < 1e-2, "{errors:?}");

    // Very unequal softenings make it no worse.
    let lengths: Vec<f64> = (0..3000).map(|body| [0.001, 0.5][body % 2]).collect();
    let softened = bodies.with_softenings(settings::<Cpu>(DOUBLE.0)[2].tensor(&lengths, [3000]))?;
    assert!(tree(0.6).sampled_error(&softened, 3000, Key::new(5))? < errors[1]);
    Ok(())
}

fn threads_do_not_change_the_bits() -> Outcome {
    let bodies = Bodies::<Cpu>::plummer(40_000, Key::new(6), &Default::default())?;
    let with = |threads| {
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .expect("a pool")
            .install(|| tree(0.7).accelerations(&bodies).map(host))
    };
    assert!(with(1)? == with(5)?);
    assert!(tree(0.7).sampled_error(&bodies, 300, Key::new(7))? < 1.8e-3);
    Ok(())
}

fn bad_settings() -> Outcome {
    let bodies = Bodies::<Cpu>::plummer(20, Key::new(1), DOUBLE)?;
    assert_refused(tree(1.5).accelerations(&bodies), &["theta", "0 to 1"]);
    assert_refused(tree(0.5).accelerations(&bodies.clone().with_box(&[9.0; 3])?), &["open space"]);
    assert_refused(
        Gravity::new().with_method(Method::Cells).energies(&bodies),
        &["no cutoff", "a tree"],
    );
    let atoms = throng::sim::LennardJones::new();
    assert_refused(
        atoms.clone().with_method(Method::Tree { theta: 0.5 }).accelerations(&bodies),
        &["no tree"],
    );
    assert_refused(
        atoms.with_parameters(2.0, 1.0).with_species("A", 1.0, 1.0).energies(&bodies),
        &["one or the other"],
    );
    // Checkpoints hold these.
    let names = [Method::Direct, Method::Cells, Method::Tree { theta: 0.7 }]
        .map(|method| method.to_string());
    assert_eq!(names, ["direct", "cells", "tree, theta 0.7"]);
    let mapped = |x, method| {
        Ok::<_, throng::Error>(Pairs::<Cpu>::within(x)?.with_method(method).map(Gaussian, [1.0]))
    };
    assert_refused(mapped(bodies.positions(), Method::Cells)?.sum(), &["needs a cutoff"]);
    let near = mapped(bodies.positions(), Method::Direct)?.with_cutoff(0.5);
    assert_refused(near.smallest(2), &["`smallest`", "cutoff"]);
    assert_refused(near.logsumexp(), &["`logsumexp`", "cutoff"]);
    let by_tree = mapped(bodies.positions(), Method::Tree { theta: 0.5 })?;
    assert_refused(by_tree.weighted_sum(-bodies.mass_column()), &["negative"]);
    assert_refused(by_tree.dense(), &["every pair"]);
    let lost = Pairs::within(bodies.positions().slice_fill([3..4, 1..2], f64::NAN))?
        .with_method(Method::Cells);
    assert_refused(lost.map_fn(|r2| r2).with_cutoff(1.0).sum(), &["target 3", "not finite"]);
    Ok(())
}

#[cfg(feature = "autodiff")]
fn cells_have_gradients_and_trees_refuse() -> Outcome {
    type Tracked = throng::burn::backend::Autodiff<Cpu>;
    let (a, b) = (numbers(2 * 600, 1), numbers(2 * 650, 2));
    let (mut want, mut want_open) = (vec![0.0; 2500], vec![0.0; 2500]);
    for (i, j) in (0..600).flat_map(|i| (0..650).map(move |j| (i, j))) {
        for (want, periodic) in [(&mut want, true), (&mut want_open, false)] {
            let delta = [0, 1]
                .map(|axis| b[2 * j + axis] - a[2 * i + axis])
                .map(|x| if periodic { x - 2.0 * (x / 2.0).round() } else { x });
            let r2 = distance2(&delta, &[0.0; 2]);
            for axis in (0..2).filter(|_| !periodic || r2 < 0.09) {
                want[2 * i + axis] += 2.0 * delta[axis] * (-r2).exp();
                want[1200 + 2 * j + axis] -= 2.0 * delta[axis] * (-r2).exp();
            }
        }
    }
    let setting = settings::<Tracked>(&Default::default()).remove(2);
    let (x, y) =
        (setting.tensor(&a, [600, 2]).require_grad(), setting.tensor(&b, [650, 2]).require_grad());
    let slopes = |sums: Tensor<Tracked, 2>| {
        let gradients = sums.sum().backward();
        [&x, &y].map(|input| host(input.grad(&gradients).expect("it has a gradient"))).concat()
    };
    let pairs = || Pairs::new(x.clone(), y.clone());
    // Large direct problems visit each pair once for the gradients of both sides.
    setting.check(&slopes(pairs()?.map(Gaussian, [1.0]).sum()?), &want_open);
    let cells = pairs()?.with_box(&[2.0; 2])?.with_method(Method::Cells);
    setting.check(&slopes(cells.map_fn(|r2| (-r2).exp()).with_cutoff(0.3).sum()?), &want);
    let by_tree = pairs()?.with_method(Method::Tree { theta: 0.5 }).map(Gaussian, [1.0]);
    assert_refused(by_tree.weighted_sum(setting.column(&[1.0; 650])), &["no gradient"]);
    Ok(())
}
