//! Files named in a prompt as `@path` or `@"a path"`.

use agentabi_workspace::resolve;
use regex::Regex;
use std::{
    path::{Path, PathBuf},
    sync::LazyLock,
};

/// A prompt with more is pasted text, and looking each one up would only delay it.
const MOST_MENTIONS: usize = 200;

static MENTION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?:^|[ \t\r\n(])(@(?:"([^"\n]*)"?|([^ \t\r\n"]*)))"#)
        .expect("the pattern is valid")
});

/// Only files inside `folder`, and none from fenced code: pasted text must not send a secret.
pub(super) fn files(prompt: &str, folder: &Path) -> Vec<PathBuf> {
    if !prompt.contains('@') {
        return Vec::new();
    }
    let mentions = prose(prompt)
        .filter(|line| line.contains('@'))
        .flat_map(|line| MENTION.captures_iter(line))
        .take(MOST_MENTIONS);
    let file = |mention: regex::Captures| {
        let name = mention.get(2).or(mention.get(3))?.as_str();
        let spellings = [name, name.trim_end_matches(['.', ',', ';', ':', '!', '?', ')'])];
        let mut paths = spellings.into_iter().map(|name| resolve(&folder.join(name)));
        paths.find(|path| path.starts_with(folder) && path.is_file())
    };
    mentions.filter_map(file).collect()
}

/// The lines outside code fences.
fn prose(prompt: &str) -> impl Iterator<Item = &str> {
    let mut open_fence = 0;
    prompt.lines().filter(move |line| {
        let ticks = line.trim_start().bytes().take_while(|byte| *byte == b'`').count();
        if ticks >= open_fence.max(3) {
            open_fence = if open_fence == 0 { ticks } else { 0 };
        }
        open_fence == 0
    })
}

/// The mention that `text` ends in: all of it, and its path so far.
pub(super) fn being_typed(text: &str) -> Option<(&str, &str)> {
    let line = text.rsplit('\n').next()?;
    let mention = MENTION.captures_iter(line).last()?;
    let name = mention.get(2).or(mention.get(3))?;
    (name.end() == line.len()).then(|| Some((mention.get(1)?.as_str(), name.as_str())))?
}

pub(super) fn written(path: &str) -> String {
    if path.contains([' ', '\t']) { format!("@\"{path}\"") } else { format!("@{path}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_existing_files_in_the_folder_and_outside_fences_are_mentions() {
        let root = tempfile::tempdir().unwrap();
        let folder = resolve(root.path()).join("project");
        std::fs::create_dir(&folder).unwrap();
        for name in ["a.rs", "é b.md", "fenced", "../secret"] {
            std::fs::write(folder.join(name), "").unwrap();
        }
        let prompt =
            "see @a.rs, (@\"é b.md\") me@a.rs @nothing @../secret\n````\n```\n@fenced\n````";
        assert_eq!(files(prompt, &folder), [folder.join("a.rs"), folder.join("é b.md")]);
    }

    #[test]
    fn the_mention_before_the_cursor_is_found() {
        assert_eq!(being_typed("see @sr"), Some(("@sr", "sr")));
        assert_eq!(being_typed("@\"my fi"), Some(("@\"my fi", "my fi")));
        assert_eq!(being_typed("@a done"), None);
        assert_eq!(being_typed("mail@exa"), None);
    }
}
