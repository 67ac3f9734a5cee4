//! Opens a session and gives it the task's model, mode and thinking level.

use std::collections::VecDeque;

use agentabi_ir::text::wire_name;
use agentabi_ir::{Failure, Level, Task, ThinkingLevel};
use serde_json::{Value, json};

use super::Dialect;
use crate::agents::common;
use crate::driver::Output;
use crate::json::Json;

/// Modes in which an agent changes nothing, and modes in which it asks first.
const READ_ONLY_MODES: &[&str] = &["plan", "read-only", "ask"];
const ASKING_MODES: &[&str] = &["default", "manual", "approve", "read-only"];

pub(super) type Request = (&'static str, Value);

#[derive(Clone, Copy)]
enum Step {
    Model,
    Mode,
    Thinking,
}

pub(super) struct Setup {
    pub(super) session_id: Option<String>,
    pub(super) model: Option<String>,
    folder_and_servers: Value,
    level: Level,
    thinking: Option<ThinkingLevel>,
    steps: VecDeque<Step>,
    /// The agent's `configOptions`, or the `models` and `modes` that came before them.
    offered: Value,
}

/// One thing that can be chosen for a session.
struct Selector<'a> {
    /// Absent if it is set by a method of its own.
    config_id: Option<&'a str>,
    current: &'a str,
    choices: Vec<agentabi_ir::Choice>,
}

impl Selector<'_> {
    fn ids(&self) -> Vec<&str> {
        self.choices.iter().map(|choice| choice.id.as_str()).collect()
    }
}

impl Setup {
    pub(super) fn new(task: &Task, dialect: Dialect) -> Self {
        let servers: Vec<_> = common::mcp_servers(task)
            .map(|(name, server)| common::listed_mcp_server(name, server))
            .collect();
        let cwd = task.working_dir.as_ref().map(|folder| folder.to_string_lossy());
        let steps: &[Step] = match dialect {
            Dialect::Standard => &[Step::Model, Step::Mode, Step::Thinking],
            Dialect::OpenCode => &[Step::Model, Step::Thinking],
            Dialect::Gemini => &[],
        };
        Self {
            session_id: task.session_id.clone(),
            model: task.model.clone(),
            folder_and_servers: json!({"cwd": cwd, "mcpServers": servers}),
            level: task.level(),
            thinking: task.thinking_level,
            steps: steps.iter().copied().collect(),
            offered: json!({}),
        }
    }

    pub(super) fn open(&self, capabilities: &Value) -> Option<Request> {
        let mut params = self.folder_and_servers.clone();
        let Some(id) = &self.session_id else { return Some(("session/new", params)) };
        params["sessionId"] = json!(id);
        if capabilities["sessionCapabilities"]["resume"].is_object() {
            Some(("session/resume", params))
        } else {
            (capabilities["loadSession"] == true).then_some(("session/load", params))
        }
    }

    /// Takes the result of the last request and returns the next one, if any is needed.
    pub(super) fn advance(
        &mut self,
        result: &Value,
        out: &mut Output,
    ) -> Result<Option<Request>, Failure> {
        self.session_id = self.session_id.take().or_else(|| result["sessionId"].owned_text());
        for key in ["configOptions", "models", "modes"] {
            if !result[key].is_null() {
                self.offered[key] = result[key].clone();
            }
        }
        while let Some(step) = self.steps.pop_front() {
            let request = match step {
                Step::Model => self.choose_model(out),
                Step::Mode => self.choose_mode()?,
                Step::Thinking => self.choose_thinking(out),
            };
            if request.is_some() {
                return Ok(request);
            }
        }
        let (models, efforts) = (self.models(), self.selector("thought_level"));
        let options = &mut out.facts().options;
        options.thinking_levels =
            efforts.map_or(Vec::new(), |it| common::thinking_levels(&it.ids()));
        let current = models.as_ref().map(|models| models.current.to_owned());
        options.models = models.map_or(Vec::new(), |models| models.choices);
        self.model = self.model.take().or(current.filter(|model| !model.is_empty()));
        Ok(None)
    }

    fn choose_model(&mut self, out: &mut Output) -> Option<Request> {
        let wanted = self.model.as_ref()?;
        let Some(models) = self.models() else {
            out.notice("This agent offers no choice of `model`: ignored.");
            self.model = None;
            return None;
        };
        // Some agents have ids that nobody would type, and put the model's name in the label.
        let labelled = models.choices.iter().find(|choice| choice.label == *wanted);
        let id =
            labelled.filter(|_| !models.ids().contains(&&**wanted)).map_or(wanted, |it| &it.id);
        self.select(&models, id, ("session/set_model", "modelId"))
    }

    /// The agent is made to ask at every level, and the policy answers.
    fn choose_mode(&self) -> Result<Option<Request>, Failure> {
        let modes = self.selector("mode").or_else(|| self.older("modes", "Mode", "id"));
        let offered = modes.as_ref().map_or(Vec::new(), Selector::ids);
        let read_only = if self.level == Level::Plan { READ_ONLY_MODES } else { &[] };
        let mode = read_only.iter().chain(ASKING_MODES).find(|mode| offered.contains(mode));
        match modes.as_ref().zip(mode) {
            Some((modes, mode)) => Ok(self.select(modes, mode, ("session/set_mode", "modeId"))),
            None if self.level == Level::Plan => Err(common::unfit(format!(
                "This agent has no read-only mode, so it cannot honour the `{}` permission level. \
                 Choose another level or another agent.",
                wire_name(self.level)
            ))),
            None => Ok(None),
        }
    }

    fn choose_thinking(&self, out: &mut Output) -> Option<Request> {
        let (level, efforts) = (self.thinking?, self.selector("thought_level"));
        let Some((efforts, effort)) =
            efforts.and_then(|it| common::effort(level, &it.ids()).map(|effort| (it, effort)))
        else {
            out.notice(common::NO_SUCH_EFFORT);
            return None;
        };
        self.select(&efforts, effort, Default::default())
    }

    fn select(
        &self,
        selector: &Selector<'_>,
        value: &str,
        own: (&'static str, &str),
    ) -> Option<Request> {
        let (session, (method, field)) = (&self.session_id, own);
        (selector.current != value).then(|| match selector.config_id {
            Some(id) => (
                "session/set_config_option",
                json!({"sessionId": session, "configId": id, "value": value}),
            ),
            None => (method, json!({"sessionId": session, field: value})),
        })
    }

    fn models(&self) -> Option<Selector<'_>> {
        self.selector("model").or_else(|| self.older("models", "Model", "modelId"))
    }

    fn selector(&self, category: &str) -> Option<Selector<'_>> {
        let options = self.offered["configOptions"].list();
        let option =
            options.iter().find(|it| it["category"] == category || it["id"] == category)?;
        // Values come as one list, or in groups.
        let groups = option["options"].list().iter().map(|group| group["options"].list());
        let lists = std::iter::once(option["options"].list()).chain(groups);
        Some(Selector {
            config_id: Some(option["id"].text()),
            current: option["currentValue"].text(),
            choices: lists.flat_map(|list| common::choices(list, "value", "name")).collect(),
        })
    }

    fn older(&self, key: &str, noun: &str, id: &str) -> Option<Selector<'_>> {
        let state = self.offered.get(key)?;
        Some(Selector {
            config_id: None,
            current: state[&format!("current{noun}Id")].text(),
            choices: common::choices(state[&format!("available{noun}s")].list(), id, "name"),
        })
    }
}
