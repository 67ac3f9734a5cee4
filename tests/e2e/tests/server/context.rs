//! What is sent with a prompt comes from the editor's buffers, exactly.

use agentabi_testkit::{Client, Home};
use serde_json::{Value, json};

use crate::support::*;

fn range(line: u32, from: u32, to: u32) -> Value {
    json!({"start": {"line": line, "character": from}, "end": {"line": line, "character": to}})
}

fn sent_with(client: &mut Client, home: &Home, item: Value) -> String {
    assert_ended(&client.run(json!({"prompt": "go", "context": [item]})), "success", "ok");
    last_prompt(home)
}

#[test]
fn a_selection_is_exact_in_every_position_encoding() {
    let home = home_saying("ok");
    let uri = Client::uri(&home.write(home.project.join("a.txt"), "saved\n"));
    for (encoding, from, to) in [("utf-8", 7, 16), ("utf-16", 4, 10), ("utf-32", 3, 8)] {
        let general = json!({"positionEncodings": [encoding]});
        let mut client = Client::start_with(&home, json!({"capabilities": {"general": general}}));
        client.open(&uri, "first\r\né🦀|a🦀béc|tail\r\n");
        let selection = json!({"type": "selection", "uri": uri, "range": range(1, from, to)});
        let sent = sent_with(&mut client, &home, selection);
        assert_mentions(&sent, &["a.txt", "2", "\na🦀béc\n"]);
        assert!(!sent.contains(['|', '\r']), "{encoding}: {sent}");
    }
}

#[test]
fn edits_apply_in_order_and_closing_a_buffer_returns_to_the_file() {
    let home = home_saying("ok");
    let mut client = Client::start(&home);
    let uri = Client::uri(&home.write(home.project.join("a.txt"), "on disk\n"));
    client.open(&uri, "");
    let typed: String = ('a'..='z').cycle().take(500).collect();
    for (column, letter) in (0..).zip(typed.chars()) {
        let params = json!({
            "textDocument": {"uri": uri, "version": column + 2},
            "contentChanges": [{"range": range(0, column, column), "text": letter}],
        });
        client.notify("textDocument/didChange", params);
    }
    let file = json!({"type": "file", "uri": uri});
    assert_mentions(&sent_with(&mut client, &home, file.clone()), &[&typed]);
    client.notify("textDocument/didClose", json!({"textDocument": {"uri": uri}}));
    assert_mentions(&sent_with(&mut client, &home, file), &["on disk"]);
}

#[test]
fn every_spelling_of_a_uri_names_the_same_buffer() {
    let home = home_saying("ok");
    let mut client = Client::start(&home);
    let uri = |name: &str| Client::uri(&home.project.join(name));
    client.open(&uri("%5bid%5d%20%C3%A9.tsx"), "unsaved\n");
    for name in ["[id]%20é.tsx", "%5Bid%5D%20%c3%a9.tsx"] {
        let sent = sent_with(&mut client, &home, json!({"type": "file", "uri": uri(name)}));
        assert_mentions(&sent, &["[id] é.tsx", "unsaved"]);
    }
}

#[test]
fn a_range_past_the_end_is_clamped() {
    let home = home_saying("ok");
    let mut client = Client::start(&home);
    client.open("untitled:Untitled-1", "one\ntwo");
    let end = json!({"line": 9, "character": u32::MAX / 2});
    let range = json!({"start": {"line": 1, "character": 0}, "end": end});
    let selection = json!({"type": "selection", "uri": "untitled:Untitled-1", "range": range});
    assert_mentions(&sent_with(&mut client, &home, selection), &["\ntwo\n"]);
}

#[test]
fn a_file_with_a_bom_and_crlf_reads_as_a_clean_one() {
    let home = home_saying("ok");
    let mut client = Client::start(&home);
    let sent = ["café\nnext\n", "\u{feff}café\r\nnext\r\n"].map(|content| {
        let uri = Client::uri(&home.write(home.project.join("a.txt"), content));
        let both_lines =
            json!({"start": {"line": 0, "character": 0}, "end": {"line": 1, "character": 4}});
        [
            json!({"type": "selection", "uri": uri, "range": both_lines}),
            json!({"type": "file", "uri": uri}),
        ]
        .map(|item| sent_with(&mut client, &home, item))
    });
    assert_mentions(&sent[1][1], &["café\nnext\n"]);
    assert_eq!(sent[0], sent[1]);
}

#[test]
fn a_file_that_is_missing_is_named_and_nothing_is_sent() {
    let home = home_saying("ok");
    let context = json!([{"type": "file", "uri": Client::uri(&home.project.join("gone.txt"))}]);
    assert_failed(
        &run_in(&home, json!({"prompt": "go", "context": context})),
        "invalid",
        &["gone.txt"],
    );
    assert!(starts(&home).is_empty());
}

#[test]
fn the_run_works_in_the_workspace_folder_of_its_first_context_item() {
    let home = home_saying("ok");
    let second = home.project.with_file_name("second");
    let file = home.write(second.join("src/a.txt"), "text\n");
    let folders = [&home.project, &second].map(|it| json!({"uri": Client::uri(it), "name": "it"}));
    let mut client = Client::start_with(&home, json!({"workspaceFolders": folders}));
    client.run(go());
    sent_with(&mut client, &home, json!({"type": "file", "uri": Client::uri(&file)}));
    let folders: Vec<_> = starts(&home).into_iter().map(|start| start["cwd"].clone()).collect();
    assert_eq!(folders, [json!(home.project), json!(second)]);
}
