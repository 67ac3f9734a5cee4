//! The requests and notifications between editors and the server.
//!
//! Everything here arrives ready to draw: clients word nothing and decide nothing. A request that
//! cannot be met is a JSON-RPC error whose message names the cause and the remedy.

mod buffer;
mod history;
mod prompt;
mod review;
mod round;
mod run;
mod view;

pub use buffer::*;
pub use history::*;
pub use prompt::*;
pub use review::*;
pub use round::*;
pub use run::*;
pub use view::*;

use schemars::{JsonSchema, Schema, SchemaGenerator};

crate::wire! {
    #[derive(Default)]
    pub struct Empty {}

    /// What our own clients put in `capabilities.experimental.agentabi`. With it the server sends
    /// `agentabi/syncBuffer`, gives code actions the client's own command `agentabi.compose`, whose
    /// argument is a [`Draft`], and asks one-time questions through `window/showMessageRequest`.
    #[derive(Default)]
    #[serde(default)]
    pub struct ClientFeatures {
        /// The editor has no notion of trust, so the server asks about a folder when it matters.
        pub asks_trust: bool,
    }
}

/// A request, by its name and its two types.
pub trait Method {
    const NAME: &'static str;
    type Params: serde::Serialize + serde::de::DeserializeOwned + JsonSchema + Send + 'static;
    type Result: serde::Serialize + serde::de::DeserializeOwned + JsonSchema + Send + 'static;

    /// Appends a result as JSON. It is not generic, so it is optimised with this crate, for speed.
    fn write(result: &Self::Result, json: &mut Vec<u8>);
}

