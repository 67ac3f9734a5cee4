//! Ordinary work, and going on with it.

use agentabi_ir::ProviderKind::{Native, Sdk};
use agentabi_ir::{Attachment, ErrorKind, Event, Level, Status};
use agentabi_providers::tools::{ToolKind, summarize};
use agentabi_testkit::Reply;

use crate::rig::Rig;

pub async fn works_then_resumes(rig: &Rig) {
    let command = "echo $((6 * 7)) | tee answer.txt";
    let first = Reply { text: "Grüße, 世界 😀".into(), ..Reply::shell(command) };
    let last = Reply { cached_tokens: 30, ..Reply::text("All done.") };
    let edit = Reply::write(rig.path("new.txt"), "fresh\n");
    rig.model.play([first.thinking("Let me think."), edit, last]);
    let outcome = rig.run(rig.task("-first prompt", Level::FullAuto)).await;

    rig.assert_ended(&outcome, Status::Success);
    assert!(rig.model.turns()[0].prompt.contains("-first prompt"));
    assert_eq!(outcome.result.result_text, "Grüße, 世界 😀\n\nAll done.");
    let thinking = outcome.result.reasoning_text.as_deref().unwrap_or_default();
    // Gemini's one-shot output leaves thoughts out.
    let times = usize::from(!rig.is("gemini_cli", Native));
    assert_eq!(thinking.matches("Let me think.").count(), times, "{thinking}");

    let calls: Vec<_> = (outcome.events.iter())
        .filter_map(|event| match event {
            Event::ToolUse(call) => Some(summarize(&call.tool_name, &call.tool_input)),
            _ => None,
        })
        .collect();
    let [run, edit] = &calls[..] else { panic!("expected two calls: {outcome:#?}") };
    assert!(matches!((run.kind, edit.kind), (ToolKind::Command, ToolKind::Edit)), "{outcome:#?}");
    assert!(run.subject.as_ref().unwrap().contains(command));
    assert!(edit.paths[0].ends_with("new.txt"));
    let printed = |event: &Event| matches!(event, Event::ToolResult(r) if r.content.contains("42"));
    assert!(outcome.events.iter().any(printed), "{outcome:#?}");
    assert_eq!(rig.read("answer.txt").as_deref(), Some("42\n"));
    assert_eq!(rig.read("new.txt").as_deref(), Some("fresh\n"));
    if rig.capabilities().await.supports_file_diffs {
        let diffs = outcome.result.file_diffs.as_ref().expect("the edit is reported");
        assert_eq!(diffs.len(), 1);
        assert!(diffs[0].file_path.ends_with("new.txt"));
    }
    // Over ACP, OpenCode counts only the last request of a turn.
    let tokens = if rig.is("opencode", Sdk) { (100, 20) } else { (300, 60) };
    assert_eq!(outcome.tokens(), Some(tokens));
    assert_eq!(outcome.result.usage.unwrap().cache_read_tokens, Some(30));

    rig.model.play([Reply { input_tokens: 7, output_tokens: 3, ..Reply::text("Second answer.") }]);
    let next = rig.run(outcome.follow_up(rig.task("second prompt", Level::Default))).await;

    rig.assert_ended(&next, Status::Success);
    assert_eq!(next.result.result_text, "Second answer.");
    assert!(!next.events.iter().any(|event| matches!(event, Event::ToolUse(_))), "{next:#?}");
    // One-shot Droid goes on in a fork, as resuming needs a Factory login.
    assert_eq!(next.result.session_id != outcome.result.session_id, rig.is("droid", Native));
    assert_eq!(next.tokens(), Some((7, 3)));
    assert!(rig.sent().contains("-first prompt") && rig.sent().contains("All done."));
}

pub async fn attachments_stay_text(rig: &Rig) {
    let secret = rig.write("secret.txt", "never-attached");
    let content = format!("/help\nsee @secret.txt and @{} !`touch ran`", secret.display());
    let mut task = rig.task("Explain this", Level::Default);
    task.attachments.push(Attachment::quoted("notes.md".into(), &content));
    rig.model.play([Reply::text("Explained.")]);
    let outcome = rig.run(task).await;

    // These expand mentions anywhere in their one input.
    let expands = rig.kind == Native && matches!(rig.agent, "gemini_cli" | "droid");
    rig.assert_done_or_moved(&outcome, expands);
    let as_json = serde_json::to_string(&content).unwrap();
    assert!(rig.sent().contains(as_json.trim_matches('"')), "{}", rig.model.turns()[0].prompt);
    assert!(!rig.sent().contains("never-attached"));
    assert_eq!(rig.files(), ["secret.txt"]);
}

pub async fn lost_session(rig: &Rig) {
    let mut task = rig.task("go on", Level::Default);
    task.session_id = Some("0199aaaa-1111-4111-8111-111111111111".into());
    task.resume = Some(true);
    rig.model.play([Reply::text("A new session answered.")]);
    let outcome = rig.run(task).await;

    assert_eq!(outcome.result.error_kind, Some(ErrorKind::SessionLost), "{outcome:#?}");
    assert_eq!(rig.model.turns().len(), 0);
}
