//! Who orbits what: the table that the stages of orbits read, and those stages as tensor operations.

use burn::tensor::Tensor;
use throng_math::orbits::Routine;
use throng_math::steps::{Entry, Table};

use super::Bodies;
use crate::backend::upload;
use crate::formula::{Real, Traced};
use crate::parameters::Given;
use crate::rows::Rows;
use crate::{Error, ExecutionPath, Precision, Result, ThrongBackend};

/// The entries that [`Bodies::hierarchy`] gives, in order.
pub(super) const ENTRIES: [Entry; 5] =
    [Entry::Share, Entry::Mu, Entry::Place, Entry::Scale, Entry::Weight];

/// G, if `constant` is that of a force under which bodies have Kepler's orbits.
pub(super) fn known(constant: Option<f64>) -> Result<f64> {
    constant.ok_or_else(|| {
        Error::Unsupported(
            "the Wisdom–Holman integrator needs `Gravity` among the laws, for its orbits".into(),
        )
    })
}

impl<B: ThrongBackend> Bodies<B> {
    fn rows_of(&self, columns: Vec<Tensor<B, 2>>) -> Result<Rows<'static, B>> {
        let rows = Rows::new(columns)?;
        Ok(if self.path() == ExecutionPath::Generic { rows.force_generic() } else { rows })
    }

    /// The masses, unless the bodies cannot be taken to orbit the first of each system.
    pub(super) fn orbiting_masses(&self) -> Result<Vec<f64>> {
        if self.dimension() > 3 || self.box_sides().is_some() {
            return Err(Error::Unsupported(
                "the Wisdom–Holman integrator needs open space of up to 3 dimensions".into(),
            ));
        }
        let (masses, each) = (self.host_masses()?, (self.len() / self.systems()).max(1));
        for (first, system) in (0..).step_by(each).zip(masses.chunks(each)) {
            let heavier = system.iter().position(|&mass| mass > system[0] || system[0] == 0.0);
            if let Some(at) = heavier {
                let other = match at {
                    0 => String::new(),
                    _ => format!(", and body {} has {}", first + at, system[at]),
                };
                return Err(Error::Invalid(format!(
                    "the Wisdom–Holman integrator needs the dominant mass first, but body {first} has the mass {}{other}",
                    system[0]
                )));
            }
        }
        Ok(masses)
    }

    /// A column for each of the [`ENTRIES`], under gravity of this `constant`.
    #[inline(never)]
    pub(super) fn hierarchy(&self, constant: f64) -> Result<[Tensor<B, 2>; 5]> {
        let (masses, n, systems) = (self.orbiting_masses()?, self.len(), self.systems());
        // A mass of 0 that has a gradient keeps its place.
        let is_tracked = crate::slices::is_tracked(&self.mass_column());
        let (each, split) = (n / systems, self.attributes.split.is_some());
        let mut next = 0;
        let place = |(body, &mass): (usize, &f64)| {
            next += usize::from(mass > 0.0);
            match mass > 0.0 || is_tracked {
                true => (if split { next - 1 } else { body % each }) as f64,
                false => Table::LAST,
            }
        };
        let places =
            upload(masses.iter().enumerate().map(place).collect(), [n, 1], &self.placement());
        let so_far = self.mass_column().reshape([systems, each]).cumsum(1);
        let all = so_far.clone().narrow(1, each - 1, 1).expand([systems, each]);
        let columns = vec![self.mass_column(), so_far.reshape([n, 1]), all.reshape([n, 1]), places];
        let entries = self.rows_of(columns)?.map_fn(|[mass, so_far, all, place]| {
            let (is_first, one) = (place.equal(0.0), Traced::constant(1.0));
            let within = Traced::select(place.lower(Table::LAST), so_far, all);
            let orbited = Traced::select(is_first, all, within - mass);
            [
                mass / all,
                Traced::select(is_first, 0.0, within * constant),
                place,
                Traced::select(is_first, one, -all / orbited),
                Traced::select(is_first, one, -mass / within),
            ]
        });
        entries.split([1; 5])
    }

    /// The outputs of `routine` as `K` tensors like the positions.
    pub(super) fn apply<const K: usize>(
        &self,
        routine: Routine,
        columns: Vec<Tensor<B, 2>>,
    ) -> Result<[Tensor<B, 2>; K]> {
        let trace = routine.program(self.dimension(), self.precision() == Precision::F64).clone();
        let count = columns.iter().map(|column| column.dims()[1]).sum();
        let rows = self.rows_of(columns)?;
        let outputs = rows.apply::<2>("orbit", count, Ok(trace), None, Given::Numbers(Vec::new()));
        outputs.split([self.dimension(); K])
    }

    /// Jacobi's `vectors`, or with `back` the plain ones of those, given each `entry`'s column.
    #[inline(never)]
    pub(super) fn jacobi(
        &self,
        vectors: Tensor<B, 2>,
        back: bool,
        entry: &dyn Fn(Entry) -> Tensor<B, 2>,
    ) -> Tensor<B, 2> {
        let shape @ [_, each, _] = [self.systems(), self.len() / self.systems(), self.dimension()];
        let column = |which: Entry| entry(which).reshape([shape[0], each, 1]).expand(shape);
        let (vectors, place) = (vectors.reshape(shape), column(Entry::Place));
        let (is_first, is_last) =
            (place.clone().equal_elem(0.0), place.greater_elem(0.5 * Table::LAST));
        let terms = vectors.clone() * column(if back { Entry::Weight } else { Entry::Share });
        // The first body's term is the largest, so it is kept out of the running sum.
        let first = terms.clone().narrow(1, 0, 1);
        let terms = terms.mask_fill(is_first.clone(), 0.0);
        let so_far = terms.clone().cumsum(1);
        let all = so_far.clone().narrow(1, each - 1, 1).expand(shape);
        let before = (so_far - terms).mask_where(is_last, all.clone());
        let sums = match back {
            true => all - before + first,
            false => (before.mask_where(is_first.clone(), all) + first) * column(Entry::Scale),
        };
        (vectors.mask_fill(is_first, 0.0) + sums).reshape([self.len(), shape[2]])
    }
}
