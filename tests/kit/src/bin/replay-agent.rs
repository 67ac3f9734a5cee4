//! Stands in for an agent CLI: `replay-agent STEPS.json [the agent's own arguments]`.
//!
//! The file holds a list of [`Step`]s, such as `[{"line": {"type": "session_end"}}, {"exit": 1}]`.
//! In output, `{{i}}` becomes the count of the innermost `repeat`, and the string `"{{id}}"` becomes
//! the `id` or `request_id` of the last line that was waited for.

use std::io::{self, BufWriter, StdoutLock, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{self, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::Context;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

/// A test that fails midway leaves nothing running for longer than this.
const LIFETIME: Duration = Duration::from_secs(300);

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum Step {
    /// What `--version` prints.
    Version(String),
    /// Prints JSON and a newline.
    Line(#[serde(deserialize_with = "json_line")] String),
    /// Prints text as it is.
    Raw(String),
    Bytes(Vec<u8>),
    Stderr(String),
    Repeat {
        times: u32,
        #[serde(default)]
        every_ms: u32,
        steps: Vec<Step>,
    },
    /// Plays `steps` if the input read so far contains `text`.
    IfInput {
        text: String,
        steps: Vec<Step>,
    },
    SleepMs(u64),
    /// Reads input up to a line that contains this text, and exits if the input ends first.
    WaitFor(String),
    /// Reads input to its end.
    ReadAll,
    WaitForFile(PathBuf),
    /// Appends a JSON line with `args`, `cwd`, `env` and the `input` read so far.
    Record(PathBuf),
    PidFile(PathBuf),
    /// Runs a command with `sh`, in the working directory.
    Shell(String),
    /// Starts a child that has its own session, ignores SIGTERM and holds the output pipes, and
    /// writes its pid to this file.
    Detach(PathBuf),
    IgnoreSigterm,
    Hang,
    Exit(i32),
    /// Dies of this signal.
    Kill(i32),
}

fn json_line<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(format!("{}\n", Value::deserialize(deserializer)?))
}

struct Player {
    output: BufWriter<StdoutLock<'static>>,
    input: String,
    last_id: Value,
}

impl Player {
    fn play(&mut self, steps: &[Step], count: u32) -> io::Result<()> {
        for step in steps {
            match step {
                Step::Line(text) | Step::Raw(text) if text.contains("{{") => {
                    let text = text.replace("{{i}}", &count.to_string());
                    let text = text.replace(r#""{{id}}""#, &self.last_id.to_string());
                    self.output.write_all(text.as_bytes())?;
                }
                Step::Line(text) | Step::Raw(text) => self.output.write_all(text.as_bytes())?,
                Step::Bytes(bytes) => self.output.write_all(bytes)?,
                step => {
                    self.output.flush()?;
                    self.act(step, count)?;
                }
            }
        }
        Ok(())
    }

    fn act(&mut self, step: &Step, count: u32) -> io::Result<()> {
        match step {
            Step::Version(_) | Step::Line(_) | Step::Raw(_) | Step::Bytes(_) => {}
            Step::Stderr(text) => io::stderr().write_all(text.as_bytes())?,
            Step::Repeat { times, every_ms, steps } => self.repeat(*times, *every_ms, steps)?,
            Step::IfInput { text, steps } => {
                if self.input.contains(text) {
                    self.play(steps, count)?;
                }
            }
            Step::SleepMs(milliseconds) => thread::sleep(Duration::from_millis(*milliseconds)),
            Step::WaitFor(text) => self.wait_for(text)?,
            Step::ReadAll => self.input.push_str(&io::read_to_string(io::stdin())?),
            Step::WaitForFile(path) => {
                agentabi_testkit::eventually("the file exists", || path.exists());
            }
            Step::Record(path) => {
                let record = json!({
                    "args": env::args().skip(2).collect::<Value>(),
                    "cwd": env::current_dir()?,
                    "env": env::vars().collect::<Value>(),
                    "input": self.input,
                });
                let mut file = fs::File::options().create(true).append(true).open(path)?;
                file.write_all(format!("{record}\n").as_bytes())?;
            }
            Step::PidFile(path) => fs::write(path, process::id().to_string())?,
            Step::Shell(script) => {
                Command::new("sh").args(["-c", script]).stdin(Stdio::null()).status()?;
            }
            Step::Detach(path) => fs::write(path, detach()?.to_string())?,
            Step::IgnoreSigterm => ignore_sigterm(),
            Step::Hang => thread::sleep(LIFETIME),
            Step::Exit(code) => process::exit(*code),
            Step::Kill(signal) => agentabi_testkit::process::signal(process::id(), *signal),
        }
        Ok(())
    }

    fn repeat(&mut self, times: u32, every_ms: u32, steps: &[Step]) -> io::Result<()> {
        let start = Instant::now();
        for count in 0..times {
            if every_ms > 0 {
                self.output.flush()?;
                let due = Duration::from_millis(every_ms.into()) * count;
                thread::sleep(due.saturating_sub(start.elapsed()));
            }
            self.play(steps, count)?;
        }
        Ok(())
    }

    fn wait_for(&mut self, text: &str) -> io::Result<()> {
        for line in io::stdin().lines() {
            let line = line?;
            self.input.extend([&line, "\n"]);
            if line.contains(text) {
                let message: Value = serde_json::from_str(&line).unwrap_or_default();
                self.last_id = message.get("id").unwrap_or(&message["request_id"]).clone();
                return Ok(());
            }
        }
        process::exit(0)
    }
}

fn ignore_sigterm() {
    // SAFETY: `SIG_IGN` is no handler, so no code runs on the signal.
    unsafe { libc::signal(libc::SIGTERM, libc::SIG_IGN) };
}

fn detach() -> io::Result<u32> {
    let mut command = Command::new("sleep");
    command.arg(LIFETIME.as_secs().to_string()).stdin(Stdio::null());
    // SAFETY: `setsid` and `signal` may be called between fork and exec.
    unsafe {
        command.pre_exec(|| {
            libc::setsid();
            ignore_sigterm();
            Ok(())
        })
    };
    Ok(command.spawn()?.id())
}

fn main() -> anyhow::Result<()> {
    let path = env::args().nth(1).context("usage: replay-agent STEPS.json [ARGUMENTS]")?;
    let steps = fs::read(&path).with_context(|| format!("reading {path}"))?;
    let steps: Vec<Step> = serde_json::from_slice(&steps)?;
    if env::args().any(|argument| argument == "--version") {
        match steps.first() {
            Some(Step::Version(version)) => println!("{version}"),
            _ => println!("999.0.0"),
        }
        return Ok(());
    }
    let output = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let mut player = Player { output, input: String::new(), last_id: Value::Null };
    player.play(&steps, 0)?;
    Ok(player.output.flush()?)
}
