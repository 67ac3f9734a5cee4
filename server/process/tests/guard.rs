#![cfg(unix)]

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use agentabi_process::{Child, Line, LookupError, Program, capture, shell};

/// Ignores SIGTERM, as does its orphaned grandchild in another session. Prints both ids.
const STUBBORN: &str = r#"trap '' TERM
    (perl -MPOSIX -e '$| = 1; setsid; print "$ARGV[0] $$\n"; sleep 600' $$ &)
    exec sleep 600"#;
const NO_LIMIT: Duration = Duration::MAX;

fn sh(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script]);
    command
}

async fn next_lines(child: &mut Child) -> Option<Vec<String>> {
    let lines = child.lines().await?.map(|line| match line {
        Line::Whole(bytes) => String::from_utf8_lossy(bytes).into_owned(),
        Line::TooLong => "too long".to_owned(),
    });
    Some(lines.collect())
}

async fn all_lines(child: &mut Child) -> Vec<String> {
    let mut all = Vec::new();
    while let Some(lines) = next_lines(child).await {
        all.extend(lines);
    }
    all
}

fn living(ids: &str) -> usize {
    // SAFETY: signal 0 only checks that the process exists.
    ids.split(' ').filter(|id| unsafe { libc::kill(id.parse().unwrap(), 0) } == 0).count()
}

async fn until_gone(ids: &str) {
    for _ in 0..3000 {
        if living(ids) == 0 {
            return;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("still running: {ids}");
}

async fn stubborn() -> (Child, String) {
    let mut child = Child::spawn(sh(STUBBORN)).unwrap();
    let ids = next_lines(&mut child).await.unwrap().remove(0);
    assert_eq!(living(&ids), 2);
    (child, ids)
}

/// Runs one of these tests again as a process of its own, in which `is_inner` is true.
fn inner(test: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([test, "--exact", "--nocapture"]).env("INNER_TEST", "1");
    command
}

fn is_inner() -> bool {
    std::env::var_os("INNER_TEST").is_some()
}

fn script(path: &Path, text: &str) {
    std::fs::write(path, text).unwrap();
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755)).unwrap();
}

#[tokio::test]
async fn ending_a_child_leaves_nothing() {
    let (child, ids) = stubborn().await;
    child.end_all().await;
    assert_eq!(living(&ids), 0);
}

#[tokio::test]
async fn dropping_a_child_leaves_nothing() {
    let (child, ids) = stubborn().await;
    drop(child);
    until_gone(&ids).await;
}

#[tokio::test]
async fn killing_the_owner_leaves_nothing() {
    if is_inner() {
        let (_first, first) = stubborn().await;
        let (_second, second) = stubborn().await;
        eprintln!("{first} {second}");
        return std::future::pending().await;
    }
    let mut owner = inner("killing_the_owner_leaves_nothing");
    let mut owner = owner.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let ids = BufReader::new(owner.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    assert_eq!(living(&ids), 4);
    owner.kill().unwrap();
    owner.wait().unwrap();
    until_gone(&ids).await;
}

#[tokio::test]
async fn sigterm_comes_before_sigkill() {
    let script = "trap 'echo tidied >&2; exit 7' TERM; sleep 600 & echo ready; wait";
    let mut child = Child::spawn(sh(script)).unwrap();
    next_lines(&mut child).await;
    let exit = child.end_all().await;
    assert_eq!((exit.status.unwrap().code(), exit.stderr.as_str()), (Some(7), "tidied\n"));
}

#[tokio::test]
async fn output_ends_with_the_program_while_its_child_holds_the_pipe() {
    let script = "trap '' TERM; (sleep 1.4; echo late; sleep 600) & echo $!; printf last; exit 3";
    let mut child = Child::spawn(sh(script)).unwrap();
    let lines = all_lines(&mut child).await;
    assert_eq!(lines[1..], ["last"]);
    assert_eq!(child.end().await.status.unwrap().code(), Some(3));
    until_gone(&lines[0]).await;
}

#[tokio::test]
async fn floods_in_both_directions_do_not_deadlock() {
    let script = "head -c 30000000 /dev/zero >&2; echo end >&2
        head -c 100000000 /dev/zero; echo; wc -c";
    let mut child = Child::spawn(sh(script)).unwrap();
    child.write(vec![b'x'; 3_000_000]);
    child.close_input();
    let lines = all_lines(&mut child).await;
    assert_eq!([&lines[0], lines[1].trim()], ["too long", "3000000"]);
    let stderr = child.end().await.stderr;
    assert!(stderr.starts_with('…') && stderr.ends_with("end\n") && stderr.len() < 10_000);
}

#[tokio::test]
async fn a_missing_program_is_an_error() {
    let error = Child::spawn(Command::new("/no/such/program")).err().unwrap();
    assert_eq!(error.kind(), std::io::ErrorKind::NotFound);
}

#[tokio::test]
async fn a_shell_command_reports_both_streams_in_order() {
    let output = capture(shell("echo a; echo b >&2; echo c; exit 2"), NO_LIMIT).await.unwrap();
    assert_eq!((output.status.unwrap().code(), output.stdout.as_str()), (Some(2), "a\nb\nc\n"));
}

#[tokio::test]
async fn a_shell_command_is_bounded_in_time_and_output() {
    let output = capture(shell("yes"), Duration::from_millis(300)).await.unwrap();
    assert!(output.status.is_none() && output.stdout.len() < 300_000);
}

#[tokio::test]
async fn a_missing_interpreter_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let agent = folder.path().join("agent");
    script(&agent, "#!/usr/bin/env -S no-such-node --flag\n");
    let error = Program::find("agent", Some(folder.path().as_os_str())).await.unwrap_err();
    let interpreter = "no-such-node".to_owned();
    assert_eq!(error, LookupError::Interpreter { script: agent, interpreter });
}

#[tokio::test]
async fn the_login_shell_supplies_a_program_and_its_interpreter() {
    if is_inner() {
        let program = Program::find("agent", None).await.unwrap();
        let output = capture(program.command([("WORD", "found")]), NO_LIMIT).await.unwrap();
        assert_eq!(output.stdout, "found\n");
        let planted = Program::find("planted", None).await;
        return assert_eq!(planted, Err(LookupError::Program("planted".to_owned())));
    }
    let (tools, project) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let login = tools.path().join("login");
    script(&tools.path().join("agent"), "#!/usr/bin/env own-node\n");
    script(&tools.path().join("own-node"), "#!/bin/sh\necho $WORD\n");
    script(&project.path().join("planted"), "#!/bin/sh\n");
    let tools = tools.path().display();
    script(&login, &format!("#!/bin/sh\nprintf welcome\nexport PATH={tools}\neval \"$4\"\n"));
    let mut test = inner("the_login_shell_supplies_a_program_and_its_interpreter");
    test.env("PATH", ".:").env("SHELL", login).current_dir(&project);
    let output = capture(test, NO_LIMIT).await.unwrap();
    assert!(output.stdout.contains("1 passed"), "{output:?}");
}
