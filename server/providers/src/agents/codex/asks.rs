//! The requests that `app-server` makes of its client.

use std::collections::BTreeMap;

use agentabi_ir::{
    Answer, Decision, Event, PermissionRequest, PermissionResponse, Question, QuestionOption,
};
use serde_json::{Value, json};

use super::items::{self, Items};
use crate::driver::Output;
use crate::json::Json;

#[derive(Default)]
pub(super) struct Asks {
    open: BTreeMap<String, Ask>,
}

struct Ask {
    id: Value,
    /// The results that mean yes and no.
    granted: Value,
    refused: Value,
}

impl Asks {
    pub(super) fn on_request(
        &mut self,
        id: Value,
        method: &str,
        params: &Value,
        items: &Items,
        out: &mut Output,
    ) {
        let request_id = id.to_string();
        let reason = params["reason"].owned_text();
        let mut request = PermissionRequest {
            request_id: request_id.clone(),
            tool_use_id: params["itemId"].owned_text(),
            // This is how it words a `prompt` rule of the user's.
            needs_user: reason.as_ref().is_some_and(|it| it.contains("` requires approval")),
            description: reason,
            ..PermissionRequest::default()
        };
        let known_input =
            items.open.get(params["itemId"].text()).map(|call| call.tool_input.clone());
        let (mut granted, mut refused) =
            (json!({"decision": "accept"}), json!({"decision": "decline"}));
        let (tool_name, tool_input) = match method {
            "item/commandExecution/requestApproval" => match &params["networkApprovalContext"] {
                Value::Null if params["command"].is_string() => {
                    ("shell".into(), items::command_input(params))
                }
                Value::Null => ("shell".into(), known_input.unwrap_or(json!({}))),
                network => ("fetch".into(), json!({"url": network["host"].text()})),
            },
            "item/fileChange/requestApproval" => {
                ("apply_patch".into(), known_input.unwrap_or(json!({})))
            }
            "item/permissions/requestApproval" => {
                (granted, refused) =
                    (json!({"permissions": params["permissions"]}), json!({"permissions": {}}));
                request.needs_user = true;
                ("request_permissions".into(), params["permissions"].clone())
            }
            "mcpServer/elicitation/request" => {
                (granted, refused) =
                    (json!({"action": "accept", "content": {}}), json!({"action": "decline"}));
                let (server, meta) = (&params["serverName"], &params["_meta"]);
                if meta["codex_approval_kind"] != "mcp_tool_call" {
                    out.notice(format!("Declined a form from the MCP server `{}`.", server.text()));
                    return out.send(&json!({"id": id, "result": refused}));
                }
                let name = items::mcp_name(server, &meta["tool_name"]);
                let call = items
                    .open
                    .values()
                    .find(|it| it.tool_name == name && it.tool_input == meta["tool_params"]);
                request.tool_use_id = call.map(|call| call.tool_use_id.clone());
                (name, meta["tool_params"].clone())
            }
            "item/tool/requestUserInput" => {
                let none = json!({"answers": {}});
                self.open
                    .insert(request_id.clone(), Ask { id, granted: none.clone(), refused: none });
                let questions = params["questions"].list().iter().map(question).collect();
                return out.push(Event::Question { request_id, questions });
            }
            _ => {
                return out.send(
                    &json!({"id": id, "error": {"code": -32601, "message": "Not supported"}}),
                );
            }
        };
        self.open.insert(request_id, Ask { id, granted, refused });
        out.push(Event::PermissionRequest(PermissionRequest { tool_name, tool_input, ..request }));
    }

    pub(super) fn on_resolved(&mut self, id: &Value, out: &mut Output) {
        if let Some((request_id, _)) = self.open.remove_entry(&id.to_string()) {
            out.push(Event::PermissionResponse(PermissionResponse {
                request_id,
                ..Default::default()
            }));
        }
    }

    pub(super) fn is_open(&self, request_id: &str) -> bool {
        self.open.contains_key(request_id)
    }

    pub(super) fn answer(&mut self, answer: &Answer, out: &mut Output) {
        let Some(Ask { id, granted, refused }) = self.open.remove(&answer.request_id) else {
            return;
        };
        let mut result = if answer.decision() == Decision::Deny { refused } else { granted };
        if let (Some(slot), Some(answers)) = (result.get_mut("answers"), &answer.answers) {
            *slot = answers
                .iter()
                .map(|(id, reply)| (id, json!({"answers": reply.as_slice()})))
                .collect();
        }
        out.send(&json!({"id": id, "result": result}));
    }
}

fn question(question: &Value) -> Question {
    let option = |option: &Value| QuestionOption {
        label: option["label"].text().to_owned(),
        description: option["description"].owned_text(),
    };
    Question {
        id: question["id"].text().to_owned(),
        question: question["question"].text().to_owned(),
        header: question["header"].owned_text(),
        options: question["options"].list().iter().map(option).collect(),
        multi_select: false,
    }
}
