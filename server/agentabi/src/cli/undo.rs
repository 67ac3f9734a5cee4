//! `agentabi undo`.

use super::{FAILED, engine, say, tell};
use agentabi_ir::api::{ChangeSelection, ChangesParams, ChangesResult, HunkState, UndoResult};
use agentabi_ir::text::{one_line, wire_name};
use anyhow::Context;

#[derive(clap::Args)]
pub struct Arguments {
    /// The run [default: the latest in this folder that has something left to undo]
    run: Option<String>,
    /// Only this file, as --list names it
    #[arg(long, short)]
    path: Option<String>,
    /// Only this hunk, by the id that --list shows
    #[arg(long)]
    hunk: Option<String>,
    /// Show the run's changes, and revert nothing
    #[arg(long, short, conflicts_with_all = ["path", "hunk"])]
    list: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub async fn execute(self) -> anyhow::Result<u8> {
        let engine = engine()?;
        let run = match self.run {
            Some(run) => run,
            None => (engine.last_undoable(std::env::current_dir()?).await?)
                .context("no run in this folder has anything left to undo")?,
        };
        if self.list {
            let changes = engine.changes(ChangesParams { run: run.clone(), against: None }).await?;
            say(if self.json {
                serde_json::to_string(&changes)?
            } else {
                listing(&run, &changes)
            })?;
            return Ok(0);
        }
        let undo = engine.undo(ChangeSelection { run, path: self.path, hunk: self.hunk }).await?;
        if self.json {
            say(serde_json::to_string(&undo)?)?;
        } else {
            report(&undo)?;
        }
        Ok(if undo.merge.conflicts.is_empty() && undo.merge.failed.is_empty() { 0 } else { FAILED })
    }
}

fn listing(run: &str, changes: &ChangesResult) -> String {
    let mut lines = vec![format!("Run {run}: {}", changes.summary)];
    for file in &changes.files {
        lines.push(format!(
            "\n{} {}  {}",
            wire_name(file.action),
            one_line(&file.path, usize::MAX),
            file.description
        ));
        for hunk in &file.hunks {
            let state = if hunk.state == HunkState::Unreviewed {
                String::new()
            } else {
                format!(" ({})", wire_name(hunk.state))
            };
            let place = if hunk.diff.is_empty() {
                hunk.label.clone()
            } else {
                format!("line {}", hunk.line)
            };
            lines.push(format!("  hunk {}, {place}{state}", hunk.id));
            lines.extend(hunk.diff.lines().map(|line| format!("    {line}")));
        }
    }
    lines.extend(changes.uncovered.iter().map(|line| format!("\n{line}")));
    lines.join("\n")
}

fn report(UndoResult { reverted, merge }: &UndoResult) -> std::io::Result<()> {
    say(&merge.summary)?;
    for sides in &merge.conflict_sides {
        say(format_args!("\n{}", agentabi_engine::conflict_diff(sides)))?;
    }
    if !reverted.is_empty() {
        tell(format_args!("To reverse this: agentabi undo {}", merge.run));
    }
    Ok(())
}
