//! `agentabi/round`: private copies, the comparison, adoption and discarding.

use std::path::PathBuf;

use agentabi_testkit::{Client, Finished, Home, eventually};
use serde_json::{Value, json};

use crate::review::{changed_paths, open, read, shell, type_in, write};
use crate::support::*;

/// A home with an agent for each script, which runs it and answers with the agent's name.
pub fn home_with(agents: &[(&str, &str)]) -> Home {
    let home = Home::without_model();
    for (name, script) in agents {
        play(&home, name, json!([begin_session("s"), shell(script), say(name), end()]));
    }
    home
}

pub fn copies(home: &Home) -> Vec<PathBuf> {
    let is_in_copy = |file: &PathBuf| file.to_string_lossy().contains("checkpoints/copies");
    files_in(&home.path).into_iter().filter(is_in_copy).collect()
}

fn tasks(agents: &[&str]) -> Value {
    agents.iter().map(|agent| json!({"prompt": "improve it", "agent": agent})).collect()
}

/// Each task's run, checked as any run is, and the round's id.
fn round(client: &mut Client, params: Value) -> (Vec<Value>, Value) {
    let started = client.start_streaming("agentabi/round", params);
    let Finished { mut result, values } = client.finish(&started);
    let check = |result: &Value| {
        let values = values.iter().filter(|value| value["run"] == result["run"]).cloned().collect();
        checked(Finished { result: result.clone(), values }).result
    };
    (list(&result["results"]).iter().map(check).collect(), result["round"].take())
}

/// One column of the only comparison.
fn column(client: &mut Client, name: &str) -> Vec<String> {
    let comparison = client.request("agentabi/comparisons", json!({}))["comparisons"][0].take();
    let index = list(&comparison["columns"]).iter().position(|column| column == name).unwrap();
    list(&comparison["rows"]).iter().map(|row| text(&row["cells"][index]).to_owned()).collect()
}

#[test]
fn tasks_start_from_uncommitted_and_unsaved_work_and_adopting_merges() {
    let home = home_with(&[
        ("good", "cat typed built >seen; echo good >>a; git add -A"),
        ("bad", "echo bad >>a"),
    ]);
    write(&home, "a", "committed\n");
    write(&home, "typed", "saved\r\n");
    let git = "git init -q && git add -A && git -c user.name=t -c user.email=t@localhost commit -qm start";
    assert!(home.command("sh").args(["-c", git]).status().unwrap().success());
    write(&home, "a", "1\nuncommitted\n");
    let repository = || {
        files_in(&home.project.join(".git"))
            .iter()
            .map(|file| std::fs::read(file).unwrap())
            .collect::<Vec<_>>()
    };
    let before = repository();
    let mut client = Client::start(&home);
    open(&mut client, &home, "typed");
    type_in(&mut client, &home, "typed", "unsaved\n");

    let check = "git log --format=%s; grep good a";
    let (results, _) = round(
        &mut client,
        json!({"tasks": tasks(&["good", "bad"]), "setup": "echo set up >built", "check": check}),
    );
    assert_eq!(results[0]["check"], json!({"passed": true, "output": "start\ngood\n"}));
    assert_eq!(column(&mut client, "Check"), ["passed", "failed"]);
    assert_eq!(
        column(&mut client, "Changes"),
        ["2 files changed (+3 −0)", "1 file changed (+1 −0)"]
    );
    assert_eq!(
        [column(&mut client, "Answer"), column(&mut client, "Cost")],
        [["good", "bad"], ["unknown"; 2]]
    );
    assert_eq!([read(&home, "a"), read(&home, "seen")], ["1\nuncommitted\n", "(missing)"]);
    let between = json!({"run": results[0]["run"], "against": results[1]["run"], "path": "a"});
    assert_eq!(client.request("agentabi/diff", between)["before"]["text"], "1\nuncommitted\nbad\n");

    write(&home, "a", "meanwhile\nuncommitted\n");
    let adoption = client.request("agentabi/adopt", json!({"run": results[0]["run"]}));
    assert_eq!(adoption["applied"], json!(["a", "seen"]));
    let files = || ["a", "seen", "typed"].map(|name| read(&home, name));
    assert_eq!(files(), ["meanwhile\nuncommitted\ngood\n", "unsaved\r\nset up\n", "saved\r\n"]);
    assert_eq!(
        client.request("agentabi/adopt", json!({"run": results[1]["run"]}))["conflicts"],
        json!(["a"])
    );
    client.request("agentabi/undo", json!({"run": adoption["run"]}));
    assert_eq!(files(), ["meanwhile\nuncommitted\n", "(missing)", "saved\r\n"]);
    assert!(repository() == before);
}

