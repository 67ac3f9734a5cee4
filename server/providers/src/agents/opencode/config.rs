//! Reads OpenCode's config as OpenCode does, since what we add must build on it.

use std::path::{Path, PathBuf};

use crate::agents::common::existing;
use crate::agents::common::json::{self, Ordered};
use crate::driver::Launch;

const FILES: &[&str] = &["opencode.json", "opencode.jsonc"];
const NESTED_FILES: &[&str] = &[".opencode/opencode.json", ".opencode/opencode.jsonc"];

/// Any other key can start a program, or send the user's files or keys elsewhere.
const HARMLESS_KEYS: &[&str] =
    &["$schema", "model", "small_model", "permission", "tools", "compaction", "watcher", "theme"];

pub(super) fn project_code(folder: &Path) -> Vec<PathBuf> {
    let is_harmless = |file: &PathBuf| {
        json::read::<Ordered>(file)
            .is_some_and(|config| config.entries().all(|(key, _)| HARMLESS_KEYS.contains(&key)))
    };
    let mut files = existing(folder, &[FILES, NESTED_FILES].concat());
    files.retain(|file| !is_harmless(file));
    for kind in ["plugin", "tool", "agent", "mode", "command"] {
        let folders = existing(&folder.join(".opencode"), &[kind, &format!("{kind}s")]);
        let entries = folders.into_iter().flat_map(std::fs::read_dir).flatten().flatten();
        // One name says enough about a folder.
        files.extend(entries.map(|entry| entry.path()).min());
    }
    files
}

/// The config that the user passes in the environment, to which ours is added.
pub(super) fn inline(launch: &Launch<'_>) -> Ordered {
    let parsed = |name| json::parse::<Ordered>(&launch.var(name)?);
    let mut config = parsed("OPENCODE_CONFIG_CONTENT").unwrap_or_default();
    if let Some(rules) = parsed("OPENCODE_PERMISSION") {
        config.set(&["permission"], rules);
    }
    config
}

/// The user's and the project's config, merged. A file that does not parse is OpenCode's to report.
pub(super) fn load(launch: &Launch<'_>) -> Ordered {
    let home = launch.home().unwrap_or_default();
    let global = launch.var("XDG_CONFIG_HOME").map_or_else(|| home.join(".config"), PathBuf::from);
    let mut project: Vec<_> = launch.cwd().ancestors().collect();
    if let Some(root) = project.iter().position(|folder| folder.join(".git").exists()) {
        project.truncate(root + 1);
    }
    let mut files = existing(&global.join("opencode"), &[&["config.json"], FILES].concat());
    files.extend(launch.var("OPENCODE_CONFIG").map(PathBuf::from));
    files.extend(project.iter().rev().flat_map(|folder| existing(folder, FILES)));
    files.extend(project.iter().chain([&&*home]).flat_map(|folder| existing(folder, NESTED_FILES)));
    files.extend(
        launch.var("OPENCODE_CONFIG_DIR").iter().flat_map(|it| existing(Path::new(it), FILES)),
    );

    let layers = files.iter().filter_map(|file| json::read(file)).chain([inline(launch)]);
    let mut config = Ordered::default();
    layers
        .filter(|layer| matches!(layer, Ordered::Object(_)))
        .for_each(|layer| config.merge(layer));
    config
}

pub(super) fn primary_agent(config: &Ordered) -> &str {
    config.text(&["default_agent"]).unwrap_or("build")
}
