//! A throwaway home in which every agent talks to the scripted model and finds no real login.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Model, paths};

/// Each built-in agent's id and command.
pub const AGENTS: [(&str, &str); 6] = [
    ("claude_code", "claude"),
    ("codex", "codex"),
    ("gemini_cli", "gemini"),
    ("opencode", "opencode"),
    ("droid", "droid"),
    ("pi", "pi"),
];

/// Gemini's default model, `auto`, makes a routing request whose tokens count as the run's.
const GEMINI_MODEL: &str = "gemini-3.8-flash";

pub struct Home {
    /// The value of `HOME`.
    pub path: PathBuf,
    /// An empty, untrusted folder to work in.
    pub project: PathBuf,
    /// The whole environment: pass it after `env_clear`.
    pub env: BTreeMap<String, String>,
    _scratch: Option<TempDir>,
}

impl Home {
    /// A home whose agents talk to `model`. It is deleted when dropped.
    pub fn new(model: &Model) -> Self {
        let mut home = Self::without_model();
        home.connect(model);
        home
    }

    /// A home for tests that run only the replaying agent.
    pub fn without_model() -> Self {
        let scratch = paths::scratch();
        let home = Self::at(&scratch.path().join("home"), &scratch.path().join("project"));
        Self { _scratch: Some(scratch), ..home }
    }

    /// A home in folders that the caller chooses and deletes.
    pub fn at(path: &Path, project: &Path) -> Self {
        for folder in [&path.join("tmp"), project] {
            fs::create_dir_all(folder).unwrap();
        }
        let (path, project) = (path.canonicalize().unwrap(), project.canonicalize().unwrap());
        let tools = paths::tools().display().to_string();
        let search_path = format!("{tools}/npm/node_modules/.bin:{tools}/conda/bin:/usr/bin:/bin");
        let inside = |name: &str| path.join(name).display().to_string();
        let env = [
            ("HOME", path.display().to_string()),
            ("PATH", search_path.clone()),
            ("SHELL", "/bin/bash".to_owned()),
            ("LANG", "C.UTF-8".to_owned()),
            ("TMPDIR", inside("tmp")),
            ("XDG_CONFIG_HOME", inside(".config")),
            ("XDG_STATE_HOME", inside(".local/state")),
            ("XDG_DATA_HOME", inside(".local/share")),
            ("XDG_CACHE_HOME", inside(".cache")),
            ("GIT_CEILING_DIRECTORIES", hide_checkout(&project).display().to_string()),
        ];
        let env = env.map(|(name, value)| (name.to_owned(), value)).into();
        let home = Self { path, project, env, _scratch: None };
        // A login shell would otherwise replace PATH, and could find the user's own agents.
        home.write(".profile", format!("export PATH='{search_path}'\n"));
        for (agent, command) in AGENTS {
            home.configure(json!({"agents": {agent: {"command": [paths::npm_command(command)]}}}));
        }
        home
    }

