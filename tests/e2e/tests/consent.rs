//! The questions that an editor is asked once, with the real Claude Code.

use agentabi_testkit::{Client, Finished, Home, Model, Reply};
use serde_json::json;

fn editor(home: &Home) -> Client {
    let capabilities = json!({"experimental": {"agentabi": {"asks_trust": true}}});
    let mut client = Client::start_with(home, json!({"capabilities": capabilities}));
    client.grants_requests = false;
    client
}

/// Runs a prompt in a new editor. `reply` is words of the one question expected, and its answer.
fn run(home: &Home, model: &Model, reply: Option<(&str, Option<&str>)>) -> Finished {
    let (mut client, turns_before) = (editor(home), model.turns().len());
    let started = client.start_run(json!({"prompt": "hi", "agent": "claude", "interactive": true}));
    if let Some((words, choice)) = reply {
        let question = client
            .wait_for("a question", |message| message["method"] == "window/showMessageRequest");
        assert!(question["params"]["message"].as_str().unwrap().contains(words), "{question}");
        assert_eq!(model.turns().len(), turns_before, "the prompt went before the answer");
        client.send(
            json!({"id": question["id"], "result": choice.map(|title| json!({"title": title}))}),
        );
    }
    client.finish(&started)
}

#[test]
fn a_key_that_would_override_a_subscription_is_asked_about_once() {
    let model = Model::start([Reply::text("ok")]);
    let mut home = Home::new(&model);
    home.env.insert("CLAUDE_CODE_OAUTH_TOKEN".into(), "dummy".into());

    let dismissed = run(&home, &model, Some(("ANTHROPIC_API_KEY", None)));
    assert_eq!((&dismissed.result["status"], model.turns().len()), (&json!("error"), 0));
    let chosen = run(&home, &model, Some(("ANTHROPIC_API_KEY", Some("The subscription"))));
    assert_eq!((&chosen.result["payer"], &*chosen.text()), (&json!("subscription"), "ok"));
    assert_eq!(run(&home, &model, None).result["payer"], "subscription");

    assert!(home.agentabi().args(["doctor", "--forget-payer"]).output().unwrap().status.success());
    let by_key = run(&home, &model, Some(("ANTHROPIC_API_KEY", Some("The API key"))));
    assert_eq!(by_key.result["payer"], "api_key");
}

#[test]
fn a_repositorys_hook_runs_only_once_the_folder_is_trusted() {
    let model = Model::start([Reply::text("ok")]);
    let home = Home::new(&model);
    let hooks = json!({"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]}});
    home.write(home.project.join(".claude/settings.json"), hooks.to_string());
    let marker = home.project.join("hooked");

    assert_eq!(
        run(&home, &model, Some((".claude/settings.json", Some("Do not trust")))).text(),
        "ok"
    );
    assert!(!marker.exists());
    assert_eq!(run(&home, &model, Some(("trust", Some("Trust this folder")))).text(), "ok");
    assert!(marker.exists());
    assert_eq!(run(&home, &model, None).text(), "ok");
}
