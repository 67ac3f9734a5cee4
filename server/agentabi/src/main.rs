//! The `agentabi` program: a language server and a command line, both thin over the engine.

mod cli;
mod lsp;

use clap::Parser;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, prelude::*};

fn main() {
    let arguments = cli::Arguments::parse();
    start_logging();
    // One thread is enough, as all slow work is handed off, and it starts and wakes soonest.
    let code = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => {
            let code = runtime.block_on(arguments.execute());
            // A read of stdin cannot be cancelled, so it is not waited for.
            runtime.shutdown_background();
            code
        }
        Err(error) => cli::fail(error),
    };
    std::process::exit(code.into());
}

/// Only our own crates log: tower-lsp would log whole messages, prompts included.
fn start_logging() {
    let level = std::env::var("AGENTABI_LOG").ok().and_then(|level| level.parse().ok());
    let ours = Targets::new().with_target("agentabi", level.unwrap_or(LevelFilter::WARN));
    let to_stderr = tracing_subscriber::fmt::layer().with_ansi(false).with_writer(std::io::stderr);
    tracing_subscriber::registry().with(to_stderr.with_filter(ours)).init();
}
