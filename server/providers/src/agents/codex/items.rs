//! The items of a turn, as events.

use std::collections::HashMap;

use agentabi_ir::text::one_line;
use agentabi_ir::{Event, FileAction, FileDiff, PlanEntry, PlanStatus, ToolResult, ToolUse};
use serde_json::{Value, json};

use crate::driver::Output;
use crate::json::{Json, content_text};
use crate::{diff, tools};

#[derive(Default)]
pub(super) struct Items {
    /// Calls without a result yet.
    pub(super) open: HashMap<String, ToolUse>,
    /// The answer to a task with an output schema.
    pub(super) last_message: String,
    /// The items whose text is arriving as deltas, and will come again whole.
    streamed: Vec<String>,
    /// Whether Codex refuses asks by itself, which only shows as calls that fail.
    pub(super) cannot_ask: bool,
}

impl Items {
    /// Notes that the item has a delta. Returns whether another item had the one before.
    #[inline]
    fn switch_to(&mut self, item_id: &str) -> bool {
        let is_other = self.streamed.last().is_none_or(|last| last != item_id);
        if is_other {
            self.streamed.push(item_id.to_owned());
        }
        is_other
    }

    #[inline]
    pub(super) fn text_delta(&mut self, item_id: &str, delta: &str, out: &mut Output) {
        if self.switch_to(item_id) {
            out.end_message();
        }
        out.text(delta);
    }

    pub(super) fn reasoning_delta(&mut self, item_id: &str, delta: &str, out: &mut Output) {
        self.switch_to(item_id);
        out.reasoning(delta);
    }

    pub(super) fn started(&mut self, item: &Value, parent_id: Option<&String>, out: &mut Output) {
        let id = item["id"].text();
        if kind(item) == "todolist" {
            out.push(plan(&item["items"]));
        } else if let Some((tool_name, tool_input)) =
            call(item).filter(|_| !self.open.contains_key(id))
        {
            let call = ToolUse {
                tool_use_id: id.to_owned(),
                tool_name,
                tool_input,
                parent_id: parent_id.cloned(),
            };
            self.open.insert(id.to_owned(), call.clone());
            out.push(Event::ToolUse(call));
        }
    }

    pub(super) fn completed(
        &mut self,
        mut item: Value,
        parent_id: Option<&String>,
        out: &mut Output,
    ) {
        let id = item["id"].text().to_owned();
        match kind(&item).as_str() {
            "agentmessage" | "plan" | "reasoning" if parent_id.is_some() => {}
            "agentmessage" | "plan" => {
                item["text"].text().clone_into(&mut self.last_message);
                if !self.streamed.contains(&id) {
                    out.end_message();
                    out.text(item["text"].text());
                }
                // A question that does not block is answered by the next prompt.
                for question in item["questions"].list().iter().filter(|_| item["text"] == "") {
                    let options: Vec<_> =
                        question["options"].list().iter().map(Json::text).collect();
                    out.text(&format!("{} {}\n", question["title"].text(), options.join(" / ")));
                }
            }
            "reasoning" if !self.streamed.contains(&id) => {
                let parts = item["summary"]
                    .list()
                    .iter()
                    .chain([&item["text"]])
                    .filter_map(Json::owned_text);
                out.reasoning(&parts.collect::<Vec<_>>().join("\n\n"));
            }
            "error" => out.notice(item["message"].text()),
            "contextcompaction" => out.notice("Codex summarized the conversation to free context."),
            _ => {
                // Some calls are reported only once they are done.
                self.started(&item, parent_id, out);
                if let Some(call) = self.open.remove(&id) {
                    self.finish(call, &mut item, out);
                }
            }
        }
    }

    fn finish(&self, call: ToolUse, item: &mut Value, out: &mut Output) {
        let status = item["status"].text().to_owned();
        let is_error = matches!(status.as_str(), "failed" | "declined");
        let exit_code =
            item["exit_code"].as_i64().or(item["exitCode"].as_i64()).map(|code| code as i32);
        let outputs = [
            item.take_field("aggregated_output"),
            item.take_field("aggregatedOutput"),
            item.take_field("error").take_field("message"),
            item.take_field("result").take_field("content"),
        ];
        let mut content: String = outputs.into_iter().map(content_text).collect();
        let states = item["agentsStates"].as_object().or(item["agents_states"].as_object());
        content.extend(states.into_iter().flatten().map(|(_, state)| state["message"].text()));
        if is_error && exit_code.is_none_or(|code| code < 0) {
            if self.cannot_ask && (content.is_empty() || content.contains("approval")) {
                let what = one_line(&tools::describe(&call.tool_name, &call.tool_input), 200);
                out.notice(format!("Denied {what}: nobody is there to answer in this run."));
            }
            if content.is_empty() {
                content = format!(
                    "The call was {}.",
                    if status == "failed" { "not carried out" } else { "denied" }
                );
            }
        }
        for change in item["changes"].list().iter().filter(|_| !is_error) {
            let (action, diff) = change_diff(change);
            let (file_path, tool_use_id) =
                (change["path"].text().to_owned(), Some(call.tool_use_id.clone()));
            out.push(Event::FileDiff(FileDiff { file_path, action, diff, tool_use_id }));
        }
        out.push(Event::ToolResult(ToolResult {
            tool_use_id: call.tool_use_id,
            content,
            is_error: Some(is_error || exit_code.is_some_and(|code| code != 0)),
            duration_ms: None,
            exit_code,
        }));
    }

