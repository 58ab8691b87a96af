//! Copying rows out to the edges that end in them, and adding edges up into their rows.
//!
//! Each is the gradient of the other. Burn's own `select_assign` is not used for the sums: on a GPU
//! one thread walks all the edges, which is slow, and a software adapter cuts that loop short unseen.

use std::sync::{Arc, OnceLock};

use burn::tensor::backend::Backend;
use burn::tensor::ops::IntTensor;
use burn::tensor::{DType, Int, Tensor, TensorData};
use rayon::prelude::*;
use throng_math::lanes::Element;

use super::{ThrongBackend, select};

/// How many terms a device adds up at once. It is a power of two.
const FAN: usize = 8;
/// Fewer rows than this do not repay a thread.
const TASK: usize = 1 << 13;

/// Which way numbers go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// From `[systems, rows, columns]` to `[edges, 1, columns]`: each edge gets a copy of its row.
    ToEdges,
    /// The other way: each row gets the sum of its edges, in an order that the edges alone fix.
    ToRows,
}

/// [`ThrongBackend::routed`] as a value.
pub(crate) type Router<B> = fn(Tensor<B, 3>, &Ends<B>, Route) -> Tensor<B, 3>;
/// An incidence on the backend `B`, shared with the backward pass.
pub type Ends<B> = Arc<Incidence<IntTensor<B>>>;

/// The row that one end of each edge lies in. `I` is a backend's tensor of integers.
#[derive(Debug)]
pub struct Incidence<I> {
    /// The numbers of systems, and of rows in each.
    shape: [usize; 2],
    /// Each edge's row, counted through all systems.
    owners: Vec<u32>,
    /// The edges, row by row, and where those of each row start.
    members: Vec<u32>,
    starts: Vec<u32>,
    /// The terms that the last level adds up for every row. Rows with more are first reduced to so many.
    width: usize,
    /// The most rows of any tensor that a route makes.
    pub(crate) longest: usize,
    /// `owners` and [`levels`](Self::levels) on the device, once they are needed there.
    device_owners: OnceLock<I>,
    device_levels: OnceLock<Vec<I>>,
}

impl<I: Clone + Send + Sync> Incidence<I> {
    /// Each of `owners` must be less than the number of rows in `shape`.
    pub(crate) fn new(owners: Vec<u32>, shape: [usize; 2]) -> Self {
        let rows = shape[0] * shape[1];
        let mut starts = vec![0_u32; rows + 1];
        owners.iter().for_each(|&row| starts[row as usize + 1] += 1);
        let degrees = starts.iter().map(|&degree| degree as usize);
        let usual = owners.len().div_ceil(rows.max(1)) + 1;
        let width = degrees.clone().max().unwrap_or(0).min(usual).min(FAN).next_power_of_two();
        let padded: usize = degrees
            .filter(|&degree| degree > width)
            .map(|degree| degree.next_multiple_of(FAN))
            .sum();
        (0..rows).for_each(|row| starts[row + 1] += starts[row]);
        let (mut members, mut next) = (vec![0; owners.len()], starts.clone());
        for (edge, &row) in (0..).zip(&owners) {
            members[next[row as usize] as usize] = edge;
            next[row as usize] += 1;
        }
        let longest = (rows * width).max(owners.len() + padded + FAN);
        let (device_owners, device_levels) = Default::default();
        Self { shape, owners, members, starts, width, longest, device_owners, device_levels }
    }

    pub(crate) fn edges(&self) -> usize {
        self.owners.len()
    }

    fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    fn edges_of(&self, row: usize) -> &[u32] {
        &self.members[self.starts[row] as usize..self.starts[row + 1] as usize]
    }

    /// Takes `tensor` along `route`, in loops of the host if it lies there. There is at least one edge.
    #[inline(never)]
    pub(crate) fn routed<B: ThrongBackend<IntTensorPrimitive = I>>(
        &self,
        tensor: Tensor<B, 3>,
        route: Route,
    ) -> Tensor<B, 3> {
        if !B::ON_HOST || B::ad_enabled(&tensor.device()) {
            return self.by_tensors(tensor, route);
        }
        let (device, dtype, columns) = (tensor.device(), tensor.dtype(), tensor.dims()[2]);
        let on_host = |bytes: &[u8]| match dtype {
            DType::F64 => self.on_host::<f64>(bytemuck::cast_slice(bytes), columns, route),
            _ => self.on_host::<f32>(bytemuck::cast_slice(bytes), columns, route),
        };
        let primitive = tensor.into_primitive();
        let data = match &primitive {
            burn::tensor::TensorPrimitive::Float(floats) => B::float_bytes(floats).map(on_host),
            _ => None,
        };
        let copied = || on_host(Tensor::<B, 3>::from_primitive(primitive).into_data().as_bytes());
        Tensor::from_data(data.unwrap_or_else(copied), (&device, dtype))
    }

