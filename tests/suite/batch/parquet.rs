//! Parquet files that pandas, PyArrow and Polars wrote (see `make.py`), and damaged ones.

use std::path::PathBuf;
use std::sync::Arc;

use parquet::data_type::Int64Type;
use parquet::file::writer::SerializedFileWriter;
use throng::Key;
use throng::batch::{Batches, Source, Table};
use throng::profile::{Activity, Profiler};

use super::files::file;
use super::ragged::unpacked;
use super::tensors::numbers;
use super::{dealing, property, refused, sorted};
use crate::harness::{Outcome, Suite};
use crate::support::{count, root};

pub fn register(suite: &mut Suite) {
    once!(
        suite,
        every_writer_and_codec_reads,
        every_type_reads_or_is_named,
        files_join_by_name_whatever_their_types,
        row_groups_are_dealt_alike_by_any_workers_and_ranks,
        each_row_group_is_decoded_once,
        a_large_row_group_is_shared_out_among_threads,
        damage_is_an_error,
        a_saved_state_still_knows_its_file,
    );
}

fn fixture(name: &str) -> PathBuf {
    root().join(format!("tests/fixtures/tables/{name}.parquet"))
}

fn values(table: &Table, name: &str) -> throng::Result<Vec<f64>> {
    table.column(name)?.to_vec()
}

fn every_writer_and_codec_reads() -> Outcome {
    for name in ["pandas", "pyarrow", "polars", "zstd", "gzip", "lz4"] {
        let table = Table::open(fixture(name))?;
        assert_eq!(table.names(), ["id", "x", "gappy", "flag", "species", "vector", "tokens"]);
        refused(values(&table, "gappy"), &[name, "`gappy`", "row 3", "with_fill"]);
        refused(values(&table, "species"), &["`species`", "with_classes"]);
        assert_eq!(table.vocabulary("flag")?, ["false", "true"]);
        let species = table.vocabulary("species")?;
        assert_eq!(species, ["NA", "wren", "élan"]);
        let table = table.with_classes("species", &species)?.with_fill("gappy", -1.0)?;
        let row = |row: i32| {
            let (r, gappy) =
                (f64::from(row), if row % 7 == 3 { -1.0 } else { 1.5 * f64::from(row) });
            [
                r,
                r / 4.0 - 3.0,
                gappy,
                f64::from(row % 3 == 0),
                f64::from((row + 1) % 3),
                r + 0.5,
                -r,
            ]
        };
        assert_eq!(
            table.without(&["tokens"])?.to_vec::<f64>()?,
            (0..50).flat_map(row).collect::<Vec<_>>()
        );
        assert_eq!(table.column("vector")?.shape(), Some(&[50, 2][..]));
        refused(table.column("tokens"), &["`tokens`", "Table::ragged"]);
        let tokens = table.ragged("tokens")?;
        assert!(tokens.lengths()?.into_iter().eq((0..50).map(|row| row % 4)));
        assert_eq!(
            numbers(tokens.padded(0.0).read(&[43, 4, 21])?),
            [43, 44, 45, 0, 0, 0, 21, 0, 0]
        );
        refused(
            values(&table.with_classes("species", &["wren", "élan"])?, "species"),
            &["row 2", "NA", "vocabulary"],
        );
    }
    refused(values(&Table::open(fixture("brotli"))?, "id"), &["brotli"]);
    Ok(())
}

