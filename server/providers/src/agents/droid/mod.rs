//! Factory Droid.

mod calls;
mod rpc;
mod stream;

use std::path::PathBuf;

use agentabi_ir::{Account, Failure, Level, Payer, ProviderKind, Task};
use serde_json::json;

use super::common::{self, Disallowed, redirects};
use crate::Feature::*;
use crate::Support;
use crate::driver::{Agent, Launch, Mode, Protocol};

const TOOLS: &[&str] = &[
    "Execute",
    "Create",
    "Edit",
    "ApplyPatch",
    "Read",
    "LS",
    "Grep",
    "Glob",
    "WebSearch",
    "FetchUrl",
    "Task",
    "TodoWrite",
];
const EDIT_TOOLS: [&str; 3] = ["Create", "Edit", "ApplyPatch"];

pub(super) static AGENT: Agent = Agent {
    id: "droid",
    title: "Droid",
    aliases: &["factory", "factory_droid"],
    program: "droid",
    install: "npm install -g droid",
    sign_in: "droid",
    oldest_version: "0.200.0",
    project_code: |folder| {
        let names = [
            "settings.json",
            "settings.local.json",
            "config.json",
            "hooks.json",
            "hooks/hooks.json",
            "mcp.json",
        ];
        common::existing(&folder.join(".factory"), &names)
    },
    // Its only switch would turn off the user's own hooks too, and leave MCP servers on.
    can_skip_project_code: false,
    account: Some(account),
    modes: &[
        Mode {
            support: Support {
                kind: ProviderKind::Native,
                features: &[Model, Resume, AppendSystemPrompt, ThinkingLevel, DisallowedTools],
                // With `--auto low` it edits anywhere, so it cannot keep edits to the folder.
                levels: &[Level::Plan, Level::Default, Level::DontAsk, Level::FullAuto],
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
                    Steering,
                    FileDiffs,
                    Model,
                    Resume,
                    SystemPrompt,
                    AppendSystemPrompt,
                    ThinkingLevel,
                    DisallowedTools,
                    Mcp,
                    OutputSchema,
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
    let task = launch.task;
    common::reject_mentions(task)?;
    launch.args(["exec", "--output-format", "stream-json"]);
    let mut withheld = Disallowed::new(task, TOOLS, false)?.tools;
    if task.level() == Level::FullAuto {
        launch.args(["--auto", "high"]);
    } else {
        // Its "read-only" default runs any command that the model calls low-risk.
        withheld.push("Execute".to_owned());
    }
    let effort = task.thinking_level.map(agentabi_ir::text::wire_name);
    let options = [
        ("--model", task.model.clone()),
        ("--reasoning-effort", effort),
        // `--session-id` needs a Factory login; a fork has the same history and needs none.
        ("--fork", task.session_id.clone()),
        ("--remove-tools", Some(withheld.join(",")).filter(|tools| !tools.is_empty())),
    ];
    for (flag, value) in options {
        value.inspect(|value| launch.option(flag, value));
    }
    if let Some(prompt) = &task.append_system_prompt {
        let file = launch.file("append.md", prompt)?;
        launch.option("--append-system-prompt-file", file);
    }
    Ok(Box::new(stream::Stream::new(account(launch).payer)))
}

fn two_way(launch: &mut Launch<'_>) -> Result<Box<dyn Protocol>, Failure> {
    let task = launch.task;
    let Disallowed { tools, commands } = Disallowed::new(task, TOOLS, true)?;
    // It asks about the commands on this list at every level, and adds it to the user's.
    let mut settings = json!({"commandDenylist": commands});
    if task.level() != Level::FullAuto {
        // These it would run unasked, even with their output sent to a file.
        settings["commandDenylist"] =
            commands.iter().map(String::as_str).chain(["ls", "pwd", "dir", "git"]).collect();
        if cfg!(unix) {
            let hook = json!({"type": "command", "command": redirects::hook(launch)?});
            settings["hooks"] = json!({"PreToolUse": [{"matcher": "Execute", "hooks": [hook]}]});
        }
    }
    let file = launch.file("settings.json", settings.to_string())?;
    launch.args(["--settings".as_ref(), file.as_os_str()]);
    launch.args(["exec", "--input-format", "stream-jsonrpc", "--output-format", "stream-jsonrpc"]);
    Ok(Box::new(rpc::Rpc::new(task, session_settings(task, tools), account(launch).payer)))
}

/// Below `full_auto` it asks about everything, and our policy answers.
fn session_settings(task: &Task, mut withheld: Vec<String>) -> serde_json::Value {
    if task.level() == Level::Plan {
        withheld.extend(["Execute", "Task"].into_iter().chain(EDIT_TOOLS).map(String::from));
    }
    // Once any tool is withheld, it also withholds these unless they are named.
    let mut kept: Vec<_> = EDIT_TOOLS.into_iter().chain(["AskUser"]).collect();
    kept.retain(|tool| !withheld.is_empty() && withheld.iter().all(|other| other != tool));
    let mut settings = json!({
        "interactionMode": "auto",
        "autonomyLevel": if task.level() == Level::FullAuto { "high" } else { "off" },
        "disabledToolIds": withheld,
        "additionalToolIds": kept,
    });
    if let Some(model) = &task.model {
        settings["modelId"] = json!(model);
    }
    settings
}

fn account(launch: &Launch<'_>) -> Account {
    let home = launch.var("FACTORY_HOME_OVERRIDE").map(PathBuf::from).or_else(|| launch.home());
    let logins = ["auth.v2.file", "auth.v2.keyring", "auth.v2.loginkeychain", "auth.encrypted"];
    let has_login =
        !common::existing(&home.unwrap_or_default().join(".factory"), &logins).is_empty();
    let is_custom = launch.task.model.as_ref().is_some_and(|model| model.starts_with("custom:"));
    let payer = if is_custom || launch.var("FACTORY_API_KEY").is_some() {
        Payer::ApiKey
    } else if has_login && launch.task.model.is_some() {
        Payer::Subscription
    } else {
        // Its default model may be a custom one.
        Payer::Unknown
    };
    Account { signed_in: Some(has_login || payer == Payer::ApiKey), payer, ..Default::default() }
}
