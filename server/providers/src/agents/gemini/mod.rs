//! Gemini CLI.

mod policy;
mod stream;

use std::path::{Path, PathBuf};

use agentabi_ir::{Account, Failure, Level, Payer, ProviderKind};
use serde_json::Value;

use super::acp::{Acp, Dialect};
use super::common::{self, json};
use crate::Feature::*;
use crate::Support;
use crate::driver::{Agent, Launch, Mode, Protocol};

/// It silently cuts what it reads from stdin at this size.
const STDIN_LIMIT: usize = 8 << 20;

pub(super) static AGENT: Agent = Agent {
    id: "gemini_cli",
    title: "Gemini",
    aliases: &["gemini"],
    program: "gemini",
    install: "npm install -g @google/gemini-cli",
    sign_in: "gemini",
    oldest_version: "0.40.0",
    project_code,
    can_skip_project_code: true,
    account: Some(account),
    modes: &[
        Mode {
            support: Support {
                kind: ProviderKind::Native,
                features: &[
                    Streaming,
                    Model,
                    Resume,
                    SystemPrompt,
                    DisallowedTools,
                    AdditionalDirs,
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
                    DisallowedTools,
                    Mcp,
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

/// A trusted `.env` can set any variable of the commands that Gemini runs, or its endpoint.
fn project_code(folder: &Path) -> Vec<PathBuf> {
    let names =
        [".gemini/settings.json", ".gemini/.env", ".gemini/agents", ".gemini/commands", ".env"];
    let mut files = common::existing(folder, &names);
    // `.env` is also a common name for a Python environment.
    files.retain(|file| !(file.ends_with(".env") && file.is_dir()));
    files
}

fn one_shot(launch: &mut Launch<'_>) -> Result<Box<dyn Protocol>, Failure> {
    let task = launch.task;
    if launch.has_untrusted_code {
        return Err(common::unfit(
            "In one-shot mode, Gemini runs only in a folder that it trusts.",
        ));
    }
    common::reject_mentions(task)?;
    if task.full_text().len() >= STDIN_LIMIT {
        return Err(common::unfit("In one-shot mode, Gemini reads at most 8 MiB."));
    }
    launch.args(["--output-format", "stream-json"]);
    if let Some(session) = &task.session_id {
        launch.option("--resume", session);
    }
    configure(launch, false)?;
    Ok(Box::new(stream::Stream::new(account(launch).payer)))
}

fn two_way(launch: &mut Launch<'_>) -> Result<Box<dyn Protocol>, Failure> {
    launch.args(["--acp"]);
    let mode = configure(launch, true)?;
    let mut acp = Acp::new(launch, Dialect::Gemini);
    acp.payer = account(launch).payer;
    acp.users_rules = match mode {
        "yolo" => vec!["*".to_owned()],
        "auto_edit" => vec!["edit".to_owned()],
        _ => Vec::new(),
    };
    Ok(Box::new(acp))
}

/// Sets what both modes take, and returns the approval mode.
fn configure(launch: &mut Launch<'_>, can_ask: bool) -> Result<&'static str, Failure> {
    let task = launch.task;
    // Otherwise it starts a second copy of itself, which takes half as long again.
    launch.env("GEMINI_CLI_NO_RELAUNCH", "true");
    // Distrust also costs `GEMINI.md` and MCP servers, so it is kept for folders that need it.
    launch.env("GEMINI_CLI_TRUST_WORKSPACE", (!launch.has_untrusted_code).to_string());
    if launch.has_untrusted_code && task.mcp_config.is_some() {
        let message = "Gemini starts no MCP server in a folder that is not trusted. \
                       Run `agentabi trust` there, or leave out `mcp_config`.";
        return Err(Failure::new(agentabi_ir::ErrorKind::Untrusted, message));
    }
    if let Some(model) = &task.model {
        launch.option("--model", model);
    }
    if let Some(prompt) = &task.system_prompt {
        let file = launch.file("system.md", prompt)?;
        launch.env("GEMINI_SYSTEM_MD", file);
    }
    for folder in &task.additional_dirs {
        launch.option("--include-directories", folder);
    }
    policy::apply(launch, can_ask)
}

fn home(launch: &Launch<'_>) -> PathBuf {
    let home = launch.var("GEMINI_CLI_HOME").map(PathBuf::from).or_else(|| launch.home());
    home.unwrap_or_default().join(".gemini")
}

fn settings(folder: &Path) -> Value {
    json::read(&folder.join("settings.json")).unwrap_or_default()
}

/// The method chosen in its settings wins over any key in the environment.
fn account(launch: &Launch<'_>) -> Account {
    let home = home(launch);
    let has_key = launch.var("GEMINI_API_KEY").is_some();
    // Either kind of login may be in the system's keychain, where we do not look.
    let (payer, signed_in) = match settings(&home)["security"]["auth"]["selectedType"].as_str() {
        Some("oauth-personal") => {
            (Payer::Subscription, home.join("oauth_creds.json").exists().then_some(true))
        }
        Some("gemini-api-key") => (Payer::ApiKey, has_key.then_some(true)),
        Some(_) => (Payer::Unknown, None),
        None if has_key => (Payer::ApiKey, Some(true)),
        None => (Payer::Unknown, Some(false)),
    };
    Account { signed_in, payer, ..Default::default() }
}
