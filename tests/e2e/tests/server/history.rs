//! Conversations can be reopened, found, renamed, exported and deleted, from any process.

use std::collections::BTreeMap;

use agentabi_testkit::Client;
use serde_json::{Value, json};

use crate::support::*;

/// The stored runs of the conversation that a result or a progress value names.
pub fn stored_runs(client: &mut Client, of: &Value) -> Vec<Value> {
    let stored = client.try_request("agentabi/conversation", reference(of));
    stored.map_or_else(|_| Vec::new(), |stored| list(&stored["runs"]).to_vec())
}

pub fn titles(client: &mut Client, params: Value) -> Vec<String> {
    let found = client.request("agentabi/conversations", params);
    list(&found["conversations"]).iter().map(|it| text(&it["title"]).to_owned()).collect()
}

pub fn reference(of: &Value) -> Value {
    json!({"conversation": of["conversation"]})
}

fn by_id<'a>(nodes: impl IntoIterator<Item = &'a Value>) -> BTreeMap<&'a str, &'a Value> {
    nodes.into_iter().map(|node| (text(&node["id"]), node)).collect()
}

#[test]
fn another_editor_reopens_a_conversation_as_it_was_drawn() {
    let home = home_playing(json!([
        {"line": {"type": "reasoning_delta", "reasoning": "hmm"}},
        use_tool("t", "ls"),
        {"line": {"type": "tool_result", "tool_use_id": "t", "content": "a.txt"}},
        say("One file."),
        end(),
    ]));
    let run = run_in(&home, json!({"prompt": "What is here?"}));
    let stored = stored_runs(&mut Client::start(&home), &run.result).remove(0);
    assert_eq!(stored["prompt"], "What is here?");
    assert_eq!(stored["result"], run.result);
    let params = json!({"conversation": run.result["conversation"], "drawn_only": true});
    let drawn = Client::start(&home).request("agentabi/conversation", params)["runs"][0].take();
    assert_eq!(drawn["events"], json!([{"type": "message_delta", "text": "One file."}]));
    assert_eq!(drawn["nodes"], stored["nodes"]);
    let mut view = run.values.last().unwrap()["view"].clone();
    // Only a run that is going shows this.
    view["activity_started"] = stored["view"]["activity_started"].clone();
    assert_eq!(stored["view"], view);
    assert_eq!(list(&stored["events"]), run.events().cloned().collect::<Vec<_>>());
    let drawn = run.values.iter().filter_map(|value| value["nodes"].as_array()).flatten();
    assert_eq!(by_id(list(&stored["nodes"])), by_id(drawn));
}

#[test]
fn search_is_for_a_literal_substring_of_any_length_in_any_script() {
    let home = home_saying("An answer.");
    let mut client = Client::start(&home);
    let prompts =
        ["修复登录错误", "Почини ВХОД", "100% \"a_b\" OR NOT*", "crab 🦀 École", "إصلاح الخطأ"];
    for prompt in prompts {
        client.run(json!({"prompt": prompt}));
    }
    let queries = [
        &["登", "登录", "复登录错"][..],
        &["вход", "чин", "Ч"],
        &["%", "_", "\"", "\"a_b\" OR", "NOT*", "*"],
        &["🦀", "école", "b 🦀"],
        &["خط"],
    ];
    for (prompt, queries) in prompts.into_iter().zip(queries) {
        for query in queries {
            assert_eq!(titles(&mut client, json!({"query": query})), [prompt], "{query}");
        }
    }
    assert!(titles(&mut client, json!({"query": "crab École"})).is_empty());
    let newest = titles(&mut client, json!({"query": "n answ", "limit": 2}));
    assert_eq!(newest, [prompts[4], prompts[3]]);
}

#[test]
fn search_covers_thinking_tools_and_words_that_span_deltas() {
    let home = home_playing(json!([
        {"line": {"type": "reasoning_delta", "reasoning": "pondering"}},
        use_tool("t", "grep needle"),
        {"line": {"type": "tool_result", "tool_use_id": "t", "content": "haystack"}},
        say("water"),
        {"sleep_ms": 600},
        say("melon"),
        end(),
    ]));
    let mut client = Client::start(&home);
    client.run(go());
    for query in ["pondering", "needle", "haystack", "watermelon"] {
        assert_eq!(titles(&mut client, json!({"query": query})), ["go"], "{query}");
    }
    assert!(titles(&mut client, json!({"query": "tool_use_id"})).is_empty());
}

#[test]
fn a_project_lists_its_own_conversations_however_its_path_is_spelt() {
    let home = home_saying("ok");
    run_in(&home, json!({"prompt": "here"}));
    let (link, other) = (home.project.with_file_name("link"), home.path.join("project"));
    std::os::unix::fs::symlink(&home.project, &link).unwrap();
    std::fs::create_dir(&other).unwrap();
    for (folder, expected) in [(link.join(""), &["here"][..]), (other, &[])] {
        let mut client = Client::spawn(home.agentabi().arg("lsp"));
        client.initialize(&folder, json!({}));
        assert_eq!(titles(&mut client, json!({})), expected);
        assert_eq!(titles(&mut client, json!({"all": true})), ["here"]);
    }
}

#[test]
fn rename_export_and_delete() {
    let home = home_saying("The answer.");
    let mut client = Client::start(&home);
    let result = client.run(json!({"prompt": "The question?"})).result;
    let with =
        |field: &str, value: &str| json!({"conversation": result["conversation"], field: value});
    client.request("agentabi/rename", with("title", "Größe"));
    assert_eq!(titles(&mut client, json!({"query": "größe"})), ["Größe"]);
    for format in ["markdown", "jsonl"] {
        let export = client.request("agentabi/export", with("format", format));
        assert_mentions(text(&export["text"]), &["The question?", "The answer."]);
        assert!(format == "markdown" || json_lines(text(&export["text"]).as_bytes()).len() > 1);
    }
    client.request("agentabi/delete", reference(&result));
    assert!(titles(&mut client, json!({"query": "answer"})).is_empty());
    assert!(client.try_request("agentabi/conversation", reference(&result)).is_err());
}

#[test]
fn usage_is_summed_by_agent_and_an_unknown_cost_is_not_zero() {
    let usage = json!({"input_tokens": 100, "output_tokens": 20});
    let home =
        home_playing(json!([{"line": {"type": "usage", "usage": usage, "cost_usd": 0.25}}, end()]));
    play(&home, "free", json!([{"line": {"type": "usage", "usage": usage}}, end()]));
    let mut client = Client::start(&home);
    for agent in ["mine", "free", "mine"] {
        client.run(json!({"prompt": "go", "agent": agent}));
    }
    let report = client.request("agentabi/usage", json!({}));
    // Midnight may split an agent's runs over two rows.
    let total = |agent: &str, field: &str| {
        let rows = list(&report["rows"]).iter().filter(|row| row["agent"] == agent);
        rows.map(|row| row[field].as_f64()).sum::<Option<f64>>()
    };
    assert_eq!(
        (total("mine", "input_tokens"), total("mine", "cost_usd")),
        (Some(200.0), Some(0.5))
    );
    assert_eq!((total("free", "runs"), total("free", "cost_usd")), (Some(1.0), None));
}
