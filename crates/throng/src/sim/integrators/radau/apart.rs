//! Steps of their own for the systems of an ensemble, on their way to a common time.

use throng_math::steps::{Buffer, Stage, Stages};

use super::control::{self, Control, GROWTH, Limits, MAX_SWEEPS, RETREAT, largest};
use super::nodes::{self, FACTORIALS, NODES};
use super::sweep::{AT_NODE, FIRST, KEPT, Length, STEPS, change, weighted};
use crate::sim::integrators::Runner;
use crate::sim::integrators::scheme::{Conditions, STATE};
use crate::{Precision, Result};

/// With fewer systems than this, or fewer steps to go, leaving the others out does not pay.
const WORTH_LEAVING: (usize, f64) = (64, 16.0);

/// One system on its way.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Traveller {
    /// The step that it would take next, and the longest that it has taken.
    pub pace: [f64; 2],
    /// The time that it still has to go.
    pub left: f64,
    /// Why it goes no further, if it has not arrived.
    pub halt: Option<Halt>,
}

/// What ends a system's way.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Halt {
    /// It was told to stop.
    Told,
    /// Its step shrank to nothing, at the body of this place in it.
    Vanished(usize),
}

impl Traveller {
    pub(crate) fn is_moving(&self) -> bool {
        self.left != 0.0 && self.halt.is_none()
    }

    /// The way that is left, in equal steps, so that the last is no sliver.
    fn step(&self, max_dt: f64) -> f64 {
        if !self.is_moving() {
            return 0.0;
        }
        let step = self.left / (self.left.abs() / self.pace[0].abs().min(max_dt)).ceil().max(1.0);
        // What is taken from the time is then just what was gone.
        let exact = self.left - (self.left - step);
        if (exact - step).abs() < 0.1 * step.abs() { exact } else { step }
    }
}

/// Is called once the systems have taken steps of these lengths, which are 0 for some. It may halt any.
pub(crate) type Observer<'a> =
    &'a mut dyn FnMut(&mut dyn Runner, &[f64], &mut [Traveller]) -> Result<()>;

/// The stages before the sweeps, after them, and at the end of a step.
///
/// A step keeps the power series of its accelerations about its end. The next one scales that by the
/// ratio of their lengths, which it finds in the first buffer of a node.
fn lists(conditions: &Conditions) -> [Stages; 3] {
    let [mut before, mut after, mut end] = [(); 3].map(|()| conditions.stages(1.0));
    let [ratio, power] = AT_NODE;
    before.force(FIRST, STATE);
    before.sum(power, Some(ratio), []);
    for kept in KEPT.map(Buffer::own) {
        before.list.push(Stage::Scale { values: kept, factors: power });
        before.list.push(Stage::Scale { values: power, factors: ratio });
    }
    for (node, time) in NODES[1..].iter().enumerate() {
        let terms = KEPT.zip(1..).map(|(kept, power)| (Buffer::own(kept), time.powi(power)));
        before.sum(change(node), None, terms);
    }
    let series = nodes::series(1.0);
    after.sum(AT_NODE[1], Some(FIRST), weighted(series[0]));
    for (kept, &weights) in KEPT.zip(&series[1..]) {
        after.sum(Buffer::own(kept), None, weighted(weights));
    }
    Length::Own.end(&mut end);
    [before, after, end]
}

