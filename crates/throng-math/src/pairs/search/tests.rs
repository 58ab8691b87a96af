//! Searches against a sort of all distances, on every instruction set present.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rand::RngExt;

use super::{Search, Searchable};
use crate::lanes::Isa;
use crate::pairs::cpu::{Form, Problem, smallest};
use crate::pairs::terms::Signed;
use crate::pairs::{Distance, Layout, Recorded, RowSlices, trace_term};
use crate::random::Key;
use crate::real::Real;

const OPEN: f64 = f64::INFINITY;

#[derive(Clone, Debug)]
struct Case {
    systems: usize,
    rows: [usize; 2],
    dimension: usize,
    sides: Option<Vec<f64>>,
    within: bool,
    k: usize,
    seed: u64,
}

fn cases(sides: [f64; 3]) -> impl Strategy<Value = Case> {
    let rows = || prop_oneof![2..20_usize, 2..400_usize];
    let space = prop_oneof![Just(3), 1..11_usize].prop_flat_map(move |dimension| {
        let sides = prop::collection::vec(prop::sample::select(sides.to_vec()), dimension);
        (Just(dimension), prop::option::of(sides))
    });
    (1..3_usize, [rows(), rows()], space, any::<bool>(), 1..40_usize, any::<u64>()).prop_map(
        |(systems, [n, m], (dimension, sides), within, k, seed)| {
            let (rows, k) = ([if within { m } else { n }, m], k.min(m - usize::from(within)));
            Case { systems, rows, dimension, sides, within, k, seed }
        },
    )
}

impl Case {
    /// The targets and the sources. `place` is given a row's lot and a coordinate's, from 0 to 1.
    fn points<E: Searchable>(&self, place: impl Fn(f64, f64) -> f64) -> [Vec<E>; 2] {
        [0, 1].map(|side| {
            let mut rng = Key::new(self.seed ^ if self.within { 0 } else { side as u64 }).rng();
            let mut points = Vec::new();
            for _ in 0..self.systems * self.rows[side] {
                let lot = rng.random();
                points.extend((0..self.dimension).map(|_| E::narrow(place(lot, rng.random()))));
            }
            points
        })
    }

    fn search<'a, E>(&'a self, isa: Isa, points: &'a [Vec<E>; 2]) -> Search<'a, E> {
        let Self { systems, dimension, within, .. } = *self;
        let (positions, sides) = (points.each_ref().map(Vec::as_slice), self.sides.as_deref());
        Search { isa, systems, dimension, positions, sides, within }
    }

    /// The squared distance and the index of each source of one target, counted over all systems.
    fn distances<E: Searchable>(&self, [x, y]: &[Vec<E>; 2], target: usize) -> Vec<(f64, i64)> {
        let ([n, m], d) = (self.rows, self.dimension);
        let square = |source: usize, axis: usize| {
            let gap = (x[target * d + axis].into() - y[source * d + axis].into()).abs();
            let side = self.sides.as_ref().map_or(OPEN, |sides| sides[axis]);
            (gap % side).min(side - gap % side).powi(2)
        };
        let sources = (0..m).filter(|&j| !self.within || j != target % n);
        sources
            .map(|j| ((0..d).map(|axis| square(target / n * m + j, axis)).sum(), j as i64))
            .collect()
    }

    /// For points whose squared distances `E` holds exactly.
    fn check_exactly<E: Searchable>(&self, place: impl Fn(f64, f64) -> f64, radius2: f64) {
        let points = self.points::<E>(place);
        let (mut nearest, mut edges) = ((Vec::new(), Vec::new()), Vec::new());
        for target in 0..self.systems * self.rows[0] {
            let mut all = self.distances(&points, target);
            let near = all.iter().filter(|pair| pair.0 < radius2);
            edges.extend(near.flat_map(|pair| [target as i64, pair.1]));
            all.sort_by(|a, b| a.0.total_cmp(&b.0));
            nearest.extend(all[..self.k].iter().map(|&(r2, source)| (E::narrow(r2), source)));
        }
        for isa in Isa::available() {
            let (search, count) = (self.search(isa, &points), edges.len() / 2);
            assert!(E::nearest(search, Distance::Squared, self.k).unwrap() == nearest, "{isa:?}");
            if self.systems == 1 {
                let found = E::edges(search, radius2, count).unwrap().expect("there is room");
                assert!(found.into_list() == edges, "{isa:?}");
                assert!(count == 0 || E::edges(search, radius2, count - 1).unwrap().is_none());
            }
        }
    }

