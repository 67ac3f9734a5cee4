//! Replays what the real programs printed, as recorded in `transcripts/AGENT-PROVIDER-CASE.jsonl`.
//!
//! To add one, make `sh -c '"$0" "$@" | tee FILE' PROGRAM` the agent's command, run it against the
//! scripted model, and trim the vendor's prose and the machine's paths.

use std::fs;
use std::sync::LazyLock;

use agentabi_ir::text::wire_name;
use agentabi_ir::{AgentProtocol, Answer, Decision, Event, Status, Task};
use agentabi_process::Framer;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::agents;
use crate::driver::{Exchange, Launch, Mode};
use crate::run::Ledger;

struct Transcript {
    name: String,
    mode: &'static Mode,
    text: String,
}

static TRANSCRIPTS: LazyLock<Vec<Transcript>> = LazyLock::new(|| {
    let built_in = agents::BUILT_IN.iter().map(|&agent| (agent.id, agent));
    let mut transcripts = Vec::new();
    for (id, agent) in built_in.chain([("acp", agents::of_protocol(AgentProtocol::Acp))]) {
        for (mode, case) in agent.modes.iter().flat_map(|it| [(it, "work"), (it, "refused")]) {
            let name = format!("{id}-{}-{case}", wire_name(mode.support.kind));
            let file = format!("{}/transcripts/{name}.jsonl", env!("CARGO_MANIFEST_DIR"));
            transcripts.push(Transcript { text: fs::read_to_string(file).unwrap(), name, mode });
        }
    }
    transcripts
});

/// The events of a run whose agent printed `reads` and exited. Every request is allowed.
fn replay<'a>(transcript: &Transcript, reads: impl IntoIterator<Item = &'a [u8]>) -> Vec<Event> {
    let mut task = Task { working_dir: Some("/project".into()), ..Task::new("work") };
    // No config of the user's may be read.
    for name in ["HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "CODEX_HOME"] {
        task.env.insert(name.to_owned(), "/nowhere".to_owned());
    }
    for name in ["GEMINI_API_KEY", "FACTORY_API_KEY", "OPENCODE_CONFIG_CONTENT"] {
        task.env.insert(name.to_owned(), String::new());
    }
    let mut exchange =
        Exchange::open((transcript.mode.launch)(&mut Launch::new(&task, false)).unwrap());
    let (mut framer, mut prompt) = (Framer::default(), Some(&task));
    exchange.deliver(&mut prompt);
    for read in reads {
        exchange.read(framer.push(read), &mut prompt);
    }
    exchange.read(framer.finish(), &mut prompt);
    for event in exchange.out.events.clone() {
        if let Event::PermissionRequest(request) = event {
            let answer = Answer {
                request_id: request.request_id,
                choice: Some(Decision::Allow),
                ..Default::default()
            };
            exchange.protocol.answer(&answer, &mut exchange.out);
        }
    }
    // Gemini gives the model's status only as its exit code.
    let code = if transcript.name.ends_with("refused") { 401 % 256 } else { 0 };
    exchange.protocol.exited(Some(code), "", &mut exchange.out);

    let mut ledger = Ledger::default();
    exchange.out.events.into_iter().for_each(|event| ledger.push(event));
    ledger.finish(None);
    for event in &mut ledger.events {
        if let Event::ToolResult(result) = event {
            result.duration_ms = None;
        }
    }
    ledger.events
}

#[test]
fn each_transcript_gives_the_events_in_its_snapshot() {
    let mut settings = insta::Settings::new();
    settings.set_snapshot_path("../transcripts");
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    for transcript in TRANSCRIPTS.iter() {
        let events = replay(transcript, [transcript.text.as_bytes()]);
        let lines: Vec<_> = events.iter().map(|it| serde_json::to_string(it).unwrap()).collect();
        settings.bind(|| insta::assert_snapshot!(&*transcript.name, lines.join("\n")));
    }
}

#[test]
fn line_endings_and_unknown_messages_change_nothing() {
    let unknown = r#"{"type":"from_the_future","method":"future/thing","params":{"a":[1]}}"#;
    for transcript in TRANSCRIPTS.iter() {
        let noisy = transcript.text.trim_end().replace('\n', &format!("\r\n\r\n{unknown}\n"));
        let expected = replay(transcript, [transcript.text.as_bytes()]);
        assert_eq!(replay(transcript, [noisy.as_bytes()]), expected, "{}", transcript.name);
    }
}

