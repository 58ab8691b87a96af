//! Trains a linear model on shuffled batches, data-parallel. Any number of ranks prints the same weights.

mod fit;

use std::process::ExitCode;

use throng::Result;
use throng::prelude::*;
use throng_mpi::World;

struct Main<'a>(&'a World);

impl Task for Main<'_> {
    type Output = Result<()>;

    fn run<B: ThrongBackend>(self, device: B::Device) -> Result<()> {
        let world = self.0;
        let weights =
            fit::train::<B>(world.rank(), world.ranks(), |gradient| world.sum(gradient), &device)?;
        if world.rank() == 0 {
            println!("weights {weights:.5?} (the data was made from {:?})", fit::TRUTH);
        }
        Ok(())
    }
}

fn main() -> ExitCode {
    throng_mpi::run(|world| world.choice()?.run(Main(world)))
}
