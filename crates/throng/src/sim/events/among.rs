//! A law that may depend on the rows of a whole ensemble, applied to only some of its systems.

use burn::tensor::Tensor;

use crate::sim::forces::{self, terms::ForceTerm};
use crate::sim::subsets::Systems;
use crate::sim::{Bodies, ForceLaw};
use crate::{Error, Result, ThrongBackend};

/// Whether `force` does the same to some systems without the others.
pub(super) fn is_divisible<B: ThrongBackend>(force: &dyn ForceLaw<B>) -> bool {
    ForceTerm::of(force).iter().all(ForceTerm::suits_any_systems)
}

/// Where some systems sit in the `whole` ensemble. The first of them also stands in for each that has stopped.
#[derive(Clone, Debug)]
pub(super) struct Seats<B: ThrongBackend> {
    whole: Bodies<B>,
    /// For each system of the whole, the one of those in its seat.
    sitters: Vec<usize>,
    spread: Systems<B>,
    picked: Systems<B>,
}

impl<B: ThrongBackend> Seats<B> {
    pub(super) fn new(whole: &Bodies<B>, systems: &[usize]) -> Self {
        let mut sitters = vec![0; whole.systems()];
        systems.iter().enumerate().for_each(|(sitter, &seat)| sitters[seat] = sitter);
        let (spread, picked) = (Systems::new(whole, &sitters), Systems::new(whole, systems));
        Self { whole: whole.clone(), sitters, spread, picked }
    }
}

/// The law of some systems: `force` itself, unless they have seats.
pub(super) struct Among<'a, B: ThrongBackend> {
    pub force: &'a dyn ForceLaw<B>,
    pub seats: Option<&'a Seats<B>>,
}

impl<B: ThrongBackend> Among<'_, B> {
    pub(super) fn law(&self) -> &dyn ForceLaw<B> {
        if self.seats.is_some() { self } else { self.force }
    }
}

impl<B: ThrongBackend> ForceLaw<B> for Among<'_, B> {
    fn accelerations(&self, bodies: &Bodies<B>) -> Result<Tensor<B, 2>> {
        let Seats { whole, sitters, spread, picked } = self.seats.expect("only then is it the law");
        let pair = |pair: [Tensor<B, 2>; 2]| pair.map(|rows| spread.of(rows));
        let all = whole.at(pair(bodies.state.clone()), bodies.residuals().map(pair), bodies.time());
        let accelerations = forces::accelerations(self.force, &all).map_err(|mut error| {
            if let Error::NonFiniteBody { body, .. } = &mut error {
                let each = whole.len() / whole.systems();
                *body = sitters[*body / each] * each + *body % each;
            }
            error
        });
        Ok(picked.of(accelerations?))
    }

    fn energies(&self, _: &Bodies<B>) -> Result<Vec<f64>> {
        Err(Error::Unsupported("an integrator cannot ask this law for energies once a system of the ensemble has stopped".into()))
    }

    fn uses_velocities(&self) -> bool {
        self.force.uses_velocities()
    }

    fn gravitational_constant(&self) -> Option<f64> {
        self.force.gravitational_constant()
    }
}
