//! The parts of the user's own Codex config that our flags would otherwise loosen. Never written.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use crate::config;
use crate::driver::Launch;
use crate::json::Json;

pub(super) struct UserConfig {
    pub(super) home: PathBuf,
    values: Value,
}

impl UserConfig {
    /// A config that cannot be read is left for Codex to complain about.
    pub(super) fn read(launch: &Launch<'_>) -> Self {
        let home = launch.var("CODEX_HOME").map(PathBuf::from);
        let home = home.unwrap_or_else(|| launch.home().unwrap_or_default().join(".codex"));
        Self { values: config::parse(&home.join("config.toml")).unwrap_or_default(), home }
    }

    /// What the user has told Codex about `folder`, or the nearest folder above it.
    pub(super) fn trusts(&self, folder: &Path) -> Option<bool> {
        let projects = &self.values["projects"];
        let level =
            folder.ancestors().find_map(|it| projects[it.to_str()?]["trust_level"].as_str());
        level.map(|level| level == "trusted")
    }

    /// A command that one of these rules allows runs outside the sandbox, without asking.
    pub(super) fn has_command_rules(&self, cwd: &Path) -> bool {
        let folders =
            cwd.ancestors().map(|folder| folder.join(".codex")).chain([self.home.clone()]);
        folders.filter_map(|it| it.join("rules").read_dir().ok()).any(|mut it| it.next().is_some())
    }

    /// The user's permission profile, with its file rules kept and its base replaced by `base`.
    ///
    /// Naming a sandbox mode would drop that profile, and with it the paths that may not be read.
    pub(super) fn profile(&self, base: &str, is_read_only: bool) -> Option<Value> {
        let profile = |name: &Value| self.values["permissions"].get(name.text());
        let own = profile(&self.values["default_permissions"])?;
        let lineage: Vec<_> =
            std::iter::successors(Some(own), |it| profile(&it["extends"])).take(16).collect();
        let rules = lineage.iter().rev().filter_map(|it| it["filesystem"].as_object()).flatten();
        let mut files = Value::Object(
            rules.map(|(path, rule)| (path.clone(), rule.clone())).collect::<Map<_, _>>(),
        );
        if is_read_only {
            forbid_writes(&mut files);
        }
        // One that extends no built-in profile can read only what it lists.
        Some(match lineage.last()?["extends"].as_str() {
            Some(_) => json!({"extends": base, "filesystem": files}),
            None => json!({ "filesystem": files }),
        })
    }
}

fn forbid_writes(rule: &mut Value) {
    match rule {
        Value::Object(rules) => rules.values_mut().for_each(forbid_writes),
        _ if *rule == "write" => *rule = "read".into(),
        _ => {}
    }
}
