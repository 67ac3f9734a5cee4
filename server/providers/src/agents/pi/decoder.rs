//! The events that Pi prints in both modes. By itself, this is the one-shot protocol.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use agentabi_ir::{
    ErrorKind, Event, Failure, FileAction, Payer, SessionStart, Status, Task, ToolResult, ToolUse,
    UsageReport,
};
use serde::Deserialize;
use serde_json::Value;

use crate::agents::common::{self, Change, LiveOutput};
use crate::driver::{Launch, Output, Protocol};
use crate::json::Json;
use crate::run::add_usage;

pub(super) struct Decoder {
    payers: BTreeMap<String, Payer>,
    /// The task's choice, as `provider/id`.
    model: Option<String>,
    pub(super) context_window: Option<u64>,
    pub(super) calls: HashMap<String, Call>,
    usage: Option<UsageReport>,
    /// Why the last response failed. Pi may still retry it.
    error: Option<Failure>,
}

#[derive(Default)]
pub(super) struct Call {
    input: Value,
    live: LiveOutput,
    /// What the gate saw that the call would do.
    pub(super) change: Option<Change>,
}

#[derive(Deserialize)]
struct Update<'a> {
    #[serde(borrow, rename = "assistantMessageEvent")]
    event: Delta<'a>,
}

#[derive(Deserialize)]
struct Delta<'a> {
    r#type: &'a str,
    #[serde(borrow, default)]
    delta: Cow<'a, str>,
}

impl Decoder {
    pub(super) fn new(launch: &Launch<'_>, payers: BTreeMap<String, Payer>) -> Self {
        let model = launch.task.model.clone();
        Self {
            payers,
            model,
            context_window: None,
            calls: HashMap::new(),
            usage: None,
            error: None,
        }
    }

    pub(super) fn payer(&self, provider: &str) -> Payer {
        self.payers.get(provider).copied().unwrap_or(Payer::ApiKey)
    }

    /// Handles a piece of a streaming response, or returns any other line parsed.
    pub(super) fn unless_delta(line: &str, out: &mut Output) -> serde_json::Result<Option<Value>> {
        let Ok(Update { event }) = serde_json::from_str(line) else {
            return serde_json::from_str(line).map(Some);
        };
        match event.r#type {
            "text_delta" => out.text(&event.delta),
            "thinking_delta" => out.reasoning(&event.delta),
            _ => {}
        }
        Ok(None)
    }

    pub(super) fn on_event(&mut self, event: &Value, out: &mut Output) {
        let (id, message) = (event["toolCallId"].text(), &event["message"]);
        match event["type"].text() {
            "session" => {
                let provider = self.model.as_ref().and_then(|model| model.split_once('/'));
                out.push(Event::SessionStart(SessionStart {
                    session_id: event["id"].text().to_owned(),
                    payer: provider.map(|(provider, _)| self.payer(provider)),
                    ..Default::default()
                }));
            }
            "message_start" if message["role"] == "assistant" => out.start_message(None),
            "message_end" if message["role"] == "assistant" => self.on_response(message, out),
            "tool_execution_start" => {
                self.calls.insert(
                    id.to_owned(),
                    Call { input: event["args"].clone(), ..Default::default() },
                );
                out.push(Event::ToolUse(ToolUse {
                    tool_use_id: id.to_owned(),
                    tool_name: event["toolName"].text().to_owned(),
                    tool_input: event["args"].clone(),
                    parent_id: event["parentToolCallId"].owned_text(),
                }));
            }
            "tool_execution_update" => {
                if let Some(call) = self.calls.get_mut(id) {
                    call.live.update(id, &text_of(&event["partialResult"]), out);
                }
            }
            "tool_execution_end" => self.on_tool_end(id, event, out),
            "auto_retry_start" => out.notice(format!(
                "Retrying ({} of {}): {}",
                event["attempt"],
                event["maxAttempts"],
                common::model_failure(None, event["errorMessage"].text())
            )),
            "compaction_start" => out.notice("Compacting the conversation."),
            "extension_error" => {
                out.notice(format!("An extension failed: {}", event["error"].text()))
            }
            "agent_settled" => {
                self.usage = None;
                match self.error.take() {
                    _ if event["aborted"] == true => out.push(Event::end(Status::Cancelled)),
                    Some(failure) => out.fail(failure),
                    None => out.push(Event::end(Status::Success)),
                }
            }
            _ => {}
        }
    }

    fn on_response(&mut self, message: &Value, out: &mut Output) {
        self.error = (message["stopReason"] == "error")
            .then(|| common::model_failure(None, message["errorMessage"].text()));
        if message["stopReason"] == "length" {
            out.notice("The answer was cut off at the model's limit.");
        }
        let counts = &message["usage"];
        let usage =
            common::usage(counts, ["/input", "/output", "/cacheRead", "/cacheWrite", "/reasoning"]);
        let report = UsageReport {
            usage,
            cost_usd: counts["cost"]["total"].as_f64().filter(|&cost| cost > 0.0),
            model: message["model"]
                .owned_text()
                .map(|id| format!("{}/{id}", message["provider"].text())),
            context_tokens: usage.total_tokens,
            context_window: self.context_window,
        };
        let total = add_usage(self.usage.as_ref(), report);
        out.push(Event::Usage(self.usage.insert(total).clone()));
    }

    fn on_tool_end(&mut self, id: &str, event: &Value, out: &mut Output) {
        let (tool, result) = (event["toolName"].text(), &event["result"]);
        let (content, is_error) = (text_of(result), event["isError"] == true);
        let Call { input, change, .. } = self.calls.remove(id).unwrap_or_default();
        match (tool, change) {
            _ if is_error && content == super::REFUSAL => out.notice(common::unasked(tool, &input)),
            _ if is_error => {}
            ("write", Some(change)) => out.push(change.done_by(id)),
            // Pi does not say whether a file that it wrote existed.
            ("write" | "edit", _) => {
                let diff = result["details"]["patch"].owned_text();
                out.push(common::file_diff(id, input["path"].text(), FileAction::Modify, diff));
            }
            _ => {}
        }
        let exit = result["structuredContent"]["exit_code"].as_i64();
        out.push(Event::ToolResult(ToolResult {
            tool_use_id: id.to_owned(),
            content,
            is_error: Some(is_error),
            duration_ms: event["durationMs"].as_u64(),
            exit_code: exit.and_then(|code| code.try_into().ok()),
        }));
    }
}

impl Protocol for Decoder {
    fn prompt(&mut self, task: &Task, out: &mut Output) {
        out.send_last(&task.full_text());
    }

    fn line(&mut self, line: &str, out: &mut Output) -> serde_json::Result<()> {
        if let Some(event) = Self::unless_delta(line, out)? {
            self.on_event(&event, out);
        }
        Ok(())
    }

    fn exited(&mut self, _code: Option<i32>, stderr: &str, out: &mut Output) {
        if stderr.contains(NO_KEY) {
            out.fail(refusal(stderr));
        }
    }
}

const NO_KEY: &str = "No API key found";

/// Why Pi would not take a prompt. Its advice is for its own terminal interface, so it is left out.
pub(super) fn refusal(words: &str) -> Failure {
    match words.lines().find(|line| line.contains(NO_KEY)) {
        Some(line) => Failure::new(ErrorKind::Auth, line),
        None => common::model_failure(None, words),
    }
}

fn text_of(result: &Value) -> String {
    result["content"].list().iter().map(|block| block["text"].text()).collect()
}
