//! Parquet files, which stay on disk and are decoded a row group at a time.

mod interleave;
mod leaf;
mod reader;

use std::collections::BTreeSet;
use std::fs::{File, Metadata};
use std::io::{Read, Seek, SeekFrom};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};

use self::interleave::interleave;
use self::leaf::Leaf;
use self::reader::{Fault, Reader};
use super::table::{Lists, Number, Rule, TableFile, Wanted, array_of, index_notice, with_number};
use super::{Array, Scalar, Spares};
use crate::FileError;

/// The most bytes that the columns asked of one row group may take, decoded.
const MAX_GROUP: usize = 16 << 30;
/// A row group is shared out among threads in parts of at least this many bytes.
const PART: usize = 16 << 20;
/// How many columns are put into rows together. Each holds a page or two meanwhile.
const ABREAST: usize = 16;
/// About the numbers of those columns that are decoded at a time. It is so many that a column's
/// dictionary is fetched into the cache seldom, and most groups need one reader at a time.
const BLOCK: usize = 1 << 21;

/// What the footer of a Parquet file says.
#[derive(Debug)]
pub(super) struct Parquet {
    path: PathBuf,
    /// The same path, whatever becomes of the working directory.
    absolute: PathBuf,
    opened: Metadata,
    footer: ParquetMetaData,
    names: Vec<String>,
    leaves: Vec<Leaf>,
    groups: Vec<u64>,
    sample: Vec<u64>,
    notices: Vec<String>,
}

/// The result of `work`, in which the `parquet` crate may panic on a damaged file.
fn guarded<T>(work: impl FnOnce() -> Result<T, Fault>) -> Result<T, Fault> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err("the file is damaged".into()))
}

impl Parquet {
    pub(super) fn open(path: &Path) -> Result<Self, FileError> {
        let failed = |error| FileError::io(path, "read", &error);
        let mut file = File::open(path).map_err(failed)?;
        let opened = file.metadata().map_err(failed)?;
        let footer = guarded(|| Ok(ParquetMetaDataReader::new().parse_and_finish(&file)?));
        let footer = footer.map_err(|fault| {
            FileError::invalid(path, format!("{}; it may have been cut short", fault.cause))
        })?;
        let columns = footer.file_metadata().schema_descr().columns();
        let groups =
            footer.row_groups().iter().map(|group| u32::try_from(group.num_rows()).map(u64::from));
        let groups = groups.collect::<Result<Vec<_>, _>>().map_err(|_| {
            FileError::invalid(path, "a row group claims 2^32 rows or more; write smaller ones")
        })?;
        let names: Vec<_> = columns.iter().map(|column| leaf::name(column)).collect();
        Ok(Self {
            path: path.to_owned(),
            absolute: std::path::absolute(path).map_err(failed)?,
            sample: sample(&mut file, opened.len()).map_err(failed)?,
            notices: (0..names.len()).filter_map(|at| index_notice(&names, at)).collect(),
            names,
            leaves: columns.iter().map(|column| Leaf::of(column)).collect(),
            opened,
            footer,
            groups,
        })
    }

    /// Runs `work` on the file, opened anew because handles that are cloned share one position.
    fn with_file<T>(
        &self,
        group: usize,
        work: impl FnOnce(&Arc<File>) -> Result<T, Fault>,
    ) -> Result<T, FileError> {
        let failed = |error| FileError::io(&self.path, "read", &error);
        let file = File::open(&self.absolute).map_err(failed)?;
        let (now, then) = (file.metadata().map_err(failed)?, &self.opened);
        if now.len() != then.len() || now.modified().ok() != then.modified().ok() {
            return Err(FileError::invalid(
                &self.path,
                "it has changed since it was opened; open it again",
            ));
        }
        guarded(|| work(&Arc::new(file))).map_err(|Fault { place, cause }| match place {
            Some((column, row)) => {
                let row = self.groups[..group].iter().sum::<u64>() + row as u64;
                self.fault(column, &format!("in row {row}, {cause}"))
            }
            None => FileError::invalid(&self.path, format!("in row group {group}, {cause}")),
        })
    }

    fn reader(&self, file: &Arc<File>, group: usize, column: usize) -> Result<Reader, Fault> {
        Reader::new(file.clone(), self.footer.row_group(group), column, self.leaves[column])
    }

    fn rows_as<N: Number>(
        &self,
        group: usize,
        wanted: &[Wanted],
        scalar: Scalar,
        spares: &Spares,
    ) -> Result<Array, FileError> {
        let width: usize = wanted.iter().map(|wanted| wanted.width).sum();
        let count = (self.groups[group] as usize).saturating_mul(width);
        let bytes = count.saturating_mul(size_of::<N>());
        let Some(mut buffer) = (bytes <= MAX_GROUP).then(|| spares.buffer(bytes)).flatten() else {
            return Err(FileError::invalid(
                &self.path,
                format!(
                    "row group {group} takes {bytes} bytes, which is over the limit of 16 GiB, or of memory; write smaller ones"
                ),
            ));
        };
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let rows = (self.groups[group] as usize).div_ceil((bytes / PART).clamp(1, cores.min(8)));
        let part = |(at, out): (usize, &mut [N])| {
            self.with_file(group, |file| self.fill(file, (group, at * rows), wanted, width, out))
        };
        std::thread::scope(|scope| {
            let mut parts = bytemuck::cast_slice_mut(buffer.bytes_mut())
                .chunks_mut((rows * width).max(1))
                .enumerate();
            let own = parts.next();
            let others: Vec<_> = parts.map(|rows| scope.spawn(move || part(rows))).collect();
            own.map_or(Ok(()), part)?;
            others.into_iter().try_for_each(|other| other.join().expect("panics are caught"))
        })?;
        let array =
            Array::new(Arc::new(buffer), 0, scalar, vec![self.groups[group] as usize, width]);
        Ok(array.expect("the values fill the shape").read_from(&self.path))
    }

