//! A task's fields as command-line options.

use agentabi_engine::config;
use agentabi_ir::{Level, Permissions, ProviderKind, Task, ThinkingLevel, text::wire_name};
use anyhow::Context;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::Serialize;
use std::path::{self, PathBuf};

/// What an agent may do. These come only from the command line, never from a file.
#[derive(clap::Args)]
#[command(next_help_heading = "Permissions")]
pub struct PermissionOptions {
    /// What may be done without asking [default: default, which asks in a terminal and otherwise denies]
    #[arg(long, short, value_parser = one_of(&Level::ALL))]
    level: Option<Level>,
    /// Approve a tool in advance
    #[arg(long, value_name = "TOOL")]
    allow: Vec<String>,
    /// Forbid a tool
    #[arg(long, value_name = "TOOL")]
    deny: Vec<String>,
    /// Require the agent's sandbox, or let full_auto leave it
    #[arg(long, value_name = "BOOL")]
    sandbox: Option<bool>,
    /// Add to the agent's environment
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    env: Vec<(String, String)>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Task")]
pub struct TaskOptions {
    /// claude, codex, gemini, opencode, droid, pi, or one from the config
    #[arg(long, short)]
    agent: Option<String>,
    /// Try this provider first
    #[arg(long, value_parser = one_of(&[ProviderKind::Native, ProviderKind::Sdk]))]
    prefer: Option<ProviderKind>,
    /// The model, as the agent names it
    #[arg(long, short)]
    model: Option<String>,
    /// How hard the model thinks
    #[arg(long, value_name = "LEVEL", value_parser = one_of(&ThinkingLevel::ALL))]
    thinking: Option<ThinkingLevel>,
    /// Work in this folder
    #[arg(long, short = 'C', value_name = "DIR")]
    working_dir: Option<PathBuf>,
    /// Send a text file or an image with the prompt
    #[arg(long, short, value_name = "FILE")]
    file: Vec<PathBuf>,
    /// Let the agent use another folder too
    #[arg(long, value_name = "DIR")]
    add_dir: Vec<PathBuf>,
    /// Stop after this long
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<f64>,
    /// Stop after this many model turns
    #[arg(long, value_name = "N")]
    max_turns: Option<u32>,
    /// Replace the agent's system prompt
    #[arg(long, value_name = "TEXT")]
    system_prompt: Option<String>,
    /// Add to the agent's system prompt
    #[arg(long, value_name = "TEXT")]
    append_system_prompt: Option<String>,
    /// A JSON file with "mcpServers"
    #[arg(long, value_name = "FILE")]
    mcp_config: Option<PathBuf>,
    /// A JSON Schema that the answer must follow
    #[arg(long, value_name = "FILE")]
    output_schema: Option<PathBuf>,
    /// Resume one of the agent's own sessions
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Keep the run out of the history, ours and the agent's
    #[arg(long)]
    ephemeral: bool,
    #[command(flatten)]
    permissions: PermissionOptions,
}

/// Parses a variant by its name on the wire, also with `-` for `_`.
pub fn one_of<T: Copy + Serialize + Send + Sync + 'static>(
    variants: &'static [T],
) -> impl TypedValueParser<Value = T> {
    let spelled = |variant| {
        clap::builder::PossibleValue::new(wire_name(variant))
            .alias(wire_name(variant).replace('_', "-"))
    };
    PossibleValuesParser::new(variants.iter().map(spelled)).try_map(move |name| {
        variants
            .iter()
            .copied()
            .find(|variant| wire_name(variant) == name.replace('-', "_"))
            .ok_or("unknown value")
    })
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .ok_or("write it as NAME=VALUE")
}

impl PermissionOptions {
    /// A task that has only these options.
    pub fn task(self) -> Task {
        let permissions = Permissions {
            level: self.level,
            allowed_tools: self.allow,
            disallowed_tools: self.deny,
            sandbox: self.sandbox,
        };
        Task { permissions, env: self.env.into_iter().collect(), ..Task::default() }
    }
}

impl TaskOptions {
    /// Paths are taken from the current folder, as the shell completed them.
    pub fn task(self, prompt: String) -> anyhow::Result<Task> {
        let absolute =
            |paths: Vec<PathBuf>| paths.iter().map(path::absolute).collect::<Result<Vec<_>, _>>();
        let json = |path: PathBuf| {
            serde_json::from_str(&config::read_text(&path)?)
                .with_context(|| format!("{} is not valid JSON", path.display()))
        };
        Ok(Task {
            prompt,
            agent: self.agent,
            prefer: self.prefer,
            model: self.model,
            thinking_level: self.thinking,
            working_dir: self.working_dir,
            files: absolute(self.file)?,
            additional_dirs: absolute(self.add_dir)?,
            timeout: self.timeout,
            max_turns: self.max_turns,
            system_prompt: self.system_prompt,
            append_system_prompt: self.append_system_prompt,
            mcp_config: self.mcp_config.map(json).transpose()?,
            output_schema: self.output_schema.map(json).transpose()?,
            resume: self.session.is_some().then_some(true),
            session_id: self.session,
            ephemeral: self.ephemeral,
            ..self.permissions.task()
        })
    }
}
