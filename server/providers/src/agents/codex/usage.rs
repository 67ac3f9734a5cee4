//! Codex reports tokens for the whole thread, so a run's own are a difference.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use agentabi_ir::{Task, Usage};
use serde_json::Value;

/// Input (with the cached), cached, written to the cache, output and reasoning.
pub(super) type Tokens = [u64; 5];

const FIELDS: [[&str; 2]; 5] = [
    ["input_tokens", "inputTokens"],
    ["cached_input_tokens", "cachedInputTokens"],
    ["cache_write_input_tokens", "cacheWriteInputTokens"],
    ["output_tokens", "outputTokens"],
    ["reasoning_output_tokens", "reasoningOutputTokens"],
];

pub(super) fn read(counts: &Value) -> Tokens {
    FIELDS.map(|names| names.iter().find_map(|name| counts[name].as_u64()).unwrap_or(0))
}

pub(super) fn combine(a: Tokens, b: Tokens, operation: fn(u64, u64) -> u64) -> Tokens {
    std::array::from_fn(|index| operation(a[index], b[index]))
}

pub(super) fn to_usage([input, cached, written, output, reasoning]: Tokens) -> Usage {
    Usage {
        input_tokens: input.saturating_sub(cached).saturating_sub(written),
        output_tokens: output,
        cache_read_tokens: Some(cached),
        cache_creation_tokens: Some(written),
        reasoning_tokens: Some(reasoning),
        total_tokens: Some(input.saturating_add(output)),
    }
}

/// What the task's thread has used so far, which `exec` does not say.
///
/// Codex's own log comes first, as it also counts turns that were cancelled or run elsewhere.
pub(super) fn before(task: &Task, codex_home: &Path) -> Option<Tokens> {
    let Some(id) = &task.session_id else { return Some(Tokens::default()) };
    let log = find_log(&codex_home.join("sessions"), &format!("{id}.jsonl"), 3);
    log.and_then(|log| last_total(&log))
        .or_else(|| serde_json::from_value(task.carry.as_ref()?["tokens"].clone()).ok())
}

/// Logs are filed by year, month and day. The newest are searched first.
fn find_log(folder: &Path, ending: &str, depth: u8) -> Option<PathBuf> {
    let mut entries: Vec<_> = folder.read_dir().ok()?.flatten().map(|entry| entry.path()).collect();
    entries.sort();
    entries.into_iter().rev().find_map(|path| match depth {
        0 => path.to_string_lossy().ends_with(ending).then_some(path),
        _ => find_log(&path, ending, depth - 1),
    })
}

fn last_total(log: &Path) -> Option<Tokens> {
    let (mut file, mut tail) = (File::open(log).ok()?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata().ok()?.len().saturating_sub(1 << 20))).ok()?;
    file.read_to_end(&mut tail).ok()?;
    tail.rsplit(|&byte| byte == b'\n').find_map(|line| {
        let line: Value = serde_json::from_slice(line).ok()?;
        line["payload"]["info"].get("total_token_usage").map(read)
    })
}
