//! Open buffers follow what an agent writes, for our own clients and for any other editor.

use std::fs;

use agentabi_testkit::{Client, Home, Started};
use serde_json::{Value, json};

use crate::support::*;

const FILE: &str = "one\ntwo\nthree\n";

/// An editor that shows `buffer` for a file holding [`FILE`], and a run whose agent runs `script`.
fn editing(capabilities: Value, buffer: &str, script: &str) -> (Home, Client, Started, String) {
    let home = home_playing(json!([{"shell": script}, gate(), end()]));
    let uri = Client::uri(&home.write(home.project.join("a.txt"), FILE));
    let mut client = Client::start_with(&home, json!({"capabilities": capabilities}));
    client.grants_requests = false;
    client.open(&uri, buffer);
    let started = client.start_run(go());
    (home, client, started, uri)
}

fn ours() -> Value {
    json!({"experimental": {"agentabi": {}}})
}

fn sync_request(client: &mut Client, version: u32) -> Value {
    client.wait_for("syncBuffer", |message| {
        message["method"] == "agentabi/syncBuffer" && message["params"]["version"] == version
    })
}

fn retype(client: &mut Client, uri: &str, version: u32, text: &str) {
    let document = json!({"uri": uri, "version": version});
    client.notify(
        "textDocument/didChange",
        json!({"textDocument": document, "contentChanges": [{"text": text}]}),
    );
}

#[test]
fn an_edit_that_no_event_reports_is_merged_with_typing_while_the_run_goes_on() {
    let (home, mut client, started, uri) =
        editing(ours(), "ONE\ntwo\nthree\n", "sed -i s/three/3/ a.txt");
    let stale = sync_request(&mut client, 1);
    retype(&mut client, &uri, 2, "zero\nONE\ntwo\nthree\n");
    client.send(json!({"id": stale["id"], "result": {"applied": false}}));

    let request = sync_request(&mut client, 2);
    assert_eq!(request["params"]["edits"], json!([{"start": 3, "end": 4, "lines": ["3"]}]));
    assert_eq!(request["params"]["modified"], true);
    client.send(json!({"id": request["id"], "result": {"applied": true}}));
    open_gate(&home);
    assert_ended(&client.finish(&started), "success", "");
    assert_eq!(fs::read_to_string(home.project.join("a.txt")).unwrap(), "one\ntwo\n3\n");
}

#[test]
fn a_conflict_keeps_the_typing_and_offers_the_agents_version() {
    let (_home, mut client, _, uri) =
        editing(ours(), "one\nmine\nthree\n", "sed -i s/two/theirs/ a.txt");
    let request = sync_request(&mut client, 1);
    assert_eq!(request["params"]["edits"], json!([]));
    client.send(json!({"id": request["id"], "result": {"applied": true}}));
    let flags = |message: &Value| message["params"]["diagnostics"].as_array().map(Vec::len);
    let flagged = client.wait_for("a flag", |message| flags(message) == Some(1));
    let flag = &flagged["params"]["diagnostics"][0];
    assert_eq!(flag["range"]["start"]["line"], 1);

    let cursor = json!({"start": flag["range"]["start"], "end": flag["range"]["start"]});
    let params =
        json!({"textDocument": {"uri": uri}, "range": cursor, "context": {"diagnostics": [flag]}});
    let actions = client.request("textDocument/codeAction", params);
    let titles: Vec<_> = list(&actions).iter().map(|action| text(&action["title"])).collect();
    assert_eq!(titles, ["Use the agent's version", "Keep my version"]);
    assert_eq!(actions[0]["edit"]["changes"][&uri][0]["newText"], "theirs\n");

    client.request("workspace/executeCommand", actions[1]["command"].clone());
    client.wait_for("the flag's removal", |message| flags(message) == Some(0));
}

#[test]
fn any_other_editor_gets_a_standard_edit_even_at_the_very_end() {
    let standard = json!({"workspace": {"applyEdit": true}});
    let (_home, mut client, ..) =
        editing(standard, FILE, "printf 'one\\n2\\nthree\\nfour' > a.txt");
    let request =
        client.wait_for("applyEdit", |message| message["method"] == "workspace/applyEdit");
    let lines: Vec<_> = FILE.split('\n').collect();
    let offset = |position: &Value| {
        let [line, character] =
            ["line", "character"].map(|key| position[key].as_u64().unwrap() as usize);
        lines[..line].iter().map(|line| line.len() + 1).sum::<usize>()
            + character.min(lines[line].len())
    };
    let mut buffer = FILE.to_owned();
    for edit in list(&request["params"]["edit"]["documentChanges"][0]["edits"]).iter().rev() {
        buffer.replace_range(
            offset(&edit["range"]["start"])..offset(&edit["range"]["end"]),
            text(&edit["newText"]),
        );
    }
    assert_eq!(buffer, "one\n2\nthree\nfour");
}

#[test]
fn an_editor_that_never_answers_cannot_hold_the_run_open() {
    let (home, mut client, started, _) = editing(ours(), FILE, "echo four >> a.txt");
    sync_request(&mut client, 1);
    open_gate(&home);
    assert_ended(&client.finish(&started), "success", "");
}