fn every_type_reads_or_is_named() -> Outcome {
    let table = Table::open(fixture("types"))?;
    let plain = [
        ("i8", [-128.0, 127.0]),
        ("u8", [0.0, 255.0]),
        ("u32", [1.0, 4_294_967_295.0]),
        ("f16", [0.5, -2048.0]),
        ("price", [-1.25, 700.1]),
        ("point.y", [2.0, 4.0]),
    ];
    for (name, expected) in plain {
        assert_eq!(values(&table, name)?, expected, "{name}");
    }
    assert_eq!(table.column("i64")?.to_vec::<i64>()?, [i64::MIN, (1 << 53) + 1]);
    assert_eq!(table.columns(&["u8", "fixed"])?.read(&[1])?.as_slice::<u8>()?, [255, 3, 4]);
    assert!(
        values(&table, "nan")?[0].is_nan()
            && table.mean("nan")? == 3.0
            && table.mean("holes")? == 2.0
    );
    let filled = |name| table.clone().with_fill(name, -0.5);
    assert_eq!(
        [values(&filled("nan")?, "nan")?, values(&filled("nulls")?, "nulls")?],
        [[-0.5, 3.0], [-0.5, -0.5]]
    );
    let holes = filled("holes")?.ragged("holes")?;
    assert_eq!(
        (holes.lengths()?, holes.padded(0.0).read(&[0])?.to_vec::<f64>()?),
        (vec![3, 0], vec![1.0, -0.5, 3.0])
    );
    let words = table.clone().with_classes("words", &table.vocabulary("words")?)?;
    assert_eq!(numbers(words.ragged("words")?.padded(9.0).read(&[0, 1])?), [1, 0, 1, 9]);
    assert_eq!(values(&filled("label")?.with_classes("label", &["a"])?, "label")?, [0.0, -0.5]);

    refused(table.ragged("holes")?.lengths(), &["row 0", "missing"]);
    refused(values(&words, "words"), &["row 1", "1 entries", "first has 2"]);
    refused(values(&table, "u64"), &["row 1", "9223372036854775808"]);
    refused(values(&table, "nested"), &["`nested`", "lists of lists"]);
    refused(values(&table, "when"), &["`when`", "dates or times"]);
    Ok(())
}

fn files_join_by_name_whatever_their_types() -> Outcome {
    let csv = file(b"x,species,id\n0.1,wren,77\n")?;
    let table = Table::from_files([fixture("empty"), fixture("indexed"), csv.to_path_buf()])?;
    assert!(
        table.notices()[0].contains("no rows") && table.notices()[1].contains("__index_level_0__")
    );
    refused(table.without(&["species"]), &["pandas' index"]);
    let table = table.with_classes("species", &["wren", "élan"])?;
    let expected = [[1.0, -2.0, 4.0], [1.0, -2.75, 1.0], [0.0, -0.75, 9.0], [0.0, 0.1, 77.0]];
    assert_eq!(table.without(&["__index_level_0__"])?.to_vec::<f64>()?, expected.as_flattened());
    assert!(Batches::new(Table::open(fixture("empty"))?.column("x")?, 4)?.is_empty());

    let batches = |names: [&str; 2], column| {
        Batches::new(Table::from_files(names.map(fixture))?.column(column)?, 4)
    };
    let state = batches(["pandas", "polars"], "x")?.epoch(0).state();
    assert_eq!(batches(["pandas", "polars"], "x")?.resume(&state)?.len(), 25);
    refused(batches(["polars", "pandas"], "x")?.resume(&state), &["fingerprint"]);
    refused(batches(["pandas", "polars"], "id")?.resume(&state), &["fingerprint"]);
    Ok(())
}

/// 150 rows in groups of 20, 20, 10, 50, 20, 20 and 10.
fn three_files() -> throng::Result<Table> {
    Table::from_files(["zstd", "polars", "lz4"].map(fixture))
}

fn row_groups_are_dealt_alike_by_any_workers_and_ranks() -> Outcome {
    let (ids, tokens) = (three_files()?.column("id")?, three_files()?.ragged("tokens")?);
    property(20, (1..30usize, 1..9u64, dealing()), |(size, window, dealing)| {
        let batches = Batches::new((0..150, ids.clone(), tokens.padded(0.0), tokens.mask()), size)?;
        let batches = batches.shuffle_groups(Key::new(window), window)?.map(
            |(rows, ids, values, mask), _| {
                assert!(rows.iter().map(|row| row % 50).eq(numbers(ids)));
                Ok(unpacked((rows, values, mask)))
            },
        );
        let dealt = dealing.check(&batches, 1)?.concat();
        for (row, values, mask) in &dealt {
            let first = *row as i64 % 50;
            assert!(
                values
                    .iter()
                    .zip(mask)
                    .filter(|both| *both.1)
                    .map(|both| *both.0)
                    .eq(first..first + first % 4)
            );
        }
        assert!(sorted(dealt.into_iter().map(|row| row.0).collect()).into_iter().eq(0..150));
        Ok(())
    })
}

