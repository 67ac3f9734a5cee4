//! A long answer in each agent's protocol, as steps for the replaying agent.

use serde_json::{Value, json};

use crate::fixtures::prose;

pub const DELTA_LENGTH: usize = 10;
const DISTINCT_DELTAS: usize = 1000;
const UUID: &str = "cdeb0413-02f7-461d-8d64-2d4259e18264";

pub struct Stream {
    pub agent: &'static str,
    pub provider: &'static str,
    opening: Vec<Value>,
    /// A line as the real CLI spells it, with TEXT and UUID to fill in.
    delta: &'static str,
    closing: Vec<Value>,
}

impl Stream {
    pub fn steps(&self, deltas: usize) -> Value {
        let text = prose(0, DISTINCT_DELTAS * DELTA_LENGTH);
        let line = self.delta.replace("UUID", UUID) + "\n";
        let pieces =
            text.as_bytes().chunks(DELTA_LENGTH).map(|piece| json!(str::from_utf8(piece).unwrap()));
        let block: String = pieces.map(|piece| line.replace("TEXT", &piece.to_string())).collect();
        let body =
            json!({"repeat": {"times": deltas / DISTINCT_DELTAS, "steps": [{"raw": block}]}});
        self.opening.iter().chain([&body]).chain(&self.closing).cloned().collect()
    }
}

fn line(message: Value) -> Value {
    json!({"line": message})
}

fn wait_for(text: &str) -> Value {
    json!({"wait_for": text})
}

fn respond(result: Value) -> Value {
    line(json!({"jsonrpc": "2.0", "id": "{{id}}", "result": result}))
}

pub fn claude_native() -> Stream {
    let usage = json!({"input_tokens": 1, "output_tokens": 1});
    let start = json!({"type": "message_start", "message": {"id": format!("msg_{UUID}"), "role": "assistant"}});
    Stream {
        agent: "claude_code",
        provider: "native",
        opening: vec![
            line(json!({"type": "system", "subtype": "init", "session_id": UUID})),
            line(json!({"type": "stream_event", "event": start, "session_id": UUID})),
        ],
        delta: r#"{"type":"stream_event","event":{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":TEXT}},"session_id":"UUID","parent_tool_use_id":null,"uuid":"UUID"}"#,
        closing: vec![line(
            json!({"type": "result", "subtype": "success", "is_error": false, "session_id": UUID, "usage": usage}),
        )],
    }
}

pub fn claude() -> Stream {
    let mut stream = Stream { provider: "sdk", ..claude_native() };
    let ready = json!({"subtype": "success", "request_id": "{{id}}", "response": {}});
    let ready = line(json!({"type": "control_response", "response": ready}));
    stream.opening.splice(..0, [wait_for("initialize"), ready, wait_for(r#""user""#)]);
    stream.closing.push(json!("read_all"));
    stream
}

pub fn acp() -> Stream {
    Stream {
        agent: "acp",
        provider: "sdk",
        opening: vec![
            wait_for("initialize"),
            respond(json!({"protocolVersion": 1, "agentCapabilities": {}})),
            wait_for("session/new"),
            respond(json!({"sessionId": UUID})),
            wait_for("session/prompt"),
        ],
        delta: r#"{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"UUID","update":{"sessionUpdate":"agent_message_chunk","messageId":"msg_UUID","content":{"type":"text","text":TEXT}}}}"#,
        closing: vec![respond(json!({"stopReason": "end_turn"})), json!("read_all")],
    }
}

/// The other protocols that have deltas.
pub fn others() -> [Stream; 5] {
    [codex(), droid(), gemini(), pi(), ir()]
}

fn codex() -> Stream {
    let turn = |status| json!({"threadId": UUID, "turn": {"id": UUID, "status": status}});
    Stream {
        agent: "codex",
        provider: "sdk",
        opening: vec![
            wait_for("initialize"),
            respond(json!({})),
            wait_for("account/read"),
            respond(json!({})),
            wait_for("thread/start"),
            respond(json!({"thread": {"id": UUID}, "model": "model"})),
            wait_for("turn/start"),
            respond(turn("inProgress")),
        ],
        delta: r#"{"method":"item/agentMessage/delta","params":{"threadId":"UUID","turnId":"UUID","itemId":"msg_UUID","delta":TEXT}}"#,
        closing: vec![
            line(json!({"method": "turn/completed", "params": turn("completed")})),
            json!("read_all"),
        ],
    }
}

fn droid() -> Stream {
    let respond = |result| line(json!({"type": "response", "id": "{{id}}", "result": result}));
    let completed =
        json!({"notification": {"type": "agent_turn_completed", "reason": "completed"}});
    Stream {
        agent: "droid",
        provider: "sdk",
        opening: vec![
            wait_for("droid.initialize_session"),
            respond(json!({"sessionId": UUID})),
            wait_for("droid.update_session_settings"),
            respond(json!({})),
            wait_for("droid.get_context_stats"),
            respond(json!({})),
            wait_for("droid.list_commands"),
            respond(json!({})),
            wait_for("droid.add_user_message"),
            respond(json!({})),
        ],
        delta: r#"{"jsonrpc":"2.0","factoryApiVersion":"1.0.0","type":"notification","method":"droid.session_notification","params":{"notification":{"type":"assistant_text_delta","messageId":"UUID","blockIndex":0,"textDelta":TEXT}}}"#,
        closing: vec![
            line(
                json!({"type": "notification", "method": "droid.session_notification", "params": completed}),
            ),
            json!("read_all"),
        ],
    }
}

fn gemini() -> Stream {
    Stream {
        agent: "gemini_cli",
        provider: "native",
        opening: vec![line(json!({"type": "init", "session_id": UUID}))],
        delta: r#"{"type":"message","timestamp":"2027-01-01T00:00:00.000Z","role":"assistant","content":TEXT,"delta":true}"#,
        closing: vec![line(json!({"type": "result", "status": "success"}))],
    }
}

fn pi() -> Stream {
    Stream {
        agent: "pi",
        provider: "native",
        opening: vec![line(json!({"type": "session", "id": UUID}))],
        delta: r#"{"type":"message_update","usage":{"input":100,"output":20,"cacheRead":0,"cacheWrite":0,"reasoning":0,"totalTokens":120,"cost":{"input":0,"output":0,"cacheRead":0,"cacheWrite":0,"total":0,"totalFromProvider":false}},"assistantMessageEvent":{"type":"text_delta","contentIndex":0,"delta":TEXT}}"#,
        closing: vec![line(json!({"type": "agent_settled", "aborted": false}))],
    }
}

fn ir() -> Stream {
    Stream {
        agent: "ir",
        provider: "native",
        opening: vec![wait_for("")],
        delta: r#"{"type":"message_delta","text":TEXT}"#,
        closing: vec![line(json!({"type": "session_end"}))],
    }
}
