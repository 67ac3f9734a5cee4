//! `agentabi trust`.

use super::say;
use agentabi_engine::{config, trust};
use anyhow::{Context, ensure};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder, with all below it
    #[arg(default_value = ".")]
    folder: PathBuf,
    /// Take the trust back
    #[arg(long)]
    revoke: bool,
    /// Print the trusted folders
    #[arg(long, conflicts_with_all = ["revoke", "folder"])]
    list: bool,
}

impl Arguments {
    pub fn execute(self) -> anyhow::Result<u8> {
        let settings = config::load()?;
        if self.list {
            trust::list()
                .iter()
                .chain(&settings.trusted)
                .try_for_each(|folder| say(folder.display()))?;
            return Ok(0);
        }
        let folder = std::path::absolute(&self.folder)?;
        let name = folder.display();
        if self.revoke {
            trust::revoke(&folder).context("the list of trusted folders could not be changed")?;
            ensure!(
                !trust::is_trusted(&settings, &folder),
                "{name} is still trusted, through the config file or a folder above it. `agentabi trust --list` shows which"
            );
            say(format_args!("{name} is not trusted."))?;
        } else {
            ensure!(folder.is_dir(), "{name} is not a folder");
            trust::grant(&folder).context("the list of trusted folders could not be changed")?;
            say(format_args!(
                "{name} is trusted: agents may run its hooks, plugins and MCP servers."
            ))?;
        }
        Ok(0)
    }
}
