//! From a run's events to its result.

use crate::{ErrorKind, Event, RunResult, Status};

/// Gathers a result from events as they pass.
#[derive(Debug, Default)]
pub struct Fold {
    result: RunResult,
    ended: bool,
}

impl Fold {
    /// Starts from what is known before any event: the ids, the agent and its provider.
    pub fn new(result: RunResult) -> Self {
        Self { result, ended: false }
    }

    pub fn push(&mut self, event: &Event) {
        let result = &mut self.result;
        match event {
            _ if self.ended => {}
            Event::MessageDelta { text } => result.result_text.push_str(text),
            Event::ReasoningDelta { reasoning } => {
                result.reasoning_text.get_or_insert_default().push_str(reasoning);
            }
            Event::SessionStart(start) => {
                result.agent.clone_from(&start.agent);
                result.provider = start.provider.unwrap_or(result.provider);
                update(
                    &mut result.session_id,
                    &Some(start.session_id.clone()).filter(|id| !id.is_empty()),
                );
                update(&mut result.model, &start.model);
                update(&mut result.payer, &start.payer);
            }
            Event::FileDiff(diff) => result.file_diffs.get_or_insert_default().push(diff.clone()),
            Event::Usage(report) => {
                result.usage = Some(report.usage);
                update(&mut result.cost_usd, &report.cost_usd);
                update(&mut result.model, &report.model);
            }
            // The first fatal error is the cause; any later one is its consequence.
            Event::Error(error) if error.is_fatal && result.error.is_none() => {
                result.error = Some(error.error.clone());
                result.error_kind = error.kind;
                result.resets_at = error.resets_at;
            }
            Event::SessionEnd(end) => {
                self.ended = true;
                result.status = match end.status {
                    None | Some(Status::Success) if result.error.is_some() => Status::Error,
                    status => status.unwrap_or(Status::Success),
                };
                result.num_turns = end.num_turns;
                result.structured_output.clone_from(&end.structured_output);
                update(&mut result.session_id, &end.session_id);
            }
            _ => {}
        }
    }

    /// The result as it stands. Its status means nothing until `session_end`.
    pub fn so_far(&self) -> &RunResult {
        &self.result
    }

    /// Success needs a `session_end`: events that merely stop are a crash.
    pub fn finish(mut self, duration_ms: u64) -> RunResult {
        if !self.ended {
            self.result.status = Status::Error;
            if self.result.error.is_none() {
                self.result.error = Some("The agent stopped before it finished. Try again.".into());
                self.result.error_kind = Some(ErrorKind::Crashed);
            }
        }
        RunResult { duration_ms, ..self.result }
    }
}

fn update<T: Clone>(known: &mut Option<T>, newer: &Option<T>) {
    if newer.is_some() {
        known.clone_from(newer);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    fn fold(events: Value) -> RunResult {
        let mut fold = Fold::default();
        for event in serde_json::from_value::<Vec<Event>>(events).unwrap() {
            fold.push(&event);
        }
        fold.finish(0)
    }

    #[test]
    fn deltas_are_joined_and_a_notice_is_no_failure() {
        let result = fold(json!([
            {"type": "message_delta", "text": "a"},
            {"type": "notice", "text": "retrying"},
            {"type": "message_delta", "text": "b"},
            {"type": "message_end", "text": "ab"},
            {"type": "session_end"},
        ]));
        assert_eq!((result.status, result.result_text.as_str()), (Status::Success, "ab"));
    }

    #[test]
    fn events_that_stop_are_a_crash_with_the_text_so_far() {
        let result = fold(json!([{"type": "message_delta", "text": "a"}]));
        assert_eq!((result.status, result.error_kind), (Status::Error, Some(ErrorKind::Crashed)));
        assert_eq!(result.result_text, "a");
    }

    #[test]
    fn a_fatal_error_outweighs_a_claim_of_success() {
        let result = fold(json!([
            {"type": "error", "error": "cause", "is_fatal": true, "kind": "auth"},
            {"type": "error", "error": "consequence", "is_fatal": true},
            {"type": "session_end", "status": "success"},
        ]));
        assert_eq!((result.status, result.error.as_deref()), (Status::Error, Some("cause")));
    }

    #[test]
    fn the_last_usage_report_wins() {
        let result = fold(json!([
            {"type": "usage", "usage": {"input_tokens": 1, "output_tokens": 1}, "cost_usd": 0.5},
            {"type": "usage", "usage": {"input_tokens": 3, "output_tokens": 4}},
            {"type": "session_end"},
        ]));
        assert_eq!((result.usage.unwrap().all_tokens(), result.cost_usd), (7, Some(0.5)));
    }
}
