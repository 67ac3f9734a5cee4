//! What editors really send, and the places where tower-lsp needs help with it.

use std::fs::File;

use agentabi_testkit::Client;
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn stdio_is_accepted_and_logs_hold_no_prompt_or_key() {
    let home = home_saying("ok");
    let log = home.path.join("log");
    let mut server = home.agentabi();
    server
        .args(["lsp", "--stdio"])
        .env("AGENTABI_LOG", "trace")
        .stderr(File::create(&log).unwrap());
    let mut client = Client::spawn(&mut server);
    let info = client.initialize(&home.project, json!({}))["serverInfo"].take();
    assert_eq!(info, json!({"name": "agentabi", "version": env!("CARGO_PKG_VERSION")}));
    let run = client.run(json!({"prompt": "private words", "env": {"KEY": "private key"}}));
    assert_ended(&run, "success", "ok");
    let log = std::fs::read_to_string(log).unwrap();
    assert!(!log.is_empty() && !log.contains("private"), "{log}");
}

#[test]
fn shutdown_takes_any_params_and_exit_needs_no_end_of_input() {
    let home = home_saying("ok");
    for params in [Value::Null, json!({})] {
        let mut client = Client::start(&home);
        assert_eq!(client.try_request("shutdown", params), Ok(Value::Null));
        client.send(json!({"method": "exit"}));
        assert!(client.wait_for_exit().success());
    }
}

#[test]
fn only_malformed_params_are_a_json_rpc_error() {
    let home = home_saying("ok");
    let mut client = Client::start(&home);
    for params in [json!({"prompt": 5}), json!({"prompt": "go", "permissions": {"level": "wild"}})]
    {
        assert_eq!(client.try_request("agentabi/run", params).unwrap_err()["code"], -32602);
    }
    assert_eq!(client.try_request("agentabi/nothing", json!({})).unwrap_err()["code"], -32601);
    let run = checked(client.run(json!({"prompt": "go", "agent": "codx"})));
    assert_ended(&run, "error", "");
    assert_mentions(text(&run.result["error"]), &["codx", "codex"]);
}

#[test]
fn frames_that_cannot_be_decoded_end_nothing_and_get_no_null_id() {
    let home = home_saying("ok");
    let mut client = Client::start(&home);
    for frame in [&b"not json"[..], b"[]", b"null", b"{}", b"\xff\xfe"] {
        client.send_frame(frame);
    }
    client.send_frame(br#"{"id":99,"method":"agentabi/run"}"#);
    assert!(client.response(99).is_err());
    client.send(json!({"id": 12345, "result": null}));
    assert_ended(&client.run(go()), "success", "ok");
    assert!(client.received.iter().all(|message| message.get("id") != Some(&Value::Null)));
}

#[test]
fn a_buffer_with_invalid_utf8_or_a_lone_surrogate_is_still_open() {
    let home = home_saying("ok");
    let mut client = Client::start(&home);
    for (uri, flaw) in [("untitled:1", &b"\xe9"[..]), ("untitled:2", br"\ud83d")] {
        let document =
            json!({"uri": uri, "languageId": "text", "version": 1, "text": "before|after"});
        let params = json!({"textDocument": document});
        let frame = json!({"jsonrpc": "2.0", "method": "textDocument/didOpen", "params": params});
        let frame = frame.to_string();
        let (head, tail) = frame.split_once('|').unwrap();
        client.send_frame(&[head.as_bytes(), flaw, tail.as_bytes()].concat());
        let run = client.run(json!({"prompt": "go", "context": [{"type": "file", "uri": uri}]}));
        assert_ended(&run, "success", "ok");
        assert_mentions(&last_prompt(&home), &["before\u{fffd}after"]);
    }
}

#[test]
fn a_code_action_runs_in_the_background_and_opens_its_answer_as_markdown() {
    let home = home_playing(json!([gate(), say("It adds."), end()]));
    let window = json!({"showDocument": {"support": true}, "workDoneProgress": true});
    let mut client = Client::start_with(&home, json!({"capabilities": {"window": window}}));
    let uri = Client::uri(&home.project.join("a.txt"));
    client.open(&uri, "1 + 2\n");
    let mut actions_up_to = |character: u32| {
        let range = json!({"start": {"line": 0, "character": 0}, "end": {"line": 0, "character": character}});
        let params =
            json!({"textDocument": {"uri": uri}, "range": range, "context": {"diagnostics": []}});
        client.request("textDocument/codeAction", params).as_array().cloned().unwrap_or_default()
    };
    assert!(actions_up_to(0).is_empty());
    let actions = actions_up_to(5);
    let explain = actions.iter().find(|action| text(&action["title"]).contains("Explain")).unwrap();
    client.request("workspace/executeCommand", explain["command"].clone());
    open_gate(&home);
    let shown = client.wait_for("the answer", |message| message["method"] == "window/showDocument");
    let path = text(&shown["params"]["uri"]).strip_prefix("file://").unwrap();
    assert!(path.ends_with(".md"));
    assert_mentions(&std::fs::read_to_string(path).unwrap(), &["It adds."]);
    assert_eq!(last_task(&home)["permissions"]["level"], "plan");
}

#[test]
fn a_late_reply_to_a_question_whose_run_was_cancelled_ends_nothing() {
    let home = home_saying("ok");
    home.replay("droid", json!(["hang"]));
    home.write(
        home.project.join(".factory/mcp.json"),
        r#"{"mcpServers":{"a":{"command":"true"}}}"#,
    );
    let features = json!({"experimental": {"agentabi": {"asks_trust": true}}});
    let mut client = Client::start_with(&home, json!({"capabilities": features}));
    client.grants_requests = false;
    let started = client.start_run(json!({"prompt": "go", "agent": "droid", "interactive": true}));
    let question = client.wait_for("a question", |it| it["method"] == "window/showMessageRequest");
    client.notify("$/cancelRequest", json!({"id": started.id}));
    assert_ended(&checked(client.finish(&started)), "cancelled", "");
    client.send(json!({"id": question["id"], "result": null}));
    assert_ended(&client.run(go()), "success", "ok");
}
