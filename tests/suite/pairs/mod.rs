//! Pairwise reductions.

mod edges;
#[cfg(feature = "autodiff")]
mod gradients;
mod reductions;

pub fn register(suite: &mut crate::harness::Suite) {
    edges::register(suite);
    #[cfg(feature = "autodiff")]
    gradients::register(suite);
    reductions::register(suite);
}
