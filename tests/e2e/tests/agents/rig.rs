//! One provider, its real CLI, a scripted model and a throwaway home.

use std::path::PathBuf;
use std::sync::{Arc, Once};
use std::{env, fs};

use agentabi_ir::{
    Capabilities, Event, Fold, Level, PermissionRequest, ProviderKind, RunResult, Status, Task,
};
use agentabi_providers::{Controls, Registry, Session};
use agentabi_testkit::{Home, Model, PATIENCE, Reply, ToolCall, paths};
use futures::StreamExt;
use serde_json::{Value, json};

pub struct Rig {
    pub agent: &'static str,
    pub kind: ProviderKind,
    pub model: Model,
    pub home: Home,
    pub registry: Arc<Registry>,
}

#[derive(Debug)]
pub struct Outcome {
    pub events: Vec<Event>,
    pub result: RunResult,
}

impl Rig {
    pub fn new(agent: &'static str, kind: ProviderKind) -> Self {
        clear_environment();
        let model = Model::start([]);
        let mut home = Home::new(&model);
        // Every test starts the same bundles, and compiling them is most of a start.
        let cache = paths::repository().join("target/tmp/node-cache");
        home.env.insert("NODE_COMPILE_CACHE".into(), cache.display().to_string());
        if agent == "qwen" {
            add_qwen(&home, &model);
        }
        home.configure(json!({"agents": {agent: {"env": home.env}}}));
        let registry = Arc::new(Registry::new(serde_json::from_value(home.settings()).unwrap()));
        Self { agent, kind, model, home, registry }
    }

    pub fn is(&self, agent: &str, kind: ProviderKind) -> bool {
        (self.agent, self.kind) == (agent, kind)
    }

    pub fn configure(&self, overlay: Value) {
        self.home.configure(overlay);
        self.registry.configure(serde_json::from_value(self.home.settings()).unwrap());
    }

    pub async fn capabilities(&self) -> Capabilities {
        let providers = self.registry.report(self.agent).await.providers;
        providers.into_iter().find(|provider| provider.kind == self.kind).unwrap().capabilities
    }

    pub fn task(&self, prompt: &str, level: Level) -> Task {
        let mut task = Task {
            agent: Some(self.agent.into()),
            prefer: Some(self.kind),
            working_dir: Some(self.home.project.clone()),
            ..Task::new(prompt)
        };
        task.permissions.level = Some(level);
        task
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.project.join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        self.home.write(self.path(name), content)
    }

    pub fn read(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.path(name)).ok()
    }

    /// The names in the project, sorted.
    pub fn files(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.home.project).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Merges `overlay` into one of the agent's own JSON config files.
    pub fn add_to(&self, file: &str, overlay: Value) {
        let text = fs::read_to_string(self.home.path.join(file)).unwrap();
        let mut config = serde_json::from_str(&text).unwrap();
        agentabi_testkit::merge(&mut config, overlay);
        self.home.write(file, config.to_string());
    }

    /// A call of the shell that is complete even if the tool is withheld, so that only a refusal
    /// can stop it. Codex asks only to leave its sandbox.
    pub fn command(&self, command: &str) -> ToolCall {
        let (name, input) = match self.agent {
            "codex" => {
                let permissions = "require_escalated";
                (
                    "exec_command",
                    json!({"cmd": command, "sandbox_permissions": permissions, "justification": "j"}),
                )
            }
            "droid" => (
                "Execute",
                json!({"command": command, "summary": "s", "riskLevel": "low", "riskLevelReason": "r"}),
            ),
            "claude_code" => ("Bash", json!({"command": command})),
            "gemini_cli" | "qwen" => ("run_shell_command", json!({"command": command})),
            _ => ("bash", json!({"command": command})),
        };
        ToolCall::new(name, input)
    }

    pub fn edit(&self, name: &str, old: &str, new: &str) -> Reply {
        let path = self.path(name);
        match self.agent {
            "qwen" => Reply::tool(
                "edit",
                json!({"file_path": path, "old_string": old, "new_string": new}),
            ),
            _ => Reply::edit(path, old, new),
        }
    }

    /// Everything that the model was sent in its turns, as JSON text.
    pub fn sent(&self) -> String {
        self.model.turns().iter().map(|turn| turn.body.to_string()).collect()
    }

    pub async fn run(&self, task: Task) -> Outcome {
        self.watch(task, |_, _| {}).await
    }

    pub async fn watch(&self, task: Task, on_event: impl FnMut(&Event, &Controls)) -> Outcome {
        watch(&self.registry, task, on_event).await
    }

    /// Asserts that this provider ran the task and that it ended with `status`.
    #[track_caller]
    pub fn assert_ended(&self, outcome: &Outcome, status: Status) {
        assert_eq!(outcome.result.status, status, "{outcome:#?}");
        assert_eq!(outcome.result.provider, self.kind, "{outcome:#?}");
    }

    /// Asserts success, on this provider or, if it `lacks` something, on the two-way one.
    #[track_caller]
    pub fn assert_done_or_moved(&self, outcome: &Outcome, lacks: bool) {
        if !lacks {
            return self.assert_ended(outcome, Status::Success);
        }
        assert_eq!(outcome.result.status, Status::Success, "{outcome:#?}");
        assert_eq!((self.kind, outcome.result.provider), (ProviderKind::Native, ProviderKind::Sdk));
        assert!(outcome.noticed("sdk"), "{outcome:#?}");
    }
}

