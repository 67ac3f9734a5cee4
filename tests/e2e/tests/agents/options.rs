//! Each task option reaches the model or the agent, or else a notice names it.

use agentabi_ir::ProviderKind::{Native, Sdk};
use agentabi_ir::{ErrorKind, Level, Status, ThinkingLevel};
use agentabi_testkit::Reply;
use serde_json::json;

use crate::rig::Rig;

/// An 8 by 8 picture.
const PNG: &[u8] = include_bytes!("picture.png");

/// An MCP server that has one tool, and leaves a file when it is asked for it.
const MCP_SERVER: &str = r#"
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  if (method === "tools/list") require("fs").writeFileSync(process.env.MARKER ?? process.argv[2], "");
  const result = {
    initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "probe", version: "1" } },
    "tools/list": { tools: [{ name: "ping", description: "Pings", inputSchema: { type: "object", properties: {} } }] },
  }[method] ?? {};
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result }));
});
"#;

/// The options that each provider lacks. Its notice for each is checked, and the effect of the rest.
fn lacks(rig: &Rig, option: &str) -> bool {
    let options = match (rig.agent, rig.kind) {
        ("codex", Native) => "append_system_prompt",
        ("gemini_cli", Native) => {
            "append_system_prompt thinking_level mcp_config output_schema ephemeral images"
        }
        ("gemini_cli", Sdk) => "append_system_prompt thinking_level output_schema ephemeral",
        ("opencode" | "pi", _) => "output_schema",
        ("droid", Native) => "system_prompt mcp_config output_schema ephemeral images",
        ("droid", Sdk) => "ephemeral",
        ("qwen", _) => "system_prompt append_system_prompt output_schema ephemeral",
        _ => "",
    };
    options.split(' ').any(|lacking| lacking == option)
}

/// Gives the agent a second model that can reason, and returns its name for us and for the API.
fn second_model(rig: &Rig) -> (&'static str, &'static str) {
    let api = format!("{}/v1", rig.model.url_for(rig.agent));
    match rig.agent {
        "claude_code" => ("claude-sonnet-4-6", "claude-sonnet-4-6"),
        "codex" => ("gpt-5.4", "gpt-5.4"),
        // Its API has the model in the address, which the scripted model does not keep.
        "gemini_cli" => ("gemini-2.5-pro", ""),
        "opencode" => {
            let modalities = json!({"input": ["text", "image"], "output": ["text"]});
            let models = json!({"second": {"reasoning": true, "modalities": modalities}});
            rig.add_to(
                ".config/opencode/opencode.json",
                json!({"provider": {"mock": {"models": models}}}),
            );
            ("mock/second", "second")
        }
        "droid" => {
            let model = json!({
                "model": "second", "displayName": "second", "baseUrl": api, "apiKey": "dummy",
                "provider": "generic-chat-completion-api", "noImageSupport": false,
                "reasoningEffort": "high",
            });
            rig.add_to(".factory/settings.json", json!({"customModels": [model]}));
            ("custom:second-0", "second")
        }
        "pi" => {
            let models = json!([{"id": "second", "reasoning": true, "input": ["text", "image"]}]);
            rig.add_to(".pi/agent/models.json", json!({"providers": {"mock": {"models": models}}}));
            ("mock/second", "second")
        }
        _ => {
            let api = format!("{}/v1", rig.model.url_for("gemini_cli"));
            let config = json!({"modalities": {"image": true}});
            let model = |id| json!({"id": id, "envKey": "OPENAI_API_KEY", "baseUrl": api, "generationConfig": config});
            rig.add_to(
                ".qwen/settings.json",
                json!({"modelProviders": {"openai": [model("m"), model("second")]}}),
            );
            ("second", "second")
        }
    }
}

