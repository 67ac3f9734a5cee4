//! The scripted model, for tests and tools that are not written in Rust.

use std::os::unix::process::parent_id;
use std::path::PathBuf;
use std::time::Duration;
use std::{fs, thread};

use agentabi_testkit::{Home, Model, Reply};
use anyhow::Context;
use clap::Parser;
use serde_json::json;

/// Serves a scripted model on loopback until its parent process ends.
///
/// Prints one JSON line with `port` and `url`. POST /script replaces the script and clears the
/// log, GET /requests reads the log, and POST /release lets held replies finish.
#[derive(Parser)]
struct Arguments {
    /// A JSON list of replies.
    #[arg(long)]
    script: Option<PathBuf>,
    /// Make this folder a HOME whose agents use the model, and also print `env`, `config` and
    /// `project`, an empty folder beside it.
    #[arg(long)]
    home: Option<PathBuf>,
}

fn main() -> anyhow::Result<()> {
    let parent = parent_id();
    let arguments = Arguments::parse();
    let replies = match arguments.script {
        Some(path) => {
            let script = fs::read(&path).with_context(|| format!("reading {}", path.display()))?;
            serde_json::from_slice(&script)?
        }
        None => vec![Reply::text("ok")],
    };
    let model = Model::start(replies);
    let mut line =
        json!({"port": model.port(), "url": format!("http://127.0.0.1:{}", model.port())});
    if let Some(path) = arguments.home {
        let mut home = Home::at(&path, &path.with_file_name("project"));
        home.connect(&model);
        line["env"] = json!(home.env);
        line["config"] = json!(home.config_path());
        line["project"] = json!(home.project);
    }
    println!("{line}");
    while parent_id() == parent {
        thread::sleep(Duration::from_millis(200));
    }
    Ok(())
}
