//! A scratch project with a store of its own.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use agentabi_ir::api::{ChangeSelection, ChangesResult, UndoResult};
use agentabi_workspace::{Author, Limits, Recording, Store, Unsaved};

pub struct Project {
    pub root: PathBuf,
    pub state: PathBuf,
    pub store: Arc<Store>,
    _scratch: tempfile::TempDir,
}

/// Every path below a folder, with its mode and its bytes or target.
pub type Snapshot = BTreeMap<PathBuf, (u32, Vec<u8>)>;

impl Project {
    pub fn new(setup: &str) -> Self {
        Self::with_limits(setup, Limits::default())
    }

    pub fn with_limits(setup: &str, limits: Limits) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let base = scratch.path().canonicalize().unwrap();
        let (root, state) = (base.join("my projét"), base.join("state"));
        fs::create_dir(&root).unwrap();
        shell(&root, setup);
        Self { store: Store::open(&state, limits).unwrap(), root, state, _scratch: scratch }
    }

    pub fn restart(&mut self, limits: Limits) {
        self.store = Store::open(&self.state, limits).unwrap();
    }

    #[track_caller]
    pub fn shell(&self, script: &str) -> String {
        shell(&self.root, script)
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    pub fn begin(&self, run: &str) -> Recording {
        self.store.begin(author(run, "Codex"), &self.root).unwrap()
    }

    /// A run whose agent runs `script` and reports no edit.
    #[track_caller]
    pub fn run(&self, run: &str, script: &str) -> ChangesResult {
        let recording = self.begin(run);
        self.shell(script);
        recording.finish().unwrap();
        self.changes(run)
    }

    pub fn changes(&self, run: &str) -> ChangesResult {
        self.store.changes(run, None).unwrap()
    }

    /// Saves a buffer that had followed the file.
    pub fn save(&self, path: impl AsRef<Path>, text: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        let base = fs::read(&path).ok();
        fs::write(&path, &text).unwrap();
        self.store.user_saved(&path, base.as_deref(), text.as_ref()).unwrap();
    }

    pub fn undo(&self, run: &str) -> UndoResult {
        self.store.undo(&select(run, None, None), &Unsaved::new()).unwrap()
    }

    pub fn undo_part(&self, run: &str, path: &str, hunk: Option<&str>) -> UndoResult {
        self.store.undo(&select(run, Some(path), hunk), &Unsaved::new()).unwrap()
    }

    pub fn snapshot(&self) -> Snapshot {
        let (mut snapshot, mut pending) = (Snapshot::new(), vec![self.root.clone()]);
        while let Some(path) = pending.pop() {
            let metadata = fs::symlink_metadata(&path).unwrap();
            let bytes = if metadata.is_dir() {
                pending.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
                Vec::new()
            } else if metadata.is_symlink() {
                fs::read_link(&path).unwrap().into_os_string().into_encoded_bytes()
            } else {
                fs::read(&path).unwrap()
            };
            let name = path.strip_prefix(&self.root).unwrap().to_owned();
            snapshot.insert(name, (metadata.permissions().mode(), bytes));
        }
        snapshot
    }
}

pub const COMMIT: &str = "git init -q && git add -A && git commit -qm start";

#[track_caller]
pub fn shell(folder: &Path, script: &str) -> String {
    let mut command = Command::new("sh");
    command.args(["-ec", script]).current_dir(folder).env("GIT_CONFIG_GLOBAL", "/dev/null");
    for role in ["AUTHOR", "COMMITTER"] {
        command
            .env(format!("GIT_{role}_NAME"), "test")
            .env(format!("GIT_{role}_EMAIL"), "test@localhost");
    }
    let output = command.output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

pub fn author(run: &str, name: &str) -> Author {
    Author { run: run.into(), conversation: "talk".into(), name: name.into() }
}

pub fn select(run: &str, path: Option<&str>, hunk: Option<&str>) -> ChangeSelection {
    ChangeSelection { run: run.into(), path: path.map(Into::into), hunk: hunk.map(Into::into) }
}

pub fn paths(changes: &ChangesResult) -> Vec<&str> {
    changes.files.iter().map(|file| file.path.as_str()).collect()
}

#[track_caller]
pub fn assert_says(changes: &ChangesResult, reason: &str, path: &str) {
    let is_said = changes.uncovered.iter().any(|line| line.contains(reason) && line.contains(path));
    assert!(is_said, "{:#?}", changes.uncovered);
}
