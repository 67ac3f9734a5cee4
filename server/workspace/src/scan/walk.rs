//! Lists a project's folders, nearest first and in parallel, until the limits are reached.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::cache::{Cache, Seen};
use crate::disk::{self, Name, Stat, digest, join};
use crate::error::Result;
use crate::git::Repository;
use crate::rules::Rules;
use crate::store::Store;
use crate::tree::Skip;

const REPOSITORY_FOLDERS: [&str; 4] = [".git", ".hg", ".jj", ".svn"];

// An agent can write a file before we learn that it named it, so the ignored files that it may
// plausibly edit, such as `.env`, are kept in advance.
const IGNORED_FILE_BYTES: u64 = 1 << 20;
const IGNORED_FOLDER_ENTRIES: usize = 200;
const IGNORED_FOLDER_DEPTH: usize = 2;
const BUILD_PRODUCTS: [&str; 10] =
    ["a", "class", "d", "dll", "lo", "o", "obj", "pyc", "rlib", "so"];

/// The share of the limits that the home folder gets.
const HOME_DIVISOR: u64 = 25;

/// Folders that are listed between two checks of the limits.
const STRIDE: usize = 512;

pub(super) struct Listed {
    pub(super) path: Name,
    pub(super) outcome: Result<Listing, Skip>,
    /// Where its folders are among all that were listed.
    pub(super) children: Range<usize>,
}

pub(super) struct Listing {
    pub(super) mode: u32,
    pub(super) is_ignored: bool,
    pub(super) digest: u64,
    pub(super) bytes: u64,
    pub(super) files: Files,
}

pub(super) enum Files {
    Unchanged(Seen),
    /// Sorted by name.
    Changed(Vec<Found>),
}

pub(super) struct Found {
    pub(super) name: Name,
    pub(super) stat: Stat,
    pub(super) is_ignored: bool,
    pub(super) skip: Option<Skip>,
}

#[derive(Clone, Copy, PartialEq, Hash)]
enum Standing {
    Tracked,
    /// Ignored, but on the way to a file that git tracks.
    IgnoredPassage,
    /// Ignored, and small enough to keep whole.
    IgnoredSmall,
}

struct Pending {
    path: Name,
    rules: Rules,
    /// That of the folder above.
    standing: Standing,
}

pub(super) struct Walk<'a> {
    store: &'a Store,
    root: &'a Path,
    cache: &'a Cache<'a>,
    rules: Rules,
    /// Files that git tracks although they are ignored.
    tracked: BTreeSet<Name>,
    tracked_digest: u64,
    max_entries: u64,
    max_bytes: u64,
}

impl<'a> Walk<'a> {
    pub(super) fn new(store: &'a Store, root: &'a Path, cache: &'a Cache<'a>) -> Result<Self> {
        let home = store.limits.home.as_deref();
        let (repository, rules) = Rules::above(root, home);
        let own_rules = disk::stat(root, b".gitignore").ok().flatten().map(|stat| stat.stamp);
        let tracked = match repository.and_then(|repository| repository.index_stamp()) {
            Some(index) => cache.tracked(root, digest((index, rules.digest(), own_rules)))?,
            None => BTreeSet::new(),
        };
        let divisor =
            if home.is_some_and(|home| home.starts_with(root)) { HOME_DIVISOR } else { 1 };
        let (max_entries, max_bytes) =
            (store.limits.entries / divisor, store.limits.total_bytes / divisor);
        let tracked_digest = digest(&tracked);
        Ok(Self { store, root, cache, rules, tracked, tracked_digest, max_entries, max_bytes })
    }

    /// Every folder, each after its parent.
    pub(super) fn run(&self) -> Vec<Listed> {
        let root = Pending {
            path: Name::default(),
            rules: self.rules.clone(),
            standing: Standing::Tracked,
        };
        let (mut pending, mut listed) = (vec![root], Vec::<Listed>::new());
        let (mut entries, mut bytes) = (0, 0);
        while listed.len() < pending.len() {
            let stride = &pending[listed.len()..pending.len().min(listed.len() + STRIDE)];
            let room = self.max_entries.saturating_sub(entries);
            let outcomes: Vec<_> =
                stride.par_iter().map(|folder| self.list(folder, room)).collect();
            for outcome in outcomes {
                let first_child = pending.len();
                let outcome = outcome.and_then(|(listing, count, children)| {
                    entries += count;
                    if entries > self.max_entries || bytes + listing.bytes > self.max_bytes {
                        return Err(Skip::Limit);
                    }
                    bytes += listing.bytes;
                    pending.extend(children);
                    Ok(listing)
                });
                let path = std::mem::take(&mut pending[listed.len()].path);
                listed.push(Listed { path, outcome, children: first_child..pending.len() });
            }
        }
        listed
    }

