//! Files that NumPy and the safetensors package wrote (see `make.py`), and damaged ones.

use std::io::Write;
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempPath};
use throng::ThrongBackend;
use throng::batch::{Array, Batches, Source, Upload};

use super::refused;
use crate::harness::{Outcome, Suite};

pub fn register(suite: &mut Suite) {
    once!(
        suite,
        every_type_reads_in_both_byte_orders,
        every_npy_version_reads,
        any_axis_reads_in_either_order,
        what_is_not_numbers_in_rows_is_refused,
        a_file_cut_anywhere_is_refused,
        a_damaged_byte_never_panics_or_passes_a_checksum,
        a_header_that_claims_too_much_is_refused,
        bad_views_are_refused,
    );
    #[cfg(unix)]
    once!(suite, a_file_that_shrinks_in_use_gives_an_error);
    on_every_backend!(suite, fortran_order_and_big_endian_reach_the_device);
}

const CODES: [&str; 12] = ["b1", "u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f2", "f4", "f8"];

pub fn fixture(name: &str) -> PathBuf {
    crate::support::root().join("tests/fixtures/arrays").join(name)
}

pub fn file(bytes: &[u8]) -> std::io::Result<TempPath> {
    let mut file = NamedTempFile::new()?;
    file.write_all(bytes)?;
    Ok(file.into_temp_path())
}

/// A `.npy` file with any header, unpadded so that its numbers are not aligned either.
pub fn npy(descr: &str, shape: &str, data: &[u8]) -> std::io::Result<TempPath> {
    let header = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': {shape}}}\n");
    file(&[b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes(), data].concat())
}

fn table(code: &str) -> [f64; 6] {
    match code {
        "b1" => [1.0, 0.0, 1.0, 0.0, 1.0, 0.0],
        _ => [1.0, 2.0, 3.0, 4.0, 5.0, if code.starts_with('u') { 6.0 } else { -6.0 }],
    }
}

fn every_type_reads_in_both_byte_orders() -> Outcome {
    for code in CODES.into_iter().chain(["bf16"]) {
        let mut arrays = vec![Array::safetensors(fixture("all.safetensors"), code)?];
        for order in ["little", "big"].into_iter().filter(|_| code != "bf16") {
            let name = format!("{code}-{order}");
            arrays.push(Array::npy(fixture(&format!("npy/{name}.npy")))?);
            arrays.push(Array::npz(fixture("stored.npz"), &name)?);
            arrays.push(Array::npz(fixture("compressed.npz"), &name)?);
        }
        let expected = table(code);
        for array in arrays {
            assert_eq!((array.shape(), array.to_vec()?), (&[2, 3][..], expected.to_vec()));
            assert_eq!(array.to_vec::<f32>()?, expected.map(|value| value as f32));
            assert_eq!(array.to_vec::<i32>()?, expected.map(|value| value as i32));
            assert!(array.read(&[1])?.iter::<f64>().eq(expected[3..].iter().copied()), "{array:?}");
        }
    }
    Ok(())
}

fn every_npy_version_reads() -> Outcome {
    for major in 1..=3 {
        let array = Array::npy(fixture(&format!("npy/version-{major}.npy")))?;
        assert_eq!(array.to_vec::<f64>()?, table("f4"));
    }
    let python_2 = npy("<i2", "(2L,)", &[1, 0, 0, 1])?;
    assert_eq!(Array::npy(&python_2)?.to_vec::<i64>()?, [1, 256]);
    assert_eq!(Array::npy(npy("|b1", "(2,)", &[0, 7])?)?.to_vec::<bool>()?, [false, true]);
    assert_eq!(Batches::new(Array::npy(fixture("npy/empty.npy"))?, 4)?.epoch(0).count(), 0);
    Ok(())
}

fn any_axis_reads_in_either_order() -> Outcome {
    for cube in [
        Array::npy(fixture("npy/cube.npy"))?,
        Array::npy(fixture("npy/cube-fortran.npy"))?,
        Array::npz(fixture("compressed.npz"), "cube-fortran")?,
        Array::safetensors(fixture("all.safetensors"), "cube")?,
    ] {
        let read = |array: Array, rows: &[u64]| {
            array.read(rows).map(|data| (data.shape.to_vec(), data.iter().collect::<Vec<i64>>()))
        };
        assert_eq!(read(cube.clone(), &[1])?, (vec![1, 3, 4], (12..24).collect()));
        let middle = read(cube.clone().along(1)?, &[2])?;
        assert_eq!(middle, (vec![2, 1, 4], vec![8, 9, 10, 11, 20, 21, 22, 23]));
        let last = read(cube.clone().along(2)?.column(1)?, &[3, 0])?;
        assert_eq!(last, (vec![2, 2], vec![7, 4, 19, 16]));
        assert_eq!(read(cube.columns(1..3)?, &[0])?, (vec![1, 3, 2], vec![1, 2, 5, 6, 9, 10]));
    }
    Ok(())
}

fn fortran_order_and_big_endian_reach_the_device<B: ThrongBackend>(device: &B::Device) -> Outcome {
    assert!(std::fs::read(fixture("npy/fortran.npy"))?.ends_with(&[1, 4, 2, 5, 3, 6]));
    for name in ["npy/fortran.npy", "npy/f8-big.npy"] {
        let batches = Batches::new(Upload::<B, 2>::new(Array::npy(fixture(name))?, device), 1)?;
        let first = batches.epoch(0).next().ok_or("no batch")??;
        assert_eq!(first.into_data().as_slice::<f32>()?, [1.0, 2.0, 3.0]);
    }
    Ok(())
}