#[test]
fn a_failure_a_time_out_or_a_cancel_leaves_the_other_tasks_running() {
    let home = home_with(&[]);
    let gate = home.path.join("gate");
    play(&home, "patient", json!([{"wait_for_file": gate}, shell("echo >done"), end()]));
    play(&home, "crashing", json!([shell("echo >partial"), {"exit": 1}]));
    play(&home, "hanging", json!([say("working"), "hang"]));
    play(&home, "silent", json!(["hang"]));
    let mut tasks = tasks(&["patient", "crashing", "hanging", "silent", "nobody"]);
    tasks[3]["timeout"] = json!(0.2);
    let mut client = Client::start(&home);
    let started =
        client.start_streaming("agentabi/round", json!({"tasks": tasks, "check": "true"}));

    let working = client.wait_for("text", |message| {
        message["params"]["value"]["events"].to_string().contains("message_delta")
    });
    client.request("agentabi/cancel", json!({"run": working["params"]["value"]["run"]}));
    eventually("the others end", || {
        column(&mut client, "State") == ["working", "failed", "cancelled", "timed out", "failed"]
    });
    home.write(gate, "");
    let results = client.finish(&started).result["results"].take();
    let checks: Vec<_> =
        list(&results).iter().map(|result| result["check"]["passed"].as_bool()).collect();
    assert_eq!(checks, [Some(true), None, None, None, None]);
    assert_eq!(changed_paths(&mut client, &results[1]["run"]), ["partial"]);
}

#[test]
fn a_follow_up_changes_only_its_copy_and_makes_its_check_stale() {
    let home = home_with(&[("same", "echo line >>a")]);
    let mut client = Client::start(&home);
    let params =
        json!({"tasks": tasks(&["same", "same"]), "check": "touch report; test $(wc -l <a) = 2"});
    let (results, _) = round(&mut client, params);
    assert_eq!(column(&mut client, "Agent"), ["same 1", "same 2"]);

    let next = json!({"prompt": "again", "conversation": results[0]["conversation"], "working_dir": home.project});
    let run = checked(client.run(next)).result["run"].take();
    assert_eq!(
        column(&mut client, "Changes"),
        ["1 file changed (+2 −0)", "1 file changed (+1 −0)"]
    );
    assert_eq!(column(&mut client, "Check"), ["failed (stale)", "failed"]);
    assert_eq!(client.request("agentabi/check", json!({"run": run}))["passed"], true);
    assert_eq!(column(&mut client, "Check"), ["passed", "failed"]);
    assert_eq!(read(&home, "a"), "(missing)");
}

#[test]
fn a_failed_set_up_starts_no_agent() {
    let home = home_with(&[("one", "")]);
    let (results, _) = round(
        &mut Client::start(&home),
        json!({"tasks": tasks(&["one"]), "setup": "echo no network; false"}),
    );
    assert_mentions(text(&results[0]["error"]), &["set-up command", "no network"]);
    assert!(starts(&home).is_empty());
}

#[test]
fn unadopted_work_is_discarded_only_when_forced_and_transcripts_stay() {
    let home = home_with(&[("one", "echo >a")]);
    let mut client = Client::start(&home);
    let (results, id) = round(&mut client, json!({"tasks": tasks(&["one"])}));
    let refusal = client.request("agentabi/discard", json!({"round": id}));
    assert_mentions(text(&refusal["warning"]), &["not been adopted", "one (1 file changed"]);
    assert!(!copies(&home).is_empty());

    assert_eq!(
        client.request("agentabi/discard", json!({"round": id, "force": true})),
        json!({"discarded": true})
    );
    assert!(copies(&home).is_empty());
    assert_eq!(client.request("agentabi/comparisons", json!({}))["comparisons"], json!([]));
    let conversation = &results[0]["conversation"];
    assert_eq!(
        list(
            &client.request("agentabi/conversation", json!({"conversation": conversation}))["runs"]
        )
        .len(),
        1
    );
    assert_failed(
        &client.run(json!({"prompt": "more", "conversation": conversation})),
        "invalid",
        &["discarded"],
    );
}

#[test]
fn after_a_crash_the_copies_go_and_their_work_can_be_followed_up_and_adopted() {
    let home = home_with(&[]);
    play(&home, "one", json!([begin_session("s"), shell("echo first >a"), say("working"), "hang"]));
    let mut client = Client::start(&home);
    let started = client.start_streaming("agentabi/round", json!({"tasks": tasks(&["one"])}));
    client.wait_for_event(&started, "message_delta");
    let conversation = client.first_value(&started)["conversation"].take();
    eventually("the run is stored", || {
        !list(&client.request("agentabi/conversations", json!({}))["conversations"]).is_empty()
    });
    client.kill();

    let mut client = Client::start(&home);
    eventually("the copies are gone", || copies(&home).is_empty());
    assert_eq!(column(&mut client, "State"), ["interrupted"]);
    play(&home, "one", json!([shell("echo second >>a"), end()]));
    let run =
        client.run(json!({"prompt": "go on", "conversation": conversation})).result["run"].take();
    client.request("agentabi/adopt", json!({"run": run}));
    assert_eq!(read(&home, "a"), "first\nsecond\n");
}

#[test]
fn a_round_that_cannot_start_says_why() {
    let home = home_with(&[("one", "")]);
    let mut client = Client::start(&home);
    for (params, cause) in [
        (json!({"tasks": []}), "no tasks"),
        (json!({"tasks": tasks(&["one"; 65])}), "limit is 64"),
        (json!({"tasks": tasks(&["one"]), "timeout": -1}), "above zero"),
        (
            json!({"tasks": [{"prompt": "a"}, {"prompt": "b", "working_dir": home.path}]}),
            "one folder",
        ),
    ] {
        assert_mentions(
            text(&client.try_request("agentabi/round", params).unwrap_err()["message"]),
            &[cause],
        );
    }
}
