//! Any program that reads the task as one line of JSON and prints events, one a line.

use agentabi_ir::{Event, Level, ProviderKind, Task};
use serde_json::Value;

use crate::driver::{Agent, Mode, Output, Protocol};
use crate::{Feature, Support};

/// The program is given the whole task, and it is for the program to honour it.
const FEATURES: &[Feature] = &[
    Feature::Streaming,
    Feature::FileDiffs,
    Feature::Model,
    Feature::Resume,
    Feature::SystemPrompt,
    Feature::AppendSystemPrompt,
    Feature::ThinkingLevel,
    Feature::AllowedTools,
    Feature::DisallowedTools,
    Feature::Sandbox,
    Feature::Mcp,
    Feature::OutputSchema,
    Feature::Ephemeral,
    Feature::AdditionalDirs,
    Feature::Images,
];

pub(super) static AGENT: Agent = Agent {
    modes: &[Mode {
        support: Support {
            kind: ProviderKind::Native,
            features: FEATURES,
            levels: &Level::ALL,
            extensions: &["*"],
        },
        launch: |_| Ok(Box::new(IrLines)),
    }],
    ..Agent::UNKNOWN
};

struct IrLines;

impl Protocol for IrLines {
    fn prompt(&mut self, task: &Task, out: &mut Output) {
        // A program that reads only `prompt` still gets the context.
        let mut sent = Task { prompt: task.full_text(), ..task.clone() };
        sent.attachments.retain(|it| matches!(it, agentabi_ir::Attachment::Image { .. }));
        sent.permissions.level = Some(task.level());
        sent.resume = task.session_id.as_ref().map(|_| true);
        sent.env.clear();
        out.send(&sent);
        out.send_last("");
    }

    fn line(&mut self, line: &str, out: &mut Output) -> serde_json::Result<()> {
        match serde_json::from_str(line) {
            Ok(event) => out.push(event),
            Err(error) if error.to_string().starts_with("unknown variant") => {}
            Err(_) => out.push(with_defaults(line)?),
        }
        Ok(())
    }
}

/// Fills in the fields that are required of our own events but that a program has no need to know.
fn with_defaults(line: &str) -> serde_json::Result<Event> {
    let mut event: serde_json::Map<String, Value> = serde_json::from_str(line)?;
    for (field, value) in [("session_id", ""), ("agent", ""), ("role", "assistant")] {
        event.entry(field).or_insert(value.into());
    }
    event.entry("tool_input").or_insert(Value::Object(Default::default()));
    serde_json::from_value(event.into())
}
