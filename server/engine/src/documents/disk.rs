//! The file behind a buffer: what the buffer is based on, what is there now, and who wrote that.
//!
//! An editor's messages and its writes arrive in no fixed order, so a save is recognised by its
//! content. Taking one for an agent's edit would let undo erase it.

use ropey::Rope;
use std::{
    collections::VecDeque,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

/// The user may type on while a save is being written.
const DRAFTS_KEPT: usize = 16;
/// How soon after its last edit an editor reports a save, if it was one.
const SAVE_REPORTED_WITHIN: Duration = Duration::from_secs(1);

pub(super) struct Disk {
    pub path: PathBuf,
    /// The content that the buffer's unsaved typing was typed over.
    pub base: Arc<[u8]>,
    /// The content when last read. A deleted file keeps its last.
    pub latest: Arc<[u8]>,
    /// Not yet credited to the user.
    pub saves: Vec<Save>,
    stamp: Option<Stamp>,
    /// The buffer's latest texts since `base`, oldest first.
    drafts: VecDeque<Rope>,
    /// The base before an edit made the buffer equal to the file: a reload, or a save that was
    /// written before its edit was reported.
    before_match: Option<(Arc<[u8]>, Instant)>,
}

/// What the user's save changed on disk.
pub(crate) struct Save {
    pub path: PathBuf,
    pub before: Arc<[u8]>,
    pub after: Arc<[u8]>,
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
    pub fn open(path: PathBuf, text: &Rope) -> Self {
        let stamp = Stamp::of(&path);
        let base: Arc<[u8]> =
            stamp.as_ref().and_then(|_| fs::read(&path).ok()).unwrap_or_default().into();
        let (latest, drafts) = (Arc::clone(&base), VecDeque::from([text.clone()]));
        Self { path, base, latest, saves: Vec::new(), stamp, drafts, before_match: None }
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
        if self.is_ahead()
            && let Some(saved) = self.drafts.iter().rposition(is_saved_as(&self.latest))
        {
            self.drafts.drain(..saved);
            self.credit(Arc::clone(&self.base), Arc::clone(&self.latest));
        }
        true
    }

    /// The file holds something that the buffer has not taken in.
    pub fn is_ahead(&self) -> bool {
        !Arc::ptr_eq(&self.base, &self.latest)
    }

    /// The buffer has been edited to `text`.
    pub fn edited(&mut self, text: &Rope) {
        self.refresh();
        if self.is_ahead() && is_saved_as(&self.latest)(text) {
            let before = std::mem::replace(&mut self.base, Arc::clone(&self.latest));
            self.before_match = Some((before, Instant::now()));
            self.drafts.clear();
        }
        if self.drafts.len() == DRAFTS_KEPT {
            self.drafts.pop_front();
        }
        self.drafts.push_back(text.clone());
    }

    /// The editor says that it has saved the buffer, which now holds `text`.
    pub fn saved(&mut self, text: &Rope) {
        self.refresh();
        if let Some((before, _)) =
            self.before_match.take().filter(|(_, when)| when.elapsed() < SAVE_REPORTED_WITHIN)
        {
            self.credit(before, Arc::clone(&self.base));
        }
        if !self.is_ahead() || is_saved_as(&self.base)(text) {
            return;
        }
        // Either an agent has written since, or only the editor can tell that this is its text.
        let after = match as_shown(&self.latest) {
            Some(_) => encoded_like(&self.base, text).into(),
            None => Arc::clone(&self.latest),
        };
        self.credit(Arc::clone(&self.base), after);
    }

    /// The buffer has been given the change from `base` to `content`.
    pub fn taken_in(&mut self, base: &Arc<[u8]>, content: Arc<[u8]>) {
        self.before_match = None;
        // A save meanwhile has set a newer base.
        if Arc::ptr_eq(&self.base, base) {
            self.base = content;
            self.drafts.clear();
        }
    }

    fn credit(&mut self, before: Arc<[u8]>, after: Arc<[u8]>) {
        self.base = Arc::clone(&after);
        self.before_match = None;
        self.saves.push(Save { path: self.path.clone(), before, after });
    }
}

/// Whether saving a text would write `content`. Neovim may add a final line break.
fn is_saved_as(content: &[u8]) -> impl Fn(&Rope) -> bool + use<> {
    let shown = as_shown(content);
    let forms: Vec<_> =
        shown.iter().map(|text| text.replace('\n', "\r\n")).chain(shown.clone()).collect();
    move |text| {
        let unterminated = |form: &'_ str| {
            form.strip_suffix('\n').map(|rest| *text == rest.strip_suffix('\r').unwrap_or(rest))
        };
        forms.iter().any(|form| *text == **form || unterminated(form) == Some(true))
    }
}

