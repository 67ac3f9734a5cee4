//! How a turn ends: its usage, its status and its errors.

use agentabi_ir::{ErrorKind, Event, Failure, SessionEnd, Status, Task, Usage, UsageReport};
use serde_json::{Value, json};

use crate::driver::{Output, failure};
use crate::json::Json;

/// Costs are carried as whole numbers, which survive being stored.
const NANOS_PER_USD: f64 = 1e9;

#[derive(Default)]
pub(super) struct Tally {
    pub(super) model: Option<String>,
    pub(super) has_text: bool,
    /// The kind of the last error that the API gave.
    pub(super) api_error: Option<String>,
    report: UsageReport,
    num_turns: u32,
    /// What the session had cost at the last result, if that is known.
    session_cost: Option<u64>,
    resets_at: Option<i64>,
}

impl Tally {
    pub(super) fn begin(&mut self, task: &Task) {
        let carried = task.carry.as_ref().and_then(|carry| carry["cost_nanos"].as_u64());
        *self = Self {
            session_cost: self.session_cost.or(carried).or(task.session_id.is_none().then_some(0)),
            model: self.model.take(),
            ..Self::default()
        };
    }

    pub(super) fn note_context(&mut self, message: &Value) {
        let fields = ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];
        let tokens = total(fields.iter().map(|field| &message["usage"][field]));
        self.report.context_tokens =
            Some(tokens).filter(|&it| it > 0).or(self.report.context_tokens);
    }

    pub(super) fn on_rate_limit(&mut self, info: &Value, out: &mut Output) {
        match (info["status"].text(), info["utilization"].as_f64()) {
            ("rejected", _) => self.resets_at = info["resetsAt"].as_i64(),
            ("allowed_warning", Some(share)) => {
                out.notice(format!("{:.0}% of Claude's usage limit is used.", share * 100.0));
            }
            _ => {}
        }
    }

    pub(super) fn on_result(&mut self, mut line: Value, is_continued: bool, out: &mut Output) {
        self.add_usage(&line, out);
        self.num_turns =
            self.num_turns.saturating_add(line["num_turns"].as_u64().unwrap_or(0) as u32);
        let errors: Vec<_> = line["errors"].list().iter().map(Json::text).collect();
        let errors = errors.join("\n");
        let status = match (line["subtype"].text(), line["terminal_reason"].text()) {
            ("error_max_turns", _) => Status::ErrorMaxTurns,
            ("error_max_budget_usd", _) => Status::ErrorMaxBudget,
            // Calls that auto mode could not check were denied, which is not a failed run.
            ("success", "completed") if errors.contains("[auto_mode_unchecked]") => {
                out.notice(&errors);
                Status::Success
            }
            ("success", _) if line["is_error"] != true => Status::Success,
            _ => {
                out.push(self.failure(&line, errors).into());
                Status::Error
            }
        };
        let structured_output =
            Some(line.take_field("structured_output")).filter(|it| !it.is_null());
        if status == Status::Success {
            if !self.has_text {
                out.text(line["result"].text());
            }
            if is_continued {
                return;
            }
        }
        out.push(Event::SessionEnd(SessionEnd {
            session_id: line["session_id"].owned_text().filter(|_| self.model.is_some()),
            status: Some(status),
            num_turns: Some(self.num_turns),
            structured_output,
            carry: self.session_cost.map(|nanos| json!({ "cost_nanos": nanos })),
        }));
    }

    fn failure(&self, line: &Value, errors: String) -> Failure {
        let message =
            [errors.as_str(), line["result"].text(), "Claude ended the turn with an error."];
        let message = message.into_iter().find(|text| !text.is_empty()).unwrap_or_default();
        let mut failure = failure::classify(line["api_error_status"].as_u64(), message);
        failure.kind = match self.api_error.as_deref() {
            _ if message.contains("--resume requires a valid session") => {
                Some(ErrorKind::SessionLost)
            }
            Some("authentication_failed" | "oauth_org_not_allowed") => Some(ErrorKind::Auth),
            Some("rate_limit" | "billing_error") => Some(ErrorKind::UsageLimit),
            _ => failure.kind,
        };
        failure.resets_at = self.resets_at.filter(|_| failure.kind == Some(ErrorKind::UsageLimit));
        failure
    }

    /// `usage` leaves subagents out, and `total_cost_usd` is the whole session's, so both serve only
    /// where `model_usage_since_last_result` is missing.
    fn add_usage(&mut self, line: &Value, out: &mut Output) {
        let by_model = line["model_usage_since_last_result"].as_object();
        let tokens = |new: &str, old: &str, so_far: u64| {
            so_far.saturating_add(match by_model {
                Some(models) => total(models.values().map(|model| &model[new])),
                None => line["usage"][old].as_u64().unwrap_or(0),
            })
        };
        let usage = self.report.usage;
        let cached = |new, old, so_far: Option<u64>| Some(tokens(new, old, so_far.unwrap_or(0)));
        let mut usage = Usage {
            input_tokens: tokens("inputTokens", "input_tokens", usage.input_tokens),
            output_tokens: tokens("outputTokens", "output_tokens", usage.output_tokens),
            cache_read_tokens: cached(
                "cacheReadInputTokens",
                "cache_read_input_tokens",
                usage.cache_read_tokens,
            ),
            cache_creation_tokens: cached(
                "cacheCreationInputTokens",
                "cache_creation_input_tokens",
                usage.cache_creation_tokens,
            ),
            ..Usage::default()
        };
        usage.total_tokens = Some(usage.all_tokens());

        let nanos = |usd: &Value| Some((usd.as_f64()? * NANOS_PER_USD).round() as u64);
        let session_cost = nanos(&line["total_cost_usd"]);
        let cost = match by_model {
            Some(models) => Some(
                models.values().filter_map(|it| nanos(&it["costUSD"])).fold(0, u64::saturating_add),
            ),
            // A total that went down started again from nothing.
            None => session_cost
                .zip(self.session_cost)
                .map(|(now, before)| now.checked_sub(before).unwrap_or(now)),
        };
        self.session_cost = session_cost.or(self.session_cost);
        let window =
            &line["modelUsage"][self.model.as_deref().unwrap_or_default()]["contextWindow"];
        self.report = UsageReport {
            usage,
            cost_usd: cost
                .map(|nanos| nanos as f64 / NANOS_PER_USD + self.report.cost_usd.unwrap_or(0.0)),
            model: self.model.clone(),
            context_tokens: self.report.context_tokens,
            context_window: window.as_u64(),
        };
        out.push(Event::Usage(self.report.clone()));
    }
}

fn total<'a>(counts: impl Iterator<Item = &'a Value>) -> u64 {
    counts.filter_map(Value::as_u64).fold(0, u64::saturating_add)
}

pub(super) fn on_retry(line: &Value, out: &mut Output) {
    let cause = match (&line["error_status"], line["error"].text().replace('_', " ")) {
        (Value::Number(status), error) => format!("The model answered {status} ({error})"),
        _ => "The model could not be reached".to_owned(),
    };
    if line["error"] == "authentication_failed" {
        // Left alone, it would go on retrying for three minutes.
        out.fail(Failure::new(ErrorKind::Auth, format!("{cause}.")));
    } else {
        out.notice(format!("{cause}. Retry {} of {}.", line["attempt"], line["max_retries"]));
    }
}
