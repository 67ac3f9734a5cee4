//! Where the checkout, the built programs and the pinned tools are.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the kit is in tests/kit")
}

/// The folder that `cargo xtask test` installs the pinned tools in.
pub fn tools() -> PathBuf {
    env::var_os("AGENTABI_TOOLS").map_or_else(|| repository().join("target/tools"), PathBuf::from)
}

/// The pinned install of a command from tests/tools/package.json.
pub fn npm_command(name: &str) -> PathBuf {
    tools().join("npm/node_modules/.bin").join(name)
}

/// One of the workspace's programs: `agentabi`, `scripted-model` or `replay-agent`.
pub fn binary(name: &str) -> PathBuf {
    let folder = env::var_os("AGENTABI_BIN_DIR").map(PathBuf::from).unwrap_or_else(|| {
        let running = env::current_exe().unwrap();
        running.ancestors().skip(1).find(|folder| !folder.ends_with("deps")).unwrap().to_owned()
    });
    let path = folder.join(name);
    assert!(path.exists(), "{} is not built; run `cargo build --workspace`", path.display());
    path
}

/// A new folder under target/tmp. Codex withholds its helper programs from a home under /tmp.
pub fn scratch() -> TempDir {
    let parent = repository().join("target/tmp");
    fs::create_dir_all(&parent).unwrap();
    tempfile::Builder::new().prefix("t").tempdir_in(parent.canonicalize().unwrap()).unwrap()
}
