//! Walks the chain and carries one run from its first turn to its only end.

use std::collections::VecDeque;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use agentabi_ir::text::{one_line, wire_name};
use agentabi_ir::{
    Answer, Decision, Event, Failure, PermissionRequest, PermissionResponse, Status, Task,
};
use futures::StreamExt;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

use super::ledger::Ledger;
use super::policy::{self, Verdict};
use super::preview::preview;
use crate::tools::ToolKind;
use crate::{Control, Controls, Feature, Inbox, Provider, Run, Support, tools};

/// How long a provider may take to stop before its stream is dropped.
const STOP_LIMIT: Duration = Duration::from_millis(4500);
/// How the message of a denial begins when it was not the user who denied.
pub(crate) const AUTOMATIC_DENIAL: &str = "Denied: ";
const NOBODY_TO_ASK: &str = "nobody is there to answer in this run";

pub(crate) struct Supervisor {
    batches: mpsc::Sender<Vec<Event>>,
    controls: mpsc::UnboundedReceiver<Control>,
    ledger: Ledger,
    task: Task,
    support: Support,
    /// Notices that are held back until it is clear that this provider runs the task.
    caveats: Vec<String>,
    to_provider: Option<mpsc::UnboundedSender<Control>>,
    /// Ids and prompts that the agent does not have yet.
    steers: VecDeque<(String, String)>,
    /// The time-out, or once stopping, the end of our patience.
    deadline: Option<Instant>,
    stopped: Option<Status>,
}

impl Supervisor {
    pub(crate) fn new() -> (Self, Run) {
        let (batches, receiver) = mpsc::channel(2);
        let (sender, controls) = mpsc::unbounded_channel();
        let supervisor = Self {
            batches,
            controls,
            ledger: Ledger::default(),
            task: Task::default(),
            support: Support::default(),
            caveats: Vec::new(),
            to_provider: None,
            steers: VecDeque::new(),
            deadline: None,
            stopped: None,
        };
        (supervisor, Run { batches: receiver, controls: Controls(sender) })
    }

    pub(crate) fn warn(&mut self, text: String) {
        self.ledger.push(Event::notice(text));
    }

    pub(crate) async fn refuse(mut self, failure: Failure) {
        self.ledger.push(failure.into());
        self.finish().await;
    }

    pub(crate) async fn run<P>(mut self, agent: String, mut chain: Vec<&P>, mut task: Task)
    where
        P: Provider + ?Sized,
    {
        self.ledger.session.agent.clone_from(&agent);
        if let Err(failure) = super::complete(&mut task) {
            return self.refuse(failure).await;
        }
        let timeout = task.timeout.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        self.deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        self.ledger.session.model.clone_from(&task.model);
        self.ledger.session.working_dir =
            task.working_dir.as_ref().map(|it| it.display().to_string());
        chain.sort_by_key(|provider| provider.support().rank(&task));
        self.ledger.session.provider = chain.first().map(|provider| provider.support().kind);
        self.task = task;

        for provider in chain {
            let support = provider.support();
            let admitted = support.admit(&agent, &self.task);
            if let Err(failure) = provider.check(&self.task).await.and(admitted) {
                self.ledger.push(failure.into());
                continue;
            }
            self.adopt(support);
            let is_undelivered = self.turn(provider).await;
            if !is_undelivered || self.stopped.is_some() || self.ledger.error.is_none() {
                while self.take_next_steer() {
                    self.turn(provider).await;
                }
                break;
            }
        }
        self.finish().await;
    }

    /// Says why earlier providers were passed over, and notes what this one leaves undone.
    fn adopt(&mut self, support: Support) {
        let kind = wire_name(support.kind);
        self.support = support;
        self.ledger.session.provider = Some(support.kind);
        self.ledger.end = None;
        if let Some(passed_over) = self.ledger.error.take() {
            let text = format!("Using the {kind} provider instead. {}", passed_over.error);
            self.ledger.push(Event::notice(text));
        }
        let agent = &self.ledger.session.agent;
        let notice =
            |option| format!("The {kind} provider of {agent} does not take `{option}`: ignored.");
        self.caveats = support.ignored(&self.task).into_iter().map(notice).collect();
    }

