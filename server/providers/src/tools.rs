//! The one place that knows every vendor's tool names and input fields.

use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ToolKind {
    Command,
    Edit,
    Read,
    Search,
    Fetch,
    Subagent,
    Plan,
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolSummary {
    pub kind: ToolKind,
    /// The whole command, pattern or address.
    pub subject: Option<String>,
    pub paths: Vec<String>,
    /// Counted from 1.
    pub line: Option<u32>,
}

/// Names in lower case with no `_` or `-`. ACP's tool kinds are among them.
const NAMES: &[(ToolKind, &str)] = &[
    (ToolKind::Command, "bash shell powershell execute execcommand runshellcommand monitor"),
    (ToolKind::Edit, "edit write create multiedit notebookedit applypatch patch writefile replace"),
    (ToolKind::Edit, "delete move"),
    (ToolKind::Read, "read readfile readmanyfiles viewimage ls list listdirectory"),
    (ToolKind::Search, "search grep glob find grepsearch searchfilecontent"),
    (ToolKind::Fetch, "fetch webfetch fetchurl websearch googlewebsearch"),
    (ToolKind::Subagent, "agent task spawnagent invokeagent"),
    (ToolKind::Plan, "todowrite writetodos updateplan taskcreate taskupdate switchmode"),
    (ToolKind::Plan, "enterplanmode exitplanmode exitspecmode"),
];

const PATH_FIELDS: &[&str] =
    &["file_path", "filePath", "path", "notebook_path", "dir_path", "directory_path", "move_path"];

fn plain(name: &str) -> String {
    name.to_lowercase().replace(['_', '-'], "")
}

pub(crate) fn kind(tool_name: &str) -> ToolKind {
    let name = plain(tool_name);
    let row = NAMES.iter().find(|(_, names)| names.split(' ').any(|known| known == name));
    row.map_or(ToolKind::Other, |(kind, _)| *kind)
}

pub fn summarize(tool_name: &str, tool_input: &Value) -> ToolSummary {
    let kind = kind(tool_name);
    let subject_fields: &[&str] = match kind {
        ToolKind::Command => &["command", "cmd"],
        ToolKind::Search => &["pattern", "query"],
        ToolKind::Fetch => &["url", "query", "prompt"],
        ToolKind::Subagent | ToolKind::Plan => &["description", "subject", "prompt"],
        ToolKind::Edit | ToolKind::Read | ToolKind::Other => &[],
    };
    let subject = subject_fields.iter().find_map(|field| tool_input[field].as_str());
    // A tool that takes several files lists them under one of these.
    let lists = ["changes", "locations", "paths"].map(|field| tool_input[field].as_array());
    let holders: Vec<_> =
        std::iter::once(tool_input).chain(lists.into_iter().flatten().flatten()).collect();
    let mut paths: Vec<String> = (holders.iter())
        .flat_map(|&holder| PATH_FIELDS.iter().map(move |field| &holder[field]).chain([holder]))
        .filter(|_| tool_input.is_object() && kind != ToolKind::Command)
        .filter_map(|path| path.as_str().map(str::to_owned))
        .collect();
    paths.dedup();
    let line = (holders.iter())
        .flat_map(|holder| ["line", "offset", "start_line"].map(|field| holder[field].as_u64()))
        .find_map(|line| u32::try_from(line?).ok().filter(|&line| line > 0));
    ToolSummary { kind, subject: subject.map(str::to_owned), paths, line }
}

/// A call in a few words, for a notice.
pub(crate) fn describe(tool_name: &str, tool_input: &Value) -> String {
    let ToolSummary { subject, paths, .. } = summarize(tool_name, tool_input);
    match subject.or_else(|| paths.into_iter().next()) {
        Some(subject) => format!("{tool_name} `{subject}`"),
        None => tool_name.to_owned(),
    }
}

/// An entry of `allowed_tools` or `disallowed_tools`: `Name`, `Name(exact)` or `Name(prefix:*)`.
///
/// Any agent's name for running commands, or for editing, stands for every other's.
pub(crate) struct Rule<'a> {
    pub(crate) name: &'a str,
    pub(crate) pattern: Option<&'a str>,
}

impl<'a> Rule<'a> {
    pub(crate) fn parse(text: &'a str) -> Self {
        match text.trim().strip_suffix(')').and_then(|rule| rule.split_once('(')) {
            Some((name, pattern)) => Self { name, pattern: Some(pattern).filter(|it| *it != "*") },
            None => Self { name: text.trim(), pattern: None },
        }
    }

    pub(crate) fn names(&self, tool_name: &str) -> bool {
        let own = kind(self.name);
        plain(self.name) == plain(tool_name)
            || (matches!(own, ToolKind::Command | ToolKind::Edit) && own == kind(tool_name))
            || self.name.strip_suffix('*').is_some_and(|prefix| tool_name.starts_with(prefix))
            // `mcp__server` stands for all of that server's tools.
            || tool_name.strip_prefix(self.name).is_some_and(|rest| rest.starts_with("__"))
    }

    /// Whether the rule certainly covers the call, as one that allows must.
    pub(crate) fn covers(&self, tool_name: &str, tool: &ToolSummary) -> bool {
        let matches = |pattern: &str, text: &String| {
            let is_one_command =
                !text.contains([';', '&', '|', '<', '>', '$', '`', '(', '\n', '\r']);
            let rest = pattern.ends_with('*').then(|| text.strip_prefix(stem(pattern))).flatten();
            let is_prefix = rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(' '));
            pattern == text || (is_one_command && is_prefix)
        };
        let mut texts = tool.subject.iter().chain(&tool.paths).peekable();
        self.names(tool_name)
            && self.pattern.is_none_or(|pattern| {
                texts.peek().is_some() && texts.all(|text| matches(pattern, text))
            })
    }

    /// Whether the rule could cover the call, which is enough for one that forbids.
    pub(crate) fn may_cover(&self, tool_name: &str, tool: &ToolSummary) -> bool {
        let mut texts = tool.subject.iter().chain(&tool.paths).peekable();
        self.names(tool_name)
            && self.pattern.is_none_or(|pattern| {
                let parts = || stem(pattern).trim_start_matches("./").split('*');
                texts.peek().is_none() || texts.any(|text| parts().all(|part| text.contains(part)))
            })
    }
}

pub(crate) fn stem(pattern: &str) -> &str {
    pattern.trim_end_matches('*').trim_end_matches([':', ' '])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_vendors_shell_is_a_command() {
        for name in ["Bash", "shell", "run_shell_command", "Execute"] {
            let summary = summarize(name, &json!({"command": "a\nb"}));
            assert_eq!(
                (summary.kind, summary.subject.unwrap()),
                (ToolKind::Command, "a\nb".into())
            );
        }
    }

    #[test]
    fn a_patch_names_every_file_it_touches() {
        let input = json!({"changes": [{"path": "a"}, {"path": "b", "move_path": "c"}]});
        assert_eq!(summarize("apply_patch", &input).paths, ["a", "b", "c"]);
    }

    #[test]
    fn an_mcp_tool_is_not_taken_for_a_built_in_one() {
        assert_eq!(summarize("mcp__files__read", &json!("text")).kind, ToolKind::Other);
    }
}
