//! What is particular to Claude Code.

use std::fs;

use agentabi_ir::ProviderKind::{Native, Sdk};
use agentabi_ir::{Answer, Decision, Event, Level, Payer, PlanStatus, Status, ToolUse};
use agentabi_testkit::{Reply, eventually};
use serde_json::json;

use crate::rig::Rig;

const AGENT: &str = "claude_code";

fn with_own_settings(rig: &Rig, settings: serde_json::Value) {
    rig.home.write(".claude/settings.json", settings.to_string());
}

fn subagent(extra: serde_json::Value) -> Reply {
    let mut input =
        json!({"description": "Look", "prompt": "subtask", "subagent_type": "general-purpose"});
    input.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
    Reply::tool("Agent", input)
}

#[tokio::test]
async fn plan_outweighs_the_users_allow_rules_even_in_a_subagent() {
    for kind in [Native, Sdk] {
        let rig = Rig::new(AGENT, kind);
        with_own_settings(&rig, json!({"permissions": {"allow": ["Bash", "Write", "Edit"]}}));
        let attempts = [Reply::shell("touch ran"), Reply::write(rig.path("written"), "x")];
        let inner = attempts.clone().into_iter().chain([Reply::text("Inner.")]);
        let outer = attempts.into_iter().chain([subagent(json!({})), Reply::text("Done.")]);
        rig.model.play(outer.chain(inner.map(|reply| reply.when("subtask"))));
        let outcome = rig.run(rig.task("go", Level::Plan)).await;

        rig.assert_ended(&outcome, Status::Success);
        assert_eq!(rig.model.turns().len(), 7, "{outcome:#?}");
        assert_eq!(rig.files(), [""; 0]);
    }
}

#[tokio::test]
async fn tools_that_never_ask_change_nothing_by_default() {
    let rig = Rig::new(AGENT, Native);
    let git = |args: &str| rig.home.command("git").args(args.split(' ')).output().unwrap().stdout;
    git("init");
    git("-c user.name=n -c user.email=e commit --allow-empty -m first");
    rig.model.play([
        Reply::tool("EnterWorktree", json!({})),
        subagent(json!({"isolation": "worktree"})),
        Reply::tool("CronCreate", json!({"cron": "* * * * *", "prompt": "x", "durable": true})),
        Reply::text("Done."),
    ]);
    let outcome = rig.run(rig.task("go", Level::Default)).await;

    rig.assert_ended(&outcome, Status::Success);
    assert_eq!(rig.files(), [".git"]);
    assert_eq!(String::from_utf8(git("branch")).unwrap().lines().count(), 1);
}

#[tokio::test]
async fn an_ask_rule_reaches_the_user_even_inside_a_compound_command() {
    let rig = Rig::new(AGENT, Sdk);
    with_own_settings(&rig, json!({"permissions": {"ask": ["Bash(touch:*)"]}}));
    rig.model.play([Reply::shell("touch a"), Reply::shell("ls && touch b"), Reply::text("Done.")]);
    let outcome = rig.run(rig.task("go", Level::FullAuto)).await;

    rig.assert_ended(&outcome, Status::Success);
    assert_eq!((outcome.requests().len(), rig.files().len()), (2, 0), "{outcome:#?}");
}

#[tokio::test]
async fn an_untrusted_folder_keeps_its_instructions_and_its_denials() {
    let rig = Rig::new(AGENT, Native);
    rig.write("CLAUDE.md", "the-projects-instructions");
    let secret = rig.write("secret.txt", "never-read");
    let rules = json!({"deny": ["not a (rule", "Read(/secret.txt)"], "allow": ["Bash"]});
    rig.write(".claude/settings.json", json!({ "permissions": rules }).to_string());
    rig.model.play([Reply::read(secret), Reply::shell("touch ran"), Reply::text("Done.")]);
    let outcome = rig.run(rig.task("go", Level::Default)).await;

    rig.assert_ended(&outcome, Status::Success);
    assert!(
        outcome.noticed("not trusted") && outcome.noticed("Denied Bash `touch ran`"),
        "{outcome:#?}"
    );
    assert!(rig.sent().contains("the-projects-instructions") && !rig.sent().contains("never-read"));
    assert_eq!(rig.read("ran"), None);
}

