//! Runs that do not end well.

use std::fs;

use agentabi_ir::{ErrorKind, Level, Status};
use agentabi_providers::Session;
use agentabi_testkit::{Reply, eventually};
use futures::StreamExt;

use crate::rig::Rig;

pub async fn model_error(rig: &Rig) {
    rig.model.play([Reply::error(400, "the model broke")]);
    let outcome = rig.run(rig.task("hi", Level::Default)).await;

    rig.assert_ended(&outcome, Status::Error);
    assert!(outcome.result.error.as_ref().unwrap().contains("the model broke"), "{outcome:#?}");
    assert_eq!((outcome.result.error_kind, &*outcome.result.result_text), (None, ""));
}

pub async fn bad_login(rig: &Rig) {
    rig.model.play([Reply::error(401, "Incorrect API key provided")]);
    let outcome = rig.run(rig.task("hi", Level::Default)).await;

    rig.assert_ended(&outcome, Status::Error);
    assert_eq!(outcome.result.error_kind, Some(ErrorKind::Auth), "{outcome:#?}");
    let remedy = if rig.agent == "qwen" { "Sign in" } else { "Run `" };
    assert!(outcome.result.error.unwrap().contains(remedy));
}

pub async fn cancel(rig: &Rig) {
    // A sandbox may renumber processes, so the command is known by its argument.
    let seconds = format!("600.{}", rig.model.port());
    rig.model.play([Reply::shell(format!("touch started; tail -f -s {seconds} /dev/null"))]);
    let mut run = Session::on(rig.registry.clone()).stream(rig.task("wait", Level::FullAuto));
    let controls = run.controls();
    let events = tokio::spawn(async move {
        let mut fold = agentabi_ir::Fold::default();
        while let Some(batch) = run.next().await {
            batch.iter().for_each(|event| fold.push(event));
        }
        fold.finish(0)
    });
    eventually("the command runs", || rig.path("started").exists() && is_running(&seconds));
    controls.cancel();

    let result = events.await.unwrap();
    assert_eq!((result.status, result.provider), (Status::Cancelled, rig.kind));
    eventually("the command has ended", || !is_running(&seconds));
    assert_nothing_left(rig);
}

pub async fn timeout(rig: &Rig) {
    rig.model.play([Reply::held("Thinking", " for ever")]);
    let mut task = rig.task("hi", Level::Default);
    task.timeout = Some(2.0);
    let outcome = rig.run(task).await;

    assert_eq!(outcome.result.status, Status::ErrorTimeout, "{outcome:#?}");
    assert_nothing_left(rig);
}

fn assert_nothing_left(rig: &Rig) {
    let in_project = |process: &fs::DirEntry| {
        fs::read_link(process.path().join("cwd")).is_ok_and(|cwd| cwd == rig.home.project)
    };
    eventually("no process is left in the project", || !processes().any(|p| in_project(&p)));
}

fn is_running(argument: &str) -> bool {
    let command_line = |process: fs::DirEntry| fs::read(process.path().join("cmdline")).ok();
    let has_argument = |line: Vec<u8>| line.split(|&b| b == 0).any(|a| a == argument.as_bytes());
    processes().filter_map(command_line).any(has_argument)
}

fn processes() -> impl Iterator<Item = fs::DirEntry> {
    fs::read_dir("/proc").unwrap().flatten()
}
