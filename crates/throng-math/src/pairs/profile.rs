//! A radial formula as a program, and the sums that are made of it.

use super::{Layout, Wanted};
use crate::program::{Input, Side, Trace, Traced, input, trace};
use crate::real::Real;

/// What a source of weight w adds to a target's sum, where d leads from the target to the source.
/// Each is the gradient of the one before, for another f.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    /// w f.
    Scalar,
    /// w f d.
    Vector,
    /// −w (f I + 2 f′ d dᵀ), row by row.
    Matrix,
}

impl Shape {
    /// How many axes it has.
    pub fn rank(self) -> usize {
        self as usize
    }
}

/// A function f of the squared distance and some parameters.
#[derive(Clone, Debug, PartialEq)]
pub struct Profile {
    pub(super) trace: Trace,
    parameters: usize,
}

impl Profile {
    /// That of a radial `term` of the first two shapes, on rows of this `layout`, when their values are 0.
    pub fn of_term(term: &Trace, layout: Layout) -> Result<Self, String> {
        let weight = layout.dimension + layout.values[1];
        let given = |what| match what {
            Input::Delta(_) => Traced::literal(1.0),
            Input::Source(column) if column == weight => Traced::literal(1.0),
            Input::Target(_) | Input::Source(_) => Traced::literal(0.0),
            _ => input(what),
        };
        let trace = trace(|| term.call(given)[0].output(Side::Target, None))?;
        // An infinite cutoff may follow the formula's own.
        Ok(Self { trace, parameters: layout.parameters + 1 })
    }

    /// Its derivative by a `parameter`, or else by the squared distance.
    pub fn slope(&self, parameter: Option<usize>) -> Result<Self, String> {
        // The squared distance passes for one more parameter.
        let last = Input::Parameter(self.parameters);
        let flat = trace(|| {
            let given = |what| input(if what == Input::Distance2 { last } else { what });
            self.trace.call(given)[0].output(Side::Target, None)
        })?;
        let layout = Layout { parameters: self.parameters + 1, ..Layout::default() };
        let wanted =
            Wanted { side: Side::Target, position: false, values: false, parameters: true };
        let slopes = flat.gradient(layout, wanted)?;
        let given = |what| match what {
            Input::Target(_) => Traced::literal(1.0),
            _ => input(if what == last { Input::Distance2 } else { what }),
        };
        let which = parameter.unwrap_or(self.parameters);
        let trace = trace(|| slopes.call(given)[which].output(Side::Target, None))?;
        Ok(Self { trace, ..*self })
    }

    /// The program of one pair's share of a sum. A source's last column is its weight.
    pub fn term(&self, shape: Shape, layout: Layout) -> Result<Trace, String> {
        let slope = (shape == Shape::Matrix).then(|| self.slope(None)).transpose()?;
        let dimension = layout.dimension;
        let given = |what| match what {
            Input::Distance2 if layout.values[0] > 0 => {
                let [a, b] = [Input::Target, Input::Source].map(|side| input(side(dimension)));
                a.mul_add(a, b * b).mul_add(Traced::literal(0.5), input(what))
            }
            _ => input(what),
        };
        trace(|| {
            let weight = input(Input::Source(layout.widths()[1] - 1));
            let value = self.trace.call(given)[0];
            let deltas: Vec<_> = (0..dimension).map(|axis| input(Input::Delta(axis))).collect();
            let put = |a: Traced, b: Traced| a.output(Side::Target, Some(b));
            match slope {
                None if shape == Shape::Scalar => put(value, weight),
                None => deltas.iter().for_each(|&delta| put(value * weight, delta)),
                Some(slope) => {
                    let twice = slope.trace.call(given)[0] * Traced::literal(2.0);
                    for (a, b) in (0..dimension.pow(2)).map(|at| (at / dimension, at % dimension)) {
                        let part = twice * deltas[a] * deltas[b];
                        put(if a == b { part + value } else { part }, -weight);
                    }
                }
            }
        })
    }
}
