//! Compiles the code that depends only on the backend once, here, and not in every user's crate.
//!
//! Burn's operations are generic, so each crate that can reach one compiles it again, for every
//! element type. But rustc links to another crate's copy of a generic function that is marked
//! `#[inline(never)]`. So the doors to tensor code have that mark, and are all named here for each
//! backend. The linker drops those that a program does not use.

use crate::ThrongBackend;

/// The address of each of these functions.
macro_rules! addresses {
    ($($function:expr),* $(,)?) => {
        vec![$($function as *const ()),*]
    };
}
pub(crate) use addresses;

#[cfg_attr(not(any(cpu, gpu)), allow(dead_code))]
fn of<B: ThrongBackend>() -> Vec<*const ()> {
    [
        crate::pairs::doors::<B, 2>(),
        crate::pairs::doors::<B, 3>(),
        crate::rows::doors::<B>(),
        crate::monte_carlo::doors::<B>(),
        crate::sim::doors::<B>(),
    ]
    .concat()
}

/// It only has to exist.
#[inline(never)]
pub fn precompiled() -> Vec<Vec<*const ()>> {
    // Unit tests have no users.
    if cfg!(test) {
        return Vec::new();
    }
    vec![
        #[cfg(feature = "ndarray")]
        of::<crate::Cpu>(),
        #[cfg(feature = "flex")]
        of::<crate::Flex>(),
        #[cfg(feature = "wgpu")]
        of::<crate::Wgpu>(),
        #[cfg(feature = "cuda")]
        of::<crate::Cuda>(),
    ]
}
