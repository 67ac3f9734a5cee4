//! From a task to Claude Code's command line.

use std::path::Path;

use agentabi_ir::{Failure, Level, Task, ThinkingLevel};
use serde_json::{Value, json};

use super::stream::{Claude, Input};
use super::{PROJECT_SETTINGS, control};
use crate::config;
use crate::driver::{Launch, Protocol};
use crate::json::Json;
use crate::tools::{self, Rule, ToolKind};

/// Plan mode still runs any command that an `allow` rule covers, so it gets no shell. It lets
/// `Write` and `Edit` touch nothing but the plan.
const PLAN_TOOLS: &str = "Read,Glob,Grep,WebFetch,WebSearch,Agent,Skill,AskUserQuestion,Write,Edit,\
    ExitPlanMode,TaskCreate,TaskGet,TaskList,TaskUpdate";

/// These change the repository without asking.
const WORKTREE_TOOLS: [&str; 2] = ["EnterWorktree", "Agent(isolation:*)"];

/// The first would put commands before a classifier in place of the user. The others would set the
/// agent to work after its run.
const NEVER: [&str; 3] = ["EnterPlanMode", "CronCreate", "ScheduleWakeup"];

pub(super) fn one_shot(launch: &mut Launch<'_>) -> Result<Box<dyn Protocol>, Failure> {
    launch.args(["-p"]);
    let task = launch.task;
    // Plain text cannot carry images, or keep an `@` from being taken for a file to send.
    let is_plain = task.attachments.is_empty() && !control::has_mention(&task.prompt);
    if !is_plain {
        launch.args(["--input-format", "stream-json"]);
    }
    common(launch)?;
    Ok(Box::new(Claude::new(if is_plain { Input::Text } else { Input::OneMessage })))
}

pub(super) fn two_way(launch: &mut Launch<'_>) -> Result<Box<dyn Protocol>, Failure> {
    launch.args(["--input-format", "stream-json", "--permission-prompt-tool", "stdio"]);
    common(launch)?;
    Ok(Box::new(Claude::new(Input::TwoWay)))
}

fn common(launch: &mut Launch<'_>) -> Result<(), Failure> {
    launch.args(["--output-format", "stream-json", "--verbose", "--include-partial-messages"]);
    // Background work would go on after the run, with nobody to watch or answer it.
    launch.env("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1");
    launch.env("CLAUDE_CODE_DISABLE_CRON", "1");
    if launch.var("CLAUDE_CODE_ENABLE_TODO_TOOLS").is_none() {
        launch.env("CLAUDE_CODE_ENABLE_TODO_TOOLS", "1");
    }
    permissions(launch);
    options(launch)
}

fn options(launch: &mut Launch<'_>) -> Result<(), Failure> {
    let task = launch.task;
    let extension = |key| {
        let value = task.agent_extensions.get(key)?;
        Some(value.owned_text().unwrap_or_else(|| value.to_string()))
    };
    let effort = task.thinking_level.map(|level| match level {
        // Current models cannot stop thinking altogether.
        ThinkingLevel::Off | ThinkingLevel::Low => "low",
        ThinkingLevel::Medium => "medium",
        ThinkingLevel::High => "high",
        ThinkingLevel::Max => "max",
    });
    let is_off = task.thinking_level == Some(ThinkingLevel::Off);
    let values = [
        ("--model", task.model.clone()),
        ("--resume", task.session_id.clone()),
        ("--max-turns", task.max_turns.map(|turns| turns.to_string())),
        ("--effort", effort.map(str::to_owned)),
        ("--thinking", is_off.then(|| "disabled".to_owned())),
        ("--thinking-display", (!is_off).then(|| "summarized".to_owned())),
        ("--json-schema", task.output_schema.as_ref().map(Value::to_string)),
        ("--agent", extension("agent")),
        ("--fallback-model", extension("fallback_model")),
        ("--max-budget-usd", extension("max_budget_usd")),
    ];
    for (flag, value) in values {
        value.inspect(|value| launch.option(flag, value));
    }
    let files = [
        ("system-prompt-file", task.system_prompt.clone()),
        ("append-system-prompt-file", task.append_system_prompt.clone()),
        ("mcp-config", task.mcp_config.as_ref().map(Value::to_string)),
    ];
    for (name, content) in files {
        if let Some(content) = content {
            let file = launch.file(name, content)?;
            launch.option(&format!("--{name}"), file);
        }
    }
    if task.session_id.is_some()
        && (task.system_prompt.is_some() || task.append_system_prompt.is_some())
    {
        // Otherwise a resumed session keeps the system prompt that it began with.
        launch.option("--system-prompt-snapshot", "off");
    }
    if task.ephemeral {
        launch.args(["--no-session-persistence"]);
    }
    task.additional_dirs.iter().for_each(|folder| launch.option("--add-dir", folder));
    Ok(())
}

