//! Reads and writes a project's files without following links, and hides what differs by system.

use std::fs::{self, File, Metadata, OpenOptions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use bstr::{BString, ByteSlice, ByteVec};

use crate::content::{Content, Kind};
use crate::store::{Time, span};
pub(crate) use system::*;

/// A path as it is stored. Below a project's root, its parts are joined by `/` on every system.
pub(crate) type Name = BString;

/// Longer than the tick of the clock behind file times that have fractions of a second.
pub(crate) const TICK: Duration = Duration::from_millis(25);

pub(crate) fn name_of(path: &Path) -> Name {
    Vec::from_path_lossy(path).into_owned().into()
}

pub(crate) fn path_of(name: &[u8]) -> PathBuf {
    name.to_path_lossy().into_owned()
}

pub(crate) fn relative(root: &Path, path: &Path) -> Option<Name> {
    let parts = path.strip_prefix(root).ok()?.iter().map(Vec::from_os_str_lossy);
    Some(bstr::join("/", parts).into())
}

pub(crate) fn join(folder: &[u8], name: &[u8]) -> Name {
    if folder.is_empty() { name.into() } else { [folder, b"/", name].concat().into() }
}

pub(crate) fn absolute(root: &Path, name: &[u8]) -> PathBuf {
    if name.is_empty() { root.to_owned() } else { root.join(name.to_path_lossy()) }
}

/// Where a write to `path` lands, with links resolved as far as it exists.
pub fn resolve(path: &Path) -> PathBuf {
    dunce::canonicalize(path).unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => resolve(parent).join(name),
        _ => path.to_owned(),
    })
}

pub(crate) fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// What the system says of a file or a link.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Stat {
    pub(crate) kind: Kind,
    pub(crate) size: u64,
    pub(crate) changed: Time,
    /// Differs once the file has been written, unless that was in the same tick as `changed`.
    pub(crate) stamp: u64,
}

impl Stat {
    /// `None` for a folder, a socket, a pipe or a device.
    pub(crate) fn new(metadata: &Metadata) -> Option<Self> {
        let kind = match metadata.file_type() {
            file_type if file_type.is_file() => Kind::File { mode: mode(metadata) },
            file_type if file_type.is_symlink() => Kind::Link,
            _ => return None,
        };
        let (size, changed) = (metadata.len(), changed(metadata));
        Some(Self { kind, size, changed, stamp: digest((kind, size, changed, identity(metadata))) })
    }

    /// Whether every write after `time` is sure to change the stamp.
    pub(crate) fn is_settled(&self, time: Time) -> bool {
        let is_coarse = self.changed % 10_000_000 == 0;
        let tick = if is_coarse { Duration::from_secs(2) } else { TICK };
        self.changed.saturating_add(span(tick)) <= time
    }
}

/// `None` unless `name` is a file or a link that is reached through real folders alone.
pub(crate) fn stat(root: &Path, name: &[u8]) -> io::Result<Option<Stat>> {
    let mut path = root.to_owned();
    let mut found = metadata(&path)?;
    for part in name.split_str("/") {
        if !found.is_some_and(|metadata| metadata.is_dir()) {
            return Ok(None);
        }
        path.push(part.to_path_lossy());
        found = metadata(&path)?;
    }
    Ok(found.as_ref().and_then(Stat::new))
}

