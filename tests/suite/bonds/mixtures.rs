//! Exclusions, cutoffs by species, tail corrections and virials.

use std::f64::consts::PI;

use rand::RngExt;
use throng::Result;
use throng::prelude::*;
use throng::sim::{BodiesFile, Coulomb, Field, LennardJones, PairLaw, Potential};

use crate::harness::{Outcome, Suite};
use crate::laws::{check_law, jostled, lennard_jones, reference};
use crate::support::{DOUBLE, assert_close, assert_refused, fused, host, numbers, root, settings};

fn nist_file(number: usize) -> String {
    root().join(format!("../shared/cases/nist-lj-{number}.xyz")).display().to_string()
}

pub fn register(suite: &mut Suite) {
    on_backends!(suite, [ndarray, wgpu, cuda]: excluded_pairs_count_for_nothing, cutoffs_by_species);
    on_backends!(suite, [ndarray, wgpu, cuda]: virials_match_a_loop);
    once!(suite, tails_match_a_quadrature, two_sets_make_the_whole, bad_settings);
    if std::path::Path::new(&nist_file(1)).exists() {
        on_backends!(suite, [ndarray, wgpu, cuda]: nist_with_a_tail);
    } else {
        let body = || nist_with_a_tail::<Cpu>(DOUBLE.0);
        suite.add_with_file("bonds::mixtures::nist_with_a_tail", &nist_file(1), body);
    }
}

/// A user's copy of the built-in law.
#[derive(Clone)]
struct Twelve;

impl Radial for Twelve {
    #[inline]
    fn eval<R: Real>(&self, r2: R, []: [R; 0]) -> R {
        let sixth = r2.recip().powi(3);
        (sixth - 1.0) * sixth * 4.0
    }
}

/// σ, ε and the cutoff of the species A and B, in Kob and Andersen's mixture.
const TABLE: [[[f64; 3]; 2]; 2] =
    [[[1.0, 1.0, 2.5], [0.8, 1.5, 2.0]], [[0.8, 1.5, 2.0], [0.88, 0.5, 2.2]]];

fn mixture() -> LennardJones {
    let law = LennardJones::new().with_species("A", 1.0, 1.0).with_species("B", 0.88, 0.5);
    let law = law.with_pair(["A", "B"], 0.8, 1.5).with_cutoff(2.5);
    law.with_pair_cutoff(["B", "A"], 2.0).with_pair_cutoff(["B", "B"], 2.2)
}

fn kind(atom: usize) -> usize {
    usize::from(atom.is_multiple_of(3))
}

fn labelled<B: ThrongBackend>(atoms: Bodies<B>) -> Result<Bodies<B>> {
    let count = atoms.len();
    atoms.with_species((0..count).map(|atom| ["A", "B"][kind(atom)]))
}

/// The energy of a pair, less `shift` times that at the cutoff, and its slope.
fn cut(r: f64, [sigma, epsilon, cutoff]: [f64; 3], shift: f64) -> [f64; 2] {
    let [[energy, slope], [edge, _]] = [r, cutoff].map(|r| lennard_jones(r, [sigma, epsilon]));
    if r < cutoff { [energy - shift * edge, slope] } else { [0.0; 2] }
}

fn virial<B: ThrongBackend>(
    bodies: &Bodies<B>,
    pair: impl Fn(usize, usize, f64) -> [f64; 2],
) -> Result<f64> {
    Ok(reference(bodies, |i, j, r| [-r * pair(i, j, r)[1], 0.0])?[1].iter().sum())
}

fn excluded_pairs_count_for_nothing<B: ThrongBackend>(device: &B::Device) -> Outcome {
    let mut rng = Key::new(5).rng();
    let mut pairs: Vec<_> = (0..200).map(|_| [(); 2].map(|()| rng.random_range(0..108))).collect();
    pairs.retain(|[a, b]| a != b);
    pairs.extend((1..108).map(|atom| [atom, atom - 1]));
    let kept = |i, j, pair| match pairs.contains(&[i, j]) || pairs.contains(&[j, i]) {
        true => [0.0; 2],
        false => pair,
    };
    for setting in settings::<B>(device) {
        let atoms = labelled(jostled(&setting, 108)?)?;
        let one = reference(&atoms, |i, j, r| kept(i, j, cut(r, TABLE[0][0], 0.0)))?;
        let two = reference(&atoms, |i, j, r| kept(i, j, cut(r, TABLE[kind(i)][kind(j)], 0.0)))?;
        for method in [Method::Direct, Method::Cells] {
            let plain = LennardJones::new().with_cutoff(2.5);
            for (law, want) in [(plain, &one), (mixture(), &two)] {
                let law = law.with_exclusions(&pairs[..50]).with_exclusions(&pairs[40..]);
                check_law(&setting, &law.with_method(method), &atoms, want, 7.0)?;
            }
            let own = Potential::new(Twelve, []).with_cutoff(2.5).with_method(method);
            check_law(&setting, &own.with_exclusions(&pairs), &atoms, &one, 7.0)?;
        }

        // They may even coincide, in a run too.
        let three = setting.at_rest(&[[0.0], [0.0], [1.25]], &[1.0; 3])?;
        let law = LennardJones::new().with_exclusions(&[[1, 0]]);
        let mut sim = Simulation::new(three, law, Leapfrog::new(0.125))?;
        sim.step()?;
        let kick = 0.125 * lennard_jones(1.25, [1.0; 2])[1];
        setting.check(&host(sim.bodies().velocities()), &[kick, kick, -2.0 * kick]);
    }
    Ok(())
}

