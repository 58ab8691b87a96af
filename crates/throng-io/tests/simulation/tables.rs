//! Tables of numbers for batches: headers that look like data, gaps, and rows that look like comments.

use throng_io::FileError;
use throng_io::array::{CsvTable, TableFile};

use crate::{gzip, refused, with_file};

fn read(text: impl AsRef<[u8]>) -> Result<CsvTable, FileError> {
    with_file("a.csv", text, |path| CsvTable::read(path, None))
}

fn column(text: impl AsRef<[u8]>, name: &str) -> Result<Vec<f64>, FileError> {
    let table = read(text)?;
    Ok(table.select(&[table.find(name)?])?.to_f64())
}

#[test]
fn a_header_of_numbers_is_not_taken_as_data() {
    for text in [
        "0\n0.5\n0.25\n0.75",
        "0,1,2,3\n216,162,130,68\n78,10,19,4",
        "0,1\n216,162\n78,10",
        "2019,2020\n-0.13,1.37\n0.35,0.9",
        "2020;2015;2010\n5;7;1\n3;9;2",
        "country,2019,2020\nPeru,1.5,2.5\nChad,0.5,0.25",
        "400\t410\t420\n0.1\t0.2\t0.3",
    ] {
        refused(read(text), &["line 1", "read_with_header"]);
    }
    for (text, first) in [
        ("0\n1\n0\n2", &[0.0, 1.0, 0.0, 2.0][..]),
        ("0\n0.5\n1", &[0.0, 0.5, 1.0]),
        ("0,1\n1,0\n1,1\n0,0", &[0.0, 1.0, 1.0, 0.0]),
        ("Run 3\n8, 15\n-20, 39", &[8.0, -20.0]),
        ("0,1,2\n3,4,5", &[0.0, 3.0]),
        ("1,2,3\n4,5,6", &[1.0, 4.0]),
        ("2019,2020\n2001,2005", &[2019.0, 2001.0]),
        ("2019,0.5\n2020,0.7", &[2019.0, 2020.0]),
    ] {
        assert_eq!(column(text, "0").unwrap(), first, "{text}");
    }
}

#[test]
fn a_row_of_gaps_is_a_row_except_at_the_end() {
    for text in [
        "a,b\n1.0,1.0\n,\n3.0,3.0",
        "a\n1.0\n\"\"\n3.0",
        "a\tb\n1\t1\n\t\n3\t3",
        "a;b\n1;1\n\"\";\"\"\n3;3",
    ] {
        assert_eq!(read(text).unwrap().select(&[]).unwrap().shape(), [3, 0], "{text}");
        refused(column(text, "a"), &["line 3", "missing"]);
    }
    refused(column("a,b\n,\n3,3", "b"), &["line 2", "missing"]);
    assert_eq!(column("a,b\n1,2\n\n3,4\n,\n,\n\n", "a").unwrap(), [1.0, 3.0]);
}

#[test]
fn labels_may_start_like_comments() {
    for text in [
        "tag,v\na,1\n# b,2\n#,4",
        "tag;v\n#a;1\n#b;2\n# c;4",
        "tag v\na 1\n#b 2\n#ff0000 4\n# run 2\n",
    ] {
        assert_eq!(column(text, "v").unwrap(), [1.0, 2.0, 4.0], "{text}");
    }
    assert_eq!(column("v colour w\n1 #f00 2\n3 #0f0 4\n", "w").unwrap(), [2.0, 4.0]);
    let noted = "tag,v\na,1\n# sorted by size, 2024\nb,2\n";
    assert_eq!(column(noted, "v").unwrap(), [1.0, 2.0]);
    assert_eq!(read(noted).unwrap().notices(), ["line 3 is skipped as a comment"]);
}

#[test]
fn a_mark_that_may_group_thousands_needs_proof() {
    refused(column("a;b\n1.000;2\n2.500;3\n900;5", "a"), &["line 2", "`1.000` is ambiguous"]);
    assert_eq!(column("a;b\n1.000;2,5\n900;5", "a").unwrap(), [1000.0, 900.0]);
    assert_eq!(column("a;b\n1.000;2.5\n900;5", "a").unwrap(), [1.0, 900.0]);
    assert_eq!(column("a\tb\n1,250e+01\t2", "a").unwrap(), [12.5]);
    assert_eq!(column("```\na\n１．５\n−1 200\n```", "a").unwrap(), [1.5, -1200.0]);
    let late = format!("a;b\n{}1;0,5\n", "1.000;2\n".repeat(300));
    assert_eq!(column(late, "a").unwrap()[0], 1000.0);
}

#[test]
fn row_names_and_gzip_are_read() {
    for text in [
        "\"a\" \"b\"\n\"1\" 1.5 7\n\"2\" 2.5 8\n",
        "\"a\" \"b\"\n\"Mazda RX4\" 1.5 \"two words\"\n\"Fiat\" 2.5 \"x\"\n",
        "\"a\"\n\"1\" 1.5\n\"2\" 2.5\n",
        "\"a\"\t\"b\"\n\"1\"\t1.5\tTRUE\n\"2\"\t2.5\tFALSE\n",
        "     a  b\n0  1.5  7\n1  2.5  8",
        "a,note\n1.5,\"5\" nail\n2.5,x",
    ] {
        assert_eq!(column(text, "a").unwrap(), [1.5, 2.5], "{text}");
        assert_eq!(column(gzip(text), "a").unwrap(), [1.5, 2.5]);
    }
    refused(read("a,b\n1,2,3\n4,5,6\n"), &["columns, but this row has"]);
}