pub async fn watch(
    registry: &Arc<Registry>,
    task: Task,
    mut on_event: impl FnMut(&Event, &Controls),
) -> Outcome {
    let mut run = Session::on(Arc::clone(registry)).stream(task);
    let (controls, mut fold, mut events) = (run.controls(), Fold::default(), Vec::new());
    let follow = async {
        while let Some(batch) = run.next().await {
            for event in batch {
                on_event(&event, &controls);
                fold.push(&event);
                events.push(event);
            }
        }
    };
    let in_time = tokio::time::timeout(PATIENCE, follow).await.is_ok();
    assert!(in_time, "the run never ended: {events:#?}");
    let outcome = Outcome { events, result: fold.finish(0) };
    outcome.assert_well_formed();
    outcome
}

impl Outcome {
    pub fn noticed(&self, text: &str) -> bool {
        self.events
            .iter()
            .any(|event| matches!(event, Event::Notice { text: notice } if notice.contains(text)))
    }

    pub fn requests(&self) -> Vec<&PermissionRequest> {
        let requests = self.events.iter().filter_map(|event| match event {
            Event::PermissionRequest(request) => Some(request),
            _ => None,
        });
        requests.collect()
    }

    /// Input and output tokens.
    pub fn tokens(&self) -> Option<(u64, u64)> {
        self.result.usage.map(|usage| (usage.input_tokens, usage.output_tokens))
    }

    /// The next task of the conversation, as the engine builds it.
    pub fn follow_up(&self, mut task: Task) -> Task {
        task.session_id = Some(self.result.session_id.clone().expect("the run had a session"));
        task.resume = Some(true);
        for event in &self.events {
            match event {
                Event::SessionEnd(end) => task.carry.clone_from(&end.carry),
                Event::PermissionResponse(response) => task.grants.extend(response.grant.clone()),
                _ => {}
            }
        }
        task
    }

    fn assert_well_formed(&self) {
        let ends = self.events.iter().position(|event| matches!(event, Event::SessionEnd(_)));
        assert_eq!(ends, Some(self.events.len() - 1), "{self:#?}");
        let (mut uses, mut results) = (Vec::new(), Vec::new());
        for event in &self.events {
            match event {
                Event::ToolUse(call) => uses.push(&call.tool_use_id),
                Event::ToolResult(result) => results.push(&result.tool_use_id),
                _ => {}
            }
        }
        uses.sort();
        results.sort();
        assert_eq!(uses, results, "each call has one result: {self:#?}");
    }
}

/// Agents inherit this process's environment, which may hold the user's own keys and folders.
fn clear_environment() {
    static CLEARED: Once = Once::new();
    CLEARED.call_once(|| {
        let ours = |name: &str| name.starts_with("AGENTABI_") || name.starts_with("RUST_");
        for (name, _) in env::vars_os().filter(|(name, _)| !ours(&name.to_string_lossy())) {
            // SAFETY: every test waits here before it starts anything that reads the environment.
            unsafe { env::remove_var(name) };
        }
        // SAFETY: as above.
        unsafe { env::set_var("HOME", paths::repository().join("target/tmp/agents-home")) };
    });
}

/// Qwen Code has no row: it is added by config alone, as a user would add it.
fn add_qwen(home: &Home, model: &Model) {
    let settings = json!({
        "security": {"auth": {"selectedType": "openai"}},
        "privacy": {"usageStatisticsEnabled": false},
        "memory": {"enableManagedAutoMemory": false},
        "model": {"generationConfig": {"modalities": {"image": true}}},
    });
    home.write(".qwen/settings.json", settings.to_string());
    home.configure(json!({"agents": {"qwen": {
        "protocol": "acp",
        "command": [paths::npm_command("qwen"), "--acp"],
        "env": {
            "OPENAI_API_KEY": "dummy",
            // Most of its tools are those of Gemini CLI, from which it was forked.
            "OPENAI_BASE_URL": format!("{}/v1", model.url_for("gemini_cli")),
            "OPENAI_MODEL": "m",
            "QWEN_CODE_NO_RELAUNCH": "true",
        },
    }}}));
}

pub fn calling(call: ToolCall) -> Reply {
    Reply { tools: vec![call], ..Default::default() }
}
