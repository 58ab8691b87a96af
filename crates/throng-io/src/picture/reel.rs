//! The frames of a picture, waiting in an unnamed file until they are drawn.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;

use crate::bodies::Table;

/// One frame.
#[derive(Clone, Debug)]
pub(super) struct Moment {
    pub time: f64,
    /// The position and the velocity of the body of each id, with z = 0 in two dimensions.
    pub bodies: Vec<[[f64; 3]; 2]>,
}

/// Stands for a body that is not in a frame.
const ABSENT: [[f64; 3]; 2] = [[f64::NAN; 3]; 2];

impl Moment {
    /// The bodies of `table`, moved into the periodic box of the `roster` that they are in.
    pub fn new(time: f64, table: &Table, roster: &Table) -> Self {
        let (d, edges) = (table.dimension, roster.periodic_box.as_deref());
        let body = |(position, velocity): (&[f64], &[f64])| {
            let mut body = [[0.0; 3]; 2];
            body[0][..d].copy_from_slice(position);
            body[1][..d].copy_from_slice(velocity);
            for (value, edge) in body[0].iter_mut().zip(edges.into_iter().flatten()) {
                *value = if edge.is_finite() { value.rem_euclid(*edge) } else { *value };
            }
            body
        };
        let mut bodies = vec![ABSENT; roster.len()];
        let rows = table.positions.chunks(d).zip(table.velocities.chunks(d)).map(body);
        rows.enumerate().for_each(|(row, body)| bodies[table.id(row)] = body);
        Self { time, bodies }
    }

    /// Whether the body of this `id` is in the frame.
    pub fn has(&self, id: usize) -> bool {
        !self.bodies[id][0][0].is_nan()
    }
}

#[derive(Debug)]
pub(super) struct Reel(BufWriter<File>);

impl Reel {
    /// A reel beside `path` if it can be, because the system's temporary folder is often memory.
    pub fn new(path: &Path) -> io::Result<Self> {
        let file = tempfile::tempfile_in(crate::atomic::folder_of(path));
        Ok(Self(BufWriter::new(file.or_else(|_| tempfile::tempfile())?)))
    }

    pub fn push(&mut self, moment: &Moment) -> io::Result<()> {
        self.0.write_all(&moment.time.to_ne_bytes())?;
        self.0.write_all(&moment.bodies.len().to_ne_bytes())?;
        self.0.write_all(bytemuck::cast_slice(&moment.bodies))
    }

    /// A function that reads each frame in turn, from the first, into one that has room for all ids.
    pub fn play(&mut self) -> io::Result<impl FnMut(&mut Moment) -> io::Result<()>> {
        self.0.rewind()?;
        let mut file = BufReader::new(self.0.get_ref());
        Ok(move |moment: &mut Moment| {
            file.read_exact(bytemuck::bytes_of_mut(&mut moment.time))?;
            let mut count = 0_usize;
            file.read_exact(bytemuck::bytes_of_mut(&mut count))?;
            moment.bodies[count..].fill(ABSENT);
            file.read_exact(bytemuck::cast_slice_mut(&mut moment.bodies[..count]))
        })
    }
}
