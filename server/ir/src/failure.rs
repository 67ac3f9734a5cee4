//! Why something could not be done.

crate::wire! {
    /// The cause of a failed run, for programs. People read the message.
    #[derive(Copy, Eq)]
    #[serde(rename_all = "snake_case")]
    pub enum ErrorKind {
        NotInstalled,
        Auth,
        UsageLimit,
        Untrusted,
        Unsupported,
        Crashed,
        /// The agent no longer has the session that was to be resumed.
        SessionLost,
        /// The task names something that does not exist or cannot be read.
        Invalid,
        /// One of the stated limits was passed.
        Limit,
        /// The conversation already has a run.
        Busy,
    }
}

/// A message that names the cause and the remedy, worded once and shown as it is.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub message: String,
    pub kind: Option<ErrorKind>,
    /// When a usage limit ends, in seconds since 1970.
    pub resets_at: Option<i64>,
}

impl Failure {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind: Some(kind), ..Self::other(message) }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub fn other(message: impl Into<String>) -> Self {
        Self { message: message.into(), kind: None, resets_at: None }
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}
