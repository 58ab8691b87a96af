//! Pairwise reductions.

mod edges;
#[cfg(feature = "autodiff")]
mod gradients;
#[cfg(feature = "autodiff")]
mod infinite_rates;
mod kernels;
mod reductions;

pub fn register(suite: &mut crate::harness::Suite) {
    edges::register(suite);
    #[cfg(feature = "autodiff")]
    gradients::register(suite);
    #[cfg(feature = "autodiff")]
    infinite_rates::register(suite);
    kernels::register(suite);
    reductions::register(suite);
}
