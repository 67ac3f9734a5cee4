//! The client's side of an ACP connection.

use std::borrow::Cow;
use std::collections::BTreeMap;

use agentabi_ir::{
    Answer, Decision, ErrorKind, Event, Failure, Payer, SessionEnd, SessionStart, Status, Task,
    UsageReport,
};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::Dialect;
use super::calls::Calls;
use super::setup::{Request, Setup};
use crate::agents::common;
use crate::driver::{Launch, Output, Protocol};
use crate::json::Json;
use crate::run::add_usage;
use crate::tools::{Rule, summarize};

const AUTH_REQUIRED: i64 = -32000;

pub(in crate::agents) struct Acp {
    pub(in crate::agents) payer: Payer,
    /// Calls that the agent asks about only because a rule of the user's own says so.
    pub(in crate::agents) users_rules: Vec<String>,
    /// OpenCode never passes on what a subagent asks, and a slash command can start one.
    pub(in crate::agents) subagents_would_hang: bool,
    dialect: Dialect,
    setup: Setup,
    takes_images: bool,
    /// Our one open request.
    awaited: Option<(u64, &'static str)>,
    last_id: u64,
    calls: Calls,
    /// For each open approval, its JSON-RPC id and its options.
    asks: BTreeMap<String, (Value, Vec<Value>)>,
    turn: Turn,
}

#[derive(Default)]
struct Turn {
    /// Until then, updates replay the session's history.
    has_begun: bool,
    message_id: String,
    has_new_response: bool,
    usage: Option<UsageReport>,
    /// What the session had cost before this turn, if that is known, and what it has now.
    earlier_cost: Option<f64>,
    cost: Option<f64>,
}

/// Nearly every line is a piece of text, which is decoded in one pass without copying.
#[derive(Deserialize)]
struct Chunk<'a> {
    #[serde(borrow)]
    params: ChunkParams<'a>,
}

#[derive(Deserialize)]
struct ChunkParams<'a> {
    #[serde(borrow)]
    update: ChunkUpdate<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ChunkUpdate<'a> {
    session_update: &'a str,
    #[serde(borrow)]
    content: ChunkContent<'a>,
    message_id: Option<&'a RawValue>,
    #[serde(rename = "_meta")]
    meta: Option<Value>,
}

#[derive(Deserialize)]
struct ChunkContent<'a> {
    #[serde(borrow)]
    text: Cow<'a, str>,
}

impl Acp {
    pub(in crate::agents) fn new(launch: &Launch<'_>, dialect: Dialect) -> Self {
        Self {
            payer: Payer::Unknown,
            users_rules: Vec::new(),
            subagents_would_hang: false,
            dialect,
            setup: Setup::new(launch.task, dialect),
            takes_images: false,
            awaited: None,
            last_id: 0,
            calls: Calls::new(dialect),
            asks: BTreeMap::new(),
            turn: Turn::default(),
        }
    }

