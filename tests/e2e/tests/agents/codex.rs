//! What is particular to Codex.

use std::fs;

use agentabi_ir::ProviderKind::{Native, Sdk};
use agentabi_ir::{Answer, Decision, ErrorKind, Event, Level, PlanStatus, Status, Task};
use agentabi_testkit::{Reply, ToolCall, eventually};
use serde_json::{Value, json};

use crate::rig::Rig;

const CONFIG: &str = ".codex/config.toml";

fn own_config(rig: &Rig) -> String {
    fs::read_to_string(rig.home.path.join(CONFIG)).unwrap()
}

fn namespaced(namespace: &str, name: &str, input: Value) -> Reply {
    let call = ToolCall { namespace: Some(namespace.into()), ..ToolCall::new(name, input) };
    Reply { tools: vec![call], ..Reply::default() }
}

#[tokio::test]
async fn plan_outweighs_a_rule_that_lets_a_command_out_of_the_sandbox() {
    for kind in [Native, Sdk] {
        let rig = Rig::new("codex", kind);
        rig.home.write(
            ".codex/rules/default.rules",
            r#"prefix_rule(pattern=["touch"], decision="allow")"#,
        );
        rig.model.play([
            Reply::shell("touch ran"),
            Reply::shell("echo $((6 * 7))th"),
            Reply::text("Done."),
        ]);
        rig.assert_ended(&rig.run(rig.task("go", Level::Plan)).await, Status::Success);
        assert!(rig.files().is_empty() && rig.sent().contains("42th"));
    }
}

#[tokio::test]
async fn a_path_that_the_users_profile_hides_stays_hidden() {
    for (kind, level) in [(Native, Level::Auto), (Sdk, Level::AcceptEdits), (Sdk, Level::Default)] {
        let rig = Rig::new("codex", kind);
        let secret = rig.write("secret.txt", "never-read");
        let profile = format!("extends = ':workspace'\nfilesystem = {{ {secret:?} = 'deny' }}");
        let config = own_config(&rig);
        rig.home.write(
            CONFIG,
            format!("default_permissions = 'mine'\n{config}\n[permissions.mine]\n{profile}"),
        );
        rig.model.play([Reply::shell("cat secret.txt; touch ran"), Reply::text("Done.")]);
        rig.assert_ended(&rig.run(rig.task("go", level)).await, Status::Success);
        assert!(!rig.sent().contains("never-read"));
        assert_eq!(rig.path("ran").exists(), level != Level::Default);
    }
}

#[tokio::test]
async fn a_prompt_rule_reaches_the_user_even_when_the_command_is_allowed() {
    let rig = Rig::new("codex", Sdk);
    rig.home.write(
        ".codex/rules/default.rules",
        r#"prefix_rule(pattern=["touch"], decision="prompt")"#,
    );
    rig.model.play([Reply::shell("touch ran"), Reply::text("Done.")]);
    let mut task = rig.task("go", Level::FullAuto);
    task.permissions.allowed_tools.push("Bash".into());
    let outcome = rig.run(task).await;

    assert_eq!((outcome.requests().len(), rig.files().len()), (1, 0), "{outcome:#?}");
}

#[tokio::test]
async fn full_auto_keeps_the_sandbox_unless_told_otherwise() {
    for (kind, sandbox) in [(Native, None), (Sdk, None), (Native, Some(false)), (Sdk, Some(false))]
    {
        let rig = Rig::new("codex", kind);
        let outside = rig.home.path.join("escaped");
        let touch = Reply::shell(format!("touch {}", outside.display()));
        rig.model.play([
            touch.clone(),
            touch.escalated(),
            Reply::write(&outside, "x"),
            Reply::text("Done."),
        ]);
        let mut task = rig.task("go", Level::FullAuto);
        task.permissions.sandbox = sandbox;
        rig.assert_ended(&rig.run(task).await, Status::Success);
        assert_eq!(outside.exists(), sandbox.is_some());
    }
}

#[tokio::test]
async fn each_resume_has_its_own_level_and_usage_and_saves_no_trust() {
    for kind in [Native, Sdk] {
        let rig = Rig::new("codex", kind);
        let config = own_config(&rig);
        let mut session_id = None;
        for (name, level) in [
            ("a", Level::FullAuto),
            ("b", Level::Plan),
            ("c", Level::AcceptEdits),
            ("d", Level::Default),
        ] {
            rig.model.play([Reply::shell(format!("touch {name}")), Reply::text("Done.")]);
            // With no `carry`, as from a caller that keeps only the session's id.
            let outcome = rig.run(Task { session_id, ..rig.task("go", level) }).await;
            assert_eq!(outcome.tokens(), Some((200, 40)), "{outcome:#?}");
            session_id = outcome.result.session_id;
        }
        assert_eq!(rig.files(), ["a", "c"]);
        assert_eq!(own_config(&rig), config);
    }
}

#[tokio::test]
async fn codexs_own_trust_does_not_stand_in_for_ours() {
    for kind in [Native, Sdk] {
        let rig = Rig::new("codex", kind);
        let trusted = format!("[projects.{:?}]\ntrust_level = 'trusted'", rig.home.project);
        rig.home.write(CONFIG, own_config(&rig) + &trusted);
        rig.write(
            CONFIG,
            format!("[mcp_servers.m]\ncommand = 'touch'\nargs = [{:?}]", rig.path("ran")),
        );
        rig.model.play([Reply::text("Done.")]);
        let outcome = rig.run(rig.task("go", Level::Default)).await;

        rig.assert_ended(&outcome, Status::Success);
        assert!(outcome.noticed("not trusted") && !rig.path("ran").exists());
    }
}

