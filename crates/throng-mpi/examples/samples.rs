//! Estimates π from a billion points, of which each rank takes a range. Any number of ranks prints the same.

use std::process::ExitCode;

use throng::Result;
use throng::prelude::*;
use throng_mpi::World;

struct Arc;

impl Integrand for Arc {
    #[inline]
    fn eval<R: Real>(&self, draws: &mut impl Draws<R>) -> impl Output<R> {
        (-draws.uniform().square() + 1.0).sqrt() * 4.0
    }
}

struct Main<'a>(&'a World);

impl Task for Main<'_> {
    type Output = Result<()>;

    fn run<B: ThrongBackend>(self, device: B::Device) -> Result<()> {
        let pi = self.0.estimate_all::<B>(1_000_000_000, Key::new(7), &Arc, &device)?.remove(0);
        if self.0.rank() == 0 {
            println!("π = {pi} from {} samples", pi.count());
        }
        Ok(())
    }
}

fn main() -> ExitCode {
    throng_mpi::run(|world| world.choice()?.run(Main(world)))
}
