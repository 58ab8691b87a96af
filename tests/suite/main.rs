//! The end-to-end tests, in one binary because each use of Burn's backends is slow to compile.

// Some tests are for GPUs alone.
#![cfg_attr(not(any(feature = "wgpu", feature = "cuda")), allow(dead_code))]

#[macro_use]
mod harness;

mod batch;
mod blocks;
mod bonds;
mod checkpoints;
mod ewald;
mod far;
mod fields;
mod forces;
mod integrals;
mod integrators;
mod laws;
mod lists;
mod methods;
mod molecules;
mod monte_carlo;
mod pairs;
mod planets;
mod rows;
mod search;
mod simulation;
mod starts;
mod support;
mod warnings;

fn main() -> std::process::ExitCode {
    let mut suite = harness::Suite::default();
    batch::register(&mut suite);
    blocks::register(&mut suite);
    bonds::register(&mut suite);
    checkpoints::register(&mut suite);
    ewald::register(&mut suite);
    far::register(&mut suite);
    fields::register(&mut suite);
    forces::register(&mut suite);
    integrals::register(&mut suite);
    integrators::register(&mut suite);
    laws::register(&mut suite);
    lists::register(&mut suite);
    methods::register(&mut suite);
    molecules::register(&mut suite);
    monte_carlo::register(&mut suite);
    pairs::register(&mut suite);
    planets::register(&mut suite);
    rows::register(&mut suite);
    search::register(&mut suite);
    simulation::register(&mut suite);
    starts::register(&mut suite);
    warnings::register(&mut suite);
    suite.run()
}