    pub(super) fn structured_output(&self, is_wanted: bool) -> Option<Value> {
        serde_json::from_str(&self.last_message).ok().filter(|_| is_wanted)
    }
}

/// A name that is the same in either transport's spelling.
fn plain(name: &Value) -> String {
    name.text().replace('_', "").to_lowercase()
}

fn kind(item: &Value) -> String {
    plain(&item["type"])
}

/// The tool's name and input, if the item is a call.
fn call(item: &Value) -> Option<(String, Value)> {
    let (name, input) = match kind(item).as_str() {
        "commandexecution" => ("shell", command_input(item)),
        "filechange" => (
            "apply_patch",
            json!({"changes": Value::from_iter(item["changes"].list().iter().map(change))}),
        ),
        "websearch" => ("web_search", json!({"query": item["query"].text()})),
        "imageview" => ("view_image", json!({"path": item["path"].text()})),
        "collabagenttoolcall" | "collabtoolcall" => match plain(&item["tool"]).as_str() {
            "spawnagent" => ("spawn_agent", json!({"prompt": item["prompt"].text()})),
            _ => (item["tool"].text(), json!({"prompt": item["prompt"].text()})),
        },
        "mcptoolcall" => {
            return Some((mcp_name(&item["server"], &item["tool"]), item["arguments"].clone()));
        }
        _ => return None,
    };
    Some((name.to_owned(), input))
}

pub(super) fn mcp_name(server: &Value, tool: &Value) -> String {
    format!("mcp__{}__{}", server.text(), tool.text())
}

/// The command as the model wrote it, without the `/bin/bash -lc '…'` that Codex puts around it.
pub(super) fn command_input(item: &Value) -> Value {
    let whole = item["command"].text();
    let words = shlex::split(whole).unwrap_or_default();
    // The model can name any program as its shell, and that must not be hidden.
    let is_system_shell = |path: &str| {
        let name = path.strip_prefix("/usr").unwrap_or(path).strip_prefix("/bin/");
        matches!(name, Some("bash" | "zsh" | "sh"))
    };
    let mut input = match words.as_slice() {
        [shell, flag, script] if is_system_shell(shell) && matches!(&**flag, "-lc" | "-c") => {
            json!({ "command": script })
        }
        _ => json!({ "command": whole }),
    };
    if let Some(cwd) = item["cwd"].owned_text() {
        input["cwd"] = cwd.into();
    }
    input
}

fn change(change: &Value) -> Value {
    let mut described = json!({"path": change["path"].text()});
    match change_diff(change) {
        // "Adding" may well overwrite, which only a look at the file can tell.
        (FileAction::Create, Some(_)) => described["content"] = change["diff"].clone(),
        (_, Some(diff)) => described["diff"] = diff.into(),
        (_, None) => {}
    }
    if let Some(target) = change["kind"]["move_path"].owned_text() {
        described["move_path"] = target.into();
    }
    described
}

/// For a new or a deleted file, what Codex calls its diff is just its content.
fn change_diff(change: &Value) -> (FileAction, Option<String>) {
    let (path, kind, text) = (change["path"].text(), &change["kind"], change["diff"].as_str());
    match kind.as_str().unwrap_or(kind["type"].text()) {
        "add" => (FileAction::Create, text.map(|text| diff::unified(path, None, Some(text)))),
        "delete" => (FileAction::Delete, text.map(|text| diff::unified(path, Some(text), None))),
        _ => {
            let header = diff::header(Some(path), kind["move_path"].as_str().or(Some(path)));
            let hunks = text.map(|text| text.split("\n\nMoved to: ").next().unwrap_or(text));
            (FileAction::Modify, hunks.map(|hunks| header + hunks))
        }
    }
}

pub(super) fn plan(steps: &Value) -> Event {
    let entry = |step: &Value| PlanEntry {
        text: step["step"].as_str().unwrap_or(step["text"].text()).to_owned(),
        status: match plain(&step["status"]).as_str() {
            "inprogress" => PlanStatus::InProgress,
            status if status == "completed" || step["completed"] == true => PlanStatus::Completed,
            _ => PlanStatus::Pending,
        },
    };
    Event::Plan { entries: steps.list().iter().map(entry).collect() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_systems_shell_is_left_out_of_a_command() {
        let shown = |command| command_input(&json!({ "command": command }))["command"].take();
        assert_eq!(shown(r#"/bin/bash -lc "echo 'a b'""#), "echo 'a b'");
        assert_eq!(shown("./bin/bash -lc ls"), "./bin/bash -lc ls");
    }
}