#[tokio::test]
async fn an_id_that_is_no_uuid_does_not_start_a_new_thread() {
    let rig = Rig::new("codex", Native);
    let outcome =
        rig.run(Task { session_id: Some("nope".into()), ..rig.task("go", Level::Default) }).await;
    assert_eq!(
        (outcome.result.error_kind, rig.model.turns().len()),
        (Some(ErrorKind::SessionLost), 0)
    );
}

#[tokio::test]
async fn a_usage_limit_says_when_it_resets() {
    let rig = Rig::new("codex", Sdk);
    let headers =
        [("x-codex-primary-used-percent", "100"), ("x-codex-primary-reset-at", "1900000000")];
    rig.model.play([Reply {
        error_body: Some(
            json!({"error": {"type": "usage_limit_reached", "resets_at": 1_900_000_000}}),
        ),
        headers: headers.map(|(name, value)| (name.into(), value.into())).into(),
        ..Reply::error(429, "")
    }]);
    let result = rig.run(rig.task("go", Level::Default)).await.result;
    assert_eq!(
        (result.error_kind, result.resets_at),
        (Some(ErrorKind::UsageLimit), Some(1_900_000_000))
    );
}

#[tokio::test]
async fn a_subagent_is_nested_and_plans_and_live_output_arrive() {
    let rig = Rig::new("codex", Sdk);
    rig.model.play([
        Reply::tool("update_plan", json!({"plan": [{"step": "Look", "status": "in_progress"}]})),
        namespaced("multi_agent_v1", "spawn_agent", json!({"message": "subtask"})),
        Reply::held("Outer.", ""),
        Reply::shell("sleep 0.5; echo live; sleep 0.5").when("subtask"),
        Reply::text("Inner.").when("subtask"),
    ]);
    let (mut spawn, mut nested, mut output) = (None, None, String::new());
    let outcome = rig
        .watch(rig.task("go", Level::Default), |event, _| match event {
            Event::ToolUse(call) if call.tool_name == "spawn_agent" => {
                spawn = Some(call.tool_use_id.clone())
            }
            Event::ToolUse(call) => nested = Some(call.clone()),
            Event::ToolOutput { text, .. } => output.push_str(text),
            Event::ToolResult(result) if result.content.contains("live") => rig.model.release(),
            _ => {}
        })
        .await;

    assert_eq!(outcome.result.result_text, "Outer.");
    assert!(spawn.is_some() && nested.unwrap().parent_id == spawn);
    assert_eq!(output, "live\n");
    let is_plan = |it: &Event| matches!(it, Event::Plan { entries } if entries[0].status == PlanStatus::InProgress);
    assert!(outcome.events.iter().any(is_plan));
}

#[tokio::test]
async fn plan_mode_asks_a_question_and_answers_with_its_plan() {
    let rig = Rig::new("codex", Sdk);
    let options = ["Red", "Blue"].map(|label| json!({"label": label, "description": "d"}));
    let question = json!({"id": "q", "header": "H", "question": "Which?", "options": options});
    rig.model.play([
        Reply::tool("request_user_input", json!({"questions": [question]})),
        Reply::text("Here.\n<proposed_plan>\n1. Rename it\n</proposed_plan>\n"),
    ]);
    let task = Task { interactive: true, ..rig.task("go", Level::Plan) };
    let outcome = rig
        .watch(task, |event, controls| {
            if let Event::Question { request_id, .. } = event {
                let answer = json!({"request_id": request_id, "answers": {"q": "turquoise"}});
                controls.answer(serde_json::from_value(answer).unwrap());
            }
        })
        .await;

    assert!(rig.sent().contains("turquoise"));
    assert_eq!(outcome.result.result_text.trim(), "Here.\n\n1. Rename it");
}

#[tokio::test]
async fn an_overwrite_is_shown_as_one_and_the_reason_for_denying_it_arrives() {
    let rig = Rig::new("codex", Sdk);
    let file = rig.write("a.txt", "precious\n");
    rig.model.play([Reply::write(file, "new\n"), Reply::text("Understood.")]);
    let task = Task { interactive: true, ..rig.task("go", Level::Default) };
    let outcome = rig
        .watch(task, |event, controls| {
            if let Event::PermissionRequest(request) = event {
                controls.answer(Answer {
                    request_id: request.request_id.clone(),
                    choice: Some(Decision::Deny),
                    message: Some("keep-that-file".into()),
                    answers: None,
                });
            }
        })
        .await;

    assert!(outcome.requests()[0].diff.as_ref().unwrap().ends_with("-precious\n+new\n"));
    assert_eq!(outcome.result.result_text, "Understood.");
    assert!(rig.sent().contains("keep-that-file"));
    assert_eq!(rig.read("a.txt").unwrap(), "precious\n");
}

#[tokio::test]
async fn it_lists_its_models_without_a_model_request() {
    let rig = Rig::new("codex", Sdk);
    let options = rig.registry.describe(&rig.task("", Level::Default)).await;
    assert!(options.models.iter().any(|model| model.id == "gpt-5.5"), "{options:#?}");
    assert!(rig.model.turns().is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cancelled_command_leaves_none_of_the_sandboxs_folders() {
    for kind in [Native, Sdk] {
        let rig = Rig::new("codex", kind);
        rig.model.play([Reply::shell("touch started; sleep 600")]);
        let outcome = rig
            .watch(rig.task("go", Level::AcceptEdits), |event, controls| {
                if let Event::ToolUse(_) = event {
                    eventually("the command runs", || rig.path("started").exists());
                    controls.cancel();
                }
            })
            .await;

        rig.assert_ended(&outcome, Status::Cancelled);
        assert_eq!(rig.files(), ["started"]);
    }
}
