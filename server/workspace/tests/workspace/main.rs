#![cfg(unix)]

mod checkpoint;
mod copy;
mod credit;
mod merge;
mod project;
mod property;
mod storage;
mod undo;

/// The same cases on every run.
fn seeded(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(0x5eed),
        failure_persistence: None,
        ..Default::default()
    }
}
