//! A permission level as Gemini's approval mode and policy rules.
//!
//! Our rules outrank the user's, so they only ever deny.

use std::path::Path;

use agentabi_ir::{Failure, Level};
use serde_json::{Value, json};

use crate::agents::common::{self, Disallowed};
use crate::driver::Launch;
use crate::json::Json;
use crate::run::PROTECTED;

const TOOLS: &[&str] = &[
    "run_shell_command",
    "write_file",
    "replace",
    "read_file",
    "read_many_files",
    "list_directory",
    "glob",
    "grep_search",
    "web_fetch",
    "google_web_search",
    "invoke_agent",
    "write_todos",
];

const SYSTEM_FOLDER: &str = if cfg!(windows) {
    r"C:\ProgramData\gemini-cli"
} else if cfg!(target_os = "macos") {
    "/Library/Application Support/GeminiCli"
} else {
    "/etc/gemini-cli"
};

/// Returns the approval mode.
pub(super) fn apply(launch: &mut Launch<'_>, can_ask: bool) -> Result<&'static str, Failure> {
    let task = launch.task;
    let disallowed = Disallowed::new(task, TOOLS, can_ask)?;
    let has_no_say = has_system_policies();
    if has_no_say && !(can_ask && task.permissions.disallowed_tools.is_empty()) {
        return Err(common::unfit(format!(
            "Gemini takes no restrictions from us while `{SYSTEM_FOLDER}` holds policies."
        )));
    }
    let mode = match task.level() {
        Level::Plan if has_no_say => "plan",
        // Distrust forbids the other modes. It then asks, and our policy answers.
        _ if launch.has_untrusted_code || has_no_say => "default",
        Level::FullAuto => "yolo",
        Level::AcceptEdits | Level::Auto => "auto_edit",
        Level::Plan | Level::Default | Level::DontAsk => "default",
    };
    launch.option("--approval-mode", mode);

    // In one-shot mode it approves both by itself, and leaves plan mode with everything allowed.
    let mut rules = vec![json!({"toolName": ["enter_plan_mode", "exit_plan_mode"]})];
    rules.extend(
        disallowed.tools.iter().map(|tool| json!({"toolName": common::mcp_name("mcp_", tool)})),
    );
    for prefix in &disallowed.commands {
        rules.push(json!({"toolName": "run_shell_command", "commandPrefix": prefix}));
    }
    if task.level() == Level::Plan {
        let changing =
            ["run_shell_command", "write_file", "replace", "save_memory", "browser_agent"];
        rules.extend([json!({"toolName": changing}), json!({"toolName": "*", "mcpName": "*"})]);
    }
    if mode == "auto_edit" {
        let names = PROTECTED.join("|").replace('.', r"\.");
        let inside = format!(r#"(?i)\x00"file_path":"([^"]*[/\\])?({names})["/\\]"#);
        let is_inside = |folder: &&Path| PROTECTED.iter().any(|name| folder.ends_with(name));
        // Such as a worktree under `.claude`, where every path would match.
        if !launch.cwd().ancestors().any(|folder| is_inside(&folder)) {
            rules.push(json!({"toolName": ["write_file", "replace"], "argsPattern": inside}));
        }
    }
    for rule in &mut rules {
        (rule["decision"], rule["priority"]) = (json!("deny"), json!(999));
    }
    let toml = toml::to_string(&json!({"rule": rules}))
        .map_err(|error| Failure::other(error.to_string()))?;
    let file = launch.file("policy.toml", toml)?;
    launch.option("--admin-policy", file);

    // The flag replaces this setting.
    for settings in [Path::new(SYSTEM_FOLDER), &super::home(launch)].map(super::settings) {
        for path in settings["adminPolicyPaths"].list().iter().filter_map(Value::as_str) {
            launch.option("--admin-policy", path);
        }
    }
    Ok(mode)
}

fn has_system_policies() -> bool {
    let files = std::fs::read_dir(Path::new(SYSTEM_FOLDER).join("policies"));
    files
        .into_iter()
        .flatten()
        .flatten()
        .any(|file| file.path().extension().is_some_and(|it| it == "toml"))
}
