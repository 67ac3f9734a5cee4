//! Many agents at once, each in its own copy of a repository.

use agentabi_testkit::Client;
use agentabi_testkit::process::peak_memory_mib;
use serde_json::json;

use crate::fixtures::{home_playing, prose, say, write_files};
use crate::measure::time;
use crate::row::Row;

const COMMIT: &str =
    "git init -q && git add -A && git -c user.name=bench -c user.email= commit -qm start";

pub fn rows() -> Vec<Row> {
    let home =
        home_playing(json!([{"shell": "echo new > new.txt"}, {"sleep_ms": 5000}, say("Done.")]));
    write_files(&home, 3000, &prose(0, 4000));
    assert!(home.command("sh").args(["-c", COMMIT]).status().unwrap().success());
    let round = |agents: usize| {
        let mut client = Client::start(&home);
        let task = json!({"prompt": "go", "permissions": {"level": "full_auto"}});
        let mut result = json!({});
        let took = time(|| {
            let started =
                client.start_streaming("agentabi/round", json!({"tasks": vec![task; agents]}));
            result = client.response(started.id).unwrap();
        });
        let results = result["results"].as_array().unwrap();
        assert_eq!(results.iter().filter(|run| run["status"] == "success").count(), agents);
        let memory = peak_memory_mib(client.pid());
        client.request("agentabi/discard", json!({"round": result["round"], "force": true}));
        (took / 1000.0, memory)
    };
    // The first round also takes the repository's first checkpoint.
    let [_, (one, _), (eight, _), (_, memory)] = [1, 1, 8, 64].map(round);
    vec![
        Row::new("A round of 8 agents of 5 s, 3,000 files", eight, "s").within_times(
            "one agent",
            one,
            1.2,
        ),
        Row::new("A round of 64 agents, peak memory", memory, "MiB").at_most(100.0),
    ]
}
