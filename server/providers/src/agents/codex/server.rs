//! `codex app-server`: JSON-RPC, with one thread of ours and one for each subagent.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use agentabi_ir::{
    Account, Answer, Attachment, Choice, Decision, ErrorKind, Event, Failure, Level, Payer,
    SessionEnd, SessionStart, Status, Task, UsageReport,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::asks::Asks;
use super::items::{self, Items};
use super::launch::effort;
use super::usage::{self, Tokens};
use crate::driver::{Output, Protocol, failure};
use crate::json::Json;

#[derive(Default)]
pub(super) struct Server {
    /// The params that start or resume the thread.
    thread_params: Value,
    /// What Codex answered to those.
    thread: Value,
    thread_id: String,
    requests: Vec<Request>,
    asks: Asks,
    /// The last total that each thread reported.
    totals: HashMap<String, Tokens>,
    /// For each subagent's thread, the call that started it.
    subagents: HashMap<String, String>,
    busy_subagents: HashSet<String>,
    resets_at: Option<i64>,
    turn: Turn,
}

#[derive(Default)]
struct Turn {
    id: Option<String>,
    items: Items,
    used: Tokens,
    context: (Option<u64>, Option<u64>),
    has_schema: bool,
    /// Steers that came before the turn had an id.
    early_steers: Vec<(String, String)>,
    /// Steers that were sent. Codex accepts one at once, but shows it to the model only later.
    unread_steers: Vec<(String, String)>,
}

/// What each of our requests was for. Its id is its place in the list, from 1.
#[derive(Clone, Copy)]
enum Request {
    Initialize,
    Account,
    Models,
    Thread,
    Turn,
    Other,
}

/// Nearly every line is a delta, so those are read with no allocation and no tagged enum.
#[derive(Deserialize)]
struct DeltaLine<'a> {
    method: &'a str,
    #[serde(borrow)]
    params: Delta<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Delta<'a> {
    #[serde(borrow, default)]
    thread_id: Cow<'a, str>,
    #[serde(borrow)]
    item_id: Cow<'a, str>,
    #[serde(borrow)]
    delta: Cow<'a, str>,
}

impl Server {
    pub(super) fn new(thread_params: Value) -> Self {
        Self { thread_params, ..Self::default() }
    }

    fn request(&mut self, request: Request, method: &str, mut params: Value, out: &mut Output) {
        self.requests.push(request);
        params.as_object_mut().into_iter().for_each(|it| it.retain(|_, value| !value.is_null()));
        let mut line = json!({"id": self.requests.len(), "method": method});
        line["params"] = params;
        out.send(&line);
    }

    fn is_ours(&self, thread_id: &str) -> bool {
        thread_id == self.thread_id || thread_id.is_empty()
    }

    fn on_delta(&mut self, DeltaLine { method, params }: DeltaLine<'_>, out: &mut Output) {
        let is_ours = self.is_ours(&params.thread_id);
        let (items, id, delta) = (&mut self.turn.items, &*params.item_id, &*params.delta);
        match method {
            "item/agentMessage/delta" | "item/plan/delta" if is_ours => {
                items.text_delta(id, delta, out)
            }
            "item/reasoning/summaryTextDelta" | "item/reasoning/textDelta" if is_ours => {
                items.reasoning_delta(id, delta, out);
            }
            "item/commandExecution/outputDelta" if items.open.contains_key(id) => {
                out.push(Event::ToolOutput { tool_use_id: id.to_owned(), text: delta.to_owned() });
            }
            _ => {}
        }
    }

    fn on_response(&mut self, mut line: Value, out: &mut Output) {
        let index = line["id"].as_u64().and_then(|id| usize::try_from(id).ok()?.checked_sub(1));
        let Some(request) = index.and_then(|index| self.requests.get(index)).copied() else {
            return;
        };
        let (result, error) = (line.take_field("result"), line["error"]["message"].as_str());
        match (request, error) {
            (Request::Initialize | Request::Thread | Request::Turn, Some(error)) => {
                out.fail(failure::classify(None, format!("Codex refused: {error}")));
            }
            (Request::Initialize, None) => {
                out.send(&json!({"method": "initialized"}));
                self.request(Request::Account, "account/read", json!({}), out);
                let params = self.thread_params.clone();
                let method =
                    if params["threadId"].is_null() { "thread/start" } else { "thread/resume" };
                self.request(Request::Thread, method, params, out);
                self.request(Request::Models, "model/list", json!({}), out);
            }
            (Request::Account, None) => out.facts().account = account(&result),
            (Request::Models, _) => {
                let facts = out.facts();
                facts.options.models = result["data"].list().iter().filter_map(model).collect();
                facts.is_complete = true;
            }
            (Request::Thread, None) => {
                self.thread_id = result["thread"]["id"].text().to_owned();
                self.thread = result;
                out.ready();
            }
            (Request::Turn, None) => self.on_turn_started(&result["turn"], out),
            _ => {}
        }
    }

