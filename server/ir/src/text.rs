//! Keeps text from users, files and models as text, wherever it is placed.

use std::borrow::Cow;

/// `content` in a Markdown fence that nothing in it can close.
pub fn fence(language: &str, content: &str) -> String {
    let longest_run = content.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let ticks = "`".repeat(longest_run.max(2) + 1);
    let newline = if content.ends_with('\n') { "" } else { "\n" };
    format!("{ticks}{language}\n{content}{newline}{ticks}")
}

/// `content` under its label, as the model is shown a selection or a file.
pub fn quote(label: &str, content: &str) -> String {
    format!("{}:\n{}", one_line(label, usize::MAX), fence("", content))
}

/// `text` with each character that could drive a terminal, or reorder what is read, made visible.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_hazard = |c: char| {
        (c.is_control() && !matches!(c, '\n' | '\t'))
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    // No early exit, so that the compiler checks many bytes at once.
    let is_plain = |byte: u8| (byte.wrapping_sub(b' ') < 95) | (byte == b'\n') | (byte == b'\t');
    if text.bytes().fold(true, |all, byte| all & is_plain(byte)) || !text.contains(is_hazard) {
        return Cow::Borrowed(text);
    }
    let picture = |c: char| match c {
        '\0'..='\x1f' => char::from_u32(0x2400 + c as u32).unwrap_or('\u{fffd}'),
        _ => '\u{fffd}',
    };
    text.replace("\r\n", "\n").chars().map(|c| if is_hazard(c) { picture(c) } else { c }).collect()
}

/// `text` as one printable line of at most `max` characters, for a label.
pub fn one_line(text: &str, max: usize) -> String {
    let text = text.trim();
    let end = text.char_indices().nth(max).map_or(text.len(), |(end, _)| end);
    let mut line = printable(&text[..end]).into_owned();
    if line.contains(['\n', '\t']) {
        line = line.replace('\n', " ⏎ ").replace('\t', " ");
    }
    if end < text.len() {
        line.pop();
        line.push('…');
    }
    line
}

/// JavaScript cuts strings between the halves of an emoji and writes the lone half as an escape,
/// which `serde_json` refuses. Returns the line with each replaced, if it had any.
pub fn mend_surrogates(line: &str) -> Option<String> {
    let unit = |at: usize| u16::from_str_radix(line.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let (mut mended, mut next) = (None::<String>, 0);
    for (at, _) in line.match_indices('\\') {
        if at < next {
            continue;
        }
        next = at + 2;
        match (unit(at), unit(at + 6)) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => next = at + 12,
            (Some(0xd800..=0xdfff), _) => {
                mended.get_or_insert_with(|| line.to_owned()).replace_range(at..at + 6, "\\ufffd");
            }
            _ => {}
        }
    }
    mended
}

/// "1 file", "2 files".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The name among `known` that `given` is most likely a misspelling of.
pub fn nearest<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let given = given.to_lowercase();
    let scored = known.into_iter().map(|name| (strsim::jaro_winkler(&given, name), name));
    scored
        .filter(|(score, _)| *score > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| name)
}

/// The name that a variant such as `Level::AcceptEdits` has on the wire.
pub fn wire_name(variant: impl serde::Serialize) -> String {
    match serde_json::to_value(variant) {
        Ok(serde_json::Value::String(name)) => name,
        _ => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fence_outgrows_the_backticks_inside() {
        assert_eq!(fence("", "a\n```\nb"), "````\na\n```\nb\n````");
    }

    #[test]
    fn escape_sequences_and_reordering_marks_become_visible() {
        assert_eq!(printable("a\x1b[2J\r\nb\r\u{202e}"), "a␛[2J\nb␍\u{fffd}");
    }

    #[test]
    fn a_label_is_one_line_cut_between_characters() {
        assert_eq!(one_line(" é\né😀xyz", 5), "é ⏎ é😀…");
    }

    #[test]
    fn only_a_close_name_is_suggested() {
        assert_eq!(nearest("Codx", ["codex", "pi"]), Some("codex"));
        assert_eq!(nearest("zebra", ["codex", "pi"]), None);
    }

    #[test]
    fn only_lone_surrogates_are_replaced() {
        assert_eq!(mend_surrogates(r#""\ud83d\ude00 \\ud83d""#), None);
        assert_eq!(mend_surrogates(r#""a\ud83d\n\ude00""#).unwrap(), r#""a\ufffd\n\ufffd""#);
    }
}
