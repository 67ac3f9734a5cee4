//! `agentabi round`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use agentabi_testkit::{Home, eventually, process::signal};
use serde_json::{Value, json};

use crate::review::{read, write};
use crate::rounds::{copies, home_with};
use crate::support::*;

/// One round for each list of agents.
fn plan(head: &str, rounds: &[&[&str]]) -> String {
    let task = |agent: &&str| format!("[[round.task]]\nagent = '{agent}'\nprompt = 'go'\n");
    let round =
        |agents: &&[&str]| format!("[[round]]\n{}", agents.iter().map(task).collect::<String>());
    format!("{head}\n{}", rounds.iter().map(round).collect::<String>())
}

/// The exit code, stdout and stderr of running plan.toml.
fn run_plan(home: &Home, options: &[&str]) -> (i32, String, String) {
    let output =
        home.agentabi().args(["round", "plan.toml", "--no-notify"]).args(options).output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code().unwrap(), stdout, stderr)
}

fn trust(home: &Home) {
    home.configure(json!({"trusted": [home.project]}));
}

#[test]
fn each_round_is_merged_for_the_next_and_every_ending_is_notified() {
    let home = home_with(&[
        ("left", "echo left >l"),
        ("right", "echo right >r"),
        ("join", "cat l r >both"),
    ]);
    write(&home, "plan.toml", &plan("", &[&["left", "right"], &["join"]]));
    let notified = home.path.join("notified");
    for program in ["notify-send", "osascript"] {
        let script =
            format!("#!/bin/sh\nfor last; do :; done; echo \"$last\" >>'{}'\n", notified.display());
        fs::set_permissions(
            home.write(format!("bin/{program}"), script),
            fs::Permissions::from_mode(0o755),
        )
        .unwrap();
    }
    let path = format!("{}/bin:{}", home.path.display(), home.env["PATH"]);
    let options = ["round", "plan.toml", "--json", "--level", "accept_edits", "--env", "MARK=1"];
    let output = home.agentabi().args(options).env("PATH", path).output().unwrap();

    assert!(output.status.success(), "{output:?}");
    assert_eq!(read(&home, "both"), "left\nright\n");
    assert_eq!(last_task(&home)["permissions"]["level"], "accept_edits");
    assert_eq!(starts(&home)[0]["env"]["MARK"], "1");
    let summary: Value = serde_json::from_slice(&output.stdout).unwrap();
    let join = &summary["rounds"][1]["results"][0];
    assert_eq!(
        [&summary["success"], &join["merged"], &join["result_text"]],
        [&json!(true), &json!(true), &json!("join")]
    );
    let mut notified: Vec<_> =
        fs::read_to_string(notified).unwrap().lines().map(str::to_owned).collect();
    notified.sort();
    assert_eq!(
        notified,
        [
            "Round 1, left: done",
            "Round 1, right: done",
            "Round 1: merged",
            "Round 2, join: done",
            "Round 2: merged"
        ]
    );
    assert!(copies(&home).is_empty());
    assert!(home.agentabi().arg("undo").output().unwrap().status.success());
    assert_eq!([read(&home, "both"), read(&home, "l")], ["(missing)", "left\n"]);
}

#[test]
fn a_failed_check_stops_the_plan_and_only_that_task_is_repeated() {
    let home =
        home_with(&[("good", "echo >good"), ("bad", "echo >broken"), ("later", "echo >later")]);
    write(
        &home,
        "plan.toml",
        &plan("check = 'echo checked; test ! -e broken'", &[&["good", "bad"], &["later"]]),
    );
    let (code, _, stderr) = run_plan(&home, &[]);
    assert_eq!((code, starts(&home).len()), (2, 0));
    assert_mentions(&stderr, &["not trusted", "agentabi trust", "test ! -e broken"]);

    trust(&home);
    let (code, table, stderr) = run_plan(&home, &[]);
    assert_eq!((code, starts(&home).len(), &*read(&home, "good")), (1, 2, "(missing)"));
    assert_mentions(&table, &["Round 1  good  done   1 file changed (+1 −0)  passed  no"]);
    assert_mentions(&stderr, &["bad: check failed", "  checked"]);

    play(&home, "bad", json!([end()]));
    assert_eq!((run_plan(&home, &[]).0, starts(&home).len()), (0, 4));
    assert_eq!(
        ["good", "broken", "later"].map(|name| read(&home, name)),
        ["\n", "(missing)", "\n"]
    );
}

