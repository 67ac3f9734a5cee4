//! The pool of warm processes.

use std::fs;
use std::sync::Arc;

use agentabi_ir::{Level, ProviderKind, Status, Task};
use agentabi_providers::Registry;
use agentabi_testkit::process::{is_alive, signal};
use agentabi_testkit::{Reply, eventually, paths};
use serde_json::json;

use crate::rig::Rig;

/// A rig that keeps processes, and notes the id of each one that starts.
fn warm_rig(agent: &'static str, program: &str) -> Rig {
    let mut rig = Rig::new(agent, ProviderKind::Sdk);
    rig.registry = Arc::new(Registry::new(Default::default()).keep_warm());
    let command =
        json!(["sh", "-c", r#"echo $$ >> ~/starts; exec "$0" "$@""#, paths::npm_command(program)]);
    rig.configure(json!({"agents": {agent: {"command": command}}}));
    rig.model.play([Reply::text("Done.")]);
    rig
}

fn starts(rig: &Rig) -> Vec<u32> {
    let starts = fs::read_to_string(rig.home.path.join("starts")).unwrap_or_default();
    starts.lines().map(|id| id.parse().unwrap()).collect()
}

fn alive(rig: &Rig) -> usize {
    starts(rig).into_iter().filter(|&id| is_alive(id)).count()
}

#[tokio::test(flavor = "multi_thread")]
async fn one_process_serves_the_pickers_the_run_and_its_follow_up() {
    for (agent, program) in [("claude_code", "claude"), ("codex", "codex")] {
        let rig = warm_rig(agent, program);
        let task = rig.task("first", Level::Default);
        rig.registry.prepare(Task { prompt: String::new(), ..task.clone() });
        assert!(!rig.registry.describe(&task).await.models.is_empty());
        rig.registry.account(&task).await;
        assert!(rig.model.requests().is_empty());

        let first = rig.run(task).await;
        // By the name that the agent reported, as a reopened conversation asks for it.
        let next = Task { model: first.result.model.clone(), ..rig.task("second", Level::Default) };
        let second = rig.run(first.follow_up(next)).await;

        rig.assert_ended(&second, Status::Success);
        assert_eq!(
            (second.tokens(), &second.result.session_id),
            (Some((100, 20)), &first.result.session_id)
        );
        assert_eq!(second.result.cost_usd, first.result.cost_usd);
        assert_eq!(starts(&rig).len(), 1);
        rig.registry.shutdown().await;
        eventually("the process has ended", || alive(&rig) == 0);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_process_that_is_still_starting_is_taken_over() {
    let rig = warm_rig("claude_code", "claude");
    rig.registry.prepare(rig.task("", Level::Default));
    rig.assert_ended(&rig.run(rig.task("go", Level::Default)).await, Status::Success);
    assert_eq!(starts(&rig).len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_process_prepared_for_another_level_is_not_used() {
    let rig = warm_rig("claude_code", "claude");
    rig.model.play([Reply::shell("touch ran"), Reply::text("Done.")]);
    rig.registry.prepare(rig.task("", Level::FullAuto));
    rig.assert_ended(&rig.run(rig.task("go", Level::Plan)).await, Status::Success);
    assert_eq!((starts(&rig).len(), rig.files().len()), (2, 0));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_process_that_died_is_replaced_silently() {
    let rig = warm_rig("claude_code", "claude");
    let task = rig.task("go", Level::Default);
    rig.registry.describe(&task).await;
    signal(starts(&rig)[0], 9);
    eventually("it has died", || alive(&rig) == 0);
    let outcome = rig.run(task).await;

    rig.assert_ended(&outcome, Status::Success);
    assert!(!outcome.noticed(""), "{outcome:#?}");
    assert_eq!((starts(&rig).len(), rig.model.turns().len()), (2, 1));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_process_that_missed_a_turn_of_its_session_is_not_used() {
    for (agent, program) in [("claude_code", "claude"), ("codex", "codex")] {
        let rig = warm_rig(agent, program);
        let first = rig.run(rig.task("first", Level::Default)).await;
        let other_editor = Arc::new(Registry::new((*rig.registry.settings()).clone()));
        let elsewhere = first.follow_up(rig.task("said-elsewhere", Level::Default));
        let second = crate::rig::watch(&other_editor, elsewhere, |_, _| {}).await;
        rig.assert_ended(&second, Status::Success);

        rig.model.play([Reply::text("Done.")]);
        rig.run(second.follow_up(rig.task("third", Level::Default))).await;
        assert!(rig.sent().contains("said-elsewhere"));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn few_are_kept_and_new_settings_end_them() {
    let rig = warm_rig("claude_code", "claude");
    for level in [Level::Plan, Level::Default, Level::AcceptEdits, Level::DontAsk] {
        rig.registry.describe(&rig.task("", level)).await;
    }
    eventually("the oldest has ended", || !is_alive(starts(&rig)[0]));
    assert_eq!(alive(&rig), 3);
    rig.configure(json!({"default_agent": "codex"}));
    eventually("all have ended", || alive(&rig) == 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn preparing_runs_none_of_an_untrusted_folders_code() {
    let rig = warm_rig("claude_code", "claude");
    let hooks =
        json!({"SessionStart": [{"hooks": [{"type": "command", "command": "touch hook"}]}]});
    rig.write(
        ".claude/settings.json",
        json!({"hooks": hooks, "apiKeyHelper": "touch helper"}).to_string(),
    );
    rig.write(
        ".mcp.json",
        json!({"mcpServers": {"m": {"command": "touch", "args": ["mcp"]}}}).to_string(),
    );
    rig.registry.prepare(rig.task("", Level::Default));
    rig.assert_ended(&rig.run(rig.task("go", Level::Default)).await, Status::Success);
    assert_eq!(rig.files(), [".claude", ".mcp.json"]);
}
