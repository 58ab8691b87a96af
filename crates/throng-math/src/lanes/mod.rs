//! SIMD lanes as `Real`, with the instruction set chosen at run time.
//!
//! The register types are private, and generic code meets them only through [`Element::dispatch`],
//! which takes an [`Isa`]. An `Isa` exists only for instructions that this processor has.

/// Defines the methods that are one intrinsic applied to each operand's register.
macro_rules! intrinsics {
    ($token:expr; $($name:ident($($other:ident),*) = $intrinsic:ident;)*) => {
        $(#[inline(always)]
        fn $name(self $(, $other: Self)*) -> Self {
            Self($token.$intrinsic(self.0 $(, $other.0)*))
        })*
    };
}

mod aligned;
#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "aarch64")]
mod neon;
mod pack;
mod portable;
mod register;
mod scan;
#[cfg(test)]
mod tests;

use std::fmt;
use std::ops::{Add, Mul};
use std::sync::LazyLock;

pub(crate) use aligned::Aligned;
pub use pack::Pack;
pub(crate) use pack::rarely;
pub use register::{Register, Words};
pub use scan::magnitude;

/// An instruction set that this processor has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Isa(Kind);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Kind {
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "aarch64")]
    Neon,
    Scalar,
}

impl Isa {
    /// Every instruction set present, the best first.
    pub fn available() -> Vec<Self> {
        let kinds = [
            #[cfg(target_arch = "x86_64")]
            (Kind::Avx512, pulp::x86::V4::is_available()),
            #[cfg(target_arch = "x86_64")]
            (Kind::Avx2, pulp::x86::V3::is_available()),
            #[cfg(target_arch = "aarch64")]
            (Kind::Neon, pulp::aarch64::Neon::is_available()),
            (Kind::Scalar, true),
        ];
        kinds.into_iter().filter(|(_, present)| *present).map(|(kind, _)| Self(kind)).collect()
    }

    /// The best instruction set, or the one that `THRONG_SIMD` names.
    pub fn chosen() -> Result<Self, String> {
        static CHOSEN: LazyLock<Result<Isa, String>> = LazyLock::new(|| {
            let available = Isa::available();
            let name = std::env::var("THRONG_SIMD").unwrap_or_default();
            let found = available
                .iter()
                .find(|isa| name.is_empty() || isa.name().eq_ignore_ascii_case(&name));
            found.copied().ok_or_else(|| {
                let names: Vec<_> = available.iter().map(|isa| isa.name()).collect();
                format!("THRONG_SIMD is `{name}`, but this processor offers {}", names.join(", "))
            })
        });
        CHOSEN.clone()
    }

    /// Whether its registers have several lanes.
    pub fn is_vector(self) -> bool {
        self.0 != Kind::Scalar
    }

    /// The numbers of type `E` in one of its registers.
    pub fn lanes<E: Element>(self) -> usize {
        struct Lanes;
        impl<E> WithRegister<E> for Lanes {
            type Output = usize;
            fn run<S: Register<Element = E>>(self) -> usize {
                S::LANES
            }
        }
        E::dispatch(self, Lanes)
    }

    /// The name that `THRONG_SIMD` takes.
    pub fn name(self) -> &'static str {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Kind::Avx512 => "avx512",
            #[cfg(target_arch = "x86_64")]
            Kind::Avx2 => "avx2",
            #[cfg(target_arch = "aarch64")]
            Kind::Neon => "neon",
            Kind::Scalar => "scalar",
        }
    }
}

/// Work that is generic over the register type.
pub trait WithRegister<E> {
    /// What the work gives.
    type Output;

    /// Does the work. Its hot part belongs inside [`Register::vectorize`].
    fn run<S: Register<Element = E>>(self) -> Self::Output;
}

/// `f32` or `f64`.
pub trait Element:
    bytemuck::Pod
    + Default
    + PartialOrd
    + Into<f64>
    + Add<Output = Self>
    + Mul<Output = Self>
    + fmt::Debug
    + Send
    + Sync
{
    /// Whether this is `f64`.
    const DOUBLE: bool;

    /// The nearest value.
    fn narrow(value: f64) -> Self;

    /// The lowest bits of the significand: all 23 of `f32`, and 32 of `f64`.
    fn low_bits(self) -> u32;

    /// Runs `work` with the registers of `isa`.
    fn dispatch<W: WithRegister<Self>>(isa: Isa, work: W) -> W::Output;
}

macro_rules! element {
    ($float:ty, $register:ident, $double:literal) => {
        impl Element for $float {
            const DOUBLE: bool = $double;

            #[inline(always)]
            fn narrow(value: f64) -> Self {
                value as $float
            }

            #[inline(always)]
            fn low_bits(self) -> u32 {
                (self.to_bits() & ((1 << (<$float>::MANTISSA_DIGITS - 1)) - 1)) as _
            }

            #[inline]
            fn dispatch<W: WithRegister<Self>>(isa: Isa, work: W) -> W::Output {
                match isa.0 {
                    #[cfg(target_arch = "x86_64")]
                    Kind::Avx512 => work.run::<avx512::$register>(),
                    #[cfg(target_arch = "x86_64")]
                    Kind::Avx2 => work.run::<avx2::$register>(),
                    #[cfg(target_arch = "aarch64")]
                    Kind::Neon => work.run::<neon::$register>(),
                    Kind::Scalar => work.run::<portable::$register>(),
                }
            }
        }
    };
}
element!(f32, Single, false);
element!(f64, Double, true);
