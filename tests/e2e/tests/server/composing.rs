//! The help that a prompt box gets: code actions, completion and the preview.

use agentabi_testkit::Client;
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn actions_need_a_selection_or_a_diagnostic_and_questions_are_read_only() {
    let home = home_saying("");
    home.configure(json!({"actions": [{"title": "Review", "prompt": "Review it."}]}));
    let mut client =
        Client::start_with(&home, json!({"capabilities": {"experimental": {"agentabi": {}}}}));
    let range =
        |end| json!({"start": {"line": 0, "character": 0}, "end": {"line": 0, "character": end}});
    let mut offered = |range: Value, diagnostics: Value| {
        let params = json!({"textDocument": {"uri": "untitled:1"}, "range": range, "context": {"diagnostics": diagnostics}});
        let describe = |action: &Value| {
            let level = &action["command"]["arguments"][0]["params"]["permissions"]["level"];
            format!("{}: {}", text(&action["title"]), text(level))
        };
        list(&client.request("textDocument/codeAction", params))
            .iter()
            .map(describe)
            .collect::<Vec<_>>()
    };
    assert_eq!(offered(range(0), json!([])), [""; 0]);
    assert_eq!(
        offered(range(0), json!([{"range": range(1), "message": "bad"}])),
        ["Fix with agent: default"]
    );
    let on_selection = [
        "Ask agent: plan",
        "Explain with agent: plan",
        "Write tests with agent: default",
        "Refactor with agent: default",
        "Review: plan",
    ];
    assert_eq!(offered(range(1), json!([])), on_selection);
}

#[test]
fn a_completed_mention_sends_the_unsaved_buffer_exactly_as_previewed() {
    let home = home_saying("ok");
    let uri = Client::uri(&home.write(home.project.join("src/été notes.md"), "saved\n"))
        .replace(' ', "%20");
    let mut client = Client::start(&home);
    client.open(&uri, "typed\n");

    let completions = client.request("agentabi/complete", json!({"prompt": "Read @etenot"}));
    assert_eq!(completions["replace"], "@etenot");
    let params = json!({"prompt": format!("Read {}", text(&completions["items"][0]["id"]))});
    let preview = client.request("agentabi/preview", params.clone());
    assert_eq!(
        preview["text"],
        "Read @\"src/été notes.md\"\n\nsrc/été notes.md (unsaved):\n```\ntyped\n```"
    );
    assert_eq!(list(&preview["unsaved"]["uris"]).len(), 1);

    assert_ended(&client.run(params), "success", "ok");
    assert_eq!(last_task(&home)["prompt"], preview["text"]);
}

#[test]
fn a_buffer_with_no_final_line_break_takes_neovims_edits() {
    let home = home_saying("");
    let mut client = Client::start(&home);
    client.open("untitled:1", "a");
    let past_the_end = json!({"line": 1, "character": 0});
    let change = json!({"range": {"start": past_the_end, "end": past_the_end}, "text": "b\n"});
    client.notify(
        "textDocument/didChange",
        json!({"textDocument": {"uri": "untitled:1", "version": 2}, "contentChanges": [change]}),
    );
    let preview = client
        .request("agentabi/preview", json!({"context": [{"type": "file", "uri": "untitled:1"}]}));
    assert_mentions(text(&preview["text"]), &["```\na\nb\n```"]);
}