/// Takes each of the `travellers` to the end of its way, or all but a few that are far behind.
pub(crate) fn travel(
    limits: Limits,
    (runner, conditions): (&mut dyn Runner, &Conditions),
    travellers: &mut [Traveller],
    observer: Observer<'_>,
) -> Result<()> {
    let (control, count) = (Control::new(limits, conditions.precision)?, travellers.len());
    let ([before, after, end], mut sweep) = (lists(conditions), conditions.stages(1.0));
    let mut clear = conditions.stages(1.0);
    KEPT.for_each(|kept| clear.sum(Buffer::own(kept), None, []));
    runner.run(&clear, 1)?;
    Length::Own.sweep(&mut sweep, conditions.uses_velocities);
    // The step of each that predicts its next, or else 0.
    let (mut lasts, mut values) = (vec![0.0; count], Vec::new());
    loop {
        let moving = || travellers.iter().filter(|traveller| traveller.is_moving());
        let is_far = |one: &Traveller| one.left / one.step(limits.max_dt) > WORTH_LEAVING.1;
        let few = count >= WORTH_LEAVING.0 && 2 * moving().count() <= count;
        if moving().next().is_none() || (few && moving().any(is_far)) {
            return Ok(());
        }
        let mut steps: Vec<f64> = travellers.iter().map(|one| one.step(limits.max_dt)).collect();
        let ratio =
            |(step, last): (&f64, &f64)| Some(step / last).filter(|ratio| ratio.abs() <= GROWTH);
        let ratios: Vec<f64> =
            steps.iter().zip(&lasts).map(|both| ratio(both).unwrap_or(0.0)).collect();
        runner.fill(STEPS, &steps)?;
        runner.fill(AT_NODE[0], &ratios)?;
        runner.run(&before, 1)?;
        let sizes = settle((runner, conditions), &sweep, &control, &steps, &mut values)?;
        runner.run(&after, 1)?;
        runner.read(AT_NODE[1], 4, &mut values)?;
        let (length, mut is_changed) = (values.len() / 4, false);
        let each = length / count;
        for (system, one) in travellers.iter_mut().enumerate().filter(|(_, one)| one.is_moving()) {
            let dt = steps[system];
            let term = |order: usize, at: usize| {
                values[order * length + system * each + at] * FACTORIALS[order]
            };
            let components = |at: usize| [term(0, at), term(1, at), term(2, at), term(3, at)];
            let (factor, body) = sizes[system].map_or((RETREAT, 0), |size| {
                control.factor(dt, ([each, conditions.dimension], size), components)
            });
            let [next, longest] = &mut one.pace;
            // A step that was cut short to arrive says nothing against a longer one.
            let kept = if factor < GROWTH { 0.0 } else { next.abs() };
            *next = (dt.abs() * factor.min(GROWTH)).max(kept).copysign(dt);
            if control::has_vanished(dt, factor, longest.max(one.left.abs())) {
                one.halt = Some(Halt::Vanished(body));
            }
            if factor < 1.0 / GROWTH || one.halt.is_some() {
                (steps[system], lasts[system], is_changed) = (0.0, 0.0, true);
                continue;
            }
            // In f32, carrying the polynomial on magnifies its round-off past any use.
            lasts[system] = if conditions.precision == Precision::F64 { dt } else { 0.0 };
            (*longest, one.left) = (longest.max(dt.abs()), one.left - dt);
        }
        if is_changed {
            runner.fill(STEPS, &steps)?;
        }
        runner.run(&end, 1)?;
        observer(runner, &steps, travellers)?;
    }
}

/// Sweeps until all systems that have a step have settled. Gives the size of the accelerations of each that has.
fn settle(
    (runner, conditions): (&mut dyn Runner, &Conditions),
    sweep: &Stages,
    control: &Control,
    steps: &[f64],
    values: &mut Vec<f64>,
) -> Result<Vec<Option<f64>>> {
    runner.read(FIRST, 1, values)?;
    let (length, each) = (values.len(), values.len() / steps.len());
    let firsts: Vec<f64> = values.chunks_exact(each).map(largest).collect();
    let mut sizes: Vec<_> = steps.iter().map(|&step| (step == 0.0).then_some(0.0)).collect();
    let mut gaps = vec![f64::INFINITY; steps.len()];
    for _ in 0..MAX_SWEEPS {
        runner.run(sweep, 1)?;
        runner.read(change(6), 2, values)?;
        control::check_finite(values, length, conditions.dimension)?;
        for (system, settled) in sizes.iter_mut().enumerate().filter(|(_, size)| size.is_none()) {
            let [last, gap] =
                [0, length].map(|start| largest(&values[start + system * each..][..each]));
            let size = firsts[system].max(last);
            let before = std::mem::replace(&mut gaps[system], gap);
            *settled = control.has_settled(size, gap, before).then_some(size);
        }
        if !sizes.contains(&None) {
            break;
        }
    }
    Ok(sizes)
}
