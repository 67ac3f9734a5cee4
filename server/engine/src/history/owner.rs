//! Tells a live server from a dead one by a lock, which the system drops however a process ends.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

pub(super) struct Owner {
    pub id: String,
    folder: PathBuf,
    _lock: File,
}

impl Owner {
    pub fn claim(folder: &Path) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        let id = crate::new_id();
        // Locked before it has its name, so that no other server finds it free.
        let file = tempfile::NamedTempFile::new_in(folder)?;
        file.as_file().lock()?;
        let _lock = file.persist(folder.join(&id))?;
        let owner = Self { id, folder: folder.to_owned(), _lock };
        owner.sweep()?;
        Ok(owner)
    }

    pub fn is_alive(&self, id: &str) -> bool {
        File::open(self.folder.join(id)).is_ok_and(|file| file.try_lock_shared().is_err())
    }

    pub fn spill(&self, text: &str) -> io::Result<PathBuf> {
        let mut file = tempfile::Builder::new()
            .prefix(&format!("{}.", self.id))
            .suffix(".txt")
            .tempfile_in(&self.folder)?;
        file.write_all(text.as_bytes())?;
        Ok(file.keep()?.1)
    }

    /// Removes what dead servers left.
    fn sweep(&self) -> io::Result<()> {
        for entry in fs::read_dir(&self.folder)?.flatten() {
            let name = entry.file_name();
            let id = name.to_str().and_then(|name| name.split('.').next()).unwrap_or_default();
            if !id.is_empty() && !self.is_alive(id) {
                // Another server may be sweeping too.
                let _ = fs::remove_file(entry.path());
            }
        }
        Ok(())
    }
}
