use std::path::Path;

use agentabi_workspace::{HEARTBEAT, Limits, Store};

use crate::project::*;

#[test]
fn what_the_user_saved_meanwhile_is_theirs() {
    let project = Project::new("seq 5 | tee both >mine");
    let recording = project.begin("run");
    project.save("mine", "mine\n");
    project.save("new", "new\n");
    project.shell("sed -i s/5/agent/ both");
    project.save("both", "user\n2\n3\n4\nagent\n");
    project.shell("sed -i s/3/again/ both");
    recording.finish().unwrap();

    assert_eq!(project.changes("run").summary, "1 file changed (+2 −2)");
    project.undo("run");
    assert_eq!(project.shell("cat both mine new"), "user\n2\n3\n4\n5\nmine\nnew\n");
}

#[test]
fn a_save_on_the_agents_own_lines_is_kept() {
    let project = Project::new("echo 1 | tee last >middle");
    let recording = project.begin("run");
    project.shell("echo agent | tee last >middle");
    project.save("last", "user\n");
    project.save("middle", "user\n");
    project.shell("echo again >middle");
    recording.finish().unwrap();

    assert_says(&project.changes("run"), "up to your last save", "middle");
    assert_eq!(project.undo("run").merge.conflicts, ["last"]);
    assert_eq!(project.shell("cat last middle"), "user\nuser\n");
}

#[test]
fn a_change_that_a_stale_save_overwrote_is_reported_and_can_be_restored() {
    let project = Project::new("seq 3 >a");
    let recording = project.begin("run");
    project.shell("sed -i s/3/agent/ a");
    recording.wrote(Path::new("a"), false).unwrap();
    project.shell("printf 'user\n2\n3\n' >a");
    project.store.user_saved(&project.root.join("a"), Some(b"1\n2\n3\n"), b"user\n2\n3\n").unwrap();
    recording.finish().unwrap();

    let changes = project.changes("run");
    assert_says(&changes, "overwrote Codex's change", "`a`");
    project.undo(changes.uncovered[0].split("undo ").nth(1).unwrap().split('`').next().unwrap());
    assert_eq!(project.read("a"), "user\n2\nagent\n");
}

#[test]
fn overlapping_runs_get_what_they_named_and_the_rest_is_unknown() {
    let project = Project::new("mkdir sub");
    let first = project.begin("first");
    project.shell("echo >sub/early");
    let other_process = Store::open(&project.state, Limits::default()).unwrap();
    let second = other_process.begin(author("second", "Pi"), &project.root.join("sub")).unwrap();
    project.shell("echo | tee above sub/first sub/second >sub/shell");
    first.wrote(Path::new("sub/first"), true).unwrap();
    second.wrote(Path::new("second"), true).unwrap();
    first.finish().unwrap();
    project.shell("echo >sub/late");
    second.finish().unwrap();

    let credits = |run| {
        let files = project.changes(run).files.into_iter();
        files.map(|file| file.path + if file.author_unknown { "?" } else { "" }).collect::<Vec<_>>()
    };
    assert_eq!(credits("first"), ["above", "sub/early", "sub/first", "sub/shell?"]);
    assert_eq!(credits("second"), ["late", "second", "shell?"]);
    let undo = project.undo("second");
    assert_eq!(undo.reverted, ["late", "second"]);
    assert!(undo.merge.failed[0].starts_with("shell: its author is unknown"));
    assert_eq!(project.undo_part("second", "shell", None).reverted, ["shell"]);
}

#[test]
fn an_undo_during_a_run_is_not_that_runs_change() {
    let project = Project::new("echo 1 >a");
    project.run("old", "echo 2 >a");
    let recording = project.begin("new");
    project.undo("old");
    project.shell("echo >b");
    recording.finish().unwrap();
    let changes = project.changes("new");
    assert_eq!((paths(&changes), changes.files[0].author_unknown), (vec!["b"], false));
}

#[test]
fn after_a_crash_only_changes_up_to_the_last_heartbeat_are_the_runs() {
    let mut project = Project::new("echo 1 | tee agent >user");
    let recording = project.begin("run");
    project.shell("echo 2 >agent");
    recording.heartbeat();
    drop(recording);
    std::thread::sleep(HEARTBEAT * 2);
    project.shell("echo 2 >user");
    project.restart(Limits::default());

    assert_eq!(project.undo("run").reverted, ["agent"]);
    assert!(project.changes("run").files[1].description.contains("after the run was interrupted"));
    assert_eq!(project.read("user"), "2\n");
}
