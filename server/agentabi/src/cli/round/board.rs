//! One live status line for each task, on stderr. Without a terminal, a line for each change.

use super::super::tell;
use agentabi_engine::wording;
use agentabi_ir::{
    Event,
    api::{Phase, Progress},
    text::one_line,
};
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};
use std::time::Duration;

pub struct Board {
    all: MultiProgress,
    is_terminal: bool,
    lines: Vec<Line>,
}

struct Line {
    name: String,
    bar: ProgressBar,
    is_asking: bool,
}

impl Board {
    pub fn new(names: &[&str]) -> Self {
        let all = MultiProgress::new();
        let width = names.iter().map(|name| name.chars().count()).max().unwrap_or(0);
        let style = ProgressStyle::with_template("{spinner} {prefix} {elapsed:>4} {wide_msg}")
            .expect("the template is valid");
        let line = |name: &&str| {
            let bar = all.add(
                ProgressBar::new_spinner()
                    .with_style(style.clone())
                    .with_prefix(format!("{name:width$}")),
            );
            if !all.is_hidden() {
                bar.enable_steady_tick(Duration::from_millis(120));
            }
            Line { name: (*name).to_owned(), bar, is_asking: false }
        };
        Self { lines: names.iter().map(line).collect(), is_terminal: !all.is_hidden(), all }
    }

    pub fn show(&mut self, task: usize, progress: &Progress) {
        for event in &progress.events {
            if let Event::Notice { text } = event {
                self.tell(task, text);
            }
        }
        let Some(view) = progress.view.as_ref().filter(|view| view.phase != Phase::Done) else {
            return;
        };
        let state = view.status_text.rsplit(": ").next();
        let message = one_line(&wording::dotted([state, view.activity.as_deref()]), 200);
        if !self.is_terminal && message != self.lines[task].bar.message() {
            self.tell(task, &message);
        }
        self.lines[task].bar.set_message(message);
        self.set_asking(task, !view.asks.is_empty());
    }

    pub fn finish(&mut self, task: usize, outcome: &str) {
        self.lines[task].bar.finish_and_clear();
        self.set_asking(task, false);
        self.tell(task, outcome);
    }

    /// The lines make way for a question.
    fn set_asking(&mut self, task: usize, is_asking: bool) {
        if std::mem::replace(&mut self.lines[task].is_asking, is_asking) != is_asking {
            _ = self.all.clear();
            let is_any_asking = self.lines.iter().any(|line| line.is_asking);
            self.all.set_draw_target(if is_any_asking {
                ProgressDrawTarget::hidden()
            } else {
                ProgressDrawTarget::stderr()
            });
        }
    }

    fn tell(&self, task: usize, text: &str) {
        self.all.suspend(|| tell(format_args!("  {}: {text}", self.lines[task].name)));
    }
}
