//! The HTTP APIs through which the agents reach a model.

mod anthropic;
mod chat;
mod gemini;
mod responses;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::tools::Offered;
use super::{Reply, ToolCall};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Wire {
    /// Claude Code.
    Anthropic,
    /// Codex.
    Responses,
    /// Gemini CLI.
    Gemini,
    /// OpenCode, Droid and Pi.
    Chat,
}

impl Wire {
    pub(super) fn at(path: &str) -> Option<Self> {
        match path.rsplit(['/', ':']).next()? {
            "messages" => Some(Self::Anthropic),
            "responses" => Some(Self::Responses),
            "generateContent" | "streamGenerateContent" => Some(Self::Gemini),
            "completions" => Some(Self::Chat),
            _ => None,
        }
    }

    pub(super) fn api(self) -> &'static dyn Api {
        match self {
            Self::Anthropic => &anthropic::Messages,
            Self::Responses => &responses::Responses,
            Self::Gemini => &gemini::GenerateContent,
            Self::Chat => &chat::Completions,
        }
    }
}

pub(super) trait Api: Sync {
    fn offered_tools(&self, body: &Value) -> Offered;
    fn latest_prompt(&self, body: &Value) -> String;
    fn stream(&self, turn: &Turn) -> Frames;
    fn whole(&self, turn: &Turn) -> Value;
    fn error(&self, reply: &Reply) -> Value;
}

/// A reply with its tool calls in the agent's own terms.
pub(super) struct Turn<'a> {
    pub reply: &'a Reply,
    pub calls: Vec<ToolCall>,
    pub model: &'a Value,
}

/// The server-sent events of one reply.
#[derive(Default)]
pub(super) struct Frames {
    pub list: Vec<String>,
    /// How many frames come before a hold.
    pub hold_at: usize,
}

impl Frames {
    /// Adds an event, which is named if its data has a `type`.
    fn push(&mut self, data: Value) {
        let name = data["type"].as_str().map(|name| format!("event: {name}\n"));
        self.list.push(format!("{}data: {data}\n\n", name.unwrap_or_default()));
    }

    fn push_pieces(&mut self, text: &str, reply: &Reply, delta: impl Fn(String) -> Value) {
        let characters: Vec<char> = text.chars().collect();
        for piece in characters.chunks(reply.chunk) {
            self.push(delta(piece.iter().collect()));
        }
    }

    fn push_answer(&mut self, reply: &Reply, delta: impl Fn(String) -> Value) {
        self.push_pieces(&reply.text, reply, &delta);
        self.hold_at = self.list.len();
        self.push_pieces(&reply.rest, reply, &delta);
    }
}

pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn schemas<'a>(tools: impl Iterator<Item = &'a Value>, schema_field: &str) -> Offered {
    tools
        .filter_map(|tool| Some((tool["name"].as_str()?.to_owned(), tool[schema_field].clone())))
        .collect()
}

/// The user's text from the last prompt on. Agents put notes of their own in user messages around
/// a prompt and beside tool results, so one message alone may not hold what the user typed.
fn user_text(messages: &Value, content_field: &str) -> String {
    let messages: Vec<&Value> = items(messages).collect();
    let is_prompt = |message: &&Value| {
        let is_result =
            |part: &Value| part["type"] == "tool_result" || part["functionResponse"].is_object();
        message["role"] == "user" && !items(&message[content_field]).any(is_result)
    };
    let last = messages.iter().rposition(is_prompt).unwrap_or(0);
    let first =
        messages[..last].iter().rposition(|message| !is_prompt(message)).map_or(0, |i| i + 1);
    let texts =
        messages[first..].iter().filter(|message| message["role"] == "user").flat_map(|message| {
            let content = &message[content_field];
            content
                .as_str()
                .into_iter()
                .chain(items(content).filter_map(|part| part["text"].as_str()))
        });
    texts.collect::<Vec<_>>().join("\n")
}

fn new_id(prefix: &str) -> String {
    format!("{prefix}_{}", uuid::Uuid::new_v4().simple())
}
