//! Force laws and periodic space against plain double loops and NIST's reference values.

use throng::Result;
use throng::prelude::*;
use throng::sim::{BodiesFile, Coulomb, Field, LennardJones, PairLaw};

use crate::harness::{Outcome, Suite};
use crate::support::{
    DOUBLE, Setting, assert_close, assert_refused, count_up, host, numbers, settings,
};

const NIST: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../shared/cases/nist-lj-");

pub fn register(suite: &mut Suite) {
    on_backends!(suite, [ndarray, wgpu, fusion, cuda]: lennard_jones_in_a_box);
    on_backends!(suite, [ndarray, wgpu, cuda]: charges_and_softenings, a_body_at_the_edge_keeps_its_neighbours);
    once!(suite, laws_add_up, two_sets_make_the_whole, bad_settings);
    suite.add_with_file("laws::nist_reference_values", &format!("{NIST}1.xyz"), nist);
}

/// The accelerations and the energies of a pair energy, which `law` gives with its derivative by r.
pub fn reference<B: ThrongBackend>(
    bodies: &Bodies<B>,
    law: impl Fn(usize, usize, f64) -> [f64; 2],
) -> Result<[Vec<f64>; 2]> {
    let ([x, _, masses], n, d) = (bodies.to_vecs()?, bodies.len(), bodies.dimension());
    let (mut accelerations, mut energies) = (vec![0.0; n * d], vec![0.0; n]);
    let (x, sides, delta) = (&x[..], bodies.box_sides(), &mut vec![0.0; d][..]);
    for (i, pull) in accelerations.chunks_mut(d).enumerate() {
        let (mass, share) = (masses[i], &mut energies[i]);
        count_up!(j < n => if j != i {
            let mut r2 = 0.0;
            count_up!(axis < d => {
                delta[axis] = x[j * d + axis] - x[i * d + axis];
                if let Some(sides) = sides {
                    delta[axis] -= sides[axis] * (delta[axis] / sides[axis]).round();
                }
                r2 += delta[axis] * delta[axis];
            });
            let [energy, slope] = law(i, j, r2.sqrt());
            *share += 0.5 * energy;
            count_up!(axis < d => pull[axis] += slope * delta[axis] / (r2.sqrt() * mass));
        });
    }
    Ok([accelerations, energies])
}

pub fn lennard_jones(r: f64, [sigma, epsilon]: [f64; 2]) -> [f64; 2] {
    let sixth = (sigma / r).powi(6);
    [
        4.0 * epsilon * (sixth * sixth - sixth),
        4.0 * epsilon * (6.0 * sixth - 12.0 * sixth * sixth) / r,
    ]
}

/// Checks a law whose powers of r magnify round-off by this `factor`.
#[track_caller]
pub fn check_law<B: ThrongBackend>(
    setting: &Setting<B>,
    law: &impl ForceLaw<B>,
    bodies: &Bodies<B>,
    want: &[Vec<f64>; 2],
    factor: f64,
) -> Outcome {
    setting.check_to(
        &host(law.accelerations(bodies)?),
        &want[0],
        factor * setting.pick(2e-6, 1e-13),
    );
    setting.check_to(&law.energies(bodies)?, &want[1], factor * setting.pick(2e-6, 1e-13));
    Ok(())
}

/// Atoms near the sites of a lattice, in a box of unequal sides, and some of them outside it.
pub fn jostled<B: ThrongBackend>(setting: &Setting<B>, n: usize) -> Result<Bodies<B>> {
    let lattice = Bodies::<B>::lj_fluid(n, Key::new(1), setting.on())?;
    let side = lattice.box_sides().expect("it has a box")[0];
    let positions = lattice.positions() + setting.tensor(&numbers(3 * n, 2), [n, 3]) * 0.15 - 1.0;
    let masses = setting.tensor(&numbers(n, 3), [n]) + 2.0;
    let sides = [side, side + 0.25, side + 0.5].map(|side| f64::from(side as f32));
    setting.bodies(Bodies::new(positions, lattice.velocities(), masses)?.with_box(&sides))
}

