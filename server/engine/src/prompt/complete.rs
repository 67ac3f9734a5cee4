//! Fuzzy completion of `@` files and `/` commands.

use super::mentions;
use crate::Engine;
use agentabi_ir::{
    Choice, Failure,
    api::{CompleteParams, Completions},
};
use nucleo_matcher::{
    Config, Matcher, Utf32Str,
    pattern::{AtomKind, CaseMatching, Normalization, Pattern},
};
use parking_lot::Mutex;
use std::{
    cmp::Reverse,
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

const SHOWN: usize = 50;
/// Keeps a start in a folder such as HOME bounded.
const MOST_FILES: usize = 500_000;
const FRESH_FOR: Duration = Duration::from_secs(5);
/// A walk this quick is made again before answering; a slower one behind the answer.
const QUICK_WALK: Duration = Duration::from_millis(20);

/// Each folder's files, as last walked.
#[derive(Clone, Default)]
pub(crate) struct FileLists(Arc<Mutex<HashMap<PathBuf, Arc<OnceLock<FileList>>>>>);

struct FileList {
    paths: Vec<String>,
    took: Duration,
    walked: Mutex<Instant>,
}

impl FileLists {
    fn matching(&self, folder: &Path, query: &str) -> Vec<String> {
        let mut slot = Arc::clone(self.0.lock().entry(folder.to_owned()).or_default());
        if let Some(list) = slot.get() {
            if list.took < QUICK_WALK {
                slot = self.walk_again(folder);
            } else if list.walked.lock().elapsed() > FRESH_FOR.max(list.took * 10) {
                *list.walked.lock() = Instant::now();
                let (lists, folder) = (self.clone(), folder.to_owned());
                std::thread::spawn(move || lists.walk_again(&folder));
            }
        }
        let paths = &slot.get_or_init(|| walk(folder)).paths;
        best(query, paths, Config::DEFAULT.match_paths(), String::as_str)
            .into_iter()
            .cloned()
            .collect()
    }

    fn walk_again(&self, folder: &Path) -> Arc<OnceLock<FileList>> {
        let slot = Arc::new(OnceLock::from(walk(folder)));
        self.0.lock().insert(folder.to_owned(), Arc::clone(&slot));
        slot
    }
}

fn walk(folder: &Path) -> FileList {
    let (started, paths) = (Instant::now(), Mutex::new(Vec::new()));
    let mut walker = ignore::WalkBuilder::new(folder);
    walker.hidden(false).require_git(false).filter_entry(|entry| entry.file_name() != ".git");
    walker.build_parallel().run(|| {
        Box::new(|entry| {
            let file =
                entry.ok().filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
            let path =
                file.as_ref().and_then(|file| file.path().strip_prefix(folder).ok()?.to_str());
            let mut paths = paths.lock();
            paths.extend(path.filter(|path| !path.contains(['"', '\n'])).map(str::to_owned));
            if paths.len() < MOST_FILES {
                ignore::WalkState::Continue
            } else {
                ignore::WalkState::Quit
            }
        })
    });
    FileList {
        paths: paths.into_inner(),
        took: started.elapsed(),
        walked: Mutex::new(Instant::now()),
    }
}

/// The best matches: by score, then the shortest.
fn best<'a, T>(
    query: &str,
    items: &'a [T],
    config: Config,
    text: impl Fn(&T) -> &str,
) -> Vec<&'a T> {
    let pattern = Pattern::new(query, CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy);
    let (mut matcher, mut scratch) = (Matcher::new(config), Vec::new());
    let rank = |(index, item): (usize, &'a T)| {
        let score = pattern.score(Utf32Str::new(text(item), &mut scratch), &mut matcher)?;
        Some((Reverse(score), text(item).len(), text(item), index))
    };
    let mut ranked: Vec<_> = items.iter().enumerate().filter_map(rank).collect();
    if ranked.len() > SHOWN {
        ranked.select_nth_unstable(SHOWN);
        ranked.truncate(SHOWN);
    }
    ranked.sort_unstable();
    ranked.into_iter().map(|(.., index)| &items[index]).collect()
}

impl Engine {
    pub async fn complete(
        &self,
        CompleteParams { run }: CompleteParams,
    ) -> Result<Completions, Failure> {
        let typed = run.task.prompt.clone();
        if let Some((mention, query)) = mentions::being_typed(&typed) {
            let folder = self.folder_of(&run).await?;
            let (lists, query) = (self.file_lists.clone(), query.to_owned());
            let paths = crate::blocking(move || lists.matching(&folder, &query)).await;
            let item = |path: String| Choice {
                id: mentions::written(&path),
                label: path,
                description: None,
            };
            return Ok(Completions {
                replace: mention.to_owned(),
                items: paths.into_iter().map(item).collect(),
            });
        }
        let Some(query) =
            typed.strip_prefix('/').filter(|name| !name.contains(char::is_whitespace))
        else {
            return Ok(Completions::default());
        };
        let commands = self.registry.describe(&self.plan(run).await?.task).await.commands;
        let item = |command: &Choice| {
            let id = format!("/{}", command.id);
            Choice { label: id.clone(), id, description: command.description.clone() }
        };
        let items = best(query, &commands, Config::DEFAULT, |command| &command.id)
            .into_iter()
            .map(item)
            .collect();
        Ok(Completions { replace: typed, items })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_match_loosely_and_ignored_ones_are_left_out() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("src")).unwrap();
        for name in ["src/Café.rs", "src/cafeteria_menu.rs", "cafe.log", "other"] {
            std::fs::write(folder.path().join(name), "").unwrap();
        }
        std::fs::write(folder.path().join(".gitignore"), "*.log").unwrap();
        assert_eq!(
            FileLists::default().matching(folder.path(), "scafe"),
            ["src/Café.rs", "src/cafeteria_menu.rs"]
        );
    }
}
