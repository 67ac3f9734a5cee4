//! Droid's tool calls, results and approvals as events.

use agentabi_ir::{Event, PlanEntry, Question, QuestionOption, ToolResult, ToolUse};
use serde_json::{Value, json};

use crate::agents::common::{self, Change};
use crate::driver::Output;
use crate::json::Json;

pub(super) fn announce(id: &str, name: &str, input: &Value, out: &mut Output) {
    out.push(Event::ToolUse(ToolUse {
        tool_use_id: id.to_owned(),
        tool_name: name.to_owned(),
        tool_input: input.clone(),
        parent_id: None,
    }));
    match (name, &input["todos"]) {
        ("TodoWrite", Value::Array(todos)) => out.push(common::plan(todos)),
        // Lines such as `1. [pending] Write the tests`.
        ("TodoWrite", Value::String(todos)) => {
            let entry = |line: &str| {
                let (status, text) = line.split_once('[')?.1.split_once(']')?;
                Some(PlanEntry {
                    text: text.trim().to_owned(),
                    status: common::plan_status(status),
                })
            };
            out.push(Event::Plan { entries: todos.lines().filter_map(entry).collect() });
        }
        _ => {}
    }
}

pub(super) fn result(id: &str, content: &Value, is_error: bool) -> Event {
    let content = match content {
        Value::String(text) => text.clone(),
        Value::Array(blocks) => blocks.iter().map(|block| block["text"].text()).collect(),
        _ => String::new(),
    };
    let exit =
        content.strip_suffix(']').and_then(|it| it.rsplit_once("[Process exited with code "));
    Event::ToolResult(ToolResult {
        tool_use_id: id.to_owned(),
        exit_code: exit.and_then(|(_, code)| code.parse().ok()),
        is_error: Some(is_error),
        content,
        duration_ms: None,
    })
}

/// The edits that the `details` of an approval describe.
pub(super) fn changes(details: &Value) -> Vec<Change> {
    let files = match details["files"].list() {
        [] => std::slice::from_ref(details),
        files => files,
    };
    let change = |file: &Value| {
        let (old, new) =
            (file["oldContent"].as_str(), file["newContent"].as_str().or(file["content"].as_str()));
        old.or(new).map(|_| Change::new(file["filePath"].text(), old, new))
    };
    files.iter().filter_map(change).collect()
}

/// A patch names its files only inside its text, so the policy is given them from `details`.
pub(super) fn input_with_paths(input: &Value, details: &Value) -> Value {
    let mut input = input.clone();
    if input.is_object() && details["type"] == "apply_patch" {
        let files = details["files"].list().iter().chain([details]);
        let paths = files
            .flat_map(|file| [file["filePath"].owned_text(), file["moveTo"].owned_text()])
            .flatten();
        input["paths"] = json!(paths.collect::<Vec<_>>());
    }
    input
}

pub(super) fn question(question: &Value) -> Question {
    let labels = question["options"].list().iter().filter_map(Value::as_str);
    Question {
        id: question["index"].to_string(),
        question: question["question"].text().to_owned(),
        header: question["topic"].owned_text(),
        options: labels
            .map(|label| QuestionOption { label: label.to_owned(), description: None })
            .collect(),
        multi_select: question["multiSelect"] == true,
    }
}
