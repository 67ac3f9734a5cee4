//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::{Api, Frames, Offered, Reply, Turn, items, new_id, schemas, user_text};

pub(super) struct Messages;

impl Api for Messages {
    fn offered_tools(&self, body: &Value) -> Offered {
        schemas(items(&body["tools"]), "input_schema")
    }

    fn latest_prompt(&self, body: &Value) -> String {
        user_text(&body["messages"], "content")
    }

    fn stream(&self, turn: &Turn) -> Frames {
        let mut frames = Frames::default();
        let mut message = self.whole(turn);
        let (blocks, stop_reason) = (message["content"].take(), message["stop_reason"].take());
        let usage = message["usage"].clone();
        message["content"] = json!([]);
        message["usage"]["output_tokens"] = json!(1);
        frames.push(json!({"type": "message_start", "message": message}));
        for (index, block) in items(&blocks).enumerate() {
            push_block(&mut frames, index, block, turn.reply);
        }
        let delta = json!({"stop_reason": stop_reason, "stop_sequence": null});
        frames.push(json!({"type": "message_delta", "delta": delta, "usage": usage}));
        frames.push(json!({"type": "message_stop"}));
        frames
    }

    fn whole(&self, Turn { reply, calls, model }: &Turn) -> Value {
        let mut content = Vec::new();
        if !reply.thinking.is_empty() {
            content
                .push(json!({"type": "thinking", "thinking": reply.thinking, "signature": "none"}));
        }
        if !reply.whole_text().is_empty() {
            content.push(json!({"type": "text", "text": reply.whole_text()}));
        }
        content.extend(calls.iter().map(|call| {
            json!({"type": "tool_use", "id": new_id("toolu"), "name": call.name, "input": call.input})
        }));
        json!({
            "type": "message",
            "id": new_id("msg"),
            "role": "assistant",
            "model": model,
            "content": content,
            "stop_reason": if calls.is_empty() { "end_turn" } else { "tool_use" },
            "stop_sequence": null,
            "usage": {
                "input_tokens": reply.input_tokens,
                "cache_read_input_tokens": reply.cached_tokens,
                "output_tokens": reply.output_tokens,
            },
        })
    }

    fn error(&self, reply: &Reply) -> Value {
        let kind = match reply.status {
            400 => "invalid_request_error",
            401 => "authentication_error",
            403 => "permission_error",
            429 => "rate_limit_error",
            529 => "overloaded_error",
            _ => "api_error",
        };
        json!({"type": "error", "error": {"type": kind, "message": reply.text}})
    }
}

fn push_block(frames: &mut Frames, index: usize, block: &Value, reply: &Reply) {
    let start = |field: &str, empty: Value| {
        let mut block = block.clone();
        block[field] = empty;
        json!({"type": "content_block_start", "index": index, "content_block": block})
    };
    let delta = |kind: &str, field: &str, piece: String| json!({"type": "content_block_delta", "index": index, "delta": {"type": kind, field: piece}});
    match block["type"].as_str() {
        Some("thinking") => {
            frames.push(start("thinking", json!("")));
            frames.push_pieces(&reply.thinking, reply, |text| {
                delta("thinking_delta", "thinking", text)
            });
            frames.push(delta("signature_delta", "signature", "none".to_owned()));
        }
        Some("text") => {
            frames.push(start("text", json!("")));
            frames.push_answer(reply, |text| delta("text_delta", "text", text));
        }
        _ => {
            frames.push(start("input", json!({})));
            let input = block["input"].to_string();
            frames
                .push_pieces(&input, reply, |text| delta("input_json_delta", "partial_json", text));
        }
    }
    frames.push(json!({"type": "content_block_stop", "index": index}));
}
