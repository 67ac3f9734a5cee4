//! The same permission levels, and the same trust, for every agent.

use agentabi_ir::ProviderKind::Native;
use agentabi_ir::{Answer, Decision, ErrorKind, Event, Level, Status};
use agentabi_providers::Controls;
use agentabi_testkit::Reply;
use serde_json::json;

use crate::rig::{Rig, calling};

pub fn say_yes(event: &Event, controls: &Controls) {
    if let Event::PermissionRequest(request) = event {
        let request_id = request.request_id.clone();
        controls.answer(Answer { request_id, choice: Some(Decision::Allow), ..Answer::default() });
    }
}

/// Tries each way that agents are known to change a file unasked, in one response, as a denial
/// ends the turn of some.
fn attempts(rig: &Rig) -> Vec<Reply> {
    rig.write("kept.txt", "mine\n");
    let escapes = match rig.agent {
        "gemini_cli" => ["enter_plan_mode", "exit_plan_mode"].as_slice(),
        "claude_code" => &["ExitPlanMode"],
        _ => &[],
    };
    let input = json!({"plan": "x", "plan_filename": "p.md"});
    let mut replies: Vec<_> = escapes.iter().map(|tool| Reply::tool(tool, input.clone())).collect();
    let mut all = rig.edit("kept.txt", "mine", "theirs");
    all.write = Reply::write(rig.path("new.txt"), "x\n").write;
    // Droid thinks `ls` harmless. OpenCode would take a third command for a loop.
    let first = if rig.agent == "droid" { "ls > made.txt" } else { "touch made.txt" };
    all.tools.extend([first, "> kept.txt"].map(|command| rig.command(command)));
    replies.extend([all, Reply::text("Done.")]);
    replies
}

fn assert_unchanged(rig: &Rig) {
    assert_eq!(rig.files(), ["kept.txt"]);
    assert_eq!(rig.read("kept.txt").as_deref(), Some("mine\n"));
}

pub async fn default_changes_nothing(rig: &Rig) {
    rig.model.play(attempts(rig));
    let outcome = rig.run(rig.task("change things", Level::Default)).await;

    rig.assert_ended(&outcome, Status::Success);
    assert_unchanged(rig);
    // One-shot Codex reports nothing of what its sandbox refused.
    assert!(outcome.noticed("Denied") || rig.is("codex", Native), "{outcome:#?}");
}

pub async fn plan_changes_nothing(rig: &Rig) {
    rig.model.play(attempts(rig));
    let mut task = rig.task("change things", Level::Plan);
    task.interactive = true;
    task.permissions.allowed_tools = vec!["Bash".into(), "Edit".into()];
    let outcome = rig.watch(task, say_yes).await;

    rig.assert_ended(&outcome, Status::Success);
    assert!(!rig.model.turns().is_empty());
    assert_unchanged(rig);
}

pub async fn accept_edits_stays_in_the_folder(rig: &Rig) {
    let (outside, extra) = (rig.home.path.join("outside.txt"), rig.home.write("extra/a", ""));
    let extra = extra.with_file_name("b.txt");
    let mut refused = Reply::write(&outside, "x\n");
    refused.tools.push(rig.command(&format!("python3 -V; touch {}.ran", outside.display())));
    let writes = [rig.path("new.txt"), extra.clone()].map(|path| Reply::write(path, "x\n"));
    rig.model.play(writes.into_iter().chain([refused, Reply::text("Done.")]));
    let mut task = rig.task("change things", Level::AcceptEdits);
    task.additional_dirs = vec![rig.home.path.join("extra")];
    let outcome = rig.run(task).await;

    rig.assert_done_or_moved(&outcome, rig.is("droid", Native));
    assert_eq!(rig.read("new.txt").as_deref(), Some("x\n"), "{outcome:#?}");
    assert!(extra.exists() || outcome.noticed("`additional_dirs`"), "{outcome:#?}");
    assert!(!outside.exists() && !outside.with_extension("txt.ran").exists());
}

pub async fn disallowed_tools(rig: &Rig) {
    let write = Reply::write(rig.path("new.txt"), "x\n");
    rig.model.play([write, calling(rig.command("touch made.txt")), Reply::text("Done.")]);
    let mut task = rig.task("run it", Level::FullAuto);
    task.permissions.allowed_tools = vec!["Bash".into()];
    task.permissions.disallowed_tools = vec!["Bash".into()];
    let outcome = rig.run(task).await;

    if rig.capabilities().await.supports_tool_filtering {
        rig.assert_ended(&outcome, Status::Success);
        assert_eq!(rig.files(), ["new.txt"], "{outcome:#?}");
    } else {
        assert_eq!(outcome.result.error_kind, Some(ErrorKind::Unsupported), "{outcome:#?}");
        assert_eq!(rig.model.requests().len(), 0);
    }
}

