//! From events to rows: thinking, tools, approvals, the plan and notices.

use super::rows::Rows;
use crate::wording;
use agentabi_ir::{
    Event, FileDiff, PermissionResponse, PlanEntry, PlanStatus, Status, ToolResult, ToolUse,
    api::{Ask, Location, Node, NodeKind, NodeState},
    limits,
    text::one_line,
};
use agentabi_providers::tools::{self, ToolKind};
use std::{collections::HashSet, path::Path};

const LABEL_CHARS: usize = 200;

#[derive(Default)]
pub(super) struct Steps {
    pub rows: Rows,
    /// The thinking row that deltas are being added to.
    thinking: Option<String>,
    /// Tool rows without a result, oldest first.
    running: Vec<String>,
    /// Approval rows without an answer, each with its tool's row.
    asking: Vec<(String, Option<String>)>,
    undelivered: Vec<String>,
    edited: HashSet<String>,
}

pub(crate) fn tool_row(tool_use_id: &str) -> String {
    format!("tool:{tool_use_id}")
}

fn node(id: String, kind: NodeKind, state: NodeState, label: &str) -> Node {
    Node { id, kind, state, label: one_line(label, LABEL_CHARS), ..Node::default() }
}

fn location(path: &str, line: Option<u32>, folder: &Path) -> Location {
    Location { path: folder.join(path).display().to_string(), line, column: None }
}

impl Steps {
    pub fn apply(&mut self, event: &Event, folder: &Path) {
        if matches!(event, Event::MessageDelta { .. } | Event::ToolUse(_) | Event::SessionEnd(_)) {
            self.end_thinking();
        }
        match event {
            Event::ReasoningDelta { reasoning } => self.think(reasoning),
            Event::ToolUse(tool) => self.start_tool(tool, folder),
            Event::ToolOutput { tool_use_id, text } => self.add_output(tool_use_id, text),
            Event::ToolResult(result) => self.end_tool(result),
            Event::FileDiff(diff) => self.add_diff(diff, folder),
            Event::PermissionResponse(response) => self.end_ask(response),
            Event::Plan { entries } => self.set_plan(entries),
            Event::Notice { text } => self.add_notice(text),
            Event::Error(error) if !error.is_fatal => self.add_notice(&error.error),
            Event::Steer { steer_id, prompt, delivered } => {
                self.steer(steer_id, prompt, *delivered)
            }
            Event::SessionEnd(end) => self.settle(end.status),
            _ => {}
        }
    }

    /// What the newest running tool is doing.
    pub fn current(&self) -> Option<String> {
        let node = &self.rows.get(self.running.last()?)?.node;
        let verb = if node.kind == NodeKind::Command { "running " } else { "" };
        Some(format!("{verb}{}", one_line(&node.label, 40)))
    }

    pub fn edited_files(&self) -> usize {
        self.edited.len()
    }

    /// The command of an earlier `tool_use`, for a request that has only a title.
    pub fn command_of(&self, tool_use_id: &str) -> Option<&str> {
        let texts = &self.rows.get(&tool_row(tool_use_id))?.texts;
        texts.iter().find(|text| text.language == "sh").map(|text| text.body.as_str())
    }

    fn think(&mut self, reasoning: &str) {
        let id = self.thinking.get_or_insert_with(|| {
            let id = self.rows.fresh_id("thinking");
            self.rows.put(node(id.clone(), NodeKind::Thinking, NodeState::Running, "Thinking"));
            id
        });
        let Some(row) = self.rows.edit(id) else { return };
        let thought = row.text("Thinking", "markdown");
        thought.push_str(reasoning);
        let start = thought[..thought.floor_char_boundary(400)].trim_start();
        let first_line = start.lines().next().unwrap_or_default().trim_matches('*');
        row.node.description = Some(one_line(first_line, 80));
    }

    fn end_thinking(&mut self) {
        if let Some(row) = self.thinking.take().and_then(|id| self.rows.edit(&id)) {
            row.node.state = NodeState::Done;
        }
    }