macro_rules! methods {
    ($($(#[doc = $doc:literal])+ $marker:ident = $name:literal: $params:ty => $result:ty;)*) => {
        /// Every request.
        pub mod method {
            use super::*;
            $(
                $(#[doc = $doc])+
                pub enum $marker {}
                impl Method for $marker {
                    const NAME: &'static str = $name;
                    type Params = $params;
                    type Result = $result;

                    fn write(result: &$result, json: &mut Vec<u8>) {
                        serde_json::to_writer(json, result).expect("the contract's types are JSON");
                    }
                }
            )*
        }

        fn method_schemas(generator: &mut SchemaGenerator) -> serde_json::Map<String, serde_json::Value> {
            [$(($name.to_owned(), serde_json::json!({
                "description": concat!($($doc),+).trim(),
                "type": "object",
                "properties": {
                    "params": generator.subschema_for::<$params>(),
                    "result": generator.subschema_for::<$result>(),
                },
                "required": ["params", "result"],
            }))),*].into_iter().collect()
        }
    };
}

methods! {
    /// Runs a task. `Progress` values stream on `partialResultToken`; the response follows the last.
    Run = "agentabi/run": RunParams => crate::RunResult;
    /// Starts the agent and the checkpoint while the user types. Answers at once.
    Prepare = "agentabi/prepare": RunParams => Empty;
    /// Stops a run, or removes a queued one.
    Cancel = "agentabi/cancel": RunRef => Empty;
    /// Answers an approval or a question.
    Answer = "agentabi/answer": AnswerParams => Empty;
    /// Sends a prompt that joins the running turn, or follows it, in the same run.
    Steer = "agentabi/steer": SteerParams => Empty;
    /// Rewrites or releases a queued run.
    Queue = "agentabi/queue": QueueParams => Empty;
    /// The whole text behind a tree row.
    Step = "agentabi/step": StepParams => Document;
    /// Every agent, and whether it can run.
    Agents = "agentabi/agents": Empty => AgentsResult;
    /// What a run would send, to whom, and what to know first. Makes no model request.
    Preview = "agentabi/preview": RunParams => crate::api::Preview;
    /// The entries of the pickers for agent, model, thinking level and permission level.
    Options = "agentabi/options": RunParams => crate::api::Options;
    /// Completes an `@` file or a `/` command in a prompt.
    Complete = "agentabi/complete": CompleteParams => Completions;
    /// Finds the files that references in an answer name.
    Locate = "agentabi/locate": LocateParams => LocateResult;
    /// Whether the diagnostics that a run was sent are still reported.
    Recheck = "agentabi/recheck": RecheckParams => RecheckResult;
    /// Lists or searches this project's conversations, newest first.
    Conversations = "agentabi/conversations": ConversationsParams => ConversationsResult;
    /// A stored conversation, as it was drawn.
    Conversation = "agentabi/conversation": ConversationParams => ConversationResult;
    /// Gives a conversation a title.
    Rename = "agentabi/rename": RenameParams => Empty;
    /// Deletes a conversation from the history.
    Delete = "agentabi/delete": ConversationRef => Empty;
    /// A conversation as Markdown or JSON lines.
    Export = "agentabi/export": ExportParams => Document;
    /// Tokens and cost by agent and day.
    Usage = "agentabi/usage": Empty => UsageResult;
    /// A brief of a conversation, and the agents that could take it over.
    Handoff = "agentabi/handoff": ConversationRef => HandoffResult;
    /// What a run changed, by file and hunk.
    Changes = "agentabi/changes": ChangesParams => ChangesResult;
    /// The two sides of one changed file, for a diff view.
    Diff = "agentabi/diff": DiffParams => DiffResult;
    /// Marks changes as reviewed. No file is touched.
    Keep = "agentabi/keep": ChangeSelection => Empty;
    /// Reverts a run, a file or a hunk, keeping later edits. Undoing the returned run redoes it.
    Undo = "agentabi/undo": ChangeSelection => UndoResult;
    /// Runs tasks side by side, each in a private copy of the present files.
    Round = "agentabi/round": RoundParams => RoundResult;
    /// This project's rounds that still have their copies, as tables, newest first.
    Comparisons = "agentabi/comparisons": ComparisonsParams => ComparisonsResult;
    /// Runs the round's check again in one result's copy.
    Check = "agentabi/check": RunRef => crate::Check;
    /// Merges a result of a round, or part of it, into the present files.
    Adopt = "agentabi/adopt": ChangeSelection => AdoptResult;
    /// Removes a round's copies. Without `force`, only if that loses no work.
    Discard = "agentabi/discard": DiscardParams => DiscardResult;
    /// From the server: makes an open buffer follow a change to its file.
    SyncBuffer = "agentabi/syncBuffer": SyncBufferParams => SyncBufferResult;
}

/// The JSON Schema of the protocol: one property per request, and the types beside them.
pub fn schema() -> Schema {
    let mut generator = schemars::generate::SchemaSettings::draft07().into_generator();
    let methods = method_schemas(&mut generator);
    generator.subschema_for::<Progress>();
    generator.subschema_for::<Draft>();
    generator.subschema_for::<ClientFeatures>();
    generator.subschema_for::<crate::Settings>();
    let required: Vec<_> = methods.keys().collect();
    without_nulls(schemars::json_schema!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Methods",
        "type": "object",
        "properties": methods,
        "required": required,
        "definitions": generator.take_definitions(true),
    }))
}

/// The JSON Schema of the config file.
pub fn settings_schema() -> Schema {
    let generator = schemars::generate::SchemaSettings::draft07().into_generator();
    without_nulls(generator.into_root_schema_for::<crate::Settings>())
}

/// An `Option` is an absent key on our wire, so its schema must not offer null.
fn without_nulls(mut schema: Schema) -> Schema {
    use schemars::transform::{RecursiveTransform, Transform};
    use serde_json::{Value, json};
    RecursiveTransform(|schema: &mut Schema| {
        if let Some(Value::Array(types)) = schema.get_mut("type") {
            types.retain(|name| name != "null");
            if let [only] = types.clone().as_slice() {
                schema.insert("type".into(), only.clone());
            }
        }
        if let Some(Value::Array(variants)) = schema.get_mut("anyOf") {
            variants.retain(|variant| *variant != json!({"type": "null"}));
        }
        if schema.get("default").is_some_and(Value::is_null) {
            schema.remove("default");
        }
    })
    .transform(&mut schema);
    schema
}
