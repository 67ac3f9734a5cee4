//! Times checkpoints beside git on the same trees, and prints the figures as one line of JSON.
//! The arguments are the sizes of the trees, in files.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use agentabi_workspace::{Author, Limits, Store};
use rayon::prelude::*;
use serde_json::{Value, json};

const FILES_PER_FOLDER: usize = 20;

fn main() {
    let mut sizes: Vec<usize> =
        std::env::args().skip(1).map(|size| size.parse().expect("a size")).collect();
    if sizes.is_empty() {
        sizes = vec![30_000, 300_000];
    }
    println!("{}", Value::from_iter(sizes.into_iter().flat_map(measure)));
}

fn measure(files: usize) -> Vec<Value> {
    let scratch = tempfile::tempdir().unwrap();
    let project = scratch.path().join("project");
    write_tree(&project, files);
    git(&project, "init -q");
    let store = Store::open(&scratch.path().join("store"), Limits::default()).unwrap();

    let first = milliseconds(|| store.prepare(&project).unwrap());
    let add = milliseconds(|| git(&project, "add -A"));
    git(&project, "-c user.name=bench -c user.email=bench@localhost -c gc.auto=0 commit -qm start");
    let (mut checkpoints, mut statuses) = (Vec::new(), Vec::new());
    for turn in 0..7 {
        fs::write(project.join("p0/m0/f0.rs"), format!("// {turn}\n")).unwrap();
        statuses.push(milliseconds(|| git(&project, "status")));
        let mut recording = None;
        let author =
            Author { run: turn.to_string(), conversation: String::new(), name: String::new() };
        checkpoints.push(milliseconds(|| recording = store.begin(author, &project).ok()));
        recording.expect("a checkpoint").finish().unwrap();
    }
    let (checkpoint, status) = (median(checkpoints), median(statuses));
    let time = |name: &str, value: f64| json!({"name": format!("{name}, {files} files"), "value": value, "unit": "ms"});
    let ratio = |name: &str, value: f64, target: f64| json!({"name": format!("{name}, {files} files"), "value": value, "unit": "x", "target": target});
    vec![
        time("First checkpoint", first),
        ratio("First checkpoint against git add -A", first / add, 0.5),
        time("Checkpoint", checkpoint),
        ratio("Checkpoint against git status", checkpoint / status, 1.5),
    ]
}

/// Source files of 0.2 to 3 KB, all different, under common ignore rules.
fn write_tree(project: &Path, files: usize) {
    (0..files / FILES_PER_FOLDER).into_par_iter().for_each(|number| {
        let folder = project.join(format!("p{}/m{}", number / 40, number % 40));
        fs::create_dir_all(&folder).unwrap();
        for file in 0..FILES_PER_FOLDER {
            let line = |line| {
                format!(
                    "fn step_{number}_{file}_{line}() -> usize {{ {} }}\n",
                    (number + line) * 7919
                )
            };
            let text: String = (0..5 + (number * 31 + file * 17) % 65).map(line).collect();
            fs::write(folder.join(format!("f{file}.rs")), text).unwrap();
        }
    });
    fs::write(project.join(".gitignore"), "/target\nnode_modules/\n*.log\n*.py[cod]\n.env*\n")
        .unwrap();
}

fn git(project: &Path, arguments: &str) {
    let mut command = Command::new("git");
    command.args(arguments.split(' ')).current_dir(project).env("GIT_CONFIG_GLOBAL", "/dev/null");
    assert!(command.stdout(Stdio::null()).status().expect("git is installed").success());
}

fn milliseconds(work: impl FnOnce()) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64() * 1000.0
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
