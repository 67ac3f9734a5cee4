//! OpenCode 1.19 and Droid 0.215 ask about the programs that a command names, so `> file`, which
//! names none, would empty the file unasked. A shell script stops such a command before it runs.

use std::path::PathBuf;

use agentabi_ir::Failure;

use crate::driver::Launch;

const CHECK: &str = include_str!("redirects.sh");

/// A shell, called as `shell -c COMMAND`, that checks the command and passes it to `real`.
pub(in crate::agents) fn shell(launch: &mut Launch<'_>, real: &str) -> Result<PathBuf, Failure> {
    let name = real.rsplit('/').next().unwrap_or(real);
    let script = format!("{CHECK}check \"$2\"\nexec {} \"$@\"\n", quoted(real));
    let path = launch.file(name, script)?;
    #[cfg(unix)]
    std::fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o700))
        .map_err(|error| Failure::other(format!("Cannot prepare the agent's shell: {error}.")))?;
    Ok(path)
}

/// The command line of a hook that checks the `command` in the JSON on its stdin.
pub(in crate::agents) fn hook(launch: &mut Launch<'_>) -> Result<String, Failure> {
    let command = r#"sed -E 's/.*"command":"(([^"\\]|\\.)*)".*/\1/'"#;
    let path = launch.file("redirects.sh", format!("{CHECK}check \"$({command})\"\n"))?;
    Ok(format!("sh {}", quoted(&path.to_string_lossy())))
}

fn quoted(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

#[cfg(all(test, unix))]
mod tests {
    use std::process::Command;

    use super::CHECK;

    fn passes(command: &str) -> bool {
        let script = format!("{CHECK}check \"$0\"");
        Command::new("sh").args(["-c", &script, command]).output().unwrap().status.success()
    }

    #[test]
    fn a_redirection_needs_a_program_in_front() {
        for command in
            ["ls", "cd a", "make 2>&1", "cd a && X=1 ./b >c", "cat <<E >a\nb\nE", "true; >a"]
        {
            assert!(passes(command), "{command}");
        }
        for command in
            [">a", " 2> a", "X=1 >a", "cd . >a", "export X=1 >a", "\n>a", "(>a)", "X='a b ' >a"]
        {
            assert!(!passes(command), "{command}");
        }
    }
}
