//! Feeds a protocol, and keeps from it whatever is not a message. No I/O.

use agentabi_ir::text::{mend_surrogates, one_line};
use agentabi_ir::{Event, Task};
use agentabi_process::{Line, Lines, MAX_LINE};

use super::{Output, Protocol};

const MAX_COMPLAINTS: u8 = 3;

pub(crate) struct Exchange {
    pub(crate) protocol: Box<dyn Protocol>,
    pub(crate) out: Output,
    /// Whether the process has sent a message since it started, or since it was given a prompt.
    pub(super) has_spoken: bool,
    complaints: u8,
}

impl Exchange {
    pub(crate) fn open(mut protocol: Box<dyn Protocol>) -> Self {
        let mut out = Output::default();
        protocol.open(&mut out);
        Self { protocol, out, has_spoken: false, complaints: 0 }
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.out.facts.is_ready
    }

    pub(crate) fn is_over(&self) -> bool {
        self.out.outcome.is_some()
    }

    pub(crate) fn prompt(&mut self, task: &Task) {
        (self.complaints, self.has_spoken) = (0, false);
        if let Some(start) = self.out.session.clone() {
            self.out.events.push(Event::SessionStart(start));
        }
        self.protocol.prompt(task, &mut self.out);
    }

    /// Delivers `prompt` as soon as the handshake allows, even in the middle of a read.
    pub(crate) fn read(&mut self, lines: Lines<'_>, prompt: &mut Option<&Task>) {
        for line in lines {
            match line {
                Line::Whole(bytes) => match str::from_utf8(bytes) {
                    Ok(line) => self.line(line),
                    Err(_) => self.complain("Skipped output that is not UTF-8.".to_owned()),
                },
                Line::TooLong => {
                    self.out.notice(format!("Skipped a line of over {} MiB.", MAX_LINE >> 20));
                }
            }
            self.deliver(prompt);
        }
    }

    pub(crate) fn deliver(&mut self, prompt: &mut Option<&Task>) {
        if let Some(task) = prompt.take_if(|_| self.is_ready() && !self.is_over()) {
            self.prompt(task);
        }
    }

    fn line(&mut self, line: &str) {
        let line = line.trim_start_matches([' ', '\t', '\r', '\u{feff}']);
        let mut decode = |line: &str| self.protocol.line(line, &mut self.out).is_ok();
        if line.starts_with('{')
            && (decode(line) || mend_surrogates(line).is_some_and(|it| decode(&it)))
        {
            self.has_spoken = true;
        } else if !line.is_empty() {
            self.complain(format!(
                "Skipped output that was not understood: {}",
                one_line(line, 120)
            ));
        }
    }

    fn complain(&mut self, text: String) {
        if self.complaints < MAX_COMPLAINTS {
            self.complaints += 1;
            self.out.notice(text);
        }
    }
}
