//! How a formula scales with length and mass.

/// Powers of length and mass.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Units {
    length: i32,
    mass: i32,
}

impl Units {
    /// A pure number, or a quantity that is not to be scaled.
    pub const NONE: Self = Self::new(0, 0);
    /// A length.
    pub const LENGTH: Self = Self::new(1, 0);
    /// A mass, or whatever plays its part, such as a charge.
    pub const MASS: Self = Self::new(0, 1);

    /// Length and mass to these powers.
    pub const fn new(length: i32, mass: i32) -> Self {
        Self { length, mass }
    }

    /// The powers of length and of mass.
    #[doc(hidden)]
    pub const fn powers(self) -> [i32; 2] {
        [self.length, self.mass]
    }
}

/// The units of a formula with `P` parameters.
///
/// With these, inputs far from 1 are scaled by powers of two, which is exact, and the result is
/// scaled back; so r³ in metres does not overflow f32. Every number in the formula that has units
/// must then be a parameter or a value.
///
/// ```
/// # use throng_math::pairs::{Scaling, Units};
/// // 1 / (r² + ε²)^(3/2), whose parameter is ε².
/// let scaling = Scaling::new(Units::new(-3, 0), [Units::new(2, 0)]);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scaling<const P: usize>(Declared);

impl<const P: usize> Scaling<P> {
    /// The units of every output, and those of each parameter.
    pub fn new(outputs: Units, parameters: [Units; P]) -> Self {
        Self(Declared {
            outputs,
            parameters: parameters.to_vec(),
            values: Default::default(),
            room: 0,
        })
    }

    /// The units of the target's values and of the source's, by column. Others are not scaled.
    #[must_use]
    pub fn with_values(self, target: &[Units], source: &[Units]) -> Self {
        Self(Declared { values: [target.to_vec(), source.to_vec()], ..self.0 })
    }

    /// Says that the formula stays in range for lengths up to this power of two in f32. Far-flung
    /// points are then scaled down less, which leaves more range for close pairs among them.
    #[doc(hidden)]
    #[must_use]
    pub fn with_room(self, room: i32) -> Self {
        Self(Declared { room, ..self.0 })
    }
}

/// The contents of a [`Scaling`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Declared {
    pub outputs: Units,
    pub parameters: Vec<Units>,
    pub values: [Vec<Units>; 2],
    pub room: i32,
}

#[doc(hidden)]
impl<const P: usize> From<Scaling<P>> for Declared {
    fn from(scaling: Scaling<P>) -> Self {
        scaling.0
    }
}
