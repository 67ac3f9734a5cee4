//! Help while a prompt is being written.

use super::{ContextItem, Location, RunParams};
use crate::Choice;
use std::collections::BTreeMap;

crate::wire! {
    /// The argument of the client's `agentabi.compose` command: a run that a code action proposes.
    pub struct Draft {
        pub params: RunParams,
        /// Run it at once. Otherwise open the prompt box with it.
        pub send: bool,
    }

    #[derive(Default)]
    pub struct Preview {
        pub agent: String,
        /// As in "Ask Codex · read-only".
        pub title: String,
        /// One label for each thing that would be sent with the prompt.
        pub attachments: Vec<String>,
        /// Exactly what the model would be sent.
        pub text: String,
        /// Why the run would be refused, and what to do.
        pub problem: Option<String>,
        /// An offer to save buffers whose typing the agent could not read from disk.
        pub unsaved: Option<Unsaved>,
        /// What the copies would start from, if this prompt were sent as a round.
        pub round_start: String,
    }

    pub struct Unsaved {
        pub message: String,
        pub uris: Vec<String>,
    }

    /// Each `id` is the value for the task's field. Filling this may start the agent.
    #[derive(Default)]
    pub struct Options {
        /// The installed agents, each with its sign-in state and who pays.
        pub agents: Vec<Choice>,
        pub models: Vec<Choice>,
        pub thinking_levels: Vec<Choice>,
        pub levels: Vec<Choice>,
    }

    pub struct CompleteParams {
        /// Its `prompt` is the text before the cursor.
        #[serde(flatten)]
        pub run: RunParams,
    }

    #[derive(Default)]
    pub struct Completions {
        /// The end of the prompt that an item's `id` replaces, such as `@src/ma`.
        pub replace: String,
        /// Best first.
        pub items: Vec<Choice>,
    }

    pub struct RecheckParams {
        /// What the run was sent.
        pub context: Vec<ContextItem>,
        /// For the `uri` of each `diagnostics` item, the messages that the editor shows there now.
        pub reported: BTreeMap<String, Vec<String>>,
    }

    pub struct RecheckResult {
        /// As in "The problem is still reported". Absent if the run was sent no diagnostic.
        pub verdict: Option<String>,
    }

    pub struct LocateParams {
        /// The view's `working_dir`.
        pub working_dir: String,
        /// Text that may name a file, such as `src/a.rs:12:3` or `a.rs#L12`.
        pub references: Vec<String>,
    }

    pub struct LocateResult {
        /// Only the references that name a file.
        pub found: Vec<Located>,
    }

    pub struct Located {
        pub reference: String,
        pub location: Location,
    }
}
