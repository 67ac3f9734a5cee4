//! A conversation, and the totals of all, as documents.

use super::Record;
use crate::{view::outline, wording};
use agentabi_ir::{
    api::{NodeKind, StoredRun, UsageRow},
    text::{fence, wire_name},
};
use serde_json::json;

pub(super) fn markdown(title: &str, records: Vec<Record>) -> String {
    let runs = records.into_iter().map(|record| run_markdown(&record.whole()));
    std::iter::once(format!("# {}\n", literal(title))).chain(runs).collect::<Vec<_>>().join("\n")
}

pub(crate) fn run_markdown(StoredRun { prompt, nodes, view, result, .. }: &StoredRun) -> String {
    let step = |(depth, node): (usize, &agentabi_ir::api::Node)| {
        let thought = node.description.as_deref().filter(|_| node.kind == NodeKind::Thinking);
        let label = wording::dotted([Some(node.label.as_str()), thought]);
        format!("{}- {} ({})", "  ".repeat(depth - 1), literal(&label), wire_name(node.state))
    };
    let steps: Vec<_> = outline(nodes).into_iter().skip(1).map(step).collect();
    let parts = [
        view.divider.as_deref().map(|divider| format!("*{}*", literal(divider))),
        Some(format!("## {}", literal(&view.heading))),
        Some(fence("text", prompt)),
        (!view.attachments.is_empty())
            .then(|| format!("With {}.", literal(&view.attachments.join(", ")))),
        result.as_ref().map(|result| result.result_text.trim().to_owned()),
        view.problem.as_deref().map(|problem| fence("text", problem)),
        (!steps.is_empty()).then(|| format!("### Steps\n\n{}", steps.join("\n"))),
        Some(format!("*{}*", literal(&view.footer))),
    ];
    parts.into_iter().flatten().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
        + "\n"
}

/// For each run: a `prompt` line, its events, and a `result` line.
pub(super) fn json_lines(records: &[Record]) -> String {
    let mut lines = Vec::new();
    for record in records {
        let opening = &record.opening;
        lines.push(json!({
            "type": "prompt",
            "run": opening.run,
            "agent": opening.agent,
            "prompt": opening.prompt,
            "attachments": opening.attachment_labels,
            "started": opening.started,
        }));
        lines.extend(record.events.iter().map(|event| json!(event)));
        lines.extend((!record.is_running).then(|| crate::result_line(&record.result())));
    }
    lines.iter().map(|line| format!("{line}\n")).collect()
}

pub(super) fn usage_table(rows: &[UsageRow]) -> String {
    let mut table = String::from(
        "| Day | Agent | Runs | Tokens in | Tokens out | Cost |\n|---|---|--:|--:|--:|--:|\n",
    );
    for row in rows {
        let cost = row.cost_usd.map_or("unknown".into(), wording::cost);
        let (input, output) =
            (wording::tokens(row.input_tokens), wording::tokens(row.output_tokens));
        table += &format!(
            "| {} | {} | {} | {input} | {output} | {cost} |\n",
            row.day, row.agent, row.runs
        );
    }
    table
}

/// `text` with nothing that Markdown would take for markup.
fn literal(text: &str) -> String {
    let escape = |c| "\\`*_[]<>|".contains(c).then_some('\\').into_iter().chain([c]);
    text.chars().flat_map(escape).collect()
}
