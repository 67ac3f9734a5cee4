//! The rows of a tree, with their whole texts, and which of them an editor has yet to be sent.

use agentabi_ir::{
    api::{Document, Node, NodeState, Section},
    text::{fence, one_line, printable},
};
use std::collections::{BTreeSet, HashMap};
use textwrap::{Options, WordSplitter};

pub(super) const ROOT: &str = "run";
const PREVIEW_BYTES: usize = 2000;
const PREVIEW_LINES: usize = 16;
/// Wider than any tree is drawn.
const PREVIEW_COLUMNS: usize = 160;
const PROSE_COLUMNS: usize = 60;

#[derive(Default)]
pub(super) struct Rows {
    rows: Vec<Row>,
    by_id: HashMap<String, usize>,
    changed: BTreeSet<usize>,
    removed: Vec<String>,
    root: Option<Node>,
}

pub(super) struct Row {
    pub node: Node,
    pub texts: Vec<Text>,
}

/// The whole of what a section previews.
pub(super) struct Text {
    pub title: &'static str,
    pub language: &'static str,
    pub body: String,
}

impl Rows {
    /// Adds a row, below the root unless it names a parent, or replaces the one with its id.
    pub fn put(&mut self, mut node: Node) -> &mut Row {
        node.parent =
            node.parent.filter(|parent| self.by_id.contains_key(parent) && *parent != node.id);
        node.parent.get_or_insert_with(|| ROOT.to_owned());
        let index = *self.by_id.entry(node.id.clone()).or_insert(self.rows.len());
        self.changed.insert(index);
        match self.rows.get_mut(index) {
            // A row never moves, so that no agent can make a loop of parents.
            Some(row) => row.node = Node { parent: row.node.parent.take(), ..node },
            None => self.rows.push(Row { node, texts: Vec::new() }),
        }
        &mut self.rows[index]
    }

    pub fn get(&self, id: &str) -> Option<&Row> {
        self.by_id.get(id).map(|&index| &self.rows[index])
    }

    pub fn edit(&mut self, id: &str) -> Option<&mut Row> {
        let index = *self.by_id.get(id)?;
        self.changed.insert(index);
        Some(&mut self.rows[index])
    }

    pub fn remove(&mut self, id: &str) -> bool {
        let Some(index) = self.by_id.remove(id) else { return false };
        self.changed.remove(&index);
        self.removed.push(id.to_owned());
        true
    }

    /// An id that no row has had.
    pub fn fresh_id(&self, prefix: &str) -> String {
        format!("{prefix}:{}", self.rows.len())
    }

    pub fn all(&self) -> impl Iterator<Item = Node> {
        let is_present = |(index, row): &(usize, &Row)| self.by_id.get(&row.node.id) == Some(index);
        self.rows.iter().enumerate().filter(is_present).map(|(_, row)| row.drawn())
    }

    /// As [`Self::all`], freeing each row's texts as it goes.
    pub fn into_nodes(self) -> impl Iterator<Item = Node> {
        let rows = self.rows.into_iter().enumerate();
        let present = rows.filter(move |(index, row)| self.by_id.get(&row.node.id) == Some(index));
        present.map(|(_, row)| Node { sections: row.sections(), ..row.node })
    }

    pub fn take(&mut self, root: Node) -> (Vec<Node>, Vec<String>) {
        let changed_root = (self.root.as_ref() != Some(&root)).then(|| root.clone());
        self.root = Some(root);
        let changed = std::mem::take(&mut self.changed).into_iter().map(|i| self.rows[i].drawn());
        let nodes = changed_root.into_iter().chain(changed).collect();
        self.removed.retain(|id| !self.by_id.contains_key(id));
        (nodes, std::mem::take(&mut self.removed))
    }

    pub fn document(&self, id: &str) -> Option<Document> {
        let Row { node, texts } = self.get(id)?;
        let (text, language) = match texts.as_slice() {
            [] => (node.label.clone(), "text"),
            [only] if only.language == "sh" => (only.body.clone(), "text"),
            [only] => (only.body.clone(), only.language),
            several => {
                let part = |t: &Text| format!("## {}\n\n{}\n", t.title, fence(t.language, &t.body));
                (several.iter().map(part).collect::<Vec<_>>().join("\n"), "markdown")
            }
        };
        let (title, language) = (one_line(&node.label, 40), language.to_owned());
        Some(Document { title, text, language, path: None })
    }
}

impl Row {
    /// The text with this title, which starts empty.
    pub fn text(&mut self, title: &'static str, language: &'static str) -> &mut String {
        let index = self.texts.iter().position(|text| text.title == title).unwrap_or_else(|| {
            self.texts.push(Text { title, language, body: String::new() });
            self.texts.len() - 1
        });
        &mut self.texts[index].body
    }

    fn drawn(&self) -> Node {
        Node { sections: self.sections(), ..self.node.clone() }
    }

    fn sections(&self) -> Vec<Section> {
        let is_growing =
            |index| self.node.state == NodeState::Running && index + 1 == self.texts.len();
        let texts = self.texts.iter().enumerate().filter(|(_, text)| !text.body.is_empty());
        texts.map(|(index, text)| text.preview(is_growing(index))).collect()
    }
}

impl Text {
    /// The first lines, or the last of output that is still growing. Its cost never grows.
    fn preview(&self, is_growing: bool) -> Section {
        let body = self.body.trim_end();
        let from_end = is_growing && matches!(self.language, "text" | "markdown");
        let part = match from_end {
            true => &body[body.ceil_char_boundary(body.len().saturating_sub(PREVIEW_BYTES))..],
            false => &body[..body.floor_char_boundary(PREVIEW_BYTES)],
        };
        let shown = printable(part);
        let mut cut = part.len() < body.len();
        let mut clip = |line: &str| {
            let end = line.floor_char_boundary(PREVIEW_COLUMNS);
            cut |= end < line.len();
            line[..end].to_owned()
        };
        let mut lines: Vec<String> = match self.language {
            "markdown" => {
                let whole_words =
                    Options::new(PROSE_COLUMNS).word_splitter(WordSplitter::NoHyphenation);
                textwrap::wrap(&shown, whole_words).into_iter().map(Into::into).collect()
            }
            "sh" => shown.lines().map(str::to_owned).collect(),
            _ => shown.lines().map(&mut clip).collect(),
        };
        cut |= lines.len() > PREVIEW_LINES;
        if from_end {
            lines.drain(..lines.len().saturating_sub(PREVIEW_LINES));
        }
        lines.truncate(PREVIEW_LINES);
        let language = Some(self.language.to_owned());
        Section { title: self.title.to_owned(), lines, language, cut }
    }
}
