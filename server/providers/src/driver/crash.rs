//! A process that ended before its protocol did.

use agentabi_ir::{ErrorKind, Failure, Task};
use agentabi_process::Exit;

use super::{Installed, failure};

pub(super) struct Crash {
    pub(super) exit: Exit,
    /// Whether the prompt was written to it.
    pub(super) is_delivered: bool,
    pub(super) has_spoken: bool,
}

impl Crash {
    fn rejects_flag(&self) -> bool {
        !self.has_spoken && failure::rejects_flag(&self.exit.stderr)
    }

    /// Once under way, agents log all sorts of things that did not end them.
    fn known_cause(&self) -> Option<Failure> {
        let failure = failure::classify(None, failure::last_words(&self.exit.stderr));
        (failure.kind.is_some() && !self.has_spoken && !self.rejects_flag()).then_some(failure)
    }

    /// Whether the prompt certainly never ran, and another provider might do better.
    pub(super) fn is_before_prompt(&self) -> bool {
        self.rejects_flag() || (!self.is_delivered && self.known_cause().is_none())
    }

    pub(super) async fn explain(&self, installed: &Installed, task: &Task) -> Failure {
        let Self { ref exit, is_delivered, has_spoken } = *self;
        let title = &installed.name.title;
        let stderr = failure::last_words(&exit.stderr);
        if let Some(failure) = self.known_cause() {
            return failure;
        }
        let what = match exit.status {
            Some(status) if is_delivered => format!("stopped before it finished ({status})"),
            Some(status) => format!("stopped while starting ({status})"),
            None => "stopped responding".to_owned(),
        };
        // One that got as far as working is not held up by a probe.
        let version = if has_spoken && is_delivered { None } else { installed.version(task).await };
        let named = version.as_ref().map_or(title.clone(), |version| format!("{title} {version}"));
        let (kind, advice) = match version.and_then(|version| installed.outdated(&version)) {
            Some(advice) => (ErrorKind::Unsupported, advice),
            None if self.rejects_flag() => (
                ErrorKind::Unsupported,
                format!("{named} rejected its command line. Update it, or update agentabi."),
            ),
            None => (
                ErrorKind::Crashed,
                format!("{named} {what}. Try again, or run `agentabi doctor`."),
            ),
        };
        Failure::new(kind, format!("{advice}\n{stderr}").trim_end())
    }
}
