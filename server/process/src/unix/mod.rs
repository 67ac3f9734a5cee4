//! Runs a program under a guard: a forked copy of this process that holds one end of a socket.
//!
//! When the other end closes, by choice or because its owner was killed, the guard ends the program
//! and its descendants. Forking needs no helper executable, so this works in any program that
//! links the crate.

#[cfg_attr(target_os = "linux", path = "family_linux.rs")]
#[cfg_attr(target_os = "macos", path = "family_macos.rs")]
mod family;
mod guard;

use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

pub(crate) struct Guard {
    /// The guard. Its standard streams lead to the program.
    pub(crate) process: tokio::process::Child,
    lifeline: UnixStream,
}

impl Guard {
    pub(crate) fn spawn(mut command: Command) -> io::Result<Self> {
        let (lifeline, far_end) = UnixStream::pair()?;
        let far_fd = far_end.as_raw_fd();
        // SAFETY: the hook runs in the forked child and makes only async-signal-safe calls.
        unsafe { command.pre_exec(move || guard::split(far_fd)) };
        Ok(Self { process: tokio::process::Command::from(command).spawn()?, lifeline })
    }

    /// Waits for the program to exit. Cancel-safe, as the guard sends the status in one write.
    pub(crate) async fn status(&mut self) -> Option<ExitStatus> {
        self.lifeline.read_i32().await.ok().map(ExitStatus::from_raw)
    }

    pub(crate) async fn stop(&mut self) {
        _ = self.lifeline.shutdown().await;
    }

    /// Waits until the program's descendants are gone.
    pub(crate) async fn finish(mut self) {
        _ = self.process.wait().await;
    }
}

pub(crate) trait Pipe: AsRawFd {
    /// How many bytes are waiting to be read.
    fn unread(&self) -> usize {
        let mut count: libc::c_int = 0;
        // SAFETY: the descriptor is open, and FIONREAD writes one int.
        unsafe { libc::ioctl(self.as_raw_fd(), libc::FIONREAD, &raw mut count) };
        count as usize
    }
}

impl<T: AsRawFd> Pipe for T {}

pub(crate) fn shell(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.arg("-c").arg(format!("exec 2>&1\n{script}"));
    command
}
