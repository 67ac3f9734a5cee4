//! Past a stated limit the answer names it, and the server carries on.

use agentabi_testkit::Client;
use serde_json::json;

use crate::support::*;

#[test]
fn a_prompt_with_its_context_may_not_pass_32_mib() {
    let home = home_saying("ok");
    let mut client = Client::start(&home);
    let file = home.write(home.project.join("big.txt"), "x".repeat(31 * MIB));
    let context = json!([{"type": "file", "uri": Client::uri(&file)}]);
    let run = client.run(json!({"prompt": "x".repeat(2 * MIB), "context": context}));
    assert_failed(&checked(run), "limit", &["32 MiB"]);
    assert!(starts(&home).is_empty());
    assert_ended(&client.run(go()), "success", "ok");
}

#[test]
fn sixty_four_runs_go_at_once_and_one_more_is_refused() {
    let home = home_playing(json!([say("on"), gate(), end()]));
    let mut client = Client::start(&home);
    let runs: Vec<_> = (0..64).map(|_| client.start_run(go())).collect();
    for started in &runs {
        client.wait_for_event(started, "message_delta");
    }
    assert_failed(&checked(client.run(go())), "limit", &["64"]);
    open_gate(&home);
    for started in &runs {
        assert_ended(&checked(client.finish(started)), "success", "on");
    }
    assert_ended(&client.run(go()), "success", "on");
}

#[test]
fn a_time_out_that_makes_no_sense_never_ends_the_server() {
    let home = home_saying("ok");
    let mut client = Client::start(&home);
    for timeout in [-1.0, 0.0, 1e300] {
        let response =
            client.try_request("agentabi/run", json!({"prompt": "go", "timeout": timeout}));
        assert!(response.is_ok_and(|result| result["status"].is_string()));
    }
    assert_ended(&client.run(go()), "success", "ok");
}
