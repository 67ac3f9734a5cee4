//! The output of `opencode run --format json`: whole parts, with no first or last event.

use agentabi_ir::{Event, Payer, SessionStart, Status, Task, ToolResult, ToolUse, UsageReport};
use serde_json::Value;

use crate::agents::common;
use crate::driver::{Output, Protocol};
use crate::json::Json;
use crate::run::add_usage;

pub(super) struct Stream {
    /// Until the first line gives the session's id.
    start: Option<SessionStart>,
    usage: Option<UsageReport>,
    /// Whether the last step ended with nothing left to do.
    has_finished: bool,
}

impl Stream {
    pub(super) fn new(model: Option<String>, payer: Payer) -> Self {
        let start = SessionStart { model, payer: Some(payer), ..Default::default() };
        Self { start: Some(start), usage: None, has_finished: false }
    }

    fn on_step(&mut self, step: &Value, out: &mut Output) {
        self.has_finished = step["reason"] != "tool-calls";
        let fields = ["/input", "/output", "/cache/read", "/cache/write", "/reasoning"];
        let usage = common::usage(&step["tokens"], fields);
        let report = UsageReport {
            usage,
            cost_usd: step["cost"].as_f64().filter(|&cost| cost > 0.0),
            context_tokens: usage.total_tokens,
            ..Default::default()
        };
        let total = add_usage(self.usage.as_ref(), report);
        out.push(Event::Usage(self.usage.insert(total).clone()));
    }
}

impl Protocol for Stream {
    fn prompt(&mut self, task: &Task, out: &mut Output) {
        out.send_last(&task.full_text());
    }

    fn line(&mut self, line: &str, out: &mut Output) -> serde_json::Result<()> {
        let event: Value = serde_json::from_str(line)?;
        if let Some((session_id, start)) =
            event["sessionID"].owned_text().and_then(|id| Some((id, self.start.take()?)))
        {
            out.push(Event::SessionStart(SessionStart { session_id, ..start }));
        }
        let part = &event["part"];
        match event["type"].text() {
            "step_start" => {
                self.has_finished = false;
                out.start_message(part["messageID"].owned_text());
            }
            "text" => out.text(part["text"].text()),
            "reasoning" => out.reasoning(part["text"].text()),
            "tool_use" => on_tool(part, out),
            "step_finish" => self.on_step(part, out),
            "error" => {
                let (error, data) = (&event["error"], &event["error"]["data"]);
                let words = data["message"].as_str().unwrap_or(error["name"].text());
                let status = if error["name"] == "ProviderAuthError" {
                    Some(401)
                } else {
                    data["statusCode"].as_u64()
                };
                out.fail(common::model_failure(status, words));
            }
            _ => {}
        }
        Ok(())
    }

    fn exited(&mut self, code: Option<i32>, _stderr: &str, out: &mut Output) {
        if code == Some(0) && self.has_finished {
            out.push(Event::end(Status::Success));
        }
    }
}

/// A call appears once, when it has finished.
fn on_tool(part: &Value, out: &mut Output) {
    let (id, tool, state) = (part["callID"].text(), part["tool"].text(), &part["state"]);
    let (input, error) = (&state["input"], state["error"].owned_text());
    out.push(Event::ToolUse(ToolUse {
        tool_use_id: id.to_owned(),
        tool_name: tool.to_owned(),
        tool_input: input.clone(),
        parent_id: None,
    }));
    match &error {
        None => super::report_effects(id, tool, input, &state["metadata"], out),
        Some(error) if error.contains("rejected permission") => {
            out.notice(common::unasked(tool, input))
        }
        Some(_) => {}
    }
    let exit = state["metadata"]["exit"].as_i64();
    let time = |key: &str| state["time"][key].as_u64();
    out.push(Event::ToolResult(ToolResult {
        tool_use_id: id.to_owned(),
        is_error: Some(
            error.is_some() || tool == super::INVALID || exit.is_some_and(|code| code != 0),
        ),
        content: error.unwrap_or_else(|| state["output"].text().to_owned()),
        duration_ms: time("end").zip(time("start")).map(|(end, start)| end.saturating_sub(start)),
        exit_code: exit.and_then(|code| code.try_into().ok()),
    }));
}