fn charges_and_softenings<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in settings::<B>(device) {
        let (charges, own): (_, Vec<f64>) =
            (numbers(150, 4), numbers(150, 5).iter().map(|x| 0.25 * x.abs()).collect());
        let plain = setting
            .bodies(Bodies::plummer(150, Key::new(3), setting.on()))?
            .with_charges(setting.tensor(&charges, [150]))?;
        let softened = plain.clone().with_softenings(setting.tensor(&own, [150]))?;
        let mass = host(plain.masses())[0];
        for (bodies, share) in [(&plain, 0.0), (&softened, 0.5)] {
            let law = |strength: f64, i: usize, j: usize, r: f64| {
                let s = (r * r + 0.0625 + share * (own[i].powi(2) + own[j].powi(2))).sqrt();
                [strength / s, -strength * r / s.powi(3)]
            };
            let want = reference(bodies, |i, j, r| law(3.0 * charges[i] * charges[j], i, j, r))?;
            check_law(
                &setting,
                &Coulomb::new().with_constant(3.0).with_softening(0.25),
                bodies,
                &want,
                1.0,
            )?;
            let want = reference(bodies, |i, j, r| law(-mass * mass, i, j, r))?;
            check_law(&setting, &Gravity::new().with_softening(0.25), bodies, &want, 1.0)?;
        }
        // An electron at the Bohr radius, in SI units.
        let atom = setting.at_rest(&[[0.0], [5.29177e-11]], &[1.67262e-27, 9.10938e-31])?;
        let atom = atom.with_charges(setting.tensor(&[1.602177e-19, -1.602177e-19], [2]))?;
        let coulomb = Coulomb::new().with_constant(8.987552e9);
        setting.check_to(&[coulomb.energies(&atom)?.iter().sum()], &[-4.359745e-18], 1e-5);
        setting.check_to(&host(coulomb.accelerations(&atom)?)[1..], &[-9.04422e22], 1e-5);
    }
    Ok(())
}

fn lennard_jones_in_a_box<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in settings::<B>(device) {
        let atoms =
            jostled(&setting, 256)?.with_species((0..256).map(|atom| ["B", "A", "C"][atom % 3]))?;
        let one = LennardJones::new().with_parameters(0.9, 1.5).with_cutoff(2.5);
        let several = LennardJones::new()
            .with_species("A", 1.0, 1.0)
            .with_species("B", 0.8, 0.25)
            .with_species("C", 0.9, 4.0);
        let several = several.with_pair(["C", "A"], 0.7, 3.0).with_cutoff(2.5).with_shift();
        let table = [
            [[0.8, 0.25], [0.9, 0.5], [0.85, 1.0]],
            [[0.9, 0.5], [1.0, 1.0], [0.7, 3.0]],
            [[0.85, 1.0], [0.7, 3.0], [0.9, 4.0]],
        ];
        for (law, table, shift) in [(one, [[[0.9, 1.5]; 3]; 3], 0.0), (several, table, 1.0)] {
            let pair = |i: usize, j: usize, r: f64| {
                let ([energy, slope], [edge, _]) = (
                    lennard_jones(r, table[i % 3][j % 3]),
                    lennard_jones(2.5, table[i % 3][j % 3]),
                );
                if r < 2.5 { [energy - shift * edge, slope] } else { [0.0; 2] }
            };
            let virial = reference(&atoms, |i, j, r| [-r * pair(i, j, r)[1], 0.0])?[1].iter().sum();
            for method in [Method::Direct, Method::Cells] {
                let law = law.clone().with_method(method);
                check_law(&setting, &law, &atoms, &reference(&atoms, pair)?, 7.0)?;
                setting.check_to(&[law.virial(&atoms)?], &[virial], setting.pick(1.4e-5, 7e-13));
            }
        }
    }
    Ok(())
}

fn a_body_at_the_edge_keeps_its_neighbours<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in settings::<B>(device) {
        let far = setting.at_rest(&[[0.0], [1.25], [1e24]], &[1.0; 3])?;
        let slope = lennard_jones(1.25, [1.0; 2])[1];
        setting.check_to(
            &host(LennardJones::new().with_cutoff(2.5).accelerations(&far)?),
            &[slope, -slope, 0.0],
            1e-5,
        );
        // Wrapped in f32, the first would land on 2892 itself; in f64, the last would.
        let positions = [[-2.6e-5, 1.0], [1.25, 1.0], [2890.5, 1.0], [-1e-20, 2.5]];
        let atoms = setting.at_rest(&positions, &[1.0; 4])?.with_box(&[2892.0; 2])?;
        let want = reference(
            &atoms,
            |_, _, r| if r < 2.5 { lennard_jones(r, [1.0; 2]) } else { [0.0; 2] },
        )?;
        for method in [Method::Direct, Method::Cells] {
            // f32 has steps of 2.4e-4 at the far side of this box.
            check_law(
                &setting,
                &LennardJones::new().with_cutoff(2.5).with_method(method),
                &atoms,
                &want,
                100.0,
            )?;
        }
    }
    Ok(())
}

