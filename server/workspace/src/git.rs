//! The little that is asked of git. None of it writes to the user's repository.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use bstr::ByteSlice;

use crate::disk::{self, Name};
use crate::error::{At, Error, Result};

pub(crate) struct Repository {
    pub(crate) top: PathBuf,
    git_folder: PathBuf,
}

impl Repository {
    pub(crate) fn at(top: &Path) -> Option<Self> {
        let mut git_folder = top.join(".git");
        // In a linked worktree or a submodule, `.git` is a file that names the real folder.
        if git_folder.is_file() {
            let pointer = fs::read(&git_folder).ok()?;
            git_folder = top.join(disk::path_of(pointer.strip_prefix(b"gitdir:")?.trim_ascii()));
        }
        git_folder.join("HEAD").exists().then(|| Self { top: top.to_owned(), git_folder })
    }

    pub(crate) fn exclude_file(&self) -> PathBuf {
        let common = fs::read(self.git_folder.join("commondir")).unwrap_or_default();
        self.git_folder.join(disk::path_of(common.trim_ascii())).join("info/exclude")
    }

    pub(crate) fn index_stamp(&self) -> Option<u64> {
        Some(disk::Stat::new(&fs::metadata(self.git_folder.join("index")).ok()?)?.stamp)
    }

    /// Differs after a commit, a reset or a change of branch.
    pub(crate) fn head_stamp(&self) -> u64 {
        let log_length = fs::metadata(self.git_folder.join("logs/HEAD")).map(|log| log.len());
        disk::digest((fs::read(self.git_folder.join("HEAD")).ok(), log_length.ok()))
    }

    /// Makes `copy` a repository on the same commit that borrows this one's objects. It has no
    /// remote, so nothing can be pushed back.
    pub(crate) fn clone_into(&self, copy: &Path) -> Result<()> {
        let clone =
            ["clone", "--quiet", "--shared", "--no-checkout", "--template=", "--origin=origin"];
        run(git(copy).args(clone).arg(&self.top).arg("."))?;
        run(git(copy).args(["remote", "remove", "origin"]))?;
        // Unlike `read-tree HEAD`, this also works before the first commit.
        run(git(copy).args(["reset", "--quiet", "--no-refresh"]))?;
        if let Ok(rules) = fs::read(self.exclude_file()) {
            let info = copy.join(".git/info");
            fs::create_dir_all(&info)
                .and_then(|()| fs::write(info.join("exclude"), rules))
                .at(&info)?;
        }
        Ok(())
    }
}

/// The files below `folder` that git tracks although an ignore rule matches them.
pub(crate) fn tracked_despite_rules(folder: &Path) -> Vec<Name> {
    let arguments = ["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"];
    let listed = run(git(folder).args(arguments)).unwrap_or_default();
    listed.split_str("\0").filter(|name| !name.is_empty()).map(Name::from).collect()
}

pub(crate) fn is_installed() -> bool {
    run(git(Path::new(".")).arg("--version")).is_ok()
}

fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    // A repository's settings can name programs, and the repository may not be trusted.
    command.args(["-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"]);
    for variable in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"] {
        command.env_remove(variable);
    }
    command.env("GIT_OPTIONAL_LOCKS", "0").env("GIT_NO_LAZY_FETCH", "1");
    command.current_dir(folder).stdin(Stdio::null());
    command
}

fn run(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output().map_err(|error| Error::Git(error.to_string()))?;
    match output.status.success() {
        true => Ok(output.stdout),
        false => Err(Error::Git(output.stderr.trim_ascii().to_str_lossy().into_owned())),
    }
}
