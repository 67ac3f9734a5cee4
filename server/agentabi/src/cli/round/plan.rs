//! Reads a plan, and finds every fault in it before any agent starts.

use agentabi_engine::{Engine, config};
use agentabi_ir::{limits, text::one_line};
use anyhow::{Context, bail, ensure};
use serde::{Deserialize, Deserializer, de};
use std::path::{Path, PathBuf};
use toml::Spanned;

pub struct Round {
    pub name: String,
    pub setup: Option<String>,
    pub check: Option<String>,
    pub tasks: Vec<Task>,
}

pub struct Task {
    /// Unique in its round.
    pub name: String,
    pub agent: Option<String>,
    pub model: Option<String>,
    pub prompt: String,
    pub timeout: Option<f64>,
    /// The same in a later reading of the plan, unless the task has been edited.
    pub key: String,
}

/// Declares a table of the file, with the keys that no table may have.
macro_rules! table {
    ($name:ident { $($field:tt)* }) => {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct $name {
            $($field)*
            timeout: Option<Seconds>,
            #[serde(rename = "level", alias = "permissions", alias = "env", default, deserialize_with = "refuse")]
            _forbidden: (),
        }
    };
}

table!(PlanTable {
    setup: Option<String>,
    check: Option<String>,
    #[serde(default, alias = "rounds")]
    round: Vec<Spanned<RoundTable>>,
});

table!(RoundTable {
    name: Option<String>,
    setup: Option<String>,
    check: Option<String>,
    #[serde(default, alias = "tasks")]
    task: Vec<Spanned<TaskTable>>,
});

table!(TaskTable {
    name: Option<String>,
    agent: Option<Spanned<String>>,
    model: Option<String>,
    prompt: Option<String>,
    prompt_file: Option<Spanned<String>>,
});

fn refuse<'de, D: Deserializer<'de>>(_: D) -> Result<(), D::Error> {
    Err(de::Error::custom(
        "a plan cannot set permissions or the environment. Pass --level or --env to the command",
    ))
}

#[derive(Clone, Copy)]
struct Seconds(f64);

impl<'de> Deserialize<'de> for Seconds {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let seconds = f64::deserialize(deserializer)
            .ok()
            .filter(|seconds| *seconds > 0.0 && seconds.is_finite());
        seconds.map(Self).ok_or_else(|| {
            de::Error::custom("`timeout` is a number of seconds above zero, as in `timeout = 600`")
        })
    }
}

struct Reader<'a> {
    engine: &'a Engine,
    file: &'a Path,
    text: String,
    /// Where the agents work.
    folder: &'a Path,
}

pub fn read(engine: &Engine, file: &Path, folder: &Path) -> anyhow::Result<Vec<Round>> {
    engine.refresh_settings()?;
    let plan: PlanTable = config::parse(file)?;
    let reader = Reader { engine, file, folder, text: config::read_text(file)? };
    ensure!(
        !plan.round.is_empty(),
        "{} has no rounds. Add a [[round]] with a [[round.task]].",
        file.display()
    );
    let rounds =
        plan.round.iter().enumerate().map(|(index, round)| reader.round(&plan, index, round));
    let rounds = rounds.collect::<anyhow::Result<Vec<_>>>()?;
    if let Some(command) =
        rounds.iter().find_map(|round| round.setup.as_ref().or(round.check.as_ref()))
    {
        ensure!(
            engine.trusts(folder),
            "the plan would run `{}`, and {} is not trusted. Read the plan, then run `agentabi trust` there.",
            one_line(command, 200),
            folder.display()
        );
    }
    Ok(rounds)
}

impl Reader<'_> {
    fn place<T>(&self, value: &Spanned<T>) -> String {
        let before = self.text.get(..value.span().start).unwrap_or_default();
        format!("{}, line {}", self.file.display(), before.matches('\n').count() + 1)
    }

    fn round(
        &self,
        plan: &PlanTable,
        index: usize,
        spanned: &Spanned<RoundTable>,
    ) -> anyhow::Result<Round> {
        let (round, place) = (spanned.get_ref(), self.place(spanned));
        ensure!(!round.task.is_empty(), "{place}: this round has no tasks. Add a [[round.task]].");
        ensure!(
            round.task.len() <= limits::RUNS,
            "{place}: this round has more tasks than the limit of {} runs at once. Split it.",
            limits::RUNS
        );
        let mut tasks: Vec<Task> = Vec::new();
        for spanned in &round.task {
            let task = spanned.get_ref();
            let agent = task.agent.as_ref().map(|agent| agent.get_ref().clone());
            let agent_place = || {
                task.agent.as_ref().map_or_else(|| self.place(spanned), |agent| self.place(agent))
            };
            let title = self.engine.agent_title(agent.as_deref()).with_context(agent_place)?;
            let stem = one_line(task.name.as_ref().unwrap_or(&title), 40);
            let mut names =
                std::iter::once(stem.clone()).chain((2..).map(|number| format!("{stem} {number}")));
            let name =
                names.find(|name| tasks.iter().all(|task| task.name != *name)).unwrap_or_default();
            let (prompt, model) = (self.prompt(spanned)?, task.model.clone());
            let key = blake3::hash(&serde_json::to_vec(&(index, &name, &title, &model, &prompt))?)
                .to_string();
            let timeout =
                task.timeout.or(round.timeout).or(plan.timeout).map(|Seconds(seconds)| seconds);
            tasks.push(Task { name, agent, model, prompt, timeout, key });
        }
        // An empty command in a round switches the plan's off.
        let command = |own: &Option<String>, plan: &Option<String>| {
            own.clone().or(plan.clone()).filter(|command| !command.trim().is_empty())
        };
        Ok(Round {
            name: round
                .name
                .as_ref()
                .map_or(format!("Round {}", index + 1), |name| one_line(name, 60)),
            setup: command(&round.setup, &plan.setup),
            check: command(&round.check, &plan.check),
            tasks,
        })
    }

    fn prompt(&self, task: &Spanned<TaskTable>) -> anyhow::Result<String> {
        let TaskTable { prompt, prompt_file, .. } = task.get_ref();
        let prompt = match (prompt, prompt_file) {
            (Some(prompt), None) => prompt.clone(),
            (None, Some(name)) => {
                self.prompt_file(name.get_ref()).with_context(|| self.place(name))?
            }
            _ => {
                bail!("{}: give this task either a `prompt` or a `prompt_file`.", self.place(task))
            }
        };
        ensure!(!prompt.trim().is_empty(), "{}: this task's prompt is empty.", self.place(task));
        Ok(prompt)
    }

    fn prompt_file(&self, name: &str) -> anyhow::Result<String> {
        let beside_plan = self.file.canonicalize()?.parent().map(PathBuf::from).unwrap_or_default();
        let path = beside_plan.join(name.replace('\\', "/"));
        // Otherwise a repository's plan could send any file of the user's to a model.
        if let Ok(real) = path.canonicalize() {
            let is_near =
                real.starts_with(&beside_plan) || real.starts_with(self.folder.canonicalize()?);
            ensure!(
                is_near || self.engine.trusts(self.folder),
                "`{name}` is outside this folder, which is not trusted. Move it inside, or run `agentabi trust`."
            );
            ensure!(
                real.metadata()?.len() <= 2 * limits::PROMPT_BYTES as u64,
                "`{name}` is larger than the limit of {} MiB.",
                limits::PROMPT_BYTES >> 20
            );
        }
        Ok(config::read_text(&path)?)
    }
}
