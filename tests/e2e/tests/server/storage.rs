//! What the history keeps through crashes and faults, and what it never keeps.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Stdio;

use agentabi_testkit::{Client, Home, eventually, paths};
use serde_json::{Value, json};

use crate::history::{reference, stored_runs, titles};
use crate::support::*;

fn state_files(home: &Home) -> Vec<PathBuf> {
    files_in(home.env["XDG_STATE_HOME"].as_ref())
}

fn is_stored(home: &Home, text: &str) -> bool {
    let holds = |bytes: Vec<u8>| bytes.windows(text.len()).any(|window| window == text.as_bytes());
    state_files(home).into_iter().any(|path| fs::read(path).is_ok_and(holds))
}

fn quit(mut client: Client) {
    client.request("shutdown", Value::Null);
    client.send(json!({"method": "exit"}));
    client.wait_for_exit();
}

#[test]
fn a_run_is_written_as_it_goes_and_reads_as_interrupted_after_sigkill() {
    let home =
        home_playing(json!([begin_session("s"), use_tool("t", "make"), say("so far"), "hang"]));
    let mut client = Client::start(&home);
    let (_, first) = start_until_text(&mut client, go());
    let mut other = Client::start(&home);
    eventually("the text is stored", || {
        json!(stored_runs(&mut other, &first)).to_string().contains("so far")
    });
    assert_eq!(stored_runs(&mut other, &first)[0].get("result"), None, "it is still going");
    client.kill();
    for mut reader in [other, Client::start(&home)] {
        let run = stored_runs(&mut reader, &first).remove(0);
        assert_eq!(run["result"]["status"], "interrupted");
        assert_eq!(run["result"]["result_text"], "so far");
        assert_eq!(run["result"]["session_id"], "s");
        assert!(list(&run["nodes"]).iter().all(|node| node["state"] != "running"), "{run}");
        assert_eq!(titles(&mut reader, json!({"query": "so far"})), ["go"]);
    }
    assert_eq!(starts(&home).len(), 1, "nothing restarts by itself");
}

#[test]
fn a_run_that_the_editor_quit_on_reads_as_interrupted_and_can_be_continued() {
    let hang = json!({"if_input": {"text": "\"go\"", "steps": ["hang"]}});
    let home = home_playing(json!([begin_session("s"), say("so far"), hang, end()]));
    let mut client = Client::start(&home);
    let (_, first) = start_until_text(&mut client, go());
    quit(client);
    let mut client = Client::start(&home);
    assert_eq!(stored_runs(&mut client, &first)[0]["result"]["status"], "interrupted");
    let run = client.run(json!({"prompt": "more", "conversation": first["conversation"]}));
    assert_ended(&run, "success", "so far");
    assert_eq!(last_task(&home)["session_id"], "s");
}

