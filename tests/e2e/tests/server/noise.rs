//! Output that is malformed, oddly framed or huge.

use agentabi_testkit::Client;
use agentabi_testkit::process::peak_memory_mib;
use serde_json::json;

use crate::support::*;

#[test]
fn lines_that_mean_nothing_are_skipped_with_few_notices() {
    let junk = json!([
        {"raw": "\n   \nnot json\nnull\n[1,2]\n7\n{}\n{\"type\":\n"},
        {"bytes": [0xff, 0xfe, b'\n']},
        {"line": {"type": "from_the_future", "text": "no"}},
        {"line": {"type": "message_delta", "text": 5}},
    ]);
    let home =
        home_playing(json!([say("a"), {"repeat": {"times": 200, "steps": junk}}, say("b"), end()]));
    let run = run_in(&home, go());
    assert_ended(&run, "success", "ab");
    assert!(notices(&run).len() <= 5, "{:?}", notices(&run));
}

#[test]
fn crlf_a_split_character_and_no_final_newline_change_nothing() {
    let crab = "🦀".as_bytes();
    let home = home_playing(json!([
        {"raw": r#"{"type":"message_delta","text":"é"#},
        {"bytes": crab[..2]},
        {"sleep_ms": 50},
        {"bytes": crab[2..]},
        {"raw": "\"}\r"},
        {"sleep_ms": 50},
        {"raw": "\n{\"type\":\"session_end\"}"},
    ]));
    let run = run_in(&home, go());
    assert_ended(&run, "success", "é🦀");
    assert_eq!(notices(&run), [""; 0]);
}

#[test]
fn a_huge_tool_result_is_cut_with_a_mark() {
    let home = home_playing(json!([
        use_tool("t", "cat big"),
        {"raw": r#"{"type":"tool_result","tool_use_id":"t","content":""#},
        filler(20),
        {"raw": "\"}\n"},
        say("read"),
        end(),
    ]));
    let run = run_in(&home, go());
    assert_ended(&run, "success", "read");
    let content = text(&run.events_of("tool_result")[0]["content"]);
    assert!((200 << 10..=256 << 10).contains(&content.len()), "{} bytes", content.len());
    assert!(!content.trim_matches('x').is_empty(), "nothing marks the cut");
    assert!(run.values.iter().all(|value| value.to_string().len() < MIB));
}

#[test]
fn a_600_mb_line_is_dropped_with_a_notice_in_bounded_memory() {
    let home = home_playing(json!([say("a"), filler(600), {"raw": "\n"}, say("b"), end()]));
    let mut client = Client::start(&home);
    let run = checked(client.run(go()));
    assert_ended(&run, "success", "ab");
    assert_mentions(&notices(&run).concat(), &["64 MiB"]);
    assert!(peak_memory_mib(client.pid()) < 250.0);
}

#[test]
fn a_flood_on_stderr_blocks_nothing_and_its_end_is_reported() {
    let flood = json!({"repeat": {"times": 30 * 16, "steps": [{"stderr": "x".repeat(MIB / 16)}]}});
    let home =
        home_playing(json!([flood, say("still here"), {"stderr": "\nthe end\n"}, {"exit": 3}]));
    let run = run_in(&home, go());
    assert_ended(&run, "error", "still here");
    assert_failed(&run, "crashed", &["the end"]);
    assert!(text(&run.result["error"]).len() < 16 << 10);
}
