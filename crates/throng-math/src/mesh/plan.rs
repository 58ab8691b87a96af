//! Choosing the cheapest cutoff, mesh and order of splines that keep within an error.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::split::{FEW_TERMS, MANY_TERMS, Split};

/// The orders of splines that have loops on the CPU.
const ORDERS: [usize; 4] = [4, 6, 8, 12];
/// The share of the error that its estimate may be. The estimate is for random bodies, against the
/// force between two at the mean spacing. In a crystal the errors can add up, and the forces cancel.
const MARGIN: f64 = 0.5;
/// The cutoffs that are tried are 2 cells of the mesh, times a power of this.
const RUNG: f64 = 1.025;
const RUNGS: usize = 112;
/// How many plans are remembered, so that a law that is called again and again is planned once.
const REMEMBERED: usize = 4;

/// All that a plan depends on. None of it changes during a run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Request {
    /// The error in the forces, relative to that between two bodies at the mean spacing.
    pub error: f64,
    /// The sides of the box, finite and above 0.
    pub sides: [f64; 3],
    /// How many bodies there are.
    pub bodies: usize,
    /// How many of them count as sources, which sets their mean spacing: (Σ w²)² / Σ w⁴ for weights w.
    pub sources: usize,
    /// The softening length ε.
    pub softening: f64,
    /// Whether the sum is in f64.
    pub double: bool,
}

/// A function of distance that is summed over all pairs and images.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    /// 1 / R.
    Energy,
    /// r² / R³.
    Virial,
}

/// How an Ewald sum is divided between pairs and a mesh.
///
/// Its functions take the [`reach`](Self::reach) as their unit of length, and its polynomials are in
/// v = 1 − R², which is 0 at the cutoff. They list the constant term first.
#[derive(Debug)]
pub struct Plan {
    /// What it was made for.
    pub request: Request,
    /// The distance from which the mesh gives the whole force. It is at most half of each side.
    pub cutoff: f64,
    /// The points of the mesh along each axis. Each is even, and at least the order.
    pub points: [usize; 3],
    /// How many points a spline covers along each axis.
    pub order: usize,
    potential: Vec<f64>,
    pub(super) influences: [OnceLock<Vec<f64>>; 2],
}

impl Plan {
    /// The most points that a mesh may have.
    pub const MOST_POINTS: usize = 1 << 27;

    /// The plan for `request`, unless no mesh of up to that size is fine enough.
    pub fn of(request: Request) -> Option<Arc<Self>> {
        static RECENT: Mutex<Vec<Arc<Plan>>> = Mutex::new(Vec::new());
        let recent = || RECENT.lock().unwrap_or_else(PoisonError::into_inner);
        let known = recent().iter().find(|plan| plan.request == request).cloned();
        let plan = known.or_else(|| Self::cheapest(request).map(Arc::new))?;
        let mut recent = recent();
        recent.retain(|other| other.request != request);
        recent.insert(0, plan.clone());
        recent.truncate(REMEMBERED);
        Some(plan)
    }

    fn cheapest(request: Request) -> Option<Self> {
        let Request { sides, sources, error, .. } = request;
        let spacing = sides.map(f64::cbrt).iter().product::<f64>() / (sources as f64).cbrt();
        let (shortest, longest) =
            (sides.into_iter().fold(f64::MAX, f64::min), sides.into_iter().fold(0.0, f64::max));
        let mut best: Option<(f64, Self)> = None;
        let lengths = &[FEW_TERMS, MANY_TERMS][..1 + usize::from(request.double)];
        for (order, &terms) in ORDERS.into_iter().flat_map(|p| lengths.iter().map(move |t| (p, t)))
        {
            let (mut splits, cells) = (HashMap::new(), |rung: usize| 2.0 * RUNG.powi(rung as i32));
            // Ever finer meshes, until one costs more than the best plan even without its pairs.
            let mut along = 0;
            loop {
                along = size_from(along as f64 + 1.0, order);
                let points = sides.map(|side| size_from(along as f64 * (side / longest), order));
                let total = points.iter().map(|&count| count as f64).product();
                let price = |cutoff: f64| cost(&request, total, order, terms, cutoff);
                let beaten = |price: f64| best.as_ref().is_some_and(|best| best.0 <= price);
                if total > Self::MOST_POINTS as f64 || beaten(price(0.0)) {
                    break;
                }
                let cell = (0..3).map(|axis| sides[axis] / points[axis] as f64).fold(0.0, f64::max);
                let rungs: Vec<usize> = (0..RUNGS)
                    .take_while(|&rung| 2.0 * cells(rung) * cell <= shortest)
                    .take_while(|&rung| !beaten(price(cells(rung) * cell)))
                    .collect();
                let mut fails = |&rung: &usize| {
                    let split: &Split =
                        splits.entry(rung).or_insert_with(|| Split::new(order, cells(rung), terms));
                    let cutoff = cells(rung) * cell / spacing;
                    let estimate = (split.pair_error / cutoff.sqrt())
                        .hypot(split.self_error / (cutoff * cutoff));
                    estimate.is_nan() || estimate > MARGIN * error
                };
                if rungs.last().is_none_or(&mut fails) {
                    continue;
                }
                let rung = rungs.partition_point(&mut fails).min(rungs.len() - 1);
                if !fails(&rung) {
                    let (cutoff, potential) = (cells(rung) * cell, splits[&rung].potential.clone());
                    let influences = Default::default();
                    let plan = Self { request, cutoff, points, order, potential, influences };
                    best = Some((price(cutoff), plan));
                }
            }
        }
        best.map(|best| best.1)
    }

