//! Pairs from edges, bonds, exclusions, mixtures and virials.

mod edges;
mod mixtures;
mod shared;
mod springs;

use crate::harness::Suite;

pub fn register(suite: &mut Suite) {
    edges::register(suite);
    mixtures::register(suite);
    shared::register(suite);
    springs::register(suite);
}
