//! Some columns of a table, as sources.

use std::sync::Arc;

use burn::tensor::TensorData;
use throng_io::array::{self as stored, Rule, Scalar, Spares, TableFile, Wanted, common};
use throng_math::samples::Moments;

use super::Table;
use crate::batch::digest::digest;
use crate::batch::group::{Group, Latest};
use crate::batch::ragged::Piece;
use crate::batch::shards::Shard;
use crate::batch::source::{Groups, Lease, Source, SourceLayout, Stored};
use crate::batch::{Array, Ragged, Shards, convert};
use crate::{FileError, Result};

/// The columns at some places among a table's names.
pub(super) struct Selection<'a> {
    table: &'a Table,
    places: Vec<usize>,
}

/// A file, and the columns that are wanted of it.
type Reading<'a> = (&'a Arc<dyn TableFile>, Arc<[Wanted]>);

impl<'a> Selection<'a> {
    pub(super) fn new(table: &'a Table, places: Vec<usize>) -> Self {
        Self { table, places }
    }

    /// How to read each file, and a type that holds all their numbers.
    fn readings(&self, widths: &[usize]) -> Result<(Vec<Option<Reading<'a>>>, Scalar)> {
        let mut scalar = Scalar::U8;
        let mut reading = |file: &'a Arc<dyn TableFile>| {
            let wanted = |(&at, &width): (&usize, &usize)| {
                let (column, rule) =
                    (self.table.place_in(&**file, at)?, self.table.rules[at].clone());
                scalar = common(scalar, file.scalar(column, &rule)?);
                Ok(Wanted { column, rule, width })
            };
            Ok((file, self.places.iter().zip(widths).map(wanted).collect::<Result<_>>()?))
        };
        let files = self.table.files.iter().map(|file| file.as_ref().map(&mut reading).transpose());
        Ok((files.collect::<Result<_>>()?, scalar))
    }

    /// The length of the first list of each column that holds lists, in all files alike.
    fn list_lengths(&self) -> Result<Vec<Option<usize>>> {
        let of_column = |&at: &usize| {
            let mut files = self.table.files.iter().flatten();
            let first = files.next().expect("a table has a file");
            let column = self.table.place_in(&**first, at)?;
            first.scalar(column, &self.table.rules[at])?;
            for file in files {
                let own = self.table.place_in(&**file, at)?;
                if file.is_list(own) != first.is_list(column) {
                    let cause = format!(
                        "it holds lists here or in {}, but not in both",
                        first.path().display()
                    );
                    return Err(file.fault(own, &cause).into());
                }
            }
            Ok(first.is_list(column).then(|| first.first_length(column)).transpose()?)
        };
        self.places.iter().map(of_column).collect()
    }

    /// The columns side by side. One that is `alone` and holds no lists has no second axis.
    pub(super) fn shards(&self, alone: bool) -> Result<Shards> {
        let lengths = self.list_lengths()?;
        if let Some(at) = lengths.iter().position(|length| *length == Some(0)) {
            let cause = "its first list is empty; `Table::ragged` reads lists of unequal length";
            let name = &self.table.names[self.places[at]];
            return Err(FileError::invalid(self.table.path(), cause)
                .at_column(format_args!("`{name}`"))
                .into());
        }
        let widths: Vec<usize> = lengths.iter().map(|length| length.unwrap_or(1)).collect();
        let ((readings, scalar), width) = (self.readings(&widths)?, widths.iter().sum::<usize>());
        let (is_flat, latest, contents) =
            (alone && lengths == [None], Latest::default(), self.digest());
        let spares = Spares::default();
        let parts_of = |(file, wanted): Reading<'_>| {
            let part = |(group, rows): (usize, u64)| {
                let (own, wanted, spares) = (file.clone(), wanted.clone(), spares.clone());
                let decode = move || {
                    let array = own.rows(group, &wanted, scalar, &spares)?;
                    Ok(if is_flat {
                        array.index(1, 0).expect("there is one column")
                    } else {
                        array
                    })
                };
                Ok(match file.sample() {
                    None => Arc::new(Array::new(decode()?)?) as Shard,
                    Some(sample) => Arc::new(OnDisk {
                        group: Group::new(&latest, decode),
                        rows,
                        bytes: rows.saturating_mul((width * scalar.size()) as u64),
                        fingerprint: digest(sample.iter().copied().chain([contents])),
                    }),
                })
            };
            file.groups().into_iter().enumerate().map(part).collect::<Result<Vec<_>>>()
        };
        let files = readings.into_iter().map(|reading| reading.map_or(Ok(Vec::new()), parts_of));
        let (files, shape) =
            (files.collect::<Result<_>>()?, if is_flat { vec![0] } else { vec![0, width] });
        let name = match self.table.files.len() {
            1 => self.table.path().display().to_string(),
            _ => "the table".into(),
        };
        Shards::of_files(
            files,
            Some(SourceLayout { name, shape, axis: 0, dtype: Some(convert::dtype(scalar)) }),
        )
    }

    /// The one column, which holds lists.
    pub(super) fn ragged(&self) -> Result<Ragged> {
        let ((readings, scalar), latest, mut pieces) =
            (self.readings(&[1])?, Latest::default(), Vec::new());
        for (file, wanted) in readings.into_iter().flatten() {
            let column = wanted[0].column;
            let sample = file.sample().filter(|_| file.is_list(column));
            let sample =
                sample.ok_or_else(|| file.fault(column, "it holds single values, not lists"))?;
            let fingerprint = digest(sample.iter().copied().chain([self.digest()]));
            for (at, rows) in file.groups().into_iter().enumerate() {
                let (own, wanted) = (file.clone(), wanted.clone());
                let group = Group::new(&latest, move || own.lists(at, &wanted[0], scalar));
                let bytes = file
                    .entries(at, column)
                    .saturating_mul(scalar.size() as u64)
                    .saturating_add(8 * rows);
                pieces.push((Piece::OnDisk { group, bytes, fingerprint }.into(), rows));
            }
        }
        Ragged::of_pieces(pieces, scalar, Vec::new())
    }

    /// The mean of the numbers in the one column that are not NaN, if there are any.
    pub(super) fn mean(&self) -> Result<Option<f64>> {
        let (mut all, spares) = (Moments::default(), Spares::default());
        for (file, wanted) in self.readings(&[1])?.0.into_iter().flatten() {
            for group in 0..file.groups().len() {
                let array = match file.is_list(wanted[0].column) {
                    true => file.lists(group, &wanted[0], Scalar::F64)?.values,
                    false => file.rows(group, &wanted, Scalar::F64, &spares)?,
                };
                all = all
                    .merge(Moments::of(array.to_f64().into_iter().filter(|value| !value.is_nan())));
            }
        }
        Ok((all.count > 0).then_some(all.mean))
    }

    /// A hash of which columns these are, and of their rules.
    fn digest(&self) -> u64 {
        let of_text = |text: &str| digest(text.bytes().map(u64::from));
        let of_column = |&at: &usize| {
            let Rule { classes, fill } = &self.table.rules[at];
            let labels = classes.iter().flat_map(|classes| classes.iter());
            let labels = labels.map(|(label, &class)| digest([of_text(label), class as u64]));
            [
                of_text(&self.table.names[at]),
                labels.fold(0, u64::wrapping_add),
                digest(fill.map(f64::to_bits)),
            ]
        };
        digest(self.places.iter().flat_map(of_column))
    }
}

