//! Facts about running processes, from Linux's /proc.

use std::fs;
use std::path::Path;

use crate::eventually;

/// A zombie counts as dead: in a container, nothing may be there to reap it.
pub fn is_alive(pid: u32) -> bool {
    status_field(pid, "State").is_some_and(|state| !state.starts_with(['Z', 'X']))
}

/// The most memory that the process has held at once, in MiB.
pub fn peak_memory_mib(pid: u32) -> f64 {
    let field = status_field(pid, "VmHWM").expect("the process is running");
    field.trim_end_matches(" kB").parse::<f64>().unwrap() / 1024.0
}

/// Waits for the file that a `pid_file` or `detach` step of the replaying agent writes.
#[track_caller]
pub fn read_pid(path: &Path) -> u32 {
    let read = || fs::read_to_string(path).ok()?.trim().parse().ok();
    eventually(&format!("{} holds a pid", path.display()), || read().is_some());
    read().unwrap()
}

pub fn signal(pid: u32, signal: i32) {
    // SAFETY: `kill` takes no pointers.
    unsafe { libc::kill(pid.try_into().unwrap(), signal) };
}

fn status_field(pid: u32, name: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let value = status.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))?;
    Some(value.trim().to_owned())
}
