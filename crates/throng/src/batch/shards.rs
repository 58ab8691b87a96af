//! Many sources as one.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use burn::tensor::{DType, Element, TensorData};
use throng_io::array::{Words, gather_among, matching};
use throng_math::shuffle::MAX_ROWS;

use super::convert;
use super::digest::digest;
use super::source::{Groups, Lease, Source, SourceLayout};
use crate::{Error, Result};

pub(super) type Shard = Arc<dyn Source<Batch = TensorData>>;

/// The rows of several sources, one after another: files, data sets, or the columns of a [`Table`](super::Table).
///
/// Like an [`Array`](super::Array), it is a [`Source`] of `TensorData`, and clones share the rows.
/// A [`State`](super::State) is refused if the shards have changed places.
///
/// ```
/// use throng::batch::{Array, Shards};
///
/// // Or `Shards::open("images-*.npy", Array::npy)?`.
/// let both = Shards::new([Array::from_vec(vec![1, 2], [2])?, Array::from_vec(vec![3], [1])?])?;
/// assert_eq!(both.to_vec::<i32>()?, [1, 2, 3]);
/// assert_eq!(both.ranges(), [0..2, 2..3]);
/// # Ok::<(), throng::Error>(())
/// ```
#[derive(Clone)]
pub struct Shards {
    parts: Arc<Joined<Shard>>,
    /// That of the whole, if every part has one.
    layout: Option<SourceLayout>,
    ranges: Arc<[Range<u64>]>,
}

/// Parts that each have rows, one after another.
pub(super) struct Joined<T> {
    pub(super) parts: Vec<T>,
    /// Where each starts, and then where the last ends.
    pub(super) edges: Vec<u64>,
}

/// Where the rows of a read lie.
pub(super) struct Located {
    /// The parts that have any.
    parts: Vec<usize>,
    /// For each row, a place among those, and which of that part's own rows it is.
    rows: Vec<(usize, u64)>,
}

/// The rows that a read takes from one part, and their places in its result.
pub(super) struct Picks {
    pub(super) part: usize,
    pub(super) rows: Vec<u64>,
    pub(super) places: Vec<usize>,
}

impl<T> Joined<T> {
    /// Each part comes with its number of rows. Those with none are passed over.
    pub(super) fn new(parts: impl IntoIterator<Item = (T, u64)>) -> Result<Self> {
        let mut this = Self { parts: Vec::new(), edges: vec![0] };
        for (part, rows) in parts.into_iter().filter(|(_, rows)| *rows > 0) {
            let end = this.rows().checked_add(rows).filter(|&end| end <= MAX_ROWS);
            this.edges.push(end.ok_or_else(|| {
                Error::TooLarge("the shards are over the limit of 2^63 rows".into())
            })?);
            this.parts.push(part);
        }
        Ok(this)
    }

    pub(super) fn rows(&self) -> u64 {
        self.edges[self.parts.len()]
    }

    /// The part that has `row`, and which of its own rows that is.
    pub(super) fn find(&self, row: u64) -> (usize, u64) {
        let part = self.edges.partition_point(|&edge| edge <= row) - 1;
        (part, row - self.edges[part])
    }

    /// Where each of `rows` lies.
    pub(super) fn locate(&self, rows: &[u64]) -> Result<Located> {
        let (edges, end) = (&self.edges[..], self.rows());
        if let Some(row) = rows.iter().find(|&&row| row >= end) {
            return Err(Error::Shape(format!("there are {end} rows, and no row {row}")));
        }
        let (mut parts, mut known) = (Vec::new(), vec![u32::MAX; self.parts.len()]);
        // Parts are mostly as long as the first, and then a product finds them without a search.
        let per_row = (u64::MAX / edges.get(1).unwrap_or(&1)).saturating_add(1);
        let locate = |&row: &u64| {
            let guess = ((u128::from(row) * u128::from(per_row)) >> 64) as usize;
            let (part, own) = match edges.get(guess..) {
                Some(&[start, end, ..]) if start <= row && row < end => (guess, row - start),
                _ => self.find(row),
            };
            if known[part] == u32::MAX {
                known[part] = parts.len() as u32;
                parts.push(part);
            }
            (known[part] as usize, own)
        };
        let rows = rows.iter().map(locate).collect();
        Ok(Located { parts, rows })
    }
}

