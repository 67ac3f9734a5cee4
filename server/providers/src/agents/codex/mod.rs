//! Codex. `exec` and `app-server` report the same items, in snake case and in camel case.

mod asks;
mod exec;
mod items;
mod launch;
mod server;
mod usage;
mod user_config;

use std::path::{Path, PathBuf};

use agentabi_ir::{Level, ProviderKind};

use crate::Feature::*;
use crate::Support;
use crate::driver::{Agent, Mode};

pub(super) static AGENT: Agent = Agent {
    id: "codex",
    title: "Codex",
    aliases: &["codex_cli"],
    program: "codex",
    install: "npm install -g @openai/codex",
    sign_in: "codex login",
    oldest_version: "0.150.0",
    project_code,
    can_skip_project_code: true,
    account: None,
    modes: &[
        Mode {
            support: Support {
                kind: ProviderKind::Native,
                // It takes an appended system prompt only on its command line, for anyone to read.
                features: &[
                    Model,
                    Resume,
                    SystemPrompt,
                    ThinkingLevel,
                    DisallowedTools,
                    Sandbox,
                    Mcp,
                    OutputSchema,
                    Ephemeral,
                    AdditionalDirs,
                    Images,
                ],
                levels: &Level::ALL,
                extensions: &[],
            },
            launch: launch::exec,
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
                    Sandbox,
                    Mcp,
                    OutputSchema,
                    Ephemeral,
                    AdditionalDirs,
                    Images,
                ],
                levels: &Level::ALL,
                extensions: &["personality", "service_tier"],
            },
            launch: launch::app_server,
        },
    ],
};

fn project_code(folder: &Path) -> Vec<PathBuf> {
    let files = ["config.toml", "hooks.json", "rules"].map(|name| folder.join(".codex").join(name));
    files.into_iter().filter(|file| file.exists()).collect()
}
