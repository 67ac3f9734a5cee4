//! The real agent CLIs with nothing in between: the baselines for a warm start.

use std::io::{BufRead, BufReader, Lines, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Stdio};

use agentabi_testkit::{Home, paths};
use serde_json::{Value, json};

pub const PROMPT: &str = "Say the word.";

pub struct Agent {
    pub id: &'static str,
    pub name: &'static str,
    /// The one-shot command, which reads its prompt from stdin.
    one_shot: &'static str,
    two_way: &'static str,
    /// Opens a session, and returns the message that would send the prompt.
    open: fn(&mut Cli, &Home) -> Value,
}

pub const CLAUDE: Agent = Agent {
    id: "claude_code",
    name: "Claude Code",
    one_shot: "claude --print --output-format stream-json --verbose --include-partial-messages",
    two_way: "claude --input-format stream-json --output-format stream-json --verbose \
              --include-partial-messages --permission-prompt-tool stdio --permission-mode default",
    open: open_claude,
};

pub const AGENTS: [Agent; 6] = [
    CLAUDE,
    Agent {
        id: "codex",
        name: "Codex",
        one_shot: "codex exec --json --skip-git-repo-check -",
        two_way: "codex app-server",
        open: open_codex,
    },
    Agent {
        id: "gemini_cli",
        name: "Gemini CLI",
        one_shot: "gemini -o stream-json --skip-trust",
        two_way: "gemini --acp --skip-trust",
        open: open_acp,
    },
    Agent {
        id: "opencode",
        name: "OpenCode",
        one_shot: "opencode run --format json",
        two_way: "opencode acp",
        open: open_acp,
    },
    Agent {
        id: "droid",
        name: "Droid",
        one_shot: "droid exec -o stream-json -m custom:mock-0",
        two_way: "droid exec --input-format stream-jsonrpc --output-format stream-jsonrpc",
        open: open_droid,
    },
    Agent {
        id: "pi",
        name: "Pi",
        one_shot: "pi --print --mode json --model mock/m",
        two_way: "pi --mode rpc --model mock/m",
        open: open_pi,
    },
];

impl Agent {
    pub fn run_once(&self, home: &Home) -> Cli {
        let mut cli = Cli::start(home, self.one_shot);
        cli.process.stdin.take().unwrap().write_all(PROMPT.as_bytes()).unwrap();
        cli
    }

    /// The CLI with a session open, and the message that sends it the prompt.
    pub fn open(&self, home: &Home) -> (Cli, Value) {
        let mut cli = Cli::start(home, self.two_way);
        let prompt = (self.open)(&mut cli, home);
        (cli, prompt)
    }
}

/// Killed, with its process group, when dropped.
pub struct Cli {
    pub process: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Cli {
    fn start(home: &Home, line: &str) -> Self {
        let mut words = line.split_whitespace();
        let mut command = home.command(paths::npm_command(words.next().unwrap()));
        command.args(words).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        command.env("OPENCODE_SERVER_PASSWORD", home.path.as_os_str());
        let mut process = command.process_group(0).spawn().unwrap();
        Self { lines: BufReader::new(process.stdout.take().unwrap()).lines(), process }
    }

    pub fn send(&mut self, message: &Value) {
        let input = self.process.stdin.as_mut().unwrap();
        input.write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    pub fn wait_for(&mut self, text: &str) -> String {
        let found = self.lines.by_ref().map(Result::unwrap).find(|line| line.contains(text));
        found.unwrap_or_else(|| panic!("the CLI ended before it printed {text}"))
    }

    /// Sends a request whose id is [`ASK`], and returns its response.
    fn ask(&mut self, request: Value) -> Value {
        self.send(&request);
        serde_json::from_str(&self.wait_for(ASK)).unwrap()
    }
}

impl Drop for Cli {
    fn drop(&mut self) {
        // SAFETY: `killpg` takes no pointers, and the unreaped child still leads the group.
        unsafe { libc::killpg(self.process.id().cast_signed(), libc::SIGKILL) };
        let _ = self.process.wait();
    }
}

const ASK: &str = "bench-request";

fn rpc(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": format!("{ASK}-{method}"), "method": method, "params": params})
}

fn open_claude(cli: &mut Cli, _: &Home) -> Value {
    cli.ask(
        json!({"type": "control_request", "request_id": ASK, "request": {"subtype": "initialize"}}),
    );
    json!({"type": "user", "message": {"role": "user", "content": PROMPT}})
}

fn open_codex(cli: &mut Cli, home: &Home) -> Value {
    cli.ask(rpc("initialize", json!({"clientInfo": {"name": "bench", "version": "0"}})));
    cli.send(&json!({"method": "initialized"}));
    let started =
        cli.ask(rpc("thread/start", json!({"cwd": home.project, "sandbox": "read-only"})));
    let input = json!([{"type": "text", "text": PROMPT}]);
    rpc("turn/start", json!({"threadId": started["result"]["thread"]["id"], "input": input}))
}

fn open_acp(cli: &mut Cli, home: &Home) -> Value {
    cli.ask(rpc("initialize", json!({"protocolVersion": 1, "clientCapabilities": {}})));
    let session = cli.ask(rpc("session/new", json!({"cwd": home.project, "mcpServers": []})));
    let prompt = json!([{"type": "text", "text": PROMPT}]);
    rpc("session/prompt", json!({"sessionId": session["result"]["sessionId"], "prompt": prompt}))
}

fn open_droid(cli: &mut Cli, home: &Home) -> Value {
    let request = |method, params| {
        let mut request = rpc(method, params);
        request["type"] = json!("request");
        request["factoryApiVersion"] = json!("1.0.0");
        request
    };
    let session = json!({"machineId": "bench", "cwd": home.project, "modelId": "custom:mock-0", "autonomyLevel": "off"});
    cli.ask(request("droid.initialize_session", session));
    request("droid.add_user_message", json!({"text": PROMPT}))
}

fn open_pi(cli: &mut Cli, _: &Home) -> Value {
    cli.ask(json!({"id": ASK, "type": "get_state"}));
    json!({"type": "prompt", "message": PROMPT})
}
