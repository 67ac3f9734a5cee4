//! What only a two-way provider can do.

use std::sync::Arc;

use agentabi_ir::{Answer, Decision, Event, Level, Payer, Status};
use agentabi_providers::Registry;
use agentabi_providers::tools::summarize;
use agentabi_testkit::{Reply, eventually};

use crate::rig::{Rig, calling, watch};

pub async fn approvals(rig: &Rig) {
    let file = rig.write("a.txt", "one\ntwo\n");
    let repeated = "touch first\necho again >> log.txt";
    let [always, denied] = [repeated, "touch denied.txt"].map(|it| calling(rig.command(it)));
    let edit = rig.edit("a.txt", "two", "2");
    rig.model.play([
        Reply::read(&file),
        edit,
        always.clone(),
        always.clone(),
        denied,
        Reply::text("Done."),
    ]);
    let mut task = rig.task("work", Level::Default);
    task.interactive = true;
    let mut choices = [Decision::Allow, Decision::AllowAlways, Decision::Deny].into_iter();
    let answer = |event: &Event, controls: &agentabi_providers::Controls| {
        if let Event::PermissionRequest(request) = event {
            let (request_id, choice) = (request.request_id.clone(), choices.next());
            let message = (choice == Some(Decision::Deny)).then(|| "reason-marker".to_owned());
            controls.answer(Answer { request_id, choice, message, answers: None });
        }
    };
    let outcome = rig.watch(task.clone(), answer).await;

    rig.assert_ended(&outcome, Status::Success);
    let [edit, command, _] = outcome.requests()[..] else { panic!("expected three: {outcome:#?}") };
    assert!(edit.diff.as_ref().is_some_and(|it| it.contains(" one\n-two\n+2\n")), "{edit:#?}");
    let shown = summarize(&command.tool_name, &command.tool_input).subject.unwrap();
    assert!(shown.contains(repeated) && command.always.is_some(), "{command:#?}");
    assert_eq!(rig.read("a.txt").as_deref(), Some("one\n2\n"));
    assert_eq!(rig.read("log.txt").as_deref(), Some("again\nagain\n"));
    assert_eq!(rig.files(), ["a.txt", "first", "log.txt"]);
    assert!(rig.sent().contains("reason-marker"));

    // The grant outlives the process.
    rig.model.play([always, Reply::text("Done.")]);
    let next = rig.run(outcome.follow_up(task)).await;
    rig.assert_ended(&next, Status::Success);
    assert_eq!(rig.read("log.txt").as_deref(), Some("again\nagain\nagain\n"));
}

pub async fn prepare_steer_and_follow_up(rig: &Rig) {
    // Each start of the agent leaves a line.
    let starts = rig.home.path.join("starts");
    let mut settings = (*rig.registry.settings()).clone();
    let command = settings.agents.get_mut(rig.agent).unwrap().command.as_mut().unwrap();
    let script = format!(r#"test "$1" = --version || echo >>{starts:?}; exec "$0" "$@""#);
    command.splice(..0, ["sh".to_owned(), "-c".to_owned(), script]);
    let registry = Arc::new(Registry::new(settings).keep_warm());

    let mut task = rig.task("", Level::FullAuto);
    task.interactive = true;
    registry.prepare(task.clone());
    eventually("the agent has started", || starts.exists());
    // Under load, the handshake can outlast one wait for it.
    let mut options = registry.describe(&task).await;
    for _ in 0..5 {
        if options.models.is_empty() {
            options = registry.describe(&task).await;
        }
    }
    assert!(!options.models.is_empty() && options.levels.contains(&Level::Plan), "{options:#?}");
    let payer = registry.account(&task).await.payer;
    // Nothing tells who is behind a provider of the user's own, or behind an unknown agent.
    assert_eq!(
        payer,
        if matches!(rig.agent, "codex" | "qwen") { Payer::Unknown } else { Payer::ApiKey }
    );
    assert_eq!(rig.model.requests().len(), 0);

    let wait = "until test -e go; do sleep 0.1; done; sleep 0.5";
    rig.model.play([
        Reply::shell(wait),
        Reply::text("First."),
        Reply::text("Steered.").when("steer-marker"),
    ]);
    task.prompt = "work".into();
    let steer = |event: &Event, controls: &agentabi_providers::Controls| match event {
        Event::ToolUse(_) => controls.steer("s1".into(), "steer-marker".into()),
        Event::Steer { delivered: false, .. } => _ = rig.write("go", ""),
        _ => {}
    };
    let outcome = watch(&registry, task.clone(), steer).await;

    rig.assert_ended(&outcome, Status::Success);
    let is_delivered = |event: &&Event| matches!(event, Event::Steer { delivered: true, .. });
    assert_eq!(outcome.events.iter().filter(is_delivered).count(), 1, "{outcome:#?}");
    let joins = rig.capabilities().await.supports_steering;
    assert_eq!(outcome.result.result_text, if joins { "Steered." } else { "First.\n\nSteered." });

    rig.model.play([Reply { input_tokens: 7, output_tokens: 3, ..Reply::text("Again.") }]);
    task.prompt = "more".into();
    let next = watch(&registry, outcome.follow_up(task), |_, _| {}).await;
    assert_eq!((&*next.result.result_text, next.tokens()), ("Again.", Some((7, 3))));
    assert!(rig.sent().contains("steer-marker"));
    assert_eq!(std::fs::read_to_string(&starts).unwrap(), "\n");
    registry.shutdown().await;
}
