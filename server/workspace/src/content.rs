//! What a path holds, and how two edits of it combine.

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::merge::merge;
use crate::object::Id;
use crate::store::Store;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Kind {
    File {
        mode: u32,
    },
    /// A symbolic link, whose bytes are its target.
    Link,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Content {
    pub(crate) bytes: Vec<u8>,
    pub(crate) kind: Kind,
}

/// A [`Content`] in the store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Version {
    pub(crate) id: Id,
    pub(crate) kind: Kind,
}

impl Content {
    pub(crate) fn is_text(&self) -> bool {
        self.kind != Kind::Link && !self.bytes.contains(&0)
    }

    pub(crate) fn version(&self) -> Version {
        Version { id: Id::of(&self.bytes), kind: self.kind }
    }
}

impl Store {
    pub(crate) fn content(&self, version: Option<Version>) -> Result<Option<Content>> {
        version.map(|Version { id, kind }| Ok(Content { bytes: self.get(id)?, kind })).transpose()
    }

    pub(crate) fn put_content(&self, content: Option<&Content>) -> Result<Option<Version>> {
        let put =
            |content: &Content| Ok(Version { id: self.put(&content.bytes)?, kind: content.kind });
        content.map(put).transpose()
    }
}

/// The two sides changed the same thing differently.
pub(crate) struct Clash;

/// A three-way merge in which `None` is a path that holds nothing.
pub(crate) fn combine(
    base: Option<&Content>,
    ours: Option<&Content>,
    theirs: Option<&Content>,
) -> Result<Option<Content>, Clash> {
    if let Some(content) = changed_side(base, ours, theirs) {
        return Ok(content.cloned());
    }
    let (Some(base), Some(ours), Some(theirs)) = (base, ours, theirs) else { return Err(Clash) };
    let sides = [base, ours, theirs];
    if sides.iter().any(|side| side.kind == Kind::Link) {
        return Err(Clash);
    }
    let kind = changed_side(base.kind, ours.kind, theirs.kind).ok_or(Clash)?;
    if let Some(bytes) = changed_side(&base.bytes, &ours.bytes, &theirs.bytes) {
        return Ok(Some(Content { bytes: bytes.clone(), kind }));
    }
    if !sides.iter().all(|side| side.is_text()) {
        return Err(Clash);
    }
    let merged = merge(&base.bytes, &ours.bytes, &theirs.bytes);
    merged.conflicts.is_empty().then_some(Some(Content { bytes: merged.text, kind })).ok_or(Clash)
}

/// The merge of a value that is all or nothing.
fn changed_side<T: PartialEq>(base: T, ours: T, theirs: T) -> Option<T> {
    if base == ours { Some(theirs) } else { (base == theirs || ours == theirs).then_some(ours) }
}
