//! A wire protocol as a state machine: a line or a command in, events and lines out.

use agentabi_ir::{Account, AgentOptions, Answer, Event, Failure, SessionStart, Status, Task};
use serde::Serialize;

/// One value talks to one process, for all of that process's turns.
pub(crate) trait Protocol: Send {
    /// Begins any handshake, which makes no model request and ends in [`Output::ready`].
    fn open(&mut self, out: &mut Output) {
        out.ready();
    }

    /// Begins a turn, which ends with `session_end` or [`Output::fail`]. An `sdk` protocol gets
    /// another after a success: only then do the task's prompt, attachments and `carry` differ.
    fn prompt(&mut self, task: &Task, out: &mut Output);

    /// Takes a line that starts with `{`. An unknown message is not an error; a malformed one is,
    /// and must have changed nothing.
    fn line(&mut self, line: &str, out: &mut Output) -> serde_json::Result<()>;

    /// Takes the reply to a `permission_request` or a `question`. Emit every ask and leave the
    /// deciding to the policy; withdraw one by emitting its `permission_response`.
    fn answer(&mut self, _answer: &Answer, _out: &mut Output) {}

    /// Adds a prompt to the turn, and calls [`Output::steered`] once the agent has it. If that never
    /// happens, it becomes the next turn.
    fn steer(&mut self, _steer_id: String, _prompt: &str, _out: &mut Output) {}

    /// Asks the agent to stop, refusing any open ask. If nothing is sent, it gets SIGTERM at once.
    fn interrupt(&mut self, _out: &mut Output) {}

    /// The process exited mid-turn. That is a crash, unless this ends the turn.
    fn exited(&mut self, _code: Option<i32>, _stderr: &str, _out: &mut Output) {}
}

/// What a process says of itself before any prompt.
#[derive(Clone, Default)]
pub(crate) struct Facts {
    /// `levels` is filled in for it, and so is `thinking_levels` if left empty.
    pub options: AgentOptions,
    pub account: Account,
    /// Set once no more is coming. Otherwise a second is allowed for more after the handshake.
    pub is_complete: bool,
    pub(super) is_ready: bool,
}

#[derive(Default)]
pub(crate) struct Output {
    pub(crate) events: Vec<Event>,
    pub(crate) input: Vec<u8>,
    pub(super) closes_input: bool,
    pub(super) facts: Facts,
    pub(super) has_new_facts: bool,
    pub(super) session: Option<SessionStart>,
    /// Whether the turn is over, and if so whether it succeeded.
    pub(super) outcome: Option<bool>,
    pub(super) is_retired: bool,
    text_follows_tool: bool,
    has_text: bool,
}

impl Output {
    /// Emits any event. `usage` is this turn's running total, and `session_end` ends the turn.
    pub(crate) fn push(&mut self, event: Event) {
        match &event {
            _ if self.outcome.is_some() => return,
            Event::SessionStart(start) => self.session = Some(start.clone()),
            Event::SessionEnd(end) => {
                self.outcome = Some(end.status.is_none_or(|status| status == Status::Success));
            }
            Event::ToolUse(_) => self.text_follows_tool = self.has_text,
            Event::MessageStart { .. } | Event::MessageEnd { .. } => {
                (self.has_text, self.text_follows_tool) = (false, false);
            }
            _ => {}
        }
        agentabi_ir::push_merged(&mut self.events, event);
    }

    /// Answer text. After a tool call or a `message_start` it begins a new paragraph by itself.
    #[inline]
    pub(crate) fn text(&mut self, piece: &str) {
        if self.text_follows_tool {
            self.end_message();
        }
        self.has_text = true;
        match self.events.last_mut() {
            Some(Event::MessageDelta { text }) => text.push_str(piece),
            _ => self.push(Event::MessageDelta { text: piece.to_owned() }),
        }
    }

    #[inline]
    pub(crate) fn reasoning(&mut self, piece: &str) {
        match self.events.last_mut() {
            Some(Event::ReasoningDelta { reasoning }) => reasoning.push_str(piece),
            _ => self.push(Event::ReasoningDelta { reasoning: piece.to_owned() }),
        }
    }

    /// Marks the start of a model response. Call it for every response or for none: `max_turns`
    /// counts them.
    pub(crate) fn start_message(&mut self, message_id: Option<String>) {
        self.push(Event::MessageStart { role: "assistant".to_owned(), message_id });
    }

    /// Makes the next text a new paragraph.
    pub(crate) fn end_message(&mut self) {
        if self.has_text {
            self.push(Event::MessageEnd { text: None, stop_reason: None });
        }
    }

    pub(crate) fn notice(&mut self, text: impl Into<String>) {
        self.push(Event::notice(text));
    }

    pub(crate) fn steered(&mut self, steer_id: String) {
        self.push(Event::Steer { steer_id, prompt: String::new(), delivered: true });
    }

    /// Queues a next turn in this run, for what the agent cannot take now, such as a denial's reason.
    pub(crate) fn follow_up(&mut self, prompt: String) {
        let steer_id = uuid::Uuid::new_v4().to_string();
        self.push(Event::Steer { steer_id, prompt, delivered: false });
    }

    /// Ends the turn, or the handshake, with the agent's own words: the remedy is added for it.
    pub(crate) fn fail(&mut self, failure: Failure) {
        self.push(failure.into());
        self.push(Event::end(Status::Error));
    }

    /// Writes one line of JSON to the process.
    pub(crate) fn send(&mut self, message: &impl Serialize) {
        match serde_json::to_writer(&mut self.input, message) {
            Ok(()) => self.input.push(b'\n'),
            Err(error) => self.fail(Failure::invalid(format!("The task cannot be sent: {error}."))),
        }
    }

    /// Writes `text` as it is and closes stdin, as a one-shot process expects.
    pub(crate) fn send_last(&mut self, text: &str) {
        self.input.extend_from_slice(text.as_bytes());
        self.closes_input = true;
    }

    /// The process must end with this turn, and not be kept for another.
    pub(crate) fn retire(&mut self) {
        self.is_retired = true;
    }

    /// The process can take a prompt.
    pub(crate) fn ready(&mut self) {
        self.facts().is_ready = true;
    }

    pub(crate) fn facts(&mut self) -> &mut Facts {
        self.has_new_facts = true;
        &mut self.facts
    }
}
