use std::time::Duration;

use agentabi_workspace::{Error, Limits, Store};

use crate::project::*;

const RANDOM: &str = "head -c 300000 /dev/urandom";

fn stored_kib(project: &Project) -> u64 {
    project.shell("cat ../state/store.sqlite* | wc -c").trim().parse::<u64>().unwrap() >> 10
}

#[test]
fn the_store_is_private_and_holds_equal_content_once() {
    let project = Project::new(&format!("{RANDOM} >a; for copy in 1 2 3 4; do cp a $copy; done"));
    project.run("first", "mv a b");
    project.run("second", "cp b c");
    assert!(project.store.prune().unwrap());
    assert!(stored_kib(&project) < 550);
    assert_eq!(project.shell("find ../state -perm /077"), "");
}

#[test]
fn pruning_by_size_drops_the_oldest_runs() {
    let limits = Limits { store_bytes: 1300 << 10, ..Limits::default() };
    let project = Project::with_limits("", limits);
    for run in ["1", "2", "3", "4", "5", "6"] {
        project.run(run, &format!("{RANDOM} >a"));
    }
    assert!(project.store.prune().unwrap());
    assert!(stored_kib(&project) < 1400);
    assert!(matches!(project.store.changes("1", None), Err(Error::UnknownRun(_))));
    assert_eq!(project.undo("6").reverted, ["a"]);
    assert_eq!(project.undo("5").reverted, ["a"]);
}

#[test]
fn pruning_by_age_spares_a_run_that_is_going() {
    let project = Project::with_limits("", Limits { age: Duration::ZERO, ..Limits::default() });
    project.run("old", "echo 1 >a");
    let recording = project.begin("going");
    project.shell("echo 2 >a");
    assert!(project.store.prune().unwrap());
    recording.finish().unwrap();
    assert!(project.store.changes("old", None).is_err());
    project.undo("going");
    assert_eq!(project.read("a"), "1\n");
}

#[test]
fn stores_that_are_open_at_once_do_not_disturb_each_other() {
    let project = Project::new("for n in 1 2 3 4; do mkdir $n; echo same >$n/a; done");
    std::thread::scope(|scope| {
        for name in ["1", "2", "3", "4"] {
            let (folder, state) = (project.root.join(name), project.root.join("../shared"));
            scope.spawn(move || {
                let store = Store::open(&state, Limits::default()).unwrap();
                for turn in 0..5 {
                    let run = format!("{name}.{turn}");
                    let recording = store.begin(author(&run, "Pi"), &folder).unwrap();
                    shell(&folder, "echo more >>a");
                    store.prune().unwrap();
                    recording.finish().unwrap();
                    assert_eq!(
                        store
                            .undo(&select(&run, None, None), &Default::default())
                            .unwrap()
                            .reverted,
                        ["a"]
                    );
                }
            });
        }
    });
    assert_eq!(project.shell("cat */a | uniq"), "same\n");
}

#[test]
fn damaged_content_is_never_written_to_the_project() {
    let project = Project::new("echo 1 >a");
    project.run("run", "echo 2 >a");
    let database = rusqlite::Connection::open(project.state.join("store.sqlite")).unwrap();
    database.execute("UPDATE objects SET data = (SELECT max(data) FROM objects)", []).unwrap();
    let undo = project.store.undo(&select("run", None, None), &Default::default());
    assert!(matches!(undo, Err(Error::Damaged)));
    assert_eq!(project.read("a"), "2\n");
}