    fn on_notification(&mut self, method: &str, mut params: Value, out: &mut Output) {
        let thread_id = params["threadId"].text().to_owned();
        let is_ours = self.is_ours(&thread_id);
        let parent_id =
            (!is_ours).then(|| self.subagents.get(&thread_id).unwrap_or(&thread_id).clone());
        match method {
            "item/started" if is_ours && params["item"]["type"] == "userMessage" => {
                let (steers, text) =
                    (&mut self.turn.unread_steers, &params["item"]["content"][0]["text"]);
                if let Some((steer_id, _)) =
                    steers.extract_if(.., |(_, prompt)| text == prompt.as_str()).next()
                {
                    out.steered(steer_id);
                }
            }
            "item/started" => self.turn.items.started(&params["item"], parent_id.as_ref(), out),
            "item/completed" => {
                let item = params.take_field("item");
                for subagent in item["receiverThreadIds"].list().iter().filter_map(Json::owned_text)
                {
                    self.subagents.entry(subagent).or_insert_with(|| item["id"].text().to_owned());
                }
                self.turn.items.completed(item, parent_id.as_ref(), out);
            }
            "thread/tokenUsage/updated" => self.on_usage(thread_id, &params, out),
            "serverRequest/resolved" => self.asks.on_resolved(&params["requestId"], out),
            "account/rateLimits/updated" => {
                let windows = ["primary", "secondary"].map(|name| &params["rateLimits"][name]);
                let spent = windows.iter().filter(|it| it["usedPercent"].as_f64() >= Some(100.0));
                self.resets_at = spent.filter_map(|window| window["resetsAt"].as_i64()).max();
            }
            "warning" | "guardianWarning" => out.notice(params["message"].text()),
            "model/rerouted" => {
                out.notice(format!("Codex switched to the model {}.", params["toModel"].text()))
            }
            "mcpServer/startupStatus/updated" if params["status"] == "failed" => {
                out.notice(format!("The MCP server `{}` did not start.", params["name"].text()));
            }
            "turn/started" if !is_ours => _ = self.busy_subagents.insert(thread_id),
            "turn/completed" if !is_ours => _ = self.busy_subagents.remove(&thread_id),
            _ if !is_ours => {}
            "turn/started" => self.on_turn_started(&params["turn"], out),
            "turn/completed" => self.on_turn_completed(&params["turn"], out),
            "turn/plan/updated" => out.push(items::plan(&params["plan"])),
            "item/reasoning/summaryPartAdded" if params["summaryIndex"] != 0 => {
                out.reasoning("\n\n")
            }
            // One that is not retried comes again as the turn's error.
            "error" if params["willRetry"] == true => match self.failure(&params["error"]) {
                failure if failure.kind == Some(ErrorKind::Auth) => out.fail(failure),
                failure => out.notice(failure.message),
            },
            _ => {}
        }
    }

    fn on_turn_started(&mut self, turn: &Value, out: &mut Output) {
        self.turn.id = turn["id"].owned_text();
        for (steer_id, prompt) in std::mem::take(&mut self.turn.early_steers) {
            self.steer(steer_id, &prompt, out);
        }
    }

    fn on_usage(&mut self, thread_id: String, params: &Value, out: &mut Output) {
        let report = &params["tokenUsage"];
        let (total, last) = (usage::read(&report["total"]), usage::read(&report["last"]));
        let is_ours = self.is_ours(&thread_id);
        let before = self.totals.insert(thread_id, total);
        // A resumed thread first repeats the report of its last turn.
        if is_ours
            && params["turnId"].as_str().is_some_and(|id| Some(id) != self.turn.id.as_deref())
        {
            return;
        }
        let added =
            before.map_or(last, |before| usage::combine(total, before, u64::saturating_sub));
        self.turn.used = usage::combine(self.turn.used, added, u64::saturating_add);
        if is_ours {
            self.turn.context =
                (usage::to_usage(last).total_tokens, report["modelContextWindow"].as_u64());
        }
        out.push(Event::Usage(UsageReport {
            usage: usage::to_usage(self.turn.used),
            cost_usd: None,
            model: self.thread["model"].owned_text(),
            context_tokens: self.turn.context.0,
            context_window: self.turn.context.1,
        }));
    }

    fn on_turn_completed(&mut self, turn: &Value, out: &mut Output) {
        if turn["status"] != "completed" {
            return out.fail(self.failure(&turn["error"]));
        }
        // Commands and subagents that are still at work end with the process.
        if !self.turn.items.open.is_empty() || !self.busy_subagents.is_empty() {
            out.retire();
        }
        out.push(Event::SessionEnd(SessionEnd {
            status: Some(Status::Success),
            structured_output: self.turn.items.structured_output(self.turn.has_schema),
            carry: self.totals.get(&self.thread_id).map(|total| json!({ "tokens": total })),
            ..SessionEnd::default()
        }));
    }

