//! Unified diffs of the edits that agents propose and report.

use std::time::Duration;

use similar::TextDiff;

/// The header of a diff. A side that does not exist is `/dev/null`.
pub(crate) fn header(old_path: Option<&str>, new_path: Option<&str>) -> String {
    let [old, new] =
        [old_path, new_path].map(|path| path.unwrap_or("/dev/null").replace('\n', " "));
    format!("--- {old}\n+++ {new}\n")
}

/// `None` stands for a file that does not exist.
pub(crate) fn unified(path: &str, old: Option<&str>, new: Option<&str>) -> String {
    let lines = TextDiff::configure()
        .timeout(Duration::from_millis(200))
        .diff_lines(old.unwrap_or_default(), new.unwrap_or_default());
    format!("{}{}", header(old.map(|_| path), new.map(|_| path)), lines.unified_diff())
}
