//! Keeps a run's events well formed, whatever its provider sends.

use std::collections::BTreeMap;
use std::time::Instant;

use agentabi_ir::{
    ErrorKind, ErrorReport, Event, Failure, PermissionResponse, SessionEnd, SessionStart, Status,
    ToolResult, Usage, UsageReport, push_merged,
};

#[derive(Default)]
pub(crate) struct Ledger {
    /// Ready to be sent.
    pub(crate) events: Vec<Event>,
    /// What is known of the session. It fills the gaps in the provider's own `session_start`.
    pub(crate) session: SessionStart,
    /// The run's first fatal error, held back until the end.
    pub(crate) error: Option<ErrorReport>,
    /// How the provider ended the current turn.
    pub(crate) end: Option<SessionEnd>,
    /// Model responses whose tool calls have all finished.
    pub(crate) tool_rounds: u32,
    has_started: bool,
    text: Text,
    open_tools: BTreeMap<String, OpenTool>,
    /// For each open request, the response that would grant it for the conversation.
    open_asks: BTreeMap<String, PermissionResponse>,
    /// Absent if the provider does not mark where responses begin.
    response_is_counted: Option<bool>,
    usage: Option<UsageReport>,
    earlier_usage: Option<UsageReport>,
    earlier_turns: Option<u32>,
    earlier_carry: Option<serde_json::Value>,
}

#[derive(Default)]
struct Text {
    /// Absent until there is text.
    trailing_newlines: Option<usize>,
    message_has_text: bool,
}

struct OpenTool {
    since: Instant,
    is_nested: bool,
}

impl Ledger {
    pub(crate) fn push(&mut self, event: Event) {
        match event {
            Event::MessageDelta { text } => self.push_text(text),
            Event::SessionStart(start) => self.start(start),
            Event::SessionEnd(end) => self.end = Some(end),
            Event::Error(error) if error.is_fatal => _ = self.error.get_or_insert(error),
            Event::Notice { .. } | Event::Steer { .. } => self.events.push(event),
            Event::MessageStart { .. } => {
                self.text.message_has_text = false;
                self.response_is_counted = Some(false);
                self.emit(event);
            }
            Event::MessageEnd { ref text, .. } => {
                if let Some(text) = text.as_ref().filter(|_| !self.text.message_has_text) {
                    self.push_text(text.clone());
                }
                self.text.message_has_text = false;
                self.emit(event);
            }
            Event::ToolUse(ref tool) => {
                let open = OpenTool { since: Instant::now(), is_nested: tool.parent_id.is_some() };
                if self.open_tools.insert(tool.tool_use_id.clone(), open).is_none() {
                    self.emit(event);
                }
            }
            Event::ToolResult(result) => self.close_tool(result),
            // The provider withdrew its request.
            Event::PermissionResponse(response) => _ = self.close_ask(&response.request_id, None),
            Event::Usage(report) => {
                let total = add_usage(self.earlier_usage.as_ref(), report);
                self.usage = Some(total.clone());
                self.emit(Event::Usage(total));
            }
            Event::ReasoningDelta { reasoning } if reasoning.is_empty() => {}
            _ => self.emit(event),
        }
    }

    fn emit(&mut self, event: Event) {
        if !self.has_started {
            self.start(SessionStart::default());
        }
        push_merged(&mut self.events, event);
    }

    fn start(&mut self, start: SessionStart) {
        let known = &mut self.session;
        if !start.session_id.is_empty() {
            known.session_id = start.session_id;
        }
        if !std::mem::replace(&mut self.has_started, true) {
            self.events.push(Event::SessionStart(SessionStart {
                model: start.model.or(known.model.take()),
                tools: start.tools,
                payer: start.payer,
                ..known.clone()
            }));
        }
    }

    fn push_text(&mut self, mut text: String) {
        if text.is_empty() {
            return;
        }
        let before = self.text.trailing_newlines;
        if let Some(before) = before.filter(|_| !self.text.message_has_text) {
            let leading = text.len() - text.trim_start_matches('\n').len();
            text.insert_str(0, &"\n".repeat(2usize.saturating_sub(before + leading)));
        }
        let trailing = text.len() - text.trim_end_matches('\n').len();
        let carried = before.filter(|_| trailing == text.len()).unwrap_or(0);
        self.text = Text { trailing_newlines: Some(carried + trailing), message_has_text: true };
        self.emit(Event::MessageDelta { text });
    }

    fn close_tool(&mut self, mut result: ToolResult) {
        if let Some(tool) = self.open_tools.remove(&result.tool_use_id) {
            result.duration_ms.get_or_insert(tool.since.elapsed().as_millis() as u64);
            let ends_round = !tool.is_nested && self.open_tools.is_empty();
            if ends_round && self.response_is_counted != Some(true) {
                self.tool_rounds += 1;
                self.response_is_counted = self.response_is_counted.map(|_| true);
            }
        }
        self.emit(Event::ToolResult(result));
    }

    /// Shows a `permission_request` or a `question`, which `offer` would grant for good.
    pub(crate) fn open_ask(&mut self, ask: Event, offer: PermissionResponse) {
        self.close_ask(&offer.request_id, None);
        self.open_asks.insert(offer.request_id.clone(), offer);
        self.emit(ask);
    }

