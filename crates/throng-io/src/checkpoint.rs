//! The container of a checkpoint: a JSON header and named arrays, versioned and checksummed.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::path::Path;

use flate2::{CrcReader, CrcWriter};
use serde::{Deserialize, Serialize};

use crate::{AtomicFile, FileError};

/// The format that is written, and the newest that is read.
pub const VERSION: u32 = 1;

const MAGIC: &[u8; 8] = b"\x89THRONG\n";
const MAX_HEADER_BYTES: usize = 256 << 20;
/// The magic, the version and the length of the header.
const PREFIX_BYTES: u64 = 16;

/// Numbers that are stored bit for bit.
#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    /// Single precision.
    F32(Vec<f32>),
    /// Double precision.
    F64(Vec<f64>),
}

/// Everything needed to continue a run.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Checkpoint {
    /// Settings, counters and shapes. JSON has no NaN or infinity: keep those in an array.
    pub header: serde_json::Value,
    /// Flat arrays, by name.
    pub arrays: BTreeMap<String, Values>,
}

#[derive(Serialize, Deserialize)]
struct Index<H> {
    header: H,
    arrays: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    name: String,
    bits: u8,
    len: usize,
}

impl Checkpoint {
    /// Replaces the file at `path`. After a failure or a kill, the earlier file is still whole.
    pub fn write(&self, path: &Path) -> Result<(), FileError> {
        let mut file = AtomicFile::create(path)?;
        self.encode(&mut file).map_err(|error| FileError::io(path, "write", &error))?;
        file.commit()
    }

    fn encode(&self, out: impl Write) -> io::Result<()> {
        let entries = self.arrays.iter().map(|(name, values)| match values {
            Values::F32(values) => Entry { name: name.clone(), bits: 32, len: values.len() },
            Values::F64(values) => Entry { name: name.clone(), bits: 64, len: values.len() },
        });
        let index = serde_json::to_vec(&Index { header: &self.header, arrays: entries.collect() })?;
        if index.len() > MAX_HEADER_BYTES {
            return Err(io::Error::other("the header is larger than the limit of 256 MiB"));
        }
        let mut out = io::BufWriter::new(CrcWriter::new(out));
        for part in
            [&MAGIC[..], &VERSION.to_le_bytes(), &(index.len() as u32).to_le_bytes(), &index]
        {
            out.write_all(part)?;
        }
        for values in self.arrays.values() {
            match values {
                Values::F32(all) => all.iter().try_for_each(|x| out.write_all(&x.to_le_bytes()))?,
                Values::F64(all) => all.iter().try_for_each(|x| out.write_all(&x.to_le_bytes()))?,
            }
        }
        let out = out.into_inner().map_err(io::IntoInnerError::into_error)?;
        let sum = out.crc().sum();
        out.into_inner().write_all(&sum.to_le_bytes())
    }

    /// Reads a checkpoint. Nothing is allocated for its contents until the checksum has matched.
    pub fn read(path: &Path) -> Result<Self, FileError> {
        File::open(path).and_then(decode).map_err(|error| match error.kind() {
            io::ErrorKind::InvalidData => FileError::invalid(path, error.to_string()),
            _ => FileError::io(path, "read", &error),
        })
    }
}

fn invalid(cause: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause.into())
}

fn damaged(cause: &str) -> io::Error {
    invalid(format!("the checkpoint is damaged or cut short: {cause}; resume from another copy"))
}

fn bytes<const N: usize>(input: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes).map(|()| bytes)
}

fn numbers<T, const N: usize>(
    input: &mut impl Read,
    len: usize,
    from: fn([u8; N]) -> T,
) -> io::Result<Vec<T>> {
    (0..len).map(|_| bytes(input).map(from)).collect()
}

fn decode(file: File) -> io::Result<Checkpoint> {
    let size = file.metadata()?.len();
    let mut input = BufReader::new(file);
    let mut magic = Vec::new();
    input.by_ref().take(8).read_to_end(&mut magic)?;
    if !MAGIC.starts_with(&magic) {
        return Err(invalid("this is not a Throng checkpoint"));
    }
    let body = size.checked_sub(PREFIX_BYTES + 4).ok_or_else(|| damaged("it has no header"))?;
    let version = u32::from_le_bytes(bytes(&mut input)?);
    if version > VERSION {
        return Err(invalid(format!(
            "the checkpoint has format {version}, but this Throng reads up to format {VERSION}; \
             use a newer Throng"
        )));
    }
    let index_len = u32::from_le_bytes(bytes(&mut input)?) as usize;

    input.rewind()?;
    let mut summed = CrcReader::new(input.by_ref().take(size - 4));
    io::copy(&mut summed, &mut io::sink())?;
    let sum = summed.crc().sum();
    if sum != u32::from_le_bytes(bytes(&mut input)?) {
        return Err(damaged("its checksum does not match"));
    }
    if version == 0 || index_len > MAX_HEADER_BYTES || index_len as u64 > body {
        return Err(damaged("its header is not valid"));
    }

    input.seek(io::SeekFrom::Start(PREFIX_BYTES))?;
    let index: Index<serde_json::Value> =
        serde_json::from_reader(input.by_ref().take(index_len as u64))
            .map_err(|error| damaged(&format!("its header is not valid ({error})")))?;
    let claimed = index.arrays.iter().map(|entry| entry.len as u128 * u128::from(entry.bits / 8));
    if claimed.sum::<u128>() != u128::from(body - index_len as u64) {
        return Err(damaged("its arrays do not have the lengths in its header"));
    }
    let mut arrays = BTreeMap::new();
    for Entry { name, bits, len } in index.arrays {
        let values = match bits {
            32 => Values::F32(numbers(&mut input, len, f32::from_le_bytes)?),
            64 => Values::F64(numbers(&mut input, len, f64::from_le_bytes)?),
            _ => return Err(damaged("an array has an unknown type")),
        };
        if arrays.insert(name, values).is_some() {
            return Err(damaged("two arrays have one name"));
        }
    }
    Ok(Checkpoint { header: index.header, arrays })
}
