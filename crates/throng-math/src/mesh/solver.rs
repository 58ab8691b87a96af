//! The sum over the mesh on the CPU: sort, spread, convolve and gather.
//!
//! Each thread owns a slab of planes, and adds to it every body that touches it. A point always
//! gets its bodies in their sorted order, so the bits do not depend on how the slabs are cut.

use rayon::prelude::*;
use rustfft::FftNum;
use rustfft::num_complex::Complex;

use super::Job;
use super::stencil::{Site, Stencil};
use super::transform::Transform;

use crate::lanes::{Aligned, Element, Isa, Register, WithRegister};

/// Below this many points and bodies' points, waking the thread pool costs more than it gains.
const POOL_WORK: usize = 1 << 19;

/// A mesh for one set of bodies, with all the memory that a sum needs.
pub struct Solver<E> {
    isa: Isa,
    sides: [f64; 3],
    /// The cells in the plan's unit of length, along each axis.
    density: [E; 3],
    factors: Option<Vec<E>>,
    stencil: Stencil<E>,
    transform: Transform<E>,
    /// In the bodies' order.
    sites: Vec<Site<E>>,
    /// In the order of their rows on the mesh, where each row starts, and each body's place.
    sorted: Vec<Site<E>>,
    starts: Vec<u32>,
    places: Vec<u32>,
    gathered: Vec<[E; 4]>,
    mesh: Aligned<E>,
    /// `[x][z][y]` and `[z][y][x]`.
    planes: Vec<Complex<E>>,
    sheets: Vec<Complex<E>>,
}

// These are not generic, so that the loops and transforms are compiled once, in this crate.
macro_rules! solver {
    ($float:ty) => {
        impl Solver<$float> {
            /// Prepares `job`.
            #[inline(never)]
            pub fn new(job: &Job, isa: Isa) -> Self {
                Self::build(job, isa)
            }

            /// The job's outputs for bodies at `positions`: `[n, 3]`. One that is not finite gives NaN.
            #[inline(never)]
            pub fn run(&mut self, positions: &[$float]) -> Vec<$float> {
                <$float>::dispatch(self.isa, Run(self, positions.as_chunks().0));
                self.outputs()
            }
        }
    };
}
solver!(f32);
solver!(f64);

struct Run<'a, E>(&'a mut Solver<E>, &'a [[E; 3]]);

impl<E: Element + FftNum> WithRegister<E> for Run<'_, E> {
    type Output = ();

    fn run<S: Register<Element = E>>(self) {
        // `Solver::build` passes over wider registers, and this keeps their loops out of the program.
        if const { S::LANES <= 8 } {
            self.0.sum::<S>(self.1);
        }
    }
}

/// Calls a method of a stencil with its order as a constant.
macro_rules! with_order {
    ($stencil:ident.$method:ident($($argument:expr),*)) => {
        match $stencil.order {
            4 => $stencil.$method::<S, 4>($($argument),*),
            6 => $stencil.$method::<S, 6>($($argument),*),
            8 => $stencil.$method::<S, 8>($($argument),*),
            12 => $stencil.$method::<S, 12>($($argument),*),
            _ => unreachable!("plans have no other order"),
        }
    };
}

/// Does `work` on each of `parts`, with its index, and on the thread pool if there are several.
fn each<T: Send>(parts: impl Iterator<Item = T>, work: impl Fn(usize, T) + Sync) {
    let mut parts: Vec<T> = parts.collect();
    match parts.len() {
        1 => work(0, parts.remove(0)),
        _ => {
            parts.into_par_iter().enumerate().with_max_len(1).for_each(|(at, part)| work(at, part))
        }
    }
}