    /// Answers an open ask: `Some(always)` grants it. Returns the response, unless it was not open.
    pub(crate) fn close_ask(
        &mut self,
        request_id: &str,
        granted: Option<bool>,
    ) -> Option<PermissionResponse> {
        let mut response = self.open_asks.remove(request_id)?;
        response.granted = granted.is_some();
        response.grant.take_if(|_| granted != Some(true));
        // The wait for an answer is no part of the tool's duration.
        if let Some(tool) = response.tool_use_id.as_ref().and_then(|id| self.open_tools.get_mut(id))
        {
            tool.since = Instant::now();
        }
        self.emit(Event::PermissionResponse(response.clone()));
        Some(response)
    }

    /// The open asks that `grant` covers, or all of them.
    pub(crate) fn open_asks(&self, grant: Option<&String>) -> Vec<String> {
        let asks =
            self.open_asks.values().filter(|ask| grant.is_none() || ask.grant.as_ref() == grant);
        asks.map(|ask| ask.request_id.clone()).collect()
    }

    pub(crate) fn turn_succeeded(&self) -> bool {
        let status = self.end.as_ref().map(|end| end.status.unwrap_or(Status::Success));
        self.error.is_none() && status == Some(Status::Success)
    }

    /// Settles whatever the turn left open, and returns its end with the run's totals.
    pub(crate) fn close_turn(&mut self) -> SessionEnd {
        for request_id in self.open_asks(None) {
            self.close_ask(&request_id, None);
        }
        for tool_use_id in std::mem::take(&mut self.open_tools).into_keys() {
            let content = "The run ended before this finished.".to_owned();
            let is_error = Some(true);
            self.close_tool(ToolResult { tool_use_id, content, is_error, ..Default::default() });
        }
        self.text.message_has_text = false;
        self.earlier_usage.clone_from(&self.usage);
        let end = self.end.take().unwrap_or_default();
        if let Some(id) = end.session_id.clone().filter(|id| !id.is_empty()) {
            self.session.session_id = id;
        }
        self.earlier_turns = sum(self.earlier_turns, end.num_turns, u32::saturating_add);
        self.earlier_carry = end.carry.clone().or(self.earlier_carry.take());
        SessionEnd {
            session_id: Some(self.session.session_id.clone()).filter(|id| !id.is_empty()),
            num_turns: self.earlier_turns,
            carry: self.earlier_carry.clone(),
            ..end
        }
    }

    /// Ends the run. `stopped` is its status if it was we who stopped it.
    pub(crate) fn finish(&mut self, stopped: Option<Status>) {
        let claimed = self.end.as_ref().map(|end| end.status.unwrap_or(Status::Success));
        let status = match stopped.or(claimed) {
            Some(Status::Success) if self.error.is_none() => Status::Success,
            Some(Status::Success | Status::Interrupted) | None => Status::Error,
            Some(status) => status,
        };
        // Even a refusal says whose it is.
        if !self.session.agent.is_empty() {
            self.start(SessionStart::default());
        }
        let end = self.close_turn();
        if !matches!(status, Status::Success | Status::Cancelled) {
            let error = self.error.take().map(Event::Error);
            self.events.push(error.unwrap_or_else(|| explain(status).into()));
        }
        self.events.push(Event::SessionEnd(SessionEnd { status: Some(status), ..end }));
    }
}

fn explain(status: Status) -> Failure {
    match status {
        Status::ErrorMaxTurns => Failure::other(
            "The agent used all of its turns. Send a follow-up to go on, or raise `max_turns`.",
        ),
        Status::ErrorMaxBudget => {
            Failure::other("The agent used all of its budget. Raise the budget to go on.")
        }
        Status::ErrorTimeout => Failure::other(
            "The agent ran out of time and was stopped. Send a follow-up to go on, or raise `timeout`.",
        ),
        _ => Failure::new(ErrorKind::Crashed, "The agent stopped before it finished. Try again."),
    }
}

fn sum<T: Copy>(earlier: Option<T>, later: Option<T>, add: fn(T, T) -> T) -> Option<T> {
    earlier.into_iter().chain(later).reduce(add)
}

pub(crate) fn add_usage(earlier: Option<&UsageReport>, later: UsageReport) -> UsageReport {
    let Some(earlier) = earlier else { return later };
    let (a, b) = (earlier.usage, later.usage);
    let tokens = |a, b| sum(a, b, u64::saturating_add);
    let usage = Usage {
        input_tokens: a.input_tokens.saturating_add(b.input_tokens),
        output_tokens: a.output_tokens.saturating_add(b.output_tokens),
        cache_read_tokens: tokens(a.cache_read_tokens, b.cache_read_tokens),
        cache_creation_tokens: tokens(a.cache_creation_tokens, b.cache_creation_tokens),
        reasoning_tokens: tokens(a.reasoning_tokens, b.reasoning_tokens),
        total_tokens: tokens(a.total_tokens, b.total_tokens),
    };
    UsageReport { usage, cost_usd: sum(earlier.cost_usd, later.cost_usd, |a, b| a + b), ..later }
}
