//! Row formulas against plain loops in f64.

mod functions;
#[cfg(feature = "autodiff")]
mod gradients;
mod loops;
mod reductions;
mod shapes;

use crate::harness::Suite;

pub fn register(suite: &mut Suite) {
    functions::register(suite);
    #[cfg(feature = "autodiff")]
    gradients::register(suite);
    loops::register(suite);
    reductions::register(suite);
    shapes::register(suite);
}
