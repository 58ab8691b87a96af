//! Bodies that come and go in trajectories and pictures, and radii that cannot be used.

use throng_io::array::Npz;
use throng_io::bodies::{self, Table};
use throng_io::trajectory::Writer;

use crate::{read, refused, says};

/// The bodies of these `ids` in a `frame`. Each is at x = 10 × frame + id, and has the mass id + frame.
fn frame(frame: usize, ids: &[usize]) -> Table {
    Table {
        dimension: 2,
        masses: ids.iter().map(|id| (id + frame) as f64).collect(),
        positions: ids.iter().flat_map(|id| [(10 * frame + id) as f64, 0.0]).collect(),
        velocities: vec![0.5; 2 * ids.len()],
        names: Some(ids.iter().map(|id| format!("body{id}")).collect()),
        ids: Some(ids.to_vec()),
        ..Table::default()
    }
}

const FRAMES: [&[usize]; 4] = [&[0, 1, 2], &[], &[2, 0], &[0, 3]];

#[test]
fn an_archive_keeps_each_body_in_its_place() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.npz");
    let mut writer = Writer::create(&path).unwrap();
    for (at, ids) in FRAMES.into_iter().enumerate() {
        writer.push(at as u64, 0.0, &frame(at, ids)).unwrap();
        // A frame after the bookmark widens the file, and is dropped again.
        let bookmark = writer.save().unwrap();
        writer.push(99, 0.0, &frame(99, &[0, 9])).unwrap();
        writer.finish().unwrap();
        writer = Writer::resume(&path, &bookmark, &frame(at, ids)).unwrap();
    }
    refused(
        writer.push(4, 0.0, &Table { ids: None, ..frame(4, &[0, 1, 2]) }),
        &["bodies or their columns differ"],
    );
    writer.finish().unwrap();
    let [masses, positions] =
        ["masses", "positions"].map(|name| Npz::open(&path).unwrap().read(name).unwrap());
    let known = |values: Vec<f64>| {
        values.into_iter().map(|value| value.max(-1.0) as i32).collect::<Vec<_>>()
    };
    assert_eq!((masses.shape(), positions.shape()), (&[4, 4][..], &[4, 4, 2][..]));
    assert_eq!(known(masses.to_f64()), [0, 1, 2, -1, -1, -1, -1, -1, 2, -1, 4, -1, 3, -1, -1, 6]);
    assert_eq!(
        known(positions.index(2, 0).unwrap().to_f64())[8..],
        [20, -1, 22, -1, 30, -1, -1, 33]
    );
    let last = bodies::read(&path).unwrap();
    assert_eq!(Table { notices: Vec::new(), ..last }, Table { ids: None, ..frame(3, FRAMES[3]) });
}

#[test]
#[cfg(feature = "pictures")]
fn a_body_that_has_left_is_not_drawn() {
    let folder = tempfile::tempdir().unwrap();
    let drawn = |name: &str, last: &[usize]| {
        let path = folder.path().join(name);
        let mut film = throng_io::picture::Film::png(&path).unwrap();
        [&[0, 1, 2][..], &[], last]
            .into_iter()
            .for_each(|ids| film.push(0.0, &frame(0, ids)).unwrap());
        film.finish().map(|()| std::fs::read(path).unwrap()).unwrap()
    };
    assert!(
        drawn("a.png", &[0, 2]) == drawn("b.png", &[2, 0])
            && drawn("c.png", &[0, 2]) != drawn("d.png", &[0, 1, 2])
    );
}

#[test]
fn doubtful_radii_are_left_out() {
    assert_eq!(
        read("a", "mass,x,y,Radius [km]\n1,0,0,5\n1,1,0,0\n").unwrap().radii,
        Some(vec![5.0, 0.0])
    );
    for text in [
        "mass,x,y,radius\n1,0,0,5\n1,1,0,\n",
        "mass,x,y,radius\n1,0,0,-1\n",
        "mass,x,y,radius_km,radius_au\n1,0,0,5,6\n",
    ] {
        let table = read("a", text).unwrap();
        assert_eq!(table.radii, None);
        says(&table, "not used: `radius");
    }
}
