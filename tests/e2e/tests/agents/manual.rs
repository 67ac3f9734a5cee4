//! docs/agents.md tells the truth: its table is what the code says, and its examples run.

use std::path::PathBuf;
use std::{env, fs};

use agentabi_ir::ProviderKind::{Native, Sdk};
use agentabi_ir::text::wire_name;
use agentabi_ir::{Level, Status};
use agentabi_providers::Feature;
use agentabi_testkit::{Reply, paths};
use serde_json::Value;

use crate::rig::Rig;

const BEGIN: &str = "<!-- capabilities: generated -->\n";
const END: &str = "<!-- end -->";

const ROWS: &[(&str, Feature)] = &[
    ("Text as it is written", Feature::Streaming),
    ("Approvals", Feature::Approvals),
    ("Steering within a turn", Feature::Steering),
    ("Reports its edits", Feature::FileDiffs),
    ("Resume", Feature::Resume),
    ("`model`", Feature::Model),
    ("`system_prompt`", Feature::SystemPrompt),
    ("`append_system_prompt`", Feature::AppendSystemPrompt),
    ("`thinking_level`", Feature::ThinkingLevel),
    ("`allowed_tools`", Feature::AllowedTools),
    ("`disallowed_tools`", Feature::DisallowedTools),
    ("`sandbox`", Feature::Sandbox),
    ("`mcp_config`", Feature::Mcp),
    ("`output_schema`", Feature::OutputSchema),
    ("`ephemeral`", Feature::Ephemeral),
    ("`additional_dirs`", Feature::AdditionalDirs),
    ("Images", Feature::Images),
];

fn page() -> PathBuf {
    paths::repository().join("docs/agents.md")
}

/// The page's code block that contains `mark`.
fn example(mark: &str) -> String {
    let page = fs::read_to_string(page()).unwrap();
    let block = page.split("```").skip(1).step_by(2).find(|block| block.contains(mark)).unwrap();
    block.split_once('\n').unwrap().1.to_owned()
}

#[tokio::test]
async fn the_table_of_capabilities_is_current() {
    let rig = Rig::new("qwen", Sdk);
    let (mut header, mut agents) = ("| |".to_owned(), Vec::new());
    for agent in rig.registry.agents() {
        let mut supports = Vec::new();
        for kind in [Native, Sdk] {
            let support = rig.registry.get_provider(&agent.id, Some(kind)).await.unwrap().support();
            supports.extend((support.kind == kind).then_some(support));
        }
        header +=
            &format!(" {} |", if agent.id == "qwen" { "Any ACP agent" } else { &agent.title });
        agents.push(supports);
    }
    let row = |label: &str, has: &dyn Fn(&agentabi_providers::Support) -> bool| {
        let cells = agents.iter().map(|supports| {
            match &supports.iter().filter(|support| has(support)).collect::<Vec<_>>()[..] {
                [] => "–".to_owned(),
                [only] if supports.len() > 1 => format!("`{}`", wire_name(only.kind)),
                _ => "yes".to_owned(),
            }
        });
        format!("| {label} | {} |\n", cells.collect::<Vec<_>>().join(" | "))
    };
    let mut table = format!("{header}\n{}|\n", "|---".repeat(agents.len() + 1));
    for &(label, feature) in ROWS {
        // Where a provider asks, the policy answers for the allowed tools.
        let stand_in = if feature == Feature::AllowedTools { Feature::Approvals } else { feature };
        table += &row(label, &|support| support.has(feature) || support.has(stand_in));
    }
    table += &row("Every permission level", &|support| support.levels.len() == Level::ALL.len());

    let text = fs::read_to_string(page()).unwrap();
    let (before, rest) = text.split_once(BEGIN).unwrap();
    let current = format!("{before}{BEGIN}{table}{END}{}", rest.split_once(END).unwrap().1);
    if env::var_os("AGENTABI_UPDATE_DOCS").is_some() {
        fs::write(page(), &current).unwrap();
    }
    let remedy = "AGENTABI_UPDATE_DOCS=1 cargo test -p agentabi-e2e --test agents manual";
    assert!(
        fs::read_to_string(page()).unwrap() == current,
        "docs/agents.md is stale: run `{remedy}`"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn the_acp_example_runs() {
    let rig = Rig::new("qwen", Sdk);
    rig.configure(toml::from_str::<Value>(&example("[agents.qwen]")).unwrap());
    rig.model.play([Reply::text("Hello.")]);
    let outcome = rig.run(rig.task("hi", Level::Default)).await;

    assert_eq!((outcome.result.status, &*outcome.result.result_text), (Status::Success, "Hello."));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_ir_example_runs() {
    let rig = Rig::new("shout", Native);
    let program = rig.home.write("shout.mjs", example("session_end"));
    let config = example("[agents.shout]").replace("/path/to/shout.mjs", program.to_str().unwrap());
    rig.configure(toml::from_str::<Value>(&config).unwrap());
    let outcome = rig.run(rig.task("hello", Level::Default)).await;

    assert_eq!((outcome.result.status, &*outcome.result.result_text), (Status::Success, "HELLO"));
}
