//! Pairs that are given as a list.
//!
//! Each edge is a system of one target and one source. So every formula, path and gradient of the
//! engine serves as it is, between a copy of the rows to the edges and a sum of the edges into the rows.

use std::sync::Arc;

use burn::tensor::backend::Backend;
use burn::tensor::{Int, Tensor};

use super::Pairs;
use super::engine::Engine;
use crate::backend::{Ends, Incidence, Route};
use crate::{Error, Precision, Result};

/// In all systems together. It keeps every index within 31 bits.
const MAX_EDGES: usize = 1 << 29;

/// The edges of all systems.
#[derive(Clone, Debug)]
pub(super) struct Edges<B: Backend> {
    /// Their targets and their sources.
    ends: [Ends<B>; 2],
    /// About how long they are, if that is known. It then sets the scale, wherever the points lie.
    pub span: Option<f64>,
}

impl<B: Backend, const D: usize> Pairs<B, D> {
    /// Keeps only the pairs in `edges`: `[e, 2]`, with the index of a target and of a source in each row.
    ///
    /// An edge is directed, so list both directions for both ends to feel it. One that is listed
    /// twice counts twice, and [`within`](Self::within) still drops pairs of equal index. In a batch,
    /// every system has the same edges.
    ///
    /// `sum`, `weighted_sum` and `displacement_sum` then take O(n + e) time and memory, as do their
    /// gradients, whatever the [method](Self::with_method). The other reductions fail. This call
    /// reads the edges to the host; to use them again, clone the pairs.
    ///
    /// ```
    /// use throng::prelude::*;
    ///
    /// let device = Default::default();
    /// let x = Tensor::<Cpu, 2>::from_data([[0.0], [1.0], [3.0]], &device);
    /// let edges = Tensor::from_data([[0, 1], [0, 2], [2, 1]], &device);
    /// let sums = Pairs::within(x)?.with_edges(edges)?.map_fn(|r2| r2).sum()?;
    /// assert_eq!(sums.into_data().iter::<f32>().collect::<Vec<_>>(), [10.0, 0.0, 4.0]);
    /// # Ok::<(), throng::Error>(())
    /// ```
    #[inline(never)]
    pub fn with_edges(self, edges: Tensor<B, 2, Int>) -> Result<Self> {
        let shape @ [count, 2] = edges.dims() else {
            return Err(Error::Shape(format!(
                "the edges are {:?}, but must be [e, 2], with a target and a source in each row",
                edges.dims()
            )));
        };
        let mut indices = Vec::new();
        if !shape.contains(&0) {
            let failed = |error| Error::Device(format!("{error}"));
            B::sync(&edges.device()).map_err(failed)?;
            indices.extend(edges.try_into_data().map_err(failed)?.iter::<i64>());
        }
        let [_, n, m] = self.unfolded_sizes();
        let checked = |edge: usize| {
            let ends = [indices[2 * edge], indices[2 * edge + 1]];
            if (0..n as i64).contains(&ends[0]) && (0..m as i64).contains(&ends[1]) {
                return Ok(ends.map(|end| end as usize));
            }
            Err(Error::Invalid(format!(
                "edge {edge} is {ends:?}, but there are {n} targets and {m} sources; give the target first, \
                 and count from 0"
            )))
        };
        self.with_host_edges(&(0..count).map(checked).collect::<Result<Vec<_>>>()?, None)
    }

    /// The same for `edges` that are known to be in range, and to be about as long as any `span`.
    #[inline(never)]
    pub(crate) fn with_host_edges(
        mut self,
        edges: &[[usize; 2]],
        span: Option<f64>,
    ) -> Result<Self> {
        let [systems, n, m] = self.unfolded_sizes();
        if edges.len().max(n).max(m).saturating_mul(systems) > MAX_EDGES {
            return Err(Error::TooLarge(format!(
                "edges and their rows are limited to 2^29 each, but there are {systems} systems of {} edges, \
                 {n} targets and {m} sources; split the problem",
                edges.len()
            )));
        }
        let kept = edges.iter().filter(|[target, source]| !self.within || target != source);
        let end = |side: usize| {
            let [parts, rows, _] = self.tables[side].positions.dims();
            // Sources that all systems share start at 0 for each.
            let stride = [n, if parts == 1 { 0 } else { m }][side];
            let of_system =
                |system| kept.clone().map(move |edge| (system * stride + edge[side]) as u32);
            Arc::new(Incidence::new((0..systems).flat_map(of_system).collect(), [parts, rows]))
        };
        self.edges = Some(Edges { ends: [0, 1].map(end), span });
        Ok(self)
    }

    /// Fails if there are edges, which `reduction` cannot take.
    pub(super) fn check_no_edges(&self, reduction: &str) -> Result<()> {
        match self.edges {
            None => Ok(()),
            Some(_) => Err(Error::Unsupported(format!(
                "`{reduction}` cannot take edges; use `sum`, `weighted_sum` or `displacement_sum`, or no edges"
            ))),
        }
    }
}

impl<B: Backend> Edges<B> {
    pub(super) fn is_empty(&self) -> bool {
        self.ends[0].edges() == 0
    }

    /// Takes `tensor` along `route` at one `side` of the edges, if the device has room both for that
    /// and for the way back, which a gradient takes.
    pub(super) fn routed(
        &self,
        engine: &Engine<B>,
        tensor: Tensor<B, 3>,
        side: usize,
        route: Route,
    ) -> Result<Tensor<B, 3>> {
        let (end, precision) = (&self.ends[side], Precision::of(&tensor)?);
        (engine.admit)(&tensor.device(), precision, end.longest.saturating_mul(tensor.dims()[2]))?;
        Ok((engine.routed)(tensor, end, route))
    }
}
