//! The tasks that are offered on a selection or a diagnostic.

use crate::Engine;
use agentabi_ir::{
    Level, Permissions, Task,
    api::{ContextItem, Diagnostic, Draft, Range, RunParams},
    text::one_line,
};

pub struct Action {
    pub title: String,
    pub draft: Draft,
    /// It addresses the diagnostics, so it belongs beside the language's own fixes.
    pub is_fix: bool,
}

const EXPLAIN: &str = "Explain the selected code: what it does, how, and anything surprising.";
const WRITE_TESTS: &str =
    "Write tests for the selected code, following this project's conventions.";
const REFACTOR: &str =
    "Refactor the selected code to be simpler and clearer, without changing its behaviour.";
const FIX: &str =
    "Fix the attached diagnostics at their cause, with the smallest change that is right.";
/// For an editor with no prompt box, where the question is written in the selection.
const ASK_IN_SELECTION: &str =
    "Answer the question in the selected text. If it holds none, review it.";

impl Engine {
    /// Nothing is offered without a selection or a diagnostic.
    pub fn actions(
        &self,
        uri: &str,
        range: Range,
        diagnostics: Vec<Diagnostic>,
        has_prompt_box: bool,
    ) -> Vec<Action> {
        let mut actions = Vec::new();
        let mut offer = |title: &str, prompt: &str, level, agent, item: &ContextItem| {
            let permissions = Permissions { level: Some(level), ..Permissions::default() };
            let task = Task { agent, permissions, ..Task::new(prompt) };
            let params = RunParams { task, context: vec![item.clone()], ..RunParams::default() };
            actions.push(Action {
                title: one_line(title, 80),
                draft: Draft { params, send: !prompt.is_empty() },
                is_fix: matches!(item, ContextItem::Diagnostics { .. }),
            });
        };
        if !diagnostics.is_empty() {
            let item = ContextItem::Diagnostics { uri: uri.to_owned(), diagnostics };
            offer("Fix with agent", FIX, Level::Default, None, &item);
        }
        if range.start != range.end {
            let item = ContextItem::Selection { uri: uri.to_owned(), range, parts: None };
            offer(
                "Ask agent",
                if has_prompt_box { "" } else { ASK_IN_SELECTION },
                Level::Plan,
                None,
                &item,
            );
            offer("Explain with agent", EXPLAIN, Level::Plan, None, &item);
            offer("Write tests with agent", WRITE_TESTS, Level::Default, None, &item);
            offer("Refactor with agent", REFACTOR, Level::Default, None, &item);
            for own in &self.registry.settings().actions {
                offer(
                    &own.title,
                    &own.prompt,
                    own.level.unwrap_or(Level::Plan),
                    own.agent.clone(),
                    &item,
                );
            }
        }
        actions
    }
}
