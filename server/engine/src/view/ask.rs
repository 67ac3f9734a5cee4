//! An approval or a question, as the user is shown it: who asks, where, and the whole of what.

use super::steps::Steps;
use crate::{opening::Opening, wording};
use agentabi_ir::{
    Decision, Event, PermissionRequest,
    api::{Ask, AskChoice},
    text::{one_line, printable},
};
use agentabi_providers::tools::{self, ToolKind};
use std::path::Path;

pub(super) fn from_event(event: &Event, opening: &Opening, steps: &Steps) -> Option<Ask> {
    let ask = match event {
        Event::PermissionRequest(request) => approval(request, &opening.working_dir, steps),
        Event::Question { request_id, questions } => Ask {
            request_id: request_id.clone(),
            title: "has a question".into(),
            language: "markdown".into(),
            choices: vec![choice(Decision::Deny, "Decline to answer")],
            questions: questions.clone(),
            ..Ask::default()
        },
        _ => return None,
    };
    let title = one_line(&format!("{} {}", opening.agent_title, ask.title), 200);
    Some(Ask { title, folder: wording::from_home(&opening.working_dir), ..ask })
}

fn approval(request: &PermissionRequest, folder: &Path, steps: &Steps) -> Ask {
    let summary = tools::summarize(&request.tool_name, &request.tool_input);
    let own_command = summary.subject.as_deref().filter(|_| summary.kind == ToolKind::Command);
    let command = own_command.or_else(|| steps.command_of(request.tool_use_id.as_deref()?));
    let plan = request.tool_input.get("plan").and_then(|plan| plan.as_str());
    let paths: Vec<_> =
        summary.paths.iter().map(|path| wording::relative(Path::new(path), folder)).collect();
    let edit = match paths.is_empty() {
        true => "wants to edit files".to_owned(),
        false => format!("wants to edit {}", paths.join(", ")),
    };
    let input = format!("{:#}", request.tool_input);
    let (title, text, language) = match (command, request.diff.as_deref(), plan) {
        (Some(command), ..) => ("wants to run a command".to_owned(), command, "sh"),
        (_, Some(diff), _) => {
            (edit, if paths.len() == 1 { without_header(diff) } else { diff }, "diff")
        }
        (.., Some(plan)) => ("proposes a plan".to_owned(), plan, "markdown"),
        _ if summary.kind == ToolKind::Edit => (edit, input.as_str(), "json"),
        _ => (format!("wants to use {}", request.tool_name), input.as_str(), "json"),
    };
    let always = request.always.as_ref().map(|scope| {
        choice(Decision::AllowAlways, &format!("Allow for this conversation: {}", printable(scope)))
    });
    let choices =
        [Some(choice(Decision::Allow, "Allow once")), always, Some(choice(Decision::Deny, "Deny"))];
    Ask {
        request_id: request.request_id.clone(),
        title,
        description: request.description.as_deref().map(|text| printable(text).into_owned()),
        text: printable(text).into_owned(),
        language: language.to_owned(),
        choices: choices.into_iter().flatten().collect(),
        ..Ask::default()
    }
}

/// The title names the file, so a header is left only where it says more: a move or a deletion.
fn without_header(diff: &str) -> &str {
    let hunks = || {
        let (old, rest) = diff.strip_prefix("--- ")?.split_once("\n+++ ")?;
        let (new, hunks) = rest.split_once('\n')?;
        ((old == new || old == "/dev/null") && !hunks.is_empty()).then_some(hunks)
    };
    hunks().unwrap_or(diff)
}

fn choice(choice: Decision, label: &str) -> AskChoice {
    AskChoice { choice, label: one_line(label, usize::MAX) }
}
