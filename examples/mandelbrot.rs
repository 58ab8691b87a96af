//! Draws the Mandelbrot set into `mandelbrot.png`: a loop that each row leaves in its own time.

use std::error::Error;
use std::fs::File;
use std::io::BufWriter;

use throng::formula::Traced;
use throng::prelude::*;
use throng::slices;

const SIDE: usize = 1024;
const ROUNDS: u32 = 1000;

/// How many rounds a pixel takes to escape, with a fraction that smooths the bands; or −1.
struct Escape;

impl Rowwise<0, 3> for Escape {
    #[inline(always)]
    fn eval<R: Real>(
        &self,
        []: [R; 0],
        [left, top, pixel]: [R; 3],
        row: &mut impl Row<R>,
    ) -> impl Output<R> {
        let line = (row.index() / SIDE as f64).floor();
        let re = left + (row.index() - line * SIDE as f64) * pixel;
        let im = top - line * pixel;
        let [x, y, rounds] = R::repeat_while(
            ROUNDS,
            [R::constant(0.0); 3],
            |[x, y, _]| (x * x + y * y).lower(256.0),
            |_, [x, y, rounds]| [x * x - y * y + re, x * y * 2.0 + im, rounds + 1.0],
        );
        let smooth = rounds + 2.0 - x.hypot(y).ln().ln() / 2f64.ln();
        R::select(rounds.lower(f64::from(ROUNDS)), smooth, -1.0)
    }
}

struct Main;

impl Task for Main {
    type Output = Result<(), Box<dyn Error>>;

    fn run<B: ThrongBackend>(self, device: B::Device) -> Self::Output {
        let pixel = 2.75 / SIDE as f64;
        let rounds =
            Rows::<B>::count(SIDE * SIDE, &device)?.map(Escape, [-2.1, 1.375, pixel]).collect()?;

        let inside =
            Rows::new(rounds.clone())?.map_fn(|[n]| Traced::select(n.lower(0.0), 1.0, 0.0));
        let area = slices::to_vec::<f64>(inside.sum()?)?[0] * pixel * pixel;
        println!("the area is about {area:.3}; the best estimates are 1.507");

        // Red, green and blue are each a table, from dark blue through white to gold.
        let palette = [
            [5.0_f32, 30.0, 235.0, 255.0, 60.0],
            [10.0, 100.0, 250.0, 170.0, 20.0],
            [40.0, 200.0, 255.0, 0.0, 0.0],
        ];
        let colours =
            Rows::new(rounds)?.with_table(palette.each_ref())?.map_fn_with([], |[n], [], row| {
                [0, 1, 2].map(|table| {
                    Traced::select(n.lower(0.0), 0.0, row.interpolate(table, n.ln() - 1.5))
                })
            });
        let bytes = slices::to_vec::<f32>(colours.collect()?)?.into_iter().map(|level| level as u8);

        let mut png = png::Encoder::new(
            BufWriter::new(File::create("mandelbrot.png")?),
            SIDE as u32,
            SIDE as u32,
        );
        png.set_color(png::ColorType::Rgb);
        png.write_header()?.write_image_data(&bytes.collect::<Vec<_>>())?;
        println!("wrote mandelbrot.png");
        Ok(())
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let choice = Choice::best()?;
    println!("using {choice}");
    choice.run(Main)
}
