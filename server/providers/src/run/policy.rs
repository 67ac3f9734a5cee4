//! Decides what an agent asks for, in the same way for every protocol.
//!
//! The agent only ever hears "yes, this once" or "no", so it has nothing to save.

use std::path::{Component, Path, PathBuf};

use agentabi_ir::{Level, PermissionRequest, Task};

use crate::tools::{Rule, ToolKind, ToolSummary, summarize};

/// An edit here can make git, an editor or an agent run code later, so it is always asked about.
pub(crate) const PROTECTED: &[&str] = &[
    ".git",
    ".agents",
    ".claude",
    ".codex",
    ".factory",
    ".gemini",
    ".mcp.json",
    ".opencode",
    ".pi",
    ".vscode",
    "opencode.json",
    "opencode.jsonc",
];

#[derive(Debug, PartialEq)]
pub(super) enum Verdict {
    Allow,
    /// With the reason, which both the user and the model are told.
    Deny(&'static str),
    /// With what `allow_always` would grant, if it is offered.
    Ask(Option<Grant>),
}

#[derive(Debug, PartialEq)]
pub(super) struct Grant {
    pub(super) key: String,
    pub(super) description: String,
}

pub(super) fn decide(task: &Task, request: &PermissionRequest) -> Verdict {
    let name = &request.tool_name;
    let tool = summarize(name, &request.tool_input);
    let level = task.level();
    let permissions = &task.permissions;
    if permissions.disallowed_tools.iter().any(|rule| Rule::parse(rule).may_cover(name, &tool)) {
        return Verdict::Deny("it is among the disallowed tools");
    }
    let only_looks = matches!(tool.kind, ToolKind::Read | ToolKind::Search | ToolKind::Fetch);
    if level == Level::Plan && !only_looks {
        return Verdict::Deny("this run is read-only");
    }
    let is_plain_edit = tool.kind == ToolKind::Edit
        && !tool.paths.is_empty()
        && tool.paths.iter().all(|path| is_ordinary_file(task, Path::new(path)));
    let grant = grant(request, &tool, is_plain_edit).filter(|_| !request.needs_user);
    let is_preapproved = (tool.kind != ToolKind::Edit || is_plain_edit)
        && permissions.allowed_tools.iter().any(|rule| Rule::parse(rule).covers(name, &tool));
    let is_allowed = level == Level::FullAuto
        || (is_plain_edit && matches!(level, Level::AcceptEdits | Level::Auto))
        || is_preapproved
        || grant.as_ref().is_some_and(|grant| task.grants.contains(&grant.key));
    if is_allowed && !request.needs_user {
        Verdict::Allow
    } else if level == Level::DontAsk {
        Verdict::Deny("this run denies whatever needs approval")
    } else {
        Verdict::Ask(grant)
    }
}

fn grant(request: &PermissionRequest, tool: &ToolSummary, is_plain_edit: bool) -> Option<Grant> {
    let name = &request.tool_name;
    let (key, description) = match (tool.kind, &tool.subject) {
        (ToolKind::Edit, _) if is_plain_edit => {
            ("edits".to_owned(), "every file edit in this folder".to_owned())
        }
        (ToolKind::Command, Some(command)) => {
            let folder = request.tool_input["cwd"].as_str().map(|it| format!("{it:?} "));
            (
                format!("command:{}{command}", folder.unwrap_or_default()),
                "this exact command".to_owned(),
            )
        }
        (ToolKind::Edit | ToolKind::Command | ToolKind::Plan, _) => return None,
        (ToolKind::Read | ToolKind::Search, _) if !tool.paths.is_empty() => {
            (format!("read:{:?}", tool.paths), format!("reading {}", tool.paths.join(", ")))
        }
        (ToolKind::Fetch, Some(address)) => {
            (format!("fetch:{address}"), "this exact address".to_owned())
        }
        _ => (format!("tool:{name}"), format!("every use of {name}")),
    };
    Some(Grant { key, description })
}

/// Whether `path`, with links followed, is in one of the task's folders and not protected.
fn is_ordinary_file(task: &Task, path: &Path) -> bool {
    // Some agents expand these prefixes, so the file would not be the one judged here.
    if path.to_string_lossy().starts_with(['~', '@']) || path.starts_with("file:") {
        return false;
    }
    let Some(path) = task.working_dir.as_ref().and_then(|cwd| resolve(&cwd.join(path))) else {
        return false;
    };
    let is_protected = |part: Component<'_>| {
        PROTECTED.iter().any(|name| part.as_os_str().eq_ignore_ascii_case(name))
    };
    (task.working_dir.iter().chain(&task.additional_dirs))
        .filter_map(|folder| path.strip_prefix(folder).ok())
        .any(|inside| !inside.components().any(is_protected))
}

