//! What the modules of several agents share.

pub(super) mod json;
pub(super) mod redirects;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use agentabi_ir::{
    Answer, Attachment, Choice, Decision, ErrorKind, Event, Failure, FileAction, FileDiff, Level,
    Payer, PlanEntry, PlanStatus, Task, ThinkingLevel, Usage,
};
use serde_json::{Value, json};

use crate::driver::{Output, failure};
use crate::json::Json;
use crate::run::AUTOMATIC_DENIAL;
use crate::tools::{self, Rule, ToolKind};

/// Those of `names` that exist in `folder`.
pub(super) fn existing(folder: &Path, names: &[&str]) -> Vec<PathBuf> {
    names.iter().map(|name| folder.join(name)).filter(|path| path.exists()).collect()
}

/// Moves the task along the chain.
pub(super) fn unfit(reason: impl Into<String>) -> Failure {
    Failure::new(ErrorKind::Unsupported, reason)
}

pub(super) fn accepts_edits(task: &Task) -> bool {
    matches!(task.level(), Level::AcceptEdits | Level::Auto)
}

/// For a program that expands `@path` anywhere in its only input.
pub(super) fn reject_mentions(task: &Task) -> Result<(), Failure> {
    if texts(task).any(|(_, text)| text.contains('@')) {
        return Err(unfit("In one-shot mode, an `@` in the attached text would read other files."));
    }
    Ok(())
}

/// The label and the text of each text attachment.
pub(super) fn texts(task: &Task) -> impl Iterator<Item = (&str, &str)> {
    task.attachments.iter().filter_map(|attachment| match attachment {
        Attachment::Text { label, text } => Some((label.as_str(), text.as_str())),
        Attachment::Image { .. } => None,
    })
}

/// The MIME type and the base64 data of each image.
pub(super) fn images(task: &Task) -> impl Iterator<Item = (&str, &str)> {
    task.attachments.iter().filter_map(|attachment| match attachment {
        Attachment::Image { mime, data, .. } => Some((mime.as_str(), data.as_str())),
        Attachment::Text { .. } => None,
    })
}

/// Writes the task's images to files, for a program that takes them only by path.
pub(super) fn image_files(launch: &mut crate::driver::Launch<'_>) -> Result<Vec<PathBuf>, Failure> {
    use base64::Engine;
    let task = launch.task;
    let write = |(index, (mime, data)): (usize, (&str, &str))| {
        let bytes = (base64::prelude::BASE64_STANDARD.decode(data))
            .map_err(|error| Failure::invalid(format!("An image is not valid base64: {error}.")))?;
        let kind = ["jpeg", "gif", "webp"].into_iter().find(|kind| mime.ends_with(kind));
        launch.file(&format!("image{index}.{}", kind.unwrap_or("png")), bytes)
    };
    images(task).enumerate().map(write).collect()
}

/// `disallowed_tools` in one agent's own names.
#[derive(Default)]
pub(super) struct Disallowed {
    pub(super) tools: Vec<String>,
    /// What the commands begin with that rules such as `Bash(rm:*)` forbid.
    pub(super) commands: Vec<String>,
}

impl Disallowed {
    /// A rule with a pattern is judged when the agent asks, so it needs an agent that `can_ask`.
    pub(super) fn new(task: &Task, known: &[&str], can_ask: bool) -> Result<Self, Failure> {
        let mut disallowed = Self::default();
        for text in &task.permissions.disallowed_tools {
            let rule = Rule::parse(text);
            match (rule.pattern, tools::kind(rule.name)) {
                (None, _) => disallowed.tools.extend(own_names(&rule, known)),
                (Some(pattern), ToolKind::Command) if can_ask => {
                    disallowed.commands.push(tools::stem(pattern).to_owned());
                }
                _ => {
                    return Err(unfit(format!(
                        "`{text}` cannot be enforced here. Disallow all of `{}` instead.",
                        rule.name
                    )));
                }
            }
        }
        Ok(disallowed)
    }
}

/// The tools among `known` that `rule` names, else those of its kind, else its name as it is.
fn own_names(rule: &Rule<'_>, known: &[&str]) -> Vec<String> {
    let kind = tools::kind(rule.name);
    let having = |test: &dyn Fn(&str) -> bool| {
        let names = known.iter().filter(|name| test(name)).map(|&name| name.to_owned());
        Some(names.collect::<Vec<_>>()).filter(|names| !names.is_empty())
    };
    having(&|name| rule.names(name))
        .or_else(|| having(&|name| kind != ToolKind::Other && tools::kind(name) == kind))
        .unwrap_or_else(|| vec![rule.name.to_owned()])
}