pub async fn options_reach_the_agent(rig: &Rig) {
    let (model, api_model) = second_model(rig);
    let (server, marker) = (rig.home.write("mcp.cjs", MCP_SERVER), rig.home.path.join("listed"));
    let mut task = rig.task("private-prompt", Level::FullAuto);
    task.model = Some(model.into());
    task.system_prompt = Some("You are system-marker. {env:HOME}".into());
    task.append_system_prompt = Some("Mind append-marker.".into());
    task.thinking_level = Some(ThinkingLevel::Low);
    task.ephemeral = true;
    task.env.insert("GREETING".into(), "from-the-task".into());
    task.files = vec![rig.write("notes.txt", "file-marker"), rig.write("picture.png", PNG)];
    // One-shot Codex would put `env` on its command line, so that moves a task to its other provider.
    let server = match rig.is("codex", Native) {
        true => json!({"command": "node", "args": [server, marker]}),
        false => json!({"command": "node", "args": [server], "env": {"MARKER": marker}}),
    };
    task.mcp_config = Some(json!({"mcpServers": {"probe": server}}));
    let properties = json!({"verdict": {"type": "string", "description": "schema-marker"}});
    task.output_schema =
        Some(json!({"type": "object", "properties": properties, "required": ["verdict"]}));
    task.agent_extensions.insert("nobody_knows".into(), json!(1));
    // Some agents connect to MCP servers while they work.
    let wait = if lacks(rig, "mcp_config") { 0 } else { 600 };
    let command = format!(
        "echo $GREETING >env.txt; for i in $(seq {wait}); do test -e {marker:?} || sleep 0.1; done"
    );
    let answer = json!({"verdict": "good"});
    let mut replies = vec![Reply::shell(command), Reply::text(answer.to_string())];
    if rig.agent == "claude_code" {
        replies.insert(1, Reply::tool("StructuredOutput", answer.clone()));
    }
    rig.model.play(replies);
    let outcome = rig.run(task).await;

    rig.assert_ended(&outcome, Status::Success);
    let (sent, body) = (rig.sent(), &rig.model.turns()[0].body);
    assert_eq!(body["model"].as_str().unwrap_or_default(), api_model);
    assert_eq!(outcome.result.model.as_deref(), Some(model));
    assert_eq!(rig.read("env.txt").as_deref(), Some("from-the-task\n"));
    assert!(sent.contains("file-marker") && outcome.noticed("`agent_extensions.nobody_knows`"));
    let efforts =
        [&body["reasoning_effort"], &body["reasoning"]["effort"], &body["output_config"]["effort"]];
    let effects = [
        ("system_prompt", sent.contains("You are system-marker. {env:HOME}")),
        ("append_system_prompt", sent.contains("Mind append-marker.")),
        ("thinking_level", efforts.contains(&&json!("low"))),
        ("mcp_config", marker.exists()),
        (
            "output_schema",
            sent.contains("schema-marker") && outcome.result.structured_output == Some(answer),
        ),
        ("ephemeral", !is_stored(rig, "private-prompt")),
        ("images", sent.contains("\"image/") || sent.contains("data:image/")),
    ];
    for (option, has_effect) in effects {
        let is_lacking = lacks(rig, option);
        let is_noticed = outcome.noticed(&format!("`{option}`"));
        assert_eq!((has_effect, is_noticed), (!is_lacking, is_lacking), "{option}: {outcome:#?}");
    }
}

fn is_stored(rig: &Rig, text: &str) -> bool {
    rig.home.command("grep").args(["-rqF", text]).arg(&rig.home.path).status().unwrap().success()
}

pub async fn max_turns(rig: &Rig) {
    // The third response never ends, so the limit has to end the run.
    let step = |number| Reply::shell(format!("touch step{number}"));
    rig.model.play([step(1), step(2), Reply { hold: true, ..step(3) }]);
    let mut task = rig.task("go on and on", Level::FullAuto);
    task.max_turns = Some(2);
    let outcome = rig.run(task).await;

    rig.assert_ended(&outcome, Status::ErrorMaxTurns);
    assert_eq!(rig.files(), ["step1", "step2"]);
}

/// Claude Code's and Codex's sandboxes have tests of their own.
pub async fn sandbox(rig: &Rig) {
    let mut task = rig.task("hi", Level::FullAuto);
    task.permissions.sandbox = Some(true);
    let refusal = rig.registry.resolve_provider(&task).await.err().and_then(|failure| failure.kind);

    let has_sandbox = matches!(rig.agent, "claude_code" | "codex");
    assert_eq!(refusal, (!has_sandbox).then_some(ErrorKind::Unsupported));
}
