//! More prompts for a conversation that is busy.

use agentabi_testkit::{Client, Home, Started};
use serde_json::{Value, json};

use crate::support::*;

fn busy() -> (Home, Client, Started, Value) {
    let slow = json!({"if_input": {"text": "\"slow\"", "steps": [gate()]}});
    let home = home_playing(json!([begin_session("s"), say("ok"), slow, end()]));
    let mut client = Client::start(&home);
    let (started, first) = start_until_text(&mut client, json!({"prompt": "slow"}));
    (home, client, started, first)
}

fn enqueue(client: &mut Client, first: &Value, prompt: &str, when_busy: &str) -> Started {
    let conversation = &first["conversation"];
    client
        .start_run(json!({"prompt": prompt, "conversation": conversation, "when_busy": when_busy}))
}

#[test]
fn a_second_run_is_refused_here_and_in_another_editor() {
    let (home, mut client, started, first) = busy();
    let second = json!({"prompt": "more", "conversation": first["conversation"]});
    assert_failed(&client.run(second.clone()), "busy", &[]);
    let mut other = Client::start(&home);
    agentabi_testkit::eventually("the run is stored", || {
        !crate::history::stored_runs(&mut other, &first).is_empty()
    });
    assert_failed(&other.run(second), "busy", &[]);
    open_gate(&home);
    assert_ended(&checked(client.finish(&started)), "success", "ok");
}

#[test]
fn queued_prompts_can_be_edited_or_removed_and_go_in_order() {
    let (home, mut client, _, first) = busy();
    let [removed, edited] = ["one", "two"].map(|it| enqueue(&mut client, &first, it, "queue"));
    let queued = client.first_value(&edited);
    assert_eq!(queued["view"]["phase"], "queued");
    client.request("agentabi/queue", json!({"run": queued["run"], "prompt": "three"}));
    assert_ended(&cancel(&mut client, &removed), "cancelled", "");
    open_gate(&home);
    assert_ended(&checked(client.finish(&edited)), "success", "ok");
    assert_eq!((starts(&home).len(), last_prompt(&home)), (2, "three".into()));
}

#[test]
fn cancel_pauses_the_queue_until_it_is_released() {
    let (home, mut client, started, first) = busy();
    let queued = enqueue(&mut client, &first, "next", "queue");
    let run = client.first_value(&queued)["run"].take();
    cancel(&mut client, &started);
    client.wait_for("a pause", |message| message["params"]["value"]["view"]["phase"] == "paused");
    assert_eq!(starts(&home).len(), 1);
    client.request("agentabi/queue", json!({"run": run, "release": true}));
    assert_ended(&checked(client.finish(&queued)), "success", "ok");
}

#[test]
fn replace_stops_the_run_and_goes_next() {
    let (_home, mut client, started, first) = busy();
    let next = enqueue(&mut client, &first, "instead", "replace");
    assert_ended(&checked(client.finish(&started)), "cancelled", "ok");
    assert_ended(&checked(client.finish(&next)), "success", "ok");
}

#[test]
fn a_steer_that_cannot_join_the_turn_follows_it_in_the_same_run() {
    let (home, mut client, started, first) = busy();
    client.request("agentabi/steer", json!({"run": first["run"], "prompt": "also this"}));
    open_gate(&home);
    assert_ended(&checked(client.finish(&started)), "success", "ok\n\nok");
    assert_eq!(last_prompt(&home), "also this");
}