/// Where a file that may not exist yet would be written, if that is certain.
fn resolve(path: &Path) -> Option<PathBuf> {
    if path.components().any(|part| part == Component::ParentDir) {
        return None;
    }
    let existing = path.ancestors().find(|ancestor| ancestor.symlink_metadata().is_ok())?;
    Some(dunce::canonicalize(existing).ok()?.join(path.strip_prefix(existing).ok()?))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn verdict(folder: &Path, permissions: Value, tool: &str, tool_input: Value) -> &'static str {
        let task = Task {
            working_dir: Some(dunce::canonicalize(folder).unwrap()),
            permissions: serde_json::from_value(permissions).unwrap(),
            grants: vec!["command:make".to_owned()],
            ..Task::default()
        };
        let needs_user = tool_input["needs_user"] == true;
        let request = PermissionRequest {
            tool_name: tool.into(),
            tool_input,
            needs_user,
            ..Default::default()
        };
        match decide(&task, &request) {
            Verdict::Allow => "allow",
            Verdict::Deny(_) => "deny",
            Verdict::Ask(_) => "ask",
        }
    }

    fn command(permissions: Value, command: &str) -> &'static str {
        verdict(Path::new("."), permissions, "shell", json!({ "command": command }))
    }

    #[test]
    fn each_level_treats_edits_and_commands_as_documented() {
        for (level, on_edit, on_command) in [
            ("plan", "deny", "deny"),
            ("default", "ask", "ask"),
            ("dont_ask", "deny", "deny"),
            ("accept_edits", "allow", "ask"),
            ("auto", "allow", "ask"),
            ("full_auto", "allow", "allow"),
        ] {
            let level = json!({ "level": level });
            let edit = verdict(Path::new("."), level.clone(), "Write", json!({"file_path": "a/b"}));
            assert_eq!((edit, command(level.clone(), "rm a")), (on_edit, on_command), "{level}");
        }
    }

    #[test]
    fn nothing_loosens_plan_or_a_disallowed_tool() {
        assert_eq!(command(json!({}), "make"), "allow");
        assert_eq!(command(json!({"level": "plan", "allowed_tools": ["Bash"]}), "make"), "deny");
        let permissions = json!({"level": "full_auto", "disallowed_tools": ["Bash(rm:*)"]});
        assert_eq!(command(permissions.clone(), "ls && rm a"), "deny");
        assert_eq!(command(permissions, "cargo fmt"), "allow");
    }

    #[test]
    fn an_allowed_prefix_does_not_cover_a_second_command() {
        for (text, expected) in [
            ("git log", "allow"),
            ("git log -3", "allow"),
            ("git logout", "ask"),
            ("git log; rm a", "ask"),
            ("git log $(rm a)", "ask"),
            ("git log >a", "ask"),
            ("git log \nrm a", "ask"),
        ] {
            assert_eq!(
                command(json!({"allowed_tools": ["Bash(git log:*)"]}), text),
                expected,
                "{text}"
            );
        }
    }

    #[test]
    fn a_rule_of_the_users_own_is_never_loosened() {
        let permissions = json!({"level": "full_auto", "allowed_tools": ["Bash"]});
        let input = json!({"command": "make", "needs_user": true});
        assert_eq!(verdict(Path::new("."), permissions, "Bash", input), "ask");
    }

    #[cfg(unix)]
    #[test]
    fn accepted_edits_stay_among_the_folders_ordinary_files() {
        let (folder, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        std::os::unix::fs::symlink(&outside, folder.path().join("out")).unwrap();
        std::os::unix::fs::symlink(outside.path().join("new"), folder.path().join("dangling"))
            .unwrap();
        for path in ["../a", "/a", "out/a", "dangling", "new/../../a", ".GIT/hooks/a", "~/.bashrc"]
        {
            let level = json!({"level": "accept_edits"});
            assert_eq!(
                verdict(folder.path(), level, "Edit", json!({"path": path})),
                "ask",
                "{path}"
            );
        }
    }
}
