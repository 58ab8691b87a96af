//! The stored types, and conversions between them that refuse to change a value.

use std::ops::RangeInclusive;

use half::{bf16, f16};

/// The type of a stored number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Scalar {
    Bool,
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F16,
    BF16,
    F32,
    F64,
}

/// A number that the type asked for cannot hold.
#[derive(Debug, PartialEq)]
pub struct Misfit {
    /// Its place among the elements.
    pub index: usize,
    /// Its digits.
    pub value: String,
}

/// A stored type, as the conversions see it.
trait Stored: bytemuck::Pod + std::fmt::Debug {
    fn float(self) -> f64;

    fn whole(self) -> Option<i64> {
        let float = self.float();
        // The upper end is open because `i64::MAX` rounds up to 2⁶³.
        let fits = (i64::MIN as f64..i64::MAX as f64).contains(&float) && float.fract() == 0.0;
        fits.then_some(float as i64)
    }
}

macro_rules! stored {
    (integers: $($integer:ty)*; floats: $($float:ty)*) => {
        $(impl Stored for $integer {
            fn float(self) -> f64 {
                self as f64
            }

            fn whole(self) -> Option<i64> {
                i64::try_from(i128::from(self)).ok()
            }
        })*
        $(impl Stored for $float {
            fn float(self) -> f64 {
                self.into()
            }
        })*
    };
}
stored!(integers: u8 u16 u32 u64 i8 i16 i32 i64; floats: f16 bf16 f32 f64);

/// Evaluates `$body` with `$T` standing for the Rust type of `$scalar`.
macro_rules! with_type {
    ($scalar:expr, $T:ident => $body:expr) => {
        with_type!($scalar, $T, $body, Bool u8, U8 u8, U16 u16, U32 u32, U64 u64, I8 i8, I16 i16,
            I32 i32, I64 i64, F16 f16, BF16 bf16, F32 f32, F64 f64)
    };
    ($scalar:expr, $T:ident, $body:expr, $($variant:ident $type:ty),*) => {
        match $scalar {
            $(Scalar::$variant => {
                type $T = $type;
                $body
            })*
        }
    };
}

fn each<T: Stored>(bytes: &[u8]) -> impl Iterator<Item = T> {
    bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned)
}

impl Scalar {
    /// The size of one number, in bytes.
    pub fn size(self) -> usize {
        with_type!(self, T => size_of::<T>())
    }

    /// The numbers of this type in `bytes`, as `f64`.
    pub fn to_f64(self, bytes: &[u8]) -> Vec<f64> {
        with_type!(self, T => each::<T>(bytes).map(T::float).collect())
    }

    /// The numbers rounded to `f32`, unless a finite one would turn infinite.
    pub fn to_f32(self, bytes: &[u8]) -> Result<Vec<f32>, Misfit> {
        let overflows = |value: &f64| value.is_finite() && (*value as f32).is_infinite();
        if self == Self::F64
            && let Some((index, value)) = each(bytes).enumerate().find(|(_, v)| overflows(v))
        {
            return Err(Misfit { index, value: format!("{value:?}") });
        }
        Ok(with_type!(self, T => each::<T>(bytes).map(|value| value.float() as f32).collect()))
    }

    /// The numbers as integers, unless one has a fraction or lies outside `range`.
    pub fn to_integers(self, bytes: &[u8], range: RangeInclusive<i64>) -> Result<Vec<i64>, Misfit> {
        let mut integers = Vec::with_capacity(bytes.len() / self.size());
        with_type!(self, T => for value in each::<T>(bytes) {
            match value.whole().filter(|whole| range.contains(whole)) {
                Some(whole) => integers.push(whole),
                None => return Err(Misfit { index: integers.len(), value: format!("{value:?}") }),
            }
        });
        Ok(integers)
    }
}

#[cfg(test)]
mod tests {
    use bytemuck::cast_slice;

    use super::*;

    const ANY: RangeInclusive<i64> = i64::MIN..=i64::MAX;

    #[test]
    fn integers_keep_every_digit() {
        let values = [i64::MIN, (1 << 53) + 1, i64::MAX];
        assert_eq!(Scalar::I64.to_integers(cast_slice(&values), ANY), Ok(values.to_vec()));
    }

    #[test]
    fn what_is_no_i64_is_refused() {
        for bad in [0.5, f64::NAN, f64::INFINITY, 2f64.powi(63)] {
            let misfit = Scalar::F64.to_integers(cast_slice(&[-3.0, bad]), ANY).unwrap_err();
            assert_eq!(misfit.index, 1, "{bad}");
        }
        let misfit = Scalar::U64.to_integers(cast_slice(&[u64::MAX]), ANY).unwrap_err();
        assert_eq!(misfit.value, "18446744073709551615");
    }

    #[test]
    fn only_overflow_stops_a_float() {
        let narrow = |value: f64| Scalar::F64.to_f32(cast_slice(&[value]));
        assert_eq!(narrow(f64::INFINITY), Ok(vec![f32::INFINITY]));
        assert_eq!(narrow(0.1), Ok(vec![0.1]));
        assert_eq!(narrow(-1e39), Err(Misfit { index: 0, value: "-1e39".into() }));
    }
}
