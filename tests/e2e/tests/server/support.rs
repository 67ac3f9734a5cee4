//! Steps for the replaying agent, and the checks that every run must pass.

use std::fs;
use std::path::{Path, PathBuf};

use agentabi_testkit::{AGENTS, Client, Finished, Home, Started, eventually};
use serde_json::{Value, json};

pub const MIB: usize = 1 << 20;

/// A home whose default agent is an `ir` program that records its task, then plays `steps`.
pub fn home_playing(steps: Value) -> Home {
    let home = Home::without_model();
    play(&home, "mine", steps);
    home.configure(json!({"default_agent": "mine"}));
    home
}

pub fn home_saying(text: &str) -> Home {
    home_playing(json!([say(text), end()]))
}

/// Makes `agent` record its first line of input, then play `steps`.
pub fn play(home: &Home, agent: &str, steps: Value) {
    let opening = [json!({"wait_for": ""}), json!({"record": starts_file(home)})];
    home.replay(agent, opening.iter().chain(list(&steps)).cloned().collect());
}

/// For requests that probe every agent, so that they start no real one.
pub fn uninstall_agents(home: &Home) {
    for (agent, _) in AGENTS {
        home.configure(json!({"agents": {agent: {"command": ["/no/such/agent"]}}}));
    }
}

fn starts_file(home: &Home) -> PathBuf {
    home.path.join("starts.jsonl")
}

/// The `args`, `cwd`, `env` and `input` of each agent that has been given a prompt.
pub fn starts(home: &Home) -> Vec<Value> {
    json_lines(&fs::read(starts_file(home)).unwrap_or_default())
}

/// The task that the latest `ir` program was given.
pub fn last_task(home: &Home) -> Value {
    let start = starts(home).pop().expect("an agent was started");
    serde_json::from_str(text(&start["input"])).unwrap()
}

/// The latest task's prompt and attachments.
pub fn last_prompt(home: &Home) -> String {
    let task = last_task(home);
    let attachments = task["attachments"].as_array().into_iter().flatten();
    let texts = attachments.filter_map(|attachment| attachment["text"].as_str());
    [text(&task["prompt"])].into_iter().chain(texts).collect::<Vec<_>>().join("\n")
}

pub fn say(text: &str) -> Value {
    json!({"line": {"type": "message_delta", "text": text}})
}

pub fn end() -> Value {
    json!({"line": {"type": "session_end"}})
}

pub fn begin_session(id: &str) -> Value {
    json!({"line": {"type": "session_start", "session_id": id, "agent": "mine"}})
}

pub fn use_tool(id: &str, command: &str) -> Value {
    let input = json!({"command": command});
    json!({"line": {"type": "tool_use", "tool_use_id": id, "tool_name": "Bash", "tool_input": input}})
}

/// Waits until the test calls [`open_gate`].
pub fn gate() -> Value {
    json!({"wait_for_file": "../gate"})
}

pub fn open_gate(home: &Home) {
    fs::write(home.project.with_file_name("gate"), "").unwrap();
}

/// Prints `mib` MiB of one letter, with no line break.
pub fn filler(mib: usize) -> Value {
    json!({"repeat": {"times": mib * 16, "steps": [{"raw": "x".repeat(MIB / 16)}]}})
}

/// Runs a task in a new server.
pub fn run_in(home: &Home, params: Value) -> Finished {
    checked(Client::start(home).run(params))
}

pub fn go() -> Value {
    json!({"prompt": "go"})
}

/// Starts a run and returns once its first text has come, with its first progress value.
pub fn start_until_text(client: &mut Client, params: Value) -> (Started, Value) {
    let started = client.start_run(params);
    client.wait_for_event(&started, "message_delta");
    let first = client.first_value(&started);
    (started, first)
}

pub fn cancel(client: &mut Client, started: &Started) -> Finished {
    let run = client.first_value(started)["run"].take();
    assert_eq!(client.request("agentabi/cancel", json!({"run": run})), json!({}));
    checked(client.finish(started))
}

/// Checks what the protocol promises of every run, however it ended.
#[track_caller]
pub fn checked(run: Finished) -> Finished {
    for (seq, value) in run.values.iter().enumerate() {
        assert_eq!(value["seq"], seq);
        assert_eq!(value["run"], run.result["run"]);
        assert_eq!(value["conversation"], run.result["conversation"]);
        assert!(!has_null(value), "null in {value}");
    }
    assert!(!has_null(&run.result), "null in {}", run.result);
    assert!(run.text() == text(&run.result["result_text"]), "the result is not the streamed text");
    assert_eq!(run.events_of("session_end").len(), 1, "{}", run.result);
    assert_eq!(run.events_of("tool_use").len(), run.events_of("tool_result").len());
    run
}

#[track_caller]
pub fn assert_ended(run: &Finished, status: &str, answer: &str) {
    assert_eq!((text(&run.result["status"]), &*run.text()), (status, answer), "{}", run.result);
}

/// Asserts the kind of a failure, and that its message has each of `words`.
#[track_caller]
pub fn assert_failed(run: &Finished, kind: &str, words: &[&str]) {
    assert_eq!(run.result["status"], "error", "{}", run.result);
    assert_eq!(run.result["error_kind"], kind, "{}", run.result);
    assert_mentions(text(&run.result["error"]), words);
}

#[track_caller]
pub fn assert_mentions(message: &str, words: &[&str]) {
    for word in words {
        assert!(message.contains(word), "{word:?} is not in {message:.2000}");
    }
}

pub fn notices(run: &Finished) -> Vec<&str> {
    run.events_of("notice").into_iter().map(|notice| text(&notice["text"])).collect()
}

#[track_caller]
pub fn wait_until_dead(pid: u32) {
    eventually(&format!("process {pid} has ended"), || !agentabi_testkit::process::is_alive(pid));
}

/// Every file below a folder.
pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

pub fn json_lines(bytes: &[u8]) -> Vec<Value> {
    str::from_utf8(bytes).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("not a string: {value}"))
}

#[track_caller]
pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("not a list: {value}"))
}

fn has_null(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(items) => items.iter().any(has_null),
        Value::Object(fields) => fields.values().any(has_null),
        _ => false,
    }
}