pub(crate) fn metadata(path: &Path) -> io::Result<Option<Metadata>> {
    match fs::symlink_metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

pub(crate) fn read(path: &Path, stat: &Stat, limit: u64) -> io::Result<Content> {
    if stat.kind == Kind::Link {
        return Ok(Content { bytes: name_of(&fs::read_link(path)?).into(), kind: Kind::Link });
    }
    let mut bytes = Vec::new();
    if stat.size <= limit {
        bytes.reserve_exact(stat.size as usize + 1);
        File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    }
    if stat.size.max(bytes.len() as u64) > limit {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    Ok(Content { bytes, kind: stat.kind })
}

/// Makes a file or a link where there is none.
pub(crate) fn create(path: &Path, content: &Content) -> io::Result<Option<File>> {
    let Kind::File { mode } = content.kind else {
        return symlink(path_of(&content.bytes), path).map(|()| None);
    };
    let mut file = options_with_mode(0o600).write(true).create_new(true).open(path)?;
    file.write_all(&content.bytes)?;
    file.set_permissions(permissions(&file, mode)?)?;
    Ok(Some(file))
}

/// Makes the folder `name` and those above it, and fails where a file or a link is in the way.
pub(crate) fn create_folders(root: &Path, name: &[u8]) -> io::Result<()> {
    let mut path = root.to_owned();
    for part in [&b""[..]].into_iter().chain(name.split_str("/")) {
        path = absolute(&path, part);
        match metadata(&path)? {
            // Unlike `create_dir`, this lets another thread have made it meanwhile.
            None => fs::create_dir_all(&path)?,
            Some(metadata) if metadata.is_dir() => {}
            Some(_) => {
                return Err(io::Error::other(format!("`{}` is not a folder", path.display())));
            }
        }
    }
    Ok(())
}

/// Whether `name` is a folder that is reached through real folders alone.
pub(crate) fn is_real_folder(root: &Path, name: &[u8]) -> bool {
    let path = absolute(root, name);
    path.is_dir() && dunce::canonicalize(&path).is_ok_and(|real| real == path)
}

/// Replaces or removes `name` in one step, provided that it `is_untouched` at the last moment.
pub(crate) fn replace(
    root: &Path,
    name: &[u8],
    is_untouched: impl Fn() -> io::Result<bool>,
    content: Option<&Content>,
) -> io::Result<()> {
    let path = absolute(root, name);
    let check = || match is_untouched()? {
        true => Ok(()),
        false => Err(io::Error::other("it was written by something else at the same moment")),
    };
    let Some(content) = content else {
        check()?;
        return fs::remove_file(path);
    };
    let folder = name.rsplit_once_str("/").map_or(&b""[..], |(folder, _)| folder);
    create_folders(root, folder)?;
    let mut builder = tempfile::Builder::new();
    let new =
        builder.prefix(".agentabi-").make_in(absolute(root, folder), |new| create(new, content))?;
    if let Some(file) = new.as_file() {
        keep_owner(file, &path);
        file.sync_data()?;
    }
    check()?;
    new.persist(path).map(drop).map_err(|error| error.error)
}

#[cfg(unix)]
mod system {
    pub(crate) use std::os::unix::fs::symlink;
    use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};

    use super::*;

    pub(crate) fn mode(metadata: &Metadata) -> u32 {
        metadata.mode() & 0o7777
    }

    /// The change time, which unlike the modification time cannot be set back.
    pub(crate) fn changed(metadata: &Metadata) -> Time {
        metadata.ctime().saturating_mul(1_000_000_000).saturating_add(metadata.ctime_nsec())
    }

    pub(super) fn identity(metadata: &Metadata) -> impl Hash {
        [metadata.ino().cast_signed(), metadata.mtime(), metadata.mtime_nsec()]
    }

    pub(super) fn permissions(_: &File, mode: u32) -> io::Result<fs::Permissions> {
        Ok(fs::Permissions::from_mode(mode))
    }

    pub(crate) fn set_mode(folder: &Path, mode: u32) -> io::Result<()> {
        fs::set_permissions(folder, fs::Permissions::from_mode(mode))
    }

    pub(crate) fn options_with_mode(mode: u32) -> OpenOptions {
        let mut options = OpenOptions::new();
        options.mode(mode);
        options
    }

    pub(crate) fn create_private_folder(path: &Path) -> io::Result<()> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(path)
    }

    /// Only root, or a member of the group, is allowed to: for anyone else the file becomes theirs.
    pub(super) fn keep_owner(new: &File, replaced: &Path) {
        if let (Ok(old), Ok(made)) = (fs::symlink_metadata(replaced), new.metadata())
            && (old.uid(), old.gid()) != (made.uid(), made.gid())
        {
            _ = std::os::unix::fs::fchown(new, Some(old.uid()), Some(old.gid()));
        }
    }
}

#[cfg(windows)]
mod system {
    pub(crate) use std::os::windows::fs::symlink_file as symlink;

    use super::*;

    pub(crate) fn mode(metadata: &Metadata) -> u32 {
        if metadata.permissions().readonly() { 0o444 } else { 0o644 }
    }

    pub(crate) fn changed(metadata: &Metadata) -> Time {
        metadata.modified().map_or(Time::MAX, crate::store::time)
    }

    pub(super) fn identity(metadata: &Metadata) -> impl Hash {
        metadata.created().ok()
    }

    pub(super) fn permissions(file: &File, mode: u32) -> io::Result<fs::Permissions> {
        let mut permissions = file.metadata()?.permissions();
        permissions.set_readonly(mode & 0o200 == 0);
        Ok(permissions)
    }

    pub(crate) fn set_mode(_folder: &Path, _mode: u32) -> io::Result<()> {
        Ok(())
    }

    pub(crate) fn options_with_mode(_mode: u32) -> OpenOptions {
        OpenOptions::new()
    }

    /// The user's profile folder is already private.
    pub(crate) fn create_private_folder(path: &Path) -> io::Result<()> {
        fs::create_dir_all(path)
    }

    pub(super) fn keep_owner(_new: &File, _replaced: &Path) {}
}
