//! A checkpoint is a tree of stored folders. Checkpoints share the folders that did not change.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use crate::content::Version;
use crate::disk::{Name, join};
use crate::error::Result;
use crate::object::Id;
use crate::store::Store;

/// Why something was left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Skip {
    TooLarge,
    Unreadable,
    Ignored,
    /// Past the limits of one checkpoint.
    Limit,
    /// Ignored or past the limits, and written before the agent named it.
    NamedLate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Tree {
    /// The id of a [`Folder`].
    Kept(Id),
    Skipped(Skip),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Folder {
    pub(crate) mode: u32,
    pub(crate) is_ignored: bool,
    /// The id of its entries, which are sorted by name.
    pub(crate) files: Id,
    pub(crate) folders: Vec<(Name, Tree)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) name: Name,
    pub(crate) state: State,
    pub(crate) is_ignored: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum State {
    #[default]
    Absent,
    Kept(Version),
    /// The stamp shows whether it changed.
    Skipped {
        why: Skip,
        stamp: u64,
    },
}

impl State {
    pub(crate) fn version(self) -> Result<Option<Version>, Skip> {
        match self {
            Self::Absent => Ok(None),
            Self::Kept(version) => Ok(Some(version)),
            Self::Skipped { why, .. } => Err(why),
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Difference {
    pub(crate) before: State,
    pub(crate) after: State,
    pub(crate) is_ignored: bool,
    pub(crate) was_in_ignored_folder: bool,
}

/// A folder that was made, removed or given another mode.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct FolderChange {
    pub(crate) path: Name,
    pub(crate) before: Option<u32>,
    pub(crate) after: Option<u32>,
}

#[derive(Default)]
pub(crate) struct Differences {
    pub(crate) files: BTreeMap<Name, Difference>,
    /// Parents first.
    pub(crate) folders: Vec<FolderChange>,
    /// Folders that the earlier checkpoint left out, and the later one keeps or no longer has.
    pub(crate) unseen: Vec<(Name, Skip)>,
}

impl Store {
    pub(crate) fn look_up(&self, mut tree: Tree, path: &[u8]) -> Result<State> {
        let mut parts = path.split_str("/").peekable();
        while let Some(part) = parts.next() {
            let folder: Folder = match tree {
                Tree::Kept(id) => self.get_value(id)?,
                Tree::Skipped(why) => return Ok(State::Skipped { why, stamp: 0 }),
            };
            if parts.peek().is_none() {
                let entry =
                    self.entries(Some(&folder))?.into_iter().find(|entry| entry.name == part);
                return Ok(entry.map_or(State::Absent, |entry| entry.state));
            }
            let Some(child) = folder.folders.iter().find(|(name, _)| name == part) else { break };
            tree = child.1;
        }
        Ok(State::Absent)
    }

    pub(crate) fn entries(&self, folder: Option<&Folder>) -> Result<Vec<Entry>> {
        folder.map_or(Ok(Vec::new()), |folder| self.get_value(folder.files))
    }

    /// `after` is absent if the folder itself is gone.
    pub(crate) fn compare(&self, before: Tree, after: Option<Tree>) -> Result<Differences> {
        let mut differences = Differences::default();
        let mut pending = vec![(Name::default(), [Some(before), after])];
        while let Some((path, trees)) = pending.pop() {
            let (before, after, skipped) = match trees {
                [before, after] if before == after => continue,
                [Some(Tree::Skipped(why)), _] => {
                    differences.unseen.push((path, why));
                    continue;
                }
                [before, Some(Tree::Skipped(why))] => (before, None, Some(why)),
                [before, after] => (before, after, None),
            };
            let [before, after] = [before, after].map(|tree| match tree {
                Some(Tree::Kept(id)) => self.get_value::<Folder>(id).map(Some),
                _ => Ok(None),
            });
            let (before, after) = (before?, after?);
            let sides = [before.as_ref(), after.as_ref()];
            let modes = sides.map(|folder| folder.map(|folder| folder.mode));
            let is_ignored = sides.iter().flatten().all(|folder| folder.is_ignored);
            if modes[0] != modes[1] && skipped.is_none() && !is_ignored {
                let [before, after] = modes;
                differences.folders.push(FolderChange { path: path.clone(), before, after });
            }
            self.compare_files(&path, sides, skipped, &mut differences.files)?;

            let mut children = BTreeMap::new();
            for (side, folder) in [before, after].into_iter().enumerate() {
                for (name, tree) in folder.into_iter().flat_map(|folder| folder.folders) {
                    children.entry(name).or_insert([None, skipped.map(Tree::Skipped)])[side] =
                        Some(tree);
                }
            }
            pending.extend(children.into_iter().map(|(name, trees)| (join(&path, &name), trees)));
        }
        Ok(differences)
    }

    fn compare_files(
        &self,
        path: &[u8],
        [before, after]: [Option<&Folder>; 2],
        skipped: Option<Skip>,
        differences: &mut BTreeMap<Name, Difference>,
    ) -> Result<()> {
        if before.map(|folder| folder.files) == after.map(|folder| folder.files) {
            return Ok(());
        }
        let unlisted = skipped.map_or(State::Absent, |why| State::Skipped { why, stamp: 0 });
        let was_in_ignored_folder = before.is_some_and(|folder| folder.is_ignored);
        let mut files = BTreeMap::new();
        for Entry { name, state, is_ignored } in self.entries(before)? {
            files.insert(
                name,
                Difference { before: state, after: unlisted, is_ignored, was_in_ignored_folder },
            );
        }
        for Entry { name, state, is_ignored } in self.entries(after)? {
            let new = Difference {
                before: State::Absent,
                after: state,
                is_ignored,
                was_in_ignored_folder,
            };
            let file = files.entry(name).or_insert(new);
            file.after = state;
            file.is_ignored &= is_ignored;
        }
        let changed = files.into_iter().filter(|(_, file)| file.before != file.after);
        differences.extend(changed.map(|(name, file)| (join(path, &name), file)));
        Ok(())
    }
}
