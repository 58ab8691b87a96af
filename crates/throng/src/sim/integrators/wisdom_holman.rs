//! The map of Wisdom and Holman (1991) in Jacobi's coordinates, with the correctors of Wisdom,
//! Holman and Touma (1996).

use std::ops::Range;

use burn::tensor::Tensor;
use throng_math::steps::{Buffer, Stage, Stages, Table};

use super::scheme::{self, Conditions, Needs, Rule, STATE, Scheme};
use super::{Bodies, ForceLaw, Integrator, Record, Runner};
use crate::backend::upload;
use crate::{Result, ThrongBackend};

/// For planets: each body follows its Kepler orbit exactly, and is kicked by all other forces.
///
/// The first body of each system must be the dominant mass. List the planets from the inside
/// out; test bodies may stand anywhere. The force must hold [`Gravity`](crate::sim::Gravity), and may
/// hold any other law. A step of a twentieth of the shortest period is usual. Close encounters
/// between planets need [`Radau15`](super::Radau15).
///
/// It is symplectic and takes one force a step. With planets of a mass ε times the star's, the error goes
/// with ε² dt². The steps go on in a state of their own, so looking at a run does not change it,
/// but each look costs ten steps.
///
/// ```
/// use throng::prelude::*;
/// use throng::sim::WisdomHolman;
///
/// let planets = Bodies::<Cpu>::solar_system((&Default::default(), Precision::F64))?;
/// let mut sim = Simulation::new(planets, Gravity::new(), WisdomHolman::new(0.01))?;
/// let before = sim.energy()?;
/// sim.run_until(100.0)?;
/// assert!((sim.energy()? / before - 1.0).abs() < 1e-11);
/// # Ok::<(), throng::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct WisdomHolman<B: ThrongBackend> {
    rule: Map,
    carried: Vec<Tensor<B, 2>>,
}

impl<B: ThrongBackend> WisdomHolman<B> {
    /// Steps of length `dt`.
    pub fn new(dt: f64) -> Self {
        Self {
            rule: Map { dt, corrects: true, mapped: None, is_behind: false },
            carried: Vec::new(),
        }
    }

    /// Leaves the correctors out. A look then costs less than a step, and the error goes with ε dt².
    pub fn without_correctors(mut self) -> Self {
        self.rule.corrects = false;
        self
    }
}

impl<B: ThrongBackend> Integrator<B> for WisdomHolman<B> {
    fn dt(&self) -> f64 {
        self.rule.dt
    }

    /// Outside a simulation, each step starts afresh from the bodies that it is given.
    fn step(
        &mut self,
        bodies: &Bodies<B>,
        force: &dyn ForceLaw<B>,
        dt: f64,
    ) -> Result<(Bodies<B>, f64)> {
        self.reset();
        scheme::step(&mut self.rule.clone(), &mut Vec::new(), bodies, force, dt)
    }

    fn reset(&mut self) {
        self.rule.restart();
        self.carried.clear();
    }

    fn order(&self) -> Option<u32> {
        Some(2)
    }

    fn record(&self) -> Result<Record> {
        scheme::record(&self.rule, &self.carried)
    }

    #[inline(never)]
    fn restore(&mut self, record: &Record, bodies: &Bodies<B>) -> Result<()> {
        self.reset();
        let (step, shape) = (record.state("step", 1)?[0], bodies.positions().dims());
        if step.is_normal() && !bodies.is_empty() {
            let parts =
                record.state("jacobi", 2 * shape[0] * shape[1])?.chunks(shape[0] * shape[1]);
            self.carried =
                parts.map(|part| upload(part.to_vec(), shape, &bodies.placement())).collect();
            self.rule.mapped = Some(step);
        }
        Ok(())
    }

    fn built_in_scheme(&self) -> Option<Scheme<B>> {
        Some(Scheme::new(&self.rule, &self.carried))
    }
}

