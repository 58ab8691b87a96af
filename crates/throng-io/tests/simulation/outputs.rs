//! Trajectories, checkpoints, pictures and the replacing of files.

mod changing;
mod continuing;
#[cfg(feature = "pictures")]
mod pictures;

use std::fs;

use throng_io::array::Npz;
use throng_io::bodies::{self, Table};
use throng_io::checkpoint::{Checkpoint, Values};
use throng_io::trajectory::Writer;

use crate::{fixture, pair, with_file};

fn record(path: &std::path::Path, last: &Table) -> Writer {
    let mut writer = Writer::create(path).unwrap();
    writer.push(0, 0.0, &Table { positions: last.velocities.clone(), ..last.clone() }).unwrap();
    writer.push(5, 0.5, last).unwrap();
    writer
}

#[test]
fn open_axes_read_back_from_every_format() {
    let folder = tempfile::tempdir().unwrap();
    let slab = Table { periodic_box: Some(vec![3.0, f64::INFINITY, 4.0]), ..pair() };
    let mut paths = ["a.xyz", "a.npz", "a.csv"].map(|name| folder.path().join(name)).to_vec();
    paths.iter().for_each(|path| record(path, &slab).finish().unwrap());
    paths.push(folder.path().join("b.csv"));
    bodies::write_csv(&slab, &mut fs::File::create(&paths[3]).unwrap()).unwrap();
    #[cfg(feature = "hdf5")]
    {
        paths.push(folder.path().join("a.hdf5"));
        bodies::write_hdf5(&slab, &mut fs::File::create(&paths[4]).unwrap()).unwrap();
    }
    assert!(fs::read_to_string(&paths[0]).unwrap().contains("pbc=\"T F T\""));
    for path in paths {
        let table = bodies::read(&path).unwrap();
        assert_eq!((&table.periodic_box, &table.positions), (&slab.periodic_box, &slab.positions));
    }
}

#[test]
fn the_last_frame_reads_back() {
    let folder = tempfile::tempdir().unwrap();
    let flat = Table {
        dimension: 2,
        positions: vec![0.1, 0.2, 0.3, 1e-300],
        velocities: vec![1.0, 2.0, 3.0, 4.0],
        periodic_box: Some(vec![3.0, 4.0]),
        charges: Some(vec![1.0, -1.0]),
        ..pair()
    };
    let typed = Table { species: Some(vec!["A".into(), "B".into()]), ..pair() };
    for (name, table) in [("a.xyz", &flat), ("a.xyz", &typed), ("a.npz", &flat), ("a.npz", &pair())]
    {
        let path = folder.path().join(name);
        record(&path, table).finish().unwrap();
        assert_eq!(&Table { notices: Vec::new(), ..bodies::read(&path).unwrap() }, table);
    }
    let times = Npz::open(folder.path().join("a.npz")).unwrap().read("time").unwrap();
    assert_eq!(times.to_f64(), [0.0, 0.5]);
}

#[test]
fn an_unfinished_trajectory_leaves_the_old_one() {
    for (name, entries) in [("a.xyz", 1), ("a.csv", 1), ("a.npz", 1), ("a.pvd", 2)] {
        with_file(name, "old", |path| {
            let mut writer = record(path, &pair());
            assert!(writer.push(6, 0.6, &Table { charges: Some(vec![0.0; 2]), ..pair() }).is_err());
            drop(writer);
            assert_eq!(fs::read(path).unwrap(), b"old");
            record(path, &pair()).finish().unwrap();
            record(path, &pair()).finish().unwrap();
            assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), entries);
            assert!(Writer::create(&path.join("below a file.csv")).is_err());
        });
    }
}

#[test]
fn format_1_is_read_and_written_bit_for_bit() {
    let saved = Checkpoint::read(&fixture("format-1.checkpoint")).unwrap();
    assert_eq!(saved.header["step"], 7);
    let Values::F32(singles) = &saved.arrays["a"] else { panic!("the wrong type") };
    assert_eq!([singles[0].to_bits(), singles[1].to_bits()], [0x7fc0_0123, 0x8000_0000]);
    assert_eq!(saved.arrays["b"], Values::F64(vec![0.1]));
    let mut bytes =
        with_file("a", "", |path| saved.write(path).map(|()| fs::read(path).unwrap())).unwrap();
    assert_eq!(bytes, fs::read(fixture("format-1.checkpoint")).unwrap());

    let refusal = |bytes: &[u8]| with_file("a", bytes, Checkpoint::read).unwrap_err().to_string();
    (0..bytes.len()).for_each(|end| assert!(refusal(&bytes[..end]).contains("cut short")));
    assert!(refusal(b"mass,x,y").contains("not a Throng checkpoint"));
    bytes[8] = 2;
    assert!(refusal(&bytes).contains("has format 2"));
}

#[cfg(unix)]
#[test]
fn links_permissions_and_pipes_survive() {
    use std::io::{Read, Write};
    use std::os::{fd::AsRawFd, unix::fs::PermissionsExt};

    let replace = |path: &std::path::Path| {
        let mut file = throng_io::AtomicFile::create(path).unwrap();
        file.write_all(b"new").unwrap();
        file.commit().unwrap();
    };
    with_file("a", "old", |path| {
        let link = path.with_file_name("link");
        std::os::unix::fs::symlink("a", &link).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o600)).unwrap();
        replace(&link);
        assert!(link.is_symlink());
        assert_eq!(fs::read(path).unwrap(), b"new");
        assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o777, 0o600);
    });
    let (mut reader, writer) = std::io::pipe().unwrap();
    replace(format!("/dev/fd/{}", writer.as_raw_fd()).as_ref());
    let mut received = [0; 3];
    reader.read_exact(&mut received).unwrap();
    assert_eq!(&received, b"new");
}

#[cfg(feature = "pictures")]
#[test]
fn pictures_show_the_bodies_on_a_dark_sky() {
    use throng_io::picture::{Film, energy_error};

    with_file("a.gif", "", |path| {
        let mut film = Film::gif(path).unwrap().with_size(400, 400).unwrap();
        let table = Table { positions: vec![-1.0, 0.0, 0.0, 1.0, 0.0, 0.0], ..pair() };
        (0..3).for_each(|time| film.push(time.into(), &table).unwrap());
        film.finish().unwrap();
        let mut options = gif::DecodeOptions::new();
        options.set_color_output(gif::ColorOutput::RGBA);
        let decoder = options.read_info(fs::File::open(path).unwrap()).unwrap();
        let frames: Vec<_> = decoder.into_iter().map(Result::unwrap).collect();
        assert_eq!(frames.len(), 3);
        // The bodies span 82% of the width, so they are at x = 36 and 364.
        let green = [36, 51, 200, 364].map(|x| frames[2].buffer[4 * (200 * 400 + x) + 1] > 128);
        assert_eq!(green, [true, false, false, true]);
    });
    with_file("a.png", "", |path| {
        assert!(energy_error(path, &[(0.0, 1.0), (1.0, f64::NAN)]).is_err());
        for samples in [[(0.0, -1.0), (-1e9, -1.1)], [(0.0, 0.0), (0.0, 0.0)]] {
            energy_error(path, &samples).unwrap();
            assert!(fs::read(path).unwrap().starts_with(b"\x89PNG"));
        }
    });
}
