//! Where the user's files are, and how they are read.

use std::fs::{self, DirBuilder};
use std::io;
use std::path::{Path, PathBuf};

use agentabi_ir::text::nearest;
use agentabi_ir::{Failure, Settings};
use etcetera::BaseStrategy;
use serde::de::DeserializeOwned;

/// The user's settings, or the defaults if they have no config file.
pub fn load() -> Result<Settings, Failure> {
    let file = config_file();
    if file.exists() { parse(&file) } else { Ok(Settings::default()) }
}

/// Empty if the user has no home folder.
pub fn config_file() -> PathBuf {
    let folders = etcetera::choose_base_strategy();
    folders
        .map(|folders| folders.config_dir().join("agentabi").join("config.toml"))
        .unwrap_or_default()
}

/// The folder for history and checkpoints. It is created, private to the user.
pub fn state_dir() -> io::Result<PathBuf> {
    let folder = state_path()?;
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(&folder)?;
    Ok(folder)
}

pub(crate) fn state_path() -> io::Result<PathBuf> {
    let folders = etcetera::choose_base_strategy().map_err(io::Error::other)?;
    Ok(folders.state_dir().unwrap_or_else(|| folders.cache_dir()).join("agentabi"))
}

/// Reads a TOML file. An error names the file, the line and the cause.
pub fn parse<T: DeserializeOwned>(path: &Path) -> Result<T, Failure> {
    let text = read_text(path)?;
    toml::from_str(&text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        let line = before.matches('\n').count() + 1;
        let cause = error.message().trim();
        Failure::invalid(format!("{}, line {line}: {cause}.{}", path.display(), suggestion(cause)))
    })
}

/// Serde words these as "unknown field `x`, expected one of `a`, `b`".
fn suggestion(cause: &str) -> String {
    let mut quoted = cause.split('`').skip(1).step_by(2);
    let given = quoted.next().filter(|_| cause.starts_with("unknown "));
    let name = given.and_then(|given| nearest(given, quoted));
    name.map(|name| format!(" Did you mean `{name}`?")).unwrap_or_default()
}

/// A text file in UTF-8, or in the encoding that its byte order mark names, with plain line breaks.
pub fn read_text(path: &Path) -> Result<String, Failure> {
    let bytes = fs::read(path).map_err(|error| unreadable(path, &error))?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.replace("\r\n", "\n")),
        (text, _, true) => {
            let line = text.lines().take_while(|it| !it.contains('\u{fffd}')).count() + 1;
            let path = path.display();
            Err(Failure::invalid(format!("{path}, line {line}: not UTF-8 text. Save it as UTF-8.")))
        }
    }
}

pub(crate) fn unreadable(path: &Path, error: &io::Error) -> Failure {
    Failure::invalid(format!("Cannot read `{}`: {error}.", path.display()))
}

/// `path` with a leading `~` replaced by the home folder.
pub(crate) fn expand_home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_bytes(bytes: &[u8]) -> Result<Settings, Failure> {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, bytes).unwrap();
        parse(file.path())
    }

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let clean = "trusted = [\"~/café\"]\n[agents.codex]\nmodel = '''\na\nb'''\n";
        let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
        let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let expected = parse_bytes(clean.as_bytes()).unwrap();
        assert_eq!(parse_bytes(windows.as_bytes()).unwrap(), expected);
        assert_eq!(parse_bytes(&utf16).unwrap(), expected);
    }

    #[test]
    fn an_error_names_the_line_and_the_nearest_key() {
        let message = parse_bytes(b"\r\n[agents.codex]\r\ncomand = []").unwrap_err().message;
        assert!(
            message.contains("line 3") && message.ends_with("Did you mean `command`?"),
            "{message}"
        );
        let message = parse_bytes(b"\ntrusted = [\"caf\xe9\"]").unwrap_err().message;
        assert!(message.contains("line 2: not UTF-8"), "{message}");
    }
}