fn permissions(launch: &mut Launch<'_>) {
    let task = launch.task;
    let level = task.level();
    let mut allowed = task.permissions.allowed_tools.clone();
    let mut denied = task.permissions.disallowed_tools.clone();
    denied.extend(NEVER.map(str::to_owned));
    let mut asked = Vec::new();
    let mode = match level {
        Level::Default => "default",
        Level::AcceptEdits => "acceptEdits",
        Level::Plan => "plan",
        Level::Auto => "auto",
        Level::DontAsk => "dontAsk",
        Level::FullAuto if may_bypass(launch) => "bypassPermissions",
        Level::FullAuto => {
            allowed.extend(every_tool(task));
            "acceptEdits"
        }
    };
    // Always passed, or the repository's own `defaultMode` would choose.
    launch.args(["--permission-mode", mode]);
    match level {
        Level::Plan => {
            launch.option("--tools", PLAN_TOOLS);
            allowed.clear();
            denied.extend(WORKTREE_TOOLS.map(str::to_owned));
        }
        Level::Auto | Level::FullAuto => {}
        _ => asked.extend(WORKTREE_TOOLS.map(str::to_owned)),
    }
    allowed.iter().for_each(|rule| launch.option("--allowedTools", rule));
    denied.iter().for_each(|rule| launch.option("--disallowedTools", rule));

    let mut kept_denials = Vec::new();
    if !launch.is_trusted {
        // The folder's settings are left out, but not its CLAUDE.md or the rules that only restrict.
        launch.args(["--setting-sources", "user"]);
        launch.option("--add-dir", launch.cwd());
        launch.env("CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD", "1");
        for settings in project_settings(launch) {
            let rules =
                |kind| settings["permissions"][kind].list().iter().filter_map(Value::as_str);
            kept_denials.extend(rules("deny").map(|rule| anchored(rule, launch.cwd())));
            asked.extend(rules("ask").map(|rule| anchored(rule, launch.cwd())));
        }
    }
    let mut settings = json!({"permissions": {"deny": kept_denials, "ask": asked}});
    match (level, task.permissions.sandbox) {
        (_, Some(true)) => {
            settings["sandbox"] = json!({"enabled": true, "failIfUnavailable": true, "allowUnsandboxedCommands": false});
        }
        (Level::FullAuto, Some(false)) => settings["sandbox"]["enabled"] = false.into(),
        _ => {}
    }
    if !matches!(level, Level::Auto | Level::FullAuto) {
        // A sandboxed command can still change the folder.
        settings["sandbox"]["autoAllowBashIfSandboxed"] = false.into();
        settings["useAutoModeDuringPlan"] = false.into();
    }
    launch.option("--settings", settings.to_string());
}

/// In a file rule, one leading slash means the folder that the settings came from, and two the root.
fn anchored(rule: &str, folder: &Path) -> String {
    match Rule::parse(rule) {
        Rule { name, pattern: Some(path) }
            if matches!(tools::kind(name), ToolKind::Read | ToolKind::Edit)
                && path.starts_with('/')
                && !path.starts_with("//") =>
        {
            let folder = folder.to_string_lossy().replace('\\', "/").replacen(":/", "/", 1);
            format!("{name}(//{}{path})", folder.trim_start_matches('/'))
        }
        _ => rule.to_owned(),
    }
}

fn project_settings(launch: &Launch<'_>) -> Vec<Value> {
    let is_small_file = |file: &std::fs::Metadata| file.is_file() && file.len() < 1 << 20;
    (PROJECT_SETTINGS.iter().map(|name| launch.cwd().join(name)))
        .filter(|file| file.metadata().is_ok_and(|file| is_small_file(&file)))
        .filter_map(|file| serde_json::from_str(&config::read_text(&file).ok()?).ok())
        .collect()
}

/// Claude Code refuses to bypass its checks as root, unless it is told that it is in a sandbox.
fn may_bypass(launch: &Launch<'_>) -> bool {
    #[cfg(unix)]
    // SAFETY: it takes nothing and cannot fail.
    let is_root = unsafe { libc::getuid() } == 0;
    #[cfg(not(unix))]
    let is_root = false;
    !is_root || launch.var("IS_SANDBOX").as_deref() == Some("1")
}

/// The nearest that root can get to `full_auto`: the checks stay on, with the tools pre-approved.
fn every_tool(task: &Task) -> Vec<String> {
    let servers = task.mcp_config.iter().filter_map(|config| config["mcpServers"].as_object());
    let servers = servers.flatten().map(|(name, _)| format!("mcp__{name}"));
    let tools = ["Bash", "Read", "Edit", "Write", "NotebookEdit", "WebFetch", "WebSearch", "Skill"];
    tools.into_iter().map(str::to_owned).chain(servers).collect()
}
