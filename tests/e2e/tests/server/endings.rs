//! However an agent ends, the run's status is the true one.

use agentabi_testkit::process::read_pid;
use agentabi_testkit::{Client, Finished, Home};
use serde_json::{Value, json};

use crate::support::*;

fn run_native(agent: &str, steps: Value) -> Finished {
    let home = Home::without_model();
    home.replay(agent, steps);
    run_in(&home, json!({"prompt": "go", "agent": agent, "prefer": "native"}))
}

fn codex_says(text: &str) -> Value {
    let item = json!({"id": "item_1", "type": "agent_message", "text": text});
    json!({"line": {"type": "item.completed", "item": item}})
}

fn codex_begins() -> Value {
    json!({"line": {"type": "thread.started", "thread_id": "thread"}})
}

fn claude_begins() -> Value {
    json!({"line": {"type": "system", "subtype": "init", "session_id": "session"}})
}

fn claude_retries(status: u16, error: &str) -> Value {
    json!({"line": {
        "type": "system", "subtype": "api_retry", "attempt": 1, "max_retries": 10,
        "retry_delay_ms": 500, "error_status": status, "error": error,
    }})
}

#[test]
fn an_agent_that_stops_without_its_terminal_event_has_crashed() {
    for ending in [json!({"exit": 1}), json!({"kill": 9}), json!({"exit": 0})] {
        let last_words = json!({"stderr": "out of cheese\n"});
        let own = run_in(&home_playing(json!([say("so far"), last_words, ending])), go());
        let codex = json!(["read_all", codex_begins(), codex_says("so far"), last_words, ending]);
        for run in [own, run_native("codex", codex)] {
            assert_ended(&run, "error", "so far");
            assert_failed(&run, "crashed", &["out of cheese"]);
        }
    }
}

#[test]
fn a_failed_turn_is_an_error_though_the_agent_exits_0() {
    let failed = json!({"line": {"type": "turn.failed", "error": {"message": "no capacity"}}});
    let run =
        run_native("codex", json!(["read_all", codex_begins(), codex_says("so far"), failed]));
    assert_ended(&run, "error", "so far");
    assert_mentions(text(&run.result["error"]), &["no capacity"]);
}

#[test]
fn a_codex_error_item_is_only_a_notice() {
    let item = json!({"id": "item_0", "type": "error", "message": "unknown model"});
    let steps = json!([
        "read_all",
        codex_begins(),
        {"line": {"type": "item.completed", "item": item}},
        codex_says("fine"),
        {"line": {"type": "turn.completed", "usage": {"input_tokens": 1, "output_tokens": 1}}},
    ]);
    let run = run_native("codex", steps);
    assert_ended(&run, "success", "fine");
    assert_mentions(&notices(&run).concat(), &["unknown model"]);
    assert!(run.events_of("error").is_empty());
}

#[test]
fn each_retry_is_a_notice() {
    let retry = claude_retries(429, "rate_limit");
    let result = json!({"line": {"type": "result", "subtype": "success", "is_error": false}});
    let run =
        run_native("claude_code", json!([{"wait_for": ""}, claude_begins(), retry, retry, result]));
    assert_ended(&run, "success", "");
    assert_eq!(notices(&run).iter().filter(|notice| notice.contains("429")).count(), 2);
}

#[test]
fn a_bad_login_ends_the_run_without_waiting_for_retries_and_keeps_the_prompt() {
    let retry = claude_retries(401, "authentication_failed");
    let run = run_native("claude_code", json!([{"wait_for": ""}, claude_begins(), retry, "hang"]));
    assert_failed(&run, "auth", &["claude", "login"]);
    let view = &run.values.last().unwrap()["view"];
    assert_eq!(view["prompt"], "go");
    assert!(list(&view["offers"]).iter().any(|offer| offer["action"] == "retry"), "{view}");
}

#[test]
fn a_rejected_flag_is_reported_with_the_version() {
    let rejection = json!({"stderr": "error: unexpected argument '--json' found\n"});
    let run =
        run_native("codex", json!([{"version": "codex-cli 998.1.2"}, rejection, {"exit": 2}]));
    assert_ended(&run, "error", "");
    assert_mentions(text(&run.result["error"]), &["998.1.2", "--json"]);
}

#[test]
fn a_cli_that_is_too_old_is_named_with_its_version() {
    let run = run_native("codex", json!([{"version": "codex-cli 0.1.2"}, {"exit": 2}]));
    assert_ended(&run, "error", "");
    assert_mentions(text(&run.result["error"]), &["0.1.2"]);
}

#[test]
fn the_run_ends_with_the_agent_though_its_child_holds_the_pipe() {
    let home = home_playing(json!([say("so far"), {"detach": "../child"}, {"exit": 1}]));
    let mut client = Client::start(&home);
    assert_ended(&checked(client.run(go())), "error", "so far");
    wait_until_dead(read_pid(&home.project.with_file_name("child")));
}

#[test]
fn the_run_ends_at_the_terminal_event_though_the_agent_lingers() {
    let home = home_playing(json!([say("done"), end(), say(" and more"), end(), "hang"]));
    assert_ended(&run_in(&home, go()), "success", "done");
}

#[test]
fn a_tool_that_is_cut_short_still_gets_a_result() {
    let home = home_playing(json!([use_tool("t", "make"), {"exit": 1}]));
    let run = run_in(&home, go());
    assert_eq!(run.events_of("tool_result")[0]["is_error"], true);
}
