//! One language server for every coding-agent CLI.

fn main() {}
