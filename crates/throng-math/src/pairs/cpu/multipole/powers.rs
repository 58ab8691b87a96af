//! The terms x^a y^b z^c of an expansion, numbered by their degree, and moving an expansion's centre.

/// The highest degree of any expansion.
pub(super) const MAX_ORDER: usize = 16;
const NONE: u16 = u16::MAX;

/// A term as one of the degree below, times a coordinate.
#[derive(Clone, Copy)]
pub(super) struct Descent {
    pub axis: u8,
    /// The terms with one and with two powers less along the axis. The second is 0 if there is none.
    pub lower: [u16; 2],
    /// The power along the axis less 1, and the reciprocal of that power.
    pub before: f64,
    pub inverse: f64,
}

pub(super) struct Powers {
    pub order: usize,
    pub dimension: usize,
    /// The number of terms below each degree.
    pub below: [usize; MAX_ORDER + 2],
    pub descents: Vec<Descent>,
    /// The powers of x, y and z in each.
    pub terms: Vec<[usize; 3]>,
    /// Along each axis, the term with one power less, and that with one more.
    neighbours: [Vec<[u16; 2]>; 3],
    numbers: Vec<u16>,
}

impl Powers {
    /// Those up to this `order`, with no higher power of z than `depth`.
    pub(super) fn new(order: usize, dimension: usize, depth: usize) -> Self {
        let (mut powers, mut below) = (Vec::new(), [0; MAX_ORDER + 2]);
        for degree in 0..=order {
            let all =
                (0..=degree).flat_map(|j| (0..=j.min(depth)).map(move |z| [degree - j, j - z, z]));
            powers.extend(all.filter(|term| term[dimension..].iter().all(|&power| power == 0)));
            below[degree + 1] = powers.len();
        }
        let mut numbers = vec![NONE; (order + 2).pow(3)];
        let place = |[x, y, z]: [usize; 3]| (x * (order + 2) + y) * (order + 2) + z;
        (0..).zip(&powers).for_each(|(number, &term)| numbers[place(term)] = number);
        let moved = |mut term: [usize; 3], axis: usize, by: isize| {
            term[axis] = term[axis].checked_add_signed(by)?;
            Some(numbers[place(term)])
        };
        let descent = |&term: &[usize; 3]| {
            let axis = term.iter().position(|&power| power > 0).unwrap_or(0);
            let (lower, power) =
                ([-1, -2].map(|by| moved(term, axis, by).unwrap_or(0)), term[axis]);
            Descent {
                axis: axis as u8,
                lower,
                before: power as f64 - 1.0,
                inverse: 1.0 / power as f64,
            }
        };
        let beside = |term, axis| [-1, 1].map(|by| moved(term, axis, by).unwrap_or(NONE));
        Self {
            descents: powers.iter().map(descent).collect(),
            neighbours: [0, 1, 2]
                .map(|axis| powers.iter().map(|&term| beside(term, axis)).collect()),
            order,
            dimension,
            below,
            terms: powers,
            numbers,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.terms.len()
    }

    pub(super) fn number(&self, [x, y, z]: [usize; 3]) -> u16 {
        self.numbers[(x * (self.order + 2) + y) * (self.order + 2) + z]
    }

    /// For each entry of a tensor of this `rank`, its term's products with all that the order leaves room for.
    pub(super) fn derivatives(&self, rank: usize) -> Vec<Vec<u16>> {
        let entry = |entry: usize| {
            let times = |mut term: [usize; 3]| {
                (0..rank as u32)
                    .for_each(|at| term[entry / self.dimension.pow(at) % self.dimension] += 1);
                self.number(term)
            };
            self.terms[..self.below[self.order - rank + 1]].iter().copied().map(times).collect()
        };
        (0..self.dimension.pow(rank as u32)).map(entry).collect()
    }

    /// Multiplies the terms of each degree above `first` by one more factor of `ratio`.
    pub(super) fn rescale(&self, terms: &mut [f64], first: usize, ratio: f64) {
        let mut factor = 1.0;
        for degree in first + 1..=self.order {
            factor *= ratio;
            let terms = terms.get_mut(self.below[degree]..self.below[degree + 1]);
            terms.into_iter().flatten().for_each(|term| *term *= factor);
        }
    }

    /// Moves the centre of a `local` expansion by `step`, or that of moments, an axis at a time.
    pub(super) fn shift(&self, terms: &mut [f64], step: [f64; 3], local: bool) {
        for (neighbours, step) in self.neighbours.iter().zip(step).take(self.dimension) {
            let mut factors = [1.0; MAX_ORDER + 1];
            (1..=self.order)
                .for_each(|power| factors[power] = factors[power - 1] * step / power as f64);
            for turn in 0..terms.len() {
                let term = if local { turn } else { terms.len() - 1 - turn };
                let (mut other, mut sum) = (term, terms[term]);
                for factor in &factors[1..] {
                    other = neighbours[other][usize::from(local)].into();
                    let Some(value) = terms.get(other) else { break };
                    sum += factor * value;
                }
                terms[term] = sum;
            }
        }
    }
}
