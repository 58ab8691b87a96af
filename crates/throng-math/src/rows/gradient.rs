//! The gradients of a row formula, which are row formulas too.

use crate::program::{
    Adjoint, Gradient, Input, Op, Side, Trace, Traced, backward, input, record, trace,
};
use crate::real::Real;

/// The gradient by each output.
#[derive(Clone, Copy, Debug)]
pub enum Seeds<'a> {
    /// The columns of the row from this one on.
    Columns(usize),
    /// `a + b (output − c)`, for each output's `[a, b, c]`.
    Linear(&'a [[f64; 3]]),
}

/// What to differentiate by.
#[derive(Clone, Copy, Debug)]
pub enum By<'a> {
    /// The columns for which this holds.
    Columns(&'a [bool]),
    /// This many parameters.
    Parameters(usize),
    /// The same, after the formula's own outputs.
    ParametersAfterValues(usize),
    /// The tables, in one of the passes of this.
    Tables(&'a TableGradient),
}

impl Trace {
    /// The program that gives a row's part of the gradient.
    pub fn row_gradient(&self, seeds: Seeds<'_>, by: By<'_>) -> Result<Self, String> {
        let count = match by {
            By::Columns(wanted) => wanted.len(),
            By::Parameters(count) | By::ParametersAfterValues(count) => count,
            By::Tables(_) => 0,
        };
        let mut slopes =
            Slopes { seeds, by, values: Vec::new(), adjoints: vec![Adjoint::default(); count] };
        trace(|| {
            backward(self, &mut slopes);
            if matches!(by, By::ParametersAfterValues(_)) {
                slopes.values.iter().rev().for_each(|value| value.output(Side::Target, None));
            }
            for (index, adjoint) in slopes.adjoints.iter().enumerate() {
                if !matches!(by, By::Columns(wanted) if !wanted[index]) {
                    adjoint.output();
                }
            }
        })
    }
}

struct Slopes<'a> {
    seeds: Seeds<'a>,
    by: By<'a>,
    /// The outputs, the last first.
    values: Vec<Traced>,
    adjoints: Vec<Adjoint>,
}

impl Gradient for Slopes<'_> {
    fn input(&mut self, what: Input) -> Traced {
        input(what)
    }

    fn seed(&mut self, output: usize, value: Traced) -> Traced {
        self.values.push(value);
        match self.seeds {
            Seeds::Columns(first) => input(Input::Column(first + output)),
            Seeds::Linear(lines) => match lines[output] {
                [a, 0.0, _] => Traced::constant(a),
                [a, b, c] => (value - c).mul_add(b, a),
            },
        }
    }

    fn by_input(&mut self, what: Input, part: Traced) {
        match (what, self.by) {
            (Input::Column(index), By::Columns(_))
            | (Input::Parameter(index), By::Parameters(_) | By::ParametersAfterValues(_)) => {
                self.adjoints[index].add(part, None)
            }
            _ => {}
        }
    }

    fn by_entry(&mut self, table: u32, index: Traced, part: Traced) {
        if let By::Tables(tables) = self.by {
            tables.tally(table, index, part);
        }
    }
}

/// The binary exponents of f64, from the least, and then a place for what is not finite.
const EXPONENTS: std::ops::Range<i32> = -1080..1026;
/// The bits in a digit, which f32 holds exactly.
const DIGIT: i32 = 22;

/// The gradient by tables, to whose entries many rows add.
///
/// Floating-point sums would depend on who adds first. So a first pass finds the size of the largest
/// part, and a second adds up the parts in fixed point, as a few whole digits each.
#[derive(Clone, Debug)]
pub struct TableGradient {
    /// The length of each table that is differentiated by.
    lengths: Vec<Option<usize>>,
    digits: usize,
    /// After the first pass: for each table, a power of two above all parts, unless one is not finite.
    exponents: Option<Vec<Option<i32>>>,
}

impl TableGradient {
    /// Starts on the tables that have one of these `lengths`, in f64 if `double`.
    pub fn new(lengths: Vec<Option<usize>>, double: bool) -> Self {
        Self { lengths, digits: if double { 4 } else { 3 }, exponents: None }
    }

    /// The gradient by no table.
    pub fn none() -> Self {
        Self::new(Vec::new(), false)
    }

    /// The lengths of the lists that the next pass tallies in.
    pub fn lists(&self) -> Vec<usize> {
        match self.exponents {
            None => self.lengths.iter().flatten().map(|_| EXPONENTS.len()).collect(),
            Some(_) => self
                .lengths
                .iter()
                .flatten()
                .flat_map(|&length| vec![length; self.digits])
                .collect(),
        }
    }

    fn tally(&self, table: u32, index: Traced, part: Traced) {
        if self.lengths.get(table as usize).is_none_or(Option::is_none) {
            return;
        }
        let table = self.lengths[..table as usize].iter().flatten().count() as u32;
        let add = |list, index, amount| {
            record([index, amount], |[index, amount]| Op::Tally(list, index, amount))
        };
        let Some(exponents) = &self.exponents else {
            let (size, [zero, one]) = (part.abs(), [0.0, 1.0].map(Traced::literal));
            let place = size.ln().mul_add(std::f64::consts::LOG2_E, -f64::from(EXPONENTS.start));
            let place = Traced::select(size.lower(f64::INFINITY), place, EXPONENTS.len() as f64);
            add(table, place, Traced::select(size.equal(zero), zero, one));
            return;
        };
        let Some(exponent) = exponents[table as usize] else { return };
        // In two factors, because the scale may be beyond the range of the precision.
        let (shift, half) = (DIGIT - exponent, (DIGIT - exponent) / 2);
        let mut rest = part * 2f64.powi(half) * 2f64.powi(shift - half);
        for digit in 0..self.digits as u32 {
            let whole = rest.round_ties_even();
            add(table * self.digits as u32 + digit, index, whole);
            rest = (rest - whole) * Traced::literal(2f64.powi(DIGIT));
        }
    }

    /// Takes the lists of a pass. After the second, this gives the gradient by each table. It is NaN
    /// throughout if a part was not finite.
    pub fn take(&mut self, lists: &[Vec<i64>]) -> Option<Vec<Vec<f64>>> {
        let Some(exponents) = &self.exponents else {
            let above = |counts: &Vec<i64>| match counts.iter().rposition(|&count| count != 0) {
                Some(place) if place + 1 == counts.len() => None,
                // One more for the logarithm's error, and no less than a shader can scale up to a digit.
                Some(place) => {
                    Some((EXPONENTS.start + place as i32 + 2).max(if self.digits == 4 {
                        -990
                    } else {
                        -100
                    }))
                }
                None => Some(0),
            };
            self.exponents = Some(lists.iter().map(above).collect());
            return None;
        };
        let table = |(digits, exponent): (&[Vec<i64>], &Option<i32>)| {
            let entry = |index: usize| {
                let whole = digits
                    .iter()
                    .rev()
                    .fold(0.0, |rest, list| list[index] as f64 + rest * 2f64.powi(-DIGIT));
                exponent.map_or(f64::NAN, |exponent| whole * 2f64.powi(exponent - DIGIT))
            };
            (0..digits[0].len()).map(entry).collect()
        };
        Some(lists.chunks(self.digits).zip(exponents).map(table).collect())
    }
}