fn what_is_not_numbers_in_rows_is_refused() -> Outcome {
    for (name, cause) in [
        ("npy/complex.npy", "complex numbers"),
        ("npy/text.npy", "holds text"),
        ("npy/structured.npy", "structured array"),
        ("npy/scalar.npy", "one number"),
        ("stored.npz", "read it as .npz"),
        ("savetxt.csv", "not a .npy file"),
        ("npy", "directory"),
        ("absent.npy", "cannot read"),
    ] {
        refused(Array::npy(fixture(name)), &[name, cause]);
    }
    refused(Array::npy(npy("|O", "(1,)", b"pickle")?), &["pickled"]);
    refused(Array::npz(fixture("stored.npz"), "x"), &["no array `x`", "`b1-little`"]);
    refused(Array::safetensors(fixture("all.safetensors"), "x"), &["no tensor `x`", "`cube`"]);
    Ok(())
}

type Open = fn(&Path) -> throng::Result<Array>;

const FORMATS: [(&str, Open); 4] = [
    ("npy/f4-little.npy", |path| Array::npy(path)),
    ("all.safetensors", |path| Array::safetensors(path, "f4")),
    ("stored.npz", |path| Array::npz(path, "b1-little")),
    ("compressed.npz", |path| Array::npz(path, "b1-little")),
];

fn a_file_cut_anywhere_is_refused() -> Outcome {
    for (name, open) in FORMATS {
        let whole = std::fs::read(fixture(name))?;
        for len in (1..whole.len()).rev().step_by(whole.len().div_ceil(200)) {
            refused(open(&file(&whole[..len])?), &["truncated"]);
        }
        refused(open(&file(&[])?), &["empty"]);
    }
    Ok(())
}

fn a_damaged_byte_never_panics_or_passes_a_checksum() -> Outcome {
    for (name, open) in FORMATS {
        let whole = std::fs::read(fixture(name))?;
        let mut caught = 0;
        for at in 0..whole.len().min(220) {
            let mut damaged = whole.clone();
            damaged[at] ^= 1 << (at % 8);
            match open(&file(&damaged)?).and_then(|array| array.to_vec::<f64>()) {
                Ok(values) if name.ends_with("npz") => assert_eq!(values, table("b1")),
                Ok(values) => assert!(values.len() <= 6),
                Err(_) => caught += 1,
            }
        }
        assert!(caught > 40, "{name}");
    }
    Ok(())
}

fn a_header_that_claims_too_much_is_refused() -> Outcome {
    let claims = |shape| Array::npy(npy("<f4", shape, &[0; 8]).expect("a file can be written"));
    refused(claims("(1000000000000, 784)"), &["claims 3136000000000000 bytes", "only 8"]);
    refused(claims("(4294967296, 4294967296)"), &["more bytes than any file"]);
    refused(claims("(0, 4294967296, 4294967296)"), &["more bytes than any file"]);
    refused(claims("(-1,)"), &["no valid `shape`"]);
    refused(Array::npy(file(b"\x93NUMPY\x02\x00\xff\xff\xff\xff{")?), &["4294967295 bytes"]);

    let header = br#"{"x":{"dtype":"U8","shape":[9000000000],"data_offsets":[0,9000000000]}}"#;
    let tensors = file(&[&(header.len() as u64).to_le_bytes()[..], header].concat())?;
    refused(Array::safetensors(tensors, "x"), &["claims another size"]);

    let mut archive = std::fs::read(fixture("stored.npz"))?;
    let (old, new) = (b"(2, 3), }          ", b"(2, 30000000000), }");
    let at = archive.windows(old.len()).position(|bytes| bytes == old).ok_or("no header")?;
    archive[at..at + new.len()].copy_from_slice(new);
    refused(Array::npz(file(&archive)?, "b1-little"), &["claims 60000000000 bytes"]);
    Ok(())
}

fn bad_views_are_refused() -> Outcome {
    let array = Array::from_vec(vec![0, 1, 2, 3, 4, 300], [2, 3])?;
    refused(Array::from_vec(vec![0u8; 7], [2, 3]), &["7 values", "[2, 3]"]);
    refused(array.columns(1..4), &["[2, 3]", "no columns 1..4"]);
    refused(array.column(0)?.column(0), &["[2]", "no column 0"]);
    refused(array.read(&[0, 2]), &["no row 2"]);
    refused(array.to_vec::<u8>(), &["element 5", "300", "from 0 to 255"]);
    refused(array.to_vec::<bool>(), &["element 2", "0 or 1"]);
    Ok(())
}

#[cfg(unix)]
fn a_file_that_shrinks_in_use_gives_an_error() -> Outcome {
    let path = npy("|u1", "(100000,)", &[1; 100_000])?;
    let mut epoch = Batches::new(Array::npy(&path)?, 50_000)?.with_prefetch(0).epoch(0);
    epoch.next().ok_or("no batch")??;
    std::fs::OpenOptions::new().write(true).open(&path)?.set_len(1000)?;
    refused(epoch.next().ok_or("no batch")?, &["truncated", "while in use"]);
    Ok(())
}
