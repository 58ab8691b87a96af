//! CSV files, as programs, spreadsheets and people save them.

use throng::batch::Csv;

use super::files::{file, fixture};
use super::refused;
use crate::harness::{Outcome, Suite};

pub fn register(suite: &mut Suite) {
    once!(
        suite,
        a_table_reads_the_same_however_it_was_saved,
        numpy_text_files_read,
        a_header_is_told_from_data,
        values_keep_their_digits,
        a_fault_names_its_line_and_column,
        what_is_not_a_table_is_refused,
    );
}

fn read(text: impl AsRef<[u8]>) -> throng::Result<Csv> {
    Csv::read(file(text.as_ref()).expect("a file can be written"))
}

fn values(text: &str) -> throng::Result<Vec<f64>> {
    read(text)?.without(&[])?.to_vec()
}

fn a_table_reads_the_same_however_it_was_saved() -> Outcome {
    let clean = "x,y,label\n1.5,-2000.25,0\n0.125,4,1\n";
    let texts = [
        clean.to_owned(),
        clean.trim_end().to_owned(),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        clean.replace('\n', "\r"),
        clean.replace(',', "\t"),
        clean.replace(',', "   "),
        clean.replace(',', " , "),
        clean.replace('\n', ",,\n,,,,\n\n"),
        clean.replace(',', ";").replace('.', ","),
        clean.replace("x,y,label", "\"X\",\"Y\",\"Label\""),
        clean.replace("-2000.25", "\"−2,000.25\""),
        clean.replace(',', ";").replace('.', ",").replace("2000", "2.000"),
        format!("sep=|\n{}", clean.replace(',', "|")),
        format!("Survey of 2024,,\n\n{clean}"),
        format!("# made by hand, twice\n{clean}# the end\n"),
        ",x,y,label,note\n0,1.5,-2000.25,false,\"a;b\nc\"\n1,.125,4e0,TRUE,\n".to_owned(),
    ];
    let wide = |unit: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{clean}").encode_utf16().flat_map(unit).collect::<Vec<_>>()
    };
    let latin_1 = [b"Donn\xe9es\n", clean.as_bytes()].concat();
    let encoded = [wide(u16::to_le_bytes), wide(u16::to_be_bytes), latin_1];
    for bytes in texts.map(String::into_bytes).into_iter().chain(encoded) {
        let text = String::from_utf8_lossy(&bytes);
        let table = read(&bytes).and_then(|table| table.columns(&["x", "y", "label"]));
        let table = table.map_err(|error| format!("{text:?}: {error}"))?;
        assert_eq!(table.to_vec::<f64>()?, [1.5, -2000.25, 0.0, 0.125, 4.0, 1.0], "{text:?}");
    }
    Ok(())
}

fn numpy_text_files_read() -> Outcome {
    for name in ["savetxt.txt", "savetxt.csv"] {
        let table = Csv::read(fixture(name))?;
        assert_eq!(table.without(&["b"])?.to_vec::<i64>()?, [1, 3, 4, -6]);
    }
    Ok(())
}

fn a_header_is_told_from_data() -> Outcome {
    assert_eq!(values("1,2\n3,4\n")?, [1.0, 2.0, 3.0, 4.0]);
    assert_eq!(values("7\n8.5\n")?, [7.0, 8.5]);
    assert_eq!(values("label\n7\n")?, [7.0]);
    assert_eq!(values("0,1,label\n0.5,0.25,3\n")?, [0.5, 0.25, 3.0]);
    assert_eq!(read("name,a\n#1 fan,5\n# x,6\nz,7\n")?.column("a")?.to_vec::<i64>()?, [5, 6, 7]);
    assert_eq!(read("a,b\n1,2\n# 3,4\n5,6\n")?.notices(), ["line 3 is skipped as a comment"]);
    assert_eq!(read("a,b\n")?.column("b")?.shape(), [0]);
    assert_eq!(read("5.1,setosa\n6.3,virginica\n")?.column("0")?.to_vec::<f64>()?, [5.1, 6.3]);
    for unclear in ["0,1\n0.5,0.25\n", "id,2019\n1,5\n"] {
        refused(read(unclear), &["line 1", "read_with_header"]);
        for (header, rows) in [(true, 1), (false, 2)] {
            let table = Csv::read_with_header(file(unclear.as_bytes())?, header)?;
            assert_eq!(table.column(&table.names()[1])?.shape(), [rows]);
        }
    }
    Ok(())
}

fn values_keep_their_digits() -> Outcome {
    let table = read("id,x\n9007199254740993,0.1\n2,nan\n")?;
    assert_eq!(table.column("id")?.to_vec::<i64>()?, [9007199254740993, 2]);
    let x = table.column("x")?.to_vec::<f64>()?;
    assert!(x[0] == 0.1 && x[1].is_nan());
    Ok(())
}

fn a_fault_names_its_line_and_column() -> Outcome {
    refused(values("a,b\n1,2\n\n3,oops\n5,6\n"), &["line 4", "column `b`", "`oops`"]);
    refused(values("a,b\r\n1,2\r\n,4\r\n"), &["line 3", "column `a`", "missing"]);
    refused(values("a,b\n1,2\n#N/A,4\n"), &["line 3", "#N/A"]);
    refused(values("NA,2\n3,4\n"), &["line 1", "`NA`"]);
    refused(values("a,b\n1,1e999\n"), &["line 2", "1e999"]);
    refused(values("a;b\n1,234;2\n"), &["line 2", "decimal mark of `1,234`"]);
    refused(values("a\n1,5\n2,25\n"), &["decimal commas"]);
    refused(read("a,b\n1,2\n3,4\n5\n"), &["line 4", "2 columns", "has 1"]);
    refused(read("a,b\n1,2\n3,4\n5,6,7\n"), &["line 4", "has 3"]);
    refused(read("name,b\nx,2\ny,4\nTotal,6\n"), &["line 4", "totals"]);
    refused(read("a,b\n1,2\n")?.column("c"), &["no column `c`", "`a`, `b`"]);
    refused(read("a,note\n1,x\n2,\"y\n3,z\n"), &["line 3", "never closed"]);
    refused(read("a,a\n1,2\n")?.column("a"), &["several columns"]);
    Ok(())
}

fn what_is_not_a_table_is_refused() -> Outcome {
    refused(read(""), &["empty"]);
    refused(read("\n \n"), &["empty"]);
    refused(Csv::read(fixture("stored.npz")), &["archive"]);
    refused(Csv::read(fixture("npy/cube.npy")), &["not text"]);
    let huge = tempfile::NamedTempFile::new()?;
    huge.as_file().set_len((2 << 30) + 1)?;
    refused(Csv::read(huge.path()), &["limit of 2048 MiB"]);
    Ok(())
}
