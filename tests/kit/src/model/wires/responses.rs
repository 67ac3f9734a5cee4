//! OpenAI's Responses API.

use serde_json::{Value, json};

use super::{Api, Frames, Offered, Reply, ToolCall, Turn, items, new_id, schemas, user_text};

pub(super) struct Responses;

impl Api for Responses {
    /// Newer models are given their tools in input items, and in namespaces.
    fn offered_tools(&self, body: &Value) -> Offered {
        let groups = items(&body["input"]).chain([body]).flat_map(|holder| items(&holder["tools"]));
        schemas(groups.flat_map(|group| items(&group["tools"]).chain([group])), "parameters")
    }

    fn latest_prompt(&self, body: &Value) -> String {
        user_text(&body["input"], "content")
    }

    fn stream(&self, turn: &Turn) -> Frames {
        let response = self.whole(turn);
        let begun = json!({"id": response["id"], "status": "in_progress", "output": []});
        let mut frames = Frames::default();
        frames.push(json!({"type": "response.created", "response": begun}));
        for (index, item) in items(&response["output"]).enumerate() {
            push_item(&mut frames, index, item, turn.reply);
        }
        frames.push(json!({"type": "response.completed", "response": response}));
        frames
    }

    fn whole(&self, Turn { reply, calls, model }: &Turn) -> Value {
        let mut output = Vec::new();
        if !reply.thinking.is_empty() {
            let summary = json!([{"type": "summary_text", "text": reply.thinking}]);
            output.push(json!({"type": "reasoning", "id": new_id("rs"), "summary": summary}));
        }
        if !reply.whole_text().is_empty() {
            output.push(json!({
                "type": "message",
                "id": new_id("msg"),
                "role": "assistant",
                "content": [{"type": "output_text", "text": reply.whole_text(), "annotations": []}],
            }));
        }
        output.extend(calls.iter().map(call_item));
        json!({
            "id": new_id("resp"),
            "object": "response",
            "created_at": 0,
            "status": "completed",
            "model": model,
            "output": output,
            "usage": {
                "input_tokens": reply.prompt_tokens(),
                "input_tokens_details": {"cached_tokens": reply.cached_tokens},
                "output_tokens": reply.output_tokens,
                "total_tokens": reply.total_tokens(),
            },
        })
    }

    fn error(&self, reply: &Reply) -> Value {
        json!({"error": {"type": "scripted_error", "message": reply.text}})
    }
}

fn call_item(call: &ToolCall) -> Value {
    let mut item = match &call.input {
        Value::String(input) => json!({"type": "custom_tool_call", "input": input}),
        input => json!({"type": "function_call", "arguments": input.to_string()}),
    };
    item["id"] = json!(new_id("fc"));
    item["call_id"] = json!(new_id("call"));
    item["name"] = json!(call.name);
    if let Some(namespace) = &call.namespace {
        item["namespace"] = json!(namespace);
    }
    item
}

fn push_item(frames: &mut Frames, index: usize, item: &Value, reply: &Reply) {
    let event = |kind: &str, mut fields: Value| {
        fields["type"] = json!(format!("response.{kind}"));
        fields["output_index"] = json!(index);
        fields["item_id"] = item["id"].clone();
        fields
    };
    let mut empty = item.clone();
    for field in ["summary", "content"] {
        if let Some(parts) = empty.get_mut(field) {
            *parts = json!([]);
        }
    }
    frames.push(event("output_item.added", json!({"item": empty})));
    if item["type"] == "reasoning" {
        let part = json!({"summary_index": 0, "part": {"type": "summary_text", "text": ""}});
        frames.push(event("reasoning_summary_part.added", part));
        frames.push_pieces(&reply.thinking, reply, |text| {
            event("reasoning_summary_text.delta", json!({"summary_index": 0, "delta": text}))
        });
    } else if item["type"] == "message" {
        frames.push_answer(reply, |text| {
            event("output_text.delta", json!({"content_index": 0, "delta": text}))
        });
    }
    frames.push(event("output_item.done", json!({"item": item})));
}