impl Located {
    /// The rows, sorted into the parts that have them.
    pub(super) fn picks(&self) -> Vec<Picks> {
        let room = self.rows.len() / self.parts.len().max(1);
        let empty = |&part: &usize| Picks {
            part,
            rows: Vec::with_capacity(room),
            places: Vec::with_capacity(room),
        };
        let mut all: Vec<_> = self.parts.iter().map(empty).collect();
        for (place, &(at, row)) in self.rows.iter().enumerate() {
            all[at].rows.push(row);
            all[at].places.push(place);
        }
        all
    }
}

impl Shards {
    /// Joins `sources` in this order. Their rows must be of one shape and type; one without rows is passed over.
    pub fn new<S: Source<Batch = TensorData>>(
        sources: impl IntoIterator<Item = S>,
    ) -> Result<Self> {
        let shards: Vec<Shard> =
            sources.into_iter().map(|source| Arc::new(source) as Shard).collect();
        if shards.is_empty() {
            return Err(Error::Invalid("there are no shards; give at least one".into()));
        }
        if let Some(at) = shards.iter().position(|shard| shard.dealt_steps() > 0) {
            return Err(Error::Unsupported(format!(
                "shard {at} is mapped or padded; join the shards first, those of unequal rows with `Ragged::concat`"
            )));
        }
        let layouts: Option<Vec<_>> =
            shards.iter().filter(|shard| shard.rows() > 0).map(|shard| shard.layout()).collect();
        if let Some([first, others @ ..]) = layouts.as_deref() {
            others.iter().try_for_each(|other| check_alike(first, other))?;
        }
        let layout = layouts.and_then(|layouts| layouts.into_iter().next().or(shards[0].layout()));
        let layout = layout.map(|layout| SourceLayout { name: "the shards".into(), ..layout });
        Self::of_files(shards.into_iter().map(|shard| vec![shard]).collect(), layout)
    }

    /// Joins what `read` makes of each file that matches `pattern`, in alphabetical order.
    ///
    /// The pattern has `*`, `?`, `[…]` and `**` as a shell does. It is an error if nothing matches.
    pub fn open<S: Source<Batch = TensorData>>(
        pattern: impl AsRef<Path>,
        read: impl FnMut(PathBuf) -> Result<S>,
    ) -> Result<Self> {
        Self::new(matching(pattern.as_ref())?.into_iter().map(read).collect::<Result<Vec<_>>>()?)
    }

    /// Each file is a list of parts, whose rows are as `layout` says.
    pub(super) fn of_files(
        files: Vec<Vec<Shard>>,
        mut layout: Option<SourceLayout>,
    ) -> Result<Self> {
        let parts = Joined::new(files.iter().flatten().map(|part| (part.clone(), part.rows())))?;
        layout.iter_mut().for_each(|layout| layout.shape[layout.axis] = parts.rows() as usize);
        let range = |end: &mut u64, file: &Vec<Shard>| {
            let start =
                std::mem::replace(end, *end + file.iter().map(|part| part.rows()).sum::<u64>());
            Some(start..*end)
        };
        Ok(Self { parts: parts.into(), layout, ranges: files.iter().scan(0, range).collect() })
    }

    /// The rows that came from each source or file, such as the sets to [`mix`](super::Batches::mix).
    pub fn ranges(&self) -> Vec<Range<u64>> {
        self.ranges.to_vec()
    }

    /// The length of each axis, unless a shard is a source of your own.
    pub fn shape(&self) -> Option<&[usize]> {
        self.layout.as_ref().map(|layout| &layout.shape[..])
    }

    /// Every element in row-major order, as [`Array::to_vec`](super::Array::to_vec) gives them.
    pub fn to_vec<E: Element>(&self) -> Result<Vec<E>> {
        let step = if self.axis() == 0 { 1 << 16 } else { self.rows().max(1) };
        let mut values = Vec::new();
        for rows in throng_math::rows::chunks(0..self.rows(), step) {
            let (data, done) = (self.read(&rows.collect::<Vec<_>>())?, values.len());
            let data =
                convert::convert(data, E::dtype(), &|index| format!("element {}", done + index))?;
            values.extend(
                data.into_vec::<E>().map_err(|error| Error::Unsupported(error.to_string()))?,
            );
        }
        Ok(values)
    }

    fn axis(&self) -> usize {
        self.layout.as_ref().map_or(0, |layout| layout.axis)
    }

    /// The rows, each copied once, if all their parts are arrays at hand.
    fn gather(&self, Located { parts, rows }: &Located) -> Option<TensorData> {
        let stored = |&part: &usize| Some(self.parts.parts[part].stored()?.0);
        let arrays: Vec<_> = parts.iter().map(stored).collect::<Option<_>>()?;
        let words = gather_among(&arrays, rows)?;
        let shape = [&[rows.len()], &arrays[0].shape()[1..]].concat();
        Some(convert::tensor_data(words, shape, arrays[0].scalar()))
    }