    fn check_bits<E: Searchable + Form>(&self, place: impl Fn(f64, f64) -> f64, root: bool) {
        let (points, periodic) = (self.points::<E>(place), self.sides.is_some());
        let layout = Layout { dimension: self.dimension, periodic, ..Layout::default() };
        let formula = Recorded::new(|r2| if root { r2.sqrt() } else { r2 }).unwrap();
        let trace = &trace_term(&Signed(formula, 1.0), layout).unwrap();
        let distance = Distance::of(trace, layout).expect("it is a distance");
        let period = |&side: &f64| if side.is_finite() { [side, side.recip()] } else { [0.0; 2] };
        let parameters = &self.sides.iter().flatten().flat_map(period).collect::<Vec<_>>();
        let table = |side: usize| RowSlices {
            positions: &points[side],
            values: &[],
            rows: self.rows[side],
        };
        for isa in Isa::available() {
            let (systems, skip_self) = (self.systems, self.within);
            let problem =
                Problem { isa, layout, trace, compiled: None, parameters, systems, skip_self };
            let (values, indices) = smallest(&problem, [0, 1].map(table), self.k);
            let want = (values, indices.into_iter().map(i64::from).collect());
            assert!(
                E::nearest(self.search(isa, &points), distance, self.k).unwrap() == want,
                "{isa:?}"
            );
        }
    }
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn whole_coordinates_match_a_stable_sort(
        case in cases([7.0, 40.0, OPEN]),
        span in prop::sample::select(vec![1.0, 3.0, 30.0, 500.0]),
        radius in 1..12,
    ) {
        // Small spans make ties and duplicates, and some distances are the radius itself.
        let place = |_, lot: f64| (span * (lot - 0.3)).floor() + 100_000.0;
        case.check_exactly::<f32>(place, f64::from(radius * radius));
        case.check_exactly::<f64>(place, f64::from(radius * radius));
    }

    #[test]
    fn any_points_have_the_bits_of_the_direct_loop(case in cases([0.3, 1.1, OPEN]), shape in 0..6, root: bool) {
        let place = |row: f64, lot: f64| match shape {
            0 => lot,
            // Tight clusters, outliers, and many boxes from the origin.
            1 => (5.0 * row).floor() * 0.275 + 1e-5 * lot,
            2 => (lot - 0.5) * if row < 0.05 { 1e9 } else { 1.0 },
            3 => 3e4 + lot,
            // In f32, squares that overflow and that underflow.
            4 => lot * 1e20,
            _ => lot * 1e-22,
        };
        case.check_bits::<f32>(place, root);
        case.check_bits::<f64>(place, root);
    }
}

#[test]
fn threads_share_a_large_search() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
    for (rows, sides) in [([600, 9000], None), ([9000, 600], Some(vec![200.0, OPEN]))] {
        let case = Case { systems: 1, rows, dimension: 2, sides, within: false, k: 5, seed: 1 };
        pool.install(|| case.check_exactly::<f32>(|_, lot| (300.0 * lot).floor(), 50.0));
    }
}

/// A search that met every tie would take hours.
#[test]
fn coincident_points_are_not_all_compared() {
    for sides in [None, Some(vec![1.0; 3])] {
        let case = Case {
            systems: 1,
            rows: [300_000; 2],
            dimension: 3,
            sides,
            within: true,
            k: 2,
            seed: 1,
        };
        let points = case.points::<f32>(|_, _| 0.7);
        let search = case.search(Isa::chosen().unwrap(), &points);
        let (values, indices) = f32::nearest(search, Distance::Squared, 2).unwrap();
        assert!(values.iter().all(|&r2| r2 == 0.0));
        assert!(indices[..4] == [1, 2, 0, 2] && indices[4..].chunks(2).all(|two| two == [0, 1]));
        assert!(f32::edges(search, 0.01, 1_000_000).unwrap().is_none());
    }
}
