//! Works out what a run changed, and what could not be tracked.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::path::Path;

use agentabi_ir::text::one_line;

use crate::credit::{Authors, Saves};
use crate::disk::{self, Name};
use crate::error::{Error, Result};
use crate::record::{Credit, FileChange, Note, Record};
use crate::rules::Rules;
use crate::store::{Store, Time};
use crate::tree::{Difference, Differences, Skip, State, Tree};

impl Store {
    /// `record` with the changes made so far, and the changes that the user's saves overwrote.
    pub(crate) fn outcome(
        &self,
        mut record: Record,
        died: Option<Time>,
    ) -> Result<(Record, Vec<FileChange>)> {
        let (root, before) = (record.root(), record.checkpoint.ok_or(Error::Damaged)?);
        let is_users_own = record.copy.is_none();
        let is_gone = is_users_own && matches!(disk::metadata(&root), Ok(None));
        let end = (!is_gone).then(|| self.scan(&root)).transpose()?;
        let after = end.as_ref().map(|end| end.tree);
        let notes = self.notes(&record.id)?;
        let Differences { mut files, folders, unseen } = self.compare(before, after)?;
        self.add_named(&notes, before, after, &mut files)?;

        let (authors, saves) =
            (Authors::new(self, &record, &notes, died)?, Saves::new(self, &notes));
        let (mut untracked, mut overwritten) = (BTreeMap::<Skip, Vec<Name>>::new(), Vec::new());
        let mut entangled = Vec::new();
        for (path, Difference { before, mut after, is_ignored, was_in_ignored_folder }) in files {
            if let State::Skipped { why: Skip::Ignored | Skip::Limit, .. } = after
                && (!is_ignored || matches!(before, State::Kept(_)))
            {
                after = self.probe(&root, &path)?;
            }
            let (before, after) = match (before.version(), after.version()) {
                (Ok(before), Ok(after)) => (before, after),
                _ if before == after => continue,
                (Err(why), _) | (_, Err(why)) => {
                    untracked.entry(why).or_default().push(path);
                    continue;
                }
            };
            overwritten.extend(saves.overwritten(&path, before, after)?);
            let Some(mut file) = saves.subtract(path, [before, after], &mut entangled)? else {
                continue;
            };
            let Some(credit) = authors.credit(&file)? else { continue };
            // As after `git clean -x`: a file such as `.env` cannot be built again.
            let is_loss = is_users_own && after.is_none() && !was_in_ignored_folder;
            file.credit = if is_ignored && !is_loss { Credit::Ignored } else { credit };
            record.files.push(file);
        }
        self.carry_over_states(&mut record)?;
        record.folders = folders;
        record.has_unstored_work = untracked.keys().any(|why| *why != Skip::Ignored);
        if let Some(copy) = &mut record.copy {
            copy.end = after;
        }
        record.uncovered = self.describe_untracked(&record, &notes, untracked);
        if !entangled.is_empty() {
            let paths = some_of(&entangled);
            record
                .uncovered
                .push(format!("{UNSTORED} (up to your last save of the same lines): {paths}"));
        }
        if is_users_own && record.git_stamp != self.git_stamp(&root) {
            record
                .uncovered
                .push(format!("{UNSTORED} (in .git): the repository's commits or branch"));
        }
        record
            .uncovered
            .extend(left_out(end.into_iter().flat_map(|end| end.skipped).chain(unseen)));
        Ok((record, overwritten))
    }

    pub(crate) fn git_stamp(&self, root: &Path) -> Option<u64> {
        Rules::above(root, self.limits.home.as_deref()).0.map(|repository| repository.head_stamp())
    }

    /// Files that edit tools named count even if they are ignored.
    fn add_named(
        &self,
        notes: &[Note],
        before_tree: Tree,
        after_tree: Option<Tree>,
        files: &mut BTreeMap<Name, Difference>,
    ) -> Result<()> {
        let late = State::Skipped { why: Skip::NamedLate, stamp: 0 };
        let (mut named, mut written) = (BTreeMap::new(), BTreeSet::new());
        for note in notes {
            match note {
                Note::Named { path, before } => _ = named.entry(path).or_insert(*before),
                Note::Wrote { path, after, is_new } => {
                    let is_first = written.insert(path);
                    let Some(before) = named.get_mut(path) else { continue };
                    if *is_new && *before == late {
                        *before = State::Absent;
                    } else if is_first
                        && [*before, *after] == [State::Absent; 2]
                        && self.look_up(before_tree, path)? != State::Absent
                    {
                        // It was deleted from a folder that was left out, and only then named.
                        *before = late;
                    }
                }
                _ => {}
            }
        }
        for (path, before) in named {
            let after = after_tree.map_or(Ok(State::Absent), |tree| self.look_up(tree, path))?;
            files.insert(path.clone(), Difference { before, after, ..Difference::default() });
        }
        Ok(())
    }

