use super::{write::Ending, *};
use crate::opening::{AgentSession, Opening};
use agentabi_ir::{Event, Status};
use proptest::{prelude::*, test_runner::RngSeed};

fn opening(conversation: &str, prompt: &str) -> Opening {
    Opening {
        run: crate::new_id(),
        conversation: conversation.into(),
        prompt: prompt.into(),
        working_dir: "/project".into(),
        ..Opening::default()
    }
}

/// Stores a run whose answer arrives in `pieces`, each in a write of its own.
fn store_run(store: &mut Store, conversation: &str, pieces: &[&str]) {
    let mut entry = store.begin(&opening(conversation, "?"), &[], AgentSession::default()).unwrap();
    for piece in pieces {
        store.append(&mut entry, &[Event::MessageDelta { text: (*piece).into() }], None).unwrap();
    }
    let ending = Ending { duration_ms: 1, check: None, changes: None };
    store.append(&mut entry, &[Event::end(Status::Success)], Some(&ending)).unwrap();
}

fn search(store: &Store, query: &str) -> Vec<String> {
    store.list(None, query, 10).unwrap().into_iter().map(|found| found.conversation).collect()
}

#[test]
fn search_is_literal_and_blind_to_case_in_any_script() {
    let state = tempfile::tempdir().unwrap();
    let mut store = Store::open(state.path()).unwrap();
    store_run(&mut store, "a", &["Déjà vu: 100% \"sure\" 数", "据库 ΟΔΟΣ"]);
    store_run(&mut store, "b", &["100 things, surely"]);
    for query in ["DÉJÀ", "%", "0% \"s", "数据", "库", "οδος"] {
        assert_eq!(search(&store, query), ["a"], "{query}");
    }
    assert_eq!(search(&store, "100"), ["b", "a"]);
    assert_eq!(search(&store, "1_0"), [""; 0]);
}

#[test]
fn the_hashes_in_stored_indexes_never_change() {
    let query = search::candidates_query("déjà vu, 数据库").replace('"', "");
    assert_eq!(query, "d0958 8031a a0a5c 36970 bf354 85d8c 761d9");
}

#[test]
fn a_run_is_interrupted_only_once_its_server_is_gone() {
    let state = tempfile::tempdir().unwrap();
    let (mut writer, mut reader) =
        (Store::open(state.path()).unwrap(), Store::open(state.path()).unwrap());
    let mut entry = writer.begin(&opening("a", "go"), &[], AgentSession::default()).unwrap();
    writer.append(&mut entry, &[Event::MessageDelta { text: "half".into() }], None).unwrap();
    assert!(reader.close_abandoned().unwrap().is_empty());
    assert!(reader.latest("a").unwrap().unwrap().is_running_elsewhere);
    drop(writer);
    assert_eq!(reader.close_abandoned().unwrap().len(), 1);
    let result = reader.conversation("a").unwrap().unwrap().1[0].result();
    assert_eq!((result.status, result.result_text.as_str()), (Status::Interrupted, "half"));
    assert_eq!(search(&reader, "half"), ["a"]);
}

#[test]
fn deleted_text_leaves_the_disk() {
    let state = tempfile::tempdir().unwrap();
    let mut store = Store::open(state.path()).unwrap();
    store_run(&mut store, "a", &["a secret phrase"]);
    assert!(store.delete("a").unwrap());
    for file in
        std::fs::read_dir(state.path()).unwrap().flatten().filter(|file| file.path().is_file())
    {
        let content = std::fs::read(file.path()).unwrap();
        assert!(!String::from_utf8_lossy(&content).contains("secret phrase"), "{file:?}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_substring_is_found_however_the_text_was_split(text in "\\PC{2,40}", cuts in any::<[usize; 3]>()) {
        let characters: Vec<char> = text.chars().collect();
        let [split, start, length] = cuts.map(|cut| cut % characters.len());
        let part = |range: &[char]| String::from_iter(range);
        let state = tempfile::tempdir().unwrap();
        let mut store = Store::open(state.path()).unwrap();
        store_run(&mut store, "a", &[&part(&characters[..split]), &part(&characters[split..])]);
        let needle = part(&characters[start..characters.len().min(start + length + 1)]);
        prop_assert_eq!(search(&store, &needle), ["a"]);
    }
}
