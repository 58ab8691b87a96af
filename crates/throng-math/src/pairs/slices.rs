//! The rows of one side of a problem, as they lie in memory.

/// The rows of one side, for every system.
#[derive(Clone, Copy)]
pub struct RowSlices<'a, E> {
    /// `[systems, rows, dimension]`.
    pub positions: &'a [E],
    /// `[systems, rows, values and extras]`.
    pub values: &'a [E],
    /// The number of rows in a system.
    pub rows: usize,
}

impl<'a, E: Copy> RowSlices<'a, E> {
    /// One whole row of this `width`.
    #[inline]
    pub fn row(&self, row: usize, dimension: usize, width: usize) -> impl Iterator<Item = E> + 'a {
        let values = &self.values[row * (width - dimension)..][..width - dimension];
        self.positions[row * dimension..][..dimension].iter().chain(values).copied()
    }
}
