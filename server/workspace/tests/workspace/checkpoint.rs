//! What a checkpoint covers, and what it says of the rest.

use std::path::Path;

use agentabi_workspace::Limits;

use crate::project::*;

#[track_caller]
fn round_trips(setup: &str, agent: &str, changed: &[&str]) {
    let project = Project::new(setup);
    let before = project.snapshot();
    assert_eq!(paths(&project.run("run", agent)), changed);
    let after = project.snapshot();
    let undo = project.undo("run");
    assert_eq!(undo.reverted, changed, "{}", undo.merge.summary);
    assert_eq!(project.snapshot(), before);
    project.undo(&undo.merge.run);
    assert_eq!(project.snapshot(), after);
}

#[test]
fn edits_by_shell_without_git() {
    let agent = "sed -i s/a/b/ a; mkdir -p new/deep; mv old/b new/deep/c; rmdir old";
    round_trips("echo a >a; mkdir -m 700 old; echo b >old/b", agent, &["a", "new/deep/c", "old/b"]);
}

#[test]
fn any_bytes_in_content_and_names() {
    let setup =
        r"printf '\0\1\2' >binary; printf 'caf\351\n' >latin; printf '\377\376a\0' >wide; : >empty";
    let agent = r#"for f in binary latin wide; do printf '\351' >>$f; done; rm empty; echo >"$(printf 'n\377')""#;
    round_trips(setup, agent, &["binary", "empty", "latin", "n\u{fffd}", "wide"]);
}

#[test]
fn modes_links_and_folders() {
    let setup = "echo a >run; echo b >key; chmod 600 key; ln -s run link; mkdir empty kept";
    let agent =
        "chmod +x run; rm key; ln -sf nowhere link; rmdir empty; mkdir made; chmod 700 kept";
    round_trips(setup, agent, &["key", "link", "run"]);
}

#[test]
fn files_and_folders_that_swap_places() {
    let agent =
        "mv file was; mkdir file; mv was file/in; mv folder/in was; rmdir folder; mv was folder";
    let changed = ["file", "file/in", "folder", "folder/in"];
    round_trips("echo a >file; mkdir folder; echo b >folder/in", agent, &changed);
}

#[test]
fn crlf_under_autocrlf_and_the_repository_is_untouched() {
    let setup =
        format!(r"printf 'a\r\nb\r\n' >a; {COMMIT}; git config core.autocrlf true; touch a");
    round_trips(&setup, r"printf 'a\nB\n' >a", &["a"]);
}

#[test]
fn a_file_that_git_tracks_despite_the_rules() {
    let setup = format!(
        "mkdir -p a/b/dist; echo 1 | tee a/b/dist/x >y.o; {COMMIT}; printf 'dist\n*.o' >.gitignore"
    );
    round_trips(&setup, "echo 2 | tee a/b/dist/x >y.o", &["a/b/dist/x", "y.o"]);
}

#[test]
fn a_folder_that_the_agent_begins_to_ignore() {
    let agent = "echo src >.gitignore; echo 2 >a/b/src/x";
    round_trips(
        "mkdir -p a/b/src; echo 1 | tee a/b/src/x >a/b/src/y",
        agent,
        &[".gitignore", "a/b/src/x"],
    );
}

#[test]
fn a_rewrite_that_keeps_size_and_time() {
    let project = Project::new("echo 0 >a; touch -d 2020-01-01 a");
    for number in 1..10 {
        let agent = format!("echo {number} >a; touch -d 2020-01-01 a; sleep 0.0{number}");
        assert_eq!(paths(&project.run(&number.to_string(), &agent)), ["a"]);
    }
}

#[test]
fn an_unchanged_file_is_read_once() {
    let project = Project::new("seq 200000 >a; echo b >b; sleep 0.05");
    project.store.prepare(&project.root).unwrap();
    // Were it read again, the object that is taken out of the store here would be back.
    let database = rusqlite::Connection::open(project.state.join("store.sqlite")).unwrap();
    let large = "FROM objects WHERE length(data) > 100000";
    assert_eq!(database.execute(&format!("DELETE {large}"), []).unwrap(), 1);
    assert_eq!(paths(&project.run("run", "echo c >b")), ["b"]);
    assert_eq!(
        database.query_row(&format!("SELECT count(*) {large}"), [], |row| row.get(0)),
        Ok(0)
    );
}

