//! Tells a run's changes from those of the user and of other runs. Where it cannot, it says so.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use crate::content::{Content, Version, combine};
use crate::disk::{self, Name};
use crate::error::Result;
use crate::merge::merge;
use crate::record::{Credit, FileChange, Note, Record};
use crate::store::{Store, Time};
use crate::tree::State;

/// What the user wrote while the run was going.
pub(crate) struct Saves<'a> {
    store: &'a Store,
    notes: HashMap<&'a Name, Vec<&'a Note>>,
}

impl<'a> Saves<'a> {
    pub(crate) fn new(store: &'a Store, all: &'a [Note]) -> Self {
        let mut notes = HashMap::<_, Vec<_>>::new();
        for note in all {
            if let Note::Wrote { path, .. } | Note::Foreign { path, .. } = note {
                notes.entry(path).or_default().push(note);
            }
        }
        Self { store, notes }
    }

    fn of(&self, path: &Name) -> impl Iterator<Item = &'a Note> {
        self.notes.get(path).into_iter().flatten().copied()
    }

    /// The change to a file without the user's part in it, if anything is left.
    ///
    /// A save is moved to before the run, so that undo keeps it. One that builds on the run's own
    /// lines is moved to after the run, so that undo reports a conflict. If the run went on to
    /// change those lines again, the file is added to `entangled`, and its change starts from the
    /// last save.
    pub(crate) fn subtract(
        &self,
        path: Name,
        [start, end]: [Option<Version>; 2],
        entangled: &mut Vec<Name>,
    ) -> Result<Option<FileChange>> {
        if start == end && self.of(&path).next().is_none() {
            return Ok(None);
        }
        let (mut before, mut after) = (self.store.content(start)?, self.store.content(end)?);
        let (mut later, mut last_saved) = (Vec::new(), None);
        for note in self.of(&path) {
            let Note::Foreign { before: base, after: saved, .. } = note else { continue };
            last_saved = Some(*saved);
            // Once a save has been moved to after the run, those that follow it must be too.
            match self.replay(*base, *saved, before.as_ref())?.filter(|_| later.is_empty()) {
                Some(merged) => before = merged,
                None => later.push((*base, *saved)),
            }
        }
        for (base, saved) in later.into_iter().rev() {
            let Some(merged) =
                self.replay(saved, base, after.as_ref())?.filter(|merged| *merged != after)
            else {
                entangled.push(path.clone());
                (before, after) =
                    (self.store.content(last_saved.flatten())?, self.store.content(end)?);
                break;
            };
            after = merged;
        }
        if before == after {
            return Ok(None);
        }
        if last_saved.is_some() {
            self.store.put_content(before.as_ref())?;
            self.store.put_content(after.as_ref())?;
        }
        Ok(Some(FileChange::new(path, before.as_ref(), after.as_ref())))
    }

    /// `onto` with the edit from `from` to `to`, unless they conflict.
    fn replay(
        &self,
        from: Option<Version>,
        to: Option<Version>,
        onto: Option<&Content>,
    ) -> Result<Option<Option<Content>>> {
        let (from, to) = (self.store.content(from)?, self.store.content(to)?);
        // A buffer does not tell a file that is missing from one that is empty.
        let from = from.filter(|from| onto.is_some() || !from.bytes.is_empty());
        Ok(combine(from.as_ref(), onto, to.as_ref()).ok())
    }

    /// If a buffer that had not seen the agent's last write was saved over it: that loss, as a
    /// change that can be undone.
    pub(crate) fn overwritten(
        &self,
        path: &Name,
        before: Option<Version>,
        after: Option<Version>,
    ) -> Result<Option<FileChange>> {
        let (mut older, mut written, mut lost) = (vec![before], None, None);
        for note in self.of(path) {
            match note {
                Note::Wrote { after: State::Kept(version), .. } => {
                    older.extend(written.replace(Some(*version)));
                    lost = None;
                }
                Note::Foreign { before: base, after: saved, .. } => {
                    if let Some(written) =
                        written.take().filter(|written| written != base && older.contains(base))
                    {
                        lost = Some((*base, written));
                    }
                    older = vec![*saved];
                }
                _ => {}
            }
        }
        let Some((base, written)) = lost else { return Ok(None) };
        let (Some(written), Some(now)) = (self.store.content(written)?, self.store.content(after)?)
        else {
            return Ok(None);
        };
        let base = self.store.content(base)?.map(|base| base.bytes).unwrap_or_default();
        let both = Content { bytes: merge(&base, &written.bytes, &now.bytes).text, kind: now.kind };
        if both == now {
            return Ok(None);
        }
        self.store.put_content(Some(&both))?;
        Ok(Some(FileChange::new(path.clone(), Some(&both), Some(&now))))
    }
}

/// The run, and the others that were going in its folder at the same time.
pub(crate) struct Authors<'a> {
    store: &'a Store,
    root: PathBuf,
    written: HashSet<Name>,
    others: Vec<(Record, HashSet<Name>)>,
    died: Option<Time>,
}

impl<'a> Authors<'a> {
    pub(crate) fn new(
        store: &'a Store,
        record: &Record,
        notes: &[Note],
        died: Option<Time>,
    ) -> Result<Self> {
        let root = record.root();
        let mut others = Vec::new();
        for other in store.runs_going_after(record.started)? {
            let is_nested = root.starts_with(&other.folder) || other.folder.starts_with(&root);
            if other.id == record.id || !is_nested {
                continue;
            }
            let other = store.load(&other.id)?;
            // What an undo or an adoption wrote is among the user's saves.
            let is_instant = other.ended == Some(other.started);
            if !is_instant && other.copy.is_some() == record.copy.is_some() {
                let written = written(&store.notes(&other.id)?);
                others.push((other, written));
            }
        }
        Ok(Self { store, root, written: written(notes), others, died })
    }

    /// `None` if the change is another run's.
    pub(crate) fn credit(&self, file: &FileChange) -> Result<Option<Credit>> {
        let path = disk::absolute(&self.root, &file.path);
        let is_ours = self.written.contains(&file.path);
        let mut credit = Credit::Run;
        for (other, written) in &self.others {
            let Some(name) = disk::relative(&other.root(), &path) else { continue };
            let theirs = other.position(&name).map(|at| &other.files[at]);
            // Whether the file changed while both runs were going.
            let is_shared = match (other.ended, other.checkpoint) {
                (None, Some(checkpoint)) => {
                    self.store.look_up(checkpoint, &name)?.version() != Ok(file.after)
                }
                _ => theirs.is_some_and(|theirs| theirs.after != file.before),
            };
            match (is_shared, is_ours, written.contains(&name)) {
                (false, ..) | (true, true, false) => {}
                (true, false, true) if theirs.is_none_or(|theirs| theirs.after == file.after) => {
                    return Ok(None);
                }
                _ => credit = Credit::Overlap,
            }
        }
        if let Some(died) = self.died {
            // A deletion shows in the time of the nearest folder that is left.
            let nearest = path.ancestors().find_map(|path| disk::metadata(path).ok().flatten());
            let is_our_deletion = is_ours && file.after.is_none();
            if !is_our_deletion && nearest.is_none_or(|metadata| disk::changed(&metadata) > died) {
                credit = Credit::AfterCrash;
            }
        }
        Ok(Some(credit))
    }
}

fn written(notes: &[Note]) -> HashSet<Name> {
    let path = |note: &Note| match note {
        Note::Wrote { path, .. } => Some(path.clone()),
        _ => None,
    };
    notes.iter().filter_map(path).collect()
}
