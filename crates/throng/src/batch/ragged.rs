//! Rows of unequal length.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use burn::tensor::{DType, Element, TensorData};
use throng_io::array::{Lists, Scalar, Words};

use super::digest::digest;
use super::group::Group;
use super::sequence::Deal;
use super::shards::Joined;
use super::source::{Groups, Lease, Source};
use super::{Array, convert};
use crate::{Error, Result};

/// Rows of unequal length, such as sentences of tokens. Clones share them.
///
/// [`padded`](Self::padded) and [`mask`](Self::mask) are its sources. Each batch of them is as long
/// as its longest row over all ranks, and at least 1.
///
/// ```
/// use throng::batch::{Batches, Ragged, Upload};
/// use throng::burn::tensor::{Bool, Int};
/// use throng::Cpu;
///
/// let (device, texts) = (Default::default(), Ragged::from_rows([vec![7, 8, 9], vec![4]])?);
/// let tokens = Upload::<Cpu, 2, Int>::new(texts.padded(0.0), &device);
/// let mask = Upload::<Cpu, 2, Bool>::new(texts.mask(), &device);
/// let (tokens, mask) = Batches::new((tokens, mask), 2)?.epoch(0).next().unwrap()?;
/// assert!(tokens.into_data().iter::<i64>().eq([7, 8, 9, 4, 0, 0]));
/// assert!(mask.into_data().iter::<bool>().eq([true, true, true, true, false, false]));
/// # Ok::<(), throng::Error>(())
/// ```
#[derive(Clone)]
pub struct Ragged {
    parts: Arc<Joined<Arc<Piece>>>,
    scalar: Scalar,
    /// The shape of one entry of a row.
    entry: Vec<usize>,
}

/// Some of the rows.
pub(super) enum Piece {
    Held(Lists),
    OnDisk { group: Group<Lists>, bytes: u64, fingerprint: u64 },
}

impl Piece {
    fn with<T>(&self, read: impl FnOnce(&Lists) -> Result<T>) -> Result<T> {
        match self {
            Self::Held(lists) => read(lists),
            Self::OnDisk { group, .. } => group.with(read),
        }
    }

    fn fingerprint(&self) -> u64 {
        match self {
            Self::Held(Lists { values, edges }) => digest(
                edges
                    .iter()
                    .copied()
                    .chain(Array::new(values.clone()).map(|values| values.fingerprint())),
            ),
            Self::OnDisk { fingerprint, .. } => *fingerprint,
        }
    }
}

impl Ragged {
    /// Cuts the first axis of `values`, which may be a mapped file, into rows of these `lengths`.
    /// Further axes are those of each entry, so `[frames, 80]` gives batches `[rows, longest, 80]`.
    pub fn new(values: Array, lengths: impl IntoIterator<Item = usize>) -> Result<Self> {
        let (values, mut edges) = (values.into_stored(), vec![0_u64]);
        lengths
            .into_iter()
            .for_each(|length| edges.push(edges[edges.len() - 1].saturating_add(length as u64)));
        let (rows, shape) = (edges.len() - 1, values.shape());
        if edges[rows] != shape[0] as u64 {
            return Err(Error::Shape(format!(
                "the lengths add up to {}, but the values are {shape:?}",
                edges[rows]
            )));
        }
        let (scalar, entry) = (values.scalar(), shape[1..].to_vec());
        Self::of_pieces(
            vec![(Piece::Held(Lists { values, edges }).into(), rows as u64)],
            scalar,
            entry,
        )
    }

    /// Copies `rows` of numbers.
    pub fn from_rows<E: Element>(rows: impl IntoIterator<Item = Vec<E>>) -> Result<Self> {
        let (mut values, mut lengths) = (Vec::new(), Vec::new());
        for row in rows {
            lengths.push(row.len());
            values.extend(row);
        }
        let shape = [values.len()];
        Self::new(Array::from_vec(values, shape)?, lengths)
    }

    /// The rows of all `sets`, one set after another. Their entries must be of one shape and type.
    pub fn concat(sets: impl IntoIterator<Item = Self>) -> Result<Self> {
        let sets: Vec<Self> = sets.into_iter().collect();
        let filled = || sets.iter().filter(|set| set.parts.rows() > 0);
        let first = filled().next().or(sets.first());
        let first = first.ok_or_else(|| {
            Error::Invalid("there are no sets of rows to join; give at least one".into())
        })?;
        if let Some(other) =
            filled().find(|set| (set.scalar, &set.entry) != (first.scalar, &first.entry))
        {
            return Err(Error::Shape(format!(
                "{first:?} and {other:?} differ in their entries; store them alike"
            )));
        }
        let pieces =
            sets.iter().flat_map(|set| set.parts.parts.iter().zip(set.parts.edges.windows(2)));
        let pieces = pieces.map(|(piece, edges)| (piece.clone(), edges[1] - edges[0]));
        Self::of_pieces(pieces.collect(), first.scalar, first.entry.clone())
    }

    pub(super) fn of_pieces(
        pieces: Vec<(Arc<Piece>, u64)>,
        scalar: Scalar,
        entry: Vec<usize>,
    ) -> Result<Self> {
        Ok(Self { parts: Joined::new(pieces)?.into(), scalar, entry })
    }

    /// The rows, `[rows, longest, …]`, each followed by `fill`. Where the stored type cannot hold
    /// that, they come as i64 or f64.
    pub fn padded(
        &self,
        fill: f64,
    ) -> impl Source<Batch = TensorData> + Clone + fmt::Debug + use<> {
        View { ragged: self.clone(), fill: Some(fill) }
    }

