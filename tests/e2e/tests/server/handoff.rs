//! Continuing a conversation, with the same agent or another.

use agentabi_testkit::Client;
use agentabi_testkit::{Finished, Home};
use serde_json::{Value, json};

use crate::history::{reference, stored_runs};
use crate::support::*;

fn fails(kind: &str) -> Value {
    let error = json!({"type": "error", "error": "No.", "is_fatal": true, "kind": kind, "resets_at": 1_900_000_000});
    json!({"line": error})
}

fn offers(run: &Finished) -> Vec<&str> {
    let view = &run.values.last().unwrap()["view"];
    list(&view["offers"]).iter().map(|offer| text(&offer["action"])).collect()
}

/// A conversation whose agent did some work and then reached its usage limit.
fn exhausted() -> (Home, Finished) {
    let plan = json!([{"text": "Write the tests", "status": "pending"}]);
    let home = home_playing(json!([
        begin_session("first"),
        say("I chose a trie."),
        {"shell": "echo new > trie.rs"},
        {"line": {"type": "plan", "entries": plan}},
        fails("usage_limit"),
        end(),
    ]));
    play(&home, "other", json!([begin_session("second"), say("Taking over."), end()]));
    let run = run_in(
        &home,
        json!({"prompt": "Speed up lookups", "permissions": {"level": "accept_edits"}}),
    );
    (home, run)
}

#[test]
fn a_new_server_resumes_the_agents_own_session_with_the_same_choices() {
    let home = home_playing(json!([begin_session("s"), say("ok"), end()]));
    let first = json!({"prompt": "first", "model": "large", "permissions": {"level": "plan"}});
    let conversation = run_in(&home, first).result["conversation"].take();
    let run = run_in(&home, json!({"prompt": "second", "conversation": conversation}));
    assert_ended(&run, "success", "ok");
    let task = last_task(&home);
    assert_eq!(last_prompt(&home), "second");
    assert_eq!(
        [&task["session_id"], &task["model"], &task["permissions"]["level"]],
        ["s", "large", "plan"]
    );
}

#[test]
fn a_session_that_the_agent_has_lost_offers_the_transcript() {
    let lost =
        json!({"if_input": {"text": "\"session_id\"", "steps": [fails("session_lost"), end()]}});
    let home = home_playing(json!([lost, begin_session("s"), say("Use a trie."), end()]));
    let conversation = run_in(&home, go()).result["conversation"].take();
    let mut client = Client::start(&home);
    let run = client.run(json!({"prompt": "more", "conversation": conversation}));
    assert_failed(&run, "session_lost", &[]);
    assert!(offers(&run).contains(&"transcript"));
    let again =
        client.run(json!({"prompt": "a brief", "conversation": conversation, "briefed": true}));
    assert_ended(&again, "success", "Use a trie.");
}

#[test]
fn a_usage_limit_offers_a_hand_off_and_switches_nothing_by_itself() {
    let (home, run) = exhausted();
    assert_failed(&run, "usage_limit", &[]);
    assert_eq!(run.result["resets_at"], 1_900_000_000);
    assert!(offers(&run).contains(&"handoff"));
    assert_eq!(starts(&home).len(), 1);
}

#[test]
fn the_brief_comes_from_the_history_and_is_sent_as_the_user_edited_it() {
    let (home, run) = exhausted();
    uninstall_agents(&home);
    let mut client = Client::start(&home);
    let handoff = client.request("agentabi/handoff", reference(&run.result));
    let facts = ["Speed up lookups", "I chose a trie.", "trie.rs", "Write the tests"];
    assert_mentions(text(&handoff["brief"]), &facts);
    assert_eq!(list(&handoff["agents"]).iter().map(|it| &it["id"]).collect::<Vec<_>>(), ["other"]);

    let conversation = &run.result["conversation"];
    client.run(json!({"prompt": "Edited.", "conversation": conversation, "agent": "other", "briefed": true}));
    let task = last_task(&home);
    assert_eq!((last_prompt(&home), task.get("session_id")), ("Edited.".into(), None));
    assert_eq!(task["permissions"]["level"], "accept_edits");
    let runs = stored_runs(&mut client, &run.result);
    assert_eq!([&runs[0]["result"]["agent"], &runs[1]["result"]["agent"]], ["mine", "other"]);
    assert!(runs[1]["view"]["divider"].is_string());
}

#[test]
fn another_agent_is_briefed_even_if_the_caller_did_not_ask() {
    let (home, run) = exhausted();
    let conversation = &run.result["conversation"];
    run_in(&home, json!({"prompt": "Carry on", "conversation": conversation, "agent": "other"}));
    assert_mentions(&last_prompt(&home), &["Carry on", "Speed up lookups", "I chose a trie."]);
}
