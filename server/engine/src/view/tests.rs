use super::*;
use serde_json::{Value, json};

fn project(events: Value) -> Projection {
    let opening = Opening {
        agent_title: "Codex".into(),
        prompt: "Fix it".into(),
        working_dir: "/w".into(),
        ..Opening::default()
    };
    Projection::replay(opening, serde_json::from_value::<Vec<Event>>(events).unwrap())
}

fn tree(events: Value) -> String {
    let (nodes, _) = project(events).take_nodes();
    let line = |(depth, node): (usize, &Node)| {
        let description = node.description.as_deref().unwrap_or_default();
        format!("{}{:?} {} ({description})", "  ".repeat(depth), node.state, node.label)
    };
    outline(&nodes).into_iter().skip(1).map(line).collect::<Vec<_>>().join("\n")
}

fn bash(id: &str, command: &str) -> Value {
    json!({"type": "tool_use", "tool_use_id": id, "tool_name": "Bash", "tool_input": {"command": command}})
}

#[test]
fn rows_show_their_command_or_path_and_nest_under_a_subagent() {
    let drawn = tree(json!([
        {"type": "reasoning_delta", "reasoning": "**Look"},
        {"type": "reasoning_delta", "reasoning": " around**\nthen act"},
        {"type": "tool_use", "tool_use_id": "s", "tool_name": "Mystery", "tool_input": {}},
        {"type": "tool_use", "tool_use_id": "r", "tool_name": "Read", "parent_id": "s",
         "tool_input": {"file_path": "/w/__tests__/a.js"}},
        bash("b", "make\ntest"),
        {"type": "tool_result", "tool_use_id": "b", "content": "no", "is_error": true, "exit_code": 2, "duration_ms": 1500},
    ]));
    let expected = [
        "  Done Thinking (Look around)",
        "  Running Mystery ()",
        "    Running Read __tests__/a.js ()",
        "  Failed make ⏎ test (exit 2 · 1.5 s)",
    ];
    assert_eq!(drawn, expected.join("\n"));
}

#[test]
fn a_request_with_a_bare_title_shows_the_command_from_its_tool_call() {
    let view = project(json!([
        bash("b", "one\ntwo\nthree"),
        {"type": "permission_request", "request_id": "1", "tool_use_id": "b", "tool_name": "shell", "tool_input": {}},
    ]))
    .view();
    let ask = &view.asks[0];
    assert_eq!((ask.title.as_str(), ask.folder.as_str()), ("Codex wants to run a command", "/w"));
    assert_eq!(
        (ask.text.as_str(), view.status_text.as_str()),
        ("one\ntwo\nthree", "Codex: 1 waiting")
    );
}

#[test]
fn an_interrupted_run_leaves_nothing_waiting_or_granted() {
    let drawn = tree(json!([
        bash("b", "rm x"),
        {"type": "permission_request", "request_id": "1", "tool_use_id": "b", "tool_name": "Bash", "tool_input": {}},
        {"type": "session_end", "status": "interrupted"},
    ]));
    assert_eq!(
        drawn,
        "  Cancelled rm x (interrupted)\n  Cancelled Codex wants to run a command (not answered)"
    );
}

#[test]
fn a_shorter_plan_removes_its_surplus_rows() {
    let entry = json!({"text": "a", "status": "pending"});
    let mut projection = project(json!([{"type": "plan", "entries": [entry, entry]}]));
    projection.take_nodes();
    projection.apply(&serde_json::from_value(json!({"type": "plan", "entries": [entry]})).unwrap());
    assert_eq!(projection.take_nodes().1, ["plan:1"]);
}

#[test]
fn a_running_tool_previews_its_latest_output_and_a_step_has_it_all() {
    let output: String = (0..1000).map(|line| format!("line {line}\n")).collect();
    let mut projection = project(
        json!([bash("b", "make"), {"type": "tool_output", "tool_use_id": "b", "text": output}]),
    );
    let preview = projection.take_nodes().0[1].sections[1].clone();
    assert_eq!((preview.cut, preview.lines.last().unwrap().as_str()), (true, "line 999"));
    assert!(projection.step("tool:b").unwrap().text.contains(&output));
}