/// `allowed_tools` in the own names of an agent that cannot ask, and so cannot judge a pattern.
pub(super) fn preapproved(task: &Task, known: &[&str]) -> Result<Vec<String>, Failure> {
    let rules = task.permissions.allowed_tools.iter().filter(|_| task.level() != Level::Plan);
    let names = rules.map(|text| match Rule::parse(text) {
        Rule { pattern: Some(_), .. } => {
            Err(unfit(format!("One-shot mode cannot judge `{text}`.")))
        }
        rule => Ok(own_names(&rule, known)),
    });
    Ok(names.collect::<Result<Vec<_>, _>>()?.concat())
}

/// For a protocol whose denials carry no words: the user's reason follows as a prompt.
pub(super) fn pass_on_reason(answer: &Answer, out: &mut Output) {
    let reason = answer.message.as_deref().map(str::trim).unwrap_or_default();
    if answer.decision() == Decision::Deny
        && !reason.is_empty()
        && !reason.starts_with(AUTOMATIC_DENIAL)
    {
        out.follow_up(format!("I denied that tool call: {reason}"));
    }
}

/// The notice for a call that a one-shot agent refused because it needed a yes.
pub(super) fn unasked(tool: &str, input: &Value) -> String {
    let call = agentabi_ir::text::one_line(&tools::describe(tool, input), 200);
    format!("Denied {call}: the native provider cannot ask.")
}

/// Who pays for each model provider in a file of logins. Only the kind of each login is kept.
pub(super) fn payers(file: &Path) -> BTreeMap<String, Payer> {
    #[derive(serde::Deserialize)]
    struct Login {
        r#type: String,
    }
    let logins: BTreeMap<String, Login> = json::read(file).unwrap_or_default();
    let payer =
        |login: Login| if login.r#type == "oauth" { Payer::Subscription } else { Payer::ApiKey };
    logins.into_iter().map(|(provider, login)| (provider, payer(login))).collect()
}

pub(super) fn mcp_servers(task: &Task) -> impl Iterator<Item = (&String, &Value)> {
    let servers = task.mcp_config.as_ref().and_then(|config| config["mcpServers"].as_object());
    servers.into_iter().flatten()
}

/// `mcp__server__tool` or `mcp__server` for an agent that joins the parts with one underscore.
pub(super) fn mcp_name(prefix: &str, tool: &str) -> String {
    match tool.strip_prefix("mcp__").map(|rest| rest.split_once("__").unwrap_or((rest, "*"))) {
        Some((server, tool)) => format!("{prefix}{server}_{tool}"),
        None => tool.to_owned(),
    }
}

/// A server as ACP lists it.
pub(super) fn listed_mcp_server(name: &str, server: &Value) -> Value {
    let pairs = |key: &str| -> Vec<Value> {
        let entries = server[key].as_object().into_iter().flatten();
        entries.map(|(name, value)| json!({"name": name, "value": value})).collect()
    };
    match server["url"].owned_text() {
        Some(url) => {
            let kind = if server["type"] == "sse" { "sse" } else { "http" };
            json!({"type": kind, "name": name, "url": url, "headers": pairs("headers")})
        }
        None => json!({
            "name": name,
            "command": server["command"],
            "args": server["args"].list(),
            "env": pairs("env"),
        }),
    }
}

/// The names that agents have for a level, the most exact first.
fn efforts(level: ThinkingLevel) -> &'static [&'static str] {
    match level {
        ThinkingLevel::Off => &["off", "none", "minimal"],
        ThinkingLevel::Low => &["low"],
        ThinkingLevel::Medium => &["medium"],
        ThinkingLevel::High => &["high"],
        ThinkingLevel::Max => &["max", "xhigh", "high"],
    }
}

pub(super) fn effort(level: ThinkingLevel, offered: &[&str]) -> Option<&'static str> {
    efforts(level).iter().copied().find(|name| offered.contains(name))
}

pub(super) fn thinking_levels(offered: &[&str]) -> Vec<ThinkingLevel> {
    ThinkingLevel::ALL.into_iter().filter(|&level| effort(level, offered).is_some()).collect()
}

pub(super) const NO_SUCH_EFFORT: &str = "This model does not take that `thinking_level`: ignored.";

pub(super) fn choices(entries: &[Value], id: &str, label: &str) -> Vec<Choice> {
    let choice = |entry: &Value| {
        let id = entry[id].owned_text()?;
        let label = entry[label].owned_text().unwrap_or_else(|| id.clone());
        Some(Choice { id, label, description: entry["description"].owned_text() })
    };
    entries.iter().filter_map(choice).collect()
}

pub(super) fn plan_status(status: &str) -> PlanStatus {
    match status {
        "in_progress" => PlanStatus::InProgress,
        "completed" | "cancelled" => PlanStatus::Completed,
        _ => PlanStatus::Pending,
    }
}

pub(super) fn plan(items: &[Value]) -> Event {
    let entry = |item: &Value| PlanEntry {
        text: item["content"]
            .owned_text()
            .or_else(|| item["description"].owned_text())
            .unwrap_or_default(),
        status: plan_status(item["status"].text()),
    };
    Event::Plan { entries: items.iter().map(entry).collect() }
}