    /// Writes all of `out`: the rows of a group from `first` on.
    fn fill<N: Number>(
        &self,
        file: &Arc<File>,
        (group, first): (usize, usize),
        wanted: &[Wanted],
        width: usize,
        out: &mut [N],
    ) -> Result<(), Fault> {
        let (mut start, mut columns) = (0, vec![Vec::new(); ABREAST]);
        for band in wanted.chunks(ABREAST) {
            let across: usize = band.iter().map(|wanted| wanted.width).sum();
            let mut readers: Vec<Option<Reader>> = band.iter().map(|_| None).collect();
            let mut blocks = out.chunks_mut((BLOCK / across).max(1) * width);
            while let Some(block) = blocks.next() {
                for ((kept, wanted), values) in readers.iter_mut().zip(band).zip(&mut columns) {
                    let open = || self.reader(file, group, wanted.column)?.skipping(first);
                    let mut reader = kept.take().map_or_else(open, Ok)?;
                    reader.column(block.len() / width, wanted, values)?;
                    // Dropped at once, its memory is still in the cache when the next reader gets it.
                    *kept = (blocks.len() > 0).then_some(reader);
                }
                interleave(band, &columns, block, (start, width));
            }
            start += across;
        }
        Ok(())
    }

    fn lists_as<N: Number>(
        &self,
        group: usize,
        wanted: &Wanted,
        scalar: Scalar,
    ) -> Result<Lists, FileError> {
        self.with_file(group, |file| {
            let mut reader = self.reader(file, group, wanted.column)?;
            let (mut values, mut lengths) = (Vec::<N>::new(), Vec::new());
            for rows in self.blocks(group) {
                reader.numbers(rows, &wanted.rule, &mut values, &mut lengths)?;
                if size_of_val(&values[..]) > MAX_GROUP {
                    return Err(
                        "the lists are over the limit of 16 GiB; write smaller groups".into()
                    );
                }
            }
            let mut edges = vec![0];
            lengths.iter().for_each(|&length| edges.push(edges[edges.len() - 1] + length as u64));
            values.shrink_to_fit();
            let shape = vec![values.len()];
            Ok(Lists { values: array_of(values, scalar, shape, &self.path), edges })
        })
    }

    /// The rows of a group, in steps that take little memory.
    fn blocks(&self, group: usize) -> impl Iterator<Item = usize> {
        let rows = self.groups[group] as usize;
        (0..rows).step_by(1024).map(move |first| (rows - first).min(1024))
    }
}

/// The length of a file, and 256 bytes from each of 16 places spread evenly over it.
fn sample(file: &mut File, len: u64) -> std::io::Result<Vec<u64>> {
    let mut words = vec![0; 16 * 32];
    for (place, words) in (0..).zip(words.chunks_exact_mut(32)) {
        file.seek(SeekFrom::Start(len.saturating_sub(256) * place / 15))?;
        file.read_exact(&mut bytemuck::cast_slice_mut(words)[..len.min(256) as usize])?;
    }
    Ok(words.into_iter().map(u64::from_le).chain([len]).collect())
}

impl TableFile for Parquet {
    fn path(&self) -> &Path {
        &self.path
    }

    fn names(&self) -> &[String] {
        &self.names
    }

    fn notices(&self) -> &[String] {
        &self.notices
    }

    fn groups(&self) -> Vec<u64> {
        self.groups.clone()
    }

    fn sample(&self) -> Option<&[u64]> {
        Some(&self.sample)
    }

    fn scalar(&self, column: usize, rule: &Rule) -> Result<Scalar, FileError> {
        let stored = self.leaves[column].scalar(rule.classes.is_some());
        Ok(rule.scalar(stored.map_err(|cause| self.fault(column, &cause))?))
    }

    fn is_text(&self, column: usize) -> bool {
        self.leaves[column] == Leaf::Text
    }

    fn is_list(&self, column: usize) -> bool {
        self.footer.file_metadata().schema_descr().column(column).max_rep_level() > 0
    }

    fn first_length(&self, column: usize) -> Result<usize, FileError> {
        let first =
            |group| self.with_file(group, |file| self.reader(file, group, column)?.first_length());
        self.groups.iter().position(|&rows| rows > 0).map_or(Ok(1), first)
    }

    fn entries(&self, group: usize, column: usize) -> u64 {
        self.footer
            .row_group(group)
            .columns()
            .get(column)
            .map_or(0, |chunk| chunk.num_values().unsigned_abs())
    }

    fn labels(&self, column: usize, found: &mut BTreeSet<String>) -> Result<(), FileError> {
        self.leaves[column].scalar(true).map_err(|cause| self.fault(column, &cause))?;
        (0..self.groups.len()).filter(|&group| self.groups[group] > 0).try_for_each(|group| {
            self.with_file(group, |file| {
                let mut reader = self.reader(file, group, column)?;
                self.blocks(group).try_for_each(|rows| reader.labels(rows, found))
            })
        })
    }

    fn rows(
        &self,
        group: usize,
        wanted: &[Wanted],
        scalar: Scalar,
        spares: &Spares,
    ) -> Result<Array, FileError> {
        with_number!(scalar, N => self.rows_as::<N>(group, wanted, scalar, spares))
    }

    fn lists(&self, group: usize, wanted: &Wanted, scalar: Scalar) -> Result<Lists, FileError> {
        with_number!(scalar, N => self.lists_as::<N>(group, wanted, scalar))
    }
}
