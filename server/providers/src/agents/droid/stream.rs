//! The output of `droid exec --output-format stream-json`: whole messages, never deltas.

use agentabi_ir::{ErrorKind, Event, Failure, Payer, SessionEnd, SessionStart, Task, UsageReport};
use serde_json::Value;

use super::calls;
use crate::agents::common;
use crate::driver::{Output, Protocol};
use crate::json::Json;

pub(super) struct Stream {
    payer: Payer,
    message_id: String,
    /// It prints each thought twice.
    has_reasoned: bool,
    is_resuming: bool,
}

impl Stream {
    pub(super) fn new(payer: Payer) -> Self {
        Self { payer, message_id: String::new(), has_reasoned: false, is_resuming: false }
    }

    fn enter_message(&mut self, id: &str, out: &mut Output) {
        if id != self.message_id {
            (self.message_id, self.has_reasoned) = (id.to_owned(), false);
            out.start_message(Some(id.to_owned()));
        }
    }
}

impl Protocol for Stream {
    fn prompt(&mut self, task: &Task, out: &mut Output) {
        self.is_resuming = task.session_id.is_some();
        out.send_last(&task.full_text());
    }

    fn line(&mut self, line: &str, out: &mut Output) -> serde_json::Result<()> {
        let event: Value = serde_json::from_str(line)?;
        let id = event["id"].text();
        match event["type"].text() {
            "system" if event["subtype"] == "init" => {
                self.is_resuming = false;
                out.push(Event::SessionStart(SessionStart {
                    session_id: event["session_id"].text().to_owned(),
                    model: event["model"].owned_text(),
                    payer: Some(self.payer),
                    ..Default::default()
                }));
            }
            "reasoning" => {
                self.enter_message(id, out);
                if !std::mem::replace(&mut self.has_reasoned, true) {
                    out.reasoning(event["text"].text());
                }
            }
            "message" if event["role"] == "assistant" => {
                self.enter_message(id, out);
                out.text(event["text"].text());
            }
            "tool_call" => {
                self.enter_message(event["messageId"].text(), out);
                calls::announce(id, event["toolName"].text(), &event["parameters"], out);
            }
            "tool_result" => {
                if event["error"]["message"].text().contains("is not permitted") {
                    out.notice(common::unasked(event["toolId"].text(), &Value::Null));
                }
                let content = event.get("value").unwrap_or(&event["error"]["message"]);
                out.push(calls::result(id, content, event["isError"] == true));
            }
            "completion" => {
                let fields = [
                    "/input_tokens",
                    "/output_tokens",
                    "/cache_read_input_tokens",
                    "/cache_creation_input_tokens",
                    "",
                ];
                let usage = common::usage(&event["usage"], fields);
                out.push(Event::Usage(UsageReport { usage, ..Default::default() }));
                let num_turns = event["numTurns"].as_u64().and_then(|turns| turns.try_into().ok());
                out.push(Event::SessionEnd(SessionEnd { num_turns, ..Default::default() }));
            }
            "error" => out.fail(common::model_failure(None, event["message"].text())),
            _ => {}
        }
        Ok(())
    }

    fn exited(&mut self, code: Option<i32>, stderr: &str, out: &mut Output) {
        if self.is_resuming && code == Some(1) && stderr.trim().is_empty() {
            out.fail(Failure::new(ErrorKind::SessionLost, ""));
        }
    }
}