    fn start_tool(&mut self, tool: &ToolUse, folder: &Path) {
        let summary = tools::summarize(&tool.tool_name, &tool.tool_input);
        let paths = summary.paths.iter().map(|path| wording::relative(Path::new(path), folder));
        let subject =
            summary.subject.clone().unwrap_or_else(|| paths.collect::<Vec<_>>().join(", "));
        let (kind, verb) = match summary.kind {
            ToolKind::Command => (NodeKind::Command, ""),
            ToolKind::Edit => (NodeKind::Edit, "Edit"),
            ToolKind::Read => (NodeKind::Read, "Read"),
            ToolKind::Search => (NodeKind::Search, "Search"),
            ToolKind::Fetch => (NodeKind::Fetch, "Fetch"),
            ToolKind::Subagent => (NodeKind::Subagent, "Subagent:"),
            ToolKind::Plan | ToolKind::Other => (NodeKind::Tool, tool.tool_name.as_str()),
        };
        let label = match subject.is_empty() {
            true => tool.tool_name.clone(),
            false => format!("{verb} {subject}"),
        };
        let id = tool_row(&tool.tool_use_id);
        self.running.push(id.clone());
        let row = self.rows.put(Node {
            parent: tool.parent_id.as_deref().map(tool_row),
            location: summary.paths.first().map(|path| location(path, summary.line, folder)),
            ..node(id, kind, NodeState::Running, &label)
        });
        match summary.subject.filter(|_| kind == NodeKind::Command) {
            Some(command) => *row.text("Command", "sh") = command,
            None => {
                let input = format!("{:#}", tool.tool_input);
                *row.text("Input", "json") = wording::clipped(&input, limits::TOOL_RESULT_BYTES);
            }
        }
    }

    fn add_output(&mut self, tool_use_id: &str, text: &str) {
        let Some(row) = self.rows.edit(&tool_row(tool_use_id)) else { return };
        let output = row.text("Output", "text");
        output.push_str(text);
        if output.len() > limits::TOOL_RESULT_BYTES {
            output.drain(..output.ceil_char_boundary(output.len() - limits::TOOL_RESULT_BYTES / 2));
        }
    }

    fn end_tool(&mut self, result: &ToolResult) {
        let id = tool_row(&result.tool_use_id);
        self.running.retain(|running| *running != id);
        let Some(row) = self.rows.edit(&id) else { return };
        if !result.content.is_empty() {
            row.text("Output", "text").clone_from(&result.content);
        }
        if row.node.state == NodeState::Denied {
            return;
        }
        let failed = result.is_error == Some(true);
        row.node.state = if failed { NodeState::Failed } else { NodeState::Done };
        let exit = result.exit_code.map(|code| format!("exit {code}"));
        let description =
            wording::dotted([exit, result.duration_ms.filter(|ms| *ms > 0).map(wording::duration)]);
        row.node.description = Some(description).filter(|text| !text.is_empty());
    }

    fn add_diff(&mut self, diff: &FileDiff, folder: &Path) {
        self.edited.insert(diff.file_path.clone());
        let place =
            location(&diff.file_path, diff.diff.as_deref().and_then(first_changed_line), folder);
        let tool =
            diff.tool_use_id.as_deref().map(tool_row).filter(|id| self.rows.get(id).is_some());
        let id = tool.unwrap_or_else(|| {
            let id = self.rows.fresh_id("diff");
            let label = format!("Edit {}", wording::relative(Path::new(&diff.file_path), folder));
            self.rows.put(node(id.clone(), NodeKind::Edit, NodeState::Done, &label));
            id
        });
        let Some(row) = self.rows.edit(&id) else { return };
        if row.node.location.as_ref().is_none_or(|known| known.path == place.path) {
            row.node.location = Some(place);
        }
        if let Some(text) = &diff.diff {
            // The diff says what the input said, more readably.
            row.texts.retain(|text| text.title != "Input");
            row.text("Diff", "diff").push_str(&wording::clipped(text, limits::TOOL_RESULT_BYTES));
        }
    }

    pub fn add_ask(&mut self, ask: &Ask, event: &Event, folder: &Path) {
        let (mut tool, mut place) = (None, None);
        if let Event::PermissionRequest(request) = event {
            let summary = tools::summarize(&request.tool_name, &request.tool_input);
            place = summary.paths.first().map(|path| location(path, summary.line, folder));
            tool = request.tool_use_id.as_deref().map(tool_row);
        }
        if let Some(row) = tool.as_ref().and_then(|id| self.rows.edit(id)) {
            row.node.state = NodeState::Waiting;
        }
        let question = ask.questions.first().map(|question| question.question.as_str());
        let about = question.or((ask.language == "sh").then_some(ask.text.as_str()));
        let id = format!("ask:{}", ask.request_id);
        self.asking.push((id.clone(), tool));
        let row = self.rows.put(Node {
            description: about.map(|text| one_line(text, LABEL_CHARS)),
            request_id: Some(ask.request_id.clone()),
            location: place,
            ..node(id, NodeKind::Ask, NodeState::Waiting, &ask.title)
        });
        let language = ["sh", "diff", "markdown"].into_iter().find(|name| *name == ask.language);
        row.text("Request", language.unwrap_or("json")).clone_from(&ask.text);
    }

