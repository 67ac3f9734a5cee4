//! From a task to Codex's command line, and to the thread that `app-server` starts.

use agentabi_ir::{Attachment, ErrorKind, Failure, Level, Task, ThinkingLevel};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, Value, json};

use super::exec::Exec;
use super::server::Server;
use super::usage;
use super::user_config::UserConfig;
use crate::driver::{Launch, Protocol};
use crate::json::Json;
use crate::tools::{self, Rule, ToolKind};

const PROFILE: &str = "agentabi";

/// The Linux sandbox makes these to protect them, and removes them only if its command ends by itself.
const MOUNT_POINTS: [&str; 4] = [".agents", ".aws", ".codex", ".git"];

pub(super) fn exec(launch: &mut Launch<'_>) -> Result<Box<dyn Protocol>, Failure> {
    let (task, user) = (launch.task, UserConfig::read(launch));
    launch.args(["exec", "--json", "--skip-git-repo-check"]);
    let sandbox = common(launch, &user)?;
    if task.level() == Level::Auto && sandbox.is_some() {
        launch.args(["--approve-for-me"]);
    } else {
        sandbox.inspect(|mode| launch.args(["-s", mode]));
        // It refuses every ask. Under `on-request` the refused calls at least show.
        let asks = !matches!(task.level(), Level::Plan | Level::FullAuto);
        set(launch, "approval_policy", if asks { "on-request" } else { "never" });
        set(launch, "approvals_reviewer", reviewer(task));
    }
    if let Some(model) = &task.model {
        launch.option("--model", model);
    }
    if let Some(effort) = effort(task) {
        set(launch, "model_reasoning_effort", effort);
    }
    if let Some(prompt) = &task.system_prompt {
        let file = launch.file("instructions.md", prompt)?;
        set(launch, "model_instructions_file", file.to_string_lossy());
    }
    if let Some(schema) = &task.output_schema {
        let file = launch.file("schema.json", schema.to_string())?;
        launch.option("--output-schema", file);
    }
    if task.ephemeral {
        launch.args(["--ephemeral"]);
    }
    task.additional_dirs.iter().for_each(|folder| launch.option("--add-dir", folder));
    exec_mcp_servers(launch)?;
    if let Some(id) = &task.session_id {
        // Given anything but a UUID that it does not know, it silently starts a new thread.
        let lost =
            |_| Failure::new(ErrorKind::SessionLost, format!("`{id}` is not a thread's id."));
        launch.args(["resume".to_owned(), uuid::Uuid::try_parse(id).map_err(lost)?.to_string()]);
    }
    exec_images(launch)?;
    launch.args(["-"]);
    Ok(Box::new(Exec::new(usage::before(task, &user.home))))
}

pub(super) fn app_server(launch: &mut Launch<'_>) -> Result<Box<dyn Protocol>, Failure> {
    let (task, user) = (launch.task, UserConfig::read(launch));
    launch.args(["app-server"]);
    let sandbox = common(launch, &user)?;
    let approval_policy = match task.level() {
        Level::Plan => json!("never"),
        // Nothing leaves the sandbox, but MCP tools can run and the user's own rules still ask.
        Level::FullAuto => json!({"granular": {
            "sandbox_approval": false,
            "mcp_elicitations": true,
            "rules": true,
        }}),
        _ => json!("on-request"),
    };
    let extra_dirs = !task.additional_dirs.is_empty();
    let roots = std::iter::once(launch.cwd()).chain(task.additional_dirs.iter().map(AsRef::as_ref));
    let roots: Vec<_> = roots.map(|folder| folder.to_string_lossy()).collect();
    let mut thread = json!({
        "sandbox": sandbox,
        "permissions": sandbox.is_none().then_some(PROFILE),
        "approvalPolicy": approval_policy,
        "approvalsReviewer": reviewer(task),
        "model": task.model,
        "baseInstructions": task.system_prompt,
        "developerInstructions": task.append_system_prompt,
        "runtimeWorkspaceRoots": extra_dirs.then_some(&roots),
        "personality": task.agent_extensions.get("personality"),
        "serviceTier": task.agent_extensions.get("service_tier"),
        "config": task.mcp_config.as_ref().map(|_| json!({ "mcp_servers": mcp_servers(task) })),
    });
    if let Some(id) = &task.session_id {
        thread["threadId"] = id.as_str().into();
        thread["excludeTurns"] = true.into();
        thread["cwd"] = roots[0].as_ref().into();
    } else {
        // No `cwd`: given one with a writable sandbox, Codex saves the folder as trusted.
        thread["ephemeral"] = task.ephemeral.into();
    }
    Ok(Box::new(Server::new(thread)))
}

