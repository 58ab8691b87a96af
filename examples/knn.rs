//! Classifies 2,000 points in 128 dimensions by the vote of their 15 nearest among 20,000.
//!
//! The two classes are unit Gaussians 6 apart, so the best possible accuracy is 99.9%.
//!
//! Then it searches 200,000 points in a periodic cube by cells, and checks the distance to the
//! nearest neighbour and the number of neighbours against those of an ideal gas.

use throng::Result;
use throng::formula::SquaredDistance;
use throng::prelude::*;
use throng::random;

const DIMENSION: usize = 128;
const K: usize = 15;

/// Points `[n, DIMENSION]`, and their classes `[n]`, which are −1 or 1.
fn draw<B: ThrongBackend>(
    n: usize,
    key: Key,
    device: &B::Device,
) -> Result<(Tensor<B, 2>, Tensor<B, 1>)> {
    let [noise, coin] = key.split();
    let classes = random::integers::<B, 1>(coin, 0..2, [n], device)?.float() * 2.0 - 1.0;
    let centres = classes.clone().reshape([n, 1]) * (3.0 / (DIMENSION as f64).sqrt());
    Ok((random::normal(noise, [n, DIMENSION], device)? + centres, classes))
}

/// Searches points that are uniform in a periodic cube, one to a unit of volume.
fn search_gas<B: ThrongBackend>(n: usize, device: &B::Device) -> Result<()> {
    let side = (n as f64).cbrt();
    let points = random::uniform::<B, 2>(Key::new(3), [n, 3], device)? * side;
    let pairs = Pairs::within(points)?.with_box(&[side; 3])?.with_method(Method::Cells);

    let (nearest, _) = pairs.clone().map_fn(|r2| r2.sqrt()).smallest(1)?;
    let mean = nearest.into_data().iter::<f64>().sum::<f64>() / n as f64;
    println!("the nearest neighbour is {mean:.3} away on average; in theory 0.554");

    let [edges, _] = pairs.neighbours(1.0)?.dims();
    println!("a point has {:.2} neighbours within 1; in theory 4.19", edges as f64 / n as f64);
    Ok(())
}

struct Main;

impl Task for Main {
    type Output = Result<()>;

    fn run<B: ThrongBackend>(self, device: B::Device) -> Result<()> {
        let (known, classes) = draw::<B>(20_000, Key::new(1), &device)?;
        let (queries, truth) = draw::<B>(2000, Key::new(2), &device)?;
        let (_, nearest) = Pairs::new(queries, known)?.map(SquaredDistance, []).smallest(K)?;
        let votes =
            classes.select(0, nearest.flatten(0, 1)).reshape([2000, K]).sum_dim(1).flatten(0, 1);
        let right =
            (votes * truth).into_data().iter::<f32>().filter(|&agreement| agreement > 0.0).count();
        println!("{:.1}% classified correctly", right as f64 / 20.0);
        search_gas::<B>(200_000, &device)
    }
}

fn main() -> Result<()> {
    let choice = Choice::best()?;
    println!("using {choice}");
    choice.run(Main)
}
