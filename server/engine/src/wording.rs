//! How times, amounts, paths and states are written for people.

use agentabi_ir::{Level, Status};
use jiff::{Timestamp, ZonedDateTime, tz::TimeZone};
use std::path::Path;

pub(crate) const AWAITING_ANSWER: &str = "awaiting your answer";

pub fn now_ms() -> u64 {
    Timestamp::now().as_millisecond().unsigned_abs()
}

pub(crate) fn local_time(ms: u64) -> ZonedDateTime {
    let timestamp = i64::try_from(ms).ok().and_then(|ms| Timestamp::from_millisecond(ms).ok());
    timestamp.unwrap_or_default().to_zoned_datetime(TimeZone::system())
}

/// The time of day, with as much of the date as is needed.
pub fn moment(ms: u64) -> String {
    let (then, now) = (local_time(ms), ZonedDateTime::now());
    let format = match () {
        () if then.date() == now.date() => "%H:%M",
        () if then.year() == now.year() => "%-d %b %H:%M",
        () => "%-d %b %Y",
    };
    then.strftime(format).to_string()
}

pub fn duration(ms: u64) -> String {
    let seconds = ms / 1000;
    match seconds {
        0 => format!("{ms} ms"),
        1..10 => format!("{:.1} s", ms as f64 / 1000.0),
        10..60 => format!("{seconds} s"),
        60..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
        _ => format!("{} h {} min", seconds / 3600, seconds / 60 % 60),
    }
}

pub fn tokens(count: u64) -> String {
    match count {
        0..1000 => count.to_string(),
        1000..1_000_000 => format!("{:.1}k", count as f64 / 1e3),
        _ => format!("{:.1}M", count as f64 / 1e6),
    }
}

pub fn cost(usd: f64) -> String {
    if usd > 0.0 && usd < 0.1 { format!("${usd:.4}") } else { format!("${usd:.2}") }
}

pub fn status(status: Status) -> &'static str {
    match status {
        Status::Success => "done",
        Status::Error => "failed",
        Status::ErrorMaxTurns => "turn limit reached",
        Status::ErrorMaxBudget => "budget reached",
        Status::ErrorTimeout => "timed out",
        Status::Cancelled => "cancelled",
        Status::Interrupted => "interrupted",
    }
}

/// A level's short name, and what it means.
pub fn level(level: Level) -> (&'static str, &'static str) {
    match level {
        Level::Plan => ("read-only", "Reads and answers; changes nothing"),
        Level::Default => ("asks first", "Asks before each edit or command that changes something"),
        Level::AcceptEdits => ("edits allowed", "Edits the project's files without asking"),
        Level::Auto => ("auto", "The agent's own reviewer decides what is safe"),
        Level::DontAsk => ("never asks", "Denies whatever would need approval"),
        Level::FullAuto => ("full auto", "Edits and runs commands without asking"),
    }
}

/// `path` as seen from `folder`, or whole if it lies elsewhere.
pub fn relative(path: &Path, folder: &Path) -> String {
    let inside = path.strip_prefix(folder).ok().filter(|rest| !rest.as_os_str().is_empty());
    inside.unwrap_or(path).display().to_string()
}

/// `path` with the user's home folder written as `~`.
pub fn from_home(path: &Path) -> String {
    let below_home = std::env::home_dir().and_then(|home| path.strip_prefix(home).ok());
    below_home.map_or(path.to_owned(), |rest| Path::new("~").join(rest)).display().to_string()
}

/// The parts that are present, between dots.
pub fn dotted<T: AsRef<str>>(parts: impl IntoIterator<Item = Option<T>>) -> String {
    let parts: Vec<T> = parts.into_iter().flatten().collect();
    parts.iter().map(AsRef::as_ref).filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" · ")
}

/// `text`, cut to about `bytes` with a mark that says so.
pub(crate) fn clipped(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    let kept = &text[..text.floor_char_boundary(bytes)];
    format!("{kept}\n[… {} more bytes left out]", text.len() - kept.len())
}