/// A file's text as an editor shows it: no byte order mark, and plain line breaks.
/// `None` if the editor must have read it in an encoding that only it knows.
pub(super) fn as_shown(content: &[u8]) -> Option<String> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(content);
    (!is_malformed && !text.contains('\0')).then(|| text.replace("\r\n", "\n"))
}

/// A buffer's text, likewise.
pub(super) fn plain(text: &Rope) -> String {
    let text = String::from(text);
    text.strip_prefix('\u{feff}').unwrap_or(&text).replace("\r\n", "\n")
}

/// `text` with the encoding, byte order mark and line breaks of `file`.
pub(super) fn encoded_like(file: &[u8], text: &Rope) -> Vec<u8> {
    let (decoded, encoding, _) = encoding_rs::UTF_8.decode(file);
    let is_crlf = 2 * decoded.matches("\r\n").count() > decoded.matches('\n').count();
    let mark = encoding_rs::Encoding::for_bom(file).map_or("", |_| "\u{feff}");
    let text = mark.to_owned() + &plain(text).replace('\n', if is_crlf { "\r\n" } else { "\n" });
    match encoding.name() {
        "UTF-16LE" => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        "UTF-16BE" => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => text.into_bytes(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    enum Step {
        Type(&'static str),
        Write(&'static str),
        /// As the server does while a run is going.
        Look,
        ReportSave,
    }
    use Step::*;

    /// The saves that the steps are taken for, and whether the buffer is left behind its file.
    fn saves(steps: &[Step]) -> (Vec<String>, bool) {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "a").unwrap();
        let mut text = Rope::from("a");
        let mut disk = Disk::open(file.path().to_owned(), &text);
        for step in steps {
            match step {
                Type(typed) => {
                    text = Rope::from(*typed);
                    disk.edited(&text);
                }
                Write(content) => fs::write(&file, content).unwrap(),
                Look => _ = disk.refresh(),
                ReportSave => disk.saved(&text),
            }
        }
        let show =
            |save: &Save| format!("{}>{}", save.before.escape_ascii(), save.after.escape_ascii());
        (disk.saves.iter().map(show).collect(), disk.is_ahead())
    }

    #[test]
    fn a_save_is_the_users_in_whatever_order_it_is_seen() {
        let orders: [&[Step]; 5] = [
            &[Type("ab"), Write("ab"), ReportSave],
            &[Type("ab"), Write("ab"), Look],
            &[Write("ab"), Type("ab"), ReportSave],
            &[Write("ab"), Look, Type("ab"), Type("abc"), ReportSave],
            &[Type("ab"), Type("abc"), Write("ab"), Look, Type("abcd"), ReportSave],
        ];
        for (index, steps) in orders.into_iter().enumerate() {
            assert_eq!(saves(steps), (vec!["a>ab".to_owned()], false), "order {index}");
        }
    }

    #[test]
    fn line_breaks_do_not_hide_a_save() {
        assert_eq!(saves(&[Type("a\nb"), Write("\u{feff}a\r\nb\r\n"), Look]).0.len(), 1);
    }

    #[test]
    fn an_agents_edit_is_no_save_even_if_the_editor_reloads_it() {
        assert_eq!(saves(&[Write("theirs"), Look]), (vec![], true));
        assert_eq!(saves(&[Write("theirs"), Type("theirs")]), (vec![], false));
        assert_eq!(saves(&[Write("theirs"), ReportSave]), (vec![], true));
    }

    #[test]
    fn an_agents_edit_just_after_a_save_is_still_to_be_followed() {
        assert_eq!(
            saves(&[Type("ab"), Write("ab, and theirs"), ReportSave]),
            (vec!["a>ab".to_owned()], true)
        );
    }
}
