//! The file behind a buffer: what the buffer is based on, and what is there now.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

pub(super) struct Disk {
    pub path: PathBuf,
    /// The content that the buffer's unsaved typing was typed over.
    pub base: Arc<[u8]>,
    /// The content when last read. A deleted file keeps its last.
    pub latest: Arc<[u8]>,
    stamp: Option<Stamp>,
}

#[derive(PartialEq)]
struct Stamp {
    length: u64,
    modified: Option<SystemTime>,
    /// Moves even when a program puts the modification time back.
    #[cfg(unix)]
    changed: (i64, i64),
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;
        let metadata = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        Some(Self {
            length: metadata.len(),
            modified: metadata.modified().ok(),
            #[cfg(unix)]
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        })
    }
}

impl Disk {
    pub fn open(path: PathBuf) -> Self {
        let mut disk = Self { path, base: Arc::default(), latest: Arc::default(), stamp: None };
        disk.refresh();
        disk.base = Arc::clone(&disk.latest);
        disk
    }

    /// Reads the file if it has changed, and says whether it had.
    pub fn refresh(&mut self) -> bool {
        let stamp = Stamp::of(&self.path);
        if stamp == self.stamp {
            return false;
        }
        self.stamp = stamp;
        if let Some(content) = self.stamp.as_ref().and_then(|_| fs::read(&self.path).ok()) {
            self.latest =
                if *self.base == *content { Arc::clone(&self.base) } else { content.into() };
        }
        true
    }

    /// The file holds something that the buffer has not taken in.
    pub fn is_ahead(&self) -> bool {
        !Arc::ptr_eq(&self.base, &self.latest)
    }
}

/// A file's text as an editor shows it: no byte order mark, and plain line breaks.
/// `None` if the editor must have read it in an encoding that is not Unicode.
pub(crate) fn as_shown(content: &[u8]) -> Option<String> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(content);
    (!is_malformed).then(|| text.replace("\r\n", "\n"))
}
