use agentabi_ir::api::HunkState::{self, Kept, Undone, Unreviewed};
use agentabi_workspace::{Error, Limits, Unsaved};

use crate::project::*;

fn states(project: &Project, run: &str) -> Vec<HunkState> {
    project.changes(run).files.iter().flat_map(|file| &file.hunks).map(|hunk| hunk.state).collect()
}

#[test]
fn one_line_of_a_file_with_bom_and_crlf_is_one_hunk() {
    let project = Project::new(r"printf '\357\273\277a\r\nb\r\nc' >a");
    let changes = project.run("run", "sed -i s/a/A/ a");
    let [hunk] = &changes.files[0].hunks[..] else { panic!("{changes:?}") };
    assert_eq!(
        (hunk.old_start, hunk.old_lines, hunk.new_lines, &*hunk.diff),
        (1, 1, 1, "-a\n+A\n")
    );
    assert_eq!(changes.summary, "1 file changed (+1 −1)");
    let diff = project.store.diff("run", "./a", None).unwrap();
    assert_eq!((&*diff.before.label, &*diff.before.text), ("a (before Codex)", "a\r\nb\r\nc"));
    project.undo("run");
    assert_eq!(project.read("a"), "\u{feff}a\r\nb\r\nc");
}

#[test]
fn later_edits_stay_through_a_restart_an_undo_and_its_undo() {
    let mut project = Project::new("echo one >a");
    project.run("run", "echo agent >>a");
    project.save("a", "mine\nONE\nagent\n");
    project.restart(Limits::default());

    let file = &project.changes("run").files[0];
    assert_eq!((file.changed_since, file.hunks[0].new_start, file.hunks[0].line), (true, 2, 3));
    let undo = project.undo("run");
    assert_eq!((&*project.read("a"), states(&project, "run")), ("mine\nONE\n", vec![Undone]));
    assert_eq!(project.undo("run").merge.summary, "Nothing to undo.");
    let redo = project.undo(&undo.merge.run);
    assert_eq!(
        (&*project.read("a"), states(&project, "run")),
        ("mine\nONE\nagent\n", vec![Unreviewed])
    );
    project.undo(&redo.merge.run);
    assert_eq!((&*project.read("a"), states(&project, "run")), ("mine\nONE\n", vec![Undone]));
}

#[test]
fn hunks_are_kept_and_undone_one_by_one_and_the_agent_is_told_once() {
    let project = Project::new("seq 5 >a");
    let hunks = project.run("run", "sed -i 's/1/one/; s/5/five/' a").files.remove(0).hunks;
    let news = || project.store.undone_in("talk").unwrap();
    project.store.keep(&select("run", None, Some(&hunks[0].id))).unwrap();
    assert!(news().is_none());
    let undo = project.undo_part("run", "a", Some(&hunks[1].id));

    assert_eq!(
        (&*project.read("a"), states(&project, "run")),
        ("one\n2\n3\n4\n5\n", vec![Kept, Undone])
    );
    let file = &project.changes("run").files[0];
    assert_eq!((file.changed_since, &file.hunks[1].id), (false, &hunks[1].id));
    let note = news().unwrap().note;
    assert!(
        note.contains("Reverted: part of your change to \"a\"") && note.contains("+five"),
        "{note}"
    );
    assert!(!note.contains("+one"));
    project.store.mark_told(&news().unwrap()).unwrap();
    assert!(news().is_none());
    project.undo(&undo.merge.run);
    assert!(news().unwrap().note.contains("Restored after all"));
}

#[test]
fn a_conflict_changes_nothing_in_that_file_and_shows_both_sides() {
    let project = Project::new("seq 3 | tee a >b");
    project.run("run", "sed -i 's/1/x/; s/3/z/' a b; echo new >c");
    project.save("a", "mine\n2\nz\n");
    project.save("c", "new\nmine\n");

    let undo = project.undo("run");
    assert_eq!(
        (undo.reverted, undo.merge.conflicts),
        (vec!["b".into()], vec!["a".into(), "c".into()])
    );
    assert_eq!(project.shell("cat a c"), "mine\n2\nz\nnew\nmine\n");
    let sides = &undo.merge.conflict_sides[0];
    assert_eq!((&*sides.before.text, &*sides.after.text), ("mine\n2\nz\n", "1\n2\n3\n"));
}