#[tokio::test]
async fn a_mention_in_the_prompt_sends_no_file() {
    for kind in [Native, Sdk] {
        let rig = Rig::new(AGENT, kind);
        let outside = rig.home.write("outside.txt", "never-read");
        rig.model.play([Reply::text("Done.")]);
        let outcome =
            rig.run(rig.task(&format!("see @{}", outside.display()), Level::Default)).await;

        rig.assert_ended(&outcome, Status::Success);
        assert!(!rig.sent().contains("never-read"));
    }
}

#[tokio::test]
async fn full_auto_runs_in_bypass_mode_where_that_is_allowed() {
    let rig = Rig::new(AGENT, Native);
    rig.model.play([Reply::shell("touch ran"), Reply::text("Done.")]);
    let mut task = rig.task("go", Level::FullAuto);
    task.env.insert("IS_SANDBOX".into(), "1".into());
    rig.assert_ended(&rig.run(task).await, Status::Success);
    assert_eq!(rig.files(), ["ran"]);
}

#[tokio::test]
async fn a_required_sandbox_confines_a_command_or_stops_the_run() {
    let rig = Rig::new(AGENT, Native);
    let outside = rig.home.path.join("escaped");
    rig.model.play([Reply::shell(format!("touch {}", outside.display())), Reply::text("Done.")]);
    let mut task = rig.task("go", Level::FullAuto);
    task.permissions.sandbox = Some(true);
    let outcome = rig.run(task).await;

    let is_confined =
        outcome.result.error.as_ref().is_none_or(|it| it.to_lowercase().contains("sandbox"));
    assert!(is_confined && !outside.exists(), "{outcome:#?}");
}

#[tokio::test]
async fn a_subagent_is_nested_and_its_tokens_count() {
    let rig = Rig::new(AGENT, Sdk);
    rig.model.play([
        Reply::tool("TaskCreate", json!({"subject": "Look around", "description": "d"})),
        subagent(json!({})),
        Reply::tool("TaskUpdate", json!({"taskId": "1", "status": "completed"})),
        Reply::text("Outer."),
        Reply::shell("echo inside").when("subtask"),
        Reply::text("Inner.").when("subtask"),
    ]);
    let outcome = rig.run(rig.task("go", Level::Default)).await;

    let call = |name: &str| -> &ToolUse {
        let mut calls = outcome.events.iter().filter_map(|event| match event {
            Event::ToolUse(call) if call.tool_name == name => Some(call),
            _ => None,
        });
        calls.next().unwrap()
    };
    assert_eq!(call("Bash").parent_id.as_ref(), Some(&call("Agent").tool_use_id));
    assert_eq!((&*outcome.result.result_text, outcome.tokens()), ("Outer.", Some((600, 120))));
    let plans: Vec<_> = (outcome.events.iter())
        .filter_map(|event| match event {
            Event::Plan { entries } => Some((&*entries[0].text, entries[0].status)),
            _ => None,
        })
        .collect();
    assert_eq!(
        plans,
        [("Look around", PlanStatus::Pending), ("Look around", PlanStatus::Completed)]
    );
}

#[tokio::test]
async fn a_question_is_answered() {
    let rig = Rig::new(AGENT, Sdk);
    let options = ["Red", "Blue"].map(|label| json!({"label": label, "description": "d"}));
    let question =
        json!({"question": "Which?", "header": "H", "multiSelect": false, "options": options});
    rig.model.play([
        Reply::tool("AskUserQuestion", json!({"questions": [question]})),
        Reply::text("Done."),
    ]);
    let mut task = rig.task("go", Level::Plan);
    task.interactive = true;
    let outcome = rig
        .watch(task, |event, controls| {
            if let Event::Question { request_id, questions } = event {
                let answer =
                    json!({"request_id": request_id, "answers": {&questions[0].id: "turquoise"}});
                controls.answer(serde_json::from_value(answer).unwrap());
            }
        })
        .await;

    rig.assert_ended(&outcome, Status::Success);
    assert!(rig.sent().contains("turquoise"));
}