    /// A folder's files, the number of its entries, and its folders.
    fn list(&self, folder: &Pending, room: u64) -> Result<(Listing, u64, Vec<Pending>), Skip> {
        let absolute = disk::absolute(self.root, &folder.path);
        let standing = self.standing(folder, &absolute)?;
        if room == 0 {
            return Err(Skip::Limit);
        }
        let read = Entries::read(&absolute, room).map_err(|_| Skip::Unreadable)?;
        if read.count > room {
            return Err(Skip::Limit);
        }
        let mut rules = folder.rules.clone();
        if read.has_git && !folder.path.is_empty() {
            rules = Repository::at(&absolute).as_ref().map_or(rules, Rules::of);
        }
        if read.files.iter().any(|(name, _)| name == ".gitignore") {
            rules = rules.within(&absolute);
        }

        // A sum, so that the names of an unchanged folder need no sorting.
        let stamps = read.files.iter().map(|(name, stat)| digest((name, stat.stamp)));
        let context = (rules.digest(), self.tracked_digest, standing, self.store.limits.file_bytes);
        let digest = stamps.fold(digest(context), u64::wrapping_add);
        let is_ignored = standing != Standing::Tracked;
        let (files, bytes) = match self.cache.folders.get(&folder.path) {
            Some(seen) if seen.digest == Some(digest) => (Files::Unchanged(*seen), seen.bytes),
            _ => {
                let judge = |(name, stat): (OsString, Stat)| {
                    let path = absolute.join(&name);
                    let is_ignored = is_ignored || rules.ignores(&path, false);
                    self.judge(&folder.path, name.into(), stat, is_ignored)
                };
                let mut files: Vec<Found> = read.files.into_iter().map(judge).collect();
                files.sort_unstable_by(|a, b| a.name.cmp(&b.name));
                let bytes = files
                    .iter()
                    .filter(|file| file.skip.is_none())
                    .map(|file| file.stat.size)
                    .sum();
                (Files::Changed(files), bytes)
            }
        };
        let child = |name: &Name| Pending {
            path: join(&folder.path, name),
            rules: rules.clone(),
            standing,
        };
        let listing = Listing { mode: read.mode, is_ignored, digest, bytes, files };
        Ok((listing, read.count, read.folders.iter().map(child).collect()))
    }

    fn standing(&self, folder: &Pending, absolute: &Path) -> Result<Standing, Skip> {
        let Pending { path, rules, standing } = folder;
        if path.is_empty() {
            return Ok(Standing::Tracked);
        }
        // Programs, agents among them, keep their state in the home folder's hidden folders.
        let is_state = absolute.parent() == self.store.limits.home.as_deref()
            && absolute.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        if is_state || absolute == self.store.folder {
            return Err(Skip::Ignored);
        }
        match standing {
            Standing::Tracked if !rules.ignores(absolute, true) => return Ok(Standing::Tracked),
            Standing::IgnoredSmall => return Ok(Standing::IgnoredSmall),
            _ => {}
        }
        let prefix = join(path, b"");
        if self.tracked.range(prefix.clone()..).next().is_some_and(|file| file.starts_with(&prefix))
        {
            return Ok(Standing::IgnoredPassage);
        }
        let is_near = path.split(|&byte| byte == b'/').count() <= IGNORED_FOLDER_DEPTH;
        (is_near && is_small(absolute)).then_some(Standing::IgnoredSmall).ok_or(Skip::Ignored)
    }

    fn judge(&self, folder: &[u8], name: PathBuf, stat: Stat, is_ignored: bool) -> Found {
        let is_product =
            name.extension().is_some_and(|end| BUILD_PRODUCTS.iter().any(|&known| end == known));
        let name = disk::name_of(&name);
        let is_ignored = is_ignored && !self.tracked.contains(&join(folder, &name));
        let skip = if is_ignored && (is_product || stat.size > IGNORED_FILE_BYTES) {
            Some(Skip::Ignored)
        } else {
            (stat.size > self.store.limits.file_bytes).then_some(Skip::TooLarge)
        };
        Found { name, stat, is_ignored, skip }
    }
}

#[derive(Default)]
struct Entries {
    mode: u32,
    files: Vec<(OsString, Stat)>,
    /// Sorted.
    folders: Vec<Name>,
    has_git: bool,
    count: u64,
}

impl Entries {
    /// Stops once there are more than `room`.
    fn read(folder: &Path, room: u64) -> io::Result<Self> {
        let mut entries =
            Self { mode: disk::mode(&fs::symlink_metadata(folder)?), ..Self::default() };
        for entry in fs::read_dir(folder)?.take(room as usize + 1) {
            let entry = entry?;
            let name = entry.file_name();
            entries.count += 1;
            if REPOSITORY_FOLDERS.iter().any(|&known| name == known) {
                entries.has_git |= name == ".git";
            } else if entry.file_type()?.is_dir() {
                entries.folders.push(disk::name_of(name.as_ref()));
            } else {
                match entry.metadata() {
                    Ok(metadata) => {
                        entries.files.extend(Stat::new(&metadata).map(|stat| (name, stat)))
                    }
                    Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                    Err(error) => return Err(error),
                }
            }
        }
        entries.folders.sort_unstable();
        Ok(entries)
    }
}

fn is_small(folder: &Path) -> bool {
    let (mut pending, mut count) = (vec![folder.to_owned()], 0);
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            count += 1;
            if count > IGNORED_FOLDER_ENTRIES {
                return false;
            }
            if entry.file_type().is_ok_and(|file_type| file_type.is_dir()) {
                pending.push(entry.path());
            }
        }
    }
    true
}
