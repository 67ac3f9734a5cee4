//! A run as it is drawn: the frame around its answer and the rows of its tree.
//!
//! A stored run is replayed through the same code as a live one, so it looks the same.

mod ask;
mod changes;
mod rows;
mod steps;

pub(crate) use changes::ChangeDigest;
pub(crate) use steps::tool_row;

use crate::{opening::Opening, wording};
use agentabi_ir::{
    ErrorKind, ErrorReport, Event, Payer, Status, UsageReport,
    api::{Ask, Document, Node, NodeKind, NodeState, Offer, OfferAction, Phase, RunView},
    text::{count, one_line, printable},
};
use std::borrow::Borrow;
use steps::Steps;

const PROMPT_SHOWN_BYTES: usize = 16 << 10;

#[derive(Default)]
pub(crate) struct Projection {
    pub opening: Opening,
    pub phase: Phase,
    pub can_steer: bool,
    pub payer: Option<Payer>,
    pub duration_ms: Option<u64>,
    steps: Steps,
    asks: Vec<Ask>,
    activity: Option<String>,
    activity_started: u64,
    model: Option<String>,
    usage: Option<UsageReport>,
    error: Option<ErrorReport>,
    status: Option<Status>,
    changes: Option<ChangeDigest>,
}

impl Projection {
    pub fn new(opening: Opening) -> Self {
        Self { activity_started: opening.started, opening, ..Self::default() }
    }

    pub fn replay(opening: Opening, events: impl IntoIterator<Item: Borrow<Event>>) -> Self {
        let mut projection = Self::new(opening);
        events.into_iter().for_each(|event| projection.apply(event.borrow()));
        projection
    }

    pub fn apply(&mut self, event: &Event) {
        if let Some(ask) = ask::from_event(event, &self.opening, &self.steps) {
            self.steps.add_ask(&ask, event, &self.opening.working_dir);
            self.asks.push(ask);
        }
        self.steps.apply(event, &self.opening.working_dir);
        match event {
            Event::SessionStart(start) => {
                self.model = start.model.clone().or(self.model.take());
                self.payer = start.payer.or(self.payer);
                self.set_activity(None);
            }
            Event::MessageDelta { .. } => self.set_activity(Some("writing")),
            Event::ReasoningDelta { .. } => self.set_activity(Some("thinking")),
            Event::Notice { text } if text.to_lowercase().contains("retry") => {
                self.set_activity(Some("retrying"));
            }
            Event::PermissionRequest(_) | Event::Question { .. } => self.note_current_step(),
            Event::ToolUse(_) | Event::ToolResult(_) => self.note_current_step(),
            Event::PermissionResponse(response) => {
                self.asks.retain(|ask| ask.request_id != response.request_id);
                self.note_current_step();
            }
            Event::Usage(usage) => {
                let cost_usd = usage.cost_usd.or(self.usage.as_ref().and_then(|u| u.cost_usd));
                self.usage = Some(UsageReport { cost_usd, ..usage.clone() });
            }
            Event::Error(error) if error.is_fatal && self.error.is_none() => {
                self.error = Some(error.clone());
            }
            Event::SessionEnd(end) => {
                self.status = end.status;
                self.asks.clear();
                self.set_activity(None);
            }
            _ => {}
        }
        if self.phase == Phase::Starting && !matches!(event, Event::Notice { .. }) {
            self.phase = Phase::Working;
        }
    }

    pub fn set_activity(&mut self, activity: Option<&str>) {
        if self.activity.as_deref() != activity {
            self.activity = activity.map(str::to_owned);
            self.activity_started = wording::now_ms();
        }
    }

    fn note_current_step(&mut self) {
        let step = match self.asks.is_empty() {
            true => self.steps.current(),
            false => Some(wording::AWAITING_ANSWER.to_owned()),
        };
        self.set_activity(step.as_deref());
    }

    pub fn show_changes(&mut self, changes: ChangeDigest) {
        changes.add_rows(&mut self.steps.rows, &self.opening.working_dir);
        self.changes = Some(changes);
    }

