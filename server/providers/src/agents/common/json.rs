//! Agents' config files: JSON with comments, in which the order of keys can matter.

use std::path::Path;

use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(in crate::agents) fn parse<T: DeserializeOwned>(text: &str) -> Option<T> {
    jsonc_parser::parse_to_serde_value(text, &Default::default()).ok()
}

pub(in crate::agents) fn read<T: DeserializeOwned>(path: &Path) -> Option<T> {
    parse(&crate::config::read_text(path).ok()?)
}

/// Like [`Value`], but an object keeps the order of its keys.
#[derive(Clone, Deserialize, Serialize)]
#[serde(untagged)]
pub(in crate::agents) enum Ordered {
    Object(IndexMap<String, Ordered>),
    Other(Value),
}

impl Default for Ordered {
    fn default() -> Self {
        Self::Object(IndexMap::new())
    }
}

impl Ordered {
    /// Objects are merged key by key, and a key keeps its first place. Anything else is replaced.
    pub(in crate::agents) fn merge(&mut self, overlay: Self) {
        match (self, overlay) {
            (Self::Object(base), Self::Object(overlay)) => {
                for (key, value) in overlay {
                    base.entry(key).or_default().merge(value);
                }
            }
            (base, overlay) => *base = overlay,
        }
    }

    pub(in crate::agents) fn set(&mut self, path: &[&str], value: Self) {
        let nest = |inner, &key: &&str| Self::Object([(key.to_owned(), inner)].into());
        self.merge(path.iter().rev().fold(value, nest));
    }

    pub(in crate::agents) fn get(&self, path: &[&str]) -> Option<&Self> {
        path.iter().try_fold(self, |value, key| match value {
            Self::Object(entries) => entries.get(*key),
            Self::Other(_) => None,
        })
    }

    pub(in crate::agents) fn entries(&self) -> impl Iterator<Item = (&str, &Self)> {
        let entries = if let Self::Object(entries) = self { Some(entries) } else { None };
        entries.into_iter().flatten().map(|(key, value)| (key.as_str(), value))
    }

    pub(in crate::agents) fn value(&self) -> &Value {
        if let Self::Other(value) = self { value } else { &Value::Null }
    }

    pub(in crate::agents) fn text(&self, path: &[&str]) -> Option<&str> {
        self.get(path)?.value().as_str()
    }

    pub(in crate::agents) fn leaf(value: impl Into<Value>) -> Self {
        Self::Other(value.into())
    }
}
