//! Forces from outside, as formulas or as tensor operations.

use std::fmt;
use std::sync::Arc;

use burn::tensor::Tensor;
use throng_math::program::Trace;
use throng_math::rows::{By, Seeds, Shape, trace_row};
use throng_math::steps::{reads_time, reads_velocities};

use super::{Bodies, ForceLaw, ForceTerm, Record};
use crate::backend::{formula_error, read, refit};
use crate::formula::{Output, Row, Traced};
use crate::parameters::Given;
use crate::rows::Rows;
use crate::{Error, ExecutionPath, Result, ThrongBackend};

/// The most rounds of loops in a formula that runs within a step's own kernel.
const MAX_ROUNDS: u64 = 256;

/// A row formula of a body's position and velocity, whose one parameter is the time.
#[derive(Clone)]
pub struct Formula {
    dimension: usize,
    trace: Result<Trace, String>,
}

impl Formula {
    fn new<const D: usize, O: Output<Traced>>(
        function: impl FnOnce([Traced; D], [Traced; D], Traced) -> O,
    ) -> Self {
        let trace = trace_row(Shape::default(), |row| {
            let [positions, velocities] =
                [0, D].map(|first| std::array::from_fn(|axis| row.column(first + axis)));
            function(positions, velocities, row.parameter(0))
        });
        Self { dimension: D, trace }
    }

    /// The program, if it can run on `bodies`.
    pub(crate) fn program<B: ThrongBackend>(&self, bodies: &Bodies<B>) -> Result<&Trace> {
        if self.dimension != bodies.dimension() {
            return Err(Error::Shape(format!(
                "the field's formula is in {} dimensions, but the bodies are in {}",
                self.dimension,
                bodies.dimension()
            )));
        }
        self.trace.as_ref().map_err(|reason| formula_error("field", reason))
    }

    /// Whether it changes with time.
    pub(crate) fn is_timed(&self) -> bool {
        self.is(reads_time)
    }

    fn is(&self, test: impl Fn(&Trace) -> bool) -> bool {
        self.trace.as_ref().is_ok_and(test)
    }
}

type OnTensors<B> = Arc<dyn Fn(Tensor<B, 2>, Tensor<B, 2>) -> Tensor<B, 2> + Send + Sync>;

/// Some numbers for each body, from its state.
#[derive(Clone)]
enum Function<B: ThrongBackend> {
    Formula(Formula),
    Tensors(OnTensors<B>),
}

impl<B: ThrongBackend> Function<B> {
    fn of(&self, bodies: &Bodies<B>) -> Result<Tensor<B, 2>> {
        let formula = match self {
            Self::Tensors(function) => {
                return Ok(function(bodies.positions(), bodies.velocities()));
            }
            Self::Formula(formula) => formula,
        };
        let (trace, rows) = (
            formula.program(bodies)?.clone(),
            Rows::new((bodies.positions(), bodies.velocities()))?,
        );
        let rows =
            if bodies.path() == ExecutionPath::Generic { rows.force_generic() } else { rows };
        rows.apply(
            "field",
            2 * formula.dimension,
            Ok(trace),
            None,
            Given::Numbers(vec![bodies.time()]),
        )
        .collect()
    }
}

/// An acceleration that each body feels on its own, such as a trap, drag or a magnetic field.
///
/// As a formula, it runs within a simulation's blocks of steps. As tensor operations it can use all
/// of Burn, such as a network, and each evaluation is a pause in those.
///
/// ```
/// use throng::prelude::*;
/// use throng::sim::Field;
///
/// let trap = Field::from_potential(|[x, y, z], _time| 0.5 * (x * x + y * y + z * z));
/// let drag = Field::from_fn(|_, v: [_; 3], _| v.map(|v| -0.1 * v));
/// let bodies = Bodies::<Cpu>::plummer(50, Key::new(7), &Default::default())?;
/// let mut sim = Simulation::new(bodies, (Gravity::new().with_softening(0.1), (trap, drag)), Leapfrog::new(0.01))?;
/// let before = sim.energy()?;
/// sim.run(100)?;
/// assert!(sim.energy()? < before);
/// # Ok::<(), throng::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Field<B: ThrongBackend> {
    law: Function<B>,
    potential: Option<Function<B>>,
    uses_velocities: bool,
}

impl<B: ThrongBackend> fmt::Debug for Field<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Field")
            .field("uses_velocities", &self.uses_velocities)
            .finish_non_exhaustive()
    }
}

impl<B: ThrongBackend> Field<B> {
    /// A body's acceleration as a formula of its position, its velocity and the time. What
    /// [`from_state`](Self::from_state) says holds if it reads the velocity.
    pub fn from_fn<const D: usize>(
        law: impl FnOnce([Traced; D], [Traced; D], Traced) -> [Traced; D],
    ) -> Self {
        let law = Formula::new(law);
        let uses_velocities = law.is(|trace| reads_velocities(trace, D));
        Self { law: Function::Formula(law), potential: None, uses_velocities }
    }