    pub fn changes(&self) -> Option<&ChangeDigest> {
        self.changes.as_ref()
    }

    pub fn finish(&mut self, duration_ms: u64) {
        self.phase = Phase::Done;
        self.duration_ms = Some(duration_ms);
        self.activity = None;
    }

    pub fn is_asking(&self, request_id: &str) -> bool {
        self.asks.iter().any(|ask| ask.request_id == request_id)
    }

    /// The rows that have changed since the last call, and the ids of those that are gone.
    pub fn take_nodes(&mut self) -> (Vec<Node>, Vec<String>) {
        let root = self.root();
        self.steps.rows.take(root)
    }

    pub fn all_nodes(&self) -> Vec<Node> {
        std::iter::once(self.root()).chain(self.steps.rows.all()).collect()
    }

    fn root(&self) -> Node {
        let state = match (self.shown_phase(), self.status) {
            (Phase::Queued | Phase::Paused, _) => NodeState::Pending,
            (Phase::Waiting, _) => NodeState::Waiting,
            (Phase::Done, Some(Status::Success)) => NodeState::Done,
            (Phase::Done, Some(Status::Cancelled | Status::Interrupted)) => NodeState::Cancelled,
            (Phase::Done, _) => NodeState::Failed,
            _ => NodeState::Running,
        };
        // The tasks of a round often share their prompt, and differ in their agent.
        let (prompt, status) = (one_line(&self.opening.prompt, 80), self.status_text());
        let (label, description) = match self.opening.round {
            Some(_) => (status, Some(prompt)),
            None => (prompt, Some(status)),
        };
        let (id, kind) = (rows::ROOT.to_owned(), NodeKind::Run);
        Node { id, kind, state, label, description, expanded: true, ..Node::default() }
    }

    pub fn into_nodes(self) -> Vec<Node> {
        std::iter::once(self.root()).chain(self.steps.rows.into_nodes()).collect()
    }

    pub fn step(&self, node: &str) -> Option<Document> {
        self.steps.rows.document(node)
    }

    pub fn view(&self) -> RunView {
        let opening = &self.opening;
        let model = self.model.as_deref().or(opening.options.model.as_deref());
        let level = Some(wording::level(opening.level()).0);
        let title = Some(opening.agent_title.as_str()).filter(|title| !title.is_empty());
        RunView {
            agent: opening.agent.clone(),
            heading: one_line(&wording::dotted([title, model, level]), 120),
            prompt: wording::clipped(&opening.prompt, PROMPT_SHOWN_BYTES),
            attachments: opening.attachment_labels.iter().map(|l| one_line(l, 120)).collect(),
            working_dir: opening.working_dir.display().to_string(),
            level: opening.level(),
            phase: self.shown_phase(),
            status_text: self.status_text(),
            activity: self.activity.clone(),
            started: opening.started,
            activity_started: self.activity_started,
            asks: self.asks.clone(),
            can_steer: self.can_steer,
            footer: self.footer(),
            status: self.status.filter(|_| self.phase == Phase::Done),
            problem: self.problem(),
            offers: self.offers(),
            divider: opening.divider.clone(),
            round: opening.round.clone(),
        }
    }

    fn shown_phase(&self) -> Phase {
        match self.phase {
            Phase::Working if !self.asks.is_empty() => Phase::Waiting,
            phase => phase,
        }
    }

    fn error_kind(&self) -> Option<ErrorKind> {
        self.error.as_ref().and_then(|error| error.kind)
    }

    fn status_text(&self) -> String {
        let waiting = format!("{} waiting", self.asks.len());
        let state = match self.shown_phase() {
            Phase::Queued => "queued",
            Phase::Paused => "queued, paused",
            Phase::Starting => "starting",
            Phase::Working => "working",
            Phase::Waiting => &waiting,
            Phase::Stopping => "stopping",
            Phase::Removed => "removed",
            Phase::Done if self.error_kind() == Some(ErrorKind::UsageLimit) => "limit reached",
            Phase::Done => wording::status(self.status.unwrap_or_default()),
        };
        match self.opening.agent_title.as_str() {
            "" => format!("Agent: {state}"),
            title => format!("{title}: {state}"),
        }
    }