#[test]
fn output_that_stops_before_its_answer_is_no_success() {
    for transcript in TRANSCRIPTS.iter().filter(|it| it.name.ends_with("work")) {
        let cut = &transcript.text[..transcript.text.find(r"All\n").unwrap()];
        let Some(Event::SessionEnd(end)) = replay(transcript, [cut.as_bytes()]).pop() else {
            panic!()
        };
        assert_eq!(end.status, Some(Status::Error), "{}", transcript.name);
    }
}

#[derive(Clone, Debug)]
enum Mutation {
    Drop,
    Repeat,
    Swap(Index),
    Cut(Index),
    /// Replaces one of the values in the line, however deep.
    Replace(Index, Value),
}

fn mutation() -> impl Strategy<Value = Mutation> {
    let odd = vec![
        json!(null),
        json!(""),
        json!("é"),
        json!(-1),
        json!(u64::MAX),
        json!([]),
        json!([1]),
        json!({}),
    ];
    prop_oneof![
        1 => Just(Mutation::Drop),
        1 => Just(Mutation::Repeat),
        1 => any::<Index>().prop_map(Mutation::Swap),
        1 => any::<Index>().prop_map(Mutation::Cut),
        6 => (any::<Index>(), select(odd)).prop_map(|(place, value)| Mutation::Replace(place, value)),
    ]
}

fn mutate(lines: &mut Vec<Vec<u8>>, line: Index, mutation: Mutation) {
    let (count, at) = (lines.len(), line.index(lines.len()));
    match mutation {
        Mutation::Drop => lines[at].clear(),
        Mutation::Repeat => lines.insert(at, lines[at].clone()),
        Mutation::Swap(other) => lines.swap(at, other.index(count)),
        Mutation::Cut(end) => {
            let end = end.index(lines[at].len() + 1);
            lines[at].truncate(end);
        }
        Mutation::Replace(place, value) => {
            if let Ok(mut message) = serde_json::from_slice::<Value>(&lines[at]) {
                let places = pointers(&message, "");
                *message.pointer_mut(place.get::<String>(&places)).unwrap() = value;
                lines[at] = message.to_string().into();
            }
        }
    }
}

fn pointers(value: &Value, path: &str) -> Vec<String> {
    let fields = value.as_object().into_iter().flatten();
    let fields = fields.map(|(key, it)| (key.replace('~', "~0").replace('/', "~1"), it));
    let items =
        value.as_array().into_iter().flatten().enumerate().map(|(at, it)| (at.to_string(), it));
    let inner = fields.chain(items).flat_map(|(step, it)| pointers(it, &format!("{path}/{step}")));
    inner.chain([path.to_owned()]).collect()
}

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn any_split_gives_the_same_events(which: Index, sizes in prop::collection::vec(1..400usize, 1..8)) {
        let transcript = which.get(&TRANSCRIPTS);
        let mut rest = transcript.text.as_bytes();
        let reads = sizes.iter().cycle().map_while(|&size| {
            rest.split_off(..size.min(rest.len())).filter(|read| !read.is_empty())
        });
        prop_assert_eq!(replay(transcript, reads), replay(transcript, [transcript.text.as_bytes()]));
    }
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn any_mutation_ends_exactly_once(
        which: Index,
        mutations in prop::collection::vec((any::<Index>(), mutation()), 1..12),
    ) {
        let transcript = which.get(&TRANSCRIPTS);
        let mut lines = transcript.text.lines().map(Vec::from).collect();
        mutations.into_iter().for_each(|(line, mutation)| mutate(&mut lines, line, mutation));
        let events = replay(transcript, [lines.join(&b'\n').as_slice()]);

        let end = events.iter().position(|event| matches!(event, Event::SessionEnd(_)));
        prop_assert_eq!(end, Some(events.len() - 1));
        for (at, event) in events.iter().enumerate() {
            if let Event::ToolUse(call) = event {
                let is_result = |it: &Event| matches!(it, Event::ToolResult(r) if r.tool_use_id == call.tool_use_id);
                prop_assert!(events[at..].iter().any(is_result));
            }
        }
    }
}
