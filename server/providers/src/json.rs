//! Lenient reading of vendor messages: a field that is missing, or of another type, is empty.

use serde_json::Value;

pub(crate) trait Json {
    fn text(&self) -> &str;
    /// The text, unless it is empty.
    fn owned_text(&self) -> Option<String>;
    fn list(&self) -> &[Value];
    /// Moves a field out. Unlike indexing mutably, it cannot panic.
    fn take_field(&mut self, field: &str) -> Value;
}

impl Json for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn owned_text(&self) -> Option<String> {
        self.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
    }

    fn list(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn take_field(&mut self, field: &str) -> Value {
        self.get_mut(field).map(Value::take).unwrap_or_default()
    }
}

/// The text of a string, or of a list of content blocks as MCP and the model APIs have them.
pub(crate) fn content_text(content: Value) -> String {
    let block_text = |block: &Value| match block["text"].as_str() {
        Some(text) => text.to_owned(),
        None => format!("[{}]", block["type"].text()),
    };
    match content {
        Value::String(text) => text,
        blocks => blocks.list().iter().map(block_text).collect::<Vec<_>>().join("\n"),
    }
}