impl<E: Element + FftNum> Solver<E> {
    fn build(Job { plan, quantity, weights, factors }: &Job, isa: Isa) -> Self {
        let (points, sides, count) = (plan.points, plan.request.sides, weights.len());
        let stencil = Stencil::new(points, plan.order);
        let transform = Transform::new(points, plan.influence(*quantity));
        let waves = vec![Complex::default(); points[0] * transform.waves()];
        let site = |&weight: &f64| Site { weight: E::narrow(weight), ..Site::default() };
        // A register of sixteen would be mostly empty, and always straddle two cache lines.
        let mut narrower = Isa::available().into_iter().skip_while(|&other| other != isa);
        Self {
            isa: narrower.find(|isa| isa.lanes::<E>() <= 8).expect("scalars are narrow enough"),
            sides,
            density: plan.density().map(|cells| E::narrow(cells * plan.reach())),
            factors: factors.as_ref().map(|all| all.iter().copied().map(E::narrow).collect()),
            sites: weights.iter().map(site).collect(),
            sorted: vec![Site::default(); count],
            starts: vec![0; points[0] * points[1] + 1],
            places: vec![0; count],
            gathered: vec![[E::default(); 4]; count],
            mesh: Aligned::zeros(points[0] * stencil.plane),
            planes: waves.clone(),
            sheets: waves,
            stencil,
            transform,
        }
    }

    fn sum<S: Register<Element = E>>(&mut self, positions: &[[E; 3]]) {
        assert_eq!(positions.len(), self.sites.len(), "the bodies are those that it was made for");
        let work = 8 * self.mesh.len() + positions.len() * self.stencil.order.pow(3);
        let parts = if work < POOL_WORK { 1 } else { 2 * rayon::current_num_threads() };
        let share = positions.len().div_ceil(parts).max(1);
        self.locate::<S>(positions, share);
        self.sort();
        self.spread::<S>(parts);
        self.convolve::<S>(parts);
        let (stencil, mesh, density) = (&self.stencil, &self.mesh[..], self.density);
        each(
            self.sorted.chunks(share).zip(self.gathered.chunks_mut(share)),
            |_, (sites, results)| {
                S::vectorize(
                    #[inline(always)]
                    || with_order!(stencil.gather(sites, mesh, results)),
                );
                for [x, y, z, _] in results {
                    (*x, *y, *z) = (*x * density[0], *y * density[1], *z * density[2]);
                }
            },
        );
    }

    /// What was gathered, in the bodies' order.
    fn outputs(&self) -> Vec<E> {
        let gathered = self.places.iter().map(|&place| self.gathered[place as usize]);
        let Some(factors) = &self.factors else { return gathered.map(|row| row[3]).collect() };
        let scaled = |([x, y, z, _], &factor): ([E; 4], &E)| [x * factor, y * factor, z * factor];
        gathered.zip(factors).map(scaled).collect::<Vec<_>>().into_flattened()
    }

    /// Finds the sites. That is done in f64, so a body loses nothing by being many boxes away.
    fn locate<S: Register<Element = E>>(&mut self, positions: &[[E; 3]], share: usize) {
        let (points, inverses) =
            (self.stencil.points.map(|n| n as u32), self.sides.map(f64::recip));
        each(self.sites.chunks_mut(share).zip(positions.chunks(share)), |_, (sites, positions)| {
            S::vectorize(
                #[inline(always)]
                || {
                    for (site, position) in sites.iter_mut().zip(positions) {
                        for axis in 0..3 {
                            let boxes = position[axis].into() * inverses[axis];
                            let cells = (boxes - boxes.floor()) * f64::from(points[axis]);
                            // Rounding can give the box's far end. NaN gives cell 0, and stays in the offset.
                            let cell = (cells as u32).min(points[axis] - 1);
                            site.cell[axis] = cell;
                            site.offset[axis] = E::narrow(cells - f64::from(cell) - 0.5);
                        }
                    }
                },
            );
        });
    }

