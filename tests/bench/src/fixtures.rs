//! Inputs that several benchmarks share.

use std::path::{Path, PathBuf};

use agentabi_testkit::{Finished, Home, paths};
use serde_json::{Value, json};

/// Ordinary prose, as the cost of indexing text depends on its variety.
const PROSE: &str = include_str!("../../../LICENSE-APACHE");

/// `length` ASCII characters of prose, from a place that depends on `seed`.
pub fn prose(seed: usize, length: usize) -> String {
    let words: Vec<&str> = PROSE.split_whitespace().collect();
    let words = words.iter().cycle().skip(seed * 37 % words.len());
    words.flat_map(|word| word.chars().chain([' '])).take(length).collect()
}

/// A path among the installed peers.
pub fn peer(path: &str) -> PathBuf {
    paths::tools().join("peers").join(path)
}

/// A home whose default agent is an `ir` program that plays `steps` and succeeds.
pub fn home_playing(steps: Value) -> Home {
    let home = Home::without_model();
    let body = json!({"repeat": {"times": 1, "steps": steps}});
    home.replay("mine", json!([{"wait_for": ""}, body, {"line": {"type": "session_end"}}]));
    home.configure(json!({"default_agent": "mine"}));
    home
}

pub fn say(text: &str) -> Value {
    json!({"line": {"type": "message_delta", "text": text}})
}

/// Fills the project with source files, a hundred to a folder.
pub fn write_files(home: &Home, count: usize, content: &str) {
    for index in 0..count {
        let path = format!("src/module_{}/file_{index}.rs", index / 100);
        home.write(home.project.join(Path::new(&path)), format!("// {index}\n{content}"));
    }
}

/// A failed run would be a fast one.
#[track_caller]
pub fn succeeded(run: Finished) -> Value {
    assert_eq!(run.result["status"], "success", "{}", run.result["error"]);
    run.result
}
