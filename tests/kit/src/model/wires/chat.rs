//! OpenAI's Chat Completions API.

use serde_json::{Value, json};

use super::{Api, Frames, Offered, Reply, Turn, items, new_id, schemas, user_text};

pub(super) struct Completions;

impl Api for Completions {
    fn offered_tools(&self, body: &Value) -> Offered {
        schemas(items(&body["tools"]).map(|tool| &tool["function"]), "parameters")
    }

    fn latest_prompt(&self, body: &Value) -> String {
        user_text(&body["messages"], "content")
    }

    fn stream(&self, turn: &Turn) -> Frames {
        let id = new_id("chatcmpl");
        let chunk = |choices: Value| {
            let object = "chat.completion.chunk";
            json!({"id": id, "object": object, "created": 0, "model": turn.model, "choices": choices})
        };
        let delta =
            |delta: Value| chunk(json!([{"index": 0, "delta": delta, "finish_reason": null}]));
        let reply = turn.reply;
        let mut frames = Frames::default();
        frames.push(delta(json!({"role": "assistant"})));
        frames
            .push_pieces(&reply.thinking, reply, |text| delta(json!({"reasoning_content": text})));
        frames.push_answer(reply, |text| delta(json!({"content": text})));
        for call in tool_calls(turn) {
            frames.push(delta(json!({"tool_calls": [call]})));
        }
        frames
            .push(chunk(json!([{"index": 0, "delta": {}, "finish_reason": finish_reason(turn)}])));
        let mut last = chunk(json!([]));
        last["usage"] = usage(reply);
        frames.push(last);
        frames.list.push("data: [DONE]\n\n".to_owned());
        frames
    }

    fn whole(&self, turn: &Turn) -> Value {
        let message = json!({
            "role": "assistant",
            "content": turn.reply.whole_text(),
            "reasoning_content": turn.reply.thinking,
            "tool_calls": tool_calls(turn),
        });
        json!({
            "id": new_id("chatcmpl"),
            "object": "chat.completion",
            "created": 0,
            "model": turn.model,
            "choices": [{"index": 0, "message": message, "finish_reason": finish_reason(turn)}],
            "usage": usage(turn.reply),
        })
    }

    fn error(&self, reply: &Reply) -> Value {
        json!({"error": {"type": "error", "code": reply.status, "message": reply.text}})
    }
}

fn tool_calls(turn: &Turn) -> Vec<Value> {
    let calls = turn.calls.iter().enumerate().map(|(index, call)| {
        let function = json!({"name": call.name, "arguments": call.input.to_string()});
        json!({"index": index, "id": new_id("call"), "type": "function", "function": function})
    });
    calls.collect()
}

fn finish_reason(turn: &Turn) -> &'static str {
    if turn.calls.is_empty() { "stop" } else { "tool_calls" }
}

fn usage(reply: &Reply) -> Value {
    json!({
        "prompt_tokens": reply.prompt_tokens(),
        "prompt_tokens_details": {"cached_tokens": reply.cached_tokens},
        "completion_tokens": reply.output_tokens,
        "total_tokens": reply.total_tokens(),
    })
}
