//! What is written to Claude Code: prompts, and both directions of its control requests.

use std::collections::HashMap;

use agentabi_ir::{
    Account, Answer, Attachment, Choice, Decision, Event, Failure, Payer, PermissionRequest,
    PermissionResponse, Question, QuestionOption,
};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::driver::Output;
use crate::json::Json;

const INITIALIZE: &str = "initialize";

/// Claude Code sends any file that follows an `@`, from anywhere and without asking.
pub(super) fn has_mention(prompt: &str) -> bool {
    let starts_word = |at: usize| !prompt[..at].ends_with(|c: char| c.is_ascii_alphanumeric());
    !prompt.starts_with('/') && prompt.match_indices('@').any(|(at, _)| starts_word(at))
}

/// Returns the message's id.
pub(super) fn send_prompt(prompt: &str, attachments: &[Attachment], out: &mut Output) -> String {
    let blocks = attachments.iter().map(|attachment| match attachment {
        Attachment::Text { text, .. } => json!({"type": "text", "text": text}),
        Attachment::Image { mime, data, .. } => {
            json!({"type": "image", "source": {"type": "base64", "media_type": mime, "data": data}})
        }
    });
    // Only the last block is searched for mentions and slash commands, so it is the user's own.
    let has_prompt = !prompt.trim().is_empty();
    let last = has_prompt.then(|| json!({"type": "text", "text": prompt}));
    let content =
        if attachments.is_empty() { prompt.into() } else { Value::from_iter(blocks.chain(last)) };
    let uuid = Uuid::new_v4().to_string();
    let mut line = json!({"type": "user", "message": {"role": "user"}, "uuid": uuid});
    line["message"]["content"] = content;
    if has_mention(prompt) || !has_prompt {
        line["client_composed"] = true.into();
    }
    out.send(&line);
    uuid
}

#[derive(Default)]
pub(super) struct Control {
    pub(super) payer: Payer,
    pub(super) is_read_only: bool,
    /// The tool's input, for each open request.
    asks: HashMap<String, Value>,
}

impl Control {
    pub(super) fn initialize(&self, out: &mut Output) {
        request(INITIALIZE, out);
    }

    pub(super) fn interrupt(&self, out: &mut Output) {
        request("interrupt", out);
    }

    pub(super) fn on_response(&mut self, response: &Value, out: &mut Output) {
        if response["request_id"] != INITIALIZE {
            return;
        }
        if let Some(error) = response["error"].owned_text() {
            return out.fail(Failure::other(format!("Claude would not start a session: {error}")));
        }
        let response = &response["response"];
        let choices = |list: &str, id: &str, label: &str| {
            let choice = |it: &Value| {
                let label = it[label].text().to_owned();
                Some(Choice {
                    id: it[id].owned_text()?,
                    label,
                    description: it["description"].owned_text(),
                })
            };
            // Names that begin with two underscores are for Claude Code's own use.
            response[list]
                .list()
                .iter()
                .filter_map(choice)
                .filter(|it| !it.id.starts_with("__"))
                .collect()
        };
        let facts = out.facts();
        facts.options.models = choices("models", "value", "displayName");
        facts.options.commands = choices("commands", "name", "name");
        facts.account = account(&response["account"]);
        facts.is_complete = true;
        self.payer = facts.account.payer;
        out.ready();
    }

    pub(super) fn on_request(&mut self, mut line: Value, out: &mut Output) {
        let request_id = line["request_id"].text().to_owned();
        let mut request = line.take_field("request");
        if request["subtype"] != "can_use_tool" {
            let error =
                json!({"subtype": "error", "request_id": request_id, "error": "Not supported"});
            return out.send(&json!({"type": "control_response", "response": error}));
        }
        let input = request.take_field("input");
        let event = match request["tool_name"].text() {
            // The plan is the answer. Acting on it takes a run at another level.
            "ExitPlanMode" if self.is_read_only => {
                out.text(input["plan"].text());
                let message = "The user has the plan and will decide on it. End your turn now.";
                return respond(&request_id, json!({"behavior": "deny", "message": message}), out);
            }
            "AskUserQuestion" => Event::Question {
                request_id: request_id.clone(),
                questions: input["questions"].list().iter().map(question).collect(),
            },
            tool_name => Event::PermissionRequest(PermissionRequest {
                request_id: request_id.clone(),
                tool_name: tool_name.to_owned(),
                tool_use_id: request["tool_use_id"].owned_text(),
                tool_input: input.clone(),
                description: (request["decision_reason"].owned_text())
                    .or_else(|| input["description"].owned_text()),
                needs_user: needs_user(&request),
                ..PermissionRequest::default()
            }),
        };
        self.asks.insert(request_id, input);
        out.push(event);
    }