#[tokio::test]
async fn a_plan_is_the_answer_and_never_leads_out_of_plan_mode() {
    let rig = Rig::new(AGENT, Sdk);
    rig.model.play([Reply::text("First.")]);
    let first = rig.run(rig.task("think", Level::Plan)).await;
    let sent = rig.sent();
    let start = sent.find(&*rig.home.path.join(".claude/plans/").to_string_lossy()).unwrap();
    let plan_file = &sent[start..start + sent[start..].find(".md").unwrap() + 3];
    rig.model.play([
        Reply::write(plan_file, "1. Rename it"),
        Reply::tool("ExitPlanMode", json!({})),
        Reply::write(rig.path("written"), "x"),
        Reply::text("Waiting."),
    ]);
    let mut task = first.follow_up(rig.task("plan it", Level::Plan));
    task.interactive = true;
    let outcome = rig.run(task).await;

    assert_eq!(outcome.result.result_text, "1. Rename it\n\nWaiting.", "{outcome:#?}");
    assert_eq!((outcome.result.file_diffs, rig.files().len()), (None, 0));
}

#[tokio::test]
async fn an_approval_shows_the_edit_in_its_file() {
    let rig = Rig::new(AGENT, Sdk);
    let file = rig.write("a.txt", "one\r\ntwo\r\n");
    rig.model.play([Reply::read(&file), Reply::edit(&file, "two", "2"), Reply::text("Done.")]);
    let mut task = rig.task("go", Level::Default);
    task.interactive = true;
    let outcome = rig
        .watch(task, |event, controls| {
            if let Event::PermissionRequest(request) = event {
                let (request_id, choice) = (request.request_id.clone(), Some(Decision::Allow));
                controls.answer(Answer { request_id, choice, ..Answer::default() });
            }
        })
        .await;

    let proposed = outcome.requests()[0].diff.clone().unwrap();
    assert!(proposed.ends_with("@@ -1,2 +1,2 @@\n one\n-two\n+2\n"), "{proposed}");
    assert_eq!(outcome.result.file_diffs.unwrap()[0].diff, Some(proposed));
}

#[tokio::test]
async fn it_lists_its_models_commands_and_payer_and_runs_a_local_command() {
    let rig = Rig::new(AGENT, Sdk);
    let task = rig.task("/context", Level::Default);
    let (options, account) =
        tokio::join!(rig.registry.describe(&task), rig.registry.account(&task));
    assert!(options.models.iter().any(|model| model.id == "opus"), "{options:#?}");
    assert!(options.commands.iter().any(|command| command.id == "context"));
    assert_eq!((account.signed_in, account.payer), (Some(true), Payer::ApiKey));

    let outcome = rig.run(task.clone()).await;
    assert_eq!(outcome.result.result_text.matches("Context Usage").count(), 1, "{outcome:#?}");
    assert!(rig.model.turns().is_empty());

    let mut keyless = task;
    keyless.env.insert("ANTHROPIC_API_KEY".into(), String::new());
    assert_eq!(rig.registry.account(&keyless).await.signed_in, Some(false));
}

#[tokio::test(flavor = "multi_thread")]
async fn prompts_and_secrets_stay_off_the_command_line() {
    for agent in [AGENT, "codex"] {
        let rig = Rig::new(agent, Native);
        rig.model.play([Reply::held("Working", ".")]);
        let secret = format!("secret-{}", rig.model.port());
        let mut task = rig.task(&secret, Level::Default);
        task.system_prompt = Some(secret.clone());
        task.append_system_prompt = Some(secret.clone());
        task.mcp_config =
            Some(json!({"mcpServers": {"m": {"command": "true", "env": {"KEY": secret}}}}));
        let list = async {
            eventually("the model is asked", || !rig.model.turns().is_empty());
            let processes = fs::read_dir("/proc").unwrap().flatten();
            let lines = processes.flat_map(|it| fs::read_to_string(it.path().join("cmdline")));
            let listing: String = lines.collect();
            rig.model.release();
            listing
        };
        let (outcome, listing) = tokio::join!(biased; rig.run(task), list);

        rig.assert_ended(&outcome, Status::Success);
        assert!(listing.contains("node_modules") && !listing.contains(&secret));
    }
}
