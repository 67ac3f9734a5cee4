//! `agentabi run`.

use super::{
    USAGE, approvals::Approvals, engine, exit_code, fail, interrupted, task_options::TaskOptions,
    tell,
};
use agentabi_engine::{Engine, outline, result_line, wording};
use agentabi_ir::{
    ErrorKind, Event, RunResult,
    api::{
        ConversationsParams, Node, NodeKind, NodeState, OfferAction, Progress, RunParams, RunView,
    },
    limits,
    text::printable,
};
use anyhow::Context;
use std::{
    collections::HashMap,
    io::{IsTerminal, stderr, stdin},
};
use tokio::io::{AsyncReadExt, AsyncWriteExt, Stdout};
use tokio_util::sync::CancellationToken;

#[derive(clap::Args)]
pub struct Arguments {
    /// What to do, or - to read it from stdin
    prompt: String,
    /// Print one event per line, then the result
    #[arg(long)]
    json: bool,
    /// After the answer, print the tree of steps
    #[arg(long, conflicts_with = "json")]
    tree: bool,
    /// Continue this conversation. Another agent gets a brief of it
    #[arg(long, value_name = "ID")]
    conversation: Option<String>,
    /// Continue this project's latest conversation
    #[arg(long = "continue", short, conflicts_with = "conversation")]
    continue_latest: bool,
    /// The prompt is a brief, as from `agentabi history brief`: start a new session with it
    #[arg(long)]
    briefed: bool,
    #[command(flatten)]
    task: TaskOptions,
}

impl Arguments {
    pub async fn execute(self) -> anyhow::Result<u8> {
        let engine = engine()?;
        let can_ask =
            !self.json && self.prompt != "-" && stdin().is_terminal() && stderr().is_terminal();
        let prompt = if self.prompt == "-" { read_stdin().await? } else { self.prompt };
        let mut task = self.task.task(prompt)?;
        if task.prompt.trim().is_empty() {
            fail("the prompt is empty. Say what the agent should do.");
            return Ok(USAGE);
        }
        task.interactive = can_ask;
        let conversation = if self.continue_latest {
            Some(latest_conversation(&engine).await?)
        } else {
            self.conversation
        };
        let mut run = engine.start(RunParams {
            task,
            conversation,
            briefed: self.briefed,
            ..RunParams::default()
        });

        let stop = CancellationToken::new();
        let _cancelling = run.cancel_on(stop.clone());
        tokio::spawn(async move {
            interrupted().await;
            stop.cancel();
        });
        let mut approvals = Approvals::new(engine.clone());
        let mut printer = Printer::new(self.json, !self.json && !self.tree);
        let mut printed = Ok(());
        while let Some(progress) = run.next().await {
            printed = printer.print(&progress).await;
            if printed.is_err() {
                run.cancel();
                break;
            }
            approvals.follow(&progress);
        }
        let result = run.result().await;
        engine.shutdown().await;
        printed?;

        printer.end_line().await?;
        if self.json {
            printer.write(format!("{}\n", result_line(&result))).await?;
        } else {
            if self.tree {
                let lines = engine.tree(&result.run);
                let lines = outline(&lines)
                    .into_iter()
                    .map(|(depth, node)| format!("{}{}\n", "  ".repeat(depth), row(node)));
                printer.write(format!("\n{}", printable(&lines.collect::<String>()))).await?;
            }
            conclude(&printer.view, &result);
        }
        Ok(exit_code(result.status))
    }
}

/// Reads just past the limit, so that an endless input is refused as too large.
async fn read_stdin() -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    tokio::io::stdin().take(2 * limits::PROMPT_BYTES as u64 + 8).read_to_end(&mut bytes).await?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    anyhow::ensure!(
        !is_malformed || text.len() > limits::PROMPT_BYTES,
        "the prompt is not UTF-8 or UTF-16 text. Save it as UTF-8."
    );
    Ok(text.replace("\r\n", "\n"))
}