/// The accelerations, and Jacobi's.
const RATES: [Buffer; 2] = [Buffer::own(0), Buffer::own(1)];
/// The map's own positions and velocities, just after a kick: half a step before the bodies' time.
const MAPPED: Range<usize> = 2..4;
const OWN: [Buffer; 2] = [Buffer::own(MAPPED.start), Buffer::own(MAPPED.start + 1)];
/// A copy of those, on its way to or from the bodies'.
const COPY: [Buffer; 2] = [Buffer::own(4), Buffer::own(5)];
/// The positions and the velocities that a force sees.
const SEEN: [Buffer; 2] = [Buffer::own(6), Buffer::own(7)];
const NEEDS: Needs =
    Needs { buffers: 8, adaptive: false, noise: false, orbits: true, looks_out: true };
const TABLE: Table = NEEDS.table();

/// The map's kicks add up a perturbation by the midpoint rule. What that rule misses at the end
/// of an integral is the series L/24 − 7 L³/5760 + … = 1/L − 1/(2 sinh(L/2)) in L = dt d/dt. Kicks of
/// ± these weights, at ± multiples of [`SPACING`] steps from the end, match it up to L⁹.
const WEIGHTS: [f64; 5] = [
    0.161_428_690_531_256_89,
    -0.088_476_454_225_396_13,
    0.029_269_217_192_309_59,
    -0.005_670_845_592_992_258,
    0.000_496_656_409_581_795_4,
];
const SPACING: f64 = 0.4;

#[derive(Clone, Debug)]
struct Map {
    dt: f64,
    corrects: bool,
    /// The step that its own state is for, if it has one.
    mapped: Option<f64>,
    is_behind: bool,
}

fn jacobi(stages: &mut Stages, to: Buffer, from: Buffer, back: bool) {
    stages.list.push(Stage::Jacobi { to, from, back, table: TABLE });
}

/// Adds a kick of length `dt` by all but the pull of the orbits. See [`Conditions::kick`] for its rounds.
fn kick(stages: &mut Stages, conditions: &Conditions, [x, v]: [Buffer; 2], dt: f64) {
    if conditions.is_keplerian {
        return;
    }
    let ([rate, perturbation], moving) = (RATES, conditions.uses_velocities);
    jacobi(stages, SEEN[0], x, true);
    for round in 0..if moving { 4 } else { 1 } {
        if moving {
            stages.sum(rate, Some(v), (round > 0).then_some((perturbation, 0.5 * dt)));
            jacobi(stages, SEEN[1], rate, true);
        }
        stages.force(rate, [SEEN[0], if moving { SEEN[1] } else { v }]);
        jacobi(stages, perturbation, rate, false);
        stages.list.push(Stage::Perturbation {
            accelerations: perturbation,
            positions: x,
            table: TABLE,
        });
    }
    if v == OWN[1] {
        conditions.watch(stages, [perturbation, v], dt);
    }
    stages.sum(v, Some(v), [(perturbation, dt)]);
}

/// Adds the way from a state that is `ahead` of the bodies' time to theirs.
fn arrive(stages: &mut Stages, from: [Buffer; 2], ahead: f64) {
    stages.kepler(COPY, from, -ahead, TABLE);
    STATE.into_iter().zip(COPY).for_each(|(to, from)| jacobi(stages, to, from, true));
}

impl Map {
    /// Takes the copy, which is `ahead` of the bodies' time, through the corrector for steps of `dt`, or
    /// through its `inverse`. Gives how far ahead it then is.
    fn correct(
        &self,
        runner: &mut dyn Runner,
        conditions: &Conditions,
        (dt, inverse): (f64, bool),
        mut ahead: f64,
    ) -> Result<f64> {
        let pairs = if self.corrects && !conditions.is_keplerian { WEIGHTS.len() } else { 0 };
        // Every pair has the same stages, and so on a GPU the same kernel.
        for pair in (0..pairs).map(|at| if inverse { pairs - 1 - at } else { at }) {
            let mut stages = Stages { elapsed: ahead, ..conditions.stages(dt) };
            let (moment, length) = ((pair + 1) as f64 * SPACING * dt, WEIGHTS[pair] * dt);
            for side in [1.0, -1.0] {
                let there = side * if inverse { -moment } else { moment };
                stages.kepler(COPY, COPY, there - ahead, TABLE);
                kick(&mut stages, conditions, COPY, side * length);
                ahead = there;
            }
            runner.run(&stages, 1)?;
        }
        Ok(ahead)
    }

