//! CSV tables with text labels, gaps and several files.

use std::path::Path;

use throng::batch::{Batches, Csv, Table};

use super::files::file;
use super::refused;
use crate::harness::{Outcome, Suite};

pub fn register(suite: &mut Suite) {
    once!(
        suite,
        a_second_file_gets_the_classes_of_the_first,
        gaps_are_errors_until_they_are_filled,
        files_are_matched_by_the_names_of_their_columns,
        the_index_of_pandas_is_pointed_out,
        names_that_differ_in_case_stay_apart,
        spellings_of_one_label_are_one_class,
        rows_that_are_passed_over_are_counted,
    );
}

fn open(text: &str) -> throng::Result<Table> {
    Table::open(file(text.as_bytes()).expect("a file can be written"))
}

fn a_second_file_gets_the_classes_of_the_first() -> Outcome {
    let train = open("x,kind,code,size\n1.5,wren,7,10\n2.5,\"owl, barn\",A1,9\n3.5,wren,07,10\n")?;
    refused(train.column("kind"), &["line 2", "`kind`", "with_classes"]);
    let kinds = train.vocabulary("kind")?;
    assert_eq!(kinds, ["owl, barn", "wren"]);
    assert_eq!(
        [train.vocabulary("code")?, train.vocabulary("size")?],
        [vec!["07", "7", "A1"], vec!["9", "10"]]
    );
    assert!(train.is_text("code")? && !train.is_text("size")?);
    let classes =
        |table: Table| table.with_classes("kind", &kinds)?.column("kind")?.to_vec::<i64>();
    assert_eq!(classes(train.clone())?, [1, 0, 1]);
    assert_eq!(classes(open("kind,x\nwren,1\nwren,2\n\"owl, barn\",3\n")?)?, [1, 1, 0]);
    refused(
        classes(open("kind,x\nwren,1\nheron,2\n")?),
        &["line 3", "heron", "not in the vocabulary"],
    );
    refused(train.clone().with_classes("kind", &["a", "a"]), &["\"a\" twice"]);
    assert_eq!(
        train.with_classes("kind", &kinds)?.columns(&["kind", "x"])?.to_vec::<f64>()?,
        [1.0, 1.5, 0.0, 2.5, 1.0, 3.5]
    );

    let iris = open("5.1,3.5,Iris-setosa\n7.0,3.2,Iris-versicolor\n\n")?;
    assert_eq!(iris.vocabulary("2")?, ["Iris-setosa", "Iris-versicolor"]);
    Ok(())
}

fn gaps_are_errors_until_they_are_filled() -> Outcome {
    let table = open("a,b,c,d\n3.5,,NA,?\n1.5,2,null,4\n,,,\n,,,\nnan,5,6.5,8\n")?;
    for (name, line) in [("a", 4), ("b", 2), ("c", 2), ("d", 2)] {
        refused(table.column(name), &[&format!("line {line}"), &format!("`{name}`"), "with_fill"]);
    }
    assert_eq!([table.mean("a")?, table.mean("b")?], [2.5, 3.5]);
    let fills = [("a", 2.5), ("b", 0.5), ("c", 0.0), ("d", -1.0)];
    let filled =
        fills.into_iter().try_fold(table, |table, (name, fill)| table.with_fill(name, fill))?;
    let rows = [
        [3.5, 0.5, 0.0, -1.0],
        [1.5, 2.0, 0.0, 4.0],
        [2.5, 0.5, 0.0, -1.0],
        [2.5, 0.5, 0.0, -1.0],
        [2.5, 5.0, 6.5, 8.0],
    ];
    assert_eq!(filled.without(&[])?.to_vec::<f64>()?, rows.as_flattened());

    let places = open("x,land\n1,NZ\n2,NA\n3,\n4,None\n")?;
    assert_eq!(places.vocabulary("land")?, ["NZ", "None"]);
    let with = |vocabulary: &[&str]| places.clone().with_classes("land", vocabulary);
    refused(with(&["NZ", "None"])?.column("land"), &["line 3", "NA", "counts as missing"]);
    assert_eq!(
        with(&["NZ", "None", "NA"])?.with_fill("land", 3.0)?.column("land")?.to_vec::<i64>()?,
        [0, 2, 3, 1]
    );
    refused(open("x,y\n1,NA\n2,NA\n")?.mean("y"), &["no value"]);
    refused(open("x,y\n1,NA\n2,two\n")?.with_fill("y", 0.0)?.column("y"), &["line 3", "two"]);
    Ok(())
}

