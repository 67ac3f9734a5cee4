//! One task with the real Codex CLI and the scripted model, in a scratch project.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::shell::{Run, built, command, path, search_path};
use crate::tools;

const PROMPT: &str = "Why does this print the wrong total? Fix it.";
const FILE: &str = "total.sh";
const DISCLOSURE: &str = "Demo: the agent is the real Codex CLI; its model is a script on loopback, so no account is used.";

pub fn run() -> Result<()> {
    command("cargo build --locked --package agentabi --package agentabi-testkit").run()?;
    let tools = path("target/demo/tools");
    install_codex(&tools.join("npm"))?;
    let in_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
    let neovim = if in_terminal { find_neovim(&tools.join("conda"))? } else { None };

    let scratch = path("target/demo/scratch");
    tools::remove_folder(&scratch)?;
    let environment = start_model(&scratch.join("home"), &tools)?;
    let project = scratch.join("project");
    fs::copy(path("tests/xtask/demo").join(FILE), project.join(FILE))?;

    println!("{DISCLOSURE}\nProject: {}\nPrompt: {PROMPT}\n", project.display());
    let mut demo = neovim.map_or_else(on_command_line, in_neovim)?;
    let terminal = env::vars().filter(|(name, _)| name.contains("TERM"));
    demo.env_clear().envs(environment).envs(terminal).current_dir(project);
    demo.stdin(Stdio::inherit()).run()
}

fn on_command_line() -> Result<Command> {
    let mut agentabi = Command::new(built("debug")?.join("agentabi"));
    agentabi.args(["run", "--agent", "codex", "--level", "accept_edits", "--tree"]);
    agentabi.args(["--file", FILE, PROMPT]);
    Ok(agentabi)
}

fn in_neovim(neovim: PathBuf) -> Result<Command> {
    let mut neovim = Command::new(neovim);
    let plugin = path("editors/nvim");
    neovim.args(["--clean", "-n", FILE, "--cmd"]);
    neovim.arg(format!("lua vim.opt.runtimepath:prepend([[{}]])", plugin.display()));
    neovim.arg(format!("+%AgentRun codex {PROMPT}"));
    neovim.arg(format!("+let &showtabline = 2 | let &tabline = '{DISCLOSURE} :qa quits.'"));
    Ok(neovim)
}

fn install_codex(folder: &Path) -> Result<()> {
    let pins: Value = serde_json::from_str(&tools::pins("package.json")?)?;
    let version = pins["dependencies"]["@openai/codex"].as_str().context("Codex is not pinned")?;
    tools::once(folder, version, || {
        fs::create_dir_all(folder)?;
        tools::npm(&format!("install --prefix . --no-save @openai/codex@{version}"), folder)
    })
}

/// The user's own Neovim if it is new enough, or else the pinned one if it can be installed.
fn find_neovim(prefix: &Path) -> Result<Option<PathBuf>> {
    let mut own = command("nvim --clean --headless");
    if own.args(["+if !has('nvim-0.11') | cquit | endif", "+quit"]).read().is_ok() {
        return Ok(Some(own.get_program().into()));
    }
    if which::which("micromamba").is_err() {
        println!("Neither Neovim 0.11 nor micromamba is on PATH, so the demo runs right here.");
        return Ok(None);
    }
    let pins = tools::pins("conda.txt")?;
    let pin = pins.lines().find(|line| line.starts_with("nvim=")).context("nvim is not pinned")?;
    tools::conda(prefix, pin, &[])?;
    Ok(Some(prefix.join("bin/nvim")))
}

/// Returns the environment in which Codex uses the model. The model ends with this process.
fn start_model(home: &Path, tools: &Path) -> Result<BTreeMap<String, String>> {
    let model = Command::new(built("debug")?.join("scripted-model"))
        .args(["--script".as_ref(), path("tests/xtask/demo/script.json").as_path()])
        .args(["--home".as_ref(), home])
        .env("AGENTABI_TOOLS", tools)
        .stdout(Stdio::piped())
        .spawn()?;
    let mut line = String::new();
    BufReader::new(model.stdout.context("the model has no output")?).read_line(&mut line)?;
    let mut started: Value = serde_json::from_str(&line).context("the model did not start")?;
    let mut environment: BTreeMap<String, String> = serde_json::from_value(started["env"].take())?;
    // Neovim finds the server on PATH, and Codex's launcher finds the user's `node` there.
    let folders = format!("{}:{}", built("debug")?.display(), search_path().display());
    environment.insert("PATH".to_owned(), folders);
    Ok(environment)
}