/// Some columns of one row group.
struct OnDisk {
    group: Group<stored::Array>,
    rows: u64,
    bytes: u64,
    fingerprint: u64,
}

impl Source for OnDisk {
    type Batch = TensorData;

    fn rows(&self) -> u64 {
        self.rows
    }

    fn read(&self, rows: &[u64]) -> Result<TensorData> {
        self.group.with(|array| Ok(convert::gathered(array, 0, rows)))
    }

    fn fingerprint(&self) -> u64 {
        self.fingerprint
    }

    fn groups(&self) -> Option<Groups> {
        Some(Groups { edges: vec![0, self.rows], bytes: self.bytes })
    }

    fn stored(&self) -> Option<Stored> {
        self.group.if_held(|array| Stored(array.clone()))
    }

    fn hold(&self, _: u64) -> Option<Lease> {
        Some(self.group.hold())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_are_copied_straight_from_groups_only_while_those_are_leased() -> Result<()> {
        let group = |values: [u8; 2]| {
            let array = stored::Array::new(Arc::new(values.to_vec()), 0, Scalar::U8, vec![2]);
            let group = Group::new(&Latest::default(), move || Ok(array.clone().unwrap()));
            Arc::new(OnDisk { group, rows: 2, bytes: 2, fingerprint: 0 }) as Shard
        };
        let array = Arc::new(Array::from_vec(vec![14u8], [1])?);
        let shards = Shards::new([group([10, 11]), group([12, 13]), array])?;
        let (_first, rows) = (shards.hold(0), [3, 4, 0]);
        assert_eq!(shards.read_straight(&rows), None);
        let _second = shards.hold(2);
        assert_eq!(shards.read_straight(&rows), Some(TensorData::from([13u8, 14, 10])));
        Ok(())
    }
}