async fn latest_conversation(engine: &Engine) -> anyhow::Result<String> {
    let mut found = engine
        .conversations(ConversationsParams { limit: Some(1), ..ConversationsParams::default() })
        .await?;
    let latest = found.conversations.pop().context(
        "this project has no conversation to continue. Leave out --continue to start one",
    )?;
    Ok(latest.conversation)
}

fn conclude(view: &RunView, RunResult { conversation, error_kind, .. }: &RunResult) {
    if let Some(problem) = &view.problem {
        fail(problem);
    }
    for offer in &view.offers {
        let go_on = format!("agentabi run --conversation {conversation}");
        match offer.action {
            OfferAction::Handoff => {
                tell(format_args!("{}: {go_on} --agent NAME 'Go on'", offer.label))
            }
            OfferAction::Transcript => tell(format_args!(
                "{}: agentabi history brief {conversation} | {go_on} --briefed -",
                offer.label
            )),
            OfferAction::Retry | OfferAction::Review => {}
        }
    }
    // A task that was not valid reached no agent, and the heading would only guess at one.
    if *error_kind != Some(ErrorKind::Invalid) {
        tell(wording::dotted([Some(&view.heading), Some(&view.footer)]));
    }
}

pub fn row(node: &Node) -> String {
    let mark = match node.state {
        _ if node.kind == NodeKind::Notice => '·',
        NodeState::Pending => '○',
        NodeState::Running => '›',
        NodeState::Waiting => '?',
        NodeState::Done => '✓',
        NodeState::Failed => '✗',
        NodeState::Denied | NodeState::Cancelled => '⊘',
    };
    let description = node.description.as_ref().map(|text| format!("  ({text})"));
    format!("{mark} {}{}", node.label, description.unwrap_or_default())
}

struct Printer {
    stdout: Stdout,
    is_json: bool,
    shows_activity: bool,
    /// Stdout does not end in a line break.
    is_mid_line: bool,
    /// And nothing has gone to stderr since.
    answer_is_last: bool,
    /// Each row is printed once for each state that it reaches.
    states: HashMap<String, NodeState>,
    view: RunView,
}

impl Printer {
    fn new(is_json: bool, shows_activity: bool) -> Self {
        let stdout = tokio::io::stdout();
        Self {
            stdout,
            is_json,
            shows_activity,
            is_mid_line: false,
            answer_is_last: false,
            states: HashMap::new(),
            view: RunView::default(),
        }
    }

    async fn print(&mut self, progress: &Progress) -> std::io::Result<()> {
        let text = progress.events.iter().filter_map(|event| match event {
            event if self.is_json => Some(serde_json::json!(event).to_string() + "\n"),
            Event::MessageDelta { text } => Some(printable(&text.replace('\r', "")).into_owned()),
            _ => None,
        });
        self.write(text.collect()).await?;
        if let Some(view) = &progress.view {
            self.view.clone_from(view);
        }
        if !self.shows_activity {
            return Ok(());
        }
        for node in &progress.nodes {
            let is_told_elsewhere = matches!(node.kind, NodeKind::Run | NodeKind::Ask)
                || node.state == NodeState::Waiting;
            let is_unfinished_thought =
                node.kind == NodeKind::Thinking && node.state == NodeState::Running;
            if !is_told_elsewhere
                && !is_unfinished_thought
                && self.states.insert(node.id.clone(), node.state) != Some(node.state)
            {
                self.tell(&row(node));
            }
        }
        Ok(())
    }

    /// On a line of its own, even where both streams go to one place.
    fn tell(&mut self, line: &str) {
        let breaks_answer = std::mem::take(&mut self.answer_is_last);
        tell(format_args!("{}{line}", if breaks_answer { "\n" } else { "" }));
    }

    async fn end_line(&mut self) -> std::io::Result<()> {
        self.write(if self.is_mid_line { "\n" } else { "" }.to_owned()).await
    }

    async fn write(&mut self, text: String) -> std::io::Result<()> {
        if text.is_empty() {
            return Ok(());
        }
        self.is_mid_line = !text.ends_with('\n');
        self.answer_is_last = self.is_mid_line;
        self.stdout.write_all(text.as_bytes()).await?;
        self.stdout.flush().await
    }
}