#[test]
fn unsaved_typing_is_never_saved_and_can_conflict() {
    let project = Project::new("seq 3 | tee apart >same");
    project.run("run", "sed -i s/3/z/ apart same; echo new >made");
    let typed = [("apart", "typed\n2\nz\n"), ("same", "1\n2\ntyped\n"), ("made", "new\ntyped\n")];
    let unsaved: Unsaved = typed.map(|(path, text)| (project.root.join(path), text.into())).into();

    let undo = project.store.undo(&select("run", None, None), &unsaved).unwrap();
    assert_eq!(undo.merge.conflicts, ["made", "same"]);
    assert_eq!(project.shell("cat apart made same"), "1\n2\n3\nnew\n1\n2\nz\n");
}

#[test]
fn a_file_that_cannot_be_written_back_is_named_and_no_link_is_followed() {
    let project = Project::new("mkdir in ../out; echo 1 >a; echo 2 >in/b");
    project.run("run", "echo 2 >a; rm in/b");
    project.shell("rmdir in; ln -s ../out in");

    let undo = project.undo("run");
    assert_eq!(undo.reverted, ["a"]);
    assert!(undo.merge.summary.contains("Not restored: in/b: "), "{}", undo.merge.summary);
    assert_eq!(project.shell("ls -A ../out"), "");
    assert_eq!(paths(&project.changes(&undo.merge.run)), ["a"]);
    assert_eq!(states(&project, "run"), [Undone, Unreviewed]);
}

#[test]
fn a_renamed_file_stays_while_its_old_name_is_taken() {
    let project = Project::new("echo work >old");
    project.run("run", "mv old new");
    project.save("old", "other\n");
    assert_eq!(project.undo("run").merge.failed, ["new: kept until `old` can take its place"]);
    assert_eq!(project.shell("cat old new"), "other\nwork\n");
}

#[test]
fn a_mode_is_a_hunk_of_its_own() {
    let project = Project::new("echo 1 >a; chmod 644 a");
    let hunks = project.run("run", "echo 2 >a; chmod 755 a").files.remove(0).hunks;
    assert_eq!(hunks[0].label, "mode 644 → 755");
    project.undo_part("run", "a", Some(&hunks[0].id));
    assert_eq!(project.shell("stat -c %a a; cat a"), "644\n2\n");
}

#[test]
fn what_cannot_be_undone_is_refused() {
    let project = Project::new("");
    let undo = |run, path, hunk| {
        project.store.undo(&select(run, path, hunk), &Unsaved::new()).unwrap_err()
    };
    let recording = project.begin("run");
    project.shell("echo >a");
    assert_eq!(paths(&project.changes("run")), ["a"]);
    assert!(matches!(undo("run", None, None), Error::StillRunning));
    recording.finish().unwrap();
    assert!(matches!(undo("other", None, None), Error::UnknownRun(_)));
    assert!(matches!(undo("run", Some("../a"), None), Error::UnknownPath(_)));
    assert!(matches!(undo("run", Some("a"), Some("1")), Error::UnknownHunk(_)));
}

#[test]
fn a_working_directory_that_was_deleted_whole_comes_back() {
    let project = Project::new("mkdir d empty; echo a >a; echo b >d/b; chmod 750 .");
    let before = project.snapshot();
    let recording = project.begin("run");
    recording.protect("a".as_ref()).unwrap();
    std::fs::remove_dir_all(&project.root).unwrap();
    recording.finish().unwrap();
    assert_eq!(paths(&project.changes("run")), ["a", "d/b"]);
    project.undo("run");
    assert_eq!(project.snapshot(), before);
}

#[test]
fn cleaning_away_an_ignored_file_is_undone_and_the_rest_is_said() {
    let ignoring = "printf '.env\\nlog\\nout/\\n' >.gitignore; mkdir out; touch .env log out/o";
    let project = Project::new(&format!("{ignoring}; {COMMIT}"));
    let changes = project.run("run", "git clean -fdxq; echo new >log");
    assert_eq!(paths(&changes), [".env"]);
    let undone = project.undo("run");
    assert_eq!(undone.reverted, [".env"]);
    assert!(undone.merge.summary.ends_with("by path: log, out/o."), "{}", undone.merge.summary);
}

#[test]
fn every_hard_link_to_a_changed_file_is_reverted() {
    let project = Project::new("echo old >a; ln a b; ln a c");
    project.run("run", "echo new >>a");
    assert_eq!(project.undo("run").reverted, ["a", "b", "c"]);
    assert_eq!(project.shell("cat a b c"), "old\nold\nold\n");
}

#[test]
fn a_change_to_the_repository_itself_is_said() {
    let project = Project::new(&format!("echo a >a; {COMMIT}"));
    assert_eq!(project.run("look", "git status").uncovered, [""; 0]);
    for script in ["git commit -qm more --allow-empty", "git switch -qc other", "rm -rf .git"] {
        assert_says(&project.run(&script.replace(' ', "-"), script), "not tracked", ".git");
    }
}
