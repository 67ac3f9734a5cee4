//! From a reference in an answer, such as `src/a.rs:12:3`, to a place in a file.

use crate::{Engine, documents::path_of};
use agentabi_ir::{
    Failure,
    api::{LocateParams, LocateResult, Located, Location},
};
use regex::Regex;
use std::{path::Path, sync::LazyLock};

static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    let position = r"(?:(?::|#L|\()([0-9]+)(?:(?::|C|, ?)([0-9]+))?(?:[-–]L?[0-9]+)?)?";
    Regex::new(&format!(r#"^[`'"(<\[*]*@?(.+?){position}[`'")>\]*.,;:!?]*$"#))
        .expect("the pattern is valid")
});

fn locate(reference: &str, folder: &Path) -> Option<Location> {
    let at = |path: &Path, line, column| {
        // Merely looking at a network share would send the user's credentials to its host.
        let is_share =
            path.as_os_str().as_encoded_bytes().iter().take(2).all(|byte| b"/\\".contains(byte));
        (!is_share && path.is_file()).then(|| Location {
            path: path.display().to_string(),
            line,
            column,
        })
    };
    at(&folder.join(reference), None, None).or_else(|| {
        let parts = REFERENCE.captures(reference.trim())?;
        let number = |index| parts.get(index).and_then(|digits| digits.as_str().parse().ok());
        let name = parts.get(1)?.as_str();
        let from_uri = name.starts_with("file:///").then(|| path_of(name)).flatten();
        let decoded = || percent_encoding::percent_decode_str(name).decode_utf8_lossy();
        at(&from_uri.unwrap_or_else(|| folder.join(name)), number(2), number(3))
            .or_else(|| at(&folder.join(&*decoded()), number(2), number(3)))
    })
}

impl Engine {
    pub async fn locate(
        &self,
        LocateParams { working_dir, references }: LocateParams,
    ) -> Result<LocateResult, Failure> {
        let find = move |reference: String| {
            Some(Located { location: locate(&reference, Path::new(&working_dir))?, reference })
        };
        Ok(LocateResult {
            found: crate::blocking(move || references.into_iter().filter_map(find).collect()).await,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_are_read_as_models_write_them() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("a b.rs"), "").unwrap();
        let place =
            |reference| locate(reference, folder.path()).map(|found| (found.line, found.column));
        assert_eq!(place("a b.rs"), Some((None, None)));
        assert_eq!(place("`a b.rs:12:3`,"), Some((Some(12), Some(3))));
        assert_eq!(place("a%20b.rs#L4-L9"), Some((Some(4), None)));
        assert_eq!(place("(a b.rs:7-9)."), Some((Some(7), None)));
        assert_eq!(place("missing.rs:1"), None);
    }
}