fn files_are_matched_by_the_names_of_their_columns() -> Outcome {
    let folder = tempfile::tempdir()?;
    let files = [("a", "x,y\n1,2\n3,4\n"), ("b", ""), ("c", "x,y\n"), ("d", "Y;x\n6,5;5\n8;7\n")];
    let paths = files.map(|(name, _)| folder.path().join(name).with_extension("csv"));
    paths.iter().zip(files).try_for_each(|(path, (_, text))| std::fs::write(path, text))?;
    let table = Table::open(folder.path().join("*.csv"))?;
    let all = table.without(&[])?;
    assert_eq!(all.to_vec::<f64>()?, [1.0, 2.0, 3.0, 4.0, 5.0, 6.5, 7.0, 8.0]);
    assert_eq!(all.ranges(), [0..2, 2..2, 2..2, 2..4]);
    assert!(table.notices().len() == 2 && table.notices()[1].ends_with("c.csv has no rows"));

    let swapped = Table::from_files(paths.iter().rev())?.columns(&["x", "y"])?;
    refused(
        Batches::new(swapped, 1)?.resume(&Batches::new(all, 1)?.epoch(0).state()),
        &["fingerprint"],
    );
    std::fs::write(&paths[1], "x,z\n1,2\n")?;
    refused(Table::from_files(&paths)?.without(&["z"]), &["b.csv", "no column `y`"]);
    refused(Table::from_files(&paths)?.without(&["y"]), &["a.csv", "no column `z`"]);
    refused(Table::open(folder.path()), &["folder", "pattern"]);
    refused(Table::from_files(Vec::<&Path>::new()), &["no files"]);
    refused(open(""), &["empty"]);
    refused(table.ragged("x"), &["not lists"]);
    Ok(())
}

fn the_index_of_pandas_is_pointed_out() -> Outcome {
    for index in ["", "Unnamed: 0"] {
        let csv = Csv::read(file(format!("{index},x,y\n0,1.5,1\n1,2.5,0\n").as_bytes())?)?;
        assert!(csv.notices()[0].contains("pandas' index"));
        let table = Table::from(csv);
        refused(table.without(&["y"]), &[&format!("{index:?}"), "pandas' index"]);
        assert_eq!(table.without(&[index, "y"])?.to_vec::<f64>()?, [1.5, 2.5]);
        assert_eq!(table.column(index)?.to_vec::<i64>()?, [0, 1]);
    }
    Ok(())
}

fn joined(texts: &[&str]) -> Result<Table, Box<dyn std::error::Error>> {
    let files = texts.iter().map(|text| file(text.as_bytes())).collect::<Result<Vec<_>, _>>()?;
    Ok(Table::from_files(&files)?)
}

fn names_that_differ_in_case_stay_apart() -> Outcome {
    let (both, one) = ("t,T\n1,300\n", "T,x\n310,5\n");
    for texts in [[both, one], [one, both]] {
        let table = joined(&texts)?;
        refused(table.column("t"), &["no column `t`", "`T` is another"]);
        assert_eq!(table.column("T")?.to_vec::<i64>()?.iter().sum::<i64>(), 610);
    }
    Ok(())
}

fn spellings_of_one_label_are_one_class() -> Outcome {
    let table = joined(&["n,ok\n10,True\n9,False\n", "\"\"\n", "n,ok\n10.0,TRUE\n9.5,false\n"])?;
    let classes = |name, vocabulary: &[String]| {
        table.clone().with_classes(name, vocabulary)?.column(name)?.to_vec::<i64>()
    };
    assert_eq!(table.vocabulary("n")?, ["9", "9.5", "10"]);
    assert_eq!(classes("n", &table.vocabulary("n")?)?, [2, 0, 2, 1]);
    assert_eq!(classes("ok", &table.vocabulary("ok")?)?, [1, 0, 1, 0]);
    assert_eq!(classes("n", &["9", "9.5", "10", "10.0"].map(String::from))?, [2, 0, 3, 1]);
    Ok(())
}

fn rows_that_are_passed_over_are_counted() -> Outcome {
    for (text, notice) in [
        ("x\n1\n\n2\n", "line 3 is skipped as blank"),
        ("x,y\n1,2\n,\n", "line 3 is skipped as empty"),
        ("x,kind\n1,wren\n# 2,owl\n3,owl\n", "line 3 is skipped as a comment"),
    ] {
        assert!(open(text)?.notices().concat().contains(notice), "{text:?}");
    }
    let spectra = format!("400.5,401.5,402.5,kind\n{}", "0.25,0.5,0.125,wren\n".repeat(10));
    refused(open(&spectra), &["line 1", "read_with_header"]);
    Ok(())
}
