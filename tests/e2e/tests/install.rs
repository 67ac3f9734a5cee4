//! Both ways of using `cargo install` give a server that runs a task outside the checkout.

use std::path::Path;
use std::process::Command;

use agentabi_testkit::{Client, Home, paths};
use serde_json::json;

#[track_caller]
fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn install_and_run(source: &[&str]) {
    let home = Home::without_model();
    let root = home.path.join("installed");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["install", "--locked", "--debug"]).args(source).arg("--root").arg(&root);
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    // Shares the compiled libraries, but not the program: installing moves that away.
    cargo.env("CARGO_BUILD_BUILD_DIR", target);
    succeed(cargo.arg("--target-dir").arg(home.path.join("target")));

    let answer = json!({"type": "message_delta", "text": "Installed."});
    home.replay(
        "mine",
        json!([{"wait_for": ""}, {"line": answer}, {"line": {"type": "session_end"}}]),
    );
    let agentabi = || home.command(root.join("bin/agentabi"));
    assert_eq!(succeed(agentabi().args(["run", "--agent", "mine", "go"])), "Installed.\n");
    let mut client = Client::spawn(agentabi().arg("lsp"));
    client.initialize(&home.project, json!({}));
    assert_eq!(client.run(json!({"prompt": "go", "agent": "mine"})).text(), "Installed.");
}

/// Commits the checkout's present files, less what git ignores, to a new repository.
fn publish(repository: &Path) {
    let _ = std::fs::remove_dir_all(repository);
    std::fs::create_dir_all(repository).unwrap();
    let git = |line: &str| {
        let mut git = Command::new("git");
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_DIR", repository.join(".git"));
        git.env("GIT_WORK_TREE", paths::repository()).current_dir(paths::repository());
        succeed(git.args(line.split(' ')));
    };
    git("init");
    git("add --all");
    git("-c user.name=test -c user.email=test@example.invalid commit --message release");
    git("config --unset core.worktree");
}

/// One test, as both builds reuse the same target folder.
#[test]
fn from_a_path_and_from_a_git_url() {
    install_and_run(&["--path", paths::repository().join("server/agentabi").to_str().unwrap()]);

    // Always the same place, as cargo keeps a clone for every URL.
    let repository = Path::new(env!("CARGO_TARGET_TMPDIR")).join("published");
    publish(&repository);
    install_and_run(&["--git", &Client::uri(&repository), "agentabi"]);
}
