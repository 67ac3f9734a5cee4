//! Tells what kind of failure an agent's words describe, and adds the remedy.

use agentabi_ir::text::printable;
use agentabi_ir::{ErrorKind, ErrorReport, Failure};

use super::Agent;

/// Lower-case phrases, tried in order.
const PHRASES: &[(ErrorKind, &[&str])] = &[
    (ErrorKind::Busy, &["already has an active writer"]),
    (
        ErrorKind::SessionLost,
        &[
            "no conversation found",
            "no rollout found",
            "no session found",
            "session not found",
            "thread not found",
            "invalid session id",
            "invalid thread id",
        ],
    ),
    (
        ErrorKind::UsageLimit,
        &[
            "usage limit",
            "rate limit",
            "too many requests",
            "quota",
            "credit balance",
            "status 429",
        ],
    ),
    (
        ErrorKind::Auth,
        &[
            "unauthorized",
            "not logged in",
            "authentication required",
            "authentication failed",
            "authentication error",
            "authentication_error",
            "invalid api key",
            "invalid x-api-key",
            "incorrect api key",
            "api key not valid",
            "token has expired",
            "status 401",
        ],
    ),
];

const REJECTED_FLAG: &[&str] = &[
    "unknown option",
    "unknown argument",
    "unknown flag",
    "unknown command",
    "unexpected argument",
    "unrecognized option",
    "unrecognized argument",
    "unrecognized subcommand",
    "is invalid. allowed choices",
];

fn mentions(text: &str, phrases: &[&str]) -> bool {
    let text = text.to_lowercase();
    phrases.iter().any(|phrase| text.contains(phrase))
}

/// A failure in the agent's words, with the model's HTTP status if it is known.
pub(crate) fn classify(http_status: Option<u64>, message: impl Into<String>) -> Failure {
    let message = message.into();
    let kind = match http_status {
        Some(401) => Some(ErrorKind::Auth),
        Some(402 | 429) => Some(ErrorKind::UsageLimit),
        _ => PHRASES.iter().find(|(_, phrases)| mentions(&message, phrases)).map(|(kind, _)| *kind),
    };
    Failure { message, kind, resets_at: None }
}

pub(super) fn rejects_flag(stderr: &str) -> bool {
    mentions(stderr, REJECTED_FLAG)
}

/// The last few lines, which is where a program says why it stopped, without a stack trace.
pub(crate) fn last_words(stderr: &str) -> String {
    let says_something = |line: &&str| !line.trim().is_empty() && !is_stack_frame(line);
    let lines: Vec<_> = stderr.lines().filter(says_something).collect();
    let text = lines[lines.len().saturating_sub(12)..].join("\n");
    printable(&text[text.ceil_char_boundary(text.len().saturating_sub(2000))..]).into_owned()
}

/// As Node prints them, and Rust where `RUST_BACKTRACE` is set.
fn is_stack_frame(line: &str) -> bool {
    let text = line.trim_start();
    let is_numbered =
        text.split_once(": ").is_some_and(|(number, _)| number.parse::<u16>().is_ok());
    let is_indented = text.len() < line.len();
    (is_indented && (is_numbered || text.starts_with("at ")))
        || text.eq_ignore_ascii_case("stack backtrace:")
}

/// Puts the cause and the remedy before the agent's own words.
pub(super) fn add_remedy(error: &mut ErrorReport, title: &str, agent: &Agent) {
    let advice = match error.kind {
        Some(ErrorKind::Auth) if agent.sign_in.is_empty() => {
            format!("{title} is not signed in, or its key was refused. Sign in, then try again.")
        }
        Some(ErrorKind::Auth) => format!(
            "{title} is not signed in, or its key was refused. Run `{}`, then try again.",
            agent.sign_in
        ),
        Some(ErrorKind::UsageLimit) => {
            let reset =
                error.resets_at.and_then(|seconds| jiff::Timestamp::from_second(seconds).ok());
            let until = reset.map(|time| {
                time.to_zoned_datetime(jiff::tz::TimeZone::system())
                    .strftime(" until %a %-d %b %H:%M")
                    .to_string()
            });
            let until = until.unwrap_or_default();
            format!(
                "{title} has reached its usage limit. Wait{until}, or hand off to another agent."
            )
        }
        Some(ErrorKind::SessionLost) => {
            format!(
                "{title} no longer has this session. Start a new one, or go on from the transcript."
            )
        }
        Some(ErrorKind::Busy) => {
            format!("This session is open in another {title}. Close it there, then try again.")
        }
        _ => return,
    };
    error.error = format!("{advice}\n{}", error.error).trim_end().to_owned();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stack_trace_does_not_hide_the_cause() {
        let frames = "   7: <unknown>\n             at ./main.c:58\n".repeat(20);
        let stderr = format!("404: no rollout found\n\nStack backtrace:\n{frames}");
        assert_eq!(last_words(&stderr), "404: no rollout found");
    }
}
