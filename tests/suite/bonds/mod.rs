//! Pairs from edges, bonds, exclusions, mixtures and virials.

mod edges;
mod mixtures;
#[cfg(feature = "autodiff")]
mod shared;
mod springs;

use crate::harness::Suite;

pub fn register(suite: &mut Suite) {
    edges::register(suite);
    mixtures::register(suite);
    #[cfg(feature = "autodiff")]
    shared::register(suite);
    springs::register(suite);
}