    #[cfg(test)]
    pub(super) fn read_straight(&self, rows: &[u64]) -> Option<TensorData> {
        self.gather(&self.parts.locate(rows).ok()?)
    }

    /// What a part gives for its picks, and its layout as that shows it.
    fn read_part(&self, picks: &Picks) -> Result<(TensorData, SourceLayout)> {
        let data = self.parts.parts[picks.part].read(&picks.rows)?;
        let name = format!("the shard from row {}", self.parts.edges[picks.part]);
        convert::check_rows(&data, &name, self.axis(), picks.rows.len())?;
        let layout = SourceLayout {
            name,
            shape: data.shape.to_vec(),
            axis: self.axis(),
            dtype: Some(data.dtype),
        };
        Ok((data, layout))
    }
}

/// Fails unless the rows of both are of one shape and type.
fn check_alike(first: &SourceLayout, other: &SourceLayout) -> Result<()> {
    let row = |layout: &SourceLayout| {
        let mut shape = layout.shape.clone();
        shape.remove(layout.axis);
        (shape, layout.axis, layout.dtype)
    };
    if row(first) == row(other) {
        return Ok(());
    }
    let describe = |layout: &SourceLayout| {
        let (SourceLayout { name, axis, .. }, (shape, _, dtype)) = (layout, row(layout));
        format!(
            "{name} has rows {shape:?} of {} along axis {axis}",
            dtype.as_ref().map_or("indices", DType::name)
        )
    };
    Err(Error::Shape(format!(
        "{}, but {}; store all shards alike",
        describe(first),
        describe(other)
    )))
}

impl Source for Shards {
    type Batch = TensorData;

    fn rows(&self) -> u64 {
        self.parts.rows()
    }

    fn read(&self, rows: &[u64]) -> Result<TensorData> {
        let located = self.parts.locate(rows)?;
        if let Some(data) = self.gather(&located) {
            return Ok(data);
        }
        let all = located.picks();
        let first =
            all.first().ok_or_else(|| Error::Shape("a read needs at least one row".into()))?;
        let (data, mut layout) = self.read_part(first)?;
        if all.len() == 1 {
            return Ok(data);
        }
        let (axis, scalar) = (layout.axis, convert::scalar(data.dtype)?);
        let run = layout.shape[axis + 1..].iter().product::<usize>() * scalar.size();
        layout.shape[axis] = rows.len();
        let mut words = Words::zeros(scalar, layout.shape.iter().product());
        words.scatter(data.as_bytes(), &first.places, rows.len(), run);
        for picks in &all[1..] {
            let (data, other) = self.read_part(picks)?;
            check_alike(&layout, &other)?;
            words.scatter(data.as_bytes(), &picks.places, rows.len(), run);
        }
        Ok(convert::tensor_data(words, layout.shape, scalar))
    }

    fn will_read(&self, mut rows: Range<u64>) {
        while rows.start < rows.end.min(self.rows()) {
            let (part, start) = self.parts.find(rows.start);
            let end = rows.end.min(self.parts.edges[part + 1]);
            self.parts.parts[part].will_read(start..start + end - rows.start);
            rows.start = end;
        }
    }

    fn fingerprint(&self) -> u64 {
        digest(self.parts.parts.iter().flat_map(|part| [part.rows(), part.fingerprint()]))
    }

    fn layout(&self) -> Option<SourceLayout> {
        self.layout.clone()
    }

    fn groups(&self) -> Option<Groups> {
        let mut all = Groups { edges: vec![0], bytes: 0 };
        for (part, &first) in self.parts.parts.iter().zip(&self.parts.edges) {
            let own = part.groups().unwrap_or(Groups { edges: vec![0, part.rows()], bytes: 0 });
            all.edges.extend(own.edges[1..].iter().map(|edge| first + edge));
            all.bytes = all.bytes.saturating_add(own.bytes);
        }
        Some(all)
    }

    fn hold(&self, row: u64) -> Option<Lease> {
        let (part, own) = self.parts.find(row);
        self.parts.parts[part].hold(own)
    }
}

impl fmt::Debug for Shards {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Shards")
            .field("shards", &self.ranges.len())
            .field("rows", &self.rows())
            .finish_non_exhaustive()
    }
}
