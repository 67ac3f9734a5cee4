//! Checkpoints, review and undo, from an editor and from the command line.

use std::fs;

use agentabi_testkit::{Client, Home, paths};
use serde_json::{Value, json};

use crate::support::*;

pub fn shell(script: &str) -> Value {
    json!({"shell": script})
}

pub fn write(home: &Home, name: &str, text: &str) {
    home.write(home.project.join(name), text);
}

pub fn read(home: &Home, name: &str) -> String {
    fs::read_to_string(home.project.join(name)).unwrap_or_else(|_| "(missing)".into())
}

pub fn changed_paths(client: &mut Client, run: &Value) -> Vec<String> {
    let changes = client.request("agentabi/changes", json!({"run": run}));
    list(&changes["files"]).iter().map(|file| text(&file["path"]).to_owned()).collect()
}

/// Replaces the whole text of an open file's buffer.
pub fn type_in(client: &mut Client, home: &Home, name: &str, text: &str) {
    let document = json!({"uri": Client::uri(&home.project.join(name)), "version": 2});
    client.notify(
        "textDocument/didChange",
        json!({"textDocument": document, "contentChanges": [{"text": text}]}),
    );
}

pub fn open(client: &mut Client, home: &Home, name: &str) {
    client.open(&Client::uri(&home.project.join(name)), &read(home, name));
    settle(client);
}

fn save(client: &mut Client, home: &Home, name: &str, text: &str) {
    type_in(client, home, name, text);
    settle(client);
    write(home, name, text);
    client.notify(
        "textDocument/didSave",
        json!({"textDocument": {"uri": Client::uri(&home.project.join(name))}}),
    );
    settle(client);
}

/// Returns once the server has taken in the notifications so far.
fn settle(client: &mut Client) {
    client.request("agentabi/comparisons", json!({}));
}

/// The events of an edit tool that runs `script`, and reports only after the write.
fn edit(path: &str, script: &str) -> [Value; 3] {
    let input = json!({"file_path": path});
    [
        shell(script),
        json!({"line": {"type": "tool_use", "tool_use_id": path, "tool_name": "Edit", "tool_input": input}}),
        json!({"line": {"type": "tool_result", "tool_use_id": path, "content": ""}}),
    ]
}

fn last_footer(run: &agentabi_testkit::Finished) -> &str {
    text(&run.values.last().unwrap()["view"]["footer"])
}

#[test]
fn edits_by_shell_are_listed_and_undone_after_a_restart_and_the_undo_can_be_undone() {
    let home = home_playing(json!([shell("echo agent >>a; mv b c"), end()]));
    write(&home, "a", "one\n");
    write(&home, "b", "two\n");
    let run = run_in(&home, go());
    assert_mentions(last_footer(&run), &["3 files changed (+2 −1)"]);
    write(&home, "a", "mine\nagent\n");

    let (mut client, run) = (Client::start(&home), &run.result["run"]);
    assert_eq!(changed_paths(&mut client, run), ["a", "b", "c"]);
    let diff = client.request("agentabi/diff", json!({"run": run, "path": "a"}));
    assert_eq!([&diff["before"]["text"], &diff["after"]["text"]], ["one\n", "one\nagent\n"]);
    let undo = client.request("agentabi/undo", json!({"run": run}));
    assert_eq!([&undo["reverted"], &undo["conflicts"]], [&json!(["a", "b", "c"]), &json!([])]);
    assert_eq!(["a", "b", "c"].map(|name| read(&home, name)), ["mine\n", "two\n", "(missing)"]);
    client.request("agentabi/undo", json!({"run": undo["run"]}));
    assert_eq!(
        ["a", "b", "c"].map(|name| read(&home, name)),
        ["mine\nagent\n", "(missing)", "two\n"]
    );
}

#[test]
fn the_history_shows_what_is_unreviewed_and_the_next_prompt_what_was_undone() {
    let home = home_playing(json!([
        begin_session("s"),
        shell("printf 'one\n2\nthree\n' >a"),
        say("ok"),
        end()
    ]));
    write(&home, "a", "1\n2\n3\n");
    let mut client = Client::start(&home);
    let result = client.run(go()).result;
    let is_unreviewed = |client: &mut Client| {
        client.request("agentabi/conversations", json!({})).to_string().contains("unreviewed")
    };
    assert!(is_unreviewed(&mut client));

    let hunks =
        client.request("agentabi/changes", json!({"run": result["run"]}))["files"][0]["hunks"]
            .take();
    client.request("agentabi/keep", json!({"run": result["run"], "hunk": hunks[0]["id"]}));
    client.request(
        "agentabi/undo",
        json!({"run": result["run"], "path": "a", "hunk": hunks[1]["id"]}),
    );
    assert_eq!((&*read(&home, "a"), is_unreviewed(&mut client)), ("one\n2\n3\n", false));

    let next = json!({"prompt": "more", "conversation": result["conversation"]});
    client.run(next.clone());
    assert_mentions(&last_prompt(&home), &["Reverted: part of your change to \"a\"", "+three"]);
    client.run(next);
    assert_eq!(last_prompt(&home), "more");
}

