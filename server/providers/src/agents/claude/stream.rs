//! The lines that Claude Code prints.

use std::borrow::Cow;
use std::collections::BTreeMap;

use agentabi_ir::{Answer, Event, Payer, SessionStart, Task};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::control::{self, Control};
use super::result::{self, Tally};
use super::tools::Tools;
use crate::driver::{Output, Protocol};
use crate::json::Json;

/// How the prompt reaches the process.
#[derive(PartialEq)]
pub(super) enum Input {
    Text,
    OneMessage,
    TwoWay,
}

pub(super) struct Claude {
    input: Input,
    control: Control,
    tools: Tools,
    tally: Tally,
    message: Message,
    /// The steer that each message id stands for, until the agent takes it up.
    steers: BTreeMap<String, String>,
    /// Whether the process says what becomes of each prompt, without which a steer could be lost.
    tracks_prompts: bool,
}

/// The model response in progress. Its blocks come as deltas and then again whole.
#[derive(Default)]
struct Message {
    id: Option<String>,
    streamed_text: bool,
    streamed_thinking: bool,
}

/// Nearly every line is a delta, so those are read with no allocation and no tagged enum.
#[derive(Deserialize)]
struct StreamLine<'a> {
    #[serde(borrow)]
    event: StreamEvent<'a>,
    parent_tool_use_id: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct StreamEvent<'a> {
    #[serde(borrow, default)]
    delta: Delta<'a>,
    message: Option<MessageId>,
}

#[derive(Default, Deserialize)]
struct Delta<'a> {
    #[serde(borrow, default)]
    text: Cow<'a, str>,
    #[serde(borrow, default)]
    thinking: Cow<'a, str>,
}

#[derive(Deserialize)]
struct MessageId {
    id: Option<String>,
}

impl Claude {
    pub(super) fn new(input: Input) -> Self {
        Self {
            input,
            control: Control::default(),
            tools: Tools::default(),
            tally: Tally::default(),
            message: Message::default(),
            steers: BTreeMap::new(),
            tracks_prompts: false,
        }
    }

    fn on_stream(&mut self, line: StreamLine<'_>, out: &mut Output) {
        let StreamEvent { delta, message } = line.event;
        if line.parent_tool_use_id.is_some() {
            // A subagent's words reach the user as its tool call's result.
        } else if !delta.text.is_empty() {
            self.message.streamed_text = true;
            self.tally.has_text = true;
            out.text(&delta.text);
        } else if !delta.thinking.is_empty() {
            self.message.streamed_thinking = true;
            out.reasoning(&delta.thinking);
        } else if let Some(MessageId { id }) = message {
            out.start_message(id.clone());
            self.message = Message { id, ..Message::default() };
        }
    }

    fn on_assistant(&mut self, mut line: Value, out: &mut Output) {
        let parent_id = line["parent_tool_use_id"].owned_text();
        let mut message = line.take_field("message");
        if let Some(error) = line["error"].owned_text() {
            // The result repeats this text, as the failure that it is.
            self.tally.api_error = Some(error);
            return;
        }
        if parent_id.is_none() {
            self.tally.note_context(&message);
            let id = message["id"].owned_text();
            let is_streamed = self.message.streamed_text || self.message.streamed_thinking;
            if id != self.message.id && (self.message.id.is_some() || !is_streamed) {
                out.start_message(id.clone());
                self.message = Message { id, ..Message::default() };
            }
        }
        let Value::Array(blocks) = message.take_field("content") else { return };
        for block in blocks {
            match block["type"].text() {
                "tool_use" => self.tools.on_use(block, parent_id.clone(), out),
                _ if parent_id.is_some() => {}
                "text" if !self.message.streamed_text => {
                    self.tally.has_text = true;
                    out.text(block["text"].text());
                }
                "thinking" if !self.message.streamed_thinking => {
                    out.reasoning(block["thinking"].text())
                }
                _ => {}
            }
        }
    }

