//! NumPy's `.npz` format: a zip archive of `.npy` files, compressed or not.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flate2::bufread::DeflateDecoder;
use rawzip::{CompressionMethod, ZipArchive, ZipArchiveEntryWayfinder};

use super::npy::Header;
use super::storage::Mapped;
use super::{Array, Storage, check_size, no_such_name};
use crate::FileError;

/// The largest array that is unpacked into memory.
const MAX_BYTES: u64 = 16 << 30;

/// An open `.npz` file.
pub struct Npz {
    path: PathBuf,
    file: Mapped,
    members: Vec<Member>,
}

struct Member {
    name: String,
    place: ZipArchiveEntryWayfinder,
    method: CompressionMethod,
}

impl Npz {
    /// Reads the list of contents.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, FileError> {
        let path = path.as_ref();
        let file = Mapped::open(path)?;
        let broken = |error: rawzip::Error| {
            FileError::invalid(path, format!("it is truncated, or not a .npz file ({error})"))
        };
        let mut members = Vec::new();
        for entry in ZipArchive::from_slice(file.bytes()).map_err(broken)?.entries() {
            let entry = entry.map_err(broken)?;
            if let Some(name) = entry.file_path().as_ref().strip_suffix(b".npy") {
                members.push(Member {
                    name: String::from_utf8_lossy(name).into_owned(),
                    place: entry.wayfinder(),
                    method: entry.compression_method(),
                });
            }
        }
        Ok(Self { path: path.to_owned(), file, members })
    }

    /// The names of the arrays, in the order of the file.
    pub fn names(&self) -> Vec<String> {
        self.members.iter().map(|member| member.name.clone()).collect()
    }

    /// Unpacks the array `name` into memory.
    pub fn read(&self, name: &str) -> Result<Array, FileError> {
        self.read_as(name, false)
    }

    /// Unpacks `name`, which must be a list of Unicode strings.
    pub(crate) fn read_texts(&self, name: &str) -> Result<Vec<String>, FileError> {
        let letters = self.read_as(name, true)?;
        let &[_, width @ (1..)] = letters.shape() else {
            return Err(FileError::invalid(&self.path, format!("`{name}` is not a list of texts")));
        };
        let letter = |&code: &f64| char::from_u32(code as u32).filter(|&letter| letter != '\0');
        Ok(letters
            .to_f64()
            .chunks(width)
            .map(|text| text.iter().filter_map(letter).collect())
            .collect())
    }

    /// The shape and the bytes of the array `name`, where it lies, if it is not packed. Nothing is verified.
    pub(crate) fn stored(&self, name: &str) -> Option<(Vec<usize>, &[u8])> {
        let member = self.members.iter().rfind(|member| member.name == name)?;
        let archive = ZipArchive::from_slice(self.file.bytes()).ok()?;
        let (start, end) = archive.get_entry(member.place).ok()?.compressed_data_range();
        let mut bytes = self.file.bytes().get(start as usize..end as usize)?;
        Some((Header::read(&mut bytes, false).ok()?.shape, bytes))
    }

    fn read_as(&self, name: &str, text: bool) -> Result<Array, FileError> {
        // As in Python, the last of two members with one name is the one that counts.
        let Some(member) = self.members.iter().rfind(|member| member.name == name) else {
            return Err(no_such_name(&self.path, "array", name, &self.names()));
        };
        match self.unpack(member, text) {
            Ok(array) => Ok(array.read_from(&self.path)),
            Err(cause) => Err(FileError::invalid(&self.path, format!("array `{name}`: {cause}"))),
        }
    }

    fn unpack(&self, member: &Member, text: bool) -> Result<Array, String> {
        let damaged = |error: &dyn std::error::Error| format!("it is damaged ({error})");
        let archive = ZipArchive::from_slice(self.file.bytes()).map_err(|error| damaged(&error))?;
        let entry = archive.get_entry(member.place).map_err(|error| damaged(&error))?;
        let unpacked: Box<dyn Read> = match member.method {
            CompressionMethod::STORE => Box::new(entry.data()),
            CompressionMethod::DEFLATE => Box::new(DeflateDecoder::new(entry.data())),
            other => return Err(format!("it is packed with {other}; save it again with NumPy")),
        };
        let mut reader = entry.verifying_reader(unpacked);

        let header = Header::read(&mut reader, text)?;
        let held = member.place.uncompressed_size_hint().saturating_sub(header.size as u64);
        check_size(header.scalar, &header.shape, held)?;
        if held > MAX_BYTES {
            return Err(format!(
                "it unpacks to {held} bytes, over the limit of 16 GiB; save it as .npy, which is \
                 read from disk as needed"
            ));
        }
        // The buffer grows with what is really there, not with what is claimed. Asking for one
        // byte more reaches the end of the entry, where its length and checksum are verified.
        let mut bytes = Vec::new();
        reader.take(held + 1).read_to_end(&mut bytes).map_err(|error| damaged(&error))?;
        if bytes.len() as u64 > held {
            return Err("it is damaged: it is longer than the archive says".into());
        }
        bytes.shrink_to_fit();
        header.view(Arc::new(bytes), 0)
    }
}