#[test]
fn a_conflict_stops_the_plan_with_nothing_of_that_task_merged() {
    let home = home_with(&[("one", "echo one >>a"), ("two", "echo two | tee b >>a")]);
    write(&home, "plan.toml", &plan("", &[&["one", "two"]]));
    for _ in 0..2 {
        let (code, table, stderr) = run_plan(&home, &[]);
        assert_eq!((code, starts(&home).len()), (1, 2));
        assert_mentions(&(table + &stderr), &["conflict", "--redo \"two\"", "+two"]);
        assert_eq!([read(&home, "a"), read(&home, "b")], ["one\n", "(missing)"]);
    }
    assert_eq!(run_plan(&home, &["--redo", "two"]).0, 0);
    assert_eq!([read(&home, "a"), read(&home, "b")], ["one\ntwo\n", "two\n"]);
}

#[test]
fn an_interrupted_or_killed_plan_goes_on_without_repeating_finished_tasks() {
    for (sent, code) in [(libc::SIGINT, Some(130)), (libc::SIGKILL, None)] {
        let home = home_with(&[("first", "echo first >>a"), ("quick", "echo quick >>a")]);
        play(&home, "slow", json!(["hang"]));
        write(&home, "plan.toml", &plan("", &[&["first"], &["quick", "slow"]]));
        let log = home.path.join("log");
        let mut command = home.agentabi();
        command.args(["round", "plan.toml", "--no-notify"]).stdout(Stdio::null());
        let mut child = command.stderr(fs::File::create(&log).unwrap()).spawn().unwrap();
        eventually("one task is left", || {
            fs::read_to_string(&log).unwrap().contains("quick: done") && starts(&home).len() == 3
        });
        assert_mentions(&run_plan(&home, &[]).2, &["already running"]);
        signal(child.id(), sent);
        assert_eq!(child.wait().unwrap().code(), code);

        play(&home, "slow", json!([end()]));
        assert_eq!((run_plan(&home, &[]).0, starts(&home).len()), (0, 4));
        assert_eq!((&*read(&home, "a"), copies(&home)), ("first\nquick\n", vec![]));
    }
}

#[test]
fn a_time_out_has_its_own_exit_code() {
    let home = home_with(&[]);
    play(&home, "slow", json!(["hang"]));
    write(&home, "plan.toml", &plan("timeout = 0.2", &[&["slow"]]));
    assert_eq!(run_plan(&home, &[]).0, 124);
}

#[test]
fn plans_and_prompt_files_read_the_same_however_they_were_saved() {
    let home = home_with(&[("one", "")]);
    let (plan, prompt) = (
        "[[round]]\n[[round.task]]\nagent = 'One'\nprompt_file = 'tâches\\é 1.md'\n",
        "Café\nsecond line\n",
    );
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let forms = |text: &str| -> [Vec<u8>; 3] {
        let wide = windows(text).encode_utf16().flat_map(u16::to_le_bytes).collect();
        [text.into(), windows(text).into(), wide]
    };
    for (count, (saved_plan, saved_prompt)) in
        forms(plan).into_iter().zip(forms(prompt)).enumerate()
    {
        home.write(home.project.join("plan.toml"), saved_plan);
        home.write(home.project.join("tâches/é 1.md"), saved_prompt);
        assert_eq!((run_plan(&home, &[]).0, starts(&home).len()), (0, count + 1));
        assert_eq!(last_prompt(&home), prompt);
    }
}

#[test]
fn a_fault_in_a_plan_is_named_with_its_line_before_anything_runs() {
    let home = home_with(&[("one", "")]);
    let secret = format!("prompt_file = '{}'", home.write("secret", "key").display());
    for (task, words) in [
        ("promt = 'go'", ["line 8", "Did you mean `prompt`?"]),
        ("prompt = 'go'\nagent = 'codx'", ["line 9", "Did you mean `codex`?"]),
        ("prompt = 'go'\ntimeout = '5m'", ["line 9", "number of seconds"]),
        ("prompt = 'go'\nlevel = 'full_auto'", ["line 9", "--level"]),
        ("prompt = 'go'\nenv = { A = 'b' }", ["line 9", "--env"]),
        ("agent = 'one'", ["line 7", "either a `prompt` or a `prompt_file`"]),
        ("prompt_file = 'missing.md'", ["line 8", "missing.md"]),
        (&secret, ["line 8", "outside this folder"]),
    ] {
        write(
            &home,
            "plan.toml",
            &format!("{}[[round]]\n[[round.task]]\n{task}\n", plan("", &[&["one"]])),
        );
        let (code, _, stderr) = run_plan(&home, &[]);
        assert_eq!((code, starts(&home).len()), (2, 0), "{stderr}");
        assert_mentions(&stderr, &words);
    }
}
