//! Asks for approvals and answers in the terminal, one at a time, while the run goes on.

use super::tell;
use agentabi_engine::Engine;
use agentabi_ir::{
    Answer, Decision, Question, Reply,
    api::{AnswerParams, Ask, Progress},
};
use std::{collections::BTreeMap, sync::Arc};
use tokio::{
    io::{AsyncBufReadExt, BufReader, Lines, Stdin},
    sync::Mutex,
};
use tokio_util::task::AbortOnDropHandle;

type Input = Lines<BufReader<Stdin>>;

pub struct Approvals {
    engine: Arc<Engine>,
    input: Arc<Mutex<Input>>,
    /// By run and request. Dropping one withdraws its question.
    open: BTreeMap<(String, String), AbortOnDropHandle<()>>,
}

impl Approvals {
    pub fn new(engine: Arc<Engine>) -> Self {
        Self {
            engine,
            input: Arc::new(Mutex::new(BufReader::new(tokio::io::stdin()).lines())),
            open: BTreeMap::new(),
        }
    }

    pub fn follow(&mut self, Progress { run, view, .. }: &Progress) {
        let Some(view) = view else { return };
        self.open.retain(|(owner, request), _| {
            owner != run || view.asks.iter().any(|ask| ask.request_id == *request)
        });
        for ask in &view.asks {
            self.open.entry((run.clone(), ask.request_id.clone())).or_insert_with(|| {
                let (engine, input, run, ask) =
                    (Arc::clone(&self.engine), Arc::clone(&self.input), run.clone(), ask.clone());
                AbortOnDropHandle::new(tokio::spawn(async move {
                    let answer = ask_user(&ask, &mut *input.lock().await).await;
                    let _ = engine.answer(AnswerParams { run, answer }).await;
                }))
            });
        }
    }
}

async fn ask_user(ask: &Ask, input: &mut Input) -> Answer {
    tell(format_args!("\n{} in {}", ask.title, ask.folder));
    let answer = Answer { request_id: ask.request_id.clone(), ..Answer::default() };
    if !ask.questions.is_empty() {
        let mut answers = BTreeMap::new();
        for question in &ask.questions {
            answers.insert(question.id.clone(), reply(question, input).await);
        }
        return Answer { answers: Some(answers), ..answer };
    }
    ask.description.iter().for_each(tell);
    ask.text.lines().for_each(|line| tell(format_args!("  │ {line}")));
    let key = |decision| match decision {
        Decision::Allow => "y",
        Decision::AllowAlways => "a",
        Decision::Deny => "n",
    };
    ask.choices
        .iter()
        .for_each(|choice| tell(format_args!("  [{}] {}", key(choice.choice), choice.label)));
    tell("Type a letter, or a reason for denying, and press Enter:");
    let typed = read_line(input).await;
    match ask.choices.iter().find(|choice| key(choice.choice).eq_ignore_ascii_case(&typed)) {
        Some(choice) => Answer { choice: Some(choice.choice), ..answer },
        None if typed.eq_ignore_ascii_case("yes") => {
            Answer { choice: Some(Decision::Allow), ..answer }
        }
        None => Answer {
            choice: Some(Decision::Deny),
            message: Some(typed).filter(|reason| !reason.is_empty()),
            ..answer
        },
    }
}

async fn reply(question: &Question, input: &mut Input) -> Reply {
    tell(&question.question);
    for (index, option) in question.options.iter().enumerate() {
        tell(format_args!(
            "  [{}] {}  {}",
            index + 1,
            option.label,
            option.description.as_deref().unwrap_or_default()
        ));
    }
    let typed = read_line(input).await;
    let label = |number: &str| {
        Some(
            question
                .options
                .get(number.trim().parse::<usize>().ok()?.checked_sub(1)?)?
                .label
                .clone(),
        )
    };
    typed.split(',').map(label).collect::<Option<_>>().map_or(Reply::One(typed), Reply::Many)
}

async fn read_line(input: &mut Input) -> String {
    input.next_line().await.ok().flatten().unwrap_or_default().trim().to_owned()
}
