//! `agentabi run`: its streams and its exit codes.

use std::fs::File;
use std::process::{Output, Stdio};

use agentabi_testkit::Home;
use agentabi_testkit::process::signal;
use serde_json::json;

use crate::orphans::{stubborn_home, stubborn_pids};
use crate::support::*;

struct Printed {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl From<Output> for Printed {
    fn from(output: Output) -> Self {
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        Self { code: output.status.code(), stdout, stderr }
    }
}

fn agentabi(home: &Home, arguments: &[&str]) -> Printed {
    home.agentabi().args(arguments).output().unwrap().into()
}

fn working_home() -> Home {
    home_playing(json!([
        use_tool("t", "make all"),
        {"line": {"type": "tool_result", "tool_use_id": "t", "content": "built"}},
        say("Built."),
        end(),
    ]))
}

#[test]
fn the_answer_goes_to_stdout_and_activity_to_stderr() {
    let printed = agentabi(&working_home(), &["run", "go"]);
    assert_eq!((printed.code, &*printed.stdout), (Some(0), "Built.\n"));
    assert_mentions(&printed.stderr, &["make all"]);
}

#[test]
fn json_prints_one_event_a_line_and_then_the_result() {
    let lines = json_lines(agentabi(&working_home(), &["run", "--json", "go"]).stdout.as_bytes());
    let (result, events) = lines.split_last().unwrap();
    assert_eq!(
        [&result["type"], &result["status"], &result["result_text"]],
        ["result", "success", "Built."]
    );
    assert!(events.contains(&json!({"type": "message_delta", "text": "Built."})));
}

#[test]
fn a_dash_reads_the_prompt_from_stdin_as_people_save_it() {
    let home = home_saying("ok");
    let prompts = ["café\nnext\n", "\u{feff}café\r\nnext\r\n"].map(|saved| {
        let prompt = File::open(home.write("prompt.md", saved)).unwrap();
        assert!(
            home.agentabi().args(["run", "-"]).stdin(prompt).output().unwrap().status.success()
        );
        last_prompt(&home)
    });
    assert_eq!(prompts.each_ref().map(|prompt| prompt.trim_end()), ["café\nnext"; 2]);
}

#[test]
fn a_failed_run_exits_1_with_its_text_and_cause() {
    let home = home_playing(json!([say("so far"), {"stderr": "out of cheese"}, {"exit": 3}]));
    let printed = agentabi(&home, &["run", "go"]);
    assert_eq!((printed.code, printed.stdout.trim_end()), (Some(1), "so far"));
    assert_mentions(&printed.stderr, &["out of cheese"]);
}

#[test]
fn wrong_usage_exits_2() {
    let home = home_saying("ok");
    for arguments in
        [&["run"][..], &["run", "--prefer", "both", "go"], &["run", "--nope", "go"], &["nope"]]
    {
        let printed = agentabi(&home, arguments);
        assert_eq!((printed.code, &*printed.stdout), (Some(2), ""), "{arguments:?}");
    }
}

#[test]
fn a_time_out_exits_124() {
    let home = home_playing(json!(["hang"]));
    assert_eq!(agentabi(&home, &["run", "--timeout", "0.5", "go"]).code, Some(124));
}

#[test]
fn ctrl_c_exits_130_and_leaves_nothing() {
    let home = stubborn_home();
    let mut command = home.agentabi();
    command.args(["run", "--json", "dig in"]).stdout(Stdio::piped());
    let running = command.spawn().unwrap();
    let pids = stubborn_pids(&home);
    signal(running.id(), libc::SIGINT);
    let printed = Printed::from(running.wait_with_output().unwrap());
    assert_eq!(printed.code, Some(130));
    assert_eq!(json_lines(printed.stdout.as_bytes()).pop().unwrap()["status"], "cancelled");
    pids.into_iter().for_each(wait_until_dead);
}

#[test]
fn a_reader_that_goes_away_stops_the_run_without_a_panic() {
    let home =
        home_playing(json!([{"repeat": {"times": 30_000, "every_ms": 10, "steps": [say("x\n")]}}]));
    let mut command = home.agentabi();
    command.args(["run", "go"]).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut running = command.spawn().unwrap();
    running.stdout = None;
    agentabi_testkit::eventually("the command ends", || running.try_wait().unwrap().is_some());
    assert!(!Printed::from(running.wait_with_output().unwrap()).stderr.contains("panicked"));
}

#[test]
fn escape_sequences_from_an_agent_never_reach_the_terminal() {
    let hostile = "a\u{1b}]0;title\u{7}b\u{1b}[2Jc\u{9b}31md";
    let home = home_playing(json!([
        use_tool("t", hostile),
        {"line": {"type": "notice", "text": hostile}},
        say(hostile),
        {"stderr": hostile},
        {"exit": 1},
    ]));
    for arguments in [&["run", hostile][..], &["run", "--tree", "go"], &["history"]] {
        let Printed { stdout, stderr, .. } = agentabi(&home, arguments);
        assert!(!stdout.is_empty());
        assert!(!(stdout + &stderr).contains(['\u{1b}', '\u{7}', '\u{9b}']), "{arguments:?}");
    }
}
