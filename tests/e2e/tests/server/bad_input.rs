//! Every request answers, whatever is in its params.

use std::fs::{self, File};

use agentabi_testkit::Client;
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn awkward_values_get_an_answer_and_never_a_panic() {
    let home = home_playing(json!([{"shell": "echo more >> a.txt"}, say("ok"), end()]));
    uninstall_agents(&home);
    let file = home.write(home.project.join("a.txt"), "é🦀\n");
    let log = home.path.join("log");
    let mut client = Client::spawn(home.agentabi().arg("lsp").stderr(File::create(&log).unwrap()));
    client.initialize(&home.project, json!({}));

    let far = json!({"line": u32::MAX, "character": u32::MAX});
    let inside_a_character = json!({"line": 0, "character": 2});
    let backwards = json!({"start": far, "end": inside_a_character});
    let diagnostic = json!({"range": backwards, "message": ""});
    let uri = Client::uri(&file);
    let mut changes = vec![
        ("limit", json!(u32::MAX)),
        ("tasks", json!([])),
        ("context", json!([{"type": "selection", "uri": uri, "range": backwards}])),
        ("context", json!([{"type": "diagnostics", "uri": uri, "diagnostics": [diagnostic]}])),
        ("context", json!([{"type": "file", "uri": Client::uri(&home.project)}])),
        ("context", json!([{"type": "image"}, {"type": "file", "uri": "%"}])),
    ];
    for odd in ["", "\0", "é🦀 @\"", &"é".repeat(5000)] {
        let fields =
            ["run", "conversation", "prompt", "path", "hunk", "query", "working_dir", "round"];
        changes.extend(fields.map(|field| (field, json!(odd))));
        changes.push(("references", json!([odd, format!("a.txt:{odd}"), "a.txt:99999999999"])));
    }

    let schema = json!(agentabi_ir::api::schema());
    for method in schema["properties"].as_object().unwrap().keys() {
        let done = client.run(go()).result;
        let sound = json!({
            "run": done["run"], "conversation": done["conversation"], "prompt": "go",
            "path": "a.txt", "node": "run", "title": "title", "request_id": "request",
            "working_dir": home.project, "references": [], "tasks": [], "round": "round",
        });
        for (field, value) in &changes {
            let mut params: Value = sound.clone();
            params[field] = value.clone();
            let _ = client.try_request(method, params);
            client.received.clear();
        }
    }
    assert_ended(&client.run(go()), "success", "ok");
    let log = fs::read_to_string(log).unwrap();
    assert!(!log.contains("panicked"), "{log}");
}