    fn on_host<E: Element + burn::tensor::Element>(
        &self,
        from: &[E],
        columns: usize,
        route: Route,
    ) -> TensorData {
        let shape = match route {
            Route::ToEdges => [self.edges(), 1, columns],
            Route::ToRows => [self.shape[0], self.shape[1], columns],
        };
        let mut to = vec![E::narrow(0.0); shape.iter().product()];
        to.par_chunks_mut(TASK * columns).enumerate().for_each(|(task, to)| {
            // Rows of a known width are moved without a call or a loop.
            let first = task * TASK;
            match columns {
                1 => self.fill(from, 1, route, first, to),
                2 => self.fill(from, 2, route, first, to),
                3 => self.fill(from, 3, route, first, to),
                _ => self.fill(from, columns, route, first, to),
            }
        });
        TensorData::new(to, shape)
    }

    /// Writes the rows of the result from `first` on.
    #[inline(always)]
    fn fill<E: Element>(
        &self,
        from: &[E],
        columns: usize,
        route: Route,
        first: usize,
        to: &mut [E],
    ) {
        for (at, to) in (first..).zip(to.chunks_exact_mut(columns)) {
            if route == Route::ToEdges {
                to.copy_from_slice(&from[self.owners[at] as usize * columns..][..columns]);
                continue;
            }
            let edges = self.edges_of(at);
            for (column, to) in to.iter_mut().enumerate() {
                let term = |&edge: &u32| -> f64 { from[edge as usize * columns + column].into() };
                *to = E::narrow(edges.iter().map(term).fold(0.0, |a, b| a + b));
            }
        }
    }

    /// The same as tensor operations, none of which has a loop.
    #[inline(never)]
    pub(crate) fn by_tensors<B: Backend<IntTensorPrimitive = I>>(
        &self,
        tensor: Tensor<B, 3>,
        route: Route,
    ) -> Tensor<B, 3> {
        let (device, dtype, columns) = (tensor.device(), tensor.dtype(), tensor.dims()[2]);
        let upload = |indices: Vec<u32>| -> IntTensor<B> {
            let shape = [indices.len()];
            Tensor::<B, 1, Int>::from_data(TensorData::new(indices, shape), &device)
                .into_primitive()
        };
        let pick =
            |from, axis, indices: &I| select(from, axis, Tensor::from_primitive(indices.clone()));
        if route == Route::ToEdges {
            let owners = self.device_owners.get_or_init(|| upload(self.owners.clone()));
            let rows =
                if self.shape[0] == 1 { tensor } else { tensor.reshape([1, self.rows(), columns]) };
            return pick(rows, 1, owners).reshape([self.edges(), 1, columns]);
        }
        let levels =
            self.device_levels.get_or_init(|| self.levels().into_iter().map(upload).collect());
        let (last, levels) = levels.split_last().expect("there is a last level");
        let zero = Tensor::zeros([1, 1, columns], (&device, dtype));
        let mut parts = vec![Tensor::cat(vec![tensor, zero], 0)];
        for level in levels {
            parts.push(folded(pick(parts[parts.len() - 1].clone(), 0, level), FAN));
        }
        let all = if levels.is_empty() { parts.remove(0) } else { Tensor::cat(parts, 0) };
        folded(pick(all, 0, last), self.width).reshape([self.shape[0], self.shape[1], columns])
    }

    /// The terms of each level of sums, as `[terms of a sum, sums]`.
    ///
    /// Each level but the last adds up the results of the one before, for the rows that still have
    /// too many, so a hub costs no more than its own edges. Every result ends in a 0 to pad with.
    /// The last level has a sum for each row, and counts through the edges and all those results.
    fn levels(&self) -> Vec<Vec<u32>> {
        let (rows, mut zero, mut base) = (self.rows(), self.edges() as u32, 0);
        let (mut levels, mut last, mut long) =
            (Vec::new(), vec![zero; self.width * rows], Vec::new());
        let mut place =
            |row: usize, terms: &[u32], base: u32, long: &mut Vec<(usize, Vec<u32>)>| {
                if terms.len() > self.width {
                    return long.push((row, terms.to_vec()));
                }
                terms.iter().enumerate().for_each(|(at, term)| last[at * rows + row] = base + term);
            };
        (0..rows).for_each(|row| place(row, self.edges_of(row), base, &mut long));
        while !long.is_empty() {
            let sums = 1 + long.iter().map(|(_, terms)| terms.len().div_ceil(FAN)).sum::<usize>();
            let (mut level, mut sum) = (vec![zero; FAN * sums], 0);
            (base, zero) = (base + zero + 1, sums as u32 - 1);
            for (row, terms) in std::mem::take(&mut long) {
                for (at, &term) in terms.iter().enumerate() {
                    level[at % FAN * sums + sum + at / FAN] = term;
                }
                let first = sum as u32;
                sum += terms.len().div_ceil(FAN);
                place(row, &Vec::from_iter(first..sum as u32), base, &mut long);
            }
            levels.push(level);
        }
        levels.push(last);
        levels
    }
}

/// The sum of the `parts` of the first axis, by halves. Unlike `sum_dim`, no tuning can change its order.
fn folded<B: Backend>(terms: Tensor<B, 3>, parts: usize) -> Tensor<B, 3> {
    (0..parts.ilog2()).fold(terms, |terms, _| {
        let half = terms.dims()[0] / 2;
        terms.clone().narrow(0, 0, half) + terms.narrow(0, half, half)
    })
}