    fn failure(&self, error: &Value) -> Failure {
        let info = &error["codexErrorInfo"];
        let status = info.as_object().and_then(|it| it.values().next()?["httpStatusCode"].as_u64());
        let message =
            error["message"].as_str().unwrap_or("Codex stopped the turn before it finished.");
        let mut failure = match error["additionalDetails"].owned_text() {
            Some(details) => failure::classify(status, format!("{message} ({details})")),
            None => failure::classify(status, message),
        };
        match info.text() {
            "unauthorized" => failure.kind = Some(ErrorKind::Auth),
            name if name.ends_with("LimitExceeded") => failure.kind = Some(ErrorKind::UsageLimit),
            _ => {}
        }
        failure.resets_at = self.resets_at.filter(|_| failure.kind == Some(ErrorKind::UsageLimit));
        failure
    }

    fn add_to_turn(&mut self, text: &str, out: &mut Output) {
        let input = json!([{"type": "text", "text": text}]);
        let params =
            json!({"threadId": self.thread_id, "expectedTurnId": self.turn.id, "input": input});
        self.request(Request::Other, "turn/steer", params, out);
    }
}

impl Protocol for Server {
    fn open(&mut self, out: &mut Output) {
        let client = json!({"name": "agentabi", "version": env!("CARGO_PKG_VERSION")});
        let params = json!({"clientInfo": client, "capabilities": {"experimentalApi": true}});
        self.request(Request::Initialize, "initialize", params, out);
    }

    fn prompt(&mut self, task: &Task, out: &mut Output) {
        self.turn = Turn { has_schema: task.output_schema.is_some(), ..Turn::default() };
        let payer = Some(out.facts().account.payer);
        out.push(Event::SessionStart(SessionStart {
            session_id: self.thread_id.clone(),
            model: self.thread["model"].owned_text(),
            payer,
            ..SessionStart::default()
        }));
        let images = task.attachments.iter().filter_map(|attachment| match attachment {
            Attachment::Image { mime, data, .. } => {
                Some(json!({"type": "image", "url": format!("data:{mime};base64,{data}")}))
            }
            Attachment::Text { .. } => None,
        });
        let input =
            std::iter::once(json!({"type": "text", "text": task.full_text()})).chain(images);
        // A thread stays in plan mode, even when resumed, until it is given another.
        let is_plan = task.level() == Level::Plan;
        let mode = (is_plan || !self.thread_params["threadId"].is_null()).then(|| {
            let effort = effort(task).map_or(self.thread["reasoningEffort"].clone(), Value::from);
            let settings = json!({"model": self.thread["model"], "reasoning_effort": effort});
            json!({"mode": if is_plan { "plan" } else { "default" }, "settings": settings})
        });
        let mut params = json!({
            "threadId": self.thread_id,
            "effort": effort(task),
            "summary": "auto",
            "outputSchema": task.output_schema,
            "collaborationMode": mode,
        });
        params["input"] = input.collect();
        self.request(Request::Turn, "turn/start", params, out);
    }

    fn line(&mut self, line: &str, out: &mut Output) -> serde_json::Result<()> {
        if let Ok(delta) = serde_json::from_str(line) {
            self.on_delta(delta, out);
            return Ok(());
        }
        let mut line: Value = serde_json::from_str(line)?;
        let params = line.take_field("params");
        match (line["method"].as_str(), line.get("id")) {
            (Some(method), Some(id)) => {
                self.asks.on_request(id.clone(), method, &params, &self.turn.items, out)
            }
            (Some(method), None) => self.on_notification(method, params, out),
            (None, _) => self.on_response(line, out),
        }
        Ok(())
    }

    fn answer(&mut self, answer: &Answer, out: &mut Output) {
        // A decision has no room for a reason, so that goes ahead of it as a message.
        if let Some(reason) = answer.message.as_deref().filter(|it| !it.is_empty())
            && answer.decision() == Decision::Deny
            && self.asks.is_open(&answer.request_id)
        {
            self.add_to_turn(&format!("About the call that was denied: {reason}"), out);
        }
        self.asks.answer(answer, out);
    }

    fn steer(&mut self, steer_id: String, prompt: &str, out: &mut Output) {
        match self.turn.id {
            Some(_) => {
                self.add_to_turn(prompt, out);
                self.turn.unread_steers.push((steer_id, prompt.to_owned()));
            }
            None => self.turn.early_steers.push((steer_id, prompt.to_owned())),
        }
    }

    fn interrupt(&mut self, out: &mut Output) {
        if let Some(turn_id) = &self.turn.id {
            let params = json!({"threadId": self.thread_id, "turnId": turn_id});
            self.request(Request::Other, "turn/interrupt", params, out);
        }
    }
}

fn model(model: &Value) -> Option<Choice> {
    let (label, description) =
        (model["displayName"].text().to_owned(), model["description"].owned_text());
    Some(Choice { id: model["id"].owned_text()?, label, description })
}

fn account(result: &Value) -> Account {
    // With a model provider of the user's own, Codex's login is not what pays.
    if result["requiresOpenaiAuth"] == false {
        return Account::default();
    }
    let payer = match result["account"]["type"].text() {
        "chatgpt" => Payer::Subscription,
        "apiKey" => Payer::ApiKey,
        _ => Payer::Unknown,
    };
    Account { signed_in: Some(result["account"].is_object()), payer, ..Account::default() }
}
