//! Which of a plan's tasks have finished, so that a plan that stopped can go on.

use agentabi_engine::config;
use agentabi_ir::RunResult;
use anyhow::Context;
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
};

#[derive(Clone, Serialize, Deserialize)]
pub struct Finished {
    /// The id of the round that holds its changes.
    pub round: String,
    pub result: RunResult,
    pub is_merged: bool,
    /// The runs that merged it. Undoing them takes it out again.
    pub merges: Vec<String>,
}

pub struct Journal {
    path: PathBuf,
    /// By the task's key.
    pub tasks: BTreeMap<String, Finished>,
    _lock: File,
}

impl Journal {
    /// The journal of this plan in this folder.
    pub fn open(plan: &Path, folder: &Path) -> anyhow::Result<Self> {
        let name = blake3::hash(
            format!("{:?}", (plan.canonicalize()?, folder.canonicalize()?)).as_bytes(),
        );
        let journals = config::state_dir()?.join("plans");
        fs::create_dir_all(&journals)?;
        let path = journals.join(&name.to_hex()[..32]).with_extension("json");
        let lock = File::create(path.with_extension("lock"))?;
        lock.try_lock().ok().context(
            "this plan is already running in this folder. Wait for it to end, or stop it",
        )?;
        Ok(Self { path, tasks: BTreeMap::new(), _lock: lock })
    }

    pub fn load(&mut self) -> anyhow::Result<()> {
        if self.path.exists() {
            let tasks = serde_json::from_slice(&fs::read(&self.path)?);
            self.tasks = tasks
                .context("this plan's progress cannot be read. Pass --restart to begin again")?;
        }
        Ok(())
    }

    pub fn save(&self) -> anyhow::Result<()> {
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(self.path.with_file_name(""))?;
            file.write_all(&serde_json::to_vec(&self.tasks)?)?;
            file.persist(&self.path)?;
            anyhow::Ok(())
        };
        write()
            .with_context(|| format!("cannot save the plan's progress in {}", self.path.display()))
    }

    pub fn remove(&self) {
        _ = fs::remove_file(&self.path);
    }
}
