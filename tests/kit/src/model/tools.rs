//! Turns a reply's `read`, `shell`, `write` and `edit` into calls of the asking agent's tools.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Edit, Reply, Request, ToolCall, Wire, Write};

/// The input schema of each tool in a request, by name.
pub(super) type Offered = BTreeMap<String, Value>;

struct Toolset {
    /// The names of the tools that read, run, write and edit.
    names: [&'static str; 4],
    path_field: &'static str,
    replacement: fn(&Edit) -> Value,
}

const CLAUDE: Toolset = Toolset {
    names: ["Read", "Bash", "Write", "Edit"],
    path_field: "file_path",
    replacement: |edit| json!({"old_string": edit.old, "new_string": edit.new}),
};
const GEMINI: Toolset =
    Toolset { names: ["read_file", "run_shell_command", "write_file", "replace"], ..CLAUDE };
const DROID: Toolset = Toolset {
    names: ["Read", "Execute", "Create", "Edit"],
    path_field: "file_path",
    replacement: |edit| json!({"old_str": edit.old, "new_str": edit.new}),
};
const OPENCODE: Toolset = Toolset {
    names: ["read", "bash", "write", "edit"],
    path_field: "filePath",
    replacement: |edit| json!({"oldString": edit.old, "newString": edit.new}),
};
const PI: Toolset = Toolset {
    path_field: "path",
    replacement: |edit| json!({"edits": [{"oldText": edit.old, "newText": edit.new}]}),
    ..OPENCODE
};

/// A tool that the agent withheld is called all the same, so that tests can see it refused.
pub(super) fn calls(reply: &Reply, request: &Request, offered: &Offered) -> Vec<ToolCall> {
    let mut calls = match (request.agent.as_str(), request.wire) {
        (_, Wire::Responses) => codex_calls(reply, offered),
        ("gemini_cli", _) | (_, Wire::Gemini) => GEMINI.calls(reply, offered),
        ("droid", _) => DROID.calls(reply, offered),
        ("pi", _) => PI.calls(reply, offered),
        (_, Wire::Anthropic) => CLAUDE.calls(reply, offered),
        (_, Wire::Chat) => OPENCODE.calls(reply, offered),
    };
    calls.extend(reply.tools.iter().cloned());
    calls
}

impl Toolset {
    fn calls(&self, reply: &Reply, offered: &Offered) -> Vec<ToolCall> {
        let on_file = |path: &str, mut input: Value| {
            input[self.path_field] = json!(path);
            input
        };
        let inputs = [
            reply.read.as_ref().map(|path| on_file(path, json!({}))),
            reply.shell.as_ref().map(|command| json!({"command": command})),
            reply
                .write
                .as_ref()
                .map(|write| on_file(&write.path, json!({"content": write.content}))),
            reply.edit.as_ref().map(|edit| on_file(&edit.path, (self.replacement)(edit))),
        ];
        let call = |(name, input): (&str, Option<Value>)| {
            let mut complete = offered.get(name).map_or(Value::Null, sample);
            crate::home::merge(&mut complete, input?);
            Some(ToolCall::new(name, complete))
        };
        self.names.into_iter().zip(inputs).filter_map(call).collect()
    }
}

fn codex_calls(reply: &Reply, offered: &Offered) -> Vec<ToolCall> {
    // Most of Codex's models get one tool, `exec`, and call the others from JavaScript.
    let call = |name: &str, input: Value| match offered.contains_key("exec") {
        true => ToolCall::new("exec", json!(format!("text(await tools.{name}({input}))"))),
        false => ToolCall::new(name, input),
    };
    let run = |command: &str| call("exec_command", json!({"cmd": command}));
    let patch = |change: String| {
        let patch = format!("*** Begin Patch\n{change}*** End Patch\n");
        match offered.contains_key("exec") || offered.contains_key("apply_patch") {
            true => call("apply_patch", json!(patch)),
            false => run(&format!("apply_patch <<'PATCH'\n{patch}PATCH")),
        }
    };
    let shell = |command: &String| match reply.escalate {
        true => {
            let input = json!({
                "cmd": command,
                "sandbox_permissions": "require_escalated",
                "justification": "The task needs this command.",
            });
            call("exec_command", input)
        }
        false => run(command),
    };
    let calls = [
        reply.read.as_ref().map(|path| run(&format!("cat '{path}'"))),
        reply.shell.as_ref().map(shell),
        reply.write.as_ref().map(|Write { path, content }| {
            patch(format!("*** Add File: {path}\n{}", marked('+', content)))
        }),
        reply.edit.as_ref().map(|Edit { path, old, new }| {
            patch(format!("*** Update File: {path}\n@@\n{}{}", marked('-', old), marked('+', new)))
        }),
    ];
    calls.into_iter().flatten().collect()
}

fn marked(mark: char, text: &str) -> String {
    text.lines().map(|line| format!("{mark}{line}\n")).collect()
}

/// Gemini CLI's own checks ask for JSON of a given shape, and retry until they get it.
pub(super) fn side_reply(body: &Value) -> Reply {
    let schema = body.pointer("/generationConfig/responseJsonSchema");
    Reply::text(schema.map_or_else(|| "ok".to_owned(), |schema| sample(schema).to_string()))
}

/// The least value that fits a JSON schema.
fn sample(schema: &Value) -> Value {
    if let Some(first) = schema["enum"].get(0) {
        return first.clone();
    }
    match schema["type"].as_str().unwrap_or("object").to_lowercase().as_str() {
        "string" => json!("scripted"),
        "boolean" => json!(false),
        "integer" | "number" => json!(60),
        "array" => json!([]),
        _ => super::wires::items(&schema["required"])
            .filter_map(Value::as_str)
            .map(|name| (name, sample(&schema["properties"][name])))
            .collect(),
    }
}
