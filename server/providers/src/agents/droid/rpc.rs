//! Droid's own JSON-RPC, which unlike its ACP needs no Factory login.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use agentabi_ir::{
    Answer, Decision, ErrorKind, Event, Failure, FileAction, Payer, PermissionRequest, Question,
    SessionEnd, SessionStart, Status, Task, ThinkingLevel, UsageReport,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::calls;
use crate::agents::common::{self, Change, LiveOutput};
use crate::driver::{Output, Protocol};
use crate::json::Json;
use crate::run::add_usage;

const TOKEN_FIELDS: [&str; 5] = [
    "/inputTokens",
    "/outputTokens",
    "/cacheReadTokens",
    "/cacheCreationTokens",
    "/thinkingTokens",
];

pub(super) struct Rpc {
    /// The method and the parameters that open the session.
    opening: (&'static str, Value),
    /// Sent again after the session is open, as a loaded one restores its saved autonomy.
    settings: Value,
    thinking: Option<ThinkingLevel>,
    start: SessionStart,
    context_window: Option<u64>,
    asks: BTreeMap<String, Ask>,
    turn: Turn,
}

#[derive(Default)]
struct Turn {
    message_id: String,
    has_streamed: bool,
    calls: HashMap<String, Call>,
    /// Droid has these and will answer them, in this turn or in one of their own.
    steers: BTreeSet<String>,
    is_idle: bool,
    usage: Option<UsageReport>,
    context_tokens: Option<u64>,
    error: String,
    structured_output: Option<Value>,
}

#[derive(Default)]
struct Call {
    edited_file: Option<String>,
    changes: Vec<Change>,
    live: LiveOutput,
}

enum Ask {
    /// One request can cover several calls. Each is put to the user, and all must be allowed.
    Approval {
        rpc_id: String,
    },
    Questions(Vec<Question>),
}

#[derive(Deserialize)]
struct Notification<'a> {
    #[serde(borrow)]
    params: Params<'a>,
}

#[derive(Deserialize)]
struct Params<'a> {
    #[serde(borrow)]
    notification: Delta<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Delta<'a> {
    r#type: &'a str,
    message_id: &'a str,
    #[serde(borrow)]
    text_delta: Cow<'a, str>,
}

impl Rpc {
    pub(super) fn new(task: &Task, settings: Value, payer: Payer) -> Self {
        let server = |(name, server): (&String, &Value)| {
            let mut listed = common::listed_mcp_server(name, server);
            listed["env"] = json!(server["env"].as_object().cloned().unwrap_or_default());
            listed
        };
        let mut params = settings.clone();
        params["mcpServers"] = common::mcp_servers(task).map(server).collect();
        params["blockOnMcpLoad"] = json!(task.mcp_config.is_some());
        params["machineId"] = json!("agentabi");
        params["cwd"] = json!(task.working_dir.as_ref().map(|folder| folder.to_string_lossy()));
        match (&task.system_prompt, &task.append_system_prompt) {
            (Some(prompt), Some(more)) => {
                params["systemPrompt"] = json!(format!("{prompt}\n\n{more}"))
            }
            (Some(prompt), None) => params["systemPrompt"] = json!(prompt),
            (None, Some(more)) => {
                params["systemPrompt"] =
                    json!({"type": "preset", "preset": "droid", "append": more});
            }
            (None, None) => {}
        }
        let mut method = "initialize_session";
        if let Some(id) = &task.session_id {
            (method, params["sessionId"], params["messageLimit"]) =
                ("load_session", json!(id), json!(1));
        }
        let session_id = task.session_id.clone().unwrap_or_default();
        Self {
            opening: (method, params),
            settings,
            thinking: task.thinking_level,
            start: SessionStart { session_id, payer: Some(payer), ..Default::default() },
            context_window: None,
            asks: BTreeMap::new(),
            turn: Turn::default(),
        }
    }

