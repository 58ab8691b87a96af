//! The largest magnitude in a slice, which serves both scaling and health checks.

use super::{Element, Isa, Pack, Register, WithRegister};
use crate::real::Real;

/// The largest absolute value, or infinity if any value is not finite.
pub fn magnitude<E: Element>(isa: Isa, values: &[E]) -> f64 {
    E::dispatch(isa, Scan(values))
}

struct Scan<'a, E>(&'a [E]);

impl<E: Element> WithRegister<E> for Scan<'_, E> {
    type Output = f64;

    fn run<S: Register<Element = E>>(self) -> f64 {
        let (packs, mut lanes) = (self.0.chunks_exact(4 * S::LANES), [E::default(); 64]);
        let (rest, used) = (packs.remainder(), if packs.len() > 0 { 4 * S::LANES } else { 0 });
        S::vectorize(
            #[inline(always)]
            || {
                let [mut most, mut poison] = [Pack::<S, 4>::constant(0.0); 2];
                for pack in packs {
                    let pack = Pack::load(pack);
                    (most, poison) = (most.clamp_min(pack.abs()), pack.mul_add(0.0, poison));
                }
                (most + poison).store(&mut lanes);
            },
        );
        let sizes = lanes[..used].iter().chain(rest).map(|&value| value.into().abs());
        sizes.fold(
            0.0,
            |most: f64, size: f64| if size.is_nan() { f64::INFINITY } else { most.max(size) },
        )
    }
}