    fn request(&mut self, (method, params): Request, out: &mut Output) {
        self.last_id += 1;
        self.awaited = Some((self.last_id, method));
        out.send(
            &json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}),
        );
    }

    fn on_chunk(&mut self, chunk: ChunkUpdate<'_>, out: &mut Output) {
        let (text, is_gemini) = (&*chunk.content.text, self.dialect == Dialect::Gemini);
        match chunk.session_update {
            _ if !self.turn.has_begun => return,
            "agent_message_chunk" if is_gemini && text.starts_with("[MODE_UPDATE] ") => {}
            "agent_message_chunk" if !text.is_empty() => {
                if let Some(id) = chunk.message_id.filter(|id| id.get() != self.turn.message_id) {
                    if !self.turn.message_id.is_empty() {
                        out.end_message();
                    }
                    id.get().clone_into(&mut self.turn.message_id);
                }
                out.text(text);
            }
            // Gemini sends its retries as thoughts, and each thought as a whole paragraph.
            "agent_thought_chunk" if is_gemini => match text.strip_prefix("****\n") {
                Some(untitled) => out.reasoning(&format!("{untitled}\n\n")),
                None if text.starts_with("**") => out.reasoning(&format!("{text}\n\n")),
                None => out.notice(text.trim_matches('_')),
            },
            "agent_thought_chunk" => out.reasoning(text),
            _ => {}
        }
        // Qwen Code reports each request's tokens here, and none at the end.
        if let Some(counts) = chunk.meta.as_ref().and_then(|meta| meta.get("usage")) {
            let report = UsageReport { usage: self.tokens(counts), ..Default::default() };
            let total = add_usage(self.turn.usage.as_ref(), report).usage;
            self.report_usage(out, |report| report.usage = total);
        }
    }

    fn on_update(&mut self, update: &Value, out: &mut Output) {
        match update["sessionUpdate"].text() {
            "available_commands_update" => {
                let facts = out.facts();
                facts.options.commands =
                    common::choices(update["availableCommands"].list(), "name", "name");
                facts.is_complete = true;
            }
            _ if !self.turn.has_begun => {}
            "tool_call" | "tool_call_update" => {
                if std::mem::take(&mut self.turn.has_new_response) {
                    out.start_message(None);
                }
                self.calls.update(update, out);
                if self.subagents_would_hang && update["rawInput"]["subagent_type"].is_string() {
                    out.fail(Failure::other(
                        "This command runs in a subagent, which cannot ask for approval. \
                         Run it at the `plan` or `full_auto` permission level.",
                    ));
                }
            }
            "plan" => out.push(common::plan(update["entries"].list())),
            "usage_update" => {
                // Gemini runs a response's calls one by one, after this.
                self.turn.has_new_response = self.dialect == Dialect::Gemini;
                let cost = &update["cost"];
                self.turn.cost = cost["amount"].as_f64().filter(|_| cost["currency"] == "USD");
                let spent =
                    self.turn.cost.zip(self.turn.earlier_cost).map(|(now, then)| now - then);
                self.report_usage(out, |report| {
                    report.context_tokens = update["used"].as_u64();
                    report.context_window = update["size"].as_u64();
                    // An agent that has no price for the model says zero.
                    report.cost_usd = spent.filter(|&spent| spent > 0.0);
                });
            }
            _ => {}
        }
    }

    fn report_usage(&mut self, out: &mut Output, change: impl FnOnce(&mut UsageReport)) {
        let report = self.turn.usage.get_or_insert_default();
        change(report);
        out.push(Event::Usage(report.clone()));
    }

    fn tokens(&self, counts: &Value) -> agentabi_ir::Usage {
        let fields = [
            "/inputTokens",
            "/outputTokens",
            "/cachedReadTokens",
            "/cachedWriteTokens",
            "/thoughtTokens",
        ];
        let mut usage = common::usage(counts, fields);
        // Agents differ on whether the input includes cached tokens. Their total tells.
        let uncached_total = usage.input_tokens.saturating_add(usage.output_tokens);
        if counts["totalTokens"] == uncached_total {
            usage.input_tokens =
                usage.input_tokens.saturating_sub(usage.cache_read_tokens.unwrap_or(0));
            usage.total_tokens = Some(usage.all_tokens());
        }
        usage
    }

    fn on_approval(&mut self, id: &Value, params: &Value, out: &mut Output) {
        let mut request = self.calls.request(&params["toolCall"], out);
        request.request_id = id.as_str().map_or_else(|| id.to_string(), str::to_owned);
        let tool = summarize(&request.tool_name, &request.tool_input);
        request.needs_user = self
            .users_rules
            .iter()
            .any(|rule| Rule::parse(rule).may_cover(&request.tool_name, &tool));
        self.asks
            .insert(request.request_id.clone(), (id.clone(), params["options"].list().to_vec()));
        out.push(Event::PermissionRequest(request));
    }

    fn on_result(&mut self, method: &str, result: &Value, out: &mut Output) -> Result<(), Failure> {
        let next = match method {
            "session/prompt" => return self.end_turn(result, out),
            "initialize" => {
                let capabilities = &result["agentCapabilities"];
                self.takes_images = capabilities["promptCapabilities"]["image"] == true;
                let lost = || Failure::new(ErrorKind::SessionLost, "It cannot resume sessions.");
                Some(self.setup.open(capabilities).ok_or_else(lost)?)
            }
            _ => self.setup.advance(result, out)?,
        };
        if let Some(request) = next {
            self.request(request, out);
            return Ok(());
        }
        out.push(Event::SessionStart(SessionStart {
            session_id: self.setup.session_id.clone().unwrap_or_default(),
            model: self.setup.model.clone(),
            payer: Some(self.payer),
            ..Default::default()
        }));
        out.ready();
        Ok(())
    }

    fn end_turn(&mut self, result: &Value, out: &mut Output) -> Result<(), Failure> {
        if result["usage"].is_object() {
            let usage = self.tokens(&result["usage"]);
            self.report_usage(out, |report| report.usage = usage);
        }
        let status = match result["stopReason"].text() {
            "cancelled" => Status::Cancelled,
            "max_turn_requests" => Status::ErrorMaxTurns,
            "refusal" => return Err(Failure::other("The model refused. Reword the prompt.")),
            "max_tokens" => {
                return Err(Failure::other(
                    "The model ran out of tokens. Send a follow-up, or start a new conversation.",
                ));
            }
            _ => Status::Success,
        };
        let turn = std::mem::take(&mut self.turn);
        out.push(Event::SessionEnd(SessionEnd {
            status: Some(status),
            carry: turn.cost.map(|cost| json!({"cost": cost})),
            ..Default::default()
        }));
        Ok(())
    }

    fn prompt_blocks(&self, task: &Task, out: &mut Output) -> Vec<Value> {
        let mut texts: Vec<_> = common::texts(task).map(|(_, text)| text).collect();
        // OpenCode expands mentions and runs commands in all the text after a slash command.
        let would_expand = |text: &&str| text.contains('@') || text.contains("!`");
        let is_last = self.dialect == Dialect::OpenCode
            && task.prompt.trim_start().starts_with('/')
            && texts.iter().any(would_expand);
        if is_last {
            out.notice("The slash command is sent as text, as it would expand the attached text.");
        }
        texts.insert(if is_last { texts.len() } else { 0 }, &task.prompt);
        let mut blocks = vec![json!({"type": "text", "text": texts.join("\n\n")})];
        for (mime, data) in common::images(task) {
            if !self.takes_images {
                out.notice("This agent does not take `images`: ignored.");
                break;
            }
            blocks.push(json!({"type": "image", "mimeType": mime, "data": data}));
        }
        blocks
    }
}

