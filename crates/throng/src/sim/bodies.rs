//! The state of a simulation.

use std::sync::Arc;

use burn::tensor::Tensor;
use throng_io::bodies::Table;

use super::attributes::{Attributes, Split};
use crate::backend::{read, reshaped};
use crate::pairs::Pairs;
use crate::precision::check_alike;
use crate::slices::is_tracked;
use crate::{Error, ExecutionPath, Placement, Precision, Result, ThrongBackend};

/// Positions, velocities and masses on a device, with any charges, species and box. Cloning is cheap.
///
/// A body of mass 0 is a test body: it feels gravity and exerts none.
///
/// ```
/// use throng::prelude::*;
///
/// let (x, v) = ([[0.0, 0.0], [1.0, 0.0]], [[0.0, 0.0], [0.0, 2.0]]);
/// let bodies = Bodies::<Cpu>::from_slices(&x, &v, &[1.0, 3.0], &Default::default())?;
/// assert_eq!(bodies.momentum()?, [0.0, 6.0]);
/// # Ok::<(), throng::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Bodies<B: ThrongBackend> {
    /// The positions and the velocities.
    pub(super) state: [Tensor<B, 2>; 2],
    /// What rounding has taken from each, if sums are compensated.
    pub(super) residuals: Option<[Tensor<B, 2>; 2]>,
    pub(super) attributes: Arc<Attributes<B>>,
    pub(super) time: f64,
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
    #[inline(never)]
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
        let [positions, velocities] =
            [positions, velocities].map(|rows| rows.as_flattened().to_vec());
        Self::from_table(
            Table {
                dimension: D,
                positions,
                velocities,
                masses: masses.to_vec(),
                ..Table::default()
            },
            &on.into(),
        )
    }

    #[inline(never)]
    pub(super) fn build(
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
        let split = (systems == 1 && n > 0 && !is_tracked(&masses))
            .then(|| Split::new(&host, &device))
            .flatten();
        // On NdArray, this also turns borrowed data, which every clone would copy, into shared data.
        let share = |rows: Tensor<B, 2>| {
            if B::ad_enabled(&device) { rows } else { reshaped(B::reshape, rows, shape) }
        };
        let attributes = Attributes::new(
            reshaped(B::reshape, masses, [n, 1]),
            precision,
            systems,
            split,
            host.contains(&0.0),
        );
        let bodies = Self {
            state: [positions, velocities].map(share),
            residuals: None,
            attributes: Arc::new(attributes),
            time: 0.0,
        };
        bodies.check_state()?;
        Ok(bodies)
    }

    /// Fails unless `tensor` is like the positions.
    pub(super) fn check_rows(&self, what: &'static str, tensor: &Tensor<B, 2>) -> Result<()> {
        if tensor.dims() != self.state[0].dims() {
            return Err(Error::Shape(format!(
                "{what} is {:?}, but the bodies are {:?}",
                tensor.dims(),
                self.state[0].dims()
            )));
        }
        check_alike(what, tensor, self.precision(), &self.state[0].device())
    }

    /// The path that forces on these bodies take.
    pub fn path(&self) -> ExecutionPath {
        if self.attributes.generic { ExecutionPath::Generic } else { B::PATH }
    }

    /// Each body with each other body of its system, in the bodies' space. A force law starts here.
    /// In an ensemble, the indices of `argmin` and the like count from the start of each system.
    #[inline(never)]
    pub fn pairs(&self) -> Result<Pairs<B>> {
        self.placed(Pairs::within_each(self.positions(), self.systems())?)
    }

    /// Each body with each of `sources`, which lie in the same space.
    #[inline(never)]
    pub fn pairs_with(&self, sources: &Self) -> Result<Pairs<B>> {
        self.check_partner(sources)?;
        self.placed(Pairs::new(self.positions(), sources.positions())?)
    }

    #[inline(never)]
    pub(super) fn pairs_or_with(&self, sources: Option<&Self>) -> Result<Pairs<B>> {
        sources.map_or_else(|| self.pairs(), |sources| self.pairs_with(sources))
    }

    pub(super) fn check_partner(&self, other: &Self) -> Result<()> {
        if self.systems().max(other.systems()) > 1
            || self.box_sides() != other.box_sides()
            || self.dimension() != other.dimension()
        {
            let [own, other] = [self, other].map(|set| {
                format!(
                    "dimension {}, box {:?}, {} systems",
                    set.dimension(),
                    set.box_sides(),
                    set.systems()
                )
            });
            return Err(Error::Invalid(format!(
                "two sets of bodies meet only if they have the same dimension and box, and neither is an \
                 ensemble, but one has {own}, and the other {other}"
            )));
        }
        check_alike(
            "the other set of bodies",
            &other.state[0],
            self.precision(),
            &self.state[0].device(),
        )
    }

    /// `pairs` in the space and on the path of these bodies.
    pub(super) fn placed(&self, pairs: Pairs<B>) -> Result<Pairs<B>> {
        let pairs = if self.attributes.generic { pairs.force_generic() } else { pairs };
        self.box_sides().into_iter().try_fold(pairs, Pairs::with_box)
    }

    pub(super) fn placement(&self) -> Placement<B> {
        (&self.state[0].device(), self.precision()).into()
    }

    /// `[n, d]`.
    pub fn positions(&self) -> Tensor<B, 2> {
        self.state[0].clone()
    }

    /// `[n, d]`.
    pub fn velocities(&self) -> Tensor<B, 2> {
        self.state[1].clone()
    }

    /// `[n]`.
    #[inline(never)]
    pub fn masses(&self) -> Tensor<B, 1> {
        reshaped(B::reshape, self.mass_column(), [self.len()])
    }

    /// The masses as `[n, 1]`, the shape of weights and per-row values.
    pub fn mass_column(&self) -> Tensor<B, 2> {
        self.attributes.masses.clone()
    }

    /// The positions, the velocities and the masses on the host, each in row-major order.
    #[inline(never)]
    pub fn to_vecs(&self) -> Result<[Vec<f64>; 3]> {
        Ok([read(self.positions())?, read(self.velocities())?, read(self.masses())?])
    }

    /// The number of bodies, in all systems together.
    pub fn len(&self) -> usize {
        self.state[0].dims()[0]
    }

    /// Whether there are no bodies.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of independent systems.
    pub fn systems(&self) -> usize {
        self.attributes.systems
    }

    /// The length of a position.
    pub fn dimension(&self) -> usize {
        self.state[0].dims()[1]
    }

    /// The precision of the state, and of everything computed from it on the device.
    pub fn precision(&self) -> Precision {
        self.attributes.precision
    }
}