    /// Runs the task's prompt. Returns true if the agent certainly never got it.
    async fn turn<P: Provider + ?Sized>(&mut self, provider: &P) -> bool {
        let (sender, controls) = mpsc::unbounded_channel();
        let is_undelivered = Arc::new(AtomicBool::new(false));
        let inbox = Inbox { controls, is_undelivered: is_undelivered.clone() };
        self.to_provider = Some(sender.clone());
        let task = self.task.clone();
        let events = futures::stream::once(async { provider.stream(task, inbox) }).flatten();
        let mut events = std::pin::pin!(AssertUnwindSafe(events).catch_unwind());
        let batches = self.batches.clone();
        while self.ledger.end.is_none() {
            // A stream that is always ready would otherwise keep the clock from ever firing.
            tokio::task::coop::consume_budget().await;
            let has_unsent = !self.ledger.events.is_empty();
            let is_stopping = self.stopped.is_some();
            tokio::select! {
                biased;
                () = batches.closed() => {
                    self.stop(Status::Cancelled);
                    break;
                }
                Some(control) = self.controls.recv() => self.on_control(control),
                () = sleep_until(self.deadline.unwrap_or_else(Instant::now)), if self.deadline.is_some() => {
                    if is_stopping {
                        break;
                    }
                    self.stop(Status::ErrorTimeout);
                }
                Ok(permit) = batches.reserve(), if has_unsent => {
                    permit.send(std::mem::take(&mut self.ledger.events));
                }
                // A slow reader slows the agent.
                batch = events.next(), if !has_unsent || is_stopping => {
                    let Some(Ok(batch)) = batch else { break };
                    if !is_undelivered.load(Ordering::Acquire) {
                        std::mem::take(&mut self.caveats).into_iter().for_each(|text| self.warn(text));
                    }
                    batch.into_iter().for_each(|event| self.on_event(event));
                }
                // A provider that does not listen has nothing to wind down.
                () = sender.closed(), if is_stopping => break,
            }
        }
        self.to_provider = None;
        is_undelivered.load(Ordering::Acquire)
    }

    /// Makes the oldest steer that could not join its turn the next prompt, if the run goes on.
    fn take_next_steer(&mut self) -> bool {
        if self.stopped.is_some() || !self.ledger.turn_succeeded() {
            return false;
        }
        while let Ok(control) = self.controls.try_recv() {
            self.on_control(control);
        }
        let Some((steer_id, prompt)) = self.steers.pop_front().filter(|_| self.stopped.is_none())
        else {
            return false;
        };
        let end = self.ledger.close_turn();
        self.ledger.push(Event::Steer { steer_id, prompt: prompt.clone(), delivered: true });
        self.task.prompt = prompt;
        self.task.attachments.clear();
        self.task.resume = Some(end.session_id.is_some());
        self.task.session_id = end.session_id;
        self.task.carry = end.carry;
        true
    }

    async fn finish(mut self) {
        self.controls.close();
        self.ledger.finish(self.stopped);
        _ = self.batches.send(self.ledger.events).await;
    }

    fn tell_provider(&self, control: Control) {
        if let Some(provider) = &self.to_provider {
            _ = provider.send(control);
        }
    }

    fn stop(&mut self, status: Status) {
        if self.stopped.is_none() {
            self.stopped = Some(status);
            self.deadline = Some(Instant::now() + STOP_LIMIT);
            self.tell_provider(Control::Cancel);
            for request_id in self.ledger.open_asks(None) {
                self.ledger.close_ask(&request_id, None);
            }
        }
    }

    fn on_control(&mut self, control: Control) {
        match control {
            Control::Cancel => self.stop(Status::Cancelled),
            Control::Answer(answer) => self.on_answer(answer),
            Control::Steer { ref steer_id, ref prompt } => {
                let (steer_id, prompt) = (steer_id.clone(), prompt.clone());
                self.steers.push_back((steer_id.clone(), prompt.clone()));
                self.ledger.push(Event::Steer { steer_id, prompt, delivered: false });
                if self.support.has(Feature::Steering) && self.stopped.is_none() {
                    self.tell_provider(control);
                }
            }
        }
    }

