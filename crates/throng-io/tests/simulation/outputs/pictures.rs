//! What the pictures of long runs show.

use std::f64::consts::TAU;
use std::fs;
use std::path::Path;

use throng_io::bodies::Table;
use throng_io::picture::Film;

use crate::with_file;

const SIDE: usize = 400;

/// A star, a planet at radius 1 and `asteroids` at radius 0.4, after turning by `angle`.
fn system(asteroids: usize, angle: f64) -> Table {
    let mut table = Table { dimension: 2, ..Table::default() };
    let belt = std::iter::repeat_n((0.0, 0.4), asteroids);
    for (body, (mass, radius)) in [(1.0, 0.0), (1e-3, 1.0)].into_iter().chain(belt).enumerate() {
        let (sin, cos) = (angle + body as f64).sin_cos();
        table.masses.push(mass);
        table.positions.extend([radius * cos, radius * sin]);
        table.velocities.extend([-radius * sin, radius * cos]);
    }
    table
}

fn film(path: &Path, asteroids: usize, angle_per_frame: f64) -> Film {
    let start = if path.ends_with("a.gif") { Film::gif(path) } else { Film::png(path) };
    let mut film = start.unwrap().with_size(SIDE as u16, SIDE as u16).unwrap();
    for angle in (0..200).map(|frame| f64::from(frame) * angle_per_frame) {
        film.push(angle, &system(asteroids, angle)).unwrap();
    }
    film
}

/// The distances from the star of the pixels that are lit, apart from the captions.
fn lit_radii(asteroids: usize, angle_per_frame: f64) -> Vec<f64> {
    let bytes = with_file("a.png", "", |path| {
        film(path, asteroids, angle_per_frame).finish().unwrap();
        fs::read(path).unwrap()
    });
    let mut pixels = vec![0; SIDE * SIDE];
    let decoder = png::Decoder::new(std::io::Cursor::new(bytes));
    decoder.read_info().unwrap().next_frame(&mut pixels).unwrap();
    // The planet's orbit spans 82% of the picture.
    let offset = |place: usize| ((place as f64 + 0.5) / SIDE as f64 - 0.5) / 0.41;
    let lit = (32 * SIDE..(SIDE - 32) * SIDE).filter(|&at| pixels[at] != 0);
    lit.map(|at| offset(at % SIDE).hypot(offset(at / SIDE))).collect()
}

fn count(radii: &[f64], range: std::ops::Range<f64>) -> usize {
    radii.iter().filter(|radius| range.contains(radius)).count()
}

#[test]
fn trails_follow_the_orbits_or_are_left_out() {
    for asteroids in [3, 200] {
        for (angle, resolved) in [(0.05, true), (0.7, true), (2.0, false), (TAU + 0.1, false)] {
            let radii = lit_radii(asteroids, angle);
            // A chord would cross the gaps between the orbits, and the planet's is 1,030 pixels long.
            assert_eq!(count(&radii, 0.15..0.3) + count(&radii, 0.5..0.92), 0, "{angle}");
            let planet = count(&radii, 0.97..1.03);
            assert!(if resolved { planet > 1500 } else { (20..200).contains(&planet) }, "{planet}");
        }
    }
}

#[test]
fn a_drawing_that_is_stopped_leaves_the_earlier_picture() {
    for name in ["a.png", "a.gif"] {
        with_file(name, "earlier", |path| {
            let mut asked = 0;
            let mut stop = || {
                asked += 1;
                asked == 10
            };
            assert!(!film(path, 3, 0.1).finish_unless(&mut stop).unwrap());
            assert_eq!((asked, fs::read(path).unwrap()), (10, b"earlier".into()));
            assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), 1);
        });
    }
}

#[test]
fn a_slab_is_wrapped_and_walled_only_where_it_is_periodic() {
    // One atom is two boxes out along x, and one is far below 0 along the open y.
    let slab = Table {
        dimension: 2,
        masses: vec![1.0; 2],
        positions: vec![22.5, 0.0, 7.5, -10.0],
        velocities: vec![0.0; 4],
        periodic_box: Some(vec![10.0, f64::INFINITY]),
        ..Table::default()
    };
    let bytes = with_file("a.png", "", |path| {
        let mut film = Film::png(path).unwrap().with_size(SIDE as u16, SIDE as u16).unwrap();
        film.push(0.0, &slab).unwrap();
        film.finish().unwrap();
        fs::read(path).unwrap()
    });
    let mut pixels = vec![0; SIDE * SIDE];
    let decoder = png::Decoder::new(std::io::Cursor::new(bytes));
    decoder.read_info().unwrap().next_frame(&mut pixels).unwrap();
    let is_lit = |[x, y]: [f64; 2]| {
        let [column, row] =
            [x - 5.0, -5.0 - y].map(|at| ((0.5 + 0.082 * at) * SIDE as f64) as usize);
        (row - 1..=row).any(|row| pixels[row * SIDE + column - 1..][..2] != [0; 2])
    };
    let places = [[2.5, 0.0], [7.5, -10.0], [0.0, -5.0], [10.0, -5.0], [6.0, 0.0], [5.0, -5.0]];
    assert_eq!(places.map(is_lit), [true, true, true, true, false, false]);
}