fn cutoffs_by_species<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in settings::<B>(device) {
        for (apart, want) in [(2.1, -0.010770907), (2.3, 0.0)] {
            let two = setting.at_rest(&[[0.0], [apart]], &[1.0; 2])?.with_species(["B"; 2])?;
            let energy: f64 = mixture().energies(&two)?.iter().sum();
            setting.check_to(&[energy], &[want], setting.pick(2e-6, 1e-7));
        }
        let atoms = labelled(jostled(&setting, 108)?)?;
        let pair = |i, j, r| cut(r, TABLE[kind(i)][kind(j)], 1.0);
        for method in [Method::Direct, Method::Cells] {
            let law = mixture().with_shift().with_method(method);
            check_law(&setting, &law, &atoms, &reference(&atoms, pair)?, 7.0)?;
            let tolerance = setting.pick(1.4e-5, 7e-13);
            setting.check_to(&[law.virial(&atoms)?], &[virial(&atoms, pair)?], tolerance);
        }

        // Pairs of A have no cutoff at all.
        let few = labelled(setting.at_rest(&[[0.0], [1.0], [4.0], [5.5]], &[1.0; 4])?)?;
        let want = reference(&few, |i, j, r| match [kind(i), kind(j)] {
            [0, 0] => lennard_jones(r, [1.0; 2]),
            [a, b] => cut(r, TABLE[a][b], 1.0),
        })?;
        check_law(&setting, &mixture().with_cutoff(f64::INFINITY).with_shift(), &few, &want, 7.0)?;
    }
    Ok(())
}

fn nist_with_a_tail<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in fused::<B>(device) {
        for (number, energy, virial) in
            [(1, -4351.540195, -568.665465), (4, -16.790321, -46.249197)]
        {
            let atoms: Bodies<B> =
                BodiesFile::read(nist_file(number))?.into_bodies(setting.on())?;
            for method in [Method::Direct, Method::Cells] {
                let law = LennardJones::new().with_cutoff(3.0).with_method(method);
                let got: f64 = law.energies(&atoms)?.iter().sum();
                setting.check_to(&[got], &[energy], setting.pick(2e-6, 5e-8));
                // The virial is what is left of far larger terms of both signs.
                setting.check_to(&[law.virial(&atoms)?], &[virial], setting.pick(5e-5, 2e-8));
                if number == 1 {
                    let whole: f64 = law.with_tail_correction().energies(&atoms)?.iter().sum();
                    assert!((whole - got + 198.488884).abs() < 1e-6, "{}", whole - got);
                }
            }
        }
    }
    Ok(())
}

fn tails_match_a_quadrature() -> Outcome {
    let setting = fused::<Cpu>(DOUBLE.0).last().expect("there is f64");
    let flat = setting.at_rest(&[[0.0, 0.0], [1.0, 0.0], [0.0, 1.5], [3.0, 3.0]], &[1.0; 4])?;
    for atoms in [jostled(&setting, 108)?, flat.with_box(&[6.0, 7.0])?] {
        let atoms = labelled(atoms)?;
        let volume: f64 = atoms.box_sides().expect("it has a box").iter().product();
        let shell = |r: f64| if atoms.dimension() == 2 { 2.0 * PI * r } else { 4.0 * PI * r * r };
        let count = |of| (0..atoms.len()).filter(|&atom| kind(atom) == of).count() as f64;
        let mut want = [0.0; 2];
        for [a, b] in [[0, 0], [0, 1], [1, 0], [1, 1]] {
            // The midpoint rule in cutoff / r.
            let [sigma, epsilon, cutoff] = TABLE[a][b];
            for t in (0..10_000).map(|step| (f64::from(step) + 0.5) * 1e-4) {
                let (r, density) = (cutoff / t, 0.5 * count(a) * count(b) / volume);
                let ([energy, slope], pairs) =
                    (lennard_jones(r, [sigma, epsilon]), density * shell(r) * r / t * 1e-4);
                want = [want[0] + pairs * energy, want[1] - pairs * r * slope];
            }
        }
        let (plain, whole) = (mixture(), mixture().with_tail_correction());
        let both = |law: &LennardJones| -> Result<[f64; 2]> {
            Ok([law.energies(&atoms)?.iter().sum(), ForceLaw::virial(law, &atoms)?])
        };
        let [without, with] = [both(&plain)?, both(&whole)?];
        assert_close(&[with[0] - without[0], with[1] - without[1]], &want, 1e-7, "the tail");
        assert_eq!(host(whole.accelerations(&atoms)?), host(plain.accelerations(&atoms)?));
    }
    Ok(())
}

