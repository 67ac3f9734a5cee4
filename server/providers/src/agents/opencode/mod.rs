//! OpenCode.

mod config;
mod rules;
mod stream;

use std::path::PathBuf;

use agentabi_ir::{Account, Event, Failure, FileAction, Level, Payer, ProviderKind};
use serde_json::{Value, json};

use super::acp::{Acp, Dialect};
use super::common::json::Ordered;
use super::common::{self, Change, redirects};
use crate::Feature::*;
use crate::Support;
use crate::driver::{Agent, Launch, Mode, Output, Protocol};
use crate::json::Json;

pub(super) static AGENT: Agent = Agent {
    id: "opencode",
    title: "OpenCode",
    aliases: &["open_code"],
    program: "opencode",
    install: "npm install -g opencode-ai",
    sign_in: "opencode auth login",
    oldest_version: "1.15.0",
    project_code: config::project_code,
    // A repository's plugins run even with `--pure` and `OPENCODE_DISABLE_PROJECT_CONFIG`.
    can_skip_project_code: false,
    account: Some(|launch| account(launch, &config::load(launch))),
    modes: &[
        Mode {
            support: Support {
                kind: ProviderKind::Native,
                features: &[
                    FileDiffs,
                    Model,
                    Resume,
                    SystemPrompt,
                    AppendSystemPrompt,
                    ThinkingLevel,
                    AllowedTools,
                    DisallowedTools,
                    Mcp,
                    Ephemeral,
                    AdditionalDirs,
                    Images,
                ],
                levels: &Level::ALL,
                extensions: &[],
            },
            launch: one_shot,
        },
        Mode {
            support: Support {
                kind: ProviderKind::Sdk,
                features: &[
                    Streaming,
                    Approvals,
                    FileDiffs,
                    Model,
                    Resume,
                    SystemPrompt,
                    AppendSystemPrompt,
                    ThinkingLevel,
                    DisallowedTools,
                    Mcp,
                    Ephemeral,
                    AdditionalDirs,
                    Images,
                ],
                levels: &Level::ALL,
                extensions: &[],
            },
            launch: two_way,
        },
    ],
};

fn one_shot(launch: &mut Launch<'_>) -> Result<Box<dyn Protocol>, Failure> {
    let (task, own) = (launch.task, config::load(launch));
    launch.args(["run", "--format", "json", "--thinking"]);
    let effort =
        task.thinking_level.and_then(|it| common::effort(it, &["none", "low", "medium", "high"]));
    let options = [
        ("--model", task.model.as_deref()),
        ("--session", task.session_id.as_deref()),
        ("--variant", effort),
    ];
    for (flag, value) in options {
        value.inspect(|value| launch.option(flag, value));
    }
    for image in common::image_files(launch)? {
        launch.option("--file", image);
    }
    let mut inline = config::inline(launch);
    for (name, server) in common::mcp_servers(task) {
        inline.set(&["mcp", name], Ordered::Other(mcp_server(server)));
    }
    configure(launch, &own, inline, false)?;
    let model = task.model.clone().or(own.text(&["model"]).map(str::to_owned));
    Ok(Box::new(stream::Stream::new(model, account(launch, &own).payer)))
}

fn two_way(launch: &mut Launch<'_>) -> Result<Box<dyn Protocol>, Failure> {
    let own = config::load(launch);
    launch.args(["acp"]);
    let mut inline = config::inline(launch);
    let asks_first = !matches!(launch.task.level(), Level::FullAuto | Level::Plan);
    if cfg!(unix) && asks_first {
        let chosen = own.text(&["shell"]).map(str::to_owned).or_else(|| launch.var("SHELL"));
        // It would not use these either.
        let real = chosen.filter(|shell| !shell.ends_with("fish") && !shell.ends_with("nu"));
        let shell = redirects::shell(launch, real.as_deref().unwrap_or("bash"))?;
        inline.set(&["shell"], Ordered::leaf(shell.to_string_lossy()));
    }
    configure(launch, &own, inline, true)?;
    let mut acp = Acp::new(launch, Dialect::OpenCode);
    acp.payer = account(launch, &own).payer;
    acp.subagents_would_hang = asks_first;
    acp.users_rules = rules::users_asks(launch.task, &own);
    Ok(Box::new(acp))
}