    fn footer(&self) -> String {
        let usage = self.usage.as_ref();
        let tokens = usage.map(|usage| usage.usage.all_tokens()).filter(|&tokens| tokens > 0);
        let context = usage.and_then(|usage| {
            let percent = usage
                .context_tokens
                .filter(|&tokens| tokens > 0)?
                .saturating_mul(100)
                .checked_div(usage.context_window?)?;
            Some(if percent == 0 {
                "<1% of context".to_owned()
            } else {
                format!("{percent}% of context")
            })
        });
        let changes = match &self.changes {
            Some(changes) => Some(changes.summary.clone()),
            None if self.phase == Phase::Done && self.status == Some(Status::Success) => {
                Some(match self.steps.edited_files() {
                    0 => "no files changed".to_owned(),
                    files => format!("{} edited", count(files, "file")),
                })
            }
            None => None,
        };
        let has_started =
            self.phase != Phase::Starting && (usage.is_some() || self.model.is_some());
        let ending =
            self.status.filter(|status| self.phase == Phase::Done && *status != Status::Success);
        wording::dotted([
            ending.map(|status| wording::status(status).to_owned()),
            self.duration_ms.map(wording::duration),
            tokens.map(|tokens| format!("{} tokens", wording::tokens(tokens))),
            usage.and_then(|usage| usage.cost_usd).map(wording::cost),
            context,
            self.payer.or(has_started.then_some(Payer::Unknown)).map(|p| p.label().to_owned()),
            changes,
        ])
    }

    fn problem(&self) -> Option<String> {
        if self.status == Some(Status::Interrupted) {
            return Some(
                "The run was interrupted when its editor or server closed. Send a prompt to go on."
                    .into(),
            );
        }
        let error = self.error.as_ref()?;
        let mut problem = printable(&error.error).into_owned();
        if let Some(seconds) = error.resets_at {
            let moment = wording::moment(seconds.unsigned_abs().saturating_mul(1000));
            problem.push_str(&format!("\nThe limit resets at {moment}."));
        }
        Some(problem)
    }

    fn offers(&self) -> Vec<Offer> {
        if self.phase != Phase::Done {
            return Vec::new();
        }
        let (kind, failed) = (self.error_kind(), self.error.is_some());
        let changed = self.changes.as_ref().is_some_and(|changes| !changes.files.is_empty());
        let offers = [
            (
                OfferAction::Transcript,
                "Go on from the transcript",
                kind == Some(ErrorKind::SessionLost),
            ),
            (
                OfferAction::Handoff,
                "Hand off to another agent",
                kind == Some(ErrorKind::UsageLimit),
            ),
            (
                OfferAction::Retry,
                "Edit and send again",
                failed && kind != Some(ErrorKind::SessionLost),
            ),
            (OfferAction::Review, "Review changes", changed),
        ];
        let offered = offers.into_iter().filter(|(.., applies)| *applies);
        offered.map(|(action, label, _)| Offer { action, label: label.to_owned() }).collect()
    }
}

/// The rows of a tree as indented lines, for a terminal.
pub fn outline(nodes: &[Node]) -> Vec<(usize, &Node)> {
    let mut children = std::collections::HashMap::<_, Vec<_>>::new();
    for node in nodes.iter().rev() {
        children.entry(node.parent.as_deref()).or_default().push(node);
    }
    let mut below = |id, depth| {
        children.remove(&id).unwrap_or_default().into_iter().map(move |node| (depth, node))
    };
    let (mut stack, mut lines): (Vec<_>, Vec<_>) = (below(None, 0).collect(), Vec::new());
    while let Some((depth, node)) = stack.pop() {
        lines.push((depth, node));
        stack.extend(below(Some(node.id.as_str()), depth + 1));
    }
    lines
}

#[cfg(test)]
mod tests;