/// As between two ranks, of which one has a single species.
fn two_sets_make_the_whole() -> Outcome {
    let atoms = labelled(Bodies::<Cpu>::lj_fluid(108, Key::new(1), DOUBLE)?)?;
    let (sets, law) =
        ([atoms.slice(0..106)?, atoms.slice(106..108)?], mixture().with_tail_correction());
    let mut parts = Vec::new();
    for (own, other) in [(&sets[0], &sets[1]), (&sets[1], &sets[0])] {
        let both = law.energies(own)?.into_iter().zip(law.energies_from(own, other)?);
        parts.extend(both.map(|(within, across)| within + across));
    }
    assert_close(&parts, &law.energies(&atoms)?, 1e-13, "two sets");
    let law = law.with_exclusions(&[[0, 1]]);
    assert_refused(law.energies_from(&sets[0], &sets[1]), &["exclusions", "MPI"]);
    assert_refused(law.accelerations_between(&sets[0], &sets[1]), &["exclusions", "MPI"]);
    Ok(())
}

fn virials_match_a_loop<B: ThrongBackend>(device: &B::Device) -> Outcome {
    for setting in settings::<B>(device) {
        let charges: Vec<f64> = numbers(108, 4).iter().map(|x| x + 0.5).collect();
        let atoms = jostled(&setting, 108)?.with_charges(setting.vector(&charges))?;
        let masses = host(atoms.masses());
        let slope = |strength: f64, r: f64, e2: f64| [0.0, -strength * r / (r * r + e2).powf(1.5)];

        let gravity = virial(&atoms, |i, j, r| slope(-2.0 * masses[i] * masses[j], r, 0.25))?;
        let law = Gravity::new().with_constant(2.0).with_softening(0.5);
        setting.check(&[law.virial(&atoms)?], &[gravity]);
        let trap = Field::from_potential(|[x, y, z], _| x * x + y * y + z * z);
        setting.check(&[(law, trap).virial(&atoms)?], &[gravity]);

        let soft = atoms.clone().with_softenings(setting.vector(&[0.75; 108]))?;
        let coulomb = virial(&soft, |i, j, r| slope(charges[i] * charges[j], r, 0.5625))?;
        setting.check(&[Coulomb::new().virial(&soft)?], &[coulomb]);

        let own = Potential::new(Twelve, []).with_cutoff(2.5).times_masses();
        let want = virial(&atoms, |i, j, r| cut(r, [1.0, masses[i] * masses[j], 2.5], 0.0))?;
        setting.check_to(&[own.virial(&atoms)?], &[want], setting.pick(1.4e-5, 7e-13));
    }
    Ok(())
}

fn bad_settings() -> Outcome {
    let atoms = labelled(Bodies::<Cpu>::lj_fluid(108, Key::new(1), DOUBLE)?)?;
    let refused = |law: LennardJones, words: &[&str]| assert_refused(law.energies(&atoms), words);
    refused(mixture().with_exclusions(&[[0, 108]]), &["[0, 108]", "not there"]);
    refused(mixture().with_exclusions(&[[4, 4]]), &["[4, 4]", "itself"]);
    refused(mixture().with_pair_cutoff(["A", "b"], 2.0), &["`b`", "spelling"]);
    refused(mixture().with_pair_cutoff(["A", "B"], -1.0), &["`A` with `B`", "-1"]);
    refused(mixture().with_pair_cutoff(["A", "B"], 3.0), &["cutoff 3", "half the box"]);
    refused(mixture().with_tail_correction().with_shift(), &["tail", "shift"]);
    refused(LennardJones::new().with_tail_correction(), &["tail", "cutoff"]);
    let slab = atoms.clone().with_box(&[6.0, 6.0, f64::INFINITY])?;
    assert_refused(mixture().with_tail_correction().energies(&slab), &["tail", "open axis"]);

    let saved = Simulation::new(atoms.clone(), mixture(), Leapfrog::new(0.1))?.checkpoint()?;
    let resume = |law| Simulation::<Cpu, _, _>::resume(&saved, law, Leapfrog::new(0.1), DOUBLE.0);
    assert_refused(resume(mixture().with_tail_correction()), &["tail correction"]);
    assert_refused(resume(mixture().with_pair_cutoff(["B", "B"], 2.0)), &["`B`, `B`"]);
    Ok(())
}
