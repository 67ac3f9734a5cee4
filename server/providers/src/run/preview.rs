//! The diff that an edit would make, for agents that ask without one.
//!
//! It is made against the file on disk, so that overwriting a file never looks like creating it.

use std::path::Path;

use serde_json::Value;

use crate::diff;
use crate::json::Json;
use crate::tools::summarize;

const LARGEST_FILE: u64 = 4 << 20;

pub(super) fn preview(cwd: &Path, tool_name: &str, input: &Value) -> Option<String> {
    let edits = input["changes"].as_array().map_or(std::slice::from_ref(input), Vec::as_slice);
    edits.iter().map(|edit| one_file(cwd, &summarize(tool_name, edit).paths, edit)).collect()
}

fn one_file(cwd: &Path, paths: &[String], edit: &Value) -> Option<String> {
    let path = paths.first()?;
    if let Some(diff) = edit["diff"].as_str() {
        return Some(diff.to_owned());
    }
    let file = cwd.join(path);
    let old = match file.metadata() {
        Ok(metadata) if metadata.is_file() && metadata.len() <= LARGEST_FILE => {
            Some(String::from_utf8_lossy(&std::fs::read(file).ok()?).into_owned())
        }
        Ok(_) => return None,
        Err(_) => None,
    };
    if let Some(content) = edit["content"].as_str() {
        return Some(diff::unified(path, old.as_deref(), Some(content)));
    }
    // Models write LF, and agents keep the file's own line endings.
    let lf = |text: &str| text.replace("\r\n", "\n");
    let (from, to) = (lf(edit["old_string"].as_str()?), lf(edit["new_string"].text()));
    let old = old.as_deref().map(lf);
    let (old, new) = match old {
        Some(old) if old.contains(&from) => {
            let count = if edit["replace_all"] == true { usize::MAX } else { 1 };
            let new = old.replacen(&from, &to, count);
            (Some(old), new)
        }
        // The agent matches more loosely than we do, so only the passage can be shown.
        old => (old.map(|_| from), to),
    };
    Some(diff::unified(path, old.as_deref(), Some(&new)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn preview_of(input: Value) -> String {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("a"), "one\r\ntwo\r\n").unwrap();
        preview(folder.path(), "Edit", &input).unwrap()
    }

    #[test]
    fn an_edit_is_shown_in_its_place_whatever_the_line_endings() {
        let diff =
            preview_of(json!({"file_path": "a", "old_string": "two\n", "new_string": "2\n"}));
        assert_eq!(diff, "--- a\n+++ a\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n");
    }

    #[test]
    fn an_overwrite_shows_what_would_be_lost() {
        let diff = preview_of(json!({"changes": [{"path": "a", "content": "new\n"}]}));
        assert!(diff.contains("-one") && diff.contains("+new"), "{diff}");
    }
}