    /// `[rows, longest]` booleans: true for an entry of a row, and false for its padding.
    pub fn mask(&self) -> impl Source<Batch = TensorData> + Clone + fmt::Debug + use<> {
        View { ragged: self.clone(), fill: None }
    }

    /// The length of each row, for [`group_by_length`](super::Batches::group_by_length). Those of a
    /// Parquet column take a pass over it.
    pub fn lengths(&self) -> Result<Vec<usize>> {
        let mut all = Vec::new();
        for piece in &self.parts.parts {
            piece.with(|lists| {
                all.extend(lists.edges.windows(2).map(|edges| (edges[1] - edges[0]) as usize));
                Ok(())
            })?;
        }
        Ok(all)
    }

    /// Hands `visit` the place of each of `rows`, the values that it lies in, and where.
    fn each(
        &self,
        rows: &[u64],
        mut visit: impl FnMut(usize, &Lists, Range<usize>) -> Result<()>,
    ) -> Result<()> {
        self.parts.locate(rows)?.picks().iter().try_for_each(|picks| {
            self.parts.parts[picks.part].with(|lists| {
                lists.values.check()?;
                let edge = |row: u64| lists.edges[row as usize] as usize;
                picks
                    .rows
                    .iter()
                    .zip(&picks.places)
                    .try_for_each(|(&row, &place)| visit(place, lists, edge(row)..edge(row + 1)))
            })
        })
    }
}

impl fmt::Debug for Ragged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Ragged({} rows of {:?}{:?})", self.parts.rows(), self.scalar, self.entry)
    }
}

/// The padded rows, or without a fill their mask.
#[derive(Clone, Debug)]
struct View {
    ragged: Ragged,
    fill: Option<f64>,
}

impl View {
    /// Reads `rows`, padded to the longest of `all`.
    fn read_among(&self, rows: &[u64], all: &[u64]) -> Result<TensorData> {
        let (Ragged { scalar, entry, .. }, mut longest) = (&self.ragged, 1);
        self.ragged.each(all, |_, _, entries| {
            longest = longest.max(entries.len());
            Ok(())
        })?;
        let (Some(fill), mut shape) = (self.fill, vec![rows.len(), longest]) else {
            let mut mask = vec![0; rows.len() * longest];
            self.ragged.each(rows, |place, _, entries| {
                mask[place * longest..][..entries.len()].fill(1);
                Ok(())
            })?;
            return Ok(convert::tensor_data(
                Words::One(mask),
                vec![rows.len(), longest],
                Scalar::Bool,
            ));
        };
        shape.extend(entry);
        let stored = convert::dtype(*scalar);
        let as_type = |dtype: DType| {
            convert::convert(TensorData::from([fill]), dtype, &|_| String::new()).ok()
        };
        let fill = match stored {
            DType::F16 | DType::BF16 => as_type(DType::F32),
            _ if stored.is_float() => as_type(stored),
            _ => as_type(stored).or_else(|| as_type(DType::I64)),
        };
        let fill = fill.or_else(|| as_type(DType::F64)).expect("the fill is an f64");
        let (scalar, count) = (convert::scalar(fill.dtype)?, shape.iter().product::<usize>());
        let mut words = Words::filled(fill.as_bytes(), count);
        let (bytes, row) = (words.bytes_mut(), count / rows.len().max(1) * scalar.size());
        self.ragged.each(rows, |place, Lists { values, .. }, entries| {
            let own = values.narrow(0, entries).expect("a row lies within the values");
            let data = convert::tensor_data(own.to_words(), own.shape().to_vec(), own.scalar());
            let data = convert::convert(data, fill.dtype, &|_| format!("row {}", rows[place]))?;
            bytes[place * row..][..data.bytes.len()].copy_from_slice(data.as_bytes());
            Ok(())
        })?;
        Ok(convert::tensor_data(words, shape, scalar))
    }
}

impl Source for View {
    type Batch = TensorData;

    fn rows(&self) -> u64 {
        self.ragged.parts.rows()
    }

    fn read(&self, rows: &[u64]) -> Result<TensorData> {
        self.read_among(rows, rows)
    }

    fn read_dealt(&self, rows: &[u64], deal: &Deal<'_>) -> Result<TensorData> {
        self.read_among(rows, (deal.all_rows)().as_deref().unwrap_or(rows))
    }

    fn dealt_steps(&self) -> u64 {
        1
    }

    fn fingerprint(&self) -> u64 {
        digest(self.ragged.parts.parts.iter().map(|piece| piece.fingerprint()))
    }

    fn groups(&self) -> Option<Groups> {
        // The mask shares the rows that the padded values decode.
        let bytes = |piece: &Arc<Piece>| match (&**piece, self.fill) {
            (Piece::OnDisk { bytes, .. }, Some(_)) => *bytes,
            (Piece::OnDisk { .. }, None) => 1,
            (Piece::Held(_), _) => 0,
        };
        let Joined { parts, edges } = &*self.ragged.parts;
        Some(Groups {
            edges: edges.clone(),
            bytes: parts.iter().map(bytes).fold(0, u64::saturating_add),
        })
    }

    fn hold(&self, row: u64) -> Option<Lease> {
        match &*self.ragged.parts.parts[self.ragged.parts.find(row).0] {
            Piece::OnDisk { group, .. } => Some(group.hold()),
            Piece::Held(_) => None,
        }
    }
}
