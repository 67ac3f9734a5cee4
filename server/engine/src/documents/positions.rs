//! From an editor's positions to offsets in its text.

use agentabi_ir::api::{Position, Range};
use ropey::{Rope, RopeSlice};

/// What a position's `character` counts.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Encoding {
    Utf8,
    #[default]
    Utf16,
    Utf32,
}

impl Encoding {
    /// A position past the end of its line, or of the text, means that end, as in LSP.
    pub(crate) fn char_index(self, text: &Rope, Position { line, character }: Position) -> usize {
        let Some(content) = text.get_line(line as usize).map(without_break) else {
            return text.len_chars();
        };
        let character = character as usize;
        let column = match self {
            Self::Utf8 => content.byte_to_char(character.min(content.len_bytes())),
            Self::Utf16 => content.utf16_cu_to_char(character.min(content.len_utf16_cu())),
            Self::Utf32 => character.min(content.len_chars()),
        };
        text.line_to_char(line as usize) + column
    }

    /// In order, even if the selection was made backwards.
    pub(crate) fn char_range(self, text: &Rope, range: Range) -> std::ops::Range<usize> {
        let [start, end] = [range.start, range.end].map(|position| self.char_index(text, position));
        start.min(end)..start.max(end)
    }
}

fn without_break(line: RopeSlice) -> RopeSlice {
    let reversed = line.chars_at(line.len_chars()).reversed();
    let breaks = reversed.take_while(|character| matches!(character, '\r' | '\n')).count();
    line.slice(..line.len_chars() - breaks)
}

/// From the start of one line to the start of another.
pub(crate) fn line_range(lines: &std::ops::Range<usize>) -> Range {
    let at = |line| Position { line: u32::try_from(line).unwrap_or(u32::MAX), character: 0 };
    Range { start: at(lines.start), end: at(lines.end) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    #[test]
    fn a_position_past_its_line_stops_before_the_break() {
        let text = Rope::from("é\r\nx");
        assert_eq!(Encoding::Utf16.char_index(&text, Position { line: 0, character: 99 }), 1);
        assert_eq!(Encoding::Utf16.char_index(&text, Position { line: 9, character: 0 }), 4);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn every_encoding_finds_the_same_place(
            above in prop::collection::vec("[aé😀数\u{2028}\u{c}]{0,4}(\n|\r\n)", 0..4),
            left in "[aé😀数\u{85}]{0,6}",
            right in "[aé😀\n]{0,4}",
        ) {
            let before = above.concat() + &left;
            let text = Rope::from(format!("{before}{right}"));
            let widths = [
                (Encoding::Utf8, left.len()),
                (Encoding::Utf16, left.encode_utf16().count()),
                (Encoding::Utf32, left.chars().count()),
            ];
            for (encoding, width) in widths {
                let position = Position { line: above.len() as u32, character: width as u32 };
                prop_assert_eq!(encoding.char_index(&text, position), before.chars().count());
            }
        }
    }
}
