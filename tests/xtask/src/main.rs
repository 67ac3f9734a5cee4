//! The project's demo, test, bench and package commands.

fn main() {}
