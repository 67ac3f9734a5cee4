//! Gathers the pieces in which ACP describes a tool call.

use std::collections::HashMap;

use agentabi_ir::{Event, PermissionRequest, ToolResult, ToolUse};
use serde_json::{Map, Value, json};

use super::Dialect;
use crate::agents::common::{self, Change, LiveOutput};
use crate::agents::opencode;
use crate::driver::Output;
use crate::json::Json;
use crate::tools::{self, ToolKind};

pub(super) struct Calls {
    dialect: Dialect,
    open: HashMap<String, Call>,
}

#[derive(Default)]
struct Call {
    name: String,
    title: String,
    input: Map<String, Value>,
    paths: Vec<String>,
    line: Option<u64>,
    /// The latest text content.
    text: String,
    changes: Vec<Change>,
    /// An approval shows the whole file; what follows it may show only the replaced text.
    was_shown: bool,
    is_announced: bool,
    live: LiveOutput,
}

impl Calls {
    pub(super) fn new(dialect: Dialect) -> Self {
        Self { dialect, open: HashMap::new() }
    }

    pub(super) fn clear(&mut self) {
        self.open.clear();
    }

    pub(super) fn update(&mut self, update: &Value, out: &mut Output) {
        let id = update["toolCallId"].text();
        let call = self.merge(update);
        match update["status"].text() {
            // A pending call's input may still be streaming.
            "pending" => {}
            status @ ("completed" | "failed") => {
                call.announce(id, out);
                if let Some(call) = self.open.remove(id) {
                    self.finish(id, call, status == "failed", &update["rawOutput"], out);
                }
            }
            "" if !call.is_announced => {}
            _ => {
                call.announce(id, out);
                if update["sessionUpdate"] == "tool_call_update" && update["content"].is_array() {
                    call.live.update(id, &call.text, out);
                }
            }
        }
    }

    /// The request may hold no more than an id: the rest came in earlier updates.
    pub(super) fn request(&mut self, tool_call: &Value, out: &mut Output) -> PermissionRequest {
        let id = tool_call["toolCallId"].text();
        let call = self.merge(tool_call);
        call.was_shown = !call.changes.is_empty();
        call.announce(id, out);
        PermissionRequest {
            tool_name: call.name.clone(),
            tool_use_id: Some(id.to_owned()),
            tool_input: call.whole_input(),
            description: Some(call.text.clone()).filter(|text| !text.is_empty()),
            diff: Change::joined(&call.changes),
            ..Default::default()
        }
    }

    fn merge(&mut self, update: &Value) -> &mut Call {
        let call = self.open.entry(update["toolCallId"].text().to_owned()).or_default();
        if call.name.is_empty() || (!call.is_announced && self.dialect == Dialect::Standard) {
            let name = name(update, self.dialect);
            if tools::kind(&call.name) == ToolKind::Other && !name.is_empty() {
                call.name = name.to_owned();
            }
        }
        if let Some(title) = update["title"].owned_text() {
            call.title = title;
        }
        call.input.extend(update["rawInput"].as_object().cloned().unwrap_or_default());
        if self.dialect == Dialect::OpenCode && opencode::is_invalid(&update["rawInput"]) {
            call.name = opencode::INVALID.to_owned();
        }
        let content = update["content"].list();
        let diffs: Vec<_> = content.iter().filter(|item| item["type"] == "diff").collect();
        for place in update["locations"].list().iter().chain(diffs.iter().copied()) {
            call.paths.extend(place["path"].owned_text().filter(|path| !call.paths.contains(path)));
            call.line = call.line.or(place["line"].as_u64());
        }
        if !diffs.is_empty() && !call.was_shown {
            let change = |diff: &Value| {
                let old = diff["oldText"].as_str().filter(|old| !old.is_empty());
                Change::new(diff["path"].text(), old, diff["newText"].as_str())
            };
            call.changes = diffs.into_iter().map(change).collect();
        }
        if update["content"].is_array() {
            let texts = content.iter().filter_map(|item| item["content"]["text"].as_str());
            call.text = texts.collect::<Vec<_>>().join("\n");
        }
        call
    }

    fn finish(&self, id: &str, call: Call, has_failed: bool, raw: &Value, out: &mut Output) {
        let input = Value::Object(call.input);
        if !has_failed {
            if self.dialect == Dialect::OpenCode && !call.was_shown {
                opencode::report_effects(id, &call.name, &input, &raw["metadata"], out);
            } else {
                call.changes.into_iter().for_each(|change| out.push(change.done_by(id)));
                if let Some(todos) = input["todos"].as_array() {
                    out.push(common::plan(todos));
                }
            }
        }
        let exit = raw["metadata"]["exit"].as_i64().or(raw["exitCode"].as_i64());
        let content = Some(call.text).filter(|text| !text.is_empty());
        out.push(Event::ToolResult(ToolResult {
            tool_use_id: id.to_owned(),
            content: content.or_else(|| raw.as_str().map(str::to_owned)).unwrap_or_default(),
            is_error: Some(
                has_failed || call.name == opencode::INVALID || exit.is_some_and(|code| code != 0),
            ),
            exit_code: exit.and_then(|code| code.try_into().ok()),
            duration_ms: None,
        }));
    }
}

impl Call {
    fn announce(&mut self, id: &str, out: &mut Output) {
        if !std::mem::replace(&mut self.is_announced, true) {
            out.push(Event::ToolUse(ToolUse {
                tool_use_id: id.to_owned(),
                tool_name: self.name.clone(),
                tool_input: self.whole_input(),
                parent_id: None,
            }));
        }
    }

    /// The raw input, which is optional, completed from the title and the locations.
    fn whole_input(&self) -> Value {
        let mut input = Value::Object(self.input.clone());
        let known = tools::summarize(&self.name, &input);
        if known.subject.is_none() {
            match (known.kind, input["command"].as_array()) {
                (ToolKind::Command, Some(words)) => {
                    let words: Vec<_> = words.iter().filter_map(Value::as_str).collect();
                    input["command"] = json!(words.join(" "));
                }
                (ToolKind::Command, None) => input["command"] = json!(self.title),
                (ToolKind::Search | ToolKind::Fetch, _) => input["query"] = json!(self.title),
                (ToolKind::Edit | ToolKind::Read, _) => {}
                _ if self.input.is_empty() => input["description"] = json!(self.title),
                _ => {}
            }
        }
        if known.kind != ToolKind::Command && self.paths != known.paths && !self.paths.is_empty() {
            let unnamed = self.paths.iter().filter(|path| !known.paths.contains(path));
            input["locations"] =
                unnamed.map(|path| json!({"path": path, "line": self.line})).collect();
        }
        input
    }
}

/// The agent's own name for the tool if that tells what it does, else ACP's kind of tool.
fn name(update: &Value, dialect: Dialect) -> &str {
    let own = match dialect {
        Dialect::Gemini => update["toolCallId"].text().split_once("__").map(|(name, _)| name),
        // Only the first title is the name.
        Dialect::OpenCode => {
            update["title"].as_str().filter(|_| update["sessionUpdate"] == "tool_call")
        }
        Dialect::Standard => update["name"].as_str().or(update["_meta"]["toolName"].as_str()),
    };
    let kind = update["kind"].as_str().filter(|kind| tools::kind(kind) != ToolKind::Other);
    let telling = own.filter(|own| tools::kind(own) != ToolKind::Other);
    telling.or(kind).or(own).unwrap_or(update["title"].text())
}
