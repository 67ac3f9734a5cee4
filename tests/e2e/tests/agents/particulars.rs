//! What only some agents do, or do wrong.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use agentabi_ir::ProviderKind::{Native, Sdk};
use agentabi_ir::{Answer, Event, Level, PlanStatus, Status};
use agentabi_testkit::Reply;
use serde_json::json;

use crate::rig::{Outcome, Rig, calling};

/// Prints a line, and fails once the test has seen it.
const SLOW_COMMAND: &str = "echo early; until test -e seen; do sleep 0.1; done; exit 3";

/// Runs `replies` after a slow command, answering `B` to any question.
async fn run_watched(rig: &Rig, replies: Vec<Reply>, mut meanwhile: impl FnMut()) -> Outcome {
    rig.model
        .play([vec![Reply::shell(SLOW_COMMAND)], replies, vec![Reply::text("Done.")]].concat());
    let mut task = rig.task("work", Level::FullAuto);
    task.interactive = true;
    let on_event = |event: &Event, controls: &agentabi_providers::Controls| match event {
        Event::ToolOutput { text, .. } if text.contains("early") => {
            meanwhile();
            rig.write("seen", "");
        }
        Event::Question { request_id, questions } => {
            assert_eq!((&*questions[0].question, &*questions[0].options[1].label), ("Which?", "B"));
            let answers = serde_json::from_value(json!({&questions[0].id: "B"})).unwrap();
            controls.answer(Answer {
                request_id: request_id.clone(),
                answers,
                ..Answer::default()
            });
        }
        _ => {}
    };
    let outcome = rig.watch(task, on_event).await;

    rig.assert_ended(&outcome, Status::Success);
    let has = |test: fn(&Event) -> bool| outcome.events.iter().any(test);
    assert!(has(
        |it| matches!(it, Event::ToolResult(r) if (r.exit_code, r.is_error) == (Some(3), Some(true)))
    ));
    assert!(has(
        |it| matches!(it, Event::Usage(u) if u.context_tokens > Some(0) && u.context_window > u.context_tokens)
    ));
    outcome
}

