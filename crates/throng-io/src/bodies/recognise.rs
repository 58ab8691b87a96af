//! Tells the format of a file of bodies from its contents, and hands it to that format's reader.

use std::io::Write;
use std::path::Path;

use super::{MAX_FILE_BYTES, Table, delimited, horizons, lammps, numpy, saved, tipsy, xyz};
use crate::text::{self, Lines};
use crate::{FileError, foreign};

/// What the caller knows about a file, and the file does not say.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// A name for each column, in place of any that the file gives. `_` skips a column.
    pub columns: Option<Vec<String>>,
    /// How many lines at the top of a text are passed over.
    pub skip: usize,
}

/// Reads bodies from a file in any known format, packed with gzip or not.
///
/// The contents decide the format, with the extension as a hint. There is at least one body, every
/// number is finite, and no mass is negative. Missing velocities are 0, and a missing `z` means
/// two dimensions.
pub fn read(path: &Path) -> Result<Table, FileError> {
    read_with(path, &Options::default())
}

/// As [`read`], with the caller's `options`.
pub fn read_with(path: &Path, options: &Options) -> Result<Table, FileError> {
    let bytes = text::read_bytes(path, MAX_FILE_BYTES)?;
    let is_plain_file = path.is_file() && !bytes.starts_with(text::GZIP);
    let bytes = text::unpack(path, bytes, MAX_FILE_BYTES)?;
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let extension = name.trim_end_matches(".gz").rsplit_once('.').unwrap_or_default().1;

    let (names, fail) = (options.columns.as_deref(), |cause| FileError::invalid(path, cause));
    let takes_no_options = |format: &str| match names.is_some() || options.skip > 0 {
        true => Err(fail(super::names_itself(format))),
        false => Ok(()),
    };
    // These readers map or seek in a file, so what came unpacked or down a pipe is put in one.
    let on_disk = |bytes: Vec<u8>, read: &dyn Fn(&Path) -> Result<Table, FileError>| {
        if options.skip > 0 {
            return Err(fail("the file is not text, so it has no lines; leave out --skip".into()));
        } else if is_plain_file {
            drop(bytes);
            return read(path);
        }
        let copy = tempfile::NamedTempFile::new()
            .and_then(|mut copy| copy.write_all(&bytes).map(|()| copy));
        let copy = copy.map_err(|error| FileError::io(path, "make a temporary copy of", &error))?;
        read(copy.path()).map_err(|error| error.in_file(path))
    };
    let first_entry = &bytes[..bytes.len().min(256)];
    let holds_npy = bytes.starts_with(b"PK") && first_entry.windows(4).any(|part| part == b".npy");
    if bytes.starts_with(b"\x93NUMPY") || extension == "npy" {
        on_disk(bytes, &|path| numpy::read_table(path, names))
    } else if holds_npy || extension == "npz" {
        on_disk(bytes, &|path| numpy::read_archive(path, names))
    } else if bytes.starts_with(b"\x89THRONG") {
        takes_no_options("a checkpoint")?;
        on_disk(bytes, &saved::read)
    } else if is_hdf5(&bytes) {
        takes_no_options("HDF5")?;
        #[cfg(feature = "hdf5")]
        return super::gadget::read(bytes).map_err(fail);
        #[cfg(not(feature = "hdf5"))]
        Err(fail("the file is HDF5, which needs Throng's feature `hdf5`".into()))
    } else if let Some(header) = tipsy::Header::of(&bytes) {
        takes_no_options("Tipsy")?;
        header.read(&bytes).map_err(fail)
    } else {
        let text = text::decode(path, bytes)?;
        let mut lines = Lines::new(&text);
        lines.by_ref().take(options.skip).for_each(drop);
        if options.skip > 0 && { lines }.next_filled().is_none() {
            Err(fail(format!("nothing is left after --skip {}", options.skip)))
        } else if lammps::is_dump(lines) {
            lammps::read_dump(path, lines, names)
        } else if xyz::recognises(lines, extension == "xyz" || extension == "extxyz") {
            xyz::read(path, lines, names)
        } else if lammps::is_data(lines) {
            lammps::read_data(path, lines, names)
        } else if horizons::recognises(lines) {
            names.map_or(Ok(()), |_| takes_no_options("from Horizons"))?;
            horizons::read(path, lines)
        } else {
            let named = || foreign::text(lines.rest).filter(|_| names.is_none()).map(fail);
            delimited::read(path, lines, names).map_err(|error| named().unwrap_or(error))
        }
    }
}

/// HDF5's signature may follow a user's block of 512 bytes, or of a doubling of that.
fn is_hdf5(bytes: &[u8]) -> bool {
    let mut places = std::iter::once(0).chain((9..31).map(|power| 1 << power));
    !bytes.starts_with(b"MATLAB")
        && places
            .any(|at| bytes.get(at..).is_some_and(|rest| rest.starts_with(b"\x89HDF\r\n\x1a\n")))
}