    /// Makes its own state for steps of `dt` from the bodies'.
    fn enter(&mut self, runner: &mut dyn Runner, conditions: &Conditions, dt: f64) -> Result<()> {
        let mut stages = conditions.stages(dt);
        COPY.into_iter().zip(STATE).for_each(|(to, from)| jacobi(&mut stages, to, from, false));
        // A compensated sum would gain nothing beside the rounding of the orbits.
        for residual in Buffer::RESIDUALS.into_iter().filter(|_| conditions.compensated) {
            stages.sum(residual, None, []);
        }
        runner.run(&stages, 1)?;
        let ahead = self.correct(runner, conditions, (dt, true), 0.0)?;
        stages.clear();
        stages.kepler(OWN, COPY, -0.5 * dt - ahead, TABLE);
        self.mapped = Some(dt);
        runner.run(&stages, 1)
    }
}

impl Rule for Map {
    fn boxed(&self) -> Box<dyn Rule> {
        Box::new(self.clone())
    }

    fn dt(&self) -> f64 {
        self.dt
    }

    fn needs(&self) -> Needs {
        NEEDS
    }

    fn carried(&self) -> Range<usize> {
        if self.mapped.is_some() { MAPPED } else { 0..0 }
    }

    fn restart(&mut self) {
        (self.mapped, self.is_behind) = (None, false);
    }

    fn is_behind(&self) -> bool {
        self.is_behind
    }

    fn show(
        &mut self,
        runner: &mut dyn Runner,
        conditions: &Conditions,
        roughly: bool,
    ) -> Result<()> {
        let Some(dt) = self.mapped.filter(|_| roughly || self.is_behind) else { return Ok(()) };
        let (mut stages, mut ahead) = (conditions.stages(dt), -0.5 * dt);
        if !roughly {
            COPY.into_iter().zip(OWN).for_each(|(to, from)| stages.sum(to, Some(from), []));
            runner.run(&stages, 1)?;
            ahead = self.correct(runner, conditions, (dt, false), ahead)?;
            stages.clear();
        }
        arrive(&mut stages, if roughly { OWN } else { COPY }, ahead);
        self.is_behind = roughly;
        runner.run(&stages, 1)
    }

    fn advance(
        &mut self,
        runner: &mut dyn Runner,
        conditions: &Conditions,
        dt: f64,
        steps: u64,
    ) -> Result<f64> {
        // A corrector is for one length of step.
        if self.mapped != Some(dt) {
            self.show(runner, conditions, false)?;
            self.enter(runner, conditions, dt)?;
        }
        let mut stages = Stages { elapsed: -0.5 * dt, ..conditions.stages(dt) };
        stages.kepler(OWN, OWN, dt, TABLE);
        kick(&mut stages, conditions, OWN, dt);
        if conditions.lookout.is_some() {
            arrive(&mut stages, OWN, -0.5 * dt);
            conditions.look_out(&mut stages, NEEDS, dt);
        }
        self.is_behind = true;
        runner.run(&stages, steps).map(|()| dt)
    }

    fn record(&self, carried: &dyn Fn() -> Result<Vec<f64>>) -> Result<Record> {
        Ok(Record::new("wisdom-holman")
            .with_setting("dt", self.dt)
            .with_setting("use of correctors", self.corrects)
            .with_state("step", vec![self.mapped.unwrap_or(0.0)])
            .with_state("jacobi", carried()?))
    }
}