    fn on_system(&mut self, line: &Value, out: &mut Output) {
        match line["subtype"].text() {
            "init" => {
                let has_key = !matches!(line["apiKeySource"].text(), "" | "none");
                self.tally.model = line["model"].owned_text();
                out.push(Event::SessionStart(SessionStart {
                    session_id: line["session_id"].text().to_owned(),
                    model: line["model"].owned_text(),
                    tools: Some(line["tools"].list().iter().filter_map(Json::owned_text).collect()),
                    payer: Some(if has_key { Payer::ApiKey } else { self.control.payer }),
                    ..SessionStart::default()
                }));
                for server in
                    line["mcp_servers"].list().iter().filter(|it| it["status"] == "failed")
                {
                    out.notice(format!(
                        "The MCP server `{}` did not start.",
                        server["name"].text()
                    ));
                }
            }
            "api_retry" => result::on_retry(line, out),
            "permission_denied" => self.tools.on_denial(line, out),
            "compact_boundary" => out.notice("Claude summarized the conversation to free context."),
            "model_fallback" | "model_refusal_fallback" => {
                out.notice(format!(
                    "Claude switched to the model {}.",
                    line["fallback_model"].text()
                ));
            }
            "informational" if line["content"].is_string() => out.notice(line["content"].text()),
            "local_command_output" => {
                self.tally.has_text = true;
                out.text(line["content"].text());
            }
            _ => {}
        }
    }

    fn on_lifecycle(&mut self, line: &Value, out: &mut Output) {
        self.tracks_prompts = true;
        let state = line["state"].text();
        if state != "queued"
            && let Some(steer_id) = self.steers.remove(line["command_uuid"].text())
            && matches!(state, "started" | "completed")
        {
            out.steered(steer_id);
        }
    }

    fn on_result(&mut self, line: Value, out: &mut Output) {
        for uuid in line["user_message_uuids"].list() {
            self.steers.remove(uuid.text()).into_iter().for_each(|steer_id| out.steered(steer_id));
        }
        for denial in
            line["permission_denials"].list().iter().filter(|_| self.input != Input::TwoWay)
        {
            self.tools.on_denial(denial, out);
        }
        self.message = Message::default();
        // A steer that came too late to join the turn is about to get one of its own.
        self.tally.on_result(line, !self.steers.is_empty(), out);
    }
}

impl Protocol for Claude {
    fn open(&mut self, out: &mut Output) {
        if self.input == Input::TwoWay { self.control.initialize(out) } else { out.ready() }
    }

    fn prompt(&mut self, task: &Task, out: &mut Output) {
        self.tally.begin(task);
        self.control.is_read_only = task.level() == agentabi_ir::Level::Plan;
        if self.input == Input::Text {
            return out.send_last(&task.prompt);
        }
        control::send_prompt(&task.prompt, &task.attachments, out);
        if self.input == Input::OneMessage {
            out.send_last("");
        }
    }

    fn line(&mut self, line: &str, out: &mut Output) -> serde_json::Result<()> {
        if line.starts_with(r#"{"type":"stream_event""#) {
            self.on_stream(serde_json::from_str(line)?, out);
            return Ok(());
        }
        // Any other order of fields takes longer, to the same effect.
        let kind: Kind<'_> = serde_json::from_str(line)?;
        let value = || serde_json::from_str::<Value>(line);
        match &*kind.r#type {
            "stream_event" => self.on_stream(serde_json::from_str(line)?, out),
            "assistant" => self.on_assistant(value()?, out),
            "user" => self.tools.on_results(value()?, out),
            "system" => self.on_system(&value()?, out),
            "result" => self.on_result(value()?, out),
            "rate_limit_event" => self.tally.on_rate_limit(&value()?["rate_limit_info"], out),
            "command_lifecycle" => self.on_lifecycle(&value()?, out),
            "control_request" => self.control.on_request(value()?, out),
            "control_response" => self.control.on_response(&value()?["response"], out),
            "control_cancel_request" => self.control.on_withdrawal(&value()?, out),
            _ => {}
        }
        Ok(())
    }

    fn answer(&mut self, answer: &Answer, out: &mut Output) {
        self.control.answer(answer, out);
    }

    fn steer(&mut self, steer_id: String, prompt: &str, out: &mut Output) {
        if self.tracks_prompts {
            self.steers.insert(control::send_prompt(prompt, &[], out), steer_id);
        }
    }

    fn interrupt(&mut self, out: &mut Output) {
        if self.input == Input::TwoWay {
            self.control.interrupt(out);
        }
    }
}

#[derive(Deserialize)]
struct Kind<'a> {
    #[serde(borrow, default)]
    r#type: Cow<'a, str>,
}