pub(super) fn file_diff(call: &str, path: &str, action: FileAction, diff: Option<String>) -> Event {
    let (file_path, tool_use_id) = (path.to_owned(), Some(call.to_owned()));
    Event::FileDiff(FileDiff { file_path, action, diff, tool_use_id })
}

/// An edit for which the agent gave the whole file, as it was and as it is to be.
pub(super) struct Change {
    pub(super) path: String,
    pub(super) action: FileAction,
    pub(super) diff: String,
}

impl Change {
    pub(super) fn new(path: &str, old: Option<&str>, new: Option<&str>) -> Self {
        let action = match (old, new) {
            (None, _) => FileAction::Create,
            (_, None) => FileAction::Delete,
            _ => FileAction::Modify,
        };
        Self { path: path.to_owned(), action, diff: crate::diff::unified(path, old, new) }
    }

    pub(super) fn joined(changes: &[Self]) -> Option<String> {
        (!changes.is_empty()).then(|| changes.iter().map(|change| change.diff.as_str()).collect())
    }

    pub(super) fn done_by(self, call: &str) -> Event {
        file_diff(call, &self.path, self.action, Some(self.diff))
    }
}

/// Turns snapshots of a running tool's output into what is new in each.
#[derive(Default)]
pub(super) struct LiveOutput(String);

impl LiveOutput {
    pub(super) fn update(&mut self, call: &str, snapshot: &str, out: &mut Output) {
        // Long output is cut at its start: go on from the last place that the two have in common.
        let tail = &self.0[self.0.floor_char_boundary(self.0.len().saturating_sub(200))..];
        let new = snapshot
            .strip_prefix(&self.0)
            .or_else(|| snapshot.rsplit_once(tail).map(|(_, new)| new))
            .unwrap_or(snapshot);
        if !new.is_empty() {
            out.push(Event::ToolOutput { tool_use_id: call.to_owned(), text: new.to_owned() });
            snapshot.clone_into(&mut self.0);
        }
    }
}

/// Reads input, output, cache-read, cache-creation and reasoning tokens from these JSON pointers.
pub(super) fn usage(counts: &Value, pointers: [&str; 5]) -> Usage {
    let [input, output, cache_read_tokens, cache_creation_tokens, reasoning_tokens] =
        pointers.map(|pointer| counts.pointer(pointer).and_then(Value::as_u64).filter(|&n| n > 0));
    let usage = Usage {
        input_tokens: input.unwrap_or(0),
        output_tokens: output.unwrap_or(0),
        cache_read_tokens,
        cache_creation_tokens,
        reasoning_tokens,
        total_tokens: None,
    };
    Usage { total_tokens: Some(usage.all_tokens()), ..usage }
}

/// A model's error as agents relay it: perhaps after its HTTP status, perhaps still as JSON.
pub(super) fn model_failure(status: Option<u64>, words: &str) -> Failure {
    let leading = words.split([' ', ':']).next().and_then(|word| word.parse().ok());
    let json = words.find('{').and_then(|start| {
        serde_json::Deserializer::from_str(&words[start..]).into_iter::<Value>().next()?.ok()
    });
    let body = json.as_ref().map_or(&Value::Null, |json| json.get("error").unwrap_or(json));
    let message = body["message"].owned_text().unwrap_or_else(|| words.to_owned());
    failure::classify(status.or(leading).or(body["code"].as_u64()), message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn live_output_goes_on_after_its_start_is_cut() {
        let (mut live, mut out) = (LiveOutput::default(), Output::default());
        let lines =
            |range: std::ops::Range<u32>| range.map(|n| format!("é{n}\n")).collect::<String>();
        for snapshot in [lines(0..100), lines(0..100), lines(0..150), lines(50..200)] {
            live.update("call", &snapshot, &mut out);
        }
        let all = Event::ToolOutput { tool_use_id: "call".into(), text: lines(0..200) };
        assert_eq!(out.events, [all]);
    }

    #[test]
    fn a_disallowed_tool_is_found_under_the_agents_own_name() {
        let mut task = Task::default();
        task.permissions.disallowed_tools =
            ["Bash", "Grep", "WebFetch", "mine", "Bash(rm:*)"].map(String::from).into();
        let known = ["run_shell_command", "grep", "glob", "fetch_url"];
        let disallowed = Disallowed::new(&task, &known, true).unwrap();
        assert_eq!(disallowed.tools, ["run_shell_command", "grep", "fetch_url", "mine"]);
        assert_eq!(disallowed.commands, ["rm"]);
        assert!(Disallowed::new(&task, &known, false).is_err());
    }

    #[test]
    fn a_models_status_is_found_wherever_the_agent_puts_it() {
        for words in ["401 no", r#"401: {"message":"no"}"#, r#"[API: {"error":{"code":401}}]"#] {
            assert_eq!(model_failure(None, words).kind, Some(ErrorKind::Auth), "{words}");
        }
    }
}
