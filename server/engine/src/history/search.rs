//! Finds a literal substring of any length, in any script, without reading every run.
//!
//! The index holds hashes of each run's one-, two- and three-character sequences. A long run has
//! most of its language's, so the index also holds a sample of the six-character ones. It names the
//! runs that may match, and their text decides. The hash is part of the stored format.

use super::read::Record;
use crate::opening::Opening;
use agentabi_ir::{Attachment, Event};
use serde_json::Value;
use std::fmt::Write;

const HASH_BITS: u32 = 20;
/// More hashes of one length in a query cost more than they rule out.
const QUERY_HASHES: usize = 5;
const LONG: usize = 6;
const MIXER: u64 = 0x9e37_79b9_7f4a_7c15;

/// The last six characters, lowercased, 21 bits each and three to a word.
#[derive(Clone, Copy, Default)]
struct Window {
    older: u64,
    newer: u64,
}

impl Window {
    fn push(&mut self, character: char) {
        self.older = (self.older << 21 | self.newer >> 42) & (u64::MAX >> 1);
        self.newer = (self.newer << 21 | u64::from(lower(character))) & (u64::MAX >> 1);
    }

    /// Of the last one, two or three.
    fn hash(self, length: usize) -> usize {
        let characters = self.newer & (u64::MAX >> (64 - 21 * length));
        (characters.wrapping_mul(MIXER) >> (64 - HASH_BITS)) as usize
    }

    /// Of all six, for one sequence in four. The text decides which, so a query picks the same.
    fn sampled_hash(self) -> Option<usize> {
        let mixed =
            (self.older.wrapping_mul(MIXER).rotate_left(32) ^ self.newer).wrapping_mul(MIXER);
        (mixed >> 62 == 0).then_some((mixed >> (62 - HASH_BITS)) as usize)
    }
}

fn lower(character: char) -> char {
    match character {
        _ if character.is_ascii() => character.to_ascii_lowercase(),
        'ς' => 'σ',
        _ => character.to_lowercase().next().unwrap_or(character),
    }
}

pub(super) fn lowered(text: &str) -> String {
    match text.is_ascii() {
        true => text.to_ascii_lowercase(),
        false => text.chars().map(lower).collect(),
    }
}

pub(super) struct Grams {
    seen: Vec<u64>,
    /// Deltas go on from the one before, whatever batch it was in.
    window: Window,
}

impl Grams {
    pub fn of_prompt(opening: &Opening) -> Self {
        let mut grams = Self { seen: vec![0; 1 << HASH_BITS >> 6], window: Window::default() };
        grams.add_text(&opening.prompt);
        grams
    }

    pub fn add(&mut self, event: &Event) {
        each_text(event, &mut |text| self.add_text(text));
    }

    pub fn add_attachment(&mut self, attachment: &Attachment) {
        self.add_text(attachment_text(attachment));
    }

    fn add_text(&mut self, text: &str) {
        for character in text.chars() {
            self.window.push(character);
            let [one, two, three] = [1, 2, 3].map(|length| self.window.hash(length));
            for hash in [one, two, three, self.window.sampled_hash().unwrap_or(one)] {
                self.seen[hash >> 6] |= 1 << (hash & 63);
            }
        }
    }

    pub fn tokens(&self) -> String {
        let mut tokens = String::new();
        for (index, word) in self.seen.iter().enumerate().filter(|(_, word)| **word != 0) {
            for bit in (0..64).filter(|bit| word >> bit & 1 == 1) {
                let _ = write!(tokens, "{:x} ", index << 6 | bit);
            }
        }
        tokens
    }
}

/// The full-text query for the runs that may hold `needle`.
pub(super) fn candidates_query(needle: &str) -> String {
    let length = needle.chars().count().clamp(1, 3);
    let mut window = Window::default();
    let windows = needle.chars().map(|character| {
        window.push(character);
        window
    });
    let windows: Vec<_> = windows.collect();
    let short = windows.iter().skip(length - 1).map(|window| window.hash(length)).collect();
    let long = windows.iter().skip(LONG - 1).filter_map(|window| window.sampled_hash()).collect();
    let spread = |hashes: Vec<usize>| {
        let step = hashes.len().div_ceil(QUERY_HASHES).max(1);
        hashes.into_iter().rev().step_by(step)
    };
    let hashes = [long, short].into_iter().flat_map(spread);
    hashes.map(|hash| format!("\"{hash:x}\"")).collect::<Vec<_>>().join(" ")
}

/// `needle` is already lowered.
pub(super) fn holds(record: &Record, attachments: &[Attachment], needle: &str) -> bool {
    let is_in = |text: &str| text.contains(needle) || lowered(text).contains(needle);
    let in_event = |event| {
        let mut found = false;
        each_text(event, &mut |text| found = found || is_in(text));
        found
    };
    is_in(&record.opening.prompt)
        || record.events.iter().any(in_event)
        || attachments.iter().map(attachment_text).any(is_in)
}

fn attachment_text(attachment: &Attachment) -> &str {
    let (Attachment::Text { text, .. } | Attachment::Image { label: text, .. }) = attachment;
    text
}

fn each_text(event: &Event, visit: &mut impl FnMut(&str)) {
    match event {
        Event::MessageDelta { text }
        | Event::ReasoningDelta { reasoning: text }
        | Event::Notice { text }
        | Event::Steer { prompt: text, .. } => visit(text),
        Event::ToolUse(tool) => each_string(&tool.tool_input, visit),
        Event::ToolResult(result) => visit(&result.content),
        Event::FileDiff(diff) => {
            [Some(&diff.file_path), diff.diff.as_ref()].into_iter().flatten().for_each(|t| visit(t))
        }
        Event::Plan { entries } => entries.iter().for_each(|entry| visit(&entry.text)),
        Event::Question { questions, .. } => questions.iter().for_each(|q| visit(&q.question)),
        Event::Error(error) => visit(&error.error),
        _ => {}
    }
}

fn each_string(value: &Value, visit: &mut impl FnMut(&str)) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(items) => items.iter().for_each(|item| each_string(item, visit)),
        Value::Object(fields) => fields.values().for_each(|field| each_string(field, visit)),
        _ => {}
    }
}