    /// The softened distance R at the cutoff.
    pub fn reach(&self) -> f64 {
        self.cutoff.hypot(self.request.softening)
    }

    /// The cells of the mesh in one unit of length of the positions, along each axis.
    pub fn density(&self) -> [f64; 3] {
        [0, 1, 2].map(|axis| self.points[axis] as f64 / self.request.sides[axis])
    }

    /// The smooth part of the force over the distance, 1 / R³, within the cutoff.
    /// It has [`FEW_TERMS`] or [`MANY_TERMS`].
    pub fn smooth_force(&self) -> Vec<f64> {
        (1..).zip(&self.potential[1..]).map(|(power, term)| f64::from(2 * power) * term).collect()
    }

    /// The smooth part of `quantity` within the cutoff.
    pub fn smooth(&self, quantity: Quantity) -> Vec<f64> {
        let mut terms = self.potential.clone();
        if quantity == Quantity::Virial {
            // r² / R³ is 1 / R − ε² / R³.
            let softening2 = (self.request.softening / self.reach()).powi(2);
            terms.iter_mut().zip(self.smooth_force()).for_each(|(a, b)| *a -= softening2 * b);
        }
        terms
    }
}

/// The least multiple of 4, from `least` and `order` on, whose Fourier transform is fast.
fn size_from(least: f64, order: usize) -> usize {
    let is_fast = |&size: &usize| {
        let strip = |mut size: usize, prime: usize| {
            while size.is_multiple_of(prime) {
                size /= prime;
            }
            size
        };
        [1, 5, 7, 25].contains(&strip(strip(size, 2), 3))
    };
    let first = (least.ceil() as usize).max(order).next_multiple_of(4);
    (first..).step_by(4).find(is_fast).expect("a power of two is fast")
}

/// The cost model: about the nanoseconds of one step on one core, for a mesh of this many `points`
/// and this `cutoff`. Only its ratios matter, and they decide the speed alone. They are
/// constants, and not timed, because a resumed run must come to the same plan.
fn cost(request: &Request, points: f64, order: usize, terms: usize, cutoff: f64) -> f64 {
    /// One pair that a list holds, without the polynomial, and each term of that.
    const PAIR: [f64; 2] = [0.9, 0.03];
    /// How far beyond the cutoff a list's skin and clusters reach, in mean spacings.
    const OVERREACH: f64 = 2.3;
    /// Spreading and gathering one row of up to eight points.
    const ROW: f64 = 1.2;
    /// One point of the mesh, there and back.
    const POINT: f64 = 9.0;
    let volume_root: f64 = request.sides.map(f64::cbrt).iter().product();
    let cutoff = cutoff / volume_root * (request.bodies as f64).cbrt();
    let pairs = 2.0 / 3.0 * std::f64::consts::PI * (cutoff + OVERREACH).powi(3);
    let rows = (order * order * order.div_ceil(8)) as f64;
    let each = pairs * (PAIR[0] + PAIR[1] * terms as f64) + ROW * rows;
    request.bodies as f64 * each + POINT * points
}