    fn on_response(&mut self, response: &Value, out: &mut Output) {
        let (method, result) = (response["id"].text(), &response["result"]);
        if let Some(error) = response["error"]["message"].owned_text() {
            if self.turn.steers.remove(method) {
                self.end_if_done(out);
            } else if !matches!(method, "list_commands" | "get_context_stats" | "interrupt_session")
            {
                out.fail(common::model_failure(None, &error));
            }
            return;
        }
        match method {
            "initialize_session" | "load_session" => self.on_open(result, out),
            "update_session_settings" => {
                out.push(Event::SessionStart(self.start.clone()));
                out.ready();
            }
            "get_context_stats" => self.context_window = result["limit"].as_u64(),
            "list_commands" => {
                let facts = out.facts();
                facts.options.commands = common::choices(result["commands"].list(), "name", "name");
                facts.is_complete = true;
            }
            _ => {}
        }
    }

    fn on_open(&mut self, result: &Value, out: &mut Output) {
        if let Some(id) = result["sessionId"].owned_text() {
            self.start.session_id = id;
        }
        let chosen = self.settings["modelId"]
            .owned_text()
            .or_else(|| result["settings"]["modelId"].owned_text());
        let models = result["availableModels"].list();
        let model = models
            .iter()
            .find(|model| model["id"].as_str() == chosen.as_deref())
            .unwrap_or_default();
        let efforts: Vec<_> =
            model["supportedReasoningEfforts"].list().iter().filter_map(Value::as_str).collect();
        match self.thinking.map(|level| common::effort(level, &efforts)) {
            Some(Some(effort)) => self.settings["reasoningEffort"] = json!(effort),
            Some(None) => out.notice(common::NO_SUCH_EFFORT),
            None => {}
        }
        let options = &mut out.facts().options;
        options.models = common::choices(models, "id", "displayName");
        options.thinking_levels = common::thinking_levels(&efforts);
        self.start.model = chosen;
        request("update_session_settings", &self.settings, out);
        request("get_context_stats", &json!({}), out);
        request("list_commands", &json!({}), out);
    }

    fn enter_message(&mut self, id: &str, out: &mut Output) {
        if id != self.turn.message_id {
            (self.turn.message_id, self.turn.has_streamed) = (id.to_owned(), false);
            out.start_message(Some(id.to_owned()));
        }
    }

    fn on_notification(&mut self, note: &Value, out: &mut Output) {
        let id = note["toolUseId"].text();
        match note["type"].text() {
            "create_message" => self.on_message(&note["message"], out),
            "tool_progress_update" => {
                if let Some(call) = self.turn.calls.get_mut(id) {
                    call.live.update(id, note["update"]["fullOutput"].text(), out);
                }
            }
            "tool_result" => {
                let is_error = note["isError"] == true;
                match self.turn.calls.remove(id).filter(|_| !is_error) {
                    // An edit that needed no approval comes with no diff.
                    Some(Call { edited_file: Some(path), changes, .. }) if changes.is_empty() => {
                        out.push(common::file_diff(id, &path, FileAction::Modify, None));
                    }
                    Some(call) => {
                        call.changes.into_iter().for_each(|change| out.push(change.done_by(id)))
                    }
                    None => {}
                }
                out.push(calls::result(id, &note["content"], is_error));
            }
            "session_token_usage_changed" => {
                self.turn.context_tokens =
                    common::usage(&note["lastCallTokenUsage"], TOKEN_FIELDS).total_tokens;
            }
            "structured_output" => {
                self.turn.structured_output = Some(note["structuredOutput"].clone())
            }
            "llm_retry" => out.notice(format!(
                "Retrying (attempt {}): {}",
                note["attempt"],
                note["reason"].text()
            )),
            "error" => note["message"].text().clone_into(&mut self.turn.error),
            // They will be the next prompts.
            "queued_messages_discarded" => {
                self.turn.steers.clear();
                self.end_if_done(out);
            }
            "agent_turn_completed" => self.on_completed(note, out),
            _ => {}
        }
    }

