//! Approvals reach the editor whole, and nothing but an answer grants one.

use agentabi_testkit::{Client, Home, Started};
use serde_json::{Value, json};

use crate::support::*;

const COMMAND: &str = "make \\\n  clean \\\n  all";

fn ask(id: &str) -> Value {
    let request = json!({
        "subtype": "can_use_tool",
        "tool_name": "Bash",
        "tool_use_id": format!("tool-{id}"),
        "input": {"command": COMMAND},
    });
    json!({"line": {"type": "control_request", "request_id": id, "request": request}})
}

/// A home whose Claude Code asks for two approvals at once, and records the answers.
fn asking_home() -> Home {
    let home = Home::without_model();
    let ready = json!({"subtype": "success", "request_id": "{{id}}", "response": {}});
    let steps = json!([
        {"wait_for": "initialize"},
        {"line": {"type": "control_response", "response": ready}},
        {"wait_for": "tidy up"},
        {"line": {"type": "system", "subtype": "init", "session_id": "session"}},
        ask("a"),
        ask("b"),
        {"wait_for": "control_response"},
        {"wait_for": "control_response"},
        {"record": home.path.join("starts.jsonl")},
        {"line": {"type": "result", "subtype": "success", "is_error": false}},
        "read_all",
    ]);
    home.replay("claude_code", steps);
    home
}

/// Returns the progress value in which both approvals wait.
fn start_asking(client: &mut Client) -> (Started, Value) {
    let started =
        client.start_run(json!({"prompt": "tidy up", "agent": "claude_code", "interactive": true}));
    let both_wait = |message: &Value| message.pointer("/params/value/view/asks/1").is_some();
    (started, client.wait_for("two approvals", both_wait)["params"]["value"].take())
}

fn granted(run: &agentabi_testkit::Finished) -> Vec<bool> {
    run.events_of("permission_response").iter().map(|event| event["granted"] == true).collect()
}

#[test]
fn each_request_is_shown_whole_and_answered_alone() {
    let home = asking_home();
    let mut client = Client::start(&home);
    let (started, value) = start_asking(&mut client);
    let asks = &value["view"]["asks"];
    assert_mentions(text(&value["view"]["status_text"]), &["2 waiting"]);
    assert_mentions(text(&asks[0]["title"]), &["Claude"]);
    assert_eq!((&asks[0]["text"], &asks[0]["folder"]), (&json!(COMMAND), &json!(home.project)));
    for (ask, choice) in [(&asks[1], "deny"), (&asks[0], "allow")] {
        let (run, id) = (&value["run"], &ask["request_id"]);
        let answer = json!({"run": run, "request_id": id, "choice": choice, "message": "not now"});
        client.request("agentabi/answer", answer);
    }
    let run = checked(client.finish(&started));
    assert_ended(&run, "success", "");
    assert_eq!(granted(&run), [false, true]);
    let input = json_lines(text(&starts(&home)[0]["input"]).as_bytes());
    let [.., denial, grant] = &input[..] else { panic!("{input:?}") };
    assert_mentions(&denial.to_string(), &["\"b\"", "deny", "not now"]);
    assert_mentions(&grant.to_string(), &["\"a\"", "allow"]);
}

#[test]
fn cancel_denies_all_that_wait_and_a_late_answer_is_refused() {
    let home = asking_home();
    let mut client = Client::start(&home);
    let (started, value) = start_asking(&mut client);
    let run = cancel(&mut client, &started);
    assert_ended(&run, "cancelled", "");
    assert_eq!(granted(&run), [false, false]);
    let id = &value["view"]["asks"][0]["request_id"];
    let answer = json!({"run": value["run"], "request_id": id, "choice": "allow"});
    assert!(client.try_request("agentabi/answer", answer).is_err());
}

#[test]
fn a_caller_that_cannot_answer_denies_with_a_notice() {
    let run = run_in(
        &asking_home(),
        json!({"prompt": "tidy up", "agent": "claude_code", "prefer": "sdk"}),
    );
    assert_ended(&run, "success", "");
    assert_eq!(granted(&run), [false, false]);
    assert!(!notices(&run).is_empty());
}

#[test]
fn a_request_that_waited_when_the_server_died_was_never_granted() {
    let home = asking_home();
    let mut client = Client::start(&home);
    let (_, value) = start_asking(&mut client);
    let mut other = Client::start(&home);
    let stored = |other: &mut Client| crate::history::stored_runs(other, &value);
    agentabi_testkit::eventually("the requests are stored", || {
        json!(stored(&mut other)).to_string().contains("permission_request")
    });
    client.kill();
    let run = stored(&mut other).remove(0);
    assert_eq!(run["result"]["status"], "interrupted");
    assert_eq!(run["view"]["asks"], json!([]));
    assert!(list(&run["events"]).iter().all(|event| event["granted"] != true));
}
