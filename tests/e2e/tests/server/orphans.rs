//! Nothing outlives its owner, not even an agent that ignores SIGTERM and has a detached child.

use agentabi_testkit::process::{is_alive, read_pid, signal};
use agentabi_testkit::{Client, Home, Started};
use serde_json::{Value, json};

use crate::support::*;

pub fn stubborn_home() -> Home {
    let stubborn = json!([
        "ignore_sigterm",
        {"pid_file": "../agent"},
        {"detach": "../child"},
        use_tool("t", "make"),
        say("busy"),
        "hang",
    ]);
    home_playing(json!([{"if_input": {"text": "dig in", "steps": stubborn}}, say("next"), end()]))
}

pub fn stubborn_pids(home: &Home) -> [u32; 2] {
    ["agent", "child"].map(|name| read_pid(&home.project.with_file_name(name)))
}

/// Starts a stubborn run, lets `stop` end it, and checks that nothing is left.
fn check(stop: impl FnOnce(&mut Client, &Started)) -> (Home, Client) {
    let home = stubborn_home();
    let mut client = Client::start(&home);
    let (started, _) = start_until_text(&mut client, json!({"prompt": "dig in"}));
    let pids = stubborn_pids(&home);
    assert!(pids.into_iter().all(is_alive));
    stop(&mut client, &started);
    pids.into_iter().for_each(wait_until_dead);
    (home, client)
}

#[test]
fn cancel() {
    let (_home, mut client) = check(|client, started| {
        assert_ended(&crate::support::cancel(client, started), "cancelled", "busy");
    });
    assert_ended(&client.run(go()), "success", "next");
}

#[test]
fn cancel_request() {
    check(|client, started| {
        client.notify("$/cancelRequest", json!({"id": started.id}));
        assert_ended(&checked(client.finish(started)), "cancelled", "busy");
    });
}

#[test]
fn time_out() {
    let home = stubborn_home();
    let mut client = Client::start(&home);
    // On a busy machine a short time can run out before the agent has dug in.
    let run = [1, 10, 60].into_iter().find_map(|timeout| {
        let run = checked(client.run(json!({"prompt": "dig in", "timeout": timeout})));
        assert_eq!(run.result["status"], "error_timeout");
        (!run.text().is_empty()).then_some(run)
    });
    assert_ended(&run.unwrap(), "error_timeout", "busy");
    stubborn_pids(&home).into_iter().for_each(wait_until_dead);
    assert_ended(&client.run(go()), "success", "next");
}

#[test]
fn editor_exits() {
    check(|client, _| {
        client.request("shutdown", Value::Null);
        client.send(json!({"method": "exit"}));
        assert!(client.wait_for_exit().success());
    });
}

#[test]
fn editor_dies() {
    check(|client, _| {
        client.close_input();
        client.wait_for_exit();
    });
}

#[test]
fn server_is_terminated() {
    check(|client, _| {
        signal(client.pid(), libc::SIGTERM);
        client.wait_for_exit();
    });
}

#[test]
fn server_is_killed() {
    let (home, _) = check(|client, _| client.kill());
    assert_ended(&run_in(&home, go()), "success", "next");
}
