//! Finding an agent's program, also from an editor that was started with a bare PATH.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use agentabi_testkit::{Client, Home};
use serde_json::json;

use crate::support::*;

fn write_program(home: &Home, path: impl AsRef<Path>, content: &str) {
    fs::set_permissions(home.write(path, content), Permissions::from_mode(0o755)).unwrap();
}

/// A home whose agent is `command`. Only a login shell finds the programs in ~/bin, and the one
/// called `launcher` plays the agent.
fn home_with_launcher(command: &str) -> Home {
    let home = home_saying("found");
    let replay = home.settings()["agents"]["mine"]["command"].take();
    let launcher = format!("#!/bin/sh\nexec {} {}\n", replay[0], replay[1]);
    write_program(&home, "bin/launcher", &launcher);
    home.write(".profile", "echo Welcome\nPATH=$HOME/bin:/usr/bin:/bin\n");
    home.configure(json!({"agents": {"mine": {"command": [command]}}}));
    home
}

#[test]
fn a_missing_program_is_named_with_its_setting() {
    let home = home_with_launcher("no-such-agent");
    let mut client = Client::start(&home);
    assert_failed(&checked(client.run(go())), "not_installed", &["no-such-agent", "agents.mine"]);
}

#[test]
fn a_program_is_found_through_the_login_shell() {
    assert_ended(&run_in(&home_with_launcher("launcher"), go()), "success", "found");
}

#[test]
fn an_interpreter_is_found_through_the_login_shell_or_named() {
    let home = home_with_launcher("");
    let script = home.path.join("script");
    home.configure(json!({"agents": {"mine": {"command": [script]}}}));
    write_program(&home, &script, "#!/usr/bin/env launcher\n");
    assert_ended(&run_in(&home, go()), "success", "found");
    write_program(&home, &script, "#!/usr/bin/env no-such-node\n");
    assert_failed(&run_in(&home, go()), "not_installed", &["no-such-node"]);
}

#[test]
fn the_login_shell_is_asked_only_after_a_miss_and_cannot_hang_the_run() {
    let home = home_saying("ok");
    home.write(".profile", "touch ~/asked; sleep 300\n");
    assert_ended(&run_in(&home, go()), "success", "ok");
    assert!(!home.path.join("asked").exists());
    home.configure(json!({"agents": {"mine": {"command": ["no-such-agent"]}}}));
    assert_failed(&run_in(&home, go()), "not_installed", &["no-such-agent"]);
}

#[test]
fn agents_lists_what_can_run_and_why_the_rest_cannot() {
    let home = home_saying("ok");
    uninstall_agents(&home);
    home.replay("codex", json!([{"version": "codex-cli 998.1.2"}]));
    let agents = Client::start(&home).request("agentabi/agents", json!({}));
    let agent = |id: &str| list(&agents["agents"]).iter().find(|agent| agent["id"] == id).unwrap();
    assert_eq!(agent("mine")["available"], true);
    assert_eq!(agent("pi")["available"], false);
    assert_mentions(text(&agent("pi")["problem"]), &["/no/such/agent"]);
    assert_eq!(agent("codex")["version"], "998.1.2");
    let providers = list(&agent("codex")["providers"]).iter();
    let chain = providers.map(|it| (text(&it["kind"]), text(&it["capabilities"]["transport"])));
    assert_eq!(chain.collect::<Vec<_>>(), [("native", "subprocess"), ("sdk", "sdk")]);
}