    /// Points every agent at `model`, with dummy keys, and turns off their other traffic.
    pub fn connect(&mut self, model: &Model) {
        let api = |agent| format!("{}/v1", model.url_for(agent));
        let env = [
            ("ANTHROPIC_BASE_URL", &*model.url_for("claude_code")),
            ("ANTHROPIC_API_KEY", "dummy"),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("CLAUDE_CODE_MAX_RETRIES", "1"),
            ("SCRIPTED_KEY", "dummy"),
            ("GOOGLE_GEMINI_BASE_URL", &*model.url_for("gemini_cli")),
            ("GEMINI_API_KEY", "dummy"),
            ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
            ("OPENCODE_DISABLE_AUTOUPDATE", "1"),
            ("FACTORY_DROID_AUTO_UPDATE_ENABLED", "false"),
            ("PI_OFFLINE", "1"),
            // OpenCode installs its plugin library into each new config folder.
            ("npm_config_offline", "true"),
        ];
        self.env.extend(env.map(|(name, value)| (name.to_owned(), value.to_owned())));

        let codex = json!({
            "model": "gpt-5.5",
            "model_provider": "scripted",
            "analytics": {"enabled": false},
            "model_providers": {"scripted": {
                "name": "scripted",
                "base_url": api("codex"),
                "env_key": "SCRIPTED_KEY",
                "wire_api": "responses",
                "request_max_retries": 0,
                "stream_max_retries": 1,
            }},
        });
        self.write(".codex/config.toml", toml::to_string(&codex).unwrap());

        let gemini = json!({
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "model": {"name": GEMINI_MODEL},
            "privacy": {"usageStatisticsEnabled": false},
        });
        self.write(".gemini/settings.json", gemini.to_string());

        let opencode = json!({
            "$schema": "https://opencode.ai/config.json",
            "model": "mock/m",
            "provider": {"mock": {
                "npm": "@ai-sdk/openai-compatible",
                "options": {"baseURL": api("opencode"), "apiKey": "dummy"},
                "models": {"m": {
                    "reasoning": true,
                    "limit": {"context": 200_000, "output": 8000},
                    "modalities": {"input": ["text", "image"], "output": ["text"]},
                }},
            }},
        });
        self.write(".config/opencode/opencode.json", opencode.to_string());

        let droid = json!({"customModels": [{
            "model": "m",
            "displayName": "mock",
            "baseUrl": api("droid"),
            "apiKey": "dummy",
            "provider": "generic-chat-completion-api",
            "noImageSupport": false,
        }]});
        self.write(".factory/settings.json", droid.to_string());

        let pi = json!({"providers": {"mock": {
            "baseUrl": api("pi"),
            "api": "openai-completions",
            "apiKey": "dummy",
            "models": [{"id": "m", "reasoning": true, "input": ["text", "image"]}],
        }}});
        self.write(".pi/agent/models.json", pi.to_string());

        self.configure(json!({"agents": {
            "droid": {"model": "custom:mock-0"},
            "pi": {"model": "mock/m"},
        }}));
    }

    pub fn config_path(&self) -> PathBuf {
        self.path.join(".config/agentabi/config.toml")
    }

    /// What agentabi's config.toml holds.
    pub fn settings(&self) -> Value {
        toml::from_str(&fs::read_to_string(self.config_path()).unwrap_or_default()).unwrap()
    }

    /// Merges `overlay` into agentabi's config.toml.
    pub fn configure(&self, overlay: Value) {
        let mut settings = self.settings();
        merge(&mut settings, overlay);
        self.write(self.config_path(), toml::to_string(&settings).unwrap());
    }

    /// Makes the replaying agent play `steps` as `agent`: a built-in one, or else a new `ir` program.
    pub fn replay(&self, agent: &str, steps: Value) {
        let transcript = self.write(format!("{agent}.replay.json"), steps.to_string());
        let mut settings = json!({"command": [paths::binary("replay-agent"), transcript]});
        if AGENTS.iter().all(|(id, _)| *id != agent) {
            settings["protocol"] = json!("ir");
        }
        self.configure(json!({"agents": {agent: settings}}));
    }

    /// Writes a file, with its folders. A relative path is taken from the home.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// A command that runs in the project and sees only this home's environment.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.env).env("PWD", &self.project).current_dir(&self.project);
        command
    }

    pub fn agentabi(&self) -> Command {
        self.command(paths::binary("agentabi"))
    }
}

/// Scratch folders lie inside this checkout, which no agent may take for its project. An empty
/// `.git` stops those that search upwards by themselves; the ceiling that is returned stops git.
fn hide_checkout(project: &Path) -> &Path {
    fs::create_dir_all(project.with_file_name(".git")).unwrap();
    project.ancestors().nth(2).unwrap()
}

pub fn merge(base: &mut Value, overlay: Value) {
    match (base, overlay) {
        (Value::Object(base), Value::Object(overlay)) => {
            for (key, value) in overlay {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, overlay) => *base = overlay,
    }
}
