//! The order, batching and backpressure of `$/progress`.

use agentabi_testkit::Client;
use agentabi_testkit::process::{peak_memory_mib, read_pid};
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn the_first_value_names_the_run_before_the_agent_speaks() {
    let home = home_playing(json!(["hang"]));
    let mut client = Client::start(&home);
    let started = client.start_run(go());
    assert_eq!(client.first_value(&started)["seq"], 0);
    assert_ended(&cancel(&mut client, &started), "cancelled", "");
}

#[test]
fn a_burst_is_merged_and_its_end_is_not_held_back() {
    let burst = json!({"repeat": {"times": 20_000, "steps": [say("{{i}} ")]}});
    let home = home_playing(json!([burst, say("last"), gate(), end()]));
    let mut client = Client::start(&home);
    let started = client.start_run(go());
    client.wait_for("the last word", |message| message.to_string().contains("last\""));
    open_gate(&home);
    let run = checked(client.finish(&started));
    let expected: String = (0..20_000).map(|count| format!("{count} ")).collect();
    assert_ended(&run, "success", &(expected + "last"));
    assert!(run.events_of("message_delta").len() < 2000);
}

#[test]
fn no_progress_trails_its_response_whether_runs_end_or_are_cancelled() {
    let home = home_playing(json!([{"repeat": {"times": 50, "steps": [say("x")]}}, end()]));
    let mut client = Client::start(&home);
    let mut streamed = 0;
    for _ in 0..4 {
        let runs: Vec<_> = (0..16).map(|_| client.start_run(go())).collect();
        for started in runs.iter().step_by(2) {
            client.notify("$/cancelRequest", json!({"id": started.id}));
        }
        streamed += runs.iter().map(|run| checked(client.finish(run)).values.len()).sum::<usize>();
    }
    client.request("shutdown", Value::Null);
    let progress = client.received.iter().filter(|message| message["method"] == "$/progress");
    assert_eq!(progress.count(), streamed);
}

#[test]
fn standard_progress_has_its_own_token_and_ends_before_the_response() {
    let home = home_saying("ok");
    let mut client = Client::start(&home);
    let run = client.run(json!({"prompt": "go", "workDoneToken": 7}));
    let standard = client.received.iter().filter(|message| message["params"]["token"] == 7);
    let kinds: Vec<_> = standard.map(|message| text(&message["params"]["value"]["kind"])).collect();
    assert_eq!((kinds.first(), kinds.last()), (Some(&"begin"), Some(&"end")));
    // Neovim takes a value with either field for standard progress.
    assert!(run.values.iter().all(|value| value.get("kind").or(value.get("title")).is_none()));
}

#[test]
fn a_run_without_a_token_still_has_its_result() {
    let home = home_saying("ok");
    assert_eq!(Client::start(&home).request("agentabi/run", go())["result_text"], "ok");
}

#[test]
fn text_that_comes_only_in_a_whole_message_is_streamed_once() {
    let start = json!({"line": {"type": "message_start", "role": "assistant"}});
    let whole = |text: &str| json!({"line": {"type": "message_end", "text": text}});
    let home = home_playing(json!([start, say("one"), whole("one"), start, whole("two"), end()]));
    assert_ended(&run_in(&home, go()), "success", "one\n\ntwo");
}

#[test]
fn an_editor_that_stops_reading_slows_the_agent_and_can_still_cancel() {
    let output =
        json!({"line": {"type": "tool_output", "tool_use_id": "t", "text": "x".repeat(1 << 16)}});
    let flood = json!({"repeat": {"times": 100_000, "steps": [output]}});
    let home = home_playing(json!([{"pid_file": "../agent"}, use_tool("t", "yes"), flood]));
    let mut client = Client::start(&home);
    let started = client.start_run(go());
    let run = client.first_value(&started)["run"].take();
    let agent = read_pid(&home.project.with_file_name("agent"));
    // Time for an unbounded queue to grow in. No assertion depends on how long it is.
    std::thread::sleep(std::time::Duration::from_secs(3));
    assert!(peak_memory_mib(client.pid()) < 100.0);
    client.send_request("agentabi/cancel", json!({"run": run}));
    wait_until_dead(agent);
    assert_ended(&checked(client.finish(&started)), "cancelled", "");
}

#[test]
fn the_tree_has_a_collapsed_row_for_each_step_with_a_literal_label() {
    let home = home_playing(json!([
        {"line": {"type": "reasoning_delta", "reasoning": "hmm"}},
        use_tool("t", "cat __tests__/a.js"),
        {"line": {"type": "tool_result", "tool_use_id": "t", "content": "no such file", "is_error": true}},
        {"line": {"type": "notice", "text": "careful"}},
        end(),
    ]));
    let run = run_in(&home, go());
    let nodes = run.values.iter().filter_map(|value| value["nodes"].as_array()).flatten();
    let last = |kind: &str| nodes.clone().rfind(|node| node["kind"] == kind).expect(kind);
    assert_eq!(last("thinking")["state"], "done");
    assert_eq!(last("notice")["state"], "done");
    let command = last("command");
    assert_eq!((text(&command["state"]), command.get("expanded")), ("failed", None));
    assert_mentions(text(&command["label"]), &["cat __tests__/a.js"]);
    assert_mentions(&command["sections"].to_string(), &["no such file"]);
}