fn configure(
    launch: &mut Launch<'_>,
    own: &Ordered,
    mut inline: Ordered,
    can_ask: bool,
) -> Result<(), Failure> {
    let task = launch.task;
    // It serves HTTP on loopback, where any local user or web page could otherwise drive it.
    launch.env("OPENCODE_SERVER_PASSWORD", uuid::Uuid::new_v4().to_string());
    if task.ephemeral {
        launch.env("OPENCODE_DB", ":memory:");
    }
    // Files keep long text out of the environment, and `{env:…}` in it from being expanded.
    if let Some(prompt) = &task.system_prompt {
        let reference = format!("{{file:{}}}", launch.file("system.md", prompt)?.display());
        inline.set(&["agent", config::primary_agent(own), "prompt"], Ordered::leaf(reference));
    }
    if let Some(prompt) = &task.append_system_prompt {
        let earlier = inline.get(&["instructions"]).and_then(|it| it.value().as_array());
        let mut files = earlier.cloned().unwrap_or_default();
        files.push(json!(launch.file("append.md", prompt)?.to_string_lossy()));
        inline.set(&["instructions"], Ordered::leaf(files));
    }
    inline.set(&["experimental", "continue_loop_on_deny"], Ordered::leaf(true));
    rules::apply(task, own, can_ask, &mut inline)?;
    let inline =
        serde_json::to_string(&inline).map_err(|error| Failure::other(error.to_string()))?;
    launch.env("OPENCODE_CONFIG_CONTENT", inline);
    // It would come after our rules, so what it says has been put before them.
    launch.env("OPENCODE_PERMISSION", "");
    Ok(())
}

fn mcp_server(server: &Value) -> Value {
    let map = |key: &str| server[key].as_object().cloned().unwrap_or_default();
    match server["url"].owned_text() {
        Some(url) => json!({"type": "remote", "url": url, "headers": map("headers")}),
        None => {
            let command: Vec<_> =
                [&server["command"]].into_iter().chain(server["args"].list()).collect();
            json!({"type": "local", "command": command, "environment": map("env")})
        }
    }
}

/// Each of its model providers has a login of its own, and it has free models that need none.
fn account(launch: &Launch<'_>, own: &Ordered) -> Account {
    let data = launch.var("XDG_DATA_HOME").map(PathBuf::from);
    let data = data.unwrap_or_else(|| launch.home().unwrap_or_default().join(".local/share"));
    let logins = common::payers(&data.join("opencode/auth.json"));
    let model = launch.task.model.as_deref().or(own.text(&["model"]));
    let provider = model.and_then(|model| model.split('/').next()).unwrap_or_default();
    let key = own.get(&["provider", provider, "options", "apiKey"]).map(|_| Payer::ApiKey);
    let payer = logins.get(provider).copied().or(key).unwrap_or_default();
    let signed_in =
        (payer != Payer::Unknown || (model.is_none() && !logins.is_empty())).then_some(true);
    Account { signed_in, payer, ..Default::default() }
}

/// What a call of a withheld tool is turned into. It then "succeeds".
pub(super) const INVALID: &str = "invalid";

pub(super) fn is_invalid(input: &Value) -> bool {
    input["tool"].is_string() && input["error"].text().contains("unavailable tool")
}

/// Reports what a finished call changed, or that it was refused.
pub(super) fn report_effects(
    id: &str,
    tool: &str,
    input: &Value,
    metadata: &Value,
    out: &mut Output,
) {
    // Its diffs begin with an `Index:` line and a rule.
    let diff = |patch: &str| patch.find("--- ").map(|start| patch[start..].to_owned());
    let path = input["filePath"].text();
    let events: Vec<Event> = match tool {
        "write" if metadata["exists"] == false => {
            vec![Change::new(path, None, Some(input["content"].text())).done_by(id)]
        }
        "write" | "edit" => {
            vec![common::file_diff(id, path, FileAction::Modify, diff(metadata["diff"].text()))]
        }
        "apply_patch" => (metadata["files"].list().iter())
            .map(|file| {
                let action = match file["type"].text() {
                    "add" => FileAction::Create,
                    "delete" => FileAction::Delete,
                    _ => FileAction::Modify,
                };
                common::file_diff(id, file["filePath"].text(), action, diff(file["patch"].text()))
            })
            .collect(),
        INVALID => {
            let tool = input["tool"].text();
            vec![Event::notice(format!("Denied {tool}: it is not available in this run."))]
        }
        "todowrite" => vec![common::plan(input["todos"].list())],
        _ => Vec::new(),
    };
    events.into_iter().for_each(|event| out.push(event));
}