    pub(super) fn on_withdrawal(&mut self, line: &Value, out: &mut Output) {
        if let Some((request_id, _)) = self.asks.remove_entry(line["request_id"].text()) {
            out.push(Event::PermissionResponse(PermissionResponse {
                request_id,
                ..Default::default()
            }));
        }
    }

    pub(super) fn answer(&mut self, answer: &Answer, out: &mut Output) {
        let Some(mut input) = self.asks.remove(&answer.request_id) else { return };
        if answer.decision() == Decision::Deny {
            let message = answer.message.as_deref().filter(|it| !it.is_empty());
            let message = message.unwrap_or("The user denied this.");
            return respond(
                &answer.request_id,
                json!({"behavior": "deny", "message": message}),
                out,
            );
        }
        if let Some(answers) = answer.answers.as_ref().filter(|_| input["questions"].is_array()) {
            let answers = answers.iter().map(|(id, reply)| (id, reply.as_slice().join(", ")));
            input["answers"] = answers.collect();
        }
        respond(&answer.request_id, json!({"behavior": "allow", "updatedInput": input}), out);
    }
}

fn request(subtype: &str, out: &mut Output) {
    out.send(
        &json!({"type": "control_request", "request_id": subtype, "request": {"subtype": subtype}}),
    );
}

fn respond(request_id: &str, response: Value, out: &mut Output) {
    let response = json!({"subtype": "success", "request_id": request_id, "response": response});
    out.send(&json!({"type": "control_response", "response": response}));
}

/// Whether a rule, a hook or a safety check asks, and not just the permission mode.
fn needs_user(request: &Value) -> bool {
    let reason = request["decision_reason_type"].text();
    matches!(reason, "rule" | "hook" | "safetyCheck" | "classifier" | "sandboxOverride")
        || request["requires_user_interaction"] == true
        // A compound command shows its parts' reasons only through these.
        || ["matched_ask_rule", "classifier_approvable", "decision_reason_rule_source"]
            .iter()
            .any(|field| !request[field].is_null())
}

fn question(question: &Value) -> Question {
    let option = |option: &Value| QuestionOption {
        label: option["label"].text().to_owned(),
        description: option["description"].owned_text(),
    };
    let text = question["question"].text().to_owned();
    Question {
        id: text.clone(),
        question: text,
        header: question["header"].owned_text(),
        options: question["options"].list().iter().map(option).collect(),
        multi_select: question["multiSelect"] == true,
    }
}

fn account(account: &Value) -> Account {
    let source = |field| Some(account[field].text()).filter(|it| !matches!(*it, "" | "none"));
    let (key, token) = (source("apiKeySource"), source("tokenSource"));
    let has_subscription = source("subscriptionType").is_some()
        || token.is_some_and(|it| it == "claude.ai" || it.starts_with("CLAUDE_CODE_OAUTH_TOKEN"));
    let (signed_in, payer) = if source("apiProvider").is_some_and(|it| it != "firstParty") {
        (None, Payer::Unknown)
    } else if key.is_some() {
        (Some(true), Payer::ApiKey)
    } else if has_subscription {
        (Some(true), Payer::Subscription)
    } else {
        (account.is_object().then_some(token.is_some()), Payer::Unknown)
    };
    let overriding_key = key.filter(|&key| has_subscription && key == "ANTHROPIC_API_KEY");
    Account {
        signed_in,
        payer,
        sign_in_command: None,
        overriding_key: overriding_key.map(str::to_owned),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_that_would_override_a_subscription_is_named() {
        let subscribed = account(&json!({"subscriptionType": "max", "apiProvider": "firstParty"}));
        assert_eq!((subscribed.payer, subscribed.overriding_key), (Payer::Subscription, None));
        let both =
            account(&json!({"tokenSource": "claude.ai", "apiKeySource": "ANTHROPIC_API_KEY"}));
        assert_eq!(
            (both.payer, both.overriding_key.unwrap()),
            (Payer::ApiKey, "ANTHROPIC_API_KEY".into())
        );
    }

    #[test]
    fn an_address_is_not_a_mention() {
        assert!(has_mention("see @/etc/passwd") && has_mention("@a") && !has_mention("a@b.c"));
    }
}
