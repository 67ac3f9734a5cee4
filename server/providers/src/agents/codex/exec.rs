//! `codex exec --json`: whole items, with no deltas and no diffs.

use agentabi_ir::{ErrorKind, Event, SessionEnd, SessionStart, Status, Task, UsageReport};
use serde_json::{Value, json};

use super::items::Items;
use super::usage::{self, Tokens};
use crate::driver::{Output, Protocol, failure};
use crate::json::Json;

pub(super) struct Exec {
    items: Items,
    /// Absent if what the thread had used before cannot be told.
    used_before: Option<Tokens>,
    has_schema: bool,
}

impl Exec {
    pub(super) fn new(used_before: Option<Tokens>) -> Self {
        let mut items = Items::default();
        items.cannot_ask = true;
        Self { items, used_before, has_schema: false }
    }

    fn on_completed(&self, total: Tokens, out: &mut Output) {
        if let Some(before) = self.used_before {
            let usage = usage::to_usage(usage::combine(total, before, u64::saturating_sub));
            out.push(Event::Usage(UsageReport { usage, ..UsageReport::default() }));
        }
        out.push(Event::SessionEnd(SessionEnd {
            status: Some(Status::Success),
            structured_output: self.items.structured_output(self.has_schema),
            carry: Some(json!({ "tokens": total })),
            ..SessionEnd::default()
        }));
    }
}

impl Protocol for Exec {
    fn prompt(&mut self, task: &Task, out: &mut Output) {
        self.has_schema = task.output_schema.is_some();
        out.send_last(&task.full_text());
    }

    fn line(&mut self, line: &str, out: &mut Output) -> serde_json::Result<()> {
        let mut line: Value = serde_json::from_str(line)?;
        let item = line.take_field("item");
        match line["type"].text() {
            "thread.started" => out.push(Event::SessionStart(SessionStart {
                session_id: line["thread_id"].text().to_owned(),
                ..SessionStart::default()
            })),
            "item.started" | "item.updated" => self.items.started(&item, None, out),
            "item.completed" => self.items.completed(item, None, out),
            "turn.completed" => self.on_completed(usage::read(&line["usage"]), out),
            "turn.failed" => {
                let message = line["error"]["message"].as_str();
                out.fail(failure::classify(
                    None,
                    message.unwrap_or("Codex ended the turn with an error."),
                ));
            }
            // Usually a retry, and retrying a bad login only wastes minutes.
            "error" => match failure::classify(None, line["message"].text()) {
                failure if failure.kind == Some(ErrorKind::Auth) => out.fail(failure),
                failure => out.notice(failure.message),
            },
            _ => {}
        }
        Ok(())
    }
}
