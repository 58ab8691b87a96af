//! The state of a simulation.

use burn::tensor::{Int, Tensor, TensorData};

use crate::backend::{read, reshaped, upload};
use crate::pairs::Pairs;
use crate::precision::check_alike;
use crate::{Error, Path, Placement, Precision, Result, ThrongBackend};

/// Positions, velocities and masses on a device. Cloning is cheap.
///
/// A body of mass 0 is a test body: it feels gravity and exerts none.
#[derive(Clone, Debug)]
pub struct Bodies<B: ThrongBackend> {
    positions: Tensor<B, 2>,
    velocities: Tensor<B, 2>,
    masses: Tensor<B, 1>,
    precision: Precision,
    systems: usize,
    generic: bool,
    pub(super) split: Option<Split<B>>,
}

/// The bodies with and without mass, where some have none.
#[derive(Clone, Debug)]
pub(super) struct Split<B: ThrongBackend> {
    pub massive: Tensor<B, 1, Int>,
    pub massless: Tensor<B, 1, Int>,
    /// Each body's place among the massive ones followed by the massless.
    pub places: Tensor<B, 1, Int>,
}

impl<B: ThrongBackend> Bodies<B> {
    /// Bodies with `positions` and `velocities` `[n, d]` and `masses` `[n]`.
    /// Every number must be finite, and no mass negative.
    pub fn new(
        positions: Tensor<B, 2>,
        velocities: Tensor<B, 2>,
        masses: Tensor<B, 1>,
    ) -> Result<Self> {
        Self::build(positions, velocities, masses, 1)
    }

    /// Independent systems: `positions` and `velocities` `[systems, n, d]`, and `masses` `[systems, n]`.
    ///
    /// They are kept one after another, so every method here sees `systems * n` bodies, and only
    /// bodies of the same system interact.
    pub fn ensemble(
        positions: Tensor<B, 3>,
        velocities: Tensor<B, 3>,
        masses: Tensor<B, 2>,
    ) -> Result<Self> {
        let (shape @ [systems, n, d], others) =
            (positions.dims(), (velocities.dims(), masses.dims()));
        if others != (shape, [systems, n]) || shape.contains(&0) {
            return Err(Error::Shape(format!(
                "an ensemble needs positions and velocities [systems, n, d] and masses [systems, n], none empty, \
                 but they are {shape:?}, {:?} and {:?}",
                others.0, others.1
            )));
        }
        Self::build(
            positions.reshape([systems * n, d]),
            velocities.reshape([systems * n, d]),
            masses.reshape([systems * n]),
            systems,
        )
    }

    /// Bodies from one row each of `positions`, `velocities` and `masses`.
    pub fn from_slices<const D: usize>(
        positions: &[[f64; D]],
        velocities: &[[f64; D]],
        masses: &[f64],
        on: impl Into<Placement<B>>,
    ) -> Result<Self> {
        Self::from_flat(
            D,
            positions.as_flattened().to_vec(),
            velocities.as_flattened().to_vec(),
            masses.to_vec(),
            &on.into(),
        )
    }

    pub(super) fn from_flat(
        dimension: usize,
        positions: Vec<f64>,
        velocities: Vec<f64>,
        masses: Vec<f64>,
        on: &Placement<B>,
    ) -> Result<Self> {
        B::admit(
            &on.device,
            on.precision,
            positions.len().max(velocities.len()).max(masses.len()),
        )?;
        let columns = [
            ("position", &positions, dimension),
            ("velocity", &velocities, dimension),
            ("mass", &masses, 1),
        ];
        for (what, values, width) in columns.into_iter().filter(|_| on.precision == Precision::F32)
        {
            // A tiny component beside large ones is round-off, but a column that vanishes is lost.
            let vanishes = values.iter().all(|&value| !(value as f32).is_normal());
            let lost = |&value: &f64| {
                value.is_finite() && ((value as f32).is_infinite() || (vanishes && value != 0.0))
            };
            if let Some(at) = values.iter().position(lost) {
                let (body, value) = (at / width, values[at]);
                return Err(Error::Invalid(format!(
                    "the {what} of body {body} holds {value:e}, which f32 cannot; use f64 or other units"
                )));
            }
        }
        let rows = |values: Vec<f64>| {
            let shape = [values.len() / dimension.max(1), dimension];
            upload(values, shape, on)
        };
        let count = masses.len();
        Self::new(rows(positions), rows(velocities), upload(masses, [count], on))
    }