fn each_row_group_is_decoded_once() -> Outcome {
    type Ids = Batches<throng::batch::Shards>;
    let decoded = |order: &dyn Fn(Ids) -> throng::Result<Ids>| -> throng::Result<u64> {
        let profiler = Profiler::start();
        let batches = order(Batches::new(three_files()?.column("id")?, 3)?.with_workers(3))?;
        (0..2).flat_map(|epoch| batches.epoch(epoch)).try_for_each(|batch| batch.map(drop))?;
        Ok(count(&profiler.finish(), Activity::Kernel, "row group"))
    };
    let key = Key::new(1);
    assert_eq!(decoded(&|batches| Ok(batches))?, 2 * 7);
    assert_eq!(decoded(&|batches| batches.shuffle_groups(key, 2))?, 2 * 7);
    assert_eq!(
        decoded(&|batches| batches.shuffle_groups(key, 2)?.group_by_length(0..150, 5))?,
        2 * 7
    );
    assert_eq!(decoded(&|batches| batches.subset(45..60))?, 2 * 2);
    assert_eq!(decoded(&|batches| Ok(batches.shuffle(key)))?, 7, "a full shuffle keeps them all");
    Ok(())
}

fn a_large_row_group_is_shared_out_among_threads() -> Outcome {
    let (rows, path) = (300_001, file(&[])?);
    let schema =
        Arc::new(parquet::schema::parser::parse_message_type("message m { required int64 id; }")?);
    let mut writer =
        SerializedFileWriter::new(std::fs::File::create(&path)?, schema, Default::default())?;
    let mut group = writer.next_row_group()?;
    let mut column = group.next_column()?.ok_or("no column")?;
    column.typed::<Int64Type>().write_batch(&Vec::from_iter(0..rows as i64), None, None)?;
    column.close()?;
    group.close()?;
    writer.close()?;

    // Seventeen copies of the column take 41 MB, and more than one band.
    let (table, picks) = (Table::open(&path)?, [0, 150_000, 150_001, rows - 1]);
    assert_eq!(
        numbers(table.columns(&["id"; 17])?.read(&picks)?),
        picks.map(|row| [row; 17]).as_flattened()
    );
    let wide = Batches::new(table.columns(&["id"; 1800])?, 1)?.shuffle(Key::new(1));
    refused(wide.epoch(0).next().ok_or("no batch")?, &["4 GiB", "shuffle_groups"]);
    refused(table.columns(&["id"; 7200])?.read(&[0]), &["16 GiB"]);
    Ok(())
}

fn damage_is_an_error() -> Outcome {
    let (bytes, wanted) = (std::fs::read(fixture("zstd"))?, ["id", "x", "flag", "vector"]);
    let read = |bytes: &[u8]| {
        let path = file(bytes).expect("a file can be written");
        Table::open(&path)?.columns(&wanted)?.to_vec::<f64>()
    };
    let (whole, mut caught) = (read(&bytes)?, 0);
    refused(read(&bytes[..bytes.len() / 2]), &["cut short"]);
    // Checksums cover the pages, but neither their headers nor the footer.
    for at in (4..bytes.len()).step_by(13) {
        let mut damaged = bytes.clone();
        damaged[at] ^= 0x10;
        caught += usize::from(read(&damaged).is_err_and(|error| error.to_string().contains("CRC")));
    }
    assert!(whole.len() == 250 && caught > 10);

    let path = file(&bytes)?;
    let ids = Table::open(&path)?.column("id")?;
    std::fs::write(&path, &bytes[1..])?;
    refused(ids.read(&[0]), &["changed since it was opened"]);
    Ok(())
}

fn a_saved_state_still_knows_its_file() -> Outcome {
    let saved = r#"{"version":1,"epoch":3,"batch":1,"rows":50,"epoch_rows":50,"batch_size":4,"drop_last":false,
        "sampling":"shuffled with key 42 in 2 groups of 43443331c6bc4d52",
        "subset":"43443331c6bc4d52","data":"8f96f694e4be81f0"}"#;
    let state = serde_json::from_str(saved)?;
    let batches_left = |fill: f64| -> throng::Result<usize> {
        let table = Table::open(fixture("pyarrow"))?.with_fill("gappy", fill)?;
        let table = table.with_classes("species", &["NA", "wren", "élan"])?;
        let tokens = table.ragged("tokens")?;
        let data = (table.columns(&["id", "gappy", "species"])?, tokens.padded(0.0), tokens.mask());
        Ok(Batches::new(data, 4)?.shuffle_groups(Key::new(42), 2)?.resume(&state)?.count())
    };
    assert_eq!(batches_left(-1.0)?, 12);
    refused(batches_left(0.0), &["the data's fingerprint"]);
    Ok(())
}
