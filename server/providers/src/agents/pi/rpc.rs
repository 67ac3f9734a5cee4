//! Pi's RPC mode: the same events, with commands, responses and dialogs around them.

use std::collections::{BTreeMap, VecDeque};

use agentabi_ir::{
    Answer, Choice, Decision, Event, PermissionRequest, Question, QuestionOption, SessionStart,
    Status, Task,
};
use serde_json::{Value, json};

use super::decoder::{self, Decoder};
use crate::agents::common::{self, Change};
use crate::driver::{Output, Protocol};
use crate::json::Json;

const YES: &str = "Yes";

pub(super) struct Rpc {
    decoder: Decoder,
    dialogs: BTreeMap<String, Dialog>,
    has_echoed_prompt: bool,
    /// The ids of the steers in Pi's queue, oldest first.
    steers: VecDeque<String>,
}

enum Dialog {
    Approval,
    /// One of the user's own extensions wants a yes or a no.
    Confirm,
    Text,
}

impl Rpc {
    pub(super) fn new(decoder: Decoder) -> Self {
        Self {
            decoder,
            dialogs: BTreeMap::new(),
            has_echoed_prompt: false,
            steers: VecDeque::new(),
        }
    }

    fn on_response(&mut self, response: &Value, out: &mut Output) {
        let data = &response["data"];
        match response["command"].text() {
            "prompt" | "get_state" if response["success"] != true => {
                out.fail(decoder::refusal(response["error"].text()));
            }
            // An extension's command, which starts no turn.
            "prompt" if data["disposition"] == "handled" => out.push(Event::end(Status::Success)),
            "get_state" => {
                let model = &data["model"];
                let provider = model["provider"].as_str().filter(|&provider| provider != "unknown");
                let payer = provider.map(|provider| self.decoder.payer(provider));
                self.decoder.context_window =
                    model["contextWindow"].as_u64().filter(|&size| size > 0);
                out.facts().account.payer = payer.unwrap_or_default();
                out.push(Event::SessionStart(SessionStart {
                    session_id: data["sessionId"].text().to_owned(),
                    model: provider.map(|_| model_id(model)),
                    payer,
                    ..Default::default()
                }));
                out.ready();
            }
            "get_available_models" => {
                let choice = |model: &Value| Choice {
                    id: model_id(model),
                    label: model["name"].text().to_owned(),
                    description: model["provider"].owned_text(),
                };
                let facts = out.facts();
                facts.options.models = data["models"].list().iter().map(choice).collect();
                facts.account.signed_in = Some(!facts.options.models.is_empty());
                facts.is_complete = true;
            }
            "get_available_thinking_levels" => {
                let levels: Vec<_> =
                    data["levels"].list().iter().filter_map(Value::as_str).collect();
                out.facts().options.thinking_levels = common::thinking_levels(&levels);
            }
            "get_commands" => {
                out.facts().options.commands =
                    common::choices(data["commands"].list(), "name", "name")
            }
            _ => {}
        }
    }

    fn on_dialog(&mut self, dialog: &Value, out: &mut Output) -> serde_json::Result<()> {
        let request_id = dialog["id"].text().to_owned();
        let (kind, options) = match dialog["method"].text() {
            "input" if dialog["title"] == super::APPROVAL => {
                let call = serde_json::from_str(dialog["placeholder"].text())?;
                self.dialogs.insert(request_id.clone(), Dialog::Approval);
                self.on_approval(request_id, &call, out);
                return Ok(());
            }
            "confirm" => (Dialog::Confirm, vec![YES, "No"]),
            "select" | "input" | "editor" => {
                (Dialog::Text, dialog["options"].list().iter().filter_map(Value::as_str).collect())
            }
            method => {
                if method == "notify" {
                    out.notice(dialog["message"].text());
                }
                return Ok(());
            }
        };
        let option = |label: &str| QuestionOption { label: label.to_owned(), description: None };
        let question = Question {
            id: request_id.clone(),
            question: format!("{}\n{}", dialog["title"].text(), dialog["message"].text())
                .trim()
                .to_owned(),
            options: options.into_iter().map(option).collect(),
            ..Default::default()
        };
        self.dialogs.insert(request_id.clone(), kind);
        out.push(Event::Question { request_id, questions: vec![question] });
        Ok(())
    }

