//! The end-to-end tests, in one binary because each use of Burn's backends is slow to compile.

#[macro_use]
mod harness;

mod batch;
mod forces;
mod monte_carlo;
mod pairs;
mod simulation;
mod support;

fn main() -> std::process::ExitCode {
    let mut suite = harness::Suite::default();
    batch::register(&mut suite);
    forces::register(&mut suite);
    monte_carlo::register(&mut suite);
    pairs::register(&mut suite);
    simulation::register(&mut suite);
    suite.run()
}
