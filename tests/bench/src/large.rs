//! Everyday requests on very large inputs.

use agentabi_testkit::Client;
use serde_json::{Value, json};

use crate::fixtures::{home_playing, prose, say, succeeded, write_files};
use crate::measure::{median, time};
use crate::row::Row;

pub fn rows() -> Vec<Row> {
    [typing(), completion(), diff(), long_conversation()].into_iter().flatten().collect()
}

fn request_time(client: &mut Client, method: &str, params: &Value) -> f64 {
    client.received.clear();
    time(|| client.await_result(method, params.clone()))
}

fn typing() -> Vec<Row> {
    let home = home_playing(json!([]));
    let mut client = Client::start(&home);
    let uri = Client::uri(&home.project.join("large.txt"));
    client.open(&uri, &format!("{}\n", prose(0, 99)).repeat(100_000));
    let at = |character: u32| json!({"line": 50_000, "character": character});
    let selection = json!({"start": at(0), "end": at(9)});
    let actions =
        json!({"textDocument": {"uri": uri}, "range": selection, "context": {"diagnostics": []}});
    let mut version = 1;
    let keystroke = median(501, || {
        version += 1;
        let change = json!({"range": {"start": at(5), "end": at(5)}, "text": "é"});
        let params =
            json!({"textDocument": {"uri": uri, "version": version}, "contentChanges": [change]});
        time(|| {
            client.notify("textDocument/didChange", params);
            request_time(&mut client, "textDocument/codeAction", &actions)
        })
    });
    vec![Row::new("A keystroke and its code actions in a 10 MB buffer", keystroke, "ms")]
}

fn completion() -> Vec<Row> {
    let home = home_playing(json!([]));
    write_files(&home, 100_000, "");
    let mut client = Client::start(&home);
    let mut complete = |prompt: &str| {
        time(|| {
            let found = client.request("agentabi/complete", json!({"prompt": prompt}));
            assert!(found["items"][0].is_object(), "{prompt} completes to nothing");
        })
    };
    let first = complete("@m");
    let mut prompts = ["@mo", "@mod7", "@mod77", "@mod77f", "@mod77f77"].into_iter();
    let later = median(prompts.len(), || complete(prompts.next().unwrap()));
    vec![
        Row::new("`@` completion in 100,000 files, first keystroke", first, "ms"),
        Row::new("`@` completion in 100,000 files, later keystrokes", later, "ms"),
    ]
}

fn diff() -> Vec<Row> {
    let home = home_playing(json!([{"shell": "sed -i 50s/^/changed/ src/*/*.rs"}]));
    write_files(&home, 1000, &(0..100).map(|line| prose(line, 60) + "\n").collect::<String>());
    let mut client = Client::start(&home);
    let result =
        succeeded(client.run(json!({"prompt": "go", "permissions": {"level": "full_auto"}})));
    let run = json!({"run": result["run"]});
    let listing =
        time(|| assert!(client.request("agentabi/changes", run.clone())["files"][999].is_object()));
    let undoing =
        time(|| assert!(client.request("agentabi/undo", run)["reverted"][999].is_string()));
    vec![
        Row::new("List the hunks of 1,000 changed files", listing, "ms"),
        Row::new("Undo 1,000 changed files", undoing, "ms"),
    ]
}

fn long_conversation() -> Vec<Row> {
    let session = json!({"line": {"type": "session_start", "session_id": "s", "agent": "mine"}});
    let home = home_playing(json!([session, say(&prose(0, 4000))]));
    let mut client = Client::start(&home);
    let mut params = json!({"prompt": "go"});
    let mut turns = |count| {
        median(count, || {
            client.received.clear();
            time(|| {
                params["conversation"] =
                    succeeded(client.run(params.clone()))["conversation"].take()
            })
        })
    };
    let [early, _, late] = [20, 160, 20].map(&mut turns);
    let conversation = json!({"conversation": params["conversation"]});
    let mut row = |name: &str, method: &str| {
        Row::new(name, median(5, || request_time(&mut client, method, &conversation)), "ms")
    };
    vec![
        Row::new("A whole turn near the 200th", late, "ms").within_times(
            "near the first",
            early,
            2.0,
        ),
        row("Open a conversation of 200 turns", "agentabi/conversation"),
        row("Export a conversation of 200 turns", "agentabi/export"),
    ]
}
