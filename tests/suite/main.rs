//! The end-to-end tests, in one binary because each use of Burn's backends is slow to compile.

#[macro_use]
mod harness;

mod batch;

fn main() -> std::process::ExitCode {
    let mut suite = harness::Suite::default();
    batch::register(&mut suite);
    suite.run()
}
