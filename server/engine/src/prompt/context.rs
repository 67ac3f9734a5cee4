//! From context items, files and mentions to the attachments that the model is sent.

use super::mentions;
use crate::{
    documents::{Buffers, path_of},
    wording,
};
use agentabi_ir::{
    Attachment, ErrorKind, Failure, Task,
    api::{ContextItem, Diagnostic, Range, Token},
    limits,
    text::{count, fence},
};
use agentabi_providers::attachments::read;
use agentabi_workspace::resolve;
use ropey::Rope;
use std::path::{Path, PathBuf};

const LINES_AROUND_DIAGNOSTIC: usize = 10;

/// One attachment for each context item, in order; then the task's files; then those it mentions.
/// Reads files, so it blocks.
pub(crate) fn attachments(
    task: &Task,
    context: &[ContextItem],
    folder: &Path,
    buffers: &Buffers,
) -> Result<Vec<Attachment>, Failure> {
    let source = Source { folder, buffers };
    let mut paths: Vec<_> = task.files.iter().map(|file| resolve(&folder.join(file))).collect();
    for path in mentions::files(&task.prompt, folder) {
        let is_item = |item: &ContextItem| matches!(item, ContextItem::File { uri } if path_of(uri).as_ref() == Some(&path));
        if !paths.contains(&path) && !context.iter().any(is_item) {
            paths.push(path);
        }
    }
    let items = context.iter().map(|item| source.item(item));
    let mut bytes = task.prompt.len();
    within_limit(bytes)?;
    let counted = |attachment: Result<Attachment, Failure>| {
        let attachment = attachment?;
        let (Attachment::Text { text: content, .. } | Attachment::Image { data: content, .. }) =
            &attachment;
        bytes += content.len();
        within_limit(bytes).map(|()| attachment)
    };
    items.chain(paths.iter().map(|path| source.file(path))).map(counted).collect()
}

pub(crate) fn within_limit(bytes: usize) -> Result<(), Failure> {
    if bytes <= limits::PROMPT_BYTES {
        return Ok(());
    }
    let message = format!(
        "The prompt with its context is over the limit of {} MiB. Send less, or name the files and let the agent read them.",
        limits::PROMPT_BYTES >> 20
    );
    Err(Failure::new(ErrorKind::Limit, message))
}

/// The file of the first context item that has one.
pub(crate) fn first_path(context: &[ContextItem]) -> Option<PathBuf> {
    context.iter().find_map(|item| match item {
        ContextItem::Selection { uri, .. }
        | ContextItem::File { uri }
        | ContextItem::Diagnostics { uri, .. } => path_of(uri),
        ContextItem::Image { .. } | ContextItem::Text { .. } => None,
    })
}

struct Source<'a> {
    folder: &'a Path,
    buffers: &'a Buffers,
}

impl Source<'_> {
    fn item(&self, item: &ContextItem) -> Result<Attachment, Failure> {
        match item {
            ContextItem::Selection { uri, range, parts } => {
                self.selection(uri, *range, parts.as_deref())
            }
            ContextItem::Diagnostics { uri, diagnostics } => self.diagnostics(uri, diagnostics),
            ContextItem::File { uri } | ContextItem::Image { uri: Some(uri), .. } => {
                match path_of(uri) {
                    Some(path) => self.file(&path),
                    None => Ok(Attachment::quoted(self.name(uri), &self.text(uri)?.to_string())),
                }
            }
            ContextItem::Image { data: Some(data), mime: Some(mime), .. } => {
                Ok(Attachment::Image {
                    label: "pasted image".into(),
                    mime: mime.clone(),
                    data: data.clone(),
                })
            }
            ContextItem::Image { .. } => {
                Err(Failure::invalid("An image needs a `uri`, or `data` with its `mime` type."))
            }
            ContextItem::Text { label, text } => Ok(Attachment::quoted(label.clone(), text)),
        }
    }

    fn file(&self, path: &Path) -> Result<Attachment, Failure> {
        let name = wording::relative(path, self.folder);
        match self.buffers.by_path(path).filter(|buffer| buffer.is_unsaved() || !path.exists()) {
            Some(buffer) => {
                Ok(Attachment::quoted(format!("{name} (unsaved)"), &buffer.text.to_string()))
            }
            None => read(path, name),
        }
    }

    fn selection(
        &self,
        uri: &str,
        range: Range,
        parts: Option<&[Range]>,
    ) -> Result<Attachment, Failure> {
        let (text, encoding) = (self.text(uri)?, self.buffers.encoding);
        let part = |range: &Range| text.slice(encoding.char_range(&text, *range)).to_string();
        let selected = parts.unwrap_or(&[range]).iter().map(part).collect::<Vec<_>>().join("\n");
        let whole = encoding.char_range(&text, range);
        // A selection that ends with a line break does not reach the next line.
        let last = whole.end.saturating_sub(1).max(whole.start);
        let lines = line_span(text.char_to_line(whole.start), text.char_to_line(last));
        Ok(Attachment::quoted(format!("{}:{lines}", self.name(uri)), &selected))
    }

    fn diagnostics(&self, uri: &str, diagnostics: &[Diagnostic]) -> Result<Attachment, Failure> {
        let (text, name) = (self.text(uri)?, self.name(uri));
        let mut spans: Vec<_> =
            diagnostics.iter().map(|diagnostic| lines_around(diagnostic.range, &text)).collect();
        spans.sort_unstable();
        spans.dedup_by(|(first, last), (_, reach)| {
            let is_joined = *first <= *reach + 1;
            if is_joined {
                *reach = (*reach).max(*last);
            }
            is_joined
        });
        let label = format!("{} in {name}", count(diagnostics.len(), "diagnostic"));
        let list: Vec<_> =
            diagnostics.iter().map(|diagnostic| describe(diagnostic, &name)).collect();
        let mut quoted = agentabi_ir::text::quote(&label, &list.join("\n"));
        for (first, last) in spans {
            let code =
                text.slice(text.line_to_char(first)..text.line_to_char(last + 1)).to_string();
            quoted += &format!("\nLines {}:\n{}", line_span(first, last), fence("", &code));
        }
        Ok(Attachment::Text { label, text: quoted })
    }

    fn name(&self, uri: &str) -> String {
        path_of(uri).map_or_else(
            || uri.trim_start_matches("untitled:").to_owned(),
            |path| wording::relative(&path, self.folder),
        )
    }

    fn text(&self, uri: &str) -> Result<Rope, Failure> {
        if let Some(buffer) = self.buffers.by_uri(uri) {
            return Ok(buffer.text.clone());
        }
        let cannot = |why: &dyn std::fmt::Display| {
            Failure::invalid(format!(
                "{} cannot be attached: {why}. Open it, or send the prompt without it.",
                self.name(uri)
            ))
        };
        let path = path_of(uri).ok_or_else(|| cannot(&"it is not open and is not a file"))?;
        let metadata = std::fs::metadata(&path).map_err(|error| cannot(&error))?;
        if !metadata.is_file() {
            return Err(cannot(&"it is not a file"));
        }
        within_limit(usize::try_from(metadata.len()).unwrap_or(usize::MAX))?;
        Ok(crate::config::read_text(&path)?.into())
    }
}

