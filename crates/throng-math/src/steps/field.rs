//! An external field as a row formula: its program, and adding it to a chunk's accelerations.
//!
//! The columns are a body's position and then its velocity, and the one parameter is the time.

use super::Buffer;
use super::chunk::Packing;
use crate::lanes::{Pack, Register};
use crate::program::{Input, Machine, Ports, Side, Trace, Traced, input, trace};
use crate::real::{Real, Sink};

/// The registers that one operation handles: few enough for a small system.
const U: usize = 2;

/// Whether a field's program reads the time.
pub fn reads_time(field: &Trace) -> bool {
    field.program.reads(Input::Parameter(0))
}

/// Whether a field's program, in this `dimension`, reads the velocities.
pub fn reads_velocities(field: &Trace, dimension: usize) -> bool {
    (dimension..2 * dimension).any(|column| field.program.reads(Input::Column(column)))
}

/// The program of the sum of `fields`, if there are any.
pub fn sum_of_fields(fields: &[&Trace]) -> Option<Result<Trace, String>> {
    let add = |sum: Vec<Traced>, more: Vec<Traced>| {
        sum.into_iter().zip(more).map(|(a, b)| a + b).collect()
    };
    (!fields.is_empty()).then(|| {
        trace(|| {
            let sum = fields.iter().map(|field| field.call(input)).reduce(add);
            sum.into_iter().flatten().for_each(|component| component.output(Side::Target, None));
        })
    })
}

/// A field's interpreter, and room for its outputs.
pub(super) struct Pusher<'a, S: Register>(Machine<'a, S, U>, Vec<Pack<S, U>>);

/// The bodies in some slots of a chunk.
struct Slots<'a, E> {
    packing: &'a Packing<E>,
    data: &'a [E],
    first: usize,
    state: [Buffer; 2],
    time: f64,
}

impl<S: Register> Ports<Pack<S, U>> for Slots<'_, S::Element> {
    #[inline(always)]
    fn input(&mut self, input: Input) -> Pack<S, U> {
        let Input::Column(column) = input else { return Pack::constant(self.time) };
        let Packing { dimension, width, seating, .. } = self.packing;
        let (buffer, axis) = if column < *dimension {
            (self.state[0], column)
        } else {
            (self.state[1], column - dimension)
        };
        let values = &self.data[self.packing.span(buffer)][axis * width..];
        // Past the last slot, the last ones are read again.
        if *width >= S::LANES {
            let [a, b] = [self.first, (self.first + S::LANES).min(seating.chunk - S::LANES)];
            return Pack::new([
                S::load(&values[self.packing.offset(a)..]),
                S::load(&values[self.packing.offset(b)..]),
            ]);
        }
        let mut lanes = [S::Element::default(); 16 * U];
        for (slot, lane) in (self.first..).zip(&mut lanes[..U * S::LANES]) {
            *lane = values[slot.min(seating.chunk - 1) * dimension];
        }
        Pack::load(&lanes)
    }
}

struct Outputs<'a, R>(std::slice::IterMut<'a, R>);

impl<R: Real> Sink<R> for Outputs<'_, R> {
    methods! {
        put(&mut self, value: R) -> () = *self.0.next().expect("there is one output an axis") = value;
        put_product(&mut self, a: R, b: R) -> () = self.put(a * b);
    }
}

impl<'a, S: Register> Pusher<'a, S> {
    pub(super) fn new(field: &'a Trace) -> Self {
        Self(Machine::new(field), vec![Pack::constant(0.0); field.program.outputs(Side::Target)])
    }

    /// Adds the field at this `state` and `time` to the buffer `to`.
    #[inline(never)]
    pub(super) fn add(
        &mut self,
        packing: &Packing<S::Element>,
        data: &mut [S::Element],
        to: Buffer,
        state: [Buffer; 2],
        time: f64,
    ) {
        let (Self(machine, outputs), Packing { dimension, width, seating, .. }) = (self, packing);
        S::vectorize(
            #[inline(always)]
            || {
                let (mut first, mut prepare) = (0, true);
                while first < seating.chunk {
                    let mut slots = Slots { packing, data, first, state, time };
                    machine.run(prepare, &mut slots, &mut Outputs(outputs.iter_mut()));
                    if std::mem::take(&mut prepare) {
                        continue;
                    }
                    let count = (seating.chunk - first).min(U * S::LANES);
                    for (axis, output) in outputs.iter().enumerate() {
                        let values = &mut data[packing.span(to)][axis * width..];
                        if *width >= S::LANES {
                            for register in 0..count / S::LANES {
                                let values =
                                    &mut values[packing.offset(first + register * S::LANES)..];
                                S::load(values).add(output.0[register]).store(values);
                            }
                            continue;
                        }
                        let mut lanes = [S::Element::default(); 16 * U];
                        output.store(&mut lanes);
                        for (slot, &lane) in (first..).zip(&lanes[..count]) {
                            values[slot * dimension] = values[slot * dimension] + lane;
                        }
                    }
                    first += count;
                }
            },
        );
    }
}
