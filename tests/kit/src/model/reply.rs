use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::Wire;

/// One response of the model. `read`, `shell`, `write` and `edit` call the asking agent's own tools.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Reply {
    /// Serve this only if the latest prompt contains this text.
    pub when: Option<String>,
    /// Serve this only to this agent.
    pub agent: Option<String>,
    /// Serve this only over this API.
    pub wire: Option<Wire>,

    pub thinking: String,
    pub text: String,
    /// Keep the stream open after `text`, until the model is told to release it.
    pub hold: bool,
    /// Text that follows the hold.
    pub rest: String,

    pub read: Option<String>,
    pub shell: Option<String>,
    /// Have Codex ask to run `shell` outside its sandbox.
    pub escalate: bool,
    pub write: Option<Write>,
    pub edit: Option<Edit>,
    /// Calls that are sent as they are.
    pub tools: Vec<ToolCall>,

    /// Any other status than 200 makes an API error whose message is `text`.
    pub status: u16,
    /// Replaces the API's usual error body.
    pub error_body: Option<Value>,
    pub headers: HashMap<String, String>,

    /// Characters in each delta.
    pub chunk: usize,
    /// The pause before each frame.
    pub delay_ms: u64,

    /// Excludes `cached_tokens`, however the API counts.
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub output_tokens: u64,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Write {
    pub path: String,
    pub content: String,
}

/// Replaces `old` with `new`. Codex needs both to be whole lines.
#[derive(Clone, Debug, Deserialize)]
pub struct Edit {
    pub path: String,
    pub old: String,
    pub new: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct ToolCall {
    pub name: String,
    /// For Codex, a string makes a free-form call.
    pub input: Value,
    /// For Codex, the group of an MCP tool.
    pub namespace: Option<String>,
}

impl ToolCall {
    pub fn new(name: &str, input: Value) -> Self {
        Self { name: name.to_owned(), input, namespace: None }
    }
}

impl Default for Reply {
    fn default() -> Self {
        Self {
            when: None,
            agent: None,
            wire: None,
            thinking: String::new(),
            text: String::new(),
            hold: false,
            rest: String::new(),
            read: None,
            shell: None,
            escalate: false,
            write: None,
            edit: None,
            tools: Vec::new(),
            status: 200,
            error_body: None,
            headers: HashMap::new(),
            chunk: 8,
            delay_ms: 0,
            input_tokens: 100,
            cached_tokens: 0,
            output_tokens: 20,
        }
    }
}

impl Reply {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn held(text: impl Into<String>, rest: impl Into<String>) -> Self {
        Self { hold: true, rest: rest.into(), ..Self::text(text) }
    }

    pub fn error(status: u16, message: impl Into<String>) -> Self {
        Self { status, ..Self::text(message) }
    }

    pub fn read(path: impl AsRef<Path>) -> Self {
        Self { read: Some(path.as_ref().display().to_string()), ..Self::default() }
    }

    pub fn shell(command: impl Into<String>) -> Self {
        Self { shell: Some(command.into()), ..Self::default() }
    }

    pub fn write(path: impl AsRef<Path>, content: impl Into<String>) -> Self {
        let write = Write { path: path.as_ref().display().to_string(), content: content.into() };
        Self { write: Some(write), ..Self::default() }
    }

    pub fn edit(path: impl AsRef<Path>, old: impl Into<String>, new: impl Into<String>) -> Self {
        let path = path.as_ref().display().to_string();
        Self { edit: Some(Edit { path, old: old.into(), new: new.into() }), ..Self::default() }
    }

    pub fn tool(name: &str, input: Value) -> Self {
        Self { tools: vec![ToolCall::new(name, input)], ..Self::default() }
    }

    pub fn thinking(self, thinking: impl Into<String>) -> Self {
        Self { thinking: thinking.into(), ..self }
    }

    pub fn escalated(self) -> Self {
        Self { escalate: true, ..self }
    }

    pub fn when(self, prompt_contains: impl Into<String>) -> Self {
        Self { when: Some(prompt_contains.into()), ..self }
    }

    pub fn for_agent(self, agent: impl Into<String>) -> Self {
        Self { agent: Some(agent.into()), ..self }
    }

    pub(super) fn whole_text(&self) -> String {
        format!("{}{}", self.text, self.rest)
    }

    pub(super) fn prompt_tokens(&self) -> u64 {
        self.input_tokens + self.cached_tokens
    }

    pub(super) fn total_tokens(&self) -> u64 {
        self.prompt_tokens() + self.output_tokens
    }
}