    fn on_message(&mut self, message: &Value, out: &mut Output) {
        if let Some(steer_id) = self.turn.steers.take(message["id"].text()) {
            self.turn.is_idle = false;
            out.steered(steer_id);
        }
        if message["role"] != "assistant" || message["visibility"] == "llm_only" {
            return;
        }
        self.enter_message(message["id"].text(), out);
        for block in message["content"].list() {
            match block["type"].text() {
                "text" if !self.turn.has_streamed => out.text(block["text"].text()),
                "tool_use" => {
                    let (id, name, input) =
                        (block["id"].text(), block["name"].text(), &block["input"]);
                    let edited_file = input["file_path"]
                        .owned_text()
                        .filter(|_| super::EDIT_TOOLS.contains(&name));
                    self.turn.calls.entry(id.to_owned()).or_default().edited_file = edited_file;
                    calls::announce(id, name, input, out);
                }
                _ => {}
            }
        }
    }

    fn on_completed(&mut self, note: &Value, out: &mut Output) {
        let report = UsageReport {
            usage: common::usage(&note["tokenUsage"], TOKEN_FIELDS),
            context_tokens: self.turn.context_tokens,
            context_window: self.context_window,
            ..Default::default()
        };
        let total = add_usage(self.turn.usage.as_ref(), report);
        out.push(Event::Usage(self.turn.usage.insert(total).clone()));
        let reason = note["reason"].text();
        let kind = match reason {
            "completed" | "permission_rejected" => {
                self.turn.is_idle = true;
                return self.end_if_done(out);
            }
            "cancelled" => return out.push(Event::end(Status::Cancelled)),
            "model_authentication_failed" => Some(ErrorKind::Auth),
            "model_rate_limited" | "model_usage_exhausted" => Some(ErrorKind::UsageLimit),
            _ => None,
        };
        let fallback = format!("Droid stopped: {}.", reason.replace('_', " "));
        let failure = common::model_failure(
            None,
            if self.turn.error.is_empty() { &fallback } else { &self.turn.error },
        );
        out.fail(Failure { kind: kind.or(failure.kind), ..failure });
    }

    fn end_if_done(&mut self, out: &mut Output) {
        if self.turn.is_idle && self.turn.steers.is_empty() {
            let structured_output = std::mem::take(&mut self.turn).structured_output;
            out.push(Event::SessionEnd(SessionEnd { structured_output, ..Default::default() }));
        }
    }

    fn on_approval(&mut self, rpc_id: &str, params: &Value, out: &mut Output) {
        for (index, entry) in params["toolUses"].list().iter().enumerate() {
            let (call, details) = (&entry["toolUse"], &entry["details"]);
            let (request_id, changes) = (format!("{rpc_id}.{index}"), calls::changes(details));
            self.asks.insert(request_id.clone(), Ask::Approval { rpc_id: rpc_id.to_owned() });
            out.push(Event::PermissionRequest(PermissionRequest {
                request_id,
                tool_name: call["name"].text().to_owned(),
                tool_use_id: call["id"].owned_text(),
                tool_input: calls::input_with_paths(&call["input"], details),
                description: details["plan"]
                    .owned_text()
                    .or_else(|| details["riskLevelReason"].owned_text()),
                // `Create` does not say what it would overwrite, so its diff is made from the disk.
                diff: Change::joined(&changes).filter(|_| details["type"] != "create"),
                // At this level it asks only about what its deny list names.
                needs_user: self.settings["autonomyLevel"] == "high",
                ..Default::default()
            }));
            self.turn.calls.entry(call["id"].text().to_owned()).or_default().changes = changes;
        }
    }
}

impl Protocol for Rpc {
    fn open(&mut self, out: &mut Output) {
        request(self.opening.0, &self.opening.1, out);
    }

    fn prompt(&mut self, task: &Task, out: &mut Output) {
        self.turn = Turn::default();
        // It expands `@path` in the text, even inside a fence, but not in files.
        let file = |(name, data)| json!({"type": "text", "mediaType": "text/plain", "name": name, "data": data});
        let image = |(mime, data)| json!({"type": "base64", "mediaType": mime, "data": data});
        let mut params = json!({"text": task.prompt});
        params["files"] = common::texts(task).map(file).collect();
        params["images"] = common::images(task).map(image).collect();
        if let Some(schema) = &task.output_schema {
            params["outputFormat"] = json!({"type": "json_schema", "schema": schema});
        }
        request("add_user_message", &params, out);
    }

