//! Claude Code. Both providers read the same stream; `sdk` adds control requests to it.

mod control;
mod launch;
mod result;
mod stream;
mod tools;

use std::path::{Path, PathBuf};

use agentabi_ir::{Level, ProviderKind};

use crate::Feature::*;
use crate::Support;
use crate::driver::{Agent, Mode};

const EXTENSIONS: &[&str] = &["agent", "fallback_model", "max_budget_usd"];

pub(super) static AGENT: Agent = Agent {
    id: "claude_code",
    title: "Claude",
    aliases: &["claude"],
    program: "claude",
    install: "npm install -g @anthropic-ai/claude-code",
    sign_in: "claude auth login",
    oldest_version: "2.1.0",
    project_code,
    can_skip_project_code: true,
    account: None,
    modes: &[
        Mode {
            support: Support {
                kind: ProviderKind::Native,
                features: FEATURES.split_at(2).1,
                levels: &Level::ALL,
                extensions: EXTENSIONS,
            },
            launch: launch::one_shot,
        },
        Mode {
            support: Support {
                kind: ProviderKind::Sdk,
                features: FEATURES,
                levels: &Level::ALL,
                extensions: EXTENSIONS,
            },
            launch: launch::two_way,
        },
    ],
};

/// The first two need the two-way protocol.
const FEATURES: &[crate::Feature] = &[
    Approvals,
    Steering,
    Streaming,
    FileDiffs,
    Model,
    Resume,
    SystemPrompt,
    AppendSystemPrompt,
    MaxTurns,
    ThinkingLevel,
    AllowedTools,
    DisallowedTools,
    Sandbox,
    Mcp,
    OutputSchema,
    Ephemeral,
    AdditionalDirs,
    Images,
];

const PROJECT_SETTINGS: [&str; 2] = [".claude/settings.json", ".claude/settings.local.json"];

/// Skills, commands and agents can hold hooks and shell commands too.
fn project_code(folder: &Path) -> Vec<PathBuf> {
    let others = [".mcp.json", ".claude/skills", ".claude/commands", ".claude/agents"];
    let files = PROJECT_SETTINGS.iter().chain(&others).map(|name| folder.join(name));
    files.filter(|file| file.exists()).collect()
}