#[test]
fn two_editors_and_the_command_line_create_and_share_one_history_at_once() {
    let home = home_playing(
        json!([{"repeat": {"times": 20, "every_ms": 20, "steps": [say("x")]}}, end()]),
    );
    let mut editors = [Client::start(&home), Client::start(&home)];
    let command =
        || home.agentabi().args(["run", "go"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    let commands: Vec<_> = (0..4).map(|_| command().unwrap()).collect();
    let runs = editors.each_mut().map(|editor| [(); 4].map(|()| editor.start_run(go())));
    for (editor, runs) in editors.iter_mut().zip(runs) {
        for started in runs {
            assert_eq!(notices(&editor.finish(&started)), [""; 0]);
        }
    }
    assert!(commands.into_iter().all(|mut command| command.wait().unwrap().success()));
    let found = editors[0].request("agentabi/conversations", json!({}));
    assert_eq!(list(&found["conversations"]).len(), 12);
    for conversation in list(&found["conversations"]) {
        let stored = stored_runs(&mut editors[1], conversation).remove(0);
        assert_eq!(stored["result"]["result_text"], "x".repeat(20));
    }
}

#[test]
fn an_unreadable_database_gives_a_notice_and_is_left_as_it_is() {
    let home = home_saying("ok");
    let mut client = Client::start(&home);
    client.run(go());
    quit(client);
    let database =
        state_files(&home).into_iter().find(|it| it.ends_with("history.sqlite3")).unwrap();
    for suffix in ["-wal", "-shm"] {
        let _ = fs::remove_file(format!("{}{suffix}", database.display()));
    }
    let damaged = "not a database ".repeat(1000);
    fs::write(&database, &damaged).unwrap();

    let mut client = Client::start(&home);
    let run = checked(client.run(go()));
    assert_ended(&run, "success", "ok");
    assert_mentions(&notices(&run).concat(), &[database.to_str().unwrap()]);
    let follow_up = json!({"prompt": "more", "conversation": run.result["conversation"]});
    assert_ended(&client.run(follow_up), "success", "ok");
    quit(client);
    assert!(fs::read(database).unwrap() == damaged.as_bytes());
}

#[test]
fn a_full_disk_gives_a_notice_and_loses_nothing_that_was_stored() {
    let home = home_saying("kept");
    let earlier = run_in(&home, json!({"prompt": "earlier"})).result;
    let line = say(&format!("{{{{i}}}} {}\n", "word ".repeat(200)));
    play(
        &home,
        "mine",
        json!([{"repeat": {"times": 1500, "every_ms": 1, "steps": [line]}}, end()]),
    );
    // A limit on the size of files makes writes fail as they do on a full disk, without root.
    let mut server = home.command("bash");
    server
        .args(["-c", "trap '' XFSZ; ulimit -f 512; exec \"$0\" lsp"])
        .arg(paths::binary("agentabi"));
    let mut client = Client::spawn(&mut server);
    client.initialize(&home.project, json!({}));
    let run = checked(client.run(go()));
    assert_eq!((text(&run.result["status"]), run.text().lines().count()), ("success", 1500));
    assert_mentions(&notices(&run).concat().to_lowercase(), &["history"]);
    assert!(notices(&run).len() <= 2, "{:?}", notices(&run));
    drop(client);
    assert_eq!(stored_runs(&mut Client::start(&home), &earlier)[0]["result"], earlier);
}

#[test]
fn ephemeral_runs_and_environment_values_are_never_stored() {
    let home = home_saying("an answer");
    home.configure(json!({"agents": {"mine": {"env": {"A": "hidden-from-config"}}}}));
    let mut client = Client::start(&home);
    let mcp = json!({"mcpServers": {"m": {"command": "m", "env": {"C": "hidden-from-mcp"}}}});
    client.run(json!({"prompt": "ordinary", "env": {"B": "hidden-from-task"}, "mcp_config": mcp}));
    let ephemeral = client.run(json!({"prompt": "hidden-prompt", "ephemeral": true})).result;
    client.run(json!({"prompt": "hidden-follow-up", "conversation": ephemeral["conversation"]}));
    assert_eq!(titles(&mut client, json!({})), ["ordinary"]);
    assert!(is_stored(&home, "ordinary") && !is_stored(&home, "hidden-"));
}

#[test]
fn a_deleted_conversation_leaves_no_text_on_disk() {
    let home = home_saying("a regrettable answer");
    let mut client = Client::start(&home);
    let result = client.run(json!({"prompt": "a regrettable prompt"})).result;
    assert!(is_stored(&home, "regrettable"));
    client.request("agentabi/delete", reference(&result));
    quit(client);
    assert!(!is_stored(&home, "regrettable"));
}

#[test]
fn all_that_is_stored_is_private_to_the_user() {
    let home = home_saying("ok");
    home.write(home.project.join("a.txt"), "for the checkpoint");
    run_in(&home, go());
    assert!(!state_files(&home).is_empty());
    for file in state_files(&home) {
        let mut ours = file.ancestors().take_while(|path| !path.ends_with("state"));
        assert!(
            ours.any(|path| path.metadata().unwrap().permissions().mode() & 0o077 == 0),
            "{file:?}"
        );
    }
}