    /// A stable counting sort by row, which also keeps neighbours' points in the cache.
    fn sort(&mut self) {
        let rows = self.stencil.points[1];
        let row = |site: &Site<E>| site.cell[0] as usize * rows + site.cell[1] as usize;
        self.starts.fill(0);
        self.sites.iter().for_each(|site| self.starts[row(site)] += 1);
        let mut end = 0;
        for start in &mut self.starts {
            end += *start;
            *start = end;
        }
        for (site, place) in self.sites.iter().zip(&mut self.places).rev() {
            let start = &mut self.starts[row(site)];
            *start -= 1;
            (*place, self.sorted[*start as usize]) = (*start, *site);
        }
    }

    /// Spreads the bodies, and transforms each slab's planes while they are in the cache.
    fn spread<S: Register<Element = E>>(&mut self, parts: usize) {
        let Self { stencil, transform, sorted, starts, mesh, planes, .. } = self;
        let (stencil, transform) = (&*stencil, &*transform);
        let ([nx, ny, _], back) = (stencil.points, stencil.order - 1);
        let (thickness, waves) = (nx.div_ceil(parts), transform.waves());
        let slabs =
            mesh.chunks_mut(thickness * stencil.plane).zip(planes.chunks_mut(thickness * waves));
        each(slabs, |index, (slab, planes)| {
            let mut scratch = transform.scratch();
            slab.fill(E::default());
            S::vectorize(
                #[inline(always)]
                || {
                    // The first bodies that reach the slab start some planes before it.
                    for step in 0..slab.len() / stencil.plane + back {
                        let x = (index * thickness + step + nx - back) % nx;
                        let sites = &sorted[starts[x * ny] as usize..starts[(x + 1) * ny] as usize];
                        let touched = &mut slab[step.saturating_sub(back) * stencil.plane..];
                        with_order!(stencil.spread(sites, back.saturating_sub(step), touched));
                        if let Some(done) = step.checked_sub(back) {
                            let plane = &mut touched[..stencil.plane];
                            stencil.fold(plane);
                            let waves = &mut planes[done * waves..][..waves];
                            transform.plane_to_waves((plane, stencil.row), waves, &mut scratch);
                        }
                    }
                },
            );
        });
    }

    /// Turns the waves of the planes into the potential on the mesh.
    fn convolve<S: Register<Element = E>>(&mut self, parts: usize) {
        /// The planes that are taken out of the sheets together, so that cache lines are read once.
        const BLOCK: usize = 8;
        let Self { stencil, transform, mesh, planes, sheets, .. } = self;
        let ([nx, ny, nz], waves) = (stencil.points, transform.waves());
        let (thickness, depth) = (nx.div_ceil(parts), (nz / 2 + 1).div_ceil(parts));
        each(sheets.chunks_mut(depth * nx * ny), |index, sheets| {
            let mut scratch = transform.scratch();
            S::vectorize(
                #[inline(always)]
                || {
                    for (z, sheet) in (index * depth..).zip(sheets.chunks_exact_mut(nx * ny)) {
                        transform.across(z, planes, sheet, &mut scratch);
                    }
                },
            );
        });
        let slabs =
            mesh.chunks_mut(thickness * stencil.plane).zip(planes.chunks_mut(thickness * waves));
        each(slabs, |index, (slab, planes)| {
            let mut scratch = transform.scratch();
            S::vectorize(
                #[inline(always)]
                || {
                    for (block, slab) in slab.chunks_mut(BLOCK * stencil.plane).enumerate() {
                        let planes = &mut planes[..slab.len() / stencil.plane * waves];
                        transform.sheets_to_waves(
                            index * thickness + block * BLOCK,
                            sheets,
                            planes,
                        );
                        let both = slab.chunks_mut(stencil.plane).zip(planes.chunks_mut(waves));
                        for (plane, waves) in both {
                            transform.waves_to_plane(waves, (plane, stencil.row), &mut scratch);
                            stencil.unfold(plane);
                        }
                    }
                },
            );
        });
    }
}