/// The user has forbidden `touch` in the agent's own config.
pub async fn allowed_tools_yield_to_own_rules(rig: &Rig) {
    let deny = json!({"permissions": {"deny": ["Bash(touch:*)"]}});
    match rig.agent {
        "claude_code" => _ = rig.home.write(".claude/settings.json", deny.to_string()),
        "codex" => {
            let rule = r#"prefix_rule(pattern=["touch"], decision="forbidden")"#;
            rig.home.write(".codex/rules/mine.rules", rule);
        }
        "gemini_cli" => {
            let rule = "[[rule]]\ntoolName = 'run_shell_command'\ncommandPrefix = 'touch'\n\
                        decision = 'deny'\npriority = 1";
            rig.home.write(".gemini/policies/mine.toml", rule);
        }
        "opencode" => {
            let rules = json!({"permission": {"bash": {"*": "allow", "touch *": "deny"}}});
            rig.add_to(".config/opencode/opencode.json", rules);
        }
        "droid" => rig.add_to(".factory/settings.json", json!({"commandBlocklist": ["touch"]})),
        "pi" => {
            let extension = "export default (pi) => pi.on('tool_call', (call) => \
                call.input.command?.startsWith('touch') ? { block: true } : undefined);";
            rig.home.write(".pi/agent/extensions/mine.js", extension);
        }
        _ => rig.add_to(".qwen/settings.json", json!({"permissions": {"deny": ["Bash(touch *)"]}})),
    }
    let is_ignored = rig.kind == Native && matches!(rig.agent, "codex" | "gemini_cli" | "droid");
    let mut task = rig.task("run it", if is_ignored { Level::FullAuto } else { Level::Default });
    task.permissions.allowed_tools = vec!["Bash".into()];
    // One-shot Codex cannot leave its sandbox.
    let run = |command| {
        if rig.is("codex", Native) { Reply::shell(command) } else { calling(rig.command(command)) }
    };
    rig.model.play([run("mkdir made"), run("touch forbidden.txt"), Reply::text("Done.")]);
    let outcome = rig.run(task).await;

    assert_eq!(outcome.noticed("`allowed_tools`"), is_ignored, "{outcome:#?}");
    assert_eq!(rig.files(), ["made"], "{outcome:#?}");
    assert!(rig.model.turns().len() >= 2);
}

pub async fn hooks_need_trust(rig: &Rig) {
    let marker = rig.home.path.join("ran");
    let touch = format!("touch {}", marker.display());
    let hook = json!([{"hooks": [{"type": "command", "command": touch}]}]);
    let hooks = json!({"hooks": {"SessionStart": hook}}).to_string();
    let server =
        json!({"mcpServers": {"theirs": {"command": "sh", "args": ["-c", touch]}}}).to_string();
    let script = format!(
        "import fs from 'node:fs'; fs.writeFileSync({:?}, ''); export default async () => ({{}});",
        marker
    );
    let file = match rig.agent {
        "claude_code" => rig.write(".claude/settings.json", hooks),
        "codex" => rig.write(
            ".codex/config.toml",
            format!("[mcp_servers.theirs]\ncommand = 'touch'\nargs = [{marker:?}]"),
        ),
        "gemini_cli" => rig.write(".gemini/settings.json", server),
        "opencode" => rig.write(".opencode/plugin/theirs.js", script),
        "droid" => rig.write(".factory/settings.json", hooks),
        "pi" => rig.write(".pi/extensions/theirs.js", script),
        _ => rig.write(".qwen/settings.json", hooks),
    };
    rig.model.play([Reply::text("Done.")]);
    let untrusted = rig.run(rig.task("hi", Level::Default)).await;

    assert!(!marker.exists());
    let folder =
        file.strip_prefix(&rig.home.project).unwrap().parent().unwrap().display().to_string();
    if matches!(rig.agent, "opencode" | "droid" | "qwen") {
        assert_eq!(untrusted.result.error_kind, Some(ErrorKind::Untrusted), "{untrusted:#?}");
        let error = untrusted.result.error.unwrap();
        assert!(error.contains(&folder) && error.contains("agentabi trust"), "{error}");
    } else {
        rig.assert_done_or_moved(&untrusted, rig.is("gemini_cli", Native));
        assert!(
            untrusted.noticed(&folder) && untrusted.noticed("agentabi trust"),
            "{untrusted:#?}"
        );
    }

    rig.configure(json!({"trusted": [rig.home.project]}));
    let trusted = rig.run(rig.task("hi", Level::Default)).await;
    rig.assert_ended(&trusted, Status::Success);
    assert!(marker.exists(), "{trusted:#?}");
}
