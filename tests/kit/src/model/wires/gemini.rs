//! Google's Gemini API.

use serde_json::{Value, json};

use super::{Api, Frames, Offered, Reply, Turn, items, schemas, user_text};

pub(super) struct GenerateContent;

impl Api for GenerateContent {
    fn offered_tools(&self, body: &Value) -> Offered {
        let functions = items(&body["tools"]).flat_map(|tool| items(&tool["functionDeclarations"]));
        schemas(functions, "parametersJsonSchema")
    }

    fn latest_prompt(&self, body: &Value) -> String {
        user_text(&body["contents"], "parts")
    }

    fn stream(&self, turn: &Turn) -> Frames {
        let mut frames = Frames::default();
        // Each thought is a whole summary, so it is not cut into pieces.
        if let Some(thought) = thought(turn.reply) {
            frames.push(partial(vec![thought]));
        }
        frames.push_answer(turn.reply, |text| partial(vec![json!({"text": text})]));
        frames.push(finished(turn, Vec::new(), ""));
        frames
    }

    fn whole(&self, turn: &Turn) -> Value {
        finished(turn, thought(turn.reply).into_iter().collect(), &turn.reply.whole_text())
    }

    fn error(&self, reply: &Reply) -> Value {
        let status = match reply.status {
            401 => "UNAUTHENTICATED",
            403 => "PERMISSION_DENIED",
            429 => "RESOURCE_EXHAUSTED",
            500.. => "INTERNAL",
            _ => "INVALID_ARGUMENT",
        };
        json!({"error": {"code": reply.status, "status": status, "message": reply.text}})
    }
}

fn thought(reply: &Reply) -> Option<Value> {
    (!reply.thinking.is_empty()).then(|| json!({"text": reply.thinking, "thought": true}))
}

fn partial(parts: Vec<Value>) -> Value {
    json!({"candidates": [{"index": 0, "content": {"role": "model", "parts": parts}}]})
}

fn finished(Turn { reply, calls, .. }: &Turn, mut parts: Vec<Value>, text: &str) -> Value {
    if !text.is_empty() || calls.is_empty() {
        parts.push(json!({"text": text}));
    }
    parts.extend(
        calls.iter().map(|call| json!({"functionCall": {"name": call.name, "args": call.input}})),
    );
    let mut response = partial(parts);
    response["candidates"][0]["finishReason"] = json!("STOP");
    response["usageMetadata"] = json!({
        "promptTokenCount": reply.prompt_tokens(),
        "cachedContentTokenCount": reply.cached_tokens,
        "candidatesTokenCount": reply.output_tokens,
        "totalTokenCount": reply.total_tokens(),
    });
    response
}