#[test]
fn a_save_during_the_run_is_the_users_even_in_another_editor() {
    let home = home_playing(json!([say("working"), gate(), shell("echo agent >>a"), end()]));
    write(&home, "a", "1\n2\n");
    write(&home, "b", "1\n");
    let (mut client, mut other) = (Client::start(&home), Client::start(&home));
    open(&mut client, &home, "a");
    open(&mut other, &home, "b");
    let (started, first) = start_until_text(&mut client, go());
    save(&mut client, &home, "a", "mine\n2\n");
    save(&mut other, &home, "b", "mine\n");
    open_gate(&home);
    client.finish(&started);

    assert_eq!(changed_paths(&mut client, &first["run"]), ["a"]);
    client.request("agentabi/undo", json!({"run": first["run"]}));
    assert_eq!([read(&home, "a"), read(&home, "b")], ["mine\n2\n", "mine\n"]);
}

#[test]
fn a_save_that_the_editor_reports_only_after_the_run_is_still_the_users() {
    let home = home_playing(json!([say("working"), gate(), shell("echo agent >b"), end()]));
    write(&home, "a", "1\n");
    let mut client =
        Client::start_with(&home, json!({"capabilities": {"workspace": {"applyEdit": true}}}));
    open(&mut client, &home, "a");
    let (started, first) = start_until_text(&mut client, go());
    type_in(&mut client, &home, "a", "mine\n");
    client.request("agentabi/conversations", json!({}));
    write(&home, "a", "mine\n");
    open_gate(&home);
    client.finish(&started);

    assert_eq!(changed_paths(&mut client, &first["run"]), ["b"]);
}

#[test]
fn undo_reaches_an_open_buffer_and_never_saves_its_typing() {
    let home =
        home_playing(json!([shell("printf '1\r\n2\r\nagent\r\n' | tee apart >same"), end()]));
    write(&home, "apart", "1\r\n2\r\n3\r\n");
    write(&home, "same", "1\r\n2\r\n3\r\n");
    let mut client =
        Client::start_with(&home, json!({"capabilities": {"workspace": {"applyEdit": true}}}));
    let run = client.run(go()).result["run"].take();
    for (name, typed) in [("apart", "typed\n2\nagent\n"), ("same", "1\n2\ntyped\n")] {
        open(&mut client, &home, name);
        type_in(&mut client, &home, name, typed);
    }

    let undo = client.request("agentabi/undo", json!({"run": run}));
    assert_eq!([&undo["reverted"], &undo["conflicts"]], [&json!(["apart"]), &json!(["same"])]);
    assert_eq!(
        [read(&home, "apart"), read(&home, "same")],
        ["1\r\n2\r\n3\r\n", "1\r\n2\r\nagent\r\n"]
    );
    let edit = client
        .wait_for("an edit", |message| message["method"] == "workspace/applyEdit")
        .to_string();
    assert!(edit.contains("apart") && edit.contains("\"3") && !edit.contains("typed"), "{edit}");
}

#[test]
fn an_ignored_file_is_covered_when_an_edit_tool_names_it_and_the_rest_is_said() {
    let steps =
        [edit(".env", "echo 2 | tee .env >a.log"), edit("../elsewhere", "echo >../elsewhere")];
    let home = home_playing(steps.into_iter().flatten().chain([end()]).collect());
    write(&home, ".gitignore", ".env\n*.log\n");
    write(&home, ".env", "1\n");
    let mut client = Client::start(&home);
    let run = client.run(go()).result["run"].take();

    assert_eq!(changed_paths(&mut client, &run), [".env"]);
    let uncovered =
        client.request("agentabi/changes", json!({"run": run}))["uncovered"].to_string();
    assert_mentions(&uncovered, &["a.log", "outside", "elsewhere"]);
    client.request("agentabi/undo", json!({"run": run}));
    assert_eq!(read(&home, ".env"), "1\n");
}

