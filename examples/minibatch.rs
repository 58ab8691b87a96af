//! Deals a `[features, samples]` matrix and its labels into shuffled batches.

use throng::batch::{Along, Batches};
use throng::burn::tensor::{ElementConversion, Int, Tensor};
use throng::{Choice, Key, Result, Task, ThrongBackend};

struct Deal;

impl Task for Deal {
    type Output = Result<()>;

    fn run<B: ThrongBackend>(self, device: B::Device) -> Result<()> {
        let features = Tensor::<B, 1, Int>::arange(0..3 * 34, &device).float().reshape([3, 34]);
        let labels = Tensor::<B, 1, Int>::arange(0..34, &device);
        let batches = Batches::new((Along::new(features, 1), labels), 16)?.shuffle(Key::new(42));

        for epoch in 0..2 {
            let mut sum = 0;
            for (x, y) in batches.epoch(epoch) {
                let first: Vec<i64> = y.to_data().iter().take(4).collect();
                println!("epoch {epoch}: features {:?}, first labels {first:?}", x.dims());
                sum += y.sum().into_scalar().elem::<i64>();
            }
            println!("the labels add up to {sum}; 0 + 1 + … + 33 is 561");
        }
        Ok(())
    }
}

fn main() -> Result<()> {
    let choice = Choice::best()?;
    eprintln!("{choice}");
    choice.run(Deal)
}
