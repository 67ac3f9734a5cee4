//! Any prompt reaches the agent whole, and never through its arguments.

use agentabi_testkit::{AGENTS, Home};
use serde_json::json;

use crate::support::*;

#[test]
fn awkward_prompts_arrive_unchanged() {
    let home = home_saying("ok");
    for prompt in ["--help", "a & \"%PATH%\" $(id)\nb", &"é🦀 word\n".repeat(MIB / 4)] {
        assert_ended(&run_in(&home, json!({"prompt": prompt})), "success", "ok");
        assert!(last_task(&home)["prompt"] == prompt, "{prompt:.20} was changed");
    }
}

#[test]
fn no_agent_gets_the_prompt_or_a_key_in_its_arguments() {
    for (agent, _) in AGENTS {
        let home = Home::without_model();
        play(&home, agent, json!([]));
        let params = json!({
            "prompt": "-private words",
            "agent": agent,
            "prefer": "native",
            "permissions": {"level": "full_auto"},
            "env": {"SOME_KEY": "private key"},
        });
        let run = run_in(&home, params);
        let starts = starts(&home);
        assert_eq!(starts.len(), 1, "a prompt runs once: {}", run.result);
        assert!(!starts[0]["args"].to_string().contains("private"), "{}", starts[0]["args"]);
        assert_mentions(text(&starts[0]["input"]), &["-private words"]);
        assert_eq!(starts[0]["env"]["SOME_KEY"], "private key");
    }
}

#[test]
fn an_agent_that_never_reads_a_large_prompt_cannot_hang_the_run() {
    let home = home_saying("");
    home.replay("mine", json!([say("deaf"), {"exit": 1}]));
    assert_ended(&run_in(&home, json!({"prompt": "x ".repeat(MIB)})), "error", "deaf");
}

#[test]
fn a_working_directory_that_is_missing_is_named() {
    let home = home_saying("ok");
    let run = run_in(&home, json!({"prompt": "go", "working_dir": home.project.join("gone")}));
    assert_failed(&run, "invalid", &["gone"]);
}