fn line_span(first: usize, last: usize) -> String {
    if first == last { (first + 1).to_string() } else { format!("{}-{}", first + 1, last + 1) }
}

fn lines_around(range: Range, text: &Rope) -> (usize, usize) {
    let final_line = text.char_to_line(text.len_chars().saturating_sub(1));
    let last =
        (range.end.line.max(range.start.line) as usize + LINES_AROUND_DIAGNOSTIC).min(final_line);
    ((range.start.line as usize).saturating_sub(LINES_AROUND_DIAGNOSTIC).min(last), last)
}

fn describe(diagnostic: &Diagnostic, name: &str) -> String {
    let severity = match diagnostic.severity {
        Some(2) => "warning",
        Some(3) => "note",
        Some(4) => "hint",
        _ => "error",
    };
    let code = diagnostic.code.as_ref().map(|code| match code {
        Token::Number(number) => number.to_string(),
        Token::Text(text) => text.clone(),
    });
    let origin =
        [diagnostic.source.clone(), code].into_iter().flatten().collect::<Vec<_>>().join(" ");
    let origin = if origin.is_empty() { origin } else { format!(" [{origin}]") };
    format!(
        "{name}:{}: {severity}: {}{origin}",
        u64::from(diagnostic.range.start.line) + 1,
        diagnostic.message
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Documents;
    use serde_json::{Value, json};

    fn sent(buffer: &str, item: Value) -> String {
        let documents = Documents::default();
        documents.open("file:///w/%5bid%5d.rs".into(), 0, buffer);
        let context = [serde_json::from_value(item).unwrap()];
        let attachments =
            attachments(&Task::new("?"), &context, Path::new("/w"), &documents.snapshot());
        Task { attachments: attachments.unwrap(), ..Task::new("?") }.full_text()
    }

    fn range(start: [u32; 2], end: [u32; 2]) -> Value {
        json!({"start": {"line": start[0], "character": start[1]}, "end": {"line": end[0], "character": end[1]}})
    }

    #[test]
    fn a_selection_is_its_exact_text_however_the_uri_is_spelled() {
        let item = json!({"type": "selection", "uri": "file:///w/[id].rs", "range": range([1, 3], [2, 0])});
        assert_eq!(sent("one\n😀 é ```\nthree\n", item), "?\n\n[id].rs:2:\n````\né ```\n````");
    }

    #[test]
    fn a_block_sends_only_its_parts() {
        let parts = [range([0, 1], [0, 2]), range([1, 1], [1, 2])];
        let item = json!({"type": "selection", "uri": "file:///w/[id].rs", "range": range([0, 1], [1, 2]), "parts": parts});
        assert_eq!(sent("abc\ndef\n", item), "?\n\n[id].rs:1-2:\n```\nb\ne\n```");
    }

    #[test]
    fn neighbouring_diagnostics_share_their_code() {
        let diagnostics = [0, 1].map(|line| json!({"range": range([line, 0], [line, 1]), "message": "bad", "source": "lint"}));
        let item =
            json!({"type": "diagnostics", "uri": "file:///w/[id].rs", "diagnostics": diagnostics});
        let expected = "?\n\n2 diagnostics in [id].rs:\n```\n[id].rs:1: error: bad [lint]\n[id].rs:2: error: bad [lint]\n```\nLines 1-2:\n```\na\nb\n```";
        assert_eq!(sent("a\nb\n", item), expected);
    }
}