impl Protocol for Acp {
    fn open(&mut self, out: &mut Output) {
        let client = json!({"name": "agentabi", "version": env!("CARGO_PKG_VERSION")});
        let params = json!({"protocolVersion": 1, "clientCapabilities": {}, "clientInfo": client});
        self.request(("initialize", params), out);
    }

    fn prompt(&mut self, task: &Task, out: &mut Output) {
        let carried = task.carry.as_ref().and_then(|carry| carry["cost"].as_f64());
        let earlier_cost = if task.session_id.is_some() { carried } else { Some(0.0) };
        self.turn = Turn { has_begun: true, earlier_cost, ..Turn::default() };
        self.calls.clear();
        let params =
            json!({"sessionId": self.setup.session_id, "prompt": self.prompt_blocks(task, out)});
        self.request(("session/prompt", params), out);
    }

    fn line(&mut self, line: &str, out: &mut Output) -> serde_json::Result<()> {
        if let Ok(Chunk { params }) = serde_json::from_str(line) {
            self.on_chunk(params.update, out);
            return Ok(());
        }
        let message: Value = serde_json::from_str(line)?;
        match (message["method"].as_str(), message.get("id")) {
            (Some("session/update"), _) => self.on_update(&message["params"]["update"], out),
            (Some("session/request_permission"), Some(id)) => {
                self.on_approval(id, &message["params"], out)
            }
            // OpenCode asks us to write files although we never offered to, then writes them itself.
            (Some(_), Some(id)) => {
                let error = json!({"code": -32601, "message": "Method not found"});
                out.send(&json!({"jsonrpc": "2.0", "id": id, "error": error}));
            }
            (None, Some(id)) => {
                if let Some((_, method)) = self.awaited.take_if(|(awaited, _)| *id == *awaited) {
                    let outcome = match &message["error"] {
                        Value::Null => self.on_result(method, &message["result"], out),
                        error => Err(failure(method, error, out)),
                    };
                    outcome.unwrap_or_else(|failure| out.fail(failure));
                }
            }
            (_, None) => {}
        }
        Ok(())
    }

    fn answer(&mut self, answer: &Answer, out: &mut Output) {
        let Some((id, options)) = self.asks.remove(&answer.request_id) else { return };
        let kind = if answer.decision() == Decision::Deny { "reject_once" } else { "allow_once" };
        let option = options.iter().find(|option| option["kind"] == kind);
        if option.is_none() && kind == "allow_once" {
            out.notice("The agent offered no way to allow this only once, so it was denied.");
        }
        reply(&id, option, out);
        common::pass_on_reason(answer, out);
    }

    fn interrupt(&mut self, out: &mut Output) {
        let params = json!({"sessionId": self.setup.session_id});
        out.send(&json!({"jsonrpc": "2.0", "method": "session/cancel", "params": params}));
        for (id, _) in std::mem::take(&mut self.asks).into_values() {
            reply(&id, None, out);
        }
    }
}

fn reply(id: &Value, option: Option<&Value>, out: &mut Output) {
    let outcome = match option {
        Some(option) => json!({"outcome": "selected", "optionId": option["optionId"]}),
        None => json!({"outcome": "cancelled"}),
    };
    out.send(&json!({"jsonrpc": "2.0", "id": id, "result": {"outcome": outcome}}));
}

fn failure(method: &str, error: &Value, out: &mut Output) -> Failure {
    let words = error["data"]["details"].as_str().unwrap_or(error["message"].text());
    // Gemini uses the model's HTTP status as the code.
    let failure =
        common::model_failure(error["code"].as_u64(), words.trim_start_matches("Internal error: "));
    let kind = match method {
        _ if error["code"] == AUTH_REQUIRED => {
            out.facts().account.signed_in = Some(false);
            Some(ErrorKind::Auth)
        }
        // OpenCode gives no cause.
        "session/load" | "session/resume" => failure.kind.or(Some(ErrorKind::SessionLost)),
        "session/set_model" | "session/set_config_option" => Some(ErrorKind::Invalid),
        _ => failure.kind,
    };
    Failure { kind, ..failure }
}