/// Sets what both transports share. Returns the sandbox mode, unless a profile takes its place.
fn common(launch: &mut Launch<'_>, user: &UserConfig) -> Result<Option<&'static str>, Failure> {
    let task = launch.task;
    let mode = match (task.level(), task.permissions.sandbox) {
        (Level::Default | Level::Plan | Level::DontAsk, _) => "read-only",
        (Level::FullAuto, Some(false)) => "danger-full-access",
        _ => "workspace-write",
    };
    let is_read_only = mode == "read-only";
    set(launch, "tools.update_plan.enabled", true);
    set_trust(launch, user);
    if mode == "workspace-write" {
        let folders = task.working_dir.iter().chain(&task.additional_dirs);
        let mount_points = folders.flat_map(|folder| MOUNT_POINTS.map(|name| folder.join(name)));
        launch.litter = mount_points.filter(|path| !path.exists()).collect();
    }
    for rule in &task.permissions.disallowed_tools {
        let Rule { name, pattern } = Rule::parse(rule);
        match tools::kind(name) {
            ToolKind::Command if pattern.is_none() => set(launch, "features.shell_tool", false),
            ToolKind::Fetch => set(launch, "web_search", "disabled"),
            ToolKind::Subagent => set(launch, "features.multi_agent", false),
            // Every edit has to ask here, and the policy denies it.
            ToolKind::Edit if is_read_only => {}
            _ => {
                let message = format!(
                    "Codex cannot honour `{rule}` in `disallowed_tools`. It can switch off only its \
                     whole shell, web search and subagents, and edits where the level asks for them."
                );
                return Err(Failure::new(ErrorKind::Unsupported, message));
            }
        }
    }

    let base = if is_read_only { ":read-only" } else { ":workspace" };
    let mut profile = user.profile(base, is_read_only).filter(|_| mode != "danger-full-access");
    if task.level() == Level::Plan && user.has_command_rules(launch.cwd()) {
        // Once any path may not be read, Codex keeps even those commands in the sandbox.
        let unreadable = launch.file("unreadable", "")?;
        let profile = profile.get_or_insert_with(|| json!({ "extends": base }));
        profile["filesystem"][&*unreadable.to_string_lossy()] = "deny".into();
    }
    let Some(profile) = profile else { return Ok(Some(mode)) };
    set(launch, &format!("permissions.{PROFILE}"), profile);
    set(launch, "default_permissions", PROFILE);
    Ok(None)
}

/// Codex loads a folder's config only if it trusts the folder, so it is told where we differ. It is
/// not told otherwise, as "untrusted" also drops AGENTS.md; and the user's own "no" stands.
fn set_trust(launch: &mut Launch<'_>, user: &UserConfig) {
    let cwd = launch.cwd();
    let has_code = |folder: &&std::path::Path| {
        folder.join(".codex") != user.home && !super::project_code(folder).is_empty()
    };
    let level = match (launch.is_trusted, user.trusts(cwd)) {
        (true, None) => "trusted",
        (false, Some(true)) => "untrusted",
        _ => return,
    };
    // Trusting this folder says nothing for those above it.
    let reach = if launch.is_trusted { 1 } else { usize::MAX };
    let mut projects: Map<_, _> = (cwd.ancestors().take(reach).filter(has_code))
        .map(|folder| (folder.to_string_lossy().into_owned(), json!({ "trust_level": level })))
        .collect();
    if !projects.is_empty() {
        projects.insert(cwd.to_string_lossy().into_owned(), json!({ "trust_level": level }));
        set(launch, "projects", projects);
    }
}

/// Overrides a config key for this process alone.
fn set(launch: &mut Launch<'_>, key: &str, value: impl serde::Serialize) {
    if let Ok(value) = toml::Value::try_from(value) {
        launch.args(["-c".to_owned(), format!("{key}={value}")]);
    }
}

fn reviewer(task: &Task) -> &'static str {
    if task.level() == Level::Auto { "auto_review" } else { "user" }
}