fn nist() -> Outcome {
    let published = [
        (1, 3.0, -4351.540195, -568.665465),
        (1, 4.0, -4467.495725, -1263.883372),
        (4, 3.0, -16.790321, -46.249197),
        (4, 4.0, -17.060453, -47.868828),
    ];
    for (number, cutoff, energy, virial) in published {
        let atoms: Bodies<Cpu> =
            BodiesFile::read(format!("{NIST}{number}.xyz"))?.into_bodies(DOUBLE)?;
        for method in [Method::Direct, Method::Cells] {
            let law = LennardJones::new().with_cutoff(cutoff).with_method(method);
            assert!((law.energies(&atoms)?.iter().sum::<f64>() - energy).abs() < 1e-6);
            assert!((law.virial(&atoms)? - virial).abs() < 1e-6);
        }
    }
    Ok(())
}

fn laws_add_up() -> Outcome {
    let bodies = Bodies::<Cpu>::from_slices(&[[1.0], [3.0]], &[[5.0], [0.0]], &[2.0, 4.0], DOUBLE)?;
    let trap = Field::new(|x| -x).with_potential(|x| x.clone() * x * 0.5);
    let sum = (Gravity::new(), vec![trap, Field::from_state(|_, v| -v)]);
    assert_close(&host(sum.accelerations(&bodies)?), &[-5.0, -3.5], 1e-15, "accelerations");
    assert_close(&sum.energies(&bodies)?, &[-2.0 + 1.0, -2.0 + 18.0], 1e-15, "energies");
    assert!(sum.uses_velocities());
    assert_refused(Field::new(|x| x.sum_dim(0)).accelerations(&bodies), &["[1, 1]", "[2, 1]"]);
    Ok(())
}

fn two_sets_make_the_whole() -> Outcome {
    let (all, law) = (
        Bodies::<Cpu>::galaxy_collision(1500, Key::new(1), DOUBLE)?,
        Gravity::new().with_softening(0.1),
    );
    let (first, second) = (all.slice(0..700)?, all.slice(700..1500)?);
    let [from_second, from_first] = law.accelerations_between(&first, &second)?;
    let parts =
        vec![law.accelerations(&first)? + from_second, law.accelerations(&second)? + from_first];
    assert_close(&host(Tensor::cat(parts, 0)), &host(law.accelerations(&all)?), 1e-13, "two sets");
    assert_eq!(first.join(&second)?.to_vecs()?, all.to_vecs()?);
    assert_refused(first.join(&second.with_names(["star"; 800])?), &["1500 bodies", "800 names"]);
    Ok(())
}

fn bad_settings() -> Outcome {
    let atoms = Bodies::<Cpu>::lj_fluid(32, Key::new(1), DOUBLE)?;
    let (law, named) = (LennardJones::new(), atoms.clone().with_species(["Kr"; 32])?);
    assert_refused(
        law.clone().with_cutoff(2.5).accelerations(&atoms),
        &["cutoff 2.5", "half the box"],
    );
    assert_refused(law.clone().with_cutoff(f64::NAN).energies(&atoms), &["cutoff"]);
    assert_refused(law.clone().with_parameters(-1.0, 1.0).energies(&atoms), &["σ is -1"]);
    assert_refused(law.clone().with_species("Ar", 1.0, 1.0).accelerations(&named), &["`Kr`"]);
    assert_refused(
        law.clone().with_species("Ar", 1.0, 1.0).accelerations(&atoms),
        &["with_species"],
    );
    assert_refused(
        law.clone().with_species("Kr", 1.0, 1.0).with_pair(["Kr", "kr"], 1.0, 1.0).energies(&named),
        &["`kr`"],
    );
    assert_refused(Coulomb::new().accelerations(&atoms), &["charges"]);
    assert_refused(atoms.clone().with_box(&[1.0, 1.0]), &["3 axes"]);
    assert_refused(atoms.clone().with_softenings(-atoms.masses()), &["body 0", "softenings"]);
    let light = Bodies::<Cpu>::from_slices(&[[0.0], [1.0]], &[[0.0]; 2], &[1.0, 0.0], DOUBLE)?;
    assert_refused(law.accelerations(&light), &["mass 0"]);
    Ok(())
}
