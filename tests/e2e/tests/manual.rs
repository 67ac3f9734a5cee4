//! The examples of the README and the manual, run as they are written, with the real CLIs.

use std::fs;
use std::path::Path;

use agentabi_testkit::{Client, Home, Model, Reply, paths};
use serde_json::{Value, json};

fn page(name: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(name)).unwrap()
}

/// The page's code blocks in one language.
fn blocks(name: &str, language: &str) -> Vec<String> {
    let fenced = page(name).split("```").skip(1).step_by(2).map(str::to_owned).collect::<Vec<_>>();
    let blocks: Vec<_> = fenced
        .iter()
        .filter_map(|block| block.strip_prefix(&format!("{language}\n")))
        .map(str::to_owned)
        .collect();
    assert!(!blocks.is_empty(), "{name} has no {language} block");
    blocks
}

/// Runs each of the page's shell lines that calls agentabi, and returns what they printed.
fn run_commands(home: &Home, name: &str) -> String {
    let script = blocks(name, "sh").concat();
    let programs = paths::binary("agentabi");
    let path = format!("{}:{}", programs.parent().unwrap().display(), home.env["PATH"]);
    let run = |line| {
        let output = home.command("sh").args(["-c", line]).env("PATH", &path).output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    script
        .lines()
        .filter(|line| line.contains("agentabi ") && !line.starts_with("cargo"))
        .map(run)
        .collect()
}

#[test]
fn the_readme_runs_a_task_and_takes_it_back() {
    let model = Model::start([Reply::text("")]);
    let home = Home::new(&model);
    let file = home.project.join("fixed.txt");
    model.play([Reply::write(&file, "fixed\n"), Reply::text("Fixed them.")]);
    let printed = run_commands(&home, "README.md");
    assert!(printed.contains("Fixed them.") && printed.contains("fixed.txt"), "{printed}");
    assert!(!file.exists());
}

#[test]
fn the_command_line_page_continues_hands_off_and_searches() {
    let model = Model::start([Reply::text("An answer.")]);
    let home = Home::new(&model);
    home.write(home.project.join("README.md"), "It promises speed.");
    home.configure(json!({"default_agent": "codex"}));
    let printed = run_commands(&home, "docs/command-line.md");
    assert!(
        printed.contains("Add a licence header.  (Codex")
            && printed.contains("| claude_code | 1 |"),
        "{printed}"
    );
    let prompts: Vec<_> = model.turns().into_iter().map(|turn| turn.prompt).collect();
    assert!(
        prompts[0].contains("It promises speed.")
            && prompts[2].contains("Which of that is tested?"),
        "{prompts:?}"
    );
}

#[test]
fn the_protocol_pages_request_is_answered() {
    let model = Model::start([Reply::text("An answer.")]);
    let home = Home::new(&model);
    let request: Value = serde_json::from_str(&blocks("docs/protocol.md", "json")[0]).unwrap();
    let result = Client::start(&home)
        .request(request["method"].as_str().unwrap(), request["params"].clone());
    assert_eq!(
        (&result["status"], &result["result_text"]),
        (&json!("success"), &json!("An answer."))
    );
}

#[test]
fn the_configuration_pages_file_is_accepted() {
    let home = Home::without_model();
    home.write(home.config_path(), &blocks("docs/configuration.md", "toml")[0]);
    let agents = Client::start(&home).request("agentabi/agents", json!({}));
    assert_eq!(agents["default_agent"], "codex");
    assert_eq!(agents["agents"].as_array().unwrap().last().unwrap()["id"], "mine");
}

#[test]
fn every_link_in_the_manual_leads_somewhere() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let pages = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    for file in pages
        .chain([root.join("README.md")])
        .filter(|path| path.extension().is_some_and(|it| it == "md"))
    {
        let text = fs::read_to_string(&file).unwrap();
        let targets = text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.contains(':')) {
            assert!(file.parent().unwrap().join(target).exists(), "{}: {target}", file.display());
        }
    }
}
