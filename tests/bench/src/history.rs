//! Listing, searching and opening stored conversations.

use agentabi_testkit::{Client, Home, Model};
use serde_json::{Value, json};

use crate::bare::CLAUDE;
use crate::fixtures::{home_playing, prose, say, succeeded};
use crate::measure::{medians, time};
use crate::row::Row;

const AT_ONCE: usize = 50;

pub fn rows() -> Vec<Row> {
    let homes = [100, 10_000].map(home_with_conversations);
    let mut clients = homes.each_ref().map(Client::start);
    let requests = [
        ("List", json!({})),
        ("Search for a common word in", json!({"query": "license"})),
        ("Search for a rare phrase in", json!({"query": "ticket 42."})),
        ("Search for one rare character in", json!({"query": "鍵"})),
        ("Search for absent text in", json!({"query": "licence plate"})),
    ];
    let rows = requests.map(|(name, params)| {
        let [few, many] = medians(21, || {
            clients.each_mut().map(|client| {
                client.received.clear();
                time(|| client.request("agentabi/conversations", params.clone()))
            })
        });
        Row::new(format!("{name} 10,000 conversations"), many, "ms").within_times("100", few, 3.0)
    });
    rows.into_iter().chain(long_conversation()).collect()
}

fn home_with_conversations(count: usize) -> Home {
    let home = home_playing(json!([say(&format!("The license: {}", prose(0, 600)))]));
    let mut client = Client::start(&home);
    for batch in (0..count).step_by(AT_ONCE) {
        let runs: Vec<_> =
            (batch..batch + AT_ONCE).map(|index| client.start_run(task(index))).collect();
        for started in runs {
            succeeded(client.finish(&started));
        }
        client.received.clear();
    }
    home
}

fn task(index: usize) -> Value {
    let rare = if index == 7 { "鍵" } else { "" };
    let prompt = format!("Close ticket {index}. {rare} {}", prose(index, 200));
    json!({"prompt": prompt, "permissions": {"level": "plan"}})
}

fn long_conversation() -> [Row; 2] {
    let input = json!({"command": "cargo test case_{{i}}"});
    let four_events = json!([
        {"line": {"type": "reasoning_delta", "reasoning": prose(1, 200)}},
        say(&prose(2, 200)),
        {"line": {"type": "tool_use", "tool_use_id": "t{{i}}", "tool_name": "Bash", "tool_input": input}},
        {"line": {"type": "tool_result", "tool_use_id": "t{{i}}", "content": prose(3, 400)}},
    ]);
    let home = home_playing(json!([{"repeat": {"times": 500, "steps": four_events}}]));
    let result = succeeded(Client::start(&home).run(task(0)));
    let open = |drawn_only: bool| {
        let mut client = Client::start(&home);
        // A conversation is opened from the list.
        client.request("agentabi/conversations", json!({}));
        let params = json!({"conversation": result["conversation"], "drawn_only": drawn_only});
        time(|| client.await_result("agentabi/conversation", params))
    };
    let model = Model::start([]);
    let claudes = Home::new(&model);
    let [drawn, whole, claude] =
        medians(11, || [open(true), open(false), time(|| CLAUDE.open(&claudes))]);
    [("as the editors do", drawn), ("with every event too", whole)].map(|(how, took)| {
        let name = format!("Open a conversation of 2,000 events, {how}");
        Row::new(name, took, "ms").less_than("Claude Code's start", claude, 10.0)
    })
}
