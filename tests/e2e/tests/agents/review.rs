//! The same review and undo with each real CLI, and the manual's plan, all through the binary.

use std::fs;

use agentabi_testkit::{Client, Home, Model, Reply, paths};
use serde_json::{Value, json};

/// The agent edits a file and an ignored one with its tools, and two more by shell.
fn review_and_undo(agent: &str) {
    let model = Model::start([]);
    let home = Home::new(&model);
    let path = |name: &str| home.project.join(name);
    let read = |name: &str| fs::read_to_string(path(name)).ok();
    let start = [
        (".gitignore", "*.local\n"),
        ("a.txt", "one\ntwo\nthree\n"),
        ("b.txt", "b\n"),
        ("x.local", "old\n"),
    ];
    for (name, text) in start {
        home.write(path(name), text);
    }
    model.play([
        Reply::read(path("a.txt")),
        Reply::edit(path("a.txt"), "one", "ONE"),
        Reply::read(path("x.local")),
        Reply::edit(path("x.local"), "old", "new"),
        Reply::shell("echo four >>a.txt && mv b.txt c.txt"),
        Reply::text("Done."),
    ]);
    let mut client = Client::start(&home);
    let permissions = json!({"level": "full_auto", "sandbox": false});
    let result = client.run(json!({"prompt": "go", "agent": agent, "interactive": true, "permissions": permissions})).result;
    assert_eq!(result["status"], "success", "{result}");
    let run = &result["run"];

    let changes = client.request("agentabi/changes", json!({"run": run}));
    let files = changes["files"].as_array().unwrap().iter();
    let listed: Value = files.map(|file| json!([file["path"], file["action"]])).collect();
    let expected = json!([
        ["a.txt", "modify"],
        ["b.txt", "delete"],
        ["c.txt", "create"],
        ["x.local", "modify"]
    ]);
    assert_eq!(listed, expected, "{changes}");

    home.write(path("a.txt"), "ONE\nmine\nthree\nfour\n");
    client.request(
        "agentabi/undo",
        json!({"run": run, "hunk": changes["files"][0]["hunks"][1]["id"]}),
    );
    assert_eq!(read("a.txt").unwrap(), "ONE\nmine\nthree\n");
    assert_eq!(client.request("agentabi/undo", json!({"run": run}))["conflicts"], json!([]));
    let files = ["a.txt", "b.txt", "c.txt", "x.local"].map(read);
    assert_eq!(
        files.each_ref().map(Option::as_deref),
        [Some("one\nmine\nthree\n"), Some("b\n"), None, Some("old\n")]
    );

    model.play([Reply::text("Noted.")]);
    client.run(
        json!({"prompt": "next", "conversation": result["conversation"], "interactive": true}),
    );
    let sent = model.turns().pop().unwrap().body.to_string();
    assert!(sent.contains("Reverted: your whole change to"), "{sent}");
}

macro_rules! with_each {
    ($($agent:ident)*) => {$(
        #[test]
        fn $agent() {
            review_and_undo(stringify!($agent));
        }
    )*};
}

with_each!(claude_code codex gemini_cli opencode droid pi);

#[test]
fn the_plan_in_the_manual_runs() {
    let manual = fs::read_to_string(paths::repository().join("docs/rounds.md")).unwrap();
    let example = |fence: &str| manual.split(fence).nth(1).unwrap().split("```").next().unwrap();
    let tasks = [
        ("the parser", "parser.txt"),
        ("the printer", "printer.txt"),
        ("Describe both", "NOTES.md"),
    ];
    let replies = tasks.map(|(prompt, file)| {
        [Reply::write(file, "text\n"), Reply::text("Done.")].map(|reply| reply.when(prompt))
    });
    let model = Model::start(replies.into_iter().flatten());
    let home = Home::new(&model);
    home.write(home.project.join("plan.toml"), example("```toml\n"));
    home.write(home.project.join("prompts/printer.md"), "Write the printer.");
    home.write(home.project.join("test.sh"), "grep text *.txt");

    for line in example("```sh\n").lines() {
        let output = home.agentabi().args(line.split_whitespace().skip(1)).output().unwrap();
        assert!(output.status.success(), "{line}: {output:?}");
    }
    for (_, file) in tasks {
        assert_eq!(fs::read_to_string(home.project.join(file)).unwrap(), "text\n");
    }
}
