//! The config file, and what editors lay over it.

use std::fs;

use agentabi_testkit::Client;
use serde_json::json;

use crate::support::*;

#[test]
fn the_editor_overlays_the_file_and_can_change_its_mind() {
    let home = home_saying("ok");
    home.configure(json!({"agents": {"mine": {"model": "file", "env": {"FROM_FILE": "1"}}}}));
    let model = |name: &str| json!({"agents": {"mine": {"model": name}}});
    let mut client = Client::start_with(&home, json!({"initializationOptions": model("start")}));
    for (change, expected) in [(None, "start"), (Some(model("later")), "later")] {
        if let Some(settings) = change {
            client.notify("workspace/didChangeConfiguration", json!({"settings": settings}));
        }
        client.run(go());
        assert_eq!(last_task(&home)["model"], expected);
        assert_eq!(starts(&home).pop().unwrap()["env"]["FROM_FILE"], "1");
    }
}

#[test]
fn a_config_with_a_bom_crlf_and_accents_reads_as_a_clean_one() {
    let home = home_saying("ok");
    home.configure(json!({"agents": {"mine": {"model": "modèle"}}}));
    let clean = fs::read_to_string(home.config_path()).unwrap();
    home.write(home.config_path(), format!("\u{feff}# réglages\n{clean}").replace('\n', "\r\n"));
    assert_ended(&run_in(&home, go()), "success", "ok");
    assert_eq!(last_task(&home)["model"], "modèle");
}

#[test]
fn a_misspelt_key_is_reported_with_its_line_and_mending_it_needs_no_restart() {
    let home = home_saying("ok");
    let good = fs::read_to_string(home.config_path()).unwrap();
    home.write(home.config_path(), format!("\ntrustd = []\n{good}"));
    let mut client = Client::start(&home);
    let run = checked(client.run(go()));
    assert_ended(&run, "error", "");
    assert_mentions(text(&run.result["error"]), &["config.toml", "line 2", "trustd", "trusted"]);
    home.write(home.config_path(), good);
    assert_ended(&client.run(go()), "success", "ok");
}

#[test]
fn a_folder_with_an_agents_own_code_runs_only_once_trusted() {
    let home = home_saying("ok");
    play(&home, "droid", json!([]));
    home.write(
        home.project.join(".factory/mcp.json"),
        r#"{"mcpServers":{"a":{"command":"true"}}}"#,
    );
    let params = json!({"prompt": "go", "agent": "droid", "permissions": {"level": "full_auto"}});
    let mut client = Client::start(&home);
    client.request("agentabi/prepare", json!({"agent": "droid", "interactive": true}));
    assert_failed(&client.run(params.clone()), "untrusted", &["mcp.json", "agentabi trust"]);
    assert!(starts(&home).is_empty());
    assert!(home.agentabi().arg("trust").output().unwrap().status.success());
    client.run(params);
    assert!(!starts(&home).is_empty());
}
