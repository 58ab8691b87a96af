//! NumPy's `.npy` format, versions 1 to 3.
//!
//! The header is parsed here and not by `npyz`, which allocates whatever length a header claims
//! and multiplies out its shape unchecked.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use super::storage::Mapped;
use super::{Array, Scalar, Storage};
use crate::FileError;

/// NumPy itself refuses headers over 10,000 bytes.
const MAX_HEADER: usize = 1 << 20;

/// Maps the `.npy` file at `path`, which must not change while the array is in use.
pub fn read_npy(path: impl AsRef<Path>) -> Result<Array, FileError> {
    let path = path.as_ref();
    let file = Arc::new(Mapped::open(path)?);
    let array = Header::read(&mut file.bytes(), false).and_then(|header| {
        let start = header.size;
        header.view(file, start)
    });
    array.map(|array| array.read_from(path)).map_err(|cause| FileError::invalid(path, cause))
}

/// What a file says of the numbers that follow.
pub(super) struct Header {
    /// The bytes before the first number.
    pub(super) size: usize,
    pub(super) scalar: Scalar,
    pub(super) shape: Vec<usize>,
    swapped: bool,
    fortran: bool,
}

impl Header {
    /// With `letters`, the array must hold text, and is seen as code points along one more axis.
    pub(super) fn read(reader: &mut dyn Read, letters: bool) -> Result<Self, String> {
        let mut take = |count: usize| {
            let mut bytes = Vec::new();
            reader.take(count as u64).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
            Ok::<_, String>(bytes)
        };
        let truncated = || "the file is truncated: it ends inside its header".to_owned();
        let width = match take(8)?[..] {
            [0x93, b'N', b'U', b'M', b'P', b'Y', 1, _] => 2,
            [0x93, b'N', b'U', b'M', b'P', b'Y', 2 | 3, _] => 4,
            [0x93, b'N', b'U', b'M', b'P', b'Y', major, _] => {
                return Err(format!("it has .npy version {major}; only 1 to 3 are known"));
            }
            [b'P', b'K', ..] => return Err("it is a zip archive; read it as .npz".into()),
            ref start if b"\x93NUMPY\x01".starts_with(start) => return Err(truncated()),
            _ => return Err("it is not a .npy file: it does not start as one".into()),
        };
        let length = take(width)?.iter().rev().fold(0, |sum, &byte| sum << 8 | usize::from(byte));
        if length > MAX_HEADER {
            return Err(format!("its header claims {length} bytes, over the limit of 1 MiB"));
        }
        let text = take(length)?;
        if text.is_empty() || text.len() < length {
            return Err(truncated());
        }
        Self::parse(&String::from_utf8_lossy(&text), 8 + width + length, letters)
    }

    /// Reads a Python dictionary such as `{'descr': '<f4', 'fortran_order': False, 'shape': (2,)}`.
    fn parse(text: &str, size: usize, letters: bool) -> Result<Self, String> {
        let text: String = text.replace('"', "'").split_whitespace().collect();
        let malformed = |key: &str| format!("its header has no valid `{key}`");
        let after = |key: &str| {
            text.split_once(&format!("'{key}':")).map(|(_, rest)| rest).ok_or(malformed(key))
        };
        let between = |key: &str, open: char, close: char| {
            let inside = after(key)?.strip_prefix(open).and_then(|rest| rest.split_once(close));
            inside.map(|(inside, _)| inside).ok_or(malformed(key))
        };

        if after("descr")?.starts_with('[') {
            return Err("it holds a structured array; save each field as its own array".into());
        }
        let (descr, letters) = match between("descr", '\'', '\'')? {
            descr if letters => ("<u4", Some(descr.strip_prefix("<U").ok_or(malformed("descr"))?)),
            descr => (descr, None),
        };
        let (scalar, swapped) = parse_type(descr)?;
        let fortran = match after("fortran_order")? {
            rest if rest.starts_with("True") => true,
            rest if rest.starts_with("False") => false,
            _ => return Err(malformed("fortran_order")),
        };
        // Python 2 wrote long integers as `3L`.
        let lengths = between("shape", '(', ')')?.split_terminator(',').chain(letters);
        let shape = lengths.map(|len| len.trim_end_matches('L').parse()).collect::<Result<_, _>>();
        Ok(Self { size, scalar, shape: shape.map_err(|_| malformed("shape"))?, swapped, fortran })
    }

    /// The array whose numbers begin at byte `start` of `storage`.
    pub(super) fn view(self, storage: Arc<dyn Storage>, start: usize) -> Result<Array, String> {
        let mut array = Array::new(storage, start, self.scalar, self.shape)?;
        array.swapped = self.swapped;
        if self.fortran {
            let mut next = self.scalar.size();
            for (stride, len) in array.strides.iter_mut().zip(&array.shape) {
                *stride = next;
                next *= len.max(&1);
            }
        }
        Ok(array)
    }
}

/// The type that a string such as `<f4` names, and whether its byte order is foreign.
fn parse_type(descr: &str) -> Result<(Scalar, bool), String> {
    let code = descr.trim_start_matches(['<', '>', '|', '=']);
    let scalar = match code {
        "b1" | "?" => Scalar::Bool,
        "u1" => Scalar::U8,
        "u2" => Scalar::U16,
        "u4" => Scalar::U32,
        "u8" => Scalar::U64,
        "i1" => Scalar::I8,
        "i2" => Scalar::I16,
        "i4" => Scalar::I32,
        "i8" => Scalar::I64,
        "f2" => Scalar::F16,
        "f4" => Scalar::F32,
        "f8" => Scalar::F64,
        _ => {
            let held = match code.chars().next() {
                Some('O') => "pickled Python objects",
                Some('U' | 'S') => "text",
                Some('c') => "complex numbers",
                Some('M' | 'm') => "dates or durations",
                _ => "an unsupported type",
            };
            return Err(format!(
                "it holds {held} (`{descr}`); save it as booleans, integers or floats of up to 64 \
                 bits"
            ));
        }
    };
    Ok((scalar, descr.starts_with(if cfg!(target_endian = "little") { '>' } else { '<' })))
}
