//! Random trees, agent edits and user edits.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use proptest::collection::vec;
use proptest::prelude::*;

use crate::project::*;

/// Some are files in one case and folders in another.
const PATHS: [&str; 6] = ["a", "b", "d", "d/a", "d/é f", "d/a/deep"];

#[derive(Clone, Debug)]
enum Edit {
    /// Replaces `removed` lines from `at` with `added` new ones, in a file made if need be.
    Splice {
        at: usize,
        removed: usize,
        added: usize,
        ending: &'static [u8],
    },
    Delete,
    Rename(&'static str),
    Link(&'static str),
    Mode(u32),
}

fn path() -> impl Strategy<Value = &'static str> {
    proptest::sample::select(&PATHS[..])
}

fn splice() -> impl Strategy<Value = Edit> {
    let endings: Vec<&[u8]> =
        vec![b"\n", b"\n", b"\n", b"\n}\n", b"\n\n", b"\r\n", b"\xe9\n", b"", b"\0"];
    (0..9usize, 0..3usize, 0..4usize, proptest::sample::select(endings))
        .prop_map(|(at, removed, added, ending)| Edit::Splice { at, removed, added, ending })
}

fn edit() -> impl Strategy<Value = (&'static str, Edit)> {
    let edit = prop_oneof![
        8 => splice(),
        1 => Just(Edit::Delete),
        1 => path().prop_map(Edit::Rename),
        1 => path().prop_map(Edit::Link),
        1 => proptest::sample::select(&[0o600, 0o755][..]).prop_map(Edit::Mode),
    ];
    (path(), edit)
}

struct Editor<'a> {
    project: &'a Project,
    lines_written: usize,
}

impl Editor<'_> {
    /// `name`, with its folders made, unless a file or a link is in their way.
    fn place(&self, name: &str) -> Option<PathBuf> {
        let path = self.project.root.join(name);
        let is_clear = path.ancestors().skip(1).all(|folder| !folder.is_symlink());
        (is_clear && fs::create_dir_all(path.parent()?).is_ok()).then_some(path)
    }

    /// Each new line holds a mark such as `<user 7>` that no other line has.
    fn apply(&mut self, author: &str, (name, edit): &(&str, Edit)) {
        let Some(path) = self.place(name) else { return };
        let is_plain = !path.is_symlink() && !path.is_dir();
        match *edit {
            Edit::Splice { at, removed, added, ending } if is_plain => {
                let text = fs::read(&path).unwrap_or_default();
                let mut lines: Vec<_> =
                    text.split_inclusive(|&byte| byte == b'\n').map(<[u8]>::to_vec).collect();
                let at = at % (lines.len() + 1);
                let new = (0..added).map(|_| {
                    self.lines_written += 1;
                    [format!("<{author} {}>", self.lines_written).as_bytes(), ending].concat()
                });
                lines.splice(at..lines.len().min(at + removed), new);
                match author {
                    "agent" => fs::write(path, lines.concat()).unwrap(),
                    _ => self.project.save(path, lines.concat()),
                }
            }
            Edit::Delete => _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)),
            Edit::Rename(to) => _ = self.place(to).map(|to| fs::rename(path, to)),
            Edit::Link(target) => _ = symlink(target, path),
            Edit::Mode(mode) if is_plain => {
                _ = fs::set_permissions(path, fs::Permissions::from_mode(mode))
            }
            _ => {}
        }
    }
}

fn marks_of_user(snapshot: &Snapshot) -> BTreeSet<Vec<u8>> {
    let parts = snapshot.values().flat_map(|(_, bytes)| bytes.split(|byte| b"<>".contains(byte)));
    parts.filter(|part| part.starts_with(b"user ")).map(<[u8]>::to_vec).collect()
}

proptest! {
    #![proptest_config(crate::seeded(120))]

    #[test]
    fn undo_restores_the_exact_tree_whole_or_hunk_by_hunk(
        tree in vec(edit(), 0..20), agent in vec(edit(), 1..10), by_hunk: bool,
    ) {
        let project = Project::new("");
        let mut editor = Editor { project: &project, lines_written: 0 };
        tree.iter().for_each(|edit| editor.apply("start", edit));
        let (before, recording) = (project.snapshot(), project.begin("run"));
        agent.iter().for_each(|edit| editor.apply("agent", edit));
        recording.finish().unwrap();

        for file in project.changes("run").files.iter().filter(|_| by_hunk) {
            for hunk in file.hunks.iter().step_by(2) {
                prop_assert!(project.undo_part("run", &file.path, Some(&hunk.id)).merge.conflicts.is_empty());
            }
        }
        let undo = project.undo("run");
        prop_assert_eq!(project.snapshot(), before, "{}", undo.merge.summary);
    }

    #[test]
    fn undo_never_loses_a_byte_of_the_users(
        tree in vec(edit(), 0..20),
        during in vec(prop_oneof![edit().prop_map(|edit| ("agent", edit)), (path(), splice()).prop_map(|edit| ("user", edit))], 1..12),
        later in vec(edit(), 0..6),
    ) {
        let project = Project::new("");
        let mut editor = Editor { project: &project, lines_written: 0 };
        tree.iter().for_each(|edit| editor.apply("start", edit));
        let recording = project.begin("run");
        during.iter().for_each(|(author, edit)| editor.apply(author, edit));
        recording.finish().unwrap();
        later.iter().for_each(|edit| editor.apply("user", edit));

        let before = project.snapshot();
        let undo = project.undo("run");
        let after = project.snapshot();
        let lost: Vec<_> = marks_of_user(&before).difference(&marks_of_user(&after)).map(|mark| mark.escape_ascii().to_string()).collect();
        prop_assert!(lost.is_empty(), "{lost:?}: {}", undo.merge.summary);
        for (path, file) in before.iter().filter(|(_, (mode, _))| mode & 0o40000 == 0) {
            let is_claimed = undo.reverted.iter().any(|reverted| Path::new(reverted) == path);
            prop_assert_eq!(after.get(path) != Some(file), is_claimed, "{:?}", path);
        }
        project.undo(&undo.merge.run);
        prop_assert_eq!(project.snapshot(), before);
    }
}
