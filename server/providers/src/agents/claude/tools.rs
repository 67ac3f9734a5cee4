//! Tool calls, and what their results say of files and of the to-do list.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;
use std::path::Path;

use agentabi_ir::text::one_line;
use agentabi_ir::{Event, FileAction, FileDiff, PlanEntry, PlanStatus, ToolResult, ToolUse};
use serde_json::Value;

use crate::driver::Output;
use crate::json::{Json, content_text};
use crate::{diff, tools};

#[derive(Default)]
pub(super) struct Tools {
    /// Calls without a result yet.
    open: HashMap<String, ToolUse>,
    /// Each denial is reported when it happens, and again in the result.
    denied: HashSet<String>,
    todos: Vec<(String, PlanEntry)>,
}

impl Tools {
    pub(super) fn on_use(&mut self, mut block: Value, parent_id: Option<String>, out: &mut Output) {
        let call = ToolUse {
            tool_use_id: block["id"].text().to_owned(),
            tool_name: block["name"].text().to_owned(),
            tool_input: block.take_field("input"),
            parent_id,
        };
        self.open.insert(call.tool_use_id.clone(), call.clone());
        out.push(Event::ToolUse(call));
    }

    pub(super) fn on_results(&mut self, mut line: Value, out: &mut Output) {
        let Value::Array(blocks) = line.take_field("message").take_field("content") else { return };
        let details = &line["tool_use_result"];
        for mut block in blocks.into_iter().filter(|block| block["type"] == "tool_result") {
            let Some(call) = self.open.remove(block["tool_use_id"].text()) else { continue };
            let content = content_text(block.take_field("content"));
            let is_error = block["is_error"] == true;
            let exit_code = match content.strip_prefix("Exit code ") {
                _ if call.tool_name != "Bash" => None,
                Some(rest) if is_error => rest.lines().next().and_then(|code| code.parse().ok()),
                _ => (!is_error).then_some(0),
            };
            if !is_error {
                self.update_todos(&call, details, out);
                file_diff(&call, details)
                    .into_iter()
                    .for_each(|diff| out.push(Event::FileDiff(diff)));
            }
            out.push(Event::ToolResult(ToolResult {
                tool_use_id: call.tool_use_id,
                content,
                is_error: Some(is_error),
                duration_ms: None,
                exit_code,
            }));
        }
    }

    /// A call that Claude Code refused without asking us.
    pub(super) fn on_denial(&mut self, denial: &Value, out: &mut Output) {
        let id = denial["tool_use_id"].text();
        if self.denied.insert(id.to_owned()) {
            let input = self.open.get(id).map_or(&denial["tool_input"], |call| &call.tool_input);
            let what = one_line(&tools::describe(denial["tool_name"].text(), input), 200);
            out.notice(format!("Denied {what}: this run's permissions do not allow it."));
        }
    }

    fn update_todos(&mut self, call: &ToolUse, details: &Value, out: &mut Output) {
        let input = &call.tool_input;
        let entry = |text: &Value, status: &Value| PlanEntry {
            text: text.text().to_owned(),
            status: serde_json::from_value(status.clone()).unwrap_or(PlanStatus::Pending),
        };
        match call.tool_name.as_str() {
            "TodoWrite" => {
                let todos = input["todos"].list().iter();
                self.todos =
                    todos.map(|it| (String::new(), entry(&it["content"], &it["status"]))).collect();
            }
            "TaskCreate" => {
                let id = details["task"]["id"].text().to_owned();
                self.todos.push((id, entry(&input["subject"], &Value::Null)));
            }
            "TaskUpdate" => {
                let Some(index) = self.todos.iter().position(|(id, _)| input["taskId"] == **id)
                else {
                    return;
                };
                let (known, update) =
                    (&mut self.todos[index].1, entry(&input["subject"], &input["status"]));
                if !update.text.is_empty() {
                    known.text = update.text;
                }
                match input["status"].text() {
                    "" => {}
                    "deleted" => _ = self.todos.remove(index),
                    _ => known.status = update.status,
                }
            }
            _ => return,
        }
        out.push(Event::Plan {
            entries: self.todos.iter().map(|(_, entry)| entry.clone()).collect(),
        });
    }
}

fn file_diff(call: &ToolUse, details: &Value) -> Option<FileDiff> {
    let summary = tools::summarize(&call.tool_name, &call.tool_input);
    let path =
        summary.paths.into_iter().next().filter(|_| summary.kind == tools::ToolKind::Edit)?;
    // Claude Code keeps its plans in its own folder, and they are no change to the user's files.
    if Path::new(&path).parent().is_some_and(|folder| folder.ends_with(".claude/plans")) {
        return None;
    }
    let (action, diff) = if details["type"] == "create" {
        (FileAction::Create, Some(diff::unified(&path, None, Some(details["content"].text()))))
    } else {
        // A subagent's results come without these details.
        let hunks = details["structuredPatch"].as_array();
        (FileAction::Modify, hunks.map(|hunks| patch(&path, hunks)))
    };
    Some(FileDiff { file_path: path, action, diff, tool_use_id: Some(call.tool_use_id.clone()) })
}

fn patch(path: &str, hunks: &[Value]) -> String {
    let mut patch = diff::header(Some(path), Some(path));
    for hunk in hunks {
        let [old, old_count, new, new_count] =
            ["oldStart", "oldLines", "newStart", "newLines"].map(|field| &hunk[field]);
        _ = writeln!(patch, "@@ -{old},{old_count} +{new},{new_count} @@");
        hunk["lines"].list().iter().for_each(|line| _ = writeln!(patch, "{}", line.text()));
    }
    patch
}
