use std::io;
use std::process::{Command, ExitStatus, Stdio};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::lines::{Framer, Lines};
use crate::platform::{self, Guard};
use crate::tail::Tail;

const STDERR_TAIL: usize = 8 << 10;

/// A running program. Dropping it ends the program and everything it started.
pub struct Child {
    input: Option<mpsc::UnboundedSender<Vec<u8>>>,
    stdout: Output<ChildStdout>,
    framer: Framer,
    is_finished: bool,
    stderr: JoinHandle<String>,
    state: watch::Receiver<State>,
    stop: DropGuard,
}

/// How a program ended.
#[derive(Debug)]
pub struct Exit {
    /// Absent if the guard itself was killed.
    pub status: Option<ExitStatus>,
    /// The end of what it wrote to stderr.
    pub stderr: String,
}

/// The sender is dropped once the program's descendants are gone too.
#[derive(Clone, Copy)]
enum State {
    Running,
    Exited(Option<ExitStatus>),
}

impl Child {
    /// Starts `command` with piped standard streams. Needs a Tokio runtime.
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut guard = Guard::spawn(command)?;
        let process = &mut guard.process;
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (process.stdin.take(), process.stdout.take(), process.stderr.take())
        else {
            unreachable!("all three streams are piped");
        };
        let stop = CancellationToken::new();
        let (report, state) = watch::channel(State::Running);
        let (input, queue) = mpsc::unbounded_channel();
        tokio::spawn(supervise(guard, stop.clone(), report));
        tokio::spawn(stop.clone().run_until_cancelled_owned(feed(stdin, queue)));
        Ok(Self {
            input: Some(input),
            stdout: Output::new(stdout, state.clone()),
            framer: Framer::default(),
            is_finished: false,
            stderr: tokio::spawn(keep_tail(Output::new(stderr, state.clone()))),
            state,
            stop: stop.drop_guard(),
        })
    }

    /// Queues bytes for stdin. It never waits, so a program that writes before it reads cannot
    /// deadlock with its owner.
    pub fn write(&self, bytes: Vec<u8>) {
        if let Some(input) = &self.input {
            // A program that stopped reading shows as its exit, which says more.
            _ = input.send(bytes);
        }
    }

    /// Closes stdin once everything queued is written.
    pub fn close_input(&mut self) {
        self.input = None;
    }

    /// The lines that the next read of stdout completes, or `None` after the last. Cancel-safe.
    pub async fn lines(&mut self) -> Option<Lines<'_>> {
        if self.is_finished {
            return None;
        }
        self.is_finished = !self.stdout.read(self.framer.buffer()).await;
        Some(if self.is_finished { self.framer.finish() } else { self.framer.lines() })
    }

    pub(crate) async fn read_into(&mut self, tail: &mut Tail) {
        self.stdout.read_into(tail).await;
    }

    pub fn has_exited(&self) -> bool {
        matches!(*self.state.borrow(), State::Exited(_))
    }

    /// Waits for the program itself to exit. Cancel-safe.
    pub async fn exited(&mut self) {
        exited(&mut self.state).await;
    }

    /// Ends the program if it still runs, and returns once it has exited. Whatever it started is
    /// ended too, without being waited for.
    pub async fn end(mut self) -> Exit {
        drop(self.stop);
        let status = exited(&mut self.state).await;
        Exit { status, stderr: self.stderr.await.unwrap_or_default() }
    }

    /// Like [`Self::end`], but returns only when nothing that the program started is left.
    pub async fn end_all(self) -> Exit {
        let mut state = self.state.clone();
        let exit = self.end().await;
        while state.changed().await.is_ok() {}
        exit
    }
}

async fn exited(state: &mut watch::Receiver<State>) -> Option<ExitStatus> {
    match state.wait_for(|state| matches!(state, State::Exited(_))).await.as_deref() {
        Ok(State::Exited(status)) => *status,
        _ => None,
    }
}

async fn supervise(mut guard: Guard, stop: CancellationToken, report: watch::Sender<State>) {
    let status = match stop.run_until_cancelled(guard.status()).await {
        Some(status) => status,
        None => {
            guard.stop().await;
            guard.status().await
        }
    };
    report.send_replace(State::Exited(status));
    guard.finish().await;
}

async fn feed(
    mut stdin: ChildStdin,
    mut queue: mpsc::UnboundedReceiver<Vec<u8>>,
) -> io::Result<()> {
    while let Some(bytes) = queue.recv().await {
        stdin.write_all(&bytes).await?;
        stdin.flush().await?;
    }
    Ok(())
}

async fn keep_tail(mut stderr: Output<ChildStderr>) -> String {
    let mut tail = Tail::new(STDERR_TAIL);
    stderr.read_into(&mut tail).await;
    tail.text()
}

/// A pipe that ends with the program, even if a descendant still holds it open.
struct Output<P> {
    pipe: P,
    state: watch::Receiver<State>,
    /// Once the program has exited: how much of what it wrote is still to be read.
    remaining: Option<usize>,
}

impl<P: AsyncRead + platform::Pipe + Unpin> Output<P> {
    fn new(pipe: P, state: watch::Receiver<State>) -> Self {
        Self { pipe, state, remaining: None }
    }

    /// Appends one read to `buffer`, or returns false at the end.
    async fn read(&mut self, buffer: &mut Vec<u8>) -> bool {
        while self.remaining != Some(0) {
            tokio::select! {
                biased;
                _ = exited(&mut self.state), if self.remaining.is_none() => {
                    self.remaining = Some(self.pipe.unread());
                }
                read = self.pipe.read_buf(buffer) => {
                    let count = read.unwrap_or(0);
                    self.remaining = self.remaining.map(|bytes| bytes.saturating_sub(count));
                    return count > 0;
                }
            }
        }
        false
    }

    async fn read_into(&mut self, tail: &mut Tail) {
        let mut buffer = Vec::with_capacity(32 << 10);
        while self.read(&mut buffer).await {
            tail.push(&buffer);
            buffer.clear();
        }
    }
}
