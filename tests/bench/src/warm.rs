//! From the prompt to the first text, with each real CLI and an instant model.

use agentabi_testkit::{Client, Home, Model, Reply};
use serde_json::json;

use crate::bare::{AGENTS, Agent, PROMPT};
use crate::fixtures::succeeded;
use crate::measure::{medians, settle, time};
use crate::row::Row;

/// Short enough for one delta, and in no other line that a CLI prints.
const ANSWER: &str = "Xyzzy";

pub fn rows() -> Vec<Row> {
    let model = Model::start([Reply::text(ANSWER)]);
    let rows = AGENTS.iter().flat_map(|agent| {
        let home = Home::new(&model);
        // A CLI's very first start also sets up its home.
        cold(agent, &home);
        let [cold, bare, ours] =
            medians(13, || [cold(agent, &home), pre_started(agent, &home), prepared(agent, &home)]);
        let row = || Row::new(format!("Prompt to first text, {}", agent.name), ours, "ms");
        [
            row().less_than("cold one-shot CLI", cold, 3.0),
            row().within("bare pre-started CLI", bare, 10.0),
        ]
    });
    rows.collect()
}

fn cold(agent: &Agent, home: &Home) -> f64 {
    time(|| {
        let mut cli = agent.run_once(home);
        cli.wait_for(ANSWER);
        cli
    })
}

fn pre_started(agent: &Agent, home: &Home) -> f64 {
    let (mut cli, prompt) = agent.open(home);
    settle(cli.process.id());
    time(|| {
        cli.send(&prompt);
        cli.wait_for(ANSWER)
    })
}

fn prepared(agent: &Agent, home: &Home) -> f64 {
    let as_our_clients = json!({"capabilities": {"experimental": {"agentabi": {}}}});
    let mut client = Client::start_with(home, as_our_clients);
    let mut params = json!({"agent": agent.id, "interactive": true});
    client.request("agentabi/prepare", params.clone());
    settle(client.pid());
    params["prompt"] = json!(PROMPT);
    let mut started = None;
    let waited = time(|| {
        let run = started.insert(client.start_run(params));
        client.wait_for_event(run, "message_delta")
    });
    succeeded(client.finish(&started.unwrap()));
    waited
}