#[test]
fn an_ignored_file_is_covered_when_named_even_after_the_write() {
    let rules = r"printf '\357\273\277.env\r\nbuild/\r\n*.log\r\n' >.gitignore";
    let project = Project::new(&format!("{rules}; mkdir build; echo 1 | tee .env build/x >a.log"));
    let recording = project.begin("run");
    project.shell("echo 2 | tee .env build/x >a.log");
    recording.protect(Path::new(".env")).unwrap();
    recording.protect(&project.root.join("build/x")).unwrap();
    recording.finish().unwrap();

    assert_eq!(paths(&project.changes("run")), [".env", "build/x"]);
    assert_says(&project.changes("run"), "Ignored files that changed", "a.log");
    project.undo("run");
    assert_eq!(project.shell("cat .env build/x a.log"), "1\n1\n2\n");
    assert_eq!(project.undo_part("run", "a.log", None).reverted, ["a.log"]);
}

#[test]
fn in_a_large_ignored_folder_only_a_file_named_in_time_is_covered() {
    let project = Project::new(
        "echo deps >.gitignore; mkdir deps; cd deps; seq 300 | xargs touch; sleep 0.02",
    );
    let recording = project.begin("run");
    recording.protect(Path::new("deps/1")).unwrap();
    project.shell("sleep 0.02; cd deps; echo x | tee 1 2 3 >new; rm 4");
    for (path, is_new) in
        [("deps/1", false), ("deps/2", false), ("deps/4", false), ("deps/new", true)]
    {
        recording.wrote(Path::new(path), is_new).unwrap();
    }
    recording.finish().unwrap();

    let changes = project.changes("run");
    assert_eq!(paths(&changes), ["deps/1", "deps/new"]);
    assert_says(&changes, "before a copy could be kept", "deps/2, deps/4");
    assert_says(&changes, "Ignored folders", "deps/");
    assert!(project.undo("run").merge.summary.contains("deps/2"));
    assert_eq!(project.shell("cat deps/1; test ! -e deps/new"), "");
}

#[test]
fn a_folder_that_an_outer_repository_ignores_is_a_project_of_its_own() {
    let project =
        Project::new(&format!("printf 'out\n*.txt' >.gitignore; {COMMIT}; mkdir out src"));
    for (folder, changed) in [("out", vec!["a.txt"]), ("src", vec![])] {
        let recording =
            project.store.begin(author(folder, "Codex"), &project.root.join(folder)).unwrap();
        project.shell(&format!("echo >{folder}/a.txt"));
        recording.finish().unwrap();
        assert_eq!(paths(&project.changes(folder)), changed);
    }
}

#[test]
fn too_large_and_outside_are_said() {
    let limits = Limits { file_bytes: 100, ..Limits::default() };
    let project =
        Project::with_limits("seq 99 | tee big >untouched; mkfifo pipe; ln -s .. up", limits);
    let recording = project.begin("run");
    recording.protect(Path::new("up/elsewhere")).unwrap();
    project.shell("echo >>big; echo >up/elsewhere");
    recording.finish().unwrap();

    let changes = project.changes("run");
    assert_eq!((changes.files.len(), changes.uncovered.len()), (0, 2));
    assert_says(&changes, "larger than", ": big");
    assert_says(&changes, "outside", "elsewhere");
}

#[test]
fn a_huge_folder_is_covered_from_the_top_and_says_so() {
    let mut project =
        Project::new("mkdir .cache big; echo 1 | tee top >.cache/x; cd big; seq 50 | xargs touch");
    project.restart(Limits { entries: 500, home: Some(project.root.clone()), ..Limits::default() });
    let recording = project.begin("run");
    assert!(recording.warning.as_ref().unwrap().ends_with("cannot be undone: big/"));
    project.shell("echo 2 | tee top .cache/x >big/1");
    recording.finish().unwrap();

    assert_eq!(paths(&project.changes("run")), ["top"]);
    assert_says(&project.changes("run"), "too large", "big/");
}
