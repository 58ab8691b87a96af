//! The gradient of a pairwise sum, which is another such sum.

use super::Layout;
use crate::program::{Adjoint, Gradient, Input, Side, Trace, Traced, backward, input, trace};
use crate::real::Real;

/// Which derivatives a gradient program gives, in this order.
#[derive(Clone, Copy, Debug)]
pub struct Wanted {
    /// The side whose rows are differentiated by, and become the targets of the new program.
    pub side: Side,
    /// By the position.
    pub position: bool,
    /// By the values and extras.
    pub values: bool,
    /// By the formula's parameters.
    pub parameters: bool,
}

impl Trace {
    /// The term whose sum is the gradient of this term's sum. The original targets carry the
    /// gradient of each output as further extras.
    pub fn gradient(&self, layout: Layout, wanted: Wanted) -> Result<Self, String> {
        let swapped = wanted.side == Side::Source;
        let mut slopes = Slopes {
            layout,
            swapped,
            row: vec![Adjoint::default(); layout.widths()[usize::from(swapped)]],
            parameters: vec![Adjoint::default(); layout.parameters],
        };
        trace(|| {
            backward(self, &mut slopes);
            let (position, values) = slopes.row.split_at(layout.dimension);
            let groups = [position, values, &slopes.parameters];
            for (group, is_wanted) in
                groups.iter().zip([wanted.position, wanted.values, wanted.parameters])
            {
                group.iter().filter(|_| is_wanted).for_each(|adjoint| adjoint.output());
            }
        })
    }
}

/// The gradient by the row of one side, and by the parameters.
struct Slopes {
    layout: Layout,
    /// Whether that side is the sources'.
    swapped: bool,
    row: Vec<Adjoint>,
    parameters: Vec<Adjoint>,
}

impl Gradient for Slopes {
    fn input(&mut self, what: Input) -> Traced {
        match what {
            Input::Target(column) if self.swapped => input(Input::Source(column)),
            Input::Source(column) if self.swapped => input(Input::Target(column)),
            Input::Delta(_) if self.swapped => -input(what),
            _ => input(what),
        }
    }

    fn seed(&mut self, output: usize, _: Traced) -> Traced {
        self.input(Input::Target(self.layout.widths()[0] + output))
    }

    fn by_input(&mut self, what: Input, part: Traced) {
        match what {
            Input::Target(column) if !self.swapped => self.row[column].add(part, None),
            Input::Source(column) if self.swapped => self.row[column].add(part, None),
            Input::Parameter(index) if index < self.layout.parameters => {
                self.parameters[index].add(part, None)
            }
            Input::Delta(axis) => {
                self.row[axis].add(part, (!self.swapped).then(|| Traced::literal(-1.0)))
            }
            Input::Distance2 => {
                let twice = part * Traced::literal(-2.0);
                (0..self.layout.dimension)
                    .for_each(|axis| self.row[axis].add(twice, Some(input(Input::Delta(axis)))));
            }
            // The other side's row, the box and the cutoff.
            Input::Target(_) | Input::Source(_) | Input::Parameter(_) => {}
            Input::Column(_) | Input::Index => unreachable!("a pair formula reads two rows"),
        }
    }
}
