//! Pi.

mod decoder;
mod rpc;

use std::collections::BTreeMap;
use std::path::PathBuf;

use agentabi_ir::text::wire_name;
use agentabi_ir::{Failure, Level, Payer, ProviderKind};
use serde_json::json;

use super::common::{self, Disallowed};
use crate::Feature::*;
use crate::Support;
use crate::driver::{Agent, Launch, Mode, Protocol};
use crate::run::PROTECTED;
use decoder::Decoder;

const TOOLS: &[&str] = &["bash", "powershell", "edit", "write", "read", "ls", "grep", "find"];
/// The title of the dialog through which the gate asks.
const APPROVAL: &str = "agentabi approval";
/// What the gate tells the model when it has nobody to ask.
const REFUSAL: &str = "Denied: this needs approval, and nobody can be asked.";

pub(super) static AGENT: Agent = Agent {
    id: "pi",
    title: "Pi",
    aliases: &[],
    program: "pi",
    install: "npm install -g @earendil-works/pi-coding-agent",
    sign_in: "pi auth login PROVIDER",
    oldest_version: "1.11.0",
    project_code: |folder| {
        common::existing(folder, &[".pi/settings.json", ".pi/mcp.json", ".pi/extensions"])
    },
    can_skip_project_code: true,
    account: None,
    modes: &[
        Mode {
            support: Support {
                kind: ProviderKind::Native,
                features: &[
                    Streaming,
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
                    Steering,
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
    let task = launch.task;
    launch.args(["--mode", "json", "--print"]);
    let mut allowed = common::preapproved(task, TOOLS)?;
    if task.level() == Level::FullAuto {
        allowed.push("*".to_owned());
    } else if common::accepts_edits(task) {
        allowed.extend(["edit", "write"].map(String::from));
    }
    let has_shell = allowed.iter().any(|tool| tool == "*" || tool == "bash");
    configure(launch, &allowed, has_shell, false)?;
    for image in common::image_files(launch)? {
        launch.args([format!("@{}", image.display())]);
    }
    Ok(Box::new(Decoder::new(launch, payers(launch))))
}

fn two_way(launch: &mut Launch<'_>) -> Result<Box<dyn Protocol>, Failure> {
    launch.args(["--mode", "rpc"]);
    configure(launch, &[], !matches!(launch.task.level(), Level::Plan | Level::DontAsk), true)?;
    Ok(Box::new(rpc::Rpc::new(Decoder::new(launch, payers(launch)))))
}

/// Pi takes no `--flag=value`.
fn configure(
    launch: &mut Launch<'_>,
    allowed: &[String],
    has_shell: bool,
    can_ask: bool,
) -> Result<(), Failure> {
    let task = launch.task;
    launch.args([if launch.is_trusted { "--approve" } else { "--no-approve" }]);
    let mut withheld = Disallowed::new(task, TOOLS, can_ask)?.tools;
    if task.level() == Level::Plan {
        withheld.extend(["bash", "powershell", "edit", "write"].map(String::from));
    }
    let options = [
        ("--model", task.model.clone()),
        ("--session", task.session_id.clone()),
        ("--thinking", task.thinking_level.map(wire_name)),
        ("--exclude-tools", Some(withheld.join(",")).filter(|tools| !tools.is_empty())),
        // By default it explores with the shell alone.
        ("--tools", (!has_shell).then(|| "+grep,+find,+ls".to_owned())),
    ];
    for (flag, value) in options {
        value.inspect(|value| launch.args([flag, value]));
    }
    for (flag, prompt) in [
        ("--system-prompt", &task.system_prompt),
        ("--append-system-prompt", &task.append_system_prompt),
    ] {
        if let Some(prompt) = prompt {
            let file = launch.file(&format!("{}.md", &flag[2..]), prompt)?;
            launch.args([flag.as_ref(), file.as_os_str()]);
        }
    }
    if task.ephemeral {
        launch.args(["--no-session"]);
    }
    let folders = task.working_dir.iter().chain(&task.additional_dirs);
    let settings = json!({
        "title": APPROVAL,
        "refusal": REFUSAL,
        "allowed": allowed,
        "protected": PROTECTED,
        "folders": folders.map(|folder| folder.to_string_lossy()).collect::<Vec<_>>(),
        "servers": common::mcp_servers(task).collect::<BTreeMap<_, _>>(),
    });
    launch.file("settings.json", settings.to_string())?;
    let gate = launch.file("gate.mjs", include_str!("gate.mjs"))?;
    launch.args(["--extension".as_ref(), gate.as_os_str()]);
    Ok(())
}

/// Who pays for each model provider that has a stored login. The others take a key.
fn payers(launch: &Launch<'_>) -> BTreeMap<String, Payer> {
    let folder = launch.var("PI_CODING_AGENT_DIR").map(PathBuf::from);
    let folder = folder.unwrap_or_else(|| launch.home().unwrap_or_default().join(".pi/agent"));
    common::payers(&folder.join("auth.json"))
}
