//! What a run guarantees, whatever its provider does.

use std::sync::Arc;

use agentabi_providers::ir::{Answer, Decision, ErrorKind, Event, Failure, Settings, Status, Task};
use agentabi_providers::{
    Control, Events, Feature, Inbox, Provider, Registry, Run, Session, Support,
};
use futures::{FutureExt, StreamExt, stream};
use serde_json::{Value, json};

struct Scripted(fn(Task, Inbox) -> Events);

impl Provider for Scripted {
    fn stream(&self, task: Task, inbox: Inbox) -> Events {
        self.0(task, inbox)
    }

    fn support(&self) -> Support {
        Support { features: &[Feature::Approvals, Feature::Resume], ..Support::default() }
    }
}

fn events(events: Value) -> Vec<Event> {
    serde_json::from_value(events).unwrap()
}

fn play(batch: Value) -> Events {
    stream::iter([events(batch)]).boxed()
}

fn start(chain: &[fn(Task, Inbox) -> Events], task: Task) -> Run {
    let registry = Registry::new(Settings::default());
    chain.iter().rev().for_each(|&stream| registry.register("own", Arc::new(Scripted(stream))));
    Session::on(Arc::new(registry)).stream(Task { agent: Some("own".into()), ..task })
}

fn types(events: &[Event]) -> String {
    let name = |event| json!(event)["type"].as_str().unwrap().to_owned();
    events.iter().map(name).collect::<Vec<_>>().join(" ")
}

fn text(events: &[Event]) -> String {
    events.iter().filter_map(|event| json!(event)["text"].as_str().map(str::to_owned)).collect()
}

fn ask(id: &str) -> Value {
    json!({"type": "permission_request", "request_id": id, "tool_name": "Bash", "tool_input": {"command": "make"}})
}

#[tokio::test]
async fn a_provider_that_panics_leaves_nothing_open() {
    let provider = |_, _| {
        let call =
            json!({"type": "tool_use", "tool_use_id": "t", "tool_name": "Bash", "tool_input": {}});
        play(json!([call, ask("a")])).chain(stream::once(async { panic!("broken") })).boxed()
    };
    let events = start(&[provider], Task { interactive: true, ..Task::new("go") }).concat().await;
    assert_eq!(
        types(&events),
        "session_start tool_use permission_request permission_response tool_result error session_end"
    );
}

#[tokio::test]
async fn a_cancel_gets_through_a_flood_that_nobody_reads() {
    let flood = |_, _| stream::repeat(vec![Event::notice("again")]).boxed();
    let mut run = start(&[flood], Task::new("go"));
    run.next().await;
    run.controls().cancel();
    assert_eq!(json!(run.concat().await.last())["status"], "cancelled");
}

#[tokio::test]
async fn a_steer_that_cannot_join_is_the_next_turn_of_the_same_session() {
    let provider = |task: Task, _| {
        play(json!([
            {"type": "message_delta", "text": format!("{} in {:?}", task.prompt, task.session_id)},
            {"type": "usage", "usage": {"input_tokens": 5}},
            {"type": "session_end", "session_id": "s"},
        ]))
    };
    let run = start(&[provider], Task::new("first"));
    run.controls().steer("1".into(), "second".into());
    let events = run.concat().await;
    assert_eq!(text(&events), "first in None\n\nsecond in Some(\"s\")");
    assert_eq!(json!(events[events.len() - 2])["usage"]["input_tokens"], 10);
}

#[tokio::test]
async fn allow_always_settles_the_same_request_and_the_agent_hears_only_allow() {
    let provider = |_, mut inbox: Inbox| {
        let answered = async move {
            for _ in 0..2 {
                let Control::Answer(answer) = inbox.next().await else { panic!("not an answer") };
                assert_eq!(answer.choice, Some(Decision::Allow));
            }
            vec![Event::end(Status::Success)]
        };
        play(json!([ask("a"), ask("b")])).chain(answered.into_stream()).boxed()
    };
    let mut run = start(&[provider], Task { interactive: true, ..Task::new("go") });
    run.next().await;
    let choice = Some(Decision::AllowAlways);
    run.controls().answer(Answer { request_id: "a".into(), choice, ..Answer::default() });
    let events = run.concat().await;
    assert_eq!(types(&events), "permission_response permission_response session_end");
    assert!(json!(events[0])["grant"].is_string());
}

#[tokio::test]
async fn a_failure_moves_along_the_chain_only_if_the_prompt_was_not_delivered() {
    let failing = |task: Task, inbox: Inbox| {
        if task.prompt == "undelivered" {
            inbox.report_undelivered();
        }
        stream::iter([vec![Failure::new(ErrorKind::Crashed, "died").into()]]).boxed()
    };
    let working = |_, _| play(json!([{"type": "session_end"}]));
    let moved = start(&[failing, working], Task::new("undelivered")).concat().await;
    assert_eq!(types(&moved), "notice session_start session_end");
    let failed = start(&[failing, working], Task::new("delivered")).concat().await;
    assert_eq!(types(&failed), "session_start error session_end");
}

#[tokio::test]
async fn a_provider_runs_by_itself_with_its_text_sent_once() {
    let provider = Scripted(|_, _| {
        play(json!([
            {"type": "message_delta", "text": "a"},
            {"type": "message_end", "text": "a"},
            {"type": "message_end", "text": "b"},
            {"type": "session_end"},
        ]))
    });
    assert_eq!(provider.run(Task::new("go")).await.result_text, "a\n\nb");
}