    /// A follow-up in a copy lists the earlier hunks again, and some may have been adopted.
    fn carry_over_states(&self, record: &mut Record) -> Result<()> {
        let Some(previous) = record.copy.as_ref().and_then(|copy| copy.previous.as_ref()) else {
            return Ok(());
        };
        let earlier = self.load(previous)?.files.into_iter().flat_map(|file| file.hunks);
        let states: BTreeMap<_, _> = earlier.map(|hunk| (hunk.id, hunk.state)).collect();
        for hunk in record.files.iter_mut().flat_map(|file| &mut file.hunks) {
            hunk.state = states.get(&hunk.id).copied().unwrap_or_default();
        }
        Ok(())
    }

    fn describe_untracked(
        &self,
        record: &Record,
        notes: &[Note],
        untracked: BTreeMap<Skip, Vec<Name>>,
    ) -> Vec<String> {
        let mut lines = Vec::new();
        for (why, paths) in untracked {
            let reason = match why {
                Skip::TooLarge => {
                    format!("larger than {} MiB", self.limits.file_bytes.div_ceil(1 << 20))
                }
                Skip::Unreadable => "unreadable".to_owned(),
                Skip::Ignored => "ignored".to_owned(),
                Skip::Limit => "past the limits of a checkpoint".to_owned(),
                Skip::NamedLate => "ignored, and written before a copy could be kept".to_owned(),
            };
            lines.push(format!("{UNSTORED} ({reason}): {}", some_of(&paths)));
        }
        let outside = notes.iter().filter_map(|note| match note {
            Note::Outside { path } => Some(path),
            _ => None,
        });
        let outside: Vec<_> = outside.collect::<BTreeSet<_>>().into_iter().collect();
        if !outside.is_empty() {
            lines.push(format!(
                "Not tracked (outside the working directory, or in .git): {}",
                some_of(&outside)
            ));
        }
        let ignored = record.files.iter().filter(|file| file.credit == Credit::Ignored);
        let ignored: Vec<_> = ignored.map(|file| &file.path).collect();
        if !ignored.is_empty() {
            lines.push(format!("{LEFT_ALONE}: {}", some_of(&ignored)));
        }
        lines
    }
}

/// Begins each line about a change whose content the store does not hold.
pub(crate) const UNSTORED: &str = "Changed, but not tracked";
pub(crate) const LEFT_ALONE: &str =
    "Ignored files that changed, left alone unless asked for by path";

/// One line for each reason that folders were left out.
pub(crate) fn left_out(folders: impl Iterator<Item = (Name, Skip)>) -> Vec<String> {
    let mut by_reason = BTreeMap::<Skip, BTreeSet<String>>::new();
    for (path, why) in folders {
        by_reason.entry(why).or_default().insert(if path.is_empty() {
            "./".into()
        } else {
            format!("{path}/")
        });
    }
    let line = |(why, paths): (Skip, BTreeSet<String>)| {
        let paths = some_of(&Vec::from_iter(paths));
        match why {
            Skip::Limit => format!(
                "This folder is too large to checkpoint whole; start in a project's own folder. \
                 What commands change here cannot be undone: {paths}"
            ),
            Skip::Ignored => format!("Ignored folders are not tracked: {paths}"),
            _ => format!("Unreadable folders are not tracked: {paths}"),
        }
    };
    by_reason.into_iter().map(line).collect()
}

/// The first few of `names`, and how many more there are.
pub(crate) fn some_of(names: &[impl Display]) -> String {
    const SHOWN: usize = 8;
    let shown: Vec<_> =
        names.iter().take(SHOWN).map(|name| one_line(&name.to_string(), 200)).collect();
    match names.len().saturating_sub(SHOWN) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
