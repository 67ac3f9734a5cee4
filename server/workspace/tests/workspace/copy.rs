use agentabi_ir::api::HunkState;
use agentabi_workspace::{Error, Limits, PrivateCopy, Unsaved};

use crate::project::*;

fn work(
    project: &Project,
    task: usize,
    run: &str,
    previous: Option<&str>,
    script: &str,
) -> PrivateCopy {
    let copy = project.store.private_copy("round", task, previous).unwrap();
    copy.mark_ready().unwrap();
    let recording = copy.begin(author(run, run), previous).unwrap();
    shell(&copy.working_dir, script);
    recording.finish().unwrap();
    copy
}

#[test]
fn a_copy_has_uncommitted_and_unsaved_work_over_a_clone() {
    let setup = format!("echo .env >.gitignore; echo 1 | tee .env edited gone >typed; {COMMIT}");
    let project = Project::new(&format!(
        r#"{setup}; echo 2 | tee edited >new; rm gone; ln -s "$PWD/new" link"#
    ));
    let before = project.snapshot();
    let unsaved = Unsaved::from([(project.root.join("typed"), b"typing\n".to_vec())]);
    let start = project.store.start_round("round", &project.root, &unsaved).unwrap();
    assert!(
        start.ends_with("unsaved typing (typed). Left out, as ignored or too large: .env."),
        "{start}"
    );

    let copy = project.store.private_copy("round", 0, None).unwrap();
    let status =
        shell(&copy.working_dir, "git status --short; git log --format=%s; git remote; cat typed");
    assert_eq!(status, " M edited\n D gone\n M typed\n?? link\n?? new\nstart\ntyping\n");
    work(&project, 0, "run", None, "test ! -e .env; echo 3 >link; git add -A; git commit -qm work");
    assert_eq!(paths(&project.changes("run")), ["new"]);
    assert_eq!(project.snapshot(), before);
}

#[test]
fn a_working_directory_inside_a_repository_keeps_its_surroundings() {
    let project = Project::new("git init -q; mkdir sub; echo 1 | tee top >sub/a");
    project.store.start_round("round", &project.root.join("sub"), &Unsaved::new()).unwrap();
    work(&project, 0, "run", None, "cat ../top >>a; git status");
    project.store.adopt(&select("run", None, None), &Unsaved::new()).unwrap();
    assert_eq!(project.read("sub/a"), "1\n1\n");
}

#[test]
fn adopting_merges_with_later_work_and_can_be_undone() {
    let project = Project::new("seq 5 >a");
    project.store.start_round("round", &project.root, &Unsaved::new()).unwrap();
    work(&project, 0, "best", None, "sed -i s/1/best/ a; mkdir new; echo >new/b");
    work(&project, 1, "other", None, "sed -i 's/1/worse/; s/5/good/' a");
    project.save("a", "1\n2\nmine\n4\n5\n");
    let adopt = |run, hunk| project.store.adopt(&select(run, None, hunk), &Unsaved::new()).unwrap();

    let between = project.store.diff("best", "a", Some("other")).unwrap();
    assert_eq!(
        (&*between.before.label, &*between.after.text),
        ("a (other's copy)", "best\n2\n3\n4\n5\n")
    );
    let adoption = adopt("best", None);
    assert_eq!(adoption.applied, ["a", "new/b"]);
    assert_eq!(adopt("other", None).merge.conflicts, ["a"]);
    adopt("other", Some(&project.changes("other").files[0].hunks[1].id));
    assert_eq!(project.read("a"), "best\n2\nmine\n4\ngood\n");
    assert_eq!(project.store.tally("best").unwrap().unadopted, 0);

    project.undo(&adoption.merge.run);
    assert_eq!(project.shell("ls; cat a"), "a\n1\n2\nmine\n4\ngood\n");
    assert_eq!(project.store.tally("best").unwrap().unadopted, 2);
    assert!(matches!(
        project.store.undo(&select("best", None, None), &Unsaved::new()),
        Err(Error::InCopy)
    ));
}

#[test]
fn a_follow_up_adds_to_the_result_even_once_part_is_adopted() {
    let project = Project::new("seq 3 >a");
    project.store.start_round("round", &project.root, &Unsaved::new()).unwrap();
    let copy = work(&project, 0, "first", None, "sed -i s/1/one/ a");
    shell(&copy.working_dir, "echo >made-by-the-check");
    project.store.adopt(&select("first", None, None), &Unsaved::new()).unwrap();
    work(&project, 0, "second", Some("first"), "sed -i s/3/three/ a");

    let states: Vec<_> =
        project.changes("second").files[0].hunks.iter().map(|hunk| hunk.state).collect();
    assert_eq!(states, [HunkState::Adopted, HunkState::Unreviewed]);
    project.store.adopt(&select("second", None, None), &Unsaved::new()).unwrap();
    assert_eq!(project.shell("cat *"), "one\n2\nthree\n");
}

#[test]
fn after_a_crash_the_copy_goes_and_its_work_stays_until_discarded() {
    let mut project = Project::new("echo 1 | tee a >gone");
    project.store.start_round("round", &project.root, &Unsaved::new()).unwrap();
    let copy = project.store.private_copy("round", 0, None).unwrap();
    let (recording, folder) =
        (copy.begin(author("run", "Pi"), None).unwrap(), copy.working_dir.clone());
    shell(&folder, "echo 2 >a; rm gone");
    project.store.sweep_copies().unwrap();
    assert!(
        folder.exists() && matches!(project.store.discard_round("round"), Err(Error::StillRunning))
    );

    drop((recording, copy));
    project.restart(Limits { age: std::time::Duration::ZERO, store_bytes: 0, ..Limits::default() });
    project.store.sweep_copies().unwrap();
    assert!(project.store.prune().unwrap() && !folder.exists());
    assert_eq!(paths(&project.changes("run")), ["a", "gone"]);

    let again = work(&project, 0, "next", Some("run"), "cp a b");
    assert_eq!((again.is_new, shell(&folder, "ls; cat b")), (true, "a\nb\n2\n".to_owned()));
    assert_eq!(paths(&project.changes("next")), ["a", "b", "gone"]);
    project.store.discard_round("round").unwrap();
    assert!(!folder.exists() && project.store.rounds().unwrap().is_empty());
}
