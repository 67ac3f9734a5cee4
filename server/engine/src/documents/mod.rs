//! The editor's open buffers, saved or not.

mod conflicts;
mod disk;
mod follow;
mod positions;

pub use conflicts::ConflictFix;
pub(crate) use disk::Save;
pub use positions::Encoding;

use agentabi_ir::api::{Position, Range};
use conflicts::Conflicts;
use disk::{Disk, as_shown, encoded_like, plain};
use parking_lot::Mutex;
use ropey::Rope;
use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

/// Keyed by the editor's own spelling of each URI.
#[derive(Default)]
pub struct Documents {
    open: Mutex<HashMap<String, Document>>,
    encoding: Mutex<Encoding>,
    /// One merge at a time, so that a change is not taken in twice.
    following: tokio::sync::Mutex<()>,
}

struct Document {
    version: i32,
    text: Rope,
    /// Absent for an untitled buffer.
    disk: Option<Disk>,
    conflicts: Option<Conflicts>,
}

/// The buffers at one moment. Cheap to take, however large they are.
#[derive(Clone, Default)]
pub(crate) struct Buffers {
    pub encoding: Encoding,
    buffers: Vec<Buffer>,
}

#[derive(Clone)]
pub(crate) struct Buffer {
    pub uri: String,
    pub text: Rope,
    /// With links resolved. Absent for an untitled buffer.
    pub path: Option<PathBuf>,
    base: Arc<[u8]>,
}

/// The file that a URI names, however it is spelled, with links resolved.
pub fn path_of(uri: &str) -> Option<PathBuf> {
    let url = url::Url::parse(uri).ok().filter(|url| url.scheme() == "file")?;
    Some(agentabi_workspace::resolve(&url.to_file_path().ok()?))
}

impl Documents {
    pub fn set_encoding(&self, encoding: Encoding) {
        *self.encoding.lock() = encoding;
    }

    pub fn open(&self, uri: String, version: i32, text: &str) {
        let text = Rope::from(text);
        let disk = path_of(&uri).map(|path| Disk::open(path, &text));
        self.open.lock().insert(uri, Document { version, text, disk, conflicts: None });
    }

    pub(crate) fn change(
        &self,
        uri: &str,
        version: i32,
        edits: impl IntoIterator<Item = (Option<Range>, String)>,
    ) -> bool {
        let encoding = *self.encoding.lock();
        let mut open = self.open.lock();
        let Some(document) = open.get_mut(uri) else { return false };
        document.version = version;
        for (range, text) in edits {
            document.edit(range, &text, encoding);
        }
        document.disk.iter_mut().for_each(|disk| disk.edited(&document.text));
        document.conflicts.is_some()
    }

    pub(crate) fn saved(&self, uri: &str) {
        if let Some(Document { text, disk: Some(disk), .. }) = self.open.lock().get_mut(uri) {
            disk.saved(text);
        }
    }

    /// The user's saves that have been noticed since the last call.
    pub(crate) fn take_saves(&self) -> Vec<Save> {
        let mut open = self.open.lock();
        let disks = open.values_mut().filter_map(|document| document.disk.as_mut());
        disks.flat_map(|disk| std::mem::take(&mut disk.saves)).collect()
    }

    /// Says whether the buffer had conflicts.
    pub fn close(&self, uri: &str) -> bool {
        self.open.lock().remove(uri).is_some_and(|document| document.conflicts.is_some())
    }

    pub(crate) fn snapshot(&self) -> Buffers {
        let buffer = |(uri, document): (&String, &Document)| Buffer {
            uri: uri.clone(),
            text: document.text.clone(),
            path: document.disk.as_ref().map(|disk| disk.path.clone()),
            base: document.disk.as_ref().map(|disk| Arc::clone(&disk.base)).unwrap_or_default(),
        };
        Buffers {
            encoding: *self.encoding.lock(),
            buffers: self.open.lock().iter().map(buffer).collect(),
        }
    }
}

impl Document {
    fn edit(&mut self, range: Option<Range>, new: &str, encoding: Encoding) {
        let text = &mut self.text;
        let Some(range) = range else { return *text = new.into() };
        // Neovim edits a buffer that has no final line break as if it had one.
        let lends_break = range.end == Position { line: text.len_lines() as u32, character: 0 }
            && text.line(text.len_lines() - 1).len_chars() > 0;
        if lends_break {
            text.insert_char(text.len_chars(), '\n');
        }
        let replaced = encoding.char_range(text, range);
        text.remove(replaced.clone());
        text.insert(replaced.start, new);
        let last_line = text.len_lines() - 1;
        if lends_break && last_line > 0 && text.line(last_line).len_chars() == 0 {
            let end = Position { line: last_line as u32 - 1, character: u32::MAX };
            text.remove(encoding.char_index(text, end)..);
        }
    }
}

impl Buffers {
    pub fn by_uri(&self, uri: &str) -> Option<&Buffer> {
        self.buffers
            .iter()
            .find(|buffer| buffer.uri == uri)
            .or_else(|| self.by_path(&path_of(uri)?))
    }

    pub fn by_path(&self, path: &Path) -> Option<&Buffer> {
        self.buffers.iter().find(|buffer| buffer.path.as_deref() == Some(path))
    }

    /// The buffers of files in `folder` that hold typing which is not on disk, by path.
    pub fn unsaved(&self, folder: &Path) -> Vec<(&Path, &Buffer)> {
        let files =
            self.buffers.iter().filter_map(|buffer| Some((buffer.path.as_deref()?, buffer)));
        let mut unsaved: Vec<_> = files
            .filter(|(path, buffer)| path.starts_with(folder) && buffer.is_unsaved())
            .collect();
        unsaved.sort_by_key(|(path, _)| *path);
        unsaved
    }
}

impl Buffer {
    /// Its text with the encoding, byte order mark and line breaks of its file.
    pub fn as_saved(&self) -> Vec<u8> {
        encoded_like(&self.base, &self.text)
    }

    pub fn is_unsaved(&self) -> bool {
        // Neovim reports an empty file as one line break.
        let differs =
            |base: String, text: String| base != text && !(base.is_empty() && text == "\n");
        as_shown(&self.base).is_some_and(|base| differs(base, plain(&self.text)))
    }
}