    fn on_answer(&mut self, answer: Answer) {
        let decision = answer.decision();
        let granted = (decision != Decision::Deny).then_some(decision == Decision::AllowAlways);
        let Some(response) = self.ledger.close_ask(&answer.request_id, granted) else { return };
        let choice = Some(if response.granted { Decision::Allow } else { Decision::Deny });
        self.tell_provider(Control::Answer(Answer { choice, ..answer }));
        if let Some(grant) = response.grant {
            for request_id in self.ledger.open_asks(Some(&grant)) {
                self.on_answer(Answer { request_id, choice, ..Answer::default() });
            }
            self.task.grants.push(grant);
        }
    }

    fn on_event(&mut self, event: Event) {
        match event {
            _ if self.ledger.end.is_some() => {}
            // What an agent says while it is being stopped is not part of the run.
            Event::MessageDelta { .. }
            | Event::MessageEnd { .. }
            | Event::ReasoningDelta { .. }
            | Event::ToolOutput { .. }
            | Event::Notice { .. }
            | Event::PermissionRequest(_)
            | Event::Question { .. }
            | Event::Error(_)
                if self.stopped.is_some() => {}
            Event::PermissionRequest(request) => self.on_request(request),
            Event::Question { ref request_id, .. } => {
                let offer =
                    PermissionResponse { request_id: request_id.clone(), ..Default::default() };
                self.ask(event, offer, "a question");
            }
            Event::Steer { steer_id, prompt, delivered: false }
                if self.support.has(Feature::Approvals) =>
            {
                self.steers.push_back((steer_id, prompt));
            }
            Event::Steer { steer_id, delivered, .. } => {
                let position = self.steers.iter().position(|(id, _)| delivered && *id == steer_id);
                if let Some((steer_id, prompt)) = position.and_then(|it| self.steers.remove(it)) {
                    self.ledger.push(Event::Steer { steer_id, prompt, delivered });
                }
            }
            _ => self.ledger.push(event),
        }
        if self.task.max_turns.is_some_and(|limit| self.ledger.tool_rounds >= limit)
            && !self.support.has(Feature::MaxTurns)
        {
            self.stop(Status::ErrorMaxTurns);
        }
    }

    fn on_request(&mut self, mut request: PermissionRequest) {
        let request_id = request.request_id.clone();
        let what = tools::describe(&request.tool_name, &request.tool_input);
        match policy::decide(&self.task, &request) {
            Verdict::Allow => {
                let choice = Some(Decision::Allow);
                self.tell_provider(Control::Answer(Answer {
                    request_id,
                    choice,
                    ..Answer::default()
                }));
            }
            Verdict::Deny(reason) => self.deny(request_id, &what, reason),
            Verdict::Ask(grant) => {
                let (grant, always) = grant.map(|grant| (grant.key, grant.description)).unzip();
                request.always = always;
                if request.diff.is_none() && tools::kind(&request.tool_name) == ToolKind::Edit {
                    let cwd = self.task.working_dir.clone().unwrap_or_default();
                    request.diff = preview(&cwd, &request.tool_name, &request.tool_input);
                }
                let tool_use_id = request.tool_use_id.clone();
                let offer = PermissionResponse { request_id, tool_use_id, granted: true, grant };
                self.ask(Event::PermissionRequest(request), offer, &what);
            }
        }
    }

    fn ask(&mut self, ask: Event, offer: PermissionResponse, what: &str) {
        let request_id = offer.request_id.clone();
        self.ledger.open_ask(ask, offer);
        if !self.task.interactive {
            self.ledger.close_ask(&request_id, None);
            self.deny(request_id, what, NOBODY_TO_ASK);
        }
    }

    fn deny(&mut self, request_id: String, what: &str, reason: &str) {
        self.ledger.push(Event::notice(format!("Denied {}: {reason}.", one_line(what, 200))));
        self.tell_provider(Control::Answer(Answer {
            request_id,
            choice: Some(Decision::Deny),
            message: Some(format!("{AUTOMATIC_DENIAL}{reason}.")),
            answers: None,
        }));
    }
}