    fn build(
        positions: Tensor<B, 2>,
        velocities: Tensor<B, 2>,
        masses: Tensor<B, 1>,
        systems: usize,
    ) -> Result<Self> {
        let (shape @ [n, d], others) = (positions.dims(), (velocities.dims(), masses.dims()));
        if others != (shape, [n]) || d == 0 {
            return Err(Error::Shape(format!(
                "bodies need positions and velocities [n, d] with d at least 1, and masses [n], but they are {shape:?}, {:?} and {:?}",
                others.0, others.1
            )));
        }
        let (precision, device) = (Precision::of(&positions)?, positions.device());
        B::admit(&device, precision, 0)?;
        check_alike("the tensor of velocities", &velocities, precision, &device)?;
        check_alike("the tensor of masses", &masses, precision, &device)?;
        let host = read(masses.clone())?;
        if let Some(body) = host.iter().position(|mass| !(mass.is_finite() && *mass >= 0.0)) {
            return Err(Error::Invalid(format!(
                "body {body} has the mass {}; masses must be finite and not negative",
                host[body]
            )));
        }
        // A mass of 0 still has a gradient, so then no body is left out.
        let split =
            (systems == 1 && n > 0 && !B::is_tracked(&masses.clone().into_primitive().tensor()))
                .then(|| Split::new(&host, &device))
                .flatten();
        // On NdArray, this also turns borrowed data, which every clone would copy, into shared data.
        let share = |rows: Tensor<B, 2>| {
            if B::ad_enabled(&device) { rows } else { reshaped(B::reshape, rows, shape) }
        };
        let masses =
            if B::ad_enabled(&device) { masses } else { reshaped(B::reshape, masses, [n]) };
        let bodies = Self {
            positions: share(positions),
            velocities: share(velocities),
            masses,
            precision,
            systems,
            generic: false,
            split,
        };
        bodies.check_state()?;
        Ok(bodies)
    }

    /// The same bodies somewhere else: the new `positions` and `velocities` of an integrator's step.
    pub fn moved(&self, positions: Tensor<B, 2>, velocities: Tensor<B, 2>) -> Result<Self> {
        self.check_rows("the tensor of positions", &positions)?;
        self.check_rows("the tensor of velocities", &velocities)?;
        Ok(Self {
            positions,
            velocities,
            masses: self.masses.clone(),
            split: self.split.clone(),
            ..*self
        })
    }

    /// Fails unless `tensor` is like the positions.
    pub(super) fn check_rows(&self, what: &'static str, tensor: &Tensor<B, 2>) -> Result<()> {
        if tensor.dims() != self.positions.dims() {
            return Err(Error::Shape(format!(
                "{what} is {:?}, but the bodies are {:?}",
                tensor.dims(),
                self.positions.dims()
            )));
        }
        check_alike(what, tensor, self.precision, &self.positions.device())
    }

    /// Computes forces on these bodies as tensor operations, even where the backend has a fused path.
    #[must_use]
    pub fn force_generic(self) -> Self {
        Self { generic: true, ..self }
    }

    /// The path that forces on these bodies take.
    pub fn path(&self) -> Path {
        if self.generic { Path::Generic } else { B::PATH }
    }

    /// Each body with each other body of its system. A force law starts here.
    pub fn pairs(&self) -> Result<Pairs<B>> {
        Ok(self.on_path(Pairs::within_each(self.positions(), self.systems)?))
    }

    pub(super) fn on_path(&self, pairs: Pairs<B>) -> Pairs<B> {
        if self.generic { pairs.force_generic() } else { pairs }
    }

    /// `[n, d]`.
    pub fn positions(&self) -> Tensor<B, 2> {
        self.positions.clone()
    }

    /// `[n, d]`.
    pub fn velocities(&self) -> Tensor<B, 2> {
        self.velocities.clone()
    }

    /// `[n]`.
    pub fn masses(&self) -> Tensor<B, 1> {
        self.masses.clone()
    }

    /// The masses as `[n, 1]`, the shape of weights and per-row values.
    pub fn mass_column(&self) -> Tensor<B, 2> {
        reshaped(B::reshape, self.masses(), [self.len(), 1])
    }

    /// The positions, the velocities and the masses on the host, each in row-major order.
    pub fn to_vecs(&self) -> Result<[Vec<f64>; 3]> {
        Ok([read(self.positions())?, read(self.velocities())?, read(self.masses())?])
    }

    /// The number of bodies, in all systems together.
    pub fn len(&self) -> usize {
        self.positions.dims()[0]
    }

    /// Whether there are no bodies.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of independent systems.
    pub fn systems(&self) -> usize {
        self.systems
    }

    /// The length of a position.
    pub fn dimension(&self) -> usize {
        self.positions.dims()[1]
    }

    /// The precision of the state, and of everything computed from it on the device.
    pub fn precision(&self) -> Precision {
        self.precision
    }
}

impl<B: ThrongBackend> Split<B> {
    fn new(masses: &[f64], device: &B::Device) -> Option<Self> {
        let (massive, massless): (Vec<i64>, Vec<i64>) =
            (0..masses.len() as i64).partition(|&body| masses[body as usize] > 0.0);
        let mut places = vec![0; masses.len()];
        (0..)
            .zip(massive.iter().chain(&massless))
            .for_each(|(place, &body)| places[body as usize] = place);
        let tensor = |indices: Vec<i64>| {
            let shape = [indices.len()];
            Tensor::from_data(TensorData::new(indices, shape), device)
        };
        (!massless.is_empty()).then(|| Self {
            massive: tensor(massive),
            massless: tensor(massless),
            places: tensor(places),
        })
    }
}