    fn on_approval(&mut self, request_id: String, call: &Value, out: &mut Output) {
        let path = call["input"]["path"].text();
        let change = call["after"]
            .as_str()
            .map(|after| Change::new(path, call["before"].as_str(), Some(after)));
        out.push(Event::PermissionRequest(PermissionRequest {
            request_id,
            tool_name: call["toolName"].text().to_owned(),
            tool_use_id: call["toolCallId"].owned_text(),
            tool_input: call["input"].clone(),
            diff: change.as_ref().map(|change| change.diff.clone()),
            ..Default::default()
        }));
        if let Some(open) = self.decoder.calls.get_mut(call["toolCallId"].text()) {
            open.change = change;
        }
    }
}

impl Protocol for Rpc {
    fn open(&mut self, out: &mut Output) {
        for command in
            ["get_state", "get_commands", "get_available_thinking_levels", "get_available_models"]
        {
            out.send(&json!({"type": command}));
        }
    }

    fn prompt(&mut self, task: &Task, out: &mut Output) {
        self.has_echoed_prompt = false;
        let image = |(mime, data)| json!({"type": "image", "mimeType": mime, "data": data});
        let images: Vec<_> = common::images(task).map(image).collect();
        out.send(&json!({"type": "prompt", "message": task.full_text(), "images": images}));
    }

    fn line(&mut self, line: &str, out: &mut Output) -> serde_json::Result<()> {
        let Some(event) = Decoder::unless_delta(line, out)? else { return Ok(()) };
        match event["type"].text() {
            "response" => self.on_response(&event, out),
            "extension_ui_request" => self.on_dialog(&event, out)?,
            "message_end" if event["message"]["role"] == "user" => {
                if std::mem::replace(&mut self.has_echoed_prompt, true) {
                    self.steers.pop_front().into_iter().for_each(|id| out.steered(id));
                }
            }
            // What came too late for this turn will be the next prompt.
            "agent_settled" if !self.steers.is_empty() => {
                self.steers.clear();
                out.send(&json!({"type": "clear_queue"}));
                self.decoder.on_event(&event, out);
            }
            _ => self.decoder.on_event(&event, out),
        }
        Ok(())
    }

    fn answer(&mut self, answer: &Answer, out: &mut Output) {
        let Some(dialog) = self.dialogs.remove(&answer.request_id) else { return };
        let replies = answer.answers.iter().flat_map(|answers| answers.values());
        let reply = replies.flat_map(|reply| reply.as_slice()).next();
        let reason = answer.message.as_deref().filter(|reason| !reason.is_empty());
        let (field, value) = match (dialog, answer.decision()) {
            // The gate takes any text for the reason of a denial.
            (Dialog::Approval, Decision::Deny) => {
                ("value", json!(reason.unwrap_or("The user denied this.")))
            }
            (Dialog::Approval, _) => ("value", json!("")),
            (_, Decision::Deny) => ("cancelled", json!(true)),
            (Dialog::Confirm, _) => ("confirmed", json!(reply.is_some_and(|reply| reply == YES))),
            (Dialog::Text, _) => ("value", json!(reply.cloned().unwrap_or_default())),
        };
        out.send(&json!({"type": "extension_ui_response", "id": answer.request_id, field: value}));
    }

    fn steer(&mut self, steer_id: String, prompt: &str, out: &mut Output) {
        self.steers.push_back(steer_id);
        out.send(&json!({"type": "steer", "message": prompt}));
    }

    fn interrupt(&mut self, out: &mut Output) {
        for id in std::mem::take(&mut self.dialogs).into_keys() {
            out.send(&json!({"type": "extension_ui_response", "id": id, "cancelled": true}));
        }
        // An abort would go on with whatever is queued.
        out.send(&json!({"type": "clear_queue"}));
        out.send(&json!({"type": "abort"}));
    }
}

fn model_id(model: &Value) -> String {
    format!("{}/{}", model["provider"].text(), model["id"].text())
}