    fn line(&mut self, line: &str, out: &mut Output) -> serde_json::Result<()> {
        if let Ok(Notification { params: Params { notification: delta } }) =
            serde_json::from_str(line)
        {
            self.enter_message(delta.message_id, out);
            match delta.r#type {
                "assistant_text_delta" => {
                    self.turn.has_streamed = true;
                    out.text(&delta.text_delta);
                }
                "thinking_text_delta" => out.reasoning(&delta.text_delta),
                _ => {}
            }
            return Ok(());
        }
        let message: Value = serde_json::from_str(line)?;
        let (id, params) = (message["id"].text(), &message["params"]);
        match (message["type"].text(), message["method"].text()) {
            ("notification", _) => self.on_notification(&params["notification"], out),
            ("response", _) => self.on_response(&message, out),
            ("request", "droid.request_permission") => self.on_approval(id, params, out),
            ("request", "droid.ask_user") => {
                let questions: Vec<_> =
                    params["questions"].list().iter().map(calls::question).collect();
                self.asks.insert(id.to_owned(), Ask::Questions(questions.clone()));
                out.push(Event::Question { request_id: id.to_owned(), questions });
            }
            ("request", _) => {
                let error = json!({"code": -32601, "message": "Method not found"});
                send(json!({"type": "response", "id": id, "error": error}), out);
            }
            _ => {}
        }
        Ok(())
    }

    fn answer(&mut self, answer: &Answer, out: &mut Output) {
        let is_denied = answer.decision() == Decision::Deny;
        match self.asks.remove(&answer.request_id) {
            Some(Ask::Approval { rpc_id }) => {
                let is_sibling =
                    |ask: &Ask| matches!(ask, Ask::Approval { rpc_id: id } if *id == rpc_id);
                if is_denied {
                    for (request_id, _) in self.asks.extract_if(.., |_, ask| is_sibling(ask)) {
                        let withdrawn =
                            agentabi_ir::PermissionResponse { request_id, ..Default::default() };
                        out.push(Event::PermissionResponse(withdrawn));
                    }
                    common::pass_on_reason(answer, out);
                }
                if !self.asks.values().any(is_sibling) {
                    let option = if is_denied { "cancel" } else { "proceed_once" };
                    respond(&rpc_id, json!({"selectedOption": option}), out);
                }
            }
            Some(Ask::Questions(questions)) => {
                let reply = |question: &Question| {
                    let text = answer.answers.as_ref()?.get(&question.id)?.as_slice().join(", ");
                    let index: u64 = question.id.parse().ok()?;
                    Some(json!({"index": index, "question": question.question, "answer": text}))
                };
                let answers: Vec<_> = questions.iter().filter_map(reply).collect();
                respond(
                    &answer.request_id,
                    json!({"cancelled": is_denied, "answers": answers}),
                    out,
                );
            }
            None => {}
        }
    }

    fn steer(&mut self, steer_id: String, prompt: &str, out: &mut Output) {
        let params = json!({"text": prompt, "messageId": steer_id});
        let method = "droid.add_user_message";
        send(json!({"type": "request", "id": steer_id, "method": method, "params": params}), out);
        self.turn.steers.insert(steer_id);
    }

    fn interrupt(&mut self, out: &mut Output) {
        request("interrupt_session", &json!({}), out);
    }
}

/// No method is awaited twice at once, so its name serves as the id.
fn request(method: &str, params: &Value, out: &mut Output) {
    send(
        json!({"type": "request", "id": method, "method": format!("droid.{method}"), "params": params}),
        out,
    );
}

fn respond(id: &str, result: Value, out: &mut Output) {
    send(json!({"type": "response", "id": id, "result": result}), out);
}

fn send(mut message: Value, out: &mut Output) {
    (message["jsonrpc"], message["factoryApiVersion"]) = (json!("2.0"), json!("1.0.0"));
    out.send(&message);
}
