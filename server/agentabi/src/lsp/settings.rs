//! The settings that an editor lays over the config file.

use agentabi_ir::{Failure, Settings};
use serde_json::{Map, Value};

/// Each key holds what the editor last sent for it.
#[derive(Default)]
pub struct Overlay(Map<String, Value>);

impl Overlay {
    /// Takes the settings bare, or under the key `agentabi`, as editors differ.
    pub fn update(&mut self, mut sent: Value) -> Result<Settings, Failure> {
        if let Value::Object(fields) = sent.get_mut("agentabi").map(Value::take).unwrap_or(sent) {
            self.0.extend(fields);
        }
        let mut settings = Value::Object(self.0.clone());
        drop_unset(&mut settings);
        serde_json::from_value(settings).map_err(|error| {
            Failure::invalid(format!(
                "The editor's settings for agentabi are not valid: {error}. Correct them there."
            ))
        })
    }
}

/// Editors send null for an unset value, and Lua sends `[]` for an empty table of any kind.
fn drop_unset(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.retain(|_, field| {
            !field.is_null() && field.as_array().is_none_or(|items| !items.is_empty())
        });
        fields.values_mut().for_each(drop_unset);
    }
}
