//! The output of `gemini --output-format stream-json`.

use std::borrow::Cow;

use agentabi_ir::{
    ErrorKind, Event, Failure, Payer, SessionStart, Status, Task, ToolResult, ToolUse, UsageReport,
};
use serde::Deserialize;
use serde_json::Value;

use crate::agents::common;
use crate::driver::{Output, Protocol, failure};
use crate::json::Json;

pub(super) struct Stream {
    payer: Payer,
    /// A failed result lacks the model's HTTP status, which the exit code then gives.
    error: Option<String>,
}

#[derive(Deserialize)]
struct Message<'a> {
    role: &'a str,
    #[serde(borrow)]
    content: Cow<'a, str>,
}

impl Stream {
    pub(super) fn new(payer: Payer) -> Self {
        Self { payer, error: None }
    }

    fn on_result(&mut self, result: &Value, out: &mut Output) {
        let fields = ["/input", "/output_tokens", "/cached", "", ""];
        let usage = common::usage(&result["stats"], fields);
        out.push(Event::Usage(UsageReport { usage, ..Default::default() }));
        match (result["status"].text(), result["error"]["type"].text()) {
            ("success", _) => out.push(Event::end(Status::Success)),
            (_, "FatalTurnLimitedError") => out.push(Event::end(Status::ErrorMaxTurns)),
            _ => self.error = result["error"]["message"].owned_text().or(self.error.take()),
        }
    }
}

impl Protocol for Stream {
    fn prompt(&mut self, task: &Task, out: &mut Output) {
        out.send_last(&task.full_text());
    }

    fn line(&mut self, line: &str, out: &mut Output) -> serde_json::Result<()> {
        if let Ok(Message { role, content }) = serde_json::from_str(line) {
            if role == "assistant" {
                out.text(&content);
            }
            return Ok(());
        }
        let event: Value = serde_json::from_str(line)?;
        match event["type"].text() {
            "init" => out.push(Event::SessionStart(SessionStart {
                session_id: event["session_id"].text().to_owned(),
                model: event["model"].owned_text(),
                payer: Some(self.payer),
                ..Default::default()
            })),
            "tool_use" => {
                out.push(Event::ToolUse(ToolUse {
                    tool_use_id: event["tool_id"].text().to_owned(),
                    tool_name: event["tool_name"].text().to_owned(),
                    tool_input: event["parameters"].clone(),
                    parent_id: None,
                }));
                if let Some(todos) = event["parameters"]["todos"].as_array() {
                    out.push(common::plan(todos));
                }
            }
            "tool_result" => {
                let error = &event["error"];
                if matches!(error["type"].text(), "tool_not_registered" | "policy_violation") {
                    out.notice(format!("Denied: {}", error["message"].text()));
                }
                out.push(Event::ToolResult(ToolResult {
                    tool_use_id: event["tool_id"].text().to_owned(),
                    content: event["output"]
                        .owned_text()
                        .or(error["message"].owned_text())
                        .unwrap_or_default(),
                    is_error: Some(event["status"] != "success"),
                    ..Default::default()
                }));
            }
            "error" => {
                if event["severity"] == "error" {
                    self.error = event["message"].owned_text();
                }
                out.notice(event["message"].text());
            }
            "result" => self.on_result(&event, out),
            _ => {}
        }
        Ok(())
    }

    fn exited(&mut self, code: Option<i32>, stderr: &str, out: &mut Output) {
        // The exit code is its own, or the model's HTTP status modulo 256.
        let status = [401, 429].into_iter().find(|status| code == Some(status % 256));
        match (self.error.take(), code) {
            (Some(error), _) => out.fail(common::model_failure(status.map(|it| it as u64), &error)),
            (None, Some(41)) => {
                out.fail(Failure::new(ErrorKind::Auth, failure::last_words(stderr)))
            }
            (None, Some(42)) if stderr.contains("Error resuming session") => {
                out.fail(Failure::new(ErrorKind::SessionLost, ""));
            }
            _ => {}
        }
    }
}