    /// The potential energy per unit of mass as a formula of a body's position and the time. The
    /// acceleration is minus its gradient, which is derived for you.
    pub fn from_potential<const D: usize>(
        potential: impl FnOnce([Traced; D], Traced) -> Traced,
    ) -> Self {
        let potential = Formula::new(|position, _, time| potential(position, time));
        let (downhill, by) = (Seeds::Linear(&[[-1.0, 0.0, 0.0]]), By::Columns(&[true; D]));
        let trace = potential.trace.clone().and_then(|trace| trace.row_gradient(downhill, by));
        let law = Function::Formula(Formula { dimension: D, trace });
        Self { law, potential: Some(Function::Formula(potential)), uses_velocities: false }
    }

    /// The accelerations `[n, d]` as tensor operations on the positions.
    pub fn new(law: impl Fn(Tensor<B, 2>) -> Tensor<B, 2> + Send + Sync + 'static) -> Self {
        Self {
            law: Function::Tensors(Arc::new(move |positions, _| law(positions))),
            potential: None,
            uses_velocities: false,
        }
    }

    /// The accelerations as a function of the positions and the velocities. To keep their order,
    /// the rules that kick and drift then evaluate the whole force four times in each kick.
    pub fn from_state(
        law: impl Fn(Tensor<B, 2>, Tensor<B, 2>) -> Tensor<B, 2> + Send + Sync + 'static,
    ) -> Self {
        Self { law: Function::Tensors(Arc::new(law)), potential: None, uses_velocities: true }
    }

    /// Gives the potential energy per unit of mass, `[n, 1]`, as a function of the positions.
    /// Without it, the field adds nothing to the energy.
    pub fn with_potential(
        self,
        potential: impl Fn(Tensor<B, 2>) -> Tensor<B, 2> + Send + Sync + 'static,
    ) -> Self {
        Self {
            potential: Some(Function::Tensors(Arc::new(move |positions, _| potential(positions)))),
            ..self
        }
    }

    /// The accelerations of at least one body, whether they are finite or not.
    pub(crate) fn unchecked(&self, bodies: &Bodies<B>) -> Result<Tensor<B, 2>> {
        let accelerations = self.law.of(bodies)?;
        bodies
            .check_rows("the field's tensor of accelerations", &accelerations)
            .map(|()| accelerations)
    }

    /// Whether the energy should stay the same under this field.
    pub(crate) fn is_conservative(&self) -> bool {
        let changes = |function: &Function<B>| matches!(function, Function::Formula(formula) if formula.is(reads_time));
        self.potential.as_ref().is_some_and(|potential| !changes(potential))
            && !self.uses_velocities
            && !changes(&self.law)
    }

    /// Its formula, if it has one that can run within a step's own kernel.
    pub(crate) fn short_formula(&self) -> Option<&Formula> {
        match &self.law {
            Function::Formula(formula) if formula.is(|trace| trace.rounds() <= MAX_ROUNDS) => {
                Some(formula)
            }
            _ => None,
        }
    }
}

impl<B: ThrongBackend> ForceLaw<B> for Field<B> {
    #[inline(never)]
    fn accelerations(&self, bodies: &Bodies<B>) -> Result<Tensor<B, 2>> {
        if bodies.is_empty() {
            return Ok(refit(bodies.positions(), [0, bodies.dimension()]));
        }
        bodies.finite("acceleration", self.unchecked(bodies)?)
    }

    #[inline(never)]
    fn energies(&self, bodies: &Bodies<B>) -> Result<Vec<f64>> {
        let Some(potential) = self.potential.as_ref().filter(|_| !bodies.is_empty()) else {
            return Ok(vec![0.0; bodies.len()]);
        };
        let depths = potential.of(bodies)?;
        if depths.dims() != [bodies.len(), 1] {
            return Err(Error::Shape(format!(
                "the field's potential is {:?}, but must be [{}, 1]",
                depths.dims(),
                bodies.len()
            )));
        }
        let depths = read(bodies.finite("energy", depths)?)?;
        Ok(depths
            .into_iter()
            .zip(read(bodies.masses())?)
            .map(|(depth, mass)| mass * depth)
            .collect())
    }

    /// A force from outside acts between no pairs, so it adds nothing.
    fn virial(&self, _bodies: &Bodies<B>) -> Result<f64> {
        Ok(0.0)
    }

    fn uses_velocities(&self) -> bool {
        self.uses_velocities
    }

    /// Of a formula, only the numbers that it captured can be kept.
    fn record(&self) -> Result<Record> {
        let record = Record::new("field");
        let numbers = match self
            .potential
            .iter()
            .chain([&self.law])
            .find(|it| matches!(it, Function::Formula(_)))
        {
            Some(Function::Formula(Formula { trace: Ok(trace), .. })) => {
                trace.constants.iter().filter(|value| value.is_finite()).collect::<Vec<_>>()
            }
            _ => return Ok(record),
        };
        Ok(record.with_setting("list of numbers", format_args!("{numbers:?}")))
    }

    fn force_terms(&self) -> Option<Vec<ForceTerm<'_, B>>> {
        Some(vec![ForceTerm::Field(self)])
    }
}