#[test]
fn overlapping_runs_in_two_servers_get_what_they_named_and_the_rest_is_unknown() {
    let home = home_playing(json!([say("waiting"), gate(), end()]));
    let steps = edit("named", "echo >named").into_iter().chain([shell("echo >shell"), end()]);
    play(&home, "other", steps.collect());
    let mut client = Client::start(&home);
    let (started, first) = start_until_text(&mut client, go());
    let other = run_in(&home, json!({"prompt": "go", "agent": "other"}));
    open_gate(&home);
    client.finish(&started);

    assert_eq!(changed_paths(&mut client, &other.result["run"]), ["named", "shell"]);
    let files = client.request("agentabi/changes", json!({"run": first["run"]}))["files"].take();
    assert_eq!((list(&files).len(), &files[0]["author_unknown"]), (1, &json!(true)));
    assert_eq!(
        client.request("agentabi/undo", json!({"run": first["run"]}))["reverted"],
        json!([])
    );
}

#[test]
fn the_changes_of_a_cancelled_run_or_a_killed_server_can_be_undone() {
    for is_killed in [false, true] {
        let home = home_playing(json!([shell("echo agent >a"), say("working"), "hang"]));
        write(&home, "a", "mine\n");
        let mut client = Client::start(&home);
        let (started, first) = start_until_text(&mut client, go());
        if is_killed {
            agentabi_testkit::eventually("the run is stored", || {
                !list(&client.request("agentabi/conversations", json!({}))["conversations"])
                    .is_empty()
            });
            client.kill();
            client = Client::start(&home);
        } else {
            cancel(&mut client, &started);
        }
        let stored =
            client.request("agentabi/conversation", json!({"conversation": first["conversation"]}));
        assert_mentions(&stored.to_string(), &["1 file changed"]);
        client.request("agentabi/undo", json!({"run": first["run"], "path": "a"}));
        assert_eq!(read(&home, "a"), "mine\n");
    }
}

#[test]
fn a_read_only_run_has_no_changes_and_an_unknown_one_is_an_error() {
    let home = home_saying("It is fine.");
    let mut client = Client::start(&home);
    let run =
        client.run(json!({"prompt": "go", "permissions": {"level": "plan"}})).result["run"].take();
    assert!(changed_paths(&mut client, &run).is_empty());
    assert_eq!(client.request("agentabi/undo", json!({"run": run}))["reverted"], json!([]));
    let error = client.try_request("agentabi/undo", json!({"run": "nope"})).unwrap_err();
    assert_mentions(text(&error["message"]), &["No changes are stored", "nope"]);
}

#[test]
fn a_store_that_cannot_be_used_is_a_notice_and_is_left_as_it_was() {
    let home = home_saying("Done.");
    run_in(&home, go());
    let database =
        files_in(&home.path).into_iter().find(|file| file.ends_with("store.sqlite")).unwrap();
    _ = fs::remove_file(database.with_extension("sqlite-wal"));
    fs::write(&database, "not a database, but somebody's").unwrap();

    let run = run_in(&home, go());
    assert_ended(&run, "success", "Done.");
    assert_mentions(&notices(&run).concat(), &["cannot be undone", "checkpoints"]);
    assert_eq!(fs::read_to_string(database).unwrap(), "not a database, but somebody's");
}

#[test]
fn the_command_goes_back_run_by_run_and_fails_on_a_conflict() {
    let home = home_playing(json!([shell("echo agent$(wc -l <a) >>a"), end()]));
    write(&home, "a", "start\n");
    let undo = || home.agentabi().arg("undo").output().unwrap();
    assert_mentions(&String::from_utf8_lossy(&undo().stderr), &["no run in this folder"]);
    run_in(&home, go());
    run_in(&home, go());
    assert!(undo().status.success());
    assert_eq!(read(&home, "a").lines().count(), 2);

    write(&home, "a", "start\nmine\n");
    let conflict = undo();
    assert_eq!((conflict.status.code(), &*read(&home, "a")), (Some(1), "start\nmine\n"));
    assert_mentions(
        &String::from_utf8_lossy(&conflict.stdout),
        &["Left unchanged", "--- a (as saved now)", "-mine"],
    );
}

#[test]
fn the_commands_in_the_manual_work() {
    let manual = fs::read_to_string(paths::repository().join("docs/undo.md")).unwrap();
    let example = manual.split("```sh\n").nth(1).unwrap().split("```").next().unwrap();
    let home = home_playing(json!([shell("echo agent | tee notes.md >src/main.rs"), end()]));
    write(&home, "src/main.rs", "mine\n");
    run_in(&home, go());

    let mut states = Vec::new();
    for line in example.lines() {
        let words = line.split('#').next().unwrap().split_whitespace().skip(1);
        let output = home.agentabi().args(words).output().unwrap();
        assert!(output.status.success(), "{line}: {output:?}");
        states.push(read(&home, "src/main.rs") + &read(&home, "notes.md"));
    }
    assert_eq!(states, ["agent\nagent\n", "mine\nagent\n", "mine\n(missing)"]);
}
