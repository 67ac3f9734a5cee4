//! Which files are ignored. `.gitignore` files count with or without a repository.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use bstr::ByteSlice;
use ignore::gitignore::{Gitignore, GitignoreBuilder, gitconfig_excludes_path};

use crate::disk::digest;
use crate::git::Repository;

/// The rules in force in one folder: the nearest file's, then those above it.
#[derive(Clone, Default)]
pub(crate) struct Rules(Option<Arc<Layer>>);

struct Layer {
    matcher: Gitignore,
    outer: Rules,
    digest: u64,
}

impl Rules {
    /// The repository that `root` is a part of, and the rules that reach `root` from above.
    /// A folder that a repository ignores is not a part of it, nor is a project part of a
    /// repository of the whole home folder.
    pub(crate) fn above(root: &Path, home: Option<&Path>) -> (Option<Repository>, Self) {
        let mut tops = root.ancestors().take_while(|&top| top == root || Some(top) != home);
        let Some(repository) = tops.find_map(Repository::at) else { return Default::default() };
        let mut rules = Self::of(&repository);
        let mut folder = repository.top.clone();
        for part in root.strip_prefix(&repository.top).into_iter().flatten() {
            rules = rules.within(&folder);
            folder.push(part);
            if rules.ignores(&folder, true) {
                return Default::default();
            }
        }
        (Some(repository), rules)
    }

    pub(crate) fn of(repository: &Repository) -> Self {
        let files = gitconfig_excludes_path().into_iter().chain([repository.exclude_file()]);
        files.fold(Self::default(), |rules, file| rules.with(&repository.top, &file))
    }

    /// These rules, and those of the `.gitignore` in `folder`.
    pub(crate) fn within(self, folder: &Path) -> Self {
        self.with(folder, &folder.join(".gitignore"))
    }

    fn with(self, folder: &Path, file: &Path) -> Self {
        let Some(Ok(text)) = file.is_file().then(|| fs::read(file)) else { return self };
        let mut builder = GitignoreBuilder::new(folder);
        for line in text.to_str_lossy().trim_start_matches('\u{feff}').lines() {
            // Git passes over a malformed pattern too.
            _ = builder.add_line(None, line);
        }
        let Ok(matcher) = builder.build() else { return self };
        let digest = digest((self.digest(), text));
        Self(Some(Arc::new(Layer { matcher, outer: self, digest })))
    }

    pub(crate) fn digest(&self) -> u64 {
        self.0.as_ref().map_or(0, |layer| layer.digest)
    }

    pub(crate) fn ignores(&self, path: &Path, is_folder: bool) -> bool {
        let layers = std::iter::successors(self.0.as_deref(), |layer| layer.outer.0.as_deref());
        let mut matches = layers.map(|layer| layer.matcher.matched(path, is_folder));
        matches.find(|found| !found.is_none()).is_some_and(|found| found.is_ignore())
    }
}