pub(super) fn effort(task: &Task) -> Option<&'static str> {
    task.thinking_level.map(|level| match level {
        // The lowest and the highest that every listed model takes.
        ThinkingLevel::Off | ThinkingLevel::Low => "low",
        ThinkingLevel::Medium => "medium",
        ThinkingLevel::High => "high",
        ThinkingLevel::Max => "xhigh",
    })
}

fn mcp_servers(task: &Task) -> Map<String, Value> {
    let servers = task.mcp_config.iter().filter_map(|config| config["mcpServers"].as_object());
    let convert = |(name, server): (&String, &Value)| {
        let fields = ["command", "args", "env", "cwd", "url", "headers"].into_iter();
        let mut converted: Map<_, _> = fields
            .filter_map(|field| {
                Some((field.replace("headers", "http_headers"), server.get(field)?.clone()))
            })
            .filter(|(_, value)| !value.is_null())
            .collect();
        if task.level() == Level::FullAuto {
            converted.insert("default_tools_approval_mode".into(), "approve".into());
        }
        (name.clone(), converted.into())
    };
    servers.flatten().map(convert).collect()
}

/// `exec` takes servers only on its command line, which is no place for what may be a secret.
fn exec_mcp_servers(launch: &mut Launch<'_>) -> Result<(), Failure> {
    let mut servers = mcp_servers(launch.task);
    for (index, server) in servers.values_mut().enumerate() {
        if server["url"].is_string() || (cfg!(windows) && server["env"].is_object()) {
            let message =
                "`codex exec` would show an MCP server's address or secrets to other users.";
            return Err(Failure::new(ErrorKind::Unsupported, message));
        }
        if let Some(Value::Object(env)) = server.as_object_mut().and_then(|it| it.remove("env")) {
            let exports = env.iter().map(|(name, value)| format!("{name}={}", value.text()));
            let exports: Vec<_> = exports.collect();
            let words = std::iter::once("export").chain(exports.iter().map(String::as_str));
            let exports = shlex::try_join(words).map_err(|error| {
                Failure::invalid(format!("The `env` of an MCP server is not valid: {error}."))
            })?;
            let script = format!("{exports} >/dev/null\nexec \"$@\"\n");
            let script = launch.file(&format!("mcp-{index}.sh"), script)?;
            let start = [script.to_string_lossy().into(), server["command"].clone()];
            server["args"] = start.into_iter().chain(server["args"].list().to_vec()).collect();
            server["command"] = "/bin/sh".into();
        }
    }
    if !servers.is_empty() {
        set(launch, "mcp_servers", servers);
    }
    Ok(())
}

fn exec_images(launch: &mut Launch<'_>) -> Result<(), Failure> {
    for (index, attachment) in launch.task.attachments.iter().enumerate() {
        if let Attachment::Image { label, mime, data } = attachment {
            let bytes = BASE64_STANDARD.decode(data);
            let bytes =
                bytes.map_err(|_| Failure::invalid(format!("`{label}` is not valid base64.")))?;
            let extension =
                mime.rsplit(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or_default();
            let file = launch.file(&format!("image-{index}.{extension}"), bytes)?;
            launch.option("--image", file);
        }
    }
    Ok(())
}
