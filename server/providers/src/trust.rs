//! Which folders may have their hooks, plugins and MCP servers run by an agent.

use std::path::{Path, PathBuf};
use std::{fs, io};

use agentabi_ir::Settings;
use uuid::Uuid;

use crate::config;

/// Whether `folder` is, or lies below, one that the settings, the editor or [`grant`] trust.
pub fn is_trusted(settings: &Settings, folder: &Path) -> bool {
    let Ok(folder) = dunce::canonicalize(folder) else { return false };
    let configured = (settings.trusted.iter().chain(&settings.editor_trusted))
        .map(|root| config::expand_home(root))
        // A relative entry would trust wherever the server happened to start.
        .filter(|root| root.is_absolute())
        .filter_map(|root| dunce::canonicalize(root).ok());
    configured.chain(list()).any(|root| folder.starts_with(root))
}

/// Trusts `folder` and all below it, from now on.
pub fn grant(folder: &Path) -> io::Result<()> {
    let folder = dunce::canonicalize(folder)?;
    let text =
        folder.to_str().ok_or_else(|| io::Error::other("the folder's name is not Unicode"))?;
    if !list().contains(&folder) {
        // A file for each folder, so that two editors never overwrite each other's.
        let store = config::state_dir()?.join(STORE);
        fs::create_dir_all(&store)?;
        fs::write(store.join(Uuid::new_v4().to_string()), serde_json::to_vec(text)?)?;
    }
    Ok(())
}

/// Takes back what [`grant`] gave for this very folder.
pub fn revoke(folder: &Path) -> io::Result<()> {
    let folder = dunce::canonicalize(folder).or_else(|_| std::path::absolute(folder))?;
    entries()
        .filter(|(_, trusted)| *trusted == folder)
        .try_for_each(|(file, _)| fs::remove_file(file))
}

/// The folders that were granted.
pub fn list() -> Vec<PathBuf> {
    let mut folders: Vec<_> = entries().map(|(_, folder)| folder).collect();
    folders.sort();
    folders
}

const STORE: &str = "trusted";

/// Each file with the folder it names. It is JSON so that a cut one cannot name a parent.
fn entries() -> impl Iterator<Item = (PathBuf, PathBuf)> {
    let files = config::state_path().and_then(|state| fs::read_dir(state.join(STORE)));
    files.into_iter().flatten().filter_map(|file| {
        let file = file.ok()?.path();
        let folder = serde_json::from_slice(&fs::read(&file).ok()?).ok()?;
        Some((file, folder))
    })
}