    fn end_ask(&mut self, response: &PermissionResponse) {
        let id = format!("ask:{}", response.request_id);
        let Some(index) = self.asking.iter().position(|(ask, _)| *ask == id) else { return };
        let (_, tool) = self.asking.remove(index);
        let (ask_state, tool_state, word) = match response.granted {
            true => (NodeState::Done, NodeState::Running, "allowed"),
            false => (NodeState::Denied, NodeState::Denied, "denied"),
        };
        if let Some(row) = self.rows.edit(&id) {
            row.node.state = ask_state;
            row.node.request_id = None;
            row.node.description =
                Some(wording::dotted([Some(word), row.node.description.as_deref()]));
        }
        let waiting = tool.and_then(|id| self.rows.edit(&id));
        if let Some(row) = waiting.filter(|row| row.node.state == NodeState::Waiting) {
            row.node.state = tool_state;
        }
    }

    fn set_plan(&mut self, entries: &[PlanEntry]) {
        let done = entries.iter().filter(|entry| entry.status == PlanStatus::Completed).count();
        let state = if done == entries.len() { NodeState::Done } else { NodeState::Pending };
        let description = Some(format!("{done} of {} done", entries.len()));
        self.rows.put(Node { description, ..node("plan".into(), NodeKind::Plan, state, "Plan") });
        for (index, entry) in entries.iter().enumerate() {
            let state = match entry.status {
                PlanStatus::Pending => NodeState::Pending,
                PlanStatus::InProgress => NodeState::Running,
                PlanStatus::Completed => NodeState::Done,
            };
            let entry = node(format!("plan:{index}"), NodeKind::PlanEntry, state, &entry.text);
            self.rows.put(Node { parent: Some("plan".into()), ..entry });
        }
        let mut surplus = entries.len();
        while self.rows.remove(&format!("plan:{surplus}")) {
            surplus += 1;
        }
    }

    fn add_notice(&mut self, text: &str) {
        let id = self.rows.fresh_id("notice");
        let row = self.rows.put(node(id, NodeKind::Notice, NodeState::Done, text));
        row.text("Notice", "markdown").push_str(text);
    }

    fn steer(&mut self, steer_id: &str, prompt: &str, delivered: bool) {
        let id = format!("steer:{steer_id}");
        self.undelivered.retain(|pending| *pending != id);
        let (state, word) = match delivered {
            true => (NodeState::Done, "delivered"),
            false => (NodeState::Pending, "pending"),
        };
        self.undelivered.extend((!delivered).then(|| id.clone()));
        let steer = node(id, NodeKind::Steer, state, prompt);
        let row = self.rows.put(Node { description: Some(word.into()), ..steer });
        *row.text("Prompt", "markdown") = prompt.to_owned();
    }

    /// Leaves no row spinning or waiting once the run is over.
    fn settle(&mut self, status: Option<Status>) {
        let asks = self.asking.drain(..).map(|(ask, _)| (ask, "not answered"));
        let tools =
            self.running.drain(..).map(|id| (id, wording::status(status.unwrap_or_default())));
        let steers = self.undelivered.drain(..).map(|id| (id, "not delivered"));
        for (id, word) in asks.chain(tools).chain(steers) {
            if let Some(row) = self.rows.edit(&id) {
                row.node.state = NodeState::Cancelled;
                row.node.description = Some(word.to_owned());
                row.node.request_id = None;
            }
        }
        let entries = (0..).map(|index| format!("plan:{index}"));
        for id in entries {
            let Some(row) = self.rows.get(&id) else { break };
            if row.node.state == NodeState::Running
                && let Some(row) = self.rows.edit(&id)
            {
                row.node.state = NodeState::Pending;
            }
        }
    }
}

/// The line of the new file at which a unified diff first departs from the old one.
fn first_changed_line(diff: &str) -> Option<u32> {
    let mut lines = diff.lines().skip_while(|line| !line.starts_with("@@"));
    let start: u32 = lines.next()?.split_once('+')?.1.split([',', ' ']).next()?.parse().ok()?;
    let context = lines.take_while(|line| line.starts_with(' ')).count();
    Some(start.saturating_add(u32::try_from(context).ok()?).max(1))
}
