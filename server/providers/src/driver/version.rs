//! Asks a program for its version, once for each build of it. No run ever waits for this.

use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, SystemTime};

use dashmap::DashMap;
use tokio::sync::OnceCell;

const TIME_LIMIT: Duration = Duration::from_secs(15);

type Key = (Vec<PathBuf>, Option<SystemTime>);

pub(super) async fn probe(mut command: Command) -> Option<String> {
    static VERSIONS: LazyLock<DashMap<Key, Arc<OnceCell<String>>>> = LazyLock::new(DashMap::new);
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    let built = std::fs::metadata(command.get_program()).and_then(|file| file.modified()).ok();
    let cell = VERSIONS.entry((words.map(PathBuf::from).collect(), built)).or_default().clone();
    // Away from any repository, whose files could otherwise have a say.
    command
        .arg("--version")
        .current_dir(std::env::home_dir().filter(|it| it.is_dir()).unwrap_or("/".into()));
    let ask = async || {
        let output = agentabi_process::capture(command, TIME_LIMIT).await.map_err(drop)?;
        let version = find(&output.stdout).or_else(|| find(&output.stderr));
        version.filter(|_| output.succeeded()).ok_or(())
    };
    cell.get_or_try_init(ask).await.ok().cloned()
}

fn find(text: &str) -> Option<String> {
    let mut words = text.split_whitespace().map(|word| word.trim_start_matches('v'));
    words.find(|word| numbers(word).len() > 1).map(str::to_owned)
}

fn numbers(version: &str) -> Vec<u64> {
    version.split(['.', '-', '+']).map_while(|part| part.parse().ok()).collect()
}

pub(super) fn is_older(version: &str, than: &str) -> bool {
    numbers(version) < numbers(than)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_is_found_among_other_words() {
        assert_eq!(find("2.1.358 (Claude Code)").unwrap(), "2.1.358");
        assert_eq!(find("codex-cli v0.177.4-alpha.1\n").unwrap(), "0.177.4-alpha.1");
        assert_eq!(find("error 42"), None);
    }

    #[test]
    fn versions_compare_as_numbers() {
        assert!(
            is_older("0.99.0", "0.177.0") && !is_older("2.1.0", "2.1.0") && !is_older("1.0", "")
        );
    }
}
