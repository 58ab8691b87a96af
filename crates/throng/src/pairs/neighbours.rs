//! The pairs within a radius, as a list of edges.

use burn::tensor::backend::Backend;
use burn::tensor::{Int, Tensor, TensorData};

use super::{Method, Pairs};
use crate::backend::{Points, refit};
use crate::{Error, Precision, Result};

/// The most edges in a list: 4 GiB of 64-bit indices.
const MAX_EDGES: usize = 1 << 28;

impl<B: Backend> Pairs<B> {
    /// The pairs that are closer than `radius`: `[e, 2]`, with the index of a target and of a source
    /// in each row, sorted by target and then by source. [`within`](Self::within) gives each pair
    /// in both directions. In a periodic box the radius is at most half of each side.
    ///
    /// The search is exact. It runs on the host, whatever the backend and the method. It fails as
    /// soon as it has counted more than 2²⁸ edges, before there is any list.
    ///
    /// ```
    /// use throng::prelude::*;
    ///
    /// let x = Tensor::<Cpu, 2>::from_data([[0.0], [5.0], [1.0]], &Default::default());
    /// let edges = Pairs::within(x)?.neighbours(2.0)?;
    /// assert_eq!(edges.into_data().iter::<i64>().collect::<Vec<_>>(), [0, 2, 2, 0]);
    /// # Ok::<(), throng::Error>(())
    /// ```
    #[inline(never)]
    pub fn neighbours(&self, radius: f64) -> Result<Tensor<B, 2, Int>> {
        // The search is over all pairs, so it refuses what a reduction over all pairs refuses.
        self.clone()
            .with_method(Method::Direct)
            .map_fn(|r2| r2)
            .bound
            .check_direct("neighbours")?;
        check_radius(radius, self.precision, self.sides.as_deref().unwrap_or_default())?;
        let ([systems, n, m], device) = (self.sizes(), self.tables[0].positions.device());
        if systems > 1 {
            return Err(Error::Unsupported(format!(
                "`neighbours` takes one system, but there are {systems}; search each by itself"
            )));
        }
        let none = || Ok(refit(Tensor::<B, 1, Int>::zeros([1], &device), [0, 2]));
        if [systems, n, m].contains(&0) {
            return none();
        }
        let points = Points::read(&self.tables, self.within, self.sides.as_deref())?;
        let Some(edges) = points.edges(radius * radius, MAX_EDGES)? else {
            return Err(Error::TooLarge(format!(
                "more than 2^28 pairs are closer than {radius}; lower the radius, split the targets, \
                 or sum with a cutoff, which needs no list"
            )));
        };
        let count = edges.count();
        if count == 0 {
            return none();
        }
        // A device is asked for room in floats, here of four bytes.
        let floats = 2 * count * size_of::<B::IntElem>().div_ceil(4);
        (self.engine.admit)(&device, Precision::F32, floats)?;
        Ok(Tensor::from_data(TensorData::new(edges.into_list(), [count, 2]), &device))
    }
}

fn check_radius(radius: f64, precision: Precision, sides: &[f64]) -> Result<()> {
    let square = radius * radius;
    let fits =
        if precision == Precision::F32 { (square as f32).is_normal() } else { square.is_normal() };
    let fault = if !(radius > 0.0 && radius.is_finite()) {
        "it must be finite and above 0".into()
    } else if !fits {
        format!("its square is out of the range of {precision}; use other units")
    } else if let Some(side) = sides.iter().find(|&&side| 2.0 * radius > side) {
        format!(
            "that is more than half the box's side {side}, so a target would reach two images of a \
             source; use a larger box or a shorter radius"
        )
    } else {
        return Ok(());
    };
    Err(Error::Invalid(format!("the radius is {radius:?}, but {fault}")))
}
