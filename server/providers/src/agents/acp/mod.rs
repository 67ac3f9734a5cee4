//! The Agent Client Protocol, for Gemini CLI, OpenCode and any agent of the user's own.

mod calls;
mod protocol;
mod setup;

use std::fs;
use std::path::{Path, PathBuf};

use agentabi_ir::{Level, ProviderKind};

use super::common::existing;
use crate::Feature::*;
use crate::Support;
use crate::driver::{Agent, Mode};
pub(super) use protocol::Acp;

/// Where an agent departs from the specification, or is set up by other means.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dialect {
    Standard,
    Gemini,
    OpenCode,
}

/// The row for an agent of the user's own.
pub(super) static AGENT: Agent = Agent {
    project_code,
    modes: &[Mode {
        support: Support {
            kind: ProviderKind::Sdk,
            features: &[Streaming, Approvals, FileDiffs, Model, Resume, ThinkingLevel, Mcp, Images],
            levels: &Level::ALL,
            extensions: &[],
        },
        launch: |launch| Ok(Box::new(Acp::new(launch, Dialect::Standard))),
    }],
    ..Agent::UNKNOWN
};

/// An unknown agent could read any hidden folder, so look for the files that agents commonly use.
fn project_code(folder: &Path) -> Vec<PathBuf> {
    const FILES: &[&str] =
        &["settings.json", "settings.local.json", "config.toml", "hooks.json", "mcp.json"];
    let may_be_an_agents = |name: &str| name.starts_with('.') && name != ".vscode";
    let names_code = |file: &PathBuf| {
        let text = crate::config::read_text(file).unwrap_or_default();
        ["hooks", "mcpServers", "mcp_servers"].iter().any(|key| text.contains(key))
    };
    let mut files: Vec<_> = (fs::read_dir(folder).into_iter().flatten().flatten())
        .filter(|entry| may_be_an_agents(&entry.file_name().to_string_lossy()))
        .flat_map(|entry| existing(&entry.path(), FILES))
        .filter(|file| file.is_file() && names_code(file))
        .chain(existing(folder, &[".mcp.json"]))
        .collect();
    files.sort();
    files
}
