//! What an agent is told of a conversation that it has no session of. No model is asked.

use super::Record;
use crate::wording::{self, clipped};
use agentabi_ir::{
    Event, PlanStatus, Status,
    text::{count, fence},
};
use std::collections::BTreeSet;

const PROMPT_BYTES: usize = 4 << 10;
const ANSWER_BYTES: usize = 8 << 10;
/// Past this, the oldest exchanges are left out.
const EXCHANGES_BYTES: usize = 48 << 10;

pub(crate) fn brief(records: &[Record]) -> String {
    let (Some(first), Some(last)) = (records.first(), records.last()) else { return String::new() };
    let mut room = EXCHANGES_BYTES;
    let fits = |text: &String| room.checked_sub(text.len()).map(|left| room = left).is_some();
    let mut exchanges: Vec<_> = records.iter().rev().map(exchange).take_while(fits).collect();
    exchanges.reverse();
    let mut left_out = "Thinking, tool output and the content of attachments.".to_owned();
    if exchanges.len() < records.len() {
        left_out += &format!(" The {}.", count(records.len() - exchanges.len(), "oldest exchange"));
    }
    let sections = [
        ("Goal", fence("", &clipped(&first.opening.prompt, PROMPT_BYTES))),
        ("What was said", exchanges.join("\n\n")),
        ("Files changed", changed_files(records)),
        ("Work left", work_left(records, last)),
        ("Left out of this brief", left_out),
    ];
    let sections = sections.map(|(title, text)| format!("## {title}\n\n{text}")).join("\n\n");
    format!(
        "You are taking over a conversation in this folder. The files are as it left them.\n\n{sections}\n"
    )
}

fn exchange(record: &Record) -> String {
    let mut text =
        format!("The user:\n{}", fence("", &clipped(&record.opening.prompt, PROMPT_BYTES)));
    if !record.opening.attachment_labels.is_empty() {
        text += &format!("\nAttached: {}", record.opening.attachment_labels.join(", "));
    }
    for event in &record.events {
        if let Event::Steer { prompt, delivered: true, .. } = event {
            text +=
                &format!("\nThe user, meanwhile:\n{}", fence("", &clipped(prompt, PROMPT_BYTES)));
        }
    }
    let answer = record.result().result_text;
    if !answer.trim().is_empty() {
        text += &format!(
            "\n\n{}:\n{}",
            record.opening.agent_title,
            fence("", &clipped(&answer, ANSWER_BYTES))
        );
    }
    text
}

fn changed_files(records: &[Record]) -> String {
    let mut lines = BTreeSet::new();
    for record in records {
        let by = &record.opening.agent_title;
        let Some(changes) = &record.changes else {
            for diff in record.result().file_diffs.unwrap_or_default() {
                let path = wording::relative(diff.file_path.as_ref(), &record.opening.working_dir);
                lines.insert(format!("- {path}, by {by}"));
            }
            continue;
        };
        lines.extend(
            changes
                .files
                .iter()
                .map(|file| format!("- {}, by {by} ({})", file.path, file.description)),
        );
        if changes.undone_hunks > 0 {
            lines.insert(format!(
                "- The user undid {} by {by}: read a file before relying on it.",
                count(changes.undone_hunks, "change")
            ));
        }
    }
    if lines.is_empty() { "None.".into() } else { Vec::from_iter(lines).join("\n") }
}

fn work_left(records: &[Record], last: &Record) -> String {
    let plan =
        records.iter().flat_map(|record| &record.events).rev().find_map(|event| match event {
            Event::Plan { entries } => Some(entries),
            _ => None,
        });
    let open = plan.into_iter().flatten().filter(|entry| entry.status != PlanStatus::Completed);
    let mut lines: Vec<_> = open.map(|entry| format!("- {}", entry.text)).collect();
    let status = last.result().status;
    if status != Status::Success {
        lines.push(format!(
            "- Finish the user's last request, which did not end normally ({}).",
            wording::status(status)
        ));
    }
    if lines.is_empty() { "None is recorded.".into() } else { lines.join("\n") }
}