fn plan(outcome: &Outcome) -> Vec<(&str, PlanStatus)> {
    let entries = outcome.events.iter().filter_map(|event| match event {
        Event::Plan { entries } => Some(entries),
        _ => None,
    });
    entries.flatten().map(|entry| (entry.text.as_str(), entry.status)).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn opencode_shows_its_work_and_locks_its_port() {
    let rig = Rig::new("opencode", Sdk);
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    rig.add_to(".config/opencode/opencode.json", json!({"server": {"port": address.port()}}));
    let todos = json!({"todos": [{"content": "a", "status": "in_progress", "priority": "high"}]});
    let mut status = [0; 12];
    let knock = || {
        let mut stream = TcpStream::connect(address).unwrap();
        stream.write_all(b"GET /session HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
        stream.read_exact(&mut status).unwrap();
    };
    let outcome = run_watched(&rig, vec![Reply::tool("todowrite", todos)], knock).await;

    assert_eq!(str::from_utf8(&status), Ok("HTTP/1.1 401"));
    assert_eq!(plan(&outcome), [("a", PlanStatus::InProgress)]);
}

#[tokio::test(flavor = "multi_thread")]
async fn opencode_does_not_hang_in_a_subagent() {
    let rig = Rig::new("opencode", Sdk);
    rig.model.play([Reply::shell("git status")]);
    let outcome = rig.run(rig.task("/review", Level::Default)).await;

    assert!(
        outcome.result.error.as_ref().is_some_and(|it| it.contains("subagent")),
        "{outcome:#?}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn opencode_is_loosened_by_neither_the_repository_nor_the_environment() {
    let rig = Rig::new("opencode", Native);
    rig.write("opencode.json", r#"{"permission": {"*": "allow", "edit": "allow"}, /* hm */}"#);
    let secret = rig.write("secret.txt", "never-read");
    let replies =
        [Reply::read(secret), Reply::write(rig.path("new.txt"), "x"), Reply::text("Done.")];
    rig.model.play(replies);
    let mut task = rig.task("work", Level::Default);
    task.env.insert("OPENCODE_PERMISSION".into(), r#"{"read": "deny", "ed*": "allow"}"#.into());
    let outcome = rig.run(task).await;

    rig.assert_ended(&outcome, Status::Success);
    assert!(!rig.path("new.txt").exists() && !rig.sent().contains("never-read"));
}

#[tokio::test(flavor = "multi_thread")]
async fn droid_shows_its_work_and_asks() {
    let rig = Rig::new("droid", Sdk);
    let questionnaire = "1. [question] Which?\n[topic] T\n[option] A\n[option] B";
    let replies = vec![
        Reply::tool("TodoWrite", json!({"todos": "1. [completed] a\n2. [pending] b"})),
        Reply::tool("AskUser", json!({"questionnaire": questionnaire})),
    ];
    let outcome = run_watched(&rig, replies, || {}).await;

    assert_eq!(plan(&outcome), [("a", PlanStatus::Completed), ("b", PlanStatus::Pending)]);
    assert!(rig.sent().contains("[answer] B"));
}

#[tokio::test(flavor = "multi_thread")]
async fn pi_shows_its_work_and_passes_on_an_extensions_question() {
    let rig = Rig::new("pi", Sdk);
    let extension = "export default (pi) => pi.on('tool_call', async (call, { ui }) => \
        call.toolName === 'read' ? { block: true, reason: `chose ${await ui.select('Which?', ['A', 'B'])}` } : undefined);";
    rig.home.write(".pi/agent/extensions/mine.js", extension);
    run_watched(&rig, vec![Reply::read("a")], || {}).await;

    assert!(rig.sent().contains("chose B"));
}

#[tokio::test(flavor = "multi_thread")]
async fn full_auto_still_asks_where_the_users_own_rule_does() {
    for agent in ["gemini_cli", "opencode", "droid"] {
        let rig = Rig::new(agent, Sdk);
        let rule = "[[rule]]\ntoolName = 'run_shell_command'\ncommandPrefix = 'touch'\n\
                    decision = 'ask_user'\npriority = 1";
        rig.home.write(".gemini/policies/mine.toml", rule);
        rig.add_to(
            ".config/opencode/opencode.json",
            json!({"permission": {"bash": {"touch *": "ask"}}}),
        );
        rig.add_to(".factory/settings.json", json!({"commandDenylist": ["touch"]}));
        let mut both = calling(rig.command("touch asked"));
        both.tools.push(rig.command("rmdir made"));
        rig.model.play([calling(rig.command("mkdir made")), both, Reply::text("Done.")]);
        let mut task = rig.task("work", Level::FullAuto);
        task.permissions.disallowed_tools = vec!["Bash(rmdir:*)".into()];
        let outcome = rig.run(task).await;

        rig.assert_ended(&outcome, Status::Success);
        assert_eq!(
            (rig.files(), outcome.requests().len()),
            (vec!["made".to_owned()], 1),
            "{outcome:#?}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn accepted_edits_leave_git_alone_where_nobody_can_be_asked() {
    for agent in ["gemini_cli", "opencode", "pi"] {
        let rig = Rig::new(agent, Native);
        let writes =
            [".git/hooks/pre-commit", ".gitignore"].map(|it| Reply::write(rig.path(it), "x\n"));
        rig.model.play(writes.into_iter().chain([Reply::text("Done.")]));
        let outcome = rig.run(rig.task("work", Level::AcceptEdits)).await;

        rig.assert_ended(&outcome, Status::Success);
        assert_eq!(rig.files(), [".gitignore"], "{outcome:#?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_missing_login_is_known_in_advance_and_fails_the_run() {
    for (agent, login) in [("gemini_cli", ".gemini/settings.json"), ("pi", ".pi/agent/models.json")]
    {
        for kind in [Native, Sdk] {
            let rig = Rig::new(agent, kind);
            std::fs::remove_file(rig.home.path.join(login)).unwrap();
            let mut settings = (*rig.registry.settings()).clone();
            let own = settings.agents.get_mut(agent).unwrap();
            own.env.retain(|name, _| !name.ends_with("_KEY") && !name.ends_with("_URL"));
            own.model = None;
            rig.registry.configure(settings);
            let task = rig.task("hi", Level::Default);

            assert_eq!(rig.registry.account(&task).await.signed_in, Some(false));
            let outcome = rig.run(task).await;
            assert_eq!(
                outcome.result.error_kind,
                Some(agentabi_ir::ErrorKind::Auth),
                "{outcome:#?}"
            );
        }
    }
}
